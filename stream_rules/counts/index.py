"""The index of one length's itemsets, and the kernels that read it. Other kernels may call them."""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from stream_rules.base.arrays import Array
from stream_rules.base.instructions import int64, prefetch
from stream_rules.base.jit import bare_kernel, kernel

_ROW_BITS = 26  # of a slot; the six above them hold a tag from the row's hash
_ROW_MASK = (1 << _ROW_BITS) - 1
_AHEAD = 12  # rows between a prefetch and the read that it is for


class Layer(NamedTuple):
    """A table's columns, with its hash index."""

    items: Array  # int32 [row, place]
    counts: Array  # int32
    weights: Array  # int64, empty but for pairs
    slots: Array  # uint32, open-addressed: 0, or a tag above the row plus 1


class Index(NamedTuple):
    """What the kernels below need of a level. Pass it on whole; its type is always the same.

    Only `partners_of` reads `recent_rows` and `overridden`, which are empty without weights.
    """

    base: Layer
    recent: Layer
    base_rows: tuple[Array, Array]  # `Table.rows_by_item`
    recent_rows: tuple[Array, Array]
    weight_bits: Array  # `Table.weight_bits` of `base`
    overridden: Array  # int64: for each recent row, the base row that it replaces, or -1


@bare_kernel
def counts_of(index: Index, itemsets: Array, counts: Array) -> None:
    """Write the count of each int32 `itemsets[row, place]` to the int64 `counts[row]`.

    Codes may come in any order. An itemset that is not held has 0, as has a row with an unknown,
    negative or repeated code.
    """
    locate(index.base, index.recent, itemsets, counts)
    read(index.base.counts, index.recent.counts, counts)


@bare_kernel
def partners_of(
    index: Index, item: int, least_bits: int, into: Array, end: int
) -> tuple[int, bool]:
    """Write the item's pairs from `end` on. Returns their end, and whether any were left out.

    Those are left out whose weights have fewer than `least_bits` binary digits. `into` is int64
    [(partner, count, weight), place], with room for every item. The order is not promised. `index`
    is of pairs, and `item` is not negative.
    """
    base, recent, rows, newer = index.base, index.recent, index.base_rows[1], index.recent_rows[1]
    first, last = _span(index.base_rows[0], item)
    new, last_new = _span(index.recent_rows[0], item)
    least, is_cut = (1 << least_bits) >> 1, False
    for at in range(new, last_new):
        row = newer[at]
        if recent.weights[row] < least:
            is_cut = True
        elif recent.counts[row]:
            into[0, end] = recent.items[row, 0] + recent.items[row, 1] - item
            into[1, end], into[2, end] = recent.counts[row], recent.weights[row]
            end += 1
    start, weight_bits = end, index.weight_bits
    for at in range(first, last):
        if weight_bits[uint64(at)] < least_bits:
            is_cut = True
            continue
        row = rows[at]
        # Both layers are sorted, so the rows that are overridden come up in order.
        while new < last_new and index.overridden[newer[new]] < row:
            new += 1
        if new == last_new or index.overridden[newer[new]] != row:
            into[0, end] = row
            end += 1
    # An item's rows are scattered, so the loop starts early and prefetches those to come.
    for at in range(start - _AHEAD, end):
        if at + _AHEAD < end:
            soon = into[0, at + _AHEAD]
            prefetch(base.weights, soon)
            prefetch(base.counts, soon)
            prefetch(base.items, 2 * soon)
        if at >= start:
            row = into[0, at]
            into[0, at] = base.items[row, 0] + base.items[row, 1] - item
            into[1, at], into[2, at] = base.counts[row], base.weights[row]
    return end, is_cut


