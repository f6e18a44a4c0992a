"""JSON files: our own events, lists of items, platforms' payloads, or the rows of a table."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
import polars as pl

from stream_rules.base.errors import BadInput
from stream_rules.base.faults import explain
from stream_rules.events import names
from stream_rules.events.intake import Intake
from stream_rules.events.messages import split
from stream_rules.events.model import TYPE_NAMES
from stream_rules.events.platforms import add_payload, recognise
from stream_rules.events.prices import amount_in
from stream_rules.events.roles import is_foreign
from stream_rules.events.rows import is_cancelled, units_sold
from stream_rules.sources.files.formats.content import JSON_SUFFIXES, Content
from stream_rules.sources.files.formats.grid import (
    HEAD_ROWS,
    LIST_SEPARATOR,
    FrameGrid,
)
from stream_rules.sources.files.formats.limits import CELLS, JSON_BYTES
from stream_rules.sources.files.lines.lines import ID_DIGITS
from stream_rules.sources.files.options import ReadOptions
from stream_rules.sources.mapping.model import EACH, Mapping
from stream_rules.sources.mapping.paths import ABSENT, FieldPath
from stream_rules.sources.mapping.records import add_messages, check_reads_records

_OPENING = re.compile(rb'\s*(\{\s*["}]|\[\s*[\[{"\]]|\[[\d,\s]+\]\s*$|\[[\d, ]+\]\r?\n)')
_OWN_ITEMS = re.compile(rb'"items"\s*:\s*\[')
_WRAPPERS = ("orders", "order", "events", "baskets", "transactions", "data", "rows", "results")
_WHOSE = (*names.PERSON, *names.SESSION, *names.VISITOR)
_ORDER, _ITEM = set(names.ORDER), set(names.ITEM)
_OCCASION = {*names.ORDER, *names.TIME, *names.OUTLET}  # days and tills may share their numbers
_DISCOUNTS = set(names.DISCOUNT_AMOUNT)
_MONEY = {*names.UNIT_PRICE, *names.LINE_TOTAL, *_DISCOUNTS}
_OF_LINES = {*names.QUANTITY, *names.UNIT_PRICE}  # beside a list, these are the whole order's
_LINE_FIELDS = {"id": "item id", "name": "item name", "title": "item title"}
# A number may be an id, so 1.10 keeps its digits.
_DECODER = msgspec.json.Decoder(float_hook=lambda digits: digits.removesuffix(".0"))
_UNREADABLE = (ValueError, RecursionError)


@dataclass(frozen=True)
class Messages:
    """A file's JSON values, unparsed. Their positions are lines, or places in its one array."""

    content: Content
    values: list[bytes]

    def sample(self) -> list[dict[str, Any]]:
        objects = map(_decoded, self.values[:HEAD_ROWS])
        return [each for each in objects if isinstance(each, dict)]


def is_json(content: Content, options: ReadOptions) -> bool:
    if content.format != "text" or options.separator:
        return False
    by_name = options.shape == "events" or content.suffix in JSON_SUFFIXES
    return by_name or bool(_OPENING.match(content.data))


def split_messages(content: Content) -> Messages:
    content.source.check(JSON_BYTES, len(content.data))
    try:
        values = _members(content.data)
    except _UNREADABLE as error:
        raise BadInput(f"{content.name}: {explain(error)}") from None
    if len(values) == 1 and _is_pivot(values[0]):
        raise BadInput(
            f"{content.name}: this JSON holds numbers by two sets of keys, and does not say which "
            'are the orders. Save a pivot with to_csv(), or to_json(orient="records")'
        )
    return Messages(content, values)


def _is_pivot(document: bytes) -> bool:
    try:
        return len(msgspec.json.decode(document, type=dict[str, dict[str, float | None]])) > 1
    except _UNREADABLE:
        return False


def holds_rows(messages: Messages, options: ReadOptions) -> bool:
    """Are these the rows of a table, such as `{"order_id": 1, "sku": "tea"}`, and not events?"""
    sample = messages.sample()
    if not sample or options.shape == "events":
        return False
    if options.shape != "auto" or options.basket_column or options.item_column:
        return True
    if any(each.get("type") in TYPE_NAMES or recognise(each) for each in sample):
        return False
    keys = {names.key(key) for each in sample for key in each}
    if any("items" in each or "item" in each for each in sample):
        return _is_foreign(sample, keys)
    return not keys.isdisjoint(names.ITEM) or all(len(each) > 2 for each in sample)


