"""A shop's past baskets, for drift and the charts. Lookups never come here."""

import threading
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import Any, Protocol, TypeVar

from stream_rules.analysis.drift import find_drift
from stream_rules.analysis.drift.model import DriftReport
from stream_rules.analysis.drift.periods import reaches_before
from stream_rules.analysis.queries import BasketRange, DriftQuery
from stream_rules.base.baskets import DatedBaskets
from stream_rules.base.times import DAY, MINUTE, NEVER, SECOND, are_untimed
from stream_rules.catalog.item_map import ItemMap
from stream_rules.catalog.names import ItemNames
from stream_rules.events.model import Kind
from stream_rules.service import clock
from stream_rules.service.follow.follower import CatalogFollower
from stream_rules.service.follow.log_fold import LogFold
from stream_rules.service.settings import EngineSettings
from stream_rules.store.backend import StoreUnavailable
from stream_rules.store.shop import EVENTS, SWEPT, Meta, Shop
from stream_rules.window.forgetting import ForgettingWindow
from stream_rules.window.spec import WindowSpec

# Copying a long history at every tick costs too much, so a copy is reused for a while: one second
# for each so many order lines in it.
_LINES_PER_SECOND = 1_000_000
_ANSWERS_KEPT = 8
_LONGER_VIEWS_KEPT = 2  # the monitor's, and one for requests
_IDLE_VIEW_KEPT = 5 * MINUTE
_ALL = WindowSpec()

Answer = TypeVar("Answer")
Range = TypeVar("Range", bound=BasketRange)


class LocalEngine(Protocol):
    """What a history needs of this process's `EngineLoop`."""

    @property
    def live_generation(self) -> int | None: ...

    def history(self, kind: Kind) -> tuple[Callable[[], DatedBaskets], bool] | None: ...


@dataclass(frozen=True)
class _Copy:
    version: object
    good_until: int
    dated: DatedBaskets
    is_whole: bool  # no kept basket is older
    answer: Callable[..., Any]  # from an analysis and its query


@dataclass
class _View:
    """One kind's baskets as far back as `reach`, or else as far as the shop's engine holds them."""

    kind: Kind
    reach: WindowSpec | None
    used: int = 0
    copy: _Copy | None = None
    fold: LogFold | None = None
    folded_by: Meta | None = None


class History:
    """From the engine while this process leads, and otherwise from the store's log."""

    def __init__(self, shop: Shop, engine: LocalEngine | None = None) -> None:
        self._shop, self._engine = shop, engine
        self._catalog = CatalogFollower(shop)
        self._views: dict[tuple[Kind, WindowSpec | None], _View] = {}
        self._copying, self._comparing = threading.Lock(), threading.Lock()

    def baskets(self, kind: Kind) -> DatedBaskets:
        """The baskets of about twice the window, through the item map."""
        return self._copy(kind, None).dated

    def whole(self, kind: Kind) -> DatedBaskets:
        """Every kept basket."""
        return self._copy(kind, _ALL).dated

    def since(self, kind: Kind, time: int) -> DatedBaskets:
        """As `baskets`, but from further back if those begin after `time`."""
        copy = self._copy(kind, None)
        if copy.is_whole or copy.dated.times[:1].min(initial=clock.now()) < time:
            return copy.dated
        months = (clock.now() - time) // (30 * DAY) + 1  # a round number, so that a view is reused
        return self._copy(kind, WindowSpec(days=30 * months + 2)).dated

    @property
    def item_map(self) -> ItemMap:
        """As of the last baskets that were given."""
        return self._catalog.catalog.item_map

    def covering(self, kind: Kind, query: DriftQuery) -> DatedBaskets:
        """As `baskets`, but from further back if the query's periods need that."""
        return self._covering(kind, query).dated

    def drift(self, kind: Kind, query: DriftQuery) -> DriftReport:
        with self._comparing:  # one at a time, as each takes memory in proportion to its periods
            report: DriftReport = self._covering(kind, query).answer(find_drift, query)
        return report

    def analysed(self, kind: Kind, analysis: Callable[..., Answer], query: BasketRange) -> Answer:
        """What `analysis` gives for the baskets and the query's fields, kept until they change."""
        with self._comparing:
            copy = self._copy(kind, _ALL if query.is_set else None)
            answer: Answer = copy.answer(analysis, self.with_own_window(query, copy.dated))
        return answer

    def with_own_window(self, query: Range, dated: DatedBaskets) -> Range:
        """A query that sets no range is of the shop's window."""
        window = EngineSettings.stored(self._shop.meta()).window
        if query.is_set or (window.needs_times and are_untimed(dated.times)):
            return query
        return replace(query, window=str(window))

    def _covering(self, kind: Kind, query: DriftQuery) -> _Copy:
        periods = query.specs()
        days = sum(period.duration or 0 for period in periods) // DAY + 2
        baskets = sum(period.at_most or 0 for period in periods)
        for reach in (None, *[WindowSpec(at_least=baskets, days=days)] * (query.end is None)):
            copy = self._copy(kind, reach)
            if copy.is_whole or not reaches_before(copy.dated.times, query):
                return copy
        return self._copy(kind, _ALL)

    def _copy(self, kind: Kind, reach: WindowSpec | None) -> _Copy:
        with self._copying:
            view = self._views.setdefault((kind, reach), _View(kind, reach))
            view.used = now = clock.now()
            longer = sorted((v for v in self._views.values() if v.reach), key=lambda v: -v.used)
            for place, other in enumerate(longer):
                if place >= _LONGER_VIEWS_KEPT or now - other.used > _IDLE_VIEW_KEPT:
                    del self._views[other.kind, other.reach]
            if view.copy is None or now >= view.copy.good_until:
                try:
                    self._renew(view)
                except StoreUnavailable:
                    if view.copy is None:
                        raise
            assert view.copy
            return view.copy

    def _renew(self, view: _View) -> None:
        catalog, meta = self._catalog.poll(), self._shop.meta()
        engine = None if view.reach else self._engine
        generation = engine.live_generation if engine else None
        head = generation or self._shop.backend.head(EVENTS)
        version = (head, self._catalog.position, meta.floors, meta.settings, meta.number(SWEPT))
        if view.copy and view.copy.version == version:
            return
        if engine and generation and (held := engine.history(view.kind)):
            view.fold = view.copy = None  # frees the old copy before the new one is made
            dated, is_whole = held[0](), held[1]
        else:
            fold = self._folded(view, meta)
            dated, is_whole = fold.read(catalog.item_map), fold.window.is_whole
        dated = replace(dated, names=ItemNames(catalog, dated.names))
        good_until = clock.now() + len(dated.baskets.items) // _LINES_PER_SECOND * SECOND
        answer = lru_cache(_ANSWERS_KEPT)(lambda analysis, query: analysis(dated, **asdict(query)))
        view.copy = _Copy(version, good_until, dated, is_whole, answer)

    def _folded(self, view: _View, meta: Meta) -> LogFold:
        if not (view.folded_by and view.folded_by.agrees_with(meta)):
            view.fold, view.folded_by = None, meta
        while view.fold is None or not view.fold.catch_up():
            kind, floor = view.kind, meta.floors[view.kind]
            if view.reach:
                window = ForgettingWindow(kind, view.reach, floor, held_windows=1)
            else:
                spec = EngineSettings.stored(meta).window
                horizon = meta.horizons(str(spec)).get(kind, NEVER)
                window = ForgettingWindow(kind, spec, floor, horizon)
            view.fold = LogFold(self._shop, window)
        return view.fold
