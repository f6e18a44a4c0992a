import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from fractions import Fraction
from itertools import combinations, pairwise, zip_longest

import numpy as np
import pytest

from stream_rules import Recommender
from stream_rules.base.errors import BadInput
from stream_rules.base.vocabulary import Vocabulary
from stream_rules.catalog import edits
from stream_rules.catalog.catalog import Catalog
from stream_rules.counts.counts import Level
from stream_rules.recommend.cart import CartQuery
from stream_rules.recommend.lookup import Lookup
from stream_rules.recommend.neighbours import REACH
from tests.naive_ranking import Shop
from tests.recommend.lookup_cases import (
    about,
    ask,
    bundles_of,
    counted,
    items_for,
    lookup_of,
    themed_baskets,
)

QUERIES = [
    {},
    {"fill": True},
    {"sort": "lift"},
    {"sort": "confidence"},
    {"min_lift": 1.5},
    {"min_confidence": 0.25},
    {"sort": "lift", "min_confidence": 0.2, "fill": True},
    {"min_lift": 2, "fill": True},
]
FILLER = [["bread"]] * 20


def carts_of(baskets, seed, total):
    draw = random.Random(seed)
    baskets = [draw.choice(baskets) for _ in range(total)]
    return [draw.sample(basket, min(len(basket), draw.choice([1, 2, 5]))) for basket in baskets]


def assert_as_twin(lookup, shop, cart, query):
    expected = shop.recommend(cart, **query)
    for limit in (3, 1000):
        found = ask(lookup, *cart, limit=limit, **query)
        assert [(one.item, one.antecedent) for one in found] == [
            (item, left) for item, _, left in expected[:limit]
        ]
        assert [one.score for one in found] == about([row[1] for row in expected[:limit]])
    for one in found:
        assert one.source == ("rule" if one.antecedent else "popular")
        if left := one.antecedent:
            assert one.count == shop.count(*left, one.item)
            assert one.antecedent_count == shop.count(*left)
            assert one.confidence == one.count / one.antecedent_count
            assert one.lift == float(shop.lift(left, one.item)) > 1


@pytest.mark.parametrize("seed", range(12))
def test_small_shops_are_ranked_as_the_twin_ranks_them(seed):
    baskets = themed_baskets(seed, total=[8, 40, 150][seed % 3], items=6 + 2 * seed, largest=4)
    min_count = [None, 1, None, 4][seed % 4]
    lookup, shop = lookup_of(baskets, min_count=min_count), Shop(baskets, min_count)
    for cart in [[], ["unknown", "i0"], *carts_of(baskets, seed, 6)]:
        for query in QUERIES:
            assert_as_twin(lookup, shop, cart, query)


@pytest.fixture(scope="module")
def wide_baskets():
    return themed_baskets(1, total=400, items=130, largest=14)


def test_items_with_more_partners_than_their_reach_are_ranked_as_the_twin_does(wide_baskets):
    lookup, shop = lookup_of(wide_baskets), Shop(wide_baskets)
    wide = [item for item in shop.items if len(shop.excesses(item, 1000)) > REACH]
    assert 5 < len(wide) < len(shop.items)
    for cart in [wide[:1], wide[-1:], wide[:4], *carts_of(wide_baskets, 1, 6)]:
        for query in QUERIES:
            assert_as_twin(lookup, shop, cart, query)


def test_answers_depend_on_neither_item_codes_nor_the_tables_layers(wide_baskets):
    vocabulary = Vocabulary([f"i{number}" for number in random.Random(0).sample(range(200), 200)])
    older = counted(wide_baskets[60:] + themed_baskets(2, 80, 140, 14), vocabulary)
    newer = counted(wide_baskets, vocabulary)
    changes = zip_longest(older.levels, older.changes_to(newer).tables)
    layered = replace(
        newer,
        levels=tuple(Level(old.base, recent) for old, recent in changes),
        once=Level(older.once.base, older.changes_to(newer).once),
    )
    assert all(0 in level.recent.counts for level in (*layered.levels, layered.once))
    lookup, plain = Lookup(layered, vocabulary, {}, Catalog()), lookup_of(wide_baskets)
    for cart in carts_of(wide_baskets, 2, 60):
        for query in QUERIES:
            assert ask(lookup, *cart, limit=100, **query) == ask(plain, *cart, limit=100, **query)
        assert bundles_of(lookup, cart[0], 50) == bundles_of(plain, cart[0], 50)


