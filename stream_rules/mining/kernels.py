"""The search for frequent itemsets, one partition at a time.

Items are ranks here, 0 being the commonest. An item's partition holds the itemsets whose rarest
item it is, so it needs only the commoner items of that item's baskets. Pairs are tallied in a
dense scratch row. Longer itemsets are counted on a matrix of bits, with a column per item and a
row per 64 baskets; each step deeper keeps only the frequent columns and the rows that are not 0.

Indices are cast to unsigned where it matters: that spares numba's check for negative ones, which
keeps loops from being vectorised.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from stream_rules.base.arrays import Array
from stream_rules.base.jit import count_bits, kernel, prefetch
from stream_rules.mining.lines import Lines
from stream_rules.mining.records import Records

_PREFETCH_DISTANCE = 12
_TALLY_STEP_COST = 12  # in steps over the matrix, which run several at a time


class Quota(NamedTuple):
    """Minimum counts that rise whenever more itemsets meet them than the budget allows.

    There is one pool for itemsets of all lengths, or one for pairs and one for longer itemsets.
    """

    minimums: Array  # int64 by pool
    room: Array  # int64 by pool; the budget less the itemsets known to meet the minimum
    histogram: Array  # int64 [pool, count]; the itemsets known, right from the minimum upwards
    fixed: bool  # the search stops, with its room below 0, rather than raise a minimum


class Scratch(NamedTuple):
    """One thread's working memory. All but `tallies`, which stays 0, may hold anything."""

    tallies: Array  # uint32 by rank
    picked: Array  # uint32; the items that were just found frequent
    column_of: Array  # uint32 by rank
    sums: Array  # int64 by column
    local_rows: Array  # uint32; the partition's baskets as columns
    local_starts: Array  # uint32; where each begins
    local_places: Array  # uint32; the starts of those that hold one column
    live_rows: Array  # uint32; the rows of a matrix in which one column is not 0
    columns: Array  # uint32 [depth, column]; ranks
    counts: Array  # uint32 [depth, column]
    matrices: Array  # uint64 [depth, cell]
    frames: Array  # int64 [depth]: the matrix's width and height, and the column reached


@kernel
def search(
    first: int, last: int, max_length: int, lines: Lines, quota: Quota, work: Scratch, out: Records
) -> int:
    """Walk the partitions `first:last`, and return the number of records.

    If that is more than `out` holds, only the quota is right. Commoner items come first, so an
    itemset comes after its subsets, and the quota stops the walk before log2(budget) + 4 items.
    """
    minimums, room, histogram, fixed = quota
    picked, sums, columns, counts = work.picked, work.sums, work.columns, work.counts
    matrices, frames, live_rows = work.matrices, work.frames, work.live_rows
    longer = len(minimums) - 1
    size = live = local_size = np.int64(0)  # a literal would compile each helper twice
    item, depth = first - 1, -1
    while True:
        # Find the frequent extensions of the next itemset, which ends in `rank`.
        if depth < 0:
            item += 1
            if item == last or lines.starts[item + 1] - lines.starts[item] < minimums[0]:
                return size
            rank, pool = item, 0
            places = lines.places[lines.starts[item] : lines.starts[item + 1]]
            found = _tally(lines.ranks, places, item, minimums[0], work.tallies, picked, counts[0])
            for place in range(found):
                columns[0, place] = picked[place]
        else:
            frames[depth, 2] += 1
            width, height, column = frames[depth, 0], frames[depth, 1], frames[depth, 2]
            if column >= width:
                depth -= 1
                continue
            count, minimum = counts[depth, column], minimums[longer]
            if count < minimum:
                continue
            rank, pool = np.int64(columns[depth, column]), longer
            live = np.int64(0)
            for row in range(height):
                live_rows[uint64(live)] = row
                live += matrices[depth, uint64(row * width + column)] != 0
            baskets = lines.starts[item + 1] - lines.starts[item]
            if depth == 0 and _TALLY_STEP_COST * count * (local_size / baskets + 4) < (
                (live + 2) * column
            ):
                found = _extend_sparse(width, column, live, minimum, work)
            else:
                found = _extend_dense(
                    matrices[depth],
                    width,
                    column,
                    live_rows,
                    live,
                    minimum,
                    sums,
                    picked,
                    counts[depth + 1],
                )
            for place in range(found):
                columns[depth + 1, place] = columns[depth, picked[place]]
        if found == 0:
            continue

        child = depth + 1
        if size + 1 + found <= len(out.counts):
            out.lengths[size], out.ranks[size], out.counts[size] = child + 1, rank, 0
            for place in range(found):
                record = uint64(size + 1 + place)
                out.lengths[record] = child + 2
                out.ranks[record] = columns[child, place]
                out.counts[record] = counts[child, place]
            if child == 0 and len(out.weights):
                _weigh(lines, item, found, work, out.weights[size + 1 :])
        size += 1 + found

        for place in range(found):
            histogram[pool, counts[child, place]] += 1
        room[pool] -= found
        if fixed and room[pool] < 0:
            return size
        for raised in range(pool, longer + 1):
            while room[raised] < 0 or minimums[raised] < minimums[0]:
                room[raised] += histogram[raised, minimums[raised]]
                minimums[raised] += 1

        if found < 2 or child + 3 > max_length:
            continue
        if child == 0:
            local_size = _project(lines, item, found, minimums[longer], work)
        else:
            width, column = frames[depth, 0], frames[depth, 2]
            for place in range(live):
                start = live_rows[place] * width
                mask = matrices[depth, uint64(start + column)]
                for kept in range(found):
                    word = matrices[depth, uint64(start + picked[kept])]
                    matrices[child, uint64(place * found + kept)] = word & mask
            frames[child, 0], frames[child, 1] = found, live
        frames[child, 2] = 0
        depth = child


