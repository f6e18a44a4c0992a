"""Times and durations, as whole microseconds since 1970 in UTC."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

from stream_rules.base.errors import BadInput

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
NEVER = -(2**62)  # before every time, with room to subtract a duration
FOREVER = 2**62

_UNITS = {"w": WEEK, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EPOCH_TEXT = re.compile(r"[0-9]{10}([0-9]{3}){0,2}")  # seconds, ms or µs; a date has 8 digits
_MICROSECOND = timedelta(microseconds=1)
_EARLIEST = (datetime(1, 1, 2, tzinfo=UTC) - _EPOCH) // _MICROSECOND
_LATEST = (datetime(9999, 12, 31, tzinfo=UTC) - _EPOCH) // _MICROSECOND
_LONGEST = 1000 * 365 * DAY
_LEAST_MEAN_GAP = 100  # no shop sells 10,000 baskets a second throughout its history


def are_untimed(times: Any) -> bool:
    """Whether baskets' ascending times are just those of an import, and tell only their order."""
    return len(times) > 1 and bool(times[-1] - times[0] < _LEAST_MEAN_GAP * len(times))


def epoch_unit(number: float) -> int:
    """Microseconds per unit of an epoch number: its size tells seconds, ms and µs apart."""
    return SECOND if abs(number) < 1e11 else 1000 if abs(number) < 1e14 else 1


def parse_time(value: str | float) -> int:
    """An ISO 8601 time (UTC unless it says otherwise) or an epoch number."""
    try:
        if isinstance(value, str) and not _EPOCH_TEXT.fullmatch(value):
            moment = datetime.fromisoformat(value)
            aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
            time = (aware - _EPOCH) // _MICROSECOND
        else:
            number = int(value) if isinstance(value, str) else value
            time = round(number * epoch_unit(number))
    except (ValueError, OverflowError):
        time = NEVER
    if not _EARLIEST <= time <= _LATEST:
        raise BadInput(
            f"{str(value)[:40]!r} is not a time: use ISO 8601, such as 2026-03-01T10:00:00Z, "
            "or seconds since 1970"
        )
    return time


def format_time(time: int) -> str:
    return (_EPOCH + int(time) * _MICROSECOND).isoformat().replace("+00:00", "Z")


def parse_duration(text: str) -> int:
    """A duration such as `90d`, `12h`, `1.5s` or `30 days`."""
    units = "[wdhms]|(?:week|day|hour|minute|min|second|sec)s?"
    match = re.fullmatch(rf"(\d{{1,12}}(?:\.\d{{1,6}})?) ?({units})", text.strip().lower())
    duration = round(float(match[1]) * _UNITS[match[2][0]]) if match else 0
    if not 0 < duration <= _LONGEST:
        raise BadInput(
            f"{text!r} is not a duration: use a number above 0 and one of the units "
            "s, m (minutes), h, d or w, such as 90d"
        )
    return duration


def format_duration(duration: int) -> str:
    for name, unit in _UNITS.items():
        if name != "w" and duration % unit == 0:
            return f"{duration // unit}{name}"
    return f"{duration / SECOND:f}".rstrip("0") + "s"
