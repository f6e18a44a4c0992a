"""One generation's counts into ranked, cited items. It knows nothing of the catalogue."""

import math
import threading
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from operator import attrgetter, itemgetter

import numpy as np

from stream_rules.base.arrays import Array
from stream_rules.base.vocabulary import Vocabulary
from stream_rules.mining.counts import Counts
from stream_rules.rules import citing, ranking
from stream_rules.rules.cart import CartQuery, Recommendation
from stream_rules.rules.ranking import ALL, REACH

MAX_VOTERS = 64  # of a larger cart, the rarest items vote: they say the most

_NO_ITEMS = np.empty(0, np.int64)
_ANY_RULE = 1, REACH, False, False, False
_WIDENING = 8
_SCORE_AND_COUNT = itemgetter(1, 2)


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.cache = ranking.new_cache()


class Ranker:
    """Free to make, and safe to share between threads: racing ones compute the same values."""

    def __init__(self, counts: Counts, vocabulary: Vocabulary) -> None:
        self._counts, self._vocabulary = counts, vocabulary
        self._thread = _PerThread()

    def warm(self) -> None:
        """Build the tables' indexes and compile the kernels."""
        items, scores, together, _, _ = self._best(_NO_ITEMS, _NO_ITEMS, _ANY_RULE)
        cited = self._cite(_NO_ITEMS, items, together, CartQuery(()))
        citing.promote(scores, cited, _NO_ITEMS, together, self._counts.item_counts)

    def has_rules(self, cart: list[int]) -> bool:
        return self._best(self._voters(cart), _NO_ITEMS, _ANY_RULE)[3]

    def rounds(
        self, cart: list[int], query: CartQuery, among: Array | None, *, borrowed: bool
    ) -> Iterator[list[Recommendation]]:
        """Lists that go on from one another, best first. The reader skips repeats.

        The first is just long enough if no filter touches it; later ones go on until no rule, or
        with `fill` no item, is left. Items come from the codes `among`, if those are given. A
        `borrowed` cart is not the shopper's, so its own items may be among them.
        """
        voters = self._voters(cart)
        if query.sort == "score" and not (query.min_lift or query.min_confidence):
            return self._by_score(voters, query, among, borrowed, query.fill)
        return self._rules_first(voters, query, among, borrowed)

    def _voters(self, cart: list[int]) -> Array:
        if len(cart) > MAX_VOTERS:
            counts = self._counts.item_counts[cart]
            places = np.flatnonzero(counts >= self._counts.thresholds.pair)
            by_rarity = places[np.argsort(counts[places], kind="stable")].tolist()
            useful = (place for place in by_rarity if self.has_rules([cart[place]]))
            cart = [cart[place] for place in sorted(islice(useful, MAX_VOTERS))]
        return np.array(cart, np.int64)

    def _by_score(
        self,
        cart: Array,
        query: CartQuery,
        among: Array | None,
        borrowed: bool,
        fill: bool,
        ceiling: float = math.inf,
    ) -> Iterator[list[Recommendation]]:
        for reach in (REACH, ALL):
            others = among if among is not None else self._fillers(reach) if fill else _NO_ITEMS
            promotes = reach == REACH and len(cart) > 1
            wanted, lowest = max(query.limit, citing.SHORTLIST if promotes else 1), ceiling
            while True:
                plan = wanted, reach, fill, among is not None, borrowed
                items, scores, together, _, has_more = self._best(cart, others, plan)
                cited = self._cite(cart, items, together, query)
                if promotes:
                    citing.promote(scores, cited, cart, together, self._counts.item_counts)
                if found := self._in_order(items, scores, cited, fill, ceiling):
                    lowest = found[-1].score
                    yield found
                if len(items) < wanted:
                    break
                wanted *= _WIDENING
            if not (has_more or fill):
                return
            ceiling = lowest  # more votes give higher scores, but these items come later

    def _rules_first(
        self, cart: Array, query: CartQuery, among: Array | None, borrowed: bool
    ) -> Iterator[list[Recommendation]]:
        """Filtered or sorted by the cited rules' measures, with best sellers after all rules."""
        lowest = math.inf
        for found in (
            self._by_score(cart, query, among, borrowed, fill=False)
            if query.sort == "score"
            else self._by_measure(cart, query, among, borrowed)
        ):
            lowest = found[-1].score if query.sort == "score" else lowest
            yield found
        if query.fill:
            yield from self._by_score(_NO_ITEMS, query, among, False, True, lowest)

    def _by_measure(
        self, cart: Array, query: CartQuery, among: Array | None, borrowed: bool
    ) -> Iterator[list[Recommendation]]:
        plan = ALL, ALL, False, among is not None, borrowed
        items, scores, together, _, _ = self._best(
            cart, _NO_ITEMS if among is None else among, plan
        )
        cited = self._cite(cart, items, together, query)
        counts, of = cited[citing.COUNT], cited[citing.ANTECEDENT_COUNT]
        keys = counts / (of * cited[citing.ITEM_COUNT] if query.sort == "lift" else of)
        left, wanted = np.flatnonzero(counts), query.limit
        while len(left):
            place = max(len(left) - wanted, 0)
            is_next = keys[left] >= np.partition(keys[left], place)[place]
            rows, left = left[is_next], left[~is_next]
            found = self._in_order(items[rows], scores[rows], cited[:, rows], False, math.inf)
            yield sorted(found, key=attrgetter(query.sort), reverse=True)
            wanted *= _WIDENING

    def _in_order(
        self, items: Array, scores: Array, cited: Array, fill: bool, ceiling: float
    ) -> list[Recommendation]:
        """By score, then by the item's count, then by id."""
        ids, baskets, found = self._vocabulary.ids, self._counts.baskets, []
        rows = sorted(zip(ids[items].tolist(), scores.tolist(), *cited.tolist(), strict=True))
        rows.sort(key=_SCORE_AND_COUNT, reverse=True)
        for item, score, item_count, first, second, count, of in rows:
            if score > ceiling:
                score = ceiling
            if count:
                left = [ids[first]] if second < 0 else [ids[first], ids[second]]
                lift = count * baskets / (of * item_count)
                found.append(
                    Recommendation(item, item, score, "rule", left, count, of, count / of, lift)
                )
            elif fill:
                found.append(Recommendation(item, item, score, "popular"))
        return found

    def _best(
        self, cart: Array, others: Array, plan: ranking.Plan
    ) -> tuple[Array, Array, Array, bool, bool]:
        return ranking.best_items(cart, others, plan, self._pairs, self._totals, self._thread.cache)

    def _cite(self, cart: Array, items: Array, together: Array, query: CartQuery) -> Array:
        counts, (pairs, triples) = self._counts, self._levels
        limits = (
            counts.baskets,
            counts.thresholds.longer,
            float(query.min_lift or 0),
            float(query.min_confidence or 0),
            query.sort == "score",
        )
        return citing.citations(cart, items, together, pairs, triples, counts.item_counts, limits)

    def _fillers(self, reach: int) -> Array:
        return self._best_sellers if reach == REACH else np.flatnonzero(self._counts.item_counts)

    @cached_property
    def _best_sellers(self) -> Array:
        """By mass, and by count among the items that are only ever bought alone."""
        sales = self._counts.item_masses + self._counts.item_counts
        cutoff = np.partition(sales, -REACH)[-REACH] if len(sales) > REACH else 0
        return np.flatnonzero(sales >= max(cutoff, 1))

    @cached_property
    def _totals(self) -> ranking.Totals:
        return ranking.totals_of(self._counts)

    @cached_property
    def _pairs(self) -> ranking.Pairs:
        return ranking.pairs_of(self._counts)

    @cached_property
    def _levels(self) -> tuple[citing.Searchable, citing.Searchable]:
        return citing.searchable(self._counts.level(2)), citing.searchable(self._counts.level(3))
