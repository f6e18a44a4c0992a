import csv
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from stream_rules.base.times import parse_time
from tests.sources.files.reading import baskets_of, read_paths, times_of

CASES = Path(__file__).parents[2] / "cases" / "files"


def counts_of(baskets):
    return Counter(item for basket in baskets for item in basket.split("+"))


@pytest.mark.parametrize("path", sorted(CASES.iterdir()), ids=lambda path: path.stem)
def test_five_spellings_give_the_same_baskets(path):
    reading = read_paths(path)
    assert baskets_of(reading) == ["00417+1E5+417", "00417+417", "00417+NA", "1E5"]
    assert reading.parsed.rejected == []


def test_summary_names_the_shape_the_columns_and_what_was_left_out():
    assert read_paths(CASES / "orders-with-returns.csv").summary == (
        "Read 1 file as order lines (basket: Invoice No, item: Stock Code, time: Invoice Date, "
        "name: Description, quantity: Qty).\n"
        "4 baskets, 4 items. Left out: 2 lines with a quantity of zero or less."
    )


def test_order_whose_lines_lie_apart_on_one_day_needs_no_check():
    assert "Check" not in read_paths(CASES / "orders-with-returns.csv", needs_time=False).summary


def test_online_retail(data_dir):
    reading = read_paths(data_dir / "online-retail")
    batch, baskets = reading.parsed.batch, baskets_of(reading)
    assert (len(batch.items), len(baskets)) == (531_285, 20_728)
    counts = counts_of(baskets)
    assert (counts["22697"], counts["22699"]) == (1015, 1066)
    assert sum({"22697", "22699"} <= set(basket.split("+")) for basket in baskets) == 768
    assert max(basket.count("+") + 1 for basket in baskets) == 1110
    assert batch.names()["22697"] == "GREEN REGENCY TEACUP AND SAUCER"
    assert "Check" not in reading.summary

    items, times = defaultdict(set), defaultdict(set)
    for path in (data_dir / "online-retail").iterdir():
        for row in csv.DictReader(path.read_text().splitlines()):
            if int(row["Quantity"]) > 0:
                items[row["InvoiceNo"]].add(row["StockCode"])
                times[row["InvoiceNo"]].add(row["InvoiceDate"])
    assert baskets == sorted("+".join(sorted(each)) for each in items.values())
    assert sum(len(each) > 1 for each in times.values()) == 42
    earliest = {order: parse_time(min(each)) for order, each in times.items()}
    assert dict(zip(batch.ids, batch.times.tolist(), strict=True)) == earliest


def test_groceries(data_dir):
    baskets = baskets_of(read_paths(data_dir / "groceries" / "groceries.csv"))
    counts = counts_of(baskets)
    assert (len(baskets), len(counts)) == (9835, 169)
    assert counts.total() / 9835 / 169 == pytest.approx(0.02609146)
    assert counts.most_common(2) == [("whole milk", 2513), ("other vegetables", 1903)]


def test_bread_basket(data_dir):
    reading = read_paths(data_dir / "bread-basket" / "BreadBasket_DMS.csv")
    baskets = [basket for basket in baskets_of(reading) if basket != "NONE"]
    counts = counts_of(baskets)
    assert (len(baskets), counts["Coffee"], counts["Bread"]) == (9465, 4528, 3097)
    times = times_of(reading)
    assert (times[0], times[-1][:10]) == ("2016-10-30T09:58:11Z", "2017-04-09")
    assert times == sorted(times)


def test_yoochoose(data_dir):
    reading = read_paths(data_dir / "yoochoose" / "clicks.tsv")
    batch = reading.parsed.batch
    assert (len(batch), len(baskets_of(reading)), len(batch.item_ids)) == (70_278, 17_794, 2933)
    assert {time[:4] for time in times_of(reading)} == {"2014"}


def test_shopify_export(data_dir):
    baskets = baskets_of(read_paths(data_dir / "payloads" / "shopify" / "orders_export.csv"))
    counts = counts_of(baskets)
    assert (len(baskets), len(counts), counts["CB-ETH-500"]) == (51, 5, 27)


@pytest.mark.parametrize("name", ["retail", "chess", "mushroom", "BMS-WebView-1"])
def test_fimi(data_dir, name):
    path = data_dir / "fimi" / f"{name}.dat"
    lines = (sorted(set(line.split())) for line in path.read_text().splitlines())
    assert baskets_of(read_paths(path)) == sorted("+".join(line) for line in lines if line)


@pytest.mark.parametrize(
    ("name", "outcome"),
    [
        ("ga4/bigquery-purchases-20201205.ndjson", "84 baskets"),
        ("ga4/bigquery-purchase-row.json", "1 basket, 1 item"),
        ("woocommerce/order-rest-v3-docs.json", "1 basket, 2 items"),
        ("segment/order-completed.json", "1 basket, 2 items"),
        ("shopify/refunds.create.json", "1 refund"),
    ],
)
def test_platforms_samples(data_dir, name, outcome):
    summary = read_paths(data_dir / "payloads" / name).summary
    assert f"as {name.partition('/')[0]} payloads.\n{outcome}" in summary
