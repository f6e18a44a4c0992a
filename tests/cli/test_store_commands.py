import os
from pathlib import Path

import pytest

from stream_rules.catalog.edits import ignore_item
from stream_rules.cli import rule_lists
from stream_rules.service.admin import backup, offline
from stream_rules.store.backend import StoreUnavailable
from stream_rules.store.shop import REJECTED
from tests.cli.orders import CAFE, cafe_file, events_file, orders
from tests.services import opened, running

PRODUCTS = """sku,title,price,stock,parent,category
tea,Green tea,3.50,4,,Drinks > Hot
mug,Mug,7,,,Kitchen
honey,Honey,5,yes,,Food
chai,Chai,4,-2,,Drinks > Hot
"""


@pytest.fixture
def cafe(cli, any_store):
    cli("ingest", cafe_file())


def load(cli, text):
    Path("products.csv").write_text(text)
    return cli("catalog", "load", "products.csv")


def test_no_store_is_said_and_not_made(cli, any_store):
    for command in [
        "recommend tea",
        "rules",
        "itemsets",
        "items",
        "export",
        "status",
        "rejected",
        "drift",
        "merchandising",
        "catalog show",
        "catalog remove tea",
        "hide tea",
        "backup copy.db",
    ]:
        message = cli.refusal(*command.split())
        assert "no store at" in message or "holds nothing of the shop" in message
    assert not os.listdir()


def test_shops_are_kept_apart(cli, cafe):
    assert "'other'" in cli.refusal("status", "--shop", "other")
    cli("ingest", events_file(orders([["salt"]])), "--shop", "other")
    assert (cli.status()["baskets"], cli.status("--shop", "other")["baskets"]) == (40, 1)


def test_recommend(cli, cafe):
    first = cli.rows("recommend", "tea")[0]
    assert (first["item"], first["count"], first["confidence"]) == ("mug", 12, 0.8)
    assert " ".join(cli("recommend", "tea").out.splitlines()[1].split()) == (
        "mug tea 12 of 15 80.0% 2.67"
    )
    assert cli("recommend", "tea", "mug", "--format", "csv").csv[0]["antecedent"] == "mug|tea"
    assert cli.suggested("tea", "--exclude", "mug", "--limit", 1) == ["honey"]
    assert cli.suggested("tea", "--min-confidence", 0.3) == ["mug", "honey"]
    assert cli.suggested("tea", "--min-count", 7) == ["mug"]
    assert cli.suggested("tea", "--window", 25) == []
    assert "a best seller" in cli("recommend", "--fill").out
    (bundle,) = cli.rows("recommend", "tea", "--bundles")
    assert (sorted(bundle["items"]), bundle["count"]) == (["honey", "mug"], 6)
    assert "6 of 15" in cli("recommend", "tea", "--bundles").out
    for arguments, reason in [
        (["cake"], "unknown item"),
        (["cake", "--bundles"], "unknown item"),
        (["tea", "--kind", "viewed"], "no baskets"),
        (["tea", "--min-lift", 50], "filtered out"),
    ]:
        run = cli("recommend", *arguments)
        assert not run.out
        assert reason in run.err


def test_clicks_are_their_own_kind(cli):
    clicks = [
        {"type": "view", "session": number, "item": item}
        for number, basket in enumerate(CAFE)
        for item in basket
    ]
    assert "0 baskets and 40 sessions" in cli("ingest", events_file(clicks)).err
    assert "--kind viewed" in cli("recommend", "tea").err
    assert cli.suggested("tea", "--kind", "viewed")[0] == "mug"
    assert len(cli.rows("rules", "--kind", "viewed", "--min-count", 11)) == 2


def test_thresholds_filter_the_stored_counts_or_else_count_the_log(cli, monkeypatch):
    cli("ingest", cafe_file(), "--min-count", 6, "--max-length", 2)
    recounts, count_log = [], offline.fold_log
    monkeypatch.setattr(offline, "fold_log", lambda *given: recounts.append(1) or count_log(*given))
    for least, length, is_recounted in [(11, 2, False), (3, 2, True), (6, 3, True)]:
        thresholds = ["--min-count", least, "--max-length", length, "--sort", "lift"]
        figures = [
            [list(row.values())[:6] for row in cli.rows(*command, *thresholds)]
            for command in (["rules"], ["mine", cafe_file()])
        ]
        assert figures[0] == figures[1] != []
        assert bool(recounts) == is_recounted
        recounts.clear()
    assert cli.status()["thresholds"]["pair"] == 6


