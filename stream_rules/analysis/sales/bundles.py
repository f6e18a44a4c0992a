"""The shop's best distinct bundles: sets of items that are bought together, with no item in two."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, Literal

import numpy as np
import polars as pl
from msgspec import Struct

from stream_rules.analysis.queries import MAX_BUNDLES, BestBundlesQuery
from stream_rules.analysis.sales.totals import Money, Totals
from stream_rules.base.arrays import Array
from stream_rules.base.baskets import DatedBaskets
from stream_rules.base.preview import html_lines, html_table
from stream_rules.base.tabular import Tabular
from stream_rules.mining.full.apriori import count_itemsets
from stream_rules.mining.thresholds import Budget, MiningOptions
from stream_rules.rules.listing import Rules
from stream_rules.rules.query import RuleQuery

OBSERVED = "These figures were observed in past baskets. They are not a forecast of extra sales."

_PAIRS = MiningOptions(max_length=2, budget=Budget(pairs=200_000))
_MOST_RULES = 20_000  # two for each pair
_LEAST_TO_GROW = 5  # baskets; fewer share a further item by chance too often
_TIMES_EXPECTED = 2


class BasketSales(Struct, frozen=True):
    baskets: int
    revenue: Money  # of the bundle's items in them
    basket_revenue: Money  # of everything in them


class Member(Struct, frozen=True):
    item: str
    name: str
    lacked_by: int  # the baskets that had all of the bundle but this item


class ShopBundle(Struct, frozen=True):
    items: list[Member]
    complete: BasketSales  # the baskets that had all of it
    lacking_one: BasketSales


class BestBundles(Struct, Tabular, frozen=True):
    """Amounts of money are by currency, with "" where the orders name none."""

    bundles: list[ShopBundle]
    baskets: int
    sort: Literal["revenue", "baskets"]
    summary: str
    notes: list[str]

    def _repr_html_(self) -> str:
        shown = self.to_polars(names=True).select("items_names", "^(baskets|revenue.*|.*_baskets)$")
        table = html_table(shown, len(self.bundles))
        return html_lines(self.summary) + table + html_lines(*self.notes)

    def _table(self, names: bool) -> pl.DataFrame:
        """A row for each bundle. Each currency has columns of its own, such as `revenue_EUR`."""
        members = [one.items for one in self.bundles]
        columns = [
            pl.Series(name, [[getattr(it, field) for it in one] for one in members], pl.List(str))
            for name, field in [("items", "item")] + [("items_names", "name")] * names
        ]
        for prefix, group in (("", "complete"), ("lacking_one_", "lacking_one")):
            sales = [getattr(one, group) for one in self.bundles]
            columns.append(pl.Series(f"{prefix}baskets", [one.baskets for one in sales], pl.Int64))
            for field in ("revenue", "basket_revenue"):
                amounts = [getattr(one, field) for one in sales]
                for currency in sorted(set().union(*amounts)):
                    name = f"{prefix}{field}_{currency}".rstrip("_")
                    values = [one.get(currency) for one in amounts]
                    columns.append(pl.Series(name, values, pl.Float64))
        return pl.DataFrame(columns)


def best_bundles(dated: DatedBaskets, **asked: Any) -> BestBundles:
    """The keywords are `BestBundlesQuery`'s, such as `limit`, `sort`, `since` and `until`."""
    query = BestBundlesQuery(**asked)
    totals = Totals(query.chosen(dated))
    return bundles_from(totals, leading_pairs(totals), query)


def leading_pairs(totals: Totals) -> list[tuple[int, int]]:
    """The pairs that are together more often than by chance, those with the most excess first."""
    vocabulary = totals.dated.vocabulary
    if not len(totals.baskets):
        return []
    counts = count_itemsets(totals.baskets, len(totals.ids), _PAIRS)
    rules = Rules(counts, vocabulary, RuleQuery(significant_only=True, min_lift=1, sort="leverage"))
    page = rules.page(0, _MOST_RULES, ())
    pairs = page.select(pl.col("antecedent", "consequent").list.first()).rows()
    once = dict.fromkeys(tuple(sorted(pair)) for pair in pairs)
    return [(vocabulary.code_of[one], vocabulary.code_of[other]) for one, other in once]


