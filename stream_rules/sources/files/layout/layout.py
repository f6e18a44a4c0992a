"""A table's shape, and which of its columns holds what."""

from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl

from stream_rules.events import names
from stream_rules.sources.files.lines.money import Titles
from stream_rules.sources.files.lines.outcomes import Outcome
from stream_rules.sources.files.options import Shape


@dataclass
class Layout:
    """Columns are numbered from 0.

    `roles` may have: name, quantity, amount, time, clock (the time of day), segment, number (the
    row's), each filter's role, and the order's customer, currency and browser (its visitor); and in
    a click log action, order (a purchase's id) and visitor (if there are no sessions). `money` has
    the roles of `events.prices`.
    """

    shape: Shape
    first: int  # the first row of data
    header: list[str]  # empty if there is none
    width: int
    basket: list[int] = field(default_factory=list)  # none: each row is a basket
    items: list[int] = field(default_factory=list)  # none: every cell with no other role
    roles: dict[str, int] = field(default_factory=dict)
    money: dict[str, int] = field(default_factory=dict)
    in_minor_units: set[int] = field(default_factory=set)  # those of `money` that hold cents
    listed_by: str | None = None  # the separator inside a cell that holds a whole basket
    padding: str | None = None  # what fills the unused cells of a basket's row
    totals: str | None = None  # what a pivot calls its column and its row of sums
    statuses: list[int] = field(default_factory=list)  # these may say that a line is no sale
    flags: list[int] = field(default_factory=list)  # a tick in one of these says the same
    outlets: list[int] = field(default_factory=list)  # the till and the shop
    carried: list[int] = field(default_factory=list)  # filled on an order's first line only
    by_day: bool = False  # the time's column is one of `basket`, for its day alone
    is_guessed: bool = False  # the basket's columns are, so the file's lines may correct them
    is_money_guessed: bool = False  # `money` has only what the columns are named like
    names_stand_in: bool = False  # a line with no item's id has its name
    notes: list[str] = field(default_factory=list)  # for the summary
    # The rest is set by a mapping.
    label: str | None = None  # such as "a Square export"
    texts: dict[str, pl.Expr] = field(default_factory=dict)  # by role, in place of the plain cells
    outcomes: dict[Outcome, pl.Expr] = field(default_factory=dict)
    unfolded: Callable[[pl.LazyFrame], pl.LazyFrame] | None = None  # gives each line a row
    is_of_orders: bool = False  # the baskets are orders, whatever their column is called
    customers_by_site: bool = False  # each site numbers its customers anew
    final_cancels: bool = False  # no later export brings a cancelled order back

    def __post_init__(self) -> None:
        self.keys = names.keys(self.header)

    def taken(self) -> set[int]:
        """The columns that hold no items."""
        return {*self.basket, *self.roles.values(), *self.statuses, *self.flags, *self.outlets}

    def money_titles(self) -> Titles:
        titles = ((role, self.title(column)) for role, column in self.money.items())
        return tuple(titles) if self.is_money_guessed else ()

    def title(self, column: int) -> str:
        name = self.header[column] if column < len(self.header) else ""
        return name or f"column {column + 1}"
