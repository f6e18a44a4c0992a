"""Item codes back into ids, for lists whose order must not depend on the codes."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from stream_rules.base.arrays import Array
from stream_rules.base.vocabulary import Vocabulary
from stream_rules.mining.counts import Counts
from stream_rules.rules.batch import NO_ITEM, Columns, lengths, sorted_across


class ItemIds:
    """The ids of one generation's items, copied because the vocabulary moves on."""

    def __init__(self, counts: Counts, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._item_counts = counts.item_counts
        self._ids = vocabulary.ids[: len(counts.item_counts)].copy()
        self._least_count = counts.thresholds.item

    def find(self, ids: Sequence[str]) -> list[int]:
        """The codes of `ids`, with -1 for those that are in no basket."""
        if not ids:
            return []
        return [
            code if 0 <= code < len(self._ids) and self._item_counts[code] else -1
            for code in self._vocabulary.find(ids).tolist()
        ]

    @cached_property
    def _frequent(self) -> tuple[Array, pl.Series]:
        """The codes and ids of the frequent items, in text order. No other item is ever listed."""
        codes = np.flatnonzero(self._item_counts[: len(self._ids)] >= self._least_count)
        ids = pl.Series(self._ids[codes].tolist(), dtype=pl.String)
        order = ids.arg_sort()
        return codes[order.to_numpy()], ids[order]

    @cached_property
    def ranks(self) -> Array:
        """By code, the id's place in text order, from 1. `NO_ITEM` has rank 0."""
        ranks = np.zeros(len(self._ids) + 1, np.int32)
        ranks[self._by_rank[1:]] = np.arange(1, len(self._by_rank))
        return ranks

    @cached_property
    def _by_rank(self) -> Array:
        return np.concatenate([[NO_ITEM], self._frequent[0]]).astype(np.int32)

    def in_order(self, side: Columns) -> Columns:
        """Columns without padding, with each row in the order of its ids."""
        if len(side) < 2:
            return side
        ranks = sorted_across([self.ranks.take(column) for column in side])
        return tuple(self._by_rank.take(column) for column in ranks)

    def lists(self, side: Columns, rows: int) -> pl.Series:
        """Each row as a list of ids."""
        if not (side and rows):
            return pl.Series([[]], dtype=pl.List(pl.String)).new_from_index(0, rows)
        ranks = [self.ranks.take(column) for column in side]
        if side[-1].min() != NO_ITEM:
            return self.of_ranks(ranks)
        # Polars is quicker at moving whole lists than at cutting each to its length.
        sizes = lengths(side, rows)
        groups = {size: np.flatnonzero(sizes == size) for size in range(len(side) + 1)}
        parts = [
            self.of_ranks([column.take(group) for column in ranks[:size]])
            if size
            else self.lists((), len(group))
            for size, group in groups.items()
            if len(group)
        ]
        places = np.empty(rows, np.uint32)
        places[np.concatenate(list(groups.values()))] = np.arange(rows, dtype=np.uint32)
        return pl.concat(parts, rechunk=True)[pl.Series(places)]

    def of_ranks(self, ranks: Sequence[Array]) -> pl.Series:
        """As `lists`, from columns of `ranks` without padding."""
        places = np.empty((len(ranks[0]), len(ranks)), np.int32)
        for place, column in enumerate(ranks):
            np.subtract(column, 1, out=places[:, place])
        ids = self._frequent[1][pl.Series(places.reshape(-1).view(np.uint32))]
        return ids.reshape(places.shape).cast(pl.List(pl.String))
