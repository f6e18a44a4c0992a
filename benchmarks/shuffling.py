"""Baskets with their associations taken out."""

import numpy as np

from stream_rules.base.arrays import owners_of
from stream_rules.base.baskets import Baskets
from stream_rules.base.jit import kernel

SWAPS_PER_LINE = 30


def shuffled(baskets, seed):
    """Drawn evenly from all sets of baskets with these sizes and these item counts."""
    owners, items = owners_of(baskets.sizes), baskets.items.copy()
    random = np.random.default_rng(seed)
    held = np.zeros((len(baskets), int(items.max()) // 8 + 1), np.uint8)
    np.bitwise_or.at(held, (owners, items // 8), (1 << items % 8).astype(np.uint8))
    for _ in range(SWAPS_PER_LINE):
        _swap(owners, items, held, random.integers(len(items), size=len(items)))
    return Baskets.from_lines(owners, items, len(baskets))


@kernel
def _swap(owners, items, held, partners):
    """Each line trades items with its partner, unless a basket would then hold an item twice."""
    for line, other in enumerate(partners):
        ours, theirs, given, taken = owners[line], owners[other], items[line], items[other]
        if (held[ours, taken // 8] >> taken % 8 | held[theirs, given // 8] >> given % 8) & 1:
            continue
        for basket in (ours, theirs):
            for item in (given, taken):
                held[basket, item // 8] ^= 1 << item % 8
        items[line], items[other] = taken, given
