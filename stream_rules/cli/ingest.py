"""Files into the store, or onto a Kafka topic."""

from stream_rules.cli.options import EngineGroup, Files, ReadingGroup, StoreGroup
from stream_rules.cli.terminal import say, working


def ingest(files: Files, store: StoreGroup, engine: EngineGroup, reading: ReadingGroup) -> None:
    """Add order files to the store. Feeding a file or an order twice counts it once."""
    from stream_rules.service import offline
    from stream_rules.service.importing import import_files
    from stream_rules.service.ingester import Ingester

    with store.open() as shop, working("Reading files") as report:
        settings = offline.settings_for(shop, engine.given())
        say(import_files(shop, Ingester(shop), files, reading.options(), report).summary)
        report("Counting", 0, 0)
        offline.catch_up(shop, settings)
