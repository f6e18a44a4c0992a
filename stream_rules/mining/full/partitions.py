"""Baskets laid out for the search, and the mining of any run of their partitions."""

from dataclasses import dataclass

import numpy as np

from stream_rules.base.arrays import Array, offsets_of
from stream_rules.base.cached import cached_property
from stream_rules.counts.table import NO_WEIGHTS, Table
from stream_rules.mining.full.kernels import Quota, Scratch, search
from stream_rules.mining.full.lines import RankedLines, fill_lines
from stream_rules.mining.full.records import Records, write_itemsets

_NO_BASKET_WEIGHTS = np.empty(0, np.int64)
_FIRST_RECORDS = 1 << 22  # a run that finds more is searched again, with room for what it found


def ranked_items(item_counts: Array, min_count: int) -> tuple[Array, Array]:
    """The frequent items' codes, commonest first; and by code, each item's rank or -1."""
    frequent = (item_counts >= min_count).nonzero()[0]
    ranked = frequent[(-item_counts[frequent]).argsort(kind="stable")].astype(np.int32)
    rank_of = np.full(len(item_counts), -1, np.int32)
    rank_of[ranked] = np.arange(len(ranked))
    return ranked, rank_of


@dataclass(frozen=True)
class Partitions:
    """One partition per frequent item, commonest first: the itemsets whose rarest item it is.

    Partitions share nothing but the quota, so threads or machines can mine any runs of them.
    """

    lines: RankedLines
    items: Array  # int32 by rank; the items' codes
    counts: Array  # int64 by rank
    steps: Array  # int64 by rank; the pairs in the partition's baskets, which measure its work

    @classmethod
    def of(
        cls,
        offsets: Array,
        items: Array,
        item_counts: Array,
        min_count: int,
        basket_weights: Array = _NO_BASKET_WEIGHTS,
    ) -> "Partitions":
        """From baskets that hold each item once, in any order."""
        ranked, rank_of = ranked_items(item_counts, min_count)
        counts = item_counts[ranked]
        starts = offsets_of(counts)
        lines = RankedLines(
            np.empty(len(items), np.uint32),
            starts,
            np.empty(starts[-1], np.uint32),
            np.empty(starts[-1] if len(basket_weights) else 0, np.int32),
        )
        steps, sizes = np.empty(len(ranked), np.int64), np.zeros(len(offsets), np.uint32)
        fill_lines(offsets, items, rank_of, basket_weights, lines, steps, sizes)
        return cls(lines, ranked, counts, steps)

    @property
    def highest_count(self) -> int:
        return int(self.counts[0]) if len(self.counts) else 0

    @cached_property
    def total_steps(self) -> int:
        return int(self.steps.sum())

    def runs(self, total: int) -> list[range]:
        """At most `total` runs of about equal work, which cover the partitions that hold pairs."""
        if not self.total_steps:
            return []
        shares = [1, *(max(1, run * self.total_steps // total) for run in range(1, total + 1))]
        first, *lasts = self.steps.cumsum().searchsorted(shares).tolist()
        bounds = sorted({first, *(last + 1 for last in lasts)})
        return list(map(range, bounds, bounds[1:]))


class Miner:
    """Mines runs of partitions in one thread, reusing its memory."""

    def __init__(self, partitions: Partitions, max_length: int | None, budget: int) -> None:
        self._partitions, self._budget = partitions, budget
        self._max_length = min(int(max_length or 255), budget.bit_length() + 4)
        items, baskets = len(partitions.items) + 1, partitions.highest_count + 1
        # A partition's matrix has a column for each commoner item, and a bit for each basket.
        cells = int((np.arange(items - 1) * partitions.counts).max()) // 64 + items
        self._work = Scratch(
            counters=np.zeros(items, np.uint32),
            picked=np.empty(items, np.uint32),
            column_of=np.empty(items, np.uint32),
            sums=np.empty(items, np.int64),
            words=np.zeros(items, np.uint64),
            places=np.empty(baskets, np.uint32),
            live_rows=np.empty(baskets // 64 + 2, np.uint32),
            columns=np.empty((self._max_length, items), np.uint32),
            counts=np.empty((self._max_length, items), np.uint32),
            matrices=np.empty((self._max_length, cells), np.uint64),
            transposed=np.empty(2 * cells, np.uint64),
            transposed_start=np.empty(items, np.uint64),
            frames=np.empty((self._max_length, 4), np.int64),
        )
        self._records = self._allocate(min(_FIRST_RECORDS, 4 * partitions.total_steps + 4096))
        self._size = 0

    def search(self, run: range, quota: Quota) -> None:
        """Find the run's itemsets and add them to `quota`, whose minimums may rise."""
        lines, steps = self._partitions.lines, self._partitions.steps
        self._records.totals.fill(0)
        self._size = search(
            run.start, run.stop, self._max_length, lines, steps, quota, self._work, self._records
        )

    def tables(self, run: range, quota: Quota, code_of: Array) -> list[Table]:
        """What the last `search` found, pairs first, with some rows under a minimum that rose.

        Where codes fall as ranks rise, the rows are in dictionary order.
        """
        if self._size > len(self._records.counts):
            self._records = self._allocate(min(self._size, 2 * self._budget + len(run)))
            # The run is known to fit at the minimums that it reached.
            self.search(run, quota._replace(room=np.full_like(quota.room, self._budget)))
        totals = self._records.totals.tolist()
        ends, cell, row = np.empty((len(totals), len(totals) + 2), np.int64), 0, 0
        for length, total in enumerate(totals):
            ends[length, :2] = cell, row = cell + total * length, row + total
        items, counts = np.empty(cell, np.int32), np.empty(row, np.int32)
        weights = np.empty(totals[2] if len(self._records.weights) else 0, np.int64)
        write_itemsets(self._records, self._size, code_of, ends, (items, counts, weights))
        return [
            Table(
                items[cell : cell + total * length].reshape(total, length),
                counts[row : row + total],
                weights if length == 2 else NO_WEIGHTS,
            )
            for length, (cell, row) in enumerate(ends[:, :2].tolist())
            if (total := totals[length])
        ]

    def _allocate(self, size: int) -> Records:
        return Records(
            np.empty(size, np.uint8),
            np.empty(size, np.uint32),
            np.empty(size, np.uint32),
            np.empty(size if len(self._partitions.lines.weights) else 0, np.int64),
            np.empty(self._max_length + 1, np.int64),
        )
