"""The incremental update: exact counts after a move, at fixed thresholds.

A tracked itemset's count changes by what entered and left. One that is not tracked can only
become frequent if it gained, so it lies in an entering basket; if its subsets are all frequent, it
is counted in the index.
"""

from dataclasses import dataclass, replace

import numpy as np

from stream_rules.base.arrays import distinct, padded
from stream_rules.base.baskets import Baskets, Move
from stream_rules.counts.counts import (
    CountChanges,
    Counts,
    Level,
    add_to_item_totals,
    latest_changes,
    pairs_in,
)
from stream_rules.counts.table import NO_WEIGHTS, Table
from stream_rules.mining.bulk import move_without_bulk
from stream_rules.mining.incremental.basket_index import BasketIndex
from stream_rules.mining.incremental.delta import Delta

# Counting a pair in a tick takes about this many times as long as in a rerun.
_MOVED_PAIR_COST = 20


@dataclass(frozen=True)
class TickBounds:
    """The work that one move may take, which keeps a tick well under a second."""

    few_pairs: int = 30_000  # always moved, however small the window
    pairs: int = 3_000_000  # past this the window is mined again
    longer: int = 1_500_000  # past this, or `index_steps`, longer itemsets are suspended
    index_steps: int = 300_000_000


class Tracker:
    """One window's counts, with the index that keeps them exact."""

    def __init__(self, counts: Counts, index: BasketIndex, bounds: TickBounds) -> None:
        self.counts = counts
        self.index = index
        self.suspended = False  # itemsets longer than pairs wait for a rerun
        self._bounds = bounds

    def is_worth_moving(self, move: Move) -> bool:
        """False where mining the window again is the cheaper way."""
        move = move_without_bulk(move, self.counts.thresholds.max_size)
        moved = sum(int(one.sizes @ (one.sizes - 1)) for one in (move.before, move.after)) // 2
        return moved <= self._bounds.pairs and (
            moved <= self._bounds.few_pairs
            or moved <= pairs_in(self.counts.size_counts) // _MOVED_PAIR_COST
        )

    def move(self, move: Move, item_total: int) -> CountChanges:
        """Apply a move that the index already shows, and return what it changed."""
        old, thresholds = self.counts, self.counts.thresholds
        move = move_without_bulk(move, thresholds.max_size)
        old_counts = padded(old.item_counts, item_total)
        counts, masses = old_counts.copy(), padded(old.item_masses, item_total)
        sizes = padded(old.size_counts, int(move.after.sizes.max(initial=0)) + 1)
        items = distinct(np.concatenate([move.before.items, move.after.items]))
        for baskets, sign in ((move.after, 1), (move.before, -1)):
            if len(baskets.items):
                add_to_item_totals(baskets, sign, counts, masses)
                np.add.at(sizes, baskets.sizes[baskets.sizes > 0], sign)

        if pairs_in(sizes) > thresholds.once:
            thresholds = replace(thresholds, once=0)
        wanted = np.maximum(old_counts, counts) >= (1 if thresholds.once else thresholds.pair)
        pairs = Delta.of_items(move, wanted & thresholds.allows(2)).extended()
        once = self._move_once(pairs) if thresholds.once else _removal(old.once.table)
        levels, tables = self._move_itemsets(pairs)
        if self.suspended:
            thresholds = replace(thresholds, max_length=2)
        self.counts = replace(
            old,
            thresholds=thresholds,
            size_counts=sizes,
            item_counts=counts,
            item_masses=masses,
            levels=levels,
            once=old.once.updated(once),
        )
        return CountChanges(thresholds, sizes, items, counts[items], masses[items], tables, once)

    def note_latest(self, newest: Baskets) -> Table:
        """Count the items of the window's `latest_total` newest baskets. Returns what changed."""
        older = self.counts.latest_counts
        self.counts = replace(self.counts, latest_counts=np.bincount(newest.items))
        return latest_changes(older, self.counts.latest_counts)

    def _move_once(self, pairs: Delta) -> Table:
        """Every pair is in one of the two levels, so none need be counted in the index."""
        old_counts, old_weights = self.counts.once.lookup(pairs.itemsets)
        frequent_counts, frequent_weights = self.counts.level(2).lookup(pairs.itemsets)
        is_once = old_counts + frequent_counts + pairs.count_changes() == 1
        weights = (old_weights + frequent_weights + pairs.weight_changes()) * is_once
        return Table(pairs.itemsets, is_once.astype(np.int32), weights).take(weights != old_weights)

    def _move_itemsets(self, delta: Delta) -> tuple[tuple[Level, ...], tuple[Table, ...]]:
        thresholds = self.counts.thresholds
        levels: list[Level] = []
        tables: list[Table] = []
        work = steps = 0
        while thresholds.allows(length := len(levels) + 2):
            level, min_count = self.counts.level(length), thresholds.min_count(length)
            if length > 2:
                if not len(delta.rows) and length - 2 >= len(self.counts.levels):
                    break
                work += delta.extension_work()
                if work > self._bounds.longer:
                    return self._suspend(levels, tables)
                delta = delta.extended()
            old_counts, old_weights = level.lookup(delta.itemsets)
            gains = delta.count_changes()
            counts = np.where(old_counts > 0, old_counts + gains, 0)
            weights = old_weights + delta.weight_changes() if length == 2 else old_weights.copy()

            rows = ((old_counts == 0) & (gains > 0)).nonzero()[0]
            candidates = delta.itemsets.take(rows, axis=0)
            if length > 2:
                steps += self.index.cost(candidates)
                if steps > self._bounds.index_steps:
                    return self._suspend(levels, tables)
            counts[rows], weights[rows] = self.index.count(candidates, min_count)

            infrequent = counts < min_count
            counts[infrequent] = weights[infrequent] = 0
            changed = counts != old_counts
            if length == 2:
                changed |= weights != old_weights
            table = Table(
                delta.itemsets, counts.astype(np.int32), weights if length == 2 else NO_WEIGHTS
            )
            tables.append(table.take(changed))
            levels.append(level.updated(tables[-1]))
            delta = delta.narrowed(np.maximum(old_counts, counts) >= thresholds.longer)
        return tuple(levels), tuple(tables)

    def _suspend(
        self, levels: list[Level], tables: list[Table]
    ) -> tuple[tuple[Level, ...], tuple[Table, ...]]:
        self.suspended = True
        return tuple(levels[:1]), tuple(tables[:1])


def _removal(table: Table) -> Table:
    return Table(table.items, np.zeros_like(table.counts), np.zeros_like(table.weights))
