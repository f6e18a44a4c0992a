"""The store's primitives in the tables of one SQLite file."""

import secrets
import sqlite3
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from itertools import chain
from typing import Any

from stream_rules.store.backend import (
    COMMON,
    REMEMBERED_WRITES,
    START,
    Block,
    Conflict,
    Cursor,
    HistoryChanged,
    ShopRemoved,
    Write,
)
from stream_rules.store.sqlite_connections import SqliteConnections

_REMOVAL = ("#removal", "token")  # a field that is renewed whenever the shop is removed
_LOG = "FROM blocks WHERE shop = ? AND log = ?"
_HASH = "FROM fields WHERE shop = ? AND name = ?"
_SET_FIELD = "INSERT OR REPLACE INTO fields VALUES (?, ?, ?, ?)"
_RECEIPT = "SELECT positions FROM receipts WHERE shop = ? AND token = ?"
_FIELDS_AT_ONCE, _QUERIES_AT_ONCE = 1_000, 20
_PUT_BLOCK = "INSERT INTO blocks VALUES (?, ?, ?, ?, ?)"
# Goes from one shop to the next by the index, where DISTINCT would read every field.
_SHOPS = """
    WITH RECURSIVE shops(shop) AS (
        SELECT min(shop) FROM fields
        UNION ALL
        SELECT (SELECT min(shop) FROM fields WHERE shop > shops.shop) FROM shops WHERE shop NOT NULL
    )
    SELECT shop FROM shops WHERE EXISTS (SELECT 1 FROM fields WHERE shop = shops.shop AND name = ?)
"""

_Query = tuple[str, tuple[object, ...]]  # of one value, with its arguments


class SqliteStore:
    def __init__(self, connections: SqliteConnections) -> None:
        self.description = connections.description
        self.connections = connections
        self.common = SqliteBackend(self, COMMON, "")

    def open(self, shop: str) -> "SqliteBackend":
        return SqliteBackend(self, shop, self.last_removal(shop))

    def last_removal(self, shop: str) -> str:
        with self.connections.connection() as db:
            row = db.execute(f"SELECT value {_HASH} AND field = ?", (shop, *_REMOVAL)).fetchone()
        return row[0] if row else ""

    def shops(self, having: str) -> list[str]:
        with self.connections.connection() as db:
            return [shop for (shop,) in db.execute(_SHOPS, (having,)) if shop != COMMON]

    def remove(self, shop: str) -> None:
        with self.connections.write_transaction() as db:
            for table in ("blocks", "fields", "receipts"):
                db.execute(f"DELETE FROM {table} WHERE shop = ?", (shop,))
            db.execute(_SET_FIELD, (shop, *_REMOVAL, secrets.token_hex(8)))

    def scrub(self) -> None:
        self.connections.scrub()

    def changes(self, shops: Collection[str], mark: Any) -> tuple[set[str], Any]:
        """Every write leaves a numbered receipt, and the mark is the last one that was seen."""
        query = "SELECT number, shop, token FROM receipts"
        with self.connections.connection() as db:
            rows = db.execute(f"{query} WHERE number >= ?", mark[:1]).fetchall() if mark else []
            if rows and rows[0] == mark:
                return {shop for _, shop, _ in rows[1:] if shop in shops}, rows[-1]
            return set(shops), db.execute(f"{query} ORDER BY number DESC LIMIT 1").fetchone()

    def close(self) -> None:
        self.connections.close()


