"""Validation: JSON messages and Python objects into a batch, with each bad event set aside."""

import hashlib
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from operator import attrgetter
from typing import Annotated, Any, Generic, TypeVar

import msgspec
import numpy as np
from msgspec import Meta

from stream_rules.base.errors import BadInput
from stream_rules.base.faults import explain
from stream_rules.base.plain import as_builtin, is_missing
from stream_rules.base.times import NEVER, format_time, parse_time
from stream_rules.events.admission import without_bad_items, without_bad_prices
from stream_rules.events.batch import DETAILS, EventBatch, Parsed
from stream_rules.events.lines import LineCollector
from stream_rules.events.messages import (
    MAX_ARRAY_EVENTS,
    TooManyEvents,
    check_values,
    decode,
    split,
)
from stream_rules.events.model import (
    MAX_BASKET_LINES,
    MAX_ID_LENGTH,
    MAX_NAME_LENGTH,
    Event,
    EventType,
    Forwarded,
    Id,
    Line,
    Rejection,
    of_order,
    pseudonym,
)
from stream_rules.events.redaction import redacted
from stream_rules.events.roles import has_other_names
from stream_rules.events.rows import in_own_names
from stream_rules.events.times import event_time


class _PlainLine(Line, frozen=True):
    """A price that names its currency does not fit, and is left to `in_own_names`."""

    price: float | Decimal | None = None  # type: ignore[assignment]


class _OwnLineOnly(_PlainLine, frozen=True, forbid_unknown_fields=True):
    pass


_LineType = TypeVar("_LineType")


class _EventOf(Event, Generic[_LineType]):
    items: Annotated[list[Id | _LineType], Meta(max_length=MAX_BASKET_LINES)] | None = None  # type: ignore[assignment]


class _OwnFieldsOnly(_EventOf[_OwnLineOnly], forbid_unknown_fields=True):
    """Decoding this shows in one pass that an event has no field under another name."""

    item: Id | _OwnLineOnly | None = None


class _PlainEvent(_EventOf[_PlainLine]):
    item: Id | None = None


_decode_own_fields = msgspec.json.Decoder(_OwnFieldsOnly).decode
_decode_plain = msgspec.json.Decoder(_PlainEvent).decode
_decode_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_decode_lines = msgspec.json.Decoder(list[dict[str, msgspec.Raw] | str | int]).decode
_encode = msgspec.json.Encoder(decimal_format="number").encode
_details_of = attrgetter(*(name for name, _ in DETAILS.values()))
_NO_DETAILS = (None,) * len(DETAILS)
_ROW_FIELDS = 8 + len(DETAILS)


