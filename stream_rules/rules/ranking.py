"""The score that orders recommendations. docs/ranking.md explains it.

Each cart item votes for its partners. All of it is one call, since at this scale passing the arrays
costs as much as the work.
"""

import math

import numpy as np

from stream_rules.base.arrays import Array
from stream_rules.base.instructions import int64, prefetch
from stream_rules.base.jit import kernel
from stream_rules.mining.counts import UNIT, Counts

DISCOUNT = 0.7  # taken off each pair's count: most pairs seen twice are luck
DAMPING = 10.0  # added to an item's mass, so that a rare item's few baskets say less
SHRINK = 5  # added to an item's count, likewise
VOTER_POWER = 0.9  # a vote is divided by this power of the voter's damped mass
OVERLAP = 3.0  # how much cart items that go together share one voice
FOCUS, FOCUS_SCALE = 0.14, 7.0  # how much a larger cart favours partners that depend on the voter
PRIOR = 0.75  # what an item's popularity counts for, beside the votes
RELAYS, RELAY_WEIGHT = 5, 2.0  # with fill, the best partners vote in their turn

REACH = 64  # the partners that an item votes for, unless the list would then be short
# Those are chosen with this share of chance forgiven, so that mild rules to best sellers stay.
LENIENCE = 0.4
ALL = 2**31
UNKNOWN = -1  # the count of a pair that is beyond reach

_PARTNER, _COUNT, _STRENGTH, _DEPENDENCE = range(4)  # the columns of a vote; float64 is exact
# Each item that a lookup meets has an entry, the cart's items first. These are its columns.
_ITEM, _IS_OTHER, _HAS_RULE, _DIRECT, _RELAYED, _PLACE = range(6)
_NONE, _NON_RULES, _RULES = range(3)  # which of a voter's partners have no vote
_CACHED_ITEMS = 4096
_PREFETCHED = 256  # an item's first rows lie scattered among those of lower codes

Pairs = tuple[Array, Array, Array, Array, Array, Array, Array, Array, Array, Array]
Totals = tuple[Array, Array, int, int, int]  # item counts and masses, baskets, all mass, UNIT
Cache = tuple[Array, Array]
Plan = tuple[int, int, bool, bool, bool]


def pairs_of(counts: Counts) -> Pairs:
    base, recent = (
        (table.items, table.counts, table.weights, *table.containing)
        for table in (counts.level(2).base, counts.level(2).recent)
    )
    return (*base, *recent)


def totals_of(counts: Counts) -> Totals:
    masses = counts.item_masses
    return counts.item_counts, masses, counts.baskets, max(int(masses.sum()), 1), UNIT


def new_cache() -> Cache:
    """For one generation and one thread: the votes of items with more partners than `REACH`.

    A slot has its item's code plus one, its number of votes and what is left out; and the votes.
    """
    return np.zeros((_CACHED_ITEMS, 3), np.int64), np.empty((_CACHED_ITEMS, REACH, 4))


