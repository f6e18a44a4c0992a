"""Each known customer's baskets in the window, and what they show of each item's buyers."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stream_rules.base.arrays import (
    Array,
    distinct,
    lazy_zeros,
    offsets_of,
    opens_run,
    runs_of,
    spans,
)
from stream_rules.base.baskets import Baskets
from stream_rules.base.cached import cached_property
from stream_rules.base.jit import kernel

_NONE = np.empty(0, np.int64)
_BUYERS, _REPEATS, _CHANCES = range(3)


@dataclass(frozen=True)
class CustomerBaskets:
    """Baskets with their customers. Each column is int64."""

    customers: Array  # fingerprints
    times: Array
    orders: Array  # a distinct number for each order, which also settles ties of time
    baskets: Baskets

    @classmethod
    def empty(cls) -> "CustomerBaskets":
        return cls(_NONE, _NONE, _NONE, Baskets.blank(0))

    @classmethod
    def joined(cls, parts: Sequence["CustomerBaskets"]) -> "CustomerBaskets":
        columns = zip(*((part.customers, part.times, part.orders) for part in parts), strict=True)
        customers, times, orders = map(np.concatenate, columns)
        return cls(customers, times, orders, Baskets.joined([part.baskets for part in parts]))

    def __len__(self) -> int:
        return len(self.customers)

    def take(self, rows: Array) -> "CustomerBaskets":
        return CustomerBaskets(
            self.customers[rows], self.times[rows], self.orders[rows], self.baskets.take(rows)
        )

    def order(self) -> Array:
        """By customer, each one's oldest first."""
        order = self.customers.argsort(kind="stable")
        customers, times = self.customers[order], self.times[order]
        # Baskets mostly come in order of time, so few customers' need the slower sort.
        is_unsure = (customers[1:] == customers[:-1]) & (times[1:] <= times[:-1])
        unsure = distinct(customers[1:][is_unsure])
        firsts = customers.searchsorted(unsure)
        places = spans(firsts, customers.searchsorted(unsure, "right") - firsts)
        rows = order[places]
        order[places] = rows[np.lexsort((self.orders[rows], times[places], customers[places]))]
        return order


@dataclass(frozen=True)
class HistoryChanges:
    """The baskets that leave, then those that enter. An edited one does both."""

    entering: CustomerBaskets
    leaving_customers: Array = field(default_factory=lambda: _NONE)
    leaving_orders: Array = field(default_factory=lambda: _NONE)
    replaces_all: bool = False

    @cached_property
    def customers(self) -> Array:
        return distinct(np.concatenate([self.leaving_customers, self.entering.customers]))


@dataclass(frozen=True)
class EditedHistories:
    """The whole histories of the customers whose baskets change, sorted."""

    before: CustomerBaskets
    merged: CustomerBaskets  # with those that enter
    signs: Array  # int8 by merged basket: 1 if it enters, -1 if it leaves and 0 if it stays


