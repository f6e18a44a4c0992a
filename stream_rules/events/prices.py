"""What one unit cost, from the ways in which shops write it down. NaN is unknown."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from stream_rules.base.arrays import Array
from stream_rules.events import names
from stream_rules.events.currencies import currency_in, minor_units

_AMOUNT_KEYS = ("amount", "value", "unitamount", "centamount", "amountcents", "cents")


def unit_prices(money: Mapping[str, Array], quantities: Array) -> Array:
    """Each line's price, or else its amount over its quantity, less its own discount.

    `money` has some of a mapping's `LINE_MONEY`, with a value for each line. A discount may have
    either sign. A line that costs less than nothing is a coupon or a correction, and has no price.
    """
    prices = money.get("price", np.full(len(quantities), np.nan))
    quantities = np.where(quantities > 0, quantities, np.nan)
    for role, whole in (("discount_percent", 100), ("discount_share", 1)):
        if role in money:
            prices = prices * (1 - _size(money[role]) / whole)
    if "amount" in money:
        prices = np.where(np.isnan(prices), money["amount"] / quantities, prices)
    if "discount" in money:
        prices = prices - _size(money["discount"]) / quantities
    prices = prices.round(6)
    return np.where(prices < 0, np.nan, prices)


def discounted(
    prices: Array, quantities: Array, owners: Array, money: Mapping[str, Array]
) -> Array:
    """With each order's own discount shared among its lines, in proportion to what they cost.

    `money` has some of a mapping's `ORDER_MONEY`, with a value for each order. `owners` gives each
    line's order.
    """
    orders = len(next(iter(money.values())))
    totals = np.bincount(owners, prices * quantities, minlength=orders)
    paid = money.get("subtotal", np.full(orders, np.nan))
    if "order_discount" in money:
        paid = np.where(np.isnan(paid), totals - _size(money["order_discount"]), paid)
    shares = np.divide(paid, totals, out=np.ones(orders), where=(paid >= 0) & (paid < totals))
    result: Array = (prices * shares[owners]).round(6)
    return result


def amount_in(field: str, value: Any, currency: Any) -> tuple[Any, Any]:
    """A JSON field of money, in whole units. With its object's currency, or else `currency`."""
    if isinstance(value, dict):
        fields = {names.key(at): at for at in value if isinstance(at, str) and len(at) < 30}
        named = next((value[fields[key]] for key in names.CURRENCY if key in fields), None)
        if (inner := next(filter(None, map(fields.get, _AMOUNT_KEYS)), None)) is None:
            return None, currency or named
        if (divisor := plain_amount(value.get("divisor"))) > 0:  # as Etsy writes it
            value = {inner: plain_amount(value[inner]) / divisor}
        return amount_in(f"{field[-50:]}.{inner}", value[inner], named or currency)
    if type(value) is str:
        currency = currency or currency_in(value)
    elif type(value) not in (int, float, Decimal):
        return value if field == "price" else None, currency  # ours is rejected
    if names.is_in_minor_units(field, (value,)):
        value = read_amount(value) / minor_units(currency)
    return (None if value != value else value), currency


def read_amounts(values: Sequence[Any]) -> Array:
    """JSON's numbers, and its texts such as "4.50" or "4,50 €"."""
    amounts = np.array(list(map(plain_amount, values)), np.float64)
    gaps = np.flatnonzero(np.isnan(amounts)).tolist()
    if others := [at for at in gaps if type(values[at]) is str and values[at]]:
        import polars as pl  # imported late, as it takes much memory and few services need it

        from stream_rules.base.numbers import parse_money

        amounts[others] = parse_money(pl.Series([values[at] for at in others]))
    return np.where(np.isfinite(amounts), amounts, np.nan)


def read_amount(value: Any) -> float:
    amount = plain_amount(value)
    return float(read_amounts([value])[0]) if type(value) is str and amount != amount else amount


def plain_amount(value: Any) -> float:
    try:
        return np.nan if value is None or type(value) is bool else float(value)
    except (TypeError, ValueError, OverflowError):
        return np.nan


def _size(discounts: Array) -> Array:
    sizes: Array = np.nan_to_num(np.abs(discounts))
    return sizes
