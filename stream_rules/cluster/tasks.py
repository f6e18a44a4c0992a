"""The few patterns of tasks that mining needs, and how much one task may hold."""

from collections.abc import Callable, Sequence
from operator import getitem
from typing import Any, TypeAlias

from dask.sizeof import sizeof
from distributed import Client, Future, as_completed

from stream_rules.base.baskets import Baskets
from stream_rules.base.progress import OnProgress
from stream_rules.counts.table import Table

Task: TypeAlias = "Future[Any]"

MOST_LINES = 30_000_000

_BYTES_PER_LINE = 200  # of a worker's memory limit, which also holds the libraries and results
_MERGED_AT_ONCE = 16


def _size_of_arrays(holder: object) -> int:
    """Dask spills results to disk by their size, and does not look inside a dataclass."""
    return int(sizeof(vars(holder)))


sizeof.register((Baskets, Table), _size_of_arrays)


def task_total(work: int, most: int, at_once: int) -> int:
    """How many equal tasks of at most so much work: a multiple of `at_once`, so that none idles."""
    return at_once * max(1, -(-work // (most * at_once)))


class Tasks:
    """A result lives while its task is referred to. Dask works a lost one out again."""

    def __init__(self, client: Client, progress: OnProgress | None) -> None:
        self._client, self._progress = client, progress or (lambda *_: None)
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        self.threads: int = max(1, sum(worker["nthreads"] for worker in workers))
        limits = [one["memory_limit"] // one["nthreads"] for one in workers if one["memory_limit"]]
        self.lines: int = min([MOST_LINES, *(limit // _BYTES_PER_LINE for limit in limits)])

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Task:
        task: Task = self._client.submit(function, *arguments, pure=False)
        return task

    def each(self, function: Callable[..., Any], parts: Sequence[Any], *common: Any) -> list[Task]:
        return [self.submit(function, part, *common) for part in parts]

    def shared(self, value: object) -> Task:
        """A value that many tasks read. Unlike scattered data, it outlives any worker."""
        return self.submit(getitem, [value], 0)

    def transposed(self, lists: Sequence[Task], length: int) -> list[list[Task]]:
        """For each place in these lists, what they all hold there: the exchange between workers."""
        # The priority splits a list as soon as it is made, so it is never spilled whole.
        rows = [
            self._client.map(getitem, [whole] * length, range(length), pure=False, priority=1)
            for whole in lists
        ]
        return [[row[place] for row in rows] for place in range(length)]

    def merged(self, merge: Callable[[list[Any]], Any], parts: list[Task]) -> Task:
        while len(parts) > 1:
            starts = range(0, len(parts), _MERGED_AT_ONCE)
            parts = self.each(merge, [parts[at : at + _MERGED_AT_ONCE] for at in starts])
        return parts[0]

    def wait(self, doing: str, tasks: Sequence[Task], before: int = 0, total: int = 0) -> None:
        """Report progress, and raise the first failure without waiting for the other tasks."""
        total = total or len(tasks)
        self._progress(doing, before, total)
        for done, task in enumerate(as_completed(tasks, loop=self._client.loop), before + 1):
            if task.status != "finished":
                task.result()
            self._progress(doing, done, total)
