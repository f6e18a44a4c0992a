"""Lists of rules and itemsets: their options and their rows, for a store and for files alike."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from stream_rules.cli.commands import option
from stream_rules.cli.output import OutputGroup
from stream_rules.cli.tables import NameOf, Row, labels, percent
from stream_rules.cli.terminal import say
from stream_rules.rules.query import (
    MEASURES,
    Correction,
    Measure,
    RuleQuery,
    measure_named,
)

if TYPE_CHECKING:
    import polars as pl

    from stream_rules.rules.listing import Rules

CHUNK_ROWS = 100_000

_ITEM_COLUMNS = ("antecedent", "consequent", "items")
_SHARES = ("support", "coverage", "confidence")
_HEADINGS = {
    "antecedent": "Baskets with",
    "consequent": "also have",
    "count": "Count",
    "chi_squared_p": "Chi-squared p",
    "fisher_p": "Fisher's p",
}

_rules = partial(option, panel="Rules")
_item = partial(_rules, metavar="ITEM")

MinLength = Annotated[int | None, _rules("The fewest items, in all.", metavar="N")]
MinLift = Annotated[float | None, _rules("The least lift, such as 1.5.", metavar="LIFT")]
MinConfidence = Annotated[
    float | None, _rules("The least confidence, such as 0.3.", metavar="SHARE")
]
MaxConsequent = Annotated[int, _rules("The most items on the right.", metavar="N")]
WithItems = Annotated[list[str] | None, _item("Only those with this item. Repeatable.")]
WithNames = Annotated[bool, option("Add columns of item names to a file's rows.", panel="Output")]


@dataclass(frozen=True)
class RuleGroup:
    min_confidence: MinConfidence = None
    min_lift: MinLift = None
    min_length: MinLength = None
    max_consequent: MaxConsequent = 1
    empty_antecedent: Annotated[bool, _rules("Also list rules with nothing on the left.")] = False
    left: Annotated[list[str] | None, _item("What does this item lead to? Repeatable.")] = None
    right: Annotated[list[str] | None, _item("What leads to this item? Repeatable.")] = None
    item: WithItems = None
    where: Annotated[
        list[str] | None, _rules("Such as 'leverage>0.01'. Repeatable.", metavar="CONDITION")
    ] = None
    significant_only: Annotated[bool, _rules("Leave out rules that may be chance.")] = False
    non_redundant: Annotated[bool, _rules("Leave out rules no better than a simpler one.")] = False
    correction: Annotated[
        Correction | None, _rules("Adjust p-values by bonferroni or bh.", metavar="NAME")
    ] = None
    sort: Annotated[
        str | None, _rules("If unset, significant, non-redundant rules lead.", metavar="MEASURE")
    ] = None
    ascending: Annotated[
        bool | None, _rules("If unset, the best come first.", "--ascending/--descending")
    ] = None
    measures: Annotated[
        list[str] | None,
        _rules(f"More columns: all, or some of {', '.join(MEASURES)}.", metavar="NAME,..."),
    ] = None
    names: WithNames = False

    def query(self, **thresholds: Any) -> RuleQuery:
        filters = asdict(self)
        del filters["measures"], filters["names"]
        return RuleQuery(**filters, **thresholds)

    def columns(self) -> list[Measure]:
        """The measures asked for, and those that are sorted or filtered by."""
        asked = [name for given in self.measures or () for name in given.split(",")]
        query = self.query()
        used = [condition.measure for condition in query.conditions] + [query.sort]
        return (
            list(MEASURES) if "all" in asked else [*map(measure_named, asked), *filter(None, used)]
        )


def write_rules(rules: "Rules", group: RuleGroup, name_of: NameOf, output: OutputGroup) -> None:
    write_rows(_rule_frames(rules, group.columns(), output), name_of, group.names, output)
    say(rules.reason)
    output.tell_total(len(rules), "rule")


def write_rows(
    frames: Iterable["pl.DataFrame"], name_of: NameOf, with_names: bool, output: OutputGroup
) -> None:
    """Rules or itemsets."""
    if with_names and not output.is_table:
        from stream_rules.rules import naming

        frames = (naming.with_names(frame, name_of) for frame in frames)
    output.write(frames, lambda frame: [_table_row(row, name_of) for row in frame.to_dicts()])


def _rule_frames(
    rules: "Rules", measures: list[Measure], output: OutputGroup
) -> Iterator["pl.DataFrame"]:
    if output.most_rows and output.most_rows <= CHUNK_ROWS:
        yield rules.page(0, output.most_rows, measures)
        return
    yield from rules.chunks(CHUNK_ROWS, measures)
    if not len(rules):
        yield rules.page(0, 0, measures)


def _table_row(row: dict[str, Any], name_of: NameOf) -> Row:
    doubts = {
        "may be chance": not row.pop("significant", True),
        "redundant": row.pop("redundant", 0),
    }
    cells = {}
    for column, value in row.items():
        if column in _ITEM_COLUMNS:
            value = labels(value, name_of) or "(anything)"
        heading = _HEADINGS.get(column, column.replace("_", " ").capitalize())
        cells[heading] = percent(value) if column in _SHARES else value
    return {**cells, "Note": ", ".join(filter(doubts.get, doubts))}
