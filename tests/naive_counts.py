"""Holds a window's counts, with the ranking's sums, against a recount of its baskets."""

from collections import Counter
from itertools import combinations

from stream_rules.mining.counts import UNIT
from tests import naive


def assert_exact(counts, vocabulary, baskets):
    thresholds, ids = counts.thresholds, vocabulary.ids
    expected = naive.itemsets(baskets, thresholds.min_count, thresholds.max_length)
    assert naive.read_counts(counts, ids) == expected
    assert _filled(range(len(counts.size_counts)), counts.size_counts) == Counter(map(len, baskets))

    masses, weights = Counter(), Counter()
    for basket in baskets:
        share = UNIT // len(basket)
        masses.update(dict.fromkeys(basket, UNIT - share))
        weights.update(dict.fromkeys(combinations(sorted(basket), 2), share))
    assert _filled(ids, counts.item_masses) == +masses
    pairs = counts.level(2).table
    named = [tuple(sorted(ids[pair])) for pair in pairs.items]
    assert _filled(named, pairs.weights) == {pair: weights[pair] for pair in named}


def _filled(keys, values):
    return {key: int(value) for key, value in zip(keys, values, strict=False) if value}
