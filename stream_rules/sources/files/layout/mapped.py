"""A table's layout from a mapping: the one that is given, or a known export's."""

import re

import polars as pl

from stream_rules.base.errors import BadInput
from stream_rules.events.model import MAX_ID_LENGTH
from stream_rules.sources.files.formats.grid import Grid, Rows
from stream_rules.sources.files.layout import evidence
from stream_rules.sources.files.layout.columns import Columns
from stream_rules.sources.files.layout.finder import first_row
from stream_rules.sources.files.layout.layout import Layout
from stream_rules.sources.files.lines.details import MONEY
from stream_rules.sources.files.lines.outcomes import Outcome
from stream_rules.sources.files.options import ReadOptions
from stream_rules.sources.mapping.columns import (
    MappedColumns,
    check_patterns,
    joined,
    recognised,
    unless_blank,
)
from stream_rules.sources.mapping.loading import known_mappings, load_mapping
from stream_rules.sources.mapping.model import NO_MAPPING, ORDER_ROLES, Mapping, Source

_HEADER_ROWS = 30  # how far down a header is looked for
_REQUIRED = ("order", "item")
_ROLES = ("time", "clock", "name", "quantity", "amount", "customer", "currency")
_CONDITIONS = {
    "cancelled": Outcome.CANCELLED,
    "no_sale": Outcome.NO_SALE,
    "no_product": Outcome.NO_PRODUCT,
}


