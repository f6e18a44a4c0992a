"""One term of an engine: from taking the lease until it is lost or the store's history changes."""

import logging
import math

from stream_rules.base.times import SECOND
from stream_rules.engine.core import Engine
from stream_rules.engine.fitting import Fitted
from stream_rules.service import clock
from stream_rules.service.follow.follower import CatalogFollower
from stream_rules.service.follow.log_fold import fold_log
from stream_rules.service.follow.replica import Replica
from stream_rules.service.jobs import Background
from stream_rules.service.lead.backlog import Backlog
from stream_rules.service.lead.erasing import Sweep
from stream_rules.service.lead.fits import FitSchedule
from stream_rules.service.lead.maintenance import Maintenance, are_mostly_unused
from stream_rules.service.lead.publisher import Publisher
from stream_rules.service.lead.reruns import RerunSchedule
from stream_rules.service.metrics import Metrics
from stream_rules.service.settings import EngineSettings
from stream_rules.store.backend import START, Conflict, HistoryChanged
from stream_rules.store.formats import Progress, UnreadableStore
from stream_rules.store.lease import Lease
from stream_rules.store.shop import EventReader, Heads, Shop

log = logging.getLogger(__name__)

_MOVING_WINDOW_STEP = SECOND // 2
# Shopify redacts customers one by one, and no event is counted during a sweep and its recount.
_REST_PER_SWEEP = 9


