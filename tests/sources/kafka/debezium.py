"""Follow a table of order lines through Debezium's own connector, on PostgreSQL and Kafka.

After inserts, updates, deletes and crashes, the service's counts must equal those of `mine` on the
table, and its customers and money the table's. One connector runs for each form of message.
"""

import argparse
import csv
import gzip
import json
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing
from itertools import repeat
from pathlib import Path
from random import Random

import httpx
import polars as pl
import psycopg
from kafka import KafkaConsumer, TopicPartition

import stream_rules
from tests.needs import CASES
from tests.postgres import PostgresServer
from tests.servers import KafkaBroker, Server, wait_until
from tests.services import ServiceProcess

RECORDING = CASES / "debezium.json.gz"
MAPPING = """
order = "order_id"
time = "ordered_on"
item = "sku"
quantity = "quantity"
customer = "customer"
price = "price"

[no_sale]
status = "void"
"""
LIBRARIES = [
    "io.debezium:debezium-connector-postgres:3.3.1.Final",
    "org.apache.kafka:connect-runtime:4.1.2",
    "org.slf4j:slf4j-simple:1.7.36",
]
PARTITIONS = 3
FORMS = {
    "enveloped": {},  # Connect's and Debezium's defaults
    "bare": {
        "key.converter.schemas.enable": "false",
        "value.converter.schemas.enable": "false",
        "decimal.handling.mode": "string",
    },
    "flattened": {
        "transforms": "flatten",
        "transforms.flatten.type": "io.debezium.transforms.ExtractNewRecordState",
        "transforms.flatten.delete.tombstone.handling.mode": "rewrite",
    },
}
TABLE = """CREATE TABLE lines (
    id serial PRIMARY KEY, order_id integer NOT NULL, sku text NOT NULL,
    quantity numeric(8, 2) NOT NULL, status text, ordered_on date NOT NULL,
    customer integer, price numeric(8, 2) NOT NULL DEFAULT 4.25)"""
SKUS = ["tea", "mug", "jam", "bread", "café", "spoon", "honey", "oats"]


def fetch_jars():
    jars = Path(__file__).parents[3] / ".cache" / "-".join(each.split(":")[2] for each in LIBRARIES)
    if not jars.exists():
        dependency = (
            "<dependency><groupId>{}</groupId><artifactId>{}</artifactId>"
            "<version>{}</version></dependency>"
        )
        jars.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=jars.parent) as work:
            Path(work, "pom.xml").write_text(
                "<project><modelVersion>4.0.0</modelVersion><groupId>local</groupId>"
                "<artifactId>connect</artifactId><version>1</version><dependencies>"
                + "".join(dependency.format(*each.split(":")) for each in LIBRARIES)
                + "</dependencies></project>"
            )
            command = "mvn --batch-mode --quiet dependency:copy-dependencies -DoutputDirectory=jars"
            subprocess.run(command.split(), cwd=work, check=True)
            Path(work, "jars").rename(jars)
    return jars


class Connect(Server):
    """A standalone worker. It saves its place so seldom that a crash makes it send much again."""

    def __init__(self, folder, broker, database):
        super().__init__(folder)
        self.jars, self.files = fetch_jars(), []
        worker = {
            "bootstrap.servers": broker.servers,
            "listeners": f"http://127.0.0.1:{self.port}",
            "key.converter": "org.apache.kafka.connect.json.JsonConverter",
            "value.converter": "org.apache.kafka.connect.json.JsonConverter",
            "offset.storage.file.filename": self.folder / "offsets",
            "offset.flush.interval.ms": 3_600_000,
            "plugin.discovery": "service_load",
        }
        self._write("worker", worker)
        for form, settings in FORMS.items():
            connector = {
                "name": form,
                "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
                "database.hostname": "127.0.0.1",
                "database.port": database.port,
                "database.user": "shop",
                "database.password": database.password,
                "database.dbname": "postgres",
                "plugin.name": "pgoutput",
                "slot.name": form,
                "topic.prefix": form,
            }
            converters = {name: worker[name] for name in ("key.converter", "value.converter")}
            self._write(form, connector | converters | settings)

    def _write(self, name, settings):
        self.files.append(self.folder / f"{name}.properties")
        self.files[-1].write_text("".join(f"{key}={value}\n" for key, value in settings.items()))

    def command(self):
        java = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp"]
        main = "org.apache.kafka.connect.cli.ConnectStandalone"
        return [*java, f"{self.jars}/*", main, *self.files]

    def is_ready(self):
        try:
            url = f"http://127.0.0.1:{self.port}/connectors"
            return sorted(httpx.get(url, trust_env=False).json()) == sorted(FORMS)
        except (httpx.TransportError, ValueError):
            return False


def topic_of(form):
    return f"{form}.public.lines"


def change(database, random, total, orders):
    """So many statements, with several in a transaction."""
    some_line = "(SELECT id FROM lines ORDER BY md5(id || %(salt)s) LIMIT 1)"
    date = "DATE '2026-03-01' + %(order)s::integer %% 28"
    customer = "%(order)s::integer %% 50"
    insert = (
        "INSERT INTO lines (order_id, sku, quantity, ordered_on, customer) "
        f"VALUES (%(order)s, %(sku)s, 1.5, {date}, {customer})"
    )
    statements = [
        *[insert] * 12,
        *[f"DELETE FROM lines WHERE id = {some_line}"] * 2,
        f"UPDATE lines SET sku = %(sku)s WHERE id = {some_line}",
        f"UPDATE lines SET quantity = %(quantity)s WHERE id = {some_line}",
        f"UPDATE lines SET status = 'void' WHERE id = {some_line}",
        "UPDATE lines SET status = NULL WHERE id = (SELECT min(id) FROM lines WHERE status > '')",
        f"UPDATE lines SET price = price + 0.1 WHERE id = {some_line}",
        f"UPDATE lines SET order_id = %(order)s, ordered_on = {date}, customer = {customer} "
        f"WHERE id = {some_line}",
        f"UPDATE lines SET id = DEFAULT WHERE id = {some_line}",
        "UPDATE lines SET sku = %(sku)s WHERE id = (SELECT max(id) FROM lines)",
    ]
    with psycopg.connect(database.url) as connection:
        for _ in range(total):
            values = {
                "salt": str(random.random()),
                "order": random.randint(1, orders),
                "sku": random.choice(SKUS),
                "quantity": random.choice([0, 0.25, 3]),
            }
            connection.execute(random.choice(statements), values)
            if random.random() < 0.2:
                connection.commit()