class Intake:
    """Collects events one by one; `finish` gives them as a batch.

    `source` and `position` say where an event stood. `time` and `order_id` stand in for an
    event's own where it has none; with no `order_id`, such an order is always a new one.
    """

    def __init__(self, now: int) -> None:
        self._now = now
        # A flat list, as a container for each event would keep the garbage collector busy.
        # For each event: type, id, time, updated, refund id, number of lines, source, position,
        # and its details.
        self._rows: list[Any] = []
        self._lines = LineCollector()
        self._rejected: list[Rejection] = []
        self.sites: dict[tuple[str, int], str] = {}  # the site that sent a source and position
        # Sorts by arrival, as baskets with one time are ordered by id.
        self._new_id_prefix = f"~{now:x}-{secrets.token_hex(6)}-"

    def add_json(
        self,
        message: bytes,
        source: str,
        position: int,
        time: int | None = None,
        order_id: str | None = None,
    ) -> None:
        """Take one JSON object: an event, or `Forwarded`."""
        try:
            self.add_event(_read_event(message), source, position, time, order_id)
        except (ValueError, RecursionError) as error:
            if b'"rejected"' in message and (one := _forwarded(message)):
                self._rejected.append(
                    msgspec.structs.replace(one, source=source, position=position)
                )
            else:
                self._reject_json(message, source, position, error)

    def add_messages(
        self,
        messages: Sequence[bytes],
        source: str,
        positions: Sequence[int],
        times: Sequence[int],
        max_bytes: int,
    ) -> None:
        """Take the messages of a log, each an event, an array of them, or `Forwarded`.

        A time of 0 is none. An order with no id gets `id_of_place`.
        """
        rows, add_lines, order = self._rows, self._lines.add, int(EventType.ORDER)
        for message, position, time in zip(messages, positions, times, strict=True):
            if not 0 < len(message) <= max_bytes:
                self.fits(message, source, position, max_bytes)
                continue
            try:
                event = _read_event(message)
                key, items = event.id, event.items
                # Most events are plain orders. For those, this is what `add_event` comes to.
                if (
                    items
                    and type(key) is str
                    and event.type == "order"
                    and event.updated is event.item is None
                    and event.changed_row is None
                    and not key.isspace()
                ):
                    when = (
                        (time or self._now)
                        if event.time is None
                        else _time_in("time", event_time, event.time)
                    )
                    rows += (order, key, when, NEVER, "", len(items), source, position)
                    rows += _details_of(event)
                    add_lines(items)
                else:
                    order_id = id_of_place(source, position, time) if key is None else None
                    self.add_event(event, source, position, time or None, order_id)
            except (ValueError, RecursionError) as error:
                if message.lstrip().startswith(b"["):
                    self._add_array(message, source, position, time)
                elif forwarded := _forwarded(message):
                    self._rejected.append(forwarded)
                else:
                    self._reject_json(message, source, position, error)

    def fits(self, message: bytes, source: str, position: int, max_bytes: int) -> bool:
        """Whether a message is worth parsing. One that is empty or too long is rejected."""
        if 0 < len(message) <= max_bytes:
            return True
        reason = f"is longer than {max_bytes:,} bytes" if message else "is empty"
        self.reject_unread(message, source, position, f"the message {reason}")
        return False

    def add_object(
        self,
        value: object,
        source: str,
        position: int,
        time: int | None = None,
        order_id: str | None = None,
    ) -> None:
        """Take one event as a dict."""
        try:
            kept_types = bytes, Decimal
            value = msgspec.to_builtins(value, builtin_types=kept_types, enc_hook=_as_builtin)
            value = as_builtin(value)
            if isinstance(value, dict) and all(isinstance(field, str) for field in value):
                value = in_own_names(value)
            event = msgspec.convert(value, Event)
            msgspec.json.encode(event)  # fails on what JSON cannot bring, such as a lone surrogate
            self.add_event(event, source, position, time, order_id)
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            try:
                kept = redacted(value)
            except ValueError:  # a number too long for Python to write out
                kept = None
            self._rejected.append(Rejection(source, position, _reason(error, kept), kept))

    def add_objects(self, values: Iterable[object], source: str) -> None:
        """Take events as dicts, and orders as plain lists of items."""
        for position, value in enumerate(values):
            if type(value) is not dict and not isinstance(value, Mapping | str | bytes):
                value = {"items": list(value)} if isinstance(value, Iterable) else value
            try:  # through JSON is the quick way, but it would write NaN as null
                if b"null" not in (message := _encode(value)):
                    self.add_event(_read_event(message), source, position, None, None)
                    continue
            except (ValueError, TypeError, OverflowError, RecursionError):
                pass  # it may have numbers of other types, or else it is rejected below
            self.add_object(value, source, position)

    def add_event(
        self, event: Event, source: str, position: int, time: int | None, order_id: str | None
    ) -> None:
        """Take an event whose fields have their types. Raises BadInput if it makes no sense."""
        lines = event.items
        if event.item is not None:
            lines = [*(lines or ()), event.item]
        if event.time is not None:
            time = _time_in("time", event_time, event.time)
        elif time is None:
            time = self._now
        updated, refund_id = NEVER, ""
        if row := event.changed_row:
            updated, refund_id = row.version, row.key
            if event.type == "cancel":  # it needs no order, so its id must be like no order's
                type_code, key, lines = EventType.CANCEL, f"~row{pseudonym(row.key)}", []
            elif event.type == "order" and event.id is not None and lines is not None:
                type_code, key = EventType.ORDER, _text(event.id)
            else:
                raise BadInput('"changed_row" needs a cancel, or an order with "id" and "items"')
        elif event.type == "order":
            type_code = EventType.ORDER
            if event.updated is not None and event.id is not None and lines is not None:
                updated = _time_in("updated", parse_time, event.updated)
            elif not lines:
                raise BadInput('an order needs "items", a list of at least one item')
            if event.id is not None:
                key = _text(event.id)
            else:
                key = order_id or f"{self._new_id_prefix}{len(self._rows) // _ROW_FIELDS:08x}"
        elif event.type in ("refund", "cancel"):
            if event.id is None:
                raise BadInput(f'a {event.type} needs the "id" of its order')
            key = _text(event.id)
            if event.type == "cancel" or lines is None:
                type_code, lines = EventType.CANCEL, []
            else:
                type_code = EventType.REFUND
                if event.refund_id is not None:
                    refund_id = _text(event.refund_id)
                elif event.time is not None:  # a time of arrival would differ on a retry
                    refund_id = format_time(time)
        elif not lines:
            raise BadInput(f'a {event.type} event needs an "item"')
        elif event.session is not None:
            type_code, key = EventType.SESSION_CLICK, pseudonym(_text(event.session))
        elif event.visitor not in (None, ""):
            type_code, key = EventType.VISITOR_CLICK, pseudonym(_text(event.visitor))
        else:
            raise BadInput(f'a {event.type} event needs a "session" or a "visitor"')
        lines = lines or []
        self._rows += (type_code, key, time, updated, refund_id, len(lines), source, position)
        self._rows += _details_of(event) if type_code == EventType.ORDER else _NO_DETAILS
        self._lines.add(lines)

    def reject(self, event: Event | None, source: str, position: int, reason: str) -> None:
        """Note a foreign record that is unfit, and keep what could be read of it."""
        kept = redacted(msgspec.to_builtins(event))
        self._rejected.append(Rejection(source, position, reason, kept))

    def reject_unread(self, message: bytes, source: str, position: int, reason: str) -> None:
        """Note input that holds no event. It may hold personal details, so it is not kept."""
        digest = hashlib.sha256(message).hexdigest()
        self._rejected.append(Rejection(source, position, reason, None, len(message), digest))

    def finish(self) -> Parsed:
        if not self._rows:
            return Parsed(EventBatch.empty(), lambda _: ("", 0), self._rejected)
        types, ids, times, updated, refund_ids, sizes, sources, positions, *details = (
            self._rows[field::_ROW_FIELDS] for field in range(_ROW_FIELDS)
        )
        type_codes = np.array(types, np.uint8)
        batch = EventBatch(
            type_codes,
            ids,
            np.array(times, np.int64),
            np.array(updated, np.int64),
            refund_ids,
            **_detail_columns(details),
            **self._lines.columns(np.array(sizes, np.int32), type_codes),
        )
        parsed = Parsed(
            batch, lambda row: (sources[row], positions[row]), self._rejected, self.sites
        )
        return without_bad_prices(without_bad_items(parsed))

    def _add_array(self, message: bytes, source: str, position: int, time: int) -> None:
        try:
            events = split(message, MAX_ARRAY_EVENTS)
        except TooManyEvents as error:
            self.reject_unread(message, source, position, explain(error, Event))
            return
        place = id_of_place(source, position, time)
        for index, event in enumerate(events):
            self.add_json(event, source, position, time or None, f"{place}/{index}")

    def _reject_json(self, message: bytes, source: str, position: int, error: Exception) -> None:
        try:
            value = decode(message)
            event = redacted(in_own_names(value)) if isinstance(value, dict) else None
        except (ValueError, RecursionError) as unreadable:
            event, error = None, unreadable
        if event:
            self._rejected.append(Rejection(source, position, _reason(error, event), event))
        else:
            self.reject_unread(message, source, position, explain(error, Event))


