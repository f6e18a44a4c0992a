"""Checks of a whole batch, which set aside events that are well formed but cannot be taken."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from stream_rules.base.arrays import Array, owners_of
from stream_rules.base.times import DAY, NEVER, format_time
from stream_rules.events.batch import Parsed
from stream_rules.events.model import (
    MAX_ID_LENGTH,
    MAX_PRICE,
    EventType,
    Kind,
    Rejection,
    of_order,
)
from stream_rules.events.redaction import redacted, without_customers
from stream_rules.events.tombstones import Tombstones

NEGATIVE_PRICE = "a price is below zero: give what one unit cost after discounts"
HUGE_PRICE = f"a price is above {MAX_PRICE:,}"


def screen(
    parsed: Parsed,
    tombstones: Tombstones,
    keeps_customers: bool,
    now: int,
    floors: Mapping[Kind, int],
) -> tuple[Parsed, list[Rejection]]:
    """The events as a shop keeps them, and the refusals of forgotten customers' events.

    People are hashed under the shop's key. The refusals are for the sender, and are never stored.
    """
    hidden, forgotten = tombstones.sift(tombstones.key.hide(parsed))
    return admit(hidden if keeps_customers else without_customers(hidden), now, floors), forgotten


def admit(parsed: Parsed, now: int, floors: Mapping[Kind, int]) -> Parsed:
    """Set aside the orders and clicks that are dated in the future or before the kept history."""
    batch = parsed.batch
    is_order, is_click = batch.types == EventType.ORDER, batch.types >= EventType.SESSION_CLICK
    floor = np.where(is_click, floors.get("viewed", NEVER), floors.get("bought", NEVER))
    refused = (is_order | is_click) & ((batch.times > now + DAY) | (batch.times < floor))

    def reason(row: int) -> str:
        time = f"the time {format_time(batch.times[row])}"
        if batch.times[row] < floor[row]:
            return f"{time} is before {format_time(floor[row])}, where the kept history starts"
        return f"{time} is more than a day ahead of the clock"

    return _set_aside(parsed, refused, reason) if refused.any() else parsed


def admit_sites(parsed: Parsed, own: str) -> Parsed:
    """Set aside what other WooCommerce sites sent: each numbers its orders and products anew."""
    sites = [parsed.sites.get(parsed.locate(row), own) for row in range(len(parsed.batch))]
    refused = np.array([site != own for site in sites], bool)
    if not refused.any():
        return parsed
    # A kept event that is fed again must not replace the order that has its number.
    ids = [
        f"{site}|" * (site != own) + at for site, at in zip(sites, parsed.batch.ids, strict=True)
    ]

    def reason(row: int) -> str:
        return (
            f"it comes from {sites[row]}, whose order numbers clash with those of {own}, this "
            f"shop's site. Give it a shop of its own, or add ?id_prefix={sites[row]} to its "
            "webhooks' address. If it is the same site at a new address, add ?same_orders=true"
        )

    return _set_aside(replace(parsed, batch=replace(parsed.batch, ids=ids)), refused, reason)


def without_bad_items(parsed: Parsed) -> Parsed:
    """Set aside events for what the schema cannot say of an item's id. Each id is checked once."""
    batch, ids = parsed.batch, parsed.batch.item_ids
    if max(map(len, ids), default=0) <= MAX_ID_LENGTH and not any(map(str.isspace, ids)):
        return parsed
    is_bad = np.array([len(item) > MAX_ID_LENGTH or item.isspace() for item in ids])
    refused = np.zeros(len(batch), bool)
    refused[owners_of(batch.sizes)[is_bad[batch.items]]] = True
    reason = f"an item's id is blank, or has more than {MAX_ID_LENGTH} digits"
    return _set_aside(parsed, refused, lambda _: reason)


def without_bad_prices(parsed: Parsed) -> Parsed:
    batch, prices = parsed.batch, parsed.batch.prices
    if prices is None or not len(lines := np.flatnonzero((prices < 0) | (prices > MAX_PRICE))):
        return parsed
    line_of = dict(zip(owners_of(batch.sizes)[lines].tolist(), lines.tolist(), strict=True))
    refused = np.zeros(len(batch), bool)
    refused[list(line_of)] = True

    def reason(row: int) -> str:
        is_negative = prices[line_of[row]] < 0
        return of_order(batch.ids[row], NEGATIVE_PRICE if is_negative else HUGE_PRICE)

    return _set_aside(parsed, refused, reason)


def _set_aside(parsed: Parsed, refused: Array, reason: Callable[[int], str]) -> Parsed:
    rows, kept = np.flatnonzero(refused), np.flatnonzero(~refused)
    rejected = list(parsed.rejected)
    for row, event in zip(rows.tolist(), parsed.batch.take(rows).to_events(), strict=True):
        rejected.append(Rejection(*parsed.locate(row), reason(row), redacted(event)))
    rejected.sort(key=lambda rejection: (rejection.source, rejection.position))
    return parsed.take(kept, rejected)
