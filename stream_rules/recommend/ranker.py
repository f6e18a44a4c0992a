"""One generation's counts into ranked, cited item codes. It knows no names and no pins."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from stream_rules.base.arrays import Array
from stream_rules.base.baskets import Baskets
from stream_rules.base.cached import cached_property
from stream_rules.counts.counts import Counts
from stream_rules.recommend.cart import CartQuery
from stream_rules.recommend.context import ALONE, HAS_RULE, UNKNOWN, boxed, context_of, with_latest
from stream_rules.recommend.evidence import EVIDENCE, Evidence
from stream_rules.recommend.neighbours import ALL, REACH, prepare_neighbours
from stream_rules.recommend.pipeline import Row, pipeline_of
from stream_rules.recommend.weights import Fit

BEST_SELLERS = 64  # that compete with a cart's partners, unless the list would then be short
MAX_CART = 128  # of a larger cart, the rarest items are asked with: they say the most
MAX_OWN_BASKETS = 100  # a customer's newest

NO_ITEMS = np.empty(0, np.int64)
GUEST = Baskets.blank(0)

_SORTS = {"score": 0, "confidence": 1, "lift": 2}  # places in a `Row`
_MOST_PREPARED = 2048
_LEAST_CHANCES, _RAREST_REPEAT = 200, 1 / 1000
# A `Plan` is passed as a plain tuple, whose type numba checks more quickly.
_NEIGHBOURS_ONLY = 0, REACH, False, False, False, False, False, False, 0, 0.0, 0.0


def offers_again(counts: Counts) -> bool:
    """False for a shop whose customers have come back, but hardly ever for the same item."""
    repeats, chances = int(counts.histories.repeats.sum()), int(counts.histories.chances.sum())
    return chances < _LEAST_CHANCES or repeats >= chances * _RAREST_REPEAT


class Ranker:
    """Making one builds the counts' indexes. It is safe to share between threads.

    The `withheld` codes are never ranked, and `variants` do not count towards a list's limit.
    """

    def __init__(
        self,
        counts: Counts,
        ids: Array,
        fit: Fit,
        withheld: Array = NO_ITEMS,
        variants: Array = NO_ITEMS,
        evidence: tuple[Evidence, ...] = EVIDENCE,
    ) -> None:
        self._counts, self._ids, self._offers_again = counts, ids, offers_again(counts)
        self._context = context_of(counts, fit, withheld, variants)
        self._box, self._states = boxed(self._context), self._context.states.data
        self._rank, self._lookups = pipeline_of(evidence), 0

    def warm(self, older: "Ranker") -> None:
        """Load the kernels, and find as many best sellers' neighbours as the older one had lookups.

        Call it before this ranker is shared: unlike a lookup, it lets other threads run meanwhile.
        """
        total = min(older._lookups, _MOST_PREPARED)
        best = _highest(self._counts.item_counts, total)[:total] if total else NO_ITEMS
        self.prepare(best)

    def prepare(self, items: Array) -> None:
        """Find these int64 items' neighbours while other threads run. None of them may use this."""
        prepare_neighbours(self._box, items)
        self._find_neighbours([])

    def with_rules(self, codes: Iterable[int], most: int) -> list[int]:
        """The first `most` of these items that have a rule."""
        found, states = [], self._states
        for item in codes:
            if states[item] == UNKNOWN:
                self._find_neighbours([item])
            if states[item] == HAS_RULE:
                found.append(item)
                if len(found) == most:
                    break
        return found

    def lists(
        self,
        cart: list[int],
        query: CartQuery,
        own: Baskets,
        among: Array | None,
        barred: list[int],
        borrowed: bool,
    ) -> Iterator[list[Row]]:
        """Rows, best first: of the neighbours, and then of all partners. The reader skips repeats.

        Items come from the codes `among`, if those are given, and never from `barred`. A
        `borrowed` cart is not the one that was asked with, so its own items may be among them.
        """
        self._lookups += 1
        codes = np.array(cart if len(cart) <= MAX_CART else self._rarest(cart), np.int64)
        bars = codes if barred == cart and len(codes) == len(cart) else np.array(barred, np.int64)
        own = own if own is GUEST else _newest(own)
        sort, ceiling, only_listed = _SORTS[query.sort], math.inf, among is not None
        min_lift, min_confidence = float(query.min_lift or 0), float(query.min_confidence or 0)
        is_last_order = borrowed and not query.items
        runs = [(codes, sort, bool(query.fill))]
        if query.fill and (sort or min_lift or min_confidence):  # best sellers come after all rules
            runs = [(codes, sort, False), (NO_ITEMS, 0, True)]
        for asked, sort, fill in runs:
            for reach in (ALL,) if sort else (REACH, ALL):
                listed = among if among is not None else self._fillers(reach) if fill else NO_ITEMS
                plan = (
                    query.limit, reach, fill, only_listed, borrowed, is_last_order,
                    self._offers_again, True, sort, min_lift, min_confidence,
                )  # fmt: skip
                rows, is_ordered, lowest, has_more = self._rank(
                    self._box, asked, listed, bars, own.offsets, own.items, plan
                )
                if not is_ordered:
                    self._sort(rows, sort)
                # More partners give higher scores, but no score may rise along the list.
                yield rows if ceiling == math.inf else [(min(r[0], ceiling), *r[1:]) for r in rows]
                ceiling = ceiling if sort else min(ceiling, lowest)
                if not has_more:
                    break

    def best_evidence(
        self, cart: list[int], own: Baskets, is_last_order: bool, most: int
    ) -> tuple[Array, Array]:
        """For the fit: the codes of up to `most` best candidates with fill, and their evidence.

        It is read from the scratch arrays, so no other thread may use this ranker meanwhile.
        """
        codes = np.array(cart if len(cart) <= MAX_CART else self._rarest(cart), np.int64)
        plan = (
            most + 1, REACH, True, False, is_last_order, is_last_order,
            self._offers_again, False, 0, 0.0, 0.0,
        )  # fmt: skip
        own = _newest(own)
        rows, *_ = self._rank(
            self._box, codes, self._best_sellers, NO_ITEMS, own.offsets, own.items, plan
        )
        edge = rows[most][0] if len(rows) > most else -1.0  # which of a tie is first follows codes
        best = np.array([row[3] for row in rows if row[0] > edge], np.int64)
        return best, self._context.evidence[self._context.items["place"][best]]

    def use_latest(self, latest_counts: Array) -> None:
        """For the fit: go on with another trend. Neighbours do not depend on it, and are kept."""
        self._counts = replace(self._counts, latest_counts=latest_counts)
        self._context = with_latest(self._context, self._counts)
        self._box = boxed(self._context)
        vars(self).pop("_best_sellers", None)

    def _find_neighbours(self, cart: list[int]) -> None:
        codes = np.array(cart, np.int64)
        self._rank(
            self._box, codes, NO_ITEMS, NO_ITEMS, GUEST.offsets, GUEST.items, _NEIGHBOURS_ONLY
        )

    def _sort(self, rows: list[Row], by: int) -> None:
        """Ties go to the higher score, then to the item's higher count, then by id."""
        ids, count_of = self._ids, self._counts.item_counts.item
        rows.sort(key=lambda row: (-row[by], -row[0], -count_of(row[3]), ids[row[3]]))

    def _rarest(self, cart: list[int]) -> list[int]:
        by_rarity = sorted(cart, key=self._counts.item_counts.item)
        chosen = set(self.with_rules(by_rarity, MAX_CART))
        return [item for item in cart if item in chosen]

    def _fillers(self, reach: int) -> Array:
        return self._best_sellers if reach == REACH else np.flatnonzero(self._counts.item_counts)

    @cached_property
    def _best_sellers(self) -> Array:
        """Over the whole window, and lately."""
        counts = self._counts
        overall = _highest(counts.item_masses + ALONE * counts.item_counts, BEST_SELLERS)
        lately = _highest(counts.latest_counts, BEST_SELLERS // 2)
        return np.union1d(overall, lately[counts.latest_counts[lately] > 2])


def _highest(values: Array, total: int) -> Array:
    """The places of so many of the highest values above 0, and of any that tie with the last."""
    cutoff = np.partition(values, -total)[-total] if len(values) > total else 0
    return np.flatnonzero(values >= max(cutoff, 1))


def _newest(own: Baskets) -> Baskets:
    if len(own) <= MAX_OWN_BASKETS:
        return own
    offsets = own.offsets[-MAX_OWN_BASKETS - 1 :]
    return Baskets(offsets - offsets[0], own.items[offsets[0] :])
