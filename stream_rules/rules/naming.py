"""Items' names for frames of rules or itemsets."""

from collections.abc import Callable

import polars as pl

NameOf = Callable[[str], str | None]

_ID_LISTS = pl.selectors.by_name("items", "antecedent", "consequent", require_all=False)


def names_in(frame: pl.DataFrame, name_of: NameOf) -> dict[str, str]:
    """The known names of the frame's items, by id."""
    ids = pl.concat([side.explode() for side in frame.select(_ID_LISTS)]).drop_nulls().unique()
    return {item: name for item in ids if (name := name_of(item))}


def with_names(frame: pl.DataFrame, name_of: NameOf) -> pl.DataFrame:
    """With a column of names for each column of ids. An item with no name keeps its id."""
    names = names_in(frame, name_of)
    named = pl.element().replace(names) if names else pl.element()
    return frame.with_columns(_ID_LISTS.list.eval(named).name.suffix("_names"))
