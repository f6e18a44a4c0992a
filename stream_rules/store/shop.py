"""One shop's logs and hashes: their names, and the reads and writes that several roles share."""

import math
import secrets
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from stream_rules.base.cached import cached_property
from stream_rules.base.times import NEVER
from stream_rules.events.batch import EventBatch
from stream_rules.events.model import KINDS, Kind, Rejection
from stream_rules.events.shop_key import ShopKey
from stream_rules.store import formats
from stream_rules.store.backend import START, Backend, Conflict, Cursor, Store, Write
from stream_rules.store.formats import CatalogBlock, EventBlock, Loss, Progress, RejectionBlock

# Logs
EVENTS = "events"
COUNTS = "counts"
REJECTED = "rejected"
CATALOG = "catalog"
REPORTS = "reports"  # what shoppers saw, clicked and added
# Hashes
META = "meta"
OFFSETS = "offsets"  # the next Kafka offset, by "topic/partition@topic id"
KAFKA_GAPS = "kafka-gaps"  # where reading went on, by "topic/partition offset" that Kafka had lost
KAFKA_GROUPS = "kafka-groups"  # the default consumer group, by the store's location
IMPORTS = "imports"  # the files that are in the log already
BARE_IMPORTS = "bare-imports"  # files that are in the log, but without their customers or prices
ERASING = "erasing"  # the fields of an `Erasure` that the engine has yet to do
FORGOTTEN = "forgotten"  # the fields of `Tombstones`
SOURCES = "sources"  # the shop's WooCommerce site, and when its newest export was saved
PROFILE = "profile"  # tokens' hashes, encrypted secrets and CORS origins
ITEM_COUNTS = "items:"  # and the kind
# Hashes that belong to no shop
ENGINES = "engines"  # each engine process's last heartbeat, by its name
KAFKA_SPANS = "kafka-spans"  # the offsets of the records read for a shop, by "shop partition"
BACKUPS = "backups"  # in a backup: what was written, by shop
SHOP_LIST = "shop-list"  # its field `revision` changes when a shop is added or removed

KEY = "key"  # in `meta`: the shop's secret key, in hex
WOOCOMMERCE_SITE = "woocommerce-site"  # in `sources`
CLEARED = "rejected_cleared"  # in `meta`: how many of the rejections have been deleted
NO_CUSTOMERS = "no_customers"  # in `meta`: present if the shop keeps none
TOMBSTONES = "tombstones"  # in `meta`: how often `forgotten` has changed
# In `meta`: how many erasures were asked for, are out of the logs, and are out of the whole store.
ERASURES, SWEPT, ERASED = "erasures", "erasures_swept", "erasures_done"
UNAWAITED = "erasures_unawaited"  # in `meta`: how many of them nobody waits for
FORMAT_FIELD = {"format": str(formats.VERSION)}

# Cancels and clicks take few bytes each, so blocks are also merged and read by their events.
BLOCK_EVENTS = 50_000

T = TypeVar("T")


def item_counts_hash(kind: Kind) -> str:
    return ITEM_COUNTS + kind


def floor_field(kind: Kind) -> str:
    return f"floor:{kind}"


def progress_field(progress: Progress) -> dict[str, str]:
    return {"progress": msgspec.json.encode(progress).decode()}


@dataclass(frozen=True)
class Meta:
    """The `meta` hash at one moment."""

    fields: Mapping[str, str]

    def number(self, field: str) -> int:
        return int(self.fields.get(field, 0))

    @property
    def is_current(self) -> bool:
        """False for a shop that is new or of format 1, until `Shop.configure` has been called."""
        return "settings" in self.fields

    @property
    def settings(self) -> dict[str, Any]:
        """Format 1 has only the options of its last run, whose `--keep` held for that run alone."""
        if self.is_current:
            return msgspec.json.decode(self.fields["settings"], type=dict[str, Any])
        return {**self.progress.description.get("options", {}), "keep": None}

    @cached_property
    def key(self) -> ShopKey | None:
        """None until `Shop.configure` has been called: such a shop has no customers."""
        return ShopKey(bytes.fromhex(self.fields[KEY])) if KEY in self.fields else None

    @property
    def admission(self) -> dict[str, str | None]:
        """The fields that decide which events are stored, and in what form."""
        names = KEY, NO_CUSTOMERS, TOMBSTONES, *map(floor_field, KINDS)
        return {name: self.fields.get(name) for name in names}

    @property
    def keeps_customers(self) -> bool:
        return NO_CUSTOMERS not in self.fields

    @property
    def awaits_sweep(self) -> bool:
        """Whether the logs hold something that is to be erased."""
        return self.number(SWEPT) < self.number(ERASURES)

    @property
    def awaited_erasures(self) -> int:
        return self.number(ERASURES) - self.number(UNAWAITED)

    def has_erased(self, number: int | None = None) -> bool:
        """Whether the store is rid of all that so many erasures cover, or all so far."""
        return self.number(ERASED) >= (self.number(ERASURES) if number is None else number)

    @property
    def floors(self) -> dict[Kind, int]:
        """By kind, the time before which `--keep` has deleted the baskets and takes no more."""
        fields = self.fields if self.is_current else {}
        return {kind: int(fields.get(floor_field(kind), NEVER)) for kind in KINDS}

    @cached_property
    def progress(self) -> Progress:
        return msgspec.json.decode(self.fields.get("progress", "{}"), type=Progress)

    def horizons(self, window: str) -> dict[Kind, int]:
        """Where a fold of the log for this window may start to hold baskets, if that is known."""
        return self.progress.horizons if self.progress.description.get("window") == window else {}

    @property
    def loss(self) -> Loss | None:
        text = self.fields.get("loss")
        return msgspec.json.decode(text, type=Loss) if text else None

    def agrees_with(self, other: "Meta") -> bool:
        """Whether both count the same baskets of a log in the same way."""
        is_same_log = self.number(SWEPT) == other.number(SWEPT)
        return is_same_log and (self.settings, self.floors) == (other.settings, other.floors)

    @property
    def engine(self) -> str | None:
        """The name of the process that took the lease last, unless it has given it up."""
        return self.fields.get("engine", "").partition(" ")[0] or None


