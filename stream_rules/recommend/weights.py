"""The score's named weights, and their defaults. docs/ranking.md has the formula."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import msgspec
import numpy as np

from stream_rules.base.arrays import Array
from stream_rules.base.cached import cached_property
from stream_rules.events.model import Kind

# The columns of a candidate's evidence. A term is an amount from 0, and a score adds the terms.
POPULARITY, RULES, RELAYED, OWN, OWN_WITH_CART = range(5)
TERMS = 5
# A factor is a logarithm, so 0 changes nothing. It multiplies some of the terms.
SHARE, TREND, SMALL_BASKETS, CROWDING, OVERLAP, PAIR_SIZE = range(TERMS, 11)
OWNED, TIMES, AGAIN, LAST_ORDER = range(11, 15)
COLUMNS = 15
SCALE = COLUMNS  # the last column of `as_matrix`

_ALL = tuple(range(TERMS))


class Weight(NamedTuple):
    """It is the power of `column` in each of `terms`, or the logarithm of their scale."""

    terms: tuple[int, ...]
    column: int
    anonymous: float | None  # the defaults; None where it needs a customer
    personal: float
    lowest: float = -20.0
    highest: float = 20.0


# The defaults are near the means that `python -m benchmarks.quality.weights` finds.
WEIGHTS = {
    "popularity": Weight((POPULARITY,), SCALE, -1.77, -0.49),
    "rules_power": Weight((RULES,), RULES, 0.89, 0.68, lowest=0.1, highest=2),
    # A lookup takes crowding off the best candidates only, so it must never raise a score.
    "crowding": Weight((RULES,), CROWDING, -0.77, -0.86, highest=0),
    "overlap": Weight((RULES,), OVERLAP, 0.07, 0.07, lowest=-1, highest=1),
    "pair_size": Weight((RULES,), PAIR_SIZE, 0.45, 0.27, lowest=-1, highest=1),
    "relayed": Weight((RELAYED,), SCALE, -3.09, -2.57),
    "relayed_power": Weight((RELAYED,), RELAYED, 0.4, 0.28, lowest=0.1, highest=2),
    "share": Weight(_ALL, SHARE, -0.13, -0.26, lowest=-0.7, highest=1),
    "trend": Weight(_ALL, TREND, 0.43, 0.17, lowest=-1, highest=2),
    "small_baskets": Weight((POPULARITY, RELAYED, OWN), SMALL_BASKETS, 0.89, 0.34, -1, 2),
    "own": Weight((OWN,), SCALE, None, -1.86),
    "own_power": Weight((OWN,), OWN, None, 0.48, lowest=0.1, highest=2),
    "own_with_cart": Weight((OWN_WITH_CART,), SCALE, None, -1.58),
    "own_with_cart_power": Weight((OWN_WITH_CART,), OWN_WITH_CART, None, 0.72, 0.1, 2),
    "own_share": Weight((OWN, OWN_WITH_CART), SHARE, None, 0.32, lowest=-1, highest=1),
    "owned": Weight(_ALL, OWNED, None, 0.82),
    "times": Weight(_ALL, TIMES, None, 0.17, lowest=-2, highest=2),
    "again": Weight(_ALL, AGAIN, None, 0.06, lowest=-1, highest=2),
    "last_order": Weight((RULES, RELAYED, OWN_WITH_CART), LAST_ORDER, None, -5.95),
}

Weights = Mapping[str, float]


class Fit(msgspec.Struct, frozen=True, dict=True):
    """A shop's weights where they are not the defaults, and what they were fitted on."""

    anonymous: dict[str, float] = {}
    personal: dict[str, float] = {}
    baskets: int = 0
    digest: int = 0  # of those baskets

    def weights(self, *, personal: bool) -> dict[str, float]:
        own = self.personal if personal else self.anonymous
        return {name: own.get(name, value) for name, value in defaults(personal=personal).items()}

    @cached_property
    def matrices(self) -> Array:
        """`as_matrix` of the anonymous weights, and of the personal ones."""
        return np.stack([as_matrix(self.weights(personal=personal)) for personal in (False, True)])

    def describe(self) -> dict[str, Any]:
        """What `status` and `evaluate` show."""
        own = {"anonymous": self.anonymous, "personal": self.personal}
        fitted = [name for name, weights in own.items() if weights]
        weights = {name: self.weights(personal=name == "personal") for name in own}
        return {"baskets": self.baskets, "fitted": fitted, **weights}


DEFAULTS = Fit()


def describe_fits(fit_of: Callable[[Kind], Fit]) -> dict[str, Any]:
    """For `status`: that of `bought` at the top, and that of `viewed` under its name."""
    return {**fit_of("bought").describe(), "viewed": fit_of("viewed").describe()}


def defaults(*, personal: bool) -> dict[str, float]:
    values = {name: one.personal if personal else one.anonymous for name, one in WEIGHTS.items()}
    return {name: value for name, value in values.items() if value is not None}


def as_matrix(weights: Weights) -> Array:
    """float32 `[term, column]`. Weights of one term and column add up."""
    matrix = np.zeros((TERMS, COLUMNS + 1), np.float32)
    matrix[POPULARITY, POPULARITY] = 1
    for name, value in weights.items():
        for term in WEIGHTS[name].terms:
            matrix[term, WEIGHTS[name].column] += value
    return matrix
