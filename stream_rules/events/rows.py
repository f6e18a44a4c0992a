"""Events whose fields have a table's names, such as `created_at` or `qty`, and rows of order lines.

They are read as a file's columns are, so that they give the same baskets from every source.
"""

import re
from contextlib import suppress
from decimal import Decimal
from math import isnan
from typing import Any

import numpy as np

from stream_rules.events import names
from stream_rules.events.currencies import agreed, currency_code
from stream_rules.events.model import MAX_BASKET_LINES, MAX_ID_LENGTH, MAX_NAME_LENGTH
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
    """The record, with what the event model would drop moved to the model's own fields.

    A field under another name that cannot be what the name suggests is left to be dropped.
    """
    roles, event = roles_of(tuple(record), "record"), dict(record)
    if "time" in roles:
        event["time"] = _time(record, roles)
    if record.get("type") in ("view", "cart"):
        return event
    is_order, order = record.get("type", "order") == "order", _order_id(record, roles)
    if order is not None:
        event |= {"order_id": None, "id": order if record.get("id") is None else record["id"]}
    if is_order:
        details = {role: record[roles[role][0]] for role in DETAILS if role in roles}
        event |= {role: each for role, each in details.items() if _is_detail(role, each)}
    item, currency = record.get("item"), event.get("currency")
    currency = currency if _is_detail("currency", currency) else None
    if field := _field_of_lines(record, roles):
        lines = record[field] if item is None else [*record[field], item]
        is_foreign = "foreign" in roles or field != "items"
        event["items"], currency = _own_lines(lines, is_foreign, currency, is_order)
        event.pop("item", None)
        if is_foreign and "discount" in roles and is_order:
            _share_discount(_amount(record, roles, "discount", currency)[0], lines, event["items"])
        if is_order and _matches(_VOID_ROW, record, roles):
            event = _as_no_sale(event, is_cancelled(record))
    elif record.get("items") is None:
        is_own = item is not None and "type" in record and "foreign" not in roles
        is_row = not is_own and (order is not None or not is_order)
        if is_row and not isinstance(item, dict):
            item = _id(record, roles, "item")
        if is_row and is_order and item is not None:
            event["id"] = order  # a row's own `id` numbers the row
        is_void = is_order and _matches(_VOID_ROW, record, roles)
        if isinstance(item, str | int):
            event["item"], currency = _own_line(record, roles, item, currency, is_void)
        elif item is not None:
            (line,), currency = _own_lines([item], False, currency, is_order)
            event["item"] = _unsold(line) if is_void else line
    return event | {"currency": currency} if currency else event


def is_cancelled(order: Record) -> bool:
    """Whether its status, or a flag, takes back an earlier sale of it."""
    return _matches(_CANCELLED, order, roles_of(tuple(order), "record"))


def units_sold(row: Record) -> float:
    roles = roles_of(tuple(row), "record")
    if _matches(_VOID_ROW, row, roles):
        return 0
    return 1 if (quantity := _quantity(row, roles)) is None else plain_amount(quantity)


def _order_id(record: Record, roles: Roles) -> str | int | None:
    """Its id under any name but `id`."""
    order = _id(record, roles, "order")
    if type(order) is str and not any(map(str.isdigit, order)):
        is_word = names.key(_field(record, roles, "order")) in names.ORDER_IF_NUMBERED
        return None if is_word else order
    return order if type(order) in (str, int) else None


def _time(record: Record, roles: Roles) -> Any:
    """The time of day may have a field of its own."""
    clock, own = _value(record, roles, "clock"), record.get("time")
    if own is not None and not _is_clock(own):
        return own
    if not _is_clock(clock):
        time = _value(record, roles, "time") if own is None else own
        return None if type(time) is bool else time
    date = next((record[at] for at in roles["time"] if at not in roles["clock"]), clock)
    return f"{date} {clock}" if isinstance(date, str) and ":" not in date else date


def _is_clock(value: object) -> bool:
    return isinstance(value, str) and bool(_CLOCK.match(value))


def _field_of_lines(record: Record, roles: Roles) -> str | None:
    """A number with `line_items` is a platform's order, of which more must be read than here."""
    for field in roles.get("lines", ()):
        lines = record[field]
        if not isinstance(lines, list | tuple):
            continue
        if field == "line_items" and "type" not in record and str(record.get("id")).isdigit():
            continue
        # A refund that lists nothing under another name still has no `items`, and takes all.
        is_unlisted = not lines and record.get("type") == "refund"
        if field == "items" or (record.get("item") is None and not is_unlisted):
            return field if len(lines) <= MAX_BASKET_LINES else None
    return None


