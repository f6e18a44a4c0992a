"""Times and rows are read by the intake as the file reader reads them."""

import json

import polars as pl
import pytest

from stream_rules.base.errors import BadInput
from stream_rules.base.times import NEVER, format_time
from stream_rules.events.model import MAX_NAME_LENGTH
from stream_rules.events.times import event_time
from stream_rules.sources.files.lines.dates import parse_times
from tests.events.test_intake import GOOD, as_json, every_way, refusal
from tests.sources.files.reading import baskets_of, folded, read_paths

TIMES = [20270102, 20270102103000, 46000, 46000.5, 1772359200, 1701011210000, 1772359200123456]
TIMES += [1772359200000000000, "2026-03-01 10:00:00 UTC", "2026-03-01 10:00:00 -0500", "1969-07-20"]
NO_TIMES = [0, 1, -5, 2027, 20271302, 99_999_999, "0001-01-01T00:00:00Z", "1970-01-01T01:00:00"]


@pytest.mark.parametrize("value", TIMES + NO_TIMES)
def test_a_time_is_read_as_in_a_file(value):
    (in_file,) = parse_times(pl.Series([str(value)]), None, str)
    assert (in_file == NEVER) == (value in NO_TIMES)
    for spelling in (value, str(value)):
        if in_file == NEVER:
            with pytest.raises(BadInput, match="is not a time"):
                event_time(spelling)
        else:
            assert event_time(spelling) == in_file


@every_way
@pytest.mark.parametrize("field", ["created_at", "createdAt", "timestamp", "Order Date"])
def test_a_time_under_another_name(take, field):
    events = [{**GOOD, field: "2026-02-01"}, {**GOOD, field: "2026-02-01", "time": "2026-02-02"}]
    days = [format_time(time)[:10] for time in take(events).batch.times]
    assert days == ["2026-02-01", "2026-02-02"]
    assert refusal(take, {**GOOD, field: "soon"}).event["time"] == "soon"


@every_way
@pytest.mark.parametrize(
    "fields",
    [
        ("order_id", "item", "quantity", "status"),
        ("orderId", "item", "qty", "order_status"),
        ("Invoice No", "sku", "Quantity", "Status"),
    ],
)
def test_rows_of_order_lines_give_the_baskets_of_a_file(take, fields, tmp_path):
    lines = [(7, "tea", 1, "paid"), (7, "mug", "2", "paid"), (8, "tea", 1, "paid")]
    lines += [(8, "pot", -1, "paid"), (9, "pot", 1, "cancelled")]
    rows = [{"id": at, **dict(zip(fields, line, strict=True))} for at, line in enumerate(lines)]
    (tmp_path / "rows.json").write_text(json.dumps(rows))
    assert folded(take(rows).batch) == ["mug+tea", "tea"]
    assert baskets_of(read_paths(tmp_path / "rows.json")) == ["mug+tea", "tea"]


@every_way
@pytest.mark.parametrize(
    ("sold", "voided"),
    [
        ({"is_void": False}, {"is_void": True}),
        ({"cancelled_at": None}, {"cancelled_at": "2026-02-01T10:00:00Z"}),
        ({"item_name": "Tea"}, {"item_name": "Mug (Voided)"}),
        ({"line_total": 3}, {"line_total": -3}),
    ],
)
def test_a_voided_row_is_no_sale_as_in_a_file(take, sold, voided, tmp_path):
    rows = [{"order_id": 7, "sku": "tea", **sold}, {"order_id": 7, "sku": "mug", **voided}]
    (tmp_path / "rows.json").write_text(json.dumps(rows))
    assert folded(take(rows).batch) == baskets_of(read_paths(tmp_path / "rows.json")) == ["tea"]


@pytest.mark.parametrize(("total", "price"), [(8, 4), (10, 5), (12, 5), (None, 5)])
def test_a_row_s_total_shows_its_discount(total, price):
    row = {"order_id": 7, "sku": "tea", "qty": 2, "price": 5, "line_total": total}
    assert as_json([row]).batch.prices.tolist() == [price]


def test_a_customer_under_another_name_but_no_cashier():
    order = {"order_id": 7, "items": ["tea"], "user_id": 3}
    row = {"order_id": 8, "sku": "tea", "user_id": 3, "till": 1}
    assert as_json([order, row]).batch.customers == ["3", ""]


@every_way
@pytest.mark.parametrize("known", [{}, {"id": 7}, {"order_id": 7}, {"id": 7, "time": "2026-02-01"}])
def test_a_field_is_read_whatever_stands_beside_it(take, known):
    order = {**known, "items": ["tea"], "customer_id": 3, "currency_code": "eur", "till_no": 1}
    batch = take([{**order, "status": "paid"}]).batch
    assert (folded(batch), batch.customers, batch.currencies) == (["tea"], ["3"], ["EUR"])
    for no_sale in ({"status": "Cancelled"}, {"order_status": "draft"}, {"is_void": True}):
        parsed = take([order | no_sale])
        assert (folded(parsed.batch), parsed.rejected) == ([], [])


