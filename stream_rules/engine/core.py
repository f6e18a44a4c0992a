"""The engine: batches and times in, count changes out. It does no I/O and reads no clock."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from stream_rules.base.arrays import Array
from stream_rules.base.baskets import DatedBaskets
from stream_rules.base.times import NEVER
from stream_rules.base.vocabulary import Vocabulary
from stream_rules.catalog.item_map import ItemMap
from stream_rules.counts.counts import CountChanges, Counts
from stream_rules.engine.recoding import Recoder
from stream_rules.engine.window_counts import WindowCounts
from stream_rules.events.batch import EventBatch
from stream_rules.events.model import KINDS, Kind
from stream_rules.mining.incremental.tracker import TickBounds
from stream_rules.mining.thresholds import MiningOptions
from stream_rules.window.forgetting import ForgettingWindow
from stream_rules.window.ids import IdTable
from stream_rules.window.sliding import Window
from stream_rules.window.spec import WindowSpec


class Engine:
    """Call `add` with any number of batches, then `tick`."""

    def __init__(
        self,
        window: WindowSpec,
        options: MiningOptions,
        item_map: ItemMap,
        floors: Mapping[Kind, int] | None = None,
        bounds: TickBounds | None = None,
        horizons: Mapping[Kind, int] | None = None,
    ) -> None:
        """Unless `horizons` is None, it forgets old baskets and needs a log: see `rewind`."""

        def window_of(kind: Kind) -> Window:
            floor = (floors or {}).get(kind, NEVER)
            if horizons is None:
                return Window(kind, window, floor)
            return ForgettingWindow(kind, window, floor, horizons.get(kind, NEVER))

        self.vocabulary = Vocabulary()
        self._seen, self._seen_codes = IdTable(), np.empty(0, np.int32)
        self.names: dict[str, str] = {}
        self._renamed: dict[str, str] = {}
        self._item_map = item_map
        recoder = Recoder(item_map, self.vocabulary)
        self.by_kind = {
            kind: WindowCounts(
                window_of(kind), self.vocabulary, recoder, options, bounds or TickBounds()
            )
            for kind in KINDS
        }

    @property
    def counts(self) -> dict[Kind, Counts]:
        return {kind: counted.counts for kind, counted in self.by_kind.items()}

    @property
    def horizons(self) -> dict[Kind, int]:
        return {kind: counted.window.horizon for kind, counted in self.by_kind.items()}

    def add(self, batch: EventBatch, now: int) -> None:
        known = self.names.get
        renamed = {item: name for item, name in batch.names().items() if known(item) != name}
        self.names.update(renamed)
        self._renamed.update(renamed)
        bought, viewed = (counted.window.sift(batch) for counted in self.by_kind.values())
        wanted = bought | viewed
        if not wanted.all():
            batch = batch.take(np.flatnonzero(wanted))
        item_codes = self._encode(batch.item_ids)
        for counted in self.by_kind.values():
            counted.slide(batch, item_codes, now)

    def rewind(self) -> bool:
        """Call at the log's end, before `tick`. If true, add the whole log again and ask again."""
        return sum(counted.window.rewind() for counted in self.by_kind.values()) > 0

    def tick(self, now: int) -> None:
        """Bring the counts up to the windows."""
        for counted in self.by_kind.values():
            # Baskets ahead of the clock move the old edge as time passes.
            counted.slide(_NO_EVENTS, _NO_EVENTS.items, now)
            counted.count()

    def settle(self) -> None:
        """Run, here and now, the reruns that should not wait for their period."""
        for counted in self.by_kind.values():
            if counted.needs_rerun:
                counted.rerun_now()

    def use_item_map(self, item_map: ItemMap) -> None:
        if item_map != self._item_map:
            self._item_map = item_map
            recoder = Recoder(item_map, self.vocabulary)
            for counted in self.by_kind.values():
                counted.recode(recoder)

    def take_changes(self) -> tuple[dict[Kind, list[CountChanges]], dict[str, str]]:
        """The count changes and the new item names since the last call."""
        changes = {
            kind: counted.changes for kind, counted in self.by_kind.items() if counted.changes
        }
        for counted in self.by_kind.values():
            counted.changes = []
        renamed, self._renamed = self._renamed, {}
        return changes, renamed

    def history(self, kind: Kind) -> Callable[[], DatedBaskets]:
        """Freeze every held basket, also those before the window. Call the result in any thread."""
        return self.by_kind[kind].history(self.names)

    def describe(self) -> dict[str, Any]:
        """What `status` says of the windows: `bought` at the top, and `viewed` under its name."""
        bought, viewed = (self.by_kind[kind].describe() for kind in KINDS)
        return {"window": str(self.by_kind["bought"].window.spec), **bought, "viewed": viewed}

    def _encode(self, item_ids: list[str]) -> Array:
        """As `vocabulary.encode`, but items that were seen before are found without the GIL."""
        seen = self._seen.encode(item_ids)
        if len(self._seen) > len(self._seen_codes):
            new = self._seen.decode(np.arange(len(self._seen_codes), len(self._seen)))
            self._seen_codes = np.concatenate([self._seen_codes, self.vocabulary.encode(new)])
        return self._seen_codes.take(seen)


_NO_EVENTS = EventBatch.empty()
