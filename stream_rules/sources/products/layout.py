"""Which mapping a table of products is read by: the user's, a known export's, or a guess."""

import re
from collections import abc
from dataclasses import replace

import polars as pl

from stream_rules.base.errors import BadInput
from stream_rules.catalog.entries import PRODUCT_FIELDS
from stream_rules.events.names import ITEM, key
from stream_rules.sources.mapping.columns import MappedColumns, recognised
from stream_rules.sources.mapping.loading import known_mappings
from stream_rules.sources.mapping.model import Check, Condition, Mapping, Schema, Source, one_of

# Each column that one of these roles names is read. Of another role's, the first that is not blank.
LIST_ROLES = ("aliases", "options", "levels")
PRODUCTS = Schema(
    "products",
    (
        *("id", "name", "image", "url", "price", "stock", "parent", "categories"),
        *("sale_price", "sale_starts", "sale_ends", "location", "product_id", "slug"),
        *("currency", "cart_id", "option"),
        *("alias_list", "handle", "variant_image", "post_id", *LIST_ROLES),
    ),
    ("id",),
    ("unpublished", "sold_out", "backorder"),
)

SOLD_OUT = ("outofstock", "soldout", "no", "n", "false", "discontinued", "unavailable")
ON_BACKORDER = ("preorder", "backorder", "onbackorder")

_PRODUCT_IDS = "productid productkey"
_AVAILABILITY = "instock isinstock available availability stockstatus"
_ORDERS_IDS = " ".join(ITEM[: ITEM.index("catalogobjectid")])  # what follows are names
# What can still be sold comes before what is on the shelf.
_COUNTS = " ".join(
    f"{count}{state} {state}{count}"
    for state in ("available", "instock", "onhand")
    for count in ("quantity", "qty", "units", "stock", "inventory")
)
# Headers in lower case, without spaces or punctuation. The earlier spelling wins.
_HEADERS = {
    "id": f"item itemid id sku sellersku productcodesku variantsku variantid {_PRODUCT_IDS} "
    "stockcode productcode code productsku itemsku itemcode itemno itemnumber artikelnummer "
    f"product handle {_ORDERS_IDS}",
    "name": "name title itemname productname producttitle product description productdescription "
    "bezeichnung",
    "image": "image images imageurl imagelink imagesrc productimage productimageurl picture photo "
    "thumbnail",
    "url": "url link producturl permalink",
    "price": "price variantprice unitprice regularprice productprice itemprice sellingprice "
    "currentretailprice retailprice listprice preis pricecents priceincents unitamount",
    "sale_price": "saleprice specialprice discountedprice",
    "sale_starts": "salepriceeffectivedate datesalepricestarts specialpricefromdate",
    "sale_ends": "salepriceeffectivedate datesalepriceends specialpricetodate",
    "stock": "stock stockquantity stockqty stocklevel inventory inventoryquantity "
    f"variantinventoryqty currentstocklevel currentstock quantity qty onhand bestand "
    f"{_COUNTS} inventoryqty inventorylevel inventorycount stockcount lagerbestand {_AVAILABILITY}",
    "parent": "parent parentid parentsku parentproduct itemgroupid",
    "categories": "categories category productcategory producttype",
    "currency": "currency currencycode",
    "cart_id": "cartid",
    "option": "option varianttitle",
    "location": "location warehouse",
    "product_id": _PRODUCT_IDS,
    "slug": "handle producthandle slug",
    "alias_list": "aliases",
}
# A bare `id` beside the chosen column may only number the rows.
_ALIASES = "itemid sku variantsku productsku itemsku variantid variationid stockcode productcode"
_PUBLISHED = "published status productstatus active isactive enabled visible visibility "
_PUBLISHED += "productvisible allowpurchases availableforsale sellable"
_ARCHIVED = "archived isarchived deleted isdeleted discontinued hidden"
_TRACKED = "trackinventory trackstock managestock"
_WITHDRAWN = (
    *("false", "no", "n", 0, "draft", "archived", "hidden", "private", "unlisted"),
    *("unpublished", "inactive", "disabled", "discontinued", "deleted", "trash"),
)
_LISTED = ("true", "yes", "y", 1, "active", "publish", "published", "enabled", "visible", "live")
_LEVEL_HEADER = re.compile(r"(?:category|level|categorylevel|itemcategory)(\d{1,2})")
_NAMED_LEVELS = ("department", "aisle", "category", "subcategory")
# What a column that the user names takes the place of, besides its own role.
_REPLACES = {"price": "sale_price", "stock": "sold_out", "categories": "levels", "parent": "handle"}
_GUESSED = "table"
_NAMEABLE = ("id", "aliases", *PRODUCT_FIELDS, "sale_price")