@kernel
def best_items(
    cart: Array,
    others: Array,
    plan: Plan,
    pairs: Pairs,
    totals: Totals,
    cache: Cache,
) -> tuple[Array, Array, Array, bool, bool]:
    """The best items and their ties, in no order.

    `plan` is: how many are wanted; the reach, `REACH` or `ALL`; whether to fill, which makes
    candidates of `others`; whether only `others` are allowed; and whether the cart's items are.

    Returns the items and their scores; the counts of the cart's items and then of those, each with
    every item of the cart; whether the cart has any rule; and whether `ALL` might find more rules.
    """
    wanted, reach, fill, only_others, cart_too = plan
    _, masses, _, all_mass, unit = totals
    size, room = len(cart), RELAYS * REACH if fill else 0
    for item in cart:
        room += min(reach, _degree(item, pairs[3]) + _degree(item, pairs[8]))
    votes, ends, left_out = (
        np.empty((room, 4)),
        np.empty(size + 1, np.int64),
        np.empty(size, np.int64),
    )
    ends[0], cart_mass = 0, DAMPING
    for voter in range(size):
        item = cart[voter]
        ends[voter + 1], left_out[voter] = _vote(
            item, reach, votes, ends[voter], pairs, totals, cache
        )
        cart_mass += masses[item] / unit

    room = min(room + size + len(others), len(masses))
    entries, slots = np.empty((room, 6)), 16
    while slots < 2 * room:
        slots *= 2
    table, total = np.empty(slots, np.int64), int64(0)
    for slot in range(slots):
        table[slot] = -1
    for item in cart:
        _, total = _enter(item, table, entries, total)
    for item in others:
        entry, total = _enter(item, table, entries, total)
        entries[entry, _IS_OTHER] = True
    total, has_rules, has_more = _add_up(cart, votes, ends, left_out, table, entries, total, totals)

    scores = np.empty(room)
    if fill:
        for entry in range(total):
            scores[entry] = np.float32(entries[entry, _DIRECT]) if entry >= size else 0.0
        bar = max(_cutoff(scores, total, int64(RELAYS + 1)), 0.0)
        for relay in range(size, total):
            if scores[relay] > bar:
                item = int(entries[relay, _ITEM])
                end, _ = _vote(item, int64(REACH), votes, ends[size], pairs, totals, cache)
                for vote in range(ends[size], end):
                    if votes[vote, _STRENGTH]:
                        entry, total = _enter(int(votes[vote, _PARTNER]), table, entries, total)
                        entries[entry, _RELAYED] += scores[relay] * votes[vote, _STRENGTH]

    for entry in range(total):
        scores[entry] = -1.0
        is_allowed = (entry >= size or cart_too) and (entries[entry, _IS_OTHER] or not only_others)
        fills = fill and (entries[entry, _IS_OTHER] or entries[entry, _RELAYED])
        if is_allowed and (entries[entry, _HAS_RULE] or fills or (reach == ALL and size > 1)):
            share = masses[int(entries[entry, _ITEM])] / all_mass
            relayed = RELAY_WEIGHT * math.sqrt(entries[entry, _RELAYED] / cart_mass)
            score = PRIOR * share + entries[entry, _DIRECT] + relayed
            root = math.sqrt(math.sqrt(math.sqrt(math.sqrt(share))))
            # Single precision hides the order of the additions, which follows the item codes.
            scores[entry] = np.float32(score / root) if share else 0.0
    cutoff = max(_cutoff(scores, total, wanted), 0.0)
    items, best_scores, together = _chosen(scores, cutoff, entries, total, votes, ends, left_out)
    return items, best_scores, together, has_rules, has_more


@kernel
def _add_up(
    cart: Array,
    votes: Array,
    ends: Array,
    left_out: Array,
    table: Array,
    entries: Array,
    total: int,
    totals: Totals,
) -> tuple[int, bool, bool]:
    """Add the cart's votes to the entries. Each vote's partner is replaced by its entry."""
    item_counts, baskets, size = totals[0], totals[2], len(cart)
    focus, has_rules, has_more = FOCUS * math.log(max(size, 1)), False, False
    for voter in range(size):
        count, overlap = item_counts[cart[voter]], 0.0
        for vote in range(ends[voter], ends[voter + 1]):
            partner, both = int(votes[vote, _PARTNER]), int(votes[vote, _COUNT])
            entry, total = _enter(partner, table, entries, total)
            votes[vote, _PARTNER] = entry
            if both * baskets > count * item_counts[partner]:
                entries[entry, _HAS_RULE] = has_rules = True
                if entry < size:
                    overlap += both * both / ((count + SHRINK) * (item_counts[partner] + SHRINK))
            has_more |= entry < size  # two items may have a rule that neither has alone
        voice = 1 / (1 + OVERLAP * overlap)
        for vote in range(ends[voter], ends[voter + 1]):
            if votes[vote, _STRENGTH]:
                tilt = votes[vote, _DEPENDENCE] ** focus if size > 1 else 1.0
                entries[int(votes[vote, _PARTNER]), _DIRECT] += (
                    voice * tilt * votes[vote, _STRENGTH]
                )
        has_rules |= left_out[voter] == _RULES
        has_more |= left_out[voter] == _RULES or (left_out[voter] == _NON_RULES and size > 1)
    return total, has_rules, has_more


