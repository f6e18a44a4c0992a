"""Giving a table's columns their roles: from the options, else from their usual names."""

import re
from itertools import pairwise
from operator import itemgetter

from stream_rules.base.errors import BadInput
from stream_rules.events import names
from stream_rules.sources.files.formats.grid import LIST_SEPARATOR
from stream_rules.sources.files.layout import evidence
from stream_rules.sources.files.layout.finder import ColumnFinder
from stream_rules.sources.files.layout.layout import Layout
from stream_rules.sources.files.lines.dates import CLOCK, looks_like_date
from stream_rules.sources.files.options import NO_COLUMN, ReadOptions

_BASKET_NAMES = frozenset((*names.ORDER, *names.SESSION, *names.VISITOR, *names.PERSON, "id"))
_ROW_NUMBERS = ("id", "index", "unnamed0", "indexlevel0")
_TOTALS = ("all", "total", "grandtotal")
_CLOCK = re.compile(CLOCK)


def heads_lines(row: list[str], options: ReadOptions) -> bool:
    """Does this row name both a basket's column and an item's?"""
    keys = {*map(names.key, row), *names.keys(row)}
    if options.item_column:
        has_item = not options.item_column.isdecimal() and names.key(options.item_column) in keys
    else:
        has_item = not keys.isdisjoint(names.ITEM)
    if options.basket_column:
        return has_item and keys.issuperset(map(names.key, options.basket_column))
    return has_item and not keys.isdisjoint(_BASKET_NAMES)


