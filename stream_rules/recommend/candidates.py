"""The first stage: the items that a lookup considers at all."""

from typing import NamedTuple

import numpy as np

from stream_rules.base.arrays import Array
from stream_rules.base.instructions import boolean, int64, prefetch
from stream_rules.base.jit import bare_kernel, kernel
from stream_rules.recommend.context import NEIGHBOUR, UNKNOWN, Context, may_have_triples, value_of
from stream_rules.recommend.itemsets import read_partners
from stream_rules.recommend.neighbours import REACH, find_neighbours, find_partners
from stream_rules.recommend.weights import COLUMNS


class Plan(NamedTuple):
    """What one run of the pipeline is asked, beside its items."""

    limit: int
    reach: int  # REACH or ALL
    fill: bool  # whether an item may come without a rule, as may all that are listed
    only_listed: bool
    cart_too: bool  # whether the cart's own items may be recommended
    is_last_order: bool  # whether the cart is the customer's newest basket
    offers_again: bool  # whether what the customer has bought may be recommended
    cites: bool
    sort: int  # the place in a row of what orders them: 0 for the score, or a measure's
    min_lift: float
    min_confidence: float


class Question(NamedTuple):
    """What the evidence is about. The cart's items are the first `cart_size` candidates."""

    cart_size: int
    partners: Array  # these two are from `partners_of_cart`
    spans: Array
    offsets: Array  # these two are the customer's `Baskets`, oldest first; a guest has none
    bought: Array
    plan: Plan


@kernel
def partners_of_cart(context: Context, cart: Array, reach: int) -> tuple[Array, Array]:
    """NEIGHBOUR records, and int64 `[place in the cart, (first, end)]` of each item's in them."""
    items, spans = context.items, np.empty((len(cart), 2), np.int64)
    if reach == REACH:
        for item in cart:
            prefetch(items, item)
        for place, item in enumerate(cart):
            if context.states[item] == UNKNOWN:
                find_neighbours(context, item)
            spans[place, 0], spans[place, 1] = items[item]["first"], items[item]["end"]
        return context.neighbours, spans
    partners = np.empty(min(len(cart) * len(items), len(context.neighbours)), NEIGHBOUR)
    end = int64(0)
    for place, item in enumerate(cart):
        spans[place, 0] = end
        spans[place, 1] = end = find_partners(context, item, reach, partners, end)
    return partners, spans


@kernel
def find_candidates(context: Context, question: Question, cart: Array, listed: Array) -> int:
    """Fill `Context.candidates`, and return how many they are. All codes are of items that sold.

    The cart comes first; then its partners, what the customer has bought and, with fill, the int64
    `listed` codes.
    """
    _, partners, spans, _, bought, plan = question
    items, found, evidence = context.items, context.candidates, context.evidence
    total, least = int64(0), context.totals.min_pair
    for place, item in enumerate(cart):
        total = add(items, found, evidence, total, item, boolean(False))
        for at in range(spans[place, 0], spans[place, 1]):
            prefetch(items, partners[at]["item"])
    for place in range(len(cart)):
        for at in range(spans[place, 0], spans[place, 1]):
            one = partners[at]
            is_supported = one["count"] >= least or (plan.fill and one["strength"] > 0)
            if not is_found(items, found, total, int64(one["item"])):
                total = add(items, found, evidence, total, int64(one["item"]), is_supported)
            items[one["item"]]["is_supported"] |= is_supported
    if plan.reach != REACH and may_have_triples(context, len(cart)) and not plan.fill:
        # Two items may have a rule that neither has alone. Without one, the item is not shown.
        rows = context.partners
        for item in cart:
            for at in range(read_partners(context.indexes, item, int64(0), rows)[0]):
                if rows[1, at] >= least:
                    total = add(items, found, evidence, total, rows[0, at], boolean(True))
    for item in bought:
        total = add(items, found, evidence, total, int64(item), boolean(True))
        items[item]["times"] += 1
    for at in range(len(listed) if plan.fill else 0):
        if not value_of(context.one_customer, listed[at]):
            total = add(items, found, evidence, total, listed[at], boolean(True))
    return total  # type: ignore[no-any-return]


@bare_kernel
def is_found(items: Array, found: Array, total: int, item: int) -> bool:
    """Whether the item is in `found[:total]`. Busy loops ask this before they call `add`.

    It has no branch, since numba would then count references to its arrays at every call.
    """
    place = items[item]["place"]
    return (place < total) & (found[place] == item)  # type: ignore[no-any-return]


@kernel
def add(
    items: Array, found: Array, evidence: Array, total: int, item: int, is_supported: bool
) -> int:
    """Put the item after `found[:total]` unless it is there, and return how many there now are.

    The arrays are `Context.items`, `Context.candidates` and `Context.evidence`.
    """
    record = items[item]
    if not is_found(items, found, total, item):
        record["place"], record["times"], record["present"], found[total] = total, 0, 0.0, item
        record["is_supported"] = record["is_listed"] = record["is_barred"] = False
        for column in range(COLUMNS):
            evidence[total, column] = 0.0
        total += 1
    record["is_supported"] |= is_supported
    return total
