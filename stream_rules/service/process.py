"""What the shops of one process share: the scheduler, one poll of the store and one heartbeat."""

import logging
import math
import threading
import time
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from typing import Any, Literal, Protocol

from stream_rules.base.errors import BadInput
from stream_rules.base.times import SECOND
from stream_rules.service import clock
from stream_rules.service.jobs import Pause, Step, in_background
from stream_rules.service.scheduler import Lane, Scheduler, Task
from stream_rules.service.warm_up import warm_up
from stream_rules.store.backend import COMMON, Conflict, Store, StoreUnavailable
from stream_rules.store.lease import LEASE, Engines

log = logging.getLogger(__name__)

Role = Literal["ingester", "engine", "server"]
ROLES: tuple[Role, ...] = ("ingester", "engine", "server")

STOP_SECONDS = 8
_POLL_SECONDS = 0.1  # for other processes' writes; this one's wake their jobs themselves
_BEAT_SECONDS = LEASE / SECOND / 4
_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 0.2, 2.0
_AFTER_A_FAULT_SECONDS = 60


def parse_roles(names: Iterable[str] | None) -> frozenset[Role]:
    """Names, also with commas between. None, or `all`, is every role."""
    given = {name.strip().lower() for text in names or ["all"] for name in text.split(",")}
    if unknown := given - {*ROLES, "all"}:
        raise BadInput(f"a role is ingester, engine or server, not {min(unknown)!r}")
    return frozenset(role for role in ROLES if given & {role, "all"})


class Listener(Protocol):
    """A shop's service, as its process tells it of changes. Both methods return at once."""

    def store_changed(self) -> None: ...

    def engines_changed(self) -> None: ...


