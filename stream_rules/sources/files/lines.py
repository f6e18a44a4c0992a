"""A grid of any shape into lines: one item of one basket each, still as the file spells it."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import polars as pl

from stream_rules.events.model import MAX_ID_LENGTH, EventType
from stream_rules.sources.files import evidence, names
from stream_rules.sources.files.dates import CLOCK
from stream_rules.sources.files.grid import LIST_SEPARATOR, Grid
from stream_rules.sources.files.layout import CLICK_ACTIONS, PURCHASE_ACTIONS, Layout

FIELDS = ("order", "item", "name", "quantity", "time", "segment")
ID_DIGITS = 9  # of the line number in the id of a basket that has none

_NO_SALE = (
    r"(?i)^\s*(wc-)?(cancell?ed|voided|refunded|failed|trash|(auto-|checkout-)?draft"
    r"|pending payment)\s*$|^wc-pending$"
)


class Fate(IntEnum):
    """What becomes of a line. From `BROKEN` on, it is rejected."""

    KEPT = 0
    BLANK = 1
    CANCELLED = 2
    NO_SALE = 3
    NO_PURCHASE = 4
    NO_PRODUCT = 5
    OTHER_ACTION = 6
    BROKEN = 7
    NO_ORDER = 8
    NO_ITEM = 9
    LONG_ID = 10
    BAD_QUANTITY = 11
    BAD_TIME = 12
    HUGE_BASKET = 13


@dataclass(frozen=True)
class Lines:
    """`frame` has `row`, `fate` and some of FIELDS as categories, with "" for a blank cell."""

    source: str
    line_of: Callable[[int], int]
    frame: pl.DataFrame
    type: EventType
    is_personal: bool  # the baskets' ids name people, so they must be hashed


class Dictionaries:
    """One dictionary per field for all files, so that each spelling is looked into only once."""

    def __init__(self) -> None:
        self._categories = {name: pl.Categories.random() for name in FIELDS}

    def coded(self, name: str, text: pl.Expr) -> pl.Expr:
        return text.fill_null("").cast(pl.Categorical(self._categories[name])).alias(name)

    def texts(self, name: str) -> pl.Series:
        return self._categories[name].to_series()


def read_lines(
    grid: Grid,
    layout: Layout,
    dictionaries: Dictionaries,
    id_prefix: Callable[[], str],
    needs_time: bool,
) -> list[Lines]:
    """A log of both clicks and purchases gives two sets of lines, and all else one."""
    is_ragged = layout.shape == "baskets"
    table = grid.lists(layout.first) if is_ragged else grid.columns(layout.first, layout.width)

    def cell(column: int) -> pl.Expr:
        if is_ragged:
            return pl.col("cells").list.get(column, null_on_oob=True)
        return pl.col(str(column))

    fields = {role: cell(at) for role, at in layout.roles.items() if role in FIELDS}
    if not needs_time and layout.shape != "clicks":
        fields.pop("time", None)
    elif "clock" in layout.roles:
        fields["time"] = _date_and_clock(fields["time"], cell(layout.roles["clock"]))
    if layout.basket:
        fields["order"] = _joined([cell(column) for column in layout.basket])
    else:
        line = (pl.col("row") + grid.line_of(0)).cast(pl.String)
        fields["order"] = id_prefix() + line.str.zfill(ID_DIGITS)
    fates = {} if is_ragged else {Fate.BROKEN: pl.col("broken")}
    if "status" in layout.roles:
        fates[Fate.NO_SALE] = cell(layout.roles["status"]).str.contains(_NO_SALE)
    keys = layout.keys
    is_personal = any(key in names.PERSON for at, key in enumerate(keys) if at in layout.basket)

    def lines(table: pl.LazyFrame, kind: EventType, is_personal: bool) -> Lines:
        fate = pl.lit(Fate.KEPT, pl.UInt8)
        for outcome, condition in reversed(fates.items()):
            fate = pl.when(condition).then(pl.lit(outcome, pl.UInt8)).otherwise(fate)
        coded = [dictionaries.coded(name, text) for name, text in fields.items()]
        fixed = ["row", *coded, fate.alias("fate")]
        if is_ragged:
            table = table.select(*fixed, cell=_basket_cells(layout))
        elif layout.shape in ("one-hot", "attributes"):
            table = _unpivoted(table, fixed, layout, dictionaries)
        else:
            table = table.select(*fixed, cell=item)
        if layout.listed_by:
            table = _split(table.explode("cell") if is_ragged else table, layout.listed_by)
        elif is_ragged:
            table = table.explode("cell")
        if is_ragged or layout.listed_by:
            table = table.filter(pl.col("cell").str.strip_chars() != "")
        table = table.with_columns(dictionaries.coded("item", pl.col("cell"))).drop("cell")
        return Lines(grid.name, grid.line_of, table.collect(), kind, is_personal)

    if layout.shape in ("lines", "clicks"):
        item = cell(layout.items[0])
        if layout.header:  # files that were joined end to end repeat it
            is_header = fields["order"] == "|".join(layout.header[at] for at in layout.basket)
            fates[Fate.BLANK] = is_header & (item == layout.header[layout.items[0]])
        if layout.is_shopify:
            item = _as_shopify(layout, item, fields, fates)
        elif "orderstatus" in keys and "name" in fields:  # WooCommerce needs no SKUs
            item = _id_or_name(item, fields["name"])
    elif layout.basket:
        fates[Fate.NO_PRODUCT] = fields["order"].str.contains(r"(?i)^\s*(grand )?total:?\s*$")
    if layout.shape != "clicks":
        return [lines(table, EventType.ORDER, is_personal)]
    kind = EventType.VISITOR_CLICK if "visitor" in layout.roles else EventType.SESSION_CLICK
    if "action" not in layout.roles:
        return [lines(table, kind, True)]
    action = _trimmed(cell(layout.roles["action"]))
    is_purchase = action.str.contains(PURCHASE_ACTIONS)
    fates[Fate.OTHER_ACTION] = ~action.str.contains(CLICK_ACTIONS) & (action != "")
    quantity = {"quantity": fields.pop("quantity")} if "quantity" in fields else {}
    clicks = lines(table.filter(~is_purchase), kind, True)
    del fates[Fate.OTHER_ACTION]
    fields |= quantity
    if "order" in layout.roles:
        fields["order"] = cell(layout.roles["order"])
    elif "visitor" in layout.roles:
        fields["order"] = _joined([fields["order"], fields["time"]])
    return [clicks, lines(table.filter(is_purchase), EventType.ORDER, "order" not in layout.roles)]


def _trimmed(text: pl.Expr) -> pl.Expr:
    return text.str.strip_chars().fill_null("")


def _unless_blank(text: pl.Expr) -> pl.Expr:
    return _trimmed(text).replace("", None)


def _joined(parts: list[pl.Expr]) -> pl.Expr:
    """One id from several columns; none if any is blank."""
    if len(parts) == 1:
        return parts[0]
    escaped = (_unless_blank(part).str.replace_all(r"[|\\]", r"\$0") for part in parts)
    return pl.concat_str(escaped, separator="|")


def _date_and_clock(date: pl.Expr, clock: pl.Expr) -> pl.Expr:
    day = _unless_blank(date).str.replace(r"[ T]00:00(:00)?(\.0+)?$", "")
    joined = day + " " + _unless_blank(clock).str.replace(CLOCK, "${1}")
    return pl.when(day.str.contains(":")).then(day).otherwise(pl.coalesce(joined, day))


def _id_or_name(item: pl.Expr, name: pl.Expr) -> pl.Expr:
    return pl.coalesce(_unless_blank(item), _trimmed(name)).str.slice(0, MAX_ID_LENGTH)


def _basket_cells(layout: Layout) -> pl.Expr:
    cells = pl.col("cells")
    if layout.items:
        return cells.list.gather(layout.items, null_on_oob=True)
    listed = names.find(layout.keys, names.LIST)
    if listed is not None:
        return cells.list.slice(listed)
    taken = sorted({*layout.basket, *layout.roles.values()})
    if not taken:
        return cells
    between = [column for column in range(taken[-1]) if column not in taken]
    rest = cells.list.slice(taken[-1] + 1)
    return pl.concat_list(cells.list.gather(between, null_on_oob=True), rest) if between else rest


def _split(table: pl.LazyFrame, separator: str) -> pl.LazyFrame:
    """Cells such as `tea, mug` or `['tea', 'mug']` into a row for each item."""
    cell = pl.col("cell")
    if separator == LIST_SEPARATOR:
        return table.with_columns(cell.str.split(separator)).explode("cell")
    bare = _trimmed(cell).str.replace(r"^\[(.*)\]$|^\{(.*)\}$", "${1}${2}")
    members = bare.str.extract_all(rf"""\s*"[^"]*"|\s*'[^']*'|[^{separator}]+""")
    unquoted = _trimmed(cell).str.replace(r"""^"(.*)"$|^'(.*)'$""", "${1}${2}")
    return table.with_columns(members).explode("cell").with_columns(unquoted)


