"""Compiles what a tick and a lookup need, so that the first real one is as quick as any.

A lookup's kernel takes as long to compile as all others together, so a second process compiles it,
by running this module.
"""

from itertools import combinations

from stream_rules.base.times import DAY
from stream_rules.catalog.catalog import Catalog
from stream_rules.catalog.item_map import ItemMap
from stream_rules.engine.core import Engine
from stream_rules.engine.generation import Generation
from stream_rules.events.intake import Intake
from stream_rules.mining.thresholds import MiningOptions
from stream_rules.recommend.evidence import EVIDENCE
from stream_rules.recommend.pipeline import pipeline_of
from stream_rules.rules.query import RuleQuery
from stream_rules.window.spec import WindowSpec

_NOW = 20_000 * DAY


def warm_up() -> None:
    """Run a small shop through ticks, reruns and a lookup."""
    has_time_to_spare = pipeline_of(EVIDENCE).compile_elsewhere(__name__)
    engine = _engine(30)
    for now in range(1, 4):
        intake = Intake(now)
        for items in combinations("abcdef", 3):
            intake.add_object({"items": items, "customer": items[1]}, "", 0)
            intake.add_object({"type": "view", "visitor": items[0], "items": items}, "", 0)
        engine.add(intake.finish().batch, now)
        engine.tick(now)
        engine.by_kind["bought"].rerun_now()
    if has_time_to_spare:
        warm_up_analyses()
    _look_up(engine)


def warm_up_analyses() -> None:
    """List the rules of a simulated shop, and find its drift and its bundles."""
    from stream_rules.analysis.drift import find_drift
    from stream_rules.analysis.sales import best_bundles
    from stream_rules.sources.simulated import SimulatedShop

    engine = _engine(100_000)
    engine.add(SimulatedShop(_NOW).history(days=40), _NOW)
    generation = Generation.counted(1, engine, Catalog(), _NOW)
    generation.rules(RuleQuery(sort="fisher_p"), "bought").to_polars()
    history = engine.history("bought")()
    find_drift(history)
    best_bundles(history)


def _engine(baskets: int) -> Engine:
    return Engine(WindowSpec.parse(baskets), MiningOptions(), ItemMap())


def _look_up(engine: Engine) -> None:
    lookup = Generation.counted(1, engine, Catalog(), _NOW).lookup("bought")
    lookup.warm(lookup)


if __name__ == "__main__":
    _look_up(_engine(1))
