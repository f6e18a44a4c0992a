"""The baskets of the two periods, and those before them, as the causes are read from them."""

from dataclasses import dataclass, field

import numpy as np

from stream_rules.analysis.drift.comparison import comparable
from stream_rules.analysis.drift.findings import Wording
from stream_rules.analysis.drift.model import Finding, Why
from stream_rules.analysis.sales.totals import Totals
from stream_rules.base.arrays import Array
from stream_rules.base.baskets import DatedBaskets
from stream_rules.base.cached import cached_property
from stream_rules.base.times import DAY, are_untimed, format_time
from stream_rules.catalog.catalog import Catalog
from stream_rules.catalog.names import ItemNames

_PARTNERS = 5


@dataclass(frozen=True)
class Reason:
    """Why a change happened, with the counts that say so."""

    why: Why
    sentence: str = ""
    evidence: dict[str, float] = field(default_factory=dict)
    since: int | None = None  # a row of the history
    is_stop: bool = False  # the item sells no more, and nothing says that this is meant


@dataclass(eq=False)
class Draft:
    """A story in the making. `items` are codes: all that changed, the leading one first."""

    items: list[int]
    findings: list[Finding]
    reason: Reason | None = None
    together: int = 1  # how many of the first items the reason is about
    hub: str | None = None  # the item that most of its rules share

    @property
    def main(self) -> Finding:
        return self.findings[0]

    @property
    def is_bundle(self) -> bool:
        """Whether its items have begun or ceased to be bought together."""
        return self.reason is not None and self.reason.why in ("new_bundle", "broken_pair")


class Compared:
    """The reference is the history's rows `first:middle`, and the recent period `middle:stop`.

    Elsewhere, `rows` count from `first`. Counts are of the baskets that were tested.
    """

    def __init__(self, history: DatedBaskets, first: int, middle: int, stop: int) -> None:
        self.history, self.first, self.middle, self.stop = history, first, middle, stop
        self.totals = Totals(history.take(slice(first, stop)))
        self.ids, self.sizes = history.vocabulary.ids, self.totals.baskets.sizes
        self.words = Wording(self.ids, history.names)
        self.is_tested = comparable(self.sizes)
        self.recent, self.reference = self.sides(np.flatnonzero(self.is_tested))
        self.scale = len(self.recent) / len(self.reference)
        self.recent_counts = self.totals.counts_in(self.recent)
        self.reference_counts = self.totals.counts_in(self.reference)
        self._line_totals = self.reference_counts.sum(), self.recent_counts.sum()
        self.item_gains = self.recent_counts - self.reference_counts * self.scale
        self.is_timed = not are_untimed(history.times)
        self._sales: dict[int, Array] = {}

    def codes(self, items: list[str]) -> list[int]:
        return [self.history.vocabulary.code_of[item] for item in items]

    def name(self, code: int) -> str:
        return self.words.name(self.ids[code])

    def listed(self, codes: list[int]) -> str:
        return self.words.listed(self.ids[codes].tolist())

    def sides(self, rows: Array) -> tuple[Array, Array]:
        """Those that are recent, and the others."""
        cut = rows.searchsorted(self.middle - self.first)
        return rows[cut:], rows[:cut]

    def holding(self, codes: list[int], tested: bool = True) -> Array:
        """The rows with all these items: those that were tested, or else those left out."""
        rows = self.totals.holding(*codes)
        wanted: Array = rows[self.is_tested[rows] == tested]
        return wanted

    def gained(self, rows: Array) -> float:
        recent, reference = self.sides(rows)
        return len(recent) - len(reference) * self.scale

    def gains_in(self, rows: Array) -> Array:
        """By item, the baskets that it gained among these."""
        recent, reference = map(self.totals.counts_in, self.sides(rows))
        gains: Array = recent - reference * self.scale
        return gains

    def noise(self, pooled: Array | float) -> Array:
        """The standard deviation of the gain of something that is in so many baskets."""
        share = pooled / (len(self.recent) + len(self.reference))
        return np.asarray(np.sqrt(pooled * (1 - share) * self.scale))

    def partners(self, code: int, is_recent: bool) -> list[int]:
        """The items that were with this one well beyond chance in one period, the most first."""
        rows = self.sides(self.holding([code]))[0 if is_recent else 1]
        counts = self.recent_counts if is_recent else self.reference_counts
        items = self.totals.baskets.items[self.totals.lines_of(rows)]
        codes, together = np.unique(items[items != code], return_counts=True)
        # Each of the other lines in its baskets is a chance for any item to be there.
        others = self._line_totals[is_recent] - counts[code]
        expected = counts[codes] * together.sum() / max(others, 1)
        excess = together - expected
        excess *= (excess >= 3 * np.sqrt(expected + 1)) & (together >= 0.1 * len(rows))
        return self.totals.best(excess, _PARTNERS, codes)

    def of_same_customers(self, rows: Array) -> Array:
        """By row, whether its customer is known and has one of these."""
        is_marked = np.zeros(len(self.sizes), np.bool_)
        is_marked[self._customer_numbers[rows]] = True
        marked: Array = is_marked[self._customer_numbers] & (self.totals.dated.customers != 0)
        return marked

    @cached_property
    def _customer_numbers(self) -> Array:
        assert self.totals.dated.customers is not None
        return np.unique(self.totals.dated.customers, return_inverse=True)[1]

    @cached_property
    def size_classes(self) -> Array:
        """By row. Each class has baskets of twice the size of the last."""
        classes: Array = np.log2(self.sizes).astype(np.int64)
        return classes

    def find_sales(self, codes: list[int]) -> None:
        """Read the history once for all the items that `sales` will be asked about."""
        baskets, wanted = self.history.baskets, np.zeros(len(self.ids), np.bool_)
        wanted[codes] = True
        lines = np.flatnonzero(wanted[baskets.items[: baskets.offsets[self.stop]]])
        lines = lines[np.argsort(baskets.items[lines], kind="stable")]
        rows = baskets.offsets.searchsorted(lines, side="right") - 1
        bounds = baskets.items[lines].searchsorted(np.add.outer([0, 1], codes)).T.tolist()
        self._sales = {code: rows[slice(*each)] for code, each in zip(codes, bounds, strict=True)}

    def sales(self, code: int) -> Array:
        """The history's rows with this item, of any size, up to the end of the recent period."""
        return self._sales[code]

    def time_at(self, row: int) -> int:
        return int(self.history.times[min(row, self.stop - 1)])

    def date_at(self, row: int) -> str:
        """In words, where the baskets have times, and else by its place among them."""
        if not self.is_timed:
            return f"basket {row + 1:,}"
        text = format_time(self.time_at(row))
        is_short = self.time_at(self.stop) - self.time_at(self.middle) < 2 * DAY
        return f"{text[:10]} {text[11:16]} UTC" if is_short else text[:10]

    @cached_property
    def catalog(self) -> Catalog:
        names = self.history.names
        return names.catalog if isinstance(names, ItemNames) else Catalog()

    def availability(self, code: int) -> str | None:
        """The catalogue tells only of the present, so not of periods that ended long ago."""
        later = self.history.times[self.stop :]
        is_past = len(later) > len(self.recent) / 2
        return None if is_past else self.catalog.availability(self.ids[code])
