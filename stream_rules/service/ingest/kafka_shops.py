"""One Kafka consumer that feeds many shops, each record once.

No write spans two shops. So each shop keeps its own offsets, in the same write as its events, and
passes over the records before them. Reading a partition again therefore does no harm.

| Step                                              | If the process dies after it            |
|---------------------------------------------------|-----------------------------------------|
| Each shop's events, with its own offsets          | They are read again, and passed over    |
| The partition's offset, and each shop's `span`    | Reading goes on from there              |

A span runs from the first to the last record that has been read for a shop. A shop whose own offset
is short of its span's end has missed some: it did not exist, was damaged or was restored. It takes
no later record until the partition has been set back for it, so the others never wait for it.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from typing import Any, NamedTuple
from weakref import WeakSet

from stream_rules.base.errors import StreamRulesError
from stream_rules.service import clock
from stream_rules.service.ingest import kafka_feed
from stream_rules.service.ingest.kafka_feed import Feed, offsets_write, reaching_the_store
from stream_rules.service.runtime import Service
from stream_rules.service.shops import Shops
from stream_rules.sources.kafka.messages import Fetched, Unread, parse
from stream_rules.sources.kafka.options import KafkaOptions
from stream_rules.sources.kafka.registry import Registry, RegistryUnavailable
from stream_rules.sources.kafka.routing import Routing
from stream_rules.sources.kafka.sink import Lag, NotCounted, OffsetsChanged, Report
from stream_rules.sources.mapping.model import Mapping
from stream_rules.store.backend import Conflict, StoreUnavailable
from stream_rules.store.opening import is_shop_name
from stream_rules.store.shop import KAFKA_SPANS, OFFSETS

log = logging.getLogger(__name__)

MOST_WAITING_SHOPS = 1_000  # a wrong field, such as the order's id, would name millions
_AFTER_A_FAULT_SECONDS = 30
_WAITING_SHOWN = 20


class _Span(NamedTuple):
    first: int
    end: int
    has_no_shop: int = 0  # 1 if its last record came while there was no such shop

    @classmethod
    def of(cls, text: str) -> "_Span":
        return cls(*map(int, text.split()))

    def __str__(self) -> str:
        return f"{self.first} {self.end} {self.has_no_shop}"

    def missed_from(self, own_offset: str | None) -> int | None:
        start = max(self.first, int(own_offset or 0))
        return start if start < self.end else None


def feed_shops_from_kafka(options: KafkaOptions, shops: Shops) -> None:
    """Only an ingester reads. The feed belongs to no shop, so no shop's failure stops it."""
    if "ingester" in shops.process.roles:
        shops.feeds["kafka"] = SharedFeed(shops, options)


