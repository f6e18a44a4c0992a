"""How often items and pairs occur on each side of a comparison."""

from dataclasses import dataclass

import numpy as np

from stream_rules.base.arrays import Array, offsets_of
from stream_rules.base.baskets import Baskets
from stream_rules.base.jit import kernel

MIN_COUNT = 10  # over both sides; anything rarer cannot be significant after correction
MAX_PAIRS = 2_000_000
_SIZE_CLASSES = np.array([2, 3, 4, 5, 7, 9, 12, 16, 22, 30, 42, 60, 80])
_SAME_SIZES = 0.05
_MOVER_SIGMAS, _FEW_MOVERS = 4, 10


@dataclass(frozen=True)
class Split:
    """Numbers of baskets on the two sides.

    `by_size` is how many would be recent if the sides differed only in their basket sizes.
    """

    recent: Array
    reference: Array
    by_size: Array

    def __getitem__(self, rows: Array) -> "Split":
        return Split(self.recent[rows], self.reference[rows], self.by_size[rows])

    def __sub__(self, other: "Split") -> "Split":
        return Split(
            self.recent - other.recent,
            self.reference - other.reference,
            self.by_size - other.by_size,
        )

    @property
    def pooled(self) -> Array:
        total: Array = self.recent + self.reference
        return total


@dataclass(frozen=True)
class PairCounts:
    """The counts of all baskets, of each item, and of the pairs `(left, right)`."""

    baskets: Split
    items: Split
    left: Array
    right: Array
    pairs: Split
    min_count: int

    def gained(self, counts: Split) -> Array:
        """Recent baskets beyond those that the reference's rate would give."""
        scale = self.baskets.recent / self.baskets.reference
        gained: Array = counts.recent - counts.reference * scale
        return gained

    def growth(self, counts: Split) -> Array:
        """The log of the recent rate over the reference's; infinite if one of them is zero."""
        with np.errstate(divide="ignore", invalid="ignore"):
            rates = counts.recent / self.baskets.recent, counts.reference / self.baskets.reference
            growth: Array = np.log(rates[0] / rates[1])
        return growth


def chance_lift(sizes: Array) -> float:
    """The lift that unrelated items get just because baskets differ in size."""
    return float((sizes * (sizes - 1)).mean() / sizes.mean() ** 2)


def count_pairs(
    baskets: Baskets, is_recent: Array, item_total: int, room: int = MAX_PAIRS
) -> PairCounts:
    """Count every item, and the pairs from the lowest count that fits `room`."""
    item_counts = np.bincount(baskets.items, minlength=item_total)
    chances = _recent_chances(baskets, is_recent, item_counts)
    items = np.zeros((item_total, 3))
    codes = np.empty((room + item_total, 2), np.int32)
    pairs = np.empty((room + item_total, 3))
    scratch = np.zeros((item_total, 3)), np.empty(item_total, np.int32)
    source = baskets.offsets, baskets.items, *baskets.by_item(item_counts), is_recent, chances
    item, used, min_count = 0, 0, MIN_COUNT
    while item < item_total:
        item, used = _count(*source, *scratch, items, codes, pairs, item, used, min_count)
        while used > room:
            min_count += (min_count + 1) // 2
            kept = np.flatnonzero(pairs[:used, 0] >= min_count)
            used = len(kept)
            codes[:used], pairs[:used] = codes[kept], pairs[kept]
    recent = is_recent.sum()
    everything = _split(np.array([[len(baskets), recent, recent]], float))
    left, right = codes[:used].T.copy()
    return PairCounts(everything, _split(items), left, right, _split(pairs[:used]), min_count)


def _split(sums: Array) -> Split:
    pooled, recent, by_size = sums.T
    return Split(recent.copy(), pooled - recent, by_size.copy())


def _recent_chances(baskets: Baskets, is_recent: Array, item_counts: Array) -> Array:
    """For each basket, the share of baskets of about its size that are recent.

    A change in sizes that is small, or is all the doing of a few items, explains no finding away:
    a new bundle may be its cause.
    """
    sizes = baskets.sizes
    if _are_alike(sizes, is_recent) or _are_alike(
        _sizes_without_movers(baskets, is_recent, item_counts), is_recent
    ):
        return np.full(len(sizes), is_recent.mean())
    classes = np.searchsorted(_SIZE_CLASSES, sizes, side="right")
    chances: Array = np.bincount(classes, is_recent)[classes] / np.bincount(classes)[classes]
    return chances


def _are_alike(sizes: Array, is_recent: Array) -> bool:
    recent, reference = sizes[is_recent & (sizes > 0)], sizes[~is_recent & (sizes > 0)]
    if not (len(recent) and len(reference)):
        return False
    spreads = [(side**2).mean() / side.mean() ** 2 for side in (recent, reference)]
    shifts = np.log([recent.mean() / reference.mean(), spreads[0] / spreads[1]])
    return bool(np.abs(shifts).max() < _SAME_SIZES)


def _sizes_without_movers(baskets: Baskets, is_recent: Array, item_counts: Array) -> Array:
    """Without the few items whose share of baskets plainly moved. If many did, all are kept."""
    share, lines = is_recent.mean(), np.repeat(is_recent, baskets.sizes)
    excess = np.bincount(baskets.items[lines], minlength=len(item_counts)) - item_counts * share
    variance = item_counts * share * (1 - share) * (1 - item_counts / len(baskets))
    is_mover = excess**2 > _MOVER_SIGMAS**2 * (variance + 1)
    if is_mover.sum() > min(_FEW_MOVERS, np.count_nonzero(item_counts) / 2):
        return baskets.sizes
    kept: Array = np.diff(offsets_of(~is_mover[baskets.items])[baskets.offsets])
    return kept


@kernel
def _count(
    offsets: Array,
    items: Array,
    starts: Array,
    owners: Array,
    is_recent: Array,
    chances: Array,
    row: Array,
    touched: Array,
    item_sums: Array,
    codes: Array,
    pair_sums: Array,
    item: int,
    used: int,
    min_count: int,
) -> tuple[int, int]:
    """Sum (1, is_recent, chance) over the baskets of each item, and of its pairs with lower codes.

    Starts at `item`, appends after `used` pairs, and stops when another item's pairs might not
    fit. Returns both positions.

    offsets, items: those of `Baskets`.
    starts, owners: item `i` is in the baskets `owners[starts[i]:starts[i + 1]]`.
    is_recent, chances: by basket.
    row, touched: scratch. The three sums by partner, all 0 between items, and the partners met.
    item_sums: the three sums by item.
    codes, pair_sums: by pair, its two items and its three sums.
    """
    while item < len(row) and used + len(row) <= len(codes):
        partners = 0
        paired = starts[item + 1] - starts[item] >= min_count
        for place in range(starts[item], starts[item + 1]):
            basket = owners[place]
            recent, chance = 1.0 if is_recent[basket] else 0.0, chances[basket]
            item_sums[item, 0] += 1
            item_sums[item, 1] += recent
            item_sums[item, 2] += chance
            line = offsets[basket]
            while paired and items[line] < item:
                other = items[line]
                if row[other, 0] == 0:
                    touched[partners] = other
                    partners += 1
                row[other, 0] += 1
                row[other, 1] += recent
                row[other, 2] += chance
                line += 1
        for place in range(partners):
            other = touched[place]
            codes[used, 0] = other
            codes[used, 1] = item
            for column in range(3):
                pair_sums[used, column] = row[other, column]
                row[other, column] = 0
            if pair_sums[used, 0] >= min_count:
                used += 1
        item += 1
    return item, used
