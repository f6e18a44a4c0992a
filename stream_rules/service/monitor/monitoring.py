"""Watches a running shop for drift, silence, rejects and a failing store. The leader alerts."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from stream_rules.analysis.drift.digest import digest, week_ended
from stream_rules.analysis.drift.health import check_rejects, check_silence, is_live
from stream_rules.analysis.drift.model import Alert
from stream_rules.analysis.drift.monitor import monitor_step
from stream_rules.analysis.queries import DriftQuery
from stream_rules.base.arrays import Array
from stream_rules.base.baskets import DatedBaskets
from stream_rules.base.times import DAY, WEEK, format_time
from stream_rules.events.model import KINDS, Kind
from stream_rules.service.connect.state import describe_connection
from stream_rules.service.jobs import Job, Pause
from stream_rules.service.monitor.connection_watch import check_connection
from stream_rules.service.monitor.drift_record import (
    Health,
    Record,
    Recorder,
    Summary,
    read_part,
    read_timeline,
)
from stream_rules.service.monitor.history import History
from stream_rules.service.monitor.outbox import OUTBOX, REFUSED, outbox_fields
from stream_rules.service.monitor.store_watch import LossWatch, OutageWatch, check_loss
from stream_rules.service.profile import SecretUnreadable
from stream_rules.service.runtime import Service
from stream_rules.store.backend import Write
from stream_rules.store.shop import Shop

if TYPE_CHECKING:
    from stream_rules.service.monitor.alerts import AlertSender

log = logging.getLogger(__name__)

_ROUND_SECONDS = 0.5
_UNTIL_CHANGED = Pause(math.inf, _ROUND_SECONDS)
_QUIET_ROUND_SECONDS = 60  # with no write, only a silence or a stalled pull can be found
_REST_PER_COPY = 100  # so that copying the baskets takes about a hundredth of a core
_LONGEST_REST_SECONDS = 30
_STILL_NEWS = 2 * DAY  # a look older than this, and than its recent period, raises no alert


@dataclass(frozen=True)
class AlertOptions:
    """The periods to compare."""

    recent: str = DriftQuery.recent
    reference: str = DriftQuery.reference


class _Sending:
    """Sends to the address that the shop has at the time. With none, alerts are only shown."""

    def __init__(self, service: Service) -> None:
        self._profile, self._backend = service.profile, service.shop.backend
        self._receiver = ("", "")
        self._sender: AlertSender | None = None
        with suppress(SecretUnreadable):
            self.sender()  # refuses a bad address at the start

    def sender(self) -> "AlertSender | None":
        receiver = self._profile.reveal("alert_url"), self._profile.reveal("alert_secret")
        if receiver[0] and receiver != self._receiver:
            from stream_rules.service.monitor.alerts import AlertSender, Webhook

            self._sender, self._receiver = AlertSender(self._backend, Webhook(*receiver)), receiver
        return self._sender if receiver[0] else None

    def step(self, now: int) -> float | None:
        return sender.step(now) if (sender := self.sender()) else None


def watch_drift(options: AlertOptions, service: Service) -> list[Job]:
    """The jobs that watch and alert, and the one that adds `drift` to every role's status."""
    backend, sending = service.shop.backend, _Sending(service)
    has_receiver = partial(service.profile.has, "alert_url")
    monitor = Monitor(service.shop, service.history, options, has_receiver)
    status = {**msgspec.to_builtins(Summary()), "undelivered": 0, "refused": 0}

    def read_status(_: int) -> Pause:
        summary = msgspec.to_builtins(read_part(backend, "summary", Summary))
        bodies = list(backend.fields(OUTBOX).values())
        status.update(summary, undelivered=len(bodies), refused=bodies.count(REFUSED))
        if status["undelivered"]:
            service.wake("alerts")
        return _UNTIL_CHANGED

    def check_losses(now: int) -> Pause:
        losses.step(now)
        return Pause(_ROUND_SECONDS, _ROUND_SECONDS) if losses.is_suspected else _UNTIL_CHANGED

    def look(now: int) -> Pause:
        if service.engine.has_backlog:
            return Pause(_ROUND_SECONDS, _ROUND_SECONDS)
        return Pause(_QUIET_ROUND_SECONDS, max(monitor.step(now), _ROUND_SECONDS))

    losses = LossWatch(service.shop)
    jobs = [
        Job("drift", read_status, status.copy, on_change=True),
        Job("losses", check_losses, on_change=True),
    ]
    if "engine" in service.roles:
        jobs.append(Job("monitor", look, on_change=True, while_leading=True))
        jobs.append(Job("alerts", sending.step, while_leading=True))
        jobs.append(Job("outages", OutageAlerts(service).step, on_trouble=True))
    return jobs


