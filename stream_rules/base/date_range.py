"""The options `since` and `until`, for any question that can be asked of a range of dates."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from stream_rules.base.errors import BadInput
from stream_rules.base.queries import described
from stream_rules.base.times import DAY, FOREVER, NEVER, are_untimed, parse_time

if TYPE_CHECKING:
    from stream_rules.base.baskets import DatedBaskets

_DATE_ALONE = re.compile(r"\d{4}-?(\d\d-?\d\d|W\d\d(-?\d)?)")  # as ISO 8601 allows


@dataclass(frozen=True, kw_only=True)
class DateRange:
    since: Annotated[
        str | None, described("Only orders from this date or time on, such as 2026-03-01.", "DATE")
    ] = None
    until: Annotated[
        str | None, described("Only orders up to this date or time, inclusive.", "DATE")
    ] = None

    def __post_init__(self) -> None:
        first, last = self.bounds
        if first > last:
            raise BadInput(f"the range ends ({self.until}) before it begins ({self.since})")

    @property
    def has_dates(self) -> bool:
        return bool(self.since or self.until)

    @property
    def bounds(self) -> tuple[int, int]:
        """The first and the last time inside."""
        first = parse_time(str(self.since)) if self.since else NEVER
        return first, end_of(str(self.until)) if self.until else FOREVER

    def within(self, dated: "DatedBaskets") -> "DatedBaskets":
        if not self.has_dates:
            return dated
        if are_untimed(dated.times):
            raise BadInput("a range of dates needs times, and these baskets all have the same one")
        first, last = self.bounds
        return dated.take(slice(*dated.times.searchsorted([first, last + 1])))


def end_of(text: str) -> int:
    """A time as it is, and for a date alone the last moment of that day."""
    return parse_time(text) + (DAY - 1 if _DATE_ALONE.fullmatch(text) else 0)
