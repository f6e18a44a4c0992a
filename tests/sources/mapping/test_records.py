"""Foreign records into events."""

import json
import random
import tracemalloc
from datetime import UTC, datetime
from decimal import Decimal

import jsonpath
import pytest

from stream_rules.base.errors import BadInput
from stream_rules.base.times import parse_time
from stream_rules.events.intake import Intake
from stream_rules.sources.mapping.loading import load_mapping, parse_mapping
from stream_rules.sources.mapping.paths import ABSENT, FieldPath
from stream_rules.sources.mapping.records import (
    NO_SALE,
    add_messages,
    add_records,
    check_reads_records,
)
from tests.sources.files.reading import folded, read_paths

NOW = parse_time("2026-06-01")
TIME = "2026-03-01T10:00:00Z"
NESTED = """
order = "sale.no"
time = "sale.at"
item = ["sale.lines[*].product.sku", "sale.lines[*].product.title"]
name = "sale.lines[*].product.title"
quantity = "sale.lines[*].n"

[cancelled]
state = ["void", "cancelled"]

[no_sale]
state = "quote"
"sale.lines[*].removed" = true
"""


def line(sku, n=1, removed=False):
    return {"product": {"sku": sku, "title": f"A {sku}"}, "n": n, "removed": removed}


def sale(no, *lines, state="paid", at=TIME):
    lines = [line(each) if isinstance(each, str) else each for each in lines]
    return {
        "state": state,
        "email": "ann@example.com",
        "sale": {"no": no, "at": at, "lines": lines},
    }


def fed(text, *records, times=None):
    intake = Intake(NOW)
    messages = [each if isinstance(each, bytes) else json.dumps(each).encode() for each in records]
    mapping = parse_mapping(text, "shop")
    passed_over = add_messages(intake, mapping, messages, "log", range(len(records)), times)
    return intake.finish(), passed_over


def baskets(text, *records):
    parsed, _ = fed(text, *records)
    assert not parsed.rejected
    return folded(parsed.batch)


def test_a_nested_record_is_the_event_that_it_stands_for():
    parsed, _ = fed(NESTED, sale(7, line("tea", "2"), line("mug", 1.5)))
    items = [{"id": "tea", "name": "A tea", "quantity": 2}]
    items += [{"id": "mug", "name": "A mug", "quantity": 1.5}]
    assert parsed.batch.to_events() == [{"type": "order", "id": "7", "time": TIME, "items": items}]


def test_a_status_matches_however_its_accent_is_written():
    mapping = NESTED.replace('"void"', '"annul\u00e9"')
    assert baskets(mapping, sale(1, "tea"), sale(2, "mug", state="annule\u0301")) == ["tea"]


def test_statuses_and_flags_leave_out_lines_and_orders():
    parsed, passed_over = fed(
        NESTED,
        sale(1, "tea", line("mug", removed=True)),
        sale(2, "tea", state="Quote"),
        sale(3, "jam"),
        {"state": "VOID", "sale": {"no": 3, "at": None}},
    )
    assert (folded(parsed.batch), parsed.rejected, passed_over) == (["tea"], [], [NO_SALE])


def test_a_snapshot_follows_its_status_both_ways():
    text = 'updated = "seen"\n' + NESTED
    versions = [
        sale(1, "tea", "mug") | {"seen": "2026-03-01"},
        sale(1, "tea", state="void") | {"seen": "2026-03-02"},
        sale(1, "tea") | {"seen": "2026-03-03"},
    ]
    assert [baskets(text, *versions[:end]) for end in (1, 2, 3)] == [["mug+tea"], [], ["tea"]]


def test_the_first_field_that_is_not_blank_is_taken():
    nameless = {"product": {"title": "jam"}, "n": 1, "removed": None}
    assert baskets(NESTED, sale(1, line(""), nameless, line(0))) == ["0+A+jam"]


def test_flat_rows_join_their_order():
    text = """order = { join = ["Till No", "receipt.no"] }
    item = { field = "label", pattern = '^\\[(\\w+)\\]' }"""
    rows = [
        {"Till No": till, "receipt.no": 1.0, "label": f"[{sku}] thing"}
        for till, sku in [(1, "tea"), (1, "mug"), ("a|b", "jam")]
    ]
    assert fed(text, *rows)[0].batch.ids == ["1|1", "1|1", "a\\|b|1"]
    assert baskets(text, *rows) == ["jam", "mug+tea"]