def test_threads_that_share_a_lookup_get_their_own_answers(wide_baskets):
    carts = carts_of(wide_baskets, 3, 100)
    alone, shared = lookup_of(wide_baskets), lookup_of(wide_baskets)
    expected = [ask(alone, *cart, fill=True, limit=40) for cart in carts]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda cart: ask(shared, *cart, fill=True, limit=40), carts))
    assert found == expected


def test_a_sliding_shop_is_ranked_with_the_trend_of_its_newest_baskets():
    baskets = themed_baskets(4, 2_400, 30, 4) + themed_baskets(5, 600, 40, 5)
    shop = Recommender(window=2_500, fit=False)
    for start, stop in pairwise([0, 2_000, 2_900, *range(2_920, 3_001, 20)]):
        shop.add(baskets[start:stop])
    twin = Shop(baskets[-2_500:], latest=125)
    assert min(twin.trend.values()) < 0.8 and max(twin.trend.values()) > 3
    for cart in [[], *carts_of(baskets, 6, 20)]:
        found, expected = shop.recommend(cart, fill=True), twin.recommend(cart, fill=True)[:10]
        assert [one.item for one in found] == [row[0] for row in expected]
        assert [one.score for one in found] == about([row[1] for row in expected])


def test_what_sells_lately_comes_first_but_only_in_a_large_window():
    for scale, first in ((1, "old"), (20, "new")):
        shop = Recommender()
        shop.add([["tea", "old"], ["a", "b"], ["b", "c"], ["a", "c"]] * 21 * scale)
        shop.add([["tea", "new"]] * 20 * scale)
        assert shop.recommend("tea")[0].item == first


def test_a_pair_seen_once_helps_the_fill_but_is_no_rule():
    baskets = [["kite", "string"]] + [[f"a{number}", f"b{number}"] for number in range(200)] * 3
    assert items_for(lookup_of(baskets), "kite") == []
    string = ask(lookup_of(baskets), "kite", fill=True)[0]
    assert (string.item, string.source, string.count) == ("string", "popular", None)
    assert "string" not in items_for(lookup_of(baskets, min_count=2), "kite", fill=True)


def test_a_cart_cites_its_strongest_rule_from_two_items():
    baskets = [["diaper", "milk", "beer"]] * 6 + [["diaper", "milk"]] * 2 + [["beer", "chips"]] * 3
    baskets += [["diaper", "eggs", "beer"]] * 2 + [["diaper", "eggs"]] * 4 + FILLER
    (beer,) = ask(lookup_of(baskets), "milk", "eggs", "diaper", "chips")
    assert (beer.antecedent, beer.count, beer.antecedent_count) == (["diaper", "milk"], 6, 8)
    assert beer.lift == 6 / 8 * 37 / 11


def test_what_two_items_predict_far_better_than_either_comes_first():
    baskets = [["flour", "eggs", "yeast", "milk"], ["flour", "eggs", "yeast"]] * 30
    baskets += [["flour", "milk"], ["eggs", "milk"], ["flour"], ["eggs"]] * 150 + FILLER * 60
    lookup = lookup_of(baskets)
    assert items_for(lookup_of(baskets, max_length=2), "flour", "eggs") == ["milk", "yeast"]
    assert items_for(lookup, "flour", "eggs", limit=1) == ["yeast"]
    for query in QUERIES:
        assert_as_twin(lookup, Shop(baskets), ["flour", "eggs"], query)


