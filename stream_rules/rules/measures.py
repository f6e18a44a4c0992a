"""Each measure of a rule, written once, over arrays of counts."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from stream_rules.base.arrays import Array
from stream_rules.rules.pvalues import chi_squared_p, fisher_p
from stream_rules.rules.query import Condition, Measure


@dataclass(frozen=True)
class Tallies:
    """How many baskets hold each rule, its antecedent and its consequent.

    The arrays are int64 and counts are below 2^31, so a product of two is exact.
    """

    both: Array
    left: Array
    right: Array
    baskets: int

    def take(self, rows: Array | slice) -> "Tallies":
        return Tallies(self.both[rows], self.left[rows], self.right[rows], self.baskets)

    @property
    def excess(self) -> Array:
        """The count above that of independence, times the number of baskets."""
        excess: Array = self.both * self.baskets - self.left * self.right
        return excess


_Ratio = tuple[Array, Array | int]


def _conviction(t: Tallies) -> _Ratio:
    misses = t.left - t.both
    # A rule that never misses has infinite conviction, even if its consequent is in every basket.
    return np.maximum(t.left * (t.baskets - t.right), misses == 0), misses * t.baskets


def _odds_ratio(t: Tallies) -> _Ratio:
    neither = t.baskets - t.left - t.right + t.both
    return t.both * neither, (t.left - t.both) * (t.right - t.both)


def _cosine(t: Tallies) -> Array:
    cosine: Array = np.sqrt(t.both * t.both / (t.left * t.right))  # equal ratios stay equal
    return cosine


def _chi_squared(t: Tallies) -> Array:
    spread = (t.left * (t.baskets - t.left)).astype(float) * (t.right * (t.baskets - t.right))
    statistic: Array = t.excess.astype(float) ** 2 * t.baskets / np.maximum(spread, 1)
    return statistic


# A numerator and a denominator in integers, which lets a threshold be compared exactly.
_RATIOS: dict[Measure, Callable[[Tallies], _Ratio]] = {
    "count": lambda t: (t.both, 1),
    "support": lambda t: (t.both, t.baskets),
    "coverage": lambda t: (t.left, t.baskets),
    "confidence": lambda t: (t.both, t.left),
    "lift": lambda t: (t.both * t.baskets, t.left * t.right),
    "leverage": lambda t: (t.excess, t.baskets**2),
    "conviction": _conviction,
    "interest": lambda t: (np.abs(t.excess), t.left * t.baskets),
    "jaccard": lambda t: (t.both, t.left + t.right - t.both),
    "kulczynski": lambda t: (t.both * (t.left + t.right), 2 * t.left * t.right),
    "odds_ratio": _odds_ratio,
}
_OTHERS: dict[Measure, Callable[[Tallies], Array]] = {
    "cosine": _cosine,
    "chi_squared": _chi_squared,
    "chi_squared_p": lambda t: chi_squared_p(_chi_squared(t)),
    "fisher_p": lambda t: fisher_p(t.both, t.left, t.right, t.baskets),
}
_OPERATORS: dict[str, Callable[..., Array]] = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": lambda one, other: (one < other) | (one > other),  # false of NaN, as the others are
    ">=": operator.ge,
    ">": operator.gt,
}


def measure(name: Measure, tallies: Tallies) -> Array:
    """Conviction and the odds ratio may be infinite; an odds ratio of 0/0 is NaN."""
    if name == "count":
        return tallies.both
    if name in _OTHERS:
        return _OTHERS[name](tallies)
    return _quotient(*_RATIOS[name](tallies))


def meets(condition: Condition, tallies: Tallies) -> Array:
    """True where a rule meets the condition; exactly so for measures that are ratios."""
    if condition.measure not in _RATIOS:
        return values_meet(condition, measure(condition.measure, tallies))
    above, below = _RATIOS[condition.measure](tallies)
    values, bound = _quotient(above, below), float(condition.bound)
    verdicts = values_meet(condition, values)
    close = np.flatnonzero(np.abs(values - bound) <= abs(bound) * 1e-14)
    if len(close):
        sides = _cross(above[close], np.broadcast_to(below, above.shape)[close], condition.bound)
        verdicts[close] = _OPERATORS[condition.operator](*sides)
    return verdicts


def values_meet(condition: Condition, values: Array) -> Array:
    return _OPERATORS[condition.operator](values, float(condition.bound))


def _quotient(above: Array, below: Array | int) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        return above / below


def _cross(above: Array, below: Array, bound: Fraction) -> tuple[Array, Array]:
    """Both sides of `above / below` against `bound` as integers, of any size if need be."""
    largest = max(int(np.abs(above).max()), int(below.max()))
    if largest * max(abs(bound.numerator), bound.denominator) >= 2**63:
        above, below = above.astype(object), below.astype(object)
    return above * bound.denominator, below * bound.numerator
