"""Products from a table of text, such as a shop's export."""

import re
from collections.abc import Mapping
from typing import Any

import polars as pl

from stream_rules.base.errors import BadInput
from stream_rules.base.numbers import parse_numbers
from stream_rules.catalog.edits import ProductEdits, put_products

_AVAILABILITY = "instock available availability stockstatus"
# Headers in lower case, without spaces or punctuation. The earlier spelling wins.
_HEADERS = {
    "id": "item itemid id sku variantsku variantid productid stockcode productcode code product",
    "name": "name title itemname productname producttitle description",
    "image": "image images imageurl imagelink imagesrc picture photo thumbnail",
    "url": "url link producturl permalink",
    "price": "price variantprice unitprice regularprice",
    "stock": "stock stockquantity inventory inventoryquantity variantinventoryqty quantity qty "
    + _AVAILABILITY,
    "parent": "parent parentid parentsku parentproduct itemgroupid",
    "categories": "categories category productcategory producttype",
}
_LEVEL_HEADER = re.compile(r"(?:category|level|categorylevel|itemcategory)(\d{1,2})")
_NAMED_LEVELS = ("department", "aisle", "category", "subcategory")
_STOCK_WORDS = {
    **dict.fromkeys(("instock", "yes", "y", "true", "preorder", "backorder", "onbackorder"), True),
    **dict.fromkeys(("outofstock", "soldout", "no", "n", "false", "discontinued"), False),
}
_CURRENCY = r"^(?:[A-Z]{3}|\p{Sc})\s*|\s*(?:[A-Z]{3}|\p{Sc})$"


def put_sheet(frame: pl.DataFrame, columns: Mapping[str, str] | None = None) -> ProductEdits:
    """Add or change a product per row. An empty cell leaves its field as it is.

    `columns` names the column of a field, such as `{"id": "Article"}`, where the usual
    spellings do not find it.
    """
    headers = {_plain(header): header for header in reversed(frame.columns)}
    found = {
        name: header
        for name, spellings in _HEADERS.items()
        for spelling in reversed(spellings.split())
        if (header := headers.get(spelling))
    }
    for name, header in (columns or {}).items():
        if name not in _HEADERS or header not in frame.columns:
            raise BadInput(
                f"cannot read {name!r} from {header!r}: the fields are {', '.join(_HEADERS)}, "
                f"and the columns are {', '.join(frame.columns)}"
            )
        found[name] = header
    if "id" not in found:
        raise BadInput(
            "the catalogue has no column of item ids (such as id, item or sku) among: "
            + ", ".join(frame.columns)[:300]
        )
    levels = [] if "categories" in (columns or {}) else _level_headers(headers)
    cells = {name: _text(header) for name, header in found.items()}
    if levels:
        cells["categories"] = pl.concat_list(map(_text, levels)).list.drop_nulls()
    if "stock" in found and "stock" not in (columns or {}):  # blank where stock is not counted
        words = [headers[name] for name in _AVAILABILITY.split() if name in headers]
        cells["stock"] = pl.coalesce(cells["stock"], *map(_text, words))
    if {"handle", "variantsku"} <= headers.keys() and "parent" not in found:
        frame = frame.filter(_shopify_products(headers, cells))
    elif {"regularprice", "sku"} <= headers.keys():
        _read_woocommerce(headers, cells)
    table = _with_numbers(frame.select(**cells))
    return put_products(map(_product, table.iter_rows(named=True)))


def _shopify_products(headers: Mapping[str, str], cells: dict[str, pl.Expr]) -> pl.Expr:
    """Rows with one handle are a product's variants, or its further images, which are dropped."""
    handle = _text(headers["handle"])
    cells["parent"] = pl.when(cells["id"].count().over(handle) > 1).then(handle)
    return cells["id"].is_not_null() | handle.is_first_distinct()


def _read_woocommerce(headers: Mapping[str, str], cells: dict[str, pl.Expr]) -> None:
    """A parent is `id:12` or a SKU, and of a list of images or categories the first is taken."""
    if "parent" in cells:
        skus = _text(headers["sku"])
        is_key = skus.is_not_null() & skus.is_first_distinct()
        parents = cells["parent"].replace(skus.filter(is_key), cells["id"].filter(is_key))
        cells["parent"] = parents.str.strip_prefix("id:")
    for name, plain in (("image", "images"), ("categories", "categories")):
        if plain in headers:
            first = _text(headers[plain]).str.extract(r"^((?:\\,|[^,])*)")
            cells[name] = first.str.replace_all("\\,", ",", literal=True)


def _with_numbers(table: pl.DataFrame) -> pl.DataFrame:
    """Prices and stock in plain digits. Read together, one tells the other's decimal mark."""
    names = [name for name in ("price", "stock") if name in table.columns]
    if not names:
        return table
    texts = pl.concat(table[name] for name in names)
    numbers = parse_numbers(texts.fill_null("").str.replace_all(_CURRENCY, ""))
    plain = pl.Series(numbers, nan_to_null=True).cast(pl.String)
    plain = plain.zip_with(plain.is_not_null(), texts)
    return table.with_columns(
        plain.slice(place * len(table), len(table)).alias(name) for place, name in enumerate(names)
    )


def _plain(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())


def _text(header: str) -> pl.Expr:
    return (
        pl.selectors.by_name(header).as_expr().cast(pl.String).str.strip_chars().replace("", None)
    )


def _level_headers(headers: Mapping[str, str]) -> list[str]:
    """The columns that each hold one category level, from broad to narrow."""
    numbered = {
        int(match[1]): header
        for plain, header in headers.items()
        if (match := _LEVEL_HEADER.fullmatch(plain))
    }
    if numbered:
        top = headers.get("category") or headers.get("itemcategory")
        numbered = {1: top, **numbered} if top else numbered
        return [numbered[level] for level in sorted(numbered)]
    named = [headers[name] for name in _NAMED_LEVELS if name in headers]
    return [] if named == [headers.get("category")] else named


def _product(cells: dict[str, Any]) -> dict[str, Any]:
    """What cannot be read stays text, for `put_products` to reject."""
    row = {name: value for name, value in cells.items() if value}
    if isinstance(path := row.get("categories"), str):
        row["categories"] = [level.strip() for level in path.split(">") if level.strip()]
    if "stock" in row:
        row["stock"] = _STOCK_WORDS.get(_plain(row["stock"]), row["stock"])
    return row
