"""A grid of any shape into lines: one item of one basket each, still as the file spells it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain

import polars as pl

from stream_rules.events import names
from stream_rules.events.model import EventType
from stream_rules.sources.files.formats.grid import LIST_SEPARATOR, Grid
from stream_rules.sources.files.layout import evidence
from stream_rules.sources.files.layout.layout import Layout
from stream_rules.sources.files.lines.dates import CLOCK, day_of
from stream_rules.sources.files.lines.details import COLUMNS, IN_MINOR_UNITS
from stream_rules.sources.files.lines.money import Titles
from stream_rules.sources.files.lines.outcomes import Outcome
from stream_rules.sources.files.lines.walk_ins import is_shared_by_lines
from stream_rules.sources.files.options import NO_COLUMN, ReadOptions
from stream_rules.sources.mapping.columns import joined, unless_blank
from stream_rules.sources.mapping.model import one_of

FIELDS = ("order", "item", "name", "quantity", "time", "segment")
OCCASIONS = ("when", "outlet", "customer")
_DETAILS = {"customer": "order_customer", "browser": "order_visitor", "currency": "order_currency"}
ID_DIGITS = 9  # of the line number in the id of a basket that has none

_CELLS_AT_ONCE = 1_000_000
_VALUE = pl.col("value").str.strip_chars()


@dataclass(frozen=True)
class Lines:
    """`frame` has `row`, `outcome` and some of FIELDS and COLUMNS, with "" for a blank cell.

    Numbered orders have OCCASIONS too, where the file gives them: the text of the time, even if
    times are not read, of the till and of the customer.
    """

    source: str
    line_of: Callable[[int], int]
    frame: pl.DataFrame
    type: EventType
    is_personal: bool  # the baskets' ids stand for people, so they must be hashed
    is_numbered: bool  # they stand for orders, and not for people, products or days
    has_statuses: bool  # a later export may correct them; else a cancel is final
    is_guessed: bool  # as in Layout
    names_stand_in: bool
    money_titles: Titles  # none unless the columns of money were guessed
    id_prefix: str = ""
    unticked: int = 0  # rows of a one-hot table that gave no line


class LineQuery:
    """What to take from a grid: an expression for each field, and a condition for each outcome."""

    def __init__(self, grid: Grid, layout: Layout, options: ReadOptions) -> None:
        self._grid, self._layout, self._options = grid, layout, options
        self._basket_keys = [key for at, key in enumerate(layout.keys) if at in layout.basket]
        self._is_ragged = layout.shape == "baskets"
        roles = {role: self._cell(column) for role, column in layout.roles.items()}
        roles |= {role: text for role, text in layout.texts.items() if role in roles}
        kept = (*FIELDS, *(wanted.role for wanted in options.column_filters))
        self._fields = {role: cell for role, cell in roles.items() if role in kept}
        if "clock" in roles:
            self._fields["time"] = _date_and_clock(roles["time"], roles["clock"])
        keys = set(self._basket_keys)
        self._is_personal = not keys.isdisjoint((*names.PERSON, *names.VISITOR, *names.SESSION))
        is_order = layout.is_of_orders or not keys.isdisjoint((*names.ORDER, "id"))
        is_order &= not self._is_personal
        self._is_numbered = is_order or not (
            self._is_personal or (keys and keys <= {*names.ITEM, *names.TIME, *names.OUTLET})
        )
        if is_order and "time" in roles:
            self._fields["when"] = self._fields["time"]
        if is_order and layout.outlets:
            cells = (unless_blank(self._id(at)) for at in layout.outlets)
            self._fields["outlet"] = pl.concat_str(cells, separator="|", ignore_nulls=True)
        if is_order and "customer" in roles:
            self._fields["customer"] = roles["customer"]
        self._add_details(roles, options)
        if not options.needs_time and layout.shape != "clicks":
            self._fields.pop("time", None)
        self._outcomes = {} if self._is_ragged else {Outcome.BROKEN: pl.col("broken")}
        self._outcomes |= layout.outcomes
        self._add_no_sales(options, roles.get("amount"), is_order)
        if layout.basket:
            self._fields["order"] = self._basket_id()

    def read(self, id_prefix: Callable[[], str]) -> list[Lines]:
        """A log of both clicks and purchases gives two sets of lines, and all else one."""
        layout, fields = self._layout, self._fields
        if not layout.basket:
            number = (pl.col("row") + 1).cast(pl.String).str.zfill(ID_DIGITS)
            fields["order"] = id_prefix() + number
        if self._is_ragged:
            return [self._orders(self._baskets(self._grid.lists(layout.first)))]
        table = self._grid.columns(layout.first, layout.width)
        table = layout.unfolded(table) if layout.unfolded else table
        if layout.shape == "one-hot":
            return [self._one_hot(table)]
        if layout.shape == "attributes":
            cells = self._unpivoted(table, [""])[0].filter(~_VALUE.is_in(["", "?"]))
            lines = cells.with_columns(item=self._title() + LIST_SEPARATOR + _VALUE)
            return [self._orders(lines.sort("row", "item").drop("variable", "value"))]
        item = self._item()
        if layout.carried:
            table = table.with_columns(map(self._carried, layout.carried))
        if layout.shape == "clicks":
            return self._log(table, item)
        return [self._orders(self._one_item_a_row(table, item))]

    def _cell(self, column: int) -> pl.Expr:
        if self._is_ragged:
            return pl.col("cells").list.get(column, null_on_oob=True)
        return pl.col(str(column))

    def _add_details(self, roles: dict[str, pl.Expr], options: ReadOptions) -> None:
        layout, fields = self._layout, self._fields
        for role, name in _DETAILS.items():
            if role in roles and not (role == "customer" and options.customer_column == NO_COLUMN):
                fields[name] = roles[role]
        for role, column in layout.money.items():
            fields[role] = layout.texts.get(role, self._cell(column))
            if column in layout.in_minor_units and role in IN_MINOR_UNITS:
                fields[IN_MINOR_UNITS[role]] = pl.lit("yes")
                fields[role] = fields[role].str.replace_all(r"\.(\d{3})\b", "${1}")  # thousands
            if unit := names.CURRENCY_IN_TITLE.search(layout.title(column)):
                fields.setdefault("order_currency", pl.lit(unit[1]))

    def _add_no_sales(self, options: ReadOptions, amount: pl.Expr | None, is_order: bool) -> None:
        layout = self._layout
        no_sale = [self._cell(at).str.contains(names.NO_SALE) for at in layout.statuses]
        no_sale += (self._cell(at).str.contains(names.TICK) for at in layout.flags)
        states, cancelled = layout.statuses, names.UNDONE
        if options.cancel_status:
            cancelled += f"|{one_of(options.cancel_status)}"
            no_sale += (self._cell(at).str.contains(cancelled) for at in states)
        if not options.status_column:
            states = [at for at in states if layout.keys[at] in names.ORDER_STATUS]
        no_sale += map(self._is_unpaid, states)
        if states and is_order:
            undone = (self._cell(at).str.contains(cancelled) for at in states)
            self._add_outcome(Outcome.CANCELLED, pl.any_horizontal(undone))
        if amount is not None:
            no_sale.append(amount.str.contains(names.NEGATIVE))
        if no_sale:
            self._add_outcome(Outcome.NO_SALE, pl.any_horizontal(no_sale))

    def _add_outcome(self, outcome: Outcome, condition: pl.Expr) -> None:
        known = self._outcomes.get(outcome)
        self._outcomes[outcome] = condition if known is None else known | condition

    def _basket_id(self) -> pl.Expr:
        if "order" in self._layout.texts:
            return self._id(self._layout.basket[0], self._layout.texts["order"])
        parts = list(map(self._id, self._layout.basket))
        if self._layout.by_day:
            is_guest = parts[0].str.contains(names.GUEST)
            if not self._options.customer_column:
                is_guest |= is_shared_by_lines(parts[0])
            parts[:2] = (
                pl.when(~is_guest).then(parts[0]),
                day_of(self._cell(self._layout.basket[1])),
            )
        return joined(parts)

    def _id(self, column: int, mapped: pl.Expr | None = None) -> pl.Expr:
        text = self._cell(column) if mapped is None else mapped
        return _whole(text) if self._has_floats(column) else text

    def _has_floats(self, column: int) -> bool:
        """In the first rows. Only then is the whole column looked at."""
        rows = self._grid.head[self._layout.first :]
        return evidence.are_floats(evidence.column_of(rows, column))

    def _carried(self, column: int) -> pl.Expr:
        """The cell of the order's first line, on its further lines too."""
        cell, layout = self._cell(column), self._layout
        is_first = _trimmed(self._cell(layout.basket[0])) != ""
        above = pl.when(is_first).then(cell.fill_null("")).forward_fill()
        item = (layout.items[0], layout.roles.get("name", layout.items[0]))
        has_item = pl.any_horizontal(_trimmed(self._cell(at)) != "" for at in item)
        is_further = ~is_first & has_item & (_trimmed(cell) == "")
        return pl.when(is_further).then(above).otherwise(cell).alias(str(column))

    def _is_unpaid(self, column: int) -> pl.Expr:
        """Among WooCommerce's statuses alone does `pending` mean unpaid."""
        status = self._cell(column)
        is_pending = status.str.contains(r"(?i)^\s*pending\s*$")
        return is_pending & status.unique().str.contains(names.WOOCOMMERCE_STATUS).all()

    def _fixed(self) -> list[pl.Expr]:
        """All that a row's lines share. The first outcome whose condition holds is theirs."""
        first = pl.lit(Outcome.KEPT.value, pl.UInt8)
        for outcome, condition in reversed(self._outcomes.items()):
            first = pl.when(condition).then(pl.lit(outcome.value, pl.UInt8)).otherwise(first)
        texts = (text.fill_null("").alias(name) for name, text in self._fields.items())
        return [pl.col("row"), *texts, first.alias("outcome")]

    def _collected(self, lines: pl.LazyFrame, kind: EventType, is_personal: bool) -> Lines:
        frame = lines.with_columns(pl.col("item").fill_null("")).collect()
        has_statuses = Outcome.CANCELLED in self._outcomes and not self._layout.final_cancels
        is_numbered = self._is_numbered and not is_personal
        place = self._grid.name, self._grid.line_of
        titles = self._layout.money_titles() if kind == EventType.ORDER else ()
        guesses = self._layout.is_guessed, self._layout.names_stand_in
        return Lines(
            *place,
            frame,
            kind,
            is_personal,
            is_numbered,
            has_statuses,
            *guesses,
            money_titles=titles,
        )

    def _orders(self, lines: pl.LazyFrame) -> Lines:
        return self._collected(lines, EventType.ORDER, self._is_personal)

    def _baskets(self, table: pl.LazyFrame) -> pl.LazyFrame:
        lines = table.select(*self._fixed(), item=_basket_cells(self._layout)).explode("item")
        if self._layout.listed_by:
            return _split(lines, self._layout.listed_by)
        lines = lines.filter(~_trimmed(pl.col("item")).is_in(["", self._layout.padding or ""]))
        if any(map(self._has_floats, range(self._layout.width))):  # those that pandas has padded
            return lines.with_columns(_whole(pl.col("item"), r"^\d+([.,]00?)?$"))
        return lines

    def _one_item_a_row(self, table: pl.LazyFrame, item: pl.Expr) -> pl.LazyFrame:
        lines = table.select(*self._fixed(), item=item)
        return _split(lines, self._layout.listed_by) if self._layout.listed_by else lines

    def _item(self) -> pl.Expr:
        layout = self._layout
        if layout.header:  # files that were joined end to end repeat it
            is_header = [self._cell(at) == layout.header[at] for at in layout.basket + layout.items]
            self._add_outcome(Outcome.BLANK, pl.all_horizontal(is_header))
        return self._id(layout.items[0], layout.texts.get("item"))

    def _log(self, table: pl.LazyFrame, item: pl.Expr) -> list[Lines]:
        roles, fields = self._layout.roles, self._fields
        kind = EventType.VISITOR_CLICK if "visitor" in roles else EventType.SESSION_CLICK
        of_orders = {name: fields.pop(name) for name in ("quantity", *COLUMNS) if name in fields}
        if "action" not in roles:
            return [self._collected(self._one_item_a_row(table, item), kind, True)]
        action = _trimmed(self._cell(roles["action"]))
        is_purchase = action.str.contains(names.PURCHASE_ACTIONS)
        self._outcomes[Outcome.OTHER_ACTION] = ~action.str.contains(names.CLICK_ACTIONS) & (
            action != ""
        )
        clicks = self._collected(self._one_item_a_row(table.filter(~is_purchase), item), kind, True)
        del self._outcomes[Outcome.OTHER_ACTION]
        fields |= of_orders
        if "order" in roles:
            fields["order"] = self._cell(roles["order"])
        elif "visitor" in roles:
            fields["order"] = joined([fields["order"], fields["time"]])
        purchases = self._one_item_a_row(table.filter(is_purchase), item)
        return [clicks, self._collected(purchases, EventType.ORDER, "order" not in roles)]

    def _unpivoted(self, table: pl.LazyFrame, blanks: list[str]) -> tuple[pl.LazyFrame, int]:
        """A row for each item's cell that is not one of `blanks`, and how many rows hold any text.

        The cell's column is `variable`, and its text `value`. Few rows are unpivoted at a time, so
        that memory follows the cells that are kept.
        """
        columns = list(map(str, self._layout.items))
        index = ["row", *self._fields, "outcome"]
        table = table.select(*self._fixed(), *columns)
        kept, filled = [], 0
        batches = table.collect_batches(chunk_size=_CELLS_AT_ONCE // len(columns))
        for batch in chain([table.clear().collect()], batches):
            cells = batch.unpivot(columns, index=index)
            filled += cells.select(pl.col("row").filter(pl.col("value") != "").n_unique()).item()
            kept.append(cells.filter(~pl.col("value").is_in(blanks)))
        return pl.concat(kept).lazy(), filled

    def _title(self) -> pl.Expr:
        titles = pl.Series(self._layout.header, dtype=pl.String)
        return pl.lit(titles).gather(pl.col("variable").cast(pl.UInt32))

    def _one_hot(self, table: pl.LazyFrame) -> Lines:
        if self._layout.totals:
            self._outcomes[Outcome.NO_PRODUCT] = self._cell(0) == self._layout.totals
        mark = _VALUE.str.to_lowercase()
        # Nearly every cell is a plain "no", which is dropped before any work is done on it.
        cells, filled = self._unpivoted(table, ["", "0", "False", "false"])
        cells = cells.filter(~mark.is_in(evidence.NO)).with_columns(item=self._title())
        quantity = pl.when(mark.is_in(evidence.YES)).then(pl.lit("1")).otherwise(_VALUE)
        cells = cells.with_columns(quantity=quantity)
        lines = self._orders(cells.sort("row", "item").drop("variable", "value"))
        return replace(lines, unticked=filled - lines.frame["row"].n_unique())


def _trimmed(text: pl.Expr) -> pl.Expr:
    return text.str.strip_chars().fill_null("")


def _whole(ids: pl.Expr, spelling: str = evidence.WHOLE_FLOAT) -> pl.Expr:
    """`1001.0` as `1001`, if all the ids that start with a digit have this spelling."""
    bare = ids.str.strip_chars()
    are_whole = (bare.str.contains(spelling) | ~bare.str.contains(r"^\d")).all()
    return pl.when(are_whole).then(bare.str.replace(evidence.WHOLE_FLOAT, "${1}")).otherwise(ids)


def _date_and_clock(date: pl.Expr, clock: pl.Expr) -> pl.Expr:
    day = unless_blank(date).str.replace(r"[ T]00:00(:00)?(\.0+)?$", "")
    both = day + " " + unless_blank(clock).str.replace(CLOCK, "${1}")
    return pl.when(day.str.contains(":")).then(day).otherwise(pl.coalesce(both, day))


def _basket_cells(layout: Layout) -> pl.Expr:
    cells = pl.col("cells")
    if layout.items:
        return cells.list.gather(layout.items, null_on_oob=True)
    listed = names.find(layout.keys, names.LIST)
    if listed is not None:
        return cells.list.slice(listed)
    taken = sorted(layout.taken())
    if not taken:
        return cells
    between = [column for column in range(taken[-1]) if column not in taken]
    rest = cells.list.slice(taken[-1] + 1)
    return pl.concat_list(cells.list.gather(between, null_on_oob=True), rest) if between else rest


_BRACKETED = r"(?s)^(?:<\w+>\s*)?\[(.*)\](?:\s*Length: .*)?$|^\{(.*)\}$"


def _split(table: pl.LazyFrame, separator: str) -> pl.LazyFrame:
    """Cells such as `tea, mug` or `['tea', 'mug']` into a row for each item."""
    item = pl.col("item")
    if separator == LIST_SEPARATOR:
        members, unquoted = item.str.split(separator), item
    else:
        bare = _trimmed(item).str.replace(_BRACKETED, "${1}${2}")
        member = rf"""\s*"[^"]*"|\s*'[^']*'|[^{separator}{LIST_SEPARATOR}]+"""
        members = bare.str.extract_all(member)
        unquoted = _trimmed(item).str.replace(r"""^"(.*)"$|^'(.*)'$""", "${1}${2}")
    lines = table.with_columns(members).explode("item").with_columns(unquoted)
    return lines.filter(_trimmed(item) != "")
