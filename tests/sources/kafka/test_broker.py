"""The consumer and the producer on a real broker."""

import json
import secrets
import threading
import time
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest
from kafka import KafkaProducer, TopicPartition
from kafka.admin import UserScramCredentialUpsertion
from kafka.net.transport import KafkaSSLTransport

from stream_rules.base.errors import BadInput
from stream_rules.base.times import format_time
from stream_rules.events.intake import Intake
from stream_rules.sources.kafka import connection, consumer, messages, topics
from stream_rules.sources.kafka.connection import KafkaUnavailable
from stream_rules.sources.kafka.options import KafkaOptions
from stream_rules.sources.kafka.producer import Producer
from stream_rules.sources.kafka.sink import Gap, Lag, OffsetsChanged, SinkUnavailable, Unreachable
from stream_rules.sources.kafka.topics import Topic
from tests.servers import wait_until

pytestmark = pytest.mark.xdist_group("kafka")


class MemorySink:
    """Keeps every event that it is given, so a repeat shows."""

    def __init__(self):
        self.lock = threading.Lock()
        self.stored, self.events, self.rejected, self.reports = {}, [], [], []
        self.behind = self.down = False
        self.replies_to_lose = self.refusals = 0
        self.writers = set()

    def offsets(self):
        with self.lock:
            if self.down:
                self.refusals += 1
                raise SinkUnavailable
            return dict(self.stored)

    def append(self, parsed, offsets, expected):
        with self.lock:
            if self.down:
                raise SinkUnavailable
            if expected != {name: self.stored.get(name) for name in offsets}:
                raise OffsetsChanged
            self.events += parsed.batch.to_events()
            self.rejected += parsed.rejected
            self.stored |= offsets
            self.writers.add(threading.get_ident())
            if self.replies_to_lose:
                self.replies_to_lose -= 1
                raise SinkUnavailable

    def is_behind(self):
        return self.behind

    def report(self, report):
        self.reports.append(report)

    def last_report(self):
        return self.reports[-1] if self.reports else None

    def gaps(self):
        return [report for report in self.reports if isinstance(report, Gap)]

    def expect(self, ids):
        wait_until(lambda: len(self.events) >= len(ids))
        assert sorted(event["id"] for event in self.events) == sorted(map(str, ids))


def now():
    return time.time_ns() // 1000


def orders(ids):
    return [{"id": str(number), "items": ["tea", "mug"]} for number in ids]


def send(options, ids):
    with Producer(options) as producer:
        assert producer.send(orders(ids)) == len(ids)