class OutageAlerts:
    """Tells of a store that cannot be used, from an outbox in memory."""

    def __init__(self, service: Service) -> None:
        self._service, self._watch, self._sending = service, OutageWatch(), _Sending(service)
        self._waiting: dict[str, str] = {}

    def step(self, now: int) -> float | None:
        is_ours = self._watch.is_raised or self._service.leads
        alerts = self._watch.check(self._service.trouble if is_ours else None, now)
        _log_alerts(alerts, self._service.shop)
        if sender := self._sending.sender():
            self._waiting |= outbox_fields(alerts, self._service.shop.name, now)
            changed = self._waiting | sender.deliver(self._waiting, now)
            self._waiting = {key: body for key, body in changed.items() if body is not None}
        if not self._service.trouble and REFUSED in self._waiting.values():
            refused = {key: body for key, body in self._waiting.items() if body == REFUSED}
            self._service.shop.backend.write(Write(fields={OUTBOX: refused}))
            self._waiting = {key: body for key, body in self._waiting.items() if key not in refused}
        is_open = self._watch.is_watching or self._waiting
        return _ROUND_SECONDS if is_open else None


def _log_alerts(alerts: list[Alert], shop: Shop) -> None:
    for alert in alerts:
        is_news = alert.status == "raised" and alert.topic != "digest"
        level = logging.WARNING if is_news else logging.INFO
        details = {"shop": shop.name, "topic": alert.topic, "sentence": alert.sentence}
        log.log(level, "alert %s", alert.status, extra=details)


class Monitor:
    def __init__(
        self,
        shop: Shop,
        history: History,
        options: AlertOptions,
        has_receiver: Callable[[], bool] = lambda: False,
    ) -> None:
        self._has_receiver = has_receiver
        self._shop, self._history, self._options = shop, history, options
        self._query = DriftQuery(options.recent, options.reference)
        self._periods = self._query.specs()
        self._recorder = Recorder(shop.backend)

    def step(self, now: int) -> float:
        """Take the looks that are due, and check the shop's health. Returns the seconds to rest."""
        record, started = self._recorder.read(), time.thread_time()
        kind, dated = self._watched()
        copied = time.thread_time()
        state = record.state
        if kind != record.summary.kind:
            state = replace(state, periods=None)  # its looks were at other baskets
        news_from = now - max(self._periods[0].duration or 0, _STILL_NEWS)
        step = monitor_step(state, dated, self._options.recent, self._options.reference, news_from)
        health, alerts = self._check_health(record.health, dated.times, now)
        meta = self._shop.meta()
        loss, of_losses = check_loss(record.health.loss, meta.loss, now)
        connection = describe_connection(meta, now)
        lapse, of_lapses = check_connection(record.health.lapse, connection, now)
        health = replace(health, loss=loss, lapse=lapse)
        alerts = of_losses + of_lapses + alerts + step.alerts
        timeline = read_timeline(self._shop.backend).after(step) if step.looks else None
        if timeline and (end := week_ended(state.looked, step.state.looked)) and end >= news_from:
            alerts += digest(timeline.opened_between(end - WEEK, end), end)
        record = Record(record.summary, health, step.state)
        outbox = outbox_fields(alerts, self._shop.name, now) if self._has_receiver() else {}
        self._recorder.write(replace(record, summary=self._summary(kind, record)), outbox, timeline)
        _log_alerts(alerts, self._shop)
        rest = (copied - started) * _REST_PER_COPY + time.thread_time() - copied
        return min(rest, _LONGEST_REST_SECONDS)

    def _watched(self) -> tuple[Kind, DatedBaskets]:
        """Orders or, in a shop that has only those, clicks."""
        for kind in KINDS:
            dated = self._history.covering(kind, self._query)
            if len(dated.times):
                return kind, dated
        return KINDS[0], dated

    def _check_health(self, health: Health, times: Array, now: int) -> tuple[Health, list[Alert]]:
        meta = self._shop.meta()
        totals = meta.number("appended"), meta.number("rejected")
        rejects, alerts = check_rejects(health.rejects, *totals, now)
        if not health.was_live and not is_live(times, now):
            return replace(health, rejects=rejects), alerts
        silence, more = check_silence(health.silence, times, now)
        return Health(True, silence, rejects), alerts + more

    def _summary(self, kind: Kind, record: Record) -> Summary:
        state, health = record.state, record.health
        alerts = {
            "drift": sum(episode.announced for episode in state.episodes),
            "silence": int(health.silence.since is not None),
            "rejects": int(bool(health.rejects and health.rejects.raised)),
            "loss": int(health.loss is not None),
            "connection": int(bool(health.lapse and health.lapse.is_raised)),
        }
        last_look = None if state.looked is None else format_time(state.looked)
        recent, reference = map(str, self._periods)
        return Summary(kind, recent, reference, last_look, len(state.episodes), alerts)
