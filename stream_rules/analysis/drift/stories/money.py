"""What a story is worth: the baskets gained or lost, times what a basket spends on the item."""

from collections import Counter

import numpy as np

from stream_rules.analysis.drift.stories.compared import Compared, Draft
from stream_rules.analysis.sales.totals import Money
from stream_rules.base.arrays import Array

_CAP = 0.95  # the quantile that amounts are cut to, or one bulk order would set an item's worth
_BEST_SELLERS = 20
_LARGE_SHARE = 0.005  # of the shop's order lines, or of its takings


def partners_taken_along(compared: Compared, draft: Draft, told: set[int]) -> dict[int, float]:
    """The baskets that each partner gained or lost, as far as its pair with the item did too.

    The items in `told` have stories of their own, and are not counted twice.
    """
    lead, sign, taken = draft.items[0], 1 if draft.main.rose else -1, {}
    for code in compared.partners(lead, is_recent=draft.main.rose):
        shared = sign * compared.gained(compared.holding([lead, code]))
        own = sign * compared.item_gains[code]
        noise = compared.noise(compared.recent_counts[code] + compared.reference_counts[code])
        # A partner that moved only part of the way with the pair must stand out further.
        if code not in told and min(shared, own) >= noise * (1 if own >= shared / 2 else 2):
            taken[code] = sign * min(shared, own)
    return taken


def money_of(compared: Compared, draft: Draft, partners: dict[int, float]) -> Money:
    dated, why = compared.totals.dated, draft.reason and draft.reason.why
    if dated.money is None:
        return {}
    if not draft.items:
        takings = compared.totals.money(compared.totals.lines_of(compared.reference))
        share = draft.main.gained / len(compared.reference)
        return {currency: round(amount * share, 2) for currency, amount in takings.items()}
    gains = {code: float(compared.item_gains[code]) for code in draft.items}
    if draft.is_bundle:
        gains = _in_bundle(compared, draft, gains)
    total: Counter[str] = Counter()
    for code, gained in (gains | partners).items():
        rows = compared.holding([code])
        terms = [(rows, gained)]
        if why == "price_changed" and code == draft.items[0]:  # each period at its own price
            recent, reference = compared.sides(rows)
            terms = [(recent, len(recent)), (reference, -len(reference) * compared.scale)]
        for side, baskets in terms:
            total.update(
                {name: each * baskets for name, each in _spent(compared, code, side).items()}
            )
    return {currency: round(float(amount), 2) for currency, amount in sorted(total.items())}


def _in_bundle(compared: Compared, draft: Draft, gains: dict[int, float]) -> dict[int, float]:
    """The items whose own sales moved with the bundle's, or else the rule's consequent."""
    gained = draft.main.gained
    shares = {code: gains[code] / gained for code in draft.items[: draft.together]}
    moved = {code: min(share, 1) * gained for code, share in shares.items() if share >= 0.5}
    return moved or dict.fromkeys(compared.codes(draft.main.consequent), gained)


def _spent(compared: Compared, code: int, rows: Array) -> Money:
    """On this item in the average one of these baskets. Each currency counts its own baskets."""
    dated = compared.totals.dated
    assert dated.money is not None
    amounts = dated.money[compared.totals.lines_of(rows, [code])]
    rows, amounts = rows[~np.isnan(amounts)], amounts[~np.isnan(amounts)]
    currencies = np.full(len(rows), "") if dated.currencies is None else dated.currencies[rows]
    spent = {}
    for currency in set(currencies.tolist()):
        own = amounts[currencies == currency]
        spent[currency] = float(
            own.clip(max=np.quantile(own, _CAP, method="lower")).sum() / len(rows)
        )
    return spent


def best_sellers(compared: Compared) -> set[int]:
    """The items whose running out matters: by the reference's baskets, or by its takings."""
    totals, measures, found = compared.totals, [compared.reference_counts], set()
    if totals.currency is not None:
        measures.append(totals.item_revenues * measures[0] / totals.item_counts.clip(min=1))
    for sales in measures:
        found.update(totals.best(sales, _BEST_SELLERS))
        found.update(np.flatnonzero(sales >= _LARGE_SHARE * sales.sum()).tolist())
    return found
