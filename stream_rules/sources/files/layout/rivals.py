"""Where several columns could hold the baskets or the items, the whole file decides."""

import re
from dataclasses import dataclass, replace

import polars as pl

from stream_rules.base.cached import cached_property
from stream_rules.base.errors import BadInput
from stream_rules.events import names
from stream_rules.sources.files.formats.grid import Grid, Rows
from stream_rules.sources.files.layout import evidence
from stream_rules.sources.files.layout.layout import Layout
from stream_rules.sources.files.lines.dates import day_of

# How well a column's values stand for baskets, best first.
_FITS, _FITS_EACH_DAY_AND_OUTLET, _UNFIT = range(3)
_MOST_TRIED = 5  # columns with unknown names, each of which takes a pass over the file
_CODE = re.compile(r"[\w#/-]*\d[\w#/-]*(\.0)?")


@dataclass(frozen=True)
class _Grouping:
    """The baskets that some columns would give."""

    columns: list[int]
    baskets: int
    fit: int
    mixed: float  # the share of lines whose basket has several times, customers or outlets
    is_scattered: bool  # a basket's lines mostly lie apart


class Rivals:
    """Corrects a guessed layout of order lines. The file is read only if a column has a rival."""

    def __init__(self, grid: Grid, layout: Layout, body: Rows) -> None:
        self._grid, self._layout, self._body = grid, layout, body
        roles = layout.roles
        self._times = [roles[role] for role in ("time", "clock") if role in roles]
        self._customers = [roles["customer"]] if "customer" in roles else []
        self._shared = self._times + self._customers + layout.outlets

    @cached_property
    def _table(self) -> pl.LazyFrame:
        return self._grid.columns(self._layout.first, self._layout.width).filter(~pl.col("broken"))

    @cached_property
    def _clocks(self) -> list[str]:
        return [cell for at in self._times for cell in self._cells(at) if ":" in cell]

    def choose_basket(self) -> None:
        """Raises BadInput if two readings are plausible."""
        layout = self._layout
        if layout.by_day:
            return self._refuse_unknown_ids()
        rivals = self._filled(
            [layout.keys.index(name) for name in names.ORDER if name in layout.keys]
        )
        ids = self._cells(layout.basket[0])
        if layout.listed_by or layout.carried or not (rivals or len(set(ids)) == len(ids) >= 10):
            return None
        groupings = [self._grouping([at]) for at in dict.fromkeys(layout.basket + rivals)]
        best = min(groupings, key=lambda each: (each.fit, each.is_scattered and each.fit < _UNFIT))
        layout.basket = best.columns
        if best.fit == _UNFIT:
            return self._refuse_line_numbers(best)
        is_borne_out = bool(self._clocks) and best.mixed < 0.1
        for other in groupings:
            is_finer = other.fit == best.fit and other.baskets >= 1.25 * best.baskets
            if is_finer and not is_borne_out and self._divides(other.columns, best.columns):
                raise self._two_readings(best, other)
        return None

    def choose_item(self) -> None:
        """An id beats a title, which may change, even if the id's name is not known."""
        layout, item = self._layout, self._layout.items[0]
        is_title = layout.keys[item] in names.NAME and not layout.listed_by
        title = item if is_title else layout.roles.get("name")
        if title is None or not (is_title or len(self._cells(item)) < len(self._body)):
            return
        ids = [at for at, key in enumerate(layout.keys) if names.OTHER_ITEM.fullmatch(key)]
        ids = self._filled([at for at in ids if layout.keys[at] not in names.KNOWN])
        for column in [at for at in ids if self._settles(title, at)][:_MOST_TRIED]:
            if self._stands_for(column, title):
                layout.items, layout.roles["name"] = [column], title
                return

    def _stands_for(self, column: int, title: int) -> bool:
        """Has each title one id, and each id one title at a time? A category's id has many."""
        spans = (
            self._table.drop_nulls([str(column), str(title)])
            .group_by(id=str(column), title=str(title))
            .agg(first=pl.col("row").min(), last=pl.col("row").max(), lines=pl.len())
            .sort("first")
            .with_columns(overlaps=pl.col("first") < pl.col("last").shift().over("id"))
            .collect()
        )
        ids, titles = spans["id"].n_unique(), spans["title"].n_unique()
        is_own = (
            len(spans) <= 1.05 * titles and titles < 2 * ids and len(spans) < spans["lines"].sum()
        )
        return is_own and 10 * spans["overlaps"].sum() <= ids

    def _refuse_unknown_ids(self) -> None:
        """A customer's day is no basket if some column may be an order's id under another name."""
        layout = self._layout
        ids = [
            at
            for at in self._filled(list(range(layout.width)))
            if all(map(_CODE.fullmatch, self._cells(at))) and self._settles(at, layout.basket[0])
        ]
        for other in (self._grouping([at]) for at in ids[:_MOST_TRIED]):
            if other.fit == _FITS and other.baskets > (days := self._count(*self._customers_day())):
                raise self._two_readings(other, replace(other, columns=layout.basket, baskets=days))

    def _refuse_line_numbers(self, best: _Grouping) -> None:
        """An id that no two lines share may number the lines of baskets that have no id."""
        has_seconds = any(re.search(r":\d\d:(?!00)", cell) for cell in self._clocks)
        if self._times and (self._customers or has_seconds) and best.baskets == self._lines():
            other = self._grouping(self._shared)
            if 1 < other.baskets <= 0.9 * best.baskets:
                raise self._two_readings(best, other)

    def _grouping(self, columns: list[int]) -> _Grouping:
        ids = list(map(_cell, columns))
        baskets, lines, mixed = self._measured(ids)
        fit = _FITS
        if mixed > 0.5 and (self._clocks or self._customers):
            days = [day_of(_cell(at)) for at in self._times[:1]]
            baskets, lines, mixed = self._measured([*ids, *days, *map(_cell, self._layout.outlets)])
            fit = _FITS_EACH_DAY_AND_OUTLET
        runs = self._table.select(pl.struct(ids).rle_id().max()).collect().item() or 0
        is_scattered = runs > 1.5 * baskets
        # With nothing to agree on, only lying together tells an order's lines from equal amounts.
        is_unfit = mixed > 0.5 or baskets in (1, lines) or (is_scattered and not self._shared)
        return _Grouping(columns, baskets, _UNFIT if is_unfit else fit, mixed, is_scattered)

    def _measured(self, keys: list[pl.Expr]) -> tuple[int, int, float]:
        """The baskets, their lines, and the share of those lines in baskets that disagree."""
        differ = [_cell(at).drop_nulls().n_unique() > 1 for at in self._shared]
        baskets = (
            self._table.filter(keys[0].is_not_null())
            .group_by(key.alias(f"key {at}") for at, key in enumerate(keys))
            .agg(lines=pl.len(), is_mixed=pl.any_horizontal(differ or [False]))
            .collect()
        )
        lines = int(baskets["lines"].sum())
        return len(baskets), lines, int(baskets.filter("is_mixed")["lines"].sum()) / max(lines, 1)

    def _customers_day(self) -> list[pl.Expr]:
        return [day_of(_cell(at)) if at in self._times else _cell(at) for at in self._layout.basket]

    def _divides(self, finer: list[int], coarser: list[int]) -> bool:
        return self._count(*map(_cell, finer + coarser)) <= 1.05 * self._count(*map(_cell, finer))

    def _count(self, *keys: pl.Expr) -> int:
        return self._measured(list(keys))[0]

    def _lines(self) -> int:
        return self._measured([_cell(self._layout.basket[0])])[1]

    def _cells(self, column: int) -> list[str]:
        return evidence.column_of(self._body, column)

    def _settles(self, column: int, other: int) -> bool:
        """In the first rows, do nearly all of this column's values keep to one of the other's?"""
        pairs = {(row[column], row[other]) for row in self._body if len(row) > max(column, other)}
        return len(pairs) <= 1.1 * len({value for value, _ in pairs})

    def _filled(self, columns: list[int]) -> list[int]:
        """Those with no role yet, and with a value in nearly every row."""
        taken = {*self._layout.taken(), *self._layout.items}
        least = max(1, 0.9 * len(self._body))
        return [at for at in columns if at not in taken and len(self._cells(at)) >= least]

    def _two_readings(self, *groupings: _Grouping) -> BadInput:
        readings = (
            " ".join(f"--basket-column {self._layout.title(at)[:40]!r}" for at in each.columns)
            + f" for {each.baskets:,} baskets"
            for each in groupings
        )
        return BadInput(
            f"{self._grid.name}: the baskets can be read in two ways. Give {', or '.join(readings)}"
        )


def _cell(column: int) -> pl.Expr:
    return pl.col(str(column)).str.strip_chars().replace("", None)
