"""One suite for `Recommender` and for `Client`, whose service has many shops."""

import json
import pickle
import sqlite3
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from random import Random
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import sparse

import stream_rules
from stream_rules import BadInput, Recommender
from tests.analysis.test_mine_inputs import INPUTS, ITEMS, LISTS, TICKS
from tests.needs import CASES

TEA = [["tea", "mug"]] * 3 + [["tea", "pot"]] * 2 + [["bread", "jam"]] * 5
LINES = pd.DataFrame(
    {
        "InvoiceNo": [1, 1, 2, 2, 3, 3, 4, 5],
        "StockCode": ["tea", "a|b", "tea", "a|b", "tea", "salve", "jam", "jam"],
        "Description": ["Tea", "<b>Mug</b>", "Tea", "<b>Mug</b>", "Tea", "Salve", "Jam", "Jam"],
        "InvoiceDate": pd.to_datetime([f"2026-03-0{day} 10:00" for day in "11223345"], utc=True),
        "Quantity": [2, 1, 1, 1, 1, 1, 1, 1],
        "UnitPrice": list(map(Decimal, ["2.50", "6", "2.50", "6", "2.50", "4", "3", "3"])),
        "CustomerID": [17850.0, 17850.0, 12.0, 12.0, 17850.0, 17850.0, np.nan, np.nan],
        "currency": "GBP",
    }
)


def baskets_of(shop, kind="bought"):
    history = shop.history(kind)
    return sorted(map(sorted, history.baskets.to_lists(history.vocabulary.ids)))


def items_of(found):
    return [one.item for one in found]


def test_add_takes_whatever_mine_takes(shop):
    inputs = [(name, make(), {}) for name, make in INPUTS.items()]
    inputs += [
        (form, form(TICKS * 3), {"item_ids": ITEMS}) for form in (np.array, sparse.csr_array)
    ]
    expected = [sorted(set(map(str, basket))) for basket in LISTS]
    for number, (name, given, options) in enumerate(inputs):
        if hasattr(type(given), "columns"):
            options["id_prefix"] = str(number)
        assert shop.add(given, **options).rejected == [], name
    assert baskets_of(shop) == sorted(expected * len(inputs))


@pytest.mark.parametrize("form", ["pandas", "index", "polars", "file", "renamed"])
def test_a_table_brings_its_times_names_customers_and_money(shop, form, tmp_path):
    LINES.to_csv(tmp_path / "orders.csv", index=False)
    given, options = {
        "pandas": (LINES, {}),
        "index": (LINES.set_index(["InvoiceNo", "InvoiceDate"]), {}),
        "polars": (pl.read_csv(tmp_path / "orders.csv", try_parse_dates=True).lazy(), {}),
        "file": (tmp_path / "orders.csv", {}),
        "renamed": (LINES.rename(columns={"CustomerID": "who"}), {"customer_column": "who"}),
    }[form]
    for _ in range(2):  # as when a cell is run again
        added = shop.add(given, **options)
    assert added.accepted == 5 and "basket: InvoiceNo" in repr(added)
    shop.add({"type": "refund", "id": 1, "items": [{"id": "tea", "quantity": 1}]})
    assert shop.status()["oldest"] == "2026-03-01T10:00:00Z"
    again = {one.name: one for one in shop.recommend(customer=17850) if one.source == "again"}
    assert (again["Tea"].count, again["Salve"].count, again["Salve"].antecedent_count) == (2, 1, 2)
    assert "salve" not in items_of(shop.recommend("tea", fill=True))
    history = shop.history()
    assert history.money.sum() == 2.5 * 3 + 12 + 4 + 6 and set(history.currencies) == {"GBP"}
    assert shop.forget(np.float64(17850)) == 2 and shop.status()["baskets"] == 3
    assert shop.add(given, **options).accepted == 3


@pytest.mark.parametrize(
    "case", json.loads((CASES / "events.json").read_text()), ids=lambda case: case["name"]
)
def test_a_client_sends_each_kind_of_event_as_it_is_meant(connect, case):
    shops = Recommender(), connect()
    for shop in shops:
        shop.add(case["events"])
    for kind in case["baskets"]:
        assert baskets_of(shops[1], kind) == baskets_of(shops[0], kind)


