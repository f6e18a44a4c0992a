"""A level, with changes laid over it, against a dict."""

from itertools import combinations

import numpy as np
import pytest

from stream_rules.counts import index
from stream_rules.counts.counts import Counts, Level
from stream_rules.counts.table import NO_WEIGHTS, Table
from stream_rules.counts.thresholds import Thresholds

ITEMS = 14


def table_of(figures, length):
    itemsets = sorted(figures)
    counts = np.array([figures[itemset] for itemset in itemsets], np.int32)
    weights = counts.astype(np.int64) * 7 if length == 2 else NO_WEIGHTS
    return Table(np.array(itemsets, np.int32).reshape(-1, length), counts, weights)


def as_dict(table):
    return dict(zip(map(tuple, table.items.tolist()), table.counts.tolist(), strict=True))


def overlaid(seed, length):
    """A level whose recent layer adds, changes and removes rows, and what it should hold."""
    random = np.random.default_rng(seed)
    base, recent = (
        {
            itemset: int(random.integers(lowest, 4))
            for itemset in combinations(range(ITEMS), length)
            if random.random() < share
        }
        for lowest, share in ((1, [0.5, 0, 1, 0.1][seed % 4]), (0, [0.3, 0.3, 0][seed % 3]))
    )
    held = {itemset: count for itemset, count in (base | recent).items() if count}
    return Level(table_of(base, length), table_of(recent, length)), held


@pytest.mark.parametrize("length", [2, 3, 5])
@pytest.mark.parametrize("seed", range(12))
def test_every_way_of_reading_a_level_agrees_with_a_dict(seed, length):
    level, held = overlaid(seed, length)
    assert level.size == len(held) and as_dict(level.table) == held
    pieces = list(level.pieces(17))
    assert sum(map(len, pieces)) == len(held) and all(len(piece) <= 17 for piece in pieces)
    assert {key: count for piece in pieces for key, count in as_dict(piece).items()} == held
    for item in range(-1, ITEMS + 2):
        assert as_dict(level.containing(item)) == {key: held[key] for key in held if item in key}

    # In any order, and with repeated, negative and unknown codes.
    asked = np.random.default_rng(seed).integers(-1, ITEMS + 1, (3_000, length), np.int32)
    wanted = [held.get(tuple(sorted(row)), 0) for row in asked.tolist()]
    counts, weights = level.lookup(asked)
    assert level.count_of(asked).tolist() == counts.tolist() == wanted
    assert np.array_equal(weights, counts * (7 if length == 2 else 0))
    counts[:] = -1
    index.counts_of(level.index, asked, counts)
    assert counts.tolist() == wanted


@pytest.mark.parametrize("seed", range(12))
def test_an_items_partners_are_its_pairs(seed):
    level, held = overlaid(seed, 2)
    ones = np.ones(ITEMS, np.int64)
    counts = Counts(Thresholds.uniform(1, 2), ones, ones, ones, (level,))
    for item in range(-1, ITEMS + 2):
        wanted = sorted((sum(pair) - item, n, 7 * n) for pair, n in held.items() if item in pair)
        assert sorted(zip(*counts.partners_of(item), strict=True)) == wanted
        for bits in range(7) if item >= 0 else ():
            into = np.empty((3, ITEMS + 1), np.int64)
            end, is_cut = index.partners_of(level.index, item, bits, into, 1)
            heavy = [row for row in wanted if row[2].bit_length() >= bits]
            assert sorted(zip(*into[:, 1:end], strict=True)) == heavy
            assert is_cut or heavy == wanted
            assert bits or not is_cut


def test_a_table_too_large_for_the_cache_is_searched_alike():
    pairs = np.array(list(combinations(range(500), 2)), np.int32)
    table = Table(pairs[::2].copy(), np.ones(len(pairs) // 2, np.int32), NO_WEIGHTS)
    rows = np.arange(len(pairs))
    for size in (1, 13, 30, len(pairs)):
        assert np.array_equal(table.find(pairs[:size]), np.where(rows % 2, -1, rows // 2)[:size])


def test_a_small_change_reuses_the_index_of_what_was_there():
    level, _ = overlaid(2, 3)
    newer = level.updated(table_of({(0, 1, 2): 9}, 3))
    assert newer.index.base is level.index.base and newer.index.base_rows is level.index.base_rows
    assert newer.count_of(np.array([[2, 0, 1]])) == 9
