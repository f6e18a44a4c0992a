"""Frames as CSV that a spreadsheet opens without running any of it."""

import polars as pl

_LIST_SEPARATOR = "|"
# A spreadsheet skips leading blanks before it looks for a formula.
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"


def as_csv(frame: pl.DataFrame, *, header: bool = True) -> str:
    """Lists are joined by `|`, and text that would start a formula gets a leading apostrophe."""
    flat = frame.with_columns(pl.col(pl.List(pl.String)).list.join(_LIST_SEPARATOR))
    return flat.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'$1")).write_csv(
        include_header=header
    )
