"""One kind's window and counts, and when they need a rerun."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from stream_rules.base.arrays import Array
from stream_rules.base.baskets import DatedBaskets, Move
from stream_rules.base.times import NEVER, format_time
from stream_rules.base.vocabulary import Vocabulary
from stream_rules.counts.counts import CountChanges, Counts, latest_total
from stream_rules.counts.table import Table
from stream_rules.counts.thresholds import Thresholds
from stream_rules.engine.customer_tracker import CustomerTracker
from stream_rules.engine.fitting import Fitter
from stream_rules.engine.recoding import Recoder
from stream_rules.engine.rerun import Rerun, Snapshot
from stream_rules.events.batch import EventBatch
from stream_rules.events.model import MAX_BASKET_LINES
from stream_rules.mining.bulk import bulk_size, describe_bulk, without_bulk
from stream_rules.mining.customers import count_repeats, repeat_minimums
from stream_rules.mining.incremental.basket_index import BasketIndex
from stream_rules.mining.incremental.tracker import TickBounds, Tracker
from stream_rules.mining.thresholds import MiningOptions
from stream_rules.window.sliding import Window

_OVER_BUDGET = 1.1  # itemsets may outgrow the budget by this much between reruns
_MANY_ORDERS = 100


class WindowCounts:
    """Keeps `counts` equal to apriori on the window, and queues each change in `changes`."""

    def __init__(
        self,
        window: Window,
        vocabulary: Vocabulary,
        recoder: Recoder,
        options: MiningOptions,
        bounds: TickBounds,
    ) -> None:
        self.window = window
        self.changes: list[CountChanges] = []
        self.changed_since_rerun = False
        self.rerun: Rerun | None = None
        self.audit_faults = 0
        self.fitter = Fitter(window, vocabulary, recoder, options)
        self._lost_pairs_to_bulk = False  # a tick gave up the pairs seen once, for bulk orders
        self._vocabulary, self._options, self._bounds = vocabulary, options, bounds
        self._recoder = self._wanted_recoder = recoder
        self._given_count = given = options.given_count(0)
        once = 0 if given else options.budget.once
        thresholds = Thresholds(given or 1, given or 2, given or 2, options.max_length, once)
        empty = Move.nothing()
        self._uncounted: Move | None = empty  # None once a rerun is the cheaper way
        self._customers = CustomerTracker(window)
        self._tracker = Tracker(
            Counts.empty(thresholds), BasketIndex(empty.keys, empty.after, 0, None), bounds
        )

    @property
    def counts(self) -> Counts:
        return self._tracker.counts

    @property
    def digest(self) -> int:
        """Of the baskets that `counts` count."""
        return self._tracker.index.digest

    @property
    def suspended(self) -> bool:
        return self._tracker.suspended

    @property
    def settled(self) -> bool:
        """False while the counts, though exact, are not yet at the settings that were asked for."""
        return not (
            self.suspended
            or self._recoder is not self._wanted_recoder
            or self._options.given_count(self.counts.baskets) != self._given_count
        )

    @property
    def needs_rerun(self) -> bool:
        return not self.settled or self._lost_pairs_to_bulk or self._is_over_budget()

    @property
    def must_recount(self) -> bool:
        """Whether so much has moved that the next `count` mines the whole window."""
        return self._uncounted is None

    def describe(self) -> dict[str, Any]:
        """What `status` says of this window."""
        counts, times, thresholds = self.counts, self.window.times, self.counts.thresholds
        bulk_orders, floor = self._tracker.index.left_out, self.window.floor
        notes = describe_bulk(counts, bulk_orders, self._options)
        if self.suspended:
            notes.append(
                "Itemsets longer than pairs are suspended until the rerun: a tick had too many."
            )
        if self._given_count is not None and thresholds.pair > self._given_count:
            notes.append(
                f"The minimum count was raised to {thresholds.pair:,}: "
                "the one given has more itemsets than fit in memory."
            )
        if oversized := len(self.window.oversized):
            notes.append(
                f"Orders left out for having over {MAX_BASKET_LINES:,} items: {oversized:,}. "
                "Do different orders share an id?"
            )
        if (most := counts.histories.longest) > max(_MANY_ORDERS, counts.baskets / 2):
            notes.append(
                f"One customer has {most:,} of the baskets, and what only they bought is suggested "
                "to nobody else. If that id stands for all guests, send such orders without it."
            )
        return {
            "baskets": counts.baskets,
            "customers": len(counts.histories.customers),
            "items": int(np.count_nonzero(counts.item_counts)),
            "oldest": format_time(times[0]) if len(times) else None,
            "newest": format_time(times[-1]) if len(times) else None,
            "kept_from": format_time(floor) if floor != NEVER else None,
            "thresholds": {
                "item": thresholds.item,
                "pair": thresholds.pair,
                "longer": thresholds.longer,
                "max_length": thresholds.max_length,
            },
            "bulk": {"baskets": bulk_orders, "max_size": thresholds.max_size},
            "suspended": self.suspended,
            "notes": notes,
        }

    def snapshot(self) -> Snapshot:
        self._wanted_recoder.catch_up()
        return Snapshot(self.window.frozen(), self._wanted_recoder, len(self._vocabulary))

    def history(self, names: Mapping[str, str]) -> Callable[[], DatedBaskets]:
        recoder, read = (
            self._wanted_recoder,
            self.window.dated(self._vocabulary, names, with_older=True),
        )
        recoder.catch_up()
        return lambda: recoder.dated(read())

    def recode(self, recoder: Recoder) -> None:
        """Count through another item map, from the next rerun on if it changes any counts."""
        if self.rerun and self.rerun.recoder.agrees_with(recoder):
            self.rerun.recoder = recoder
        else:
            self.rerun = None
        if not len(self.window.times) or self._recoder.agrees_with(recoder):
            self._recoder = recoder
        self._wanted_recoder = self.fitter.recoder = recoder

    def slide(self, batch: EventBatch, item_codes: Array, now: int) -> None:
        """Move the window. The counts follow at the next `count`."""
        move = self.window.slide(batch, item_codes, now)
        if move and self._uncounted is not None:
            self._uncounted = self._uncounted.then(move)
            if not self._tracker.is_worth_moving(self._uncounted):
                self._uncounted = None

    def count(self) -> None:
        raw_move, self._uncounted = self._uncounted, Move.nothing()
        if raw_move is None:
            self.rerun_now(audit=False)
        if not raw_move:
            return
        self._recoder.catch_up()
        self._wanted_recoder.catch_up()
        move = self._recoder.move(raw_move)
        if self.rerun:
            self.rerun.follow(raw_move, len(self._vocabulary))
        if self._tracker.index.has_room_for(move):
            self._tracker.index.apply(move, len(self._vocabulary))
        else:
            self._tracker.index = self._as_counted().index(self.counts.thresholds.max_size)
        before = self.counts.thresholds
        changes = self._tracker.move(move, len(self._vocabulary))
        self._tracker.counts, changes = self._customers.moved(self.counts, changes, move, before)
        if self.rerun and changes.histories:
            self.rerun.note_customers(changes.histories)
        if before.once and not self.counts.thresholds.once:
            self._lost_pairs_to_bulk = bulk_size(self.counts.size_counts) is not None
        self.changes.append(replace(changes, latest=self._note_latest(self._tracker)))
        self.changed_since_rerun = True

    def adopt(self, counts: Counts, digest: int) -> bool:
        """Take counts made earlier with the same options, if they are of just these baskets."""
        given, thresholds = self._options.given_count(counts.baskets), counts.thresholds
        if thresholds.max_length != self._options.max_length or given not in (
            None,
            thresholds.pair,
        ):
            return False  # they were waiting for a rerun, or are at a raised count
        index = self.snapshot().index(thresholds.max_size)
        if index.digest != digest:
            return False
        if not self._customers.histories(self.snapshot, thresholds).equals(counts.histories):
            return False
        self._tracker = Tracker(counts, index, self._bounds)
        self._uncounted, self._given_count = Move.nothing(), given
        self.changed_since_rerun = counts.baskets > 0  # so that a periodic rerun audits them
        return True

    def begin_rerun(self, *, audit: bool = True) -> Rerun:
        """Freeze the window. Call `run` on the result in any thread, then `finish_rerun`."""
        comparable = audit and self._recoder is self._wanted_recoder
        self.rerun = Rerun(
            self.snapshot(), self._options, self._bounds, self.counts if comparable else None
        )
        self.changed_since_rerun = self._lost_pairs_to_bulk = False
        return self.rerun

    def finish_rerun(self, rerun: Rerun) -> bool:
        """Take over a rerun's counts. False if they have been overtaken meanwhile."""
        if rerun is not self.rerun:
            return False
        self.rerun = None
        rerun.catch_up()
        if rerun.outrun:
            self.rerun_now(audit=False)
            return True
        self.audit_faults += rerun.found_fault
        self._recoder, self._given_count = rerun.recoder, rerun.given_count
        if rerun.tracker:
            self._note_latest(rerun.tracker)
            rerun.tracker.counts = self._with_customers(rerun.tracker.counts, rerun)
            self.changes.append(self.counts.changes_to(rerun.tracker.counts))
            self._tracker = rerun.tracker
        return True

    def rerun_now(self, *, audit: bool = True) -> None:
        rerun = self.begin_rerun(audit=audit)
        rerun.run()
        self.finish_rerun(rerun)

    def _as_counted(self) -> Snapshot:
        return Snapshot(self.window.frozen(), self._recoder, len(self._vocabulary))

    def _with_customers(self, counts: Counts, rerun: Rerun) -> Counts:
        """A rerun's counts, with as much of the customers' part of today's as still holds."""
        histories, repeats, thresholds = (
            self.counts.histories,
            self.counts.repeats,
            counts.thresholds,
        )
        if not self.window.has_customers:
            return counts
        if not rerun.is_audit or thresholds.max_size != self.counts.thresholds.max_size:
            histories = self._customers.histories(self._as_counted, thresholds)
            repeats = count_repeats(histories, thresholds)
        elif repeat_minimums(thresholds) != repeat_minimums(self.counts.thresholds):
            repeats = rerun.repeats_of(histories, thresholds)
        return replace(counts, histories=histories, repeats=repeats)

    def _note_latest(self, tracker: Tracker) -> Table:
        total = latest_total(tracker.counts.baskets)
        newest = self._recoder.baskets(self.window.newest(total + tracker.index.left_out))
        if tracker.index.left_out:
            newest = without_bulk(newest, tracker.counts.thresholds.max_size)
            newest = newest.take(np.arange(max(len(newest) - total, 0), len(newest)))
        return tracker.note_latest(newest)

    def _is_over_budget(self) -> bool:
        budget, levels = self._options.budget, self.counts.levels
        if self._given_count is None:
            groups = [(levels[:1], budget.pairs), (levels[1:], budget.longer)]
        else:
            groups = [(levels, budget.given)]
        return any(
            sum(level.size_bound for level in group) > limit * _OVER_BUDGET
            and sum(level.size for level in group) > limit * _OVER_BUDGET
            for group, limit in groups
        )
