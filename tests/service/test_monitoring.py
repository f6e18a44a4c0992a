"""The monitor on a store: imports, restarts, two engines, and a whole service."""

import json
from functools import partial

import pytest

from stream_rules.base.errors import BadInput
from stream_rules.base.times import DAY, HOUR, MINUTE, format_time
from stream_rules.service import clock
from stream_rules.service.admin.backup import copy_shop
from stream_rules.service.monitor import drift_record
from stream_rules.service.monitor.drift_record import (
    DRIFT,
    Recorder,
    Summary,
    read_part,
    read_timeline,
)
from stream_rules.service.monitor.history import History
from stream_rules.service.monitor.monitoring import AlertOptions, Monitor, watch_drift
from stream_rules.service.monitor.outbox import OUTBOX
from stream_rules.service.runtime import Service
from stream_rules.service.secrets import Secrets
from stream_rules.service.settings import EngineSettings
from stream_rules.store.backend import Conflict, StoreUnavailable, Write
from stream_rules.store.formats import UnreadableStore
from tests.analysis.drift_cases import IDS
from tests.servers import wait_until
from tests.service.drift_rig import OUT, Receiver, orders, store, store_days
from tests.services import ServiceProcess, opened

TODAY = clock.now() // DAY * DAY
START = TODAY - 100 * DAY


@pytest.fixture
def shop(store_location):
    with opened(store_location) as one:
        yield one


def monitor_of(shop, has_receiver=True):
    return Monitor(shop, History(shop), AlertOptions(), lambda: has_receiver)


def queued(shop):
    return [json.loads(body)["type"] for _, body in sorted(shop.backend.fields(OUTBOX).items())]


def events(shop):
    entries = read_timeline(shop.backend).entries
    return [(entry.event, entry.story.item) for entry in entries]


def summary(shop):
    return read_part(shop.backend, "summary", Summary)


def test_an_old_export_gets_its_timeline_at_once_and_no_alert(shop):
    store_days(shop, orders(START, 45, out_from=36))
    monitor_of(shop).step(TODAY)
    assert events(shop) == [("opened", IDS[OUT])]
    assert (summary(shop).stories, summary(shop).last_look) == (1, format_time(START + 44 * DAY))
    assert summary(shop).alerts == {
        "drift": 0,
        "silence": 0,
        "rejects": 0,
        "loss": 0,
        "connection": 0,
    }
    assert queued(shop) == []


def test_a_change_is_told_once_and_cleared_once_though_each_day_has_a_new_engine(shop):
    days = orders(START, 65, out_from=36, out_until=46)
    store_days(shop, days[:35])
    for day in range(35, 65):
        store(shop, days[day])
        monitor_of(shop).step(START + (day + 1) * DAY)
    assert queued(shop) == ["drift.raised", "drift.cleared"]
    assert events(shop) == [("opened", IDS[OUT]), ("cleared", IDS[OUT])]
    assert len(read_timeline(shop.backend).looks) == 64


def test_nothing_is_written_while_nothing_is_due(shop):
    store_days(shop, orders(START, 10, out_from=99))
    monitor = monitor_of(shop)
    monitor.step(TODAY)
    before = shop.backend.fields(DRIFT)
    monitor.step(TODAY + MINUTE)
    monitor_of(shop).step(TODAY + 2 * MINUTE)
    assert shop.backend.fields(DRIFT) == before


def test_of_two_engines_that_look_at_once_only_one_alerts(shop, monkeypatch):
    store_days(shop, orders(START, 45, out_from=36))
    now, history = START + 45 * DAY, History(shop)

    def overtaken(kind, *_):
        monitor_of(shop).step(now)
        return History(shop).baskets(kind)

    monkeypatch.setattr(history, "covering", overtaken)
    slow = Monitor(shop, history, AlertOptions(), lambda: True)
    with pytest.raises(Conflict):
        slow.step(now)
    slow.step(now)
    assert queued(shop) == ["drift.raised"]


@pytest.mark.parametrize("applied", [False, True])
def test_a_write_of_unknown_fate_neither_loses_nor_repeats_an_alert(shop, monkeypatch, applied):
    store_days(shop, orders(START, 45, out_from=36))
    monitor, write = monitor_of(shop), shop.backend.write

    def cut_off(changes):
        if applied:
            write(changes)
        raise StoreUnavailable("timed out")

    with monkeypatch.context() as patch, pytest.raises(StoreUnavailable):
        patch.setattr(shop.backend, "write", cut_off)
        monitor.step(START + 45 * DAY)
    monitor.step(START + 45 * DAY)
    assert queued(shop) == ["drift.raised"]


def test_older_history_replaces_the_timeline_which_is_bounded_and_backed_up(
    shop, tmp_path, monkeypatch
):
    monkeypatch.setattr(drift_record, "MAX_LOOKS", 50)
    days = orders(START, 65, out_from=20, out_until=30)
    for part in (days[50:], days[:50]):
        store_days(shop, part)
        monitor_of(shop).step(TODAY)
    looks = read_timeline(shop.backend).looks
    assert [look.time for look in looks] == [format_time(START + d * DAY) for d in range(15, 65)]
    assert events(shop) == [("opened", IDS[OUT]), ("cleared", IDS[OUT])]
    with opened(tmp_path / "backup.db") as backup:
        copy_shop(shop, backup)
        assert Recorder(backup.backend).read() == Recorder(shop.backend).read()
        assert read_timeline(backup.backend) == read_timeline(shop.backend)


