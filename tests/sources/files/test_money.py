"""Prices and customers, as tills and marketplaces write them."""

import numpy as np
import polars as pl
import pytest

from stream_rules.base.numbers import parse_money, parse_numbers


def prices_of(reading):
    prices = reading.parsed.batch.prices
    return None if prices is None else prices.round(2).tolist()


def table(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


@pytest.mark.parametrize(
    ("texts", "currency", "expected"),
    [
        (["4.5", "12", ""], "", [4.5, 12, np.nan]),
        (["1.250", "1.859"], "", [1.25, 1.859]),
        (["12.990", "4.5"], "CLP", [12.99, 4.5]),
        (["12.990", "1.500"], "CLP", [12990, 1500]),
        (["15.000", "500"], "", [15000, 500]),
        (["15.000", "500", "1500"], "", [15, 500, 1500]),
        (["R$ 1.200", "Rp15.000"], "", [1200, 15000]),
        (["1,250", "2.500"], "KWD", [1.25, 2.5]),
        (["1,250", "4,5"], "", [1.25, 4.5]),
        (["₹1,25,000.00", "1,25,000", "2,500"], "", [125000, 125000, 2500]),
        (["1.250,00 €", "4,50 €", "$1,250", "$1,250.50"], "", [1250, 4.5, 1250, 1250.5]),
        (["1 200,50 лв.", "(3,00)", "1,2,3"], "", [1200.5, -3, np.nan]),
    ],
)
def test_a_mark_groups_digits_or_begins_decimals(texts, currency, expected):
    found = parse_money(pl.Series(texts), currencies=pl.Series([currency]))
    np.testing.assert_array_equal(found, expected)


def test_a_quantity_keeps_its_three_decimals():
    assert parse_numbers(pl.Series(["1.250", "2"])).tolist() == [1.25, 2]


def test_a_dash_for_no_cents_is_no_minus(read):
    reading = read("order_id;sku;qty;total\n1;tea;1;49,-\n1;pot;1;1.200,-\n1;mug;1;30,00-\n")
    assert prices_of(reading) == [49, 1200]


def test_a_total_beats_the_price_even_if_the_first_discount_comes_late(read):
    rows = [(1000 + at, "tea", 2, 5, 10 if at < 150 else 8) for at in range(200)]
    reading = read(table("order_id,sku,qty,price,total", rows))
    assert prices_of(reading) == [5] * 150 + [4] * 50
    assert "line total: total" in reading.summary


def test_a_title_may_give_the_currency(read):
    files = (
        f"order_id,sku,Price ({unit})\n{at},tea,4\n" for at, unit in enumerate(["€", "USD", "NET"])
    )
    assert read(*files).parsed.batch.currencies == ["EUR", "USD", ""]


def test_a_total_with_tax_does_not(read):
    reading = read("order_id,sku,qty,price,total\n1,tea,2,5,12\n1,mug,1,3,3.6\n")
    assert prices_of(reading) == [5, 3]


def test_a_price_that_grows_with_the_quantity_is_the_line_s_in_all_the_files(read):
    header = "order_id,sku,qty,item_price"
    ones = table(header, [(at, "tea", 1, 3) for at in range(150)])
    mixed = table(header, [(200 + at, "tea", 1 + at % 2, 3 + at % 2 * 3) for at in range(9)])
    twos = table(header, [(300, "tea", 2, 6)])
    assert set(prices_of(read(ones, mixed, twos))) == {3}


def test_each_layout_is_judged_by_its_own_lines(read):
    by_unit = "order_id,sku,qty,price\n1,tea,2,3\n2,tea,1,3\n"
    by_line = "order_id,sku,qty,Price\n3,tea,2,6\n4,tea,1,3\n"
    assert prices_of(read(by_unit, by_line)) == [3] * 4


@pytest.mark.parametrize("title", ["total", "revenue"])
@pytest.mark.parametrize("is_repeated", [True, False])
def test_an_order_s_total_is_no_line_s(read, title, is_repeated):
    rows = [
        (order, item, 1, 10 + order if is_repeated or item == "tea" else "")
        for order in range(5)
        for item in ("tea", "mug")
    ]
    reading = read(table(f"order_id,sku,qty,{title}", rows))
    assert prices_of(reading) is None
    assert title not in reading.summary


@pytest.mark.parametrize(
    ("title", "discounts", "expected"),
    [
        ("Discount Amount", (6, 6), [8, 8]),
        ("Discount Amount", (6, ""), [8, 8]),
        ("Discount Amount", (6, 0), [4, 10]),
        ("Discount", (0.5, 0), [5, 10]),
        ("Discount", ("$0.50", "$0.00"), [9.5, 10]),
        ("Discount", ("10%", "10%"), [9, 9]),
        ("Discount (%)", (10, 50), [9, 5]),
    ],
)
def test_a_discount_is_a_line_s_or_the_order_s(read, title, discounts, expected):
    rows = [(1, "tea", 1, 10, discounts[0]), (1, "mug", 2, 10, discounts[1])]
    assert prices_of(read(table(f"order_id,sku,qty,price,{title}", rows))) == expected


def test_a_discount_that_may_be_either_is_left_and_named(read):
    rows = [(1000 + at, "tea", 1, 10, 0.5 if at < 150 else 2) for at in range(200)]
    reading = read(table("order_id,sku,qty,price,Discount", rows))
    assert set(prices_of(reading)) == {10}
    assert "'Discount' is not taken off" in reading.summary


def test_a_column_that_is_given_is_what_was_paid(read):
    text = "order_id,sku,qty,price,discount_amount,paid\n1,tea,2,5,1,4\n"
    assert prices_of(read(text, price_column="paid")) == [4]
    assert prices_of(read(text, price_column="none")) is None


def receipts(customer_of, a_day):
    rows = [
        (at, np.datetime64("2025-01-01") + at // a_day, customer_of(at), item)
        for at in range(300)
        for item in ("tea", "mug")
    ]
    return table("receipt_no,date,customer_id,sku", rows)


def test_the_id_of_all_who_walk_in_is_no_customer(read):
    text = receipts(lambda at: 99999 if at % 5 else at + 1, a_day=50)
    reading = read(text)
    assert reading.parsed.batch.customers == ["" if at % 5 else str(at + 1) for at in range(300)]
    assert "240 orders count as guests'" in reading.summary
    assert "99999" not in reading.summary
    assert read(text, customer_column="customer_id").parsed.batch.customers[1] == "99999"


def test_nor_is_its_day_a_basket(read):
    rows = [("2026-03-13", 99999 if at % 2 else at + 1, f"item {at}") for at in range(200)]
    text = table("date,customer_id,product", rows)
    parsed = read(text).parsed
    assert (parsed.batch.sizes.tolist(), len(parsed.rejected)) == ([1] * 100, 100)
    assert read(text, customer_column="customer_id").parsed.batch.sizes.max() == 100


def test_nor_are_cashiers(read):
    assert not any(read(receipts(lambda at: 1 + at % 4, a_day=50)).parsed.batch.customers)


def test_one_who_orders_every_day_is(read):
    assert set(read(receipts(lambda at: 1 + at % 2, a_day=2)).parsed.batch.customers) == {"1", "2"}


def test_masked_and_stand_in_customers_are_guests(read):
    people = ["j***n", "noemail@shop.example", "[redacted]", "Client comptoir", "Ann Guest"]
    reading = read(table("order_id,customer,sku", [(*each, "tea") for each in enumerate(people)]))
    assert reading.parsed.batch.customers == ["", "", "", "", "Ann Guest"]


@pytest.mark.parametrize("error", ["#DIV/0!", "#N/A", "#REF!", "n/a", "NULL", "NaN", "-"])
def test_a_cell_with_no_value_names_no_currency(read, error):
    rows = [(1001, "tea", error), (1001, "mug", 2), (1002, "tea", 3)]
    assert not read(table("order_id,sku,price", rows)).parsed.batch.currencies
    rows = [(1001, "tea", 1, error), (1001, "mug", 2, "EUR"), (1002, "tea", 3, error)]
    batch = read(table("order_id,sku,price,currency", rows)).parsed.batch
    assert (batch.currencies, list(batch.prices)) == (["EUR", ""], [1, 2, 3])


def test_an_order_s_lines_may_spell_one_currency_in_two_ways(read):
    spellings = ["eur €", "Euro EUR", "$ USD", "CAD $", "A$ AUD", "kr SEK", "$ $", "$ EUR", "£ €"]
    rows = [
        (1000 + at, item, 2, currency)
        for at, pair in enumerate(spellings)
        for item, currency in zip(("tea", "mug"), pair.split(), strict=True)
    ]
    batch = read(table("order_id,sku,price,currency", rows)).parsed.batch
    assert batch.currencies == ["EUR", "EUR", "USD", "CAD", "AUD", "SEK", "$", "", ""]
    assert pl.Series(batch.prices).fill_nan(None).to_list() == [2] * 14 + [None] * 4


@pytest.mark.parametrize(
    ("title", "options"),
    [
        ("price_cents", {}),
        ("Price (cents)", {}),
        ("UNIT_AMOUNT", {}),
        ("base_price_money.amount", {}),
        ("paid_in_cents", {"price_column": "paid_in_cents"}),
    ],
)
def test_a_price_in_minor_units(read, title, options):
    rows = [(1, "a", 450, "eur"), (2, "b", 450, "JPY"), (2, "c", 90, ""), (3, "d", "4.500", "KWD")]
    reading = read(table(f"order_id,sku,{title},currency", rows), **options)
    assert prices_of(reading) == [4.5, 450, 90, 4.5]
    assert "in minor units" in reading.summary


def test_each_file_and_column_has_its_own_unit(read):
    in_cents = table("order_id,sku,qty,price_cents,discount_cents", [(1, "a", 2, 450, 100)])
    with_decimals = table("order_id,sku,unit_amount", [(2, "a", 4), (3, "b", 2.5)])
    assert prices_of(read(in_cents, with_decimals)) == [4, 4, 2.5]


@pytest.mark.parametrize(
    "header",
    [
        "Receipt,Product,Loyalty Card No,Price ex VAT",
        "Receipt,Product,Membership ID,Unit price (incl. tax)",
        "Belegnummer,Artikelbezeichnung,Kundenkarte,Einzelpreis",
    ],
)
def test_a_till_s_names_for_the_customer_and_the_price(read, header):
    reading = read(table(header, [(1, "tea", "k7", 4.5), (1, "mug", "k7", 3), (2, "jam", "k8", 2)]))
    assert prices_of(reading) == [4.5, 3, 2]
    assert reading.parsed.batch.customers == ["k7", "k8"]
