"""The report's figures. Everything here encodes straight to JSON."""

from typing import Any

import numpy as np
from msgspec import Struct

from stream_rules.analysis.drift import find_drift
from stream_rules.analysis.drift.model import DriftReport
from stream_rules.analysis.queries import BestBundlesQuery, ReportQuery
from stream_rules.analysis.sales.bundles import (
    BestBundles,
    bundles_from,
    leading_pairs,
)
from stream_rules.analysis.sales.timeline import Timeline, timeline
from stream_rules.analysis.sales.totals import Money, Totals
from stream_rules.base.arrays import Array
from stream_rules.base.baskets import DatedBaskets
from stream_rules.base.times import WEEK, are_untimed, format_time
from stream_rules.window.strays import steady_rows

ROWS = 10  # of each list


class Overall(Struct, frozen=True):
    """Some baskets as a whole. Those without times have no `start` or `end`."""

    start: str | None
    end: str | None
    baskets: int
    items: int
    mean_size: float | None
    revenue: Money
    largest: Money  # of one basket, which may explain a week
    customers: int  # the known ones
    repeat_customers: int  # with two or more of these baskets


class Seller(Struct, frozen=True):
    item: str
    name: str
    baskets: int
    revenue: Money


class Pair(Struct, frozen=True):
    first: Seller
    second: Seller
    count: int
    lift: float


class Report(Struct, frozen=True):
    title: str
    overall: Overall
    weeks: tuple[Overall, Overall] | None  # the last seven days, and the seven before
    timeline: Timeline
    sizes: list[int]  # how many baskets have 1, 2, 3... items
    ranked_in: str | None  # the currency that best sellers are ranked by, or None for baskets
    best_sellers: list[Seller]
    pairs: list[Pair]
    bundles: BestBundles
    drift: DriftReport
    notes: list[str]


def build_report(dated: DatedBaskets, **asked: Any) -> Report:
    """The keywords are `ReportQuery`'s.

    The weeks and drift end with the chosen baskets, but may look back beyond their start.
    """
    query = ReportQuery(**asked)
    totals, history = Totals(query.chosen(dated)), ReportQuery(until=query.until).within(dated)
    rows, lines = np.arange(len(totals.baskets)), np.arange(len(totals.baskets.items))
    pairs = leading_pairs(totals)
    sales = totals.item_counts if totals.currency is None else totals.item_revenues
    return Report(
        title=query.title,
        overall=_overall(totals, rows),
        weeks=_weeks(history),
        timeline=timeline(totals, rows, lines),
        sizes=np.bincount(totals.baskets.sizes)[1:].tolist(),
        ranked_in=totals.currency,
        best_sellers=[_seller(totals, code) for code in totals.best(sales, ROWS)],
        pairs=_pairs(totals, pairs),
        bundles=bundles_from(totals, pairs, BestBundlesQuery(limit=ROWS)),
        drift=find_drift(history, query.recent, query.reference),
        notes=totals.notes(),
    )


def _overall(totals: Totals, rows: Array) -> Overall:
    dated, lines = totals.dated, totals.lines_of(rows)
    start = end = None
    if len(rows) and not are_untimed(dated.times):
        start, end = map(format_time, dated.times[rows[[0, -1]]])
    customers = rows[:0] if dated.customers is None else dated.customers[rows]
    _, orders = np.unique(customers[customers != 0], return_counts=True)
    return Overall(
        start=start,
        end=end,
        baskets=len(rows),
        items=int(np.count_nonzero(totals.counts_in(rows))),
        mean_size=len(lines) / len(rows) if len(rows) else None,
        revenue=totals.money(lines),
        largest=totals.largest_basket(lines),
        customers=len(orders),
        repeat_customers=int(np.count_nonzero(orders > 1)),
    )


def _weeks(history: DatedBaskets) -> tuple[Overall, Overall] | None:
    """None unless the history covers both, since part of a week would read as a fall."""
    times = history.times[steady_rows(history.times)]
    if not len(times) or times[-1] - times[0] < 2 * WEEK:
        return None
    first, middle, end = history.times.searchsorted(times[-1] - WEEK * np.arange(3)[::-1], "right")
    totals = Totals(history.take(slice(first, end)))
    before, last = np.split(np.arange(end - first), [middle - first])
    return _overall(totals, last), _overall(totals, before)


def _seller(totals: Totals, code: int) -> Seller:
    revenue = totals.money(np.flatnonzero(totals.baskets.items == code))
    return Seller(totals.ids[code], totals.name_of(code), int(totals.item_counts[code]), revenue)


def _pairs(totals: Totals, leading: list[tuple[int, int]]) -> list[Pair]:
    """No item is in more than two, or one family of look-alikes would fill the list."""
    pairs: list[Pair] = []
    shown = np.zeros(len(totals.ids), int)
    for codes in map(list, leading):
        if shown[codes].max() < 2 and not totals.is_one_buyer(rows := totals.holding(*codes)):
            shown[codes] += 1
            first, second = (_seller(totals, code) for code in codes)
            lift = len(rows) * len(totals.baskets) / (first.baskets * second.baskets)
            pairs.append(Pair(first, second, len(rows), lift))
            if len(pairs) == ROWS:
                break
    return pairs
