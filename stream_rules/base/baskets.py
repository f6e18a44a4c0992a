"""Baskets as two arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from stream_rules.base.arrays import (
    Array,
    chunks,
    distinct,
    offsets_of,
    opens_run,
    owners_of,
    pair_keys,
    spans,
    split_keys,
)
from stream_rules.base.cached import cached_property
from stream_rules.base.jit import kernel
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
    def blank(cls, total: int) -> "Baskets":
        return cls(np.zeros(total + 1, np.int64), np.empty(0, np.int32))

    @classmethod
    def joined(cls, parts: Sequence["Baskets"]) -> "Baskets":
        sizes = np.concatenate([part.sizes for part in parts])
        return cls(offsets_of(sizes), np.concatenate([part.items for part in parts]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def sizes(self) -> Array:
        sizes: Array = self.offsets[1:] - self.offsets[:-1]
        return sizes

    def take(self, rows: Array) -> "Baskets":
        """The baskets at these numbers, or where this mask is true."""
        starts, sizes = self.offsets[:-1][rows], self.sizes[rows]
        offsets = offsets_of(sizes)
        items = np.empty(offsets[-1], self.items.dtype)
        for part, lines in chunks(offsets):  # all lines' indices would take four times the result
            items[lines] = self.items[spans(starts[part], sizes[part])]
        return Baskets(offsets, items)

    def emptied_unless(self, kept: Array) -> "Baskets":
        if kept.all():
            return self
        return Baskets(offsets_of(self.sizes * kept), self.items[np.repeat(kept, self.sizes)])

    def recoded(self, targets: Array) -> "Baskets":
        """With each item replaced by `targets[item]`, or left out where that is -1."""
        items = targets[self.items]
        kept = items >= 0
        return Baskets.from_lines(owners_of(self.sizes)[kept], items[kept], len(self))

    def by_item(self, item_counts: Array) -> tuple[Array, Array]:
        """`starts` and `lists`: item `i` is in the baskets `lists[starts[i]:starts[i + 1]]`."""
        starts, lists = offsets_of(item_counts), np.empty(len(self.items), np.int32)
        self.list_by_item(starts, lists)
        return starts, lists

    def list_by_item(self, starts: Array, lists: Array) -> None:
        """Write the numbers of each item's baskets, ascending, to `lists` from `starts[item]`."""
        _list_by_item(self.offsets, self.items, starts.copy(), lists)

    def to_lists(self, ids: Sequence[str] | Array) -> list[list[str]]:
        named = [ids[code] for code in self.items.tolist()]
        bounds = self.offsets.tolist()
        return [named[bounds[row] : bounds[row + 1]] for row in range(len(self))]


@dataclass(frozen=True)
class Move:
    """A change of the window. An empty row is a basket that was, or now is, outside."""

    keys: Array  # distinct; a basket keeps its key while it is inside
    before: Baskets
    after: Baskets

    @classmethod
    @cache
    def nothing(cls) -> "Move":
        return cls(np.empty(0, np.int32), Baskets.blank(0), Baskets.blank(0))

    def __bool__(self) -> bool:
        return bool(len(self.before.items) or len(self.after.items))

    def then(self, later: "Move") -> "Move":
        """The net effect of this move and a later one."""
        if not (self and later):
            return self or later
        keys = np.concatenate([self.keys, later.keys])
        order = np.argsort(keys, kind="stable")
        opens = opens_run(keys[order])
        return Move(
            keys[order[opens]],
            Baskets.joined([self.before, later.before]).take(order[opens]),
            Baskets.joined([self.after, later.after]).take(order[np.roll(opens, -1)]),
        )


@dataclass(frozen=True)
class DatedBaskets:
    """Folded baskets, oldest first and none empty, with what their item codes stand for.

    A column with a default is None while no value is known.
    """

    baskets: Baskets
    times: Array  # int64, ascending
    vocabulary: Vocabulary
    names: Mapping[str, str]  # by item id, where known
    customers: Array | None = None  # int64 by basket: a fingerprint, or 0 for a guest
    visitors: Array | None = None  # likewise
    currencies: Array | None = None  # str by basket, or "". Never add money across them
    quantities: Array | None = None  # float64 by line, after refunds; None for one of each
    money: Array | None = None  # float64 by line: what all its units cost after refunds, or NaN

    def take(self, rows: Array | slice) -> "DatedBaskets":
        """The baskets at these ascending numbers, or where this mask is true."""
        numbers = np.arange(len(self.times))[rows]
        sizes = self.baskets.sizes[numbers]
        lines = spans(self.baskets.offsets[numbers], sizes)
        return replace(
            self,
            baskets=Baskets(offsets_of(sizes), self.baskets.items[lines]),
            times=self.times[numbers],
            customers=_picked(self.customers, numbers),
            visitors=_picked(self.visitors, numbers),
            currencies=_picked(self.currencies, numbers),
            quantities=_picked(self.quantities, lines),
            money=_picked(self.money, lines),
        )

    def recoded(self, targets: Array) -> "DatedBaskets":
        """As `Baskets.recoded`. Lines that become one item add up, and emptied baskets go."""
        items = targets[self.baskets.items]
        kept = np.flatnonzero(items >= 0)
        keys = pair_keys(owners_of(self.baskets.sizes)[kept], items[kept])
        order = np.argsort(keys, kind="stable")
        lines, firsts = kept[order], np.flatnonzero(opens_run(keys[order]))
        owners, items = split_keys(keys[order[firsts]])
        quantities = None
        if self.quantities is not None:
            quantities = np.add.reduceat(self.quantities[lines], firsts)
        elif len(firsts) < len(lines):
            quantities = np.diff(firsts, append=len(lines)).astype(np.float64)
        money = None if self.money is None else np.add.reduceat(self.money[lines], firsts)
        baskets = Baskets(offsets_of(np.bincount(owners, minlength=len(self.times))), items)
        recoded = replace(self, baskets=baskets, quantities=quantities, money=money)
        return recoded if baskets.sizes.all() else recoded.take(baskets.sizes > 0)


def _picked(column: Array | None, rows: Array) -> Array | None:
    return None if column is None else column[rows]


@kernel
def _list_by_item(offsets: Array, items: Array, ends: Array, lists: Array) -> None:
    """`offsets` and `items` are those of `Baskets`. `ends[item]` is its next place in `lists`."""
    for basket in range(len(offsets) - 1):
        for line in range(offsets[basket], offsets[basket + 1]):
            item = np.uint32(items[np.uint64(line)])
            lists[np.uint64(ends[item])] = basket
            ends[item] += 1