def test_a_rule_that_neither_item_has_alone_is_found():
    baskets = [["a", "b", "c"], ["a"], ["b"], ["c"]] * 3
    lookup = lookup_of(baskets)
    assert items_for(lookup, "a") == []
    assert [(one.item, one.lift) for one in ask(lookup, "a", "b")] == [("c", 2)]


def test_a_huge_cart_is_answered_by_its_items_that_have_rules():
    loners = [f"loner{number}" for number in range(300)]
    baskets = [[item] for item in loners] * 2 + [["tea", "mug"]] * 5
    assert items_for(lookup_of(baskets), "tea", *loners) == ["mug"]


def test_nothing_of_a_huge_cart_is_suggested(wide_baskets):
    cart = [f"i{number}" for number in range(100)]
    found = items_for(lookup_of(wide_baskets), *cart, limit=40, fill=True)
    assert sorted(found) == [f"i{number}" for number in range(100, 130)]


def test_partners_that_all_tie_come_in_the_order_of_their_ids():
    kit = [f"part{number:03}" for number in range(100)]
    assert items_for(lookup_of([kit[::-1], kit, *FILLER], max_length=2), kit[0]) == kit[1:11]


def test_fill_reaches_the_partners_of_partners_before_best_sellers():
    baskets = [["tea", "mug"]] * 3 + [["mug", "saucer"]] * 9
    baskets += [[f"a{number}", f"b{number}"] for number in range(40)] * 12
    found = ask(lookup_of(baskets), "tea", fill=True, limit=3)
    assert [(one.item, one.source) for one in found] == [
        ("mug", "rule"),
        ("saucer", "popular"),
        ("a0", "popular"),
    ]


def test_a_shop_of_single_items_is_filled_by_count():
    baskets = [[f"i{number}"] for number in range(100) for _ in range(number + 1)]
    assert items_for(lookup_of(baskets), "i99", fill=True, limit=2) == ["i98", "i97"]


@pytest.mark.parametrize("seed", range(4))
def test_bundles_are_the_triples_with_lift_commonest_first(seed):
    baskets = themed_baskets(seed, total=200, items=20, largest=5)
    lookup, shop = lookup_of(baskets), Shop(baskets)
    for item in shop.items[:5]:
        expected = sorted(
            (-count, -Fraction(count * shop.total, shop.count(item) * shop.count(*pair)), pair)
            for pair in combinations(shop.items, 2)
            if (count := shop.count(item, *pair))
        )
        bundles = bundles_of(lookup, item, 1000).bundles
        assert [(-one.count, -one.lift, tuple(i.item for i in one.items)) for one in bundles] == [
            (count, float(lift), pair) for count, lift, pair in expected if -lift > 1
        ]
        assert all(one.confidence == one.count / shop.count(item) for one in bundles)
        assert bundles_of(lookup, item, 2).bundles == bundles[:2] != []


@pytest.mark.parametrize(
    ("items", "query", "reason"),
    [
        ([], {}, "no item was given"),
        (["nobody"], {}, "unknown item"),
        (["bread"], {}, "a count of at least 2 and a lift above 1"),
        (["tea"], {"min_lift": 50}, "filtered out"),
        (["tea"], {"exclude": ["mug"]}, "filtered out"),
        (["tea"], {"category": "toys"}, "no such category"),
        (["postage"], {}, "ignored"),
    ],
)
def test_an_empty_answer_says_why(items, query, reason):
    lookup = lookup_of([["tea", "mug", "postage"]] * 3 + FILLER, edits.ignore_item("postage"))
    answer = lookup.recommend(CartQuery(items, **query))
    assert answer.recommendations == []
    assert reason in answer.reason


