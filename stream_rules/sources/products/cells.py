"""A table's cells as the values of a mapping's roles. What cannot be read stays text."""

import html
import re
from dataclasses import replace
from datetime import date
from typing import Any

import polars as pl

from stream_rules.base.numbers import parse_money
from stream_rules.events.currencies import currency_code, currency_in, minor_units
from stream_rules.events.names import key
from stream_rules.sources.files.formats.grid import LIST_SEPARATOR
from stream_rules.sources.mapping.columns import MappedColumns
from stream_rules.sources.mapping.model import Mapping
from stream_rules.sources.products.layout import LIST_ROLES, ON_BACKORDER, SOLD_OUT

Row = dict[str, Any]

_IDS = ("id", "parent", "product_id", "post_id", "slug", "handle", "cart_id")
_NUMBERS = ("price", "sale_price", "stock")
_NO_VALUE = r"(?i)^(?:#?n/?a|null|none|nan|variable|-+|\\N)$"
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?")
_DAY = r"(\d{4}-\d\d-\d\d)"
_STOCK_WORDS = {
    **dict.fromkeys(("instock", "available", "unlimited", "yes", "y", "true", *ON_BACKORDER), True),
    **dict.fromkeys(SOLD_OUT, False),
    "notstocked": 0,
    "parent": None,  # a WooCommerce variation that draws on its product's stock
}


def role_table(table: pl.DataFrame, mapping: Mapping) -> pl.DataFrame:
    """A column for each role and condition that the table has. A list role has `aliases.0` on."""
    columns = MappedColumns(mapping, table.columns)
    cells: dict[str, pl.Expr | None] = {}
    for role in mapping.roles:
        if role not in LIST_ROLES:
            cells[role] = columns.text(role)
            continue
        for place, source in enumerate(columns.sources(role)):
            alone = replace(mapping, roles={role: (source,)})
            cells[f"{role}.{place}"] = MappedColumns(alone, table.columns).text(role)
    for name, condition in mapping.conditions.items():
        cells[name] = holds = columns.holds(name)
        if holds is not None and mapping.recognise:  # blanks that do not meet it say nothing
            said = (columns.cell(checks[0].field).is_not_null() for checks in condition)
            cells[name] = pl.when(pl.any_horizontal(holds, *said)).then(holds)
    # Exports put an apostrophe before what a spreadsheet would take for a number or a formula.
    texts = table.select(
        pl.nth(place).str.replace(r"^'([\d=+@-])", "$1").alias(str(place))
        for place in range(table.width)
    )
    roles = texts.select(**{name: cell for name, cell in cells.items() if cell is not None})
    in_minor_units: list[str] = [
        role
        for role in ("price", "sale_price")
        if role in roles.columns and mapping.is_in_minor_units(role, roles[role].head(100))
    ]
    return _with_numbers(_with_currency(_with_plain_ids(roles)), in_minor_units)


def rows_of(roles: pl.DataFrame, today: date) -> list[Row]:
    """Without the blanks, and with prices, stock, flags and lists as a product has them."""
    lists = {
        role: pl.concat_list(names).list.drop_nulls()
        for role in LIST_ROLES
        if (names := [name for name in roles.columns if name.startswith(f"{role}.")])
    }
    roles = roles.select(pl.exclude(r"^.*\..*$"), **lists)
    rows = [
        {name: value for name, value in row.items() if value not in (None, [])}
        for row in roles.iter_rows(named=True)
    ]
    for row in rows:
        _read_sale(row, today.isoformat())
        _read_stock(row)
        _read_texts(row)
    if "location" in roles.columns:
        _add_up_locations(rows)
    return rows


def _with_plain_ids(roles: pl.DataFrame) -> pl.DataFrame:
    """Ids that a data frame saved as `40.0` are whole numbers, and a parent of 0 or NA is none."""
    names = [name for name in roles.columns if name in _IDS or name.startswith("aliases.")]
    roles = roles.with_columns(
        roles[name].str.strip_suffix(".0")
        for name in names
        if roles[name].str.contains(r"^\d+\.0$").all()
    )
    ids = pl.col("id").implode() if "id" in names else pl.lit([], pl.List(pl.String))
    return roles.with_columns(
        pl.when(~(cell.str.contains(_NO_VALUE) | (cell == "0")) | cell.is_in(ids)).then(cell)
        for cell in (pl.col(name) for name in names if name not in ("id", "handle"))
    )


