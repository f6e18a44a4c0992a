"""After whatever goes wrong, the counts and the stock equal the shop's."""

import json

import pytest

from stream_rules.base.times import SECOND
from stream_rules.recommend.cart import CartQuery
from stream_rules.service.admin import offline
from stream_rules.service.connect.job import keep_in_step
from stream_rules.service.connect.puller import HOLD
from stream_rules.service.metrics import Metrics
from stream_rules.service.monitor.history import History
from stream_rules.service.monitor.monitoring import AlertOptions, Monitor
from stream_rules.service.monitor.outbox import OUTBOX
from stream_rules.service.runtime import Service
from stream_rules.service.secrets import Secrets
from stream_rules.service.settings import EngineSettings
from stream_rules.sources.shops import transport
from stream_rules.store.connection import StoredConnection
from tests.connect.conftest import only_shopify, only_woocommerce
from tests.connect.stand_in import DAY, WEBHOOK_SECRET
from tests.servers import wait_until
from tests.services import running

ROUND, HOUR = 200, 3_600


@pytest.fixture
def service(shop, tmp_path):
    """Takes the shop's webhooks while `is_up`."""
    secrets = {f"{shop.platform}_secret": WEBHOOK_SECRET}
    with running(tmp_path / "stream-rules.db", ["ingester"], secrets) as client:

        def deliver(url, headers, body):
            if client.is_up:
                answer = client.post(url, headers=headers, content=body).raise_for_status()
                assert not answer.json()["rejected"]
            return client.is_up

        client.is_up, shop.deliver = True, deliver
        yield client


def working_webhooks(shop):
    return sum(getattr(one, "status", "active") == "active" for one in shop.webhooks.values())