@kernel
def _chosen(
    scores: Array,
    cutoff: float,
    entries: Array,
    total: int,
    votes: Array,
    ends: Array,
    left_out: Array,
) -> tuple[Array, Array, Array]:
    """The items that reach the cutoff, their scores, and the pair counts that the votes tell."""
    size, chosen = len(left_out), 0
    for entry in range(total):
        entries[entry, _PLACE] = chosen if scores[entry] >= cutoff else -1
        chosen += scores[entry] >= cutoff
    items, best_scores = np.empty(chosen, np.int64), np.empty(chosen)
    for entry in range(total):
        place = int(entries[entry, _PLACE])
        if place >= 0:
            items[place], best_scores[place] = entries[entry, _ITEM], scores[entry]
    together = np.empty((size + chosen, size), np.int64)
    for row in range(size + chosen):
        for voter in range(size):
            is_unknown = left_out[voter] != _NONE and (row >= size or left_out[row] != _NONE)
            together[row, voter] = UNKNOWN if is_unknown else 0
    for voter in range(size):
        for vote in range(ends[voter], ends[voter + 1]):
            entry, both = int(votes[vote, _PARTNER]), votes[vote, _COUNT]
            if entry < size:
                together[entry, voter] = together[voter, entry] = both
            if entries[entry, _PLACE] >= 0:
                together[size + int(entries[entry, _PLACE]), voter] = both
    return items, best_scores, together


@kernel
def _vote(
    item: int, reach: int, votes: Array, start: int, pairs: Pairs, totals: Totals, cache: Cache
) -> tuple[int, int]:
    """Write the item's votes from `start`. Returns their end, and which partners are left out."""
    item_counts, masses, baskets, all_mass, unit = totals
    heads, cached = cache
    slot = item % len(heads)
    if reach == REACH and heads[slot, 0] == item + 1:
        for vote in range(heads[slot, 1]):
            for column in range(4):
                votes[start + vote, column] = cached[slot, vote, column]
        return start + heads[slot, 1], heads[slot, 2]

    claims, found, floor = _strongest(item, reach, pairs, totals)
    end, scale = start, (masses[item] / unit + DAMPING) ** -VOTER_POWER
    for place in range(len(found)):
        if claims[place] > floor:
            partner, count = found[place] >> 32, found[place] & 0xFFFFFFFF
            votes[end, _PARTNER], votes[end, _COUNT] = partner, count
            votes[end, _STRENGTH] = votes[end, _DEPENDENCE] = 0.0
            excess = claims[place] - LENIENCE * masses[item] / all_mass * masses[partner]
            if excess > 0 and count * baskets > item_counts[item] * item_counts[partner]:
                root = math.sqrt(excess / unit)
                votes[end, _STRENGTH] = root * math.sqrt(root) * scale
                votes[end, _DEPENDENCE] = FOCUS_SCALE * count / (item_counts[partner] + SHRINK)
            end += 1
    if len(found) <= reach:
        return end, _NONE
    left_out = _RULES if floor > -np.inf else _NON_RULES
    if heads[slot, 0] and item_counts[heads[slot, 0] - 1] > item_counts[item]:
        return end, left_out  # the commoner item is asked for more often, and costs more
    heads[slot, 0], heads[slot, 1], heads[slot, 2] = item + 1, end - start, left_out
    for vote in range(end - start):
        for column in range(4):
            cached[slot, vote, column] = votes[start + vote, column]
    return end, left_out


