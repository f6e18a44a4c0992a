"""Foreign records, such as Kafka messages and HTTP bodies, into events."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import compress, pairwise, repeat, starmap
from math import isnan, nan
from types import GenericAlias
from typing import Any, NamedTuple

import msgspec
import numpy as np

from stream_rules.base.arrays import Array, offsets_of, opens_run
from stream_rules.base.errors import BadInput
from stream_rules.base.faults import explain, wanted
from stream_rules.base.times import NEVER, format_time
from stream_rules.events import prices
from stream_rules.events.currencies import agreed, currency_in, minor_units
from stream_rules.events.intake import Intake, id_of_place
from stream_rules.events.messages import MAX_ARRAY_EVENTS, MAX_VALUES, TooManyEvents, decode
from stream_rules.events.model import MAX_BASKET_LINES, Event, Line, of_order
from stream_rules.events.names import NEGATIVE
from stream_rules.events.times import event_time
from stream_rules.sources.mapping.fields import RecordFields, as_text
from stream_rules.sources.mapping.model import EACH, LINE_MONEY, ORDER_MONEY, Mapping

NO_SALE = "a record that the mapping says is no sale"

_decode_object = msgspec.json.Decoder(dict[str, Any]).decode
_BYTES_AT_ONCE = 64 << 10  # decoded records take many times that, and should stay in the cache
_MIXED = " "  # as a currency, it is read as none
_RENAMED = {Event: {"id": "order"}, Line: {"id": "item"}}  # other fields have their roles' names


class Unfit(NamedTuple):
    """A record that gives no event. `event` has what could be read of it."""

    reason: str
    event: Event | None = None


def check_reads_records(mapping: Mapping) -> None:
    """Raises BadInput for a mapping that fits only tables. Call it before any record comes."""
    if mapping.needs_table:
        raise BadInput(f"the mapping {mapping.name!r} reads the rows of a file, and not messages")
    lines = mapping.fields_of("item")[0].rpartition(EACH)[0] + EACH
    for use, name in mapping.uses():
        if EACH in name and not lines.startswith(name.rpartition(EACH)[0] + EACH):
            raise BadInput(
                f"in the mapping {mapping.name!r}, `{use}` is in another list than `item`: {name!r}"
            )


def add_messages(
    intake: Intake,
    mapping: Mapping,
    messages: Sequence[bytes],
    source: str,
    positions: Sequence[int],
    times: Sequence[int] | None = None,
    max_bytes: int | None = None,
    new_id: Callable[[int], str | None] | None = None,
) -> list[str]:
    """Feed JSON messages, each a record or an array of them. The rest is as in `add_records`."""
    passed_over = []
    for part in _parts(messages):
        records, rows = _decoded(intake, messages[part], source, positions[part], max_bytes)
        places, when = positions[part], times and times[part]
        if rows is not None:
            places, when = [places[row] for row in rows], when and [when[row] for row in rows]
        passed_over += add_records(intake, mapping, records, source, places, when, new_id)
    return passed_over


def _parts(messages: Sequence[bytes]) -> Iterator[slice]:
    """Runs of messages that start within one stretch of bytes."""
    starts = offsets_of(np.fromiter(map(len, messages), np.int64, len(messages)))[:-1]
    firsts = np.flatnonzero(opens_run(starts // _BYTES_AT_ONCE)).tolist()
    return starmap(slice, pairwise([*firsts, len(messages)]))


def _decoded(
    intake: Intake,
    messages: Sequence[bytes],
    source: str,
    positions: Sequence[int],
    max_bytes: int | None,
) -> tuple[list[Any], list[int] | None]:
    """The records, and the index of each one's message. That is None if each message is one."""
    if max(map(len, messages)) <= min(MAX_VALUES, max_bytes or MAX_VALUES):
        with suppress(ValueError, RecursionError):
            return list(map(_decode_object, messages)), None
    records: list[Any] = []
    rows: list[int] = []
    for row, (message, position) in enumerate(zip(messages, positions, strict=True)):
        if max_bytes and not intake.fits(message, source, position, max_bytes):
            continue
        try:
            value = decode(message)
            members = value if type(value) is list else [value]
            if len(members) > MAX_ARRAY_EVENTS:
                raise TooManyEvents(MAX_ARRAY_EVENTS)
        except (ValueError, RecursionError) as error:
            intake.reject_unread(message, source, position, explain(error))
        else:
            records += members
            rows += [row] * len(members)
    return records, rows