def test_lists_within_lists_and_filters():
    text = """order = "tags[?@.key == 'no'].value"
    item = "parcels[*].skus[*]"
    no_sale = { "parcels[*].state" = { not = "sent" } }"""
    parcels = [{"state": "sent", "skus": ["tea", 5]}, {"state": "lost", "skus": ["mug"]}]
    record = {"tags": [{"key": "x", "value": 1}, {"key": "no", "value": 9}], "parcels": parcels}
    parsed, _ = fed(text, record)
    assert (parsed.batch.ids, folded(parsed.batch)) == (["9"], ["5+tea"])


def test_orders_with_no_id_get_their_place_in_the_log():
    both = [{"skus": ["tea"]}, {"skus": ["tea"]}]
    parsed, _ = fed('item = "skus[*]"', both, both[0], times=[NOW, NOW])
    assert parsed.batch.ids == [f"log/0@{NOW}/0", f"log/0@{NOW}/1", f"log/1@{NOW}/0"]


def test_decoded_records_may_hold_dates_and_decimals():
    intake, when = Intake(NOW), datetime(2026, 3, 1, 10, tzinfo=UTC)
    record = sale(Decimal(12), line("tea", Decimal("2.50")), at=when)
    add_records(intake, parse_mapping(NESTED, "shop"), [record], "log", [0])
    (event,) = intake.finish().batch.to_events()
    assert (event["id"], event["time"], event["items"][0]["quantity"]) == ("12", TIME, 2.5)


@pytest.mark.parametrize(
    ("record", "told"),
    [
        (
            {"state": "paid", "sale": {"number": 2, "at": TIME, "lines": []}},
            "it has no field `sale.no`, which the mapping 'shop' names for `order`. There it has "
            "number, at, lines",
        ),
        ({"sale": sale(2, "tea")["sale"]}, "order 2: it has no field `state`"),
        (sale(2, {"product": {"code": "tea"}}), "order 2: it has no field `sale.lines[*]."),
        ({"state": "", "sale": {"no": 2, "at": TIME}}, "order 2: it has no field `sale.lines`"),
        (sale(2) | {"sale": {"no": 2, "at": TIME, "lines": "tea"}}, "`sale.lines` must be a list"),
        (sale(None, "tea"), "`sale.no` is blank"),
        (sale(1.23457e17, "tea"), "`sale.no` must be text"),
        (sale("(not set)", "tea"), "`sale.no` is blank"),
        (sale(2, line("tea", "two")), "order 2: `sale.lines[*].n` must be a number from"),
        (sale(2, line("tea", "nan")), "order 2: `sale.lines[*].n` must be a number from"),
        (sale(2, line(["tea"])), "must be text of at most 256 characters"),
        (sale(2, "tea", at="14/03/2026"), "order 2: `sale.at` must be a time"),
        (sale(2, *["tea"] * 10_001), "order 2: it has more than 10,000 lines"),
        ("tea", "a record must be a JSON object"),
        (b'{"sale": ', "the JSON is cut short"),
    ],
)
def test_a_record_that_does_not_fit_is_rejected_alone(record, told):
    parsed, _ = fed(NESTED, sale(1, "tea"), record, sale(3, "mug"))
    (rejection,) = parsed.rejected
    assert (rejection.position, parsed.batch.ids) == (1, ["1", "3"])
    assert told in rejection.reason
    assert "example.com" not in repr(rejection)


def test_dates_in_other_spellings():
    text = 'item = "skus[*]"\ntime = "day"\nclock = "hour"\ndate_order = "day-first"'
    parsed, _ = fed(text, {"skus": ["tea"], "day": "1/3/26", "hour": "10:00 AM"})
    assert parsed.batch.times.tolist() == [parse_time(TIME)]


def test_a_mapping_that_fits_only_tables_is_refused():
    with pytest.raises(BadInput, match="reads the rows of a file"):
        check_reads_records(load_mapping("square"))
    with pytest.raises(BadInput, match="`name` is in another list"):
        check_reads_records(parse_mapping('item = "a[*].sku"\nname = "b[*].name"', "shop"))


def test_messages_that_hold_no_record():
    parsed, _ = fed(NESTED, [], b"{", times=[NOW, NOW])
    assert (len(parsed.batch), [each.position for each in parsed.rejected]) == (0, [1])


def test_tags_and_amounts():
    text = """item = "lines[*].sku"\namount = "lines[*].sum"\nno_sale.tags.matches = 'test'"""
    lines = [{"sku": sku, "sum": amount} for sku, amount in [("a", 0), ("b", -1), ("c", "($4)")]]
    assert baskets(text, *({"tags": ["vip", tag], "lines": lines} for tag in ("x", "test"))) == [
        "a"
    ]