def test_bad_events_are_kept_and_the_others_go_in(shop):
    dated = {"items": [1, 2], "time": datetime(2026, 3, 1, tzinfo=UTC)}
    nan = {"items": [{"id": "a", "quantity": float("nan")}]}
    early = {"items": ["a"], "time": datetime.now(UTC) + timedelta(days=3)}
    added = shop.add([["a", "b"], "tea", {"type": "sale"}, early, ["a", None], nan, 5, dated])
    assert added.accepted == 2 and "ahead of the clock" in added.rejected[2].reason
    assert [one.position for one in added.rejected] == [1, 2, 3, 4, 5, 6]
    assert shop.rejected == added.rejected and shop.status()["rejected"] == 6


def test_decimals_and_numpys_numbers_are_numbers(shop):
    line = {"id": Decimal("7.0"), "quantity": Decimal("2.5"), "price": Decimal("1.10")}
    other = {"id": np.int64(8), "quantity": np.float32(2), "price": np.float64("nan")}
    orders = [
        {"id": number, "customer": number, "items": [line, other]}
        for number in (Decimal(1), np.int32(2), 3.0)
    ]
    assert shop.add([*orders, [Decimal(9)], np.array([9.0])]).rejected == []
    shop.add({"type": "cancel", "id": "3"})
    assert np.nansum(shop.history().money) == pytest.approx(5.5)
    product = {"id": np.int64(8), "price": Decimal("4.50"), "stock": np.int8(1), "name": np.nan}
    assert shop.put_products([product]).accepted == 1
    for item in (np.int64(7), 7.0, Decimal(7), np.array([7]), pd.Series([7.0]), pl.Series([7])):
        (found,) = shop.recommend(item, np.int64(3), min_confidence=Decimal("0.5"))
        assert (found.item, found.price) == ("8", 4.5)
    assert len(shop.rules(left=np.int64(7), min_count=np.int64(2), min_lift=Decimal("1.5"))) == 1
    shop.pin(np.int64(7), 9.0, np.int64(1))
    assert items_of(shop.recommend(7, exclude=np.array([8.0]))) == ["9"]


def test_frames_as_a_database_gives_them(shop):
    lines = {"order_id": [UUID(int=1)] * 2, "sku": ["tea", "mug"], "extra": [{"gift": 1}, None]}
    orders = {"id": [2], "items": [[{"id": "tea", "quantity": 2}, {"id": "pot", "quantity": 1}]]}
    for given in (pd.DataFrame(lines), pd.DataFrame(orders), {"item": "jam", "customer": pd.NA}):
        assert shop.add(given).accepted == 1
    shop.add({"id": UUID(int=1), "items": ["cup"]})
    assert baskets_of(shop) == [["cup", "mug", "tea"], ["jam"], ["pot", "tea"]]


def test_merchandising_and_its_undoing(shop):
    shop.add(TEA)
    steps = [
        (lambda: shop.hide("mug"), ["pot"]),
        (lambda: shop.unhide("mug"), ["mug", "pot"]),
        (lambda: shop.hide("pot", after="tea"), ["mug"]),
        (lambda: shop.unhide("pot", after="tea"), ["mug", "pot"]),
        (lambda: shop.pin("tea", "jam"), ["jam", "mug", "pot"]),
        (lambda: shop.unpin("tea", "jam"), ["mug", "pot"]),
        (lambda: shop.ignore("mug"), ["pot"]),
        (lambda: shop.unignore("mug"), ["mug", "pot"]),
        (lambda: shop.put_products({"id": i, "parent": "ware"} for i in ("mug", "pot")), ["ware"]),
    ]
    for step, expected in steps:
        step()
        assert items_of(shop.recommend("tea")) == expected
    assert shop.recommend("tea")[0].count == 5


