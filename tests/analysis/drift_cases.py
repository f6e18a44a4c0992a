"""Simulated baskets with nothing going on in them, for tests to plant changes in."""

import numpy as np

from stream_rules.base.baskets import Baskets, DatedBaskets
from stream_rules.base.times import DAY
from stream_rules.base.vocabulary import Vocabulary

ITEMS = 60
IDS = [f"item-{code:02}" for code in range(ITEMS)]
TEA, MUG = 10, 20  # a bundle


def steady(days, seed=0, daily=200, appetite=1.0):
    """(which basket holds which item, times). Keen shoppers buy more of everything."""
    random, total = np.random.default_rng(seed), days * daily
    keenness = appetite * random.gamma(3, 1 / 3, (total, 1))
    held = random.random((total, ITEMS)) < keenness * 0.5 / np.arange(2, ITEMS + 2) ** 0.7
    held[:, MUG] |= held[:, TEA] & (random.random(total) < 0.6)
    return held, np.sort(random.integers(1, days * DAY, total))


def dated_of(held, times, ids=IDS, names=None):
    kept = held.any(axis=1)
    owners, items = np.nonzero(held[kept])
    baskets = Baskets.from_lines(owners, items, int(kept.sum()))
    return DatedBaskets(baskets, times[kept], Vocabulary(ids), names or {})


def summary(report):
    return [(story.item, story.change, story.cause) for story in report.stories]
