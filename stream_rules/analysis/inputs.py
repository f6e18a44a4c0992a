"""Baskets held in Python, as the arrays that mining takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from stream_rules.base.arrays import Array
from stream_rules.base.jit import kernel
from stream_rules.base.vocabulary import Vocabulary
from stream_rules.catalog.item_map import ItemMap


@dataclass(frozen=True)
class Coded:
    """As `Baskets`, but a basket's items are in any order, which spares sorting them."""

    offsets: Array  # int64
    items: Array  # int32, each once in a basket
    ids: list[str]  # by code, distinct
    names: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, offsets: Array, items: Array, ids: list[str]) -> "Coded":
        """From baskets that may repeat an item. Both arrays are overwritten."""
        size = _drop_repeats(offsets, items, np.full(len(ids), -1, np.int32))
        return cls(offsets, items[:size], ids)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def mapped(self, item_map: ItemMap) -> "Coded":
        targets = item_map.targets(self.ids)
        vocabulary = Vocabulary([target for target in targets if target is not None])
        items = vocabulary.find(targets)[self.items]  # type: ignore[arg-type]
        mapped = Coded.of(self.offsets.copy(), items, vocabulary.ids.tolist())
        return Coded(mapped.offsets, mapped.items, mapped.ids, self.names)


@kernel
def _drop_repeats(offsets: Array, items: Array, last_basket: Array) -> int:
    """Close up each basket to its distinct codes from 0, and return how many are left in all."""
    size = start = 0
    for basket in range(len(offsets) - 1):
        end = offsets[basket + 1]
        for line in range(start, end):
            item = items[np.uint64(line)]
            if item >= 0 and last_basket[np.uint64(item)] != basket:
                last_basket[np.uint64(item)] = basket
                items[np.uint64(size)] = item
                size += 1
        start, offsets[basket + 1] = end, size
    return size
