"""Events that come too fast to be counted one by one, as in an import or a replay."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# It goes on while so many events come within each pause, which grows as it lasts. In seconds:
_MANY_EVENTS = 1_000
_SHORTEST_PAUSE, _LONGEST_PAUSE, _PAUSE_PER_SECOND = 0.05, 0.15, 0.125
_PATIENCE_PER_RECOUNT, _LEAST_PATIENCE = 3, 3
_AFTERMATH = 1  # in which servers index the new counts
_LONGEST_HOLD_UP = 60


class Backlog:
    """Fits, drift and upkeep wait for its end, since it would outdate them at once."""

    def __init__(self) -> None:
        self._began = self._last_seen = -math.inf
        self._recount_seconds = 0.0

    @property
    def seconds_left(self) -> float:
        """For which other work should wait, as far as is known. It never waits for good."""
        ends = min(self._last_seen + _AFTERMATH, self._began + _LONGEST_HOLD_UP)
        return max(ends - time.monotonic(), 0)

    @contextmanager
    def recounting(self, events: int, read: Callable[[], int]) -> Iterator[None]:
        """Around a recount for so many new events. First reads on, so that it covers more.

        `read` takes in what has come since, and returns how many events that is.
        """
        if events < _MANY_EVENTS:
            yield
            return
        if time.monotonic() > self._last_seen + _AFTERMATH:
            self._began = time.monotonic()
        self._last_seen = math.inf
        try:
            self._read_on(read)
            began = time.monotonic()
            yield
            self._recount_seconds = time.monotonic() - began
        finally:
            self._last_seen = time.monotonic()

    def _read_on(self, read: Callable[[], int]) -> None:
        began = seen = now = time.monotonic()
        deadline = began + max(_PATIENCE_PER_RECOUNT * self._recount_seconds, _LEAST_PATIENCE)
        events, pause = 0, _SHORTEST_PAUSE
        while now < min(seen + pause, deadline):
            time.sleep(_SHORTEST_PAUSE)
            events, now = events + read(), time.monotonic()
            if events >= _MANY_EVENTS:
                events, seen = 0, now
                pause = min(_SHORTEST_PAUSE + _PAUSE_PER_SECOND * (now - began), _LONGEST_PAUSE)