def test_itemsets_and_items(cli, cafe, monkeypatch):
    whole = cli.rows("itemsets", "--item", "tea", "--min-length", 2)
    assert [row["count"] for row in whole] == [12, 6, 3, 6]  # the pairs, then a triple
    monkeypatch.setattr(rule_lists, "CHUNK_ROWS", 3)
    assert cli.rows("itemsets", "--item", "tea", "--min-length", 2) == whole
    load(cli, PRODUCTS)
    assert cli.rows("items", "--search", "GREEN") == [
        {"item": "tea", "name": "Green tea", "count": 15, "support": 0.375}
    ]
    assert "2 of 7 items" in cli("items", "--limit", 2).err


def test_status_in_every_format(cli, cafe):
    assert "40, from 2024-01-01 00:00:00 UTC to 2024-01-02 15:00:00 UTC" in cli("status").out
    assert cli("status", "--format", "csv").csv[0]["thresholds.pair"] == "2"
    cli("status", "--output", "status.parquet")
    assert Path("status.parquet").read_bytes().startswith(b"PAR1")


def test_the_store_is_never_the_output(cli):
    cli("ingest", cafe_file())
    for command in ("rules", "status", "rejected", "merchandising", "drift"):
        assert "overwrite" in cli.refusal(command, "--format", "csv", "-o", "stream-rules.db")


def test_hides_and_pins_apply_and_can_be_undone(cli, cafe):
    before = cli.suggested("tea")
    cli("hide", "honey")
    cli("hide", "mug", "--with", "tea")
    cli("pin", "tea", "bread", "--position", 2)
    assert cli.suggested("tea") == ["bread", "lemon"]
    assert "mug" in cli.suggested("honey")
    assert [list(row.values()) for row in cli.rows("merchandising")] == [
        ["hidden", "honey", None, None],
        ["hidden", "mug", "tea", None],
        ["pinned", "bread", "tea", 2],
    ]
    exported = cli("export").csv
    assert [(row["rank"], row["recommended"]) for row in exported if row["item"] == "tea"] == [
        ("1", "bread"),
        ("2", "lemon"),
    ]
    assert "honey" not in {row["recommended"] for row in exported}
    cli("unhide", "honey")
    cli("unhide", "mug", "--with", "tea")
    cli("unpin", "tea", "bread")
    assert cli.suggested("tea") == before
    assert "Nothing is hidden" in cli("merchandising").err
    assert "Nothing to change" in cli("unhide", "honey").err
    assert "check the ids: hunny" in cli("hide", "hunny", "mug").err


def test_ignoring_recounts(cli, cafe, any_store):
    cli("ignore", "bread")
    with opened(any_store) as shop:
        assert shop.meta().progress.description["baskets"] == 25
    cli("unignore", "bread")
    assert cli.status()["baskets"] == 40


def test_an_edit_that_was_never_recounted_still_shows(cli, cafe, any_store):
    with opened(any_store) as shop:
        shop.edit_catalog(ignore_item("bread"))
    assert cli.rows("items")[0] == {"item": "tea", "name": None, "count": 15, "support": 0.6}


def test_catalogue(cli, cafe):
    run = load(cli, PRODUCTS + "jam,Jam,cheap,,,\n")
    assert "Loaded 4 products" in run.err
    assert "product 5" in run.err
    assert "Mug (mug)" in cli("recommend", "tea").out
    assert cli.suggested("tea", "--category", "Food") == ["honey"]
    assert {row["source"] for row in cli.rows("recommend", "chai")} == {"category"}
    assert "chai" in {row["item"] for row in cli.rows("export", "--per-item", 1)}
    assert "Drinks > Hot" in cli("catalog", "show", "tea").out

    products = cli.rows("catalog", "show")
    for name in ("copy.csv", "copy.jsonl", "copy.parquet"):
        cli("catalog", "show", "--output", name)
        cli("catalog", "load", name, "--shop", name)
        assert cli.rows("catalog", "show", "--shop", name) == products

    load(cli, "id,stock,parent\nmug,0,\ncoffee,,tea\n")
    assert cli.suggested("coffee") == ["milk", "honey", "lemon"]
    assert "Removed 2 products" in cli("catalog", "remove", "mug", "coffee", "jam").err
    assert cli.suggested("coffee") == ["milk"]


