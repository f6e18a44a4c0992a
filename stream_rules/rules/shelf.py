"""What may be shown for one cart, and how."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from stream_rules.catalog.catalog import Catalog
from stream_rules.rules.cart import BundleItem, Recommendation

Shown = TypeVar("Shown", Recommendation, BundleItem)


class Shelf:
    """Every path of a lookup asks here, so a hide or a stock-out holds on all of them."""

    def __init__(
        self,
        catalog: Catalog,
        names: Mapping[str, str],
        cart: Iterable[str],
        exclude: tuple[str, ...],
    ) -> None:
        self._catalog, self._names = catalog, names
        self.asked = self._barred = set(map(catalog.product_of, cart))
        if exclude or catalog.hidden_rules:
            hidden = (catalog.hidden_rules.get(product, ()) for product in self.asked)
            self._barred = self.asked.union(map(catalog.product_of, exclude), *hidden)

    def stock(self, shown: dict[str, Shown], candidates: Iterable[Shown], limit: int) -> bool:
        """Add those that may be shown, one per product, with their details. True once full."""
        cards, barred, names = self._catalog.cards, self._barred, self._names
        for one in candidates:
            card = cards.get(one.item) or self._catalog.card(one.item)
            if card is None or (product := card.product) in barred or product in shown:
                continue
            shown[product] = one
            one.image, one.url, one.price = card.image, card.url, card.price
            if name := card.name or names.get(one.item):
                one.name = name
            elif card.variants:  # orders name what was sold, which is never the parent
                one.name = next(filter(None, map(names.get, card.variants)), one.name)
            if len(shown) == limit:
                return True
        return False
