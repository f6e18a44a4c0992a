"""Parquet files and Excel workbooks as grids."""

import io
import re
import zipfile
import zlib
from dataclasses import replace

import polars as pl

from stream_rules.base.errors import BadInput
from stream_rules.events import names
from stream_rules.sources.files.formats import limits
from stream_rules.sources.files.formats.content import Content
from stream_rules.sources.files.formats.grid import HEAD_ROWS, LIST_SEPARATOR, FrameGrid

_CELL_COLUMN = re.compile(rb' r="([A-Z]{1,3})\d')
_ROW_NUMBER = re.compile(rb'row r="(\d{1,9})"')


def nested_as_json(content: Content, is_mapped: bool = False) -> Content:
    """Parquet whose rows hold lists of records, as BigQuery's does, as JSON Lines."""
    if content.format != "parquet":
        return content
    table = _scan(content)
    schema = table.collect_schema()
    items = next((schema[name] for name in schema if names.key(name) in names.LINES), None)
    has_paths = is_mapped and any(dtype.is_nested() for dtype in schema.dtypes())
    if not (has_paths or (isinstance(items, pl.List) and isinstance(items.inner, pl.Struct))):
        return content
    lines = table.select(pl.exclude(pl.Binary)).collect().write_ndjson().encode()
    return replace(content, suffix=".jsonl", format="text", data=lines)


def parquet_grid(content: Content) -> FrameGrid:
    table = _scan(content)
    schema = table.collect_schema()
    cells = table.select(
        _as_text(pl.nth(index), dtype).alias(str(index))
        for index, dtype in enumerate(schema.dtypes())
    )
    return FrameGrid.of(content.name, cells, schema.names())


def sheet_grids(content: Content, wanted: str | None) -> list[FrameGrid]:
    """The sheet that is wanted, else every visible sheet that is not empty."""
    import fastexcel

    _check_workbook(content)
    try:
        book = fastexcel.read_excel(content.data)
        titles = book.sheet_names
        chosen = titles if wanted is None else [_sheet_named(wanted, titles, content.name)]
        grids = []
        for name in chosen:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.height and sheet.width and (wanted or sheet.visible == "visible"):
                place = content.name if len(titles) == 1 else f"{content.name}, sheet {name!r}"
                grids.append(FrameGrid.of(place, sheet.to_polars().lazy(), None))
    except fastexcel.FastExcelError:
        raise content.source.damaged("workbook") from None
    return grids


def _scan(content: Content) -> pl.LazyFrame:
    table = pl.scan_parquet(content.data)
    schema, rows = table.collect_schema(), table.select(pl.len()).collect().item()
    content.source.check(limits.ROWS, rows)
    content.source.check(limits.CELLS, rows * len(schema))
    for index, dtype in enumerate(schema.dtypes()):
        if isinstance(dtype, pl.List):
            listed = table.select(pl.nth(index).list.len().cast(pl.Int64).sum()).collect().item()
            content.source.check(limits.LISTED_ITEMS, listed)
    # Parquet stores a repeated text once, and each row may get a copy of it.
    head = table.head(HEAD_ROWS).collect()
    content.source.check(limits.VALUE_BYTES, int(head.estimated_size()) * rows // (len(head) or 1))
    return table


def _sheet_named(wanted: str, titles: list[str], file: str) -> str:
    known = {str(number): name for number, name in enumerate(titles, 1)}
    known |= {name.strip().lower(): name for name in titles}
    if wanted.strip().lower() not in known:
        raise BadInput(f"{file}: --sheet {wanted!r} is not one of {', '.join(map(repr, titles))}")
    return known[wanted.strip().lower()]


def _check_workbook(content: Content) -> None:
    """Refuse what would unpack to too much: a sheet is held as a whole rectangle."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(content.data))
        if not any(name.startswith("xl/") for name in archive.namelist()):
            raise BadInput(f"{content.name}: this is a zip archive; unpack it first")
        content.source.check(limits.BYTES, sum(one.file_size for one in archive.infolist()))
        for name in archive.namelist():
            if "sheets/" in name:
                content.source.check(limits.SHEET_CELLS, _sheet_cells(archive.read(name)))
    except BadInput:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError):
        raise content.source.damaged("workbook") from None


def _sheet_cells(sheet: bytes) -> int:
    """From the cells' own places, since a sheet need not state its size."""
    columns = {cell[1] for cell in _CELL_COLUMN.finditer(sheet)}
    last = max(columns, key=lambda letters: (len(letters), letters), default=b"")
    width = sum((letter - 64) * 26**at for at, letter in enumerate(reversed(last)))
    return width * max(map(int, _ROW_NUMBER.findall(sheet)), default=0)


def _as_text(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if isinstance(dtype, pl.List) and not dtype.inner.is_nested():
        return column.list.eval(
            _as_text(pl.element(), pl.Series(dtype=dtype.inner).dtype)
        ).list.join(LIST_SEPARATOR)
    if dtype.is_nested() or dtype == pl.Duration:
        return pl.when(column.is_null()).then(pl.lit(None, pl.String))
    if dtype.is_float() or dtype.is_decimal():  # one missing value makes a column of ids floats
        column = column.fill_nan(None) if dtype.is_float() else column
        whole = column.cast(pl.Int64, strict=False)
        return (
            pl.when(whole == column).then(whole.cast(pl.String)).otherwise(column.cast(pl.String))
        )
    return column.cast(pl.String)
