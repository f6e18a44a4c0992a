"""Validation: JSON messages and Python objects into a batch, with each bad event set aside."""

import hashlib
import secrets
from collections.abc import Mapping
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from stream_rules.base.arrays import owners_of
from stream_rules.base.errors import BadInput
from stream_rules.base.times import DAY, NEVER, format_time, parse_time
from stream_rules.base.vocabulary import Vocabulary
from stream_rules.events.batch import ALL, ONE, EventBatch, Parsed
from stream_rules.events.model import (
    MAX_ID_LENGTH,
    Event,
    EventType,
    Kind,
    Line,
    Rejection,
    pseudonym,
)
from stream_rules.events.redaction import redacted

_decode_event = msgspec.json.Decoder(Event).decode
_LONGEST_NUMBER = 10**MAX_ID_LENGTH
_Row = tuple[int, str, int, int, str, list[Any], str, int]


class Intake:
    """Collects events one by one; `finish` gives them as a batch.

    `source` and `position` say where an event stood. `time` and `order_id` stand in for an
    event's own where it has none; with no `order_id`, such an order is always a new one.
    """

    def __init__(self, now: int) -> None:
        self._now = now
        self._rows: list[_Row] = []
        self._rejected: list[Rejection] = []
        # Sorts by arrival, as baskets with one time are ordered by id.
        self._new_id_prefix = f"~{now:x}-{secrets.token_hex(6)}-"

    def add_json(
        self,
        message: bytes | msgspec.Raw,
        source: str,
        position: int,
        time: int | None = None,
        order_id: str | None = None,
    ) -> None:
        """Take one JSON object."""
        try:
            self._add(_decode_event(message), source, position, time, order_id)
        except (ValueError, RecursionError) as error:
            self._reject_json(bytes(message), source, position, error)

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
            value = msgspec.to_builtins(value, enc_hook=_as_builtin)
            self._add(msgspec.convert(value, Event), source, position, time, order_id)
        except (ValueError, TypeError, RecursionError) as error:
            self._rejected.append(Rejection(source, position, _reason(error), redacted(value)))

    def reject_unread(self, message: bytes, source: str, position: int, reason: str) -> None:
        """Note input that holds no event. It may hold personal details, so it is not kept."""
        digest = hashlib.sha256(message).hexdigest()
        self._rejected.append(Rejection(source, position, reason, None, len(message), digest))

    def finish(self) -> Parsed:
        if not self._rows:
            return Parsed(EventBatch.empty(), lambda _: ("", 0), self._rejected)
        types, ids, times, updated, refund_ids, lines, sources, positions = zip(
            *self._rows, strict=True
        )
        type_codes = np.array(types, np.uint8)
        batch = EventBatch(
            type_codes,
            list(ids),
            np.array(times, np.int64),
            np.array(updated, np.int64),
            list(refund_ids),
            *_line_columns(lines, type_codes),
        )
        return Parsed(batch, lambda row: (sources[row], positions[row]), self._rejected)

    def _add(
        self, event: Event, source: str, position: int, time: int | None, order_id: str | None
    ) -> None:
        lines = event.items
        if event.item is not None:
            lines = [*(lines or ()), event.item]
        if event.time is not None:
            time = parse_time(event.time)
        elif time is None:
            time = self._now
        updated, refund_id = NEVER, ""
        if event.type == "order":
            type_code = EventType.ORDER
            if event.updated is not None and event.id is not None and lines is not None:
                updated = parse_time(event.updated)
            elif not lines:
                raise BadInput('an order needs "items", a list of at least one item')
            if event.id is not None:
                key = _text(event.id)
            else:
                key = order_id or f"{self._new_id_prefix}{len(self._rows):08x}"
        elif event.type in ("refund", "cancel"):
            if event.id is None:
                raise BadInput(f'a {event.type} needs the "id" of its order')
            key = _text(event.id)
            if event.type == "cancel" or lines is None:
                type_code, lines = EventType.CANCEL, []
            else:
                type_code = EventType.REFUND
                refund_id = "" if event.refund_id is None else _text(event.refund_id)
        elif not lines:
            raise BadInput(f'a {event.type} event needs an "item"')
        elif event.session is not None:
            type_code, key = EventType.SESSION_CLICK, pseudonym(event.session)
        elif event.visitor is not None:
            type_code, key = EventType.VISITOR_CLICK, pseudonym(event.visitor)
        else:
            raise BadInput(f'a {event.type} event needs a "session" or a "visitor"')
        self._rows.append((type_code, key, time, updated, refund_id, lines or [], source, position))

    def _reject_json(self, message: bytes, source: str, position: int, error: Exception) -> None:
        try:
            event = redacted(msgspec.json.decode(message))
        except (ValueError, RecursionError) as unreadable:
            event, error = None, unreadable
        if event:
            self._rejected.append(Rejection(source, position, _reason(error), event))
        else:
            self.reject_unread(message, source, position, _reason(error))


