from random import Random

import numpy as np
import pytest

from stream_rules.base.baskets import Baskets
from stream_rules.cluster import shards
from stream_rules.cluster.connection import connected
from stream_rules.cluster.search import count_buckets
from stream_rules.cluster.tasks import Tasks, task_total
from stream_rules.mining.full.apriori import count_itemsets
from stream_rules.mining.thresholds import Budget, MiningOptions
from tests import naive
from tests.mining.test_apriori import coded
from tests.mining.test_bulk import BULK_ITEMS, BULK_OPTIONS, shop_with_bulk
from tests.naive_counts import frequent_only

OPTIONS = [
    MiningOptions(),
    MiningOptions(max_length=4, budget=Budget(pairs=60, longer=25)),
    MiningOptions(min_count=1, max_length=None),
    MiningOptions(min_support=0.02, max_length=2),
    MiningOptions(min_count=2, max_length=None, budget=Budget(given=400)),
    MiningOptions(min_count=3, max_length=1),
    MiningOptions(min_count=1000),
]


@pytest.fixture(scope="module")
def client(scheduler):
    with connected(scheduler) as client:
        yield client


def random_baskets(random, items):
    shares = random.permutation(1 / np.arange(1, items + 1) ** random.choice([0, 1]))
    sizes = random.integers(1, 8, 300)
    codes = random.choice(items, sizes.sum(), p=shares / shares.sum())
    return Baskets.from_lines(np.repeat(np.arange(300), sizes), codes, 300)


@pytest.mark.parametrize("head_itemsets", [0, 30, 10**6])
@pytest.mark.parametrize("case", range(len(OPTIONS)))
def test_any_head_and_shards_give_the_counts_of_one_process(
    client, case, head_itemsets, monkeypatch
):
    monkeypatch.setattr(shards, "HEAD_ITEMSETS", min(head_itemsets, shards.HEAD_ITEMSETS))
    random, options = np.random.default_rng([case, head_itemsets]), OPTIONS[case]
    items = random.choice([12, 40, 300])
    baskets = random_baskets(random, items)
    tasks = Tasks(client, None)
    tasks.lines = 500  # two rounds of shards
    parts = [baskets.take(rows) for rows in np.array_split(np.arange(300), 4)]
    buckets = [tasks.shared(slices) for slices in (parts[:1], parts[1:], [Baskets.blank(0)])]
    wanted = frequent_only(count_itemsets(baskets, items, options))
    found, left_out = count_buckets(tasks, buckets, items, options)
    thresholds, tables = found.thresholds, [level.table for level in found.levels]

    assert (thresholds, left_out) == (wanted.thresholds, 0)
    for table, level in zip(tables, wanted.levels, strict=True):
        for column in ("items", "counts", "weights"):
            np.testing.assert_array_equal(
                getattr(table, column), getattr(level.table, column), strict=True
            )
    counts = naive.itemsets(
        baskets.to_lists(range(items)), thresholds.min_count, options.max_length
    )
    assert {items: count for items, count in counts.items() if len(items) > 1} == {
        tuple(row): count
        for table in tables
        for row, count in zip(table.items.tolist(), table.counts.tolist(), strict=True)
    }


@pytest.mark.parametrize("seed", range(4))
def test_bulk_orders_are_left_out_as_in_one_process(client, seed):
    lists, options = shop_with_bulk(Random(seed), copies=6), BULK_OPTIONS[seed % 2]
    baskets, tasks = coded(lists), Tasks(client, None)
    halves = np.array_split(np.arange(len(lists)), 2)
    buckets = [tasks.shared([baskets.take(rows)]) for rows in halves]
    found, left_out = count_buckets(tasks, buckets, BULK_ITEMS, options)
    assert left_out == 6
    assert found.equals(frequent_only(count_itemsets(baskets, BULK_ITEMS, options)))


def test_the_head_is_as_large_as_its_itemsets_allow():
    assert [shards.head_size(1000, longest) for longest in (2, 3, None)] == [447, 84, 16]
    assert shards.head_size(5, None) == 5


def test_an_item_that_needs_more_lines_than_a_shard_holds_is_alone_in_its_shard():
    cut = shards.plan_shards(np.array([99, 5, 5, 40, 5, 5, 5]), first=1, at_once=1, most_lines=15)
    assert [rank for shard in cut for rank in shard] == [1, 2, 3, 4, 5, 6]
    assert range(3, 4) in cut


@pytest.mark.parametrize(("work", "total"), [(0, 2), (60, 2), (61, 4), (80, 4), (121, 6)])
def test_tasks_come_in_whole_rounds_so_that_no_thread_idles(work, total):
    assert task_total(work, most=30, at_once=2) == total