class Mappings:
    """The mappings that these options let a file be read by."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        name = options.mapping
        self.given = load_mapping(name) if name and name != NO_MAPPING else None
        may_recognise = not name and options.shape in ("auto", "lines")
        self._known = list(known_mappings().values()) if may_recognise else []

    def fitting(self, header: list[str]) -> MappedColumns | None:
        """The first that finds all it needs under this header."""
        for mapping in [self.given] if self.given else recognised(header, self._known):
            columns = MappedColumns(mapping, header)
            if not columns.missing(_REQUIRED):
                return columns
        return None

    def layout(self, grid: Grid) -> Layout | None:
        """None if the layout is to be guessed."""
        rows = grid.head
        if self.given:
            check_patterns(self.given)
        for top, row in enumerate(rows[: 1 if grid.has_header else _HEADER_ROWS]):
            if columns := self.fitting(row):
                body = list(filter(any, rows[top + 1 :]))
                layout = Layout("lines", top + 1, row, len(row))
                return _Mapped(columns, layout, body).filled(grid.name, self._options)
        if self.given and (rows := list(filter(any, rows))):
            top = 0 if grid.has_header else evidence.below_titles(rows)
            lack = MappedColumns(self.given, rows[top]).missing(_REQUIRED)
            raise BadInput(f"{grid.name}: it has {lack}. {first_row(rows[top], rows[top + 1 :])}")
        return None


class _Mapped:
    """Fills in a layout. `body` is the first rows under its header."""

    def __init__(self, columns: MappedColumns, layout: Layout, body: Rows) -> None:
        self._columns, self._layout, self._body = columns, layout, body
        self._mapping: Mapping = columns.mapping
        self._order = columns.text("order")
        self._group: pl.Expr | None = None  # the same for all rows of an order
        if self._mapping.group_by and columns.find(self._mapping.group_by) is not None:
            self._group = columns.cell(self._mapping.group_by)
        elif self._mapping.fill_down and self._order is not None:
            self._group = self._order.forward_fill()

    def filled(self, source: str, options: ReadOptions) -> Layout:
        layout, mapping = self._layout, self._mapping
        layout.label = mapping.title or f"order lines by the mapping {mapping.name!r}"
        layout.unfolded, layout.final_cancels = self._columns.unfolded, mapping.final_cancels
        layout.basket, layout.items = self._shown("order"), self._shown("item")[:1]
        layout.roles = {role: shown[0] for role in _ROLES if (shown := self._shown(role))}
        layout.money = {role: shown[0] for role in MONEY if (shown := self._shown(role))}
        layout.in_minor_units = {
            at
            for role, at in layout.money.items()
            if mapping.is_in_minor_units(role, evidence.column_of(self._body, at))
        }
        layout.customers_by_site = mapping is known_mappings()["woocommerce"]
        given = Columns(source, layout, self._body, options).with_options(bool(mapping.recognise))
        for role in ("order", "item", "name", "quantity", "time", "customer", "currency"):
            if role not in given and (text := self._text(role, options)) is not None:
                layout.texts[role] = text
                layout.notes += self._notes(role)
        if layout.customers_by_site and "customer" in layout.roles.keys() - {*layout.texts, *given}:
            layout.notes.append("no customer ids, so webhooks would not know these customers")
        if (visitor := self._text("visitor", options)) is not None:
            layout.roles["browser"], layout.texts["browser"] = self._shown("visitor")[0], visitor
        for role in () if options.price_column else layout.money:
            if (text := self._text(role, options)) is not None:
                layout.texts[role] = text
        if "order" in given and self._group is not None:
            own = unless_blank(joined([pl.col(str(at)) for at in layout.basket]))
            layout.texts["order"] = pl.coalesce(own, self._of_order(own))
        layout.is_of_orders = "order" not in given and self._order is not None
        self._add_outcomes()
        return layout

    def _text(self, role: str, options: ReadOptions) -> pl.Expr | None:
        columns, sources = self._columns, self._columns.sources(role)
        if role == "order" and self._group is not None:
            order = columns.text(role, self._order_cell)
            return self._group if self._mapping.fill_down else order
        text = columns.text(role, self._order_cell if role in ORDER_ROLES else None)
        if text is not None and role == "item" and len(sources) > 1:
            return text.str.slice(0, MAX_ID_LENGTH)  # a name stands in for a missing id
        if text is not None and role == "customer" and self._mapping.guests:
            return pl.when(~text.str.contains(self._mapping.guests)).then(text)
        if text is not None and role == "time" and self._mapping.date_order:
            return text if options.date_order else _year_first(text, self._mapping.date_order)
        return text

    def _add_outcomes(self) -> None:
        columns, layout = self._columns, self._layout
        if self._mapping.fill_down and self._order is not None:
            cells = (pl.col(str(at)) for at in range(layout.width))
            layout.outcomes[Outcome.BLANK] = pl.all_horizontal(
                cell.fill_null("") == "" for cell in cells
            )
        for condition, outcome in _CONDITIONS.items():
            cell = self._order_cell if outcome == Outcome.CANCELLED else self._line_cell
            if (holds := columns.holds(condition, cell)) is None:
                continue
            if outcome == Outcome.CANCELLED and not layout.is_of_orders:
                outcome = Outcome.NO_SALE  # the basket holds other orders too
            elif outcome == Outcome.CANCELLED and layout.final_cancels and self._group is None:
                holds = holds.any().over(self._order)
            layout.outcomes[outcome] = holds | layout.outcomes.get(outcome, pl.lit(False))

    def _of_order(self, text: pl.Expr) -> pl.Expr:
        if self._group is None:
            return text
        return pl.when(self._group.is_not_null()).then(
            text.first(ignore_nulls=True).over(self._group)
        )

    def _order_cell(self, name: str) -> pl.Expr:
        cell = self._columns.cell(name)
        return cell if name == self._mapping.group_by else self._of_order(cell)

    def _line_cell(self, name: str) -> pl.Expr:
        is_orders = name in self._mapping.order_fields
        return self._order_cell(name) if is_orders else self._columns.cell(name)

    def _matches(self, source: Source) -> list[bool]:
        """Whether each filled cell of the first rows gives a value."""
        cells = evidence.column_of(self._body, self._columns.columns_of(source)[0])
        return [bool(re.search(source.pattern or "", cell)) for cell in cells]

    def _shown(self, role: str) -> list[int]:
        """The columns of the role's first source that the shop fills, for the summary."""
        sources = self._columns.sources(role)
        filled = [source for source in sources if any(self._matches(source))]
        return [at for each in (filled or sources)[:1] for at in self._columns.columns_of(each)]

    def _notes(self, role: str) -> list[str]:
        return [
            source.note
            for source in self._mapping.roles[role]
            if source.note
            and (source not in self._columns.sources(role) or not all(self._matches(source)))
        ]


def _year_first(time: pl.Expr, order: str) -> pl.Expr:
    """The order of day and month is this file's alone, so it is settled before files are joined."""
    month_and_day = "${1}-${2}" if order == "month-first" else "${2}-${1}"
    start = r"^(\d{1,2})[-/.](\d{1,2})[-/.]"
    time = time.str.replace(start + r"(\d{4})\b", "${3}-" + month_and_day)
    return time.str.replace(start + r"(\d\d)\b", "20${3}-" + month_and_day)
