"""One generation's counts into ranked, cited items. It knows nothing of the catalogue."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from stream_rules.base.arrays import Array
from stream_rules.base.vocabulary import Vocabulary
from stream_rules.mining.counts import Counts
from stream_rules.rules import citing, ranking
from stream_rules.rules.cart import CartQuery, Recommendation
from stream_rules.rules.ranking import GAIN, ITEM

MAX_VOTERS = 64  # of a larger cart, the rarest items vote: they say the most
REACH = 256  # the partners that an item votes for, unless filters leave too few
ALL = 2**31

_CACHED_VOTES = 2_000_000  # 48 MB
_VOTES_PER_ENTRY = 8  # what an array's header weighs


class Ranker:
    """Free to make, and safe to share between threads: racing ones compute the same values."""

    def __init__(self, counts: Counts, vocabulary: Vocabulary) -> None:
        self._counts, self._vocabulary = counts, vocabulary
        self._votes: dict[int, Array] = {}
        self._room = _CACHED_VOTES

    def warm(self) -> None:
        """Build the tables' indexes and compile the kernels."""
        nothing = np.empty(0, np.int64)
        ranking.scores_of(self._best_sellers, nothing, 1, self._totals)
        self._cite(
            nothing, citing.cart_pair_counts(nothing, self._levels[0]), nothing, CartQuery(())
        )
        if len(self._counts.item_counts):
            ranking.votes_of(len(self._counts.item_counts) - 1, 1, *self._layers, self._totals)

    def voters_among(self, cart: list[int]) -> list[int]:
        """The cart's items that have rules, in the cart's order."""
        if len(cart) <= MAX_VOTERS:
            return [item for item in cart if len(self._votes_of(item))]
        voters: list[int] = []
        for place in np.argsort(self._counts.item_counts[cart], kind="stable").tolist():
            if len(voters) < MAX_VOTERS and len(self._votes_of(cart[place])):
                voters.append(place)
        return [cart[place] for place in sorted(voters)]

    def ranked(
        self, voters: list[int], query: CartQuery, among: Array | None
    ) -> Iterator[Recommendation]:
        """Best first, from the item codes `among` if given. The reader skips repeats.

        The first round is just long enough for a list that no filter touches; later ones go on
        until no rule, or with `fill` no item, is left.
        """
        cart = np.array(voters, np.int64)
        together = citing.cart_pair_counts(cart, self._levels[0])
        by_score = query.sort == "score" and not (query.min_lift or query.min_confidence)
        if by_score and among is None:
            parts = [*map(self._votes_of, voters)]
            complete = not query.fill and all(len(part) < REACH for part in parts)
            if query.fill:
                parts.append(self._best_sellers)
            yield from self._by_score(parts, cart, together, query)
            if complete:
                return
        parts = [ranking.votes_of(item, ALL, *self._layers, self._totals) for item in voters]
        if query.fill:
            parts.append(self._as_votes(np.flatnonzero(self._counts.item_counts)))
        if among is not None:
            parts = [part[np.isin(part[:, ITEM].astype(np.int32), among)] for part in parts]
        if by_score:
            yield from self._by_score(parts, cart, together, query)
        elif parts:
            yield from self._by_rule(np.concatenate(parts), cart, together, query)

    def _by_score(
        self, parts: list[Array], cart: Array, together: Array, query: CartQuery
    ) -> Iterator[Recommendation]:
        if not parts:
            return
        votes = parts[0] if len(parts) == 1 else np.concatenate(parts)
        wanted = query.limit + len(cart)
        while True:
            scored = ranking.scores_of(votes, cart, wanted, self._totals)
            items = scored[:, ITEM].astype(np.int64)
            cited = self._cite(cart, together, items, query)
            yield from self._in_order(items, scored[:, GAIN], cited, None)
            if len(scored) < wanted:
                return
            wanted *= 8

    def _by_rule(
        self, votes: Array, cart: Array, together: Array, query: CartQuery
    ) -> Iterator[Recommendation]:
        """Filtered or sorted by the cited rules' measures, with best sellers after all rules."""
        scored = ranking.scores_of(votes, cart, ALL, self._totals)
        items, scores = scored[:, ITEM].astype(np.int64), scored[:, GAIN]
        cited = self._cite(cart, together, items, query)
        count, of = cited[:, citing.COUNT], cited[:, citing.ANTECEDENT_COUNT]
        if query.sort == "score":
            keys = (count > 0).astype(np.float64)
        else:
            keys = count / (of * cited[:, citing.ITEM_COUNT] if query.sort == "lift" else of)
        order = np.lexsort((-scores, -keys))[: None if query.fill else np.count_nonzero(count)]
        wanted = query.limit
        while len(order):
            last = order[min(wanted, len(order)) - 1]
            size = wanted + np.count_nonzero(
                (keys[order[wanted:]] == keys[last]) & (scores[order[wanted:]] == scores[last])
            )
            rows, order = order[:size], order[size:]
            yield from self._in_order(items[rows], scores[rows], cited[rows], keys[rows].tolist())
            wanted *= 8

    def _in_order(
        self, items: Array, scores: Array, cited: Array, keys: list[float] | None
    ) -> Iterator[Recommendation]:
        """By key if there are any, then by score, then by the item's count, then by id."""
        ids, baskets = self._vocabulary.ids, self._counts.baskets
        rows = zip(
            keys or [0] * len(items), scores.tolist(), cited.tolist(), ids[items], strict=True
        )
        for _, score, (first, second, count, of, item_count), item in sorted(
            rows, key=lambda row: (-row[0], -row[1], -row[2][-1], row[3])
        ):
            if count:
                antecedent = [ids[first]] if second < 0 else [ids[first], ids[second]]
                lift = count * baskets / (of * item_count)
                yield Recommendation(
                    item, item, score, "rule", antecedent, count, of, count / of, lift
                )
            else:
                yield Recommendation(item, item, score, "popular")

    def _cite(self, cart: Array, together: Array, items: Array, query: CartQuery) -> Array:
        limits = (
            self._counts.baskets,
            self._counts.thresholds.longer,
            float(query.min_lift or 0),
            float(query.min_confidence or 0),
            query.sort == "score",
        )
        return citing.citations(
            cart, together, items, self._levels, self._counts.item_counts, limits
        )

    def _votes_of(self, item: int) -> Array:
        votes = self._votes.get(item)
        if votes is None:
            votes = ranking.votes_of(item, REACH, *self._layers, self._totals)
            if self._room < 0:
                self._votes, self._room = {}, _CACHED_VOTES
            self._votes[item] = votes
            self._room -= len(votes) + _VOTES_PER_ENTRY
        return votes

    @cached_property
    def _best_sellers(self) -> Array:
        masses = self._counts.item_masses
        cutoff = np.partition(masses, -REACH)[-REACH] if len(masses) > REACH else 0
        return self._as_votes(np.flatnonzero(masses >= max(cutoff, 1)))

    @staticmethod
    def _as_votes(items: Array) -> Array:
        """Votes that only enter the items, to compete by their popularity."""
        votes = np.zeros((len(items), 3))
        votes[:, ITEM], votes[:, ranking.VOTER] = items, ranking.NOBODY
        return votes

    @cached_property
    def _totals(self) -> ranking.Totals:
        counts = self._counts
        return ranking.totals_of(counts.item_counts, counts.item_masses, counts.baskets)

    @cached_property
    def _layers(self) -> tuple[ranking.Layer, ranking.Layer]:
        return ranking.layers_of(self._counts.level(2))

    @cached_property
    def _levels(self) -> tuple[citing.Searchable, citing.Searchable]:
        return citing.searchable(self._counts.level(2)), citing.searchable(self._counts.level(3))
