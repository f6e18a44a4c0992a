"""What may be shown for one cart, and how."""

from collections.abc import Iterable, Mapping

from stream_rules.catalog.catalog import Catalog
from stream_rules.rules.cart import BundleItem, Recommendation


class Shelf:
    """Every path of a lookup asks here, so a hide or a stock-out holds on all of them."""

    def __init__(
        self,
        catalog: Catalog,
        names: Mapping[str, str],
        cart: Iterable[str],
        exclude: Iterable[str],
    ) -> None:
        self._catalog, self._names = catalog, names
        self.asked = set(map(catalog.product_of, cart))
        self._barred = self.asked.union(map(catalog.product_of, exclude))
        for product in self.asked.intersection(catalog.hidden_rules):
            self._barred |= catalog.hidden_rules[product]

    def dress(self, shown: Recommendation | BundleItem) -> str | None:
        """Fill in the item's details and return its product, or None if it may not be shown."""
        card = self._catalog.card(shown.item)
        if card is None or card.product in self._barred:
            return None
        shown.name = card.name or self._names.get(shown.item) or self._variant_name(shown.item)
        shown.image, shown.url, shown.price = card.image, card.url, card.price
        return card.product

    def _variant_name(self, item: str) -> str:
        """Orders name what was sold, which is never the parent."""
        for variant in self._catalog.item_map.sources.get(item, ()):
            if name := self._names.get(variant):
                return name
        return item
