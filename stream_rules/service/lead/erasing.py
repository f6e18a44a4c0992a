"""Rewrites the logs at the start of a term, when no merge of blocks can undo that.

| Step                                           | If the engine dies after it                 |
|------------------------------------------------|---------------------------------------------|
| Record the customers' orders and visitors      | The next engine finds them recorded         |
| Rewrite whatever quotes them, and then events  | It finds less or nothing to rewrite         |
| Drop the requests, and note them as swept      | It counts the log, and adopts no old counts |
| Publish a snapshot in place of all generations | Likewise                                    |
| Scrub the store's file, and note them as done  | Nothing is left to do                       |

The same pass puts format 1's visitors under the shop's key, and applies `--no-customers`.
"""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace

import msgspec

from stream_rules.catalog.entries import Changes, entry
from stream_rules.events.batch import EventBatch
from stream_rules.events.erasure import Erasure
from stream_rules.events.model import Rejection
from stream_rules.events.redaction import batch_without_customers, rejection_without_customer
from stream_rules.service import clock
from stream_rules.service.follow.follower import CatalogFollower
from stream_rules.service.impact.summing import forget_visitors
from stream_rules.service.monitor.drift_record import DRIFT
from stream_rules.service.monitor.outbox import OUTBOX
from stream_rules.store import formats
from stream_rules.store.backend import START, Cursor, Replacement, Write
from stream_rules.store.compaction import Compactor, stored_blocks
from stream_rules.store.connection import RECENT_ORDERS
from stream_rules.store.erasures import recording
from stream_rules.store.formats import CatalogBlock, EventBlock, RejectionBlock
from stream_rules.store.shop import (
    CATALOG,
    CLEARED,
    ERASED,
    ERASING,
    ERASURES,
    EVENTS,
    META,
    REJECTED,
    SWEPT,
    Meta,
    Shop,
)

log = logging.getLogger(__name__)


class Sweep:
    """One pass over a shop's logs. `guarded` makes writes that need the engine's lease."""

    def __init__(self, shop: Shop, guarded: Callable[[], Write]) -> None:
        self._shop, self._backend, self._guarded = shop, shop.backend, guarded
        self._key, self._meta = shop.key(), shop.meta()

    def run(self) -> None:
        asked = Erasure.from_fields(self._backend.fields(ERASING))
        erasure = asked.traced(lambda: (self._hidden(block.batch) for _, block in self._events()))
        if erasure != asked:
            found = replace(erasure, customers={})
            self._backend.write(recording(found, self._key, self._guarded()))
        # Only now is the log's end final: ingesters refuse whatever else comes for those orders.
        replacements, gone = self._plan_events(erasure)
        forget_visitors(self._shop, list(erasure.visitors), clock.now())
        self._erase_findings(gone)
        self._erase_custom_lines(gone)
        self._rewrite_rejections(erasure)
        for replacement in replacements:
            self._backend.write(replace(self._guarded(), replacements=[replacement]))
        self._finish(erasure)
        details = {"shop": self._shop.name, "orders": len(erasure.orders)}
        log.info("rewrote the logs", extra=details)

    def _events(self) -> Iterator[tuple[Cursor, EventBlock]]:
        for block in stored_blocks(self._backend, EVENTS, START, self._end(EVENTS)):
            yield block.cursor, formats.decode(block.data, EventBlock)

    def _end(self, name: str) -> int:
        return self._backend.head(name).position

    def _hidden(self, batch: EventBatch) -> EventBatch:
        hidden = self._key.hide_in_batch(replace(batch, customers=None, visitors=None))
        return batch if hidden.ids == batch.ids else replace(batch, ids=hidden.ids)

    def _plan_events(self, erasure: Erasure) -> tuple[list[Replacement], set[str]]:
        """The blocks that change, and the items and names that no event has afterwards."""
        replacements, before, after = [], set[str](), set[str]()
        for cursor, block in self._events():
            batch = erasure.cleaned(self._hidden(block.batch))
            if not self._meta.keeps_customers:
                batch = batch_without_customers(batch)
            after.update(batch.item_ids, batch.item_names)
            if batch is not block.batch:
                before.update(block.batch.item_ids, block.batch.item_names)
                data = formats.encode(EventBlock(block.received, batch))
                replacements.append(Replacement(EVENTS, cursor.position, cursor, data))
        return replacements, before - after - {""}

    def _erase_findings(self, gone: set[str]) -> None:
        """Drift's record and alerts quote items. The monitor makes its record again."""
        quoted = [msgspec.json.encode(text).decode() for text in gone]

        def quoting(name: str) -> list[str]:
            fields = self._backend.fields(name).items() if quoted else ()
            return [field for field, value in fields if any(text in value for text in quoted)]

        write = self._guarded()
        write.clear = [DRIFT] if quoting(DRIFT) else []
        write.fields[OUTBOX] = dict.fromkeys(quoting(OUTBOX))
        if write.clear or write.fields[OUTBOX]:
            self._backend.write(write)

    def _erase_custom_lines(self, gone: set[str]) -> None:
        """A pull marks what was sold but is no product as unpublished, under the line's name."""
        if not gone:
            return
        catalog = CatalogFollower(self._shop).poll()
        marks: Changes = {}
        for item in gone:
            if catalog.product(item) == {"id": item, "published": False}:
                marks |= entry("published", item, False)
        compactor = Compactor(self._backend, self._guarded)
        for stored in stored_blocks(self._backend, CATALOG, START, self._end(CATALOG)):
            changes = formats.decode(stored.data, CatalogBlock).changes
            if not marks.keys().isdisjoint(changes):
                kept = CatalogBlock({key: changes[key] for key in changes if key not in marks})
                place = stored.cursor
                compactor.replace(CATALOG, place.position, place, formats.encode(kept))

    def _rewrite_rejections(self, erasure: Erasure) -> None:
        cleared = self._shop.meta().fields.get(CLEARED)
        for stored in stored_blocks(self._backend, REJECTED, START, self._end(REJECTED)):
            block = formats.decode(stored.data, RejectionBlock)
            hidden = map(self._key.hide_in_rejection, block.rejections)
            kept: list[Rejection] = [one for one in hidden if not erasure.covers(one)]
            if not self._meta.keeps_customers:
                kept = list(map(rejection_without_customer, kept))
            if kept != block.rejections:
                data = formats.encode(RejectionBlock(block.received, kept)) if kept else b""
                write = self._guarded()
                write.expect_fields[META, CLEARED] = cleared  # so that cleared ones stay cleared
                cleared = str(int(cleared or 0) + len(block.rejections) - len(kept))
                write.fields[META] = {CLEARED: cleared}
                place = stored.cursor
                write.replacements.append(Replacement(REJECTED, place.position, place, data))
                self._backend.write(write)

    def _finish(self, erasure: Erasure) -> None:
        """A request that was repeated meanwhile has a later time, and stays for the next pass."""
        waiting, done = self._backend.fields(ERASING), erasure.fields()
        write = self._guarded()
        write.fields[ERASING] = {name: None for name in done if waiting.get(name) == done[name]}
        write.fields[RECENT_ORDERS] = dict.fromkeys(erasure.orders)
        write.fields[META] = {SWEPT: str(self._meta.number(ERASURES))}
        self._backend.write(write)


def scrub(shop: Shop, guarded: Callable[[], Write], swept: Meta) -> None:
    """The last step, once the counts of the swept log have replaced the earlier ones."""
    shop.backend.store.scrub()
    write = guarded()
    write.fields[META] = {ERASED: str(swept.number(SWEPT))}
    shop.backend.write(write)
