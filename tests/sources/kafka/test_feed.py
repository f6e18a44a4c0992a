"""The consumer in a service, on a real broker and a real store."""

import json
import logging
import threading
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial

import pytest
from kafka import KafkaProducer, TopicPartition

from stream_rules.service import clock
from stream_rules.service.admin.backup import copy_shop
from stream_rules.service.ingest import kafka_feed
from stream_rules.service.process import ROLES
from stream_rules.service.runtime import Service
from stream_rules.service.settings import EngineSettings
from stream_rules.sources.kafka.options import KafkaOptions
from stream_rules.sources.kafka.producer import Producer
from stream_rules.store.backend import Write
from stream_rules.store.erasures import ask_to_forget
from stream_rules.store.shop import OFFSETS
from tests.servers import wait_until
from tests.services import opened
from tests.sources.kafka import confluent
from tests.sources.kafka.stand_ins import SchemaRegistry

pytestmark = pytest.mark.xdist_group("kafka")


@contextmanager
def fed(location, options, shop="default", roles=ROLES):
    """The status of a service that reads the topic."""
    settings = EngineSettings.from_options()
    feed = partial(kafka_feed.feed_from_kafka, options)
    with opened(location, shop) as store, Service(store, settings, roles, [feed]) as service:
        yield service.status


def send(options, ids):
    with Producer(options) as producer:
        producer.send({"id": number, "items": ["tea", "mug"]} for number in ids)


@pytest.fixture
def new_topic(kafka_broker):
    return lambda partitions: KafkaOptions(
        kafka_broker.servers, (kafka_broker.create_topic(partitions=partitions),)
    )


def test_shops_and_stores_on_one_topic_each_get_all_of_it(new_topic, tmp_path):
    options = new_topic(4)
    send(options, range(40))
    with ExitStack() as stack:
        statuses = [
            stack.enter_context(fed(tmp_path / file, options, shop))
            for file, shop in [("a.db", "one"), ("a.db", "two"), ("b.db", "one")]
        ]
        wait_until(lambda: all(status()["baskets"] == 40 for status in statuses))
        groups = [status()["kafka"]["group"] for status in statuses]
    assert len(set(groups)) == 3
    with fed(tmp_path / "a.db", options, "one") as status:
        assert wait_until(lambda: status()["kafka"]["group"]) == groups[0]
    with opened(tmp_path / "a.db", "one") as shop, opened(tmp_path / "a.db", "copy") as copy:
        copy_shop(shop, copy)
    with fed(tmp_path / "a.db", options, "copy") as status:
        assert wait_until(lambda: status()["kafka"]["group"]) not in groups


def test_a_topic_that_is_read_again_brings_no_forgotten_customer_back(new_topic, tmp_path):
    options, store = new_topic(1), tmp_path / "store.db"
    with Producer(options) as producer:  # with neither ids nor times of their own
        producer.send({"customer": who, "items": ["tea"]} for who in ("c7", "c7", "c8"))
    with fed(store, options) as status:
        wait_until(lambda: status()["baskets"] == 3)
    with opened(store) as shop:
        ask_to_forget(shop, ["c7"], clock.now())
        shop.backend.write(Write(clear=[OFFSETS]))
    with fed(store, options) as status:
        wait_until(lambda: status()["events"] > 3 and status()["ready"] and not status()["lag"])
        assert (status()["events"], status()["baskets"], status()["rejected"]) == (4, 1, 0)


def test_records_lost_to_retention_stay_reported(kafka_broker, new_topic, tmp_path):
    options, store = new_topic(1), tmp_path / "store.db"
    send(options, range(2))
    with fed(store, options) as status:
        wait_until(lambda: status()["events"] == 2)
    send(options, range(2, 10))
    with kafka_broker.admin() as admin:
        admin.delete_records({TopicPartition(options.topics[0], 0): 6})
    for _ in range(2):
        with fed(store, options) as status:
            wait_until(lambda: status()["events"] == 6 and status()["kafka"]["lost"] == 4)
            (gap,) = status()["kafka"]["gaps"]
            assert "offsets 2 to 5" in gap


def test_a_recreated_topic_is_read_from_its_start(kafka_broker, new_topic, tmp_path):
    options, store = new_topic(1), tmp_path / "store.db"

    def recreate_with(ids):
        with kafka_broker.admin() as admin:
            admin.delete_topics(list(options.topics))
            # The controller has answered, and the broker may yet take records for the old topic.
            wait_until(lambda: options.topics[0] not in admin.list_topics())
        kafka_broker.create_topic(*options.topics)
        send(options, ids)

    send(options, range(3))
    with fed(store, options) as status:
        wait_until(lambda: status()["baskets"] == 3)
    recreate_with(range(3, 10))
    with fed(store, options) as status:
        wait_until(lambda: status()["baskets"] == 10)
        recreate_with(range(10, 30))
        wait_until(lambda: status()["baskets"] == 30)


