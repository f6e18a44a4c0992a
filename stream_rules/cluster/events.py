"""Events on their way between workers, and their fold into baskets.

An event goes to the bucket of its id's hash, so all events of one order meet in one place.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from stream_rules.base.baskets import Baskets
from stream_rules.base.times import NEVER
from stream_rules.events.batch import EventBatch
from stream_rules.events.model import Kind
from stream_rules.sources.files.overlap.clashes import count_clashes
from stream_rules.sources.files.overlap.orders import Origins, ids_of, orders_of
from stream_rules.sources.files.overlap.statuses import with_later_statuses
from stream_rules.store import formats
from stream_rules.window.folding import fold_batch

SLICE_LINES = 500_000  # worked on at once, which bounds the temporary arrays


@dataclass(frozen=True)
class Buckets:
    """How the events of all files are divided."""

    total: int
    slices: int  # of each bucket, folded one after another
    kind: Kind
    item_ids: pl.Series  # sorted; an item's code is its place here
    same_orders: bool


@dataclass(frozen=True)
class Events:
    batch: EventBatch
    origins: Origins  # whose parts are the numbers of the files

    def packed(self) -> bytes:
        """As the store holds a block, which is compact and which Dask can weigh."""
        return formats.encode(self)


def by_bucket(chunks: list[bytes], buckets: Buckets) -> list[list[bytes]]:
    """One reader's events. Their items become codes of `buckets.item_ids`, which stays behind."""
    pieces: list[list[bytes]] = [[] for _ in range(buckets.total)]
    for events in map(_unpacked, chunks):
        batch = events.batch
        codes = buckets.item_ids.search_sorted(pl.Series(batch.item_ids, dtype=pl.String))
        items = codes.cast(pl.Int32).to_numpy()[batch.items]
        events = Events(replace(batch, items=items, item_ids=[], item_names=[]), events.origins)
        for piece, part in zip(pieces, _split(events, buckets.total), strict=True):
            if len(part.batch):
                piece.append(part.packed())
    return pieces


def fold(pieces: list[list[bytes]], buckets: Buckets) -> tuple[list[Baskets], list[pl.DataFrame]]:
    """A bucket's baskets and its `count_clashes`, in slices, from each reader's `by_bucket`."""
    by_reader = [
        _split(_concatenated([*map(_unpacked, piece)]), buckets.slices, buckets.total)
        for piece in pieces
        if piece
    ]
    ids = buckets.item_ids.to_list()
    baskets, clashes = [Baskets.blank(0)], []
    for parts in zip(*by_reader, strict=True):
        events = _concatenated(parts, item_ids=ids, item_names=[""] * len(ids))
        batch, origins = events.batch, events.origins
        if not buckets.same_orders or (origins.as_of != NEVER).any():
            is_repeated = ids_of(batch).is_duplicated().to_numpy()
            orders = orders_of(batch, is_repeated & origins.is_numbered)
            if not buckets.same_orders:
                clashes.append(count_clashes(origins, orders))
            batch = with_later_statuses(batch, origins.as_of, orders)
        baskets.append(fold_batch(batch, buckets.kind).baskets)
    return baskets, clashes


def _unpacked(data: bytes) -> Events:
    return formats.decode(data, Events)


def _concatenated(parts: Sequence[Events], **columns: list[str]) -> Events:
    batch = EventBatch.concatenated([part.batch for part in parts], **columns)
    return Events(batch, Origins.concatenated([part.origins for part in parts]))


def _split(events: Events, total: int, earlier_total: int = 1) -> list[Events]:
    """By the ids' hashes. Events that were split before are split by other bits of the hash."""
    batch = events.batch
    # Unlike Python's and polars' hashes, a CRC is the same on every machine and version.
    hashes = np.fromiter(map(zlib.crc32, map(str.encode, batch.ids)), np.uint32, len(batch))
    parts = hashes // earlier_total % total
    order = np.argsort(parts.astype(np.min_scalar_type(total)), kind="stable")
    rows = np.split(order, np.cumsum(np.bincount(parts, minlength=total))[:-1])
    return list(map(Events, batch.split(rows), map(events.origins.only, rows)))