class Process:
    """Use as a context manager. A fault of the whole process sets `stop`, and is raised on exit.

    With `all_shops`, engine processes share the shops out among them, and a shop fails alone.
    """

    def __init__(
        self, store: Store, roles: Collection[Role] = ROLES, *, all_shops: bool = False
    ) -> None:
        self.store, self.roles, self.all_shops = store, frozenset(roles), all_shops
        self.stop = threading.Event()
        self.engines = Engines(store)
        self.store_error: str | None = None
        self.polled = clock.now()  # every write before this time has been told of
        self.listeners: dict[str, Listener] = {}  # by shop
        self.on_common_change: Callable[[], None] = lambda: None
        self.scheduler = Scheduler()
        add = self.scheduler.add
        self._own_lane = add(Lane(at_once=4))  # no shop can keep the heartbeat waiting
        self.urgent = add(Lane(at_once=3))
        self.loading = add(Lane(at_once=1))
        self.background = add(Lane(at_once=2, share=0.2, yields_to=self.urgent))
        # Hundreds of shops always have a fit to make. Those go strictly one by one.
        spare = add(Lane(at_once=1, share=0.1, long_step=math.inf, yields_to=self.urgent))
        self.spare = spare if all_shops else self.background
        self._tasks: list[Task] = []
        self._threads: list[Future[None]] = []
        self._error: BaseException | None = None
        self._mark: Any = None
        self._alive: object = {}
        self._engines_read = 0
        self._warming: Future[None] | None = None

    def compile_first(self) -> None:
        """Call before entering. No shop is then ready until a tick and a lookup are compiled."""
        if "engine" in self.roles:
            self._warming = in_background("warm-up", warm_up)

    def __enter__(self) -> "Process":
        self.scheduler.__enter__()
        self.repeat(self._poll)
        if "engine" in self.roles:
            self._heartbeat = self.repeat(self._beat)
            if self._warming:
                self._warming.add_done_callback(self._on_compiled)
        return self

    def __exit__(self, *_: object) -> None:
        self.end_threads()
        self.scheduler.cancel(self._tasks)
        for task in self._tasks:
            self.scheduler.wait_for(task, STOP_SECONDS)
        self.scheduler.__exit__()
        if self.engines.has_beaten:
            with suppress(StoreUnavailable):
                self.engines.leave()
        if self._error:
            raise self._error

    @property
    def is_compiled(self) -> bool:
        return not self._warming or self._warming.done()

    def should_lead(self, shop: str) -> bool:
        return not self.all_shops or self.engines.chosen_for(shop) == self.engines.name

    def should_hand_over(self, shop: str) -> bool:
        return self.all_shops and self.engines.chosen_for(shop) not in (self.engines.name, None)

    def fail(self, error: BaseException) -> None:
        self._error = self._error or error
        self.stop.set()

    def task(self, step: Step, lane: Lane, on_fault: Callable[[Exception], None]) -> Task:
        """A task that is tried again if its step raises. It has its first step once it is woken."""
        retry = _FIRST_RETRY_SECONDS

        def guarded() -> Pause:
            nonlocal retry
            try:
                pause = step(clock.now())
            except (StoreUnavailable, Conflict):
                pause, retry = Pause(retry), min(2 * retry, _LONGEST_RETRY_SECONDS)
                return pause
            except Exception as error:  # noqa: BLE001 - the other tasks must go on
                on_fault(error)
                return Pause(_AFTER_A_FAULT_SECONDS, _AFTER_A_FAULT_SECONDS)
            retry = _FIRST_RETRY_SECONDS
            if isinstance(pause, Pause):
                return pause
            return Pause(math.inf if pause is None else pause)

        return Task(guarded, lane)

    def repeat(self, step: Step) -> Task:
        """Begin a job that belongs to no shop."""
        self._tasks.append(task := self.task(step, self._own_lane, self.fail))
        self.scheduler.wake(task)
        return task

    def run_in_thread(self, name: str, run: Callable[[threading.Event], None]) -> None:
        """For a loop that a process has only one of, such as Kafka's. It is given `stop`."""
        self._threads.append(running := in_background(name, partial(run, self.stop)))
        running.add_done_callback(self._fail_if_raised)

    def end_threads(self) -> None:
        self.stop.set()
        threads, self._threads = self._threads, []
        wait(threads, timeout=STOP_SECONDS)

    def _fail_if_raised(self, done: Future[None]) -> None:
        if error := done.exception():
            self.fail(error)

    def _on_compiled(self, _: Future[None]) -> None:
        self.scheduler.wake(self._heartbeat)
        self._tell_all()

    def _beat(self, now: int) -> float:
        # While it compiles, a process would take shops from others that can count them.
        self.engines.beat(now, shares=self.all_shops and self.is_compiled)
        return _BEAT_SECONDS

    def _poll(self, now: int) -> float:
        began = time.thread_time()
        try:
            self._tell_of_changes(now)
        except StoreUnavailable as error:
            was_well, self.store_error, self._mark = not self.store_error, str(error), None
            if was_well:
                log.error("the store is unavailable", extra={"cause": str(error)})
                self._tell_all()
        else:
            if self.store_error:
                log.info("the store is back")
            self.store_error, self.polled = None, now
        # A cluster is asked for each shop by itself, which can take too long to do so often.
        return max(_POLL_SECONDS, min(20 * (time.thread_time() - began), 4 * _POLL_SECONDS))

    def _tell_all(self) -> None:
        for listener in list(self.listeners.values()):
            listener.store_changed()

    def _tell_of_changes(self, now: int) -> None:
        listeners = dict(self.listeners)
        changed, self._mark = self.store.changes({*listeners, COMMON}, self._mark)
        for shop in changed - {COMMON}:
            listeners[shop].store_changed()
        if COMMON in changed:
            self.on_common_change()
        if COMMON in changed or now - self._engines_read > LEASE / 4:
            self.engines.read(now)
            self._engines_read = now
        if (alive := self.engines.alive()) != self._alive:
            self._alive = alive
            for listener in list(self.listeners.values()):
                listener.engines_changed()
