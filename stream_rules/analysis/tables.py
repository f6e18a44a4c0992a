"""Frames and matrices as codes. pandas and scipy are never imported: their objects are given."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import polars as pl

from stream_rules.analysis.inputs import Coded, id_of
from stream_rules.analysis.lists import code_lists
from stream_rules.base.arrays import Array, offsets_of
from stream_rules.base.baskets import Baskets
from stream_rules.base.errors import BadInput
from stream_rules.base.jit import in_threads, kernel
from stream_rules.mining.table import group_by_item


def code_lines(keys: Sequence[pl.Series], items: pl.Series, kept: pl.Series | None) -> Coded:
    """Order lines: rows with the same `keys` are one basket. Only the rows `kept` are read."""
    for column in (*keys, items):
        _refuse_gaps(column, kept)
    if kept is not None and not kept.all():
        keys, items = [key.filter(kept) for key in keys], items.filter(kept)
    jobs: list[Any] = [lambda: _factorised(items), lambda: _grouped(keys)]
    (codes, values), (offsets, rows) = in_threads(lambda job: job(), jobs)
    return _coded(offsets, codes if rows is None else codes.take(rows), values, items.name)


def code_list_column(baskets: pl.Series) -> Coded:
    """A basket in each row."""
    baskets = baskets.arr.to_list() if baskets.dtype == pl.Array else baskets
    _refuse_gaps(baskets, None)
    sizes = baskets.list.len()
    items = baskets.filter(sizes > 0).explode()
    offsets = offsets_of(sizes.to_numpy())
    if len(gaps := _gaps(items).arg_true()):
        row = np.searchsorted(offsets, gaps[0], "right") - 1
        raise BadInput(f"the basket at index {row} has a missing item")
    return _coded(offsets, *_factorised(items), baskets.name)


def code_one_hot(columns: Sequence[pl.Series]) -> Coded:
    """A row per basket and a column per item, which holds true or a quantity above 0."""
    rows = [
        (column if column.dtype == pl.Boolean else is_positive(column)).arg_true().to_numpy()
        for column in columns
    ]
    owners = np.concatenate(rows).astype(np.int32)
    offsets, lines = group_by_item(owners, 1)
    offsets = np.pad(offsets, (0, len(columns[0]) + 1 - len(offsets)), "edge")
    items = np.repeat(np.arange(len(rows), dtype=np.int32), list(map(len, rows)))[lines]
    return _coded(offsets, items, _distinct([column.name for column in columns]), "")


def code_matrix(matrix: Any, ids: Sequence[Any] | None) -> Coded:
    """As `code_one_hot`, from numpy or scipy. Without `ids`, items are their column's number."""
    if matrix.ndim != 2:
        raise BadInput("a matrix has two dimensions: a row per basket and a column per item")
    height, width = matrix.shape
    if isinstance(matrix, np.ndarray):
        if ids is None and not ((matrix == 0) | (matrix == 1)).all():
            raise BadInput(
                "the array holds more than 0 and 1: give `array > 0` if those are quantities, "
                "or `array.tolist()` if they are items"
            )
        owners, items = np.nonzero(np.asarray(matrix) > 0)
        offsets = offsets_of(np.bincount(owners, minlength=height))
    else:
        ticks = matrix.tocsr(copy=True) > 0
        offsets, items = ticks.indptr.astype(np.int64), ticks.indices
    if ids is not None and len(ids) != width:
        raise BadInput(f"the matrix has {width:,} columns, but {len(ids):,} item_ids were given")
    values = list(range(width)) if ids is None else _distinct(ids)
    return _coded(offsets, items.astype(np.int32), values, "")


def from_pandas(column: Any) -> pl.Series:
    """Polars' own conversion needs pyarrow for anything but plain numbers."""
    name = str(column.name)
    if (
        hasattr(column.array, "__arrow_array__")
        and getattr(column.dtype, "storage", "") == "pyarrow"
    ):
        return pl.Series(name, column)
    values = column.to_numpy()
    if values.dtype != object:
        return pl.Series(name, values, nan_to_null=True)
    try:
        codes, distinct = column.factorize()
    except TypeError:  # lists
        lists = code_lists(column)
        return pl.Series(name, Baskets(lists.offsets, lists.items).to_lists(lists.ids))
    known = pl.Series(name, [*distinct.tolist(), None], strict=False)
    return known.gather(codes)


