"""Who made each order of a table, and what its lines cost."""

from typing import Any

import numpy as np
import polars as pl

from stream_rules.base.arrays import Array, distinct, owners_of
from stream_rules.base.numbers import parse_money
from stream_rules.events import prices as pricing
from stream_rules.events.batch import DETAILS, ONE
from stream_rules.events.currencies import MARK, CurrencySpans, minor_units
from stream_rules.sources.files.lines.field import Field
from stream_rules.sources.files.lines.money import MoneyColumns, Titles
from stream_rules.sources.mapping.model import LINE_MONEY, ORDER_MONEY, SHARES

MONEY = (*LINE_MONEY, *ORDER_MONEY)
# A column of money may have another beside it, which is not blank where it holds minor units.
IN_MINOR_UNITS = {role: f"minor_{role}" for role in MONEY if role not in SHARES}
COLUMNS = (*MONEY, *IN_MINOR_UNITS.values(), *(f"order_{name}" for name, _ in DETAILS.values()))


class Details:
    """Those of `COLUMNS` that a frame of lines has."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self._fields = {
            name: (Field.of if name in LINE_MONEY else Field.of_runs)(frame[name])
            for name in COLUMNS
            if name in frame.columns
        }
        self._money = self._read_money()
        self.has_prices = "price" in self._money or "amount" in self._money
        self.prices: Array | None = None  # for each line, before its order's own discount
        self.roles: dict[Titles, dict[str, str]] = {}  # as `MoneyColumns.roles` gives them
        self.unread_discounts: set[Titles] = set()

    def settle_roles(
        self, titles: Titles, lines: Array, sales: tuple[Array, Array, Array], is_given: bool
    ) -> None:
        """For lines under guessed columns. `sales` has their orders, items and quantities."""
        numbers = {role: self._money[role][lines] for role, _ in titles}
        sign = self._discount_sign(lines) if "discount" in numbers else ""
        columns = MoneyColumns(dict(titles), numbers, *sales, sign)
        roles = self.roles[titles] = columns.roles(is_given)
        if [*roles.values()] == ["price"] and columns.has_discounts():
            self.unread_discounts.add(titles)
        for named in (named for named in numbers if roles.get(named) != named):
            self._money[named][lines] = np.nan
        for role, named in ((role, named) for role, named in roles.items() if role != named):
            blank = np.full(len(self._money[named]), np.nan)
            self._money.setdefault(role, blank)[lines] = numbers[named]

    def find_prices(self, quantities: Array) -> Array:
        self.prices = pricing.unit_prices(self._money, quantities)
        if "order_currency" not in self._fields:
            self._add_currency_marks(self._fields.get("price") or self._fields["amount"])
        return self.prices

    def columns(self, lines: Array | slice, sizes: Array, quantities: Array) -> dict[str, Any]:
        """A batch's optional columns, for events of these sizes whose lines are `lines`."""
        columns: dict[str, Any] = {}
        starts = (np.cumsum(sizes) - sizes)[sizes > 0]
        is_mixed = np.zeros(len(sizes), bool)  # the event's lines are in several currencies
        for column, (name, read) in DETAILS.items():
            if (field := self._fields.get(f"order_{name}")) and len(starts):
                field = field.respelled(
                    pl.Series(map(read, field.texts.to_list()), dtype=pl.String)
                )
                codes = np.where(field.lengths() > 0, np.arange(len(field.texts)), np.nan)
                of_lines = codes[field.codes[lines]]
                codes = _shared(of_lines, starts, sizes)
                if name == "currency" and np.isnan(codes).any():
                    codes = _shared_currency(of_lines, field.texts, starts, sizes)
                    is_mixed[sizes > 0] = np.logical_or.reduceat(~np.isnan(of_lines), starts)
                    is_mixed &= np.isnan(codes)
                if (is_known := ~np.isnan(codes)).any():
                    codes = np.where(is_known, codes, len(field.texts) - 1).astype(np.int32)
                    columns[column] = field.texts.fill_null("").to_numpy()[codes].tolist()
        if self.prices is not None and not np.isnan(prices := self.prices[lines]).all():
            if money := {
                name: _shared(self._money[name][lines], starts, sizes)
                for name in ORDER_MONEY
                if name in self._money
            }:
                prices = pricing.discounted(prices, quantities / ONE, owners_of(sizes), money)
            if is_mixed.any():  # amounts in different currencies are never added
                prices = np.where(np.repeat(is_mixed, sizes), np.nan, prices)
            columns["prices"] = prices
        return columns

    def _read_money(self) -> dict[str, Array]:
        """For each line. The columns are read together, as one may show the others' decimals."""
        fields = {name: field for name, field in self._fields.items() if name in MONEY}
        if not fields:
            return {}
        currency = self._fields.get("order_currency")
        texts = [field.texts for field in fields.values()]
        numbers = parse_money(*texts, currencies=currency.texts if currency else None)
        parts = np.split(numbers, np.cumsum(list(map(len, texts))))
        money = {name: part[fields[name].codes] for name, part in zip(fields, parts, strict=False)}
        for role, name in IN_MINOR_UNITS.items():
            if marks := self._fields.get(name):
                money[role] /= np.where(marks.lengths()[marks.codes] > 0, self._minor_units(), 1)
        return money

    def _minor_units(self) -> Array | int:
        """For each line. An order may name its currency on its first line only."""
        if not (field := self._fields.get("order_currency")):
            return minor_units(None)
        named = np.arange(len(field.codes)) * (field.lengths()[field.codes] > 0)
        units = np.array(list(map(minor_units, field.texts)))
        of_lines: Array = units[field.codes[np.maximum.accumulate(named)]]
        return of_lines

    def _discount_sign(self, lines: Array) -> str:
        field = self._fields["discount"]
        signs = field.texts.gather(distinct(field.codes[lines])).str.extract(r"(%|\p{Sc})")
        return str(signs.first(ignore_nulls=True) or "")

    def _add_currency_marks(self, paid: Field) -> None:
        marks = paid.texts.str.extract(MARK)
        marks = marks.set(~paid.texts.str.contains(r"\d").fill_null(False), None)
        if marks.null_count() < len(marks):
            self._fields["order_currency"] = paid.respelled(marks)


def _shared(values: Array, starts: Array, sizes: Array) -> Array:
    """For each event, the value on which its lines agree, or NaN. Lines with NaN have no say."""
    least, most = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    shared = np.full(len(sizes), np.nan)
    shared[sizes > 0] = np.where(least == most, least, np.nan)
    return shared


def _shared_currency(codes: Array, texts: pl.Series, starts: Array, sizes: Array) -> Array:
    """As `_shared`, but a sign such as $ agrees with a code that it may stand for."""
    spans, named = CurrencySpans(), texts.fill_null("").to_list()
    ends = np.array([*map(spans.of, named), (np.nan, np.nan)])
    firsts, lasts = ends[np.nan_to_num(codes, nan=-1).astype(int)].T
    owners = owners_of(sizes[sizes > 0])
    is_agreed = firsts == np.fmax.reduceat(firsts, starts)[owners]
    is_agreed &= lasts == np.fmin.reduceat(lasts, starts)[owners]
    return _shared(np.where(is_agreed, codes, np.nan), starts, sizes)
