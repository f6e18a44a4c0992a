"""What Python's callers have at hand, as events: dicts, lists, frames, matrices or files."""

import io
import os
import re
import reprlib
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from stream_rules.base.arrays import owners_of
from stream_rules.base.errors import BadInput
from stream_rules.base.plain import as_builtin
from stream_rules.base.times import NEVER
from stream_rules.events.batch import Parsed
from stream_rules.events.intake import Intake
from stream_rules.events.model import EventType
from stream_rules.sources.files.options import ReadOptions

if TYPE_CHECKING:
    import polars as pl

    from stream_rules.sources.files.formats.content import File
    from stream_rules.sources.files.reader import Reading

READ_OPTIONS = [field.name for field in fields(ReadOptions)]
_OPTION = re.compile(r"(?<![\w-])--([a-z][a-z-]+)( (?=NAME|'))?")
_PLAIN = ReadOptions()
_SAMPLE_LINES = 50_000


def parse(
    given: Any, options: ReadOptions, item_ids: Sequence[Any] | None, now: int
) -> "tuple[Parsed, Reading | None]":
    """The events, and for frames and files how they were read."""
    if is_matrix(given) and (item_ids is not None or not _holds_items(given)):
        given = _ticked_items(given, item_ids)
    elif item_ids is not None:
        raise BadInput("item_ids names the columns of a numpy or scipy matrix, and this is neither")
    elif files := files_in(given, options):
        reading = read(files, options, now)
        what = "the frame" if is_frame(given) else "1 file"
        return reading.parsed, replace(reading, summary=reading.summary.replace("1 file", what, 1))
    if isinstance(given, bytes) or not isinstance(given, Iterable):
        raise BadInput(
            f"{reprlib.repr(given)} is not a list of events or of baskets, a frame, a matrix "
            "or a path"
        )
    if options != _PLAIN:
        raise BadInput("options for reading need columns: give a frame or a file")
    intake = Intake(now)
    intake.add_objects([given] if isinstance(given, Mapping) else given, "python")
    return intake.finish(), None


def read_options_of(options: ReadOptions | None, keywords: Mapping[str, Any]) -> ReadOptions:
    """`options`, with the fields that `keywords` give in any of Python's usual forms."""
    given = {}
    for name, value in keywords.items():
        if name not in READ_OPTIONS:
            raise BadInput(f"{name!r} is not an option: those for reading are {_usual_options()}")
        if value is None or (isinstance(value, tuple) and not value):
            continue
        if name == "filter":
            value = _filter_texts(value)
        elif name in ("basket_column", "cancel_status"):
            value = tuple(map(str, [value] if isinstance(value, str | int) else value))
        elif name in ("since", "until") or name.endswith("_column"):
            value = str(value)
        given[name] = value
    return replace(options or _PLAIN, **given) if given else options or _PLAIN


def is_frame(given: object) -> bool:
    return hasattr(type(given), "columns")  # of the type, as a lazy frame would work its own out


def is_matrix(given: object) -> bool:
    is_numbers = isinstance(given, np.ndarray) and given.dtype.kind in "biuf"
    return is_numbers or hasattr(given, "tocsr")


def paths_in(given: object) -> list[str] | None:
    """A path, or a list of paths. A list of texts is one only if they are all files."""
    if isinstance(given, str | os.PathLike):
        return [os.fspath(given)]
    if isinstance(given, list | tuple) and given and all(map(_is_path, given)):
        return list(map(os.fspath, given))
    return None


def files_in(given: Any, options: ReadOptions) -> "Sequence[str | File] | None":
    if (frame := as_frame(given)) is not None:
        return [frame_file(frame if options.item_column else _with_lists_named(frame))]
    if isinstance(given, str) and not (os.path.exists(given) or "://" in given or options.query):
        raise BadInput(
            f"there is no file {reprlib.repr(given)}: give a list of events or of baskets, "
            "a frame or a path"
        )
    return paths_in(given)


def as_frame(given: Any) -> "pl.DataFrame | None":
    """None for what is no frame. A pandas index that has a name counts as a column."""
    if not is_frame(given):
        return None
    import polars as pl

    if isinstance(given, pl.DataFrame | pl.LazyFrame):
        return given.lazy().collect()
    if not hasattr(given, "iloc"):
        raise BadInput(f"a frame is one of pandas or polars, not a {type(given).__name__}")
    if named := [name for name in given.index.names if name and name not in given.columns]:
        given = given.reset_index(named)
    if repeated := given.columns[given.columns.duplicated()].tolist():
        raise BadInput(f"the frame has two columns named {repeated[0]!r}")
    return pl.DataFrame([_from_pandas(given.iloc[:, at]) for at in range(given.shape[1])])


def as_parquet(frame: "pl.DataFrame") -> bytes:
    import polars as pl

    frame = frame.with_columns(  # such as a database driver's UUIDs
        pl.Series(column.name, [None if one is None else str(one) for one in column], pl.String)
        for column in frame.select(pl.col(pl.Object))
    )
    data = io.BytesIO()
    frame.write_parquet(data, compression="uncompressed")
    return data.getvalue()


