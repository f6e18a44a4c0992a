"""A shop's history through the engine that serves, so that a backtest has no window of its own."""

from dataclasses import replace

import numpy as np

from stream_rules.base.arrays import Array
from stream_rules.base.baskets import DatedBaskets
from stream_rules.catalog.catalog import Catalog
from stream_rules.engine.core import Engine
from stream_rules.engine.generation import Generation
from stream_rules.events.batch import EventBatch
from stream_rules.events.model import EventType
from stream_rules.mining.thresholds import MiningOptions
from stream_rules.recommend.weights import Fit
from stream_rules.window.spec import WindowSpec


class Replay:
    """Takes the baskets as orders. Only the reruns that cannot wait for their period are made."""

    def __init__(self, dated: DatedBaskets, window: WindowSpec, options: MiningOptions) -> None:
        self._dated, self._catalog, self._arrived = dated, Catalog(), 0
        self._engine = Engine(window, options, self._catalog.item_map)

    def before(self, end: int) -> Generation:
        """As served when the baskets before `end` had arrived. `end` never goes back."""
        return Generation.counted(end, self._engine, self._catalog, self._add_until(end))

    def fit_before(self, end: int) -> Fit:
        """The weights of `before(end)`, for which the window need not be counted."""
        self._add_until(end)
        return self._engine.by_kind["bought"].fitter.lazily()()

    def _add_until(self, end: int) -> int:
        """Returns the time that it then is."""
        now = int(self._dated.times[end - 1])
        self._engine.add(self._orders(np.arange(self._arrived, end)), now)
        self._arrived = end
        return now

    def _orders(self, rows: Array) -> EventBatch:
        baskets, times = self._dated.baskets.take(rows), self._dated.times[rows]
        used, items = np.unique(baskets.items, return_inverse=True)
        ids = [f"{row:010}" for row in rows.tolist()]  # orders of one time go by their ids
        item_ids = self._dated.vocabulary.ids[used].tolist()
        orders = EventBatch.of(EventType.ORDER, ids, times, baskets.sizes, items, item_ids)
        if self._dated.customers is None:
            return orders
        return replace(
            orders, customers=list(map(customer_id, self._dated.customers[rows].tolist()))
        )


def customer_id(fingerprint: int) -> str:
    """What a replay calls this customer. A guest has no id."""
    return str(fingerprint or "")
