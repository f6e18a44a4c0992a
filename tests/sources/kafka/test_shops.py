"""One consumer that feeds many shops, on a real broker."""

import json
from contextlib import closing, contextmanager
from functools import partial

import pytest
from kafka import KafkaProducer, TopicPartition

from stream_rules.service.admin.backup import copy_shop
from stream_rules.service.ingest import kafka_shops
from stream_rules.service.ingest.kafka_shops import SharedFeed, feed_shops_from_kafka
from stream_rules.sources.kafka.options import KafkaOptions
from stream_rules.sources.kafka.routing import Routing
from stream_rules.store.backend import StoreUnavailable
from stream_rules.store.shop import OFFSETS
from stream_rules.store.sqlite_backend import SqliteBackend
from tests.cli.conftest import cli  # noqa: F401
from tests.servers import wait_until
from tests.services import opened, running
from tests.sources.kafka.records import record

pytestmark = pytest.mark.xdist_group("kafka")


@contextmanager
def fed(location, options):
    with running(
        location, all_shops=True, extend=partial(feed_shops_from_kafka, options)
    ) as client:
        yield client


@pytest.fixture
def send(kafka_broker):
    with closing(KafkaProducer(bootstrap_servers=kafka_broker.servers)) as producer:

        def send(topic, *shops):
            for shop in shops:
                headers = [("Shop", shop.encode())] if shop else []
                producer.send(topic, json.dumps({"items": ["tea"]}).encode(), headers=headers)
            producer.flush()

        yield send


def wait_for_events(client, **expected):
    """An event that was stored twice would show here, though it counts once."""

    def is_so():
        found = {row["name"]: row.get("events") for row in client.get("/v1/shops").json()["shops"]}
        assert all((found.get(name) or 0) <= total for name, total in expected.items()), found
        return found == {"default": 0, **expected}

    wait_until(is_so)


def test_each_shop_gets_its_records_once_whenever_it_can_take_them(
    kafka_broker, send, tmp_path, monkeypatch
):
    topic, store = kafka_broker.create_topic(partitions=2), tmp_path / "store.db"
    options = KafkaOptions(kafka_broker.servers, (topic,), shop_header="shop")
    send(topic, *["a", "b", "late"] * 4, None, "no name")
    for name in "ab":
        with opened(store, name) as shop:
            shop.configure()

    # The first time, the process fails between the shops' writes and that of the partitions.
    feed_shop, failures = SharedFeed._feed, [StoreUnavailable("down")]

    def fail_once(feed, *arguments):
        feed_shop(feed, *arguments)
        if failures:
            raise failures.pop()

    monkeypatch.setattr(SharedFeed, "_feed", fail_once)
    with fed(store, options) as client:
        wait_for_events(client, a=4, b=4)
        wait_until(lambda: client.get("/v1/rejected").json()["total"] == 2)
        assert "gives no shop's name" in client.get("/v1/rejected").text
        assert client.get("/v1/shops").json()["kafka"]["waiting_shops"] == ["late"]
        assert 'stream_rules_kafka_up{shop=""} 1' in client.get("/metrics").text

        with opened(store, "b") as shop, opened(tmp_path / "backup.db", "b") as backup:
            copy_shop(shop, backup)
        send(topic, "a", "b", "b", "late")
        client.post("/v1/shops?name=late").raise_for_status()
        wait_for_events(client, a=5, b=6, late=5)

        client.delete("/v1/shops?name=b&confirm=true").raise_for_status()
        send(topic, "a", "b")
        wait_for_events(client, a=6, late=5)
        wait_until(lambda: client.get("/v1/shops").json()["kafka"]["waiting_shops"] == ["b"])
    with opened(store, "b") as shop, opened(tmp_path / "backup.db", "b") as backup:
        copy_shop(backup, shop)
    with fed(store, options) as client:
        wait_for_events(client, a=6, b=7, late=5)
        assert client.get("/v1/rejected").json()["total"] == 2

        # A removed shop waits for nothing, also once the spans are read again for a new one.
        client.delete("/v1/shops?name=late&confirm=true").raise_for_status()
        send(topic, "new", "a")
        wait_for_events(client, a=7, b=7)
        client.post("/v1/shops?name=new").raise_for_status()
        wait_for_events(client, a=7, b=7, new=1)
        wait_until(lambda: not client.get("/v1/shops").json()["kafka"]["waiting_shops"])


