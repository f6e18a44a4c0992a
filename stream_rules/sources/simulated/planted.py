"""The answers hidden in the simulated shop: its bundles, and what changed last week."""

from dataclasses import dataclass
from typing import Literal

from stream_rules.base.times import DAY, HOUR


@dataclass(frozen=True)
class Bundle:
    """The consequent is added to this share of the baskets that hold the whole antecedent."""

    antecedent: tuple[str, ...]
    consequent: str
    share: float


@dataclass(frozen=True)
class Change:
    """From `time` on, a bundle's share is `after`; in a stock-out or launch, it is its
    antecedent that goes or comes. `change` and `cause` are what drift should report."""

    story: Literal["new bundle", "broken bundle", "stronger bundle", "stock-out", "launch"]
    time: int
    antecedent: tuple[str, ...]
    consequent: str
    before: float
    after: float
    change: Literal["emerged", "vanished", "strengthened"]
    cause: Literal["association", "popularity"]


BUNDLES = (
    Bundle(("spaghetti",), "pasta-sauce", 0.5),
    Bundle(("beef-burgers",), "burger-buns", 0.65),
    Bundle(("gin",), "tonic-water", 0.7),
    Bundle(("ground-coffee",), "coffee-filters", 0.35),
    Bundle(("shampoo",), "conditioner", 0.55),
    Bundle(("cat-food",), "cat-litter", 0.4),
    Bundle(("nappies",), "baby-wipes", 0.55),
    Bundle(("curry-paste",), "coconut-milk", 0.6),
    Bundle(("bagels",), "cream-cheese", 0.45),
    Bundle(("nappies", "whole-milk"), "beer", 0.6),
    Bundle(("flour", "eggs"), "baking-powder", 0.65),
    Bundle(("mozzarella", "tomatoes"), "basil", 0.7),
)


def changes_before(now: int) -> tuple[Change, ...]:
    """All fall early in the last seven days, so that a week against the month before shows them."""
    week = now - 7 * DAY
    # fmt: off
    return (
        Change("broken bundle", week + HOUR, ("tortilla-chips",), "salsa", 0.6, 0.0,
               "vanished", "association"),
        Change("stock-out", week + 2 * HOUR, ("avocados",), "limes", 0.3, 0.3,
               "vanished", "popularity"),
        Change("stronger bundle", week + 6 * HOUR, ("strawberries",), "double-cream", 0.2, 0.65,
               "strengthened", "association"),
        Change("new bundle", week + 12 * HOUR, ("frozen-pizza",), "garlic-bread", 0.0, 0.55,
               "emerged", "association"),
        Change("launch", week + DAY, ("cold-brew-coffee",), "oat-drink", 0.4, 0.4,
               "emerged", "popularity"),
    )
    # fmt: on
