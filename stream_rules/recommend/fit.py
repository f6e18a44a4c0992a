"""Fits the score's weights to a shop: its newest baskets against the counts from before them.

The result depends on the baskets alone: not on item codes, the customers' hashes or the clock.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from stream_rules.base.baskets import Baskets, DatedBaskets
from stream_rules.counts.counts import Counts, latest_total
from stream_rules.mining.bulk import without_bulk
from stream_rules.mining.customers import with_customers
from stream_rules.mining.full.apriori import count_itemsets
from stream_rules.mining.thresholds import MiningOptions
from stream_rules.recommend.fit_baskets import LEAST_BASKETS, Span, digest_of
from stream_rules.recommend.fit_weights import Cases, better_weights
from stream_rules.recommend.ranker import GUEST, MAX_OWN_BASKETS, Ranker
from stream_rules.recommend.weights import DEFAULTS, Fit

MOST_ASKED = 3_000  # baskets; they are at most the newest quarter
_TRENDS = 8  # how often the trend is counted again along them


def fit(window: DatedBaskets, options: MiningOptions) -> Fit:
    """The weights for a window of these baskets."""
    if len(window.times) < LEAST_BASKETS:
        return DEFAULTS
    return fit_to(Span.of(window).baskets(window), options)


def fit_to(
    dated: DatedBaskets,
    options: MiningOptions,
    known: Fit = DEFAULTS,
    pause: Callable[[], object] = lambda: None,
) -> Fit:
    """The weights for a `Span`'s baskets: `known` itself if it was fitted on the same ones.

    `pause` is called after each lookup, which keeps the GIL for some tens of microseconds.
    """
    if len(dated.times) < LEAST_BASKETS // 2:  # ignored items may leave few
        return DEFAULTS
    if (digest := digest_of(dated, options)) == known.digest:
        return known
    anonymous, personal = draw_cases(dated, options, pause)
    return Fit(better_weights(anonymous), better_weights(personal), len(dated.times), digest)


def draw_cases(
    dated: DatedBaskets, options: MiningOptions, pause: Callable[[], object], most: int = MOST_ASKED
) -> tuple[Cases, Cases]:
    """Hide an item of each of the newest baskets, and ask for it without and with its customer."""
    total, ids = len(dated.times), dated.vocabulary.ids
    split = total - min(total // 4, most)
    counts = _count(dated.take(slice(split)), options)
    anonymous, personal = Cases(personal=False), Cases(personal=True)
    ranker = Ranker(counts, ids, DEFAULTS)
    asked_items = np.unique(dated.baskets.items[dated.baskets.offsets[split] :]).astype(np.int64)
    ranker.prepare(asked_items[counts.item_counts[asked_items] > 0])
    random, max_size = np.random.default_rng(0), counts.thresholds.max_size
    for first, end in pairwise(np.linspace(split, total, _TRENDS + 1, dtype=int).tolist()):
        newest = dated.baskets.take(np.arange(first - latest_total(first), first))
        latest = np.bincount(without_bulk(newest, max_size).items)
        latest = latest[: len(counts.item_counts)] * (counts.item_counts[: len(latest)] > 0)
        ranker.use_latest(latest)
        for row, own in zip(range(first, end), _histories(dated, counts, first, end), strict=True):
            lines = slice(*dated.baskets.offsets[row : row + 2])
            cart = sorted(dated.baskets.items[lines].tolist(), key=ids.__getitem__)
            hidden = cart.pop(random.integers(len(cart)))
            cart = [item for item in cart if counts.item_counts[item]]
            asks = [[cart[random.integers(len(cart))]], cart] if cart else []
            for asked in asks:
                anonymous.add(hidden, *ranker.best_evidence(asked, GUEST, False, anonymous.width))
                pause()
            if own is not GUEST:
                last = sorted(own.items[own.offsets[-2] :].tolist(), key=ids.__getitem__)
                for asked in (*asks, last):
                    best = ranker.best_evidence(asked, own, asked is last, personal.width)
                    personal.add(hidden, *best)
                    pause()
    return anonymous, personal


def _count(dated: DatedBaskets, options: MiningOptions) -> Counts:
    pairs_only = replace(options, max_length=min(options.max_length or 2, 2))  # as the score reads
    return with_customers(count_itemsets(dated.baskets, len(dated.vocabulary), pairs_only), dated)


def _histories(dated: DatedBaskets, counts: Counts, first: int, end: int) -> Iterator[Baskets]:
    """For each of these baskets, its customer's earlier ones, with the items that are counted."""
    customers = np.zeros(end, np.int64) if dated.customers is None else dated.customers[:end]
    is_counted = dated.baskets.sizes[:end] <= (counts.thresholds.max_size or np.inf)
    rows = np.flatnonzero(np.isin(customers, customers[first:]) & (customers != 0) & is_counted)
    rows = rows[np.argsort(customers[rows], kind="stable")]
    codes = np.arange(len(counts.item_counts), dtype=np.int32)
    baskets = dated.baskets.take(rows).recoded(np.where(counts.item_counts > 0, codes, -1))
    rows, baskets = rows[baskets.sizes > 0], baskets.take(baskets.sizes > 0)
    starts, stops = (
        customers[rows].searchsorted(customers[first:], side).tolist() for side in ("left", "right")
    )
    for row, start, stop in zip(range(first, end), starts, stops, strict=True):
        stop = start + int(rows[start:stop].searchsorted(row))
        offsets = baskets.offsets[max(start, stop - MAX_OWN_BASKETS) : stop + 1]
        items = baskets.items[offsets[0] : offsets[-1]]
        yield Baskets(offsets - offsets[0], items) if stop > start else GUEST
