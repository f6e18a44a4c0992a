"""The ways of recommending that a backtest compares, on one generation."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stream_rules.analysis.evaluation.cases import Case
from stream_rules.analysis.evaluation.model import Ask
from stream_rules.analysis.evaluation.replay import customer_id
from stream_rules.base.arrays import Array
from stream_rules.base.baskets import Baskets
from stream_rules.base.cached import cached_property
from stream_rules.engine.generation import Generation
from stream_rules.recommend.cart import CartQuery

RULES, FILLED, BEST_SELLERS = "rules", "rules with fill", "best sellers"
LIFT, CONFIDENCE = "raw lift", "confidence"
PERSONAL, OWN_ITEMS = "personal", "own commonest"

ANONYMOUS_METHODS = (RULES, FILLED, LIFT, CONFIDENCE, BEST_SELLERS)
PERSONAL_METHODS = (PERSONAL, OWN_ITEMS)
SORTED_METHODS = (LIFT, CONFIDENCE)

_QUERIES: dict[str, dict[str, Any]] = {
    RULES: {},
    FILLED: {"fill": True},
    PERSONAL: {"fill": True},
    LIFT: {"sort": "lift"},
    CONFIDENCE: {"sort": "confidence"},
}


class Answers:
    """Lists of `limit` items. Each lookup is made once."""

    def __init__(self, generation: Generation, limit: int) -> None:
        self._generation, self._limit = generation, limit
        self._sales, self._ids = generation.counts["bought"].item_counts, generation.vocabulary.ids
        self._lists: dict[tuple[Any, ...], list[str]] = {}

    def prepare(self, cases: Sequence[Case]) -> None:
        """Do the part of these cases' lookups that lets other threads run meanwhile."""
        self._generation.lookup("bought").prepare([*{item for one in cases for item in one.cart}])

    def pairs_with(self, items: list[str]) -> int:
        """How many frequent pairs these items are in, added up item by item."""
        vocabulary = self._generation.vocabulary
        codes = vocabulary.find(items)  # -1 for one that has not sold
        paired = self._generation.counts["bought"].level(2).table.items.ravel()
        return int(np.bincount(paired, minlength=len(vocabulary) + 1)[codes].sum())

    def knows(self, case: Case) -> bool:
        """Whether the window holds an earlier basket of the case's customer."""
        return self._own(case) is not None

    def of(self, case: Case, ask: Ask, method: str) -> list[str]:
        asked = case.asked(ask)
        if method in PERSONAL_METHODS and not self.knows(case):
            method = FILLED if method == PERSONAL else BEST_SELLERS
        if method not in _QUERIES:
            own = self._own(case) if method == OWN_ITEMS else None
            return self._commonest(own, asked)
        customer = customer_id(case.customer) if method == PERSONAL else None
        if (key := (asked, method, customer)) not in self._lists:
            query = CartQuery(asked, self._limit, customer=customer, **_QUERIES[method])
            answer = self._generation.recommend(query)
            self._lists[key] = [one.item for one in answer.recommendations]
        return self._lists[key]

    @cached_property
    def best_sellers(self) -> list[str]:
        """Every item that has sold in the window."""
        sellers: list[str] = self._ids[self._by_sales].tolist()
        return sellers

    def _own(self, case: Case) -> Baskets | None:
        return self._generation.baskets_of(customer_id(case.customer)) if case.customer else None

    def _commonest(self, own: Baskets | None, asked: Sequence[str]) -> list[str]:
        """The customer's items, and then best sellers. Ties go to the better seller."""
        enough, items = self._limit + len(asked), []
        if own is not None:
            places, times = np.unique(self._places[own.items], return_counts=True)
            best = places[np.argsort(-times, kind="stable")[:enough]]
            items = self._ids[self._by_sales[best]].tolist()
        others = dict.fromkeys([*items, *self.best_sellers[:enough]])
        for item in asked:
            others.pop(item, None)
        return list(others)[: self._limit]

    @cached_property
    def _by_sales(self) -> Array:
        """Ties go by id."""
        sold = np.flatnonzero(self._sales)
        sold = sold[np.argsort(self._ids[sold])]
        return sold[np.argsort(-self._sales[sold], kind="stable")]

    @cached_property
    def _places(self) -> Array:
        """By code, the item's place among the best sellers."""
        places = np.zeros(len(self._sales), np.int64)
        places[self._by_sales] = np.arange(len(self._by_sales))
        return places
