"""Compiling the kernels ahead of their first use."""

import time

from stream_rules.cli.terminal import say, working


def compile() -> None:
    """Compile the counting code for this processor now, so that no later command waits for it."""
    began = time.monotonic()
    with working("Compiling"):
        _use_every_kernel()
    say(f"Compiled in {time.monotonic() - began:.0f} s. Later commands start without that wait.")


def _use_every_kernel() -> None:
    """A kernel is compiled when it is first called, so ask each question of a simulated shop."""
    import polars as pl

    from stream_rules.api import mine
    from stream_rules.python.recommender import Recommender
    from stream_rules.service import clock
    from stream_rules.service.warm_up import warm_up, warm_up_analyses
    from stream_rules.sources.simulated import SimulatedShop

    warm_up()
    warm_up_analyses()
    simulated, shop = SimulatedShop(clock.now()), Recommender()
    shop.add(simulated.history(days=40).to_events())
    item = simulated.products[0].id
    shop.recommend(item, customer="anyone")
    shop.bundles(item)
    history = shop.history()
    baskets = history.baskets.to_lists(history.vocabulary.ids)
    lines = pl.DataFrame({"item": baskets}).with_row_index("order_id").explode("item")
    for given in (baskets, lines):
        mine(given).rules().to_polars()
