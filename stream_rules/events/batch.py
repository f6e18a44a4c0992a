"""Many events as columns: what the log stores and the engine takes."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import chain, compress, count, repeat
from math import isnan
from typing import Any

import numpy as np

from stream_rules.base.arrays import Array, distinct, offsets_of, spans
from stream_rules.base.times import NEVER, format_time
from stream_rules.events.currencies import currency_code
from stream_rules.events.details import customer_id, visitor_id
from stream_rules.events.model import EventType, Rejection

ONE = 1_000_000  # quantities are whole millionths, so that parts add up exactly
ALL = -1  # the quantity of a refund line that names none

# An order's optional texts, by their column: the field of `Event`, and how it is read.
DETAILS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "customers": ("customer", customer_id),
    "visitors": ("visitor", visitor_id),
    "currencies": ("currency", currency_code),
}
_LINE_COLUMNS = {"items", "quantities", "prices"}
_ITEM_COLUMNS = {"item_ids", "item_names"}


@dataclass(frozen=True)
class EventBatch:
    """Events, their lines end to end, and the items that the lines point to.

    A column has a value for each event, unless its name is in `_LINE_COLUMNS` or `_ITEM_COLUMNS`.
    One with a default is None while no value is known.
    """

    types: Array  # uint8, an EventType
    ids: list[str]
    times: Array  # int64
    updated: Array  # int64; a snapshot's time or a changed row's version, or else NEVER
    refund_ids: list[str]  # a refund's id or a changed row's key, or else ""
    sizes: Array  # int32, each event's number of lines
    items: Array  # int32 per line, an index into `item_ids`; an event may repeat an item
    quantities: Array  # int64 per line, above zero or ALL
    # Distinct, unless the batch keeps every name: see `with_every_name`.
    item_ids: list[str]
    item_names: list[str]  # "" where there is none
    customers: list[str] | None = None  # "" for a guest
    visitors: list[str] | None = None  # of orders; a click's is its id
    currencies: list[str] | None = None
    prices: Array | None = None  # float64 per line: one unit after discounts, or NaN if unknown

    def __len__(self) -> int:
        return len(self.ids)

    def filled(self, name: str) -> Any:
        """A column, with "" or NaN throughout in place of None."""
        column = getattr(self, name)
        if column is not None:
            return column
        return np.full(len(self.items), np.nan) if name in _LINE_COLUMNS else [""] * len(self)

    @classmethod
    def empty(cls) -> "EventBatch":
        none = np.empty(0, np.int64)
        return cls.of(EventType.ORDER, [], none, none, none, [])

    @classmethod
    def of(
        cls,
        event_type: EventType,
        ids: list[str],
        times: Array,
        sizes: Array,
        items: Array,
        item_ids: list[str],
    ) -> "EventBatch":
        """Events of one type, with one of each item, and with no names or snapshots."""
        return cls(
            types=np.full(len(ids), event_type, np.uint8),
            ids=ids,
            times=times,
            updated=np.full(len(ids), NEVER),
            refund_ids=[""] * len(ids),
            sizes=sizes.astype(np.int32),
            items=items.astype(np.int32),
            quantities=np.full(len(items), ONE),
            item_ids=item_ids,
            item_names=[""] * len(item_ids),
        )

    @classmethod
    def concatenated(cls, batches: Sequence["EventBatch"], **columns: Any) -> "EventBatch":
        """Each column end to end, but for those that are given. No item is numbered anew."""
        for name in {column.name for column in fields(cls)} - columns.keys():
            if all(getattr(batch, name) is None for batch in batches):
                continue
            parts = [batch.filled(name) for batch in batches]
            columns[name] = [*chain(*parts)] if type(parts[0]) is list else np.concatenate(parts)
        return cls(**columns)

    @classmethod
    def joined(cls, batches: Sequence["EventBatch"]) -> "EventBatch":
        """One batch with the same effect as these in turn: an item keeps its last name."""
        if len(batches) < 2:
            return batches[0] if batches else cls.empty()
        item_ids = list(chain.from_iterable(batch.item_ids for batch in batches))
        names = dict(chain.from_iterable(batch.names().items() for batch in batches))
        code_of: dict[str, int] = defaultdict(count().__next__)
        codes = np.fromiter(map(code_of.__getitem__, item_ids), np.int32, len(item_ids))
        firsts = offsets_of(np.array([len(batch.item_ids) for batch in batches]))[:-1]
        return cls.concatenated(
            batches,
            items=np.concatenate(
                [codes[first:][batch.items] for batch, first in zip(batches, firsts, strict=True)]
            ),
            item_ids=list(code_of),
            item_names=list(map(names.get, code_of, repeat(""))),
        )

    @classmethod
    def joined_with_every_name(cls, batches: Sequence["EventBatch"]) -> "EventBatch":
        """As `joined`, but for the log: see `with_every_name`."""
        if len(batches) < 2:
            return cls.joined(batches)
        firsts = offsets_of(np.array([len(batch.item_ids) for batch in batches]))[:-1]
        lines = [batch.items + first for batch, first in zip(batches, firsts, strict=True)]
        ids = [*chain.from_iterable(batch.item_ids for batch in batches)]
        names = [*chain.from_iterable(batch.item_names for batch in batches)]
        return cls.concatenated(batches, **with_every_name(np.concatenate(lines), ids, names))

    def with_distinct_items(self) -> "EventBatch":
        """Each item once, under its last name."""
        is_distinct = len(set(self.item_ids)) == len(self.item_ids)
        return self if is_distinct else self.joined([self, self.empty()])

    def names(self) -> dict[str, str]:
        """The known names, by item id."""
        named = compress(self.item_ids, self.item_names)
        return dict(zip(named, filter(None, self.item_names), strict=True))

    def only(self, mask: Array) -> "EventBatch":
        """The events where `mask` is true, with the same list of items."""
        return self if mask.all() else self.split([np.flatnonzero(mask)])[0]

    def split(self, parts: Sequence[Array]) -> list["EventBatch"]:
        """The events at each part's indices, with the same list of items."""
        offsets = offsets_of(self.sizes)
        return [self._rows(rows, offsets) for rows in parts]

    def take(self, rows: Array) -> "EventBatch":
        """The events at these indices, with only the items that they use."""
        (batch,) = self.split([rows])
        used = distinct(batch.items)
        return replace(
            batch,
            items=np.searchsorted(used, batch.items).astype(np.int32),
            item_ids=_picked(self.item_ids, used),
            item_names=_picked(self.item_names, used),
        )

    def _rows(self, rows: Array, offsets: Array) -> "EventBatch":
        lines = spans(offsets[rows], self.sizes[rows])
        picked = {
            name: _picked(column, lines if name in _LINE_COLUMNS else rows)
            for name, column in vars(self).items()
            if column is not None and name not in _ITEM_COLUMNS
        }
        return replace(self, **picked)

    def to_events(self) -> list[dict[str, Any]]:
        """The events as JSON objects that give this batch again when they are fed."""
        columns = (self.items, self.quantities, self.filled("prices"))
        lines = list(map(self._line, *(column.tolist() for column in columns)))
        bounds = offsets_of(self.sizes).tolist()
        events = []
        for row, type_code in enumerate(self.types.tolist()):
            type_name, id_field = _SPELLINGS[type_code]
            event: dict[str, Any] = {
                "type": type_name,
                id_field: self.ids[row],
                "time": format_time(self.times[row]),
            }
            if self.refund_ids[row] and type_code != EventType.REFUND:
                version = int(self.updated[row])
                event["changed_row"] = {"key": self.refund_ids[row], "version": version}
            elif self.updated[row] != NEVER:
                event["updated"] = format_time(self.updated[row])
            elif self.refund_ids[row]:
                event["refund_id"] = self.refund_ids[row]
            elif type_code == EventType.REFUND:
                del event["time"]  # it is that of arrival, and would make this a new refund
            if type_code != EventType.CANCEL:
                event["items"] = lines[bounds[row] : bounds[row + 1]]
            if type_code == EventType.ORDER and not event["items"] and self.updated[row] == NEVER:
                event["items"] = [{"id": "nothing sold", "quantity": 0}]  # none would be rejected
            events.append(event)
        for column, (name, _) in DETAILS.items():
            for event, text in zip(events, getattr(self, column) or (), strict=False):
                if text:
                    event[name] = text
        return events

    def _line(self, item: int, quantity: int, price: float) -> dict[str, Any]:
        line: dict[str, Any] = {"id": self.item_ids[item]}
        if self.item_names[item]:
            line["name"] = self.item_names[item]
        if quantity != ALL:
            line["quantity"] = quantity / ONE if quantity % ONE else quantity // ONE
        if not isnan(price):
            line["price"] = price
        return line


