"""What a backtest returns. Everything here encodes straight to JSON."""

from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct
from msgspec.structs import asdict

from stream_rules.base.notebook import drawing
from stream_rules.base.preview import html_lines
from stream_rules.base.tabular import Tabular, frame_of

if TYPE_CHECKING:
    import polars as pl

Ask = Literal["item", "cart"]
Refresh = Literal["none", "blocks"]
Comparison = Literal["method", "refresh", "window"]

ASKS: tuple[Ask, ...] = ("item", "cart")

_COLUMNS = {
    **dict.fromkeys(("comparison", "method", "refresh", "window", "ask"), str),
    "cases": int,
    **dict.fromkeys(("hit_rate", "hit_rate_se", "mrr", "mrr_se", "tail_hit_rate"), float),
    **dict.fromkeys(("answered", "coverage"), float),
}


class Result(Struct, frozen=True):
    """One row of a comparison. Rates are shares from 0 to 1, and `_se` is a standard error."""

    comparison: Comparison  # what differs between this row and its neighbours
    method: str
    refresh: Refresh
    window: str
    ask: Ask  # with one other item of the basket, or with all the others
    cases: int
    hit_rate: float
    hit_rate_se: float
    mrr: float
    mrr_se: float
    tail_hit_rate: float | None  # where the hidden item is not one of the 20 best sellers
    answered: float  # of the cases, those with any recommendation
    coverage: float  # of the items sold before the test, those recommended at least once


class Evaluation(Struct, Tabular, frozen=True):
    status: Literal["ok", "too_little_data"]
    summary: str  # what was tested, or why nothing was
    timed: bool
    training_baskets: int
    test_baskets: int
    cases: int
    results: list[Result]
    advice: list[str]
    returning_cases: int = 0  # those whose customer had an earlier basket in the window
    weights: dict[str, Any] = {}  # as in `status`

    def _table(self, names: bool) -> "pl.DataFrame":
        return frame_of(map(asdict, self.results), _COLUMNS)

    def _repr_html_(self) -> str:
        groups: dict[str, list[dict[str, Any]]] = {}
        for one in self.results:
            row = asdict(one) | {"label": getattr(one, one.comparison)}
            groups.setdefault(f"{one.comparison.capitalize()}, by {one.ask}", []).append(row)
        shown = {"groups": [{"label": label, "rows": rows} for label, rows in groups.items()]}
        told = html_lines(self.summary, *self.advice)
        return told + drawing("backtest", shown) if groups else told
