"""What the intake takes, what it refuses and why, and what it keeps of a refusal."""

import hashlib
import json
import random
from datetime import UTC, datetime

import msgspec
import numpy as np
import pytest

from stream_rules.base.times import DAY, SECOND, format_time, parse_time
from stream_rules.events import intake as intake_module
from stream_rules.events.admission import admit
from stream_rules.events.intake import Intake, id_of_place
from stream_rules.events.model import (
    MAX_BASKET_LINES,
    MAX_ID_LENGTH,
    MAX_NAME_LENGTH,
    MAX_QUANTITY,
    pseudonym,
)
from stream_rules.events.shop_key import ShopKey

NOW = parse_time("2026-03-01T10:00:00Z")
GOOD = {"id": "good", "items": ["tea"]}
LONGEST_NUMBER = 10**MAX_ID_LENGTH - 1


def encoded(event):
    return event if isinstance(event, bytes) else json.dumps(event).encode()


def as_json(events):
    intake = Intake(NOW)
    for position, event in enumerate(events):
        intake.add_json(encoded(event), "test", position)
    return intake.finish()


def as_messages(events, time=0, max_bytes=1 << 24):
    intake, count = Intake(NOW), len(events)
    intake.add_messages(list(map(encoded, events)), "test", range(count), [time] * count, max_bytes)
    return intake.finish()


def as_objects(events):
    intake = Intake(NOW)
    for position, event in enumerate(events):
        intake.add_object(event, "test", position)
    return intake.finish()


every_way = pytest.mark.parametrize("take", [as_json, as_messages, as_objects])
json_ways = pytest.mark.parametrize("take", [as_json, as_messages])


def refusal(take, event):
    """The one rejection of an event, whose neighbours must be untouched by it."""
    parsed = take([GOOD, event, GOOD])
    assert parsed.batch.to_events() == take([GOOD, GOOD]).batch.to_events()
    assert [parsed.locate(row) for row in range(2)] == [("test", 0), ("test", 2)]
    (rejection,) = parsed.rejected
    assert (rejection.source, rejection.position) == ("test", 1)
    msgspec.json.encode(rejection), msgspec.msgpack.encode(rejection)  # it can be stored
    return rejection


@every_way
def test_events_are_normalised(take):
    mug = {"id": 7, "name": "Mug", "quantity": 0.5, "colour": 3}
    parsed = take(
        [
            {"id": 2**53 + 1, "time": 1772359200, "items": ["tea", mug, {"id": 8, "quantity": 0}]},
            {"type": "refund", "id": "1", "refund_id": 5, "items": [{"id": 8, "quantity": -2}, 9]},
            {"type": "refund", "id": "2"},
            {"type": "cart", "visitor": "v9", "item": "tea", "time": "2026-03-01T11:00:00+01:00"},
            {"id": "3", "updated": 1772359200000, "items": []},
        ]
    )
    events, tea = parsed.batch.to_events(), {"id": "tea", "quantity": 1}
    assert {event.pop("time") for event in events} == {format_time(NOW)}
    assert events == [
        {
            "type": "order",
            "id": "9007199254740993",
            "items": [tea, {"id": "7", "name": "Mug", "quantity": 0.5}],
        },
        {
            "type": "refund",
            "id": "1",
            "refund_id": "5",
            "items": [{"id": "8", "quantity": 2}, {"id": "9"}],
        },
        {"type": "cancel", "id": "2"},
        {"type": "view", "visitor": pseudonym("v9"), "items": [tea]},
        {"type": "order", "id": "3", "updated": format_time(NOW), "items": []},
    ]
    assert parsed.rejected == []


