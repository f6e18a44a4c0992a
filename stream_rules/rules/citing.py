"""The rule that a recommendation cites."""

import numpy as np

from stream_rules.base.arrays import Array
from stream_rules.base.jit import kernel
from stream_rules.mining.counts import Level

# Columns of a citation. SECOND is -1 for a rule with one item on the left; COUNT is 0 for no rule.
FIRST, SECOND, COUNT, ANTECEDENT_COUNT, ITEM_COUNT = range(5)

Searchable = tuple[Array, Array, Array, Array, Array, Array]


def searchable(level: Level) -> Searchable:
    """A level of pairs or triples as this file's kernels take it."""
    base, recent = level.base, level.recent
    return recent.items, recent.starts, recent.counts, base.items, base.starts, base.counts


@kernel
def cart_pair_counts(cart: Array, pairs: Searchable) -> Array:
    """The symmetric matrix of the counts of the cart's own pairs, with 0 on its diagonal."""
    together = np.empty((len(cart), len(cart)), np.int64)
    for one in range(len(cart)):
        together[one, one] = 0
        for other in range(one):
            count = _count(pairs, cart[one], cart[other], np.int64(-1))
            together[one, other] = together[other, one] = count
    return together


@kernel
def citations(
    cart: Array,
    together: Array,
    items: Array,
    levels: tuple[Searchable, Searchable],
    item_counts: Array,
    limits: tuple[int, int, float, float, bool],
) -> Array:
    """For each item, the most confident rule from one or two cart items that is within `limits`.

    These are: the baskets, a triple's minimum count, the minimum lift and confidence, and whether
    any rule from two items beats those from one. Ties go to the higher count, then by cart order.
    """
    pairs, triples = levels
    baskets, min_count, min_lift, min_confidence, prefer_longer = limits
    cited = np.empty((len(items), 5), np.int64)
    with_item = np.empty(len(cart), np.int64)
    for row in range(len(items)):
        item = items[row]
        first, second, best, best_of = -1, -1, 0, 1
        for length in range(1, 3):
            to_beat, to_beat_of = (0, 1) if prefer_longer else (best, best_of)
            for one in range(len(cart)):
                if length == 1:
                    with_item[one] = _count(pairs, cart[one], item, np.int64(-1))
                elif with_item[one] < min_count:
                    continue
                for other in range(one + length - 1, one + 1 if length == 1 else len(cart)):
                    count, of = with_item[one], item_counts[cart[one]]
                    if length == 2:
                        of = together[one, other]
                        at_most = min(count, with_item[other], of)
                        if at_most < min_count or at_most * to_beat_of < to_beat * of:
                            continue
                        count = _count(triples, cart[one], cart[other], item)
                    lead = count * to_beat_of - to_beat * of
                    if (
                        (lead > 0 or (lead == 0 and count > to_beat))
                        and count * baskets > of * item_counts[item]
                        and count * baskets / (of * item_counts[item]) >= min_lift
                        and count / of >= min_confidence
                    ):
                        first, second = cart[one], cart[other] if length == 2 else -1
                        best = to_beat = count
                        best_of = to_beat_of = of
        cited[row, FIRST], cited[row, SECOND] = first, second
        cited[row, COUNT], cited[row, ANTECEDENT_COUNT] = best, best_of
        cited[row, ITEM_COUNT] = item_counts[item]
    return cited


@kernel
def _count(level: Searchable, one: int, other: int, third: int) -> int:
    """The count of a triple in any order, or of a pair if `third` is -1; 0 if it is not held."""
    first, second = min(one, other), max(one, other)
    last = second
    if third >= 0:
        first, second, last = min(first, third), max(first, min(second, third)), max(second, third)
    for layer in range(2):
        items = level[3] if layer else level[0]
        starts = level[4] if layer else level[1]
        counts = level[5] if layer else level[2]
        if first + 1 < len(starts):
            low, high, wanted = starts[first], starts[first + 1], second << 32 | last
            while low < high:
                middle = (low + high) >> 1
                found = np.int64(items[middle, 1]) << 32 | items[middle, items.shape[1] - 1]
                if found == wanted:
                    return np.int64(counts[middle])  # type: ignore[return-value]
                if found < wanted:
                    low = middle + 1
                else:
                    high = middle
    return 0
