"""Puts events in the log, and rejections beside them, in one durable write."""

import queue
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace

import msgspec

from stream_rules.events.admission import admit_sites, screen
from stream_rules.events.batch import Parsed
from stream_rules.events.intake import Intake
from stream_rules.events.model import Rejection
from stream_rules.events.shop_key import ShopKey
from stream_rules.events.tombstones import Tombstones
from stream_rules.service import clock
from stream_rules.service.metrics import Metrics
from stream_rules.store.backend import Conflict, StoreUnavailable, Write
from stream_rules.store.erasures import read_tombstones
from stream_rules.store.shop import SOURCES, TOMBSTONES, WOOCOMMERCE_SITE, Meta, Shop


@dataclass(frozen=True)
class Receipt:
    accepted: int
    rejected: list[Rejection]
    position: int  # of the events in the log; 0 if there were none


class Ingester:
    def __init__(
        self,
        shop: Shop,
        on_append: Callable[[], None] = lambda: None,
        metrics: Metrics | None = None,
    ) -> None:
        self._shop, self._on_append = shop, on_append
        self._metrics = metrics or Metrics()
        self._meta = shop.meta()
        self._known_tombstones: tuple[object, Tombstones] | None = None

    def store(self, parsed: Parsed, channel: str, write: Write | None = None) -> Receipt:
        """Store what is admitted, with whatever else `write` holds or expects."""
        admitted, position = self.append(parsed, write or Write(), lambda rejection: rejection)
        return self.receipt(channel, len(admitted.batch), admitted.rejected, position)

    def append(
        self, parsed: Parsed, write: Write, as_kept: Callable[[Rejection], Rejection]
    ) -> tuple[Parsed, int]:
        if parsed.sites:
            parsed = admit_sites(parsed, self._own_site(next(iter(parsed.sites.values()))))
        while True:
            now, meta = clock.now(), self._meta
            if not meta.key:
                self._shop.configure()
                self._meta = self._shop.meta()
                continue
            tombstones = self._tombstones(meta, meta.key)
            admitted, forgotten = screen(parsed, tombstones, meta.keeps_customers, now, meta.floors)
            rejections = list(map(as_kept, admitted.rejected))
            try:
                cursor = self._shop.append(admitted.batch, rejections, now, meta, write)
            except Conflict:
                self._meta = self._shop.meta()
                if self._meta.admission == meta.admission:
                    raise
            else:
                self._on_append()
                told = replace(admitted, rejected=admitted.rejected + forgotten)
                return told, cursor.position if cursor else 0

    def _tombstones(self, meta: Meta, key: ShopKey) -> Tombstones:
        """At least as new as `meta`, on which the write depends."""
        known, revision = self._known_tombstones, (key, meta.number(TOMBSTONES))
        if known is None or known[0] != revision:
            known = self._known_tombstones = revision, read_tombstones(self._shop, key)
        return known[1]

    def _own_site(self, sender: str) -> str:
        """The shop's WooCommerce site, which is the first that sent it an order."""
        backend = self._shop.backend
        while not (site := backend.fields(SOURCES, [WOOCOMMERCE_SITE]).get(WOOCOMMERCE_SITE)):
            with suppress(Conflict):
                unset: dict[tuple[str, str], str | None] = {(SOURCES, WOOCOMMERCE_SITE): None}
                backend.write(Write(unset, fields={SOURCES: {WOOCOMMERCE_SITE: sender}}))
        return site

    def receipt(
        self, channel: str, accepted: int, rejected: list[Rejection], position: int
    ) -> Receipt:
        self._metrics.accepted.labels(channel).inc(accepted)
        if rejected:
            self._metrics.rejected.labels(channel).inc(len(rejected))
        return Receipt(accepted, rejected, position if accepted else 0)


@dataclass(frozen=True)
class _Request:
    channel: str
    feed: Callable[[Intake, str], None]
    size: int
    receipt: Future[Receipt]


class GroupCommit:
    """Requests that arrive during one write share the next, and so its wait for the disk."""

    _GROUP_BYTES = 4 << 20
    _MOST_WAITING_BYTES = 256 << 20

    def __init__(self, ingester: Ingester, on_submit: Callable[[], None]) -> None:
        self._ingester, self._on_submit = ingester, on_submit
        self._waiting: queue.SimpleQueue[_Request] = queue.SimpleQueue()
        self._bytes_submitted = self._bytes_taken = 0  # each has one writing thread

    def submit(
        self, channel: str, feed: Callable[[Intake, str], None], size: int
    ) -> Future[Receipt]:
        """`feed` gets an intake, and the source under which to add its events."""
        if self._bytes_submitted - self._bytes_taken > self._MOST_WAITING_BYTES:
            raise StoreUnavailable("events arrive faster than the store takes them")
        request = _Request(channel, feed, size, Future())
        request.receipt.set_running_or_notify_cancel()
        self._bytes_submitted += size
        self._waiting.put(request)
        self._on_submit()
        return request.receipt

    def step(self, _now: int = 0) -> float | None:
        """Write one group, so that a flood takes turns with other shops."""
        group: list[_Request] = []
        size = 0
        while size < self._GROUP_BYTES and not self._waiting.empty():
            group.append(self._waiting.get())
            size += group[-1].size
        self._bytes_taken += size
        try:
            if group:
                self._commit(group)
        except Exception as error:  # noqa: BLE001 - each request's own handler gets it
            for request in group:
                request.receipt.set_exception(error)
        return None if self._waiting.empty() else 0

    def finish(self) -> None:
        while not self._waiting.empty():
            self.step()

    def _commit(self, group: list[_Request]) -> None:
        intake = Intake(clock.now())
        requests = {str(number): request for number, request in enumerate(group)}
        for source, request in requests.items():
            request.feed(intake, source)
        admitted, position = self._ingester.append(
            intake.finish(),
            Write(),
            lambda one: msgspec.structs.replace(one, source=requests[one.source].channel),
        )
        total = len(admitted.batch)
        if len(group) == 1:
            accepted = Counter({"0": total})
        else:
            accepted = Counter(source for source, _ in map(admitted.locate, range(total)))
        rejected: dict[str, list[Rejection]] = {source: [] for source in requests}
        for rejection in admitted.rejected:
            rejected[rejection.source].append(rejection)
        for source, request in requests.items():
            request.receipt.set_result(
                self._ingester.receipt(
                    request.channel, accepted[source], rejected[source], position
                )
            )
