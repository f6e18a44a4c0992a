"""One item: its sales over time, its partners, and what its buyers come back for."""

from typing import Any

import numpy as np
from msgspec import Struct

from stream_rules.analysis.queries import ItemQuery
from stream_rules.analysis.sales.timeline import Timeline, timeline
from stream_rules.analysis.sales.totals import Money, Totals
from stream_rules.base.arrays import Array, opens_run
from stream_rules.base.baskets import DatedBaskets
from stream_rules.base.times import HOUR

LISTED = 10
_LEAST_GAP = HOUR  # an order sooner than this completes the last one, and is no return
_CANDIDATES = 10 * LISTED


class Partner(Struct, frozen=True):
    """An item in `count` of some baskets: `share` of them, and `lift` times its share of all."""

    item: str
    name: str
    count: int
    share: float
    lift: float


class Returns(Struct, frozen=True):
    """Each known buyer's next order after their first with the item."""

    buyers: int
    returned: int  # the buyers who have a next order
    bought_again: int  # the buyers who had this item in any later order
    items: list[Partner]  # in those next orders


class ItemSales(Struct, frozen=True):
    """Amounts of money are by currency, with "" where the orders name none."""

    item: str
    name: str
    baskets: int
    all_baskets: int
    units: float
    revenue: Money  # of the item
    basket_revenue: Money  # of everything in the baskets that hold it
    all_revenue: Money
    timeline: Timeline
    partners: list[Partner]
    returns: Returns | None  # None where no customer is known
    notes: list[str]


def item_sales(dated: DatedBaskets, item: str, **asked: Any) -> ItemSales:
    """The keywords are `ItemQuery`'s, such as `step` and `since`. An unsold item has zeros."""
    query = ItemQuery(str(item), **asked)
    totals = Totals(query.chosen(dated))
    code = dated.vocabulary.code_of.get(query.item, len(totals.ids))
    lines = np.flatnonzero(totals.baskets.items == code)
    rows = totals.baskets.offsets.searchsorted(lines, "right") - 1
    return ItemSales(
        item=query.item,
        name=dated.names.get(query.item) or query.item,
        baskets=len(rows),
        all_baskets=len(totals.baskets),
        units=totals.units(lines),
        revenue=totals.money(lines),
        basket_revenue=totals.money(totals.lines_of(rows)),
        all_revenue=totals.money(np.arange(len(totals.baskets.items))),
        timeline=timeline(totals, rows, lines, query.step),
        partners=[one for one in _partners(totals, rows) if one.item != query.item][:LISTED],
        returns=_returns(totals, rows),
        notes=totals.notes(),
    )


def _partners(totals: Totals, rows: Array) -> list[Partner]:
    """What these baskets hold beyond its usual rate, by that excess, for two buyers or more."""
    counts, usual = totals.counts_in(rows), totals.item_counts / max(len(totals.baskets), 1)
    partners = []
    for code in totals.best((counts - len(rows) * usual) * (counts > 1), _CANDIDATES):
        if not totals.is_one_buyer(totals.holding(code, among=rows)):
            count, item = int(counts[code]), totals.ids[code]
            share = count / len(rows)
            lift = share / float(usual[code])
            partners.append(Partner(item, totals.name_of(code), count, share, lift))
            if len(partners) > LISTED:
                break
    return partners


def _returns(totals: Totals, rows: Array) -> Returns | None:
    customers, times = totals.dated.customers, totals.dated.times
    if customers is None or not customers.any():
        return None
    known = rows[customers[rows] != 0]
    buyers, firsts = np.unique(customers[known], return_index=True)
    theirs = np.flatnonzero(np.isin(customers, buyers))
    bought_at = times[known[firsts]][buyers.searchsorted(customers[theirs])]
    later = theirs[times[theirs] >= bought_at + _LEAST_GAP]
    later = later[np.argsort(customers[later], kind="stable")]
    following = np.sort(later[opens_run(customers[later])])
    again = np.count_nonzero(opens_run(customers[later[np.isin(later, known)]]))
    return Returns(len(buyers), len(following), int(again), _partners(totals, following)[:LISTED])