def with_every_name(items: Array, ids: list[str], names: list[str]) -> dict[str, Any]:
    """The item columns, with an item once for each name that it was given, its last name last.

    Each line then keeps the name that it gave, so erasing an order erases a name that only it had.
    """
    pairs = list(zip(ids, names, strict=True))
    table = list(dict.fromkeys(pairs))
    if len(table) > len(set(ids)):
        table = list(dict.fromkeys(reversed(pairs)))[::-1]
    code_of = dict(zip(table, count()))
    codes = np.fromiter(map(code_of.__getitem__, pairs), np.int32, len(pairs))
    return {
        "items": codes[items],
        "item_ids": [item for item, _ in table],
        "item_names": [name for _, name in table],
    }


_SPELLINGS = {
    EventType.ORDER: ("order", "id"),
    EventType.REFUND: ("refund", "id"),
    EventType.CANCEL: ("cancel", "id"),
    EventType.SESSION_CLICK: ("view", "session"),
    EventType.VISITOR_CLICK: ("view", "visitor"),
}


def _picked(column: list[str] | Array, rows: Array) -> Any:
    return list(map(column.__getitem__, rows.tolist())) if type(column) is list else column[rows]


@dataclass(frozen=True)
class Parsed:
    """What any source gives: the good events, the bad ones, and where each good one stood."""

    batch: EventBatch
    locate: Callable[[int], tuple[str, int]]  # an event's index into its source and position
    rejected: list[Rejection] = field(default_factory=list)
    sites: Mapping[tuple[str, int], str] = field(default_factory=dict)  # see `admit_sites`

    def take(self, rows: Array, rejected: list[Rejection]) -> "Parsed":
        """The events at these ascending indices, with these rejections."""
        batch = self.batch if len(rows) == len(self.batch) else self.batch.take(rows)
        return Parsed(batch, lambda row: self.locate(int(rows[row])), rejected, self.sites)
