"""`--since`, `--until` and `--filter`, against choosing the orders by hand first."""

import json
import random
from collections import Counter
from datetime import date
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import stream_rules
from stream_rules.base.date_range import DateRange

COUNTRIES = ["France", "Côte d'Ivoire", "United Kingdom", None]
CHOICES = {
    "--since 2024-03-05": lambda one: one["time"] >= "2024-03-05",
    "--until 2024-03-05": lambda one: one["time"] < "2024-03-06",
    "--filter country=FRANCE": lambda one: one["country"] == "France",
    "--filter Country!=France": lambda one: one["country"] != "France",
    "--filter Country= --filter country=France": lambda one: one["country"] in (None, "France"),
    "--filter Country!= --filter floor=2 --until 2024-03-09T12:00": lambda one: (
        one["country"] and one["floor"] == 2 and one["time"] <= "2024-03-09T12:00:00"
    ),
}


@pytest.fixture(scope="module")
def orders():
    draw = random.Random(0)
    return [
        {
            "id": f"o{at}",
            "time": f"2024-03-{1 + at // 12:02}T{at % 12 * 2:02}:00:00",
            "country": draw.choice(COUNTRIES),
            "floor": float(draw.randint(1, 2)),
            "items": draw.sample("abcdefg", draw.randint(1, 4)),
        }
        for at in range(150)
    ]


def lines_of(orders):
    lines = pl.DataFrame(orders).explode("items")
    return lines.rename({"id": "order_id", "items": "item"})


def write(orders, form):
    path = Path("orders.jsonl" if form == "events" else "orders.csv")
    if form == "events":
        path.write_text("\n".join(map(json.dumps, orders)))
    elif form == "lists":
        pl.DataFrame(orders).with_columns(pl.col("items").list.join(";")).write_csv(path)
    else:  # as Shopify does, with the order's own fields on its first line only
        is_first = pl.col("order_id").is_first_distinct()
        lines_of(orders).with_columns(pl.when(is_first).then("country")).write_csv(path)
    return path


def item_counts(orders):
    return Counter(item for order in orders for item in order["items"])


def mined(cli, *arguments):
    rows = cli.rows("mine", *arguments, "--itemsets", "--min-count", 1, "--max-length", 1)
    return {row["items"][0]: row["count"] for row in rows}


@pytest.mark.parametrize("form", ["lines", "lists", "events"])
def test_whole_orders_are_chosen(cli, orders, form):
    file = write(orders, form)
    for options, is_wanted in CHOICES.items():
        wanted = list(filter(is_wanted, orders))
        assert 0 < len(wanted) < len(orders)
        assert mined(cli, file, *options.split()) == item_counts(wanted), options


def test_a_lines_value_chooses_its_whole_order(cli, orders):
    wanted = [order for order in orders if "a" in order["items"]]
    assert mined(cli, write(orders, "lines"), "--filter", "item=a") == item_counts(wanted)


def test_the_filters_column_is_no_item_of_a_one_hot_table(cli):
    Path("t.csv").write_text("region,tea,mug\nnorth,1,1\nsouth,1,0\nnorth,0,1\n")
    assert mined(cli, "t.csv", "--shape", "one-hot", "--filter", "region=north") == {
        "tea": 1,
        "mug": 2,
    }


def test_clicks_are_chosen_one_by_one(cli):
    rows = ["s1,tea,phone", "s1,mug,desk", "s2,tea,phone"]
    Path("clicks.csv").write_text("\n".join(["session_id,item,device", *rows]))
    assert mined(cli, "clicks.csv", "--filter", "device=phone") == {"tea": 2}


def test_later_refunds_and_cancels_follow_their_order_also_in_the_store(cli, orders):
    first, second, *_ = french = [order for order in orders if order["country"] == "France"]
    undone = [
        {"type": "cancel", "id": first["id"], "time": "2024-06-01"},
        {"type": "refund", "id": second["id"], "time": "2024-06-01", "items": second["items"]},
    ]
    Path("later.jsonl").write_text("\n".join(map(json.dumps, undone)))
    file, options = write(orders, "lines"), ["--filter", "country=France", "--until", "2024-04-01"]
    assert mined(cli, file, "later.jsonl", *options) == item_counts(french[2:])
    cli("ingest", file, *options)
    cli("ingest", "later.jsonl", *options)
    assert cli.status()["baskets"] == len(french) - 2
    cli("ingest", file)  # it is not taken for a file that is in the store already
    assert cli.status()["baskets"] == len(orders) - 2


def test_the_other_commands_choose_too(cli, orders):
    file, options = write(orders, "lines"), ["--filter", "floor=1", "--since", "2024-03-03"]
    total = sum(one["floor"] == 1 and one["time"] >= "2024-03-03" for one in orders)
    for command in (["bundles"], ["drift"], ["compare", "--by", "country"]):
        assert f" {total} baskets" in cli(*command, file, *options).err.replace("\n", " ")
    page = cli("report", file, *options, "-o", "-").out
    assert f"<b>{total}</b>" in page and "Only orders with floor=1." in page
    cli("ingest", file)
    assert "these 126 baskets" in cli("bundles", "--since", "2024-03-03").err
    assert "to 2024-03-09" in cli("drift", "--until", "2024-03-09", "--recent", 20).err
    for command in ("bundles", "report", "drift", "serve"):
        assert "files" in cli.refusal(command, "--filter", "floor=1")


def test_mistakes_are_named(cli, orders):
    file = write(orders, "lines")
    assert "nearest is 'France'" in cli("bundles", file, "--filter", "country=Frnace").err
    assert "'land' is not a column" in cli.refusal("mine", file, "--filter", "land=France")
    assert "not a field" in cli.refusal("mine", write(orders, "events"), "--filter", "land=France")
    for text in ("France", "floor>=1", "=France"):
        assert "COLUMN=VALUE" in cli.refusal("mine", file, "--filter", text)
    untimed = ["--time-column", "none", "--since", "2024-03-01"]
    assert "orders.csv, line 2: there is no time" in cli.refusal("mine", file, *untimed)


def test_python_chooses_among_a_frames_orders(orders):
    lines, countries = lines_of(orders), COUNTRIES[:2]
    wanted = [one for one in orders if one["country"] in countries and one["time"] < "2024-03-10"]
    for frame in (lines, pd.DataFrame(lines.to_dicts())):
        found = stream_rules.mine(
            frame, min_count=1, max_length=1, until=date(2024, 3, 9), filter={"country": countries}
        )
        assert {one.items[0]: one.count for one in found} == item_counts(wanted)
    shop = stream_rules.Recommender()
    shop.add(lines, until="2024-03-09", filter={"country": countries})
    assert shop.status()["baskets"] == len(wanted)
    with pytest.warns(UserWarning, match="No order has 'Spain'"):
        stream_rules.mine(lines, min_count=1, filter=["country=Spain", "country=France"])
    with pytest.raises(stream_rules.BadInput, match="need columns"):
        stream_rules.mine([["tea", "mug"]], since="2024-01-01")


@pytest.mark.parametrize("epoch", ["1701010112", "1701010112000", "1701010112000000"])
def test_a_number_since_1970_is_not_taken_for_a_date_of_1701(epoch):
    assert DateRange(since=epoch, until=epoch).bounds == (1701010112 * 10**6,) * 2
