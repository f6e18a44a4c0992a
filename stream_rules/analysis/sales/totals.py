"""Counts and sums over any set of baskets. Every basket counts, whatever its size."""

from functools import partial, reduce

import numpy as np

from stream_rules.base.arrays import Array, distinct, spans
from stream_rules.base.baskets import DatedBaskets
from stream_rules.base.cached import cached_property

Money = dict[str, float]  # by currency, with "" where none was named; empty if no price is known


class Totals:
    """`rows` are baskets' ascending numbers, and `lines` are places in `dated.baskets.items`."""

    def __init__(self, dated: DatedBaskets) -> None:
        self.dated, self.baskets, self.ids = dated, dated.baskets, dated.vocabulary.ids
        self.item_counts = np.bincount(dated.baskets.items, minlength=len(self.ids))

    def name_of(self, code: int) -> str:
        item: str = self.ids[code]
        return self.dated.names.get(item) or item

    def holding(self, *codes: int, among: Array | None = None) -> Array:
        """The rows with all of these items, or only those `among` some."""
        starts, lists = self._rows_by_item
        each = [lists[starts[code] : starts[code + 1]] for code in codes]
        common = partial(np.intersect1d, assume_unique=True)
        return reduce(common, each if among is None else [among, *each])

    def lines_of(self, rows: Array, codes: list[int] | None = None) -> Array:
        """These baskets' lines, or only those of some items."""
        lines = spans(self.baskets.offsets[rows], self.baskets.sizes[rows])
        return lines if codes is None else lines[np.isin(self.baskets.items[lines], codes)]

    def counts_in(self, rows: Array) -> Array:
        """By item, how many of these baskets hold it."""
        return np.bincount(self.baskets.items[self.lines_of(rows)], minlength=len(self.ids))

    def units(self, lines: Array) -> float:
        quantities = self.dated.quantities
        return float(len(lines) if quantities is None else quantities[lines].sum().round(6))

    def money(self, lines: Array) -> Money:
        if self.dated.money is None:
            return {}
        lines = lines[~np.isnan(self.dated.money[lines])]
        names, by_line = self._currencies
        sums = np.bincount(by_line[lines], self.dated.money[lines]).round(4).tolist()
        return {names[at]: sums[at] for at in np.flatnonzero(np.bincount(by_line[lines]))}

    def largest_basket(self, lines: Array) -> Money:
        """In each currency, the most that one basket's share of these lines cost."""
        if self.dated.money is None:
            return {}
        names, by_line = self._currencies
        rows = self.baskets.offsets.searchsorted(lines, "right")
        amounts, largest = np.nan_to_num(self.dated.money[lines]), {}
        for currency in self.money(lines):
            own = amounts * (by_line[lines] == names.index(currency))
            largest[currency] = float(np.bincount(rows, own).max().round(4))
        return largest

    def is_one_buyer(self, rows: Array) -> bool:
        """Whether these baskets are all one known customer's. Guests are never pooled."""
        if self.dated.customers is None:
            return False
        customers = self.dated.customers[rows]
        return bool(customers.all()) and len(distinct(customers)) == 1

    def best(self, values: Array, limit: int, codes: Array | None = None) -> list[int]:
        """The codes with the highest values above 0. Ties go by id, so codes do not matter.

        The values are those of `codes`, or else of every item.
        """
        places = np.flatnonzero(values > 0)
        if len(places) > limit:
            places = places[values[places] >= np.partition(values[places], -limit)[-limit]]
        codes = places if codes is None else codes[places]
        ranked = sorted(zip(-values[places], self.ids[codes], codes.tolist(), strict=True))
        return [code for _, _, code in ranked[:limit]]

    @cached_property
    def currency(self) -> str | None:
        """The one to rank by: that in which most lines have a price, if there is such a one."""
        if self.dated.money is None:
            return None
        names, by_line = self._currencies
        priced = np.bincount(by_line[~np.isnan(self.dated.money)], minlength=1)
        return names[int(priced.argmax())] if 2 * priced.max() > len(by_line) else None

    @cached_property
    def item_revenues(self) -> Array:
        """By item, in `currency`, which must not be None."""
        assert self.dated.money is not None and self.currency is not None
        names, by_line = self._currencies
        amounts = np.nan_to_num(self.dated.money) * (by_line == names.index(self.currency))
        return np.bincount(self.baskets.items, amounts, len(self.ids)).round(4)

    def notes(self) -> list[str]:
        """What a reader must know of the sums of money."""
        if self.dated.money is None or np.isnan(self.dated.money).all():
            return []
        notes = []
        if unpriced := np.count_nonzero(np.isnan(self.dated.money)):
            total = len(self.dated.money)
            notes.append(f"Money leaves out {unpriced:,} of {total:,} order lines with no price.")
        if len(self._currencies[0]) > 1:
            notes.append("Amounts in different currencies are shown apart, and never added.")
        return notes

    @cached_property
    def _rows_by_item(self) -> tuple[Array, Array]:
        return self.baskets.by_item(self.item_counts)

    @cached_property
    def _currencies(self) -> tuple[list[str], Array]:
        """Their names, and each line's place among those."""
        if self.dated.currencies is None:
            return [""], np.zeros(len(self.baskets.items), np.int16)
        names, by_basket = np.unique(self.dated.currencies.astype(str), return_inverse=True)
        return names.tolist(), np.repeat(by_basket.astype(np.int16), self.baskets.sizes)


def format_money(money: Money) -> str:
    """Such as `1,200 EUR and 35.50 GBP`."""
    return " and ".join(
        f"{amount:,.{0 if abs(amount) >= 1000 else 2}f} {currency}".rstrip()
        for currency, amount in money.items()
    )
