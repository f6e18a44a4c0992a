"""Customers' baskets into their histories and the repeat values of `counts.repeats`."""

from dataclasses import replace
from itertools import islice

import numpy as np

from stream_rules.base.arrays import Array, opens_run, owners_of
from stream_rules.base.baskets import DatedBaskets
from stream_rules.base.instructions import int64
from stream_rules.base.jit import bare_kernel, in_threads, kernel, thread_count
from stream_rules.counts.counts import Counts, Level
from stream_rules.counts.histories import (
    CustomerBaskets,
    EditedHistories,
    Histories,
    HistoryChanges,
)
from stream_rules.counts.repeats import repeat_value
from stream_rules.counts.table import NO_WEIGHTS, Table, dictionary_order
from stream_rules.counts.thresholds import Thresholds

_NEVER_MET = 2**31  # as a minimum count
_LEAST_PART_BASKETS, _MOST_PART_BASKETS, _MOST_THREADS = 5_000, 40_000, 4
_BEFORE, _AFTER, _MOVED, _LAST_LINE = range(4)

Repeats = tuple[Level, ...]


def with_customers(counts: Counts, dated: DatedBaskets) -> Counts:
    """The counts of these very baskets, with all that their customers show."""
    if dated.customers is None:
        return counts
    orders = np.arange(len(dated.times))
    baskets = CustomerBaskets(dated.customers, dated.times, orders, dated.baskets)
    histories = histories_of(baskets, counts.thresholds)
    return replace(counts, histories=histories, repeats=count_repeats(histories, counts.thresholds))


def counted_only(baskets: CustomerBaskets, thresholds: Thresholds) -> CustomerBaskets:
    """Without guests' baskets, and without the bulk orders that are in none of the counts."""
    kept = (baskets.customers != 0) & (baskets.baskets.sizes <= (thresholds.max_size or np.inf))
    return baskets if kept.all() else baskets.take(kept)


def histories_of(baskets: CustomerBaskets, thresholds: Thresholds) -> Histories:
    return Histories().updated(HistoryChanges(counted_only(baskets, thresholds), replaces_all=True))


def repeat_minimums(thresholds: Thresholds) -> tuple[int, int]:
    """The lowest counts at which lookups read a pair, and a triple."""
    pair = 1 if thresholds.once else thresholds.pair
    return (
        pair if thresholds.allows(2) else _NEVER_MET,
        thresholds.longer if thresholds.allows(3) else _NEVER_MET,
    )


