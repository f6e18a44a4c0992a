"""`--query`, on a real PostgreSQL and on SQLite."""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.cli.orders import CAFE, cafe_file, orders
from tests.postgres import PostgresServer
from tests.servers import free_port

QUERY = ("--query", "SELECT * FROM lines WHERE sku NOT LIKE '%:gift%';")


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    with PostgresServer(tmp_path_factory.mktemp("postgres")) as server:
        yield server


def on_sqlite(sql):
    with closing(sqlite3.connect("my shop.db", isolation_level=None)) as connection:
        return connection.execute(sql).fetchall()


@pytest.fixture(params=["postgres", "sqlite"])
def database(request, cli):
    """It holds CAFE as a table of order lines."""
    if request.param == "postgres":
        database = request.getfixturevalue("postgres")
    else:
        database = SimpleNamespace(url="sqlite:///my shop.db", execute=on_sqlite)
    lines = [(one["id"], one["time"], item) for one in orders(CAFE) for item in one["items"]]
    database.execute("DROP TABLE IF EXISTS lines")
    database.execute("CREATE TABLE lines (order_id text, created_at timestamptz, sku text)")
    database.execute(f"INSERT INTO lines VALUES {', '.join(map(repr, lines))}")
    return database


def counts(rows):
    return {row["item"]: row["count"] for row in rows}


def test_a_query_gives_the_rules_of_the_same_orders_in_a_file(cli, database):
    expected = cli.rows("mine", cafe_file(), "--min-count", 2)
    assert expected
    assert cli.rows("mine", database.url, *QUERY, "--min-count", 2) == expected


def test_the_same_query_again_doubles_nothing_and_brings_what_is_new(cli, database):
    cli("ingest", database.url, *QUERY)
    assert "already in the store" in cli("ingest", database.url, *QUERY).err
    cli("ingest", database.url, "--query", "SELECT * FROM lines ORDER BY sku DESC")
    assert cli.status()["baskets"] == len(CAFE)

    database.execute("INSERT INTO lines VALUES ('new', '2024-02-01 10:00:00+02:00', 'tea')")
    cli("ingest", database.url, *QUERY)
    status = cli.status()
    assert (status["baskets"], status["newest"]) == (len(CAFE) + 1, "2024-02-01T08:00:00Z")
    assert counts(cli.rows("items"))["tea"] == 16


def test_an_order_that_gained_a_line_since_the_last_run_still_counts_once(cli, database):
    cli("ingest", database.url, *QUERY)
    database.execute("INSERT INTO lines VALUES ('o0', '2024-01-01T00:00:00+00:00', 'spoon')")
    cli("ingest", database.url, *QUERY)
    items = counts(cli.rows("items"))
    assert (cli.status()["baskets"], items["tea"], items["spoon"]) == (len(CAFE), 15, 1)


def test_an_order_that_was_cancelled_since_the_last_run_leaves(cli, database):
    database.execute("ALTER TABLE lines ADD status text DEFAULT 'paid'")
    cli("ingest", database.url, *QUERY)
    database.execute("UPDATE lines SET status = 'cancelled' WHERE order_id = 'o0'")
    cli("ingest", database.url, *QUERY)
    assert counts(cli.rows("items"))["honey"] == 5


def test_postgresql_types_are_read_as_they_are_written(cli, postgres):
    query = """
        SELECT md5(n::text)::uuid AS order_id, ARRAY[417, 10000000000 + n % 2] AS items,
            date '2024-01-01' + n AS order_date, interval '1 day' AS wait, '{"a": [1]}'::jsonb AS
            notes, '\\x00ff'::bytea AS token, 1.50::numeric AS weight, NULL AS nothing
        FROM generate_series(1, 4) n"""
    cli("ingest", postgres.url, "--query", query)
    assert counts(cli.rows("items")) == {"417": 4, "10000000000": 2, "10000000001": 2}
    assert cli.status()["oldest"] == "2024-01-02T00:00:00Z"


def test_a_column_of_mixed_types_in_sqlite(cli):
    on_sqlite("CREATE TABLE lines (order_id, sku)")
    on_sqlite("INSERT INTO lines VALUES (1, 417), ('1', '00417'), (2.0, 417.0), (2, 'tea')")
    cli("ingest", "sqlite:///my shop.db", *QUERY)
    assert counts(cli.rows("items")) == {"417": 2, "00417": 1, "tea": 1}
    assert cli.status()["baskets"] == 2


