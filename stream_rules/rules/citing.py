"""The rule that a recommendation cites, and what one from two items adds to its score."""

import math

import numpy as np

from stream_rules.base.arrays import Array
from stream_rules.base.instructions import boolean, int64, prefetch
from stream_rules.base.jit import kernel
from stream_rules.mining.counts import Level

# Rows of the citations. SECOND is -1 for a rule with one item on the left; COUNT is 0 for no rule.
ITEM_COUNT, FIRST, SECOND, COUNT, ANTECEDENT_COUNT = range(5)

# Columns of a search: the itemset's first item, its second and last packed, and what it is for.
_HEAD, _REST, _FOUND, _LOW, _HIGH, _ROW, _ONE, _OTHER = range(8)
_BATCH = 64

SHORTLIST = 10  # the best items by their pairs, which rules from two items may reorder
_ERRORS = 3  # standard errors taken off such a rule's count

Searchable = tuple[Array, Array, Array, Array, Array, Array]
Limits = tuple[int, int, float, float, bool]


def searchable(level: Level) -> Searchable:
    """A level of pairs or triples as this file's kernels take it."""
    base, recent = level.base, level.recent
    return recent.items, recent.starts, recent.counts, base.items, base.starts, base.counts


@kernel
def citations(
    cart: Array,
    items: Array,
    together: Array,
    pairs: Searchable,
    triples: Searchable,
    item_counts: Array,
    limits: Limits,
) -> Array:
    """For each item, the most confident rule from one or two cart items that is within `limits`.

    These are: the baskets, a triple's minimum count, the minimum lift and confidence, and whether
    any rule from two items beats those from one. Ties go to the higher count, then by cart order.
    `together` is as `ranking.best_items` returns it; what is unknown there is looked up.
    """
    min_count, prefer_longer, size = limits[1], limits[4], len(cart)
    searches, waiting = np.empty((_BATCH, 8), np.int64), int64(0)
    for row in range(len(together)):
        item = cart[row] if row < size else items[row - size]
        for one in range(min(row, size)):
            if together[row, one] < 0 and item != cart[one]:
                _ask(searches[waiting], item, cart[one], max(item, cart[one]), row, one, one)
                waiting += 1
            is_last = row == len(together) - 1 and one == min(row, size) - 1
            if waiting == _BATCH or (waiting and is_last):
                _search(pairs, searches, waiting)
                for search in searches[:waiting]:
                    together[search[_ROW], search[_ONE]] = search[_FOUND]
                waiting = int64(0)

    cited = np.empty((5, len(items)), np.int64)
    for place in range(len(items)):
        cited[ITEM_COUNT, place] = item_counts[items[place]]
        cited[FIRST, place] = cited[SECOND, place] = -1
        cited[COUNT, place], cited[ANTECEDENT_COUNT, place] = 0, 1
        for one in range(size):
            count, of = together[size + place, one], item_counts[cart[one]]
            if _is_better(count, of, cited, place, boolean(False), limits):
                cited[FIRST, place], cited[COUNT, place] = cart[one], count
                cited[ANTECEDENT_COUNT, place] = of

    places = np.empty(len(items), np.int64)  # of the items that may be in a triple with `one`
    for one in range(size):
        total = 0
        for place in range(len(items)):
            places[total] = place
            total += together[size + place, one] >= min_count
        for other in range(one + 1, size):
            of = together[other, one]
            for place in places[: total if of >= min_count else 0]:
                at_most = min(together[size + place, one], together[size + place, other], of)
                afresh = prefer_longer and cited[SECOND, place] < 0
                if at_most >= min_count and _is_better(at_most, of, cited, place, afresh, limits):
                    _ask(searches[waiting], items[place], cart[one], cart[other], place, one, other)
                    waiting += 1
                    if waiting == _BATCH:
                        _cite_triples(searches, waiting, triples, cart, together, cited, limits)
                        waiting = int64(0)
    _cite_triples(searches, waiting, triples, cart, together, cited, limits)
    return cited


