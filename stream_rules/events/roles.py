"""Which of a JSON object's fields hold the order, the item, the price and so on, by their names."""

from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import Any, Literal

from stream_rules.events import names

# Each role's fields, best first. "other" has all those that are not the event model's, and
# "foreign" those for which a record `is_foreign`.
Roles = dict[str, list[str]]
# A line of a foreign order is read as a table's row is. In an own line, the model's names win.
Level = Literal["record", "line", "own line"]

DETAILS = ("customer", "visitor", "currency")

_ITEM = [name for name in names.ITEM if name not in names.LIST]
_OWN_LINE: dict[str, Sequence[str]] = {
    "item": ["id", *_ITEM],
    "name": ["name", *names.NAME],
    "quantity": ["quantity", *names.QUANTITY],
    "status": sorted(names.STATUS - {"type"}),
    "price": ["price", *names.UNIT_PRICE],
    "amount": names.LINE_TOTAL,
    "currency": names.CURRENCY,
}
_LINE: dict[str, Sequence[str]] = {
    **_OWN_LINE,
    "item": [*_ITEM[: _ITEM.index("itemid") + 1], "id", *_ITEM],
    "name": names.NAME,
    "quantity": names.QUANTITY,
    "price": names.UNIT_PRICE,
    "discount": names.DISCOUNT_AMOUNT,
    "percent": names.DISCOUNT_PERCENT,
}
_RECORD: dict[str, Sequence[str]] = {
    **_LINE,
    "order": names.ORDER,
    "time": [name for name in names.TIME if name != "day"],  # which may be "Monday"
    "clock": names.CLOCK,
    "lines": sorted(names.LINES, key=lambda name: (name != "items", name)),
    "item": _ITEM,
    "name": names.PRODUCT_NAME,
    "status": [*_LINE["status"], "state"],
    "amount": [name for name in names.LINE_TOTAL if name not in names.ANY_TOTAL],
    "total": names.AMOUNT,  # it may be the whole order's, so only its sign is read
    "customer": names.CUSTOMER,
    "visitor": names.VISITOR,
}
_USUAL_NAMES = {"record": _RECORD, "line": _LINE, "own line": _OWN_LINE}
_OWN_NAMES = {"time", "items", "item", *DETAILS}
_OWN_LINE_NAMES = {"id", "name", "quantity", "price"}
_MOST_CACHED = 2_000  # characters of field names


def has_other_names(fields: tuple[str, ...], of_lines: Iterable[tuple[str, ...]]) -> bool:
    """Whether an event with these fields says more than the event model reads."""
    return "other" in roles_of(fields, "record") or any(
        "other" in roles_of(each, "own line") for each in of_lines
    )


def is_foreign(keys: Collection[str]) -> bool:
    """Whether orders with these `names.key`s have their id or time under another name."""
    others = {"id": names.ORDER, "time": names.TIME}
    return any(own not in keys and any(map(keys.__contains__, others[own])) for own in others)


def roles_of(fields: tuple[Any, ...], level: Level) -> Roles:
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
    found["item"].sort(key="_id".__eq__)  # a document store gives every line one
    if level != "own line" and not found["quantity"]:
        found["quantity"] = [by_key[key] for key in by_key if names.OTHER_QUANTITY.match(key)]
    found["flag"] = [field for key, field in by_key.items() if names.NO_SALE_FLAG.fullmatch(key)]
    is_typed = level == "record" and "type" in fields
    if level == "own line" or is_typed or (level == "record" and not found["order"]):
        # Outside a table's row, this may be a shopper's note, and names are shown to all.
        for role in ("item", "name"):
            found[role] = [field for field in found[role] if field != by_key.get("description")]
    if level == "record":
        # Beside a `type`, `order_id` is the model's own: it is how a refund names its order.
        keys = by_key.keys() | {"id"} if is_typed and "order_id" in fields else by_key
        found["foreign"] = found["order"] + found["time"] if is_foreign(keys) else []
        if found["lines"] and by_key.get("id", "id") != "id":
            found["order"].append(by_key["id"])
        if not by_key.keys().isdisjoint(names.OUTLET):
            found["customer"] = [
                at for at in found["customer"] if names.key(at) not in names.CASHIER
            ]
    own = _OWN_NAMES if level == "record" else _OWN_LINE_NAMES
    found["other"] = [field for each in found.values() for field in each if field not in own]
    return {role: each for role, each in found.items() if each}
