"""The itemsets in the baskets of one move, length by length, with how their counts change."""

from dataclasses import dataclass

import numpy as np

from stream_rules.base.arrays import Array, opens_run, owners_of, pair_keys, spans, split_keys
from stream_rules.base.baskets import Baskets, Move
from stream_rules.base.cached import cached_property
from stream_rules.counts.counts import basket_weights
from stream_rules.counts.table import NO_WEIGHTS, Table


@dataclass(frozen=True)
class Delta:
    """Itemsets of one length in dictionary order, and their occurrences in the moved baskets.

    Occurrences in one basket that differ only in their last item are a group. A group's occurrences
    lie together, in order of that item.
    """

    itemsets: Array
    # By occurrence.
    rows: Array  # in `itemsets`
    groups: Array  # ascending
    weights: Array  # its basket's, and negative for one that leaves

    @classmethod
    def of_items(cls, move: Move, wanted: Array) -> "Delta":
        """Single items, leaving out of the baskets each item for which `wanted` is false."""
        baskets = Baskets.joined([move.after, move.before])
        weights = basket_weights(baskets.sizes)
        weights[len(move.after) :] *= -1
        kept = wanted[baskets.items]
        items, groups = baskets.items[kept], owners_of(baskets.sizes)[kept]
        return cls(np.arange(len(wanted), dtype=np.int32)[:, None], items, groups, weights[groups])

    def narrowed(self, wanted: Array) -> "Delta":
        """Only the itemsets for which `wanted` is true."""
        kept = wanted[self.rows].nonzero()[0]
        rows = wanted.cumsum()[self.rows[kept]] - 1
        itemsets = self.itemsets.compress(wanted, axis=0)
        return Delta(itemsets, rows, self.groups[kept], self.weights[kept])

    def extension_work(self) -> int:
        return int(self._following.sum())

    def extended(self) -> "Delta":
        """The itemsets that are one item longer, and whose subsets are all among these.

        Each joins two occurrences of one group.
        """
        firsts = owners_of(self._following)
        seconds = spans(np.arange(1, len(self.rows) + 1), self._following)
        keys = pair_keys(self.rows[firsts], self.itemsets[self.rows, -1][seconds])
        order = keys.argsort(kind="stable")  # which merges the sorted runs that baskets give
        keys, rows = keys[order], np.empty(len(keys), np.int64)
        opens = opens_run(keys)
        rows[order] = opens.cumsum() - 1
        prefixes, items = split_keys(keys[opens])
        itemsets = np.empty((len(items), self.itemsets.shape[1] + 1), np.int32)
        itemsets[:, :-1], itemsets[:, -1] = self.itemsets.take(prefixes, axis=0), items
        longer = Delta(itemsets, rows, firsts, self.weights[firsts])
        return longer.narrowed(self._holds_subsets(itemsets)) if itemsets.shape[1] > 2 else longer

    def count_changes(self) -> Array:
        return self._summed(np.sign(self.weights))

    def weight_changes(self) -> Array:
        return self._summed(self.weights)

    @cached_property
    def _following(self) -> Array:
        """For each occurrence, how many more its group has."""
        ends = np.bincount(self.groups).cumsum()
        following: Array = ends[self.groups] - np.arange(1, len(self.groups) + 1)
        return following

    def _holds_subsets(self, extensions: Array) -> Array:
        """The two subsets that were joined are known to be held."""
        table = Table(self.itemsets, np.ones(len(self.itemsets), np.int32), NO_WEIGHTS)
        columns = np.arange(extensions.shape[1])
        held = np.ones(len(extensions), np.bool_)
        for left_out in columns[:-2]:
            held &= table.find(extensions.compress(columns != left_out, axis=1)) >= 0
        return held

    def _summed(self, by_occurrence: Array) -> Array:
        sums = np.zeros(len(self.itemsets), np.int64)
        np.add.at(sums, self.rows, by_occurrence)
        return sums
