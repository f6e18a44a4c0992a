"""Item codes back into ids, for lists whose order must not depend on the codes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from arro3 import core as arrow

from stream_rules.base.arrays import Array, offsets_of
from stream_rules.base.cached import cached_property
from stream_rules.base.vocabulary import Vocabulary
from stream_rules.counts.counts import Counts
from stream_rules.rules.order import Columns


class ItemIds:
    """The ids of one generation's items. An id's rank is its place in text order, from 1."""

    def __init__(self, counts: Counts, vocabulary: Vocabulary) -> None:
        self._counts, self._vocabulary = counts, vocabulary

    def find(self, *ids: str) -> list[int]:
        """The distinct codes of `ids`, rarest first. An id that is in no basket is -1."""
        sold = self._counts.item_counts
        found = {
            (sold[code], code) if 0 <= code < len(sold) and sold[code] else (0, -1)
            for code in (self._vocabulary.find(ids).tolist() if ids else ())
        }
        return [code for _, code in sorted(found)]

    def ranks(self, items: Array, width: int) -> Columns:
        """The ranks of the codes `items[place, row]`, ascending in a row and padded with 0."""
        columns: Columns = []
        for column in self._ranked[0].take(items):  # on short rows, far quicker than `np.sort`
            for place, other in enumerate(columns):
                columns[place], column = np.minimum(other, column), np.maximum(other, column)
            columns.append(column)
        return columns + [np.zeros(items.shape[1], np.int32)] * (width - len(columns))

    def frame(self, ranks: Mapping[str, Columns], figures: Mapping[str, Array]) -> pl.DataFrame:
        """Columns of lists of ids, then of figures. Polars alone is slow to make uneven lists."""
        columns: dict[str, Any] = {}
        for name, places in ranks.items():
            padded = np.stack(places, axis=1).ravel()
            unpadded = padded if padded.all() else padded.compress(padded > 0)
            listed = pl.Series(unpadded.view(np.uint32))
            offsets = offsets_of(np.add.reduce([place > 0 for place in places], dtype=np.int32))
            ids = arrow.Array.from_arrow(self._ranked[1][listed])
            columns[name] = arrow.list_array(offsets, ids)
        columns |= {name: arrow.Array.from_numpy(values) for name, values in figures.items()}
        return pl.Series(arrow.RecordBatch.from_pydict(columns)).struct.unnest()

    @cached_property
    def _ranked(self) -> tuple[Array, pl.Series]:
        """The ranks by code and the ids by rank, of the frequent items. No other is ever listed."""
        codes = self._counts.level(1).table.items[:, 0]
        ids = pl.Series([None, *self._vocabulary.ids[codes].tolist()], dtype=pl.String)
        order = ids.arg_sort()
        ranks = np.zeros(len(self._counts.item_counts), np.int32)
        ranks[codes[order.to_numpy()[1:] - 1]] = np.arange(1, len(ids))
        return ranks, ids[order]
