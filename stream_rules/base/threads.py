"""Work in a thread beside the caller's."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


@contextmanager
def side_thread() -> Iterator[Executor]:
    """It runs jobs in order. Those that have not begun are dropped when the block ends."""
    thread = ThreadPoolExecutor(1, "side")
    try:
        yield thread
    finally:
        thread.shutdown(cancel_futures=True)


def one_ahead(thread: Executor, items: Iterator[T]) -> Iterator[T]:
    """The items, none of which is None. The thread makes the next while the caller uses one."""
    coming = thread.submit(next, items, None)
    while (item := coming.result()) is not None:
        coming = thread.submit(next, items, None)
        yield item
