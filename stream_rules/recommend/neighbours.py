"""An item's neighbours: its strongest partners with a lift above 1. See docs/ranking.md.

They are worked out when a lookup first meets the item, and kept for the generation.
"""

import math
from typing import Any

import numpy as np

from stream_rules.base.arrays import Array
from stream_rules.base.instructions import int64
from stream_rules.base.jit import bare_kernel, kernel
from stream_rules.counts.counts import UNIT
from stream_rules.recommend.context import HAS_RULE, NO_RULE, UNKNOWN, Context
from stream_rules.recommend.heap import sift_down
from stream_rules.recommend.itemsets import read_partners, shared_counts

REACH = 32  # neighbours to an item, with any that tie with the last
ALL = 2**31  # as a reach

DISCOUNT = 0.6  # taken off each pair's count: most pairs seen once or twice are luck
CHANCE = 0.7  # the share of chance that is taken off, so that mild rules to best sellers stay
DAMPING = 10.0  # added to an item's count and mass, so that a rare item's few baskets say less

_LIGHT_BITS = 12  # an item's weights add up to its mass; light ones are about 2**-12 of it
_STEP_BITS = 2
# Partners are taken in batches that double. Of each, only those that may be neighbours after the
# batches before it are checked for one customer.
_AT_FIRST = 64


@kernel
def find_partners(context: Context, item: int, reach: int, into: Array, first: int) -> int:
    """Write the NEIGHBOUR records within `reach` to `into` from `first` on, and return their end.

    They come in no order. With a reach of REACH, `into` and `first` are the free part of
    `Context.neighbours`, and they are kept there as the item's neighbours.
    """
    sold, masses, rows = context.counts, context.masses, context.partners
    # No excess is above its pair's weight, so light pairs are read only if heavy ones fall short.
    bits = max(math.frexp(masses[item])[1] - _LIGHT_BITS, 0) if reach == REACH else 0
    while True:
        total, is_cut = read_partners(context.indexes, item, bits, rows)
        excesses, edge, has_rule = _strongest(context, item, reach, total)
        if not is_cut or (has_rule and edge >= (1 << bits) >> 1):
            break
        bits = max(bits - _STEP_BITS, 0) if edge > -np.inf else 0

    end, company = first, 0.0
    for at in range(len(excesses)):
        if rows[1, at] and excesses[at] >= edge:
            one, other, count = into[end], rows[0, at], rows[1, at]
            confidence = max(excesses[at], 0.0) / (masses[item] + DAMPING * UNIT)
            one["item"], one["count"], one["size"] = other, count, count * UNIT / rows[2, at]
            one["strength"] = confidence * math.sqrt(confidence)
            one["overlap"] = count * count / ((sold[item] + DAMPING) * (sold[other] + DAMPING))
            company += one["overlap"]
            end += 1
    if reach == REACH:
        record = context.items[item]
        record["first"], record["end"], record["company"] = first, end, company
        record["has_others"], context.neighbours_used[0] = edge > -np.inf, end
        context.states[item] = HAS_RULE if has_rule else NO_RULE
    return end


@kernel
def find_neighbours(context: Context, item: int) -> None:
    """For an item whose state is UNKNOWN."""
    find_partners(context, item, int64(REACH), context.neighbours, context.neighbours_used[0])


@kernel
def prepare_neighbours(box: Any, items: Array) -> None:
    """For int64 items of a `boxed` context that no other thread uses, as this releases the GIL."""
    context = box[0]
    for item in items:
        if context.states[item] == UNKNOWN:
            find_neighbours(context, item)


@bare_kernel
def _strongest(context: Context, item: int, reach: int, total: int) -> tuple[Array, float, bool]:
    """Move those of `total` in `Context.partners` that may be within `reach` to the front.

    Returns their excesses; the lowest excess within reach, or -inf if all are; and whether any has
    a rule. An excess is the pair's weight, less what luck and chance would give.
    """
    sold, masses, totals, rows = context.counts, context.masses, context.totals, context.partners
    excesses, chance, kept = np.empty(total), CHANCE * masses[item] / totals.mass, 0
    best, places = np.empty(min(reach, total)), np.empty(min(reach, total), np.int64)
    for at in range(len(best)):
        best[at] = -np.inf  # a heap of the highest excesses, the lowest of them on top
    edge, has_rule, pairs = -np.inf, False, np.empty((total, 2), np.int32)
    end = 0
    while end < total:
        checked, start, end = kept, end, min(2 * end + _AT_FIRST, total)
        for at in range(start, end):
            other, count, weight = rows[0, at], rows[1, at], rows[2, at]
            is_first_rule = not has_rule and count >= totals.min_pair
            may_count = weight >= edge or is_first_rule
            if may_count and count * totals.baskets > sold[item] * sold[other]:
                rows[0, kept], rows[1, kept], rows[2, kept] = other, count, weight
                pairs[kept - checked, 0], pairs[kept - checked, 1] = item, other
                excesses[kept] = weight * (1 - DISCOUNT / count) - chance * masses[other]
                kept += excesses[kept] >= edge or is_first_rule
        if totals.has_customers and kept > checked:
            shared_counts(context.indexes, pairs[: kept - checked], rows[1][checked:kept])
        for at in range(checked, kept):
            has_rule |= rows[1, at] >= totals.min_pair
            if rows[1, at] and total > reach and excesses[at] > edge:
                best[0] = excesses[at]
                sift_down(best, places, int64(0), len(best))
                edge = best[0]
    return excesses[:kept], edge, has_rule