def test_silence_and_rejects_are_raised_and_cleared(shop):
    def order(time):
        return {"time": format_time(time), "items": ["tea"]}

    last, monitor = START + 2 * DAY, monitor_of(shop)
    store(shop, map(order, range(START, last + 1, MINUTE)))
    monitor.step(last)
    store(shop, [{"items": 7}] * 30)
    monitor_of(shop).step(last + HOUR)
    assert queued(shop) == ["rejects.raised", "silence.raised"]
    assert summary(shop).alerts == {
        "drift": 0,
        "silence": 1,
        "rejects": 1,
        "loss": 0,
        "connection": 0,
    }
    for time in (last + 2 * HOUR, last + 3 * HOUR):
        store(shop, [order(time)] * 30)
        monitor.step(time)
    assert queued(shop)[2:] == ["silence.cleared", "rejects.cleared"]


def test_one_order_does_not_make_a_shop_live(shop):
    times = range(START, START + 2 * DAY, MINUTE)
    store(shop, [{"time": format_time(time), "items": ["tea"]} for time in times])
    trial = START + 7 * DAY
    store(shop, [{"time": format_time(trial), "items": ["tea"]}])
    for now in (trial, trial + DAY):
        monitor_of(shop).step(now)
    assert queued(shop) == []


def test_a_shop_with_only_clicks_is_watched_by_those(shop):
    clicks = [
        {"type": "view", "session": event["id"], "time": event["time"], "item": item}
        for day in orders(START, 45, out_from=36)
        for event in day
        for item in event["items"]
    ]
    store(shop, clicks)
    monitor_of(shop, has_receiver=False).step(START + 45 * DAY)
    assert (summary(shop).kind, summary(shop).alerts["drift"]) == ("viewed", 1)
    assert queued(shop) == []  # there is no URL to send them to


def test_a_record_of_a_later_release_is_left_alone(shop):
    shop.backend.write(Write(fields={DRIFT: {"format": "99", "revision": "r"}}))
    with pytest.raises(UnreadableStore, match="upgrade"):
        monitor_of(shop).step(TODAY)


def test_options_come_from_the_environment_and_are_checked(shop, monkeypatch):
    monkeypatch.setenv("STREAM_RULES_ALERT_URL", "hush")
    assert "hush" not in repr(Secrets())
    settings = EngineSettings.from_options()
    with pytest.raises(BadInput, match="STREAM_RULES_ALERT_URL"):
        Service(
            shop, settings, extensions=[partial(watch_drift, AlertOptions())], environment=Secrets()
        )
    with pytest.raises(BadInput, match="not a period"):
        options = AlertOptions(recent="soon")
        Service(shop, settings, extensions=[partial(watch_drift, options)])


def test_an_alert_outlives_its_engine_and_every_role_shows_it(shop):
    store_days(shop, orders(TODAY - 45 * DAY, 45, out_from=36))
    settings = EngineSettings.from_options()

    def watching(role):
        return Service(
            shop,
            settings,
            [role],
            [partial(watch_drift, AlertOptions())],
            environment=Secrets(alert_url=receiver.url),
        )

    with Receiver() as receiver, watching("server") as server:
        receiver.answers = [(503, {"retry-after": "600"})]
        with watching("engine"):
            wait_until(lambda: receiver.requests and server.status()["drift"]["undelivered"])
        with watching("engine"):
            wait_until(lambda: not server.status()["drift"]["undelivered"])
        assert server.status()["drift"]["alerts"]["drift"] == 1
    told = [request for request in receiver.requests if b"drift.raised" in request[1]]
    assert len(told) == 2
    assert len({(headers["webhook-id"], body) for headers, body in told}) == 1


def test_serve_signs_its_alerts_and_shows_them_as_gauges(tmp_path):
    with opened(tmp_path / "store.db") as shop:
        store_days(shop, orders(TODAY - 45 * DAY, 45, out_from=36))
    with Receiver() as receiver:
        environment = {"STREAM_RULES_ALERT_URL": receiver.url, "STREAM_RULES_ALERT_SECRET": "s"}
        with ServiceProcess(
            tmp_path, "serve", "--store", tmp_path / "store.db", **environment
        ) as process:
            gauge = 'stream_rules_alerts{shop="default",topic="drift"} 1.0'
            wait_until(lambda: gauge in process.http.get("/metrics").text)
            wait_until(lambda: "drift.raised" in [body["type"] for body in receiver.bodies])
            [story] = process.http.get("/v1/drift/timeline").json()["open"]
    assert story in [body["data"]["story"] for body in receiver.bodies]
    assert all(headers["webhook-signature"] for headers, _ in receiver.requests)


def test_a_plain_mover_raises_no_alert_and_is_in_one_digest(shop):
    days = orders(START, 50, out_from=99)
    for number, event in enumerate(event for day in days[35:] for event in day):
        event["items"] = [*event["items"], *[IDS[50]] * (number % 5 == 0)]
    store_days(shop, days[:35])
    monitor = monitor_of(shop)
    for day in range(35, 50):
        store(shop, days[day])
        monitor.step(START + (day + 1) * DAY)
    [body] = map(json.loads, shop.backend.fields(OUTBOX).values())
    assert (body["type"], IDS[50] in body["text"]) == ("digest.raised", True)
    assert summary(shop).alerts["drift"] == 0
