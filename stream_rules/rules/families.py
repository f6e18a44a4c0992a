"""Rules as people read them: a pair once, and look-alikes under the first of them."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl

from stream_rules.base.vocabulary import Vocabulary
from stream_rules.counts.counts import Counts

# Staples reach a lift of 2 or 3 with one another. Colours of one mug reach far more.
_ALIKE_LIFT = 5


@dataclass
class _Family:
    items: set[int]
    least_lift: float  # that a further item must have with each of `items`
    admitted: set[int]  # its items, and those that have that lift


def with_families(
    rules: pl.DataFrame, counts: Counts, vocabulary: Vocabulary, asked: Collection[str]
) -> pl.DataFrame:
    """Adds `reverse_confidence`, for pairs, and `family`: the row that a rule is listed under.

    A family's first rule is listed under itself. The reverse of an earlier pair has no family.
    `asked` are items that every rule has, and which so make no two rules alike.
    """
    is_pair = (pl.col("antecedent").list.len() == 1) & (pl.col("consequent").list.len() == 1)
    reverse = pl.col("lift") * pl.col("support") / pl.col("confidence")
    sides, code_of = rules.select("antecedent", "consequent").rows(), vocabulary.code_of
    itemsets = [frozenset(code_of[item] for item in left + right) for left, right in sides]
    families = _Families(counts, set().union(*itemsets), vocabulary.find([*asked]).tolist())
    rows = list(map(families.place, range(len(rules)), itemsets, rules["lift"]))
    return rules.with_columns(
        reverse_confidence=pl.when(is_pair).then(reverse.clip(0, 1)),
        family=pl.Series(rows, dtype=pl.Int64),
    )


class _Families:
    """Of the rules over the `listed` items. A family is known by its first rule's row."""

    def __init__(self, counts: Counts, listed: set[int], asked: list[int]) -> None:
        self._counts, self._asked = counts, set(asked)
        self._is_listed = np.zeros(len(counts.item_counts), np.bool_)
        self._is_listed[[*listed]] = True
        self._families: dict[int, _Family] = {}
        # By item, the families that have it, and those that admit it.
        self._having: dict[int, set[int]] = defaultdict(set)
        self._admitting: dict[int, set[int]] = defaultdict(set)
        self._pairs: set[frozenset[int]] = set()
        self._likes: dict[int, dict[int, float]] = {}

    def place(self, row: int, items: frozenset[int], lift: float) -> int | None:
        """Under the first family that shares two of its items, or shares one and admits all."""
        if items in self._pairs:
            return None
        if len(items) == 2:
            self._pairs.add(items)
        having = self._having
        admitting = set.intersection(*(self._admitting[item] for item in items))
        alike = set().union(*(admitting & having[item] for item in items))
        overlaps = (having[one] & having[two] for one, two in combinations(items - self._asked, 2))
        first = min(alike.union(*overlaps), default=row)
        if first == row:
            self._families[row] = _Family(set(), max(_ALIKE_LIFT, lift / 2), set())
        if first == row or first in alike:
            self._add(items, first)
        return first

    def _add(self, items: frozenset[int], row: int) -> None:
        family = self._families[row]
        likes = sorted(map(self._like, items - family.items), key=len)
        admitted = family.admitted or set(likes[0])
        for like in likes:
            admitted = {item for item in admitted if like.get(item, 0) >= family.least_lift}
        family.items |= items
        admitted |= family.items
        for item in items:
            self._having[item].add(row)
        for item in family.admitted ^ admitted:
            self._admitting[item] ^= {row}
        family.admitted = admitted

    def _like(self, item: int) -> dict[int, float]:
        """The listed items that are like this one, each with their pair's lift."""
        if item not in self._likes:
            counts, pairs = self._counts, self._counts.containing(item, 2)
            lifts = pairs.counts / (counts.item_counts[pairs.items].prod(axis=1) / counts.baskets)
            others = pairs.items.sum(axis=1) - item
            is_like = (lifts >= _ALIKE_LIFT) & self._is_listed[others]
            self._likes[item] = dict(
                zip(others[is_like].tolist(), lifts[is_like].tolist(), strict=True)
            )
        return self._likes[item]
