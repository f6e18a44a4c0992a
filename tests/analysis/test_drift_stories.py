"""Each change is one story, with the cause that was planted and the money that it moved."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest

from stream_rules import Recommender
from stream_rules.analysis.drift import find_drift
from stream_rules.analysis.drift.digest import digest, week_ended
from stream_rules.analysis.drift.monitor import monitor_step
from stream_rules.analysis.drift.stories.stretches import best_cut
from stream_rules.analysis.report import build_report, report_page
from stream_rules.base.arrays import owners_of
from stream_rules.base.times import DAY, HOUR, MINUTE, WEEK, format_time, parse_time
from stream_rules.catalog.catalog import Catalog
from stream_rules.catalog.edits import put_products
from stream_rules.catalog.names import ItemNames
from stream_rules.service.monitor.drift_record import Timeline
from tests.analysis.drift_cases import IDS, ITEMS, MUG, TEA, dated_of, steady

A, B, C = 30, 40, 50


@pytest.fixture
def shop():
    held, times = steady(35, daily=400)
    return held, times, times > 28 * DAY


def told(dated, *periods):
    stories = find_drift(dated, *periods).stories
    return [(story.why, *sorted(map(IDS.index, story.items))) for story in stories]


def some(held, share, seed=1):
    return np.random.default_rng(seed).random(len(held)) < share


def priced(dated, prices=None):
    by_item = np.array([(prices or {}).get(code, 2.0) for code in range(ITEMS)])
    return replace(dated, money=by_item[dated.baskets.items])


def line_times(dated):
    return dated.times[owners_of(dated.baskets.sizes)]


def with_products(dated, *products):
    catalog = Catalog().updated(put_products(products, Catalog()).changes)
    return replace(dated, names=ItemNames(catalog, dated.names))


def monitored(dated, days):
    state, timeline, alerts = None, Timeline(), []
    for day in days:
        step = monitor_step(state, dated.take(dated.times <= day * DAY + HOUR))
        state, timeline, alerts = step.state, timeline.after(step), alerts + step.alerts
    return timeline.entries, alerts


@pytest.mark.parametrize(
    ("old", "new"), [([], [B, C]), ([A, B, C], []), ([0, A], [C]), ([1, 2], [])]
)
def test_a_bundle_is_one_story_one_entry_and_one_alert(shop, old, new):
    held, times, late = shop
    held[:, new] = False
    held[np.ix_(late & some(held, 0.1), old + new)] = True
    dated, items = dated_of(held, times), sorted(IDS[code] for code in old + new)
    [story] = find_drift(dated).stories
    assert (story.why, sorted(story.items), story.cause) == ("new_bundle", items, "association")
    assert story.evidence["recent_sold"] == held[late][:, old + new].all(axis=1).sum()
    assert [action.kind for action in story.actions] == ["bundle", "pin"]
    [entry], [alert] = monitored(dated, range(28, 35))
    assert all(item in text for item in items for text in (entry.sentence, alert.sentence))


@pytest.mark.parametrize("size", [1, 2, 3])
def test_a_bundle_is_not_put_down_to_the_larger_baskets_that_it_makes(shop, size):
    _, times, late = shop
    held = np.random.default_rng(0).random((len(times), 15)).argsort(axis=1) < size
    held[np.ix_(late & some(held, 0.1), [1, 2, 3])] = True
    assert told(dated_of(held, times)) == [("new_bundle", 1, 2, 3)]
    assert len(monitored(dated_of(held, times), range(28, 35))[1]) == 1
    held[late, 9] = False
    assert sorted(told(dated_of(held, times))) == [("new_bundle", 1, 2, 3), ("sold_out", 9)]


def test_new_items_that_also_sell_apart_are_launches(shop):
    held, times, late = shop
    held[np.ix_(~late, [TEA, MUG])] = False
    assert {why for why, *_ in told(dated_of(held, times))} == {"launched"}


def test_a_bundle_that_ends_is_one_story(shop):
    held, times, late = shop
    held[np.ix_(~late & some(held, 0.1), [A, B, C])] = True
    assert told(dated_of(held, times)) == [("broken_pair", A, B, C)]


def test_a_launch_has_its_day_and_a_rare_item_that_takes_off_is_none(shop):
    held, times, late = shop
    held[~late, 5] = False
    [story] = find_drift(dated_of(held, times)).stories
    assert (story.why, story.urgent) == ("launched", False)
    assert parse_time(story.since) == times[held[:, 5]][0]
    assert story.evidence["sold_since"] == held[:, 5].sum()
    held[1000::3000, 5] = True
    assert told(dated_of(held, times)) == [("unknown", 5)]


@pytest.mark.parametrize(
    ("product", "why", "urgent", "actions"),
    [
        ({}, "sold_out", True, ["restock", "hide"]),
        ({"stock": 0}, "sold_out", True, ["restock"]),
        ({"stock": 7}, "unknown", True, ["restock"]),
        ({"stock": 0, "backorder": True}, "unknown", True, ["restock"]),
        ({"published": False}, "discontinued", False, []),
    ],
)
def test_the_catalogue_says_why_an_item_stopped(shop, product, why, urgent, actions):
    held, times, late = shop
    held[late, 5] = False
    variant = {"id": "variant", "parent": IDS[5], **product}
    for row in (variant, {"id": IDS[5], **product}):
        [story] = find_drift(with_products(dated_of(held, times), row)).stories
        assert (story.why, story.urgent, [one.kind for one in story.actions]) == (
            why,
            urgent,
            actions,
        )
        assert story.evidence["sold"] == 0


def test_todays_catalogue_does_not_explain_the_past():
    held, times = steady(60)
    held[(times > 28 * DAY) & (times < 40 * DAY), 5] = False
    dated = with_products(dated_of(held, times), {"id": IDS[5], "published": False})
    assert told(dated, "7d", "28d", format_time(35 * DAY)) == [("sold_out", 5)]
    assert told(dated, "7d", "28d", format_time(47 * DAY)) == [("back_in_stock", 5)]


def test_a_recommender_gives_drift_its_catalogue():
    shop = Recommender()
    shop.add([["tea", "mug", "milk"], ["jam", "bread"], ["milk", "jam"]] * 200)
    shop.add([["tea", "mug"], ["jam", "bread"], ["jam"]] * 60)
    shop.put_products([{"id": "milk", "published": False}])
    stories = find_drift(shop.history(), 180, 600).stories
    assert [(story.item, story.why) for story in stories] == [("milk", "discontinued")]


def test_a_month_without_a_sale_is_discontinued():
    held, times = steady(90)
    held[times > 60 * DAY, 5] = False
    assert told(dated_of(held, times), "30d", "60d") == [("discontinued", 5)]


def test_an_item_of_the_weekends_is_not_sold_out_by_friday():
    held, times = steady(35, daily=400)
    held[(times // DAY % 7 > 1) | ((times > 28 * DAY) & some(held, 0.7)), 0] = False
    assert told(dated_of(held, times)) == [("unknown", 0)]


def test_only_a_best_sellers_stock_out_alerts(shop):
    held, times, late = shop
    held[some(held, 0.6), 59] = False
    held[np.ix_(late, [5, 59])] = False
    held[late & some(held, 0.6), 2] = False
    entries, alerts = monitored(dated_of(held, times), [34])
    assert [alert.story.item for alert in alerts] == [IDS[5]]
    [message] = digest([entry.story for entry in entries], 39 * DAY)
    assert f"{IDS[59]} (sold out, -" in message.sentence and IDS[2] in message.sentence
    assert IDS[5] not in message.sentence


def test_a_digest_is_due_once_as_the_looks_pass_a_monday():
    monday = parse_time("2026-03-02")
    ends = [week_ended(monday + day * DAY, monday + (day + 1) * DAY) for day in range(-1, 8)]
    assert list(filter(None, ends)) == [monday, monday + WEEK]
    assert week_ended(None, monday) is None


def test_a_mover_that_then_sells_out_has_one_entry_and_an_alert():
    held, times = steady(45, daily=400)
    held[(times > 28 * DAY) & (some(held, 0.6) | (times > 36 * DAY)), 2] = False
    dated = dated_of(held, times)
    [entry], alerts = monitored(dated, range(28, 36))
    assert (entry.story.why, alerts) == ("unknown", [])
    [entry], [alert] = monitored(dated, range(28, 42))
    assert entry.story.why == alert.story.why == "sold_out"


def test_a_new_best_seller_that_sells_out_is_no_return_to_normal():
    held, times = steady(60)
    held[(times < 20 * DAY) | (times > 45 * DAY), 1] = False
    alerts = monitored(dated_of(held, times), range(20, 53, 2))[1]
    assert [(alert.status, alert.story.why) for alert in alerts] == [("raised", "sold_out")]


def test_a_price_is_a_cause_only_if_it_moved_against_the_sales(shop):
    held, times, late = shop
    held[late & some(held, 0.1), A] = True
    dated = priced(dated_of(held, times))
    is_changed = (dated.baskets.items == A) & (line_times(dated) > dated.times[-1] - 7 * DAY)
    [story] = find_drift(replace(dated, money=np.where(is_changed, 1.5, dated.money))).stories
    assert (story.why, story.evidence["recent_price"]) == ("price_changed", 1.5)
    now, before = story.findings[0].recent, story.findings[0].reference
    assert story.money[""] == pytest.approx(
        1.5 * now.together - 2 * before.together * now.baskets / before.baskets, abs=0.01
    )
    assert told(replace(dated, money=np.where(is_changed, 3, dated.money))) == [("unknown", A)]


def test_the_loss_of_those_who_pay_less_is_no_new_price(shop):
    held, times, late = shop
    pays_more = some(held, 0.25)
    held[late & ~pays_more, 2] = False
    dated = priced(dated_of(held, times))
    factors = np.repeat(1 + pays_more[held.any(axis=1)], dated.baskets.sizes)
    assert told(replace(dated, money=dated.money * factors)) == [("unknown", 2)]


@pytest.mark.parametrize("tie", ["partners", "name", "category", "buyers", None])
def test_a_replacement_needs_more_than_a_coincidence(shop, tie):
    held, times, late = shop
    old = TEA if tie == "partners" else 8
    customers = np.where(held[:, old], np.arange(len(held)) % 50, np.arange(len(held))) + 1
    held[:, C] = late & held[:, old]
    held[late, old] = False
    dated = dated_of(held, times)
    if tie == "buyers":
        dated = replace(dated, customers=customers[held.any(axis=1)])
    fields = {"name": ["Oat milk 1l", "Oat milk 750"], "category": [["Drinks", "Oat"]] * 2}
    if tie in fields:
        field = "name" if tie == "name" else "categories"
        rows = zip((old, C), fields[tie], strict=True)
        dated = with_products(dated, *({"id": IDS[code], field: value} for code, value in rows))
    expected = [("replaced", old, C)] if tie else [("launched", C), ("sold_out", old)]
    assert sorted(told(dated)) == expected


@pytest.mark.parametrize(("factor", "why"), [(0.1, "seasonal"), (0, "unknown")])
def test_last_year_explains_only_what_happened_then_too(shop, factor, why):
    held, times, late = shop
    earlier, then = steady(35, seed=1, daily=400)
    earlier[(then > 28 * DAY) & some(earlier, factor), A] = True
    held[late & some(held, 0.1), A] = True
    dated = dated_of(np.vstack([earlier, held]), np.r_[then, times + 364 * DAY])
    assert told(dated) == [(why, A)]


def test_one_customers_change_is_a_story_but_no_finding_or_entry(shop):
    held, times, late = shop
    theirs = late & some(held, 0.05)
    held[theirs, C] = True
    customers = np.where(theirs, 1, 2 + np.arange(len(held)))[held.any(axis=1)]
    dated = replace(dated_of(held, times), customers=customers)
    report = find_drift(dated)
    assert (told(dated), report.findings) == ([("one_customer", C)], [])
    assert report.stories[0].evidence == {"recent_sold": theirs.sum(), "reference_sold": 0}
    assert monitored(dated, [34]) == ([], [])


def test_stories_rank_by_money_with_the_partners_that_they_take_along(shop):
    held, times, late = shop
    held[late & held[:, TEA] & some(held, 0.35), MUG] = False
    held[np.ix_(late, [TEA, 1])] = False
    dated = dated_of(held, times)
    assert [story.item for story in find_drift(dated).stories] == [IDS[1], IDS[TEA]]
    report = find_drift(priced(dated, {MUG: 100}))
    tea, other = report.stories
    assert (report.ranked_in, tea.item, other.item) == ("", IDS[TEA], IDS[1])
    assert other.money[""] == pytest.approx(2 * other.gained, abs=0.2)
    mugs = (
        held[late, MUG].sum()
        - held[~late, MUG].sum() * held[late].any(1).sum() / held[~late].any(1).sum()
    )
    assert IDS[MUG] in tea.partners + tea.items
    assert tea.money[""] == pytest.approx(2 * tea.gained + 100 * mugs, rel=0.03)


def test_currencies_are_never_added_and_a_bulk_line_sets_no_worth(shop):
    held, times, late = shop
    held[late, 1] = False
    dated = priced(dated_of(held, times))
    in_yen = np.arange(len(dated.times)) % 4 == 0
    money = np.where(np.repeat(in_yen, dated.baskets.sizes), 300, dated.money)
    money[np.flatnonzero((dated.baskets.items == 1) & (money == 2))[-1]] = 1e6
    report = find_drift(replace(dated, money=money, currencies=np.where(in_yen, "JPY", "EUR")))
    [story] = report.stories
    expected = {"EUR": 0.75 * 2 * story.gained, "JPY": 0.25 * 300 * story.gained}
    assert (report.ranked_in, story.money) == ("EUR", pytest.approx(expected, rel=0.1))


def test_what_is_left_out_makes_up_the_shops_own_counts(shop):
    held, times, late = shop
    held[late & some(held, 0.1), A] = True
    wide = np.hstack([held, np.zeros_like(held)])
    wide[500::200] = True
    dated = dated_of(wide, times, [str(code) for code in range(2 * ITEMS)])
    [finding] = find_drift(dated).findings
    is_recent = times > dated.times[-1] - 7 * DAY
    assert finding.recent.together + finding.left_out_recent == wide[is_recent, A].sum()
    assert finding.reference.together + finding.left_out_reference == wide[~is_recent, A].sum()
    assert f"add {finding.left_out_recent} recently and " in finding.sentence


def test_a_date_ends_with_its_day_and_periods_may_be_words(shop):
    dated = dated_of(*shop[:2])
    report = find_drift(dated, "1 week", "20 days", "1970-01-30")
    assert report == find_drift(dated, "7d", "20d", "1970-01-30T23:59:59.999999")


def test_an_order_from_a_fast_clock_does_not_empty_short_periods():
    held, times = steady(1, daily=4000)
    held, times = np.vstack([held, held[held.any(axis=1)][:1]]), np.append(times // 24, 2 * HOUR)
    dated = dated_of(held, times)
    report = find_drift(dated, "10m", "40m")
    assert (report.status, report.stories) == ("ok", [])
    assert "long after the rest: 1" in report.notes[0]
    assert monitor_step(None, dated, "10m", "40m").state.looked > HOUR - 2 * MINUTE


def test_the_best_cut_is_that_of_trying_every_row():
    def fit(sales, start, stop):
        sold = sum(start <= row < stop for row in sales)
        return sold * np.log(sold / (stop - start)) if sold else 0

    for seed in range(30):
        random = np.random.default_rng(seed)
        sales = np.flatnonzero(random.random(60) < np.repeat(random.random(3), 20))
        best = max(fit(sales, 0, cut) + fit(sales, cut, 60) for cut in range(1, 60))
        assert best_cut(sales, 0, 60)[1] == pytest.approx(best - fit(sales, 0, 60))


def test_a_timeline_of_the_first_release_is_read_and_its_alert_cleared():
    held, times = steady(80)
    held[(times > 30 * DAY) & (times < 40 * DAY), 5] = False
    dated = dated_of(held, times)
    step = monitor_step(None, dated.take(dated.times < 38 * DAY))
    stored = msgspec.to_builtins(step.state)
    [episode] = stored["episodes"]
    del episode["periods"]
    episode["story"] = dict(list(episode["story"].items())[:9])
    episode["story"]["findings"] = [
        dict(list(f.items())[:11]) for f in episode["story"]["findings"]
    ]
    state = msgspec.convert(stored, type(step.state))
    later = monitor_step(state, dated.take(dated.times < 40 * DAY))
    assert (later.alerts, later.timeline) == ([], [])
    [cleared] = monitor_step(later.state, dated).alerts
    assert (cleared.status, cleared.key) == ("cleared", step.alerts[0].key)


@pytest.mark.parametrize("has_catalogue", [False, True])
def test_items_that_share_a_name_are_told_apart_by_their_ids(shop, has_catalogue):
    held, times, late = shop
    held[np.ix_(late & some(held, 0.1), [A, B, C])] = True
    dated = replace(dated_of(held, times), names={IDS[A]: "Cola", IDS[B]: "Cola", IDS[C]: "Gin"})
    if has_catalogue:
        dated = with_products(dated, {"id": "gin-small", "parent": IDS[C], "name": "Gin"})
    [story] = find_drift(dated).stories
    for text in (story.title, story.sentence, story.actions[0].sentence):
        assert f"Cola ({IDS[A]})" in text and f"Cola ({IDS[B]})" in text and "Gin (" not in text
    page = report_page(build_report(dated))
    assert f'<bdi>Cola</bdi> <bdi class="note">({IDS[A]})</bdi>' in page


def test_a_pair_that_was_no_rule_has_vanished_once_it_is_never_bought(shop):
    held, times, late = shop
    held[:, A], held[:, B] = some(held, 0.2, seed=2), some(held, 0.2, seed=3)
    held[late, B] = ~held[late, A] & some(held, 0.25, seed=4)[late]
    [found] = find_drift(dated_of(held, times)).findings
    assert (found.change, found.cause, found.recent.together) == ("vanished", "association", 0)