def test_an_ingester_makes_up_for_what_another_passed_over_before_it_left(
    kafka_broker, tmp_path, monkeypatch
):
    topic, store = kafka_broker.create_topic(partitions=2), tmp_path / "store.db"
    options = KafkaOptions(kafka_broker.servers, (topic,), shop_header="shop")

    def kafka(client):
        return client.get("/v1/shops").json()["kafka"]

    with fed(store, options) as stays:
        stays.post("/v1/shops?name=a").raise_for_status()
        with fed(store, options) as leaves:
            monkeypatch.setattr(
                kafka_shops, "_must_wait", lambda service: service.process is leaves.shops.process
            )
            wait_until(lambda: all(len(kafka(one)["partitions"]) == 1 for one in (stays, leaves)))
            with closing(KafkaProducer(bootstrap_servers=kafka_broker.servers)) as producer:
                for partition in 0, 1:
                    producer.send(topic, b'{"items": ["tea"]}', None, [("shop", b"a")], partition)
            wait_for_events(stays, a=1)
            wait_until(lambda: kafka(leaves)["waiting_shops"] == ["a"])
        wait_for_events(stays, a=2)


def test_a_restored_store_reads_on_and_tells_what_kafka_has_deleted(kafka_broker, send, cli):  # noqa: F811
    topic = kafka_broker.create_topic()
    options = KafkaOptions(kafka_broker.servers, (topic,), shop_header="shop")
    send(topic, "a", "a")
    with fed("store.db", options) as client:
        client.post("/v1/shops?name=a").raise_for_status()
        wait_for_events(client, a=2)
    cli("backup", "nightly.db", "--all-shops", "--replace", "--store", "store.db")
    send(topic, *"aaaa")
    with kafka_broker.admin() as admin:
        admin.delete_records({TopicPartition(topic, 0): 5})
    cli("restore", "nightly.db", "--all-shops", "--store", "new.db")
    with fed("new.db", options) as client:
        wait_for_events(client, a=3)
        assert client.get("/v1/shops").json()["kafka"]["lost"] == 3


def test_no_shop_is_kept_waiting_after_the_whole_store_was_full(
    kafka_broker, send, tmp_path, monkeypatch
):
    topic, write, refused = kafka_broker.create_topic(), SqliteBackend.write, set()

    def refuse_offsets_once(backend, change):
        if OFFSETS in change.fields and backend.shop not in refused:
            refused.add(backend.shop)
            raise StoreUnavailable("full")
        return write(backend, change)

    monkeypatch.setattr(SqliteBackend, "write", refuse_offsets_once)
    monkeypatch.setattr(kafka_shops, "_AFTER_A_FAULT_SECONDS", 3600)
    options = KafkaOptions(kafka_broker.servers, (topic,), shop_header="shop")
    with fed(tmp_path / "store.db", options) as client:
        send(topic, "default")
        wait_for_events(client, default=1)
        wait_until(lambda: not client.get("/v1/shops").json()["kafka"]["waiting_shops"])
    assert len(refused) == 2


def test_a_shop_that_comes_is_fed_from_its_own_topic(kafka_broker, send, tmp_path):
    start = kafka_broker.create_topic()
    for shop in "ab":
        send(kafka_broker.create_topic(f"{start}.{shop}"), None, "b")
    with fed(tmp_path / "s.db", KafkaOptions(kafka_broker.servers, (start + ".{shop}",))) as client:
        client.post("/v1/shops?name=a").raise_for_status()
        wait_for_events(client, a=2)
        client.post("/v1/shops?name=b").raise_for_status()
        wait_for_events(client, a=2, b=2)
        assert client.get("/v1/shops").json()["kafka"]["error"] is None


def test_a_field_names_the_shop_and_a_topic_is_one_shops_alone():
    options = KafkaOptions("127.0.0.1:1", ("all", "a.{shop}", "a.b.{shop}"), shop_field="in.shop")
    routing, row = Routing(options, "main"), {"in": {"shop": "x"}}
    cases = [
        (row, "x"),
        ({"in": {"shop": 7}}, "7"),
        ([row, row], "x"),
        ([row, {"in": {"shop": "y"}}], ""),
        ({"op": "d", "before": row, "after": None}, "x"),
        ({"schema": None, "payload": row}, "x"),
        *((bad, "") for bad in ({"in": "x"}, {"in": {"shop": ["x"]}}, b"{", None, [])),
    ]
    records = [record(0, value) for value, _ in cases]
    assert routing.shops_of("all", records, None) == [shop for _, shop in cases]
    assert list(routing.topics(["b.c", "c"])) == ["a.b.b.c", "a.b.c", "a.c", "all"]
    assert routing.shops_of("a.b.c", records[:1], None) == ["c"]
