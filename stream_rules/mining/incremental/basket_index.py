"""Which baskets hold each item, so that any itemset can be counted by intersection."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from stream_rules.base.arrays import (
    Array,
    lazy_zeros,
    offsets_of,
    runs_of,
    spans,
    with_room,
)
from stream_rules.base.baskets import Baskets, Move
from stream_rules.base.instructions import count_bits, prefetch
from stream_rules.base.jit import in_threads, kernel, threads_for
from stream_rules.counts.counts import basket_weights
from stream_rules.counts.index import mixed
from stream_rules.mining.bulk import move_without_bulk

BITMAP_ITEMS = 256
_ITEMSETS_PER_THREAD = 1_000
_SEARCH_COST = 6  # of finding a slot in a list, where testing its bit costs 1


class BasketIndex:
    """An ascending list of slots for each item, and a bitmap too for the commonest items.

    Every basket that enters takes the next slot, so the lists only ever grow at their ends. One
    that leaves is given the weight 0, and its slot stays in the lists until the index is rebuilt.
    `digest` is a sum of the baskets' hashes: indexes that agree in it hold the same baskets.
    Baskets of over `max_size` items are not held: `left_out` says how many those are.
    """

    def __init__(
        self, keys: Array, baskets: Baskets, item_total: int, max_size: int | None
    ) -> None:
        self._max_size, self.left_out = max_size, 0
        if max_size is not None:
            kept = baskets.sizes <= max_size
            keys, baskets, self.left_out = keys[kept], baskets.take(kept), int((~kept).sum())
        self._slots = len(baskets)
        self._slot_limit = 2 * len(baskets) + 1024
        self._slot_of = np.zeros(int(keys.max(initial=-1)) + 1, np.int32)
        self._slot_of[keys] = np.arange(len(keys))
        self._weights = lazy_zeros(self._slot_limit, np.int32)
        self._weights[: len(baskets)] = basket_weights(baskets.sizes)

        self._sizes = np.bincount(baskets.items, minlength=item_total)
        self._room = 2 * self._sizes  # a list that outgrows its room moves to the end of `_lists`
        self._starts, self._end = offsets_of(self._room)[:-1], int(self._room.sum())
        self._lists = lazy_zeros(2 * self._end, np.int32)

        commonest = np.argsort(-self._sizes)[:BITMAP_ITEMS]
        self._bitmap_of = np.full(item_total, -1, np.int32)
        self._bitmap_of[commonest] = np.arange(len(commonest))
        # Items with no bitmap write to a spare last row, which is quicker than testing for them.
        rows, words = len(commonest) + 1, self._slot_limit // 64 + 1
        self._bitmaps = lazy_zeros(rows * words, np.uint64).reshape(rows, words)

        jobs: tuple[Callable[[], Any], ...] = (
            partial(self._flip, baskets, np.arange(len(baskets), dtype=np.int32)),
            partial(baskets.list_by_item, self._starts, self._lists),
        )
        self.digest: int = in_threads(lambda job: job(), jobs)[0]

    def has_room_for(self, move: Move) -> bool:
        return self._slots + int(np.count_nonzero(move.after.sizes)) <= self._slot_limit

    def apply(self, move: Move, item_total: int) -> None:
        if self._max_size is not None:
            self.left_out += int((move.after.sizes > self._max_size).sum())
            self.left_out -= int((move.before.sizes > self._max_size).sum())
        move = move_without_bulk(move, self._max_size)
        self._slot_of = with_room(self._slot_of, int(move.keys.max(initial=-1)) + 1)
        self._starts, self._sizes, self._room = (
            with_room(array, item_total) for array in (self._starts, self._sizes, self._room)
        )
        self._bitmap_of = with_room(self._bitmap_of, item_total, -1)

        old_slots = self._slot_of[move.keys]
        self._weights[old_slots[move.before.sizes > 0]] = 0

        entering = move.after.sizes.nonzero()[0]
        sizes = move.after.sizes[entering]
        slots = np.arange(self._slots, self._slots + len(entering), dtype=np.int32)
        self._slots += len(entering)
        self._slot_of[move.keys[entering]] = slots
        self._weights[slots] = basket_weights(sizes)
        gained = self._flip(move.after, self._slot_of[move.keys])
        self.digest = (self.digest + gained - self._flip(move.before, old_slots)) % 2**64
        if len(entering):
            self._append(move.after.items, slots.repeat(sizes))

    def cost(self, itemsets: Array) -> int:
        """Roughly how many steps `count` would take."""
        return int(np.minimum(self._sizes[itemsets].min(axis=1), self._slots // 64 + 1).sum())

    def count(self, itemsets: Array, min_count: int) -> tuple[Array, Array]:
        """The counts of int32 itemsets, and pairs' weights. One under `min_count` may be low."""
        counts, weights = np.zeros(len(itemsets), np.int64), np.zeros(len(itemsets), np.int64)
        threads, words = threads_for(len(itemsets), _ITEMSETS_PER_THREAD), self._slots // 64 + 1

        def count_share(thread: int) -> None:
            rows = (itemsets[:, 0] % threads == thread).nonzero()[0]  # runs stay whole
            share = itemsets.take(rows, axis=0)
            found = np.zeros(len(share), np.int64), np.zeros(len(share), np.int64)
            _intersect(
                share,
                min_count,
                (self._lists, self._starts, self._sizes),
                (self._bitmaps, self._bitmap_of, words),
                self._weights,
                (np.empty(self._slots + 1, np.int32), np.zeros((2, words), np.uint64)),
                found,
            )
            counts[rows], weights[rows] = found

        if len(itemsets):
            in_threads(count_share, range(threads))
        return counts, weights

    def _flip(self, baskets: Baskets, slots: Array) -> int:
        """Set or clear the baskets' bits, and return the sum of their hashes."""
        return int(
            _flip_bits(self._bitmaps, self._bitmap_of, baskets.offsets, baskets.items, slots)
        )

    def _append(self, items: Array, slots: Array) -> None:
        order = items.argsort(kind="stable")
        firsts, added = runs_of(items[order])
        items = items[order[firsts]]
        needed = self._sizes[items] + added
        tight = needed > self._room[items]
        if tight.any():
            self._relocate(items[tight], needed[tight] * 3 // 2 + 4)
        self._lists[spans(self._starts[items] + self._sizes[items], added)] = slots[order]
        self._sizes[items] = needed

    def _relocate(self, items: Array, room: Array) -> None:
        offsets, sizes = self._end + offsets_of(room), self._sizes[items]
        self._end = int(offsets[-1])
        self._lists = with_room(self._lists, self._end)
        self._lists[spans(offsets[:-1], sizes)] = self._lists[spans(self._starts[items], sizes)]
        self._starts[items], self._room[items] = offsets[:-1], room


@kernel
def _flip_bits(
    bitmaps: Array, bitmap_of: Array, offsets: Array, items: Array, slots: Array
) -> np.uint64:
    """Toggle each basket's bit in its items' bitmaps, and return the sum of the baskets' hashes.

    The sum is stored, so the hash must never change. An empty basket's is 0.

    bitmaps: uint64 [row, word], with a bit for each slot.
    bitmap_of: int32 by item; its row, or -1.
    offsets, items: those of `Baskets`.
    slots: by basket.
    """
    digest = np.uint64(0)
    for basket in range(len(slots)):
        word, bit = np.uint32(slots[basket] >> 6), np.uint64(1) << np.uint64(slots[basket] & 63)
        hashed = np.uint64(0)
        for line in range(offsets[basket], offsets[basket + 1]):
            item = np.uint32(items[np.uint64(line)])
            bitmaps[bitmap_of[item], word] ^= bit
            hashed += mixed(np.uint64(item) + np.uint64(1))
        digest += mixed(hashed)
    return digest


@kernel
def _intersect(
    itemsets: Array,
    min_count: int,
    lists: tuple[Array, Array, Array],
    bits: tuple[Array, Array, int],
    slot_weights: Array,
    scratch: tuple[Array, Array],
    results: tuple[Array, Array],
) -> None:
    """Start from the rarest item's slots, and keep those that the other items have too.

    A first item with no bitmap is given one for its run of rows, where that costs less than
    searching its list.

    itemsets: int32 [itemset, place].
    lists: `(slots, starts, sizes)`; item `i` is in the `sizes[i]` slots from `slots[starts[i]]`.
    bits: as for `_flip_bits`, and how many words of a bitmap are in use.
    slot_weights: int32 by slot; 0 for a basket that has left.
    scratch: room for a list of slots, and two bitmaps of zeros.
    results: counts and weights by itemset, 0 at first.
    """
    slots, starts, sizes = lists
    bitmaps, bitmap_of, words = bits
    found, shared, marks = scratch[0], scratch[1][0], scratch[1][1]
    counts, weights = results
    length, run_end, marked = itemsets.shape[1], 0, -1
    for row in range(len(itemsets)):
        first, last = itemsets[row, 0], itemsets[row, length - 1]
        if row == run_end:
            searched = 0
            while run_end < len(itemsets) and itemsets[run_end, 0] == first:
                if bitmap_of[itemsets[run_end, length - 1]] < 0 or length > 2:
                    searched += min(sizes[first], sizes[itemsets[run_end, length - 1]])
                run_end += 1
            is_cheaper = run_end > row + 1 and _SEARCH_COST * searched > sizes[first]
            if is_cheaper and bitmap_of[first] < 0:
                if marked >= 0:
                    _toggle(marks, slots[starts[marked] : starts[marked] + sizes[marked]])
                _toggle(marks, slots[starts[first] : starts[first] + sizes[first]])
                marked = first
        for column in range(length if row + 8 < len(itemsets) else 0):
            prefetch(starts, itemsets[row + 8, column])
            prefetch(sizes, itemsets[row + 8, column])
            start = starts[itemsets[row + 3, column]]
            for place in range(start, start + min(sizes[itemsets[row + 3, column]], 64), 16):
                prefetch(slots, place)
        rarest, all_bitmaps = itemsets[row, 0], True
        for column in range(length):
            item = itemsets[row, column]
            all_bitmaps &= bitmap_of[item] >= 0
            if sizes[item] < sizes[rarest]:
                rarest = item
        if length > 2 and all_bitmaps and 8 * sizes[rarest] > words:
            counts[row] = _count_shared(bitmaps, bitmap_of, itemsets[row], words, shared)
            continue
        if rarest == marked and bitmap_of[last] < 0 and sizes[last] < _SEARCH_COST * sizes[rarest]:
            rarest = last
        size, source, start = sizes[rarest], slots, starts[rarest]
        for column in range(length):  # bitmaps first, as they thin the slots out cheaply
            item = itemsets[row, column]
            if item != rarest and (item == marked or bitmap_of[item] >= 0) and size >= min_count:
                bitmap = marks if item == marked else bitmaps[bitmap_of[item]]
                size = _keep_set(source[start : start + size], bitmap, found)
                source, start = found, 0
        for column in range(length):
            item = itemsets[row, column]
            if item != rarest and item != marked and bitmap_of[item] < 0 and size >= min_count:
                other = slots[starts[item] : starts[item] + sizes[item]]
                size = _keep_listed(source[start : start + size], other, found)
                source, start = found, 0
        if size >= min_count:
            for place in range(size):
                weight = slot_weights[found[place]]
                counts[row] += weight > 0
                weights[row] += weight


@kernel
def _toggle(bitmap: Array, slots: Array) -> None:
    for slot in slots:
        bitmap[np.uint32(slot >> 6)] ^= np.uint64(1) << np.uint64(slot & 63)


@kernel
def _count_shared(bitmaps: Array, bitmap_of: Array, items: Array, words: int, shared: Array) -> int:
    """The bits that all these items' bitmaps have. The arrays are as for `_intersect`."""
    first, last = bitmaps[bitmap_of[items[0]]], bitmaps[bitmap_of[items[-1]]]
    for column in range(1, len(items) - 1):
        bitmap = bitmaps[bitmap_of[items[column]]]
        for word in range(words):
            shared[word] = first[word] & bitmap[word]
        first = shared
    total = 0
    for word in range(words):
        total += count_bits(first[word] & last[word])
    return total


@kernel
def _keep_set(slots: Array, bitmap: Array, kept: Array) -> int:
    """Copy to `kept`, which may be `slots` itself, the slots that have a bit. Returns how many."""
    size = 0
    for place in range(len(slots)):
        slot = np.uint32(slots[place])
        kept[np.uint32(size)] = slot
        size += int((bitmap[slot >> np.uint32(6)] >> np.uint64(slot & 63)) & np.uint64(1))
    return size


@kernel
def _keep_listed(slots: Array, other: Array, kept: Array) -> int:
    """As `_keep_set`, for the slots in `other`. Both ascend, and `other` is the longer."""
    size = at = 0
    stride = len(other) // max(len(slots), 1) // 2 + 1
    for place in range(len(slots)):
        slot = slots[place]
        while at + stride < len(other) and other[np.uint64(at + stride)] <= slot:
            at += stride
        span = min(stride, len(other) - at)
        while span > 1:
            half = span >> 1
            at += half if other[np.uint64(at + half)] <= slot else 0
            span -= half
        kept[np.uint64(size)] = slot
        size += other[np.uint64(at)] == slot
    return size