@pytest.mark.parametrize("form", ["pandas", "polars", "records", "path", "columns"])
def test_products_from_a_table(shop, form, tmp_path):
    shop.add(TEA)
    columns = {"sku": ["mug", "pot", "jam"], "name": ["Mug", "Pot", "Jam"]}
    columns |= {"price": [4.5, None, -1], "stock": [3, 0, 1], "categories": [["Home", "Cups"]] * 3}
    table, path = pd.DataFrame(columns), tmp_path / "products.csv"
    flat = table.assign(categories="Home > Cups")
    flat.rename(columns={"sku": "Artikel"} if form == "columns" else {}).to_csv(path, index=False)
    given = {
        "pandas": lambda: table.set_index("sku"),
        "polars": lambda: pl.DataFrame(columns),
        "records": lambda: table.to_dict("records"),
        "path": lambda: path,
        "columns": lambda: stream_rules.read_products(path, columns={"id": "Artikel"}),
    }[form]()
    found = shop.put_products(given)
    assert (found.accepted, found.matched, [one["index"] for one in found.rejected]) == (2, 2, [2])
    (only,) = shop.recommend("tea", category="Cups")
    assert (only.name, only.price) == ("Mug", 4.5)


def test_results_are_frames_that_csv_and_sql_take(shop):
    shop.add(LINES)
    shop.add([["tea", "a|b", "pot"]] * 3 + [["jam"]] * 5)
    results = {
        "antecedent": [shop.recommend("tea"), shop.recommend_many(["tea"]), shop.rules(left="tea")],
        "items": [shop.bundles("pot")],
    }
    for side, each in results.items():
        for found in each:
            frame = found.to_polars(names=True)
            assert "tea" in frame[side][0] and "Tea" in frame[f"{side}_names"][0]
            assert f"{side}_names" not in found.to_polars().columns
            flat = found.to_pandas(names=True, flat=True)
            assert flat.to_sql("found", sqlite3.connect(":memory:")) == len(frame) > 0
            assert found.to_polars(flat=True).write_csv().count("\n") == len(frame) + 1
            assert "<b>" not in found._repr_html_()
    assert shop.bundles("pot").to_polars(flat=True)["items"][0] in ('"a|b"|tea', 'tea|"a|b"')
    filled = shop.recommend("tea", fill=True)
    assert filled.to_pandas()["count"].dtype == "Int64"
    copy = pickle.loads(pickle.dumps(filled))
    assert copy == filled and copy.to_polars(names=True).equals(filled.to_polars(names=True))
    empty = shop.recommend("coffee")
    assert empty == [] and "unknown item" in empty.reason and shop.bundles("coffee").reason
    assert empty.to_polars(names=True).schema == filled.to_polars(names=True).schema
    assert shop.rules(left="coffee").to_pandas(names=True, flat=True).empty


def test_a_batch_gives_each_lookups_own_list(shop):
    shop.add(LINES)
    shop.add(TEA)
    carts = ["tea", ["tea", "bread"], [], "coffee", [f"item {number}" for number in range(5_000)]]
    found = shop.recommend_many(carts, limit=2)
    assert found == [shop.recommend(cart, 2) for cart in carts]
    assert [bool(one.reason) for one in found] == [False, False, True, True, True]
    assert found.to_polars().select("lookup", "rank").rows() == [(0, 1), (0, 2), (1, 1), (1, 2)]
    customers = LINES["CustomerID"].unique()
    personal = shop.recommend_many(customers=customers, fill=True)
    assert personal == [shop.recommend(customer=one, fill=True) for one in (17850, "12", None)]
    assert personal.to_pandas()["customer"][0] == "17850"
    mixed = shop.recommend_many([{"items": "tea", "customer": 17850}, {"items": "tea", "limit": 1}])
    assert mixed == [shop.recommend("tea", customer=17850), shop.recommend("tea", 1)]
    assert (
        shop.recommend_many(["jam", "tea"] * 600, 200)
        == [
            shop.recommend("jam"),
            shop.recommend("tea"),
        ]
        * 600
    )
    assert shop.recommend_many([]).to_polars().is_empty()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda shop: shop.add("no-such.csv"), "no file 'no-such.csv'"),
        (lambda shop: shop.add(LINES, item_column="what"), "the frame.*what"),
        (lambda shop: shop.add(LINES, item_colum="what"), "'item_colum' is not an option"),
        (lambda shop: shop.add(TEA, time_column="when"), "give a frame or a file"),
        (lambda shop: shop.add(LINES.assign(InvoiceDate="01/02/2026")), "date_order="),
        (lambda shop: shop.put_products(pl.DataFrame({"colour": ["red"]})), "no column of item"),
        (lambda shop: shop.recommend("tea", limit=0), "limit is a whole number"),
        (lambda shop: shop.recommend("tea", kind="sold"), "bought"),
        (lambda shop: shop.recommend_many("tea"), "takes a list"),
        (lambda shop: shop.rules(min_confidence=60), "share from 0 to 1"),
        (lambda shop: shop.drift(recent="soon"), "not a period"),
        (lambda shop: shop.pin("tea", "tea"), "two different items"),
        (lambda shop: shop.forget("guest"), "stands for a guest"),
    ],
)
def test_a_wrong_call_says_why(shop, call, message):
    with pytest.raises(BadInput, match=message):
        call(shop)


