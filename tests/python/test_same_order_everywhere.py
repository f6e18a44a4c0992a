"""An order means the same in a file, over HTTP, in Kafka, and to `Recommender` and `Client`."""

import json
from math import isnan
from unittest.mock import ANY

import pytest

from stream_rules import Recommender
from stream_rules.window.folding import fold_batch
from tests.sources.files.reading import read_paths
from tests.sources.kafka import records

TIME = "2026-03-01T10:00:00Z"
OWN, FOREIGN = {"id": 1, "time": TIME}, {"order_id": 1, "created_at": TIME}
TEA = {"id": "tea", "quantity": 2}
MUG = {"id": "mug", "quantity": 1}

# What is written beside the id and the time, and the basket: each item's quantity and money, the
# currency, and whether it has a customer.
IN_ANY_ORDER = [
    ({"items": [{"id": "tea", "qty": 2, "unit_price": 4.5}]}, ({"tea": (2, 9)}, "", False)),
    ({"items": [{"sku": "tea", "Qty": "2", "price": "4.50"}]}, ({"tea": (2, 9)}, "", False)),
    ({"lineItems": [{"productId": 7, "units": 3}]}, ({"7": (3, None)}, "", False)),
    ({"items": [TEA | {"price": 5, "line_total": 8}]}, ({"tea": (2, 8)}, "", False)),
    (
        {"items": [TEA | {"total": 8}, MUG | {"total": 3}]},
        ({"tea": (2, 8), "mug": (1, 3)}, "", False),
    ),
    ({"items": [TEA, MUG | {"status": "cancelled"}]}, ({"tea": (2, None)}, "", False)),
    ({"items": [TEA, MUG | {"is_void": True}]}, ({"tea": (2, None)}, "", False)),
    (
        {"items": [{"id": "tea", "qty": 2}, {"id": "mug", "qty": -1}]},
        ({"tea": (2, None)}, "", False),
    ),
    ({"items": ["tea"], "price": 20, "quantity": 3}, ({"tea": (1, None)}, "", False)),
    ({"items": [{"id": "tea", "qty": 2, "qty_refund": 0}]}, ({"tea": (2, None)}, "", False)),
    ({"items": [{"id": "tea", "amount": 3, "price": 4}]}, ({"tea": (1, 4)}, "", False)),
    ({"items": ["tea"], "total": {"tax-free": 5}}, ({"tea": (1, None)}, "", False)),
    (
        {"currency": "EUR", "items": [TEA | {"price": 4, "currency": "GBP"}, MUG | {"price": 3}]},
        ({"tea": (2, None), "mug": (1, None)}, ANY, False),
    ),
    ({"items": ["tea"], "customer": {"id": 7}}, ({"tea": (1, None)}, "", True)),
    ({"items": ["tea"], "client": "iOS"}, ({"tea": (1, None)}, "", False)),
    ({"items": ["tea"], "customer_id": "Walk-in"}, ({"tea": (1, None)}, "", False)),
    ({"items": ["tea"], "customer": 0}, ({"tea": (1, None)}, "", False)),
    ({"items": [TEA | {"price": 4.5}], "currency": "€"}, ({"tea": (2, 9)}, "EUR", False)),
    ({"items": [TEA | {"price": 4.5, "currency": "eur"}]}, ({"tea": (2, 9)}, "EUR", False)),
    ({"items": [TEA | {"price": 4.5}], "currency": "\uff25UR"}, ({"tea": (2, 9)}, "EUR", False)),
    ({"items": [TEA | {"price": "4,50 €"}]}, ({"tea": (2, 9)}, "EUR", False)),
    (
        {"items": [TEA | {"price": "€4"}, MUG | {"price": "£3"}]},
        ({"tea": (2, None), "mug": (1, None)}, "", False),
    ),
    (
        {"items": [TEA | {"price": 4, "currency": "$"}, MUG | {"price": 3, "currency": "CAD"}]},
        ({"tea": (2, 8), "mug": (1, 3)}, "CAD", False),
    ),
    ({"items": [TEA | {"price_cents": 450}]}, ({"tea": (2, 9)}, "", False)),
    ({"items": [TEA | {"priceCents": 450}], "currency": "jpy"}, ({"tea": (2, 900)}, "JPY", False)),
    (
        {"items": [TEA | {"amount_cents": 4500}], "currency": "KWD"},
        ({"tea": (2, 4.5)}, "KWD", False),
    ),
    ({"items": [TEA | {"unit_amount": 450}]}, ({"tea": (2, 9)}, "", False)),
    ({"items": [TEA | {"unit_amount": "4.00"}]}, ({"tea": (2, 8)}, "", False)),
    ({"items": [TEA | {"UnitAmount": 4}]}, ({"tea": (2, 8)}, "", False)),
    *(
        ({"items": [TEA | money]}, ({"tea": (2, 9)}, "USD", False))
        for money in (
            {"price": {"amount": 4.5, "currency": "USD"}},
            {"price": {"amount": 450, "divisor": 100, "currency_code": "USD"}},
            {"price": {"id": "price_1", "unit_amount": 450, "currency": "usd"}},
            {"price": {"value": {"centAmount": 450, "currencyCode": "USD"}}},
            {"unit_amount": {"currency_code": "USD", "value": "4.50"}},
            {"base_price_money": {"amount": 450, "currency": "USD"}},
        )
    ),
]
SQUARE = {"catalog_object_id": "tea", "quantity": "2"} | {
    f"{name}_money": {"amount": cents, "currency": "USD"}
    for name, cents in {"base_price": 450, "total_discount": 100, "total": 864}.items()
}
NUMBERED = {"items": [{"id": 501, "product_id": 7, "qty": 2}]}
NUMBERED_ONE = {"id": 501, "product_id": 7, "qty": 1}
CASES = [([known | fields], basket) for known in (OWN, FOREIGN) for fields, basket in IN_ANY_ORDER]
CASES += [
    ([OWN | NUMBERED], ({"501": (2, None)}, "", False)),
    ([FOREIGN | NUMBERED], ({"7": (2, None)}, "", False)),
    (
        [FOREIGN | {"items": [TEA | {"price": 5, "discount_amount": 2}, MUG | {"price": 3}]}],
        ({"tea": (2, 8), "mug": (1, 3)}, "", False),
    ),
    (
        [FOREIGN | {"items": [TEA | {"price": 5, "discount_percent": 20}]}],
        ({"tea": (2, 8)}, "", False),
    ),
    (
        [FOREIGN | {"discount_amount": 5, "items": [TEA | {"price": 3}, MUG | {"price": 4}]}],
        ({"tea": (2, 3), "mug": (1, 2)}, "", False),
    ),
    (
        [FOREIGN | {"discount_amount": 2, "items": [TEA | {"price": 5, "discount_amount": 2}]}],
        ({"tea": (2, 8)}, "", False),
    ),
    ([FOREIGN | {"sku": "tea", "qty": 2, "price_cents": 450}], ({"tea": (2, 9)}, "", False)),
    (
        [{"order_id": 1, "date": TIME[:10], "time": "10:00:00", "sku": 7.0, "qty": 2}],
        ({"7": (2, None)}, "", False),
    ),
    (
        [FOREIGN | {"items": [TEA, MUG]}, *[FOREIGN | {"items": [TEA]}] * 2],
        ({"tea": (2, None), "mug": (1, None)}, "", False),
    ),
    (
        [{"_id": 1, "createdAt": TIME, "orderItems": [{"_id": "x", "product": "tea", "qty": 2}]}]
        * 2,
        ({"tea": (2, None)}, "", False),
    ),
    (
        [
            {"id": "a", "created_at": TIME, "state": "COMPLETED", "line_items": [SQUARE]},
            {"id": "b", "created_at": TIME, "state": "CANCELED", "line_items": [SQUARE]},
        ],
        ({"tea": (2, 8)}, "USD", False),
    ),
    (
        [FOREIGN | {"items": [TEA, MUG], "total": 5}, FOREIGN | {"items": ["jam"], "total": -5}],
        ({"tea": (2, None), "mug": (1, None)}, "", False),
    ),
    (
        [OWN | {"items": [TEA]}, {"type": "refund", "id": 1, "items": [{"sku": "tea", "qty": 1}]}],
        ({"tea": (1, None)}, "", False),
    ),
    *(
        ([OWN | {"items": [TEA | {"sku": "T-1"}]}, refund], ({"tea": (1, None)}, "", False))
        for refund in (
            {"type": "refund", "order_id": 1, "items": [{"id": "tea", "sku": "T-1", "qty": 1}]},
            {"type": "refund", "order_id": 1, "sku": "tea", "qty": 1},
            {"type": "refund", "id": 1, "line_items": [{"id": "tea", "quantity": 1}]},
        )
    ),
    (
        [FOREIGN | NUMBERED, FOREIGN | {"type": "refund", "items": [NUMBERED_ONE]}],
        ({"7": (1, None)}, "", False),
    ),
    ([FOREIGN | {"items": [{"name": "Tea"}]}], ({"Tea": (1, None)}, "", False)),
    *(
        ([FOREIGN | version for version in versions[::step]], ({"tea": (2, None)}, "", False))
        for step in (1, -1)
        for versions in (
            [{"items": [TEA]}, {"items": [TEA | {"quantity": 1}]}],
            [{"items": [TEA], "status": "paid"}, {"items": [TEA], "status": "draft"}],
            [
                {"order_id": 2, "items": [MUG], "status": "cancelled"},
                {"items": [TEA], "status": "paid"},
                {"order_id": 2, "items": [MUG, TEA], "status": "paid"},
            ],
        )
    ),
    (
        [
            FOREIGN | {"updated": "2026-03-03", "items": ["tea"]},
            FOREIGN | {"updated": "2026-03-02", "items": ["tea", "mug"]},
        ],
        ({"tea": (1, None)}, "", False),
    ),
    *(
        (
            [
                OWN | {"currency": first, "items": [TEA | {"price": 4}]},
                OWN | {"currency": second, "items": [MUG | {"price": 3}]},
            ],
            ({"tea": (2, currency and 8), "mug": (1, currency and 3)}, currency or "", False),
        )
        for first, second, currency in [
            ("$", "USD", "USD"),
            ("AUD", "$", "AUD"),
            ("kr.", "kr", "KR"),
            ("€", "eur", "EUR"),
            ("$", "EUR", None),
            ("USD", "CAD", None),
        ]
    ),
]


