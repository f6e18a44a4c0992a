"""Events whose fields have a table's names, such as `created_at` or `qty`, and rows of order lines.

They are read as a file's columns are, so that they give the same baskets from every source.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from math import isnan
from typing import Any, Literal

import numpy as np

from stream_rules.events import names
from stream_rules.events.currencies import agreed, currency_code
from stream_rules.events.model import MAX_BASKET_LINES
from stream_rules.events.prices import (
    amount_in,
    discounted,
    plain_amount,
    read_amount,
    read_amounts,
)

Record = dict[str, Any]
# Each role's fields, best first. "other" has those that are not the event model's.
Roles = dict[str, list[str]]
# A line of an order that `is_foreign` is read as a table's row. In others, our own names win.
Level = Literal["record", "line", "own line"]

_OWN_LINE: dict[str, Sequence[str]] = {
    "item": ["id", *(name for name in names.ITEM if name not in names.LIST)],
    "name": ["name", *names.NAME],
    "quantity": ["quantity", *names.QUANTITY],
    "status": sorted(names.STATUS - {"type"}),
    "price": ["price", *names.UNIT_PRICE],
    "amount": names.LINE_TOTAL,
    "currency": names.CURRENCY,
}
_LINE = _OWN_LINE | {
    "item": [*names.ITEM[: names.ITEM.index("itemid")], *_OWN_LINE["item"]],
    "name": names.NAME,
    "quantity": names.QUANTITY,
    "price": names.UNIT_PRICE,
    "discount": names.DISCOUNT_AMOUNT,
    "percent": names.DISCOUNT_PERCENT,
}
_RECORD = (
    _LINE
    | {
        "order": names.ORDER,
        "time": [name for name in names.TIME if name != "day"],  # which may be "Monday"
        "lines": sorted(names.LINES, key=lambda name: (name != "items", name)),
        "item": _OWN_LINE["item"][1:],
        "name": names.PRODUCT_NAME,
        "amount": [name for name in names.LINE_TOTAL if name not in names.ANY_TOTAL],
        "customer": names.CUSTOMER,
        "visitor": names.VISITOR,
    }
)
_USUAL_NAMES = {"record": _RECORD, "line": _LINE, "own line": _OWN_LINE}
_DETAILS = ("customer", "visitor", "currency")
_OWN_LINE_NAMES = {"id", "name", "quantity", "price"}
_OWN_NAMES = {"time", "items", "item", *_DETAILS}
_MONEY = ("price", "amount", "discount")
_NUMBERS = {int, float, type(None)}
_MOST_CACHED = 2_000  # characters of field names
# By role, the texts that say that a row is no sale.
_NO_SALE = {
    "status": re.compile(names.NO_SALE),
    "flag": re.compile(names.TICK),
    "amount": re.compile(names.NEGATIVE),
}
_VOID_ROW = _NO_SALE | dict.fromkeys(("item", "name"), re.compile(names.VOID_MARK))
# Those that also take back an earlier sale. A payment that failed may be tried again.
_CANCELLED = {"status": re.compile(names.UNDONE + "(?<!failed)"), "flag": _NO_SALE["flag"]}
_ROUNDING = 0.011  # of one unit's price


def has_other_names(fields: tuple[str, ...], of_lines: Iterable[tuple[str, ...]]) -> bool:
    """Whether `in_own_names` may read more than the model does from fields with these names."""
    return "other" in _roles(fields, "record") or any(
        "other" in _roles(each, "own line") for each in of_lines
    )


def is_foreign(keys: Collection[str]) -> bool:
    """Whether orders with these `names.key`s have their id or time under another name."""
    others = {"id": names.ORDER, "time": names.TIME}
    return any(own not in keys and any(map(keys.__contains__, others[own])) for own in others)


def in_own_names(record: Record) -> Record:
    """The record, with what the event model would drop moved to the model's own fields."""
    roles = _roles(tuple(record), "record")
    event, order = dict(record), _value(record, roles, "order")
    is_order = record.get("type", "order") == "order"
    if record.get("time") is None and "time" in roles:
        event["time"] = _value(record, roles, "time")
    if not isinstance(order, str | int):
        order = None
    elif record.get("id") is None:
        event["id"] = order
    if is_order:
        details = {role: record[roles[role][0]] for role in _DETAILS if role in roles}
        event |= {role: each for role, each in details.items() if _is_detail(role, each)}
    item = _value(record, roles, "item") if is_order and order is not None else None
    item = record.get("item") if item is None else item
    if (lines := _lines_of(record, roles)) is not None:
        level: Level = "line" if "foreign" in roles else "own line"
        event["items"], currency = _own_lines(lines, level, event.get("currency"), is_order)
        if level == "line" and "discount" in roles and is_order:
            _share_discount(event["items"], _amount(record, roles, "discount", currency)[0])
        if is_order and _matches(_VOID_ROW, record, roles):
            event = _as_no_sale(event, _matches(_CANCELLED, record, roles))
    elif record.get("items") is None and item is not None:
        if is_order and order is not None:
            event["id"] = order  # a row's own `id` numbers the row
        if isinstance(item, str | int):
            is_void = is_order and _matches(_VOID_ROW, record, roles)
            event["item"], currency = _own_line(record, roles, item, event.get("currency"), is_void)
        else:
            (event["item"],), currency = _own_lines(
                [item], "own line", event.get("currency"), False
            )
    else:
        return event
    return event | {"currency": currency} if currency else event