def add_records(
    intake: Intake,
    mapping: Mapping,
    records: Sequence[Any],
    source: str,
    positions: Sequence[int],
    times: Sequence[int] | None = None,
    new_id: Callable[[int], str | None] | None = None,
) -> list[str]:
    """Feed decoded records. Returns a phrase for each that is sound, but no sale.

    `times` are a log's, with 0 for none. If the mapping names no order id, one is made from the
    place in that log, or else from what `new_id` gives for the position.
    """
    events = to_events(mapping, records)
    return add_events(intake, mapping, events, source, positions, times, new_id)


def add_events(
    intake: Intake,
    mapping: Mapping,
    events: Sequence[Event | Unfit | None],
    source: str,
    positions: Sequence[int],
    times: Sequence[int] | None = None,
    new_id: Callable[[int], str | None] | None = None,
) -> list[str]:
    """Feed what `to_events` gave. The rest is as in `add_records`."""
    passed_over, last, repeats = [], -1, 0
    for event, position, time in zip(events, positions, times or repeat(0), strict=False):
        if type(event) is Event:
            order_id = None
            if event.id is None:
                last, repeats = position, repeats + 1 if position == last else 0
                place = (
                    id_of_place(source, position, time) if times else new_id and new_id(position)
                )
                order_id = f"{place}/{repeats}" if place else None
            try:
                intake.add_event(event, source, position, time or None, order_id)
                continue
            except BadInput as error:
                event = Unfit(of_order(event.id, _in_own_words(mapping, event, error)), event)
        if isinstance(event, Unfit):
            intake.reject(event.event, source, position, event.reason)
        else:
            passed_over.append(NO_SALE)
    return passed_over


def to_events(mapping: Mapping, records: Sequence[Any]) -> list[Event | Unfit | None]:
    """One for each record: an order or a cancel, what is wrong with it, or None for no sale."""
    fields = RecordFields(mapping, records, mapping.fields_of("item")[0])
    of_lists, fields.faults = fields.faults, {}
    orders = _columns(fields, mapping, Event, 0)
    if "id" in orders and None in orders["id"]:
        _refuse_blanks(fields, mapping, "order", orders["id"], 0)
    if mapping.guests and "customer" in orders:
        is_guest = re.compile(mapping.guests).search
        orders["customer"] = [None if is_guest(as_text(at)) else at for at in orders["customer"]]
    if "clock" in mapping.roles:
        orders["time"] = list(map(_with_clock, orders["time"], fields.values("clock", 0)))
    if mapping.date_order:
        orders |= {at: _as_iso(orders[at], mapping) for at in ("time", "updated") if at in orders}
    is_cancelled = fields.holds("cancelled", 0)
    of_orders = set(fields.faults)
    fields.faults = of_lists | fields.faults
    orders["items"] = _lines(fields, mapping, len(records), orders)
    events: list[Any] = list(_structs(Event, orders))
    if any(is_cancelled) or not all(orders["items"]):
        events = list(map(_unless_no_sale, events, is_cancelled))
    for record, reason in fields.faults.items():
        if type(records[record]) is not dict:
            events[record] = Unfit("a record must be a JSON object")
        elif record in of_orders or not is_cancelled[record]:  # a cancel needs no lines
            order_id = orders["id"][record] if "id" in orders else None
            events[record] = Unfit(of_order(order_id, reason), events[record])
    return events


