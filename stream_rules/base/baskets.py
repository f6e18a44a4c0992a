"""Baskets as two arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stream_rules.base.arrays import Array, distinct, offsets_of, pair_keys, spans, split_keys
from stream_rules.base.vocabulary import Vocabulary


@dataclass(frozen=True)
class Baskets:
    """Basket `b` holds the item codes `items[offsets[b]:offsets[b + 1]]`, ascending, each once."""

    offsets: Array  # int64
    items: Array  # int32

    @classmethod
    def from_lines(cls, owners: Array, items: Array, total: int) -> "Baskets":
        """`total` baskets from (basket number, item code) lines in any order, with repeats."""
        owners, items = split_keys(distinct(pair_keys(owners, items)))
        return cls(offsets_of(np.bincount(owners, minlength=total)), items)

    @classmethod
    def joined(cls, parts: Sequence["Baskets"]) -> "Baskets":
        sizes = np.concatenate([part.sizes for part in parts])
        return cls(offsets_of(sizes), np.concatenate([part.items for part in parts]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def sizes(self) -> Array:
        return np.diff(self.offsets)

    def take(self, rows: Array) -> "Baskets":
        """The baskets at these numbers, or where this mask is true."""
        sizes = self.sizes[rows]
        return Baskets(offsets_of(sizes), self.items[spans(self.offsets[:-1][rows], sizes)])

    def to_lists(self, ids: Sequence[str] | Array) -> list[list[str]]:
        named = [ids[code] for code in self.items.tolist()]
        bounds = self.offsets.tolist()
        return [named[bounds[row] : bounds[row + 1]] for row in range(len(self))]


@dataclass(frozen=True)
class DatedBaskets:
    """Folded baskets, oldest first and none empty, with what their item codes stand for."""

    baskets: Baskets
    times: Array  # int64, ascending
    vocabulary: Vocabulary
    names: Mapping[str, str]  # by item id, where known
