"""What was read, in two lines."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from stream_rules.base.words import counted
from stream_rules.events.batch import EventBatch
from stream_rules.events.model import EventType, Rejection
from stream_rules.sources.files.formats.grid import LIST_SEPARATOR
from stream_rules.sources.files.layout.layout import Layout
from stream_rules.sources.files.lines.outcomes import LEFT_OUT, Outcome

_SHAPES = {
    "lines": "order lines",
    "baskets": "one basket a line",
    "one-hot": "a one-hot table",
    "attributes": "an attribute table",
    "clicks": "a click log",
}
_MONEY = {"amount": "line total"}
_SHOWN = 3  # ways of reading, and reasons for rejecting


def describe(layout: Layout, is_timed: bool, needs_time: bool) -> str:
    """A table's shape and the columns chosen."""
    roles = layout.roles
    whose = "visitor" if "visitor" in roles else "session" if layout.shape == "clicks" else "basket"
    chosen: dict[str, list[int]] = {
        whose: layout.basket,
        "item": layout.items if len(layout.items) == 1 else [],
        "time": [roles[role] for role in ("time", "clock") if role in roles and is_timed],
        **{role: [roles[role]] for role in ("name", "quantity") if role in roles},
        **{role: [roles[role]] for role in ("customer", "currency") if role in roles},
        **{_MONEY.get(role, role.replace("_", " ")): [at] for role, at in layout.money.items()},
        "status": layout.statuses + layout.flags,
    }
    details = [
        f"{role}: {' + '.join(_printable(layout.title(column)) for column in columns)}"
        for role, columns in chosen.items()
        if columns
    ]
    if len(layout.items) > 1:
        details.append(f"items: {len(layout.items):,} columns")
    if layout.listed_by and layout.listed_by != LIST_SEPARATOR:
        details.append(f"split at {layout.listed_by!r}")
    if layout.padding:
        details.append(f"padded with {layout.padding!r}")
    if not layout.in_minor_units.isdisjoint(layout.money.values()):
        details.append("amounts in minor units")
    details += layout.notes
    if not layout.header:
        details.append("no header" + f", from row {layout.first + 1}" * (layout.first > 0))
    if needs_time and not is_timed:
        details.append("no times")
    shape = layout.label or _SHAPES[layout.shape]
    return f"{shape} ({', '.join(details)})" if details else shape


def how_read(files: int, ways: dict[str, str]) -> str:
    """`ways` has each way of reading, with the first file that was read so."""
    told = [way + f" from {_printable(file)}" * (len(ways) > 1) for way, file in ways.items()]
    return f"Read {counted(files, 'file')}" + (f" as {_first_few(told)}." if ways else ".")


def gains(batch: EventBatch, repeats: int, reused: int, restart: Sequence[str] = ()) -> str:
    """`repeats` orders have an earlier one's id, and `reused` ids may stand for several baskets."""
    is_undone = (batch.types == EventType.ORDER) & (batch.sizes == 0)
    types = np.bincount(
        np.where(is_undone, EventType.CANCEL, batch.types), minlength=len(EventType)
    )
    others = {
        "click": types[EventType.SESSION_CLICK] + types[EventType.VISITOR_CLICK],
        "refund": types[EventType.REFUND],
        "cancel": types[EventType.CANCEL],
    }
    found = [counted(count, what) for what, count in others.items() if count]
    if types[EventType.ORDER] or not found:
        found.insert(0, counted(types[EventType.ORDER] - repeats, "basket"))
    outcome = f"{', '.join(found)}, {counted(len(set(batch.item_ids)), 'item')}."
    if repeats:
        outcome += f" Merged {counted(repeats, 'repeat')} of a basket's id."
    if restart:
        outcome += f" Numbers are used again, so each has its {' and '.join(restart)} before it."
    if reused:
        outcome += (
            f" Check {counted(reused, 'order number')} found with several times, tills or "
            "customers: if numbers are used again, give --basket-column for the day, the till "
            "and the number."
        )
    return outcome


def losses(outcomes: Counter[Outcome], reasons: Counter[str], first: Rejection | None) -> str:
    """The lines left out, and those rejected for `reasons`. Each sentence starts with a space."""
    left_out = [
        f"{counted(outcomes[outcome], 'line')} {why}"
        for outcome, why in LEFT_OUT.items()
        if outcomes[outcome]
    ]
    told = f" Left out: {'; '.join(left_out)}." if left_out else ""
    if first:
        why = [f"{count:,} as {_printable(reason)}" for reason, count in reasons.most_common()]
        told += (
            f" Rejected {counted(reasons.total(), 'line')}, from "
            f"{_printable(first.source)}, line {first.position}: {_first_few(why)}."
        )
    return told


def _first_few(texts: list[str]) -> str:
    return "; ".join(texts[:_SHOWN]) + "; and others" * (len(texts) > _SHOWN)


def _printable(text: str) -> str:
    """A file's text must not steer the terminal."""
    return text[:200] if text.isprintable() else repr(text[:200])
