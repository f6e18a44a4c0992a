"""Edits of the catalogue. Each checks its input and returns changes for `Catalog.updated`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, UnsetType

from stream_rules.base.errors import BadInput
from stream_rules.catalog.entries import PRODUCT_FIELDS, Changes, entry, pair_subject

MAX_CATEGORY_LEVELS = 10
MAX_PIN_POSITION = 1_000_000

_Id = Annotated[str, Meta(max_length=256)] | int
_Label = Annotated[str, Meta(min_length=1, max_length=1_000)]
_Link = Annotated[str, Meta(min_length=1, max_length=4_000)]
_Path = Annotated[list[_Label], Meta(max_length=MAX_CATEGORY_LEVELS)]

# Browsers drop control characters before they read the scheme, so none may hide one.
_SAFE_LINK = re.compile(r"(?:https?://|(?![^/?#]*:))[^\x00-\x1f\x7f]+", re.IGNORECASE)


class Product(msgspec.Struct, forbid_unknown_fields=True):
    """A field that is left out stays as it is, and null clears it."""

    id: _Id
    name: _Label | UnsetType | None = UNSET
    image: _Link | UnsetType | None = UNSET
    url: _Link | UnsetType | None = UNSET
    price: Annotated[float, Meta(ge=0, le=1e15)] | UnsetType | None = UNSET
    stock: Annotated[float, Meta(ge=-1e15, le=1e15)] | bool | UnsetType | None = UNSET
    parent: _Id | UnsetType | None = UNSET
    categories: _Path | UnsetType | None = UNSET  # from broad to narrow


@dataclass
class ProductEdits:
    changes: Changes = field(default_factory=dict)
    accepted: int = 0
    rejected: list[dict[str, Any]] = field(default_factory=list)  # each has `index` and `reason`


def put_products(rows: Iterable[object]) -> ProductEdits:
    """Add or change products, given as dicts with `Product`'s fields. Bad rows are left out."""
    edits = ProductEdits()
    for index, row in enumerate(rows):
        try:
            edits.changes.update(_product_changes(msgspec.convert(row, Product, strict=False)))
            edits.accepted += 1
        except (msgspec.ValidationError, BadInput, UnicodeError) as error:
            edits.rejected.append({"index": index, "reason": str(error)[:300]})
    return edits


def delete_product(item: str | int) -> Changes:
    """Forget a product's details. Its hides, pins and counts stay."""
    return _product_changes(Product(item, *[None] * len(PRODUCT_FIELDS)))


def hide_item(item: str | int) -> Changes:
    return entry("hidden", _id(item), True)


def unhide_item(item: str | int) -> Changes:
    return entry("hidden", _id(item), None)


def ignore_item(item: str | int) -> Changes:
    """Count baskets as if the item were not in them."""
    return entry("ignored", _id(item), True)


def unignore_item(item: str | int) -> Changes:
    return entry("ignored", _id(item), None)


def hide_rule(antecedent: str | int, consequent: str | int) -> Changes:
    """Never show `consequent` for a cart that holds `antecedent`."""
    return entry("hidden_rule", _pair(antecedent, consequent), True)


def unhide_rule(antecedent: str | int, consequent: str | int) -> Changes:
    return entry("hidden_rule", _pair(antecedent, consequent), None)


def pin_pair(antecedent: str | int, consequent: str | int, position: int = 1) -> Changes:
    """Show `consequent` first for a cart that holds `antecedent`. Lower positions lead."""
    if type(position) is not int or not 1 <= position <= MAX_PIN_POSITION:
        raise BadInput(f"a pin's position is a whole number from 1 to {MAX_PIN_POSITION:,}")
    return entry("pin", _pair(antecedent, consequent), position)


def unpin_pair(antecedent: str | int, consequent: str | int) -> Changes:
    return entry("pin", _pair(antecedent, consequent), None)


def _product_changes(product: Product) -> Changes:
    item, changes = _id(product.id), Changes()
    for name in PRODUCT_FIELDS:
        value = getattr(product, name)
        if value is UNSET:
            continue
        if value is not None and name == "parent":
            value = _id(value)
        elif value is not None and name in ("image", "url"):
            value = value.strip()
            if not _SAFE_LINK.fullmatch(value):
                raise BadInput(f"the {name} must be an http(s) address or a relative one")
        changes.update(entry(name, item, None if value == [] else value))
    return changes


def _id(value: object) -> str:
    try:
        text = str(msgspec.convert(value, _Id))
        if 0 < len(text) <= 256 and text.strip().encode():
            return text
    except ValueError:  # not text, too long, or not valid Unicode
        pass
    raise BadInput("an item id is text of 1 to 256 characters, or a whole number")


def _pair(antecedent: object, consequent: object) -> str:
    pair = _id(antecedent), _id(consequent)
    if pair[0] == pair[1]:
        raise BadInput(f"a pair needs two different items, not {pair[0]!r} twice")
    return pair_subject(*pair)
