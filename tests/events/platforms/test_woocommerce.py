import pytest

from stream_rules.base.errors import BadInput
from stream_rules.base.times import parse_time
from stream_rules.events.batch import EventBatch
from stream_rules.events.platforms import translate
from tests.events.platforms.messages import baskets_of, fed, settled
from tests.events.platforms.messages import woo_order as order

SOLD = [["1", "2"]]


def test_times_are_the_gmt_ones_and_names_are_text():
    [event] = translate("woocommerce", order("completed", products=[9]), "order.created")
    assert event["time"] == "2026-03-01T10:00:00Z"
    assert event["items"] == [{"id": "9", "name": "Tea & toast", "quantity": 1}]


@pytest.mark.parametrize("seconds_apart", [0, 1])
@pytest.mark.parametrize(
    ("statuses", "baskets"),
    [
        (["checkout-draft", "pending"], []),
        (["pending", "on-hold"], SOLD),
        (["pending", "on-hold", "failed"], []),
        (["pending", "failed", "processing"], SOLD),
        (["processing", "shipped-by-a-plugin"], SOLD),
        (["processing", "cancelled"], []),
        (["processing", "completed", "refunded"], []),
    ],
)
def test_the_last_status_decides(statuses, baskets, seconds_apart):
    updates = [order(status, at * seconds_apart) for at, status in enumerate(statuses)]
    assert settled("woocommerce", *updates) == baskets


def test_a_cancelled_order_can_be_revived_and_edited():
    updates = order("processing"), order("cancelled", 1), order("processing", 2, products=(1, 3))
    assert settled("woocommerce", *updates) == [["1", "3"]]


def test_a_partial_refund_names_no_item_and_leaves_the_basket():
    refunded = order("completed", 1, refunds=[{"id": 728, "reason": "", "total": "-3.00"}])
    assert settled("woocommerce", order("completed"), refunded) == SOLD


def test_variations_are_their_product_and_a_deleted_product_is_its_sku():
    lines = [
        {"product_id": 22, "variation_id": 23, "name": "Cap - Red", "parent_name": "Cap"},
        {"product_id": 0, "sku": "OLD", "name": "Old cap"},
    ]
    [event] = translate("woocommerce", order("completed", line_items=lines))
    assert event["items"] == [{"id": "22", "name": "Cap"}, {"id": "OLD", "name": "Old cap"}]


def test_an_order_comes_back_from_the_bin():
    sold = fed("woocommerce", order("completed")).batch
    time = parse_time("2026-03-01T10:00:10Z")
    binned = fed("woocommerce", {"id": 727}, topic="order.deleted", time=time).batch
    restored = fed("woocommerce", order("completed", 20), topic="order.restored").batch
    assert baskets_of(EventBatch.joined([binned, sold])) == []
    assert baskets_of(EventBatch.joined([restored, binned, sold])) == SOLD


def test_only_a_bare_id_deletes():
    assert translate("woocommerce", {"id": 7}, "order.deleted") == [{"type": "cancel", "id": "7"}]
    with pytest.raises(BadInput):
        translate("woocommerce", order("completed"), "order.deleted")


def test_pings_and_other_topics_leave_no_trace():
    for parsed in (
        fed("woocommerce", b"webhook_id=12"),
        fed("woocommerce", {"id": 727}, topic="product.deleted"),
    ):
        assert not len(parsed.batch)
        assert not parsed.rejected
