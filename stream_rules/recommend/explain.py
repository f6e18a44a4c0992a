"""Explaining: the rule that a recommendation cites."""

from typing import Any

import numpy as np

from stream_rules.base.arrays import Array
from stream_rules.base.instructions import boolean, int64
from stream_rules.base.jit import bare_kernel, kernel
from stream_rules.recommend.candidates import Plan, Question
from stream_rules.recommend.context import PAIRS, TRIPLES, Context, may_have_triples
from stream_rules.recommend.itemsets import count_all, shared_counts

RULE = np.dtype(
    [
        ("first", "i8"),  # the antecedent's codes; `second` is -1 if it has one item
        ("second", "i8"),
        ("count", "i8"),  # 0 if there is no rule
        ("of", "i8"),  # the antecedent's count
        ("item_count", "i8"),
        ("simpler", "f8"),  # the highest confidence from any one item of the cart
    ]
)
_SEARCHES = 64  # triples are looked up so many at a time, so that their cache misses overlap


@kernel
def explain(context: Context, cart: Array, places: Array, plan: Plan) -> Array:
    """For the candidates at these int64 places, the most confident RULE from the cart.

    It meets the plan, and does not rest on one customer. In order of score, any rule from two items
    goes before those from one. Ties go to the higher count, and then by the cart's order.
    """
    size, rules, found = len(cart), np.empty(len(places), RULE), context.candidates
    baskets, least = context.totals.baskets, context.totals.min_triple
    # The count of `cart[one]` with each candidate is in row `one`. Those with each of the cart
    # follow it, if there are triples to look for.
    paired = size if may_have_triples(context, size) else 0
    width = len(places) + paired
    pairs = np.empty((size * width, 2), np.int32)
    for one in range(size):
        for at in range(width):
            pairs[one * width + at, 0] = cart[one]
            is_candidate = at < len(places)
            pairs[one * width + at, 1] = (
                found[places[at]] if is_candidate else cart[at - len(places)]
            )
    together = _counts(context.indexes, int64(PAIRS), pairs, context.totals.has_customers)
    for at in range(len(places)):
        rule = rules[at]
        rule["first"] = rule["second"] = -1
        rule["count"], rule["of"], rule["item_count"] = 0, 1, context.counts[found[places[at]]]
        rule["simpler"] = 0.0
        for one in range(size):
            count, of = together[one * width + at], context.counts[cart[one]]
            rule["simpler"] = max(rule["simpler"], count / of)
            if _is_better(count, of, rule, boolean(False), baskets, plan):
                rule["first"], rule["count"], rule["of"] = cart[one], count, of

    room, waiting, long = _SEARCHES + paired * len(places), 0, boolean(True)
    triples, waits = np.empty((room, 3), np.int32), np.empty((room, 2), np.int64)
    for one in range(paired):
        for other in range(one + 1, size):
            of = together[one * width + len(places) + other]
            for at in range(len(places) if of >= least else 0):
                most = min(together[one * width + at], together[other * width + at], of)
                if most >= least and _is_better(most, of, rules[at], long, baskets, plan):
                    triples[waiting, 0], triples[waiting, 1] = cart[one], cart[other]
                    triples[waiting, 2] = found[places[at]]
                    waits[waiting, 0], waits[waiting, 1] = at, of
                    waiting += 1
        if waiting >= _SEARCHES or (waiting and one == size - 1):
            has_customers = context.totals.has_customers
            counts = _counts(context.indexes, int64(TRIPLES), triples[:waiting], has_customers)
            for at in range(waiting):
                rule = rules[waits[at, 0]]
                if _is_better(counts[at], waits[at, 1], rule, long, baskets, plan):
                    rule["first"], rule["second"] = triples[at, 0], triples[at, 1]
                    rule["count"], rule["of"] = counts[at], waits[at, 1]
            waiting = 0
    return rules


@bare_kernel
def pair_measures(context: Context, question: Question, cart: Array, total: int) -> Array:
    """By place, the measure that the plan sorts by, of each candidate's best rule from one item.

    The question has all partners, which are those rules. The plan's minimums are left to `explain`:
    where the best rule misses them, so do the others.
    """
    _, partners, spans, _, _, plan = question
    best, rules, totals = np.zeros(total), np.empty(1, RULE), context.totals
    rule, items, sold = rules[0], context.items, context.counts
    for one in range(len(cart)):
        rule["of"] = sold[cart[one]]
        for at in range(spans[one, 0], spans[one, 1]):
            item, rule["count"] = partners[at]["item"], partners[at]["count"]
            if rule["count"] >= totals.min_pair:
                place, rule["item_count"] = items[item]["place"], sold[item]
                confidence, lift = measures(rules[0], totals.baskets)
                best[place] = max(best[place], confidence if plan.sort == 1 else lift)
    return best


@bare_kernel
def measures(rule: Array, baskets: int) -> tuple[float, float]:
    """A RULE's confidence and lift."""
    return rule["count"] / rule["of"], rule["count"] * baskets / (rule["of"] * rule["item_count"])


@kernel
def _counts(indexes: Any, kind: int, itemsets: Array, has_customers: bool) -> Array:
    """As `count_all`, but 0 for what only one customer bought."""
    counts = count_all(indexes, kind, itemsets)
    if has_customers:
        shared_counts(indexes, itemsets, counts)
    return counts


@bare_kernel
def _is_better(count: int, of: int, rule: Array, is_long: bool, baskets: int, plan: Plan) -> bool:
    """Whether `count` of `of` baskets meets the plan, and beats the RULE cited so far."""
    lead, by_chance = count * rule["of"] - rule["count"] * of, of * rule["item_count"]
    is_longer = is_long and rule["second"] < 0 and not plan.sort
    return bool(
        (is_longer or lead > 0 or (lead == 0 and count > rule["count"]))
        and count * baskets > by_chance
        and (not plan.min_lift or count * baskets / by_chance >= plan.min_lift)
        and (not plan.min_confidence or count / of >= plan.min_confidence)
    )
