"""What a shop says about its items, as one immutable value."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import msgspec

from stream_rules.base.cached import cached_property
from stream_rules.base.errors import BadInput
from stream_rules.catalog.entries import (
    ITEM_MAP_SECTIONS,
    PRODUCT_FIELDS,
    SECTIONS,
    Entries,
    Sections,
    split_pair,
)
from stream_rules.catalog.item_map import ItemMap

# The sections that each index is built from. An update that touches none hands the index on.
_INDEX_SOURCES = {
    "item_map": {*ITEM_MAP_SECTIONS},
    "category_members": {*ITEM_MAP_SECTIONS, "categories"},
    "withheld": {*ITEM_MAP_SECTIONS, "hidden", "stock", "backorder", "published"},
    "pins": {*ITEM_MAP_SECTIONS, "pin"},
    "hidden_rules": {*ITEM_MAP_SECTIONS, "hidden_rule"},
    "_aliases": {"alias"},
    "_hidden": {"alias", "hidden"},
    "_variants": {*ITEM_MAP_SECTIONS},
}


_NO_NAMES: Mapping[str, str] = {}


class Card(msgspec.Struct, frozen=True, gc=False):
    """How an item is shown. `product` is its topmost parent, or the item itself."""

    item: str
    product: str
    name: str  # empty if the catalogue has none
    image: str | None
    url: str | None
    price: float | None  # a parent's is the lowest of its variants on offer
    currency: str | None


class Catalog:
    """Product details, hides, pins and ignored items. `catalog.edits` makes the changes."""

    def __init__(self, sections: Sections | None = None) -> None:
        self._sections: Sections = sections or {section: {} for section in SECTIONS}
        self._cards: dict[str, Card | None] = {}

    def __bool__(self) -> bool:
        return any(self._sections.values())

    @property
    def entries(self) -> Mapping[str, str]:
        """The whole state: `Catalog().updated(catalog.entries)` is a copy."""
        return Entries(self._sections)

    def effective(self, changes: Mapping[str, str | None]) -> dict[str, str | None]:
        """Those of the changes that would alter an entry."""
        entries = self.entries
        return {key: value for key, value in changes.items() if entries.get(key) != value}

    def updated(self, changes: Mapping[str, str | None]) -> "Catalog":
        """With these entries set, or deleted where None. Untouched sections are shared."""
        touched: dict[str, dict[str, Any]] = {}
        for key, text in changes.items():
            section, _, subject = key.partition(":")
            if section not in touched:
                touched[section] = dict(self._sections.get(section, {}))
            if text is None:
                touched[section].pop(subject, None)
            else:
                touched[section][subject] = msgspec.json.decode(text)
        newer = Catalog({**self._sections, **touched})
        for index, sources in _INDEX_SOURCES.items():
            if index in vars(self) and sources.isdisjoint(touched):
                vars(newer)[index] = vars(self)[index]
        return newer

    @cached_property
    def item_map(self) -> ItemMap:
        parents = {**self._sections["parent"], **self._sections["alias"]}
        return ItemMap.of_products(parents, set(map(self.item_of, self._sections["ignored"])))

    def category_map(self, level: int | str) -> ItemMap:
        """Rolls items up to a level: 1 (or `level1`) is the broadest.

        An item with fewer levels goes to its narrowest, and one with none to its product.
        """
        match = re.fullmatch(r"(?:level)?[ _]?(\d{1,3})", str(level).strip().lower())
        deepest = max(map(len, self._sections["categories"].values()), default=0)
        if not match or not 1 <= int(match[1]) <= deepest:
            have = f"levels 1 (the broadest) to {deepest}" if deepest else "no categories"
            raise BadInput(f"{level!r} is not a category level: the catalogue has {have}")
        moved = dict(self.item_map.moved)
        for item in {*moved, *self._sections["categories"], *self.item_map.sources}:
            if self.item_map.target(item) is not None and (path := self.categories_of(item)):
                moved[item] = path[: int(match[1])][-1]
        return ItemMap(moved)

    def item_of(self, any_id: str) -> str:
        """The item that this id stands for: itself, unless it is an alias."""
        item: str = self._sections["alias"].get(any_id, any_id)
        return item

    def product_of(self, item: str) -> str:
        return self.item_map.moved.get(item) or item

    def aliases_of(self, item: str) -> Sequence[str]:
        return self._aliases.get(item, ())

    def variants_of(self, product: str) -> Sequence[str]:
        """What is bought under a topmost parent, as first loaded. No parent is among them."""
        return self._variants.get(product, ())

    def name_of(self, item: str, from_events: Mapping[str, str] = _NO_NAMES) -> str | None:
        """The catalogue's name before that of events, and a withdrawn variant's last of all."""
        item = self.item_of(item)
        for variants in (self._offered_variants(item), self.item_map.sources.get(item, ())):
            ids = (one for each in (item, *variants) for one in (each, *self.aliases_of(each)))
            name: str | None = self._detail("name", item, variants)
            if name := name or next(filter(None, map(from_events.get, ids)), None):
                return name
        return None

    def categories_of(self, item: str) -> Sequence[str]:
        """From broad to narrow."""
        return self._detail("categories", self.item_of(item)) or ()

    def is_in(self, item: str, category: str) -> bool:
        return category in _category_names(self.categories_of(item))

    def is_listed(self, item: str) -> bool:
        """Neither hidden nor unpublished, whatever its stock and its parent are."""
        return item not in self._hidden and bool(self._sections["published"].get(item, True))

    def availability(self, product: str) -> Literal["in_stock", "sold_out", "unpublished"] | None:
        """Whether it can be bought, whatever is hidden. None if the catalogue does not say."""
        published = self._sections["published"]
        sold = [one for one in self.variants_of(product) or [product] if published.get(one, True)]
        if not (sold and published.get(product, True)):
            return "unpublished"
        if not any(self._has_stock(one, product) for one in sold):
            return "sold_out"
        return "in_stock" if self._sections["stock"].keys() & {product, *sold} else None

    def product(self, item: str) -> dict[str, Any] | None:
        """The fields that were put for the item of this id, if any were."""
        sections, item = self._sections, self.item_of(item)
        fields = {name: sections[name][item] for name in PRODUCT_FIELDS if item in sections[name]}
        if aliases := self.aliases_of(item):
            fields["aliases"] = list(aliases)
        return {"id": item, **fields} if fields else None

    def product_ids(self) -> list[str]:
        return sorted(set(self._aliases).union(*(self._sections[name] for name in PRODUCT_FIELDS)))

    def merchandising(self) -> dict[str, list[Any]]:
        """Every hide, pin and ignored item, as it was given."""
        pins = self._sections["pin"]
        return {
            "hidden_items": sorted(self._sections["hidden"]),
            "hidden_rules": list(map(_pair_row, sorted(self._sections["hidden_rule"]))),
            "pins": [{**_pair_row(pair), "position": pins[pair]} for pair in sorted(pins)],
            "ignored_items": sorted(self._sections["ignored"]),
        }

    def card(self, any_id: str) -> Card | None:
        """None for an item that must not be shown: hidden, ignored, unpublished or sold out."""
        if any_id not in self._cards:
            self._cards[any_id] = self.uncached_card(any_id)
        return self._cards[any_id]

    def uncached_card(self, any_id: str) -> Card | None:
        """For an id that a caller may have made up, as keeping those would fill the memory."""
        item = self.item_of(any_id)
        product = self.item_map.target(item)
        if product is None or not self._is_on_offer(item, product):
            return None
        variants = self._offered_variants(item)
        name, image, url = (self._detail(one, item, variants) for one in ("name", "image", "url"))
        # A withdrawn variant's picture still shows the product. Its link and price would mislead.
        image = image or self._detail("image", item)
        price, currency = self._lowest_price(variants or [item])
        return Card(item, product, name or "", image, url, price, currency)

    @cached_property
    def withheld(self) -> set[str]:
        """The products that are hidden, unpublished or sold out."""
        sold_out = (item for item, stock in self._sections["stock"].items() if not stock > 0)
        unpublished = (item for item, is_so in self._sections["published"].items() if not is_so)
        products = set(map(self.product_of, (*sold_out, *unpublished, *self._hidden)))
        return {product for product in products if not self._is_on_offer(product, product)}

    @cached_property
    def pins(self) -> Mapping[str, list[tuple[int, str]]]:
        """By product, the (position, item) pairs pinned to it or to one of its variants."""
        pins: dict[str, list[tuple[int, str]]] = {}
        for subject, position in self._sections["pin"].items():
            antecedent, consequent = split_pair(subject)
            pins.setdefault(self.product_of(antecedent), []).append((position, consequent))
        return pins

    @cached_property
    def hidden_rules(self) -> Mapping[str, set[str]]:
        """By product, the products never to be shown with it."""
        hidden: dict[str, set[str]] = {}
        for subject in self._sections["hidden_rule"]:
            antecedent, consequent = map(self.product_of, split_pair(subject))
            hidden.setdefault(antecedent, set()).add(consequent)
        return hidden

    @cached_property
    def category_members(self) -> Mapping[str | tuple[str, ...], list[str]]:
        """The ids in each category, by its name at any level and by its path from the top."""
        by_path: dict[tuple[str, ...], list[str]] = {}
        if categories := self._sections["categories"]:
            for item in {*categories, *self.item_map.moved, *self.item_map.sources}:
                by_path.setdefault(tuple(self.categories_of(item)), []).append(item)
        members: dict[str | tuple[str, ...], list[str]] = {}
        for path, items in by_path.items():
            for name in _category_names(path):
                members.setdefault(name, []).extend(items)
            for depth in range(len(path)):
                members.setdefault(path[: depth + 1], []).extend(items)
        return members

    @cached_property
    def _aliases(self) -> Mapping[str, list[str]]:
        return ItemMap(self._sections["alias"]).sources

    @cached_property
    def _hidden(self) -> set[str]:
        return set(map(self.item_of, self._sections["hidden"]))

    @cached_property
    def _variants(self) -> Mapping[str, list[str]]:
        parents = set(map(self.item_of, self._sections["parent"].values()))
        variants: dict[str, list[str]] = {}
        for item in self._sections["parent"]:
            is_leaf = item not in parents and item not in self._sections["alias"]
            if is_leaf and (product := self.item_map.target(item)) is not None:
                variants.setdefault(product, []).append(item)
        return variants

    def _detail(self, field: str, item: str, variants: Sequence[str] | None = None) -> Any:
        """A variant borrows what it lacks from its product, and a product from its variants."""
        values = self._sections[field]
        variants = self.item_map.sources.get(item, ()) if variants is None else variants
        for source in (item, self.product_of(item), *variants):
            if source in values:
                return values[source]
        return None

    def _lowest_price(self, items: Sequence[str]) -> tuple[float | None, str | None]:
        """With its currency. Prices in another currency than the first's do not compare."""
        prices = [
            (price, self._detail("currency", item, ()))
            for item in items
            if (price := self._detail("price", item, ())) is not None
        ]
        return min((one for one in prices if one[1] == prices[0][1]), default=(None, None))

    def _offered_variants(self, item: str) -> list[str]:
        return [one for one in self.variants_of(item) if self._is_on_offer(one, item)]

    def _is_on_offer(self, item: str, product: str) -> bool:
        if not (self.is_listed(item) and self.is_listed(product)):
            return False
        if variants := self.variants_of(item):
            return any(self._is_on_offer(one, item) for one in variants)
        return self._has_stock(item, product)

    def _has_stock(self, item: str, product: str) -> bool:
        stocks = self._sections["stock"]
        stock = stocks.get(item, stocks.get(product, True))
        # Backorders make up for a count of none, but not for the word that it is sold out.
        return bool(stock > 0 or (stock is not False and self._detail("backorder", item, ())))


def _category_names(path: Sequence[str]) -> set[str]:
    """Each level's own name, and its path as in `Drinks > Tea`."""
    return {*path, *(" > ".join(path[: depth + 1]) for depth in range(len(path)))}


def _pair_row(subject: str) -> dict[str, Any]:
    return dict(zip(("antecedent", "consequent"), split_pair(subject), strict=True))
