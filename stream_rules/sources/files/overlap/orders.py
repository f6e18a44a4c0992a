"""A batch's order events as a frame, in which they can be compared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from stream_rules.base.arrays import Array, offsets_of, owners_of
from stream_rules.base.times import NEVER
from stream_rules.events.batch import EventBatch
from stream_rules.events.model import EventType


@dataclass(frozen=True)
class Origins:
    """For each event of a batch, what the reader knows of where it came from."""

    parts: Array  # the number of its file or sheet
    is_table: Array  # else it was an event already
    is_numbered: Array  # its id stands for an order, and not for a customer or a product
    times: Array  # as its file gives it, or NEVER
    as_of: Array  # the newest time in its file if that gives statuses, or NEVER

    @classmethod
    def of_events(cls, batch: EventBatch, now: int) -> "Origins":
        """For one file of events, in which `now` stands for no time."""
        total, times = len(batch), np.where(batch.times == now, NEVER, batch.times)
        no, never = np.zeros(total, bool), np.full(total, NEVER)
        return cls(np.zeros(total, np.int64), no, ~no, times, never)

    @classmethod
    def joined(cls, pieces: Sequence["Origins"]) -> "Origins":
        firsts = offsets_of(np.array([piece.parts.max(initial=0) + 1 for piece in pieces]))
        pieces = [
            replace(piece, parts=piece.parts + first)
            for piece, first in zip(pieces, firsts, strict=False)
        ]
        return cls.concatenated(pieces)

    @classmethod
    def concatenated(cls, pieces: Sequence["Origins"]) -> "Origins":
        """With the parts numbered as they are."""
        columns = zip(*(vars(piece).values() for piece in pieces), strict=True)
        return cls(*map(np.concatenate, columns))

    def only(self, rows: Array) -> "Origins":
        """Those at these indices, or where this mask is true."""
        return Origins(*(column[rows] for column in vars(self).values()))


def orders_of(batch: EventBatch, wanted: Array) -> pl.DataFrame:
    """A row for each wanted order event: `event`, `id`, `time`, `updated` and `items`.

    `items` are the distinct hashes of the items' ids.
    """
    events = np.flatnonzero(wanted & (batch.types == EventType.ORDER))
    orders = batch.take(events)
    hashes = pl.Series(orders.item_ids, dtype=pl.String).hash().gather(orders.items)
    lines = pl.DataFrame({"event": events[owners_of(orders.sizes)], "items": hashes})
    items = lines.group_by("event").agg(pl.col("items").unique())
    columns = {"event": events, "id": pl.Series(orders.ids, dtype=pl.String)}
    frame = pl.DataFrame({**columns, "time": orders.times, "updated": orders.updated})
    frame = frame.join(items, on="event", how="left", maintain_order="left")
    return frame.with_columns(pl.col("items").fill_null([]))


def ids_of(batch: EventBatch) -> pl.Series:
    return pl.Series("id", batch.ids, pl.String)
