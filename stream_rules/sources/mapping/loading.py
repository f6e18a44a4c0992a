"""Mappings from TOML: a user's file, or a known export's in this package."""

import re
import tomllib
from collections.abc import Callable
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

from stream_rules.base.errors import BadInput
from stream_rules.sources.mapping.model import (
    EACH,
    LINE_ROLES,
    ORDERS,
    Check,
    Condition,
    Mapping,
    Schema,
    Source,
    one_of,
)

MAX_BYTES = 1 << 20

_SCALAR = (str, int, float)  # a bool is an int


def load_mapping(given: str | Path, schema: Schema = ORDERS) -> Mapping:
    """A known export by its name, or else a file. Never pass it what a request has sent."""
    if isinstance(given, str) and (known := known_mappings(schema).get(given.lower())):
        return known
    path = Path(given)
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadInput(
            f"the mapping {str(given)!r} is neither a file that can be read ({error.strerror}) "
            f"nor a known export: {', '.join(known_mappings(schema))}"
        ) from None
    if len(data) > MAX_BYTES:
        raise BadInput(f"{path}: a mapping may have at most {MAX_BYTES:,} bytes")
    try:
        return parse_mapping(data.decode("utf-8-sig"), path.stem, schema)
    except UnicodeError:
        raise BadInput(f"{path}: save the mapping as UTF-8") from None
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None


@cache
def known_mappings(schema: Schema = ORDERS) -> dict[str, Mapping]:
    """By name."""
    paths = sorted((Path(__file__).parent / schema.folder).glob("*.toml"))
    return {path.stem: parse_mapping(path.read_text("utf-8"), path.stem, schema) for path in paths}


def parse_mapping(text: str, name: str, schema: Schema = ORDERS) -> Mapping:
    try:
        table = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        line = re.search(r"line (\d+)", str(error))
        raise BadInput(
            f"{f'line {line[1]}' if line else 'its end'} is not TOML. Each key stands once, and "
            'text goes in straight quotes, as in item = "sku"'
        ) from None
    _check_keys(table, [*schema.roles, *schema.conditions, *_SETTINGS], "a mapping")
    for role in schema.required:
        if role not in table:
            below = [at for at in schema.conditions if role in _listed(table.get(at, {}))[0]]
            hint = f": move it above [{below[0]}]" if below else f', as in {role} = "sku"'
            raise BadInput(f"a mapping needs the field of `{role}`{hint}")
    mapping = Mapping(
        name,
        {role: _sources(role, table[role]) for role in schema.roles if role in table},
        {each: _condition(each, table[each]) for each in schema.conditions if each in table},
        **{key: read(key, table[key]) for key, read in _SETTINGS.items() if key in table},
    )
    used = {field for _, field in mapping.uses()}
    for field in (*mapping.optional, *mapping.order_fields):
        if not any(each == field or each.startswith(field + EACH) for each in used):
            raise BadInput(f"{field!r} is listed, but is not spelled as any field of the mapping")
    if schema is ORDERS:
        _check_levels(mapping)
    return mapping


def _check_keys(table: dict[str, Any], allowed: list[str], what: str) -> None:
    for key in table:
        if key not in allowed:
            close = get_close_matches(key.lower(), allowed, 1)
            hint = f"Is it `{close[0]}`?" if close else f"Its keys are {', '.join(allowed)}"
            raise BadInput(f"{what} has no key {key[:60]!r}. {hint}")


def _check_levels(mapping: Mapping) -> None:
    for use, name in mapping.uses():
        if EACH in name and use not in (*LINE_ROLES, "no_sale", "no_product"):
            raise BadInput(f"`{use}` is about a whole order, so {name!r} cannot have {EACH}")
    if EACH not in mapping.fields_of("item")[0] and not mapping.split:
        if "order" not in mapping.roles:
            raise BadInput(f"a mapping needs the field of `order`, or a list of items: skus{EACH}")
        if "updated" in mapping.roles:
            raise BadInput(
                "`updated` makes each record a whole order, so `item` must be in a list, as in "
                f"lines{EACH}.sku"
            )
    if "clock" in mapping.roles and "time" not in mapping.roles:
        raise BadInput("`clock` is the time of day, so `time` must name the date's field")


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) and value else [value]


