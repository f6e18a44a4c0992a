"""Sorted tables of itemsets of one length, and how they are searched and merged."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from stream_rules.base.arrays import Array
from stream_rules.base.cached import cached_property
from stream_rules.base.jit import kernel
from stream_rules.counts.index import Layer, fill_slots, locate

NO_WEIGHTS = np.empty(0, np.int64)


@dataclass(frozen=True)
class Table:
    """Itemsets of one length. Codes ascend within a row, and rows are in dictionary order.

    Arrays are C-contiguous, writable and of exactly these types, or kernels compile again.
    """

    items: Array  # int32, a row per itemset
    counts: Array  # int32
    weights: Array  # int64; the ranking's W for pairs, else NO_WEIGHTS

    @classmethod
    @cache
    def empty(cls, length: int) -> "Table":
        return cls(np.empty((0, length), np.int32), np.empty(0, np.int32), NO_WEIGHTS)

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, rows: slice) -> "Table":
        return Table(self.items[rows], self.counts[rows], self.weights[rows])

    @property
    def length(self) -> int:
        return int(self.items.shape[1])

    @cached_property
    def layer(self) -> Layer:
        """The columns and their hash index, as kernels take them."""
        slots = np.zeros(2 * len(self) + 1, np.uint32)
        if len(self):
            fill_slots(self.items, slots)
        return Layer(self.items, self.counts, self.weights, slots)

    @cached_property
    def rows_by_item(self) -> tuple[Array, Array]:
        """`(offsets, rows)`: item `i` is in the rows `rows[offsets[i]:offsets[i + 1]]`, ascending.

        The offsets end at the table's highest item.
        """
        return group_by_item(self.items.reshape(-1), self.length)

    @property
    def is_indexed(self) -> bool:
        return "rows_by_item" in vars(self)

    @cached_property
    def weight_bits(self) -> Array:
        """How many binary digits each weight has, as uint8 in the order of `rows_by_item`.

        With these a search passes over a best seller's many light pairs without reading their rows.
        """
        bits: Array = np.frexp(self.weights)[1].astype(np.uint8)
        return bits.take(self.rows_by_item[1]) if len(bits) else bits

    def take(self, rows: Array) -> "Table":
        """The rows at these indices, or where this mask is true."""
        rows = rows.nonzero()[0] if rows.dtype == np.bool_ else rows.astype(np.intp, copy=False)
        weights = self.weights.take(rows) if len(self.weights) else NO_WEIGHTS
        return Table(self.items.take(rows, axis=0), self.counts.take(rows), weights)

    def without(self, rows: Array) -> "Table":
        return self.take(np.delete(np.arange(len(self)), rows)) if len(rows) else self

    def holding(self, item: int) -> "Table":
        offsets, rows = self.rows_by_item
        is_known = 0 <= item < len(offsets) - 1
        return self.take(rows[offsets[item] : offsets[item + 1]] if is_known else rows[:0])

    def find(self, itemsets: Array) -> Array:
        """Each itemset's row, or -1."""
        return np.maximum(rows_in(self, Table.empty(self.length), itemsets), -1)

    def overlaid(self, newer: "Table", *, keep_zeros: bool) -> "Table":
        """Both tables' rows, with `newer`'s figures where both have one."""
        if not len(newer):
            return self
        if not len(self) and (keep_zeros or newer.counts.all()):
            return newer
        return self._merged(newer, _OVERLAY if keep_zeros else _OVERLAY_DROPPING_ZEROS)

    def plus(self, other: "Table") -> "Table":
        """Both tables' rows, with their counts added. For tables with no weights."""
        return self._merged(other, _SUM) if len(self) else other

    def changes_to(self, newer: "Table") -> "Table":
        """The rows that, laid over this table, give `newer`. A count of 0 removes a row."""
        return self._merged(newer, _DIFFERENCE) if len(self) else newer

    def _merged(self, newer: "Table", mode: int) -> "Table":
        room = len(self) + len(newer)
        weighted = len(self.weights) or len(newer.weights)
        items, counts = np.empty((room, self.length), np.int32), np.empty(room, np.int32)
        weights = np.empty(room if weighted else 0, np.int64)
        size = _merge(
            (self.items, self.counts, self.weights),
            (newer.items, newer.counts, newer.weights),
            (items, counts, weights),
            mode,
        )
        return Table(items[:size], counts[:size], weights[:size])


