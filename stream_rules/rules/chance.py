"""What chance alone gives a rule, once basket sizes and item counts are allowed for.

Big baskets hold a bit of everything, so any two items meet more often than independence says.
Here an item is in a basket with odds (the item's pull) x (the size's reach), both fitted so that
every item count and basket size comes out as observed. Unlike a rate in proportion to size, this
lets best sellers fill up in huge baskets, which leaves more of those baskets to rare items.
"""

import math

import numpy as np

from stream_rules.base.arrays import Array
from stream_rules.base.jit import kernel
from stream_rules.mining.counts import Counts
from stream_rules.rules.batch import RuleBatch, sorted_across

_FITTING_ROUNDS = 60


class Chance:
    """Depends on no item's code, so equal windows give the very same floats."""

    def __init__(self, counts: Counts) -> None:
        item_counts, self._classes, items = np.unique(
            counts.item_counts, return_inverse=True, return_counts=True
        )
        self._sizes, self._baskets = _typical_sizes(counts.size_counts)
        self._presence = _presence(item_counts, items, self._sizes, self._baskets)

    def evidence(self, batch: RuleBatch, floor: float) -> Array:
        """-log of the Poisson tail of each rule's count, or 0 where that is below `floor`.

        The rules have one shape, and an antecedent.
        """
        tallies, evidence = batch.tallies, np.zeros(len(batch))
        # The expectation is never below that of independence, which is cheap and settles most.
        plain = tallies.left * tallies.right / tallies.baskets
        rows = np.flatnonzero(tallies.both > plain)
        both, plain = tallies.both[rows].astype(float), plain[rows]
        hopeful = np.flatnonzero(_surprise(both, plain) >= floor)
        if len(hopeful):
            rows, both = rows[hopeful], both[hopeful]
            expected = np.clip(self._expected(batch.take(rows)), plain[hopeful], both)
            found = _surprise(both, expected)
            evidence[rows] = np.where(found >= floor, found, 0)
        return evidence

    def _expected(self, batch: RuleBatch) -> Array:
        classes = [
            column
            for side in (batch.left, batch.right)
            for column in sorted_across([self._classes.take(codes) for codes in side])
        ]
        rooms = self._room(len(batch.left)), self._room(len(batch.right))
        rates = np.empty(len(batch))
        model = self._presence, self._sizes, self._baskets, *rooms
        steps = len(batch) * len(classes) * len(self._sizes)
        _meeting_rates.sized(steps)(np.stack(classes), len(batch.left), model, rates)
        expected: Array = batch.tallies.left * batch.tallies.right * rates
        return expected

    def _room(self, length: int) -> Array:
        """By size, the chance that so many items all fall on different places of a basket."""
        room: Array = np.maximum(1 - np.arange(length)[:, None] / self._sizes, 0).prod(axis=0)
        return room


def _surprise(count: Array, expected: Array) -> Array:
    """-log of a close upper bound on a Poisson tail above its mean.

    The tail is below a geometric series from its first term, and that term is below Stirling's.
    """
    spread = 2 * math.pi * count * (1 - expected / (count + 1)) ** 2
    surprise: Array = count * np.log(count / expected) - (count - expected) + np.log(spread) / 2
    return surprise


def _typical_sizes(size_counts: Array) -> tuple[Array, Array]:
    """A few sizes, and how many baskets each stands for.

    Each doubling of the size is replaced by two points with its mean, variance and skew.
    """
    sizes = np.flatnonzero(size_counts[1:]) + 1
    octaves = np.ceil(np.log2(sizes))
    points: list[tuple[float, float]] = []
    for octave in np.unique(octaves):
        members = sizes[octaves == octave]
        baskets = size_counts[members]
        if len(members) <= 2:
            points += zip(members, baskets, strict=True)
            continue
        total = baskets.sum()
        mean = (members * baskets).sum() / total
        variance, third = (((members - mean) ** power * baskets).sum() / total for power in (2, 3))
        shift = third / variance / 2
        reach = math.sqrt(shift**2 + variance)
        upper = (reach - shift) / (2 * reach)
        points += [
            (mean + shift - reach, total * (1 - upper)),
            (mean + shift + reach, total * upper),
        ]
    typical, weights = np.array(points, float).T.copy()
    return typical, weights


def _presence(item_counts: Array, items: Array, sizes: Array, baskets: Array) -> Array:
    """The chance that an item of each count is in a basket of each size.

    `items` have each count. Newton steps on the log odds alternate between items and sizes.
    """
    pull = np.maximum(item_counts, 1e-9) / (sizes * baskets).sum()
    reach = sizes.copy()

    def chances() -> Array:
        odds = np.outer(pull, reach)
        shares: Array = odds / (1 + odds)
        return shares

    def step(presence: Array, weights: Array, wanted: Array) -> Array:
        slopes = np.einsum("ij,j->i", presence * (1 - presence), weights)
        gaps = wanted - np.einsum("ij,j->i", presence, weights)
        steps: Array = np.clip(gaps / (slopes + 1e-6), -1, 1)
        return steps

    for _ in range(_FITTING_ROUNDS):
        reach *= np.exp(step(chances().T, items * (item_counts > 0.0), sizes))
        steps = step(chances(), baskets, item_counts) * (item_counts > 0)
        pull *= np.exp(steps)
        if np.abs(steps).max() < 1e-4:
            break
    return chances()


@kernel
def _meeting_rates(
    classes: Array, split: int, model: tuple[Array, Array, Array, Array, Array], rates: Array
) -> None:
    """The chance that a given basket with the antecedent is a given one with the consequent.

    `classes[place, rule]` is a row of `presence`; places below `split` are the antecedent. Each
    side is spread over the sizes as its items predict, and within a size the sides are independent
    but for the places that they take from each other.
    """
    presence, sizes, baskets, left_room, right_room = model
    length, points = len(classes), len(sizes)
    left, right, taken = np.empty(points), np.empty(points), np.empty(points)
    for rule in range(len(rates)):
        for point in range(points):
            left[point], right[point], taken[point] = left_room[point], right_room[point], 0.0
        for place in range(length):
            row, side = classes[place, rule], left if place < split else right
            for point in range(points):
                side[point] *= presence[row, point]
                taken[point] += presence[row, point]
        lefts = rights = meetings = 0.0
        for point in range(points):
            together = left[point] * right[point]
            for place in range(split, length):
                free = max(sizes[point] - place, 0.0)
                together *= free / max(sizes[point] - (place - split) - taken[point], free, 1e-9)
            lefts += baskets[point] * left[point]
            rights += baskets[point] * right[point]
            meetings += baskets[point] * together
        # With no typical size that can hold the rule, nothing is known, so nothing surprises.
        rates[rule] = meetings / (lefts * rights) if meetings > 0 else np.inf