@contextmanager
def consuming(options, sink):
    stop, failures = threading.Event(), []

    def run():
        try:
            consumer.consume(options, sink, stop, now)
        except Exception as error:  # noqa: BLE001 - raised again below
            failures.append(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield thread
    finally:
        stop.set()
        thread.join(30)
        if failures:
            raise failures[0]
    assert not thread.is_alive()


@pytest.fixture(autouse=True)
def hurry(monkeypatch):
    monkeypatch.setattr(consumer, "CHECK_SECONDS", 0.1)


@pytest.fixture(autouse=True)
def no_topic_ids(monkeypatch):
    """As with an old broker, so that offsets have names that a test can know beforehand."""
    monkeypatch.setattr(topics, "Topic", lambda _, partitions: Topic(None, partitions))


@pytest.fixture
def sink():
    return MemorySink()


@pytest.fixture
def new_topic(kafka_broker):
    def create(partitions=1):
        topic = kafka_broker.create_topic(partitions=partitions)
        return KafkaOptions(kafka_broker.servers, (topic,), group=topic), topic

    return create


@pytest.fixture
def raw_producer(kafka_broker):
    return lambda **settings: closing(
        KafkaProducer(bootstrap_servers=kafka_broker.servers, linger_ms=1000, **settings)
    )


def test_a_batch_arrives_as_it_was_sent_and_is_committed(kafka_broker, new_topic, sink):
    options, topic = new_topic(partitions=3)
    intake = Intake(now())
    for event in [*orders(range(300)), {"type": "cancel", "id": "7"}]:
        intake.add_object(event, "test", 0)
    batch = intake.finish().batch
    with Producer(options) as producer:
        assert producer.send(batch) == 301

    def committed():
        offsets = admin.list_group_offsets(options.group)[options.group]
        return {f"{topic}/{at.partition}": to.offset for at, to in offsets.items()}

    with consuming(options, sink), kafka_broker.admin() as admin:
        sink.expect([*range(300), 7])
        wait_until(lambda: sink.last_report() == Lag({f"{topic}/{n}": 0 for n in range(3)}))
        wait_until(lambda: committed() == sink.stored)
    assert sorted(sink.events, key=str) == sorted(batch.to_events(), key=str)
    assert [event["type"] for event in sink.events if event["id"] == "7"] == ["order", "cancel"]


def test_every_codec_is_read(new_topic, raw_producer, sink):
    options, topic = new_topic()
    codecs = [None, "gzip", "snappy", "lz4", "zstd"]
    ids = {codec: [f"{codec}-{number}" for number in range(50)] for codec in codecs}
    for codec in codecs:
        with raw_producer(compression_type=codec) as producer:
            for order in orders(ids[codec]):
                producer.send(topic, json.dumps(order).encode())
    with consuming(options, sink):
        sink.expect([id for codec in codecs for id in ids[codec]])


def test_bad_messages_are_rejected_and_block_nothing(new_topic, raw_producer, sink, monkeypatch):
    monkeypatch.setattr(messages, "MAX_MESSAGE_BYTES", 10_000)
    options, topic = new_topic()
    oversized = json.dumps({"items": ["tea"] * 2000}).encode()
    bad = [b"{", b"", None, b"null", b'{"items": ["\xff"]}', b"[" * 9000, oversized, b"{}"]
    with raw_producer() as producer:
        for value in bad:
            producer.send(topic, value, key=b"key")
        producer.send(topic, b'{"items": ["tea"]}', timestamp_ms=1_700_000_000_000)
        producer.send(
            topic, b'[{"items": ["a"]}, 5, {"items": ["b"]}]', timestamp_ms=1_700_000_000_001
        )
    first, second = f"{topic}/0/8@1700000000000000", f"{topic}/0/9@1700000000001000"
    with consuming(options, sink):
        sink.expect([first, f"{second}/0", f"{second}/2"])
    assert sink.events[0]["time"] == format_time(1_700_000_000_000_000)
    assert [(one.source, one.position) for one in sink.rejected] == [
        (f"{topic}/0", offset) for offset in [*range(8), 9]
    ]


class NotUtf8(str):
    def encode(self, *_):
        return b"\xff\xfe"


@pytest.mark.parametrize("codec", [None, "zstd"])
def test_a_header_whose_name_is_not_text_costs_no_record(new_topic, raw_producer, sink, codec):
    options, topic = new_topic()
    with raw_producer(compression_type=codec) as producer:
        for number, order in enumerate(orders(range(30))):
            headers = [(NotUtf8("ab"), b"x")] if number % 10 == 0 else []
            producer.send(topic, json.dumps(order).encode(), headers=headers)
    with consuming(options, sink):
        sink.expect(range(30))


def test_a_new_partition_is_read_and_a_deleted_topic_stays_deleted(kafka_broker, new_topic, sink):
    options, topic = new_topic()
    with consuming(options, sink), kafka_broker.admin() as admin:
        wait_until(lambda: sink.last_report() == Lag({f"{topic}/0": 0}))
        admin.create_partitions({topic: 2})
        wait_until(lambda: sink.last_report() == Lag({f"{topic}/0": 0, f"{topic}/1": 0}))
        admin.delete_topics([topic])
        wait_until(lambda: sink.reports.count(Lag({}, (topic,))) >= 5)
        assert topic not in admin.list_topics()


def test_topics_have_their_own_formats_and_may_appear_later(
    kafka_broker, new_topic, raw_producer, sink
):
    options, topic = new_topic()
    later = f"{topic}-shopify"
    order = {
        "id": 2**60,
        "name": "#1001",
        "created_at": "2026-03-01T10:00:00Z",
        "updated_at": "2026-03-01T10:00:00Z",
        "line_items": [{"id": 1, "product_id": 5, "title": "Tea", "quantity": 1}],
    }
    with consuming(replace(options, topics=(topic, f"{later}:shopify")), sink):
        wait_until(lambda: sink.last_report() == Lag({f"{topic}/0": 0}, (later,)))
        kafka_broker.create_topic(later)
        with raw_producer() as producer:
            producer.send(later, b"", key=b"key")
            for name, payload in [(b"orders/create", order), (b"orders/delete", {"id": 2**60})]:
                headers = [("trace", b"\xff"), ("X-Shopify-Topic", name)]
                producer.send(later, json.dumps(payload).encode(), headers=headers)
        wait_until(lambda: sink.stored == {f"{later}/0": 3})
    assert (sink.events[0]["type"], sink.events[-1]["type"]) == ("order", "cancel")
    assert [one.reason for one in sink.rejected] == ["the message is empty"]


def test_only_committed_transactions_count(new_topic, raw_producer, sink):
    options, topic = new_topic()
    with raw_producer(transactional_id=topic) as producer, consuming(options, sink):
        producer.init_transactions()
        for ids, commits in [([1, 2], True), ([3], False), ([4], True), ([5], False)]:
            producer.begin_transaction()
            for order in orders(ids):
                producer.send(topic, json.dumps(order).encode())
            producer.flush()
            producer.commit_transaction() if commits else producer.abort_transaction()
        wait_until(lambda: sink.stored == {f"{topic}/0": 9})  # five records and four markers
    sink.expect([1, 2, 4])
    again = MemorySink()  # all in one fetch this time
    with consuming(options, again):
        again.expect([1, 2, 4])
    assert sink.gaps() == sink.rejected == []


def test_reading_follows_the_store_through_a_rollback_and_a_wipe(new_topic, sink):
    options, topic = new_topic()
    send(options, range(10))
    with consuming(options, sink):
        sink.expect(range(10))
        with sink.lock:
            sink.stored, sink.events = {f"{topic}/0": 4}, sink.events[:4]
        sink.expect(range(10))
        with sink.lock:
            sink.stored, sink.events = {}, []
        sink.expect(range(10))
    fresh = MemorySink()  # whatever the group has committed
    with consuming(options, fresh):
        fresh.expect(range(10))


def test_it_pauses_and_outlasts_a_failing_store(new_topic, sink):
    options, topic = new_topic()
    send(options, range(10))
    sink.behind, sink.replies_to_lose = True, 1
    with consuming(options, sink):
        wait_until(lambda: sink.reports.count(Lag({f"{topic}/0": 10})) >= 3)
        assert sink.events == []
        sink.behind = False
        sink.expect(range(10))
        sink.down = True
        send(options, range(10, 20))
        wait_until(lambda: sink.refusals >= 2)
        sink.down = False
        sink.expect(range(20))


def test_offsets_lost_to_retention_are_reported_once(kafka_broker, new_topic, sink):
    options, topic = new_topic()
    send(options, range(10))
    with kafka_broker.admin() as admin:
        admin.delete_records({TopicPartition(topic, 0): 6})
    sink.stored = {f"{topic}/0": 2}
    with consuming(options, sink):
        sink.expect(range(6, 10))
    assert sink.gaps() == [Gap(f"{topic}/0", 2, 6)]
    assert "offsets 2 to 5" in str(sink.gaps()[0])


def test_an_offset_beyond_the_end_starts_the_partition_again(new_topic, sink):
    options, topic = new_topic()
    send(options, range(3))
    sink.stored = {f"{topic}/0": 50}
    with consuming(options, sink):
        sink.expect(range(3))
    assert sink.gaps() == [Gap(f"{topic}/0", 50, 0)]
    assert "recreated" in str(sink.gaps()[0])


def test_rebalances_under_load_lose_and_repeat_nothing(new_topic, sink):
    options, _ = new_topic(partitions=4)
    sent = []
    with Producer(options) as producer, consuming(options, sink):

        def send_more():
            ids = range(len(sent), len(sent) + 20)
            sent.extend(ids)
            return producer.send(orders(ids))

        wait_until(lambda: send_more() and sink.events)
        with consuming(options, sink):
            wait_until(lambda: send_more() and len(sink.writers) == 2)
        send_more()
        sink.expect(sent)


def test_a_killed_broker_is_reported_and_outlasted(kafka_broker, new_topic, sink):
    options, _ = new_topic(partitions=2)
    send(options, range(10))
    with consuming(options, sink):
        sink.expect(range(10))
        kafka_broker.kill()
        try:
            wait_until(lambda: isinstance(sink.last_report(), Unreachable))
        finally:
            kafka_broker.start()
        send(options, range(10, 20))
        sink.expect(range(20))
        wait_until(lambda: isinstance(sink.last_report(), Lag))
    assert sink.gaps() == []


def test_a_message_that_the_broker_refuses_is_an_error(kafka_broker):
    topic = kafka_broker.create_topic(max_message_bytes=1000)
    event = {"items": [secrets.token_hex(100) for _ in range(50)]}
    with (
        Producer(KafkaOptions(kafka_broker.servers, (topic,))) as producer,
        pytest.raises(KafkaUnavailable, match=r"raise the topic's max\.message\.bytes"),
    ):
        producer.send([event])


def with_login(options, broker, mechanism="PLAIN"):
    return replace(
        options,
        servers=broker.sasl_servers,
        security_protocol="SASL_SSL",
        sasl_mechanism=mechanism,
        username=broker.USERNAME,
        password=broker.PASSWORD,
        ca_file=broker.cert_file,
    )


@pytest.mark.parametrize("method", ["PLAIN", "SCRAM-SHA-512", "certificate"])
def test_it_signs_in_over_tls(kafka_broker, new_topic, sink, method):
    options, _ = new_topic()
    if method == "certificate":
        cert, key = kafka_broker.cert_file, kafka_broker.key_file
        options = replace(options, servers=kafka_broker.tls_servers, security_protocol="SSL")
        options = replace(options, ca_file=cert, cert_file=cert, key_file=key)
    else:
        options = with_login(options, kafka_broker, method)
    if method.startswith("SCRAM"):
        with kafka_broker.admin() as admin:
            login = UserScramCredentialUpsertion(options.username, method, options.password)
            admin.alter_user_scram_credentials([login])
        kafka_broker.create_topic()  # once the broker has this, it has the login too
    send(options, range(3))
    with consuming(options, sink):
        sink.expect(range(3))


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256"])
def test_a_refused_login_is_not_taken_for_silence(kafka_broker, monkeypatch, mechanism):
    """Here kafka-python meets the broker's refusal and its hanging up in the same read."""
    receive = KafkaSSLTransport._sock_recv
    monkeypatch.setattr(KafkaSSLTransport, "_sock_recv", lambda it: time.sleep(0.05) or receive(it))
    options = with_login(KafkaOptions(kafka_broker.servers), kafka_broker, mechanism)
    with pytest.raises(BadInput, match="refused"):
        send(replace(options, password="not-this-one"), [1])


def test_a_wrong_password_is_refused_and_not_shown(kafka_broker, sink):
    options = with_login(KafkaOptions(kafka_broker.servers), kafka_broker)
    options = replace(options, password="not-this-one")
    with (
        pytest.raises(BadInput, match="user name or password") as refusal,
        consuming(options, sink) as thread,
    ):
        thread.join(30)
    assert "not-this-one" not in str(refusal.value) + repr(options)


def test_an_untrusted_certificate_is_refused_and_leaves_no_thread(kafka_broker, sink, monkeypatch):
    monkeypatch.setattr(connection, "CONNECT_MS", 500)
    options = replace(with_login(KafkaOptions(kafka_broker.servers), kafka_broker), ca_file=None)
    threads = set(threading.enumerate())
    with consuming(options, sink):
        wait_until(lambda: sum("certificate verify failed" in r.reason for r in sink.reports) >= 2)
    wait_until(lambda: set(threading.enumerate()) <= threads)


@pytest.mark.parametrize("setting", ["connections.max.idle.ms=1000", "session.timeout.ms=2000"])
def test_a_setting_that_the_client_or_the_broker_refuses_is_named(new_topic, sink, setting):
    options = replace(new_topic()[0], settings=(setting,))
    name = setting.partition("=")[0]
    with pytest.raises(BadInput, match=name), consuming(options, sink) as thread:
        thread.join(30)