def test_a_client_gives_the_results_of_a_recommender(connect):
    random, start = Random(1), datetime(2026, 1, 1)
    orders = [
        {
            "id": number,
            "time": start + timedelta(minutes=30 * number),
            "customer": random.randrange(400),
            "currency": "EUR",
            "items": [
                {"id": item, "name": f"No.\u2028{item}", "price": item + 0.5}
                for item in (
                    *random.sample(range(20), random.randint(1, 6)),
                    *[20, 21][: 1 + (number < 1_400)],
                )
                if item < 20 or number % 4 == 0
            ],
        }
        for number in range(1_700)
    ]
    local, served = Recommender(), connect()
    for shop in (local, served):
        shop.add(orders)
    for filters in ({}, {"max_consequent": None, "sort": "lift", "item": [20]}, {"left": "x"}):
        ours, theirs = local.rules(**filters), served.rules(**filters)
        assert_frame_equal(theirs.to_polars("all", names=True), ours.to_polars("all", names=True))
        assert_frame_equal(theirs.page(3, 5), ours.page(3, 5))
        assert (list(theirs), repr(theirs), theirs.reason) == (list(ours), repr(ours), ours.reason)
    assert served.bundles(20) == local.bundles(20) != []
    assert served.best_bundles() == local.best_bundles()
    assert served.drift() == local.drift() == stream_rules.find_drift(orders)
    assert local.drift().stories and stream_rules.find_drift(served) == local.drift()
    for end in (datetime(2026, 2, 3, 12), pd.Timestamp("2026-02-03 12:00Z"), date(2026, 2, 3)):
        assert served.drift(end=end) == local.drift(end=end) == local.drift(end=end.isoformat())
        assert stream_rules.find_drift(local, until=end).recent == local.drift(end=end).recent
    with pytest.raises(BadInput, match="a shop has no columns"):
        stream_rules.evaluate(local, filter="Country=France")


@pytest.mark.parametrize("is_timed", [True, False])
def test_a_frame_that_uses_the_ids_of_other_orders_is_refused(shop, is_timed):
    def till(item, day):
        lines = pl.DataFrame({"order": range(20), "sku": item, "date": f"2026-03-0{day} 10:00"})
        return lines if is_timed else lines.drop("date")

    shop.add(till("tea", 1))
    shop.add(till("tea", 1))
    with pytest.raises(
        BadInput, match=r"^the frame(, line \d+)?: the id .* id_prefix=NAME.* same_orders=True"
    ):
        shop.add(till("jam", 5))
    assert shop.recommend("tea").reason and "unknown" in shop.recommend("jam").reason
    shop.add(till("jam", 5), id_prefix="second")
    assert shop.status()["baskets"] == 40
    shop.add(till("mug", 1), same_orders=True)
    assert shop.status()["baskets"] == 40 and shop.recommend("tea")[0].item == "mug"
