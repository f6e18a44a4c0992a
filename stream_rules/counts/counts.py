"""The counts of one window: an immutable value that a tick turns into the next."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from operator import attrgetter

import numpy as np

from stream_rules.base.arrays import Array, chunks, padded
from stream_rules.base.baskets import Baskets
from stream_rules.base.cached import cached_property
from stream_rules.base.jit import in_threads, thread_count
from stream_rules.counts.histories import NO_HISTORIES, Histories, HistoryChanges
from stream_rules.counts.index import Index, partners_of, read
from stream_rules.counts.repeats import rests_on_one
from stream_rules.counts.table import NO_WEIGHTS, Table, rows_in
from stream_rules.counts.thresholds import Thresholds

UNIT = 1 << 30  # the ranking's sums are in fixed point, so that undoing a basket is exact
_MANY_ROWS = 100_000


def basket_weights(sizes: Array) -> Array:
    """1/size in fixed point: what a basket adds to the weight of each of its pairs."""
    weights: Array = UNIT // np.maximum(sizes, 1).astype(np.int64)
    return weights


def pairs_in(size_counts: Array) -> int:
    """How many pairs baskets hold, with repeats, given how many have each size."""
    sizes = np.arange(len(size_counts))
    return int(size_counts @ (sizes * (sizes - 1) // 2))


def latest_total(baskets: int) -> int:
    """How many of a window's newest baskets show what sells now. A small one shows only noise."""
    return min(baskets // 20, 2_500) if baskets >= 2_000 else 0


def latest_changes(older: Array, newer: Array) -> Table:
    """The rows that turn one generation's `latest_counts` into another's."""
    total = max(len(older), len(newer))
    newer = padded(newer, total)
    items = (padded(older, total) != newer).nonzero()[0].astype(np.int32)
    return Table(items[:, None], newer[items].astype(np.int32), NO_WEIGHTS)


def item_totals(baskets: Baskets, item_total: int) -> tuple[Array, Array]:
    """Each item's count, and its mass: the sum of (size - 1)/size over its baskets."""
    counts, masses = np.zeros(item_total, np.int64), np.zeros(item_total, np.int64)
    add_to_item_totals(baskets, 1, counts, masses)
    return counts, masses


def add_to_item_totals(baskets: Baskets, sign: int, counts: Array, masses: Array) -> None:
    for rows, lines in chunks(baskets.offsets):
        items, sizes = baskets.items[lines].astype(np.intp), baskets.sizes[rows]
        np.add.at(counts, items, sign)
        np.add.at(masses, items, (sign * (UNIT - basket_weights(sizes))).repeat(sizes))


@dataclass(frozen=True)
class Level:
    """The frequent itemsets of one length: a large table, and recent changes laid over it.

    A row of `recent` overrides `base`, and a count of 0 there means that the itemset is gone.
    """

    base: Table
    recent: Table

    @classmethod
    def of(cls, table: Table) -> "Level":
        return cls(table, Table.empty(table.length))

    @cached_property
    def table(self) -> Table:
        """Both layers as one table. This copies the level, so keep it off the paths of a tick."""
        return self.base.overlaid(self.recent, keep_zeros=False)

    @cached_property
    def size(self) -> int:
        hidden = np.count_nonzero(self._overridden >= 0)
        return len(self.base) - int(hidden) + int(np.count_nonzero(self.recent.counts))

    @property
    def size_bound(self) -> int:
        """Never below `size`, and known at no cost."""
        return len(self.base) + len(self.recent)

    @cached_property
    def index(self) -> Index:
        """For the kernels of `counts.index`. Later generations reuse the part for `base`."""
        base, recent = self.base, self.recent
        # Only weighted pairs are read as partners, so other levels need less for each generation.
        listed = self if len(recent.weights) else Level.of(base)
        by_item = base.rows_by_item, listed.recent.rows_by_item, base.weight_bits
        return Index(base.layer, recent.layer, *by_item, listed._overridden)

    @cached_property
    def _overridden(self) -> Array:
        return self.base.find(self.recent.items)

    def count_of(self, itemsets: Array) -> Array:
        """The int64 counts of rows of item codes, in any order; 0 for one that is not held."""
        counts = rows_in(self.base, self.recent, itemsets)
        read(self.base.counts, self.recent.counts, counts)
        return counts

    def lookup(self, itemsets: Array) -> tuple[Array, Array]:
        """The itemsets' counts, and their weights if they are pairs."""
        counts = rows_in(self.base, self.recent, itemsets)
        weights = counts.copy() if self.base.length == 2 else np.full(len(counts), -1)
        read(self.base.counts, self.recent.counts, counts)
        read(self.base.weights, self.recent.weights, weights)
        return counts, weights

    def containing(self, item: int) -> Table:
        return self.base.holding(item).overlaid(self.recent.holding(item), keep_zeros=False)

    def pieces(self, size: int) -> Iterator[Table]:
        """Every itemset once, in tables of at most `size` rows. The level is not copied whole."""
        hidden = self._overridden[self._overridden >= 0]  # ascending, as both layers are sorted
        for start in range(0, len(self.base), size):
            piece = self.base[start : start + size]
            first, end = hidden.searchsorted([start, start + size])
            yield piece.without(hidden[first:end] - start)
        for start in range(0, len(self.recent), size):
            piece = self.recent[start : start + size]
            yield piece.take(piece.counts > 0)

    def updated(self, changes: Table) -> "Level":
        if not len(changes):
            return self
        recent = self.recent.overlaid(changes, keep_zeros=True)
        # Each tick copies `recent` and each fold copies `base`: this balances the two costs.
        if len(recent) > math.isqrt(2 * len(self.base) * len(changes)):
            return Level.of(self.base.overlaid(recent, keep_zeros=False))
        return Level(self.base, recent)


def indexes_of(levels: Sequence[Level]) -> tuple[Index, ...]:
    """Large levels that have none yet get theirs side by side."""
    large = [one for one in levels if len(one.base) > _MANY_ROWS and not one.base.is_indexed]
    if len(large) > 1 and thread_count() > 1:
        in_threads(attrgetter("index"), large)
    return tuple(level.index for level in levels)


NO_REPEATS = (Level.of(Table.empty(2)), Level.of(Table.empty(3)))


@dataclass(frozen=True)
class CountChanges:
    """The new figures of all that changed. They are values, not differences."""

    thresholds: Thresholds
    size_counts: Array
    items: Array  # int32, the items whose figures follow
    item_counts: Array
    item_masses: Array
    tables: tuple[Table, ...]  # pairs first; a count of 0 removes; levels past the end are dropped
    once: Table = field(default_factory=lambda: Table.empty(2))
    latest: Table = field(default_factory=lambda: Table.empty(1))
    histories: HistoryChanges | None = None
    repeats: tuple[Table, ...] = ()  # of the pairs and the triples, or neither


@dataclass(frozen=True)
class Counts:
    """Every item's count, and every itemset that meets the thresholds."""

    thresholds: Thresholds
    size_counts: Array  # int64, how many baskets have each size
    item_counts: Array  # int64 by item code; a code past the end is in no basket
    item_masses: Array  # int64 by item code, in UNITs
    levels: tuple[Level, ...]  # pairs first; lengths past the end have no frequent itemset
    once: Level = field(default_factory=lambda: Level.of(Table.empty(2)))  # if `thresholds.once`
    # By item code, in the newest baskets. Mining knows no order, so who holds the window sets them.
    latest_counts: Array = field(default_factory=lambda: np.empty(0, np.int64))
    # Mining knows no customers either: see `mining.customers`.
    histories: Histories = NO_HISTORIES
    repeats: tuple[Level, ...] = NO_REPEATS  # the pairs' and the triples', as `counts.repeats` says

    @classmethod
    def empty(cls, thresholds: Thresholds) -> "Counts":
        nothing = np.empty(0, np.int64)
        return cls(thresholds, nothing, nothing, nothing, ())

    @cached_property
    def baskets(self) -> int:
        return int(self.size_counts.sum())

    def level(self, length: int) -> Level:
        """The frequent itemsets of a length. Those of one item are a table made for the call."""
        if length == 1:
            codes = np.flatnonzero(self.item_counts >= self.thresholds.item).astype(np.int32)
            counts = self.item_counts[codes].astype(np.int32)
            return Level.of(Table(codes[:, None], counts, NO_WEIGHTS))
        if length - 2 < len(self.levels):
            return self.levels[length - 2]
        return Level.of(Table.empty(length))

    def count_of(self, itemsets: Array) -> Array:
        """The counts of rows of item codes, in any order; 0 for an infrequent pair or more."""
        if itemsets.shape[1] == 1:
            counts: Array = self.item_counts[itemsets[:, 0]]
            return counts
        return self.level(itemsets.shape[1]).count_of(itemsets)

    def containing(self, item: int, length: int) -> Table:
        """The frequent itemsets of this length that hold the item."""
        return self.level(length).containing(item)

    def partners_of(self, item: int) -> tuple[Array, Array, Array]:
        """The items that are held as a pair with this one, and those pairs' counts and weights."""
        room, end = len(self.item_counts), 0
        found = np.empty((3, room), np.int64)
        for level in (self.level(2), self.once) if 0 <= item < room else ():
            end, _ = partners_of(level.index, item, 0, found, end)
        return found[0, :end], found[1, :end], found[2, :end]

    @cached_property
    def one_customer_items(self) -> Array:
        """By item code, whether all its baskets are one customer's."""
        total, histories = len(self.item_counts), self.histories
        buyers, repeats = (
            padded(one, total)[:total] for one in (histories.buyers, histories.repeats)
        )
        return np.asarray((buyers == 1) & (repeats + 1 == self.item_counts))

    def is_one_customers(self, itemsets: Array) -> Array:
        """For pairs or triples that are held: whether one customer has all their baskets."""
        length, counts = itemsets.shape[1], self.count_of(itemsets)
        if length == 2:
            counts += self.once.count_of(itemsets)
        return np.asarray(rests_on_one(self.repeats[length - 2].count_of(itemsets), counts))

    def updated(self, changes: CountChanges) -> "Counts":
        item_total = int(changes.items.max(initial=-1)) + 1
        counts, masses = padded(self.item_counts, item_total), padded(self.item_masses, item_total)
        counts[changes.items], masses[changes.items] = changes.item_counts, changes.item_masses
        levels = tuple(self.level(table.length).updated(table) for table in changes.tables)
        latest_items, once = changes.latest.items[:, 0], self.once.updated(changes.once)
        latest = padded(self.latest_counts, int(latest_items.max(initial=-1)) + 1)
        latest[latest_items] = changes.latest.counts
        histories = (
            self.histories.updated(changes.histories) if changes.histories else self.histories
        )
        repeats = tuple(map(Level.updated, self.repeats, changes.repeats)) or self.repeats
        mined = changes.thresholds, changes.size_counts, counts, masses, levels, once
        return Counts(*mined, latest, histories, repeats)

    def equals(self, other: "Counts") -> bool:
        """In all that mining gives."""
        changes = self.changes_to(replace(other, histories=self.histories, repeats=self.repeats))
        sizes, other_sizes = (np.trim_zeros(one.size_counts, "b") for one in (self, other))
        return (
            self.thresholds == other.thresholds
            and np.array_equal(sizes, other_sizes)
            and not (len(changes.items) or len(changes.once) or any(map(len, changes.tables)))
        )

    def from_nothing(self) -> list[CountChanges]:
        """What turns empty counts into these: a step for each layer, so that none is copied."""
        nothing = Counts.empty(self.thresholds)
        no_items = replace(nothing.changes_to(nothing), size_counts=self.size_counts)
        items = nothing.changes_to(replace(self, levels=()))
        return [
            replace(no_items, tables=tuple(level.base for level in self.levels)),
            replace(items, tables=tuple(level.recent for level in self.levels)),
        ]

    def changes_to(self, newer: "Counts") -> CountChanges:
        """What turns these counts into `newer`."""
        total = max(len(self.item_counts), len(newer.item_counts))
        counts, masses = padded(newer.item_counts, total), padded(newer.item_masses, total)
        changed = np.flatnonzero(
            (counts != padded(self.item_counts, total))
            | (masses != padded(self.item_masses, total))
        ).astype(np.int32)
        tables = tuple(
            level_changes(self.level(length), newer.level(length))
            for length, _ in enumerate(zip_longest(self.levels, newer.levels), 2)
        )
        return CountChanges(
            newer.thresholds,
            newer.size_counts,
            changed,
            counts[changed],
            masses[changed],
            tables,
            level_changes(self.once, newer.once),
            latest_changes(self.latest_counts, newer.latest_counts),
            None if newer.histories is self.histories else newer.histories.from_nothing(),
            ()
            if newer.repeats is self.repeats
            else tuple(map(level_changes, self.repeats, newer.repeats)),
        )


def level_changes(older: Level, newer: Level) -> Table:
    """The rows that turn one into the other. Unlike `Level.table`, this holds on to no copy."""
    one, other = (level.base.overlaid(level.recent, keep_zeros=False) for level in (older, newer))
    return one.changes_to(other)
