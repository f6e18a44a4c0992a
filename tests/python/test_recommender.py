import json
from random import Random

import numpy as np
import pytest

import stream_rules
from stream_rules import BadInput, Recommender
from tests.needs import CASES

EVENT_CASES = json.loads((CASES / "events.json").read_text())
TEA = [["tea", "mug"]] * 3 + [["tea", "pot"]] * 2 + [["bread", "jam"]] * 5


def window_of(shop, kind):
    history = shop.history(kind)
    status = shop.status() if kind == "bought" else shop.status()[kind]
    baskets = history.baskets.to_lists(history.vocabulary.ids)
    return sorted(map(sorted, baskets[len(baskets) - status["baskets"] :]))


@pytest.mark.parametrize("case", EVENT_CASES, ids=lambda case: case["name"])
@pytest.mark.parametrize("seed", range(3))
def test_known_events_in_any_order_and_repeated(case, seed):
    events = case["events"] * 2
    Random(seed).shuffle(events)
    shop = Recommender(**case["settings"])
    for event in events:
        shop.add(event)
        shop.status()
    for kind, baskets in case["baskets"].items():
        assert window_of(shop, kind) == sorted(baskets)


def test_an_order_shows_in_the_next_lookup():
    shop = stream_rules.Recommender(window="90d")
    assert shop.add(TEA).accepted == 10
    first = shop.recommend(["tea"])[0]
    assert (first.item, first.count, first.confidence, first.lift) == ("mug", 3, 0.6, 2)
    shop.add([("tea", "pot"), {"tea", "pot"}, np.array(["tea", "pot"])])
    assert [(one.item, one.count) for one in shop.recommend("tea")] == [("pot", 5), ("mug", 3)]
    assert repr(shop) == "<Recommender: 13 baskets of 5 items>"


def test_baskets_with_no_time_leave_in_the_order_of_arrival():
    shop = Recommender(window=2, clock=lambda: 1_700_000_000)
    for item in "abcdef":
        shop.add([[item]])
    assert window_of(shop, "bought") == [["e"], ["f"]]


@pytest.mark.parametrize(
    ("baskets", "options", "item", "cause"),
    [
        ([], {}, "tea", "window"),
        (TEA, {}, "coffee", "unknown item"),
        (TEA, {"min_count": 50}, "tea", "50"),
    ],
)
def test_an_empty_answer_says_why(baskets, options, item, cause):
    shop = Recommender(**options)
    shop.add(baskets)
    answer = shop.recommend([item])
    assert answer == [] and cause in answer.reason


def test_rule_filters_hold_for_lookups_and_lists():
    shop = Recommender(min_confidence=0.5)
    shop.add(TEA)
    assert [one.item for one in shop.recommend("tea")] == ["mug"]
    assert [rule.consequent for rule in shop.rules(left=["tea"])] == [("mug",)]
    assert len(shop.rules(left=["tea"], min_confidence=0.1)) == 2


@pytest.mark.parametrize("copies", [1, 2])
def test_baskets_of_a_thousand_items(copies):
    shop = Recommender()
    shop.add([list(range(1000))] * copies + [["tea"]])
    assert len(shop.recommend(0)) == (10 if copies == 2 else 0)
    assert shop.status()["baskets"] == copies + 1


@pytest.mark.parametrize(
    "options", [{"window": "soon"}, {"min_support": 5}, {"min_count": 0}, {"min_confidence": 60}]
)
def test_wrong_options_are_refused_at_once(options):
    with pytest.raises(BadInput):
        Recommender(**options)


def test_an_id_that_gathers_too_many_items_is_left_out_and_reported():
    shop = Recommender()
    shop.add(TEA)
    shop.add({"id": "0", "items": list(range(start, start + 6000))} for start in (0, 6000))
    assert shop.status()["baskets"] == 10 and "share an id" in shop.status()["notes"][0]
    shop.add({"id": "0", "updated": 1, "items": ["tea"]})
    assert (shop.status()["baskets"], shop.status()["notes"]) == (11, [])


def test_history_knows_a_new_item_from_before_the_window():
    shop = Recommender(window="7d")
    shop.ignore("bag")
    shop.add(TEA)
    shop.status()
    shop.add({"time": "2020-01-01", "items": ["bag", "vintage"]})
    history = shop.history()
    assert history.baskets.to_lists(history.vocabulary.ids)[0] == ["vintage"]


def test_order_id_is_read_as_the_id():
    shop = Recommender()
    shop.add([{"order_id": 3, "items": ["tea"]}, {"order_id": "3", "items": ["mug"]}])
    assert window_of(shop, "bought") == [["mug", "tea"]]


@pytest.mark.parametrize("events", [None, "tea", 5])
def test_what_is_no_list_of_events_is_refused(events):
    with pytest.raises(BadInput, match="list of events"):
        Recommender().add(events)


def test_python_names_a_parent_alike_in_lookups_history_and_mining(tmp_path):
    (tmp_path / "catalog.csv").write_text("id,name,parent\nmug,Blue mug,mugs\n")
    shop = Recommender()
    shop.add(TEA)
    shop.put_products([{"id": "mug", "name": "Blue mug", "parent": "mugs"}])
    best = shop.recommend("tea")[0]
    mined = stream_rules.mine(TEA, catalog=tmp_path / "catalog.csv")
    assert best.item == "mugs"
    assert best.name == shop.history().names["mugs"] == mined.names["mugs"] == "Blue mug"


def test_forgetting_an_unknown_customer_counts_nothing_again():
    shop = Recommender()
    shop.add([{"customer": "c7", "items": ["tea", "mug"]}, {"items": ["tea"]}])
    generation = shop.status()["generation"]
    assert (shop.forget("c8"), shop.status()["generation"]) == (0, generation)
    assert (shop.forget("c7"), shop.status()["baskets"]) == (1, 1)