def test_a_catalogue_s_unread_columns_are_named(cli, cafe):
    assert "Columns not read: Left, Weight. " in load(cli, "sku,Left,Weight\nmug,0,3\n").err
    assert (
        "not read"
        not in load(cli, "Handle,Title,Variant SKU,Variant Price,Tags\na,A,mug,1,x\n").err
    )


def test_a_catalogue_by_id_for_orders_by_sku(cli, cafe, monkeypatch):
    monkeypatch.setenv("STREAM_RULES_MAPPING", "square")
    run = load(cli, "id,name\n1,Mug\n2,Jug\n")
    assert "Loaded 2 products, of which 0 match a sold item.\nFew of these" in run.err
    run = load(cli, "id,sku,status,aliases\n1,mug,active,a\\|b|c\n2,jug,draft,\n")
    assert run.err == "Loaded 2 products, of which 1 match a sold item.\n"
    assert "1" in cli.suggested("tea")
    cli("hide", "mug")
    assert "1" not in cli.suggested("tea")
    cli("unhide", "a|b")
    assert "1" in cli.suggested("tea")
    cli("catalog", "show", "--output", "copy.csv")
    cli("catalog", "load", "copy.csv", "--shop", "copy")
    assert cli.rows("catalog", "show", "--shop", "copy") == cli.rows("catalog", "show")
    cli("catalog", "remove", "mug")
    assert "mug" in cli.suggested("tea")


def everything(cli, store):
    listed = [cli.rows(command, "--store", store) for command in ("rules", "rejected", "export")]
    return listed, cli.status("--store", store)["baskets"]


def fill(cli):
    cli("ingest", events_file([*orders(CAFE), {"id": "empty"}]), "--window", 38)
    load(cli, PRODUCTS)
    cli("hide", "honey")


def test_a_shop_moves_from_a_file_to_each_store_and_back(cli, store_location):
    fill(cli)
    original = everything(cli, "stream-rules.db")
    cli("restore", "stream-rules.db", "--store", store_location)
    assert cli.status("--store", store_location)["lag"] == 0
    with running(store_location, window="38"):
        cli("backup", "copy.db", "--store", store_location)
        assert "shops remove" in cli.refusal("restore", "copy.db", "--store", store_location)
    with running("empty.db"):
        assert "stop it first" in cli.refusal("backup", "empty.db")
    assert everything(cli, store_location) == everything(cli, "copy.db") == original
    assert "Skipped 1 of 1" in cli("ingest", "orders.jsonl", "--store", "copy.db").err

    assert "already holds" in cli.refusal("restore", "copy.db", "--store", store_location)
    renamed = ["--store", store_location, "--shop", "renamed"]
    cli("restore", "copy.db", *renamed, "--from-shop", "default")
    assert cli.status(*renamed)["baskets"] == 38


def test_an_unfinished_restore_is_refused_until_it_is_run_again(cli, store_location, monkeypatch):
    fill(cli)
    copy_log = backup._copy_log

    def fail_at_the_end(source, target, log):
        copy_log(source, target, log)
        if log == REJECTED:
            raise StoreUnavailable("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(backup, "_copy_log", fail_at_the_end)
        cli("restore", "stream-rules.db", "--store", store_location, code=1)
    for command in ("status", "rules", "rejected", "merchandising"):
        assert "unfinished" in cli(command, "--store", store_location, code=1).err
    cli("restore", "stream-rules.db", "--store", store_location)
    assert everything(cli, store_location) == everything(cli, "stream-rules.db")


def test_forget_erases_a_customer_whom_no_customers_would_never_keep(cli, any_store, tmp_path):
    rows = "order_id,customer_id,sku\n1,17850.0,tea\n1,17850.0,mug\n2,12583.0,tea\n"
    (tmp_path / "orders.csv").write_text(rows)
    cli("ingest", "orders.csv", "--no-customers", "--shop", "private")
    assert "with 0 orders" in cli("forget", "17850", "--shop", "private").err
    cli("ingest", "orders.csv")
    assert "Forgot 1 customer, with 1 order." in cli("forget", "17850").err
    assert "forgotten" in cli("ingest", "orders.csv", "--id-prefix", "copy").err
    assert [row["item"] for row in cli.rows("items")] == ["tea"]
    assert "stands for a guest" in cli.refusal("forget", "0")
