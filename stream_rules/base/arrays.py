"""Small numpy idioms for rows of uneven length."""

import mmap
from collections.abc import Iterator
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]

_CHUNK_ROWS = 20_000
_HUGE_BYTES = 4 << 20  # from here numpy asks for huge pages, which one write fills whole


def offsets_of(sizes: Array) -> Array:
    """Row `r` of rows with these sizes, laid end to end, is `offsets[r]:offsets[r + 1]`."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.add.accumulate(sizes, out=offsets[1:], dtype=np.int64)
    return offsets


def spans(starts: Array, sizes: Array) -> Array:
    """The ranges `start:start + size`, joined."""
    offsets = offsets_of(sizes)
    indices = (starts - offsets[:-1]).repeat(sizes)
    indices += np.arange(offsets[-1])
    return indices


def chunks(offsets: Array) -> Iterator[tuple[slice, slice]]:
    """Runs of rows, each with its elements: few enough for the cache, and to let go of the GIL."""
    for first in range(0, len(offsets) - 1, _CHUNK_ROWS):
        end = min(first + _CHUNK_ROWS, len(offsets) - 1)
        yield slice(first, end), slice(offsets[first], offsets[end])


def owners_of(sizes: Array) -> Array:
    """For each element of rows with these sizes, the number of its row."""
    return np.arange(len(sizes), dtype=np.int32).repeat(sizes)


def opens_run(*columns: Array) -> Array:
    """True where a row of these columns differs from the row before it."""
    opens = np.zeros(len(columns[0]), np.bool_)
    opens[:1] = True
    for column in columns:
        opens[1:] |= column[1:] != column[:-1]
    return opens


def runs_of(values: Array) -> tuple[Array, Array]:
    """Where each run of equal values starts, and its length."""
    opens = opens_run(values)
    return opens.nonzero()[0], np.bincount(opens.cumsum())[1:]


def distinct(values: Array) -> Array:
    """The sorted distinct integers. Sorting is many times faster than `np.unique`'s hashing."""
    ordered = np.sort(values)
    result: Array = ordered[opens_run(ordered)]
    return result


def pair_keys(high: Array, low: Array) -> Array:
    """One integer per pair of 32-bit codes, which sorts as the pair does."""
    keys = high.astype(np.int64)
    keys <<= 32
    keys |= low
    return keys


def split_keys(keys: Array) -> tuple[Array, Array]:
    """Undo `pair_keys`."""
    return (keys >> 32).astype(np.int32), keys.astype(np.int32)


def lazy_zeros(size: int, dtype: npt.DTypeLike) -> Array:
    """Zeros that take no memory until they are written."""
    dtype = np.dtype(dtype)
    if size * dtype.itemsize < _HUGE_BYTES or dtype.hasobject:
        return np.zeros(size, dtype)
    return np.frombuffer(mmap.mmap(-1, size * dtype.itemsize, access=mmap.ACCESS_COPY), dtype)


def padded(array: Array, size: int, fill: Any = 0) -> Array:
    """A copy of `array` that is at least `size` long."""
    result = lazy_zeros(max(size, len(array)), array.dtype)
    result[: len(array)] = array
    if fill != 0:
        result[len(array) :] = fill
    return result


def with_room(array: Array, size: int, fill: Any = 0) -> Array:
    """`array` itself if it holds `size` elements, else a copy with room to spare."""
    return array if size <= len(array) else padded(array, 2 * size, fill)
