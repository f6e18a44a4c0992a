"""What the search writes down, and how that becomes rows of item codes."""

from typing import NamedTuple

from numpy import uint64

from stream_rules.base.arrays import Array
from stream_rules.base.instructions import int64
from stream_rules.base.jit import kernel


class Records(NamedTuple):
    """Itemsets as a walk: each is the latest record one item shorter, plus its own item.

    A record of count 0 only leads the way to those after it.
    """

    lengths: Array  # uint8
    ranks: Array  # uint32
    counts: Array  # uint32
    weights: Array  # int64, set for pairs; or empty


@kernel
def count_lengths(records: Records, size: int, sizes: Array) -> None:
    for record in range(size):
        sizes[records.lengths[record]] += records.counts[record] > 0


@kernel
def unfold(
    records: Records, size: int, code_of: Array, ends: Array, tables: tuple[Array, Array, Array]
) -> None:
    """Write each itemset as ascending codes, filling each length's stretch from its end.

    `ends[length]` is where that stretch ends in the flat items and counts, and row `length` of
    `ends` goes on with room for the latest itemset of that length.
    """
    items, counts, weights = tables
    for record in range(size):
        length, code = int64(records.lengths[record]), code_of[records.ranks[record]]
        count = records.counts[record]
        if count:
            ends[length, 0] -= length
            ends[length, 1] -= 1
            counts[uint64(ends[length, 1])] = count
            if length == 2 and len(weights):
                weights[ends[length, 1]] = records.weights[record]
        start = ends[length, 0]
        for place in range(length):  # the shorter itemset is in order: slip `code` into it
            other = ends[length - 1, 2 + place] if place < length - 1 else code
            ends[length, 2 + place] = min(code, other)
            if count:
                items[uint64(start + place)] = min(code, other)
            code = max(code, other)