@every_way
@pytest.mark.parametrize(
    ("event", "reason"),
    [
        ({}, 'needs "items"'),
        ({"id": "1", "items": []}, 'needs "items"'),
        ({"items": "tea"}, "`items` must be a list, not text"),
        (
            {"items": ["tea", None]},
            "`items[1]` must be text, a whole number or an object, not null",
        ),
        ({"items": [True]}, "`items[0]` must be"),
        ({"items": [1.5]}, "`items[0]` must be"),
        ({"items": [{"name": "Tea"}]}, "`items[0].id` is missing"),
        (
            {"id": 7, "items": [{"id": 1, "quantity": "two"}]},
            "order 7: `items[0].quantity` must be a number, not text",
        ),
        ({"type": "sale", "items": ["tea"]}, "`type` must be one of"),
        ({"type": "cancel"}, 'needs the "id"'),
        ({"type": "refund", "items": ["tea"]}, 'needs the "id"'),
        ({"type": "view", "visitor": "v"}, 'needs an "item"'),
        ({"type": "view", "item": "tea"}, '"session" or a "visitor"'),
        ({**GOOD, "time": "yesterday"}, "order good: `time`: 'yesterday' is not a time"),
        ({**GOOD, "time": 1e300}, "is not a time"),
        ({**GOOD, "updated": "2026-02-30"}, "is not a time"),
        ({**GOOD, "id": ""}, "`id` must be"),
        ({**GOOD, "id": " \t"}, "blank"),
        ({**GOOD, "id": "x" * (MAX_ID_LENGTH + 1)}, str(MAX_ID_LENGTH)),
        ({**GOOD, "id": LONGEST_NUMBER + 1}, str(MAX_ID_LENGTH)),
        ({"type": "view", "item": "tea", "session": " "}, "blank"),
        ({"items": ["tea", ""]}, "`items[1]` must be text of at most 256 characters (not empty)"),
        ({"items": ["tea", "\u00a0"]}, "blank"),
        ({"items": [{"id": " "}]}, "blank"),
        ({"items": ["x" * (MAX_ID_LENGTH + 1)]}, str(MAX_ID_LENGTH)),
        ({"items": [LONGEST_NUMBER + 1]}, str(MAX_ID_LENGTH)),
        ({"items": [{"id": 1, "name": "x" * (MAX_NAME_LENGTH + 1)}]}, "1,000"),
        ({"items": [{"id": 1, "quantity": MAX_QUANTITY + 1}]}, "quantity"),
        ({"items": ["tea"] * (MAX_BASKET_LINES + 1)}, "at most 10,000 entries"),
        ("tea", "must be an object"),
        (None, "must be an object"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_event_is_refused_alone_with_its_reason(take, event, reason):
    assert reason in refusal(take, event).reason


@every_way
def test_an_event_at_every_limit_is_taken(take):
    line = {"id": LONGEST_NUMBER, "name": "n" * MAX_NAME_LENGTH, "quantity": MAX_QUANTITY}
    items = [line, *range(MAX_BASKET_LINES - 1)]
    (event,) = take([{"id": "é" * MAX_ID_LENGTH, "items": items}]).batch.to_events()
    assert event["items"][0] == {**line, "id": str(LONGEST_NUMBER)}
    assert len(event["items"]) == MAX_BASKET_LINES


@json_ways
@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (b'{"items": ["tea"]', "cut short"),
        (b'{"items": ["a"]} {"items": ["b"]}', "trailing"),
        (b'{"items": ["\xff"]}', "UTF-8"),
        (b'{"items": ["\\ud800\\u0041"]}', "surrogate"),
        (b'{"items": ["\\udc00"]}', "surrogate"),
        (b'{"items": [{"id": 1, "quantity": NaN}]}', "malformed"),
        (b'{"items": [{"id": 1, "quantity": 1e999}]}', "out of range"),
        (b'{"items": [' + b"9" * 100_000 + b"]}", "out of range"),
        (b'{"items": ["tea"], "extra": ' + b"[" * 100_000, "nested too deeply"),
        (b"[" * 100_000 + b"]" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_of_unreadable_json_only_length_and_hash_are_kept(take, message, reason):
    rejection = refusal(take, message)
    assert reason in rejection.reason
    assert rejection.event is None
    assert (rejection.length, rejection.sha256) == (
        len(message),
        hashlib.sha256(message).hexdigest(),
    )


def test_python_values_that_json_cannot_bring_are_refused():
    endless = []
    endless.append(endless)
    nan = float("nan")
    for items in (["\ud800"], [10**5000], [nan], [{"id": 1, "quantity": nan}], [b"tea"], endless):
        refusal(as_objects, {"items": items})
    assert "object" in refusal(as_objects, {"items": [object()]}).reason
    assert "not a time" in refusal(as_objects, {**GOOD, "time": nan}).reason


def test_python_and_numpy_values_are_taken():
    event = {"id": np.int64(5), "time": datetime(2026, 3, 1, 9, tzinfo=UTC), "items": np.arange(2)}
    batch = as_objects([event, {"items": ("tea",)}, {"items": {np.str_("mug")}}]).batch
    assert (batch.ids[0], batch.times[0]) == ("5", NOW - 3600 * SECOND)
    assert batch.item_ids == ["0", "1", "tea", "mug"]


def test_an_order_with_no_id_is_new_unless_it_has_a_place_in_a_log():
    events = [{"items": ["tea"]}] * 2
    assert len({*as_json(events).batch.ids, *as_json(events).batch.ids}) == 4
    batch = as_messages([*events, events], time=NOW - 5).batch
    places = [id_of_place("test", position, NOW - 5) for position in range(3)]
    assert batch.ids == [*places[:2], f"{places[2]}/0", f"{places[2]}/1"]
    assert set(batch.times) == {NOW - 5}


def test_a_forwarded_rejection_is_checked_like_any_input():
    rejection = {"source": "a.csv", "position": 7, "reason": "why", "event": GOOD | {"email": "x"}}
    (kept,) = as_messages([{"type": "rejected", "rejection": rejection}]).rejected
    assert (kept.source, kept.position, kept.reason, kept.event) == ("a.csv", 7, "why", GOOD)
    unfit = {"type": "rejected", "rejection": rejection | {"position": 2**63}}
    assert refusal(as_messages, unfit).source == "test"


def test_messages_have_limits_of_their_own(monkeypatch):
    monkeypatch.setattr(intake_module, "MAX_ARRAY_EVENTS", 2)
    assert refusal(as_messages, b"").reason == "the message is empty"
    assert "more than 2 events" in refusal(as_messages, [GOOD] * 3).reason
    too_long = refusal(lambda events: as_messages(events, max_bytes=50), {"items": ["x" * 50]})
    assert "longer than 50 bytes" in too_long.reason


@every_way
def test_a_rejection_keeps_nothing_personal(take):
    person = {"email": "private@example.com", "name": "Private"}
    line = {"id": "tea", "quantity": "two", "engraving": "Private"}
    events = [
        {"id": "1", "customer": person, "note": "Private", "items": [line]},
        {"type": "view", "visitor": person["email"]},
        {"type": "view", "session": person, "item": "tea"},
        {"type": "view", "visitor": person["email"], "item": " "},
        {"id": person, "items": ["tea"]},
        {"time": person, "items": ["tea"]},
        person,
        person["email"],
    ]
    key = ShopKey()
    rejected = key.hide(take(events)).rejected
    assert len(rejected) == len(events)
    assert rejected[0].event.pop("customer") == key.customer(person["email"])
    assert b"private" not in msgspec.json.encode(rejected).lower()
    assert rejected[0].event == {"id": "1", "items": [{"id": "tea", "quantity": "two"}]}


def test_a_mended_click_joins_its_visitor():
    kept = refusal(as_json, {"type": "view", "visitor": "v9"}).event
    assert as_json([{**kept, "item": "tea"}]).batch.ids == [pseudonym("v9")]


def test_times_outside_the_kept_history_are_not_admitted():
    floor = NOW - 10 * DAY
    times = [floor - 1, floor, NOW + DAY, NOW + DAY + 1]
    events = [{**GOOD, "time": format_time(time)} for time in times]
    early = {"id": "1", "time": format_time(floor - 1), "visitor": "v", "item": "tea"}
    events += [{}, {**early, "type": "cancel"}, {**early, "type": "view"}]
    admitted = admit(as_json(events), NOW, {"bought": floor})
    assert [admitted.locate(row)[1] for row in range(len(admitted.batch))] == [1, 2, 5, 6]
    assert [one.position for one in admitted.rejected] == [0, 3, 4]
    assert "where the kept history starts" in admitted.rejected[0].reason
    assert "ahead of the clock" in admitted.rejected[1].reason


def random_event(rng):
    def any_id():
        return rng.choice(["a", "b", "7", 7, 2**70, "é"] * 6 + ["", " ", 10**300, None, 1.5, []])

    def line():
        quantity = rng.choice([None, 1, 2.5, 0, -1, 1e-9] * 3 + ["2", 1e30])
        return rng.choice([any_id(), {"id": any_id(), "quantity": quantity}])

    def time():
        return rng.choice(["2026-03-01", 1772359200, 1772359200123.0] * 3 + ["soon", -1e30, {}])

    fields = {
        "type": (0.5, lambda: rng.choice(["order", "refund", "cancel", "view", "cart", "other"])),
        "time": (0.5, time),
        "updated": (0.2, time),
        "items": (0.8, lambda: [line() for _ in range(rng.randrange(4))]),
        "item": (0.2, line),
        "id": (0.8, any_id),
        **dict.fromkeys(["refund_id", "session", "visitor"], (0.3, any_id)),
    }
    return {name: make() for name, (share, make) in fields.items() if rng.random() < share}


def damaged(rng, message):
    at = rng.randrange(len(message))
    patch = rng.choice([b"", b'"', b"{", b"]", b"\\", b"\0", b"\xc3", b"9", rng.randbytes(2)])
    return message[:at] + patch + message[at + rng.randrange(3) :]


@pytest.mark.parametrize("seed", range(3))
def test_fuzzed_messages_fare_in_a_batch_as_they_do_alone(seed):
    rng = random.Random(seed)
    messages = [encoded(random_event(rng)) for _ in range(3000)]
    messages = [damaged(rng, one) if rng.random() < 0.3 else one for one in messages]
    messages = [one for one in messages if one and not one.startswith(b"[")]
    events, rejected = [], []
    for position, message in enumerate(messages):
        alone = Intake(NOW)
        alone.add_json(message, "test", position, order_id=id_of_place("test", position, 0))
        parsed = alone.finish()
        assert len(parsed.batch) + len(parsed.rejected) == 1
        events += parsed.batch.to_events()
        rejected += parsed.rejected
    assert min(len(events), len(rejected)) > 500
    together = as_messages(messages)
    assert (together.batch.to_events(), together.rejected) == (events, rejected)
    assert msgspec.msgpack.encode(rejected)
    with_items = [event for event in events if event.get("items")]
    assert as_objects(with_items).batch.to_events() == with_items
