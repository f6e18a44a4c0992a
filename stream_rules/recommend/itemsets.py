"""What a lookup's kernels ask of pairs and triples."""

from typing import Any

import numpy as np

from stream_rules.base.arrays import Array
from stream_rules.base.instructions import int64
from stream_rules.base.jit import kernel
from stream_rules.counts.index import counts_of, partners_of
from stream_rules.counts.repeats import rests_on_one
from stream_rules.recommend.context import ONCE, PAIRS, REPEATED_PAIRS


@kernel
def read_partners(indexes: Any, item: int, least_bits: int, into: Array) -> tuple[int, bool]:
    """Write the item's pairs to `Context.partners`, as `partners_of` does, from both levels."""
    end, is_cut = int64(0), False
    for kind in range(PAIRS, ONCE + 1):
        end, is_level_cut = partners_of(indexes[kind], item, least_bits, into, end)
        is_cut |= is_level_cut
    return end, is_cut


@kernel
def count_all(indexes: Any, kind: int, itemsets: Array) -> Array:
    """The int64 counts of int32 `itemsets[row, place]` in `indexes[kind]`."""
    counts = np.empty(len(itemsets), np.int64)
    counts_of(indexes[kind], itemsets, counts)
    return counts


@kernel
def shared_counts(indexes: Any, itemsets: Array, counts: Array) -> None:
    """Set to 0 the int64 `counts` of those pairs or triples that only one customer bought."""
    values = count_all(indexes, REPEATED_PAIRS + itemsets.shape[1] - 2, itemsets)
    for row in range(len(counts)):
        if rests_on_one(values[row], counts[row]):
            counts[row] = 0
