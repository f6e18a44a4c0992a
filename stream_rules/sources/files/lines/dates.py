"""Times as exports spell them. A time with no offset is taken as UTC."""

import re
from collections.abc import Callable

import polars as pl

from stream_rules.base.arrays import Array
from stream_rules.base.errors import BadInput
from stream_rules.base.times import DAY, HOUR, MINUTE, NEVER, SECOND, parse_time
from stream_rules.events.times import EARLIEST, EXCEL_DAY_OF_1970
from stream_rules.sources.files.options import DateOrder

# Excel puts a time of day on its day zero.
CLOCK = r"^(?:1899-12-3[01] )?(\d{1,2}:\d\d.*)$"

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = "(?:" + "|".join(_MONTHS) + ")[a-z]*"
_SPELLING = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+)?"
    rf"(?P<a>[0-9]{{1,4}}|{_MONTH})(?:st|nd|rd|th)?(?P<mark>[-/., ]+)"
    rf"(?P<b>[0-9]{{1,2}}|{_MONTH})(?:st|nd|rd|th)?[-/., ]+(?P<c>[0-9]{{1,4}})\.?"
    r"(?:(?:[t, _]+| at | - )(?P<hour>[0-9]{1,2})(?:[:.h](?P<minute>[0-9]{2}))?"
    r"(?:[:.](?P<second>[0-9]{2}(?:[.,][0-9]+)?))? ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<hours>[01]?[0-9]):?(?P<minutes>[0-5][0-9])?"
    r"(?: \([^()]*\))?)?)?$"  # JavaScript names the zone after its offset
)
_ISO_FORMATS = ("%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%dT%H:%M:%S%.f")
_COMPACT = r"^((?:19|20)\d\d)(\d\d)(\d\d)(?:[t ]?(\d\d):?(\d\d):?(\d\d)z?)?$"
_ZONES = {  # only names that mean one offset: CST, IST and BST do not
    f" {zone}": f" {hours:+03}"
    for hours, zones in {-8: "pst", -7: "pdt mst", -6: "mdt", -5: "est", -4: "edt"}.items()
    for zone in zones.split()
} | {" cet": " +01", " cest": " +02", " jst": " +09"}
_LATEST = parse_time("9999-01-01")


def looks_like_date(text: str) -> bool:
    """For judging a layout. Codes such as `10-20-30` do not pass, nor do bare numbers."""
    match = re.match(_SPELLING, text.lower())
    return bool(match and (match["minute"] or re.search(r"\b(19|20)\d\d\b", text)))


