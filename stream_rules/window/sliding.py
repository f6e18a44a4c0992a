"""One kind's window: which baskets enter, change and leave."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from stream_rules.base.arrays import Array
from stream_rules.base.baskets import Baskets, DatedBaskets, Move
from stream_rules.base.ragged import RaggedStore
from stream_rules.base.times import FOREVER, NEVER
from stream_rules.base.vocabulary import Vocabulary
from stream_rules.events.batch import EventBatch
from stream_rules.events.model import MAX_BASKET_LINES, EventType, Kind
from stream_rules.window.fold import Fold, baskets_at
from stream_rules.window.orders import OrderFold
from stream_rules.window.sessions import SessionFold
from stream_rules.window.spec import WindowSpec
from stream_rules.window.timeline import Timeline

_FOLDS: dict[Kind, type[OrderFold] | type[SessionFold]] = {
    "bought": OrderFold,
    "viewed": SessionFold,
}


def is_of_kind(batch: EventBatch, kind: Kind) -> Array:
    is_click = batch.types >= EventType.SESSION_CLICK
    return is_click & (batch.sizes > 0) if kind == "viewed" else ~is_click


def hashes_of(owners: list[str]) -> Array:
    """Python's keyed 64-bit hashes, which hold within this process only."""
    return np.fromiter(map(hash, owners), np.int64, len(owners))


def owner_hashes(batch: EventBatch, kind: Kind) -> Array:
    return hashes_of(_FOLDS[kind].owners(batch))


@dataclass(frozen=True)
class Frozen:
    """Baskets as they stood, oldest first. Cheap to make, and safe to read in any thread."""

    keys: Array
    times: Array
    contents: RaggedStore

    def baskets(self) -> Baskets:
        return baskets_at(self.contents, self.keys)


class Window:
    """Holds every basket from `floor` on; those that `spec` selects are inside."""

    def __init__(self, kind: Kind, spec: WindowSpec, floor: int = NEVER) -> None:
        self.kind, self.spec, self.floor = kind, spec, floor
        self.horizon = NEVER  # baskets before this time are in the log alone
        self.oversized: set[int] = set()  # orders whose events add up to more than any basket
        # How many baskets came after all others, and how many batches did anything else.
        self.appended = self.edits = 0
        self._fold: Fold = _FOLDS[kind]()
        self._timeline = Timeline(self._fold.keys)

    @property
    def times(self) -> Array:
        """The times of the baskets inside."""
        return self._timeline.times[self._timeline.first :]

    @property
    def is_whole(self) -> bool:
        """Whether every basket that is kept is held."""
        return self.horizon <= self.floor

    @property
    def has_customers(self) -> bool:
        """Whether any order has ever named one."""
        return bool(self._fold.details.customers)

    def sift(self, batch: EventBatch) -> Array:
        """Which events `slide` needs."""
        return is_of_kind(batch, self.kind)

    def rewind(self) -> bool:
        """Whether the window needs all events again, which one that forgets nothing never does."""
        return False

    def slide(self, batch: EventBatch, item_codes: Array, now: int) -> Move:
        """Fold in the batch's events of this kind, and move the old edge."""
        move = self._add(batch, item_codes) if len(batch) else Move.nothing()
        first = self.spec.first(self._timeline.times, now)
        if first == self._timeline.first:
            return move
        keys = self._timeline.crossing(first)
        contents, blank = baskets_at(self._fold.contents, keys), Baskets.blank(len(keys))
        entering = first < self._timeline.first
        self._timeline.move_edge(first)
        return move.then(Move(keys, blank, contents) if entering else Move(keys, contents, blank))

    def newest(self, total: int) -> Baskets:
        keys = self._timeline.keys
        return baskets_at(self._fold.contents, keys[max(len(keys) - total, self._timeline.first) :])

    def newest_frozen(self, total: int) -> tuple[Frozen, Array | None]:
        """The newest baskets inside, and their customers if any order has named one."""
        first = max(len(self._timeline.keys) - total, self._timeline.first)
        keys, times = self._timeline.keys[first:].copy(), self._timeline.times[first:].copy()
        customers = self._fold.details.customers.at(keys) if self.has_customers else None
        return Frozen(keys, times, self._fold.contents.frozen()), customers

    def placed(self, keys: Array) -> tuple[Array, Array, Array]:
        """Who placed these baskets and when, and the fingerprints of their ids."""
        customers = self._fold.details.customers.at(keys)
        return customers, self._timeline.times_of(keys), self._fold.keys.fingerprints(keys)

    def frozen(self, *, with_older: bool = False) -> Frozen:
        """The baskets inside, or all that are held."""
        first = 0 if with_older else self._timeline.first
        keys, times = self._timeline.keys[first:].copy(), self._timeline.times[first:].copy()
        return Frozen(keys, times, self._fold.contents.frozen())

    def dated(
        self, vocabulary: Vocabulary, names: Mapping[str, str], *, with_older: bool = False
    ) -> Callable[[], DatedBaskets]:
        """As `frozen`, with all that is known of them. Call the result in any thread."""
        frozen, details = self.frozen(with_older=with_older), self._fold.details.frozen()
        return lambda: details.added_to(
            DatedBaskets(frozen.baskets(), frozen.times, vocabulary, names), frozen.keys
        )

    def _add(self, batch: EventBatch, item_codes: Array) -> Move:
        wanted = is_of_kind(batch, self.kind)
        if not wanted.any():
            return Move.nothing()
        keys, times, before, after = self._fold.add(batch.only(wanted), item_codes)
        too_large = after.sizes > MAX_BASKET_LINES
        if self.oversized or too_large.any():
            self.oversized.difference_update(keys.tolist())
            self.oversized.update(keys[too_large].tolist())
        before = before.emptied_unless(self._timeline.inside(keys))
        counts = (after.sizes > 0) & ~too_large & (times >= max(self.floor, self.horizon))
        held = len(self._timeline.keys)
        self._timeline.place(keys, np.where(counts, times, FOREVER))
        if not len(before.items) and np.array_equal(
            np.sort(self._timeline.keys[held:]), np.sort(keys)
        ):
            self.appended += len(keys)
        else:
            self.edits += 1
        return Move(keys, before, after.emptied_unless(self._timeline.inside(keys)))
