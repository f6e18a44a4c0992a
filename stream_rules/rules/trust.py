"""Whether a rule is more than chance, and whether a simpler rule already says as much."""

import math
from functools import cache, lru_cache, partial

import numpy as np

from stream_rules.base.arrays import Array
from stream_rules.base.cached import cached_property
from stream_rules.counts.counts import Counts
from stream_rules.rules.batch import RuleBatch, count_columns, rearranged, splits_of
from stream_rules.rules.chance import Chance
from stream_rules.rules.generate import itemsets
from stream_rules.rules.measures import RuleCounts
from stream_rules.rules.pvalues import fisher_p

FALSE_DISCOVERY_RATE = 0.01

_COMPARISONS = 1 << 13  # with simpler rules, after which those found redundant are set aside


class Trust:
    """The labels of one generation's rules. No query changes them."""

    def __init__(self, counts: Counts) -> None:
        self._counts = counts

    def margins(self, batch: RuleBatch, least: float = 0) -> Array:
        """How far each rule's evidence is above the bar: it is significant from 0.

        A margin below `least` is not worked out, and comes back negative.
        """
        if not batch.split:
            return np.full(len(batch), -1.0)
        bar = self._bar(batch.split, len(batch.items) - batch.split, self._discoveries)
        return self._chance.evidence(batch, bar + least) - bar

    def doubts(self, counts: RuleCounts, lefts: Array, rights: Array) -> list[str]:
        """What to say of each rule if it is not significant. The sides have these lengths.

        Fisher's test, which knows nothing of basket sizes, is held to the same bar in each tail.
        """
        if not len(lefts):
            return []
        both, left, right, total = counts.both, counts.left, counts.right, counts.baskets
        shapes = zip(lefts.tolist(), rights.tolist(), strict=True)
        bar = cache(partial(self._bar, discoveries=self._discoveries))
        highest_p = np.exp([-bar(*shape) if shape[0] else -np.inf for shape in shapes])
        are_above = fisher_p(both, left, right, total) < highest_p
        are_below = fisher_p(left - both, left, total - right, total) < highest_p
        doubts: list[str] = np.select(
            [are_below, are_above], ["avoid each other", "basket size explains it"], "may be chance"
        ).tolist()
        return doubts

    def redundant(self, batch: RuleBatch) -> Array:
        """True where part of the antecedent, or none of it, gives at least the same confidence."""
        both, left = batch.counts.both, batch.counts.left
        redundant: Array = (batch.counts.excess <= 0) & bool(batch.split)
        rows = (~redundant).nonzero()[0]  # those that no simpler rule has matched so far
        for size in range(batch.split - 1, 0, -1):
            if not len(rows):
                break
            simpler = _simpler_rules(batch.split, len(batch.items), size)
            while len(simpler) and len(rows):
                step = _COMPARISONS // len(rows) + 1
                items = rearranged(batch.items.take(rows, 1), simpler[:step])
                their_both, their_left = (
                    count_columns(self._counts, side).reshape(-1, len(rows))
                    for side in (items, items[:size])
                )
                matched = (their_both * left[rows] >= both[rows] * their_left).any(axis=0)
                redundant[rows] = matched
                rows, simpler = rows.compress(~matched), simpler[step:]
        return redundant

    @cached_property
    def _chance(self) -> Chance:
        return Chance(self._counts)

    @cached_property
    def _items(self) -> int:
        return int(np.count_nonzero(self._counts.item_counts))

    def _bar(self, left: int, right: int, discoveries: float) -> float:
        """-log of the p-value that a rule of this shape must reach.

        For pairs this is Benjamini and Hochberg's. Every other shape is allowed as many chance
        findings as the pairs are, shared among all the rules of that shape that could exist.
        """
        possible = math.comb(self._items, left) * math.comb(self._items - left, right)
        tests = possible // 2 if left == right else possible  # a rule and its reverse are one test
        return math.log(tests) - math.log(FALSE_DISCOVERY_RATE * min(discoveries, tests))

    @cached_property
    def _discoveries(self) -> int:
        """How many pairs pass Benjamini-Hochberg, or 1. A pair that is not counted has p = 1."""
        counts, pairs = self._counts, self._counts.level(2)
        lowest = self._bar(1, 1, max(pairs.size, 1))
        hopeful = [np.empty(0)]
        for piece in itemsets(pairs):
            items, both = piece.items.T.copy(), piece.counts.astype(np.int64)
            left, right = counts.item_counts.take(items)
            batch = RuleBatch(items, 1, RuleCounts(both, left, right, counts.baskets))
            evidence = self._chance.evidence(batch, lowest)
            hopeful.append(evidence[evidence > 0])
        ordered = np.concatenate(hopeful)
        ordered.sort()
        # The bar depends on how many pass it: lower that number until the two agree.
        passing = len(ordered)
        while passing > 1:
            passed = len(ordered) - int(ordered.searchsorted(self._bar(1, 1, passing)))
            if passed == passing:
                break
            passing = passed
        return max(passing, 1)


@lru_cache(maxsize=64)
def _simpler_rules(split: int, length: int, size: int) -> Array:
    """A row for each part of the antecedent of this size: its places, then the consequent's."""
    parts = splits_of(split, size)[:, :size]
    return np.hstack([parts, np.tile(np.arange(split, length), (len(parts), 1))])
