"""Compiles what a tick and a lookup need, so that the first real one is as quick as any."""

from itertools import combinations

from stream_rules.catalog.catalog import Catalog
from stream_rules.catalog.item_map import ItemMap
from stream_rules.engine.core import Engine
from stream_rules.engine.generation import Generation
from stream_rules.events.intake import Intake
from stream_rules.mining.thresholds import MiningOptions
from stream_rules.window.spec import WindowSpec


def warm_up() -> None:
    """Run a small shop through ticks, reruns and a lookup."""
    engine = Engine(WindowSpec.parse(30), MiningOptions(), ItemMap())
    for now in range(1, 4):
        intake = Intake(now)
        for items in combinations("abcdef", 3):
            intake.add_object({"items": items, "customer": items[1]}, "", 0)
            intake.add_object({"type": "view", "visitor": items[0], "items": items}, "", 0)
        engine.add(intake.finish().batch, now)
        engine.tick(now)
        engine.by_kind["bought"].rerun_now()
    Generation.counted(1, engine, Catalog(), now).lookup("bought").warm()