def bundles_from(
    totals: Totals, pairs: list[tuple[int, int]], query: BestBundlesQuery
) -> BestBundles:
    found = list(islice(_grow_all(totals, pairs, query.max_items), MAX_BUNDLES))
    notes, currency, baskets = totals.notes(), totals.currency, len(totals.baskets)
    found.sort(key=lambda bundle: -len(bundle[1]))
    if by_revenue := currency is not None and query.sort != "baskets":
        found.sort(key=lambda it: -totals.money(totals.lines_of(it[1], it[0])).get(currency, 0))
    elif query.sort == "revenue":
        notes.append("Bundles are ranked by baskets, as most lines have no price in one currency.")
    order = f"revenue in {currency}" if by_revenue and currency else "revenue"
    summary = (
        f"The best distinct bundles in {baskets:,} baskets, "
        f"by {order if by_revenue else 'the baskets that had all of one'}. {OBSERVED}"
        if found
        else f"No bundles: in these {baskets:,} baskets, no two items are bought together clearly "
        "more often than by chance, and by more than one customer."
    )
    bundles = [_measured(totals, codes) for codes, _ in found[: query.limit]]
    sort: Literal["revenue", "baskets"] = "revenue" if by_revenue else "baskets"
    return BestBundles(bundles, baskets, sort, summary, notes)


def _grow_all(
    totals: Totals, pairs: list[tuple[int, int]], max_items: int
) -> Iterator[tuple[list[int], Array]]:
    """The items and the rows of a bundle from each pair whose items no earlier bundle has."""
    is_free = np.ones(len(totals.ids), bool)
    for pair in pairs:
        if is_free[pair[0]] and is_free[pair[1]]:
            codes = [*pair]
            if not totals.is_one_buyer(rows := totals.holding(*codes)):
                is_free[codes] = False
                least = max(len(rows) / 2, _LEAST_TO_GROW)
                while len(codes) < max_items and (more := _next_item(totals, rows, is_free, least)):
                    code, rows = more
                    codes.append(code)
                    is_free[code] = False
                yield codes, rows


def _next_item(
    totals: Totals, rows: Array, is_free: Array, least: float
) -> tuple[int, Array] | None:
    """The commonest further item in `least` of these baskets, and the rows that hold it.

    It must be twice as common there as in any baskets of their sizes, or a best seller would join
    every bundle.
    """
    counts, sizes = totals.counts_in(rows), totals.baskets.sizes[rows]
    for code in totals.best(counts * (is_free & (counts >= least)), len(counts)):
        share = totals.item_counts[code] / len(totals.baskets.items)
        if counts[code] >= _TIMES_EXPECTED * (1 - (1 - share) ** (sizes - 2)).sum():
            holding = totals.holding(code, among=rows)
            if not totals.is_one_buyer(holding):
                return code, holding
    return None


def _measured(totals: Totals, codes: list[int]) -> ShopBundle:
    rows, held = np.unique(np.concatenate([*map(totals.holding, codes)]), return_counts=True)
    complete, lacking = rows[held == len(codes)], rows[held == len(codes) - 1]
    lacked = (len(lacking) - totals.counts_in(lacking)[codes]).tolist()
    members = [
        Member(totals.ids[code], totals.name_of(code), baskets)
        for code, baskets in zip(codes, lacked, strict=True)
    ]

    def sales(rows: Array) -> BasketSales:
        own, whole = totals.lines_of(rows, codes), totals.lines_of(rows)
        return BasketSales(len(rows), totals.money(own), totals.money(whole))

    return ShopBundle(members, sales(complete), sales(lacking))
