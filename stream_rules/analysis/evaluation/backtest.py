"""A backtest in time order, through the lookup that serves."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import repeat
from typing import Any

import numpy as np

from stream_rules.analysis.evaluation import advice
from stream_rules.analysis.evaluation.advice import BEST_SELLERS, FILLED, Outcomes
from stream_rules.analysis.evaluation.cases import Case, Outcome, draw_cases, mean_and_error
from stream_rules.analysis.evaluation.model import ASKS, Comparison, Evaluation, Refresh, Result
from stream_rules.analysis.evaluation.replay import Replay, counts_of, window_before
from stream_rules.base.baskets import DatedBaskets
from stream_rules.base.errors import BadInput
from stream_rules.base.times import DAY, format_time
from stream_rules.catalog.catalog import Catalog
from stream_rules.mining.counts import Counts
from stream_rules.mining.thresholds import MiningOptions
from stream_rules.rules.cart import CartQuery
from stream_rules.rules.lookup import Lookup
from stream_rules.window.spec import WindowSpec

DEFAULT_CASES = 2_000
MIN_CASES = 30
MAX_TEST_BASKETS = 25_000  # each is replayed, so this and the cases bound the time
MAX_REFRESHES = 200  # of a continuous replay
HEAD = 20  # the best sellers that the tail hit rate leaves out

_QUERIES: dict[str, dict[str, Any]] = {
    advice.RULES: {},
    FILLED: {"fill": True},
    advice.LIFT: {"sort": "lift"},
    advice.CONFIDENCE: {"sort": "confidence"},
}
_WINDOW_DAYS = (1, 7, 30, 90)


def evaluate(
    dated: DatedBaskets,
    *,
    window: WindowSpec | None = None,
    options: MiningOptions | None = None,
    limit: int = 10,
    max_cases: int = DEFAULT_CASES,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> Evaluation:
    """Test on the newest fifth of the baskets; an answer sees only baskets before its own.

    `window` and `options` are the settings under test. `progress` gets steps done and their total.
    """
    if max_cases < MIN_CASES:
        raise BadInput(f"a backtest needs at least {MIN_CASES} cases, not {max_cases}")
    if seed < 0:
        raise BadInput(f"the seed is a whole number from 0, not {seed}")
    total = len(dated.times)
    test = range(total - min(total // 5, MAX_TEST_BASKETS), total)
    timed = bool(total and dated.times[0] < dated.times[-1])
    cases = draw_cases(dated, test, max_cases, seed)
    report = partial(
        Evaluation,
        timed=timed,
        training_baskets=test.start,
        test_baskets=len(test),
        cases=len(cases),
    )
    if len(cases) < MIN_CASES:
        summary = (
            f"Too little data: a backtest needs {MIN_CASES} baskets of two items or more among "
            f"the newest fifth, and these {total:,} baskets have {len(cases)}."
        )
        return report(status="too_little_data", summary=summary, results=[], advice=[])
    window = window or WindowSpec.parse(None)
    backtest = _Backtest(dated, test.start, cases, window, options or MiningOptions(), limit)
    results, sentences = backtest.run(timed, progress or (lambda done, total: None))
    since = f"from {format_time(dated.times[test.start])[:10]}" if timed else "in file order"
    summary = (
        f"Hid one item in each of {len(cases):,} of the last {len(test):,} baskets ({since}), "
        f"and looked for it in {limit} recommendations made from earlier baskets."
    )
    return report(status="ok", summary=summary, results=results, advice=sentences)


class _Backtest:
    def __init__(
        self,
        dated: DatedBaskets,
        split: int,
        cases: list[Case],
        window: WindowSpec,
        options: MiningOptions,
        limit: int,
    ) -> None:
        self._dated, self._split, self._cases = dated, split, cases
        self._window, self._options, self._limit = window, options, limit
        self._catalog, ids = Catalog(), dated.vocabulary.ids
        sales = np.bincount(dated.baskets.items[: dated.baskets.offsets[split]])
        by_sales = sorted(zip((-sales).tolist(), ids.tolist(), strict=False))
        self._best_sellers = [item for minus_count, item in by_sales if minus_count]

    def run(
        self, timed: bool, progress: Callable[[int, int], None]
    ) -> tuple[list[Result], list[str]]:
        current, others = str(self._window), list(self._other_windows(timed))
        replays: list[tuple[Refresh, WindowSpec]] = [("none", self._window)]
        replays += [("daily", self._window)] if timed else []
        replays += [("continuous", window) for window in (self._window, *others)]
        steps = len(_QUERIES) + len(replays)
        progress(0, steps)

        rows = window_before(self._dated, self._split, self._window)
        lookup = self._lookup(counts_of(self._dated, rows, self._options))
        methods: dict[str, Outcomes] = {}
        for method in _QUERIES:
            methods[method] = self._outcomes(repeat(lookup), method)
            progress(len(methods), steps)
        methods[BEST_SELLERS] = self._best_seller_outcomes()
        refreshes: dict[Any, Outcomes] = {}
        windows: dict[str, Outcomes] = {}
        for done, (refresh, window) in enumerate(replays, len(_QUERIES) + 1):
            outcomes = self._replayed(refresh, window)
            refreshes.setdefault(refresh, outcomes)
            if refresh == "continuous":
                windows[str(window)] = outcomes
            progress(done, steps)

        results: list[Result] = []
        for method, outcomes in methods.items():
            results += self._results(outcomes, "method", method, "none", current)
        for refresh, outcomes in refreshes.items():
            results += self._results(outcomes, "refresh", FILLED, refresh, current)
        for name, outcomes in windows.items():
            results += self._results(outcomes, "window", FILLED, "continuous", name)
        return results, [
            *advice.on_methods(methods),
            *advice.on_refresh(refreshes),
            *advice.on_windows(windows, current),
        ]

    def _other_windows(self, timed: bool) -> Iterator[WindowSpec]:
        """Up to three that are shorter than the history, and all of it if that is news."""
        times, split = self._dated.times, self._split
        days = [day for day in _WINDOW_DAYS if day * DAY < times[split - 1] - times[0]]
        if timed and len(days) > 1:
            shorter = [WindowSpec(duration=day * DAY) for day in days[-3:]]
        else:
            shorter = [WindowSpec(at_most=int(float(f"{split / part:.1g}"))) for part in (16, 4)]
        yield from (window for window in shorter if window != self._window)
        if window_before(self._dated, len(times), self._window).start:
            yield WindowSpec()

    def _replayed(self, refresh: Refresh, window: WindowSpec) -> Outcomes:
        times = self._dated.times
        # Triples only reorder the first ten, and tracking them would take most of the time.
        options = replace(self._options, max_length=min(self._options.max_length or 2, 2))
        replay = Replay(self._dated, window, options, self._split)

        ends = np.array([case.row for case in self._cases])
        if refresh == "none":
            ends[:] = self._split
        elif refresh == "daily":
            ends = np.searchsorted(times, times[ends] // DAY * DAY)
        else:
            step = math.ceil(len(ends) / MAX_REFRESHES)
            ends = ends[np.arange(len(ends)) // step * step]
        lookup_at = lru_cache(1)(lambda end: self._lookup(replay.counts_before(end)))
        return self._outcomes(map(lookup_at, ends.tolist()), FILLED)

    def _lookup(self, counts: Counts) -> Lookup:
        return Lookup(counts, self._dated.vocabulary, {}, self._catalog)

    def _outcomes(self, lookups: Iterator[Lookup], method: str) -> Outcomes:
        lists: dict[str, list[list[str]]] = {ask: [] for ask in ASKS}
        for case, lookup in zip(self._cases, lookups, strict=False):
            for ask in ASKS:
                query = CartQuery(case.asked(ask), self._limit, **_QUERIES[method])
                lists[ask].append([one.item for one in lookup.recommend(query).recommendations])
        return {ask: Outcome.of(self._cases, lists[ask]) for ask in ASKS}

    def _best_seller_outcomes(self) -> Outcomes:
        def without(asked: tuple[str, ...]) -> list[str]:
            best = self._best_sellers[: self._limit + len(asked)]
            return [item for item in best if item not in asked][: self._limit]

        return {
            ask: Outcome.of(self._cases, [without(case.asked(ask)) for case in self._cases])
            for ask in ASKS
        }

    def _results(
        self, outcomes: Outcomes, comparison: Comparison, method: str, refresh: Refresh, window: str
    ) -> Iterator[Result]:
        in_tail = np.array([case.hidden not in self._best_sellers[:HEAD] for case in self._cases])
        for ask, outcome in outcomes.items():
            yield Result(
                comparison,
                method,
                refresh,
                window,
                ask,
                len(self._cases),
                *mean_and_error(outcome.hits),
                *mean_and_error(outcome.reciprocal_ranks),
                float(outcome.hits[in_tail].mean()) if in_tail.any() else None,
                outcome.answered / len(self._cases),
                len(outcome.recommended.intersection(self._best_sellers)) / len(self._best_sellers),
            )