def sample_of_orders(reading: "Reading") -> bytes | None:
    """An even sample of the orders that have ids of their own, as order lines in Parquet."""
    import polars as pl

    from stream_rules.sources.files.overlap.copies import MADE_UP_ID
    from stream_rules.sources.files.overlap.orders import ids_of

    batch, origins = reading.parsed.batch, reading.origins
    has_id = origins.is_numbered & ~ids_of(batch).str.contains(MADE_UP_ID).to_numpy()
    rows = np.flatnonzero(has_id & (batch.types == EventType.ORDER) & (batch.sizes > 0))
    if not len(rows := rows[:: 1 + len(batch.items) // _SAMPLE_LINES]):
        return None
    orders = batch.take(rows)
    owners = owners_of(orders.sizes)
    lines = {"order": ids_of(orders)[owners], "item": pl.Series(orders.item_ids)[orders.items]}
    if (origins.times[rows] != NEVER).all():
        lines["time"] = pl.Series(orders.times[owners]).cast(pl.Datetime("us"))
    return as_parquet(pl.DataFrame(lines))


def frame_file(frame: "pl.DataFrame") -> "File":
    """A frame is read as the same table in a file would be."""
    from stream_rules.sources.files.formats.content import Fetched
    from stream_rules.sources.files.formats.limits import InMemory

    return Fetched.of("the frame", Path("/frame.parquet"), as_parquet(frame), 0, InMemory)


def read(files: "Sequence[str | File]", options: ReadOptions, now: int) -> "Reading":
    """As `read_files`, with its advice in Python's keywords."""
    from stream_rules.sources.files.reader import read_files

    with advising_keywords():
        return read_files(files, options, now)


@contextmanager
def advising_keywords() -> Iterator[None]:
    """Puts Python's keywords for the command line's options in a refusal."""
    try:
        yield
    except BadInput as error:
        raise BadInput(_OPTION.sub(_as_keyword, str(error))) from None


def warn_of_rejected(parsed: Parsed, stacklevel: int) -> None:
    """For a function whose result has no place for them."""
    for first in parsed.rejected[:1]:
        warnings.warn(
            f"{len(parsed.rejected):,} bad lines or events were left out; the first is at "
            f"{first.source}, line {first.position}: {first.reason}",
            stacklevel=stacklevel,
        )


def _as_keyword(option: re.Match[str]) -> str:
    name = option[1].replace("-", "_")
    if name not in READ_OPTIONS:
        return option[0]
    return f"{name}=True" if isinstance(getattr(_PLAIN, name), bool) else f"{name}="


def _usual_options() -> str:
    return ", ".join(name for name in READ_OPTIONS if name not in ("needs_time", "segment_column"))


def _is_path(value: object) -> bool:
    return isinstance(value, os.PathLike) or (isinstance(value, str) and os.path.isfile(value))


def _from_pandas(column: Any) -> "pl.Series":
    import polars as pl

    from stream_rules.analysis.tables import from_pandas

    try:
        return from_pandas(column)
    except BadInput:  # its cells are no lists of items, but may be records or lists of lines
        cells = column.where(column.notna(), None).tolist()
        return pl.Series(str(column.name), as_builtin(cells), strict=False)


def _with_lists_named(frame: "pl.DataFrame") -> "pl.DataFrame":
    """Grouping gives a column of lists, alone or after the baskets' ids, under any name."""
    import polars as pl

    if not 0 < frame.width <= 2 or frame.dtypes[-1] not in (pl.List, pl.Array):
        return frame
    *ids, items = frame.get_columns()
    if items.explode().dtype.is_nested():  # order lines, which the reader knows by their name
        return frame
    items = items.arr.to_list() if items.dtype == pl.Array else items
    return pl.DataFrame([*ids, items.alias("items")])


def _holds_items(matrix: Any) -> bool:
    """An array of more than 0 and 1 has a basket of numbered items in each row."""
    return isinstance(matrix, np.ndarray) and not ((matrix == 0) | (matrix == 1)).all()


def _ticked_items(matrix: Any, item_ids: Sequence[Any] | None) -> list[list[str]]:
    from stream_rules.analysis.tables import code_matrix
    from stream_rules.base.baskets import Baskets

    coded = code_matrix(matrix, item_ids)
    return list(filter(None, Baskets(coded.offsets, coded.items).to_lists(coded.ids)))


def _filter_texts(wanted: str | Sequence[str] | Mapping[str, Any]) -> tuple[str, ...]:
    if not isinstance(wanted, Mapping):
        return (wanted,) if isinstance(wanted, str) else tuple(map(str, wanted))
    texts = []
    for column, values in wanted.items():
        is_one = isinstance(values, str) or not isinstance(values, Iterable)
        if not (values := [values] if is_one else list(values)):
            raise BadInput(f"the filter gives no value for {column!r}")
        texts += [f"{column}={'' if value is None else value}" for value in values]
    return tuple(texts)
