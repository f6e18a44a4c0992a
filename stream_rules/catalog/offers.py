"""Items as a storefront sells them: with the variants to choose from, and the ids for its cart."""

from collections.abc import Mapping

import msgspec

from stream_rules.catalog.catalog import Catalog

MAX_VARIANTS = 100  # more are no list to choose from, so the shopper goes to the product's page


class Variant(msgspec.Struct, omit_defaults=True, gc=False):
    """Only whether it is in stock is told, as a count would give the shop's sales away."""

    item: str
    cart_id: str
    title: str
    in_stock: bool
    price: float | None = None
    currency: str | None = None
    image: str | None = None


class Offer(msgspec.Struct, omit_defaults=True, gc=False):
    """A product has `variants` or a `cart_id` of its own. With too many variants it has neither."""

    item: str
    name: str
    image: str | None = None
    url: str | None = None
    price: float | None = None
    currency: str | None = None
    cart_id: str | None = None
    variants: list[Variant] | None = None
    selected: str | None = None  # the variant that was asked for, if one was


def offer_of(any_id: str, catalog: Catalog, names: Mapping[str, str]) -> Offer | None:
    """The product that this id belongs to. None if it must not be shown."""
    item, product = catalog.item_of(any_id), catalog.product_of(any_id)
    variants = catalog.variants_of(product)
    if not (card := catalog.card(product) if variants else catalog.uncached_card(product)):
        return None
    name = names.get(product) or product
    offer = Offer(product, name, card.image, card.url, card.price, card.currency)
    if not variants:
        offer.cart_id = (catalog.product(product) or {}).get("cart_id", product)
    elif len(variants) <= MAX_VARIANTS:
        listed = (_variant(one, catalog) for one in variants if catalog.is_listed(one))
        # The platforms number variants as they are made, which is the order that a shop shows.
        # An export has no such numbers, and keeps its own order.
        offer.variants = sorted(listed, key=_number_of)
        offer.selected = item if item in variants and catalog.is_listed(item) else None
    return offer


def _number_of(variant: Variant) -> int:
    return int(variant.cart_id) if variant.cart_id.isdecimal() else 0


def _variant(item: str, catalog: Catalog) -> Variant:
    own, card = catalog.product(item) or {}, catalog.card(item)
    title = own.get("option") or own.get("name") or item
    price, currency = (card.price, card.currency) if card else (None, None)
    return Variant(
        item, own.get("cart_id", item), title, bool(card), price, currency, own.get("image")
    )