@pytest.mark.parametrize("depth", [500, 900, 950, 990])
def test_a_deep_record_stops_no_other(depth):
    text = 'order = "no"\nitem = "$..sku"\nno_sale.state = "void"'
    deep = b'{"no": 1, "state": %b}' % (b"[" * depth + b"]" * depth)
    parsed, _ = fed(text, deep, {"no": 2, "state": "", "sku": "tea"})
    assert (parsed.batch.ids, len(parsed.rejected)) == (["2"], 1)


def test_memory_follows_one_message_and_not_the_batch():
    def peak(messages):
        tracemalloc.start()
        fed('item = "skus[*]"', *[b'{"skus": ["tea"], "x": [%b{}]}' % (b"{}," * 30_000)] * messages)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(20) < 3 * peak(1)


def test_a_field_may_be_optional():
    record = {"sale": sale(2, "tea")["sale"]}
    assert baskets('optional = ["state"]\n' + NESTED, record) == ["tea"]


def test_plain_paths_find_what_the_library_finds():
    rng = random.Random(1)

    def value(depth):
        kind = rng.randrange(5 if depth else 3)
        if kind == 3:
            return [value(depth - 1) for _ in range(rng.randrange(3))]
        if kind == 4:
            return {key: value(depth - 1) for key in rng.sample(["a", "b", "c d"], 2)}
        return [None, 7, "text"][kind]

    records, found = [{"a": value(3), "b": value(3)} for _ in range(300)], 0
    for _ in range(60):
        steps = rng.choices([".a", ".b", "['c d']", "[0]", "[-1]"], k=rng.randrange(3))
        path = rng.choice("ab") + "".join(steps)
        query = jsonpath.compile("$." + path)
        expected = [next(iter(query.findall(record)), None) for record in records]
        assert [None if at is ABSENT else at for at in FieldPath(path).values(records)] == expected
        found += sum(at is not None for at in expected)
    assert found > 1000


def test_a_batch_gives_what_its_records_give_one_by_one():
    rng = random.Random(2)

    def odd(usual):
        return usual if rng.random() < 0.95 else rng.choice([None, "", 0, True, 1.5, [], {}, "x"])

    def record(no):
        lines = [line(odd("tea"), odd(2), odd(False)) for _ in range(rng.randrange(4))]
        state = odd(rng.choice(["paid", "paid", "void", "quote"]))
        return sale(odd(no), *map(odd, lines), state=state, at=odd(TIME))

    def result(parsed):
        events = parsed.batch.to_events()
        lines = [[(at["id"], at["quantity"]) for at in each.pop("items", ())] for each in events]
        return list(zip(events, lines, strict=True)), [each.reason for each in parsed.rejected]

    records = list(map(record, range(600)))
    alone = [result(fed(NESTED, each)[0]) for each in records]
    events, reasons = result(fed(NESTED, *records)[0])
    assert events == [event for each in alone for event in each[0]]
    assert reasons == [reason for each in alone for reason in each[1]]
    assert len(events) > 200 and len(reasons) > 30


@pytest.mark.parametrize(
    ("settings", "rows", "column", "expected"),
    [
        (
            'price = "p"\ncurrency = "c"\ndiscount_percent = "off"\nminor_units = true',
            [{"p": 500, "c": code, "off": 10} for code in ("usd", "JPY", "KWD")],
            "prices",
            [4.5, 450, 0.45],
        ),
        ('price = "price_cents"', [{"price_cents": 450}], "prices", [4.5]),
        ('price = "unit_amount"\nminor_units = false', [{"unit_amount": 450}], "prices", [450]),
        ('price = "p"', [{"p": "4,50 €"}, {"p": "£3"}], "currencies", ["EUR", "GBP"]),
        (
            'customer = "who"\nguests = [9999, "till"]',
            [{"who": who} for who in (9999, "9999.0", "Till", 99990)],
            "customers",
            ["", "", "", "99990"],
        ),
    ],
)
def test_records_and_a_table_agree(settings, rows, column, expected, tmp_path):
    text = f'order = "no"\nitem = "sku"\n{settings}'
    rows = [{"no": at, "sku": "tea", **row} for at, row in enumerate(rows)]
    (mapping := tmp_path / "shop.toml").write_text(text)
    (tmp_path / "rows.json").write_text(json.dumps(rows))
    from_table = read_paths(tmp_path / "rows.json", mapping=str(mapping)).parsed
    for parsed in (fed(text, *rows)[0], from_table):
        assert list(getattr(parsed.batch, column)) == expected
