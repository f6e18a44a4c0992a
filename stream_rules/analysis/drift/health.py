"""Whether events have stopped, and whether rejects have jumped. The clock is an argument."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from stream_rules.analysis.drift.model import Alert
from stream_rules.base.arrays import Array
from stream_rules.base.times import DAY, HOUR, MINUTE, WEEK, format_time

MIN_SILENCE = 15 * MINUTE
MIN_MISSED = 20  # baskets
_LIVE_MINUTES = 3  # different ones with a basket, in the last hour
_CYCLES = 5
_LONG_WEEKEND = 3 * DAY

MIN_REJECTS = 10
_STRETCH, _STRETCH_EVENTS = 15 * MINUTE, 20
_CALM_STRETCHES = 2
_ASSUMED_SHARE = 0.06  # until the shop's own is known


class SilenceState(Struct, frozen=True):
    since: int | None = None  # the last basket's time, while the alert is raised


class RejectsState(Struct, frozen=True):
    """The running totals when the current stretch began, and the usual share of rejects."""

    began: int
    accepted: int
    rejected: int
    usual: float | None = None
    raised: bool = False
    calm: int = 0


def is_live(times: Array, now: int) -> bool:
    """Whether baskets come as they are bought. One order, or one burst, may be a trial."""
    first, last = np.searchsorted(times, [now - HOUR, now], side="right")
    minutes = np.unique(times[first:last] // MINUTE)
    return len(minutes) >= _LIVE_MINUTES and bool(times[last - 1] > now - MIN_SILENCE)


def check_silence(
    state: SilenceState | None, times: Array, now: int
) -> tuple[SilenceState, list[Alert]]:
    """Alert when no basket has come in hours that usually bring many."""
    state, stamp = state or SilenceState(), format_time(now)
    times = times[: np.searchsorted(times, now, side="right")]
    if not len(times):
        return state, []
    last = int(times[-1])
    if state.since is not None:
        if last <= state.since:
            return state, []
        sentence = f"Baskets are arriving again, after none since {format_time(state.since)}."
        return SilenceState(), [Alert("silence", "silence", "cleared", stamp, sentence)]
    if now - last < MIN_SILENCE or (missed := _usual_baskets(times, now)) < MIN_MISSED:
        return state, []
    sentence = (
        f"No basket has arrived since {format_time(last)}. "
        f"Such a stretch usually has {missed:,} or more."
    )
    return SilenceState(last), [Alert("silence", "silence", "raised", stamp, sentence)]


def _usual_baskets(times: Array, now: int) -> int:
    """A low estimate of the baskets since the last one, from the same hours of earlier weeks."""
    last, history = int(times[-1]), int(times[-1] - times[0])
    silence = now - last
    if history >= WEEK + HOUR:
        cycle = WEEK
    elif history >= DAY + HOUR and np.diff(times).max() < HOUR:
        cycle = DAY  # a shop that never closes
    else:  # too new to know its closing days
        return len(times) if silence > _LONG_WEEKEND else 0
    # An hour either way allows for clock changes, and for opening a little late.
    backs = np.arange(1, min((history - HOUR) // cycle, _CYCLES) + 1)[:, None] * cycle
    shifts = [(-HOUR, -HOUR), (0, 0), (HOUR, HOUR)] + [(HOUR, -HOUR)] * (silence > 4 * HOUR)
    start_shifts, end_shifts = np.array(shifts).T
    counts = np.searchsorted(times, now - backs + end_shifts, side="right")
    counts -= np.searchsorted(times, last - backs + start_shifts, side="right")
    return int(np.sort(counts.min(axis=1))[(len(counts) - 1) // 2])


def check_rejects(
    state: RejectsState | None, accepted: int, rejected: int, now: int
) -> tuple[RejectsState, list[Alert]]:
    """Alert when rejects far exceed their usual share. The two counts are running totals."""
    if state is None:
        return RejectsState(now, accepted, rejected), []
    restarted = replace(state, began=now, accepted=accepted, rejected=rejected)
    if accepted < state.accepted or rejected < state.rejected:
        return restarted, []
    bad = rejected - state.rejected
    events = bad + accepted - state.accepted
    usual = _ASSUMED_SHARE if state.usual is None else state.usual
    share, limit = bad / max(events, 1), min(3 * usual + 0.02, (1 + usual) / 2)
    counted = f"{bad:,} of the {events:,} events since {format_time(state.began)} were rejected"
    if not state.raised and bad >= MIN_REJECTS and share > limit:
        sentence = f"{counted}." if state.usual is None else f"{counted}; {usual:.1%} is usual."
        alert = Alert("rejects", "rejects", "raised", format_time(now), sentence)
        return replace(restarted, raised=True, calm=0), [alert]
    if now - state.began < _STRETCH or events < _STRETCH_EVENTS:
        return state, []
    if not state.raised:
        if share > limit:
            return state, []  # too few rejects for an alert, but too many for the usual share
        learnt = share if state.usual is None else 0.9 * usual + 0.1 * share
        return replace(restarted, usual=learnt), []
    calm = state.calm + 1 if share <= (limit + usual) / 2 else 0
    if calm < _CALM_STRETCHES:
        return replace(restarted, calm=calm), []
    sentence = f"Rejects are back to normal: {counted}."
    alert = Alert("rejects", "rejects", "cleared", format_time(now), sentence)
    return replace(restarted, raised=False, calm=0), [alert]