class _Pool:
    """Baskets end to end. It is only appended to, so that many generations can share it."""

    def __init__(self, baskets: int, lines: int) -> None:
        """The room takes memory only once it is written."""
        self.times, self.orders = lazy_zeros(baskets, np.int64), lazy_zeros(baskets, np.int64)
        self.offsets, self.items = lazy_zeros(baskets + 1, np.int64), lazy_zeros(lines, np.int32)
        self._end, self._lock = 0, threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        """Without the lock, which cannot be pickled, and without the free room."""
        end = self._end
        held = {"times": self.times[:end], "orders": self.orders[:end], "_end": end}
        return held | {"offsets": self.offsets[: end + 1], "items": self.items[: self.offsets[end]]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def append(self, added: CustomerBaskets) -> int | None:
        """Returns where the baskets start, or None if there is no room for them."""
        with self._lock:  # an engine and a replica in one process may both go on from a generation
            first, end = self._end, self._end + len(added)
            offsets = self.offsets[first] + added.baskets.offsets
            if end > len(self.times) or offsets[-1] > len(self.items):
                return None
            self.times[first:end], self.orders[first:end] = added.times, added.orders
            self.offsets[first : end + 1] = offsets
            self.items[offsets[0] : offsets[-1]] = added.baskets.items
            self._end = end
        return first


@dataclass(frozen=True, eq=False)
class Histories:
    """An immutable value. An update copies the changed customers' baskets, and no others."""

    _customers: Array = field(default_factory=lambda: _NONE)  # ascending
    _firsts: Array = field(default_factory=lambda: _NONE)  # by customer, in the pool
    _sizes: Array = field(default_factory=lambda: np.empty(0, np.int32))  # 0 once all have left
    _pool: _Pool = field(default_factory=lambda: _Pool(0, 0))
    _item_totals: Array = field(default_factory=lambda: np.empty((3, 0), np.int32))
    baskets: int = 0

    def __bool__(self) -> bool:
        return bool(self.baskets)

    @property
    def customers(self) -> Array:
        """Those with a basket, ascending."""
        found: Array = self._customers[self._sizes > 0]
        return found

    @property
    def longest(self) -> int:
        """The most baskets that one customer has."""
        return int(self._sizes.max(initial=0))

    # These three are int32 by item code, and end after the highest code that a customer bought.

    @property
    def buyers(self) -> Array:
        """How many customers bought the item."""
        return np.asarray(self._item_totals[_BUYERS])

    @property
    def repeats(self) -> Array:
        """Its buyers' baskets that have it, after each one's first."""
        return np.asarray(self._item_totals[_REPEATS])

    @property
    def chances(self) -> Array:
        """All its buyers' baskets after each one's first with it."""
        return np.asarray(self._item_totals[_CHANCES])

    def of(self, customer: int) -> Baskets | None:
        """A customer's baskets, oldest first. None for one with no basket in the window."""
        place = self._customers.searchsorted(customer)
        if place == len(self._customers) or self._customers.item(place) != customer:
            return None
        first, size, pool = self._firsts.item(place), self._sizes.item(place), self._pool
        if not size:
            return None
        offsets = pool.offsets[first : first + size + 1]
        items = pool.items[offsets.item(0) : offsets.item(size)]
        return Baskets(offsets - offsets[0], items)

    def baskets_of(self, customers: Array) -> CustomerBaskets:
        """Sorted, if the customers ascend."""
        places, is_held = self._find(customers)
        sizes, pool = self._sizes[places[is_held]], self._pool
        firsts = self._firsts[places[is_held]]
        rows, starts = spans(firsts, sizes), pool.offsets[firsts]
        items = pool.items[spans(starts, pool.offsets[firsts + sizes] - starts)]
        return CustomerBaskets(
            np.repeat(customers[is_held], sizes),
            pool.times[rows],
            pool.orders[rows],
            Baskets(offsets_of(pool.offsets[rows + 1] - pool.offsets[rows]), items),
        )

    def in_parts(self, baskets: int = 50_000) -> Iterator[CustomerBaskets]:
        """All, sorted, in parts of about so many baskets that each have whole customers."""
        cuts = np.flatnonzero(opens_run(np.cumsum(self._sizes) // baskets))[1:]
        return map(self.baskets_of, np.split(self._customers, cuts))

    def from_nothing(self) -> HistoryChanges:
        return HistoryChanges(CustomerBaskets.joined(list(self.in_parts())), replaces_all=True)

    def equals(self, other: "Histories") -> bool:
        if self.baskets != other.baskets:
            return False
        return all(
            np.array_equal(one, another)
            for part in self.in_parts()
            for one, another in zip(
                _arrays_of(part),
                _arrays_of(other.baskets_of(distinct(part.customers))),
                strict=True,
            )
        )

    def updated(self, changes: HistoryChanges) -> "Histories":
        older = Histories() if changes.replaces_all else self
        return older.with_edited(older.edited_by(changes)) if len(changes.customers) else older

    def edited_by(self, changes: HistoryChanges) -> EditedHistories:
        before = self.baskets_of(changes.customers)
        merged = CustomerBaskets.joined([before, changes.entering]) if before else changes.entering
        signs = np.ones(len(merged), np.int8)
        signs[: len(before)] = np.where(np.isin(before.orders, changes.leaving_orders), -1, 0)
        order = merged.order()
        if not (order[1:] > order[:-1]).all():
            merged, signs = merged.take(order), signs[order]
        return EditedHistories(before, merged, signs)

    def with_edited(self, edited: EditedHistories) -> "Histories":
        """`edited` is from this value's `edited_by`."""
        old, stays = edited.before, edited.signs >= 0
        new = edited.merged if stays.all() else edited.merged.take(stays)
        item_total = max(self._item_totals.shape[1], int(new.baskets.items.max(initial=-1)) + 1)
        totals = np.zeros((3, item_total), np.int32)
        totals[:, : self._item_totals.shape[1]] = self._item_totals
        for side, sign in ((old, -1), (new, 1)):
            _add_item_totals(side.customers, side.baskets.offsets, side.baskets.items, sign, totals)

        sizes = self._sizes.copy()
        sizes[self._customers.searchsorted(old.customers[opens_run(old.customers)])] = 0
        rest = Histories(
            self._customers, self._firsts.copy(), sizes, self._pool, totals, self.baskets - len(old)
        )
        if (first := rest._pool.append(new)) is None:
            rest = rest._packed(len(new), len(new.baskets.items))
            first = rest._pool.append(new)
            assert first is not None
        starts, sizes = runs_of(new.customers)
        added, firsts = new.customers[starts], first + starts
        places, is_held = rest._find(added)
        rest._firsts[places[is_held]], rest._sizes[places[is_held]] = (
            firsts[is_held],
            sizes[is_held],
        )
        columns = rest._customers, rest._firsts, rest._sizes
        if not is_held.all():
            customers, firsts, sizes = (
                np.insert(column, places[~is_held], values[~is_held])
                for column, values in zip(columns, (added, firsts, sizes), strict=True)
            )
            columns = customers, firsts, sizes
        return Histories(*columns, rest._pool, totals, rest.baskets + len(new))

    def _packed(self, more_baskets: int, more_lines: int) -> "Histories":
        """In a new pool, without what has left. It has room for these and then half as much."""
        offsets, has_baskets = self._pool.offsets, self._sizes > 0
        firsts, sizes = self._firsts[has_baskets], self._sizes[has_baskets]
        lines = int((offsets[firsts + sizes] - offsets[firsts]).sum())
        pool = _Pool((self.baskets + more_baskets) * 3 // 2, (lines + more_lines) * 3 // 2)
        for part in self.in_parts():
            pool.append(part)
        firsts = offsets_of(sizes)[:-1]
        return Histories(self.customers, firsts, sizes, pool, self._item_totals, self.baskets)

    def _find(self, customers: Array) -> tuple[Array, Array]:
        """Where each is or belongs, and whether it is there."""
        places = self._customers.searchsorted(customers)
        return places, places < self._customers.searchsorted(customers, "right")


NO_HISTORIES = Histories()


def _arrays_of(part: CustomerBaskets) -> tuple[Array, ...]:
    return part.customers, part.times, part.orders, part.baskets.offsets, part.baskets.items


@kernel
def _add_item_totals(
    customers: Array, offsets: Array, items: Array, sign: int, totals: Array
) -> None:
    """Add what these whole histories show of each item, or with a sign of -1 take it away.

    customers, offsets, items: those of sorted `CustomerBaskets`.
    totals: int32 [(_BUYERS, _REPEATS, _CHANCES), item].
    """
    times_bought, first = np.zeros(totals.shape[1], np.int32), 0
    while first < len(customers):
        end = first + 1
        while end < len(customers) and customers[end] == customers[first]:
            end += 1
        for basket in range(first, end):
            for item in items[offsets[basket] : offsets[basket + 1]]:
                if times_bought[item] == 0:
                    totals[_BUYERS, item] += sign
                    totals[_CHANCES, item] += sign * (end - basket - 1)
                else:
                    totals[_REPEATS, item] += sign
                times_bought[item] += 1
        for item in items[offsets[first] : offsets[end]]:
            times_bought[item] = 0
        first = end
