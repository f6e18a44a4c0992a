"""Products from a table of text, such as a shop's export."""

import re
from collections.abc import Mapping
from typing import Any

import polars as pl

from stream_rules.base.errors import BadInput
from stream_rules.catalog.edits import ProductEdits, put_products

# Headers in lower case, without spaces or punctuation. The earlier spelling wins.
_HEADERS = {
    "id": "item itemid id sku variantsku variantid productid stockcode productcode code product",
    "name": "name title itemname productname producttitle description",
    "image": "image imageurl imagelink imagesrc picture photo thumbnail",
    "url": "url link producturl permalink",
    "price": "price variantprice unitprice regularprice",
    "stock": "stock stockquantity inventory inventoryquantity variantinventoryqty quantity qty "
    "instock available availability stockstatus",
    "parent": "parent parentid parentsku parentproduct itemgroupid",
    "categories": "categories category productcategory producttype",
}
_LEVEL_HEADER = re.compile(r"(?:category|level|categorylevel|itemcategory)(\d{1,2})")
_NAMED_LEVELS = ("department", "aisle", "category", "subcategory")
_STOCK_WORDS = {
    **dict.fromkeys(("instock", "yes", "y", "true", "preorder", "backorder", "onbackorder"), True),
    **dict.fromkeys(("outofstock", "soldout", "no", "n", "false", "discontinued"), False),
}
_PRICE = re.compile(r"(?:[A-Z]{3}|[$£€¥₹])?\s*([\d.,]+)\s*(?:[A-Z]{3}|[$£€¥₹])?")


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
    return put_products(map(_product, frame.select(**cells).iter_rows(named=True)))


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
    if "price" in row and (match := _PRICE.fullmatch(row["price"])):
        row["price"] = _amount(match[1])
    if "stock" in row:
        row["stock"] = _STOCK_WORDS.get(_plain(row["stock"]), row["stock"])
    return row


def _amount(digits: str) -> str:
    """`1,299.50` and `1.299,50` both become `1299.50`."""
    if re.search(r",\d{1,2}$", digits):
        return digits.replace(".", "").replace(",", ".")
    return re.sub(r",(?=\d{3})", "", digits)
