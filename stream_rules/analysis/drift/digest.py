"""Stories as the text of messages: an alert's, and the weekly digest of those that had none."""

from collections.abc import Sequence

from stream_rules.analysis.drift.model import WHY_LABELS, Alert, Story
from stream_rules.analysis.sales.totals import format_money
from stream_rules.analysis.steps import FIRST_MONDAY
from stream_rules.base.times import WEEK, format_time
from stream_rules.base.words import counted

_LISTED = 10


def signed_money(story: Story) -> str:
    """Such as `+1,200 EUR and -35.50 GBP`, or nothing where there are no prices."""
    return " and ".join(
        "+" * (amount > 0) + format_money({currency: amount})
        for currency, amount in story.money.items()
    )


def advice(story: Story) -> str:
    """The story with its money, and what can be done."""
    money = [f"In sales, that is about {signed_money(story)}."] if story.money else []
    return " ".join([story.sentence, *money, *(action.sentence for action in story.actions)])


def week_ended(looked_before: int | None, looked: int | None) -> int | None:
    """The last midnight before a Monday, in UTC, if the monitor's looks have just passed it."""
    if looked_before is None or looked is None:
        return None
    end = (looked - FIRST_MONDAY) // WEEK * WEEK + FIRST_MONDAY
    return end if looked_before < end else None


def digest(stories: Sequence[Story], end: int) -> list[Alert]:
    """One message for the stories of the week up to `end` that raise no alert, if it had any."""
    movers = [story for story in stories if not story.urgent]
    if not movers:
        return []
    currencies = [currency for story in movers for currency in story.money]
    main = max(sorted(set(currencies)), key=currencies.count, default="")
    movers.sort(key=lambda story: (-abs(story.money.get(main, 0)), -abs(story.gained)))
    time = format_time(end)
    sentence = (
        f"{counted(len(movers), 'change')} with no alert in the week before "
        f"{time[:10]}: {'; '.join(map(_line, movers[:_LISTED]))}"
        f"{'; and more' * (len(movers) > _LISTED)}. For the whole page: stream-rules report"
    )
    return [Alert(f"digest:{time[:10]}", "digest", "raised", time, sentence)]


def _line(story: Story) -> str:
    why = "" if story.why == "unknown" else WHY_LABELS[story.why].lower()
    details = filter(None, [why, f"{story.gained:+,.0f} baskets", signed_money(story)])
    return f"{story.title or story.name or 'The whole shop'} ({', '.join(details)})"
