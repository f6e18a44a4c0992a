"""How kernels are compiled and spread over threads. Numba is imported only once one is needed."""

import atexit
import hashlib
import inspect
import os
import subprocess
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache, update_wrapper
from numbers import Number
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar

from stream_rules.base.cached import cached_property

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")


class Kernel(Generic[P, R]):
    """Compiled on its first call, and kept on disk as machine code. It releases the GIL.

    It must name other kernels and constants directly, not as `module.name`, or a change in them
    is not noticed. Kernels do not recurse.
    """

    def __init__(self, function: Callable[P, R], *, keeps_gil: bool = False) -> None:
        self._function, self._keeps_gil = function, keeps_gil
        self._source = _digest(inspect.getfile(function))  # now, before an upgrade replaces it
        self._elsewhere: subprocess.Popen[bytes] | None = None
        update_wrapper(self, function)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        result: R = _compiled(self)(*args, **kwargs)
        return result

    def compile_elsewhere(self, module: str) -> bool:
        """If it is not on disk and a core is free, start a process that runs `module` to call it.

        Numba compiles one function at a time in each process. The first call here waits for that
        process, and compiles for itself if it failed. Returns whether one was started.
        """
        from stream_rules.base.compiler import can_be_added

        if self._elsewhere or thread_count() == 1 or not can_be_added(self._key):
            return False
        try:
            self._elsewhere = subprocess.Popen(
                [sys.executable, "-P", "-m", module],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
        except OSError:
            return False
        atexit.register(self._elsewhere.terminate)
        return True

    def __reduce__(self) -> tuple[Any, ...]:
        """Numba's cache knows a closure by its pickle, which must be the same in every process."""
        return str, (self._key,)

    @cached_property
    def _named(self) -> list[Any]:
        """The globals and closure variables that the function uses, with tuples taken apart."""
        found = inspect.getclosurevars(self._function)
        values = [*found.globals.values(), *found.nonlocals.values()]
        return [one for value in values for one in (value if type(value) is tuple else [value])]

    @cached_property
    def _key(self) -> str:
        """A name that changes with all that the machine code is made from."""
        function = self._function
        records = [one for one in function.__globals__.values() if _is_named_tuple(one)]
        parts = [
            self._source,
            _digest(Path(__file__).with_name("compiler.py")),
            *(record._fields for record in records),
            *(one._key for one in self._named if isinstance(one, Kernel)),
            *(one for one in self._named if isinstance(one, Number | tuple)),
            function.__code__.co_firstlineno,
        ]
        return f"{function.__name__}-{hashlib.sha256(repr(parts).encode()).hexdigest()[:20]}"


kernel = Kernel


def bare_kernel(function: Callable[P, R]) -> Kernel[P, R]:
    """A kernel for a call of microseconds, which keeps the GIL. Other kernels inline it."""
    return Kernel(function, keeps_gil=True)


@cache
def _compiled(kernel: Kernel[..., Any]) -> Callable[..., Any]:
    from stream_rules.base.compiler import Compiled

    if kernel._elsewhere:
        kernel._elsewhere.wait()
    _allow_callees(kernel)
    return Compiled(kernel._function, kernel._key, keeps_gil=kernel._keeps_gil)


if hasattr(os, "register_at_fork"):  # a child must not write to its parent's folder
    os.register_at_fork(after_in_child=_compiled.cache_clear)


def _allow_callees(kernel: Kernel[..., Any]) -> None:
    for callee in kernel._named:
        if isinstance(callee, Kernel):
            _allow(callee)


@cache
def _allow(kernel: Kernel[..., Any]) -> None:
    from stream_rules.base.compiler import allow_in_kernels

    _allow_callees(kernel)
    allow_in_kernels(kernel, kernel._function, inlined=kernel._keeps_gil)


def _is_named_tuple(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, tuple) and hasattr(value, "_fields")


@cache
def _digest(file: str | Path) -> bytes:
    return hashlib.sha256(Path(file).read_bytes()).digest()


def thread_count() -> int:
    """The cores that this process may use, or `NUMBA_NUM_THREADS`."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(os.environ.get("NUMBA_NUM_THREADS") or cores or 1)


def threads_for(work: int, least_share: int) -> int:
    """As many threads as may run, and as would each get so much of the work."""
    return min(thread_count(), work // least_share) if work >= 2 * least_share else 1


def in_threads(function: Callable[[T], R], parts: Iterable[T]) -> list[R]:
    """Map over `parts`, each in a thread."""
    first, *others = parts
    futures = [_pool(os.getpid()).submit(function, part) for part in others]
    try:
        result = function(first)
    finally:
        if futures:
            wait(futures)
    return [result, *(future.result() for future in futures)]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, as a fork inherits no threads. It grows only when none is idle."""
    return ThreadPoolExecutor(1024, "kernels")