def test_an_hour_of_outage_and_a_kill_in_mid_pull_lose_nothing(shop, ours, service):
    shop.stock_up(products=30, orders=130)
    ours.connect(str(service.base_url))
    while not (ours.connection.tasks[:1] == ["orders"] and ours.connection.cursor):
        ours.puller.step(ours.now())
    pulled = ours.connection.done
    assert 0 < pulled < 130
    assert ours.state["detail"] == f"orders: {pulled} of 130"

    ours.puller = ours.new_puller()  # the first is dead, and still holds the round
    shop.trade(HOLD // SECOND - 60)
    asked = len(shop.requests)
    ours.settle()
    assert len(shop.requests) == asked
    shop.trade(120)
    ours.puller.step(ours.now())
    assert ours.connection.holder == ours.puller.name
    assert ours.connection.done >= pulled or "orders" not in ours.connection.tasks
    ours.settle()
    webhooks = working_webhooks(shop)
    shop.trade(400)
    last = shop.add_order(shop.some_variants())  # only its webhook has told of it

    service.is_up = False
    shop.delete_order(last)
    shop.trade(HOUR)
    assert working_webhooks(shop) < webhooks
    assert ours.state["state"] == "stalled"
    with pytest.raises(AssertionError):
        ours.assert_equal_to_the_shop()

    service.is_up = True
    shop.faults = [503, "cut", None, (429, {}, {"retry-after": "2.0"})]
    ours.settle()
    assert (ours.state["state"], working_webhooks(shop)) == ("in step", webhooks)
    ours.assert_equal_to_the_shop()


def test_polling_alone_keeps_up_while_the_shop_changes_between_pages(shop, ours):
    shop.stock_up(products=30, orders=220)
    ours.connect()
    shop.faults = [lambda: shop.trade(40)] * 60
    ours.settle()
    shop.faults = []
    ours.settle(wait=HOUR * 6)
    ours.assert_equal_to_the_shop()
    assert not shop.webhooks


@only_woocommerce
def test_deletions_between_pages_make_no_order_slip_through(shop, ours):
    shop.stock_up(products=5, orders=230)
    ours.connect()
    while not (ours.connection.tasks[:1] == ["orders"] and ours.connection.cursor):
        ours.puller.step(ours.now())
    for order in list(shop.orders.values())[:40]:
        shop.delete_order(order)
    ours.settle()
    ours.assert_equal_to_the_shop()


@only_woocommerce
def test_the_bin_is_followed_in_and_out(shop, ours):
    shop.stock_up(products=5, orders=9)
    order, product = shop.add_order(shop.some_variants(), age=90 * DAY), shop.products[1_001]
    ours.connect()
    for in_bin in (False, True, False):
        shop.now += 5
        shop.edit(order, in_bin=in_bin)
        shop.change(product, in_bin=in_bin)
        ours.settle(wait=ROUND)
        ours.assert_equal_to_the_shop()


def test_a_round_stores_only_what_is_new_and_finds_a_change_that_shows_late(shop, ours):
    shop.stock_up(products=5, orders=9)
    shop.add_order(shop.some_variants())
    ours.connect()
    ours.settle()
    events, catalog = len(ours.events()), ours.store.backend.head("catalog")
    ours.settle(wait=ROUND)
    assert (len(ours.events()), ours.store.backend.head("catalog")) == (events, catalog)
    shop.add_order(shop.some_variants(), age=8 * 60)
    ours.settle(wait=ROUND)
    assert len(ours.events()) == events + 1
    shop.add_order(shop.some_variants(), age=5 * HOUR)  # dated by a clock in another zone
    ours.settle(wait=HOUR)
    assert len(ours.events()) == events + 2


def test_pulled_orders_are_the_events_that_their_webhooks_give(shop, ours, service):
    shop.stock_up(products=5, orders=0)
    ours.connect(str(service.base_url))
    ours.settle()
    while len({order.is_by_phone for order in shop.orders.values()}) < 2:
        shop.add_order(shop.some_variants())
    by_webhook = ours.events()
    ours.settle(wait=ROUND)
    assert ours.events() == by_webhook * 2
    assert all(event["customer"] for event in by_webhook)


@only_shopify
def test_a_pulled_bundle_is_one_line_and_a_tip_none(shop, ours):
    names = "Pot", "Cup", "Jam", "Tip"
    pot, cup, jam, tip = (shop.add_product(name).variants[0] for name in names)
    tip.sku, tip.product.id = None, None
    del shop.products[max(shop.products)]
    for line in shop.add_order([pot, cup, jam, tip]).lines[:2]:
        line.bundle = 77
    ours.connect()
    ours.settle()
    assert [line["id"] for line in ours.events()[0]["items"]] == ["JAM", "Set"]


def test_a_product_that_was_deleted_before_the_pull_is_not_suggested(shop, ours):
    def suggested():
        answer = offline.read_generation(ours.store, {}).recommend(CartQuery((shop.item(tea),)))
        return [one.name for one in answer.recommendations]

    tea, pot, mug = (shop.add_product(name).variants[0] for name in ("Tea", "Pot", "Mug"))
    for _ in range(4):
        shop.add_order([tea, pot, mug]).lines[1].product_id = 0  # as WooCommerce then says
        shop.add_order(shop.add_product(f"Other{shop.new_id()}").variants)
    shop.delete_product(pot.product)
    ours.connect()
    ours.settle()
    assert suggested() == ["Mug"]
    if shop.platform == "shopify":  # where its SKU makes it the same item
        shop.add_product("Pot")
        ours.settle(wait=ROUND)
        assert sorted(suggested()) == ["Mug", "Pot"]


@only_shopify
def test_orders_under_a_former_sku_count_for_their_product(shop, ours):
    tea, tee = shop.add_product("Tea").variants[0], shop.add_product("Tee", ["S", "M"]).variants[0]
    for skus in (["TEA", "TEE-S"], ["OLD-1", "OLD-2"]):
        for line, sku in zip(shop.add_order([tea, tee]).lines, skus, strict=True):
            line.sku = sku
    ours.connect()
    for wait in (0, 2 * HOUR):
        ours.settle(wait)
        ours.assert_equal_to_the_shop()


def test_long_orders_refunds_and_products_are_whole(shop, ours):
    product = shop.add_product("Bead", [f"No {n}" for n in range(130)])
    others = [shop.add_product(f"Cord{n}").variants[0] for n in range(2)]
    shop.add_order([*product.variants, others[0]])
    order = shop.add_order([others[1], others[0], *product.variants])
    shop.refund(order, order.lines[2:])
    ours.connect()
    ours.settle()
    ours.assert_equal_to_the_shop()


def test_a_failing_shop_shows_in_the_status_and_is_asked_less_often(shop, ours, monkeypatch):
    shop.stock_up(products=3, orders=3)
    ours.connect()
    ours.settle()
    shop.add_order(shop.some_variants())
    shop.faults = [502] * 8
    ours.settle(wait=ROUND)
    assert ours.state["state"] == "failing"
    assert ours.state["detail"] == f"{shop.url} answers with the status 502"
    assert len(shop.faults) == 4
    ours.settle(wait=ROUND)
    shop.faults = [(200, {"data": {}}, {})]
    ours.settle(wait=ROUND)
    assert "not in the form" in ours.state["detail"]
    shop.faults = [(429, {}, {"retry-after": "900"})]
    ours.settle(wait=ROUND)
    assert ours.puller.step(ours.now()) == 900
    ours.settle(wait=900)
    assert ours.state["state"] == "in step"
    ours.assert_equal_to_the_shop()

    monkeypatch.setattr(transport, "ANSWER_SECONDS", 0.05)
    ours.puller, shop.faults = ours.new_puller(), ["hang"] * 4
    ours.settle(wait=ROUND)
    assert ours.state["detail"] == f"{shop.url} does not answer in time"


@only_woocommerce
def test_a_lasting_failure_raises_one_alert_and_shows_in_the_metrics(shop, ours):
    monitor = Monitor(ours.store, History(ours.store), AlertOptions(), lambda: True)

    def after(rounds, status=None):
        for _ in range(rounds):
            shop.faults = [status] * 8
            ours.settle(wait=ROUND)
            monitor.step(ours.now())
        bodies = sorted(ours.store.backend.fields(OUTBOX).items())
        shown = Service(ours.store, EngineSettings.from_options()).status()
        metrics = Metrics().collect(shown | {"connection": ours.state})
        (up,) = (one.samples[0].value for one in metrics if one.name.endswith("connection_up"))
        return up, [json.loads(body)["type"] for _, body in bodies]

    ours.connect()
    assert after(1) == (1, [])
    assert after(2, 502) == (0, [])
    assert after(1) == (1, [])
    assert after(6, 401) == (0, ["connection.raised"])
    assert after(1) == (1, ["connection.raised", "connection.cleared"])


def test_a_process_with_no_credential_leaves_the_round_to_another(shop, ours, caplog):
    shop.stock_up(products=3, orders=3)
    ours.connect()
    ours.settle()
    able, ours.puller = ours.puller, ours.new_puller(secrets={})
    ours.settle()
    assert f"set STREAM_RULES_{shop.platform.upper()}_" in caplog.records[-1].cause
    ours.settle(wait=HOUR)
    assert caplog.text.count("cannot pull") == 1
    assert ours.state["detail"] == "no running service has the shop's credential"
    ours.puller = able
    ours.settle()
    assert ours.state["state"] == "in step"


@only_woocommerce
def test_a_process_that_lost_the_round_stores_no_progress(shop, ours):
    shop.stock_up(products=3, orders=3)
    ours.connect()
    first, ours.puller = ours.puller, ours.new_puller()
    shop.faults = [ours.connect]
    first.step(ours.now())
    assert (ours.connection.holder, ours.connection.tasks) == (ours.puller.name, [])


@only_shopify
def test_shopify_throttles_and_its_tokens_expire(shop, ours):
    shop.stock_up(products=12, orders=70)
    ours.connect()
    ours.settle()
    assert shop.throttled
    shop.add_order(shop.some_variants())
    ours.settle(wait=DAY + HOUR)
    assert len(shop.tokens) == 2
    ours.assert_equal_to_the_shop()


@only_shopify
def test_orders_that_shopify_hides_after_60_days_are_not_taken_for_deleted(shop, ours):
    shop.stock_up(products=3, orders=2)
    scopes, shop.scopes = shop.scopes, ["read_orders", "read_products"]
    shop.shows_emails = False
    shop.add_order(shop.some_variants(), age=100 * DAY)
    shop.add_order(shop.some_variants(), age=60 * DAY - HOUR)
    ours.connect()
    ours.settle()
    assert len(ours.state["notes"]) == 4
    assert "only the last 60 days" in ours.state["notes"][0]
    ours.settle(wait=3 * HOUR)
    assert [event.get("type", "order") for event in ours.events()] == ["order"] * 3
    shop.scopes, shop.shows_emails = scopes, True
    ours.settle(wait=ROUND)
    assert ours.state["notes"] == []
    ours.assert_equal_to_the_shop()


@only_shopify
def test_an_inventory_webhook_has_the_total_of_all_locations_pulled(shop, ours, service):
    (variant,) = shop.add_product("Mug").variants
    ours.connect(str(service.base_url))
    ours.settle()
    shop.now += 1
    variant.stock = 0
    message = shop.message("stock", variant)
    variant.stock = 7  # at another location
    shop.deliver("/v1/webhooks/shopify", *message)
    assert ours.catalog.card("MUG")
    ours.settle()
    assert ours.catalog.product("MUG")["stock"] == 7


@only_woocommerce
def test_a_key_that_may_not_write_still_pulls_and_a_paused_webhook_stays_so(shop, ours):
    shop.stock_up(products=3, orders=3)
    shop.may_write = False
    ours.connect("https://rules.example")
    ours.settle()
    assert "webhooks are not registered" in ours.state["notes"][0]
    ours.assert_equal_to_the_shop()
    shop.may_write = True
    ours.settle(wait=ROUND)
    next(iter(shop.webhooks.values())).status = "paused"
    ours.settle(wait=ROUND)
    assert ours.state["notes"] == ["Webhooks that are paused in WooCommerce: order.created."]


@only_woocommerce
def test_a_running_service_takes_up_a_new_connection(shop, ours):
    shop.stock_up(products=3, orders=3)
    settings, secrets = EngineSettings.from_options(), Secrets(**shop.secrets)
    with Service(ours.store, settings, ["ingester"], [keep_in_step], None, secrets) as service:
        assert service.status()["connection"] is None
        ours.connect()
        ours.puller.finish()
        wait_until(lambda: service.status()["connection"]["state"] == "in step")
    assert not StoredConnection(ours.store).connection.holder
    ours.assert_equal_to_the_shop()


@only_shopify
def test_an_order_by_buy_it_now_has_the_visitor_of_its_line(shop, ours):
    shop.stock_up(products=2, orders=3)
    ours.connect()
    ours.settle()
    orders = [event for event in ours.events() if event["type"] == "order"]
    hashed = ours.store.key().visitor
    assert orders and all(one["visitor"] == hashed(f"v{one['id']}") for one in orders)
