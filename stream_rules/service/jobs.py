"""Work in the background that must not hold up a stop."""

import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

T = TypeVar("T")

_SWITCH_SECONDS = 0.0001


class Pause(NamedTuple):
    """Seconds until a job's next step."""

    at_most: float  # it comes sooner if the job is woken
    at_least: float = 0  # even if it is woken


Step = Callable[[int], float | Pause | None]


@dataclass(frozen=True)
class Job:
    """Work for one shop, which the process's scheduler does in steps.

    `step` is given the time, and is first called when the service starts. It returns the seconds
    until it is due again, or None if it has nothing to do until it is woken (`Service.wake`). It
    runs in a thread of a pool, never beside itself, and may block or take long. If it raises, it is
    called again: soon if the store was at fault, and otherwise after a minute.
    """

    name: str
    step: Step
    status: Callable[[], Any] | None = None  # shown under the job's name in the service's status
    on_change: bool = False  # woken by any process's write to the shop
    on_trouble: bool = False  # woken when the store fails the shop
    while_leading: bool = False  # stepped only where the shop's engine leads, and when it begins to
    is_urgent: bool = False  # freshness or a request waits for it, and its fault is the shop's
    finish: Callable[[], None] | None = None  # called after its last step, when the service stops


# Freshness waits for urgent work. Spare work only improves answers that are good without it.
Urgency = Literal["urgent", "usual", "spare"]


class Background(Protocol):
    """Starts a piece of work that takes too long to be part of a step."""

    def __call__(self, work: Callable[[], T], urgency: Urgency = "usual") -> Future[T]: ...


def switch_threads_often() -> None:
    """Shorten a thread's wait for the GIL, which a tick asks for hundreds of times.

    With Python's default of 5 ms, a busy server starves the engine.
    """
    sys.setswitchinterval(_SWITCH_SECONDS)


def in_background(name: str, work: Callable[[], T]) -> Future[T]:
    """Run `work` in a daemon thread. An executor's threads would be waited for at exit."""
    future: Future[T] = Future()
    threading.Thread(target=run_into, args=(future, work), name=name, daemon=True).start()
    return future


def run_into(future: Future[T], work: Callable[[], T]) -> None:
    try:
        future.set_result(work())
    except Exception as error:  # noqa: BLE001 - whoever takes the result gets it
        future.set_exception(error)


def read_ahead(read: Callable[[], T | None]) -> Iterator[T]:
    """What `read` gives until it gives None. The next is read while the caller uses the last."""
    coming = in_background("read-ahead", read)
    while (found := coming.result()) is not None:
        coming = in_background("read-ahead", read)
        yield found
