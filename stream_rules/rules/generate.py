"""Walk the frequent itemsets in small pieces, and split them into rules."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from stream_rules.base.arrays import Array
from stream_rules.base.errors import BadInput
from stream_rules.mining.counts import Counts
from stream_rules.mining.table import Table
from stream_rules.rules.batch import Columns, RuleBatch, count_of
from stream_rules.rules.measures import Tallies
from stream_rules.rules.query import RuleQuery

PIECE = 1 << 15  # itemsets at a time: their columns stay in the processor's cache
MAX_CANDIDATES = 2_000_000_000


def lengths_of(counts: Counts, query: RuleQuery) -> range:
    longest = len(counts.levels) + 1
    return range(query.min_length or 1, min(longest, query.max_length or longest) + 1)


def itemsets(
    counts: Counts, length: int, least_count: int = 1, holding: Sequence[int] = ()
) -> Iterator[tuple[Columns, Array]]:
    """The columns and int64 counts of the frequent itemsets that hold all of these codes."""
    if len(holding) > length:
        return
    for table, gone in _layers(counts, length):
        rows = _rows_holding(table, holding) if holding else None
        for start in range(0, len(table) if rows is None else len(rows), PIECE):
            piece = slice(start, start + PIECE) if rows is None else rows[start : start + PIECE]
            items, found = table.items[piece], table.counts[piece]
            kept = found >= least_count
            if gone is not None:
                kept &= ~gone[piece]
            for code in holding:
                kept &= (items == code).any(axis=1)
            if not kept.all():
                items, found = items.compress(kept, axis=0), found[kept]
            if len(found):
                yield tuple(np.ascontiguousarray(items.T)), found.astype(np.int64)


def candidates(
    counts: Counts, query: RuleQuery, left: list[int], right: list[int], either: list[int]
) -> Iterator[RuleBatch]:
    """Batches of one shape each, which meet the query's lengths, counts and items (as codes)."""
    holding = sorted({*left, *right, *either})
    if not holding:
        _refuse_too_many(counts, query)
    for length in lengths_of(counts, query):
        sizes = _consequent_sizes(query, length)
        if not sizes:
            continue
        for columns, found in itemsets(counts, length, query.least_count(counts.baskets), holding):
            for places in (
                chosen for size in sizes for chosen in combinations(range(length), size)
            ):
                antecedent = tuple(columns[at] for at in range(length) if at not in places)
                consequent = tuple(columns[at] for at in places)
                rows: Array | slice = slice(None)
                if left or right:
                    rows = np.flatnonzero(
                        _holds(antecedent, left, len(found)) & _holds(consequent, right, len(found))
                    )
                if len(both := found[rows]):
                    yield batch_of(
                        counts,
                        tuple(column[rows] for column in antecedent),
                        tuple(column[rows] for column in consequent),
                        both,
                    )


def batch_of(counts: Counts, left: Columns, right: Columns, both: Array) -> RuleBatch:
    sides = count_of(counts, left, len(both)), count_of(counts, right, len(both))
    return RuleBatch(left, right, Tallies(both, *sides, counts.baskets))


def _consequent_sizes(query: RuleQuery, length: int) -> range:
    longest = length if query.empty_antecedent else length - 1
    return range(1, min(longest, query.max_consequent or longest) + 1)


def _refuse_too_many(counts: Counts, query: RuleQuery) -> None:
    total = 0
    for length in lengths_of(counts, query):
        splits = sum(math.comb(length, size) for size in _consequent_sizes(query, length))
        total += splits * len(counts.level(length).base) if length > 1 else 0
    if total > MAX_CANDIDATES:
        raise BadInput(
            f"these itemsets split into {total:,} rules, and at most {MAX_CANDIDATES:,} are "
            "examined: lower the maximum length or the longest consequent, or mine at a higher "
            "support"
        )


def _layers(counts: Counts, length: int) -> Iterator[tuple[Table, Array | None]]:
    """The tables of a length, each with a mask of the rows that a later one overrides."""
    if length == 1:
        codes = np.flatnonzero(counts.item_counts >= counts.thresholds.item).astype(np.int32)
        yield Table(codes[:, None], counts.item_counts[codes], np.empty(0, np.int64)), None
        return
    level, gone = counts.level(length), None
    if len(level.recent):
        overridden = level.base.find(level.recent.items)
        gone = np.zeros(len(level.base), np.bool_)
        gone[overridden[overridden >= 0]] = True
    yield level.base, gone
    yield level.recent, None


def _rows_holding(table: Table, codes: Sequence[int]) -> Array:
    """The rows of whichever of the items is in the fewest."""
    offsets, rows = table.containing
    if max(codes) + 1 >= len(offsets):
        return rows[:0]
    return min((rows[offsets[code] : offsets[code + 1]] for code in codes), key=len)


def _holds(side: Columns, codes: list[int], rows: int) -> Array:
    matches = np.zeros(rows, np.int32)
    for column in side:
        for code in codes:
            matches += column == code
    holds: Array = matches == len(codes)
    return holds
