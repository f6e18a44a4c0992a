"""All that touches numba, which is slow to import. Kernels reach it through `jit`.

Numba's cache is not safe to share: two processes that save a kernel at once, for different types,
can leave one's code under the other's name. So each process caches in a folder of its own, and
shares what it compiles as one archive for each kernel, which is replaced whole.
"""

import atexit
import os
import shutil
import threading
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from typing import Any
from zipfile import BadZipFile

import numba
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, overload, type_callable

from stream_rules.base.instructions import count_bits, prefetch

_ABANDONED_SECONDS = 3600  # removing a living process's folder costs it a compilation at most
_setting_folder = threading.Lock()


class Compiled:
    """A function behind numba's dispatcher. `name` must change whenever its code would."""

    def __init__(self, function: Callable[..., Any], name: str, *, keeps_gil: bool) -> None:
        options = {"nogil": not keeps_gil, "error_model": "numpy"}
        self._signatures = self._misses = 0
        try:
            own = _own_folder(os.getpid())
            own.mkdir(0o700, exist_ok=True)
            self._folder = mkdtemp(dir=own)
            self._archive = _archive_of(name)
            self._unpack()
            with _setting_folder:
                usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, self._folder
                try:
                    self._dispatcher = numba.njit(function, cache=True, **options)
                finally:
                    numba.config.CACHE_DIR = usual
        except (OSError, RuntimeError):  # with nowhere to write, each process compiles
            self._folder, self._dispatcher = "", numba.njit(function, **options)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            result = self._dispatcher(*args, **kwargs)
        except OSError:  # the disk is full: the code is compiled, but not saved, and has not run
            result = self._dispatcher(*args, **kwargs)
        if len(self._dispatcher.overloads) != self._signatures:
            self._share()
        return result

    def _unpack(self) -> None:
        try:
            shutil.unpack_archive(self._archive, self._folder)
        except (OSError, BadZipFile, zlib.error):
            shutil.rmtree(self._folder)

    def _share(self) -> None:
        self._signatures = len(self._dispatcher.overloads)
        misses, self._misses = self._misses, len(self._dispatcher.stats.cache_misses)
        if self._folder and misses != self._misses:
            with suppress(OSError):
                draft = f"{self._folder}-{threading.get_ident()}"
                os.replace(shutil.make_archive(draft, "zip", self._folder), self._archive)


def can_be_added(name: str) -> bool:
    """Whether no process has shared this kernel yet, and there is a place where one could."""
    try:
        return not _archive_of(name).exists()
    except OSError:
        return False


def _archive_of(name: str) -> Path:
    return _own_folder(os.getpid()).parent / f"{name}-{numba.__version__}.zip"


@cache
def _own_folder(process: int) -> Path:
    """In the first place that can be written. It also removes those of killed processes."""
    user = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    places = numba.config.CACHE_DIR, Path(__file__).parent / "__pycache__", user / "stream-rules"
    for place in filter(None, places):
        with suppress(OSError):
            shared = Path(place, "kernels")
            shared.mkdir(parents=True, exist_ok=True)
            for other in shared.glob("process-*"):
                with suppress(OSError):
                    if time.time() - other.stat().st_mtime > _ABANDONED_SECONDS:
                        shutil.rmtree(other)
            own = mkdtemp(prefix="process-", dir=shared)
            atexit.register(shutil.rmtree, own, ignore_errors=True)
            return Path(own)
    raise OSError("no folder for compiled kernels can be written")


def allow_in_kernels(stand_in: Any, function: Callable[..., Any], *, inlined: bool) -> None:
    """Make a kernel's call of `stand_in` one of `function`, which is cached within that kernel."""
    options = {"error_model": "numpy", "forceinline": inlined}
    overload(stand_in, jit_options=options, strict=False)(lambda *args, **kwargs: function)


def _count_bits(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.ctpop(context.cast(builder, arguments[0], signature.args[0], types.uint64))


def _prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    address = builder.bitcast(builder.gep(data, [index]), ir.IntType(8).as_pointer())
    flag = ir.IntType(32)
    shape = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
    function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=shape)
    builder.call(function, [address, flag(0), flag(3), flag(1)])  # to read, soon, as data
    return context.get_dummy_value()


type_callable(count_bits)(lambda _: lambda word: types.int64)
type_callable(prefetch)(lambda _: lambda array, index: types.none)
lower_builtin(count_bits, types.Integer)(_count_bits)
lower_builtin(prefetch, types.Array, types.Integer)(_prefetch)