def _lines_of(record: Record, roles: Roles) -> list[Any] | None:
    """An `id` with `line_items` is a platform's order, of which more must be read than here."""
    fields = (at for at in roles.get("lines", ()) if at != "line_items" or "id" not in record)
    lists = (record[field] for field in fields if isinstance(record[field], list | tuple))
    lines = next(lists, None)
    return lines if lines is None or len(lines) <= MAX_BASKET_LINES else None


def _own_lines(
    lines: list[Any], level: Level, currency: Any, is_order: bool
) -> tuple[list[Any], Any]:
    """With their currency, if the order names none. Lines in several have no prices."""
    own, currencies, voids = [], set(), _VOID_ROW if level == "line" else _NO_SALE
    for line in lines:
        if isinstance(line, dict):
            roles = _roles(tuple(line), level)
            is_plain = level == "own line" and "other" not in roles and _is_plain(line)
            if not is_plain and (item := _value(line, roles, "item")) is not None:
                is_void = is_order and _matches(voids, line, roles)
                line, named = _own_line(line, roles, item, currency, is_void)
                currencies.add(named)
        own.append(line)
    if (shared := agreed(currencies)) is None:
        own = [line | {"price": None} if isinstance(line, dict) else line for line in own]
    return own, currency or shared


def _is_plain(line: Record) -> bool:
    return type(line.get("price")) in _NUMBERS and type(line.get("quantity")) in _NUMBERS


def _own_line(
    row: Record, roles: Roles, item: Any, currency: Any, is_void: bool
) -> tuple[Record, str]:
    """With the currency that it names, if its order names none."""
    quantity, name = _value(row, roles, "quantity"), _value(row, roles, "name")
    if isinstance(quantity, str):
        with suppress(ValueError):
            quantity = float(quantity)
    name = name if isinstance(name, str) and (name != item or "name" in row) else None
    money, named = {}, currency or _value(row, roles, "currency")
    for role in filter(roles.__contains__, _MONEY):
        money[role], named = _amount(row, roles, role, named)
    price = _unit_price(money, _value(row, roles, "percent"), quantity)
    line = {"id": item, "name": name, "quantity": 0 if is_void else quantity, "price": price}
    line = {field: each for field, each in line.items() if each is not None}
    return line, currency_code(named) if named and not currency else ""


def _value(record: Record, roles: Roles, role: str) -> Any:
    for field in roles.get(role, ()):
        if record[field] not in (None, ""):
            return record[field]
    return None


