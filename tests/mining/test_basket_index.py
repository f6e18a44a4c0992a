"""Counts by intersection, against a search through the baskets."""

from itertools import combinations

import numpy as np
import pytest

from stream_rules.base.baskets import Baskets, Move
from stream_rules.counts.counts import UNIT
from stream_rules.mining.incremental import basket_index

ITEMS = 16


def as_baskets(ticks):
    owners, items = ticks.nonzero()
    return Baskets.from_lines(owners, items, len(ticks))


@pytest.mark.parametrize("bitmaps", [0, 4, ITEMS])
@pytest.mark.parametrize("seed", range(4))
def test_counts_hold_with_lists_bitmaps_and_baskets_that_have_left(seed, bitmaps, monkeypatch):
    monkeypatch.setattr(basket_index, "BITMAP_ITEMS", bitmaps)
    monkeypatch.setattr(basket_index, "_ITEMSETS_PER_THREAD", 50)
    random = np.random.default_rng(seed)
    shares = random.permutation(0.7 ** np.arange(ITEMS))
    ticks, edited = (random.random((total, ITEMS)) < shares for total in (600, 200))
    keys = np.arange(len(ticks), dtype=np.int32)
    index = basket_index.BasketIndex(keys, as_baskets(ticks), ITEMS, None)
    index.apply(Move(keys[:200], as_baskets(ticks[:200]), as_baskets(edited)), ITEMS)
    ticks[:200] = edited
    for length in (2, 3, 4):
        itemsets = np.array(list(combinations(range(ITEMS), length)), np.int32)
        itemsets = itemsets[random.random(len(itemsets)) < [1, 0.3][seed % 2]]
        holds = ticks[:, itemsets].all(axis=2)
        counts, weights = index.count(itemsets, 1)
        assert np.array_equal(counts, holds.sum(axis=0))
        assert length > 2 or np.array_equal(weights, UNIT // ticks.sum(axis=1).clip(1) @ holds)
        assert np.array_equal(index.count(itemsets, 5)[0] >= 5, counts >= 5)