class SqliteBackend:
    def __init__(self, store: SqliteStore, shop: str, removal: str) -> None:
        self.store, self.shop, self.description = store, shop, store.description
        self._connections, self._removal = store.connections, removal

    def write(self, write: Write) -> dict[str, Cursor]:
        guards = self._guards(write)
        repeated = self._field(*_REMOVAL), (_RECEIPT, (self.shop, write.token))
        with self._connections.write_transaction() as db:
            removal, receipt, *found = _values(db, [*repeated, *(query for query, _ in guards)])
            if removal not in (None, self._removal):
                raise ShopRemoved(self.shop)
            if receipt is None and found != [value for _, value in guards]:
                raise Conflict("the store was changed by another writer")
            return write.cursors(self._apply(db, write) if receipt is None else receipt)

    def read(self, log: str, after: Cursor, max_bytes: int = 64 << 20) -> list[Block]:
        with self._connections.read_transaction() as db:
            if after != START and _values(db, [self._block(log, after)]) != [1]:
                raise HistoryChanged(f"the log {log} no longer has block {after.position}")
            following = f"{_LOG} AND position > ? ORDER BY position"
            place = (self.shop, log, after.position)
            # SQLite knows a block's length without reading it.
            count = 0
            with closing(db.execute(f"SELECT length(data) {following}", place)) as sizes:
                for (size,) in sizes:
                    max_bytes -= size
                    if max_bytes < 0 and count:
                        break
                    count += 1
            rows = db.execute(f"SELECT position, token, data {following} LIMIT ?", (*place, count))
            return [Block(Cursor(position, token), data) for position, token, data in rows]

    def read_back(self, log: str, before: int, most: int) -> list[Block]:
        with self._connections.connection() as db:
            query = f"SELECT position, token, data {_LOG} AND position < ?"
            place = (self.shop, log, before, most)
            rows = db.execute(f"{query} ORDER BY position DESC LIMIT ?", place)
            return [Block(Cursor(position, token), data) for position, token, data in rows]

    def head(self, log: str) -> Cursor:
        with self._connections.connection() as db:
            return self._heads(db, [log])[0]

    def heads_and_fields(
        self, logs: Sequence[str], name: str
    ) -> tuple[list[Cursor], dict[str, str]]:
        with self._connections.read_transaction() as db:
            fields = dict(db.execute(f"SELECT field, value {_HASH}", (self.shop, name)))
            return self._heads(db, logs), fields

    def block_sizes(self, log: str) -> list[tuple[Cursor, int]]:
        with self._connections.connection() as db:
            query = f"SELECT position, token, length(data) {_LOG} ORDER BY position"
            rows = db.execute(query, (self.shop, log))
            return [(Cursor(position, token), size) for position, token, size in rows]

    def fields(self, name: str, only: Sequence[str] | None = None) -> dict[str, str]:
        with self._connections.read_transaction() as db:
            if only is None:
                return dict(db.execute(f"SELECT field, value {_HASH}", (self.shop, name)))
            found = zip(only, _values(db, [self._field(name, one) for one in only]), strict=True)
            return {field: value for field, value in found if value is not None}

    def names(self) -> tuple[list[str], list[str]]:
        with self._connections.read_transaction() as db:
            logs = db.execute("SELECT DISTINCT log FROM blocks WHERE shop = ?", (self.shop,))
            hashes = db.execute("SELECT DISTINCT name FROM fields WHERE shop = ?", (self.shop,))
            return sorted(log for (log,) in logs), sorted(
                name for (name,) in hashes if "#" not in name
            )

    def is_removed(self) -> bool:
        return self.store.last_removal(self.shop) not in ("", self._removal)

    def close(self) -> None:
        self.store.close()

    def _apply(self, db: sqlite3.Connection, write: Write) -> str:
        """Make a write's changes, and return its receipt: the appended blocks' positions."""
        self._change_hashes(db, write)
        for log, first, last, data in write.replacements:
            span = (self.shop, log, first, last.position)
            db.execute(f"DELETE {_LOG} AND position BETWEEN ? AND ?", span)
            db.execute(_PUT_BLOCK, (self.shop, log, *last, data))
        positions = [head.position + 1 for head in self._heads(db, write.appends)]
        for (log, data), position in zip(write.appends.items(), positions, strict=True):
            db.execute(_PUT_BLOCK, (self.shop, log, position, write.token, data))
        receipt = " ".join(map(str, positions))
        added = db.execute(
            "INSERT INTO receipts VALUES (NULL, ?, ?, ?)", (self.shop, write.token, receipt)
        )
        db.execute(
            "DELETE FROM receipts WHERE number < ? - ?", (added.lastrowid, REMEMBERED_WRITES)
        )
        return receipt

    def _guards(self, write: Write) -> list[tuple[_Query, object]]:
        """Each with the value that it must give."""
        return [
            *((self._field(*place), value) for place, value in write.expect_fields.items()),
            *((self._head(log), head.id) for log, head in write.expect_heads.items()),
            *((self._block(*block), 1) for block in write.required_blocks()),
        ]

    def _change_hashes(self, db: sqlite3.Connection, write: Write) -> None:
        shop = self.shop
        for name in write.clear:
            db.execute(f"DELETE {_HASH}", (shop, name))
        for name, fields in write.fields.items():
            # In the table's order, a large write visits each page once.
            ordered = sorted(fields)
            for start in range(0, len(ordered), _FIELDS_AT_ONCE):
                some = ordered[start : start + _FIELDS_AT_ONCE]
                self._change_fields(db, name, {field: fields[field] for field in some})
        for (name, field), amount in write.increments.items():
            total = int(_values(db, [self._field(name, field)])[0] or 0) + amount
            db.execute(_SET_FIELD, (shop, name, field, str(total)))

    def _change_fields(
        self, db: sqlite3.Connection, name: str, fields: dict[str, str | None]
    ) -> None:
        """Not `executemany`, which waits for the GIL after each row and so keeps writers out."""
        if deleted := [field for field, value in fields.items() if value is None]:
            marks = ", ".join("?" * len(deleted))
            db.execute(f"DELETE {_HASH} AND field IN ({marks})", (self.shop, name, *deleted))
        if rows := [(self.shop, name, *row) for row in fields.items() if row[1] is not None]:
            further = ", (?, ?, ?, ?)" * (len(rows) - 1)
            db.execute(_SET_FIELD + further, list(chain.from_iterable(rows)))

    def _heads(self, db: sqlite3.Connection, logs: Iterable[str]) -> list[Cursor]:
        return list(map(Cursor.of_id, _values(db, list(map(self._head, logs)))))

    def _field(self, name: str, field: str) -> _Query:
        return f"SELECT value {_HASH} AND field = ?", (self.shop, name, field)

    def _head(self, log: str) -> _Query:
        query = f"SELECT position || ':' || token {_LOG} ORDER BY position DESC LIMIT 1"
        return f"SELECT coalesce(({query}), ?)", (self.shop, log, START.id)

    def _block(self, log: str, cursor: Cursor) -> _Query:
        return f"SELECT 1 {_LOG} AND position = ? AND token = ?", (self.shop, log, *cursor)


def _values(db: sqlite3.Connection, queries: Sequence[_Query]) -> list[Any]:
    """Each query's one value, or None.

    They share a statement, since each statement waits for the GIL several times, and in a write
    every other shop waits with it.
    """
    values: list[Any] = []
    for start in range(0, len(queries), _QUERIES_AT_ONCE):
        texts, arguments = zip(*queries[start : start + _QUERIES_AT_ONCE], strict=True)
        statement = f"SELECT ({'), ('.join(texts)})"
        values += db.execute(statement, list(chain.from_iterable(arguments))).fetchone()
    return values