def test_reading_pauses_until_an_engine_has_counted_the_log(new_topic, tmp_path, monkeypatch):
    monkeypatch.setattr(kafka_feed, "MOST_UNCOUNTED", 5)
    options, store = new_topic(1), tmp_path / "store.db"
    is_behind, has_paused = kafka_feed._ShopFeed.is_behind, threading.Event()

    def note_the_pause(feed):
        """The status says so already while the consumer's last poll is under way."""
        if (answer := is_behind(feed)) and threading.current_thread().name == "kafka":
            has_paused.set()
        return answer

    monkeypatch.setattr(kafka_feed._ShopFeed, "is_behind", note_the_pause)
    send(options, range(10))
    with fed(store, options, roles=["ingester"]) as status:
        wait_until(lambda: has_paused.is_set() and status()["kafka"]["paused"])
        wait_until(lambda: list(status()["kafka"]["partitions"].values()) == [0])
        send(options, range(10, 13))
        wait_until(lambda: status()["kafka"]["lag"] == 3)
        assert status()["events"] == 10
        with fed(store, options, roles=["engine"]) as engine:
            wait_until(lambda: engine()["baskets"] == 13)
            assert "kafka" not in engine()


def test_payloads_that_are_not_counted_show_in_the_status(kafka_broker, tmp_path, caplog):
    caplog.set_level(logging.INFO, kafka_feed.log.name)
    topic, what = kafka_broker.create_topic(), "a test order (`test` is true)"
    order = {"id": 1, "created_at": "2026-03-01", "line_items": [{"sku": "tea"}]}
    with (
        fed(tmp_path / "s.db", KafkaOptions(kafka_broker.servers, (f"{topic}:shopify",))) as status,
        closing(KafkaProducer(bootstrap_servers=kafka_broker.servers)) as producer,
    ):
        for total in (1, 2):
            for is_test in (False, True):
                producer.send(topic, json.dumps(order | {"test": is_test}).encode())
            wait_until(lambda n=total: status()["kafka"]["not_counted"] == {what: n})
        assert (status()["events"], status()["rejected"]) == (2, 0)
    assert [one.payload for one in caplog.records if hasattr(one, "payload")] == [what]


def test_a_missing_topic_is_reported_and_not_created(kafka_broker, tmp_path):
    with fed(tmp_path / "store.db", KafkaOptions(kafka_broker.servers, ("mistyped",))) as status:
        wait_until(lambda: status()["kafka"]["error"] == "Kafka has no topic mistyped")
    with kafka_broker.admin() as admin:
        assert "mistyped" not in admin.list_topics()


def test_a_registry_that_is_down_pauses_the_feed_and_rejects_nothing(kafka_broker, tmp_path):
    topic, mapping = kafka_broker.create_topic(partitions=2), tmp_path / "sales.toml"
    mapping.write_text(confluent.MAPPING)
    with (
        SchemaRegistry() as registry,
        closing(KafkaProducer(bootstrap_servers=kafka_broker.servers)) as producer,
    ):
        serialise = confluent.avro(registry)
        for number in range(20):
            producer.send(topic, serialise(confluent.sale(number)))
        producer.flush()
        registry.status = 503
        topics = (f"{topic}:{mapping}",)
        options = KafkaOptions(kafka_broker.servers, topics, registry_url=registry.url)
        with fed(tmp_path / "store.db", options) as status:
            wait_until(lambda: status()["kafka"]["paused"] and status()["kafka"]["lag"] == 20)
            assert "the schema registry" in status()["kafka"]["error"]
            registry.status = None
            wait_until(lambda: status()["baskets"] == 20 and not status()["kafka"]["paused"])
            assert (status()["events"], status()["rejected"]) == (20, 0)
            wait_until(lambda: status()["kafka"]["error"] is None)


def test_the_settings_for_event_hubs_reach_the_clients(kafka_broker, new_topic, tmp_path):
    settings = "request.timeout.ms=60000 session.timeout.ms=30000 heartbeat.interval.ms=3000 "
    settings += "connections.max.idle.ms=180000 compression.type=none enable.idempotence=false"
    options = replace(new_topic(1), settings=(*settings.split(), "client.id=till"))
    send(options, range(3))
    (log,) = kafka_broker.folder.glob(f"data/{options.topics[0]}-0/*.log")
    assert log.read_bytes().count(b'["tea","mug"]') == 3
    with fed(tmp_path / "store.db", options) as status, kafka_broker.admin() as admin:
        wait_until(lambda: status()["baskets"] == 3)
        assert "till" in str(admin.describe_groups([status()["kafka"]["group"]]))