class Columns(ColumnFinder):
    """Fills in a layout, for each shape of table."""

    def for_lines(self) -> Layout:
        """Order lines, or a click log."""
        layout, options, keys = self.layout, self._options, self.layout.keys
        layout.basket = self._given_baskets()
        if options.item_column:
            item: int | None = self._given("--item-column", options.item_column)
        else:
            item = self._best(names.ITEM, but=layout.basket)
        if item is None:
            raise self._missing("the items", "--item-column")
        layout.items = [item]
        if not layout.basket:
            self._add_basket()
            layout.is_guessed = layout.shape == "lines"
        elif options.shape == "clicks":
            layout.shape = "clicks"
            if keys and keys[layout.basket[0]] in (*names.VISITOR, *names.PERSON):
                layout.roles["visitor"] = layout.basket[0]
        if layout.basket == [item]:
            raise BadInput(
                f"{self._source}: {layout.title(item)!r} cannot hold both the baskets and the "
                "items; give both --basket-column and --item-column"
            )
        # The products' names say nothing about a customer or a category that is the item here.
        is_product = not keys or keys[item] in names.ITEM
        self._add("name", "--name-column", options.name_column, names.NAME * is_product)
        if not options.name_column and "name" in layout.roles and self._may_name_people():
            del layout.roles["name"]
        if not options.item_column and "name" in layout.roles and self._numbers_lines():
            layout.items = [item := layout.roles["name"]]
        quantities = [*names.QUANTITY, *filter(names.OTHER_QUANTITY.match, keys)]
        self._add("quantity", "--quantity-column", options.quantity_column, quantities)
        self._add_segments()
        self._add_returns()
        self._add_time()
        if "visitor" in layout.roles and "time" not in layout.roles:
            raise self._missing("the times, which split a visitor's clicks", "--time-column")
        if layout.shape == "lines":
            self._add_occasions()
        layout.names_stand_in = not options.item_column and "name" in layout.roles
        layout.listed_by = self._list_separator()
        self._add_details()
        if layout.listed_by:
            layout.money = {}  # it is the whole basket's
        return layout

    def with_options(self, may_guess: bool) -> set[str]:
        """Let options override a mapping's columns, and return the roles that it has lost.

        With `may_guess`, a time or quantity that it did not find is sought under the usual names.
        """
        layout, options, roles = self.layout, self._options, self.layout.roles
        given = {
            "order": options.basket_column,
            "item": options.item_column,
            "time": options.time_column,
            "quantity": options.quantity_column,
            "name": options.name_column,
            "customer": options.customer_column,
        }
        lost = {role for role, column in given.items() if column}
        layout.basket = self._given_baskets() or layout.basket
        if options.item_column:
            layout.items = [self._given("--item-column", options.item_column)]
            if layout.keys[layout.items[0]] not in names.ITEM:
                lost.add("name")
        for role in (*lost, *["clock"] * ("time" in lost), *["amount"] * ("quantity" in lost)):
            roles.pop(role, None)
        if "time" not in roles and (may_guess or options.time_column):
            self._add_time()
        if "quantity" not in roles and (may_guess or options.quantity_column):
            self._add("quantity", "--quantity-column", options.quantity_column, names.QUANTITY)
        if options.name_column:
            self._add("name", "--name-column", options.name_column, names.NAME)
        self._add_segments()
        self._add_outlets()
        if options.status_column or options.cancel_status:
            self._add_statuses()
        if options.price_column:
            layout.money = {}
        elif options.quantity_column == NO_COLUMN:  # a line's total then tells nothing of one unit
            layout.money = {role: at for role, at in layout.money.items() if role == "price"}
        self._add_details(may_guess)
        return lost

    def for_baskets(self) -> Layout:
        """The id, time and segment of rows that are each a whole basket."""
        layout = self.layout
        layout.basket = self._given_baskets()
        column = names.find(layout.keys, names.ORDER)
        is_alone = evidence.filled(layout.header) == 1  # then it heads the items
        if not (layout.basket or column is None or is_alone or self._holds_ticks(column)):
            layout.basket = [column]
        self._add_time()
        self._add_segments()
        if layout.shape == "baskets":
            self._add_statuses()
        if layout.shape != "attributes" and not is_alone:
            self._add_customer()
            if "customer" in layout.roles and self._holds_ticks(layout.roles["customer"]):
                del layout.roles["customer"]
        return layout

    def for_wide(self) -> Layout:
        """A one-hot or attribute table: every named column that has no other role is an item."""
        layout = self.for_baskets()
        taken = layout.taken()
        labels = {*_ROW_NUMBERS, *(names.PERSON if layout.shape == "one-hot" else ())}
        layout.items = [
            at
            for at, name in enumerate(layout.header)
            if name and at not in taken and (layout.keys[at] not in labels or self._holds_ticks(at))
        ]
        if layout.shape == "one-hot" and len(layout.items) > 2:
            self._drop_margins()
        return layout

    def _drop_margins(self) -> None:
        """A pivot's sums, and its index under a name that is not known, are no items."""
        layout, items = self.layout, self.layout.items
        if layout.keys[items[-1]] in _TOTALS and self._holds_sums(items[-1]):
            layout.totals = layout.header[items.pop()]
            layout.notes.append(f"{layout.totals!r} holds sums")
        labels = [at for at in items if evidence.are_labels(self._cells(at), len(self.body))]
        if not layout.basket and labels in (items[:1], items[-1:]):  # Parquet has the index last
            items.remove(labels[0])
            layout.notes.append(f"{layout.header[labels[0]][:40]!r} names the rows")

    def _holds_sums(self, column: int) -> bool:
        """A product of such a name is missing from some order."""
        filled = [cell for cell in self._cells(column) if cell not in ("0", "0.0")]
        return len(filled) == len(self.body) and not self._holds_ticks(column)

    def _holds_ticks(self, column: int) -> bool:
        cells = [cell.lower() for cell in self._cells(column)]
        are_ticks = {*evidence.YES, *evidence.NO, "1", "1.0"}.issuperset(cells)
        return are_ticks and self.layout.shape != "baskets" and len(set(cells)) < len(self.body)

    def _may_name_people(self) -> bool:
        """A bare "name" may be the customer's. It is then the same all through each order."""
        layout = self.layout
        name, item = layout.roles["name"], layout.items[0]
        if layout.keys[name] not in ("name", "title"):
            return False
        if not layout.basket:
            return True
        rows = [row for row in self.body if len(row) > max(name, item, *layout.basket)]

        def spellings(*columns: int) -> int:
            return len(set(map(itemgetter(*columns), rows)))

        baskets = spellings(*layout.basket)
        follows_item = spellings(*layout.basket, item) == baskets
        follows_item &= spellings(item, name) == spellings(item)
        follows_item &= not any(map(names.CONTACT.search, layout.keys))
        return spellings(*layout.basket, name) == baskets and not follows_item

    def _list_separator(self) -> str | None:
        """Where each order has one row, its item's cell may hold the whole basket."""
        layout = self.layout
        cells, baskets = self._cells(layout.items[0]), self._cells(layout.basket[0])
        if LIST_SEPARATOR in "".join(cells):
            return LIST_SEPARATOR
        has_one_row = len(set(baskets)) > 0.9 * len(baskets) and not layout.carried
        if layout.keys and layout.keys[layout.items[0]] in names.LIST:
            return evidence.list_separator(cells, are_lists=has_one_row)
        if has_one_row and layout.shape == "lines" and "quantity" not in layout.roles:
            return evidence.list_separator(cells, are_lists=False)
        return None

    def _numbers_lines(self) -> bool:
        """Is the "Item #" or "Item ID" only a line's number, in its order or in the whole shop?"""
        layout = self.layout
        item, name = layout.items[0], layout.roles["name"]
        rows = [row for row in self.body if len(row) > max(item, name, *layout.basket)]
        ids = [row[item] for row in rows]
        if not layout.keys[item].startswith("item") or not all(map(evidence.is_count, ids)):
            return False
        steps = {int(after) - int(before) for before, after in pairwise(ids) if after != "1"}
        products, pairs = {row[name] for row in rows}, {(row[item], row[name]) for row in rows}
        # Ids that only ever count up, and do not keep to one product each.
        return steps == {1} and len(pairs) > min(len(products), len(set(ids)))

    def _add_segments(self) -> None:
        """The columns that orders are compared or filtered by."""
        self._add("segment", "--by", self._options.segment_column, ())
        for wanted in self._options.column_filters:
            self._add(wanted.role, "--filter", wanted.column, ())

    def _add_returns(self) -> None:
        """Not every export gives returns and credit notes a negative quantity."""
        layout = self.layout
        if layout.shape == "lines":
            self._add_statuses()
            if self._options.quantity_column != NO_COLUMN:
                prices = names.PRICE * ("quantity" not in layout.roles)
                self._add("amount", "", None, names.AMOUNT + prices)

    def _add_statuses(self) -> None:
        layout = self.layout
        given = self._options.status_column
        if given == NO_COLUMN and NO_COLUMN not in layout.keys:
            return
        taken = {*layout.basket, *layout.items, layout.roles.get("segment")}
        free = [(at, key) for at, key in enumerate(layout.keys) if at not in taken]
        layout.flags = [at for at, key in free if names.NO_SALE_FLAG.fullmatch(key)]
        if given:
            layout.statuses = [self._given("--status-column", given)]
        else:
            layout.statuses = [at for at, key in free if key in names.STATUS]
        if self._options.cancel_status and not layout.statuses:
            raise self._missing("the statuses", "--status-column")

    def _add_outlets(self) -> None:
        layout = self.layout
        taken = {*layout.items, layout.roles.get("name")}
        layout.outlets = [
            at for at, key in enumerate(layout.keys) if key in names.OUTLET and at not in taken
        ]

    def _add_occasions(self) -> None:
        """What a basket's lines share. With no order's id, a customer's day is the basket."""
        layout, roles = self.layout, self.layout.roles
        self._add_outlets()
        if layout.basket:
            self._add_customer()
            self._add_carried()
            return
        self._add_customer()
        person = roles.get("customer") if self._options.customer_column else None
        person = self._best(names.PERSON, but=layout.items) if person is None else person
        if person is None or "time" not in roles:
            option = "--basket-column (repeat it to join columns, as in customer and day)"
            raise self._missing("the orders", option)
        outlets = [at for at in layout.outlets if len(self._cells(at)) == len(self.body)]
        layout.basket, layout.by_day = [person, roles["time"], *outlets], True
        roles["customer"] = person

    def _add_customer(self) -> None:
        layout, given = self.layout, self._options.customer_column
        staff = names.CASHIER if layout.outlets else ()
        usual = [name for name in names.CUSTOMER if name not in staff]
        self._add("customer", "--customer-column", given, usual)

    def _add_details(self, may_guess: bool = True) -> None:
        """The customer, visitor, currency and prices, unless their columns are known."""
        layout, options = self.layout, self._options
        if "customer" not in layout.roles and (may_guess or options.customer_column):
            self._add_customer()
        if options.price_column and options.price_column not in {NO_COLUMN} - {*layout.keys}:
            given = self._given("--price-column", options.price_column)
            is_total = names.key(layout.title(given)) in names.LINE_TOTAL
            self._guess_money({"amount" if is_total else "price": given})
        if not may_guess:
            return
        for role, usual in (("browser", names.VISITOR), ("currency", names.CURRENCY)):
            if role not in layout.roles:
                self._add(role, "", None, usual)
        if not (layout.money or options.price_column):
            self._add_money()

    def _add_money(self) -> None:
        """By their names alone. What the columns hold is settled once all the lines are read."""
        layout = self.layout
        taken = [*layout.basket, *layout.items, layout.roles.get("quantity", -1)]
        if "quantity" not in layout.roles and "amount" in layout.keys:
            amount = layout.keys.index("amount")
            is_count = all(map(str.isdecimal, self._cells(amount)))  # it may be a quantity
            taken += [amount] * (is_count and not names.is_in_minor_units(layout.title(amount)))
        totals = names.LINE_TOTAL * (self._options.quantity_column != NO_COLUMN)
        usual = {"price": names.UNIT_PRICE, "amount": totals}
        if self._best(names.UNIT_PRICE, taken) is not None:
            usual["discount"] = names.DISCOUNT
        found = ((role, self._best(each, taken)) for role, each in usual.items())
        self._guess_money({role: column for role, column in found if column is not None})

    def _guess_money(self, columns: dict[str, int]) -> None:
        layout = self.layout
        layout.money, layout.is_money_guessed = columns, True
        layout.in_minor_units = {
            at
            for at in columns.values()
            if names.is_in_minor_units(layout.title(at), self._cells(at))
        }

    def _add_carried(self) -> None:
        """Some exports give an order's id, time and status on its first line only."""
        layout, roles, order = self.layout, self.layout.roles, self.layout.basket[0]
        rows = [row + [""] * (layout.width - len(row)) for row in self.body]
        rows = [row for row in rows if row[layout.items[0]] or row[roles.get("name", order)]]
        ids, further = [row[order] for row in rows if row[order]], [r for r in rows if not r[order]]
        if not (further and rows[0][order]) or len(set(ids)) < len(ids):
            return
        shared = [roles[role] for role in ("time", "clock", "customer") if role in roles]
        pairs = [(above, row) for above, row in pairwise(rows) if not row[order]]
        if 10 * len(further) >= len(rows) and all(
            row[at] in ("", above[at]) for above, row in pairs for at in shared
        ):
            given = self._options.status_column
            states = [
                at for at in layout.statuses if given or layout.keys[at] in names.ORDER_STATUS
            ]
            columns = dict.fromkeys([*layout.basket, *shared, *states, *layout.outlets])
            layout.carried = [at for at in columns if not any(row[at] for row in further)]
            layout.notes.append("ids on first lines only")

    def _add_basket(self) -> None:
        layout, keys, shape = self.layout, self.layout.keys, self._options.shape
        order = self._best(names.ORDER)
        session, action = names.find(keys, names.SESSION), names.find(keys, names.ACTION)
        actions = set() if action is None else set(self._cells(action))
        is_log = any(re.match(names.CLICK_ACTIONS, each) for each in actions)
        visitor = names.find(keys, names.VISITOR + names.PERSON * (is_log or shape == "clicks"))
        who = visitor if session is None else session
        if who is not None and shape != "lines" and (is_log or shape == "clicks" or order is None):
            layout.shape, layout.basket = "clicks", [who]
            if session is None:
                layout.roles["visitor"] = who
            elif visitor is not None and keys[session].startswith("ga"):
                layout.basket.append(visitor)  # Google's session ids are unique per visitor only
            is_log |= any(re.match(names.PURCHASE_ACTIONS, each) for each in actions)
            if action is not None and is_log:
                layout.roles["action"] = action
                if order is not None:
                    layout.roles["order"] = order
            return
        if shape == "clicks":
            raise self._missing("the sessions or visitors", "--basket-column")
        order = session if order is None else order
        if order is None and "id" in keys:
            ids = self._cells(keys.index("id"))
            if len(set(ids)) < len(ids) or keys[layout.items[0]] in names.LIST:
                order = keys.index("id")  # else it may only number the rows
        layout.basket = [] if order is None else [order]

    def _add_time(self) -> None:
        """The time's column, and the time of day if that has one of its own."""
        roles, given = self.layout.roles, self._options.time_column
        self._add("time", "--time-column", given, names.TIME)
        if not given and "time" in roles and not self._may_hold_times(roles["time"]):
            del roles["time"]
        if not given and "time" not in roles and self.layout.shape in ("lines", "clicks"):
            self._add("time", "", None, self._other_dates())
        if "time" not in roles:
            return
        time = roles["time"]
        clocks = [time] + [at for at, key in enumerate(self.layout.keys) if key in names.CLOCK]
        clock = next(filter(self._holds_clock, clocks), None)
        if clock == time and (date := self._best(names.TIME, but=[time])) is not None:
            roles.update(time=date, clock=time)
        elif not given and clock == time:
            del roles["time"]
        elif clock is not None and clock != time:
            roles["clock"] = clock

    def _may_hold_times(self, column: int) -> bool:
        """A "day" may be Monday and a "time" morning, and a date is a fruit too."""
        if self.layout.shape == "lines" and self.layout.keys[column] not in ("day", "time"):
            return self._is_filled(column) or not self.body
        return any(len(cell) >= 4 and re.search(r"\d", cell) for cell in self._cells(column))

    def _other_dates(self) -> list[str]:
        """The names of columns of dates that may be the order's."""
        return [
            key
            for at, key in enumerate(self.layout.keys)
            if names.OTHER_TIME.match(key)
            and (cells := self._cells(at))
            and len(cells) * 2 > len(self.body)
            and all(map(looks_like_date, cells))
        ]

    def _holds_clock(self, column: int) -> bool:
        cells = self._cells(column)[:10]
        return sum(map(bool, map(_CLOCK.match, cells))) * 2 > len(cells)
