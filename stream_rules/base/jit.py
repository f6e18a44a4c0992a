"""How kernels are compiled and spread over threads. Numba is imported only once one is needed."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from functools import cached_property, update_wrapper
from typing import Any, ClassVar, Generic, ParamSpec, TypeVar

import numpy as np

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")

_interpreting = ContextVar("interpreting", default=False)


class Kernel(Generic[P, R]):
    """Compiled on its first call, without the GIL, and kept on disk as machine code.

    The disk cache is checked against the kernel's own file only, so a kernel calls no kernel
    and reads no constant of another file.
    """

    # What a process may do in plain Python, in less time than loading numba takes.
    plain_steps: ClassVar[int] = 60_000
    _steps_asked: ClassVar[int] = 0

    def __init__(self, function: Callable[P, R]) -> None:
        self._function = function
        update_wrapper(self, function)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return (self._function if _interpreting.get() else self._compiled)(*args, **kwargs)

    def sized(self, steps: int) -> Callable[P, R]:
        """For a call of at most so many inner steps: the first few small ones compile nothing.

        They run as plain Python, where a numpy scalar keeps its width instead of growing to 64
        bits. So only a kernel that is tested both ways may be called like this.
        """
        Kernel._steps_asked += min(int(steps), Kernel.plain_steps) + 20
        return self._interpreted if Kernel._steps_asked <= Kernel.plain_steps else self._compiled

    def _interpreted(self, *args: P.args, **kwargs: P.kwargs) -> R:
        token = _interpreting.set(True)
        try:
            with np.errstate(all="ignore"):
                return self._function(*args, **kwargs)
        finally:
            _interpreting.reset(token)

    @cached_property
    def _compiled(self) -> Callable[P, R]:
        from stream_rules.base.compiler import compiled

        return compiled(self._function)

    @property
    def _numba_type_(self) -> Any:
        """What numba looks for when it meets this object in another kernel."""
        return self._compiled._numba_type_  # type: ignore[attr-defined]


kernel = Kernel


def thread_count() -> int:
    """The cores that this process may use, or `NUMBA_NUM_THREADS`."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(os.environ.get("NUMBA_NUM_THREADS") or cores or 1)


def in_threads(function: Callable[[T], R], parts: Iterable[T]) -> list[R]:
    """Map over `parts` in threads. The pool lives for one call, which keeps forking safe."""
    first, *others = parts
    if not others:
        return [function(first)]
    with ThreadPoolExecutor(len(others)) as pool:
        futures = [pool.submit(function, part) for part in others]
        return [function(first), *(future.result() for future in futures)]
