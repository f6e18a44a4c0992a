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
        self._ids = vocabulary.ids[: len(counts.item_counts)].tolist()

    def find(self, ids: Sequence[str]) -> list[int]:
        """The codes of `ids`, with -1 for those that are in no basket."""
        return [
            code if 0 <= code < len(self._ids) and self._item_counts[code] else -1
            for code in self._vocabulary.find(ids).tolist()
        ]

    @cached_property
    def by_code(self) -> pl.Series:
        return pl.Series(self._ids, dtype=pl.String)

    @cached_property
    def ranks(self) -> Array:
        """By code, the id's place in text order, from 1. `NO_ITEM` has rank 0."""
        ranks = np.zeros(len(self._ids) + 1, np.int32)
        ranks[self._by_rank[1:]] = np.arange(1, len(ranks))
        return ranks

    @cached_property
    def _by_rank(self) -> Array:
        return np.concatenate([[NO_ITEM], self.by_code.arg_sort().to_numpy()]).astype(np.int32)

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
        codes = np.maximum(np.stack(side, axis=1), 0).reshape(-1).view(np.uint32)
        lists = self.by_code.gather(codes).reshape((rows, len(side))).arr.to_list()
        if side[-1].min() == NO_ITEM:
            return lists.list.head(pl.lit(pl.Series(lengths(side, rows))))
        return lists