def count_repeats(histories: Histories, thresholds: Thresholds) -> Repeats:
    """A few parts are searched at a time, which bounds the memory."""

    def gains_of(part: CustomerBaskets) -> list[Table]:
        return _gains(part, np.ones(len(part), np.int8), thresholds)

    tables, threads = [Table.empty(2), Table.empty(3)], min(thread_count(), _MOST_THREADS)
    size = min(max(histories.baskets // threads + 1, _LEAST_PART_BASKETS), _MOST_PART_BASKETS)
    parts = histories.in_parts(size) if histories else iter(())
    while some := list(islice(parts, threads)):
        for gains in in_threads(gains_of, some):
            tables = list(map(Table.plus, tables, gains))
    return tuple(map(Level.of, tables))


def repeat_changes(
    repeats: Repeats, edited: EditedHistories, thresholds: Thresholds
) -> tuple[Table, ...]:
    """The new values, of the pairs and of the triples."""
    return tuple(map(_new_values, repeats, _gains(edited.merged, edited.signs, thresholds)))


def _new_values(level: Level, gains: Table) -> Table:
    values = level.count_of(gains.items) + gains.counts
    return Table(gains.items, values.astype(np.int32), NO_WEIGHTS)


def _gains(baskets: CustomerBaskets, signs: Array, thresholds: Thresholds) -> list[Table]:
    """By how much the pairs' and the triples' values change. A customer's baskets lie together."""
    offsets, items = baskets.baskets.offsets, baskets.baskets.items
    starts = np.append(np.flatnonzero(opens_run(baskets.customers)), len(baskets))
    lines = items, owners_of(baskets.baskets.sizes), offsets, signs
    found = _find_gains(starts, lines, int(items.max(initial=-1)) + 1, *repeat_minimums(thresholds))
    tables = []
    for length, flat in enumerate(found, 2):
        rows = flat.reshape(-1, length + 1)
        rows = rows.take(dictionary_order(rows[:, :length]), axis=0)
        firsts = np.flatnonzero(opens_run(*rows.T[:length]))
        gains = np.add.reduceat(rows[:, length], firsts, dtype=np.int32)
        itemsets = np.ascontiguousarray(rows.take(firsts, axis=0)[:, :length])
        tables.append(Table(itemsets, gains, NO_WEIGHTS).take(gains != 0))
    return tables


@kernel
def _find_gains(
    starts: Array, lines: tuple[Array, ...], item_total: int, min_pair: int, min_triple: int
) -> tuple[Array, Array]:
    """Search each customer's baskets, depth first, for the itemsets that they repeat.

    starts: by customer, their first basket; then the number of baskets.
    lines: each line's item and its basket; each basket's offset; and each basket's sign, which is
        1 if it enters, -1 if it leaves and 0 if it stays.
    Returns flat int32 rows of (item, item, gain) and of (item, item, item, gain), with repeats.
    """
    items, _, offsets, _ = lines
    scratch = (
        np.zeros((3, item_total, 4), np.int32),
        np.empty((3, item_total + 1), np.int32),
        np.empty((3, len(items)), np.int32),
    )
    tallies, met, _ = scratch
    pairs, triples = [np.int32(0) for _ in range(0)], [np.int32(0) for _ in range(0)]
    for customer in range(len(starts) - 1):
        singles = 0
        for line in range(offsets[starts[customer]], offsets[starts[customer + 1]]):
            singles = _tally(0, line, singles, lines, scratch)
        for first in met[0, :singles]:
            if not _matters(tallies, 0, first, min_pair):
                continue
            seconds = _extend(int64(0), first, min_pair, lines, scratch)
            for second in met[1, :seconds]:
                gain = _gain(tallies[1, second], min_pair)
                if gain != 0:
                    pairs.extend((first, second, np.int32(gain)))
                if not _matters(tallies, 1, second, min_triple):
                    continue
                for third in met[2, : _extend(int64(1), second, min_triple, lines, scratch)]:
                    gain = _gain(tallies[2, third], min_triple)
                    if gain != 0:
                        triples.extend((first, second, third, np.int32(gain)))
                    tallies[2, third] = 0
            for second in met[1, :seconds]:
                tallies[1, second] = 0
        for first in met[0, :singles]:
            tallies[0, first] = 0
    return np.asarray(pairs), np.asarray(triples)


@bare_kernel
def _tally(
    depth: int, line: int, total: int, lines: tuple[Array, ...], scratch: tuple[Array, ...]
) -> int:
    """Count a line as the end of an itemset of `depth + 1` items. Returns how many items are met.

    scratch: by depth, an item's int32 (_BEFORE, _AFTER, _MOVED, _LAST_LINE + 1); the `total` items
        met so far; and by line, the same item's line before it, or -1.
    It has no branch, since numba would then count references to its arrays at every call.
    """
    tallies, met, earlier = scratch
    item, sign = lines[0][line], lines[3][lines[1][line]]
    met[depth, total] = item
    total += tallies[depth, item, _LAST_LINE] == 0
    earlier[depth, line] = tallies[depth, item, _LAST_LINE] - 1
    tallies[depth, item, _LAST_LINE] = line + 1
    tallies[depth, item, _BEFORE] += sign <= 0
    tallies[depth, item, _AFTER] += sign >= 0
    tallies[depth, item, _MOVED] += sign != 0
    return int(total)


@kernel
def _extend(
    depth: int, item: int, min_count: int, lines: tuple[Array, ...], scratch: tuple[Array, ...]
) -> int:
    """Tally the items that follow this one in its baskets, and return how many they are."""
    items, baskets, offsets, _ = lines
    tallies, _, earlier = scratch
    line, total = tallies[depth, item, _LAST_LINE] - 1, 0
    while line >= 0:
        for later in range(line + 1, offsets[baskets[line] + 1]):
            if _matters(tallies, depth, items[later], min_count):
                total = _tally(depth + 1, later, total, lines, scratch)
        line = earlier[depth, line]
    return total


@bare_kernel
def _matters(tallies: Array, depth: int, item: int, min_count: int) -> bool:
    """Whether this itemset, or one that holds it, can change its value."""
    most = max(tallies[depth, item, _BEFORE], tallies[depth, item, _AFTER])
    return bool((most >= min_count) & (tallies[depth, item, _MOVED] > 0))


@bare_kernel
def _gain(tally: Array, min_count: int) -> int:
    return repeat_value(tally[_AFTER], min_count) - repeat_value(tally[_BEFORE], min_count)
