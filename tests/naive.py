"""Slow, obvious twins of the fast paths."""

from collections import Counter
from fractions import Fraction
from itertools import combinations


def itemsets(baskets, min_count, max_length=None):
    """{sorted tuple: count}. `min_count` is a number, or a function of the length."""
    minimum = min_count if callable(min_count) else lambda _: min_count
    counts = Counter()
    for basket in baskets:
        items = sorted(set(basket))
        for length in range(1, min(len(items), max_length or len(items)) + 1):
            counts.update(combinations(items, length))
    return {items: count for items, count in counts.items() if count >= minimum(len(items))}


def rules(counts, total, max_consequent=1):
    """{(antecedent, consequent): (count, confidence, lift)} from `itemsets`, in fractions."""
    found = {}
    for items, count in counts.items():
        for length in range(1, min(max_consequent, len(items) - 1) + 1):
            for right in combinations(items, length):
                left = tuple(item for item in items if item not in right)
                confidence = Fraction(count, counts[left])
                found[left, right] = (count, confidence, confidence * total / counts[right])
    return found


def read_counts(counts, ids):
    """A `Counts` in the form that `itemsets` gives."""
    found = {
        (ids[code],): int(count)
        for code, count in enumerate(counts.item_counts)
        if count >= counts.thresholds.item
    }
    for level in counts.levels:
        for codes, count in zip(level.table.items, level.table.counts, strict=True):
            found[tuple(sorted(ids[code] for code in codes))] = int(count)
    return found
