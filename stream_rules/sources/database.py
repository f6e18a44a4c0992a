"""A query's rows, as a table of text for the file reader. SQLAlchemy speaks to the database.

No message may quote the URL, since it can hold a password.
"""

import io
import re
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

import polars as pl

from stream_rules.base.errors import BadInput
from stream_rules.base.extras import needing
from stream_rules.sources.files.formats.content import Fetched
from stream_rules.sources.files.formats.grid import LIST_SEPARATOR
from stream_rules.sources.files.formats.limits import BYTES, ROWS, Source

with needing("sql", "reading a database"):
    from sqlalchemy import URL, Engine, NullPool, create_engine, exc, make_url

_ROWS_AT_ONCE = 20_000
# The drivers that the extra installs, for URLs that name none.
_DRIVERS = {
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mariadb+pymysql",
}
# What PostgreSQL, MySQL and SQLite say of the usual faults, and what the user is told instead.
_CAUSES = {
    r"password authentication failed|no password supplied|Access denied for user": (
        "the database refused the user's name or password"
    ),
    r"Connection refused": "nothing accepts connections there; check the host and the port",
    r"(resolve|translate) host|Name or service not known": "the host's name is not known",
    r"timeout expired|timed out|statement timeout": "the database does not answer in time",
    r'database ".*" does not exist|Unknown database': "the server has no database of that name",
    r"file is not a database": "the file is not an SQLite database",
    r"read.?only|READ ONLY": "--query must be a SELECT, since the database is only read",
    r'column "?([^" ]+)"? does not exist|(?:no such column: |Unknown column \')([^\' ]+)': (
        "--query names the column {!r}, which its tables do not have"
    ),
    r'relation "(.+)" does not exist|no such table: (.+)|Table \'(.+)\' doesn\'t exist': (
        "--query names the table {!r}, which the database does not have"
    ),
    r'syntax error at or near "(.*)"|near "(.*)": syntax error|SQL syntax.* near \'(.*)\' at': (
        "--query is not valid SQL near {!r}"
    ),
    r"at end of input|incomplete input": "--query ends before its SQL is complete",
    r"one statement at a time|multiple commands": "--query must be one statement",
    r'reference "(.+)" is ambiguous|ambiguous column name: (.+)|Column \'(.+)\' in .* ambiguous': (
        "several tables of --query have the column {!r}; put its table's name before it"
    ),
    r"function ([^(]+)\(.* does not exist|no such function: (.+)|FUNCTION (\S+) does not exist": (
        "--query calls {!r}, which the database does not have for such values"
    ),
    r"permission denied for \w+ (.+)|command denied .* for table (.+)": (
        "the database's user may not read {!r}; grant it SELECT"
    ),
    r"pg_hba\.conf|not allowed to connect": "the server lets no such user in from this machine",
    r"does not support SSL|SSL error|certificate": (
        "no encrypted connection could be agreed; check the URL's SSL options and certificates"
    ),
    r"[Tt]oo many (clients|connections)|connection slots|system is (starting|shutting)|is locked": (
        "the database is too busy; try again"
    ),
    r"closed the connection|terminating connection|Lost connection|has gone away": (
        "the database closed the connection before all rows were read"
    ),
    r"image is malformed": "the SQLite file is damaged",
    r'invalid connection option "(.+)"|unexpected keyword argument \'(\w+)\'': (
        "the URL has the option {!r}, which the driver does not know"
    ),
}


def run_query(address: str, query: str) -> Fetched:
    """Nothing is committed, and PostgreSQL, MySQL and SQLite are opened for reading only."""
    url = _parsed(address)
    name = URL.create(url.get_backend_name(), None, None, url.host, url.port, url.database)
    started = time.time_ns()
    try:
        table = _rows(_engine(url), query, Source(str(name), BYTES.most))
    except exc.ResourceClosedError:
        raise BadInput(f"{name}: --query gives no rows; it must be a SELECT") from None
    except (exc.SQLAlchemyError, TypeError) as error:  # a TypeError is a driver's unknown option
        *_, words = getattr(error, "orig", error).args or [error]  # MySQL puts a code first
        reason = str(words).strip().partition("\n")[0]
        for password in filter(None, (url.password, *url.normalized_query.get("password", ()))):
            reason = reason.replace(password, "***")
        raise BadInput(f"{name}: {_in_own_words(reason)}") from None
    file = io.BytesIO()
    table.write_parquet(file, compression="uncompressed")  # the reader's limits go by the size
    path = Path(url.host or "", url.database or "")
    return Fetched.of(str(name), path, file.getvalue(), started)