def counts_of(service):
    listing = service.http.get("/v1/itemsets", params={"limit": 1000}).json()
    assert listing["total"] <= 1000
    return {frozenset(each["items"]): each["count"] for each in listing["itemsets"]}


def messages_of(broker, form):
    partitions = [TopicPartition(topic_of(form), number) for number in range(PARTITIONS)]
    with closing(KafkaConsumer(bootstrap_servers=broker.servers)) as consumer:
        consumer.assign(partitions)
        consumer.seek_to_beginning()
        records, total = [], sum(consumer.end_offsets(partitions).values())
        while len(records) < total:
            records += [record for some in consumer.poll(1000).values() for record in some]
    return [
        [
            one.offset,
            one.timestamp,
            one.key.decode(),
            one.value and one.value.decode(),
        ]
        for one in records
    ]


def run(folder, stack, total, seed, record):
    random, orders = Random(seed), max(total // 3, 1)
    database = stack.enter_context(PostgresServer(folder / "postgres", "wal_level=logical"))
    broker = stack.enter_context(KafkaBroker(folder / "kafka"))
    database.execute(TABLE)
    database.execute("CREATE PUBLICATION dbz_publication FOR ALL TABLES")
    (folder / "lines.toml").write_text(MAPPING)
    services = {}
    for form in FORMS:
        topic = broker.create_topic(topic_of(form), PARTITIONS)
        options = ["--kafka", broker.servers, "--topic", f"{topic}:{folder}/lines.toml"]
        store = ["--store", folder / f"{form}.db"]
        service = ServiceProcess(folder / form, "serve", *store, *options, "--min-count", 1)
        services[form] = stack.enter_context(service)

    def is_settled(form, mark):
        """Whether the mark is counted, and then all that came before it on other partitions."""
        http = services[form].http
        if frozenset([mark]) not in counts_of(services[form]):
            return time.sleep(0.5)
        time.sleep(3)  # the lag is renewed every second
        is_read = http.get("/v1/status").json()["kafka"]["lag"] == 0
        http.post("/v1/events?wait=true", json={"type": "cancel", "id": "no order"})
        return is_read

    def check(after):
        """A last line marks the end of the changes, as the connector sends them in order."""
        mark = f"mark-{random.random()}"
        columns = "order_id, sku, quantity, ordered_on"
        database.execute(f"INSERT INTO lines ({columns}) VALUES (1, %s, 1, '2026-03-02')", mark)
        rows = database.execute(f"SELECT {columns} FROM lines WHERE status IS NULL")
        with (folder / "table.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([["order_id", "sku", "quantity", "date"], *rows])
        mined = stream_rules.mine(folder / "table.csv", min_count=1, max_length=3)
        expected = {frozenset(each.items): each.count for each in mined}
        assert expected[frozenset([mark])] == 1
        ((customers, revenue),) = database.execute(
            "SELECT count(DISTINCT nullif(customer, 0)), sum(quantity * price)::float FROM lines "
            "WHERE status IS NULL AND quantity > 0"
        )
        wait_until(lambda: all(map(is_settled, FORMS, repeat(mark))), 300)
        for form, service in services.items():
            assert counts_of(service) == expected, form
            status = service.http.get("/v1/status").json()
            assert (status["rejected"], status["customers"]) == (0, customers), form
            money = pl.read_parquet(service.http.get("/v1/baskets").content)["money"].sum()
            assert abs(money - revenue) < 0.01, form
        print(f"{after}: {len(expected):,} itemsets of {len(rows):,} lines agree", flush=True)
        return [[str(order), sku] for order, sku, quantity, _ in rows if quantity]

    change(database, random, total, orders)
    connect = stack.enter_context(Connect(folder / "connect", broker, database))
    check("The snapshot")
    change(database, random, total, orders)
    check("Changes whose deletes have only the key")
    connect.stop()
    change(database, random, total, orders)
    connect.start()
    check("Changes while the connector was stopped")
    database.execute("ALTER TABLE lines REPLICA IDENTITY FULL")
    change(database, random, total, orders)
    database.execute("DELETE FROM lines WHERE order_id = 2")
    check("Changes with whole rows, and a deleted order")
    change(database, random, total, orders)
    for server in (connect, *services.values()):
        server.kill()
    change(database, random, total, orders)
    for server in (connect, *services.values()):
        server.start()
    table = check("A crash of the connector and the services")
    messages = {form: messages_of(broker, form) for form in FORMS}
    print(", ".join(f"{len(each):,} {form} messages" for form, each in messages.items()))
    if record:
        recording = json.dumps({"table": table, "messages": messages})
        RECORDING.write_bytes(gzip.compress(recording.encode(), mtime=0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--changes", type=int, default=1000, help="in each of six rounds")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--record", action="store_true", help="renew what the tests replay")
    given = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="debezium-"))
    print(f"The logs are in {folder}", flush=True)
    with ExitStack() as stack:
        run(folder, stack, given.changes, given.seed, given.record)


if __name__ == "__main__":
    main()
