"""The second stage: the reasons to expect each candidate. docs/ranking.md has the formulas.

A kind of evidence is a kernel that adds to columns of `Context.evidence`, which start at 0. It is
given the number of candidates, and returns that number, since it may add some. It knows no weight.
To add a kind, write it and put it in `EVIDENCE`. With a column and a weight of its own in
`weights.py`, the fit finds out what it is worth to each shop.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy import float32

from stream_rules.base.instructions import int64
from stream_rules.base.jit import kernel
from stream_rules.counts.counts import UNIT
from stream_rules.recommend.candidates import Question, add, is_found
from stream_rules.recommend.context import ALONE, UNKNOWN, Context, value_of
from stream_rules.recommend.heap import sift_down
from stream_rules.recommend.neighbours import find_neighbours
from stream_rules.recommend.weights import (
    AGAIN,
    CROWDING,
    LAST_ORDER,
    OVERLAP,
    OWN,
    OWN_WITH_CART,
    OWNED,
    PAIR_SIZE,
    POPULARITY,
    RELAYED,
    RULES,
    SHARE,
    SMALL_BASKETS,
    TIMES,
    TREND,
)

RELAYS = 10
LOWEST_TREND = 1 / 8  # a best seller that has not sold lately often comes back
USUAL_SIZE = 5.0  # of a basket; so many such baskets are added to each item's
REDUNDANCY = 2.0  # how far an item's overlaps with others discount its rules
HALF_AGE = 4.0  # a basket counts half once the customer has made so many more
AGAIN_SHRINK = 3.0  # repeats at the shop's usual rate that are added to each item's

Evidence = Callable[[Context, Question, int], int]


@kernel
def popularity(context: Context, question: Question, total: int) -> int:
    """It sells: how well, how well lately, and in baskets of how few items."""
    items, found, evidence = context.items, context.candidates, context.evidence
    for place in range(total):
        item = found[place]
        record = items[item]
        if not record["share"]:
            count, totals = context.counts[item], context.totals
            trend = (value_of(context.latest, item) + 1) / (count * totals.lately + 1)
            record["share"] = math.log((context.masses[item] + ALONE * count) / totals.sales)
            record["trend"] = math.log(max(trend, LOWEST_TREND))
            parts = count - context.masses[item] / UNIT  # the sum of 1/size over its baskets
            record["small_baskets"] = math.log(
                (USUAL_SIZE * parts + USUAL_SIZE) / (count + USUAL_SIZE)
            )
        evidence[place, POPULARITY] = math.exp(record["share"])
        evidence[place, SHARE], evidence[place, TREND] = record["share"], record["trend"]
        evidence[place, SMALL_BASKETS] = record["small_baskets"]
    return total


@kernel
def rules(context: Context, question: Question, total: int) -> int:
    """It is bought with the cart's items. Cart items that go together count as one.

    The larger the cart, the more it matters whether those pairs come from large baskets.
    """
    items, evidence, (size, partners, spans, _, _, _) = context.items, context.evidence, question
    for one in range(size):
        shared = 0.0
        for at in range(spans[one, 0], spans[one, 1]):
            if items[partners[at]["item"]]["place"] < size:
                shared += partners[at]["overlap"]
        distinctness = 1 / (1 + REDUNDANCY * shared)
        for at in range(spans[one, 0], spans[one, 1]):
            place = items[partners[at]["item"]]["place"]
            strength = distinctness * partners[at]["strength"]
            evidence[place, RULES] += strength
            evidence[place, PAIR_SIZE] += strength * partners[at]["size"]
    largeness = math.log(max(size, 1))
    for place in range(total):
        if evidence[place, RULES]:
            mean = float32(evidence[place, PAIR_SIZE] / evidence[place, RULES])
            evidence[place, PAIR_SIZE] = largeness * math.log(mean) if size > 1 else 0.0
    return total


@kernel
def overlap(context: Context, question: Question, total: int) -> int:
    """In a large cart, it seldom comes without the cart's items."""
    items, evidence, (size, partners, spans, _, _, _) = context.items, context.evidence, question
    if size < 2:
        return total
    for one in range(size):
        for at in range(spans[one, 0], spans[one, 1]):
            items[partners[at]["item"]]["present"] += partners[at]["overlap"]
    largeness = math.log(size)
    for place in range(total):
        present = items[context.candidates[place]]["present"]
        if present:
            evidence[place, OVERLAP] = largeness * math.log(float32(present))
    return total


