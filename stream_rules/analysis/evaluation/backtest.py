"""A backtest that goes forward in blocks, through the engine and the lookup that serve."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

import numpy as np

from stream_rules.analysis.evaluation import advice
from stream_rules.analysis.evaluation.advice import Outcomes
from stream_rules.analysis.evaluation.cases import Case, Outcome, draw_cases, mean_and_error
from stream_rules.analysis.evaluation.methods import (
    ANONYMOUS_METHODS,
    FILLED,
    PERSONAL_METHODS,
    SORTED_METHODS,
    Answers,
)
from stream_rules.analysis.evaluation.model import ASKS, Comparison, Evaluation, Refresh, Result
from stream_rules.analysis.evaluation.replay import Replay
from stream_rules.analysis.queries import MIN_CASES, BacktestQuery
from stream_rules.base.baskets import DatedBaskets
from stream_rules.base.cached import cached_property
from stream_rules.base.threads import one_ahead, side_thread
from stream_rules.base.times import DAY, are_untimed, format_time
from stream_rules.mining.thresholds import DEFAULT_MAX_LENGTH, MiningOptions
from stream_rules.recommend.score import SHORTLIST
from stream_rules.recommend.weights import Fit
from stream_rules.window.spec import WindowSpec

MAX_TEST_BASKETS = 25_000  # each is replayed, so this and the cases bound the time
# A lookup sorted by a measure reads every pair of every cart item. Past this many pairs in all, the
# sorted methods are tested on fewer cases.
MAX_SORTED_PAIRS = 10_000_000
MIN_SORTED_CASES = 200
MANY_CASES = 1_000  # from so many on, other windows are tested in every second block
HEAD = 20  # the best sellers that the tail hit rate leaves out

_WINDOW_DAYS = (1, 7, 30, 90)

_Progress = Callable[[int, int], None]
_Blocks = dict[int, list[Case]]  # by the row of their first basket


def evaluate(
    dated: DatedBaskets,
    *,
    window: WindowSpec | None = None,
    options: MiningOptions | None = None,
    progress: _Progress = lambda *_: None,
    **asked: int,
) -> Evaluation:
    """Test on the newest fifth of the baskets; an answer sees only the blocks before its own.

    `window` and `options` are the settings under test. `progress` gets steps done and their total.
    The other keywords are `BacktestQuery`'s: `limit`, `max_cases`, `seed` and `blocks`.
    """
    query = BacktestQuery(**asked)
    total, window = len(dated.times), window or WindowSpec.parse(None)
    test = range(total - min(total // 5, MAX_TEST_BASKETS), total)
    timed = not are_untimed(dated.times)
    cases = draw_cases(dated, test, query.max_cases, query.seed)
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
    window.check_times(dated.times)
    options = options or MiningOptions(max_length=length_needed(query.limit))
    blocks = _in_blocks(cases, test, query.blocks)
    with side_thread() as beside:
        backtest = _Backtest(
            dated, test.start, blocks, window, options, query.limit, progress, beside
        )
        results, sentences = backtest.run(timed)
    since = f"from {format_time(dated.times[test.start])[:10]}" if timed else "in file order"
    summary = (
        f"Hid one item in each of {len(cases):,} of the last {len(test):,} baskets ({since}), "
        f"and looked for it in {query.limit} recommendations. The earlier baskets were counted "
        f"again before each of {len(blocks):,} blocks."
    )
    if (fewest := min(one.cases for one in results if one.method in SORTED_METHODS)) < len(cases):
        summary += (
            f" Sorting by lift or confidence is slow here, so those rows rest on {fewest:,} of the "
            "cases, which lowers their coverage."
        )
    if results[-1].cases < len(cases):
        summary += f" Windows are compared on the {results[-1].cases:,} of every second block."
    return report(
        status="ok",
        summary=summary,
        results=results,
        advice=sentences,
        returning_cases=backtest.returning,
        weights=backtest.fit.describe(),
    )


def length_needed(limit: int) -> int:
    """Triples only reorder a lookup's shortlist, and would take most of a backtest's time."""
    return DEFAULT_MAX_LENGTH if limit < SHORTLIST else 2


def _in_blocks(cases: list[Case], test: range, total: int) -> _Blocks:
    """Blocks of equally many baskets, but for those with no case."""
    starts = test.start + np.arange(total) * len(test) // total
    blocks = defaultdict(list)
    for case in cases:
        blocks[int(starts[starts.searchsorted(case.row, "right") - 1])].append(case)
    return dict(blocks)


@dataclass
class _Lists:
    """What one method has answered so far."""

    cases: list[Case] = field(default_factory=list)
    lists: list[list[str]] = field(default_factory=list)  # each case's, one for each way of asking

    def add(self, answers: Answers, method: str, cases: list[Case]) -> "_Lists":
        self.cases += cases
        self.lists += [answers.of(case, ask, method) for case in cases for ask in ASKS]
        return self

    def scored(self) -> Outcomes:
        step = len(ASKS)
        return {ask: Outcome.of(self.cases, self.lists[at::step]) for at, ask in enumerate(ASKS)}


class _Backtest:
    """Lookups keep the GIL and counting does not, so both go on at once. While this thread asks
    one block's cases, a second counts for the next, and `beside` fits and tests other windows.
    """

    def __init__(
        self,
        dated: DatedBaskets,
        split: int,
        blocks: _Blocks,
        window: WindowSpec,
        options: MiningOptions,
        limit: int,
        progress: _Progress,
        beside: Executor,
    ) -> None:
        self._dated, self._split, self._blocks = dated, split, blocks
        self._window, self._options, self._limit, self._progress = window, options, limit, progress
        self._cases = [case for cases in blocks.values() for case in cases]
        self._beside, self._done, self._steps = beside, 0, 0
        self._fitted = beside.submit(Replay(dated, window, options).fit_before, split)
        self.returning = 0  # the cases whose customer has an earlier basket in the window

    @property
    def fit(self) -> Fit:
        """Made once, before the test period."""
        return self._fitted.result()

    def run(self, timed: bool) -> tuple[list[Result], list[str]]:
        current, others = str(self._window), list(self._other_windows(timed))
        self._steps = 1 + len(self._blocks) + len(others) * len(self._window_blocks)
        self._progress(0, self._steps)
        by_window = {str(window): _Lists() for window in others}
        steps = chain(*map(self._test_window, others, by_window.values()))
        waiting = [self._beside.submit(next, steps) for _ in others for _ in self._window_blocks]
        with side_thread() as counting:
            methods, stale, own_window = self._forward(counting)
        for step in waiting:
            step.result()
            self._step()
        refreshes: dict[Refresh, Outcomes] = {"none": stale, "blocks": methods[FILLED]}
        windows = {current: own_window} | {name: one.scored() for name, one in by_window.items()}

        results: list[Result] = []
        for method, scores in methods.items():
            results += self._results(scores, "method", method, "blocks", current)
        for refresh, scores in refreshes.items():
            results += self._results(scores, "refresh", FILLED, refresh, current)
        for name, scores in windows.items():
            results += self._results(scores, "window", FILLED, "blocks", name)
        sentences = advice.on_methods(methods, self.returning, len(self._best_sellers), self._limit)
        sentences += advice.on_refresh(refreshes) + advice.on_windows(windows, current)
        return results, sentences

    def _forward(self, counting: Executor) -> tuple[dict[str, Outcomes], Outcomes, Outcomes]:
        """Each method's outcomes; then fill's with no refresh, and in `_window_blocks` alone."""
        asked = self._blocks | {self._split: self._cases}
        coming = one_ahead(counting, self._answers(self._window, asked))
        answers = next(coming)
        sorted_rows = self._sorted_sample(answers)
        stale = _Lists().add(answers, FILLED, self._cases)
        self._step()
        methods = {name: _Lists() for name in (*ANONYMOUS_METHODS, *PERSONAL_METHODS)}
        own_window = _Lists()
        for start, cases in self._blocks.items():
            if start > self._split:
                answers = next(coming)
            few = [case for case in cases if case.row in sorted_rows]
            for method, lists in methods.items():
                lists.add(answers, method, few if method in SORTED_METHODS else cases)
            own_window.add(answers, FILLED, self._window_blocks.get(start, []))
            self.returning += sum(map(answers.knows, cases))
            self._step()
        shown = methods if self.returning else ANONYMOUS_METHODS
        return {name: methods[name].scored() for name in shown}, stale.scored(), own_window.scored()

    def _test_window(self, window: WindowSpec, lists: _Lists) -> Iterator[None]:
        """It takes a step for each block."""
        coming = self._answers(window, self._window_blocks)
        for cases in self._window_blocks.values():
            lists.add(next(coming), FILLED, cases)
            yield

    def _answers(self, window: WindowSpec, blocks: _Blocks) -> Iterator[Answers]:
        """From the baskets before each block, and prepared for its cases."""
        replay = Replay(self._dated, window, self._options)
        for start in sorted(blocks):
            answers = Answers(replay.before(start).with_fit(self.fit), self._limit)
            answers.prepare(blocks[start])
            yield answers

    def _step(self) -> None:
        self._done += 1
        self._progress(self._done, self._steps)

    @cached_property
    def _window_blocks(self) -> _Blocks:
        if len(self._cases) < MANY_CASES:
            return self._blocks
        halves = (dict([*self._blocks.items()][first::2]) for first in (1, 0))
        return max(halves, key=lambda blocks: sum(map(len, blocks.values())))

    @cached_property
    def _best_sellers(self) -> list[str]:
        baskets, ids = self._dated.baskets, self._dated.vocabulary.ids
        sales = np.bincount(baskets.items[: baskets.offsets[self._split]])
        by_sales = sorted(zip((-sales).tolist(), ids.tolist(), strict=False))
        return [item for minus_count, item in by_sales if minus_count]

    def _other_windows(self, timed: bool) -> Iterator[WindowSpec]:
        """Up to three that are shorter than the history, and `all` if the window holds less."""
        times, split = self._dated.times, self._split
        days = [day for day in _WINDOW_DAYS if day * DAY < times[split - 1] - times[0]]
        if timed and len(days) > 1:
            shorter = [WindowSpec(duration=day * DAY) for day in days[-3:]]
        else:
            shorter = [WindowSpec(at_most=int(float(f"{split / part:.1g}"))) for part in (16, 4)]
        yield from (window for window in shorter if window != self._window)
        if self._window.first(times, int(times[-1])):
            yield WindowSpec()

    def _sorted_sample(self, answers: Answers) -> set[int]:
        """The rows of as many cases as the sorted methods can afford, spread evenly in time."""
        asked = [item for case in self._cases for ask in ASKS for item in case.asked(ask)]
        total, pairs = len(self._cases), max(answers.pairs_with(asked), 1)
        size = min(total, max(MIN_SORTED_CASES, total * MAX_SORTED_PAIRS // pairs))
        return {self._cases[number * total // size].row for number in range(size)}

    def _results(
        self, outcomes: Outcomes, comparison: Comparison, method: str, refresh: Refresh, window: str
    ) -> Iterator[Result]:
        head = self._best_sellers[:HEAD]
        for ask, outcome in outcomes.items():
            in_tail = np.array([case.hidden not in head for case in outcome.cases])
            yield Result(
                comparison,
                method,
                refresh,
                window,
                ask,
                len(outcome.cases),
                *mean_and_error(outcome.hits),
                *mean_and_error(outcome.reciprocal_ranks),
                float(outcome.hits[in_tail].mean()) if in_tail.any() else None,
                outcome.answered / len(outcome.cases),
                len(outcome.recommended.intersection(self._best_sellers)) / len(self._best_sellers),
            )