@kernel
def locate(base: Layer, recent: Layer, itemsets: Array, rows: Array) -> None:
    """Write the row of each `itemsets[row, place]` to the int64 `rows`, or a negative number.

    `recent` is searched first, and its rows are numbered after those of `base`.
    """
    for wanted in range(len(itemsets)):
        rows[wanted] = ~_hash(itemsets, wanted)
    _search(recent, len(base.counts), itemsets, rows)
    _search(base, int64(0), itemsets, rows)


@kernel
def read(base: Array, recent: Array, rows: Array) -> None:
    """Replace each row from `locate` by its value in this column of the two layers, or by 0."""
    for at in range(len(rows)):
        row = rows[at]
        rows[at] = 0 if row < 0 else base[row] if row < len(base) else recent[row - len(base)]


@kernel
def fill_slots(items: Array, slots: Array) -> None:
    """Enter each of `items[row, place]` in `slots`, which are zeros and more than the rows."""
    for row in range(len(items)):
        prefetch(slots, _first_slot(_hash(items, min(row + _AHEAD, len(items) - 1)), len(slots)))
        hashed = _hash(items, row)
        slot = _first_slot(hashed, len(slots))
        while slots[slot]:
            slot = slot + 1 if slot + 1 < len(slots) else 0
        slots[slot] = (hashed & 63) << _ROW_BITS | row + 1


@bare_kernel
def mixed(value: np.uint64) -> np.uint64:
    """A hash fit to be summed. Stored digests of baskets are made with it, so it cannot change."""
    value *= uint64(0x9E3779B97F4A7C15)
    value = (value ^ value >> uint64(32)) * uint64(0xBF58476D1CE4E5B9)
    return value ^ value >> uint64(29)


@kernel
def _search(layer: Layer, first_row: int, itemsets: Array, rows: Array) -> None:
    """Look for the itemsets whose `rows` still hold their inverted hash, which is negative.

    In a large table the loop starts early, and prefetches first the slot and then the row.
    """
    items, slots, total, length = layer.items, layer.slots, len(itemsets), itemsets.shape[1]
    is_large = len(items) > 50_000  # a smaller table stays in the processor's cache
    for wanted in range(-2 * _AHEAD * is_large, total if len(items) else 0):
        if is_large and wanted + 2 * _AHEAD < total:
            prefetch(slots, _first_slot(~rows[wanted + 2 * _AHEAD], len(slots)))
        if is_large and 0 <= wanted + _AHEAD < total and rows[wanted + _AHEAD] < 0:
            likely = slots[_first_slot(~rows[wanted + _AHEAD], len(slots))] & _ROW_MASK
            prefetch(items, likely * length)
            prefetch(layer.counts, likely)
        if wanted < 0 or rows[wanted] >= 0:
            continue
        hashed = ~rows[wanted]
        slot = _first_slot(hashed, len(slots))
        while slots[uint64(slot)]:
            held = int64(slots[uint64(slot)])
            row, matches = (held & _ROW_MASK) - 1, 0
            for place in range(length if held >> _ROW_BITS == hashed & 63 else 0):
                is_wanted = False
                for other in range(length):
                    is_wanted |= items[uint64(row), place] == itemsets[uint64(wanted), other]
                matches += is_wanted
            if matches == length:
                rows[wanted] = first_row + row
                break
            slot = slot + 1 if slot + 1 < len(slots) else 0


@bare_kernel
def _hash(itemsets: Array, row: int) -> int:
    """38 bits that do not depend on the order of the codes: 32 for a slot above 6 for a tag."""
    total = uint64(0)
    for place in range(itemsets.shape[1]):
        total += mixed(uint64(itemsets[uint64(row), place] + 1))
    hashed: int = int64(total >> uint64(26))
    return hashed


@bare_kernel
def _first_slot(hashed: int, slots: int) -> int:
    return (hashed >> 6) * slots >> 32


@bare_kernel
def _span(offsets: Array, item: int) -> tuple[int, int]:
    """`offsets` are those of `Table.rows_by_item`."""
    return (offsets[item], offsets[item + 1]) if item + 1 < len(offsets) else (0, 0)
