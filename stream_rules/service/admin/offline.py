"""A store from the command line, whether or not a service is running on it."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from stream_rules.base.times import parse_time
from stream_rules.catalog.catalog import Catalog
from stream_rules.catalog.entries import ITEM_MAP_SECTIONS
from stream_rules.counts.thresholds import Thresholds
from stream_rules.engine.core import Engine
from stream_rules.engine.generation import Generation
from stream_rules.events.batch import EventBatch
from stream_rules.events.model import KINDS, Kind
from stream_rules.service import clock
from stream_rules.service.admin.status import StoreState, describe
from stream_rules.service.follow.follower import CatalogFollower, Follower
from stream_rules.service.follow.log_fold import fold_log
from stream_rules.service.settings import EngineSettings
from stream_rules.store.backend import HistoryChanged
from stream_rules.store.formats import CatalogBlock
from stream_rules.store.lease import has_engine
from stream_rules.store.shop import (
    CATALOG,
    ERASURES,
    EVENTS,
    EventReader,
    LogReader,
    Meta,
    Shop,
    cursor_before,
    item_counts_hash,
)
from stream_rules.window.folding import fold_batch

_POLL_SECONDS = 0.02
_NAMED = 12


def settings_for(shop: Shop, given: Mapping[str, Any]) -> EngineSettings:
    """The options given, and the stored ones for the others. This stores nothing."""
    return EngineSettings.from_options(**given).over(shop.meta())


def catch_up(shop: Shop) -> None:
    """Return once the stored counts cover the log: wait for the engine, or be it for a while."""
    from stream_rules.service.runtime import Service

    with Service(shop, EngineSettings.from_options(), ["engine"]) as service:
        service.wait_until_ready(patience=10)
        asked = shop.meta().number(ERASURES)
        while _awaits_settings(meta := shop.meta()) or not meta.has_erased(asked):
            if service.stop.wait(_POLL_SECONDS):
                return
        while service.engine.awaits_first_fit and not service.trouble:
            if service.stop.wait(_POLL_SECONDS):
                return


def read_generation(shop: Shop, given: Mapping[str, Any]) -> Generation:
    """The stored counts or, where those are behind or of other settings, a count of the log."""
    settings, stored = settings_for(shop, given), EngineSettings.counted(shop.meta())
    if _is_stalled(shop) or (settings.window, settings.mining) != (stored.window, stored.mining):
        return _count_log(shop, settings)
    follower = Follower(shop)
    follower.poll()
    return follower.generation


def stored_counts_cover(shop: Shop, given: Mapping[str, Any], kind: Kind) -> bool:
    """Whether every itemset that these options ask for is among the stored ones."""
    description = shop.meta().progress.description
    if _is_stalled(shop) or "thresholds" not in description:
        return False
    counted = description if kind == "bought" else description[kind]
    held, asked = Thresholds(**counted["thresholds"]), settings_for(shop, given)
    least, length = asked.mining.given_count(counted["baskets"]), asked.mining.max_length or 0
    return (
        asked.window == EngineSettings.counted(shop.meta()).window
        and held.allows(length)
        and (least is None or least >= held.min_count(length))
    )


def read_status(shop: Shop) -> dict[str, Any]:
    """As `/v1/status`, with the window that `read_generation` answers from."""
    state = StoreState.of(shop)
    status = describe(state, state.meta.progress, clock.now()) | {"store_bytes": shop.size()}
    if _is_stalled(shop):
        settings = settings_for(shop, {})
        status |= {**_count_log(shop, settings).describe(), "options": settings.as_options()}
    return status


def tell_of_older(shop: Shop, imported: EventBatch) -> str | None:
    """A sentence on the imported baskets that the window leaves out, if there are any."""
    window, outside = shop.meta().progress.description, 0
    for kind, counted in zip(KINDS, (window, window["viewed"]), strict=True):
        if counted["oldest"]:
            oldest = parse_time(counted["oldest"])
            if np.count_nonzero(imported.times <= oldest) > 1 or (imported.times < oldest).any():
                times = fold_batch(imported, kind).times
                # A window of so many baskets can end among those of one time.
                beyond = len(times) - counted["baskets"] - counted["bulk"]["baskets"]
                outside += int(np.clip(beyond, *times.searchsorted([oldest, oldest + 1])))
    if not outside:
        return None
    keep = window["options"]["keep"]
    advice = f"--keep {keep} decides which stay" if keep else "They are kept, for --window all"
    return f"Baskets in these files that lie outside the window: {outside:,}. {advice}."


def read_catalog(shop: Shop) -> Catalog:
    return CatalogFollower(shop).poll()


def edit_catalog(shop: Shop, changes: Mapping[str, str | None]) -> Catalog:
    """Return the catalogue as it was, once any recount that the edit calls for is done."""
    before = read_catalog(shop)
    if news := before.effective(changes):
        position = shop.edit_catalog(news).position
        while (
            has_engine(shop, meta := shop.meta(), clock.now()) and meta.progress.catalog < position
        ):
            time.sleep(_POLL_SECONDS)
    if _is_stalled(shop):
        catch_up(shop)
    return before


def counted_items(shop: Shop) -> set[str]:
    """The items that have a stored count of any kind."""
    return {item for kind in KINDS for item in shop.backend.fields(item_counts_hash(kind))}


def tell_of_service_lines(generation: Generation) -> str | None:
    if not (found := generation.service_lines):
        return None
    names = [name if name == item else f"{name} ({item})" for item, name in found.items()]
    more = f" and {len(names) - _NAMED:,} more" * (len(names) > _NAMED)
    return (
        f"These look like service lines, which should not be suggested: {', '.join(names[:_NAMED])}"
        f"{more}. The dashboard's overview leaves them out, or: stream-rules ignore --service-lines"
    )


def uncounted(shop: Shop, items: Sequence[str]) -> list[str]:
    """Those of the items that have no stored count of any kind."""
    found = [shop.backend.fields(item_counts_hash(kind), items) for kind in KINDS]
    return [item for item in items if not any(item in counts for counts in found)]


def _is_stalled(shop: Shop) -> bool:
    """Whether the stored counts are behind, with no engine to bring them up."""
    meta = shop.meta()
    if has_engine(shop, meta, clock.now()) or not meta.number("appended"):
        return False
    is_behind = bool(shop.heads().lag) or _awaits_settings(meta)
    return is_behind or _is_recoded_since(shop, meta.progress.catalog)


def _awaits_settings(meta: Meta) -> bool:
    return meta.is_current and EngineSettings.counted(meta) != EngineSettings.stored(meta)


def _is_recoded_since(shop: Shop, position: int) -> bool:
    """Whether a later edit of the catalogue bears on what items are counted as."""
    after = cursor_before(shop.backend, CATALOG, position + 1)
    edits = LogReader(shop.backend, CATALOG, CatalogBlock, after)
    return any(key.partition(":")[0] in ITEM_MAP_SECTIONS for edit in edits for key in edit.changes)


def _count_log(shop: Shop, settings: EngineSettings) -> Generation:
    catalog = read_catalog(shop)
    while True:
        meta, end = shop.meta(), shop.backend.head(EVENTS)
        horizons = meta.horizons(str(settings.window))
        engine = Engine(
            settings.window, settings.mining, catalog.item_map, meta.floors, horizons=horizons
        )
        reader = EventReader(shop.backend)
        with suppress(HistoryChanged):  # a running engine merged blocks meanwhile
            fold_log(reader, engine, end.position, clock.now)
            if reader.cursor == end:
                return Generation.counted(0, engine, catalog, clock.now(), meta.key)