def _is_foreign(sample: list[dict[str, Any]], keys: set[str]) -> bool:
    """Do these objects look like our events, but say under other names what would then be lost?"""
    lists = (each["items"] for each in sample if isinstance(each.get("items"), list))
    lines = [line for items in lists for line in items if isinstance(line, dict)]
    line_keys = {names.key(key) for line in lines for key in line}

    def renames(own: str, others: Iterable[str], found: set[str]) -> bool:
        return own not in found and not found.isdisjoint(others)

    has_versions = not keys.isdisjoint(("updated", "changedrow"))  # which a table would lose
    return not has_versions and (
        is_foreign(keys)
        or renames("items", (*names.ORDER, *names.QUANTITY), keys)
        or ("id" not in keys and renames("items", _WHOSE, keys))
        or renames("id", names.ITEM, line_keys)
    )


def add_events(messages: Messages, intake: Intake) -> tuple[str, list[str]]:
    """Feed every value. Returns what they were, and what was passed over."""
    source, prefix = messages.content.name, messages.content.id_prefix
    platforms = sorted(filter(None, set(map(recognise, messages.sample()))))
    unused = []
    for position, value in enumerate(messages.values, 1):
        if not value:
            continue
        order_id = f"{prefix}{position:0{ID_DIGITS}}"
        payload = _decoded(value) if platforms else None
        if isinstance(payload, dict) and (platform := recognise(payload)):
            unused += add_payload(intake, platform, value, source, position, order_id=order_id)
        elif not value.startswith(b"["):
            intake.add_json(value, source, position, order_id=order_id)
        elif _decoded(value) != []:
            intake.add_json(b'{"items":%b}' % value, source, position, order_id=order_id)
    return f"{' and '.join(platforms)} payloads" if platforms else "JSON events", unused


def mapped_messages(content: Content, mapping: Mapping) -> Messages:
    """An object that wraps the file's values is taken off, unless the mapping's paths name it."""
    values, (path, each, _) = split(content.data), mapping.fields_of("item")[0].partition(EACH)
    found = FieldPath(path).values([_decoded(values[0])])[0] if len(values) == 1 else ABSENT
    is_whole = found is not ABSENT and bool(each or not isinstance(found, list | dict))
    return Messages(content, values) if is_whole else split_messages(content)


def add_mapped(messages: Messages, intake: Intake, mapping: Mapping) -> tuple[str, list[str]]:
    """As `add_events`, for records that a mapping reads."""
    check_reads_records(mapping)
    places = [at for at, value in enumerate(messages.values, 1) if value]
    values, content = list(filter(None, messages.values)), messages.content

    def new_id(position: int) -> str:
        return f"{content.id_prefix}{position:0{ID_DIGITS}}"

    unused = add_messages(intake, mapping, values, content.name, places, new_id=new_id)
    return f"JSON records by the mapping {mapping.name!r}", unused


def texts_by_position(messages: Messages, column: str) -> dict[int, str]:
    """The value of a top-level field of each event that has it."""
    return {
        position: _text(value).strip()
        for position, event in enumerate(map(_decoded, messages.values), 1)
        if isinstance(event, dict)
        for key, value in event.items()
        if names.key(key) == names.key(column) and value not in (None, "")
    }


def rows_grid(messages: Messages) -> FrameGrid:
    """Objects as rows. One with a list of objects, an order with its lines, gives a row each."""
    records: list[tuple[int, list[dict[str, Any]], bool]] = []
    latest: dict[str, list[dict[str, Any]]] = {}  # each order's rows, in the last record of it
    cancelled: set[str] = set()
    for position, value in enumerate(messages.values, 1):
        if value:
            record = _decoded(value)
            own, order = _flattened(record) if isinstance(record, dict) else ([{}], None)
            if order and isinstance(record, dict):
                earlier = latest.get(order, [])
                if order in cancelled:
                    own = earlier.copy()
                elif is_cancelled(record):
                    cancelled.add(order)
                elif earlier:
                    own = _merged(earlier, own)
                earlier.clear()
                latest[order] = own
            records.append((position, own, not isinstance(record, dict)))
    rows = [row for _, own, _ in records for row in own]
    positions = [0, *(position for position, own, _ in records for _ in own)]
    broken = [is_broken for _, own, is_broken in records for _ in own]
    header = list(dict.fromkeys(key for row in rows[: 10 * HEAD_ROWS] for key in row)) or [""]
    messages.content.source.check(CELLS, len(rows) * len(header))
    cells = pl.LazyFrame(
        pl.Series(str(index), [_text(row.get(key)) for row in rows], pl.String)
        for index, key in enumerate(header)
    )
    grid = FrameGrid.of(messages.content.name, cells, header, pl.Series(broken, dtype=pl.Boolean))
    grid.line_of = positions.__getitem__
    return grid


