"""The lowest minimum counts that fit the budget, found while mining.

Every itemset found is entered under its count. When more meet a minimum than the budget allows,
no lower minimum can fit, so it rises and the search prunes harder. What is left at the end is the
lowest minimum that fits, whatever the order in which the partitions were mined.
"""

import numpy as np

from stream_rules.base.arrays import Array
from stream_rules.mining.kernels import Quota
from stream_rules.mining.thresholds import MiningOptions, Thresholds

LOWEST_AUTOMATIC_COUNT = 2


class Ledger:
    """How many itemsets are known at each count. It is not safe to share without a lock."""

    def __init__(self, options: MiningOptions, baskets: int, item_counts: Array) -> None:
        given, budget = options.given_count(baskets), options.budget
        self._max_length = options.max_length
        self._budgets = np.array([budget.given] if given else [budget.pairs, budget.longer])
        self._minimums = np.full(len(self._budgets), given or LOWEST_AUTOMATIC_COUNT)
        width = int(item_counts.max(initial=0)) + 2
        self._histogram = np.zeros((len(self._budgets), width), np.int64)
        self._room = self._budgets.copy()
        if given:
            self._histogram[0] = np.bincount(item_counts, minlength=width)
            self._settle()

    @property
    def budget(self) -> int:
        return int(self._budgets.sum())

    @property
    def thresholds(self) -> Thresholds:
        pair, longer = int(self._minimums[0]), int(self._minimums[-1])
        return Thresholds(pair if len(self._minimums) == 1 else 1, pair, longer, self._max_length)

    def quota(self, highest_count: int) -> Quota:
        """A copy for the search of partitions in which no count is above `highest_count`."""
        histogram = self._histogram[:, : highest_count + 2].copy()
        return Quota(self._minimums.copy(), self._room.copy(), histogram)

    def enter(self, found: Array, minimums: Array) -> None:
        """Take in what a search added to its quota's histogram, and the minimums it reached."""
        self._histogram[:, : found.shape[1]] += found
        np.maximum(self._minimums, minimums, out=self._minimums)
        self._settle()

    def _settle(self) -> None:
        for pool, budget in enumerate(self._budgets):
            minimum = max(self._minimums[0], self._minimums[pool])
            histogram = self._histogram[pool]
            if histogram[minimum:].sum() > budget:
                minimum += np.count_nonzero(np.cumsum(histogram[minimum:][::-1]) > budget)
            self._minimums[pool] = minimum
            self._room[pool] = budget - histogram[minimum:].sum()
