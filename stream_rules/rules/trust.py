"""Whether a rule is more than chance, and whether a simpler rule already says as much."""

import math
from functools import cached_property
from itertools import combinations

import numpy as np

from stream_rules.base.arrays import Array
from stream_rules.mining.counts import Counts
from stream_rules.rules.batch import RuleBatch, count_of, sorted_across
from stream_rules.rules.chance import Chance
from stream_rules.rules.generate import batch_of, itemsets

FALSE_DISCOVERY_RATE = 0.01


class Trust:
    """The labels of one generation's rules. No query changes them. Batches have one shape."""

    def __init__(self, counts: Counts) -> None:
        self._counts = counts

    def margins(self, batch: RuleBatch, least: float = 0) -> Array:
        """How far each rule's evidence is above the bar: it is significant from 0.

        A margin below `least` is not worked out, and comes back negative.
        """
        if "margin" in batch.notes:
            return batch.notes["margin"]
        if not batch.left:
            return np.full(len(batch), -1.0)
        bar = self._bar(len(batch.left), len(batch.right), self._discoveries)
        return self._chance.evidence(batch, bar + least) - bar

    def redundant(self, batch: RuleBatch) -> Array:
        """True where part of the antecedent, or none of it, gives at least the same confidence."""
        if "redundant" in batch.notes:
            return batch.notes["redundant"]
        if not batch.left:
            return np.zeros(len(batch), np.bool_)
        redundant = batch.tallies.excess <= 0
        rows, open_rules = np.flatnonzero(~redundant), batch.only(~redundant)
        for size in range(len(batch.left) - 1, 0, -1):
            for places in combinations(range(len(batch.left)), size):
                if not len(rows):
                    return redundant
                part = [open_rules.left[place] for place in places]
                left, both = (
                    count_of(self._counts, sorted_across(columns), len(rows))
                    for columns in (part, [*part, *open_rules.right])
                )
                matched = both * open_rules.tallies.left >= open_rules.tallies.both * left
                redundant[rows[matched]] = True
                rows, open_rules = rows[~matched], open_rules.only(~matched)
        return redundant

    def labelled(self, batch: RuleBatch) -> RuleBatch:
        return batch.noting(margin=self.margins(batch), redundant=self.redundant(batch))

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
        counts, pairs = self._counts, self._counts.level(2).size
        lowest = self._bar(1, 1, max(pairs, 1))
        hopeful = [np.empty(0)]
        for columns, found in itemsets(counts, 2):
            batch = batch_of(counts, columns[:1], columns[1:], found)
            evidence = self._chance.evidence(batch, lowest)
            hopeful.append(evidence[evidence > 0])
        ordered = np.concatenate(hopeful)
        ordered.sort()
        # From all the pairs down, until as many pass the bar as it was set for.
        passing = len(ordered)
        while passing > 1:
            passed = len(ordered) - int(np.searchsorted(ordered, self._bar(1, 1, passing)))
            if passed == passing:
                break
            passing = passed
        return max(passing, 1)
