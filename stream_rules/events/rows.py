"""Events whose fields have a table's names, such as `created_at` or `qty`, and rows of order lines.

They are read as a file's columns are, so that they give the same baskets from every source.
"""

import re
from contextlib import suppress
from math import isnan
from typing import Any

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
from stream_rules.events.roles import DETAILS, Roles, roles_of

Record = dict[str, Any]

_MONEY = ("price", "amount", "discount")
_NUMBERS = {int, float, type(None)}
# By role, the texts that say that a row is no sale.
_NO_SALE = {
    "status": re.compile(names.NO_SALE),
    "flag": re.compile(names.TICK),
    **dict.fromkeys(("amount", "total"), re.compile(names.NEGATIVE)),
}
_VOID_ROW = _NO_SALE | dict.fromkeys(("item", "name"), re.compile(names.VOID_MARK))
# Those that also take back an earlier sale. A payment that failed may be tried again.
_CANCELLED = {"status": re.compile(names.UNDONE + "(?<!failed)"), "flag": _NO_SALE["flag"]}
_CLOCK = re.compile(r"\d\d:\d\d")
_ROUNDING = 0.011  # of one unit's price


def in_own_names(record: Record) -> Record:
    """The record, with what the event model would drop moved to the model's own fields."""
    roles = roles_of(tuple(record), "record")
    event, order = dict(record), _id(record, roles, "order")
    is_order = record.get("type", "order") == "order"
    if "time" in roles:
        event["time"] = _time(record, roles)
    if not isinstance(order, str | int):
        order = None
    else:
        event |= {"order_id": None, "id": order if record.get("id") is None else record["id"]}
    if is_order:
        details = {role: record[roles[role][0]] for role in DETAILS if role in roles}
        event |= {role: each for role, each in details.items() if _is_detail(role, each)}
    item = _id(record, roles, "item") if is_order and order is not None else None
    item, currency = record.get("item") if item is None else item, event.get("currency")
    if field := _field_of_lines(record, roles):
        lines, is_foreign = record[field], "foreign" in roles or field != "items"
        event["items"], currency = _own_lines(lines, is_foreign, currency, is_order)
        if is_foreign and "discount" in roles and is_order:
            _share_discount(_amount(record, roles, "discount", currency)[0], lines, event["items"])
        if is_order and _matches(_VOID_ROW, record, roles):
            event = _as_no_sale(event, _matches(_CANCELLED, record, roles))
    elif record.get("items") is None and item is not None:
        if is_order and order is not None:
            event["id"] = order  # a row's own `id` numbers the row
        if isinstance(item, str | int):
            is_void = is_order and _matches(_VOID_ROW, record, roles)
            event["item"], currency = _own_line(record, roles, item, currency, is_void)
        else:
            (event["item"],), currency = _own_lines([item], False, currency, is_order)
    return event | {"currency": currency} if currency else event


def _time(record: Record, roles: Roles) -> Any:
    """The time of day may have a field of its own."""
    clock, own = _value(record, roles, "clock"), record.get("time")
    if not (isinstance(clock, str) and _CLOCK.match(clock)):
        return _value(record, roles, "time") if own is None else own
    date = next((record[at] for at in roles["time"] if at not in roles["clock"]), clock)
    return f"{date} {clock}" if isinstance(date, str) and ":" not in date else date


def _field_of_lines(record: Record, roles: Roles) -> str | None:
    """A number with `line_items` is a platform's order, of which more must be read than here."""
    for field in roles.get("lines", ()):
        is_platform = field == "line_items" and str(record.get("id")).isdigit()
        if isinstance(record[field], list | tuple) and not is_platform:
            return field if len(record[field]) <= MAX_BASKET_LINES else None
    return None


def _own_lines(
    lines: list[Any], is_foreign: bool, currency: Any, is_order: bool
) -> tuple[list[Any], Any]:
    """With their currency, if the order names none. Lines in several have no prices."""
    own, currencies = [], set()
    for line in lines:
        if isinstance(line, dict):
            is_row = is_foreign or "id" not in line
            roles = roles_of(tuple(line), "line" if is_row else "own line")
            is_plain = not is_row and "other" not in roles and _is_plain(line)
            if not is_plain and (item := _id(line, roles, "item")) is not None:
                is_void = is_order and _matches(_VOID_ROW if is_row else _NO_SALE, line, roles)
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


def _id(record: Record, roles: Roles, role: str) -> Any:
    """Under a table's name, an id may be padded, or be written as 1001.0 by a data frame."""
    value = _value(record, roles, role)
    if value is record.get("id") or value is record.get("item"):
        return value
    if type(value) is float and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return value.strip() if type(value) is str else value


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


def _share_discount(discount: object, given: list[Any], lines: list[Any]) -> None:
    """An order's, unless its lines as they were `given` say themselves what was taken off."""
    if not (discount and all(isinstance(line, dict) for line in lines)):
        return
    roles = (roles_of(tuple(line), "line") for line in given)
    if all(each.keys().isdisjoint(("amount", "discount", "percent")) for each in roles):
        prices = read_amounts([line.get("price") for line in lines])
        units = read_amounts([line.get("quantity", 1) for line in lines]).clip(0)
        off = {"order_discount": read_amounts([discount])}
        paid = discounted(prices, units, np.zeros(len(lines), int), off)
        for line, price in zip(lines, paid.tolist(), strict=True):
            line["price"] = None if isnan(price) else price
