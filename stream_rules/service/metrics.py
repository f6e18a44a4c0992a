"""Prometheus metrics: some count as things happen, the others come from `status`."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    Metric,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from stream_rules.base.times import SECOND, parse_time
from stream_rules.service.connect.state import OUT_OF_STEP

_FRESHNESS_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 60)
_MEANINGS = {"ready": "1 once the log is loaded", "store_up": "1 while the shop's store is usable"}


class Metrics:
    """What one service counts as it happens."""

    def __init__(self) -> None:
        self.lookups = 0  # a plain number, as a Counter would take a lock at each lookup
        self._registry = CollectorRegistry()
        counter = partial(Counter, labelnames=["source"], registry=self._registry)
        self.accepted = counter("stream_rules_events_accepted", "Events that this process stored")
        self.rejected = counter("stream_rules_events_rejected", "Events that this process refused")
        self.freshness = Histogram(
            "stream_rules_freshness_seconds",
            "From the storing of a tick's oldest event to the storing of its counts",
            buckets=_FRESHNESS_BUCKETS,
            registry=self._registry,
        )

    def collect(self, status: Mapping[str, Any]) -> Iterator[Metric]:
        yield from self._registry.collect()
        yield from _status_metrics(status, self.lookups)


def failure_metrics() -> list[Metric]:
    """Of a shop that is not open."""
    return [GaugeMetricFamily(f"stream_rules_{name}", _MEANINGS[name], 0) for name in _MEANINGS]


def kafka_metrics(status: Mapping[str, Any] | None) -> list[Metric]:
    if not status:
        return []
    figures = {
        "lag": (status["lag"], "Offsets that this process has yet to store"),
        "lost": (status["lost"], "Offsets that Kafka deleted unread"),
        "up": (not status["error"], "1 while the brokers answer"),
    }
    return [
        GaugeMetricFamily(f"stream_rules_kafka_{name}", meaning, float(value))
        for name, (value, meaning) in figures.items()
    ]


def as_text(by_shop: Mapping[str, Iterable[Metric]], *, with_process: bool) -> bytes:
    """The answer to a scrape. What belongs to all shops is under an empty name."""
    process = generate_latest(ProcessCollector(registry=None)) if with_process else b""
    return process + generate_latest(_ShopsCollector(by_shop))


class _ShopsCollector(Collector):
    """Each family once, with every shop's samples under its label."""

    def __init__(self, by_shop: Mapping[str, Iterable[Metric]]) -> None:
        self._by_shop = by_shop

    def collect(self) -> Iterable[Metric]:
        families: dict[str, Metric] = {}
        for shop, metrics in self._by_shop.items():
            for one in metrics:
                if one.name not in families:
                    families[one.name] = Metric(one.name, one.documentation, one.type)
                for sample in one.samples:
                    labels = {**sample.labels, "shop": shop}
                    families[one.name].add_sample(sample.name, labels, sample.value)
        return families.values()


def _status_metrics(status: Mapping[str, Any], lookups: int) -> Iterator[Metric]:
    """One scrape's figures. All but the lookups are of the whole shop, from any process."""
    reruns, drift = status.get("reruns", {}), status.get("drift", {})
    connection = status.get("connection") or {}
    counters = {
        "lookups": (lookups, "Lookups that this process answered"),
        "stored_events": (status["events"], "Events ever added to the log"),
        "stored_rejections": (status["rejected"], "Events ever rejected"),
        "reruns": (reruns.get("count"), "Periodic reruns by the current engine"),
        "rerun_corrections": (reruns.get("corrections"), "Reruns that found other counts"),
    }
    gauges = {
        "ready": (status["ready"], _MEANINGS["ready"]),
        "store_up": (not status["store_error"], _MEANINGS["store_up"]),
        "engine_up": (status["engine_running"], "1 while an engine holds the lease"),
        "generation": (status["generation"], "The number of the current counts"),
        "generation_age_seconds": (status["age_seconds"], "How long counts have been stale"),
        "lag_events": (status["lag"], "Events in the log that are not counted yet"),
        "rerun_seconds": (reruns.get("seconds"), "What the last rerun took"),
        "drift_stories": (drift.get("stories"), "Changes that are open now"),
        "drift_last_look_timestamp_seconds": (
            _timestamp(drift.get("last_look")),
            "The event time of the last comparison",
        ),
        "connection_up": (
            connection["state"] not in OUT_OF_STEP if connection else None,
            "1 while the connected shop is being pulled",
        ),
        "connection_last_pull_timestamp_seconds": (
            _timestamp(connection.get("last_pull")),
            "When the last whole round of pulling ended",
        ),
        "alerts_undelivered": (
            drift.get("undelivered"),
            "Alerts that the webhook has not taken",
        ),
    }
    for family, figures in ((CounterMetricFamily, counters), (GaugeMetricFamily, gauges)):
        for name, (value, meaning) in figures.items():
            if value is not None:
                yield family(f"stream_rules_{name}", meaning, float(value))
    yield from kafka_metrics(status.get("kafka"))
    viewed = status.get("viewed", {}).get("baskets", 0)
    by_kind = {"bought": status["baskets"], "viewed": viewed}
    yield _labelled("baskets", "Baskets in the window", "kind", by_kind)
    yield _labelled("alerts", "Alerts that are raised now", "topic", drift.get("alerts", {}))


def _timestamp(time: str | None) -> float | None:
    return parse_time(time) / SECOND if time else None


def _labelled(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    gauge = GaugeMetricFamily(f"stream_rules_{name}", meaning, labels=[label])
    for text, value in values.items():
        gauge.add_metric([text], value)
    return gauge
