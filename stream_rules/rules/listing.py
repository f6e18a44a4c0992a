"""The rules of one generation, as a lazy list."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from stream_rules.base.arrays import Array
from stream_rules.base.cached import cached_property
from stream_rules.base.vocabulary import Vocabulary
from stream_rules.catalog.names import known_names
from stream_rules.counts.counts import Counts
from stream_rules.rules.batch import RuleBatch
from stream_rules.rules.families import with_families
from stream_rules.rules.generate import candidates, lengths_of
from stream_rules.rules.ids import ItemIds
from stream_rules.rules.measures import RuleCounts, measure, meets, values_meet
from stream_rules.rules.order import Columns, Ordered
from stream_rules.rules.pvalues import Adjustment, benjamini_hochberg, bonferroni
from stream_rules.rules.query import (
    P_VALUES,
    Measure,
    RuleQuery,
    measure_named,
)
from stream_rules.rules.rule_list import FOLDED_RULES, Measures, RuleList, measure_names
from stream_rules.rules.sorting import by_measure, by_trust
from stream_rules.rules.trust import Trust


class Rules(Ordered[RuleBatch], RuleList):
    """Worked out from these counts. `names` are the items' names, by id."""

    def __init__(
        self,
        counts: Counts,
        vocabulary: Vocabulary,
        query: RuleQuery | None = None,
        names: Mapping[str, str] | None = None,
    ) -> None:
        self.query = query = query or RuleQuery()
        self._counts, self._vocabulary, self._names = (
            counts,
            vocabulary,
            {} if names is None else names,
        )
        self._ids, self._trust = ItemIds(counts, vocabulary), Trust(counts)
        self._adjustments: dict[Measure, Adjustment] = {}
        longest = lengths_of(counts, query).stop - 1
        self._widths = max(longest - 1, 1), min(query.max_consequent or longest, longest)
        keys = 2 + sum(self._widths)
        super().__init__(keys, keys + 4)

    def __reduce__(self) -> tuple[type["Rules"], tuple[Any, ...]]:
        """Without what was worked out, which holds functions."""
        return Rules, (self._counts, self._vocabulary, self.query, self._names)

    def page(self, offset: int = 0, limit: int = 100, measures: Measures = "all") -> pl.DataFrame:
        return self._frame(measure_names(measures), self._page(offset, limit))

    def chunks(self, size: int = 100_000, measures: Measures = ()) -> Iterator[pl.DataFrame]:
        names = measure_names(measures)
        return (self._frame(names, columns) for columns in self._chunks(size))

    def for_people(
        self, offset: int = 0, limit: int = FOLDED_RULES, measures: Measures = ()
    ) -> pl.DataFrame:
        query, columns = self.query, self._page(offset, limit)
        page = self._frame(measure_names(measures), columns)
        shapes = (page[side].list.len().to_numpy() for side in ("antecedent", "consequent"))
        doubts = pl.Series(self._trust.doubts(self._counts_in(columns), *shapes), dtype=pl.String)
        page = page.with_columns(doubt=pl.when(~pl.col("significant")).then(doubts))
        asked = *query.left, *query.right, *query.item
        return with_families(page, self._counts, self._vocabulary, asked)

    @cached_property
    def reason(self) -> str | None:
        counts, query = self._counts, self.query
        if len(self):
            return None
        if not counts.baskets:
            return "There are no baskets yet."
        for item in (*query.left, *query.right, *query.item):
            if self._ids.find(item) == [-1]:
                return f"The item {item[:80]!r} is in none of the {counts.baskets:,} baskets."
        if not counts.thresholds.allows(2):
            return "A rule needs two items, and the maximum length is 1."
        if not counts.level(2).size:
            return (
                f"No two items are together in {counts.thresholds.pair:,} or more of the "
                f"{counts.baskets:,} baskets: add baskets, or lower the minimum support or count."
            )
        return f"There are rules, but none passes these filters: {query.in_words()}."

    def _whole(self, measures: Measures) -> pl.DataFrame:
        return self._frame(measure_names(measures), self._everything())

    def _baskets(self) -> int:
        return self._counts.baskets

    def _names_of(self, items: list[str]) -> Mapping[str, str]:
        return known_names(self._names, items)

    def _family(self) -> Iterator[RuleBatch]:
        """The rules that pass every filter but those on p-values: what a correction counts."""
        query, find = self.query, self._ids.find
        codes = find(*query.left), find(*query.right), find(*query.left, *query.right, *query.item)
        conditions = [one for one in query.conditions if one.measure not in P_VALUES]
        for batch in candidates(self._counts, query, *codes):
            for condition in conditions:
                batch = batch.only(meets(condition, batch.counts))
            if query.significant_only:
                batch = batch.only(self._trust.margins(batch) >= 0)
            yield batch.only(~self._trust.redundant(batch)) if query.non_redundant else batch

    def _batches(self) -> Iterator[RuleBatch]:
        conditions = [one for one in self.query.conditions if one.measure in P_VALUES]
        for batch in self._family():
            for one in conditions:
                batch = batch.only(values_meet(one, self._measure(one.measure, batch.counts)))
            yield batch

    def _measure(self, name: Measure, counts: RuleCounts) -> Array:
        """A measure of selected rules, corrected if it is a p-value and the query asks."""
        values = measure(name, counts)
        if name not in P_VALUES or not self.query.correction or not len(values):
            return values
        if name not in self._adjustments and self.query.correction == "bonferroni":
            self._adjustments[name] = bonferroni(sum(map(len, self._family())))
        elif name not in self._adjustments:
            family = np.concatenate([measure(name, batch.counts) for batch in self._family()])
            self._adjustments[name] = benjamini_hochberg(family)
        return self._adjustments[name](values)

    def _columns(self, batch: RuleBatch, worst: float) -> Columns:
        """The sort keys, which are the order asked for, the count and each side's ids, and then
        the sides' counts and the labels."""
        query = self.query
        batch, keys, significant, redundant = (
            by_measure(batch, self._trust, worst, measure_named(query.sort), query.ascending)
            if query.sort
            else by_trust(batch, self._trust, worst, query.ascending)
        )
        counts = batch.counts
        return [
            keys,
            -counts.both.astype(np.int32),
            *self._ids.ranks(batch.items[: batch.split], self._widths[0]),
            *self._ids.ranks(batch.items[batch.split :], self._widths[1]),
            counts.left.astype(np.int32),
            counts.right.astype(np.int32),
            significant,
            redundant,
        ]

    def _counts_in(self, columns: Columns) -> RuleCounts:
        both, left, right = (one.astype(np.int64) for one in (-columns[1], *columns[-4:-2]))
        return RuleCounts(both, left, right, self._counts.baskets)

    def _frame(self, names: list[Measure], columns: Columns) -> pl.DataFrame:
        _, _, *ranks, _, _, significant, redundant = columns
        counts, split = self._counts_in(columns), self._widths[0]
        figures = {str(name): self._measure(name, counts) for name in names}
        figures |= {"significant": significant > 0, "redundant": redundant > 0}
        frame = self._ids.frame({"antecedent": ranks[:split], "consequent": ranks[split:]}, figures)
        if "odds_ratio" in names:
            return frame.with_columns(pl.col("odds_ratio").fill_nan(None))
        return frame
