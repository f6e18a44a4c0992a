"""Recommendations and bundles from one generation's counts and catalogue."""

import heapq
from collections.abc import Mapping, Sequence

import numpy as np

from stream_rules.base.arrays import Array
from stream_rules.base.baskets import Baskets
from stream_rules.base.vocabulary import Vocabulary
from stream_rules.catalog.catalog import Card, Catalog
from stream_rules.counts.counts import Counts
from stream_rules.recommend.bundles import bundles_with
from stream_rules.recommend.cart import (
    Answer,
    Bundle,
    BundleAnswer,
    BundleItem,
    BundleQuery,
    CartQuery,
    Recommendation,
    Source,
)
from stream_rules.recommend.evidence import EVIDENCE, Evidence
from stream_rules.recommend.filter import barred_for, card_of, hidden_with, sold_codes
from stream_rules.recommend.pipeline import Row
from stream_rules.recommend.ranker import GUEST, NO_ITEMS, Ranker
from stream_rules.recommend.weights import DEFAULTS, Fit

STAND_INS = 8  # the best sellers of its category that lend a new item their rules

_Category = str | tuple[str, ...]


class Lookup:
    """Safe to share between threads. Answers do not depend on item codes."""

    def __init__(
        self,
        counts: Counts,
        vocabulary: Vocabulary,
        names: Mapping[str, str],
        catalog: Catalog,
        fit: Fit = DEFAULTS,
        evidence: tuple[Evidence, ...] = EVIDENCE,
    ) -> None:
        self._counts, self._vocabulary, self._catalog = counts, vocabulary, catalog
        self._names, self._ids = names, vocabulary.ids
        withheld, variants = (
            sold_codes(items, vocabulary, counts.item_counts)
            for items in (catalog.withheld, catalog.item_map.moved)
        )
        self._ranker = Ranker(counts, self._ids, fit, withheld, variants, evidence)
        self._cards: list[Card | None] = [None] * len(counts.item_counts)  # by code, once shown
        self._has_sold = (counts.item_counts > 0).tobytes()  # far quicker to index than an array
        self._members: dict[_Category, Array] = {}
        self._lenders: dict[tuple[str, ...], list[str]] = {}

    def warm(self, older: "Lookup") -> None:
        """Build indexes and compile kernels now, so that no request waits for them."""
        self._ranker.warm(older._ranker)
        _ = self._catalog.item_map.sources, self._catalog.category_members

    def prepare(self, items: Sequence[str]) -> None:
        """As `Ranker.prepare`, for items that will be asked with."""
        self._ranker.prepare(np.array([*self._sold(items)], np.int64))

    def recommend(self, query: CartQuery, own: Baskets | None = None) -> Answer:
        """Pins, then the cart's rules or else its categories', with best sellers if `fill`.

        `own` are the customer's baskets. Their items compete too, and with no cart the newest
        basket stands in for one. A list that is sorted by a measure has rules only.
        """
        catalog, ranker, items = self._catalog, self._ranker, query.items
        own = GUEST if own is None or query.sort != "score" else own
        barred = barred_for(items, query.exclude, catalog)
        asked = cart = self._counted(items)
        source: Source = "rule"
        if own is not GUEST and not items:
            asked = self._sold(sorted(self._ids[own.items[own.offsets[-2] :]]))
        elif catalog.category_members and not ranker.with_rules(cart, 1):
            asked = self._stand_ins(items) or cart
            source = "rule" if asked is cart else "category"
        among = None if query.category is None else self._counted_in(query.category)
        shown = self._pins(query, barred) if catalog.pins else []
        if (pinned := len(shown)) < query.limit:
            if asked is not cart:
                barred |= hidden_with(asked.values(), catalog)
            others = barred.difference(cart.values())
            codes = [*cart, *self._sold([*others])] if others else [*cart]
            for rows in ranker.lists([*asked], query, own, among, codes, asked is not cart):
                if self._show(rows, asked, source, shown, barred, query.limit):
                    break
        if not shown:
            has_rules = bool(ranker.with_rules(asked, 1))
            return Answer(shown, self._why_empty(query, [*cart], has_rules, own is not GUEST))
        if pinned:
            above_all = max(one.score for one in shown) + 1
            for one in shown[:pinned]:
                one.score = above_all
        return Answer(shown)

    def bundles(self, asked: BundleQuery) -> BundleAnswer:
        """Pairs of items that are bought together with this one, commonest first."""
        query = CartQuery((asked.item,), asked.limit, exclude=asked.exclude)
        barred = barred_for(query.items, query.exclude, self._catalog)
        cart = [*self._counted(query.items)]
        if not cart:
            return BundleAnswer([], self._why_empty(query, cart, has_rules=False))
        item_count = int(self._counts.item_counts[cart[0]])
        by_products: dict[frozenset[str], Bundle] = {}
        reason = "no frequent triple with this item has a lift above 1"
        for one, other, count, lift in bundles_with(cart[0], self._counts, self._ids):
            reason = _ALL_FILTERED
            cards = list(filter(None, map(self._card, (one, other))))
            if len(products := frozenset(card.product for card in cards) - barred) == 2:
                items = list(map(BundleItem.of, cards))
                bundle = Bundle(items, count, item_count, count / item_count, lift)
                by_products.setdefault(products, bundle)
                if len(by_products) == query.limit:
                    break
        return BundleAnswer(list(by_products.values()), None if by_products else reason)

    def _card(self, item: str) -> Card | None:
        return card_of(item, self._catalog, self._names)

    def _show(
        self,
        rows: list[Row],
        cart: Mapping[int, str],
        source: Source,
        shown: list[Recommendation],
        barred: set[str],
        limit: int,
    ) -> bool:
        """Show the rows whose products are not barred, and bar those. True once it is full."""
        cards = self._cards
        for score, confidence, lift, code, first, second, count, of in rows:
            if (card := cards[code]) is None:
                card = cards[code] = card_of(self._ids[code], self._catalog, self._names)
            if card is None or card.product in barred:
                continue
            barred.add(card.product)
            if first >= 0:
                left = [cart[first]] if second < 0 else [cart[first], cart[second]]
                one = Recommendation(
                    card.item, card.name, score, source, left, count, of, confidence, lift,
                    card.image, card.url, card.price, card.currency,
                )  # fmt: skip
            else:
                one = _without_rule(card, score, "again" if count else "popular")
                if count:
                    one.count, one.antecedent_count = count, of
            shown.append(one)
            if len(shown) == limit:
                return True
        return False

    def _counted(self, items: Sequence[str]) -> dict[int, str]:
        """The codes and ids that the items are counted under, in the order of those ids."""
        if (item_map := self._catalog.item_map).moved:
            # Until the rerun that a new parent triggers, the counts still hold the variant.
            items = sorted(
                {
                    product if self._sold((product,)) else item
                    for item in items
                    if (product := item_map.target(item)) is not None
                }
            )
        return self._sold(items)

    def _sold(self, items: Sequence[str]) -> dict[int, str]:
        has_sold, sold = self._has_sold, {}
        codes = [*map(self._vocabulary.code_of.get, items)]  # in one go, their cache misses overlap
        for code, item in zip(codes, items):  # noqa: B905  `strict` takes as long as the loop
            if code is not None and code < len(has_sold) and has_sold[code]:
                sold[code] = item
        return sold

    def _pins(self, query: CartQuery, barred: set[str]) -> list[Recommendation]:
        """Those that may be shown. Their products are then barred."""
        catalog, shown = self._catalog, []
        products = set(map(catalog.product_of, query.items))
        for _, item in sorted(pin for one in products for pin in catalog.pins.get(one, ())):
            is_wanted = query.category is None or catalog.is_in(item, query.category)
            if is_wanted and (card := self._card(item)) and card.product not in barred:
                barred.add(card.product)
                shown.append(_without_rule(card, 0.0, "pinned"))
        return shown[: query.limit]

    def _counted_in(self, category: _Category) -> Array:
        """The codes of the category's items that are in some basket."""
        members = self._catalog.category_members.get(category)
        if members is None:
            return NO_ITEMS
        if category not in self._members:
            self._members[category] = sold_codes(
                members, self._vocabulary, self._counts.item_counts
            )
        return self._members[category]

    def _stand_ins(self, items: tuple[str, ...]) -> dict[int, str]:
        """For items without rules: best sellers with rules, of the narrowest category with any."""
        stand_ins: set[str] = set()
        for path in {tuple(self._catalog.categories_of(item)) for item in items}:
            lenders = (self._lenders_in(path[:depth]) for depth in range(len(path), 0, -1))
            stand_ins.update(next(filter(None, lenders), ()))
        return self._sold(sorted(stand_ins))

    def _lenders_in(self, path: tuple[str, ...]) -> list[str]:
        if path not in self._lenders:
            ids, counts = self._ids, self._counts.item_counts
            codes = self._counted_in(path)
            if len(codes) > STAND_INS:
                codes = codes[counts[codes] >= np.partition(counts[codes], -STAND_INS)[-STAND_INS]]
            best = heapq.nsmallest(STAND_INS, codes.tolist(), lambda it: (-counts[it], ids[it]))
            self._lenders[path] = ids[self._ranker.with_rules(best, STAND_INS)].tolist()
        return self._lenders[path]

    def _why_empty(
        self, query: CartQuery, cart: list[int], has_rules: bool, is_known: bool = False
    ) -> str:
        if not self._counts.baskets:
            return "the window holds no baskets yet"
        if query.category is not None and query.category not in self._catalog.category_members:
            return "the catalogue has no such category"
        if has_rules or query.fill:
            return _ALL_FILTERED
        if is_known and not query.items:
            return "this customer's items are not offered, and their last order has no rule"
        if query.customer and not query.items:
            return (
                "no basket in the window is this customer's; with fill, they get the best sellers"
            )
        if not query.items:
            return "no item was given; with fill, an empty cart gets the best sellers"
        these = "this item" if len(query.items) == 1 else "any of these items"
        if not any(self._catalog.item_map.targets(query.items)):
            return "ignored items have no rules"
        if not cart:
            return f"unknown item: no basket in the window has {these}"
        thresholds = self._counts.thresholds
        if not thresholds.allows(2):
            return "no pair meets the thresholds: the maximum length is 1"
        return (
            f"no pair with {these} meets the thresholds: "
            f"a count of at least {thresholds.pair} and a lift above 1"
            + (", from more than one customer" if self._counts.histories else "")
        )


def _without_rule(card: Card, score: float, source: Source) -> Recommendation:
    return Recommendation(
        card.item,
        card.name,
        score,
        source,
        image=card.image,
        url=card.url,
        price=card.price,
        currency=card.currency,
    )


_ALL_FILTERED = "every candidate is in the cart, filtered out, hidden or out of stock"