def admit(parsed: Parsed, now: int, floors: Mapping[Kind, int]) -> Parsed:
    """Set aside the orders and clicks that are dated in the future or before the kept history."""
    batch = parsed.batch
    is_order, is_click = batch.types == EventType.ORDER, batch.types >= EventType.SESSION_CLICK
    floor = np.where(is_click, floors.get("viewed", NEVER), floors.get("bought", NEVER))
    refused = (is_order | is_click) & ((batch.times > now + DAY) | (batch.times < floor))
    if not refused.any():
        return parsed
    rows, kept = np.flatnonzero(refused), np.flatnonzero(~refused)
    rejected = list(parsed.rejected)
    for row, event in zip(rows.tolist(), batch.take(rows).to_events(), strict=True):
        if batch.times[row] < floor[row]:
            why = f"is before {format_time(floor[row])}, where the kept history starts"
        else:
            why = "is more than a day ahead of the clock"
        rejected.append(Rejection(*parsed.locate(row), f"the time {event['time']} {why}", event))
    rejected.sort(key=lambda rejection: (rejection.source, rejection.position))
    return Parsed(batch.take(kept), lambda row: parsed.locate(int(kept[row])), rejected)


def _line_columns(
    lines: tuple[list[Any], ...], types: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[str], list[str]]:
    """A batch's line and item columns. Only distinct spellings of a line are looked into."""
    flat = list(chain.from_iterable(lines))
    number_of = {line: number for number, line in enumerate(dict.fromkeys(flat))}
    spelling = np.fromiter(map(number_of.__getitem__, flat), np.int32, len(flat))
    vocabulary = Vocabulary()
    codes = vocabulary.encode([str(line.id if type(line) is Line else line) for line in number_of])
    names = [""] * len(vocabulary)
    amounts = np.full(len(number_of), np.nan)
    for line, number in number_of.items():
        if type(line) is Line:
            if line.name:
                names[codes[number]] = line.name
            if line.quantity is not None:
                amounts[number] = line.quantity
    owners = owners_of(np.fromiter(map(len, lines), np.int32, len(lines)))
    is_refund, amount = (types == EventType.REFUND)[owners], amounts[spelling]
    # Shops write a refund's quantity with either sign. An order's line of 0 or less is dropped.
    millionths = np.rint(np.where(is_refund, np.abs(amount), amount) * ONE)
    unnamed = np.isnan(amount)
    kept = unnamed | (millionths > 0)
    quantities = np.where(unnamed, np.where(is_refund, ALL, ONE), millionths).astype(np.int64)
    sizes = np.bincount(owners[kept], minlength=len(lines)).astype(np.int32)
    return sizes, codes[spelling[kept]], quantities[kept], vocabulary.ids.tolist(), names


def _text(value: str | int) -> str:
    if isinstance(value, int) and abs(value) >= _LONGEST_NUMBER:
        raise BadInput(f"an id has more than {MAX_ID_LENGTH} digits")
    return str(value)


def _as_builtin(value: Any) -> Any:
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a value of type {type(value).__name__} cannot be part of an event")


def _reason(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "the event is nested too deeply"
    if isinstance(error, UnicodeError):
        return "the text is not valid UTF-8"
    return str(error)[:300]
