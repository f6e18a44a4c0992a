"""The rules, itemsets and items of a store."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Annotated

from stream_rules.cli.commands import option
from stream_rules.cli.options import CountingGroup, KindOption, StoreGroup
from stream_rules.cli.output import OutputGroup
from stream_rules.cli.rule_lists import (
    MinLength,
    RuleGroup,
    WithItems,
    WithNames,
    write_rows,
    write_rules,
)
from stream_rules.cli.stored import read_counts
from stream_rules.cli.tables import percent
from stream_rules.cli.terminal import say

if TYPE_CHECKING:
    import polars as pl

_PAGE_ROWS = 1_000_000  # each page is a pass over all the itemsets


def rules(
    store: StoreGroup,
    counting: CountingGroup,
    filters: RuleGroup,
    output: OutputGroup,
    kind: KindOption = "bought",
) -> None:
    """List the store's rules, the most trustworthy first."""
    query = filters.query(**counting.thresholds())
    generation = read_counts(store, counting, output, kind, filters=True)
    write_rules(generation.rules(query, kind), filters, generation.name_of, output)


def itemsets(
    store: StoreGroup,
    counting: CountingGroup,
    output: OutputGroup,
    min_length: MinLength = None,
    item: WithItems = None,
    kind: KindOption = "bought",
    names: WithNames = False,
) -> None:
    """List the store's frequent itemsets, the commonest first."""
    from stream_rules.rules.pages import itemset_page

    generation = read_counts(store, counting, output, kind, filters=True)
    size = min(output.most_rows or _PAGE_ROWS, _PAGE_ROWS)
    page = partial(
        itemset_page,
        generation.counts_of(kind),
        generation.vocabulary,
        limit=size,
        min_length=min_length,
        item=item or (),
        **counting.thresholds(),
    )
    first, total = page()

    def frames() -> Iterator["pl.DataFrame"]:
        yield first
        for offset in range(size, total, size):
            yield page(offset=offset)[0]

    write_rows(frames(), generation.name_of, names, output)
    say(None if total else "No itemset meets the thresholds and filters.")
    output.tell_total(total, "itemset")


def items(
    store: StoreGroup,
    output: OutputGroup,
    search: Annotated[str | None, option("Part of an id or a name.", metavar="TEXT")] = None,
    kind: KindOption = "bought",
) -> None:
    """List the store's items, the commonest first, or find an id by its name."""
    from stream_rules.rules.pages import item_page

    generation = read_counts(store, CountingGroup(), output, kind)
    counts, vocabulary = generation.counts_of(kind), generation.vocabulary
    frame, total = item_page(counts, vocabulary, generation.all_names(), 0, len(vocabulary), search)
    output.write(
        [frame],
        lambda shown: [
            {"Item": item, "Name": name, "Count": count, "Support": percent(support)}
            for item, name, count, support in shown.iter_rows()
        ],
    )
    say(None if total else "No item matches." if search else "There are no baskets yet.")
    output.tell_total(total, "item")
