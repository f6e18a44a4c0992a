"""Simulated orders with a long tail of items, in each form that the service takes."""

import msgspec
import numpy as np
import polars as pl

from benchmarks.harness import long_tail_baskets
from stream_rules.base.times import NEVER, SECOND
from stream_rules.events.batch import ONE, EventBatch

ITEMS, SIZE = 100_000, 10
ITEM_IDS = [f"sku{code}" for code in range(ITEMS)]
FIRST_TIME = 1_700_000_000 * SECOND


def item_codes(total, seed=1):
    """A row of item codes for each order."""
    return long_tail_baskets(total, ITEMS, SIZE, seed).items.reshape(total, SIZE)


def as_batch(codes, first=0):
    """Orders numbered from `first`, a second apart."""
    total, numbers = len(codes), np.arange(first, first + len(codes))
    used, items = np.unique(codes.reshape(-1), return_inverse=True)
    return EventBatch(
        types=np.zeros(total, np.uint8),
        ids=list(map(str, numbers.tolist())),
        times=FIRST_TIME + numbers * SECOND,
        updated=np.full(total, NEVER),
        refund_ids=[""] * total,
        sizes=np.full(total, SIZE, np.int32),
        items=items.astype(np.int32),
        quantities=np.full(total * SIZE, ONE),
        item_ids=[ITEM_IDS[code] for code in used.tolist()],
        item_names=[""] * len(used),
    )


def as_lists(codes):
    return np.array(ITEM_IDS, object)[codes].tolist()


def as_messages(codes, first=0):
    """One JSON event for each order."""
    orders = enumerate(as_lists(codes), first)
    return [msgspec.json.encode({"id": str(number), "items": items}) for number, items in orders]


def write_csv(codes, path):
    numbers = np.repeat(np.arange(len(codes)), SIZE)
    times = pl.Series(FIRST_TIME + numbers * SECOND).cast(pl.Datetime)
    items = pl.Series(ITEM_IDS).gather(codes.reshape(-1))
    frame = pl.DataFrame({"order_id": numbers, "time": times, "item": items})
    frame.write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")
    return path