class Heads(NamedTuple):
    """The last block of each log that engines and servers follow, and `meta`, at one moment."""

    events: Cursor
    counts: Cursor
    catalog: Cursor
    meta: Meta

    @property
    def lag(self) -> int:
        """How many events are in the log and not yet in the counts."""
        progress = self.meta.progress
        if self.events.position <= progress.position:
            return 0
        return max(1, self.meta.number("appended") - progress.counted)


def announce_shops(store: Store) -> None:
    """Tell the processes that serve all shops to list them again."""
    store.common.write(Write(fields={SHOP_LIST: {"revision": secrets.token_hex(8)}}))


def cursor_before(backend: Backend, log: str, position: int) -> Cursor:
    """Where to read from so as to get the block at `position`, even if it has been merged."""
    earlier = (cursor for cursor, _ in backend.block_sizes(log) if cursor.position < position)
    return max(earlier, default=START)


class LogReader(Generic[T]):
    """Reads a log's new blocks. After HistoryChanged, start again with a new reader."""

    def __init__(
        self, backend: Backend, log: str, block_type: type[T], after: Cursor = START
    ) -> None:
        self.cursor = after
        self._backend, self._log, self._block_type = backend, log, block_type

    def read(self, up_to: float = math.inf) -> list[T]:
        """Some of the new blocks; none if the reader is at the end, or at the position `up_to`."""
        if self.cursor.position == up_to:
            return []
        blocks = self._backend.read(self._log, self.cursor, _READ_BYTES)
        blocks = [block for block in blocks if block.cursor.position <= up_to]
        if not blocks:
            return []
        decoded: list[T] = []
        events = 0
        for block in blocks:
            if block.data:  # a block with no bytes stands for dropped ones
                decoded.append(one := formats.decode(block.data, self._block_type))
                events += len(one.batch) if isinstance(one, EventBlock) else 0
            if events >= BLOCK_EVENTS:
                break
        self.cursor = block.cursor
        return decoded or self.read(up_to)

    def __iter__(self) -> Iterator[T]:
        while blocks := self.read():
            yield from blocks


class EventReader(LogReader[EventBlock]):
    def __init__(self, backend: Backend) -> None:
        super().__init__(backend, EVENTS, EventBlock)

    def read_joined(self, up_to: float = math.inf) -> EventBlock | None:
        """As `read`, in one block that was received when the first was."""
        if not (blocks := self.read(up_to)):
            return None
        return EventBlock(blocks[0].received, EventBatch.joined([block.batch for block in blocks]))


_READ_BYTES = 2 << 20  # a merged block comes alone, as joining large batches gains nothing


