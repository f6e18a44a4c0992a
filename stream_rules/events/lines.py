"""Events' lines, from the objects that JSON gives into a batch's columns."""

from collections import defaultdict
from itertools import count
from operator import attrgetter
from typing import Any

import numpy as np

from stream_rules.base.arrays import Array, owners_of
from stream_rules.events.batch import ALL, ONE, with_every_name
from stream_rules.events.model import EventType, Line
from stream_rules.events.prices import read_amounts

_WAITING_LINES = 4096  # few enough to be still in the processor's cache when they are read
_IDS = {str, int}
_id_of, _name_of, _quantity_of, _price_of = map(attrgetter, ("id", "name", "quantity", "price"))


class LineCollector:
    """A line is an item's id or a `Line`."""

    def __init__(self) -> None:
        self._waiting: list[Any] = []
        self._number_of: dict[Any, int] = defaultdict(count().__next__)  # by id, or (id, name)
        self._numbers: list[Array] = []
        self._amounts: list[tuple[slice, Array, Array]] = []  # lines, their quantities and prices
        self._total = 0

    def add(self, lines: list[Any]) -> None:
        self._waiting += lines
        if len(self._waiting) > _WAITING_LINES:
            self._read_waiting()

    def columns(self, sizes: Array, types: Array) -> dict[str, Any]:
        """The line and item columns, for events of these numbers of lines and `EventType`s."""
        self._read_waiting()
        items, keys = np.concatenate(self._numbers), list(self._number_of)
        is_refund = np.repeat(types == EventType.REFUND, sizes)
        columns: dict[str, Any] = {"quantities": np.where(is_refund, ALL, ONE)}
        if self._amounts:
            quantities, prices = np.full((2, len(items)), np.nan)
            for lines, *amounts in self._amounts:
                quantities[lines], prices[lines] = amounts
            # Shops write a refund's figures with either sign.
            for amount in (quantities, prices):
                np.abs(amount, out=amount, where=is_refund)
            prices[np.repeat(types >= EventType.SESSION_CLICK, sizes)] = np.nan  # nothing was paid
            millionths, is_unknown = np.rint(quantities * ONE), np.isnan(quantities)
            kept = is_unknown | (millionths > 0)
            items, prices = items[kept], prices[kept]
            sizes = np.bincount(owners_of(sizes)[kept], minlength=len(sizes)).astype(np.int32)
            quantities = np.where(is_unknown, columns["quantities"], millionths)[kept]
            columns["quantities"] = quantities.astype(np.int64)
            columns["prices"] = None if np.isnan(prices).all() else prices
        return {"sizes": sizes, **columns, **_item_columns(items, keys)}

    def _read_waiting(self) -> None:
        keys, self._waiting = self._waiting, []
        place = slice(self._total, self._total + len(keys))
        if not (kinds := set(map(type, keys))) <= _IDS:
            has_ids = not kinds.isdisjoint(_IDS)
            lines = [Line(key) if type(key) in _IDS else key for key in keys] if has_ids else keys
            quantities = np.array(list(map(_quantity_of, lines)), np.float64)
            self._amounts.append((place, quantities, _prices_of(lines)))
            keys = list(map(_id_of, lines))
            if any(names := list(map(_name_of, lines))):
                keys = list(zip(keys, names, strict=True))
        numbers = map(self._number_of.__getitem__, keys)
        self._numbers.append(np.fromiter(numbers, np.int32, len(keys)))
        self._total = place.stop


def _prices_of(lines: list[Line]) -> Array:
    prices = list(map(_price_of, lines))
    if set(map(type, prices)) <= {float, type(None)}:
        return np.array(prices, np.float64)
    return read_amounts(prices)


def _item_columns(items: Array, keys: list[Any]) -> dict[str, Any]:
    """`items` index `keys`, each of which is an id, or an id and its name."""
    if set(map(type, keys)) <= {str}:
        return {"items": items, "item_ids": keys, "item_names": [""] * len(keys)}
    last_lines = np.full(len(keys), -1)
    np.maximum.at(last_lines, items, np.arange(len(items)))
    order = np.argsort(last_lines)  # so that an item's last name comes last
    pairs = [key if type(key) is tuple else (key, "") for key in map(keys.__getitem__, order)]
    ids, names = [str(item) for item, _ in pairs], [name or "" for _, name in pairs]
    return with_every_name(np.argsort(order)[items], ids, names)
