"""Changes that may be one customer's repeats. They stand only if they hold without that customer.

The tests take baskets to be independent, which one customer's repeated orders are not.
"""

from dataclasses import dataclass, replace

import numpy as np

from stream_rules.analysis.drift.changes import Changes
from stream_rules.analysis.drift.pairs import PairCounts
from stream_rules.base.arrays import Array, distinct, pair_keys
from stream_rules.base.baskets import Baskets
from stream_rules.base.jit import kernel

_SHARE_OF_CHANGE = 0.25  # of the baskets that an item or a pair gained or lost
_LEAST_CHANGE = 0.4  # of an item's recent baskets; a smaller change is taken as this large
_SHARE_OF_SHOP = 0.05  # of the recent baskets or lines: so many more or fewer move every share
_FEW_BASKETS = 5


@dataclass(frozen=True)
class Repeaters:
    customers: Array  # fingerprints
    items: Array  # the items and the rows of the pairs whose changes are in doubt
    pairs: Array
    move_shop: bool  # then every change is, that of the whole shop too


def find_repeaters(
    baskets: Baskets, is_recent: Array, customers: Array, counted: PairCounts, changes: Changes
) -> Repeaters:
    """The customers who each make much of some change. `customers` is by basket."""
    known, codes = np.unique(np.append(customers, 0), return_inverse=True)  # guests have code 0
    codes = codes[:-1]
    gains = np.where(is_recent, 1.0, -is_recent.sum() / (~is_recent).sum())
    is_large = np.zeros(len(known), np.bool_)
    for amounts in (np.ones(len(codes)), baskets.sizes):
        gained = np.bincount(codes, gains * amounts, len(known))
        is_large |= np.abs(gained) >= _SHARE_OF_SHOP * amounts[is_recent].sum()
    is_large &= (np.bincount(codes, minlength=len(known)) >= _FEW_BASKETS) & (known != 0)

    items, pairs = changes.items, changes.associations
    left, right = counted.left[pairs], counted.right[pairs]
    # A rule also weakens when somebody buys one of its items again and again without the other.
    singles = distinct(np.concatenate([items, left, right]))
    sold = counted.items[singles]
    gained = counted.gained(sold)
    gained = np.copysign(np.maximum(np.abs(gained), _LEAST_CHANGE * sold.recent), gained)
    changed = np.concatenate([gained, counted.gained(counted.pairs[pairs])])
    makers = np.zeros(len(changed), np.int64)
    if len(makers):
        starts, lists = baskets.by_item(counted.items.pooled.astype(np.int64))
        sides = np.concatenate([singles, left]), np.concatenate([singles, right])
        index = baskets.offsets, baskets.items, starts, lists
        _find_makers(*sides, changed, index, codes, gains, makers)
    found = np.union1d(known[is_large], known[makers[makers > 0]])
    if is_large.any():
        return Repeaters(found, items, pairs, move_shop=True)
    made = singles[makers[: len(singles)] > 0]
    in_doubt = (makers[len(singles) :] > 0) | np.isin(left, made) | np.isin(right, made)
    return Repeaters(found, items[np.isin(items, made)], pairs[in_doubt], move_shop=False)


def confirmed(
    counted: PairCounts,
    changes: Changes,
    repeaters: Repeaters,
    without: tuple[PairCounts, Changes] | None,
    alpha: float,
) -> Changes:
    """Each change in doubt takes the higher of its p-values with and `without` the repeaters.

    `without` is None if too few baskets are left to compare.
    """
    item_p, pair_p = changes.item_p.copy(), changes.pair_p.copy()
    items, pairs = repeaters.items, repeaters.pairs
    item_p[items] = pair_p[pairs] = 1
    if without:
        others, again = without
        agrees = counted.gained(counted.items[items]) * others.gained(others.items[items]) > 0
        item_p[items[agrees]] = np.maximum(changes.item_p, again.item_p)[items[agrees]]
        keys = pair_keys(counted.left[pairs], counted.right[pairs])
        _, places, rows = np.intersect1d(
            keys, pair_keys(others.left, others.right), assume_unique=True, return_indices=True
        )
        pairs = pairs[places]
        agrees = counted.gained(counted.pairs[pairs]) * others.gained(others.pairs[rows]) > 0
        pair_p[pairs[agrees]] = np.maximum(changes.pair_p[pairs], again.pair_p[rows])[agrees]
    stands = item_p <= alpha
    return replace(
        changes,
        item_p=item_p,
        pair_p=pair_p,
        items=changes.items[stands[changes.items]],
        associations=changes.associations[pair_p[changes.associations] <= alpha],
        carried=changes.carried[stands[changes.carriers]],
        carriers=changes.carriers[stands[changes.carriers]],
        follows={item: led for item, led in changes.follows.items() if stands[led]},
    )


@kernel
def _find_makers(
    left: Array,
    right: Array,
    changed: Array,
    index: tuple[Array, Array, Array, Array],
    codes: Array,
    gains: Array,
    makers: Array,
) -> None:
    """For each pair, or item paired with itself, find a customer whose repeats make its change.

    left, right, changed: by pair; its two items, and the baskets that it gained.
    index: `offsets` and `items` of `Baskets`; item `i` is in `lists[starts[i]:starts[i + 1]]`.
    codes, gains: by basket; its customer's code, and what it adds to a change.
    makers: by pair, 0 at first; gets the code of the customer with the most, if that is much.
    """
    offsets, items, starts, lists = index
    made, repeats = np.zeros(codes.max() + 1), np.zeros(codes.max() + 1, np.int32)
    for row in range(len(makers)):
        rarer, other = left[row], right[row]
        if starts[other + 1] - starts[other] < starts[rarer + 1] - starts[rarer]:
            rarer, other = other, rarer
        holding, most = lists[starts[rarer] : starts[rarer + 1]], _SHARE_OF_CHANGE
        for basket in holding:
            for line in range(offsets[basket], offsets[basket + 1]):
                if items[line] == other:
                    made[codes[basket]] += gains[basket] / changed[row]
                    repeats[codes[basket]] += 1
        for basket in holding:
            code = codes[basket]
            if code > 0 and repeats[code] > 1 and made[code] > most:
                makers[row], most = code, made[code]
            made[code], repeats[code] = 0, 0
