"""A summary into the answer: figures by placement, day and suggestion, and the holdouts."""

from collections.abc import Mapping, Sequence

import polars as pl

from stream_rules.analysis.impact.model import (
    NO_CURRENCY,
    Day,
    Figures,
    GroupFigures,
    Holdout,
    HoldoutResult,
    Impact,
    ImpactQuery,
    Placement,
    Suggestion,
)
from stream_rules.analysis.impact.summary import Summary
from stream_rules.analysis.impact.uplift import Group
from stream_rules.analysis.impact.verdict import judged
from stream_rules.base.errors import BadInput
from stream_rules.base.times import DAY, format_time
from stream_rules.events.currencies import currency_code

_SUGGESTIONS = 20
_DECIMALS = 4  # of money; more would show the rounding of sums


def impact_of(
    summary: Summary,
    holdouts: Sequence[Holdout],
    names: Mapping[str, str],
    query: ImpactQuery,
    now: int,
) -> Impact:
    sums = summary.all_sums()
    currencies = _currencies(sums, summary.purchases)
    currency = _chosen(query.currency, currencies)
    if query.days:
        sums = sums.filter(pl.col("day") > now // DAY - query.days)
    sums = sums.with_columns(pl.col("revenue") * (pl.col("currency") == currency))

    def figures(orders: str) -> list[pl.Expr]:
        revenue = pl.col("revenue").sum().round(_DECIMALS)
        return [pl.sum("seen", "clicks", "adds"), pl.sum(orders).alias("orders"), revenue]

    def best_first(table: pl.DataFrame, name: str) -> pl.DataFrame:
        measures = ["revenue", "orders", "adds", "clicks", "seen"]
        return table.sort(*measures, name, descending=[*[True] * len(measures), False])

    placements = sums.group_by("placement").agg(figures("placement_orders"))
    days = sums.group_by("day", "placement").agg(figures("placement_orders"))
    items = sums.filter(pl.col("item") != "").group_by("item").agg(figures("item_orders"))
    ends = [*(holdout.since for holdout in holdouts[1:]), None]
    results = [
        _result(summary, holdout, end, currency, now)
        for holdout, end in zip(holdouts, ends, strict=False)
        if holdout.share
    ]
    total = Figures(**sums.select(figures("orders")).row(0, named=True))
    unpriced = bool(sums["unpriced"].sum() or summary.purchases["unpriced"].any())
    return Impact(
        currency=currency,
        currencies=currencies,
        total=total,
        placements=[Placement(**row) for row in best_first(placements, "placement").to_dicts()],
        days=[
            Day(day=format_time(row.pop("day") * DAY)[:10], **row)
            for row in days.sort("day", "placement").to_dicts()
        ],
        suggestions=[
            Suggestion(name=names.get(row["item"], row["item"]), **row)
            for row in best_first(items, "item").head(_SUGGESTIONS).drop("seen").to_dicts()
        ],
        holdout=results[-1] if results else None,
        earlier_holdouts=results[-2::-1],
        notes=_notes(total, currency, currencies, unpriced),
    )


def _currencies(sums: pl.DataFrame, purchases: pl.DataFrame) -> list[str]:
    """The one with the most orders first."""
    credited = sums.filter(pl.col("item_orders") > 0).select("currency", "orders")
    bought = purchases.select("currency", orders=pl.lit(1, pl.Int64))
    totals = pl.concat([credited, bought]).group_by("currency").sum()
    return totals.sort(-pl.col("orders"), "currency")["currency"].to_list()


def _chosen(asked: str | None, currencies: list[str]) -> str:
    if not asked:
        return currencies[0] if currencies else NO_CURRENCY
    currency = NO_CURRENCY if asked.lower() == NO_CURRENCY else currency_code(asked)
    if currencies and currency not in currencies:
        raise BadInput(f"there is revenue in {', '.join(currencies)}, and not in {asked[:20]!r}")
    return currency


def _result(
    summary: Summary, holdout: Holdout, end: int | None, currency: str, now: int
) -> HoldoutResult:
    groups, shown = [], []
    for held_out in (False, True):
        is_member = (pl.col("test") == holdout.since) & (pl.col("held_out") == held_out)
        visitors = summary.visitors.select(is_member.sum()).item()
        visitors += summary.dropped_visitors.filter(is_member)["visitors"].sum()
        orders = summary.purchases.filter(is_member)
        paid = orders.filter(pl.col("currency") == currency, pl.col("revenue") > 0)
        spent = paid.group_by("visitor").agg(pl.sum("revenue"))["revenue"].to_numpy()
        groups.append(Group(visitors, len(spent), len(paid), spent.sum(), spent @ spent))
        shown.append(GroupFigures(visitors, len(orders), round(float(spent.sum()), _DECIMALS)))
    result = HoldoutResult(
        share=holdout.share,
        since=format_time(holdout.since),
        until=None if end is None else format_time(end),
        shown=shown[0],
        held_out=shown[1],
    )
    return judged(result, groups[0], groups[1], (now - holdout.since) / DAY)


def _notes(total: Figures, currency: str, currencies: list[str], unpriced: bool) -> list[str]:
    others = ", ".join(one for one in currencies if one != currency)
    notes = {
        f"Revenue is that in the currency {currency} alone. There is more in: {others}.": others,
        "Some ordered items have no price, and add nothing to the revenue.": unpriced,
        "No order is credited yet. For that, an order must carry the same visitor as the lookup "
        "whose item was clicked or added.": total.clicks + total.adds and not total.orders,
    }
    return [note for note, applies in notes.items() if applies]