@kernel
def _strongest(item: int, reach: int, pairs: Pairs, totals: Totals) -> tuple[Array, Array, float]:
    """Partners' claims to a place, `partner << 32 | count` for each, and the claim to beat.

    Of more rows than `reach`, only rules are kept, in a heap whose lowest is the first too many.
    No claim is above its weight, so most of a best seller's rows are passed over after one read.
    In both layers an item's rows ascend by partner, so one walk in step finds what is overridden.
    """
    item_counts, masses, baskets, all_mass, _ = totals
    items, counts, weights, offsets, rows = pairs[:5]
    new_items, new_counts, new_weights, new_offsets, new_rows = pairs[5:]
    old_total, new_total = _degree(item, offsets), _degree(item, new_offsets)
    first, new = offsets[item] if old_total else 0, new_offsets[item] if new_total else 0
    new_first, new_end = new, new + new_total
    room = min(old_total + new_total, reach + 1)
    claims, found = np.empty(room), np.empty(room, np.int64)
    for place in range(room):
        claims[place] = -np.inf
    size, floor, flat_items = 0, -np.inf, items.reshape(-1)
    share = (1 - LENIENCE) * masses[item] / all_mass
    for row in rows[first : first + min(old_total, _PREFETCHED)]:
        prefetch(weights, row)
        prefetch(counts, row)
        prefetch(flat_items, 2 * row)
    for step in range(old_total + new_total):
        if step < old_total:
            row = rows[first + step]
            weight = weights[row]
            if weight <= floor:
                continue
            count, partner = counts[row], items[row, 0] + items[row, 1] - item
        else:
            row = new_rows[new_first + step - old_total]
            weight, count = new_weights[row], new_counts[row]
            if weight <= floor or not count:
                continue
            partner = new_items[row, 0] + new_items[row, 1] - item
        claim = weight * (1 - DISCOUNT / count) - share * masses[partner]
        if room > reach and (
            claim <= floor or count * baskets <= item_counts[item] * item_counts[partner]
        ):
            continue
        newer = -1
        while step < old_total and new < new_end:
            newer = new_items[new_rows[new], 0] + new_items[new_rows[new], 1] - item
            if newer >= partner:
                break
            new += 1
        if newer == partner:
            continue
        if room > reach:
            floor = _push(claims, found, claim, partner << 32 | count)
        else:
            claims[size], found[size] = claim, partner << 32 | count
            size += 1
    return claims, found, floor


@kernel
def _degree(item: int, offsets: Array) -> int:
    return offsets[item + 1] - offsets[item] if item + 1 < len(offsets) else 0


@kernel
def _enter(item: int, table: Array, entries: Array, total: int) -> tuple[int, int]:
    """The item's entry, made if the hash table has none, and how many entries there now are."""
    slot = (item * 0x9E3779B1 >> 12) & (len(table) - 1)
    while table[slot] >= 0 and entries[table[slot], _ITEM] != item:
        slot = (slot + 1) & (len(table) - 1)
    if table[slot] < 0:
        for column in range(6):
            entries[total, column] = 0
        table[slot], entries[total, _ITEM] = total, item
        total += 1
    return table[slot], total


@kernel
def _cutoff(values: Array, size: int, wanted: int) -> float:
    """The lowest of the `wanted` highest among the first `size` values, if there are so many."""
    floor = -np.inf
    if size >= wanted:
        heap, places = np.empty(wanted), np.empty(wanted, np.int64)
        for place in range(wanted):
            heap[place] = floor
        for place in range(size):
            if values[place] > floor:
                floor = _push(heap, places, values[place], place)
    return floor


@kernel
def _push(heap: Array, payloads: Array, value: float, payload: int) -> float:
    """Put `value` in place of the heap's lowest, and return the lowest that is left."""
    place = 0
    while 2 * place + 1 < len(heap):
        child = 2 * place + 1
        child += child + 1 < len(heap) and heap[child + 1] < heap[child]
        if heap[child] >= value:
            break
        heap[place], payloads[place], place = heap[child], payloads[child], child
    heap[place], payloads[place] = value, payload
    return heap[0]  # type: ignore[no-any-return]