def _unpivoted(
    table: pl.LazyFrame, fixed: list[str | pl.Expr], layout: Layout, dictionaries: Dictionaries
) -> pl.LazyFrame:
    """A line for each cell that is ticked, or that has a value."""
    titles = {str(column): layout.header[column] for column in layout.items}
    table = table.select(*fixed, *titles)
    index = [name for name in table.collect_schema() if name not in titles]
    title = pl.col("variable").replace_strict(titles, return_dtype=pl.String)
    value = _trimmed(pl.col("value"))
    cells = table.unpivot(list(titles), index=index)
    if layout.shape == "attributes":
        cells = cells.filter(~value.is_in(["", "?"]))
        return cells.select(*index, cell=title + LIST_SEPARATOR + value).sort("row", "cell")
    mark = value.str.to_lowercase()
    # Nearly every cell is a plain "no", which is dropped before any work is done on it.
    cells = cells.filter(~pl.col("value").is_in(["0", "False", "false", "FALSE"]))
    cells = cells.filter(~mark.is_in(evidence.NO), value != title)
    quantity = pl.when(mark.is_in(evidence.YES)).then(pl.lit("1")).otherwise(value)
    return cells.select(*index, dictionaries.coded("quantity", quantity), cell=title).sort(
        "row", "cell"
    )


