"""How kernels are compiled and spread over threads."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar, cast

import numba

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first call, release the GIL, and keep the machine code on disk.

    The disk cache is checked against the kernel's own file only, so a kernel calls no kernel
    and reads no constant of another file.
    """
    try:
        compiled = numba.njit(nogil=True, cache=True, error_model="numpy")(function)
    except RuntimeError:  # no writable folder for the cache
        compiled = numba.njit(nogil=True, error_model="numpy")(function)
    return cast(Callable[P, R], compiled)


def thread_count() -> int:
    """The cores that this process may use, or `NUMBA_NUM_THREADS`."""
    return int(os.environ.get("NUMBA_NUM_THREADS") or numba.config.NUMBA_DEFAULT_NUM_THREADS)


def in_threads(function: Callable[[T], R], parts: Iterable[T]) -> list[R]:
    """Map over `parts` in threads. The pool lives for one call, which keeps forking safe."""
    first, *others = parts
    if not others:
        return [function(first)]
    with ThreadPoolExecutor(len(others)) as pool:
        futures = [pool.submit(function, part) for part in others]
        return [function(first), *(future.result() for future in futures)]