class Shop:
    """A shop in a store."""

    def __init__(self, backend: Backend) -> None:
        self.backend, self.name = backend, backend.shop
        self.acknowledged: deque[Cursor] = deque(maxlen=1000)  # events that this process appended

    def meta(self) -> Meta:
        return self._checked(Meta(self.backend.fields(META)))

    def heads(self) -> Heads:
        (events, counts, catalog), fields = self.backend.heads_and_fields(
            (EVENTS, COUNTS, CATALOG), META
        )
        return Heads(events, counts, catalog, self._checked(Meta(fields)))

    def _checked(self, meta: Meta) -> Meta:
        formats.check_version(meta.number("format") or formats.VERSION)
        if "incomplete" in meta.fields:
            raise formats.UnreadableStore(
                f"{self.backend.description} holds an unfinished backup or restore: run it again"
            )
        return meta

    def configure(self, choose: Callable[[Meta], Mapping[str, Any]] | None = None) -> None:
        """Store the settings that `choose` gives, and migrate format 1, in one write."""
        while True:
            meta = self.meta()
            settings = choose(meta) if choose else meta.settings
            if meta.key and settings == meta.settings:
                return
            with suppress(Conflict):
                self.backend.write(self._reconfigured(meta, settings))
                if not meta.is_current:
                    announce_shops(self.backend.store)
                return

    def keep_customers(self, keeps: bool) -> None:
        """Not to keep them also erases those that are stored, though not their orders."""
        self.configure()
        while (meta := self.meta()).keeps_customers != keeps:
            write = Write(expect_fields={(META, NO_CUSTOMERS): meta.fields.get(NO_CUSTOMERS)})
            write.fields[META] = {NO_CUSTOMERS: None if keeps else "1"}
            if keeps:
                self._mark_imports_as_bare(write)
            elif meta.number("appended") or meta.number("rejected"):
                write.increments[META, ERASURES] = 1
            with suppress(Conflict):
                self.backend.write(write)

    def _mark_imports_as_bare(self, write: Write) -> None:
        write.fields[BARE_IMPORTS] = self.backend.fields(IMPORTS)
        write.clear.append(IMPORTS)

    def key(self) -> ShopKey:
        """The shop's secret key, which is made once. Only to read, use `Meta.key`."""
        while not (key := self.meta().key):
            self.configure()
        return key

    def _reconfigured(self, meta: Meta, settings: Mapping[str, Any]) -> Write:
        floors = {field: meta.fields.get(field) for field in map(floor_field, KINDS)}
        write = Write(expect_fields={(META, field): old for field, old in meta.admission.items()})
        write.expect_fields[META, "settings"] = meta.fields.get("settings")
        fields: dict[str, str | None] = {"settings": msgspec.json.encode(settings).decode()}
        fields[KEY] = (meta.key or ShopKey()).secret.hex()
        if not meta.is_current or settings["keep"] != meta.settings["keep"]:
            # What was trimmed may come back. The changed floors also stop a format 1 ingester.
            fields |= dict.fromkeys(floors, str(NEVER))
            if set(floors.values()) - {None, str(NEVER)}:
                write.clear += [IMPORTS, BARE_IMPORTS]
        if not meta.is_current and meta.number("format") == 1:
            fields["engine"] = None  # a format 1 engine loses its lease, and so cannot trim
            write.clear.append("kept-windows")
            fields[CLEARED] = str(self.cleared_rejections(meta))
            fields[ERASURES] = "1"  # of the visitors' hashes that have no key
            if IMPORTS not in write.clear:
                self._mark_imports_as_bare(write)
        write.fields[META] = {**FORMAT_FIELD, **fields}
        return write

    def size(self) -> int:
        """The bytes in all of the shop's logs."""
        logs = (EVENTS, COUNTS, REJECTED, CATALOG, REPORTS)
        return sum(size for log in logs for _, size in self.backend.block_sizes(log))

    def append(
        self,
        batch: EventBatch,
        rejections: list[Rejection],
        now: int,
        admitted_by: Meta,
        write: Write,
    ) -> Cursor | None:
        """Add events and rejections to `write` and apply it, if the same are still admitted."""
        write = replace(write, appends={}, increments={})
        write.fields[META] = FORMAT_FIELD
        write.expect_fields |= {(META, name): old for name, old in admitted_by.admission.items()}
        if len(batch):
            write.appends[EVENTS] = formats.encode(EventBlock(now, batch))
            write.increments[META, "appended"] = len(batch)
            write.fields[META] = {**FORMAT_FIELD, "last_event": str(now)}
        if rejections:
            write.appends[REJECTED] = formats.encode(RejectionBlock(now, rejections))
            write.increments[META, "rejected"] = len(rejections)
        if cursor := self.backend.write(write).get(EVENTS):
            self.acknowledged.append(cursor)
        return cursor

    def rejections(self) -> Iterator[tuple[int, Rejection]]:
        """Every rejection with its time, oldest first."""
        for block in LogReader(self.backend, REJECTED, RejectionBlock):
            for rejection in block.rejections:
                yield block.received, rejection

    def cleared_rejections(self, meta: Meta) -> int:
        """Format 1 kept no count of them."""
        if meta.is_current:
            return meta.number(CLEARED)
        return max(meta.number("rejected") - sum(1 for _ in self.rejections()), 0)

    def edit_catalog(self, changes: Mapping[str, str | None]) -> Cursor:
        self.configure()
        write = Write(appends={CATALOG: formats.encode(CatalogBlock(dict(changes)))})
        return self.backend.write(write)[CATALOG]