class Leader:
    """After StoreUnavailable, `step` goes on from where it stopped."""

    def __init__(
        self,
        shop: Shop,
        lease: Lease,
        settings: EngineSettings,
        replica: Replica | None,
        metrics: Metrics,
        background: Background,
    ) -> None:
        """Of `settings`, only the rerun's period is taken. The others are the store's."""
        self._metrics, self._lease = metrics, lease
        shop.configure()
        self._began, before = clock.now(), shop.meta()
        if before.awaits_sweep:
            Sweep(shop, lease.term()).run()
        self._awaited_erasures, self._has_swept = before.awaited_erasures, before.awaits_sweep
        self._next_sweep, self._awaits_sweep = self._began, False
        self._meta = meta = shop.meta()
        stored = EngineSettings.stored(meta)
        self._shop, self._options = shop, stored.as_options()
        self._catalog = CatalogFollower(shop)
        item_map = self._catalog.poll().item_map
        horizons = meta.horizons(str(stored.window))
        self.engine = Engine(stored.window, stored.mining, item_map, meta.floors, horizons=horizons)
        self.publisher = Publisher(shop, lease, self.engine, replica)
        self.maintenance = Maintenance(shop, lease, self.engine, self.publisher, meta, background)
        self._reruns = {
            kind: RerunSchedule(counted, settings, background)
            for kind, counted in self.engine.by_kind.items()
        }
        self._fits = [FitSchedule(one.fitter, background) for one in self.engine.by_kind.values()]
        self._events = EventReader(shop.backend)
        self.backlog = Backlog()
        self._counted = self._ticked = 0
        self._is_reconfigured = self.has_fitted = self._has_put_off_upkeep = False
        self._must_tick = True
        self._oldest_uncounted: int | None = None
        self._resumed = self._resume(replica or Replica(shop))

    @property
    def wants_new_term(self) -> bool:
        return self._is_reconfigured or self.maintenance.wants_fresh_engine

    @property
    def due(self) -> float:
        """When the next step is needed, unless the shop is written or background work ends."""
        after_backlog = clock.now() + self.backlog.seconds_left * SECOND
        upkeep = min(
            self.maintenance.due(self._events.cursor.position, self._catalog.position),
            *(schedule.due for schedule in self._fits),
        )
        return min(
            self._ticked + _MOVING_WINDOW_STEP if self._is_moving else math.inf,
            self._next_sweep if self._awaits_sweep else math.inf,
            after_backlog if self._has_put_off_upkeep else upkeep,
            *(schedule.due for schedule in self._reruns.values()),
        )

    @property
    def _is_moving(self) -> bool:
        """While a basket is ahead of the clock, the window's old edge moves as time passes."""
        windows = (counted.window.times for counted in self.engine.by_kind.values())
        return any(len(times) and times[-1] > self._ticked for times in windows)

    def step(self) -> bool:
        """Count what is new in the log. True if that made a generation."""
        self.publisher.send()
        self._check_term(heads := self._shop.heads())
        self.engine.use_item_map(self._catalog.poll(heads.catalog).item_map)
        events = self._read_events(heads)
        must_recount = any(counted.must_recount for counted in self.engine.by_kind.values())
        if not (must_recount and self.publisher.progress):
            return self._count(must_recount)
        with self.backlog.recounting(events, lambda: self._read_events(self._shop.heads())):
            return self._count(must_recount)

    def _count(self, must_recount: bool) -> bool:
        now, position = clock.now(), self._events.cursor.position
        self._has_put_off_upkeep = self.backlog.seconds_left > 0
        # Most steps come for the engine's own writes, or for its work in the background.
        if self._must_tick or must_recount or self._is_moving or now < self._ticked:
            self.engine.tick(now)
            self._ticked, self._must_tick = now, False
        if self.publisher.progress is None:
            self.engine.settle()
        for schedule in self._reruns.values():
            schedule.step(position)
        for fits in () if self._has_put_off_upkeep else self._fits:
            fits.step()
        if self._has_swept and self.publisher.progress is None:
            self._next_sweep = clock.now() + _REST_PER_SWEEP * (clock.now() - self._began)
        published = self._publish(position)
        self.has_fitted = all(fits.has_fitted for fits in self._fits)
        if not self._has_put_off_upkeep:
            self.maintenance.step(position, self._catalog.position, now)
        return published

    def _check_term(self, heads: Heads) -> None:
        meta = heads.meta
        self._awaits_sweep = meta.awaits_sweep
        is_awaited = meta.awaited_erasures != self._awaited_erasures
        must_sweep = meta.awaits_sweep and (is_awaited or clock.now() >= self._next_sweep)
        self._is_reconfigured = must_sweep or not meta.agrees_with(self._meta)
        if not self._lease.is_held(meta):
            raise Conflict("the lease is no longer this engine's")
        if heads.counts != self.publisher.cursor:
            raise HistoryChanged("the stored counts are not the ones last written")

    def _resume(self, replica: Replica) -> bool:
        """Fold the log as far as the stored counts go, and adopt them if the baskets are theirs."""
        try:
            stored = replica.poll()
        except UnreadableStore:
            return False  # they are derived, so they can be written anew
        engine, progress, items = self.engine, stored.progress, stored.vocabulary.ids.tolist()
        for kind, counted in engine.by_kind.items():  # until this term's first fit
            counted.fitter.fitted = Fitted(progress.fit_of(kind))
        options = progress.description.get("options", {})
        if (
            not progress.digests
            or not self._meta.has_erased()  # their items and names must go too
            or {**options, "keep": None} != {**self._options, "keep": None}
            or are_mostly_unused(len(items), stored.counts)
        ):
            return False
        engine.vocabulary.encode(items)
        engine.names.update(stored.names)
        fold_log(self._events, engine, progress.position, lambda: progress.published)
        self._counted = progress.counted
        for kind, counted in engine.by_kind.items():
            if not counted.adopt(stored.counts[kind], progress.digests[kind]):
                return False
        self.publisher.go_on_from(stored.cursor, len(items))
        return True

    def _read_events(self, heads: Heads) -> int:
        """Returns how many are new."""
        head, before = heads.events, self._counted
        if head == self._events.cursor:
            if not self.engine.rewind():  # a clock that goes back can widen the window
                return 0
            self._events.cursor = START
        elif head.position <= self._events.cursor.position:
            raise HistoryChanged("the log of events has gone back")
        self._must_tick = True
        received = fold_log(self._events, self.engine, head.position, clock.now)
        self._oldest_uncounted = self._oldest_uncounted or received
        self._counted = heads.meta.number("appended")
        return self._counted - before

    def _publish(self, position: int) -> bool:
        last = self.publisher.progress
        settled = min(schedule.settled for schedule in self._reruns.values())
        reruns = self._reruns["bought"].describe()
        is_recounting = not all(counted.settled for counted in self.engine.by_kind.values())
        catalog = last.catalog if last and is_recounting else self._catalog.position
        fits = {kind: counted.fitter.fit for kind, counted in self.engine.by_kind.items()}
        if (
            last is not None
            and last.fits == fits
            and (last.position, last.settled, last.catalog) == (position, settled, catalog)
            and last.description["reruns"] == reruns
            and not any(counted.changes for counted in self.engine.by_kind.values())
        ):
            return False
        description = {**self.engine.describe(), "options": self._options, "reruns": reruns}
        generation = self.publisher.cursor.position + 1
        digests = {kind: counted.digest for kind, counted in self.engine.by_kind.items()}
        progress = Progress(
            generation=generation,
            position=position,
            settled=settled,
            counted=self._counted,
            published=clock.now(),
            description=description,
            catalog=catalog,
            digests=digests,
            horizons=self.engine.horizons,
            fits=fits,
        )
        self.publisher.publish(progress, self._events.cursor)
        if last is None:
            details = {
                "shop": self._shop.name,
                "baskets": description["baskets"],
                "from_stored_counts": self._resumed,
            }
            log.info("counted the log", extra=details)
        elif self._oldest_uncounted:
            self._metrics.freshness.observe((clock.now() - self._oldest_uncounted) / SECOND)
        self._oldest_uncounted = None
        return True
