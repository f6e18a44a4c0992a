"""A store from the command line, whether or not a service is running on it."""

from collections.abc import Mapping
from typing import Any

from stream_rules.engine.core import Engine
from stream_rules.engine.generation import Generation
from stream_rules.events.batch import EventBatch
from stream_rules.service import clock
from stream_rules.service.follower import CatalogFollower, Follower
from stream_rules.service.runtime import Service
from stream_rules.service.settings import EngineSettings
from stream_rules.store.backend import HistoryChanged
from stream_rules.store.formats import EventBlock
from stream_rules.store.shop import EVENTS, LogReader, Shop


def settings_for(shop: Shop, given: Mapping[str, Any]) -> EngineSettings:
    """The options given, and for the others those that the store was last run with."""
    options = dict(shop.meta().progress.description.get("options", {}))
    given = {name: value for name, value in given.items() if value is not None}
    if given.keys() & {"min_support", "min_count"}:
        options.update(min_support=None, min_count=None)
    if "window" in given:
        options.update(keep=None)
    return EngineSettings.from_options(**options | given)


def catch_up(shop: Shop, settings: EngineSettings) -> None:
    """Return once the stored counts cover the log: wait for the engine, or be it for a while."""
    with Service(shop, settings, ["engine"]) as service:
        service.wait_until_ready()


def read_generation(shop: Shop, given: Mapping[str, Any]) -> Generation:
    """The stored counts or, where those are behind or of other settings, a count of the log."""
    meta, settings = shop.meta(), settings_for(shop, given)
    is_stalled = shop.lag(meta) and not meta.has_engine(clock.now())
    stored = settings_for(shop, {})
    if not is_stalled and (settings.window, settings.mining) == (stored.window, stored.mining):
        follower = Follower(shop)
        follower.poll()
        return follower.generation
    catalog = CatalogFollower(shop)
    catalog.poll()
    engine = Engine(settings.window, settings.mining, catalog.catalog.item_map, meta.floors)
    for batch in read_log(shop):
        engine.add(batch, clock.now())
    engine.tick(clock.now())
    engine.settle()
    return Generation(
        0, engine.counts, engine.vocabulary, engine.names, catalog.catalog, engine.describe()
    )


def read_log(shop: Shop) -> list[EventBatch]:
    """Every stored event, in batches."""
    while True:
        reader, batches = LogReader(shop.backend, EVENTS, EventBlock), []
        try:
            while blocks := reader.read():
                batches.append(EventBatch.joined([block.batch for block in blocks]))
        except HistoryChanged:  # the engine merged blocks meanwhile
            continue
        return batches
