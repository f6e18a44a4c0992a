"""A lookup's stages in one kernel: candidates, evidence, score, filter and explain.

Each call from Python costs several microseconds, which is why the stages are composed here.
"""

from functools import cache
from typing import Any

import numpy as np

from stream_rules.base.arrays import Array
from stream_rules.base.instructions import int64
from stream_rules.base.jit import Kernel, bare_kernel, kernel
from stream_rules.recommend.candidates import Plan, Question, find_candidates, partners_of_cart
from stream_rules.recommend.context import UNKNOWN, Context, may_have_triples
from stream_rules.recommend.evidence import Evidence, crowding
from stream_rules.recommend.explain import explain, measures, pair_measures
from stream_rules.recommend.heap import sift_down
from stream_rules.recommend.neighbours import REACH, find_neighbours
from stream_rules.recommend.score import SHORTLIST, promotion, score_of
from stream_rules.recommend.weights import RULES

# Score, confidence, lift, item, the antecedent's two codes or -1, and then `count` of `of` baskets:
# the antecedent's or, if its first code is -1, the customer's.
Row = tuple[float, float, float, int, int, int, int, int]
# The rows; whether no two need sorting; the lowest score met; whether a wider reach may add any.
Ranked = tuple[list[Row], bool, float, bool]

_MOST_AT_ONCE = 256  # candidates to explain, which takes memory for each with each cart item


@cache
def pipeline_of(kinds: tuple[Evidence, ...]) -> Kernel[..., Ranked]:
    """The kernel that ranks by these kinds of evidence, and leaves that evidence in the context."""
    gather = _all_of(kinds)

    @bare_kernel
    def rank(
        box: Any,
        cart: Array,
        listed: Array,
        barred: Array,
        offsets: Array,
        bought: Array,
        asked: tuple[Any, ...],
    ) -> Ranked:
        """Takes a `boxed` context, three int64 arrays of codes, the arrays of the customer's
        `Baskets`, and a `Plan` as a plain tuple.
        """
        context, plan = box[0], Plan(*asked)
        partners, spans = partners_of_cart(context, cart, plan.reach)
        question = Question(len(cart), partners, spans, offsets, bought, plan)
        total = gather(context, question, find_candidates(context, question, cart, listed))
        return _best_rows(context, question, total, cart, listed, barred)

    return rank


def _all_of(kinds: tuple[Evidence, ...]) -> Evidence:
    """A kernel that calls each kind in turn. Numba cannot loop over kernels, so they are nested."""
    first, *others = kinds
    if not others:
        return first
    rest = _all_of(tuple(others))

    @bare_kernel
    def gather(context: Context, question: Question, total: int) -> int:
        return rest(context, question, first(context, question, total))

    return gather


@bare_kernel
def _best_rows(
    context: Context, question: Question, total: int, cart: Array, listed: Array, barred: Array
) -> Ranked:
    """Score the `total` candidates. Then explain and filter the best, until `limit` are sure to be
    shown or none is left.
    """
    plan, baskets = question.plan, len(question.offsets) - 1
    items, found, evidence = context.items, context.candidates, context.evidence
    for item in listed:
        items[item]["is_listed"] = True
    for item in barred:
        items[item]["is_barred"] = True
    # Barred items compete too, so that a bar changes no other item's score.
    weights, scores = context.weights[int64(baskets > 0)], np.empty(total)
    keys, places, size = np.empty(total), np.empty(total, np.int64), int64(0)
    by_pairs = pair_measures(context, question, cart, total) if plan.sort else scores
    for place in range(0 if plan.cart_too else len(cart), total):
        record = items[found[place]]
        if record["is_supported"] and (record["is_listed"] or not plan.only_listed):
            scores[place] = score_of(evidence, place, weights)
            keys[size], places[size] = -(by_pairs if plan.sort else scores)[place], place
            size += 1
    cited = cart[: len(cart) if plan.cites else 0]
    sorts_by_triples = plan.sort > 0 and may_have_triples(context, len(cart))
    for start in range(0, size if sorts_by_triples else 0, _MOST_AT_ONCE):
        end = min(start + _MOST_AT_ONCE, size)
        for at, rule in enumerate(explain(context, cited, places[start:end], plan)):
            keys[start + at] = -measures(rule, context.totals.baskets)[plan.sort - 1]
    for at in range(size // 2 - 1, -1, -1):
        sift_down(keys, places, at, size)

    # A variant that is still counted by itself is not sure: its product may be shown already.
    rows = []
    sure, lowest, is_ordered = 0, np.inf, not plan.sort
    promotes = corrects = plan.reach == REACH and len(cart) > 1
    while size and sure < plan.limit:
        end, wanted = size, SHORTLIST if promotes else min(plan.limit - sure, _MOST_AT_ONCE)
        size = _take_best(context, weights, scores, keys, places, size, wanted, corrects)
        taken = places[size:end]
        explained = explain(context, cited, taken, plan)
        for at in range(len(taken) - 1, -1, -1):
            item, score, rule = found[taken[at]], scores[taken[at]], explained[at]
            record = items[item]
            if not (rule["count"] or record["times"] or plan.fill):
                continue
            score *= promotion(rule) if promotes else 1.0
            is_ordered, lowest = is_ordered and score < lowest, min(score, lowest)
            if record["times"]:
                rule["first"], rule["count"], rule["of"] = -1, record["times"], baskets
            is_owned = record["times"] > 0 and not plan.offers_again
            if record["is_barred"] or record["is_withheld"] or is_owned:
                continue
            confidence, lift = measures(rule, context.totals.baskets)
            first, second, count, of = rule["first"], rule["second"], rule["count"], rule["of"]
            rows.append((score, confidence, lift, item, first, second, count, of))
            sure += not record["is_variant"]
        promotes = False
    has_more = plan.fill or len(cart) > 1
    for item in cart:
        has_more |= items[item]["has_others"]
    return rows, is_ordered, lowest, has_more


@kernel
def _take_best(
    context: Context,
    weights: Array,
    scores: Array,
    keys: Array,
    places: Array,
    size: int,
    wanted: int,
    corrects: bool,
) -> int:
    """Move a heap's best `wanted`, and any that tie with the last, behind it. The best is last.

    The heap is the first `size` of `keys` and `places`, and its new size is returned. `scores` are
    by place. If it `corrects`, a candidate that comes to the top first has its crowding taken off.
    """
    enough, last = size - wanted, 0.0
    while size and (size > enough or keys[0] == last):
        place = places[0]
        is_crowded = corrects and context.items[context.candidates[place]]["present"] > 0
        if is_crowded and context.evidence[place, RULES]:
            if context.states[context.candidates[place]] == UNKNOWN:
                find_neighbours(context, context.candidates[place])
            crowding(context, place)
            scores[place] = score_of(context.evidence, place, weights)
            keys[0] = -scores[place]
        else:
            size -= 1
            last, keys[0], places[0], places[size] = keys[0], keys[size], places[size], place
        sift_down(keys, places, int64(0), size)
    return size
