"""How JSON is split, and that what is past a limit is refused in little memory."""

import json
import tracemalloc

import pytest

from stream_rules.events.intake import Intake
from stream_rules.events.messages import TooManyEvents, split
from stream_rules.events.platforms import add_payload
from stream_rules.web.access import Refusal
from stream_rules.web.routes.events import split_body

MANY = b"{}," * 2_000_000 + b"{}"
SHOPIFY_ORDER = b'{"id": 1, "created_at": "2026-03-01", "line_items": [%b{}]}'


def posted(intake, body):
    try:
        for message in split_body(body):
            intake.add_json(message, "test", 0)
    except Refusal as refusal:
        intake.reject_unread(body, "test", 0, refusal.detail)


def consumed(intake, message):
    intake.add_messages([message], "test", [0], [0], len(message))


def hooked(platform):
    return lambda intake, body: add_payload(intake, platform, body, "test", 0)


@pytest.mark.parametrize(
    ("take", "message", "reason"),
    [
        (posted, b"[%b]" % MANY, "100,000 events"),
        (posted, MANY.replace(b",", b"\n"), "100,000 events"),
        (posted, b'{"items": [%b]}' % MANY, "1,000,000 commas"),
        (posted, b'[{"other": [%b]}]' % MANY, "1,000,000 commas"),
        (consumed, b"[%b]" % MANY, "100,000 events"),
        (consumed, b'{"items": [%b"a"]}' % (b'"ab",' * 1_100_000), "1,000,000 commas"),
        (hooked("segment"), b'{"batch": [%b]}' % MANY, "1,000,000 commas"),
        (hooked("ga4"), b'{"events": [%b1]}' % (b"1," * 500_000), "10,000 events"),
        (
            hooked("shopify"),
            SHOPIFY_ORDER % (b'{"sku": "a"},' * 50_000),
            "`line_items` must be a list of at most 10,000",
        ),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_refusing_takes_little_memory(take, message, reason):
    intake = Intake(0)
    tracemalloc.start()
    try:
        take(intake, message)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    (rejection,) = intake.finish().rejected
    assert reason in rejection.reason
    assert peak < 25 << 20


@pytest.mark.parametrize(
    "element", [0, None, 1.5, 10**30, "a,b,c,d", [1, 2, 3, 4], {"a": 1, "b": 2}]
)
def test_an_array_may_reach_its_limit_and_not_pass_it(element):
    for length in range(4):
        assert len(split(json.dumps([element] * length).encode(), 3)) == length
    for length in (4, 5):
        with pytest.raises(TooManyEvents):
            split(json.dumps([element] * length).encode(), 3)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (b' [1, {"a": 2}] ', [b"1", b'{"a": 2}']),
        (b'\xef\xbb\xbf{"a": 1}\r\n\r\noops\n', [b'{"a": 1}', b"oops"]),
        (b'["a"]\n["b"]', [b'["a"]', b'["b"]']),
        (b'{"a":\n 1}', [b'{"a":\n 1}']),
        (b'{\n"a":\n{"id": 1}', [b'{\n"a":\n{"id": 1}']),
        (b'[{"id": 1},\n{"id": 2}', [b'[{"id": 1},\n{"id": 2}']),
    ],
)
def test_arrays_and_lines_are_split_and_broken_documents_stay_whole(text, values):
    assert split(text, 10) == list(filter(None, split(text))) == values
