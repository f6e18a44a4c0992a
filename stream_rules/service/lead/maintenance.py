"""Tidies the store: merges small blocks, renews the snapshot, and trims under `--keep`."""

import logging
import math
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from functools import partial

import numpy as np

from stream_rules.base.times import DAY, SECOND, format_time
from stream_rules.counts.counts import Counts
from stream_rules.engine.core import Engine
from stream_rules.events.model import Kind
from stream_rules.service.jobs import Background, in_background
from stream_rules.service.lead.erasing import scrub
from stream_rules.service.lead.publisher import Publisher
from stream_rules.service.settings import EngineSettings
from stream_rules.store import compaction
from stream_rules.store.backend import Replacement, StoreUnavailable
from stream_rules.store.lease import Lease
from stream_rules.store.shop import META, Meta, Shop, floor_field
from stream_rules.window.trimming import plan_trim

log = logging.getLogger(__name__)

ROUND = 5 * SECOND
_FEW_ITEMS, _FEW_IN_A_SMALL_SHOP = 50_000, 5_000


def are_mostly_unused(item_total: int, counts: Mapping[Kind, Counts]) -> bool:
    """Whether so many item codes are in no basket that it pays to number the items anew."""
    used = sum(int(np.count_nonzero(of_kind.item_counts)) for of_kind in counts.values())
    return item_total > max(2 * used, _few_items(counts))


def _few_items(counts: Mapping[Kind, Counts]) -> int:
    """So many codes are let be. A small shop is soon counted again, and may be one of hundreds."""
    lines = sum(int(of_kind.item_counts.sum()) for of_kind in counts.values())
    return min(_FEW_ITEMS, max(lines, _FEW_IN_A_SMALL_SHOP))


class Maintenance:
    """Runs in the background. Blocks are merged a round late, when readers have passed them."""

    def __init__(
        self,
        shop: Shop,
        lease: Lease,
        engine: Engine,
        publisher: Publisher,
        meta: Meta,
        background: Background,
    ) -> None:
        self._background = background
        self._guarded, self._engine, self._publisher = lease.term(), engine, publisher
        self._compactor = compaction.Compactor(shop.backend, self._guarded)
        self._meta, self._keep = meta, EngineSettings.stored(meta).keep
        self._next_trim = (0, 0)  # the number of events, or else the time, at which one is due
        self._tasks: list[Callable[[], None]] = []
        if not meta.has_erased():
            self._tasks.append(partial(scrub, shop, self._guarded, meta))
        self._next_tasks: list[Callable[[], None]] = []
        self._job: Future[None] | None = None
        self._round_began = self._items_at_start = 0
        self._positions = (0, 0)
        self._has_trimmed = False

    def due(self, events_position: int, catalog_position: int) -> float:
        """When the next round has something to do."""
        if self._job and not self._job.done():
            return math.inf
        has_moved = self._has_grown(events_position) or catalog_position != self._positions[1]
        if (
            has_moved
            or self._publisher.wants_snapshot
            or self._job
            or self._tasks
            or self._next_tasks
        ):
            return self._round_began + ROUND
        return self._next_trim[1] if self._keep else math.inf

    def step(self, events_position: int, catalog_position: int, now: int) -> None:
        """Call when the engine's state is the one that was last published."""
        if now - self._round_began < ROUND or (self._job and not self._job.done()):
            return
        if self._job:
            self._job.result()
        self._round_began = now
        if not self._items_at_start:
            self._items_at_start = max(
                len(self._engine.vocabulary), _few_items(self._engine.counts)
            )
        if self.wants_fresh_engine:
            return  # it waits for the tasks, and under steady orders each round has new ones
        self._tasks += self._next_tasks
        self._next_tasks = []
        self._plan_trim(events_position, now)
        if self._has_grown(events_position):
            self._positions = (events_position, self._positions[1])
            self._next_tasks.append(partial(self._compactor.merge_events, events_position))
        if catalog_position != self._positions[1]:
            self._next_tasks.append(partial(self._compactor.merge_catalog, catalog_position))
        self._positions = (self._positions[0], catalog_position)
        if snapshot := self._publisher.due_snapshot():
            self._tasks.append(partial(self._prepare_snapshot, snapshot))
        self._job = self._background(self._work) if self._tasks else None

    def finish(self) -> None:
        """Give the tasks some time, so that even a short run leaves the log tidy."""
        under_way, progress = self._job, self._publisher.progress

        def work() -> None:
            if under_way:
                under_way.result()
            if progress:
                self._compactor.merge_events(progress.position)
            if snapshot := self._publisher.last_snapshot():
                self._compactor.replace(*snapshot)

        wait([in_background("maintenance", work)], timeout=5)

    @property
    def wants_fresh_engine(self) -> bool:
        """True after a trim, whose baskets the engine still holds, or if most codes are unused."""
        if self._has_trimmed:
            return not self._tasks
        items = len(self._engine.vocabulary)
        if self._tasks or items <= 2 * self._items_at_start:
            return False
        return are_mostly_unused(items, self._engine.counts)

    def _has_grown(self, events_position: int) -> bool:
        """Enough to look at the log again. A round for each order would cost small shops much."""
        few_blocks = 0 if self._keep else compaction.SMALL_BLOCKS // 5
        return events_position - self._positions[0] > few_blocks

    def _plan_trim(self, position: int, now: int) -> None:
        """A trim reads the whole log, so it waits until that has grown, or a day has passed."""
        progress, (due_events, due_time) = self._publisher.progress, self._next_trim
        if self._keep and progress and (progress.counted > due_events or now > due_time):
            # No trim reaches into the window, or above orders that are yet to come.
            latest_floors = {
                kind: int(counted.window.times[:1].min(initial=now))
                for kind, counted in self._engine.by_kind.items()
            }
            self._tasks.append(partial(self._trim, latest_floors, position, progress.counted, now))

    def _trim(
        self, latest_floors: Mapping[Kind, int], position: int, events: int, now: int
    ) -> None:
        assert self._keep
        for kind, latest in latest_floors.items():
            if trim := plan_trim(self._compactor.batches(position), kind, self._keep, latest):
                write = self._guarded()
                write.expect_fields[META, "settings"] = self._meta.fields["settings"]
                floor = max(trim.floor, self._meta.floors[kind])
                write.fields[META] = {floor_field(kind): str(floor)}
                self._compactor.trim_events(trim.covers, position, write)
                self._has_trimmed = True
                log.warning(
                    "deleted %s %s baskets from before %s, as --keep %s asks",
                    *(f"{trim.baskets:,}", kind, format_time(floor), self._keep),
                )
        held = sum(map(len, self._compactor.batches(position)))
        self._next_trim = (events + held // 16, now + DAY)

    def _prepare_snapshot(self, make: Callable[[], Replacement]) -> None:
        self._next_tasks.insert(0, partial(self._compactor.replace, *make()))

    def _work(self) -> None:
        try:
            while self._tasks:
                self._tasks[0]()
                del self._tasks[0]
        except StoreUnavailable:
            return  # the rest waits for the next round