def _lines(
    fields: RecordFields, mapping: Mapping, records: int, orders: dict[str, list[Any]]
) -> list[list[Any]]:
    """Each record's lines that are sales. `orders` gets the currencies that prices name."""
    level = fields.line_level
    is_left_out = np.zeros(len(fields.owners(level)), bool)
    for condition in mapping.conditions.keys() - {"cancelled"}:
        is_left_out |= np.array(fields.holds(condition, level), bool)
    if "amount" in mapping.roles:
        amounts = map(as_text, fields.values("amount", level))
        is_left_out |= np.array([bool(re.search(NEGATIVE, text)) for text in amounts], bool)
    is_sale = (~is_left_out).tolist()
    columns = _columns(fields, mapping, Line, level, is_sale)
    if not all(columns["id"]):
        items = [item if sold else "" for item, sold in zip(columns["id"], is_sale, strict=True)]
        _refuse_blanks(fields, mapping, "item", items, level)
    if not mapping.roles.keys().isdisjoint(("price", "amount")):
        if "currency" not in orders:
            orders["currency"] = _currencies(fields, mapping, records)
        quantities, currencies = columns.get("quantity"), orders["currency"]
        columns["price"] = _prices(fields, mapping, quantities, ~is_left_out, currencies)
    lines = list(_structs(Line, columns)) if len(columns) > 1 else columns["id"]
    if is_left_out.any():
        lines = list(compress(lines, is_sale))
    sizes = np.bincount(fields.owners(level)[~is_left_out], minlength=records)
    for record in np.flatnonzero(sizes > MAX_BASKET_LINES).tolist():
        fields.refuse(0, record, f"it has more than {MAX_BASKET_LINES:,} lines")
    return [lines[start:end] for start, end in pairwise(offsets_of(sizes).tolist())]


def _currencies(fields: RecordFields, mapping: Mapping, records: int) -> list[Any]:
    """Each record's, from prices such as "4,50 €". It is `_MIXED` if they name several."""
    paid = fields.values("price" if "price" in mapping.roles else "amount", fields.line_level)
    marks = {text: currency_in(text) for text in {each for each in paid if type(each) is str}}
    if not any(marks.values()):
        return [None] * records
    named: list[set[str]] = [set() for _ in range(records)]
    for record, text in zip(fields.owners(fields.line_level).tolist(), paid, strict=True):
        named[record].add(marks[text] if type(text) is str else "")
    return [_MIXED if (one := agreed(each)) is None else one for each in named]


def _prices(
    fields: RecordFields,
    mapping: Mapping,
    quantities: list[Any] | None,
    is_sale: Array,
    currencies: list[Any],
) -> list[float | None]:
    def money(roles: Sequence[str], level: int) -> dict[str, Array]:
        amounts = {}
        for role in filter(mapping.roles.__contains__, roles):
            amounts[role] = prices.read_amounts(values := fields.values(role, level))
            if mapping.is_in_minor_units(role):  # value by value, so that no batch decides it
                units = np.array(list(map(minor_units, currencies)))[fields.owners(level)]
                is_minor = [mapping.is_in_minor_units(role, [value]) for value in values]
                amounts[role] /= np.where(is_minor, units, 1)
        return amounts

    units = np.nan_to_num(np.array(quantities or [1] * len(is_sale), np.float64), nan=1)
    found = prices.unit_prices(money(LINE_MONEY, fields.line_level), units)
    # A record that is one line does not show what the rest of its order cost.
    if fields.line_level and (of_orders := money(ORDER_MONEY, 0)):
        counts = is_sale & (units > 0)
        owners = fields.owners(fields.line_level)[counts]
        found[counts] = prices.discounted(found[counts], units[counts], owners, of_orders)
    if _MIXED in currencies:  # amounts in different currencies are never added
        found[np.array([one == _MIXED for one in currencies])[fields.owners(fields.line_level)]] = (
            nan
        )
    return [None if isnan(price) else price for price in found.tolist()]


