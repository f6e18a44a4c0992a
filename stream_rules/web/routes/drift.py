"""What changed, the monitor's timeline, and histories over time."""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import asdict

from stream_rules.analysis.drift import rule_history
from stream_rules.analysis.drift.history import activity
from stream_rules.analysis.queries import DriftQuery
from stream_rules.base.times import format_time, parse_time
from stream_rules.events.model import Kind
from stream_rules.service.monitor.drift_record import read_timeline
from stream_rules.service.runtime import Service
from stream_rules.web.parameters import Limit, Offset
from stream_rules.web.routing import Routes

routes = Routes()

Step = Annotated[str, Meta(max_length=40, description="Such as 1d; by default a round one")]


@routes.add("GET", "/v1/drift")
def drift(
    service: Service,
    query: DriftQuery,
    kind: Kind = "bought",
    limit: Limit = 100,
    offset: Offset = 0,
) -> object:
    """What changed between two periods, and why. Stories and findings come from the largest.

    `limit` and `offset` page both. Baskets are read through the catalogue's variants and ignored
    items, as far back as the periods need, and may lag by a second for each million order lines.
    A process that does not lead holds them in memory from the first such request.
    """
    report = service.history.drift(kind, query)
    page = slice(offset, offset + limit)
    lists = {"findings": report.findings[page], "stories": report.stories[page]}
    totals = {"total": len(report.findings), "total_stories": len(report.stories)}
    return asdict(report) | lists | totals


@routes.add("GET", "/v1/drift/timeline")
def timeline(
    service: Service,
    limit: Limit = 100,
    offset: Offset = 0,
    time: Annotated[str, Meta(description="Only the entries of the look at this time")] = "",
) -> object:
    """The stories that were opened and cleared, newest first, and the looks, oldest first.

    The last 1,000 of each are kept, and imported history gets at most 120 looks. A look opens at
    most 10 stories, and 50 can be open. A story has the counts of the look that opened it, unless
    it later turns out to need an alert. A shop with no orders is watched by its clicks.
    """
    kept = read_timeline(service.shop.backend)
    entries = kept.entries[::-1]
    if time:
        look = format_time(parse_time(time))
        entries = [entry for entry in entries if entry.time == look]
    page, total = entries[offset : offset + limit], len(entries)
    return {"timeline": page, "total": total, "looks": kept.looks, "open": kept.open}


@routes.add("GET", "/v1/history")
def history(
    service: Service,
    consequent: list[str],
    antecedent: Annotated[tuple[str, ...], Meta(description="None follows an item")] = (),
    step: Step = "",
    kind: Kind = "bought",
) -> object:
    """A rule's support, confidence and lift over time, with 95% confidence bands.

    It covers twice the window, and at least 10,000 baskets before the window. The bands are
    Wilson's intervals, and the delta method's for lift.
    """
    return rule_history(service.history.baskets(kind), antecedent, consequent, step or None)


@routes.add("GET", "/v1/activity")
def shop_activity(service: Service, step: Step = "", kind: Kind = "bought") -> object:
    """The number of baskets and their mean size over time."""
    return activity(service.history.baskets(kind), step or None)