def holds_ticks(column: pl.Series) -> bool:
    return column.dtype.is_numeric() and all(
        bool(((part == 0) | (part == 1) | _gaps(part)).all()) for part in (column.head(100), column)
    )


def is_positive(quantities: pl.Series) -> pl.Series:
    return quantities.fill_nan(None) > 0 if quantities.dtype.is_float() else quantities > 0


def _coded(offsets: Array, items: Array, values: list[Any], column: str) -> Coded:
    try:
        return Coded.of_values(offsets, items, values)
    except BadInput as error:
        raise BadInput(f"in the column {column!r}, {error}" if column else str(error)) from None


def _distinct(values: Sequence[Any]) -> list[Any]:
    ids = list(map(id_of, values))
    if len(set(ids)) < len(ids):
        raise BadInput(f"two columns are both the item {pl.Series(ids).mode()[0]!r}")
    return ids


def _gaps(column: pl.Series) -> pl.Series:
    return (column.fill_nan(None) if column.dtype.is_float() else column).is_null()


def _refuse_gaps(column: pl.Series, kept: pl.Series | None) -> None:
    if column.null_count() or column.dtype.is_float():
        gaps = (_gaps(column) if kept is None else _gaps(column) & kept).arg_true()
        if len(gaps):
            raise BadInput(
                f"the column {column.name!r} has no value at index {gaps[0]}: "
                f"drop the {len(gaps):,} such rows first"
            )


def _factorised(column: pl.Series) -> tuple[Array, list[Any]]:
    """A new array of codes, and the distinct values that they stand for."""
    codes, values = _numbered(column)
    return codes, values.to_list()


def _numbered(column: pl.Series) -> tuple[Array, pl.Series]:
    if column.dtype.is_nested() or column.dtype == pl.Object:
        raise BadInput(f"the column {column.name!r} holds {column.dtype}, not text or numbers")
    if not len(column):
        return np.empty(0, np.int32), column
    if column.dtype == pl.String:
        column = column.cast(pl.Categorical(pl.Categories.random()))  # our own: codes start at 0
    if column.dtype.is_integer() or column.dtype in (pl.Categorical, pl.Enum):
        physical = column.to_physical()
        low, high = cast(int, physical.min()), cast(int, physical.max())
        if low >= 0 and high < min(4 * len(column) + 4096, 2**31 - 1):  # a table beats hashing
            codes = physical.cast(pl.Int32).to_numpy(writable=True)
            code_of = np.full(high + 1, -1, np.int32)
            firsts = np.empty(min(high + 1, len(codes)), np.uint32)
            found = _renumber.sized(len(codes))(codes, code_of, firsts)
            return codes, column[pl.Series(firsts[:found])]
    values = column.unique(maintain_order=True)
    codes = column.replace_strict(values, pl.int_range(len(values), dtype=pl.Int32, eager=True))
    return codes.to_numpy().astype(np.int32), values


@kernel
def _renumber(codes: Array, code_of: Array, firsts: Array) -> int:
    """Number the distinct codes from 0, note the first row of each, and return how many."""
    found = 0
    for row in range(len(codes)):
        old = np.uint64(codes[row])
        if code_of[old] < 0:
            code_of[old], firsts[found] = found, row
            found += 1
        codes[row] = code_of[old]
    return found


def _grouped(keys: Sequence[pl.Series]) -> tuple[Array, Array | None]:
    """Each basket's offset, and the order of rows that brings its lines together, if one must."""
    rows = len(keys[0])
    if not rows:
        return np.zeros(1, np.int64), None
    opens = np.zeros(rows, np.bool_)
    opens[0] = True
    for key in keys:
        opens[1:] |= (key[1:] != key[:-1]).to_numpy()
    starts = np.flatnonzero(opens)
    firsts = pl.DataFrame({str(at): key.gather(starts) for at, key in enumerate(keys)})
    if len(keys) == 1:
        owners, distinct = _numbered(firsts.to_series())
        total = len(distinct)
    else:
        owners = firsts.select(pl.struct(pl.all()).rank("dense") - 1).to_numpy()[:, 0]
        total = int(owners.max()) + 1
    offsets = np.append(starts, rows)
    if total == len(starts):
        return offsets, None
    return group_by_item(np.repeat(owners.astype(np.int32), np.diff(offsets)), 1)