def _as_shopify(
    layout: Layout, item: pl.Expr, fields: dict[str, pl.Expr], fates: dict[Fate, pl.Expr]
) -> pl.Expr:
    """Give orders and items the ids that Shopify's webhooks give them, and return the item's."""
    keys = layout.keys

    def column(key: str) -> pl.Expr:
        return _unless_blank(
            pl.col(str(keys.index(key))) if key in keys else pl.lit(None, pl.String)
        )

    def of_order(first_row_only: pl.Expr) -> pl.Expr:
        return first_row_only.drop_nulls().first().over(column("name"))

    is_undone = column("cancelledat").is_not_null() | column("financialstatus").str.contains(
        "(?i)^(voided|refunded)$"
    )
    if layout.basket == [keys.index("name")]:
        # A spreadsheet rounds an id to 6.79848E+12, which many orders then share.
        digits = column("id").str.extract(r"^(\d+)$")
        fields["order"] = pl.coalesce(of_order(digits), column("name"))
        fates[Fate.CANCELLED] = is_undone.any().over(column("name"))
    else:
        fates[Fate.NO_SALE] = is_undone.any().over(column("name"))
        fields["order"] = of_order(_unless_blank(fields["order"]))
    fates[Fate.NO_PRODUCT] = column("lineitemsku").is_null() & (column("lineitemname") == "Tip")
    is_sku = keys[layout.items[0]] == "lineitemsku"
    return _id_or_name(item, column("lineitemname")) if is_sku else item