@kernel
def promote(scores: Array, cited: Array, cart: Array, together: Array, item_counts: Array) -> None:
    """Among the best few, raise those whose two-item rule is surely better than any simpler one."""
    unchanged = scores.copy()
    for place in range(len(scores)):
        if cited[SECOND, place] < 0:
            continue
        count, of, simpler = cited[COUNT, place], cited[ANTECEDENT_COUNT, place], 0.0
        for one in range(len(cart)):
            simpler = max(simpler, together[len(cart) + place, one] / item_counts[cart[one]])
        surely = (count - _ERRORS * math.sqrt(count * (1 - count / of) + 1)) / of
        ahead = 0
        for score in unchanged[: len(scores) if surely > simpler else 0]:
            ahead += score > unchanged[place]
        if surely > simpler and ahead < SHORTLIST:
            scores[place] *= surely / simpler


@kernel
def _cite_triples(
    searches: Array,
    total: int,
    triples: Searchable,
    cart: Array,
    together: Array,
    cited: Array,
    limits: Limits,
) -> None:
    _search(triples, searches, total)
    for search in searches[:total]:
        place, count, of = search[_ROW], search[_FOUND], together[search[_OTHER], search[_ONE]]
        if _is_better(count, of, cited, place, limits[4] and cited[SECOND, place] < 0, limits):
            cited[FIRST, place], cited[SECOND, place] = cart[search[_ONE]], cart[search[_OTHER]]
            cited[COUNT, place], cited[ANTECEDENT_COUNT, place] = count, of


@kernel
def _is_better(count: int, of: int, cited: Array, place: int, afresh: bool, limits: Limits) -> bool:
    """Whether a rule is within the limits and, unless `afresh`, beats the one cited so far."""
    baskets, _, min_lift, min_confidence, _ = limits
    lead = count * cited[ANTECEDENT_COUNT, place] - cited[COUNT, place] * of
    by_chance = of * cited[ITEM_COUNT, place]
    return bool(
        (afresh or lead > 0 or (lead == 0 and count > cited[COUNT, place]))
        and count * baskets > by_chance
        and count * baskets / by_chance >= min_lift
        and count / of >= min_confidence
    )


@kernel
def _ask(search: Array, a: int, b: int, c: int, row: int, one: int, other: int) -> None:
    """Set up the search for a triple in any order, or for a pair with its higher item twice."""
    head, last = min(a, b, c), max(a, b, c)
    search[_HEAD], search[_REST], search[_FOUND] = head, (a + b + c - head - last) << 32 | last, -1
    search[_ROW], search[_ONE], search[_OTHER] = row, one, other


@kernel
def _search(level: Searchable, searches: Array, total: int) -> None:
    """Find the counts, or 0. The binary searches take turns, so that their cache misses overlap."""
    for items, starts, counts in (level[:3], level[3:]):
        length, flat = items.shape[1], items.reshape(-1)
        for turn in range(total):
            head = searches[turn, _HEAD]
            is_open = searches[turn, _FOUND] < 0 and head + 1 < len(starts)
            searches[turn, _LOW] = starts[head] if is_open else 0
            searches[turn, _HIGH] = starts[head + 1] if is_open else 0
        searching = True
        while searching:
            searching = False
            for turn in range(total):
                low, high, rest = searches[turn, _LOW], searches[turn, _HIGH], searches[turn, _REST]
                if low < high:
                    middle = (low + high) >> 1
                    met = items[middle, 1] << 32 | items[middle, length - 1]
                    if met == rest:
                        searches[turn, _FOUND] = counts[middle]
                    low, high = middle + 1 if met <= rest else low, middle if met >= rest else high
                    searches[turn, _LOW], searches[turn, _HIGH], searching = low, high, True
                    prefetch(flat, ((low + high) >> 1) * length)
    for turn in range(total):
        searches[turn, _FOUND] = max(searches[turn, _FOUND], 0)
