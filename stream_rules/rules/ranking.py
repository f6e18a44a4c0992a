"""The score that orders recommendations. docs/ranking.md explains it.

Each cart item votes for its partners. Votes and scores are rows of float64, which holds codes and
counts exactly, so that a cart's votes join in one call and reach Python in one more.
"""

import numpy as np

from stream_rules.base.arrays import Array
from stream_rules.base.jit import kernel
from stream_rules.mining.counts import UNIT, Level

DISCOUNT = 0.7  # taken off each pair's count: most pairs seen twice are luck
DAMPING = 15.0  # added to an item's mass, so that a rare item's few baskets say less
PRIOR = 0.75  # what an item's popularity counts for, beside the votes
NOVELTY = 0.1  # the power of its popularity by which an item's score is divided

ITEM, GAIN, VOTER = range(3)  # the columns of a vote
NOBODY = -1  # the voter for best sellers

Layer = tuple[Array, Array, Array, Array, Array]
Totals = tuple[Array, Array, int, int, int]  # item counts and masses, baskets, all mass, UNIT


def layers_of(level: Level) -> tuple[Layer, Layer]:
    """A level of pairs as `votes_of` takes it."""
    base, recent = (
        (table.items, table.counts, table.weights, *table.containing)
        for table in (level.base, level.recent)
    )
    return base, recent


def totals_of(item_counts: Array, item_masses: Array, baskets: int) -> Totals:
    return item_counts, item_masses, baskets, max(int(item_masses.sum()), 1), UNIT


@kernel
def votes_of(item: int, reach: int, base: Layer, recent: Layer, totals: Totals) -> Array:
    """The item's votes for its `reach` best partners, and for any that tie with the last.

    In both layers an item's rows ascend by partner, so one walk in step overlays them.
    """
    item_counts, masses, baskets, all_mass, unit = totals
    old_items, old_counts, old_weights, old_offsets, old_rows = base
    new_items, new_counts, new_weights, new_offsets, new_rows = recent
    old = old_end = new = new_end = 0
    if item + 1 < len(old_offsets):
        old, old_end = old_offsets[item], old_offsets[item + 1]
    if item + 1 < len(new_offsets):
        new, new_end = new_offsets[item], new_offsets[item + 1]
    votes = np.empty((old_end - old + new_end - new, 3))
    size, past_all = 0, len(masses)
    mass_share, scale = masses[item] / all_mass, 1 / (masses[item] + DAMPING * unit)
    while old < old_end or new < new_end:
        partner = newer = past_all
        if old < old_end:
            partner = old_items[old_rows[old], 0] + old_items[old_rows[old], 1] - item
        if new < new_end:
            newer = new_items[new_rows[new], 0] + new_items[new_rows[new], 1] - item
        if new < new_end and (old == old_end or newer <= partner):
            count, weight = new_counts[new_rows[new]], new_weights[new_rows[new]]
            old += old < old_end and newer == partner
            new += 1
            partner = newer
        else:
            count, weight = old_counts[old_rows[old]], old_weights[old_rows[old]]
            old += 1
        if count > 0 and count * baskets > item_counts[item] * item_counts[partner]:
            votes[size, VOTER], votes[size, ITEM] = item, partner
            gain = (weight * (1 - DISCOUNT / count) - mass_share * masses[partner]) * scale
            votes[size, GAIN] = max(gain, 0.0)
            size += 1
    return _best(votes, size, reach)


@kernel
def scores_of(votes: Array, voters: Array, wanted: int, totals: Totals) -> Array:
    """The `wanted` best items and their ties, in no order, as votes whose GAIN is the score.

    Votes come voter by voter, in the order of `voters`.
    """
    _, masses, _, all_mass, _ = totals
    slots = 16
    while slots < 2 * (len(votes) + len(voters)):
        slots *= 2
    places = np.empty(slots, np.int32)  # a hash table from an item to its row of `sums`
    for slot in range(slots):
        places[slot] = -1
    sums = np.empty((len(votes), 3))
    size = 0
    for vote in range(len(votes)):
        item = int(votes[vote, ITEM])
        slot = (item * 0x9E3779B1 >> 12) & (slots - 1)
        while places[slot] >= 0 and sums[places[slot], ITEM] != item:
            slot = (slot + 1) & (slots - 1)
        row = places[slot]
        if row < 0:
            row = places[slot] = size
            sums[row, VOTER], sums[row, ITEM], sums[row, GAIN] = NOBODY, item, 0
            size += 1
        sums[row, GAIN] += votes[vote, GAIN]
    for row in range(size):
        share = masses[int(sums[row, ITEM])] / all_mass
        sums[row, GAIN] = (PRIOR * share + sums[row, GAIN]) * share**-NOVELTY if share else 0.0
    return _best(sums, size, wanted)


@kernel
def _best(rows: Array, size: int, wanted: int) -> Array:
    """Of the first `size` rows, the `wanted` with the highest GAIN and their ties, as a copy."""
    cutoff = -np.inf
    if size > wanted:
        heap = np.empty(wanted)  # the highest so far, with their lowest on top
        for place in range(wanted):
            heap[place] = -np.inf
        for row in range(size):
            value, place = rows[row, GAIN], 0
            if value > heap[0]:
                while 2 * place + 1 < wanted:
                    child = 2 * place + 1
                    child += child + 1 < wanted and heap[child + 1] < heap[child]
                    if heap[child] >= value:
                        break
                    heap[place], place = heap[child], child
                heap[place] = value
        cutoff = heap[0]
    kept = 0
    for row in range(size):
        kept += rows[row, GAIN] >= cutoff
    best = np.empty((kept, 3))
    kept = 0
    for row in range(size):
        if rows[row, GAIN] >= cutoff:
            for column in range(3):
                best[kept, column] = rows[row, column]
            kept += 1
    return best
