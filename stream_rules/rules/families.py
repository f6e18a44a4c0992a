"""Rules as people read them: a pair once, and look-alikes under the first of them."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import polars as pl

from stream_rules.base.vocabulary import Vocabulary
from stream_rules.counts.counts import Counts

# Staples reach a lift of 2 or 3 with one another. Colours of one mug reach far more.
_ALIKE_LIFT = 5


@dataclass
class _Family:
    row: int
    items: set[int]
    least_lift: float  # that a further item must have with each of `items`


def with_families(
    rules: pl.DataFrame, counts: Counts, vocabulary: Vocabulary, asked: Collection[str]
) -> pl.DataFrame:
    """Adds `reverse_confidence`, for pairs, and `family`: the row that a rule is listed under.

    A family's first rule is listed under itself. The reverse of an earlier pair has no family.
    `asked` are items that every rule has, and which so make no two rules alike.
    """
    is_pair = (pl.col("antecedent").list.len() == 1) & (pl.col("consequent").list.len() == 1)
    reverse = pl.col("lift") * pl.col("support") / pl.col("confidence")
    sides = rules.select("antecedent", "consequent", "lift").rows()
    families = _Families(counts, vocabulary.find([*asked]).tolist())
    rows = [
        families.place(row, map(vocabulary.code_of.__getitem__, left + right), lift)
        for row, (left, right, lift) in enumerate(sides)
    ]
    return rules.with_columns(
        reverse_confidence=pl.when(is_pair).then(reverse.clip(0, 1)),
        family=pl.Series(rows, dtype=pl.Int64),
    )


class _Families:
    def __init__(self, counts: Counts, asked: list[int]) -> None:
        self._counts, self._asked = counts, set(asked)
        self._by_item: dict[int, list[_Family]] = {}
        self._pairs: set[frozenset[int]] = set()
        self._likes: dict[int, dict[int, float]] = {}

    def place(self, row: int, codes: Iterable[int], lift: float) -> int | None:
        """Under the first family that shares two of its items, or whose items are all like its."""
        items = frozenset(codes)
        if items in self._pairs:
            return None
        if len(items) == 2:
            self._pairs.add(items)
        for family in self._sharing(items):
            if self._are_alike(items - family.items, family):
                self._add(items, family)
                return family.row
            if len(items & family.items - self._asked) >= 2:
                return family.row
        self._add(items, _Family(row, set(), max(_ALIKE_LIFT, lift / 2)))
        return row

    def _add(self, items: frozenset[int], family: _Family) -> None:
        for item in items - family.items:
            self._by_item.setdefault(item, []).append(family)
        family.items |= items

    def _sharing(self, items: frozenset[int]) -> list[_Family]:
        """The families that share an item and may take these in, in their rows' order.

        Every family has the asked items. One that shares no other must be like each of the others.
        """
        sought = set(items - self._asked)
        if items & self._asked:
            sought |= set(self._like(min(sought))) if sought else items
        found = {one.row: one for item in sought for one in self._by_item.get(item, ())}
        return [one for _, one in sorted(found.items()) if not items.isdisjoint(one.items)]

    def _are_alike(self, newcomers: frozenset[int], family: _Family) -> bool:
        return all(
            like.get(old, 0) >= family.least_lift
            for like in map(self._like, newcomers)
            for old in family.items
        )

    def _like(self, item: int) -> dict[int, float]:
        """The items that are like this one, each with their pair's lift."""
        if item not in self._likes:
            counts, pairs = self._counts, self._counts.containing(item, 2)
            lifts = pairs.counts / (counts.item_counts[pairs.items].prod(axis=1) / counts.baskets)
            others, is_like = pairs.items.sum(axis=1) - item, lifts >= _ALIKE_LIFT
            self._likes[item] = dict(
                zip(others[is_like].tolist(), lifts[is_like].tolist(), strict=True)
            )
        return self._likes[item]