def day_of(time: pl.Expr) -> pl.Expr:
    """A time's text without its time of day. Epoch numbers become days since 1970."""
    text = time.str.strip_chars()
    date = text.str.replace(r"(?i)(?:[t, _]+| at | - )\d{1,2}[:h]\d\d.*$", "")
    date = date.str.replace(r"^((?:19|20)\d{6})[Tt ]?\d{6}[Zz]?$", "${1}")
    return pl.coalesce((_from_number(date) // DAY).cast(pl.String), date)


def parse_times(texts: pl.Series, order: DateOrder | None, place: Callable[[int], str]) -> Array:
    """Microseconds, with NEVER for what is no time. `place` says where a text stands."""
    text = pl.col("text")
    table = texts.alias("text").to_frame().with_row_index()
    times = pl.repeat(None, len(texts), dtype=pl.Int64, eager=True)
    table = table.filter(text != "")
    # Each way of reading gets only what the quicker ones before it have left.
    for reading in (_from_number(text), *(_from_iso(text, form) for form in _ISO_FORMATS)):
        table = table.with_columns(time=reading)
        times.scatter(table["index"], table["time"])
        table = table.filter(pl.col("time").is_null())
    if len(table):
        parts = _parts(table)
        is_day_first = _is_day_first(parts, order, place)
        times.scatter(table["index"], parts.select(_from_parts(is_day_first)).to_series())
    is_time = times.is_between(EARLIEST, _LATEST) & (times.abs() >= DAY)  # 1970-01-01: "unknown"
    return times.set(~is_time, None).fill_null(NEVER).to_numpy()


def _from_number(text: pl.Expr) -> pl.Expr:
    """Seconds, ms, µs or ns since 1970, or Excel's days since 1900."""
    number = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    time = (
        pl.when(number.is_between(20_000, 80_000))
        .then(((number - EXCEL_DAY_OF_1970) * (DAY // SECOND)).round() * SECOND)
        .when(number.is_between(1e8, 1e11))
        .then(number * SECOND)
        .when(number.is_between(1e11, 1e13))  # 14 digits are a date and time with no marks
        .then(number * 1000)
        .when(number.is_between(1e14, 1e17))
        .then(number)
        .when(number > 1e17)
        .then(number / 1000)
    )
    return time.round().cast(pl.Int64, strict=False)


def _from_iso(text: pl.Expr, form: str) -> pl.Expr:
    # "%Y" would also take the 13 of 13-03-26.
    dated = pl.when(text.str.slice(4, 1) == "-").then(text)
    return dated.str.to_datetime(form, time_unit="us", strict=False, cache=False).dt.epoch("us")


def _parts(table: pl.DataFrame) -> pl.DataFrame:
    plain = (
        pl.col("text")
        .str.normalize("NFKC")
        .str.to_lowercase()
        .str.replace_all(r"\s+", " ")
        .str.replace(_COMPACT, "${1}-${2}-${3} ${4}:${5}:${6}")
        .str.strip_suffix(" ::")
        .str.replace_many(_ZONES)
    )
    parts = table.select("index", "text", plain.str.extract_groups(_SPELLING).struct.unnest())
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    numbers = ["a", "b", "c", "hour", "minute", "hours", "minutes"]
    months = {month: number for number, month in enumerate(_MONTHS, 1)}
    return parts.with_columns(
        pl.col(numbers).cast(pl.Int64, strict=False),
        pl.col("second").str.replace(",", ".", literal=True).cast(pl.Float64),
        named=pl.coalesce(
            part.str.slice(0, 3).replace_strict(months, default=None, return_dtype=pl.Int64)
            for part in (a, b)
        ),
        year_first=a.str.contains(r"^\d{4}$"),
        has_year=a.str.contains(r"^\d{4}$") | c.str.len_bytes().is_in([2, 4]),
    )


def _is_day_first(
    parts: pl.DataFrame, order: DateOrder | None, place: Callable[[int], str]
) -> bool:
    a, b = pl.col("a"), pl.col("b")
    unsure = parts.filter(~pl.col("year_first"), a != b, a.is_between(1, 31), b.is_between(1, 31))
    day_first, month_first = unsure.filter(a > 12, b <= 12), unsure.filter(b > 12, a <= 12)

    def example(dates: pl.DataFrame) -> str:
        index, text = dates.sort("text").row(0)[:2]
        return f"{place(index)}: {text!r}"

    advice = "give --date-order day-first or --date-order month-first"
    if order:
        fitting, others = (day_first, month_first)[:: 1 if order == "day-first" else -1]
        if len(others) and not len(fitting):
            raise BadInput(f"{example(others)} cannot be {order}; check --date-order")
        return order == "day-first"
    if len(day_first) and len(month_first):
        raise BadInput(
            f"{example(day_first)} has the day first, but {example(month_first)} has the month "
            f"first; read such files apart, or {advice} to reject the other kind"
        )
    # Only those who put the day first write dates with points.
    either = unsure.filter(a <= 12, b <= 12, ~pl.col("mark").str.starts_with("."))
    if len(either) and not len(day_first) and not len(month_first):
        raise BadInput(f"{example(either)} may have the day or the month first; {advice}")
    return not len(month_first)


def _from_parts(is_day_first: bool) -> pl.Expr:
    a, b, c, named, year_first = map(pl.col, ("a", "b", "c", "named", "year_first"))
    century = pl.when(c >= 100).then(0).when(c < 70).then(2000).otherwise(1900)
    year = pl.when(year_first).then(a).when("has_year").then(c + century)
    month = pl.coalesce(named, pl.when(year_first | is_day_first).then(b).otherwise(a))
    day = (
        pl.when(year_first)
        .then(c)
        .when(named.is_not_null())
        .then(pl.coalesce(a, b))
        .otherwise(a if is_day_first else b)
    )
    date = pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False)
    hour, minute, second = (pl.col(part).fill_null(0) for part in ("hour", "minute", "second"))
    half = pl.col("half")
    is_on_clock = (hour <= pl.when(half.is_null()).then(24).otherwise(12)) & (minute < 60)
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    offset = pl.col("hours").fill_null(0) * HOUR + pl.col("minutes").fill_null(0) * MINUTE
    return pl.when(is_on_clock & (second < 61)).then(
        date.dt.epoch("us")
        + hour * HOUR
        + minute * MINUTE
        + (second * SECOND).round().cast(pl.Int64)
        - pl.when(pl.col("sign") == "-").then(-offset).otherwise(offset)
    )