def test_baskets_with_no_id_are_mined_but_not_stored(cli, postgres):
    query = ("--query", "SELECT ARRAY['tea', 'mug'] AS items FROM generate_series(1, 5)")
    assert cli.rows("mine", postgres.url, *query)[0]["count"] == 5
    assert "select the order's id" in cli.refusal("ingest", postgres.url, *query)


def test_a_query_with_no_rows_stores_nothing(cli, database):
    run = cli("ingest", database.url, "--query", "SELECT * FROM lines WHERE sku = 'none'")
    assert "Stored 0 events" in run.err


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("SELECT * FROM line", "the table 'line', which"),
        ("SELECT colour FROM lines", "the column 'colour', which"),
        ("SELECT * FORM lines", "not valid SQL near 'FORM'"),
        ("SELECT no_function(sku) FROM lines", "calls 'no_function', which the database"),
        ("SELECT sku FROM lines a, lines b", "tables of --query have the column 'sku'"),
        ("SELECT sku FROM lines WHERE", "ends before its SQL is complete"),
        ("SELECT sku FROM lines ORDER BY 9", "cannot be read, and says: "),
        ("SELECT sku, order_id, sku FROM lines", "two columns named 'sku'"),
        ("DELETE FROM lines RETURNING *", "--query "),
        ("DROP TABLE lines", "--query "),
    ],
)
def test_a_wrong_query_is_explained_and_changes_nothing(cli, database, query, cause):
    assert cause in cli.refusal("ingest", database.url, "--query", query)
    assert database.execute("SELECT count(DISTINCT order_id) FROM lines") == [(len(CAFE),)]
    assert not Path("stream-rules.db").exists()


def test_the_password_is_in_no_message_and_not_in_the_store(cli, postgres):
    secret = postgres.password.partition("/")[2]
    query = "SELECT * FROM (VALUES (1, 'tea'), (1, 'mug'), (2, NULL)) AS lines (order_id, sku)"
    as_option = f"postgresql://shop@127.0.0.1:{postgres.port}/postgres?password=p%40ss/{secret}"
    told = [cli("ingest", url, "--query", query).err for url in (postgres.url, as_option)]
    assert f"from postgresql://127.0.0.1:{postgres.port}/postgres, line 3" in told[0]
    assert len(cli.rows("rejected")) == 1
    told.append(cli("rejected").out)
    for url, cause in {
        postgres.url_with(secret): "refused the user's name or password",
        postgres.url.replace(
            f":{postgres.port}/", f":{free_port()}/"
        ): "check the host and the port",
        postgres.url.replace("%40", "@"): "%40",
        postgres.url.replace("postgresql:", "postgress:"): "no database is known",
        postgres.url.replace("://", ":/"): "needs a database URL",
        "jdbc:" + postgres.url: "needs a database URL",
        postgres.url + "?speed=high": "the option 'speed'",
    }.items():
        told.append(cli.refusal("mine", url, "--query", query))
        assert cause in told[-1]
    for arguments in ([], ["--cluster", "local"], ["--cluster", "local", "--query", query]):
        told.append(cli.refusal("mine", postgres.url, *arguments))
    assert secret not in "".join(told)
    assert not any(secret.encode() in path.read_bytes() for path in Path().iterdir())


def test_the_password_may_come_from_the_drivers_variable(cli, postgres, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", postgres.password)
    url = f"postgres://shop@127.0.0.1:{postgres.port}/postgres"
    assert "1 basket," in cli("ingest", url, "--query", "SELECT 1 AS order_id, 'a' AS sku").err


def test_a_mistyped_sqlite_file_is_not_created(cli):
    assert "no SQLite file 'shop.db'" in cli.refusal("mine", "sqlite:///shop.db", *QUERY)
    assert not list(Path().iterdir())


def test_a_missing_extra_says_what_to_install(cli, monkeypatch):
    monkeypatch.delitem(sys.modules, "stream_rules.sources.database", raising=False)
    monkeypatch.setitem(sys.modules, "sqlalchemy", None)
    run = cli("mine", "sqlite:///shop.db", *QUERY, code=1)
    assert "pip install 'stream-rules[sql]'" in run.err
