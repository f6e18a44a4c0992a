"""A grid's shape, and which of its columns holds what."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from stream_rules.base.errors import BadInput
from stream_rules.sources.files import evidence, names
from stream_rules.sources.files.dates import CLOCK
from stream_rules.sources.files.grid import LIST_SEPARATOR, Grid, Rows
from stream_rules.sources.files.options import NO_COLUMN, ReadOptions, Shape

CLICK_ACTIONS = r"(?i)^(pv|click|cart|add.*(cart|basket)|(product|item|page)?.?(view|detail).*)$"
PURCHASE_ACTIONS = r"(?i)^(purchase|transaction|buy|order|order.?completed)$"

_HEADER_ROWS = 30  # how far down a header is looked for
_ROW_IDS = [*names.ORDER, "id", "index", "unnamed0", "indexlevel0"]


@dataclass
class Layout:
    """`roles` may have: name, quantity, time, clock, segment, status, action, order, visitor."""

    shape: Shape
    first: int  # the first row of data
    header: list[str]  # empty if there is none
    width: int
    basket: list[int] = field(default_factory=list)
    items: list[int] = field(default_factory=list)  # of baskets: none means every other cell
    roles: dict[str, int] = field(default_factory=dict)
    listed_by: str | None = None  # the separator inside a cell that holds a whole basket
    is_shopify: bool = False

    @property
    def keys(self) -> list[str]:
        return list(map(names.key, self.header))

    def title(self, column: int) -> str:
        name = self.header[column] if column < len(self.header) else ""
        return name or f"column {column + 1}"


def heads_lines(row: list[str], options: ReadOptions) -> bool:
    """Does this row name both a basket's column and an item's?"""
    keys = set(map(names.key, row))
    if options.item_column:
        has_item = names.key(options.item_column) in keys
    else:
        has_item = not keys.isdisjoint(names.ITEM)
    if options.basket_column:
        return has_item and all(names.key(name) in keys for name in options.basket_column)
    return has_item and not keys.isdisjoint(_BASKET_NAMES) or names.SHOPIFY <= keys


_BASKET_NAMES = frozenset((*names.ORDER, *names.SESSION, *names.VISITOR, *names.PERSON))


def find_layout(grid: Grid, options: ReadOptions, suffix: str) -> Layout | None:
    """None if the grid is empty."""
    is_fimi = suffix == ".dat" and all(
        cell.isdecimal() for row in grid.head for cell in row if cell
    )
    if is_fimi and options.shape == "auto" and not (options.basket_column or options.item_column):
        options = replace(options, shape="baskets")
    numbers = [number for number, row in enumerate(grid.head) if any(row)]
    if not numbers:
        return None
    return _Finder(grid, options, numbers).layout()


class _Finder:
    def __init__(self, grid: Grid, options: ReadOptions, numbers: list[int]) -> None:
        self._grid, self._options, self._numbers = grid, options, numbers
        self._rows: Rows = [grid.head[number] for number in numbers]
        self._body = self._rows

    def layout(self) -> Layout:
        options, rows, shape = self._options, self._rows, self._options.shape
        top = self._named_header()
        if shape in ("auto", "baskets") and (layout := self._baskets_under_header()):
            return layout
        if shape in ("auto", "lines", "clicks") and top is not None:
            return self._lines(self._start("lines", top))
        if top is None:
            top = 0 if self._grid.has_header else evidence.below_titles(rows)
        has_header = self._grid.has_header or evidence.is_header(rows[top], rows[top + 1 :])
        if shape in ("lines", "clicks") or (shape == "auto" and options.item_column):
            by_name = not all(
                map(str.isdecimal, [*options.basket_column, options.item_column or ""])
            )
            return self._lines(self._start("lines", top if has_header or by_name else None))
        if shape != "baskets":
            layout = self._wide(self._start("one-hot" if shape == "auto" else shape, top))
            if shape != "auto" or evidence.is_one_hot(layout.header, self._body, layout.items):
                return layout
            sign = "its columns have names" if self._grid.has_header else None
            if sign := sign or evidence.sign_of_a_table(rows):
                raise self._unknown_table(rows[top], sign)
            if options.basket_column:
                raise self._unknown_table(rows[top], "--basket-column is given")
        by_name = not all(map(str.isdecimal, options.basket_column))
        layout = self._start("baskets", top if self._grid.has_header or by_name else None)
        self._add_fixed_columns(layout)
        if all(evidence.filled(row) == 1 for row in self._body):
            cells = evidence.column_of(self._body, 0)
            if sum("," in cell or cell.startswith("[") for cell in cells) * 2 > len(cells):
                layout.listed_by = ","
        return layout

    def _named_header(self) -> int | None:
        rows = self._rows[: 1 if self._grid.has_header else _HEADER_ROWS]
        return next((at for at, row in enumerate(rows) if heads_lines(row, self._options)), None)

    def _start(self, shape: Shape, top: int | None) -> Layout:
        """A layout whose header is the filled row `top`, or that has none."""
        if top is None:
            self._body = self._rows
            return Layout(shape, 0, [], max(map(len, self._rows)))
        header, self._body = self._rows[top], self._rows[top + 1 :]
        return Layout(shape, self._numbers[top] + 1, header, len(header))

    def _baskets_under_header(self) -> Layout | None:
        """One basket a row, under `item1,item2,...`, pandas' `0,1,...` or a lone `items`."""
        if self._options.item_column:
            return None
        top = self._named_header()
        if top is None:
            is_lone = (
                evidence.filled(self._rows[0]) == 1 and names.key(self._rows[0][0]) in names.LIST
            )
            top = 0 if self._grid.has_header or is_lone else evidence.below_titles(self._rows)
        layout = self._start("baskets", top)
        keys, body = layout.keys, self._body
        cells = {cell for row in body for cell in row} if keys[-1].isdecimal() else set()
        for pattern in names.NUMBERED_ITEMS:
            layout.items = layout.items or [
                at for at, key in enumerate(keys) if pattern.fullmatch(key)
            ]
        numbered = [at for at, key in enumerate(keys) if key]
        if len(layout.items) > 1:
            stem = re.sub(r"\d+", "{}", keys[layout.items[0]], count=1)
            in_order = all(
                keys[at] in (stem.format(n), stem.format(n + 1))
                for n, at in enumerate(layout.items)
            )
            recurs = any(layout.header[at] in row for at in layout.items for row in body)
            if not in_order or recurs or evidence.is_one_hot(layout.header, body, layout.items):
                return None
        elif len(numbered) > 1 and [keys[at] for at in numbered] == list(
            map(str, range(len(numbered)))
        ):
            rest = {row[at] for row in body for at in numbered if at < len(row)}
            if (
                not cells
                or any(map(evidence.is_number, rest))
                or evidence.is_one_hot(layout.header, body, numbered)
            ):
                return None
            layout.items = numbered
        elif (column := names.find(keys, names.LIST)) is not None:
            spills = any(any(row[layout.width :]) for row in body)
            if names.find(keys, names.ITEM) != column or (spills and any(keys[column + 1 :])):
                return None
            if spills or numbered == [column]:
                layout.items = [] if column == 0 or spills else [column]
            else:
                layout.items = [column]
            if not spills:
                layout.listed_by = evidence.list_separator(evidence.column_of(body, column))
                if not layout.listed_by and names.find(keys, names.ORDER) is not None:
                    return None
        else:
            return None
        self._add_fixed_columns(layout)
        return layout

    def _wide(self, layout: Layout) -> Layout:
        """A one-hot or attribute table: every named column that has no other role is an item."""
        self._add_fixed_columns(layout)
        taken = {*layout.basket, *layout.roles.values()}
        taken |= {at for at, key in enumerate(layout.keys) if key in _ROW_IDS[-4:]}
        layout.items = [at for at, name in enumerate(layout.header) if name and at not in taken]
        if layout.shape == "one-hot":
            # A label such as the customer or the shop may stand beside the ticks.
            labels = {at for at, key in enumerate(layout.keys) if key in names.PERSON}
            layout.items = [at for at in layout.items if at not in labels or self._holds_ticks(at)]
        return layout

    def _holds_ticks(self, column: int) -> bool:
        cells = {cell.lower() for cell in evidence.column_of(self._body, column)}
        return cells <= {*evidence.YES, *evidence.NO, "1", "1.0"}

    def _add_fixed_columns(self, layout: Layout) -> None:
        """The id, time and segment of a row that is a whole basket."""
        layout.basket = self._given_baskets(layout)
        if not layout.basket:
            column = names.find(layout.keys, names.ORDER)
            if column is not None and not (layout.shape != "baskets" and self._repeats(column)):
                layout.basket = [column]
        self._add_time(layout)
        if "time" in layout.roles and not self._options.time_column:
            dates = evidence.column_of(self._body, layout.roles["time"])
            if not any(len(date) >= 5 and re.search(r"\d", date) for date in dates):
                del layout.roles["time"]  # "date" is a fruit too
        self._add_role(layout, "segment", "--by", self._options.segment_column, ())
        if layout.shape == "baskets" and layout.header:
            self._add_role(layout, "status", "", None, names.STATUS)

    def _repeats(self, column: int) -> bool:
        cells = evidence.column_of(self._body, column)
        return len(set(cells)) < len(self._body) and self._holds_ticks(column)

    def _lines(self, layout: Layout) -> Layout:
        options, keys = self._options, layout.keys
        layout.is_shopify = names.SHOPIFY <= set(keys)
        layout.basket = self._given_baskets(layout)
        if options.item_column:
            item: int | None = self._column(layout, "--item-column", options.item_column)
        else:
            item = self._first_filled(layout, names.ITEM)
        if item is None:
            raise self._missing(layout, "the items", "--item-column")
        layout.items = [item]
        if not layout.basket:
            self._add_basket(layout)
        elif options.shape == "clicks":
            layout.shape = "clicks"
            if keys and keys[layout.basket[0]] in (*names.VISITOR, *names.PERSON):
                layout.roles["visitor"] = layout.basket[0]
        if layout.basket == [item]:
            raise BadInput(f"{self._grid.name}: --basket-column and --item-column are one column")
        # The products' names say nothing about a customer or a category that is the item here.
        is_product = not keys or keys[item] in names.ITEM
        usual_names = names.NAME[: -1 if layout.is_shopify else None] if is_product else ()
        self._add_role(layout, "name", "--name-column", options.name_column, usual_names)
        self._add_role(
            layout, "quantity", "--quantity-column", options.quantity_column, names.QUANTITY
        )
        self._add_role(layout, "segment", "--by", options.segment_column, ())
        self._add_role(layout, "status", "", None, names.STATUS)
        self._add_time(layout)
        if not options.name_column and "name" in layout.roles:
            self._drop_doubtful_name(layout)
        cells = evidence.column_of(self._body, item)
        if any(LIST_SEPARATOR in cell for cell in cells):
            layout.listed_by = LIST_SEPARATOR
        elif keys and keys[item] in names.LIST:
            layout.listed_by = evidence.list_separator(cells)
        if "visitor" in layout.roles and "time" not in layout.roles:
            raise self._missing(
                layout, "the times, which split a visitor's clicks", "--time-column"
            )
        return layout

    def _drop_doubtful_name(self, layout: Layout) -> None:
        """A bare "name" may be the customer's. It is then the same all through each order."""
        column, item = layout.roles["name"], layout.items[0]
        if layout.keys[column] not in ("name", "title"):
            return
        rows = [row for row in self._body if len(row) > max(column, item, *layout.basket)]
        baskets = {tuple(row[at] for at in layout.basket) for row in rows}
        with_name = {(*(row[at] for at in layout.basket), row[column]) for row in rows}
        with_item = {(*(row[at] for at in layout.basket), row[item]) for row in rows}
        items, named = {row[item] for row in rows}, {(row[item], row[column]) for row in rows}
        if len(with_name) == len(baskets) and (
            len(with_item) > len(baskets) or len(named) > len(items)
        ):
            del layout.roles["name"]

    def _add_basket(self, layout: Layout) -> None:
        keys, shape = layout.keys, self._options.shape
        order = keys.index("name") if layout.is_shopify else self._first_filled(layout, names.ORDER)
        session, action = names.find(keys, names.SESSION), names.find(keys, names.ACTION)
        actions = [] if action is None else evidence.column_of(self._body, action)
        has_clicks = shape == "clicks" or any(re.match(CLICK_ACTIONS, each) for each in actions)
        visitor = names.find(keys, names.VISITOR + (names.PERSON if has_clicks else []))
        who = visitor if session is None else session
        if who is not None and shape != "lines" and (has_clicks or order is None):
            layout.shape, layout.basket = "clicks", [who]
            if session is None:
                layout.roles["visitor"] = who
            if action is not None and any(re.match(CLICK_ACTIONS, each) for each in actions):
                layout.roles["action"] = action
                if order is not None:
                    layout.roles["order"] = order
        elif shape == "clicks":
            raise self._missing(layout, "the sessions or visitors", "--basket-column")
        elif order is not None or session is not None:
            layout.basket = [column for column in (order, session) if column is not None][:1]
        else:
            raise self._missing(layout, "the orders", "--basket-column")

    def _add_time(self, layout: Layout) -> None:
        """The time's column, and the time of day if that has one of its own."""
        self._add_role(layout, "time", "--time-column", self._options.time_column, names.TIME)
        if "time" not in layout.roles:
            return
        keys, time = layout.keys, layout.roles["time"]

        def holds_clock(column: int) -> bool:
            cells = evidence.column_of(self._body, column)
            return sum(bool(re.match(CLOCK, cell)) for cell in cells) * 2 > len(cells)

        clocks = [time] + [at for at, key in enumerate(keys) if key in names.CLOCK]
        clock = next(filter(holds_clock, clocks), None)
        if clock == time:
            date = names.find([key * (at != clock) for at, key in enumerate(keys)], names.TIME)
            if date is not None:
                layout.roles.update(time=date, clock=clock)
            elif not self._options.time_column:
                del layout.roles["time"]
        elif clock is not None:
            layout.roles["clock"] = clock

    def _add_role(
        self, layout: Layout, role: str, option: str, given: str | None, usual: Sequence[str]
    ) -> None:
        keys = layout.keys
        if given == NO_COLUMN and NO_COLUMN not in keys and role != "segment":
            return
        if given:
            layout.roles[role] = self._column(layout, option, given)
            return
        taken = layout.items + (layout.basket if role != "time" else [])
        column = names.find([key * (at not in taken) for at, key in enumerate(keys)], usual)
        if column is not None:
            layout.roles[role] = column

    def _first_filled(self, layout: Layout, usual: Sequence[str]) -> int | None:
        """The best named column, passing over one that the shop leaves empty."""
        keys = [key * (at not in layout.basket) for at, key in enumerate(layout.keys)]
        in_use = [
            key * any(at < len(row) and row[at] for row in self._body)
            for at, key in enumerate(keys)
        ]
        column = None if layout.is_shopify else names.find(in_use, usual)
        if usual is names.ORDER and names.find(keys, names.ACTION) is not None:
            column = None  # in a log, orders are few
        return names.find(keys, usual) if column is None else column

    def _given_baskets(self, layout: Layout) -> list[int]:
        return [
            self._column(layout, "--basket-column", name) for name in self._options.basket_column
        ]

    def _column(self, layout: Layout, option: str, name: str) -> int:
        if name.strip() in layout.header:
            return layout.header.index(name.strip())
        if names.key(name) and names.key(name) in layout.keys:
            return layout.keys.index(names.key(name))
        if name.isdecimal() and len(name) < 6 and 1 <= int(name) <= layout.width:
            return int(name) - 1
        known = f"its columns are {_listed(layout.header)}" if layout.header else "it has no header"
        raise BadInput(f"{self._grid.name}: {option} {name!r} is not a column; {known}")

    def _missing(self, layout: Layout, what: str, option: str) -> BadInput:
        hint = " (repeat it to join columns, as in customer and day)" * (what == "the orders")
        return BadInput(
            f"{self._grid.name}: cannot tell which column holds {what}; name it with "
            f"{option}{hint}. The first row is {_listed(layout.header or self._rows[0])}"
        )

    def _unknown_table(self, first: list[str], sign: str) -> BadInput:
        return BadInput(
            f"{self._grid.name}: this looks like a table ({sign}), but its basket and item columns "
            "are not known. Name or number them with --basket-column and --item-column, or give "
            "--shape attributes, --shape one-hot or, for one basket a line, --shape baskets. "
            f"The first row is {_listed(first)}"
        )


def _listed(cells: list[str]) -> str:
    return ", ".join(repr(cell[:40]) for cell in cells[:30]) + ", ..." * (len(cells) > 30)
