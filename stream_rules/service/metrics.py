"""Prometheus metrics that count as things happen. The gauges come from `status` at each scrape."""

from prometheus_client import CollectorRegistry, Counter, Histogram

REGISTRY = CollectorRegistry()

ACCEPTED = Counter(
    "stream_rules_events_accepted", "Events that this process stored", ["source"], registry=REGISTRY
)
REJECTED = Counter(
    "stream_rules_events_rejected",
    "Events that this process refused",
    ["source"],
    registry=REGISTRY,
)
FRESHNESS = Histogram(
    "stream_rules_freshness_seconds",
    "From the storing of a tick's oldest event to the storing of its counts",
    buckets=(0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 60),
    registry=REGISTRY,
)