def _in_own_words(reason: str) -> str:
    for pattern, words in _CAUSES.items():
        if found := re.search(pattern, reason):
            return words.format(next(filter(None, found.groups()), ""))
    return f"the database cannot be read, and says: {reason}"


def _parsed(address: str) -> URL:
    # The rest of such a password would be taken for the host, and looked up and shown.
    if address.count("@") > 1 and not address.startswith("sqlite"):
        raise BadInput("in a database URL, write the @ of a name or password as %40")
    try:
        url = make_url(address)
    except (exc.ArgumentError, ValueError):
        raise BadInput(
            "--query needs a database URL, such as postgresql://USER@HOST:5432/NAME "
            "or sqlite:///FILE"
        ) from None
    return url.set(drivername=_DRIVERS.get(url.drivername, url.drivername))


def _engine(url: URL) -> Engine:
    if url.get_backend_name() == "sqlite":  # which would otherwise create a mistyped file
        if not Path(url.database or "").is_file():
            raise BadInput(
                f"there is no SQLite file {url.database or ''!r}: write sqlite:///shop.db, "
                "or sqlite:////data/shop.db for a full path"
            )
        file = f"file:{quote(url.database or '')}"
        url = url.set(database=file, query={"mode": "ro", "uri": "true"})
    try:
        return create_engine(url, poolclass=NullPool)
    except exc.NoSuchModuleError:
        raise BadInput(
            f"no database is known as {url.drivername}://. PostgreSQL, MySQL, MariaDB and SQLite "
            "are; for another, install its SQLAlchemy dialect"
        ) from None
    except ModuleNotFoundError as error:
        package = "'stream-rules[sql]'" if url.drivername in _DRIVERS.values() else error.name
        raise BadInput(
            f"{url.drivername}:// needs {error.name}: install it with pip install {package}"
        ) from None


def _rows(engine: Engine, query: str, source: Source) -> pl.DataFrame:
    with engine.connect() as connection:
        if engine.name in ("mysql", "mariadb"):  # these commit a DROP or an ALTER by themselves
            connection.exec_driver_sql("SET SESSION TRANSACTION READ ONLY")
        result = connection.execution_options(
            stream_results=True, no_parameters=True, postgresql_readonly=True
        ).exec_driver_sql(query)
        with result:
            header = list(result.keys())
            if twice := [name for name, times in Counter(header).items() if times > 1]:
                raise BadInput(
                    f"{source.name}: --query gives two columns named {twice[0]!r}; "
                    "rename one with AS"
                )
            table = pl.DataFrame(schema=dict.fromkeys(header, pl.String))
            size = 0
            for rows in result.partitions(_ROWS_AT_ONCE):
                columns = map(_as_text, zip(*rows, strict=True))
                piece = pl.DataFrame(dict(zip(header, columns, strict=True)))
                table.vstack(piece, in_place=True)
                source.check(ROWS, len(table))
                source.check(BYTES, size := size + int(piece.estimated_size()))
    return table


def _as_text(column: Sequence[object]) -> pl.Series:
    """Cell by cell, since a column may mix types in SQLite, or have one that Arrow lacks."""
    cells = [cell if cell is None or isinstance(cell, str) else _text(cell) for cell in column]
    return pl.Series(cells, dtype=pl.String)


def _text(cell: object) -> str:
    if isinstance(cell, list):
        return LIST_SEPARATOR.join(_text(one) for one in cell if one is not None)
    if isinstance(cell, bytes):  # such as a UUID in MySQL
        return cell.hex()
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
