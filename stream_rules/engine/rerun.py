"""Apriori on a frozen window, in any thread, while the ticks go on."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from stream_rules.base.arrays import Array, distinct
from stream_rules.base.baskets import Baskets, Move
from stream_rules.counts.counts import Counts, Level
from stream_rules.counts.histories import Histories, HistoryChanges
from stream_rules.counts.thresholds import Thresholds
from stream_rules.engine.recoding import Recoder
from stream_rules.mining.customers import Repeats, count_repeats, repeat_changes, repeat_minimums
from stream_rules.mining.full.apriori import count_itemsets
from stream_rules.mining.incremental.basket_index import BasketIndex
from stream_rules.mining.incremental.tracker import TickBounds, Tracker
from stream_rules.mining.thresholds import MiningOptions
from stream_rules.window.sliding import Frozen


@dataclass(frozen=True)
class Snapshot:
    """A window's baskets at one moment, as they are counted."""

    frozen: Frozen
    recoder: Recoder
    item_total: int

    def read(self) -> tuple[Array, Array, Baskets]:
        """The keys, times and contents of the baskets that the item map does not empty."""
        keys, times = self.frozen.keys, self.frozen.times
        baskets = self.recoder.baskets(self.frozen.baskets())
        kept = baskets.sizes > 0
        return (
            (keys, times, baskets) if kept.all() else (keys[kept], times[kept], baskets.take(kept))
        )

    def index(self, max_size: int | None) -> BasketIndex:
        keys, _, baskets = self.read()
        return BasketIndex(keys, baskets, self.item_total, max_size)


class Rerun:
    """Mines a snapshot, audits the incremental counts against it, and catches up.

    The engine's thread queues each later move with `follow`, and calls `catch_up` once more
    after `run` has returned.
    """

    def __init__(
        self, snapshot: Snapshot, options: MiningOptions, bounds: TickBounds, audited: Counts | None
    ) -> None:
        self.recoder = snapshot.recoder
        self.tracker: Tracker | None = None  # stays None where the incremental counts were right
        self.found_fault = False
        self.outrun = False  # more has moved since than its tracker can follow
        self.given_count: int | None = None
        self._repeats: tuple[Histories, Thresholds, Repeats] | None = None
        self._changed_customers: list[Array] = []
        self.is_audit = audited is not None  # then the customers' histories stay as they are
        self._job: tuple[Snapshot, Counts | None] | None = (snapshot, audited)
        self._options, self._bounds = options, bounds
        self._moves: deque[tuple[Move, int]] = deque()

    def follow(self, move: Move, item_total: int) -> None:
        self._moves.append((self.recoder.move(move), item_total))

    def note_customers(self, changes: HistoryChanges) -> None:
        """Of a later move."""
        self._changed_customers.append(changes.customers)

    def run(self) -> None:
        assert self._job, "a rerun runs once"
        (snapshot, audited), self._job = self._job, None
        keys, _, baskets = snapshot.read()
        counts = count_itemsets(baskets, snapshot.item_total, self._options)
        self.given_count = self._options.given_count(counts.baskets)
        if audited is not None and audited.thresholds == counts.thresholds:
            if audited.equals(counts):
                return
            self.found_fault = True
        if audited and repeat_minimums(audited.thresholds) != repeat_minimums(counts.thresholds):
            repeats = count_repeats(audited.histories, counts.thresholds)
            self._repeats = audited.histories, counts.thresholds, repeats
        index = BasketIndex(keys, baskets, snapshot.item_total, counts.thresholds.max_size)
        self.tracker = Tracker(counts, index, self._bounds)
        for _ in range(3):  # each round is shorter, which leaves little to the engine's thread
            self.catch_up()

    def repeats_of(self, histories: Histories, thresholds: Thresholds) -> Repeats:
        """For the histories of now. Where `run` has counted them, only later moves cost time."""
        if not self._repeats or repeat_minimums(self._repeats[1]) != repeat_minimums(thresholds):
            return count_repeats(histories, thresholds)
        older, _, repeats = self._repeats
        if not self._changed_customers:
            return repeats
        customers = distinct(np.concatenate(self._changed_customers))
        leaving = older.baskets_of(customers)
        changes = HistoryChanges(histories.baskets_of(customers), leaving.customers, leaving.orders)
        tables = repeat_changes(repeats, older.edited_by(changes), thresholds)
        return tuple(map(Level.updated, repeats, tables))

    def catch_up(self) -> None:
        for _ in range(len(self._moves)):
            move, item_total = self._moves.popleft()
            if self.tracker and not self.outrun:
                fits = self.tracker.index.has_room_for(move)
                self.outrun = not (fits and self.tracker.is_worth_moving(move))
                if not self.outrun:
                    self.tracker.index.apply(move, item_total)
                    self.tracker.move(move, item_total)
