"""Put rules in order, holding only as many as the page needs."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from stream_rules.base.arrays import Array, opens_run
from stream_rules.rules.batch import RuleBatch
from stream_rules.rules.ids import ItemIds
from stream_rules.rules.measures import measure
from stream_rules.rules.pvalues import fisher_floor
from stream_rules.rules.query import P_VALUES, Measure
from stream_rules.rules.trust import Trust

# The first sort key of a batch of one shape, lowest first. The second argument is the worst key
# that still matters: a rule beyond it may be given any key that is beyond it too.
Lead = Callable[[RuleBatch, float], Array]

HELD = 1 << 20  # the most rules that one pass selects; a deeper page takes several passes

_SIGNIFICANT, _ALSO_NOT_REDUNDANT = -100.0, -200.0  # further apart than any scores within them


def by_measure(name: Measure, ascending: bool | None) -> Lead:
    rising = name in P_VALUES if ascending is None else ascending

    def lead(batch: RuleBatch, worst: float) -> Array:
        tallies = batch.tallies
        if name == "fisher_p" and rising and worst < 1:
            keys = fisher_floor(tallies.both, tallies.left, tallies.right, tallies.baskets)
            rows = np.flatnonzero(keys <= worst)
            keys[rows] = measure(name, tallies.take(rows))
            return keys
        keys = measure(name, tallies) * (1.0 if rising else -1.0)
        if name == "odds_ratio":
            keys = np.nan_to_num(keys, nan=np.inf, posinf=np.finfo(float).max)
        return keys

    return lead


def by_trust(trust: Trust, ascending: bool | None) -> Lead:
    """Significant rules by their evidence, the non-redundant first; then the rest by leverage."""

    def lead(batch: RuleBatch, worst: float) -> Array:
        least = max(0, np.expm1(max(_ALSO_NOT_REDUNDANT - worst, 0)) * (1 - 1e-9) - 1e-9)
        margins = trust.margins(batch, least)
        keys = -measure("leverage", batch.tallies)
        rows = np.flatnonzero(margins >= 0)
        if len(rows):
            tiers = np.where(trust.redundant(batch.take(rows)), _SIGNIFICANT, _ALSO_NOT_REDUNDANT)
            # A rule and its reverse have the same evidence: the more confident one goes first.
            confidence = batch.tallies.both[rows] / batch.tallies.left[rows]
            keys[rows] = tiers - np.log1p(margins[rows]) + (1 - confidence) * 1e-10
        return keys

    return (lambda batch, _: -lead(batch, np.inf)) if ascending else lead


class Order:
    """By the lead key, then by count from the highest, then by the ids of each side."""

    def __init__(self, ids: ItemIds, lead: Lead) -> None:
        self._ids, self._lead = ids, lead

    def whole(self, batches: Iterable[RuleBatch]) -> RuleBatch:
        return self._sorted([self._keyed(batch, np.inf) for batch in batches], None)

    def stretches(
        self, batches: Iterable[RuleBatch], offset: int = 0, limit: int | None = None
    ) -> Iterator[RuleBatch]:
        """The rules from `offset`, in order. `batches` is walked once for every `HELD` of them."""
        done, last = 0, None
        while limit is None or done < offset + limit:
            wanted = HELD if limit is None else min(HELD, offset + limit - done)
            best, remaining = self._best(batches, wanted, last)
            if done + len(best) > offset:
                yield best.take(slice(max(0, offset - done), None))
            if done + remaining <= max(offset, done + wanted):
                return
            done, last = done + wanted, best.take(np.array([wanted - 1]))

    def _best(
        self, batches: Iterable[RuleBatch], wanted: int, after: RuleBatch | None
    ) -> tuple[RuleBatch, int]:
        """The first rules after the given one, and a number that those after it do not exceed."""
        held: list[RuleBatch] = []
        size = remaining = 0
        cut: RuleBatch | None = None
        for batch in batches:
            remaining += len(batch)
            batch = self._keyed(batch, np.inf if cut is None else float(cut.notes["lead"][0]))
            if after is not None:
                later = self._follows(batch, after)
                remaining -= len(batch) - int(later.sum())
                batch = batch.only(later)
            if cut is not None:
                batch = batch.only(~self._follows(batch, cut))
            if len(batch):
                held.append(batch)
                size += len(batch)
            if size >= 2 * wanted:
                held, size = [self._sorted(held, wanted)], wanted
                cut = held[0].take(np.array([wanted - 1]))
        return self._sorted(held, wanted), remaining

    def _keyed(self, batch: RuleBatch, worst: float) -> RuleBatch:
        keys = self._lead(batch, worst)
        batch = batch.noting(lead=keys).only(keys <= worst)
        return replace(
            batch, left=self._ids.in_order(batch.left), right=self._ids.in_order(batch.right)
        )

    def _tie_breaks(self, batch: RuleBatch, left: int, right: int) -> Iterator[Array]:
        """Keys from 0, with the sides padded to these lengths."""
        yield batch.tallies.baskets - batch.tallies.both
        for side, length in ((batch.left, left), (batch.right, right)):
            yield from (self._ids.ranks[column] for column in side)
            yield from [np.zeros(len(batch), np.int32)] * (length - len(side))

    def _follows(self, batch: RuleBatch, rule: RuleBatch) -> Array:
        """True where a rule of the batch comes after the one given."""
        follows: Array = batch.notes["lead"] > rule.notes["lead"]
        rows = np.flatnonzero(batch.notes["lead"] == rule.notes["lead"])
        if len(rows):
            shape = max(len(batch.left), len(rule.left)), max(len(batch.right), len(rule.right))
            tied, later = np.ones(len(rows), np.bool_), np.zeros(len(rows), np.bool_)
            keys = (self._tie_breaks(rules, *shape) for rules in (batch.take(rows), rule))
            for ours, theirs in zip(*keys, strict=True):
                later |= tied & (ours > theirs)
                tied &= ours == theirs
            follows[rows] = later
        return follows

    def _sorted(self, parts: list[RuleBatch], wanted: int | None) -> RuleBatch:
        batch = RuleBatch.joined(parts)
        if not len(batch):
            return batch
        if wanted is not None and wanted < len(batch):
            leads = batch.notes["lead"]
            batch = batch.only(leads <= np.partition(leads, wanted - 1)[wanted - 1])
        keys = list(self._tie_breaks(batch, len(batch.left), len(batch.right)))
        return batch.take(_argsort(batch.notes["lead"], keys)[:wanted])


def _argsort(lead: Array, keys: list[Array]) -> Array:
    """As `np.lexsort`, several times faster: only ties are sorted again, by packed keys."""
    order = np.argsort(lead)
    places, opens = np.arange(len(order)), opens_run(lead[order])
    while keys:
        tied = np.flatnonzero(~(opens & np.append(opens[1:], True)))
        if not len(tied):
            break
        places, packed = places[tied], np.cumsum(opens[tied])
        rows, room = order[places], 63 - int(packed[-1]).bit_length()
        while keys and (bits := int(keys[0].max()).bit_length()) <= room:
            packed <<= bits
            packed |= keys.pop(0)[rows]
            room -= bits
        within = np.argsort(packed)
        order[places], opens = rows[within], opens_run(packed[within])
    return order