def mapping_for(
    table: pl.DataFrame, given: Mapping | None, columns: abc.Mapping[str, str]
) -> Mapping:
    """`columns` names the column of a field, such as `{"id": "Article"}`, over any mapping."""
    known = recognised(table.columns, known_mappings(PRODUCTS).values())
    mapping = given or next(iter(known), None) or _guess(table, columns.get("id"))
    for field, header in columns.items():
        if field not in _NAMEABLE or header not in table.columns:
            raise BadInput(
                f"cannot read {field!r} from {header!r}: the fields are {', '.join(_NAMEABLE)}, "
                f"and the columns are {', '.join(table.columns)}"
            )
        mapping = _with_column(mapping, field, header)
    found = MappedColumns(mapping, table.columns)
    if missing := found.missing(() if found.sources("handle") else PRODUCTS.required):
        problem = missing if given else "no column of item ids (such as id, item or sku)"
        header = ", ".join(table.columns)[:300]
        shown = "a first row that holds data" if "@" in header else header  # it may be data
        advice = "" if given else ". Name it, as in --column id=COLUMN"
        raise BadInput(f"the catalogue has {problem} among: {shown}{advice}")
    return mapping


def passed_over(header: list[str], mapping: Mapping) -> list[str]:
    """The columns that a guess has no use for. Any other mapping leaves them out on purpose."""
    used = {name for _, name in mapping.uses()}
    return [name for name in header if name not in used] if mapping.name == _GUESSED else []


def _with_column(mapping: Mapping, field: str, header: str) -> Mapping:
    roles, conditions = dict(mapping.roles), dict(mapping.conditions)
    roles.pop(_REPLACES.get(field, ""), None)
    conditions.pop(_REPLACES.get(field, ""), None)
    if field == "published":
        conditions["unpublished"] = _any_of([header], one_of(_WITHDRAWN))
    elif field == "backorder":
        conditions["backorder"] = _any_of([header], one_of([True]))
    else:
        roles[field] = (Source((header,)),)
    return replace(mapping, roles=roles, conditions=conditions)


def _guess(table: pl.DataFrame, id_column: str | None) -> Mapping:
    headers = {key(header): header for header in reversed(table.columns)}

    def spelled(spellings: str) -> list[str]:
        return [headers[spelling] for spelling in spellings.split() if spelling in headers]

    ids = [id_column] if id_column else spelled(_HEADERS["id"])[:1]
    found = {
        role: [header for header in spelled(spellings) if header not in ids][:1]
        for role, spellings in _HEADERS.items()
    }
    availability = spelled(_AVAILABILITY)
    found["id"], found["levels"] = ids, _level_headers(headers)
    found["aliases"] = [header for header in spelled(_ALIASES) if header not in ids]
    found["stock"] += availability  # the count is blank where stock is not counted
    is_known = one_of((*_WITHDRAWN, *_LISTED))
    statuses = [at for at in spelled(_PUBLISHED) if table[at].str.contains(is_known).any()]
    conditions = {
        "unpublished": _any_of(statuses, one_of(_WITHDRAWN))
        + _any_of(spelled(_ARCHIVED), one_of([True]))
        + _any_of(spelled("productonline"), one_of([0, 2])),  # Magento's 2 is disabled
        "sold_out": _any_of(availability, _spaced_anyhow((*SOLD_OUT, "0"))),
        "backorder": _any_of(spelled("backorder backorders backordersallowed"), one_of([True]))
        + _any_of(availability, _spaced_anyhow(ON_BACKORDER))
        + _any_of(spelled(_TRACKED), one_of([False, "none"])),
    }
    roles = {role: tuple(Source((at,)) for at in found[role]) for role in found if found[role]}
    if found["image"]:  # the first of a list
        roles["image"] = (Source((found["image"][0],), r"^(.*?)(?:,\s*(?:https?://|/).*)?$"),)
    if found["sale_price"] and "onsale" in headers:  # a sale's price may be kept after the sale
        cells = (headers["onsale"], *found["sale_price"])
        roles["sale_price"] = (Source(cells, r"(?i)^(?:yes|y|true|1)\|(.*)"),)
    return Mapping(_GUESSED, {"id": (), **roles}, conditions, recognise=(tuple(ids),))


def _any_of(headers: list[str], pattern: str) -> Condition:
    return tuple((Check(header, pattern),) for header in headers)


def _spaced_anyhow(words: tuple[str, ...]) -> str:
    """The pattern of these words in any case, and with any spacing, as in `Out_of_stock`."""
    return "(?i)^(?:" + "|".join("[ _-]?".join(word) for word in words) + ")$"


def _level_headers(headers: abc.Mapping[str, str]) -> list[str]:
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