@pytest.mark.parametrize("heavy", [0, REACH - 1, REACH, REACH + 1, 2 * REACH])
def test_a_best_sellers_light_pairs_count_where_its_heavy_ones_fall_short(heavy):
    """Its mass is so large that the pairs of two wide baskets are first passed over."""
    wide = ["tea", *(f"rare{number}" for number in range(50))]
    baskets = [wide, wide[:45], *[["tea", "bread"]] * 1500, *[["bread"]] * 3000]
    baskets += [["tea", f"mug{number}"] for number in range(heavy) for _ in range(2 + number % 5)]
    lookup, shop = lookup_of(baskets, max_length=2), Shop(baskets)
    for query in ({}, {"fill": True}):
        found = ask(lookup, "tea", limit=1000, **query)
        expected = shop.recommend(["tea"], **query)
        assert len(found) > REACH and [one.item for one in found] == [row[0] for row in expected]
        assert [one.score for one in found] == about([row[1] for row in expected])


def test_neighbours_are_prepared_for_as_many_lookups_as_before_and_change_no_answer():
    baskets = themed_baskets(5, total=1500, items=150, largest=12)
    busy, after_busy, after_idle = (lookup_of(baskets) for _ in range(3))
    answers = [ask(busy, *basket, fill=True) for basket in baskets[:40]]
    after_busy.warm(busy)
    after_idle.warm(after_busy)
    known = [np.count_nonzero(one._ranker._context.states) for one in (after_busy, after_idle)]
    assert known == [40, 0]
    assert [ask(after_busy, *basket, fill=True) for basket in baskets[:40]] == answers


def test_a_shop_without_baskets_or_pairs_says_so():
    empty = lookup_of([])
    empty.warm(empty)
    assert "no baskets" in empty.recommend(CartQuery(["tea"], fill=True)).reason
    assert "no baskets" in bundles_of(empty, "tea").reason
    singles = lookup_of([["tea", "mug"]] * 3 + FILLER, max_length=1)
    assert "maximum length is 1" in singles.recommend(CartQuery(["tea"])).reason
    assert "no frequent triple" in bundles_of(singles, "tea").reason


def test_an_item_that_a_later_generation_added_is_unknown():
    vocabulary = Vocabulary()
    lookup = Lookup(counted([["tea", "mug"]] * 2 + FILLER, vocabulary), vocabulary, {}, Catalog())
    vocabulary.encode(["newcomer"])
    assert items_for(lookup, "newcomer", "tea") == ["mug"]


@pytest.mark.parametrize(
    "query",
    [
        {"limit": 0},
        {"limit": 1001},
        {"limit": True},
        {"sort": "price"},
        {"min_lift": float("nan")},
        {"min_confidence": 30},
        {"exclude": range(10_001)},
    ],
)
def test_a_bad_query_is_refused_by_name(query):
    with pytest.raises(BadInput, match=next(iter(query))):
        CartQuery(["tea"], **query)


def test_a_query_is_the_same_whatever_the_order_repeats_or_types_of_its_ids():
    assert CartQuery([7, "b", "7"], exclude="x") == CartQuery(("b", "7"), exclude=["x"])


def test_a_kit_of_more_parts_than_the_reach_comes_before_best_sellers():
    kit = [f"part{number:02}" for number in range(REACH + 8)]
    baskets = [kit] * 20 + [[f"a{number}", f"a{(number + 1) % 80}"] for number in range(80)] * 30
    assert items_for(lookup_of(baskets, max_length=2), kit[0], fill=True) == kit[1:11]


def test_an_overridden_row_may_be_of_an_item_past_the_last_one_sold():
    vocabulary, baskets = Vocabulary(), [["tea", "mug"]] * 3 + FILLER
    newer = counted(baskets, vocabulary)
    older = counted(baskets + [["tea", "gone"]] * 2, vocabulary)
    level = Level(older.level(2).base, older.changes_to(newer).tables[0])
    assert items_for(Lookup(replace(newer, levels=(level,)), vocabulary, {}, Catalog()), "tea") == [
        "mug"
    ]
