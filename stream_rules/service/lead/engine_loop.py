"""The engine role: stands by until it has the lease, then leads."""

import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from stream_rules.base.baskets import DatedBaskets
from stream_rules.base.times import SECOND
from stream_rules.events.model import Kind
from stream_rules.service import clock
from stream_rules.service.follow.replica import Replica
from stream_rules.service.jobs import Background, Pause, Urgency
from stream_rules.service.lead.leader import Leader
from stream_rules.service.metrics import Metrics
from stream_rules.service.process import Process
from stream_rules.service.settings import EngineSettings
from stream_rules.store.backend import Conflict, HistoryChanged, StoreUnavailable
from stream_rules.store.lease import Lease
from stream_rules.store.shop import Shop

log = logging.getLogger(__name__)

T = TypeVar("T")

_REST_PER_TICK, _LONGEST_REST_SECONDS = 4, 0.2


class EngineLoop:
    def __init__(
        self,
        shop: Shop,
        settings: EngineSettings,
        process: Process,
        replica: Replica | None,
        metrics: Metrics,
        background: Background,
        load: Callable[[Callable[[], Leader]], Future[Leader]],
    ) -> None:
        self.store_error: str | None = None  # a full store takes no write, but can be read
        self._shop, self._settings, self._process = shop, settings, process
        self._lease = Lease(shop, process.engines)
        self._new_leader = partial(
            Leader, shop, self._lease, settings, replica, metrics, self._start_work
        )
        self._background, self._load = background, load
        self._work: set[Future[Any]] = set()  # this term's, until it is done
        self._loading: Future[Leader] | None = None
        self._leader: Leader | None = None
        self._holds_lease = self._has_saved_settings = False
        self._engine_lock = threading.Lock()

    @property
    def live_generation(self) -> int | None:
        """This engine's last generation; 0 while another engine leads; None if none is known to."""
        leader = self._leader
        if leader and leader.publisher.progress:
            return leader.publisher.cursor.position
        return 0 if self._lease.holder_is_alive else None

    @property
    def awaits_first_fit(self) -> bool:
        leader = self._leader
        return leader is not None and not leader.has_fitted

    @property
    def has_backlog(self) -> bool:
        leader = self._leader
        return leader is not None and leader.backlog.seconds_left > 0

    def history(self, kind: Kind) -> tuple[Callable[[], DatedBaskets], bool] | None:
        """The held baskets, frozen between two ticks, and whether they are all that are kept.

        None unless this engine leads.
        """
        with self._engine_lock:
            if not (leader := self._leader) or not leader.publisher.progress:
                return None
            return leader.engine.history(kind), leader.engine.by_kind[kind].window.is_whole

    def step(self, now: int) -> Pause:
        """Must be called again when the shop is written, and when an engine comes or goes."""
        if self._loading and not self._loading.done():
            return Pause(math.inf)
        try:
            pause = self._lead() if self._keep_or_take_lease(now) else Pause(math.inf)
        except StoreUnavailable as error:
            if not self.store_error and not self._process.store_error:
                self._log(logging.ERROR, "the engine cannot use the store", error)
            self.store_error = str(error)
            raise
        except (Conflict, HistoryChanged) as error:
            self._log(logging.WARNING, "the engine starts again from the store", error)
            self._holds_lease, pause = False, Pause(0)
        except Exception:
            self._holds_lease = False
            self._end_term()  # its state is unknown
            raise
        self.store_error = None
        return pause

    def finish(self) -> None:
        if self._leader:
            self._leader.maintenance.finish()

    def _keep_or_take_lease(self, now: int) -> bool:
        if not self._has_saved_settings:
            self._settings.save(self._shop)
            self._has_saved_settings = True
        if self._holds_lease and self._process.should_hand_over(self._shop.name):
            self._lease.release()
            self._holds_lease = False
        if not self._holds_lease:
            self._end_term()
            if self._process.should_lead(self._shop.name):
                self._holds_lease = self._lease.try_to_take(now)
            elif self._lease.stand_by().engine == self._process.engines.name:
                self._lease.release()  # of a term that a fault ended
        return self._holds_lease

    def _lead(self) -> Pause:
        if self._loading:
            loaded, self._loading = self._loading, None
            self._leader = loaded.result()
        if not (leader := self._leader):
            self._loading = self._load(self._begin_term)
            return Pause(math.inf)
        started = time.monotonic()
        with self._engine_lock:
            published = leader.step()
        if leader.wants_new_term:
            self._holds_lease = False  # taking the lease anew fails the old term's late writes
            return Pause(0)
        # Under load, resting lets events gather into fewer ticks, which leave lookups the GIL.
        rest = min(_REST_PER_TICK * (time.monotonic() - started), _LONGEST_REST_SECONDS)
        return Pause((leader.due - clock.now()) / SECOND, rest if published else 0)

    def _begin_term(self) -> Leader:
        leader = self._new_leader()
        with suppress(StoreUnavailable):  # its next step goes on from there
            leader.step()
        return leader

    def _start_work(self, work: Callable[[], T], urgency: Urgency = "usual") -> Future[T]:
        self._work.add(future := self._background(work, urgency))
        future.add_done_callback(self._work.discard)
        return future

    def _end_term(self) -> None:
        """In a busy process, work that waits for its turn would keep past terms in memory."""
        self._leader = self._loading = None
        for future in self._work.copy():
            future.cancel()

    def _log(self, level: int, message: str, cause: Exception) -> None:
        log.log(level, message, extra={"shop": self._shop.name, "cause": str(cause)})