def _amount(record: Record, roles: Roles, role: str, currency: Any) -> tuple[Any, Any]:
    for field in roles[role]:
        if record[field] not in (None, ""):
            return amount_in(field, record[field], currency)
    return None, currency


def _is_detail(role: str, value: object) -> bool:
    """A data frame writes a customer's id as 17850.0, and a missing value of any role as NaN."""
    kinds = (str, int, float) if role == "customer" else (str, int)
    return type(value) in kinds and value != ""


def _as_no_sale(order: Record, is_cancelled: bool) -> Record:
    """A cancel, or else the order with nothing sold, which a later version may still complete."""
    has_versions = order.get("updated") is not None or order.get("changed_row") is not None
    if is_cancelled and order.get("id") is not None and not has_versions:
        return order | {"type": "cancel"}
    lines = (line if isinstance(line, dict) else {"id": line} for line in order["items"])
    return order | {"items": [line | {"quantity": 0} for line in lines]}


def _matches(patterns: dict[str, re.Pattern[str]], record: Record, roles: Roles) -> bool:
    for role in patterns.keys() & roles.keys():
        if any(patterns[role].search(str(record[field])) for field in roles[role]):
            return True
    return False


def _unit_price(money: Record, percent: object, quantity: object) -> object:
    """The price, unless the line's total or its discount shows that less was paid."""
    price, amount, discount = map(money.get, _MONEY)
    units = 1 if quantity is None else abs(plain_amount(quantity))
    if not units > 0 or (amount is None and not discount and not percent):
        return price
    listed, total, less, share = map(read_amount, (price, amount, discount, percent))
    if total >= 0 and not total / units > listed - _ROUNDING:
        return round(total / units, 6)
    off = (abs(less) / units, listed * abs(share) / 100)
    if listed >= 0 and (taken := next((each for each in off if each > 0), 0)):
        return round(listed - taken, 6) if taken <= listed else None
    return price


def _share_discount(lines: list[Any], discount: object) -> None:
    if discount and all(isinstance(line, dict) for line in lines):
        prices = read_amounts([line.get("price") for line in lines])
        units = read_amounts([line.get("quantity", 1) for line in lines]).clip(0)
        off = {"order_discount": read_amounts([discount])}
        paid = discounted(prices, units, np.zeros(len(lines), int), off)
        for line, price in zip(lines, paid.tolist(), strict=True):
            line["price"] = None if isnan(price) else price


def _roles(fields: tuple[Any, ...], level: Level) -> Roles:
    try:
        is_short = len("".join(fields)) <= _MOST_CACHED
    except TypeError:  # a key of a Python dict is no text, for which the event is rejected
        return {}
    return (_find_roles if is_short else _find_roles.__wrapped__)(fields, level)


@lru_cache(maxsize=256)
def _find_roles(fields: tuple[str, ...], level: Level) -> Roles:
    by_key = {names.key(field): field for field in fields if len(field) < 100}
    by_key |= {field: field for field in fields if field in by_key}  # `id` beats `_id`
    found = {
        role: [by_key[name] for name in usual if name in by_key]
        for role, usual in _USUAL_NAMES[level].items()
    }
    if level != "own line" and not found["quantity"]:
        found["quantity"] = [by_key[key] for key in by_key if names.OTHER_QUANTITY.match(key)]
    found["flag"] = [field for key, field in by_key.items() if names.NO_SALE_FLAG.fullmatch(key)]
    if level == "record":
        found["foreign"] = found["order"] + found["time"] if is_foreign(by_key) else []
        if not by_key.keys().isdisjoint(names.OUTLET):
            cashiers = names.CASHIER
            found["customer"] = [at for at in found["customer"] if names.key(at) not in cashiers]
    own = _OWN_NAMES if level == "record" else _OWN_LINE_NAMES
    found["other"] = [field for each in found.values() for field in each if field not in own]
    return {role: each for role, each in found.items() if each}
