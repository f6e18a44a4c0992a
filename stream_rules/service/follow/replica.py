"""The stored counts in memory. A process reads them once, for its lookups and for its engine."""

import threading
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import NamedTuple

from stream_rules.base.vocabulary import Vocabulary
from stream_rules.counts.counts import CountChanges, Counts
from stream_rules.counts.thresholds import Thresholds
from stream_rules.events.model import KINDS, Kind
from stream_rules.store.backend import START, Cursor, HistoryChanged
from stream_rules.store.formats import CountBlock, Progress
from stream_rules.store.shop import COUNTS, LogReader, Shop

_NO_COUNTS = Counts.empty(Thresholds(1, 2, 2, None))
_OFFERS_KEPT = 4


@dataclass(frozen=True)
class StoredCounts:
    """What the blocks since the last snapshot add up to. Later ones extend its items and names."""

    cursor: Cursor = START
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    names: dict[str, str] = field(default_factory=dict)
    counts: Mapping[Kind, Counts] = field(default_factory=lambda: dict.fromkeys(KINDS, _NO_COUNTS))
    progress: Progress = field(default_factory=Progress)


class Offer(NamedTuple):
    """A block that this process's engine writes, and the counts that it leads to."""

    before: Cursor
    cursor: Cursor
    block: CountBlock  # without its changes
    counts: Mapping[Kind, Counts]


class Replica:
    """Any thread may call any method."""

    def __init__(self, shop: Shop) -> None:
        self._backend = shop.backend
        self._stored = StoredCounts()
        self._offers: list[Offer] = []
        self._lock = threading.Lock()

    def offer(self, offer: Offer) -> None:
        """Once the store has its block, `poll` takes that from here, and shares its counts."""
        self._offers = [*self._offers[1 - _OFFERS_KEPT :], offer]

    def poll(self, head: Cursor | None = None) -> StoredCounts:
        """`head` is the log's, if it has just been read."""
        with self._lock:
            known = self._stored
            while True:
                try:
                    self._stored = self._read_on(known, head or self._backend.head(COUNTS))
                except HistoryChanged:
                    known, head = StoredCounts(), None
                else:
                    return self._stored

    def _read_on(self, stored: StoredCounts, head: Cursor) -> StoredCounts:
        # Stop at the head as it is now, or a busy engine could keep a generation from showing.
        if head == stored.cursor:
            return stored
        offers = self._offers  # if a race drops one, its counts are built from the store's blocks
        cursor, blocks = self._blocks_after(stored.cursor, head, offers)
        steps: dict[Kind, list[CountChanges]] = defaultdict(list)
        for block in blocks:
            if block.is_snapshot:
                stored = StoredCounts()
                steps.clear()
            stored.vocabulary.encode(block.new_items)
            stored.names.update(block.names)
            for kind, changes in block.changes.items():
                steps[kind] += changes
        counts = {one.cursor: one.counts for one in offers}.get(cursor) or {
            kind: reduce(Counts.updated, steps[kind], stored.counts[kind]) for kind in KINDS
        }
        progress = blocks[-1].progress if blocks else stored.progress
        self._offers = [one for one in self._offers if one.cursor.position > cursor.position]
        return replace(stored, cursor=cursor, counts=counts, progress=progress)

    def _blocks_after(
        self, cursor: Cursor, head: Cursor, offers: list[Offer]
    ) -> tuple[Cursor, list[CountBlock]]:
        """With the last one's cursor. All are read before any is applied, as a read may fail."""
        blocks, reached = [], cursor
        for offer in offers:
            if offer.before == reached != head:
                blocks.append(offer.block)
                reached = offer.cursor
        if reached == head:
            return head, blocks
        reader = LogReader(self._backend, COUNTS, CountBlock, cursor)
        blocks = reader.read()
        while reader.cursor.position < head.position and (more := reader.read()):
            blocks += more
        return reader.cursor, blocks
