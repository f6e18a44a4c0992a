"""Counting on the workers. Items are ranks here, 0 being the commonest.

An itemset belongs to its rarest item, as in one process. A shard is a run of ranks: it is sent the
baskets that hold one of them, cut off after the last such item, and so finds whole counts alone.

The commonest items, the head, are in too many baskets for that. They have few itemsets among them,
so each bucket counts all of those, and the counts are added up.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream_rules.base.arrays import Array, offsets_of, opens_run, owners_of, spans
from stream_rules.base.baskets import Baskets
from stream_rules.cluster.tasks import task_total
from stream_rules.counts.counts import basket_weights
from stream_rules.counts.table import Table, dictionary_order, group_by_item
from stream_rules.counts.thresholds import Thresholds
from stream_rules.mining.full.apriori import joined_tables, mine_partitions, rows_meeting
from stream_rules.mining.full.budget import Histogram, ItemsetBudget
from stream_rules.mining.full.lines import RankedLines
from stream_rules.mining.full.partitions import Partitions

HEAD_ITEMSETS = 100_000


class Prefixes(NamedTuple):
    """The commonest items of some baskets, in the narrowest integers that hold them."""

    ranks: Array  # the baskets end to end, each ascending
    lengths: Array
    sizes: Array  # of the whole baskets, which their pairs' weights come from

    @classmethod
    def joined(cls, parts: Sequence["Prefixes"]) -> "Prefixes":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Mined(NamedTuple):
    """Every itemset of some ranks that meets the thresholds, in item codes."""

    thresholds: Thresholds
    tables: list[Table]


def ranked(slices: list[Baskets], rank_of: Array) -> list[Prefixes]:
    """A bucket's frequent items.

    A basket with only one of them is kept: the search needs counts that never rise with rank.
    """
    prefixes = []
    for baskets in slices:
        frequent = baskets.recoded(rank_of)
        columns = frequent.items, frequent.sizes, baskets.sizes
        prefixes.append(
            Prefixes(*(one.astype(np.min_scalar_type(one.max(initial=0))) for one in columns))
        )
    return prefixes


def lines_needed(slices: list[Prefixes], ranks: int) -> Array:
    """For each rank, the lines that a shard of that rank alone would be sent."""
    needed = np.zeros(ranks, np.int64)
    for part in slices:
        needed += np.bincount(
            part.ranks, spans(np.ones(len(part.lengths), np.int64), part.lengths), ranks
        ).astype(np.int64)
    return needed


def head_size(ranks: int, max_length: int | None) -> int:
    """As many of the commonest items as have at most `HEAD_ITEMSETS` possible itemsets."""
    for size in range(ranks):
        lengths = range(2, min(max_length or size + 1, size + 1) + 1)
        if sum(math.comb(size + 1, length) for length in lengths) > HEAD_ITEMSETS:
            return size
    return ranks


def plan_shards(needed: Array, first: int, at_once: int, most_lines: int) -> list[range]:
    """The ranks from `first` as shards that need about equally many lines."""
    ends = np.cumsum(needed[first:])
    if not ends.any():
        return []
    total = task_total(int(ends[-1]), most_lines, at_once)
    stops = np.searchsorted(ends, np.linspace(0, ends[-1], total + 1)[1:-1], "right")
    bounds = sorted({first, *(first + stops).tolist(), len(needed)})
    return list(map(range, bounds, bounds[1:]))


def count_head(slices: list[Prefixes], size: int, max_length: int | None, codes: Array) -> Mined:
    """Every itemset of the first `size` ranks that is in a basket of this bucket."""
    ranks, lengths, sizes = Prefixes.joined(slices)
    counts = np.zeros(len(codes), np.int64)
    counts[:size] = np.bincount(ranks[ranks < size], minlength=size)
    partitions = Partitions.of(
        offsets_of(lengths), ranks.astype(np.int32), counts, 1, basket_weights(sizes)
    )
    everything = Thresholds.uniform(1, max_length)
    budget = ItemsetBudget(everything, [HEAD_ITEMSETS])
    return Mined(everything, mine_partitions(partitions, codes[partitions.items], budget))


def added_up(parts: list[Mined]) -> Mined:
    """The head's counts in several buckets, as one."""
    tables = []
    for table in in_order(parts):
        starts = np.flatnonzero(opens_run(*table.items.T))
        counts = np.add.reduceat(table.counts, starts, dtype=np.int32)
        weights = np.add.reduceat(table.weights, starts) if table.length == 2 else table.weights
        tables.append(Table(table.items[starts], counts, weights))
    return Mined(parts[0].thresholds, tables)


