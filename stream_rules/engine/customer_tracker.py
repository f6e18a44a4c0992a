"""Keeps the customers' part of a window's counts in step with the rest."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from stream_rules.base.arrays import Array, with_room
from stream_rules.base.baskets import Baskets, Move
from stream_rules.counts.counts import CountChanges, Counts, Level, level_changes
from stream_rules.counts.histories import NO_HISTORIES, CustomerBaskets, Histories, HistoryChanges
from stream_rules.counts.thresholds import Thresholds
from stream_rules.engine.rerun import Snapshot
from stream_rules.mining.customers import (
    count_repeats,
    counted_only,
    histories_of,
    repeat_changes,
    repeat_minimums,
)
from stream_rules.window.sliding import Window


class CustomerTracker:
    """It does nothing for a window that has never had a customer."""

    def __init__(self, window: Window) -> None:
        self._window = window
        # By key, as the basket entered. The window may have forgotten one by the time it leaves.
        self._customers, self._orders = np.empty(0, np.int64), np.empty(0, np.int64)

    def moved(
        self, counts: Counts, changes: CountChanges, move: Move, before: Thresholds
    ) -> tuple[Counts, CountChanges]:
        """Both with the customers' part of a move, which was made at the thresholds `before`."""
        if not self._window.has_customers:
            return counts, changes
        self._make_room(move.keys)
        customers = self._customers[move.keys]
        leaving = customers[customers != 0], self._orders[move.keys[customers != 0]]
        self._customers[move.keys] = 0
        stays = move.after.sizes > 0
        entering = self._enter(move.keys[stays], move.after.take(stays))
        edits = HistoryChanges(counted_only(entering, counts.thresholds), *leaving)
        edited = counts.histories.edited_by(edits)
        histories = counts.histories.with_edited(edited) if edited.merged else counts.histories
        if repeat_minimums(before) == repeat_minimums(counts.thresholds):
            tables = repeat_changes(counts.repeats, edited, counts.thresholds)
            repeats = tuple(map(Level.updated, counts.repeats, tables))
        else:
            repeats = count_repeats(histories, counts.thresholds)
            tables = tuple(map(level_changes, counts.repeats, repeats))
        return (
            replace(counts, histories=histories, repeats=repeats),
            replace(changes, histories=edits, repeats=tables),
        )

    def histories(self, snapshot: Callable[[], Snapshot], thresholds: Thresholds) -> Histories:
        """Made anew, from the window as it stands."""
        if not self._window.has_customers:
            return NO_HISTORIES
        keys, _, baskets = snapshot().read()
        self._customers[:] = 0
        return histories_of(self._enter(keys, baskets), thresholds)

    def _enter(self, keys: Array, baskets: Baskets) -> CustomerBaskets:
        entering = CustomerBaskets(*self._window.placed(keys), baskets)
        self._make_room(keys)
        self._customers[keys], self._orders[keys] = entering.customers, entering.orders
        return entering

    def _make_room(self, keys: Array) -> None:
        size = int(keys.max(initial=-1)) + 1
        self._customers, self._orders = (
            with_room(column, size) for column in (self._customers, self._orders)
        )