def _own_lines(
    lines: list[Any], is_foreign: bool, currency: Any, is_order: bool
) -> tuple[list[Any], Any]:
    """With their currency. Lines that disagree on it, or with their order, have no prices."""
    own, currencies = [], {currency_code(currency)}
    for line in lines:
        if isinstance(line, dict):
            is_row = is_foreign or "id" not in line
            roles = roles_of(tuple(line), "line" if is_row else "own line")
            if is_row or "other" in roles or not _is_plain(line):
                item = _id(line, roles, "item")
                item = _id(line, roles, "name") if item is None and is_foreign else item
                if item is not None:
                    is_void = is_order and _matches(_VOID_ROW if is_row else _NO_SALE, line, roles)
                    line, named = _own_line(line, roles, item, currency, is_void)
                    currencies.add(named)
        own.append(line)
    if (shared := agreed(currencies)) is None:
        own = [line | {"price": None} if isinstance(line, dict) else line for line in own]
    return own, shared or currency


def _is_plain(line: Record) -> bool:
    return type(line.get("price")) in _NUMBERS and type(line.get("quantity")) in _NUMBERS


def _own_line(
    row: Record, roles: Roles, item: Any, currency: Any, is_void: bool
) -> tuple[Record, str]:
    """With the currency that it names, or else its order's."""
    quantity, name = _quantity(row, roles), _value(row, roles, "name")
    if not isinstance(name, str) or (name == item and "name" not in row):
        name = None
    elif name != row.get("name"):
        name = name[:MAX_NAME_LENGTH]
    money, named = {}, _value(row, roles, "currency")
    named = named if _is_detail("currency", named) else currency
    for role in filter(roles.__contains__, _MONEY):
        money[role], named = _amount(row, roles, role, named)
    if quantity is None and type(row.get("amount")) is int and roles.get("amount") == ["amount"]:
        del money["amount"]  # it may be a quantity
    price = _unit_price(money, _value(row, roles, "percent"), quantity)
    line = {"id": item, "name": name, "quantity": 0 if is_void else quantity, "price": price}
    line = {field: each for field, each in line.items() if each is not None}
    return line, currency_code(named)


def _quantity(row: Record, roles: Roles) -> Any:
    quantity = _value(row, roles, "quantity")
    if isinstance(quantity, str):
        with suppress(ValueError):
            return float(quantity)
    if type(quantity) in _NUMBERS or isinstance(quantity, Decimal):
        return quantity
    # "kg" under `units` is no quantity, but under `qty` it is a faulty one.
    return quantity if names.key(_field(row, roles, "quantity")) in ("quantity", "qty") else None


def _field(record: Record, roles: Roles, role: str) -> str:
    """The best one that is filled, or ""."""
    for field in roles.get(role, ()):
        if record[field] not in (None, ""):
            return field
    return ""


def _value(record: Record, roles: Roles, role: str) -> Any:
    return record[field] if (field := _field(record, roles, role)) else None


def _id(record: Record, roles: Roles, role: str) -> Any:
    """Under a table's name, an id may be padded, or be written as 1001.0 by a data frame."""
    field = _field(record, roles, role)
    if field in ("id", "item", ""):
        return record[field] if field else None
    value = record[field]
    if type(value) is float and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return value.strip() if type(value) is str else value


def _amount(record: Record, roles: Roles, role: str, currency: Any) -> tuple[Any, Any]:
    field = _field(record, roles, role)
    return amount_in(field, record[field], currency) if field else (None, currency)


def _is_detail(role: str, value: object) -> bool:
    """A data frame writes a customer's id as 17850.0, and a missing value of any role as NaN."""
    if type(value) is str:
        return 0 < len(value) <= MAX_ID_LENGTH
    return type(value) is int or (type(value) is float and role == "customer")


def _as_no_sale(order: Record, is_taken_back: bool) -> Record:
    """A cancel, or else the order with nothing sold, which a later version may still complete."""
    has_versions = order.get("updated") is not None or order.get("changed_row") is not None
    if is_taken_back and order.get("id") is not None and not has_versions:
        return order | {"type": "cancel"}
    return order | {"items": list(map(_unsold, order["items"]))}


def _unsold(line: object) -> Record:
    return (line if isinstance(line, dict) else {"id": line}) | {"quantity": 0}


def _matches(patterns: dict[str, re.Pattern[str]], record: Record, roles: Roles) -> bool:
    for role in patterns.keys() & roles.keys():
        for field in roles[role]:
            value = record[field]
            if isinstance(value, dict):  # an amount may be one, and its other fields say nothing
                value = amount_in(field, value, None)[0] if role in ("amount", "total") else None
            if not isinstance(value, list | tuple) and patterns[role].search(str(value)):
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
