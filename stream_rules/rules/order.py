"""Put rules or itemsets in order, holding only as many as a page needs."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sized
from operator import methodcaller
from typing import Generic, TypeVar

import numpy as np

from stream_rules.base.arrays import Array
from stream_rules.base.jit import in_threads, threads_for
from stream_rules.rules.query import whole_number

Batch = TypeVar("Batch", bound=Sized)
Columns = list[Array]  # of equal length, with a row for each rule or itemset

HELD = 1 << 20  # the most rows that one pass selects; a deeper page takes several passes
_ROWS_PER_THREAD = 100_000
_FIRST_CHUNKS = 32  # in the first pass, so that a reader who stops early has cost little


class Ordered(ABC, Generic[Batch]):
    """A lazy list, whose rows are made anew for each pass over them.

    A row has `width` columns. The first `keys` of them sort the rows, lowest first, and no two
    rows are equal in all of those.
    """

    def __init__(self, keys: int, width: int) -> None:
        self._keys, self._width = keys, width
        self._total: int | None = None

    @abstractmethod
    def _batches(self) -> Iterator[Batch]:
        """All that is listed, in no particular order."""

    @abstractmethod
    def _columns(self, batch: Batch, worst: float) -> Columns:
        """The batch's rows. Those whose first key is above `worst` may be left out."""

    def __len__(self) -> int:
        """Free once the list has been read, as each pass counts its rows."""
        return sum(map(len, self._counted())) if self._total is None else self._total

    def _everything(self) -> Columns:
        return self._sorted([self._columns(batch, np.inf) for batch in self._counted()])

    def _page(self, offset: int, limit: int) -> Columns:
        offset, limit = whole_number("offset", offset, 0), whole_number("limit", limit, 0)
        return self._joined(list(self._stretches(offset, offset + limit, HELD)) if limit else [])

    def _chunks(self, size: int) -> Iterator[Columns]:
        size = whole_number("chunk size", size, 1)
        for stretch in self._stretches(0, 2**63, min(_FIRST_CHUNKS * size, HELD)):
            for start in range(0, len(stretch[0]), size):
                yield [column[start : start + size] for column in stretch]

    def _counted(self) -> Iterator[Batch]:
        total = 0
        for batch in filter(len, self._batches()):
            total += len(batch)
            yield batch
        self._total = total

    def _stretches(self, start: int, end: int, most: int) -> Iterator[Columns]:
        """The rows from `start` to `end`, a pass at a time. The first pass selects `most`."""
        done, last = 0, None
        while done < end and (self._total is None or max(start, done) < self._total):
            rows = self._first(min(most, end - done), last)
            yield [column[max(start - done, 0) :] for column in rows]
            done, most = done + len(rows[0]), HELD
            last = [column[-1:].copy() for column in rows]

    def _first(self, wanted: int, after: Columns | None) -> Columns:
        """The first rows that follow the given one."""
        held: list[Columns] = []
        size, cut = 0, None  # a row that follows `cut` is not among the first
        for batch in self._counted():
            rows = self._columns(batch, cut[0][0] if cut else np.inf)
            if after:
                rows = _taken(rows, self._follows(rows, after).nonzero()[0])
            if cut:
                rows = _taken(rows, (~self._follows(rows, cut)).nonzero()[0])
            held.append(rows)
            size += len(rows[0])
            if size >= 2 * wanted:
                held, size = [self._sorted(held, wanted)], wanted
                cut = [column[-1:] for column in held[0]]
        return self._sorted(held, wanted)

    def _follows(self, rows: Columns, row: Columns) -> Array:
        follows: Array = rows[0] > row[0]
        tied = (rows[0] == row[0]).nonzero()[0]
        for key in range(1, self._keys):
            values = rows[key][tied]
            follows[tied[values > row[key]]] = True
            tied = tied[values == row[key]]
        return follows

    def _sorted(self, parts: list[Columns], most: int | None = None) -> Columns:
        rows = self._joined(parts)
        parts.clear()
        if most and most < len(rows[0]):
            rows = _taken(rows, (rows[0] <= np.partition(rows[0], most)[most]).nonzero()[0])
        return _taken(rows, lexical_order(rows[: self._keys])[:most]) if len(rows[0]) else rows

    def _joined(self, parts: list[Columns]) -> Columns:
        columns = [np.concatenate(pieces) for pieces in zip(*parts, strict=True)]
        return columns or [np.empty(0, np.int32)] * self._width


def _taken(columns: Columns, rows: Array) -> Columns:
    take = methodcaller("take", rows)
    is_shared = threads_for(len(rows), _ROWS_PER_THREAD) > 1
    return in_threads(take, columns) if is_shared else list(map(take, columns))


def lexical_order(keys: Columns) -> Array:
    """As `np.lexsort(keys[::-1])`, for signed integers and floats that are not NaN.

    Numpy sorts plain integers many times faster than it finds an order. So this is a radix sort,
    whose digit is as many bits of the keys as fit in an integer above the row's place.
    """
    places = np.arange(len(keys[0]))
    place_bits, order = len(places).bit_length(), places
    digits, used = [np.zeros(len(places), np.uint64)], place_bits
    for key in reversed(keys):
        if key.dtype.kind == "f":  # a float's bits are a sign and a size
            size = np.abs(key).view(np.int64)
            key = np.where(key < 0, -size, size)
        lowest = key.min()
        bits = (int(key.max()) - int(lowest)).bit_length()
        value = np.subtract(key, lowest, dtype=np.int64).view(np.uint64)
        while used + bits > 64:
            digits[-1] |= value << used
            digits.append(np.zeros(len(places), np.uint64))
            value, bits, used = value >> 64 - used, bits - (64 - used), place_bits
        value <<= used
        digits[-1] |= value
        used += bits
    for digit in digits:
        digit = digit if order is places else digit.take(order)
        digit |= places.view(np.uint64)
        digit.sort()
        digit &= (1 << place_bits) - 1
        order = digit.view(np.int64) if order is places else order.take(digit.view(np.int64))
    return order