@kernel
def _tally(
    rows: Array,
    places: Array,
    stop: int,
    minimum: int,
    tallies: Array,
    picked: Array,
    counts: Array,
) -> int:
    """Count what comes before `stop` in the rows at `places`; pick the frequent, ascending."""
    touched = 0
    for basket in range(len(places)):
        if basket + _PREFETCH_DISTANCE < len(places):
            prefetch(rows, places[basket + _PREFETCH_DISTANCE])
        line = uint64(places[basket])
        while rows[line] != stop:
            other = rows[line]
            picked[uint64(touched)] = other
            touched += tallies[other] == 0
            tallies[other] += 1
            line += uint64(1)
    found = 0
    if 8 * touched > stop:  # reading the whole row is cheaper than sorting
        for each in range(stop):
            picked[uint64(found)], counts[uint64(found)] = each, tallies[each]
            found += tallies[each] >= minimum
            tallies[each] = 0
        return found
    for place in range(touched):
        candidate = picked[place]
        frequent = tallies[candidate] >= minimum
        picked[uint64(found)] = candidate
        tallies[candidate] *= frequent
        found += frequent
    gap = found
    while gap > 1:  # Shell sort
        gap = gap // 3 + 1 if gap > 8 else 1
        for place in range(gap, found):
            moving, hole = picked[place], place
            while hole >= gap and picked[uint64(hole - gap)] > moving:
                picked[uint64(hole)] = picked[uint64(hole - gap)]
                hole -= gap
            picked[uint64(hole)] = moving
    for place in range(found):
        counts[place] = tallies[picked[place]]
        tallies[picked[place]] = 0
    return found


@kernel
def _weigh(lines: Lines, item: int, found: int, work: Scratch, weights: Array) -> None:
    """The weights of the pairs of `item` with the picked items."""
    sums = work.sums
    for place in range(found):
        sums[work.picked[place]] = 0
    for basket in range(lines.starts[item], lines.starts[item + 1]):
        line, weight = uint64(lines.places[basket]), lines.weights[basket]
        while lines.ranks[line] != item:
            other = lines.ranks[line]
            sums[other] += weight
            line += uint64(1)
    for place in range(found):
        weights[place] = sums[work.picked[place]]


@kernel
def _project(lines: Lines, item: int, found: int, minimum: int, work: Scratch) -> int:
    """Lay the item's baskets out as the first matrix and as local rows; return the rows' size."""
    columns, counts, matrix = work.columns[0], work.counts[0], work.matrices[0]
    kept, column_of, local_rows = work.tallies, work.column_of, work.local_rows
    width = 0
    for place in range(found):
        if counts[place] >= minimum:
            columns[width], counts[width] = columns[place], counts[place]
            column_of[columns[width]] = width
            kept[columns[width]] = 1
            width += 1
    baskets = size = 0
    for basket in range(lines.starts[item], lines.starts[item + 1] if width > 1 else 0):
        line, start = uint64(lines.places[uint64(basket)]), size
        while lines.ranks[line] != item:
            other = lines.ranks[line]
            local_rows[uint64(size)] = column_of[other]
            size += np.int64(kept[other])
            line += uint64(1)
        work.local_starts[uint64(baskets)] = start
        useful = size - start > 1  # else the basket is in no triple
        baskets += useful
        size = size if useful else start
    work.local_starts[baskets] = size
    for place in range(width):
        kept[columns[place]] = 0

    height = (baskets + 63) >> 6
    for cell in range(width * height):
        matrix[cell] = 0
    for basket in range(baskets):
        row, bit = uint64((basket >> 6) * width), uint64(1) << uint64(basket & 63)
        for line in range(work.local_starts[basket], work.local_starts[basket + 1]):
            matrix[row + local_rows[uint64(line)]] |= bit
    work.frames[0, 0], work.frames[0, 1] = width, height
    return size


@kernel
def _extend_dense(
    matrix: Array,
    width: int,
    column: int,
    live_rows: Array,
    live: int,
    minimum: int,
    sums: Array,
    picked: Array,
    counts: Array,
) -> int:
    """Pick the columns before `column` that share `minimum` bits with it."""
    for other in range(column):
        sums[other] = 0
    for place in range(live):
        start = uint64(live_rows[place] * width)
        mask = matrix[start + uint64(column)]
        for other in range(column):
            sums[other] += count_bits(matrix[start + uint64(other)] & mask)
    found = 0
    for other in range(column):
        picked[uint64(found)], counts[uint64(found)] = other, sums[other]
        found += sums[other] >= minimum
    return found


@kernel
def _extend_sparse(width: int, column: int, live: int, minimum: int, work: Scratch) -> int:
    """As `_extend_dense` on the first matrix, by reading the few baskets that hold the column."""
    size = 0
    for place in range(live):
        row = work.live_rows[place]
        bits = work.matrices[0, row * width + column]
        while bits:
            rest = bits & (bits - uint64(1))
            basket = 64 * row + count_bits((bits ^ rest) - uint64(1))
            work.local_places[size] = work.local_starts[basket]
            size, bits = size + 1, rest
    places = work.local_places[:size]
    return _tally(
        work.local_rows, places, column, minimum, work.tallies, work.picked, work.counts[1]
    )