@every_way
@pytest.mark.parametrize(
    ("versions", "baskets"),
    [
        ([{"status": "paid"}, {"status": "cancelled"}], []),
        ([{"cancelled_at": None}, {"cancelled_at": "2026-02-02"}], []),
        ([{"status": "failed"}, {"status": "paid"}], ["mug+tea"]),
        ([{"updated": "2026-02-02"}, {"updated": "2026-02-03", "status": "failed"}], []),
        ([{"updated": "2026-02-02", "status": "void"}, {"updated": "2026-02-03"}], ["mug+tea"]),
    ],
)
def test_an_order_that_is_sent_again_with_another_status(take, versions, baskets, tmp_path):
    order = {"id": 7, "time": "2026-02-01", "items": ["tea", {"id": "mug", "quantity": 2}]}
    events = [order | version for version in versions]
    (tmp_path / "orders.json").write_text(json.dumps([*events, {**order, "id": 8, "items": ["z"]}]))
    assert folded(take(events).batch) == folded(take(events[::-1]).batch) == baskets
    assert baskets_of(read_paths(tmp_path / "orders.json")) == [*baskets, "z"]


def test_a_whole_order_keeps_its_own_id():
    assert as_json([{**GOOD, "order_id": "#1001"}]).batch.ids == ["good"]


def test_a_refund_with_no_id_or_time_stays_the_same_refund_when_it_is_passed_on():
    batch = as_json([{"type": "refund", "id": 1, "items": ["tea"]}]).batch
    assert as_json(batch.to_events()).batch.refund_ids == [""]


ORDER = {"type": "order", "id": 7, "time": "2026-02-01", "items": [{"id": "tea"}]}
ONE_ITEM = {"type": "order", "id": 7, "time": "2026-02-01", "item": "tea"}
VIEW = {"type": "view", "visitor": "v", "item": "tea"}


@every_way
@pytest.mark.parametrize(
    ("event", "dropped"),
    [
        (ORDER, {"order_date": "2026-01-01", "order_time": "11:00"}),
        (ORDER, {"user": "x" * 300, "cookie": "x" * 300}),
        (ORDER, {"total": {"tax-free": 5}, "status": ["a"], "is_void": {"a": 1}}),
        (ONE_ITEM, {"transaction_id": 9, "sku": "T-1"}),
        (ONE_ITEM, {"products": ["mug"]}),
        (ONE_ITEM, {"description": "For Jane Doe"}),
        ({"id": 7, "item": "tea"}, {"sale": True, "created": True, "amount": 3}),
        ({"id": 7, "item": "tea"}, {"description": "For Jane Doe"}),
        ({"id": 7, "item": "tea"}, {"receipt": "email"}),
        ({"order_id": 7, "item": {"id": "tea", "quantity": 2}}, {"sku": "T-1"}),
        ({"type": "refund", "id": "a"}, {"description": "Broken", "line_items": []}),
        (VIEW, {"quantity": 0, "products": ["mug"], "cart_id": 1, "sku": "T-1"}),
    ],
)
def test_a_field_that_is_not_what_its_name_suggests_is_dropped(take, event, dropped):
    assert take([event | dropped]).batch.to_events() == take([event]).batch.to_events() != []


@every_way
@pytest.mark.parametrize("order", [ORDER, {"type": "order", "order_id": 7}, {"id": 7}])
@pytest.mark.parametrize(
    "dropped", [{"sku": "T-1"}, {"units": "kg"}, {"count": {}}, {"description": "For Jane Doe"}]
)
def test_so_is_such_a_field_of_a_line(take, order, dropped):
    plain, other = (take([order | {"items": [{"id": "tea"} | more]}]) for more in ({}, dropped))
    assert other.batch.to_events() == plain.batch.to_events() != []


@every_way
def test_orders_with_no_id_do_not_merge_by_a_word(take):
    orders = [{"items": [item], "receipt": "email", "sale": "summer"} for item in ("tea", "mug")]
    assert folded(take(orders).batch) == ["mug", "tea"]


@every_way
@pytest.mark.parametrize("lines", [{"items": ["tea"], "item": "mug"}, {"item": {"id": "tea"}}])
def test_an_order_that_is_no_sale_sells_no_item(take, lines):
    parsed = take([{"id": 7, "status": "failed", **lines}])
    assert (folded(parsed.batch), parsed.rejected) == ([], [])


@every_way
def test_a_long_description_is_cut_to_a_name(take):
    batch = take([{"order_id": 7, "sku": "tea", "description": "x" * 2_000}]).batch
    assert batch.names() == {"tea": "x" * MAX_NAME_LENGTH}


@every_way
def test_a_currency_of_the_wrong_type_is_rejected(take):
    order = {"id": 7, "currency": {"code": "EUR"}, "items": [{"id": "tea", "unit_price": 4}]}
    assert "`currency`" in refusal(take, order).reason
