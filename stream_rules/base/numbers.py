"""Numbers as people write them."""

import numpy as np
import polars as pl

from stream_rules.base.arrays import Array

_GROUPED_BY_COMMAS = r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$"
_GROUPED_BY_POINTS = r"^[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$"


def parse_numbers(texts: pl.Series) -> Array:
    """The values of one column, with NaN for what is no number.

    A comma is the decimal mark if some value can be read no other way, as in `1,5`.
    """
    texts = (
        texts.str.normalize("NFKC")
        .str.replace_all(r"[\s'\u2019](\d{3})", "${1}")
        .str.replace(r"^\((.+)\)$|^(.+)-$|^\u2212(.+)$", "-${1}${2}${3}")
        .str.strip_prefix("'")
    )
    by_commas = texts.str.contains(_GROUPED_BY_COMMAS)
    text = pl.first()
    if (texts.str.contains(r"^[-+]?[\d.]*,\d+$") & ~by_commas).any():
        ungrouped = text.str.replace_all(".", "", literal=True)
        plain = pl.when(text.str.contains(_GROUPED_BY_POINTS)).then(ungrouped).otherwise(text)
        plain = plain.str.replace(",", ".", literal=True)
    else:
        plain = pl.when(by_commas).then(text.str.replace_all(",", "")).otherwise(text)
    numbers = texts.to_frame().select(plain.cast(pl.Float64, strict=False)).to_series().to_numpy()
    return np.where(np.isfinite(numbers), numbers, np.nan)
