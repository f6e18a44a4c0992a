"""What keeps forgotten customers from coming back with a replayed topic or an old export."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from stream_rules.base.arrays import Array
from stream_rules.base.cached import cached_property
from stream_rules.base.errors import BadInput
from stream_rules.base.times import NEVER
from stream_rules.events.batch import EventBatch, Parsed
from stream_rules.events.erasure import Erasure, Subject, subjects_of
from stream_rules.events.model import EventType, Rejection
from stream_rules.events.shop_key import ShopKey
from stream_rules.events.times import event_time

REASON = "it belongs to a customer who was forgotten, and is not kept"


@dataclass(frozen=True)
class Tombstones:
    """A hash that nothing else in a store has, and a time, for each field of the past erasures.

    An erased order is refused for good. What a customer does after that time counts again.
    """

    key: ShopKey
    fields: Mapping[str, str] = field(default_factory=dict)

    def fields_for(self, erasure: Erasure) -> dict[str, str]:
        return {self._hash(name): time for name, time in erasure.fields().items()}

    def after(self, erasure: Erasure) -> "Tombstones":
        return replace(self, fields={**self.fields, **self.fields_for(erasure)})

    def sift(self, parsed: Parsed) -> tuple[Parsed, list[Rejection]]:
        """What may be stored of hidden events, and what to tell their sender of the others."""
        if not self.fields:
            return parsed, []
        return self.without(parsed, self.bar(parsed.batch, parsed.batch.times))

    def bar(self, batch: EventBatch, times: Array) -> Array:
        """Which events are refused, given that they happened at these times."""
        is_barred = np.zeros(len(batch), np.bool_)
        if not self.fields:
            return is_barred
        is_sale = batch.types < EventType.SESSION_CLICK
        is_visit = batch.types == EventType.VISITOR_CLICK
        since = self._since("visitor", batch.only(is_visit).ids)
        is_barred[is_visit] = (since > NEVER) & (times[is_visit] <= since)
        sales = batch.only(is_sale)
        since = self._since("customer", sales.filled("customers"))
        is_theirs = (since > NEVER) & (times[is_sale] <= since)
        # Their refunds name no customer, and another customer's version of an order stays.
        orders = set(sales.only(is_theirs).ids)
        for row in np.flatnonzero([order in orders for order in sales.ids]).tolist():
            is_theirs[row] |= not (sales.customers and sales.customers[row])
        is_barred[is_sale] = is_theirs | (self._since("order", sales.ids) > NEVER)
        return is_barred

    def without(self, parsed: Parsed, is_barred: Array) -> tuple[Parsed, list[Rejection]]:
        kept: list[Rejection] = []
        told = [
            Rejection(*parsed.locate(row), REASON) for row in np.flatnonzero(is_barred).tolist()
        ]
        for one in parsed.rejected:
            if self.fields and self._bars_rejection(one):
                told.append(Rejection(one.source, one.position, REASON))
            else:
                kept.append(one)
        return parsed.take(np.flatnonzero(~is_barred), kept), told

    def _bars_rejection(self, rejection: Rejection) -> bool:
        for subject, text in subjects_of(rejection):
            since = self._since(subject, [text])[0]
            if since > NEVER and (subject == "order" or _time_of(rejection) <= since):
                return True
        return False

    def _since(self, subject: Subject, texts: list[str]) -> Array:
        known = self.fields.get
        times = {text: int(known(self._hash(f"{subject}:{text}"), NEVER)) for text in set(texts)}
        return np.fromiter(map(times.__getitem__, texts), np.int64, len(texts))

    @cached_property
    def _hash(self) -> Callable[[str], str]:
        return self.key.hasher("forgotten")


def _time_of(rejection: Rejection) -> int:
    if isinstance(time := (rejection.event or {}).get("time"), str | int | float):
        with suppress(BadInput):
            return event_time(time)
    return NEVER
