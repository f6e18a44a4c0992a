from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from stream_rules.base.arrays import owners_of
from stream_rules.base.times import DAY, HOUR, MINUTE, SECOND, parse_time
from stream_rules.events.intake import Intake
from stream_rules.events.model import EventType
from stream_rules.sources.simulated import SimulatedShop

NOW = parse_time("2026-03-11T14:20:31Z")


class Orders:
    """Which order holds which product."""

    def __init__(self, shop, batch):
        orders = batch.only(batch.types == EventType.ORDER)
        self.times, self.sizes = orders.times, orders.sizes
        owners = owners_of(orders.sizes)
        self.held = {product.id: np.zeros(len(orders), bool) for product in shop.products}
        for code, item in enumerate(orders.item_ids):
            self.held[item][owners[orders.items == code]] = True
        self.recent = self.times >= shop.now - 7 * DAY
        self.reference = ~self.recent & (self.times >= shop.now - 35 * DAY)

    def holding(self, *items):
        return np.all([self.held[item] for item in items], axis=0)

    def confidence(self, rule, period=True):
        return self.held[rule.consequent][self.holding(*rule.antecedent) & period].mean()


@pytest.fixture(scope="module", params=[0, 1])
def shop(request):
    return SimulatedShop(NOW, seed=request.param)


@pytest.fixture(scope="module")
def history(shop):
    return shop.history()


@pytest.fixture(scope="module")
def orders(shop, history):
    return Orders(shop, history)


def change_of(shop, story):
    return next(change for change in shop.changes if change.story == story)


def test_products_are_distinct_and_all_sell(shop, orders):
    assert 150 <= len({product.id for product in shop.products}) == len(shop.products) <= 250
    assert len({(p.department, p.category) for p in shop.products}) == len(
        {p.category for p in shop.products}
    )
    counts = sorted(held.sum() for held in orders.held.values())
    assert counts[0] > 0
    assert counts[-1] > 10 * np.median(counts)


def test_history_looks_like_a_shop(history, orders):
    assert NOW - 90 * DAY <= history.times[0] <= history.times[-1] < NOW
    assert (np.diff(history.times) >= 0).all()
    assert 30_000 < len(orders.times) < 60_000
    assert orders.sizes.min() == 1
    assert 3.5 < orders.sizes.mean() < 6
    hours = np.bincount(orders.times // HOUR % 24)
    assert hours[18] > 10 * hours[3]
    weekdays = np.bincount((orders.times // DAY + 3) % 7)
    assert weekdays.argmax() == 5  # Saturday
    types = Counter(history.types.tolist())
    assert 0 < types[EventType.CANCEL] < types[EventType.REFUND] < 0.03 * len(orders.times)
    assert types[EventType.SESSION_CLICK] > 10_000


def test_refunds_and_cancels_follow_their_orders(shop):
    bought = {}
    for event in shop.history(5).to_events():
        items = {line["id"] for line in event.get("items", ())}
        if event["type"] == "order":
            assert event["id"] not in bought
            bought[event["id"]] = items
        elif event["type"] != "view":
            assert items <= bought[event["id"]]


def test_bundles_hold(shop, orders):
    for bundle in shop.bundles:
        assert orders.holding(*bundle.antecedent).sum() > 200
        assert bundle.share - 0.05 < orders.confidence(bundle) < bundle.share + 0.15
        assert orders.confidence(bundle) > 5 * orders.held[bundle.consequent].mean()


@pytest.mark.parametrize("story", ["new bundle", "broken bundle", "stronger bundle"])
def test_an_association_changes_while_its_items_keep_their_counts(shop, orders, story):
    change = change_of(shop, story)
    assert NOW - 7 * DAY < change.time < NOW
    assert (orders.holding(*change.antecedent) & orders.recent).sum() > 100
    assert orders.confidence(change, orders.reference) == pytest.approx(change.before, abs=0.12)
    assert orders.confidence(change, orders.recent) == pytest.approx(change.after, abs=0.12)
    for item in (*change.antecedent, change.consequent):
        held = orders.held[item]
        assert held[orders.recent].mean() == pytest.approx(held[orders.reference].mean(), rel=0.25)


@pytest.mark.parametrize("story", ["stock-out", "launch"])
def test_an_item_goes_or_comes(shop, orders, story):
    change = change_of(shop, story)
    on_sale = (orders.times >= change.time) == (story == "launch")
    held = orders.holding(*change.antecedent)
    assert held[on_sale].mean() > 0.02
    assert not held[~on_sale].any()


def test_the_seed_decides_everything():
    first, again, other = (SimulatedShop(NOW, seed).history(2).to_events() for seed in (3, 3, 4))
    assert first == again != other


def test_a_later_run_repeats_the_orders_and_supersedes_them():
    shop = SimulatedShop(NOW)
    changed = {item for each in shop.changes for item in (*each.antecedent, each.consequent)}

    def essence(event):
        lines = [line for line in event.get("items", ()) if line["id"] not in changed]
        return repr({**event, "updated": None, "items": lines})

    first = shop.history(9)
    later = SimulatedShop(NOW + 2 * DAY + HOUR).history(11)
    shared = later.only(later.times < NOW)
    assert list(map(essence, first.to_events())) == list(map(essence, shared.to_events()))
    assert (shared.updated > first.updated)[first.types == EventType.ORDER].all()


def test_live_events_do_not_depend_on_how_time_is_cut(shop):
    cuts = [NOW + seconds * SECOND for seconds in (0, 1, 1, 29, 30, 95, 180)]
    pieces = [event for start, end in pairwise(cuts) for event in shop.live(start, end)]
    assert pieces == shop.live(cuts[0], cuts[-1])
    assert 2 < sum(event["type"] == "order" for event in pieces) / 180 < 4


def test_live_events_are_valid_and_continue_the_history(shop, history):
    intake = Intake(NOW)
    for position, event in enumerate(shop.live(NOW, NOW + 10 * MINUTE)):
        intake.add_object(event, "live", position)
    parsed = intake.finish()
    assert not parsed.rejected
    assert not set(parsed.batch.ids) & set(history.ids)
    live = Orders(shop, parsed.batch)
    assert not live.holding(*change_of(shop, "stock-out").antecedent).any()
    assert live.confidence(change_of(shop, "new bundle")) > 0.35