class SharedFeed(Feed):
    """The consumer's Sink and Router. The partitions' offsets are in the store's common part."""

    def __init__(self, shops: Shops, options: KafkaOptions) -> None:
        super().__init__(shops.process.store.common, options)
        self.router = self
        self._shops, self._routing = shops, Routing(options, shops.main)
        self._in_step: WeakSet[Service] = WeakSet()  # known to have missed nothing
        self._waiting: dict[str, float] = {}  # shops that were passed over, and when to try again
        self._topics: tuple[list[str], dict[str, str | Mapping]] = ([], self._routing.topics([]))

    def status(self) -> dict[str, Any]:
        return {**super().status(), "waiting_shops": sorted(self._waiting)[:_WAITING_SHOWN]}

    def is_behind(self) -> bool:
        return bool(self._shops.process.store_error) or not self._shops.ready

    def topics(self) -> dict[str, str | Mapping]:
        if (names := self._shops.names) != self._topics[0]:
            for removed in set(self._topics[0]).difference(names):
                self._waiting.pop(removed, None)
            self._topics = names, self._routing.topics(names)
        return self._topics[1]

    def report(self, report: Report) -> None:
        if isinstance(report, Lag) and report.partitions.keys() != self._lag.partitions.keys():
            self._in_step.clear()  # a partition's last reader may have passed over any shop
        super().report(report)
        if isinstance(report, Lag):
            with reaching_the_store():
                self._set_back_for_missed()

    def deliver(
        self,
        fetches: list[Fetched],
        keys: dict[str, str],
        expected: dict[str, int | None],
        registry: Registry,
    ) -> dict[str, int]:
        known = set(self._shops.names)
        by_shop = self._split(fetches, known, registry)
        own_keys = {partition: self._own_key(key) for partition, key in keys.items()}
        fields = {
            (shop, one.partition): f"{shop} {own_keys[one.partition]}"
            for shop, parts in by_shop.items()
            for one in parts
        }
        ends = {one.partition: one.records[-1].offset + 1 for one in fetches}
        with reaching_the_store():
            stored = self._backend.fields(KAFKA_SPANS, list(fields.values()))
            spans = {field: _Span.of(text) for field, text in stored.items()}
            # Only now, or a span could be of a partition that has been set back since the fetch.
            now_stored = self.offsets()
            if any(now_stored.get(keys[name]) != expected[name] for name in ends):
                raise OffsetsChanged
            for shop, parts in by_shop.items():
                own_spans = {
                    own_keys[one.partition]: span
                    for one in parts
                    if (span := spans.get(fields[shop, one.partition]))
                }
                self._feed(shop, parts, own_keys, own_spans, registry)
                for one in parts:
                    first, end = one.records[0].offset, one.records[-1].offset + 1
                    old = spans.get(field := fields[shop, one.partition], _Span(first, end))
                    has_no_shop = int(shop not in known)
                    spans[field] = _Span(min(old.first, first), max(old.end, end), has_no_shop)
            write = offsets_write(
                {keys[name]: end for name, end in ends.items()},
                {keys[name]: expected[name] for name in ends},
            )
            write.fields[KAFKA_SPANS] = {field: str(span) for field, span in spans.items()}
            try:
                self._backend.write(write)
            except StoreUnavailable:  # no shop was at fault, so none is kept waiting afterwards
                self._waiting = dict.fromkeys(self._waiting, 0)
                raise
        return ends

    def _own_key(self, key: str) -> str:
        """A truncated partition uses its offsets again, so the shops' own start again too."""
        partition = key.partition("@")[0]
        times = sum(gap.partition == partition and not gap.lost for gap in self._gaps)
        return f"{key}#{times}" if times else key

    def _split(
        self, fetches: list[Fetched], known: set[str], registry: Registry
    ) -> dict[str, list[Fetched]]:
        """Records that name no shop are rejections of `--shop`, which keep none of their text."""
        by_shop: dict[str, list[Fetched]] = defaultdict(list)
        main, place = self._shops.main, self._routing.place
        for partition, format, records in fetches:
            names = self._routing.shops_of(partition.rpartition("/")[0], records, registry)
            refusals = {}
            for name in dict.fromkeys(name for name in names if name not in known):
                if not is_shop_name(name):
                    refusals[name] = Unread(f"{place} gives no shop's name")
                elif name in self._waiting or len(self._waiting) < MOST_WAITING_SHOPS:
                    self._pass_over(name, "there is no such shop")
                else:
                    refusals[name] = Unread(f"{place} names a shop that does not exist")
            placed = defaultdict(list)
            for name, record in zip(names, records, strict=True):
                placed[main if name in refusals else name].append((refusals.get(name), record))
            for shop, pairs in placed.items():
                for refusal, run in groupby(pairs, lambda pair: pair[0]):
                    by_shop[shop].append(Fetched(partition, refusal or format, [r for _, r in run]))
        return by_shop

    def _feed(
        self,
        shop: str,
        parts: list[Fetched],
        keys: dict[str, str],
        spans: dict[str, _Span],
        registry: Registry,
    ) -> None:
        service = self._shops.services.get(shop)
        if not service or _must_wait(service):
            self._pass_over(shop, "it is not open, or its engine is far behind")
            return
        try:
            wanted = list({keys[one.partition] for one in parts})
            own = service.shop.backend.fields(OFFSETS, wanted)
            missed = {key for key in spans if spans[key].missed_from(own.get(key)) is not None}
            if missed:
                self._pass_over(shop, "it has missed earlier records")
            stored = {key: int(offset) for key, offset in own.items()}
            new = [
                one._replace(records=[r for r in one.records if r.offset >= stored.get(key, 0)])
                for one in parts
                if (key := keys[one.partition]) not in missed
            ]
            for parsed, ends, unused in parse(new, clock.now(), registry):
                offsets = {keys[partition]: end for partition, end in ends.items()}
                write = offsets_write(offsets, {key: stored.get(key) for key in offsets})
                service.ingester.store(parsed, "kafka", write)
                stored |= offsets
                if unused:
                    self.report(NotCounted(unused))
        except (Conflict, RegistryUnavailable):
            raise
        except (StreamRulesError, ValueError) as error:
            # If the whole store is down, the next write fails too, and all is read again.
            self._pass_over(shop, str(error), _AFTER_A_FAULT_SECONDS)

    def _pass_over(self, shop: str, cause: str, seconds: float = 0) -> None:
        if shop not in self._waiting:
            log.warning("a shop's records wait in Kafka", extra={"shop": shop, "cause": cause})
        self._waiting[shop] = max(self._waiting.get(shop, 0), time.monotonic() + seconds)

    def _set_back_for_missed(self) -> None:
        """For the shops that have just been opened, and those that can take records again."""
        now = time.monotonic()
        due = {
            name: service
            for name, service in list(self._shops.services.items())
            if (name in self._waiting or service not in self._in_step)
            and self._waiting.get(name, 0) <= now
            and not _must_wait(service)
        }
        if not due or not self._shops.ready:
            return
        offsets, spans = self.offsets(), defaultdict[str, dict[str, _Span]](dict)
        for field, text in self._backend.fields(KAFKA_SPANS).items():
            shop, key = field.split()
            spans[shop][key] = _Span.of(text)
        for shop in list(spans.keys() - self._shops.names)[:MOST_WAITING_SHOPS]:
            if any(span.has_no_shop for span in spans[shop].values()):  # else it was removed
                self._waiting.setdefault(shop, 0)
        starts: dict[str, int] = {}
        shortened: dict[str, str] = {}
        keys = {self._own_key(key): key for key in offsets}
        for name, service in due.items():
            for own_key, start in self._missed(service, spans[name]):
                if own_key in keys:  # or the partition has been truncated since
                    key = keys[own_key]
                    starts[key] = min(start, starts.get(key, offsets[key]))
                    shortened[f"{name} {own_key}"] = str(spans[name][own_key]._replace(end=start))
        if starts:
            write = offsets_write(starts, {key: offsets[key] for key in starts})
            write.fields[KAFKA_SPANS] = shortened
            self._backend.write(write)
            log.info("reading Kafka again for shops that missed records", extra={"from": starts})
        for name, service in due.items():
            if self._waiting.get(name, 0) <= now:
                self._waiting.pop(name, None)
                self._in_step.add(service)

    def _missed(self, service: Service, spans: dict[str, _Span]) -> Iterable[tuple[str, int]]:
        try:
            own = service.shop.backend.fields(OFFSETS) if spans else {}
            starts = {key: span.missed_from(own.get(key)) for key, span in spans.items()}
        except (StreamRulesError, ValueError) as error:
            self._pass_over(service.shop.name, str(error), _AFTER_A_FAULT_SECONDS)
            return []
        return [(key, start) for key, start in starts.items() if start is not None]


def _must_wait(service: Service) -> bool:
    return bool(service.trouble) or service.state.lag > kafka_feed.MOST_UNCOUNTED