def _read_event(message: bytes) -> Event:
    check_values(message)
    try:
        event = _decode_own_fields(message)
        if event.order_id is None:
            return event
    except msgspec.ValidationError:
        pass  # it has other fields, or a fault that is found again below
    fields = _decode_fields(message)
    with suppress(msgspec.ValidationError):
        lines = _decode_lines(fields.get("items", b"[]"))
        of_lines = {tuple(line) for line in lines if type(line) is dict}
        if not has_other_names(tuple(fields), of_lines):
            return _decode_plain(message)
    return msgspec.convert(in_own_names(decode(message)), Event)


def _reason(error: Exception, event: dict[str, Any] | None) -> str:
    reason = explain(error, Event)
    if type(error) in (ValueError, TypeError, OverflowError):  # only Python's objects give these
        reason = "it holds a key or a number that JSON cannot carry"
    if not event or event.get("type") in ("view", "cart"):
        return reason
    return of_order(event.get("id"), reason)


def _forwarded(message: bytes) -> Rejection | None:
    """The rejection in a message, if any, cut down like our own: anyone may write to a topic."""
    try:
        check_values(message)
        one = msgspec.json.decode(message, type=Forwarded).rejection
    except (ValueError, RecursionError):
        return None
    source, reason = one.source[:MAX_NAME_LENGTH], one.reason[:MAX_NAME_LENGTH]
    digest = one.sha256 and one.sha256[:64]
    return Rejection(source, one.position, reason, redacted(one.event), one.length, digest)


def id_of_place(source: str, position: int, time: int) -> str:
    """An id for an order in a log. The time tells it from one in an older log of that name."""
    return f"{source}/{position}@{time}"


def _detail_columns(details: list[list[Any]]) -> dict[str, Any]:
    """The columns of which some value is known. Each distinct value is read once."""
    columns = {}
    for (column, (_, read)), values in zip(DETAILS.items(), details, strict=True):
        texts = {value: read(value) for value in set(values)}
        if any(texts.values()):
            columns[column] = list(map(texts.__getitem__, values))
    return columns


def _time_in(field: str, read: Callable[[str | float], int], value: str | float) -> int:
    try:
        return read(value)
    except BadInput as error:
        raise BadInput(f"`{field}`: {error}") from None


def _text(value: object) -> str:
    text = str(value)
    if len(text) > MAX_ID_LENGTH or text.isspace():
        raise BadInput(f"an id is blank, or has more than {MAX_ID_LENGTH} digits")
    return text


def _as_builtin(value: Any) -> Any:
    if is_missing(value):
        return None
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if hasattr(value, "tolist"):
        return value.tolist()
    raise BadInput(f"a value of type {type(value).__name__} cannot be part of an event")
