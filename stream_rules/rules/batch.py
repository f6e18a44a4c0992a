"""Rules as columns of item codes and counts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from stream_rules.base.arrays import Array, distinct
from stream_rules.mining.counts import Counts
from stream_rules.mining.hashed import HashedCounts
from stream_rules.rules.measures import Tallies

Columns = tuple[Array, ...]
NO_ITEM = -1


@dataclass(frozen=True)
class RuleBatch:
    """A column of int32 codes for each place on each side.

    A rule's shape is the lengths of its sides. Joining several shapes pads with `NO_ITEM`.
    """

    left: Columns
    right: Columns
    tallies: Tallies
    notes: Mapping[str, Array] = field(default_factory=dict)  # costly columns, once worked out

    @classmethod
    def empty(cls) -> "RuleBatch":
        nothing = np.empty(0, np.int64)
        return cls((), (), Tallies(nothing, nothing, nothing, 0))

    @classmethod
    def joined(cls, parts: Sequence["RuleBatch"]) -> "RuleBatch":
        if len(parts) < 2:
            return parts[0] if parts else cls.empty()
        sizes = [len(part) for part in parts]
        tallies = Tallies(
            np.concatenate([part.tallies.both for part in parts]),
            np.concatenate([part.tallies.left for part in parts]),
            np.concatenate([part.tallies.right for part in parts]),
            parts[0].tallies.baskets,
        )
        return cls(
            _joined([part.left for part in parts], sizes),
            _joined([part.right for part in parts], sizes),
            tallies,
            {name: np.concatenate([part.notes[name] for part in parts]) for name in parts[0].notes},
        )

    def __len__(self) -> int:
        return len(self.tallies.both)

    def take(self, rows: Array | slice) -> "RuleBatch":
        return RuleBatch(
            tuple(column[rows] for column in self.left),
            tuple(column[rows] for column in self.right),
            self.tallies.take(rows),
            {name: column[rows] for name, column in self.notes.items()},
        )

    def only(self, kept: Array) -> "RuleBatch":
        return self if kept.all() else self.take(np.flatnonzero(kept))

    def noting(self, **notes: Array) -> "RuleBatch":
        return replace(self, notes={**self.notes, **notes})

    def shapes(self) -> Iterator[tuple[Array, "RuleBatch"]]:
        """The rows of each shape, and those rules without padding."""
        span = len(self.right) + 1
        shapes = lengths(self.left, len(self)) * span + lengths(self.right, len(self))
        for shape in distinct(shapes).tolist():
            rows = np.flatnonzero(shapes == shape)
            left, right = self.left[: shape // span], self.right[: shape % span]
            yield rows, replace(self, left=left, right=right).take(rows)


def lengths(side: Columns, rows: int) -> Array:
    found = np.zeros(rows, np.int32)
    for column in side:
        found += column != NO_ITEM
    return found


def sorted_across(columns: Sequence[Array]) -> Columns:
    """The columns with each row ascending. On short rows this is far quicker than `np.sort`."""
    done: list[Array] = []
    for column in columns:
        for place, other in enumerate(done):
            done[place], column = np.minimum(other, column), np.maximum(other, column)
        done.append(column)
    return tuple(done)


def count_of(counts: Counts, ascending: Columns, rows: int) -> Array:
    """The int64 count of the itemset in each row. Every basket holds the empty one."""
    if not ascending:
        return np.full(rows, counts.baskets, np.int64)
    if len(ascending) == 1:
        return counts.item_counts.take(ascending[0])
    level = counts.level(len(ascending))
    if 16 * rows > len(level.base) and HashedCounts.suits(level.base, len(counts.item_counts)):
        return level.hashed.counts(ascending)
    return counts.count_of(np.stack(ascending, axis=1)).astype(np.int64)


def _joined(sides: list[Columns], sizes: list[int]) -> Columns:
    return tuple(
        np.concatenate(
            [
                side[place] if place < len(side) else np.full(size, NO_ITEM, np.int32)
                for side, size in zip(sides, sizes, strict=True)
            ]
        )
        for place in range(max(map(len, sides)))
    )
