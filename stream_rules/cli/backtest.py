"""How well the recommendations would have done on a shop's own orders."""

from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING

from stream_rules.analysis.queries import BacktestQuery
from stream_rules.cli.file_baskets import ItemGroup, read_baskets
from stream_rules.cli.options import CountingGroup, Files, FoundKindOption
from stream_rules.cli.output import OutputGroup
from stream_rules.cli.tables import Figure, Row, percent, weights_text
from stream_rules.cli.terminal import say, working
from stream_rules.sources.files.options import ReadOptions

if TYPE_CHECKING:
    from stream_rules.analysis.evaluation.model import Result


def evaluate(
    files: Files,
    counting: CountingGroup,
    reading: ReadOptions,
    items: ItemGroup,
    output: OutputGroup,
    query: BacktestQuery,
    kind: FoundKindOption = None,
) -> None:
    """Backtest recommendations on later baskets. --limit is each list's length: 10 if unset."""
    import msgspec

    from stream_rules.analysis import evaluation
    from stream_rules.analysis.evaluation.backtest import length_needed
    from stream_rules.analysis.evaluation.model import Result
    from stream_rules.service.jobs import switch_threads_often
    from stream_rules.service.settings import EngineSettings

    settings = EngineSettings.from_options(**counting.given())
    options = replace(settings.mining, max_length=counting.max_length or length_needed(query.limit))
    dated = read_baskets(files, reading, items, kind, output)
    switch_threads_often()
    with working("Testing") as report:
        found = evaluation.evaluate(
            dated,
            window=settings.window,
            options=options,
            progress=partial(report, "Testing"),
            **asdict(query),
        )
    say(found.summary)
    if output.is_table:
        tables: dict[str, list[Row]] = {}
        for result in sorted(found.results, key=lambda result: result.ask, reverse=True):
            tables.setdefault(result.comparison, []).append(_row(result))
        output.write_tables(*tables.values())
    else:
        output.unlimited().write_rows(msgspec.to_builtins(found.results), Result.__struct_fields__)
    if found.weights:
        say(f"Weights: {weights_text(found.weights, 'anonymous')}.")
    if found.returning_cases:
        say(f"Personal weights: {weights_text(found.weights, 'personal')}.")
    say(*found.advice)


def _row(result: "Result") -> Row:
    return {
        "Asked with": "one item" if result.ask == "item" else "the cart",
        result.comparison.capitalize(): getattr(result, result.comparison),
        "Hit rate": Figure(f"{result.hit_rate:.1%} ± {100 * result.hit_rate_se:.1f}"),
        "MRR": Figure(f"{result.mrr:.3f} ± {result.mrr_se:.3f}"),
        "Beyond best sellers": percent(result.tail_hit_rate),
        "Answered": percent(result.answered),
        "Coverage": percent(result.coverage),
    }