def rows_in(base: Table, recent: Table, itemsets: Array) -> Array:
    """Each itemset's row, or a negative number. `recent` is tried first, and numbered last."""
    rows = np.empty(len(itemsets), np.int64)
    if len(itemsets):
        locate(base.layer, recent.layer, np.ascontiguousarray(itemsets, np.int32), rows)
    return rows


def dictionary_order(itemsets: Array) -> Array:
    """The order that sorts rows of item codes: a counting sort per column, last column first."""
    order = group_by_item(np.ascontiguousarray(itemsets[:, -1]), 1)[1]
    for column in reversed(range(itemsets.shape[1] - 1)):
        order = order.take(group_by_item(itemsets[:, column].take(order), 1)[1])
    return order


def group_by_item(items: Array, row_length: int) -> tuple[Array, Array]:
    """`(offsets, rows)`: for each item in turn, the rows of `row_length` codes that hold it."""
    offsets = np.zeros(int(items.max(initial=-1)) + 3, np.int64)
    rows = np.empty(len(items), np.int32)
    _group(items, row_length, offsets, rows)
    return offsets[:-1], rows


_OVERLAY, _OVERLAY_DROPPING_ZEROS, _DIFFERENCE, _SUM = range(4)


@kernel
def _group(items: Array, row_length: int, offsets: Array, rows: Array) -> None:
    """A stable counting sort of `items`, which are rows of `row_length` codes laid end to end.

    `offsets` are zeros, two more than there are codes. `offsets[i + 1]` is where item `i`'s next
    row is written, so it finishes as the end of that item's rows.
    """
    for place in range(len(items)):
        offsets[items[place] + 2] += 1
    for item in range(2, len(offsets)):
        offsets[item] += offsets[item - 1]
    for row in range(len(items) // row_length):
        for place in range(row * row_length, (row + 1) * row_length):
            cursor = items[place] + 1
            rows[offsets[cursor]] = row
            offsets[cursor] += 1


_Columns = tuple[Array, Array, Array]


@kernel
def _merge(older: _Columns, newer: _Columns, merged: _Columns, mode: int) -> int:
    """Walk two sorted tables in step, write the rows that `mode` asks for, and count them.

    Each table is `(items, counts, weights)`, and `merged` has room for the rows of both.
    """
    old_items, old_counts, old_weights = older
    new_items, new_counts, new_weights = newer
    items, counts, weights = merged
    length, weighted = items.shape[1], len(weights) > 0
    old = new = size = 0
    while old < len(old_counts) or new < len(new_counts):
        order = 1 if old == len(old_counts) else -1 if new == len(new_counts) else 0
        column = 0
        while order == 0 and column < length:
            order = old_items[old, column] - new_items[new, column]
            column += 1
        if order < 0:
            for column in range(length):
                items[size, column] = old_items[old, column]
            counts[size] = 0 if mode == _DIFFERENCE else old_counts[old]
            if weighted:
                weights[size] = 0 if mode == _DIFFERENCE else old_weights[old]
            size += 1
            old += 1
            continue
        wanted = mode != _OVERLAY_DROPPING_ZEROS or new_counts[new] != 0
        count = new_counts[new]
        if order == 0:
            if mode == _SUM:
                count += old_counts[old]
            if mode == _DIFFERENCE and old_counts[old] == new_counts[new]:
                wanted = weighted and old_weights[old] != new_weights[new]
            old += 1
        if wanted:
            for column in range(length):
                items[size, column] = new_items[new, column]
            counts[size] = count
            if weighted:
                weights[size] = new_weights[new]
            size += 1
        new += 1
    return size
