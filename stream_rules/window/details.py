"""What is known of baskets beside their items: whose they are, and what they cost.

Nothing is allocated for a detail that no order has.
"""

from copy import copy
from dataclasses import replace

import numpy as np

from stream_rules.base.arrays import Array, owners_of, pair_keys, split_keys, with_room
from stream_rules.base.baskets import DatedBaskets
from stream_rules.base.fingerprints import fingerprints
from stream_rules.base.ragged import RaggedStore
from stream_rules.base.times import NEVER
from stream_rules.base.vocabulary import Vocabulary
from stream_rules.events.batch import ONE, EventBatch
from stream_rules.events.currencies import CurrencySpans
from stream_rules.window.order_lines import NO_MONEY, OrderLines

_HIGHEST = np.iinfo(np.int64).max


class LatestValues:
    """By key, the positive int64 of the highest version that has one, or 0. Ties take the most."""

    def __init__(self) -> None:
        self._values = np.empty(0, np.int64)
        self._versions = np.empty(0, np.int64)

    def __bool__(self) -> bool:
        return bool(len(self._values))

    def merge(self, keys: Array, versions: Array, values: Array) -> None:
        known = values > 0
        keys, versions, values = keys[known], versions[known], values[known]
        size = int(keys.max(initial=-1)) + 1
        self._values = with_room(self._values, size)
        self._versions = with_room(self._versions, size, NEVER)
        before = self._versions[keys]
        np.maximum.at(self._versions, keys, versions)
        self._values[keys[self._versions[keys] > before]] = 0
        is_latest = versions == self._versions[keys]
        np.maximum.at(self._values, keys[is_latest], values[is_latest])

    def at(self, keys: Array) -> Array:
        if not self:
            return np.zeros(len(keys), np.int64)
        return np.where(keys < len(self._values), self._values.take(keys, mode="clip"), 0)

    def forget(self, keys: Array) -> None:
        keys = keys[keys < len(self._values)]
        self._values[keys], self._versions[keys] = 0, NEVER

    def frozen(self) -> "LatestValues":
        """A copy to read."""
        frozen = LatestValues()
        frozen._values = self._values.copy()
        return frozen


class Details:
    """By the basket's key. Quantities and money lie in the order of the basket's items."""

    def __init__(self) -> None:
        self.customers, self._visitors = LatestValues(), LatestValues()
        self._spans = CurrencySpans()
        # Of the spans that an order's events name: the highest start and, inverted, the lowest end.
        self._currencies, self._inverted_currencies = LatestValues(), LatestValues()
        self._quantities = RaggedStore(np.float64)  # no row for one of each item
        self._money = RaggedStore(np.float64)  # no row where no price is known

    def merge(self, batch: EventBatch, is_order: Array, keys: Array, *, are_rows: bool) -> None:
        """Take the customers, visitors and currencies of the orders, which have these `keys`."""
        versions = batch.updated[is_order]
        for held, texts in ((self.customers, batch.customers), (self._visitors, batch.visitors)):
            if texts is not None:
                held.merge(keys, versions, fingerprints(texts)[is_order])
        if batch.currencies is not None:
            named = Vocabulary()
            codes = named.encode(batch.currencies)[is_order]
            firsts, lasts = np.array(list(map(self._spans.of, named.ids))).reshape(-1, 2)[codes].T
            if are_rows:  # they add up, so a later one does not replace the currency of the others
                versions = np.full(len(keys), NEVER)
            self._currencies.merge(keys, versions, firsts)
            self._inverted_currencies.merge(keys, versions, (_HIGHEST - lasts) * (lasts > 0))

    def put_lines(self, keys: Array, lines: OrderLines) -> None:
        _put_rows(self._quantities, keys, lines.sizes, lines.quantities, lines.quantities != ONE)
        _put_rows(self._money, keys, lines.sizes, lines.money, ~np.isnan(lines.money))

    def lines_at(self, keys: Array, sizes: Array, items: Array) -> OrderLines:
        """The baskets that have these sizes and items, with their quantities and money."""
        quantities, money = self._amounts(keys, sizes)
        return OrderLines(
            sizes.astype(np.int32),
            items,
            np.full(len(items), float(ONE)) if quantities is None else quantities,
            NO_MONEY if money is None else money,
        )

    def forget(self, keys: Array) -> None:
        for held in (self.customers, self._visitors, self._currencies, self._inverted_currencies):
            held.forget(keys)
        for store in (self._quantities, self._money):
            if store:
                store.clear(keys)

    def frozen(self) -> "Details":
        """A copy to read, in any thread."""
        frozen = copy(self)
        for name, held in vars(self).items():
            if isinstance(held, LatestValues | RaggedStore):
                setattr(frozen, name, held.frozen())
        return frozen

    def added_to(self, dated: DatedBaskets, keys: Array) -> DatedBaskets:
        """`dated` are the baskets at `keys`, before any item map."""
        quantities, money = self._amounts(keys, dated.baskets.sizes)
        for amounts in (quantities, money):
            if amounts is not None:
                amounts /= ONE
        currencies = None
        if (firsts := self._currencies.at(keys)).any():
            lasts = (_HIGHEST - self._inverted_currencies.at(keys)) * (firsts > 0)
            spans, codes = np.unique(pair_keys(firsts, lasts), return_inverse=True)
            found = map(self._spans.name, *(ends.tolist() for ends in split_keys(spans)))
            currencies, is_mixed = np.array([name or "" for name in found])[codes], firsts > lasts
            if money is not None and is_mixed.any():
                money[np.repeat(is_mixed, dated.baskets.sizes)] = np.nan
        customers, visitors = self.customers.at(keys), self._visitors.at(keys)
        return replace(
            dated,
            customers=customers if customers.any() else None,
            visitors=visitors if visitors.any() else None,
            currencies=currencies,
            quantities=quantities,
            money=money,
        )

    def _amounts(self, keys: Array, sizes: Array) -> tuple[Array | None, Array | None]:
        return (
            _get_rows(self._quantities, keys, sizes, float(ONE)),
            _get_rows(self._money, keys, sizes, np.nan),
        )


def _put_rows(store: RaggedStore, keys: Array, sizes: Array, values: Array, matters: Array) -> None:
    """Keep only the rows that have a value that matters."""
    if matters.any():
        needed = np.zeros(len(keys), np.bool_)
        needed[owners_of(sizes)[matters]] = True
        store.put(keys, sizes * needed, [values[np.repeat(needed, sizes)]])
    elif store:
        store.clear(keys)


def _get_rows(store: RaggedStore, keys: Array, sizes: Array, usual: float) -> Array | None:
    """Rows of these sizes, with `usual` in those that are not kept. None if none is."""
    if not store:
        return None
    kept_sizes, (kept,) = store.get(keys)
    if not len(kept):
        return None
    if len(kept) == sizes.sum():
        return kept
    values = np.full(sizes.sum(), usual)
    values[np.repeat(kept_sizes > 0, sizes)] = kept
    return values