@kernel
def crowding(context: Context, place: int) -> None:
    """Its usual company is not in the cart. Its neighbours must be found, so it is asked last."""
    record = context.items[context.candidates[place]]
    absent, record["present"] = max(record["company"] - record["present"], 0.0), 0.0
    context.evidence[place, CROWDING] = math.log(float32(1 + REDUNDANCY * absent))


@kernel
def relayed_rules(context: Context, question: Question, total: int) -> int:
    """It is bought with the cart's best partners. This adds those candidates, so it needs fill."""
    if not question.plan.fill:
        return total
    items, found, evidence = context.items, context.candidates, context.evidence
    best, places = np.zeros(RELAYS + 1), np.empty(RELAYS + 1, np.int64)
    neighbours = context.neighbours
    # Single precision hides the order of the additions, which follows the item codes.
    for place in range(question.cart_size, total):
        if float32(evidence[place, RULES]) > best[0]:
            best[0], places[0] = float32(evidence[place, RULES]), place
            sift_down(best, places, int64(0), len(best))
    for at in range(1, len(best)):
        if best[at] > best[0]:  # those that tie with the first one left out are left out too
            relay = found[places[at]]
            if context.states[relay] == UNKNOWN:
                find_neighbours(context, relay)
            for row in range(items[relay]["first"], items[relay]["end"]):
                item, strength = int64(neighbours[row]["item"]), neighbours[row]["strength"]
                if not is_found(items, found, total, item):
                    total = add(items, found, evidence, total, item, strength > 0)
                items[item]["is_supported"] |= strength > 0
                evidence[items[item]["place"], RELAYED] += best[at] * strength
    return total


@kernel
def own_baskets(context: Context, question: Question, total: int) -> int:
    """The customer bought it: lately, in small baskets, and in those that were like this cart."""
    items, evidence = context.items, context.evidence
    cart_size, _, _, offsets, bought, _ = question
    baskets, all_recency = len(offsets) - 1, 1.0
    for age in range(baskets):
        all_recency += 1 / (1 + age / HALF_AGE)
    for basket in range(baskets):
        first, end, shared = offsets[basket], offsets[basket + 1], 0
        for line in range(first, end):
            shared += items[bought[line]]["place"] < cart_size
        recency = 1 / (1 + (baskets - 1 - basket) / HALF_AGE)
        own, alike = recency / math.sqrt(all_recency * (end - first)), shared**2 / (end - first)
        for line in range(first, end):
            place = items[bought[line]]["place"]
            evidence[place, OWN] += own
            evidence[place, OWN_WITH_CART] += alike
    return total


@kernel
def repeat_buying(context: Context, question: Question, total: int) -> int:
    """The customer bought it so many times, and its buyers come back for it."""
    items, found, evidence = context.items, context.candidates, context.evidence
    for place in range(total if len(question.bought) else 0):
        item = found[place]
        evidence[place, LAST_ORDER] = question.plan.is_last_order
        times = items[item]["times"]
        if times:
            chances = value_of(context.chances, item) + AGAIN_SHRINK / context.totals.again
            again = (value_of(context.repeats, item) + AGAIN_SHRINK) / chances
            evidence[place, OWNED], evidence[place, TIMES] = 1.0, math.log(float32(times))
            evidence[place, AGAIN] = math.log(float32(again))
    return total


# Those that add candidates come before those that describe every one.
EVIDENCE: tuple[Evidence, ...] = (
    rules,
    relayed_rules,
    overlap,
    popularity,
    own_baskets,
    repeat_buying,
)
