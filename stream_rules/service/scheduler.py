"""Runs the steps of all shops on a few threads, each when it is due or woken."""

import heapq
import itertools
import math
import queue
import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TypeVar

from stream_rules.service.jobs import Pause, run_into

T = TypeVar("T")

_LONG_STEP_SECONDS = 0.1
_YIELD_PER_CPU, _LONGEST_YIELD_SECONDS = 20, 2
_SHARE_WHILE_YIELDING = 0.1
_MOST_THREADS = 32  # of a lane
_BURST_SECONDS = 10  # a lane may use its share of so much time at once


@dataclass(eq=False)
class Lane:
    """Steps that take turns, in the order in which they became due.

    Only `at_once` of them run, since more threads would mostly wait for the GIL. A step that has
    run for long no longer counts, so that a large import or a slow webhook holds up no other shop.
    When steps have to wait, one that was costly last time lets later ones pass for a while.
    """

    at_once: int
    share: float = math.inf  # of a core, for all its steps but the rest of the long ones
    long_step: float = _LONG_STEP_SECONDS
    yields_to: "Lane | None" = None  # while steps wait there, this lane has less of its share
    waiting: list[tuple[float, int, "Task"]] = field(default_factory=list)  # a heap
    started: dict["Task", float] = field(default_factory=dict)
    rests_until: float = -math.inf

    def next_start(self, now: float) -> float:
        if not self.waiting or len(self.started) >= _MOST_THREADS:
            return math.inf
        ends = (started + self.long_step for started in self.started.values())
        counted = [end for end in ends if end > now]
        return max(min(counted) if len(counted) >= self.at_once else now, self.rests_until)

    def charge(self, cpu_seconds: float, now: float) -> None:
        rest = min(cpu_seconds, self.long_step) / self.share
        if self.yields_to and self.yields_to.waiting:
            rest /= _SHARE_WHILE_YIELDING
        self.rests_until = max(self.rests_until, now - _BURST_SECONDS) + rest


@dataclass(eq=False, slots=True)
class Task:
    """A step's place in the scheduler. Only the scheduler changes it."""

    step: Callable[[], Pause]  # must not raise
    lane: Lane
    is_waiting: bool = False
    is_cancelled: bool = False
    is_woken: bool = False  # during its step, so that another follows
    cpu_seconds: float = 0  # of its last step
    not_before: float = 0
    due: float = math.inf
    timer: float = math.inf  # its earliest entry among the timers


class Scheduler:
    """Any thread may call any method. Threads are started as they are needed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._timers_changed = threading.Condition(self._lock)
        self._step_ended = threading.Condition(self._lock)
        self._lanes: list[Lane] = []
        self._timers: list[tuple[float, int, Task]] = []
        self._numbers = itertools.count()
        self._handed_over: queue.SimpleQueue[Task | None] = queue.SimpleQueue()
        self._threads = self._running = 0
        self._sleeps_until = math.inf
        self._is_closed = False

    def __enter__(self) -> "Scheduler":
        threading.Thread(target=self._keep_time, name="scheduler", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        """Steps that are under way are not waited for."""
        with self._lock:
            self._is_closed = True
            self._timers_changed.notify()
            for _thread in range(self._threads):
                self._handed_over.put(None)

    def add(self, lane: Lane) -> Lane:
        self._lanes.append(lane)
        return lane

    def wake(self, task: Task) -> None:
        """Have a step begin after this call, as soon as its last pause allows."""
        with self._lock:
            if task in task.lane.started:
                task.is_woken = True
            elif not task.is_waiting:
                now = time.monotonic()
                self._plan(task, task.not_before, now)
                self._start_what_is_due(now)

    def run_once(self, work: Callable[[], T], lane: Lane) -> Future[T]:
        """Until it starts, cancelling the future lets go of the work and of all that it holds."""
        future: Future[T] = Future()

        def step() -> Pause:
            if future.set_running_or_notify_cancel():
                run_into(future, work)
            return Pause(math.inf)

        task = Task(step, lane)
        future.add_done_callback(lambda _: self.cancel([task]))
        self.wake(task)
        return future

    def cancel(self, tasks: Collection[Task]) -> None:
        with self._lock:
            for task in tasks:
                task.is_cancelled = True
                task.step = lambda: Pause(math.inf)  # a timer would keep its shop in memory

    def wait_for(self, task: Task, seconds: float) -> bool:
        """False if its step is still under way after so long."""
        with self._lock:
            return self._step_ended.wait_for(lambda: task not in task.lane.started, seconds)

    def _plan(self, task: Task, due: float, now: float) -> None:
        if task.is_cancelled:
            return
        task.due = due
        if due <= now:
            task.due, task.is_waiting = math.inf, True
            turn = now + min(_YIELD_PER_CPU * task.cpu_seconds, _LONGEST_YIELD_SECONDS)
            heapq.heappush(task.lane.waiting, (turn, next(self._numbers), task))
        elif due < task.timer:
            task.timer = due
            heapq.heappush(self._timers, (due, next(self._numbers), task))

    def _start_what_is_due(self, now: float) -> None:
        while self._timers and self._timers[0][0] <= now:
            timer, _, task = heapq.heappop(self._timers)
            if timer == task.timer:
                task.timer = math.inf
                self._plan(task, task.due, now)
        next_look = self._timers[0][0] if self._timers else math.inf
        for lane in self._lanes:
            while (start := lane.next_start(now)) <= now and not self._is_closed:
                self._start(heapq.heappop(lane.waiting)[2], now)
            next_look = min(next_look, start)
        if next_look < self._sleeps_until:
            self._sleeps_until = next_look
            self._timers_changed.notify()

    def _start(self, task: Task, now: float) -> None:
        task.is_waiting, task.lane.started[task] = False, now
        self._running += 1
        if self._running > self._threads:
            self._threads += 1
            threading.Thread(target=self._work, name="steps", daemon=True).start()
        self._handed_over.put(task)

    def _keep_time(self) -> None:
        with self._lock:
            while not self._is_closed:
                self._sleeps_until = math.inf
                self._start_what_is_due(now := time.monotonic())
                self._timers_changed.wait(min(self._sleeps_until - now, threading.TIMEOUT_MAX))

    def _work(self) -> None:
        while task := self._handed_over.get():
            began = time.thread_time()
            pause = task.step()
            task.cpu_seconds = time.thread_time() - began
            with self._lock:
                now = time.monotonic()
                self._running -= 1
                del task.lane.started[task]
                task.lane.charge(task.cpu_seconds, now)
                task.not_before = now + pause.at_least
                due = now if task.is_woken else now + pause.at_most
                task.is_woken = False
                self._plan(task, max(due, task.not_before), now)
                self._start_what_is_due(now)
                self._step_ended.notify_all()
            del task  # an idle thread would keep a finished rerun in memory