def _members(document: bytes) -> list[bytes]:
    """A file's values, out of any object that only wraps them."""
    values, whole = split(document), document.strip()
    if whole.startswith(b"[") and values and not any(value[:1] in b"[{" for value in values):
        return [whole]  # one basket
    if values != [whole] or not whole.startswith((b"[", b"{")):
        return values
    # An array that gets here is broken, and decoding it raises the error that names the place.
    fields: Any = msgspec.json.decode(whole, type=dict[str, msgspec.Raw] | list[msgspec.Raw])
    if _OWN_ITEMS.search(bytes(fields.get("items", b""))) and "id" not in fields:
        return _members(bytes(fields["items"]))  # a page of orders, each with its own items
    if fields.keys() - {"index"} == {"columns", "data"}:
        with suppress(ValueError):  # else the columns have no names, and each row is a basket
            return _split_frame_rows(fields)
    is_event = not fields.keys().isdisjoint(("id", "item", "items")) or recognise(
        dict.fromkeys(fields)
    )
    for name in () if is_event else _WRAPPERS:
        inner = bytes(fields.get(name, b" "))
        if inner[:1] in b"[{":
            return _members(inner)
    return (None if "items" in fields else _columns_as_rows(document)) or [document]


def _split_frame_rows(fields: dict[str, msgspec.Raw]) -> list[bytes]:
    """A data frame saved as `{"columns": ["order", "sku"], "data": [[1, "tea"]]}`."""
    header = msgspec.json.decode(fields["columns"], type=list[str])
    rows = msgspec.json.decode(fields["data"], type=list[list[msgspec.Raw]])
    return [msgspec.json.encode(dict(zip(header, row, strict=True))) for row in rows]


def _columns_as_rows(document: bytes) -> list[bytes]:
    """A data frame saved by columns: `{"order": [1, 1], "sku": {"0": "tea", "1": "mug"}}`."""
    fields = msgspec.json.decode(document)
    columns = [list(each.values()) if isinstance(each, dict) else each for each in fields.values()]
    is_frame = all(isinstance(each, list) and len(each) == len(columns[0]) for each in columns)
    if not is_frame or {*map(names.key, fields)}.isdisjoint(names.ITEM) or len(fields) < 2:
        return []
    rows = zip(*columns, strict=True)
    return [msgspec.json.encode(dict(zip(fields, row, strict=True))) for row in rows]


def _decoded(value: bytes) -> object:
    try:
        return _DECODER.decode(value)
    except _UNREADABLE:
        return None


def _flattened(record: dict[str, Any]) -> tuple[list[dict[str, Any]], str | None]:
    """Its rows and, if it is a whole order with an id, what a repeat of it would have too."""
    lists = (key for key in record if isinstance(record[key], list))
    if (field := next((key for key in lists if names.key(key) in names.LINES), None)) is None:
        return [_with_plain_cells(record)], None
    cells = _with_plain_cells(record)
    keys = {name: names.key(name) for name in cells if name != field}
    has_order = not _ORDER.isdisjoint(keys.values())
    renamed = {"state": "order state"} | ({} if has_order else {"id": "order id"})
    rest = {
        renamed.get(key, name): cells[name] for name, key in keys.items() if key not in _OF_LINES
    }
    order = [cell for name, cell in rest.items() if names.key(name) in _OCCASION]
    lines = [_with_plain_cells(at) if isinstance(at, dict) else {"id": at} for at in record[field]]
    # A discount that only the first line had would be taken for the whole order's.
    rest |= {name: 0 for line in lines for name in line if names.key(name) in _DISCOUNTS}
    rows = [rest | {_LINE_FIELDS.get(name, name): at[name] for name in at} for at in lines]
    return rows, str(order) if has_order or "order id" in rest else None


def _merged(*versions: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """An order that is written again merges as events do: each quantity is the largest given."""
    best: dict[str, list[dict[str, Any]]] = {}
    for rows in reversed(versions):
        by_item = defaultdict(list)
        for row in rows:
            by_item[str([row[name] for name in row if names.key(name) in _ITEM])].append(row)
        for item, own in by_item.items():
            if item not in best or sum(map(units_sold, own)) > sum(map(units_sold, best[item])):
                best[item] = own
    return [row for rows in best.values() for row in rows]


def _with_plain_cells(record: dict[str, Any]) -> dict[str, Any]:
    """A customer or an amount may be an object."""
    if dict not in map(type, record.values()):
        return record
    cells = dict(record)
    for name, cell in record.items():
        if type(cell) is dict and name == "customer":
            cells[name] = cell.get("id") or cell.get("email")
        elif type(cell) is dict and names.key(name) in _MONEY:
            named = (record[at] for at in record if names.key(at) in names.CURRENCY)
            amount, currency = amount_in(name, cell, next(named, None))
            # Six decimals cannot be taken for thousands, or for minor units.
            cells[name] = f"{amount:.6f}" if type(amount) in (int, float) else amount
            if currency:
                cells.setdefault("currency", currency)
    return cells


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return LIST_SEPARATOR.join(_text(each) for each in value if not isinstance(each, list))
    if value is None or isinstance(value, dict):
        return ""
    return str(value)