def project(slices: list[Prefixes], shards: list[range]) -> list[Prefixes]:
    """What each of these consecutive shards needs of a bucket."""
    shard_of = np.full(shards[-1].stop + 1, -1, np.int16)
    shard_of[shards[0].start : -1] = owners_of(np.array(list(map(len, shards))))
    pieces: list[list[Prefixes]] = [[] for _ in shards]
    for ranks, lengths, sizes in slices:
        offsets, baskets = offsets_of(lengths), owners_of(lengths)
        owners = shard_of.take(ranks, mode="clip")
        lasts = np.flatnonzero(np.roll(opens_run(baskets, owners), -1) & (owners >= 0))
        lasts = lasts[np.argsort(owners[lasts], kind="stable")]
        bounds = offsets_of(np.bincount(owners[lasts], minlength=len(shards)))
        for piece, ends in zip(pieces, np.split(lasts, bounds[1:-1]), strict=True):
            rows = baskets[ends]
            starts = offsets[rows]
            kept = ends + 1 - starts
            piece.append(
                Prefixes(ranks[spans(starts, kept)], kept.astype(lengths.dtype), sizes[rows])
            )
    return list(map(Prefixes.joined, pieces))


def mine_shard(pieces: list[Prefixes], shard: range, budget: ItemsetBudget, codes: Array) -> Mined:
    """The budget's thresholds rise only if this shard alone overflows it."""
    budget = budget.for_shard()  # a worker may run several tasks on the same argument
    tables = mine_partitions(_partitions(Prefixes.joined(pieces), shard, codes), codes, budget)
    return Mined(budget.thresholds, tables)


def histograms(found: Mined) -> tuple[list[Histogram], list[int]]:
    """All that the client learns until the thresholds are final: `ItemsetBudget.enter` takes it."""
    by_length = [(one.length, *np.unique(one.counts, return_counts=True)) for one in found.tables]
    return by_length, [found.thresholds.pair, found.thresholds.longer]


def frequent_at(found: Mined, thresholds: Thresholds) -> Mined:
    tables = (rows_meeting(table, thresholds) for table in found.tables)
    return Mined(thresholds, list(filter(len, tables)))


def in_order(parts: Sequence[Mined]) -> list[Table]:
    """One table for each length, pairs first, with its rows in dictionary order."""
    tables = [table for part in parts for table in part.tables]
    joined = (
        joined_tables([table for table in tables if table.length == length])
        for length in sorted({table.length for table in tables})
    )
    return [table.take(dictionary_order(table.items)) for table in joined]


def _partitions(prefixes: Prefixes, shard: range, codes: Array) -> Partitions:
    """Only the shard's own ranks get a partition: the baskets of commoner ones are not all here."""
    ranks, lengths, sizes = prefixes
    own = np.flatnonzero(ranks >= shard.start)
    own_ranks, baskets = ranks[own].astype(np.int32), owners_of(lengths)[own]
    places = offsets_of(lengths)[baskets]
    counts = np.bincount(own_ranks, minlength=shard.stop)
    order = group_by_item(own_ranks, 1)[1]
    lines = RankedLines(
        ranks.astype(np.uint32),
        offsets_of(counts),
        places[order].astype(np.uint32),
        basket_weights(sizes)[baskets[order]].astype(np.int32),
    )
    steps = np.bincount(own_ranks, own - places, shard.stop).astype(np.int64)
    counts[: shard.start] = counts[shard.start]
    return Partitions(lines, codes[: shard.stop], counts, steps)