def _columns(
    fields: RecordFields, mapping: Mapping, shape: Any, level: int, matters: Sequence[bool] = ()
) -> dict[str, list[Any]]:
    """The values for each field of `shape` that has a role, checked by that field's type."""
    columns = {}
    for name, kind in shape.__annotations__.items():
        role = _RENAMED[shape].get(name, name)
        if role not in mapping.roles or (shape, name) in ((Event, "item"), (Line, "price")):
            continue
        values = fields.values(role, level)
        try:
            values = msgspec.convert(values, GenericAlias(list, kind | None), strict=False)
        except msgspec.ValidationError:
            values = [_converted(value, kind) for value in values]
            reason = f"`{'` or `'.join(mapping.fields_of(role))}` must be {wanted(kind)}"
            for node in [node for node, value in enumerate(values) if value is Unfit]:
                values[node] = None
                if not matters or matters[node]:
                    each = f"; write {EACH} after a list's name" * (role == "item" and not level)
                    fields.refuse(level, node, reason + each)
        columns[name] = values
    return columns


def _converted(value: Any, kind: Any) -> Any:
    """As it is, or else through text: a name may be a number, and Avro has dates and decimals.

    A float is not made text, since as an id it may have been rounded.
    """
    has_text = not isinstance(value, dict | list | bool | float)
    for form in (value, as_text(value)) if has_text else (value,):
        with suppress(msgspec.ValidationError):
            return msgspec.convert(form, kind | None, strict=False)
    return Unfit


def _structs(shape: Any, columns: dict[str, list[Any]]) -> Iterator[Any]:
    defaults = dict(
        zip(shape.__struct_fields__[::-1], shape.__struct_defaults__[::-1], strict=False)
    )
    names = shape.__struct_fields__
    return map(shape, *(columns[at] if at in columns else repeat(defaults[at]) for at in names))


def _refuse_blanks(
    fields: RecordFields, mapping: Mapping, role: str, values: list[Any], level: int
) -> None:
    reason = f"`{'` or `'.join(mapping.fields_of(role))}` is blank, but must name the {role}"
    for node, value in enumerate(values):
        if value is None:
            fields.refuse(level, node, reason)


def _with_clock(date: Any, clock: Any) -> Any:
    return f"{date} {clock}" if date and clock else date


def _as_iso(times: list[Any], mapping: Mapping) -> list[Any]:
    """Times in any spelling that files may have. What is no time stays, to be rejected."""
    import polars as pl  # imported late, as it takes much memory and few services need it

    from stream_rules.sources.files.lines.dates import parse_times

    texts = pl.Series(list(map(as_text, times)), dtype=pl.String)
    read = parse_times(texts, mapping.date_order, str).tolist()
    return [old if new == NEVER else format_time(new) for old, new in zip(times, read, strict=True)]


def _unless_no_sale(event: Event, is_cancelled: bool) -> Event | None:
    """An empty snapshot takes back what was counted, and a later one may bring it back."""
    if event.items and not is_cancelled:
        return event
    if event.id is not None and event.updated is not None:
        return msgspec.structs.replace(event, items=[])
    if event.id is not None and is_cancelled:
        return Event("cancel", event.id, event.time)
    return None


def _in_own_words(mapping: Mapping, event: Event, error: BadInput) -> str:
    """Times are read last, so their faults get the foreign field's name here."""
    for role, value in (("time", event.time), ("updated", event.updated)):
        try:
            if value is not None:
                event_time(value)
        except BadInput:
            hint = "" if mapping.date_order else ". Other spellings need `date_order`"
            return (
                f"`{mapping.fields_of(role)[0]}` must be a time such as 2026-03-01T10:00:00Z, or "
                f"seconds since 1970{hint}"
            )
    return str(error)