def baskets_in(dated):
    baskets = []
    for at, items in enumerate(dated.baskets.to_lists(dated.vocabulary.ids)):
        lines = slice(*dated.baskets.offsets[at : at + 2])
        quantities = [1] * len(items) if dated.quantities is None else dated.quantities[lines]
        money = [] if dated.money is None else dated.money[lines].tolist()
        money = [None if isnan(one) else one for one in money] or [None] * len(items)
        currency = "" if dated.currencies is None else dated.currencies[at]
        is_known = dated.customers is not None and bool(dated.customers[at])
        amounts = zip(quantities, money, strict=True)
        baskets.append((dict(zip(items, amounts, strict=True)), currency, is_known))
    return baskets


@pytest.mark.parametrize(("events", "basket"), CASES)
def test_in_a_file_and_in_kafka(events, basket, tmp_path):
    (tmp_path / "orders.jsonl").write_text("\n".join(map(json.dumps, events)))
    for parsed in (read_paths(tmp_path / "orders.jsonl").parsed, records.read(events, "native")):
        assert (baskets_in(fold_batch(parsed.batch)), parsed.rejected) == ([basket], [])


@pytest.mark.parametrize("way", ["recommender", "client", "http"])
def test_in_python_and_over_http(way, connect, service):
    shop = Recommender() if way == "recommender" else connect()
    events = [
        event
        | {name: f"{at:03}-{event[name]}" for name in event.keys() & {"id", "_id", "order_id"}}
        for at, (case, _) in enumerate(CASES)
        for event in case
    ]
    if way == "http":
        answer = service.post(f"{shop._transport.address}/v1/events?wait=true", json=events)
        assert answer.json()["rejected"] == []
    else:
        assert shop.add(events).rejected == []
    assert baskets_in(shop.history()) == [basket for _, basket in CASES]
