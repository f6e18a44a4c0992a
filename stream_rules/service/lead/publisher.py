"""Writes the engine's counts to the store: a snapshot, then each tick's changes."""

from collections.abc import Callable
from dataclasses import replace

from stream_rules.counts.counts import CountChanges
from stream_rules.engine.core import Engine
from stream_rules.events.model import KINDS
from stream_rules.service.follow.replica import Offer, Replica
from stream_rules.store import formats
from stream_rules.store.backend import START, Cursor, Replacement, Write
from stream_rules.store.formats import CountBlock, Progress
from stream_rules.store.lease import Lease
from stream_rules.store.shop import (
    COUNTS,
    EVENTS,
    FORMAT_FIELD,
    META,
    Shop,
    item_counts_hash,
    progress_field,
)

# A reader starts from the last snapshot, so these bound how long it takes to start.
_MOST_CHANGE_BLOCKS = 500
_FEW_BYTES = 1 << 20


class Publisher:
    """A generation's number is its block's position in the log of counts."""

    def __init__(self, shop: Shop, lease: Lease, engine: Engine, replica: Replica | None) -> None:
        """`replica` is the one that this process answers lookups from, if it does."""
        self.progress: Progress | None = None  # as last written
        self._shop, self._guarded, self._engine = shop, lease.term(), engine
        self.cursor = shop.backend.head(COUNTS)
        self._unsent: tuple[Write, Progress] | None = None
        self._replica = replica
        self._counts = engine.counts  # as last published
        self._items_sent: int | None = None  # until the store has counts to build on
        self._snapshot_bytes = self._change_bytes = self._change_blocks = 0

    def go_on_from(self, cursor: Cursor, item_total: int) -> None:
        """The engine has adopted the counts stored up to `cursor`, so they need no snapshot."""
        self.cursor, self._items_sent = cursor, item_total
        self._snapshot_bytes, *changes = self._stored_sizes()
        self._change_bytes, self._change_blocks = sum(changes), len(changes)

    def publish(self, progress: Progress, counted_to: Cursor) -> None:
        """Write one generation, provided that the events it counts are still in the store."""
        engine, write = self._engine, self._guarded()
        changes, names = engine.take_changes()
        known, self._items_sent = self._items_sent, len(engine.vocabulary)
        self._counts = engine.counts
        if known is None:
            block = self._snapshot(progress)()
            write.clear = [item_counts_hash(kind) for kind in KINDS]
            if self.cursor != START:
                write.replacements.append(Replacement(COUNTS, 1, self.cursor, b""))
        else:
            new_items = engine.vocabulary.ids[known:].tolist()
            block = CountBlock(False, progress, new_items, names, changes)
        write.appends[COUNTS] = data = formats.encode(block)
        if block.is_snapshot:
            self._snapshot_bytes = len(data)
        else:
            self._change_bytes += len(data)
            self._change_blocks += 1
        for kind, steps in block.changes.items():
            write.fields[item_counts_hash(kind)] = self._item_fields(steps)
        write.fields[META] = {**FORMAT_FIELD, **progress_field(progress)}
        write.expect_heads[COUNTS] = self.cursor
        if counted_to != START:
            write.expect_blocks[EVENTS] = counted_to
        self._unsent = write, progress
        if self._replica:
            cursor = Cursor(progress.generation, write.token)
            bare = replace(block, changes={})
            self._replica.offer(Offer(self.cursor, cursor, bare, self._counts))
        self.send()

    def send(self) -> None:
        """Send the generation that is waiting, if any. Safe to repeat after a failure."""
        if self._unsent:
            write, progress = self._unsent
            self.cursor = self._shop.backend.write(write)[COUNTS]
            self.progress, self._unsent = progress, None

    @property
    def wants_snapshot(self) -> bool:
        """Whether the changes have outgrown the last one."""
        most_bytes = max(self._snapshot_bytes, _FEW_BYTES)
        return self._change_blocks >= _MOST_CHANGE_BLOCKS or self._change_bytes >= most_bytes

    def due_snapshot(self) -> Callable[[], Replacement] | None:
        """A job that makes the next snapshot in any thread, if one is wanted."""
        if self.progress is None or not self.wants_snapshot:
            return None
        self._change_bytes = self._change_blocks = 0
        return self._renewal(self.progress)

    def last_snapshot(self) -> Replacement | None:
        """At a stop: one that spares the next start the changes, unless those are few."""
        if self.progress is None or self._unsent or sum(self._stored_sizes()[1:]) < _FEW_BYTES:
            return None
        return self._renewal(self.progress)()

    def _stored_sizes(self) -> list[int]:
        """Of the snapshot, then of each block of changes."""
        return [size for _, size in self._shop.backend.block_sizes(COUNTS) if size]

    def _renewal(self, progress: Progress) -> Callable[[], Replacement]:
        snapshot, cursor = self._snapshot(progress), self.cursor

        def make() -> Replacement:
            data = formats.encode(snapshot())
            self._snapshot_bytes = len(data)
            return Replacement(COUNTS, 1, cursor, data)

        return make

    def _snapshot(self, progress: Progress) -> Callable[[], CountBlock]:
        """With only the items that were published, so that every reader gives them one code."""
        counts, names = self._counts, dict(self._engine.names)
        items = self._engine.vocabulary.ids[: self._items_sent].tolist()

        def make() -> CountBlock:
            changes = {kind: of_kind.from_nothing() for kind, of_kind in counts.items()}
            return CountBlock(True, progress, items, names, changes)

        return make

    def _item_fields(self, steps: list[CountChanges]) -> dict[str, str | None]:
        ids = self._engine.vocabulary.ids
        fields: dict[str, str | None] = {}
        for changes in steps:
            counts = map(str, changes.item_counts.tolist())
            fields.update(zip(ids[changes.items].tolist(), counts, strict=True))
            fields.update(dict.fromkeys(ids[changes.items[changes.item_counts == 0]].tolist()))
        return fields