def _with_currency(roles: pl.DataFrame) -> pl.DataFrame:
    """As a code. Where no column has it, that of a price such as `12.00 EUR` or `€12`."""
    for name, read in (("currency", currency_code), ("price", currency_in)):
        if name in roles.columns:
            codes = {text: read(text) or None for text in roles[name].unique()}
            return roles.with_columns(
                currency=pl.Series(map(codes.get, roles[name]), dtype=pl.String)
            )
    return roles


def _with_numbers(roles: pl.DataFrame, in_minor_units: list[str]) -> pl.DataFrame:
    """Prices and stock in plain digits. Read together, one tells the other's decimal mark."""
    optional = [name for name in (*_NUMBERS, "image", "url") if name in roles.columns]
    roles = roles.with_columns(
        pl.when(~pl.col(name).str.contains(_NO_VALUE)).then(name) for name in optional
    )
    names = [name for name in _NUMBERS if name in roles.columns]
    if not names:
        return roles
    texts = pl.concat(roles[name] for name in names)
    currencies = roles["currency"].unique() if "currency" in roles.columns else None
    numbers = parse_money(*(roles[name] for name in names), currencies=currencies)
    for name in in_minor_units:
        codes = roles.get_column("currency", default=pl.Series([None]))
        numbers.reshape(len(names), -1)[names.index(name)] /= list(map(minor_units, codes))
    plain = pl.Series(numbers, nan_to_null=True).cast(pl.String)
    plain = plain.zip_with(plain.is_not_null(), texts)
    return roles.with_columns(
        plain.slice(place * len(roles), len(roles)).alias(name) for place, name in enumerate(names)
    )


def _read_sale(row: Row, today: str) -> None:
    """A sale price holds on its days. Where those cannot be read, `unread_sale` is set."""
    sale, usual = _number(row.get("sale_price")), _number(row.get("price"))
    if not sale or (usual is not None and sale >= usual):  # 0 is how many tables say "no sale"
        return
    # One cell may hold both days, as in a Google feed.
    starts, ends = (re.findall(_DAY, row.get(end, today)) for end in ("sale_starts", "sale_ends"))
    if not (starts and ends):
        row["unread_sale"] = True
    elif starts[0] <= today <= ends[-1]:
        row["price"] = sale


def _read_stock(row: Row) -> None:
    if "stock" in row:
        count = _number(row["stock"])
        row["stock"] = _STOCK_WORDS.get(key(row["stock"]), row["stock"]) if count is None else count
    if row.get("sold_out"):
        row["stock"] = False
    if "backorder" in row:
        row["backorder"] = row["backorder"] or None
    if "unpublished" in row:
        row["published"] = not row["unpublished"]


def _read_texts(row: Row) -> None:
    if "post_id" in row:  # WordPress keeps names as HTML
        for name in row.keys() & {"name", "categories", "image"}:
            text = row[name].replace("\\,", ",")
            row[name] = text if name == "image" else html.unescape(text)
    levels = row.pop("categories", "").replace(LIST_SEPARATOR, ">").split(">")
    if path := row.get("levels") or [*filter(None, map(str.strip, levels))]:
        row["categories"] = path
    if "alias_list" in row:
        listed = re.split(r"(?<!\\)\|", row["alias_list"].replace(LIST_SEPARATOR, "|"))
        row["aliases"] = [*row.get("aliases", ()), *(one.replace("\\|", "|") for one in listed)]


def _add_up_locations(rows: list[Row]) -> None:
    """An item with a row for each location is in stock if any of them has it."""
    by_item: dict[object, list[Row]] = {}
    for row in rows:
        if isinstance(row.get("stock"), int | float):
            item = row.get("id"), row.get("handle"), *row.get("options", ())
            by_item.setdefault(item, []).append(row)
    for same in (same for same in by_item.values() if len(same) > 1):
        counts = {row.get("location"): max(row["stock"], 0) for row in same}
        total = sum(counts.values())
        for row in same:
            row["stock"] = total


def _number(text: str | None) -> float | None:
    return float(text) if text and _PLAIN_NUMBER.fullmatch(text) else None
