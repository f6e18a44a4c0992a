"""Customers' histories, and what rests on one customer, equal a naive twin's at every tick."""

from random import Random

import pytest

from stream_rules.catalog.item_map import ItemMap
from stream_rules.counts.counts import CountChanges, Counts
from stream_rules.counts.histories import NO_HISTORIES, Histories
from stream_rules.engine.core import Engine
from stream_rules.mining.customers import with_customers
from stream_rules.mining.full.apriori import count_itemsets
from stream_rules.mining.thresholds import Budget, MiningOptions
from stream_rules.store import formats
from stream_rules.window import forgetting
from stream_rules.window.folding import fold_batch
from stream_rules.window.spec import WindowSpec
from tests import naive_window
from tests.engine.test_engine import BOUNDS, ITEM_MAPS, OPTIONS, WINDOWS
from tests.naive_customers import assert_customers_exact, in_window
from tests.naive_window import NOW, START, batches, parsed, random_orders, with_details

ITEMS = "abcdefghijkl"


def orders_of(random, total):
    events = random_orders(random, total, ITEMS)
    if random.random() < 0.3:
        events = naive_window.with_changed_rows(random, events, ITEMS)
    return with_details(random, events, "uuuvw")


def stored(changes):
    return formats.decode(formats.encode(changes), CountChanges)


@pytest.mark.parametrize("seed", range(36))
def test_every_tick_is_exact_with_reruns_in_between(seed):
    random = Random(seed)
    spec = WindowSpec.parse(WINDOWS[seed % 4])
    engine = Engine(spec, OPTIONS[seed % 9], ItemMap(), bounds=random.choice(BOUNDS))
    counted, rerun = engine.by_kind["bought"], None
    follower, earlier = Counts.empty(counted.counts.thresholds), []
    for batch, so_far in batches(random, orders_of(random, 70)):
        engine.add(parsed(batch).batch, NOW)
        if random.random() < 0.2:
            continue
        engine.tick(NOW)
        if rerun is None and random.random() < 0.4:
            rerun = counted.begin_rerun()
        elif rerun and random.random() < 0.5:
            rerun.run()
            counted.finish_rerun(rerun)
            rerun = None
        for changes in engine.take_changes()[0].get("bought", []):
            follower = follower.updated(stored(changes))
        assert_customers_exact(follower, engine.vocabulary, baskets := in_window(so_far, spec))
        earlier.append((counted.counts, baskets))
        if random.random() < 0.2:  # as a replica does, which then builds on the engine's arrays
            follower = counted.counts
    for counts, baskets in earlier:  # a generation never changes
        assert_customers_exact(counts, engine.vocabulary, baskets)
    restored = Counts.empty(follower.thresholds)
    for changes in follower.from_nothing():
        restored = restored.updated(stored(changes))
    assert_customers_exact(restored, engine.vocabulary, baskets)


@pytest.mark.parametrize("seed", range(4))
def test_histories_follow_the_item_map_and_outlast_what_the_window_forgets(seed, monkeypatch):
    monkeypatch.setattr(forgetting, "FEW", 4)
    random, spec, item_map = Random(seed), WindowSpec.parse("12"), ItemMap()
    engine = Engine(spec, MiningOptions(), item_map, horizons={})
    for batch, so_far in batches(random, orders_of(random, 120), 16):
        if random.random() < 0.3:
            engine.use_item_map(item_map := random.choice(ITEM_MAPS))
        for part, _ in batches(random, batch):
            engine.add(parsed(part).batch, NOW)
        while engine.rewind():
            engine.add(parsed(so_far).batch, NOW)
        engine.tick(NOW)
        engine.settle()
        baskets = in_window(so_far, spec, item_map)
        assert_customers_exact(engine.counts["bought"], engine.vocabulary, baskets)
    assert engine.horizons["bought"] > START


@pytest.mark.parametrize("seed", range(3))
def test_counts_from_a_file_get_their_customers_in_parts(seed, monkeypatch):
    monkeypatch.setattr(Histories.in_parts, "__defaults__", (7,))
    monkeypatch.setattr("stream_rules.mining.customers._MOST_PART_BASKETS", 7)
    events = with_details(Random(seed), random_orders(Random(seed), 90, ITEMS), "stuvwxyz")
    dated = fold_batch(parsed(events).batch)
    counts = count_itemsets(dated.baskets, len(dated.vocabulary), MiningOptions())
    baskets = [(sale.customer, sorted(sale.lines)) for sale in naive_window.sales(events)]
    assert_customers_exact(with_customers(counts, dated), dated.vocabulary, baskets)


def test_a_bulk_order_is_in_no_history():
    options, spec = MiningOptions(budget=Budget(pairs=3000, longer=100)), WindowSpec()
    bulk = {
        "type": "order",
        "time": 1_700_000_000,
        "customer": "u",
        "items": list(map(str, range(40))),
    }
    events = [bulk | {"id": f"bulk{number}"} for number in range(5)]
    events += [bulk | {"id": str(n), "items": [str(n % 5), str(n % 7)]} for n in range(100)]
    engine = Engine(spec, options, ItemMap())
    for end in (3, 104, 105):
        engine.add(parsed(events[-end:]).batch, NOW)
        engine.tick(NOW)
        engine.settle()
        counts = engine.counts["bought"]
        assert_customers_exact(counts, engine.vocabulary, in_window(events[-end:], spec))
    assert counts.thresholds.max_size and counts.histories.baskets == 100


@pytest.mark.parametrize(("customer", "is_adopted"), [("u", True), ("v", False), (None, False)])
def test_stored_counts_are_adopted_only_with_the_same_customers(customer, is_adopted):
    engines = [Engine(WindowSpec(), MiningOptions(), ItemMap()) for _ in range(2)]
    for engine, own in zip(engines, ("u", customer), strict=True):
        engine.add(parsed([{"id": 1, "customer": own, "items": ["tea", "mug"]}]).batch, NOW)
    engines[0].tick(NOW)
    first, second = (engine.by_kind["bought"] for engine in engines)
    assert second.adopt(first.counts, first.digest) == is_adopted


def test_a_shop_without_customers_holds_and_publishes_none():
    engine = Engine(WindowSpec(), MiningOptions(), ItemMap())
    engine.add(parsed(random_orders(Random(0), 30)).batch, NOW)
    engine.tick(NOW)
    engine.by_kind["bought"].rerun_now(audit=False)
    assert engine.counts["bought"].histories is NO_HISTORIES
    assert not any(one.histories or one.repeats for one in engine.take_changes()[0]["bought"])
