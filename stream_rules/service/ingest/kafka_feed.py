"""Joins the Kafka consumer to a service's store."""

import logging
import secrets
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from threading import Event
from typing import Any

from stream_rules.events.batch import Parsed
from stream_rules.service import clock
from stream_rules.service.jobs import Job
from stream_rules.service.runtime import Service
from stream_rules.sources.kafka.consumer import RETRY_SECONDS, Router, consume
from stream_rules.sources.kafka.options import KafkaOptions
from stream_rules.sources.kafka.sink import (
    Gap,
    Lag,
    NotCounted,
    OffsetsChanged,
    Report,
    SinkUnavailable,
    Unreachable,
)
from stream_rules.store.backend import Backend, Conflict, StoreUnavailable, Write
from stream_rules.store.shop import KAFKA_GAPS, KAFKA_GROUPS, OFFSETS

log = logging.getLogger(__name__)

MOST_UNCOUNTED = 500_000  # events in the log that the engine has yet to count
_GAPS_SHOWN = 20


def feed_from_kafka(options: KafkaOptions, service: Service) -> list[Job]:
    """The job that reads the topics into the service's store. Only an ingester has it."""
    feed = _ShopFeed(service, options)

    def start(_: int) -> None:
        service.process.run_in_thread("kafka", feed.run)

    return [Job("kafka", start, feed.status)] if "ingester" in service.roles else []


def offsets_write(offsets: Mapping[str, int], expected: Mapping[str, int | None]) -> Write:
    write = Write(fields={OFFSETS: {name: str(offset) for name, offset in offsets.items()}})
    for name, offset in expected.items():
        write.expect_fields[OFFSETS, name] = None if offset is None else str(offset)
    return write


class Feed(ABC):
    """The consumer's Sink, which keeps the partitions' offsets in `backend`. It takes no events."""

    def __init__(self, backend: Backend, options: KafkaOptions) -> None:
        self.router: Router | None = None
        self._backend, self._options = backend, options
        self._lag = Lag({})
        self._error: str | None = None
        self._gaps: list[Gap] = []
        self._not_counted = Counter[str]()

    def run(self, stop: Event) -> None:
        while not self._options.group:
            try:
                self._options = replace(self._options, group=self._own_group())
            except StoreUnavailable:
                if stop.wait(RETRY_SECONDS):
                    return
        log.info("reading Kafka", extra={"group": self._options.group})
        consume(self._options, self, stop, clock.now, self.router)

    def status(self) -> dict[str, Any]:
        return {
            "group": self._options.group,
            "lag": sum(self._lag.partitions.values()),
            "partitions": self._lag.partitions,
            "paused": self.is_behind() or bool(self._lag.registry_outage),
            "error": self._error,
            "lost": sum(gap.lost for gap in self._gaps),
            "gaps": [str(gap) for gap in self._gaps[-_GAPS_SHOWN:]],
            "not_counted": dict(self._not_counted),
        }

    def offsets(self) -> dict[str, int]:
        with reaching_the_store():
            return {name: int(offset) for name, offset in self._backend.fields(OFFSETS).items()}

    def append(
        self, parsed: Parsed, offsets: dict[str, int], expected: dict[str, int | None]
    ) -> None:
        with reaching_the_store():
            self._backend.write(offsets_write(offsets, expected))

    @abstractmethod
    def is_behind(self) -> bool: ...

    def report(self, report: Report) -> None:
        with reaching_the_store():
            match report:
                case Unreachable(reason):
                    self._set_error(reason)
                case Lag(_, missing, outage):
                    self._lag = report
                    no_topic = f"Kafka has no topic {', '.join(missing)}" if missing else None
                    self._set_error(outage or no_topic)
                case NotCounted(payloads):
                    for what in set(payloads) - self._not_counted.keys():
                        log.info("payloads like this one are not counted", extra={"payload": what})
                    self._not_counted.update(payloads)
                case Gap(partition, stored, first):
                    log.error(str(report))
                    gap = {f"{partition} {stored}": str(first)}
                    self._backend.write(Write(fields={KAFKA_GAPS: gap}))
            self._gaps = self._stored_gaps()

    def _own_group(self) -> str:
        """A group for this shop in this store. Two that shared one would each get half a topic.

        It goes by the store's location, so that a file that is copied elsewhere gets another.
        """
        location = self._backend.description
        with suppress(Conflict):
            self._backend.write(
                Write(
                    expect_fields={(KAFKA_GROUPS, location): None},
                    fields={KAFKA_GROUPS: {location: f"stream-rules-{secrets.token_hex(4)}"}},
                )
            )
        return self._backend.fields(KAFKA_GROUPS).get(location, "")

    def _stored_gaps(self) -> list[Gap]:
        gaps = []
        for place, first in self._backend.fields(KAFKA_GAPS).items():
            partition, stored = place.split()
            gaps.append(Gap(partition, int(stored), int(first)))
        return sorted(gaps, key=lambda gap: gap.stored)

    def _set_error(self, error: str | None) -> None:
        if error and error != self._error:
            log.error("Kafka cannot be read", extra={"cause": error})
        elif self._error and not error:
            log.info("Kafka is back")
        self._error = error


class _ShopFeed(Feed):
    """Takes every record for one shop, in the same write as its offsets."""

    def __init__(self, service: Service, options: KafkaOptions) -> None:
        super().__init__(service.shop.backend, options)
        self._service = service

    def append(
        self, parsed: Parsed, offsets: dict[str, int], expected: dict[str, int | None]
    ) -> None:
        with reaching_the_store():
            self._service.ingester.store(parsed, "kafka", offsets_write(offsets, expected))

    def is_behind(self) -> bool:
        return bool(self._service.store_error) or self._service.state.lag > MOST_UNCOUNTED


@contextmanager
def reaching_the_store() -> Iterator[None]:
    try:
        yield
    except StoreUnavailable as error:
        raise SinkUnavailable(str(error)) from error
    except Conflict as error:
        raise OffsetsChanged(str(error)) from error
