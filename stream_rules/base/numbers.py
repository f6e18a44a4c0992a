"""Numbers as people write them."""

import numpy as np
import polars as pl

from stream_rules.base.arrays import Array

_AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"  # a thousand or so, or three decimals
# Any other number shows which decimal mark its writer uses. India groups digits in twos.
_WITH_POINT = r"^[-+]?(\d*\.\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?)$"
_WITH_COMMA = r"^[-+]?(\d*,\d+|[1-9]\d{0,2}(\.\d{3})+(,\d*)?)$"
# A code that touches a whole number, as in AIA0, may be any text.
_MARK = r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|(?i:rp|rs|rm|kr|fr|zł|kč|ft|lei|tl)\.?|円|元|원"
_MARK += r"|(?:руб|грн|лв)\.?"  # noqa: RUF001
_BEFORE = rf"^([-(\u2212]?)(?:(?:{_MARK})\s*|[A-Z]{{3}}\s+|[A-Z]{{3}}(\d+[.,]))"
_AFTER = rf"(?:[.,]-)?\s*(?:{_MARK})$|\s*(?:%|[.,]-)$|(?:\s+|([.,]\d+))[A-Z]{{3}}$"
_NO_DECIMALS = "(?i)CLP|COP|HUF|IDR|ISK|JPY|KRW|PYG|VND"
_THREE_DECIMALS = "(?i)BHD|JOD|KWD|LYD|OMR|TND"


def parse_money(*columns: pl.Series, currencies: pl.Series | None = None) -> Array:
    """The columns end to end, with a currency's sign or code, or a percent sign, passed over.

    As `parse_numbers`, but where no value shows the decimal mark, `12.990` is judged by its
    currency, and by how its column is written.
    """
    texts = pl.concat(columns)
    if (numbers := _as_they_are(texts)) is not None:
        return numbers
    bare = texts.str.replace(_BEFORE, "${1}${2}").str.replace(_AFTER, "${1}")
    marks = texts.filter((bare != texts) & ~texts.str.ends_with("%"))
    codes = pl.concat([marks, marks.clear() if currencies is None else currencies])
    bare = _without_spaces(bare)
    if codes.str.contains(_THREE_DECIMALS).any():
        return _numbers(bare, ".,")
    are_whole = (
        marks.str.contains(r"\.\d{3}").any()
        or codes.str.contains(_NO_DECIMALS).any()
        or any(map(_groups_by_points, columns))
    )
    return _numbers(bare, "" if are_whole else ".")


def parse_numbers(texts: pl.Series) -> Array:
    """The values of one column, with NaN for what is no number.

    A value such as `1,250` has the decimal mark that others show, as `1,5` does, or else a point.
    """
    numbers = _as_they_are(texts)
    return _numbers(_without_spaces(texts), ".") if numbers is None else numbers


def _as_they_are(texts: pl.Series) -> Array | None:
    """Most columns hold only plain numbers, and are spared the patterns."""
    numbers = texts.cast(pl.Float64, strict=False)
    is_odd = (numbers.is_null() & (texts != "")) | (texts.str.slice(-4, 1) == ".")
    return None if is_odd.any() else _finite(numbers)


def _without_spaces(texts: pl.Series) -> pl.Series:
    """And with a plain minus, however the sign was written."""
    return (
        texts.str.normalize("NFKC")
        .str.replace_all(r"[\s'\u2019](\d{3})", "${1}")
        .str.replace(r"^\((.+)\)$|^(.+)-$|^\u2212(.+)$", "-${1}${2}${3}")
        .str.strip_prefix("'")
    )


def _groups_by_points(column: pl.Series) -> bool:
    """Whoever writes three decimals in `12.990` would not leave them out of `990`."""
    return bool(
        column.str.contains(r"^[1-9]\d{0,2}\.\d\d0$").any()
        and column.str.contains(r"^[1-9]\d{0,2}$").any()
        and not column.str.contains(r"^\d{4}").any()
    )


def _numbers(texts: pl.Series, usual_marks: str) -> Array:
    """`usual_marks` are those that stand before three decimals, unless other values say not."""
    is_ambiguous = texts.str.contains(_AMBIGUOUS)
    with_point = texts.str.contains(_WITH_POINT) & ~is_ambiguous
    with_comma = texts.str.contains(_WITH_COMMA) & ~is_ambiguous
    shown = "." * with_point.any() + "," * with_comma.any()
    marks = {"": usual_marks, ".,": ""}.get(shown, shown)
    has_point = texts.str.contains(".", literal=True)
    with_point |= is_ambiguous & ~has_point & ("," not in marks)
    with_comma |= is_ambiguous & ((has_point & ("." not in marks)) | (~has_point & ("," in marks)))
    text = pl.first()
    plain = (
        pl.when(with_comma)
        .then(text.str.replace_many({".": "", ",": "."}))
        .when(with_point)
        .then(text.str.replace_all(",", "", literal=True))
        .otherwise(text)
    )
    return _finite(texts.to_frame().select(plain.cast(pl.Float64, strict=False)).to_series())


def _finite(numbers: pl.Series) -> Array:
    values = numbers.to_numpy()
    return np.where(np.isfinite(values), values, np.nan)
