"""Orders, edits, refunds and cancels into baskets.

Every merge here is a minimum, a maximum or a union, so repeats and the order of arrival change
nothing.
"""

import numpy as np

from stream_rules.base.arrays import (
    Array,
    distinct,
    offsets_of,
    opens_run,
    owners_of,
    pair_keys,
    split_keys,
    with_room,
)
from stream_rules.base.baskets import Baskets
from stream_rules.base.ragged import RaggedStore
from stream_rules.base.times import FOREVER, NEVER
from stream_rules.base.vocabulary import Vocabulary
from stream_rules.events.batch import ALL, EventBatch
from stream_rules.events.model import EventType
from stream_rules.window.fold import Folded


class OrderFold:
    """All that is known of each order, by the code of its id."""

    def __init__(self) -> None:
        self.keys = Vocabulary()
        self._times = np.empty(0, np.int64)  # FOREVER until the order itself arrives
        self._last_heard = np.empty(0, np.int64)
        self._updated = np.empty(0, np.int64)
        self._cancelled = np.empty(0, np.bool_)
        # Quantities are whole numbers held as floats, so that "all of it" is infinity.
        self._ordered = RaggedStore(np.int32, np.float64)  # item, quantity
        self._refunded = RaggedStore(np.int32, np.int64, np.float64)  # item, refund, quantity

    @staticmethod
    def owners(batch: EventBatch) -> list[str]:
        return batch.ids

    def add(self, batch: EventBatch, item_codes: Array) -> Folded:
        keys = self.keys.encode(batch.ids)
        touched = distinct(keys)
        self._make_room()
        is_order = batch.types == EventType.ORDER
        updated_before = self._updated[touched]
        np.minimum.at(self._times, keys[is_order], batch.times[is_order])
        np.maximum.at(self._updated, keys[is_order], batch.updated[is_order])
        np.maximum.at(self._last_heard, keys, batch.times)
        self._cancelled[keys[batch.types == EventType.CANCEL]] = True
        self._ordered.clear(touched[self._updated[touched] > updated_before])

        rows = np.searchsorted(touched, keys).astype(np.int32)
        is_refund = batch.types == EventType.REFUND
        if is_refund.any():
            self._merge_refunds(batch, touched, rows, *_summed_lines(batch, item_codes, is_refund))
        current = is_order & (batch.updated == self._updated[keys])
        events, items, quantities = _summed_lines(batch, item_codes, current)
        lines, quantities = self._merge_orders(touched, pair_keys(rows[events], items), quantities)
        return Folded(touched, self._times[touched], self._remaining(touched, lines, quantities))

    def forget_before(self, floor: int) -> tuple[Array, dict[str, int]]:
        times, last_heard = self._times[: len(self.keys)], self._last_heard[: len(self.keys)]
        orphans = (times == FOREVER) & (last_heard > NEVER) & (last_heard < floor)
        keys = np.flatnonzero((times < floor) | orphans)
        cutoffs = dict.fromkeys(self.keys.ids[keys].tolist(), FOREVER)
        self.keys.forget(keys)
        self._times[keys], self._cancelled[keys] = FOREVER, False
        self._last_heard[keys] = self._updated[keys] = NEVER
        self._ordered.clear(keys)
        self._refunded.clear(keys)
        return keys, cutoffs

    def _make_room(self) -> None:
        size = len(self.keys)
        self._times = with_room(self._times, size, FOREVER)
        self._last_heard = with_room(self._last_heard, size, NEVER)
        self._updated = with_room(self._updated, size, NEVER)
        self._cancelled = with_room(self._cancelled, size)

    def _merge_orders(self, touched: Array, lines: Array, quantities: Array) -> tuple[Array, Array]:
        """Merge (row in `touched`, item) lines into the known ones, and return them all."""
        sizes, (known_items, known_quantities) = self._ordered.get(touched)
        if len(known_items):
            lines = np.concatenate([pair_keys(owners_of(sizes), known_items), lines])
            quantities = np.concatenate([known_quantities, quantities])
        lines, quantities = _reduced(lines, quantities, np.maximum)
        rows, items = split_keys(lines)
        self._ordered.put(touched, np.bincount(rows, minlength=len(touched)), [items, quantities])
        return lines, quantities

    def _merge_refunds(
        self,
        batch: EventBatch,
        touched: Array,
        rows: Array,
        events: Array,
        items: Array,
        quantities: Array,
    ) -> None:
        # A hash only has to tell one order's refunds apart, within this process.
        refunds = np.fromiter(map(hash, batch.refund_ids), np.int64, len(batch))[events]
        sizes, known = self._refunded.get(touched)
        rows, items, refunds, quantities = (
            np.concatenate(parts)
            for parts in zip(
                (owners_of(sizes), *known), (rows[events], items, refunds, quantities), strict=True
            )
        )
        order = np.lexsort((-quantities, refunds, items, rows))
        largest = order[opens_run(rows[order], items[order], refunds[order])]
        self._refunded.put(
            touched,
            np.bincount(rows[largest], minlength=len(touched)),
            [items[largest], refunds[largest], quantities[largest]],
        )

    def _remaining(self, touched: Array, lines: Array, quantities: Array) -> Baskets:
        """The ordered lines, less those that are cancelled or refunded in full."""
        sizes, (refunded_items, _, refunded) = self._refunded.get(touched)
        if len(refunded) and len(lines):
            refund_lines = pair_keys(owners_of(sizes), refunded_items)
            refund_lines, refunded = _reduced(refund_lines, refunded, np.add)
            places = np.minimum(np.searchsorted(lines, refund_lines), len(lines) - 1)
            gone = (lines[places] == refund_lines) & (refunded >= quantities[places])
            lines = np.delete(lines, places[gone])
        cancelled = self._cancelled[touched]
        if cancelled.any():
            lines = lines[~cancelled[lines >> 32]]
        rows, items = split_keys(lines)
        return Baskets(offsets_of(np.bincount(rows, minlength=len(touched))), items)


def _summed_lines(
    batch: EventBatch, item_codes: Array, wanted: Array
) -> tuple[Array, Array, Array]:
    """The wanted events' lines as (event, item, quantity), with each item once in an event."""
    lines = pair_keys(owners_of(batch.sizes), item_codes[batch.items])
    quantities = np.where(batch.quantities == ALL, np.inf, batch.quantities)
    if not wanted.all():
        kept = np.repeat(wanted, batch.sizes)
        lines, quantities = lines[kept], quantities[kept]
    lines, quantities = _reduced(lines, quantities, np.add)
    return *split_keys(lines), quantities


def _reduced(keys: Array, values: Array, operation: np.ufunc) -> tuple[Array, Array]:
    """The distinct keys, ascending, each with its values combined."""
    if not (keys[1:] >= keys[:-1]).all():
        order = np.argsort(keys, kind="stable")  # quick on keys that are nearly in order
        keys, values = keys[order], values[order]
    opens = opens_run(keys)
    if opens.all():
        return keys, values
    return keys[opens], operation.reduceat(values, np.flatnonzero(opens))
