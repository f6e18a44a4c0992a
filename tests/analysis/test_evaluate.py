import random
import threading
from collections import Counter
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from stream_rules import Recommender
from stream_rules.analysis.evaluation import backtest, evaluate
from stream_rules.analysis.evaluation.cases import draw_cases
from stream_rules.analysis.evaluation.replay import Replay
from stream_rules.base.baskets import DatedBaskets
from stream_rules.base.errors import BadInput
from stream_rules.base.times import HOUR
from stream_rules.base.vocabulary import Vocabulary
from stream_rules.mining.thresholds import MiningOptions
from stream_rules.window.spec import WindowSpec
from tests.naive_ranking import Shop
from tests.recommend.lookup_cases import counted, encoded, regulars_orders, themed_baskets


def dated(baskets, step=HOUR):
    vocabulary = Vocabulary()
    return DatedBaskets(
        encoded(baskets, vocabulary), np.arange(len(baskets)) * step, vocabulary, {}
    )


def result(found, **wanted):
    return next(
        row for row in found.results if all(getattr(row, key) == wanted[key] for key in wanted)
    )


def test_the_figures_are_those_of_the_twin_on_the_blocks_before():
    baskets, draw = themed_baskets(0, total=400, items=40, largest=4), random.Random(0)
    customers = [draw.randrange(1, 150) if draw.random() < 0.8 else None for _ in baskets]
    history = replace(dated(baskets), customers=np.array([one or 0 for one in customers]))
    found = evaluate(history, limit=5, blocks=4)
    cases = draw_cases(history, range(320, 400), 2000, 0)
    assert [sorted([*case.cart, case.hidden]) for case in cases] == [
        basket for basket in baskets[320:] if len(basket) > 1
    ]
    shops = {end: Shop(baskets[:end], customers=customers[:end]) for end in range(320, 400, 20)}

    def commonest(shop, cart, customer=None):
        own = Counter(item for basket in shop.own(customer) for item in basket)
        items = sorted(shop.items, key=lambda item: (-own[item], -shop.count(item), item))
        return [[item] for item in items if item not in cart]

    methods = {
        "rules": lambda shop, cart, _: shop.recommend(cart),
        "rules with fill": lambda shop, cart, _: shop.recommend(cart, fill=True),
        "raw lift": lambda shop, cart, _: shop.recommend(cart, sort="lift"),
        "confidence": lambda shop, cart, _: shop.recommend(cart, sort="confidence"),
        "best sellers": lambda shop, cart, _: commonest(shop, cart),
        "personal": lambda shop, cart, who: shop.recommend(cart, fill=True, customer=who),
        "own commonest": commonest,
    }
    head = [row[0] for row in commonest(shops[320], ())[:20]]
    fresh = [shops[case.row // 20 * 20] for case in cases]
    rows = [(method, "blocks", fresh) for method in methods]
    for method, refresh, seen in [*rows, ("rules with fill", "none", [shops[320]] * len(cases))]:
        for ask in ("item", "cart"):
            lists = [
                [row[0] for row in methods[method](shop, case.asked(ask), case.customer)[:5]]
                for shop, case in zip(seen, cases, strict=True)
            ]
            reciprocals = np.array(
                [
                    1 / (items.index(case.hidden) + 1) if case.hidden in items else 0
                    for case, items in zip(cases, lists, strict=True)
                ]
            )
            hits, row = reciprocals > 0, result(found, method=method, refresh=refresh, ask=ask)
            rate, total = hits.mean(), len(cases)
            assert (row.hit_rate, row.mrr) == pytest.approx((rate, reciprocals.mean())), row
            assert row.hit_rate_se == pytest.approx((rate * (1 - rate) / (total - 1)) ** 0.5)
            assert row.tail_hit_rate == hits[[case.hidden not in head for case in cases]].mean()
            assert row.answered == sum(map(bool, lists)) / total
            assert row.coverage == len(set().union(*lists)) / len(shops[320].items)
    returning = [bool(shop.own(case.customer)) for shop, case in zip(fresh, cases, strict=True)]
    assert 0 < found.returning_cases == sum(returning) < len(cases)


def test_loyal_customers_get_rows_and_advice_of_their_own():
    draw = random.Random(0)
    usual = [draw.sample([f"i{number}" for number in range(200)], 8) for _ in range(100)]
    customers = [draw.randrange(100) for _ in range(600)]
    guests = dated([draw.sample(usual[customer], 2) for customer in customers])
    found = evaluate(replace(guests, customers=np.array(customers) + 1))
    assert found.advice[1].startswith("Name the customer")
    for strangers in (guests, replace(guests, customers=np.arange(600) + 1)):
        found = evaluate(strangers)
        assert "personal" not in {row.method for row in found.results}
        assert "customer" not in " ".join(found.advice)


def test_the_weights_are_fitted_once_on_the_baskets_before_the_test():
    orders, shop = regulars_orders(2_750, again=0.2), Recommender()
    shop.add(orders[:2_200])
    served = shop.status()["weights"]
    shop.add(orders[2_200:])
    found = evaluate(shop.history(), max_cases=100)
    assert found.weights["fitted"]
    assert found.weights == {name: served[name] for name in found.weights}


def test_triples_change_no_hit_among_ten():
    shop = dated(themed_baskets(5, total=1000, items=60, largest=6))
    pairs, triples = evaluate(shop), evaluate(shop, options=MiningOptions(max_length=3))
    for ask in ("item", "cart"):
        rows = [result(one, method="rules with fill", ask=ask) for one in (pairs, triples)]
        assert rows[0].hit_rate == rows[1].hit_rate


def test_with_many_cases_all_windows_are_compared_on_the_same_half(monkeypatch):
    monkeypatch.setattr(backtest, "MANY_CASES", 100)
    found = evaluate(dated(fashions(1000, lasting=1000)))
    assert {(row.comparison, row.cases) for row in found.results} == {
        ("method", 200),
        ("refresh", 200),
        ("window", 100),
    }
    assert "the 100 of every second block" in found.summary


@pytest.mark.parametrize("step", [0, HOUR])
def test_no_answer_sees_its_own_basket(step):
    # Each pair is new, so only a look at the basket itself could find it.
    baskets = [[f"a{number}", f"b{number}"] for number in range(300)]
    found = evaluate(dated(baskets, step), options=MiningOptions(min_count=1))
    assert {row.hit_rate for row in found.results} == {0}
    assert found.timed == bool(step)
    assert ("in file order" in found.summary) != found.timed


@pytest.mark.parametrize("window", ["all", "50", "2d"])
def test_the_replay_has_the_counts_of_mining_the_window_again(window):
    baskets, spec = themed_baskets(1, 1500, 30, 4), WindowSpec.parse(window)
    shop = dated(baskets)
    replay = Replay(shop, spec, MiningOptions())
    for end in (100, 101, 101, 110, 200, 1400, 1401):
        served, first = replay.before(end), spec.first(shop.times[:end], shop.times[end - 1])
        assert served.counts["bought"].equals(counted(baskets[first:end], served.vocabulary))


def test_baskets_of_one_time_leave_the_replay_in_their_own_order():
    shop = dated([[f"i{number}"] for number in range(120)], step=0)
    served = Replay(shop, WindowSpec(at_most=30), MiningOptions()).before(110)
    sold = served.vocabulary.ids[served.counts["bought"].item_counts.nonzero()]
    assert set(sold) == {f"i{number}" for number in range(80, 110)}


def test_costly_sorts_get_fewer_cases_and_it_is_said(monkeypatch):
    # Only the later test baskets can be found, so pairing the wrong cases would show a lead.
    known, new = [["a", "b"], ["x", "y"]] * 100, [[f"c{n}", f"d{n}"] for n in range(200)]
    shop = dated(known * 8 + new + known)
    full = evaluate(shop)
    monkeypatch.setattr(backtest, "MAX_SORTED_PAIRS", 1)
    found = evaluate(shop)
    assert "200 of the cases" in found.summary
    assert "of the cases" not in full.summary
    assert found.advice == full.advice
    for row, whole in zip(found.results, full.results, strict=True):
        if row.method in ("raw lift", "confidence"):
            assert (row.cases, whole.cases, row.hit_rate, row.answered) == (200, 400, 0.5, 0.5)
        else:
            assert row == whole


def fashions(total, lasting, seed=0):
    """Sixty items in pairs, which are drawn again every `lasting` baskets."""
    draw, items, baskets = random.Random(seed), [f"i{number}" for number in range(60)], []
    for number in range(total):
        if number % lasting == 0:
            draw.shuffle(items)
        first = 2 * draw.randrange(30)
        baskets.append(items[first : first + 2])
    return baskets


def test_a_shop_whose_tastes_change_is_told_to_stay_fresh_and_to_forget():
    found = evaluate(dated(fashions(4000, lasting=400)), limit=1, max_cases=400, blocks=40)
    assert any(sentence.startswith("Keep the counts fresh") for sentence in found.advice)
    assert found.advice[-1].startswith("Use --window 7d")


def test_a_steady_shop_is_told_to_keep_its_window():
    advice = evaluate(dated(fashions(1000, lasting=1000))).advice
    assert advice[0].startswith("Recommendations beat a best-seller list")
    assert advice[-2].startswith("Fresh counts made no clear difference")
    assert advice[-1].startswith("Keep the window at auto")
    assert "1d loses" in advice[-1]


def test_a_shop_without_associations_is_not_told_that_rules_help():
    draw = random.Random(0)
    baskets = [draw.sample([f"i{number}" for number in range(40)], 3) for _ in range(1000)]
    assert "cannot be told apart" in evaluate(dated(baskets)).advice[0]


def test_a_backtest_that_is_stopped_leaves_no_thread_behind():
    def stop(done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        evaluate(dated(themed_baskets(2, 600, 40, 4)), progress=stop)
    assert not [one for one in threading.enumerate() if one.name.startswith("side")]


def test_the_sample_follows_the_seed_and_progress_reaches_its_total():
    shop, steps = dated(themed_baskets(2, 600, 40, 4)), []
    first = evaluate(shop, max_cases=40, progress=lambda *step: steps.append(step))
    assert first.cases == 40
    assert first == evaluate(shop, max_cases=40) != evaluate(shop, max_cases=40, seed=1)
    assert steps == [(done, len(steps) - 1) for done in range(len(steps))]
    assert msgspec.json.decode(msgspec.json.encode(first), type=type(first)) == first


@pytest.mark.parametrize("baskets", [[], [["a", "b"]] * 100, [["a"]] * 1000])
def test_too_little_data_is_said_and_no_figure_given(baskets):
    found = evaluate(dated(baskets))
    assert (found.status, found.results, found.advice) == ("too_little_data", [], [])
    assert found.summary.startswith("Too little data")


@pytest.mark.parametrize(
    "option",
    [
        {"max_cases": 5},
        {"seed": -1},
        {"limit": 0},
        {"blocks": 1},
        {"window": WindowSpec.parse("7d")},
    ],
)
def test_bad_options_are_refused(option):
    with pytest.raises(BadInput):
        evaluate(dated([["a", "b"]] * 200, step=0), **option)


def test_a_list_that_holds_most_of_the_items_is_said_to():
    shop, note = dated(themed_baskets(2, 300, 12, 4)), "holds most of the 12 items"
    assert note in " ".join(evaluate(shop).advice)
    assert note not in " ".join(evaluate(shop, limit=3).advice)