def _sources(role: str, value: Any) -> tuple[Source, ...]:
    def source(each: Any) -> Source:
        if not isinstance(each, dict):
            return Source((_text(role, each),))
        _check_keys(each, ["field", "join", "pattern", "note"], f"`{role}`")
        if ("field" in each) == ("join" in each):
            raise BadInput(f"`{role}` needs either `field` or `join`")
        fields = _texts(role, each["join"]) if "join" in each else (_text(role, each["field"]),)
        pattern = _pattern(role, each["pattern"]) if "pattern" in each else None
        if pattern and not re.compile(pattern).groups:
            raise BadInput(f"the pattern of `{role}` needs brackets around the part to keep")
        return Source(fields, pattern, _text(role, each["note"]) if "note" in each else None)

    return tuple(map(source, _listed(value)))


def _condition(name: str, value: Any) -> Condition:
    if not isinstance(value, dict):
        raise BadInput(f'`{name}` must be a table: [{name}], then lines such as status = ["void"]')
    return tuple(_checks(name, field, wanted) for field, wanted in value.items())


def _checks(name: str, field: str, wanted: Any) -> tuple[Check, ...]:
    place = f"{name}.{field}"
    if not isinstance(wanted, dict):
        return (Check(field, _values(place, wanted)),)
    if not wanted.keys() & {"is", "not", "matches"}:
        raise BadInput(
            f"`{place}` needs `is`, `not` or `matches`. A path goes in quotes, as in "
            '"payment.state" = "failed"'
        )
    _check_keys(wanted, ["is", "not", "matches", "and"], f"`{place}`")
    checks = [
        Check(field, _values(place, wanted[key]), key == "not")
        for key in ("is", "not")
        if key in wanted
    ]
    if "matches" in wanted:
        checks.append(Check(field, _pattern(place, wanted["matches"])))
    for others in _condition(place + ".and", wanted.get("and", {})):
        checks += others
    return tuple(checks)


def _values(place: str, wanted: Any) -> str:
    if not all(isinstance(each, _SCALAR) for each in _listed(wanted)):
        raise BadInput(f"`{place}` must be a text, a number, true or false, or a list of these")
    return one_of(_listed(wanted))


def _pattern(place: str, value: Any) -> str:
    try:
        re.compile(pattern := _text(place, value))
    except (re.error, RecursionError, OverflowError):
        raise BadInput(f"the pattern of `{place}` is not a regular expression") from None
    if re.search(r"(?<!\\)(\\\\)*(\(\?<?[=!]|\\[1-9Z])", pattern):  # polars has none of these
        raise BadInput(f"the pattern of `{place}` cannot look around or refer back to a group")
    return pattern


def _text(key: str, value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise BadInput(f"`{key}` must be a text in quotes, not blank")
    return value


def _texts(key: str, value: Any) -> tuple[str, ...]:
    return tuple(_text(key, each) for each in _listed(value))


def _sets_of_columns(key: str, value: Any) -> tuple[tuple[str, ...], ...]:
    sets = value if all(isinstance(each, list) for each in _listed(value)) else [value]
    return tuple(_texts(key, each) for each in sets if each)


def _flag(key: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise BadInput(f"`{key}` must be true or false")
    return value


def _date_order(key: str, value: Any) -> Any:
    if value not in ("day-first", "month-first"):
        raise BadInput(f'`{key}` must be "day-first" or "month-first"')
    return value


def _split(key: str, value: Any) -> tuple[str, str]:
    if not isinstance(value, dict) or value.keys() != {"field", "pattern"}:
        raise BadInput(f'`{key}` must be like {{ field = "Products", pattern = "[^|]+" }}')
    return _text(key, value["field"]), _pattern(key, value["pattern"])


_SETTINGS: dict[str, Callable[[str, Any], Any]] = {
    "title": _text,
    "recognise": _sets_of_columns,
    "optional": _texts,
    "date_order": _date_order,
    "group_by": _text,
    "fill_down": _flag,
    "order_fields": _texts,
    "split": _split,
    "final_cancels": _flag,
    "minor_units": _flag,
    "guests": _values,
}
