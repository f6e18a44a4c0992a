"""Stories, what can be done about them, the periods' fields and the monitor's timeline."""

import re
from functools import partial

import msgspec
import pytest
from playwright.sync_api import expect

from stream_rules.analysis.drift.model import Alert
from stream_rules.base.times import DAY, HOUR, format_time, parse_time
from stream_rules.service import clock
from stream_rules.service.monitor.drift_record import Recorder, read_timeline
from stream_rules.service.monitor.monitoring import AlertOptions, Monitor, watch_drift
from stream_rules.service.monitor.outbox import OUTBOX, outbox_fields
from stream_rules.store.backend import Write
from tests.analysis.drift_cases import IDS, steady
from tests.browser.chromium import card, visit
from tests.browser.shop import send
from tests.service.drift_rig import Receiver
from tests.services import running

START = parse_time("2024-01-01")
OUT, BUNDLE = IDS[3], IDS[57:]


def look(client):
    Monitor(client.service.shop, client.service.history, AlertOptions()).step(clock.now())


def with_monitor(shops):
    shops.extensions.append(partial(watch_drift, AlertOptions()))


@pytest.fixture(scope="module")
def changed(tmp_path_factory):
    """An item that was out of stock for three weeks and is back, a new bundle, and bulk orders."""
    held, times = steady(62, daily=100)
    held[(times > 33 * DAY) & (times < 55 * DAY), 3] = False
    held[(times > 55 * DAY) & (times % 8 == 0), 57:] = True
    baskets = [[IDS[code] for code in row.nonzero()[0]] for row in held]
    baskets[-20] = [OUT, *(f"bulk-{number}" for number in range(100))]
    orders = [
        {
            "time": format_time(START + time),
            "currency": "EUR",
            "items": [{"id": item, "price": 2} for item in items],
        }
        for time, items in zip(times.tolist(), baskets, strict=True)
        if items
    ]
    with running(tmp_path_factory.mktemp("changed") / "store.db") as client:
        send(client, orders)
        look(client)
        yield client


def test_a_story_has_its_cause_money_and_counts_and_can_be_acted_on(page, changed):
    visit(page, changed, "overview")
    overview = card(page, "What changed")
    expect(overview).to_contain_text(re.compile(r"Recent: 24 Feb.+2 Mar 2024\. Before: 27 Jan"))
    bundle, back = overview.locator(".story").all()
    for text in (*BUNDLE, "New bundle", "EUR"):
        expect(bundle).to_contain_text(text)
    [story] = [one for one in changed.get("/v1/drift").json()["stories"] if len(one["items"]) == 3]
    together = story["evidence"]["recent_sold"]
    expect(bundle).to_contain_text(re.compile(rf"Recent\s+{together:.0f} of .+ all of them", re.S))
    expect(back).to_contain_text("Leaves out bulk orders with it: 0 before, 1 recent.")
    bundle.click()
    history = card(page, "History")
    expect(history.locator("header")).to_contain_text("association")
    history.get_by_role("button", name="Pin").click()
    expect(history.get_by_role("button", name="Pin")).to_have_count(0)
    [pin] = changed.get("/v1/merchandising").json()["pins"]
    assert {pin["antecedent"], pin["consequent"]} < set(BUNDLE)
    history.get_by_role("link", name="as a bundle").click()
    expect(card(page, "Cart").locator(".chip")).to_have_count(3)


def test_an_entry_opens_the_story_of_its_time_and_not_todays(page, changed):
    visit(page, changed, f"drift?consequent={OUT}")
    history = card(page, "History")
    expect(history).to_contain_text("looks back in stock")
    card(page, "Timeline").get_by_role("link").filter(has_text="looks sold out").last.click()
    expect(history).to_contain_text("From the timeline: opened on")
    page.reload()
    expect(history).to_contain_text("looks sold out")
    card(page, "Changes").get_by_role("link").filter(has_text=OUT).click()
    expect(history).to_contain_text("looks back in stock")


def test_every_entry_can_be_reached(page, changed):
    recorder = Recorder(changed.service.shop.backend)
    record, kept = recorder.read(), read_timeline(changed.service.shop.backend)
    first = kept.entries[0]
    older = [msgspec.structs.replace(first, sentence=f"Entry {number}.") for number in range(70)]
    recorder.write(record, {}, msgspec.structs.replace(kept, entries=older + kept.entries))
    visit(page, changed, "drift?entries=3")
    card(page, "Timeline").get_by_role("button", name="Next").click()
    expect(card(page, "Timeline").locator(".entry").last).to_contain_text("Entry 0.")
    recorder.write(record, {}, kept)


def test_up_to_a_date_includes_that_day_and_a_period_may_be_in_words(page, shop):
    visit(page, shop, "drift")
    for label, value in (("Up to", "2024-02-01"), ("Reference period", "20 days")):
        page.get_by_label(label).fill(value)
        page.keyboard.press("Enter")
    expect(card(page, "Periods").locator(".period")).to_contain_text(
        ["1,200 baskets", "1 Feb 2024"]
    )


def test_a_quiet_monitor_and_an_order_an_hour_ahead(page, empty_shop):
    now = clock.now() // HOUR * HOUR
    times = [*range(now - HOUR, now, HOUR // 600), now + HOUR]
    send(empty_shop, [{"time": format_time(time), "items": ["tea", "mug"]} for time in times])
    service = empty_shop.service
    Monitor(service.shop, service.history, AlertOptions("10m", "40m")).step(now)
    visit(page, empty_shop, "drift?recent=10m&reference=40m")
    expect(card(page, "Changes")).to_contain_text("Nothing has changed")
    expect(card(page, "Periods")).to_contain_text("dated long after the rest: 1")
    expect(card(page, "Timeline")).to_contain_text("the monitor saw 0 changes")


def test_an_alert_that_the_receiver_refuses_keeps_its_banner(page, tmp_path):
    with Receiver() as receiver:
        receiver.answers = [(400, {})]
        secrets = {"alert_url": receiver.url}
        with running(tmp_path / "store.db", secrets=secrets, extend=with_monitor) as client:
            alert = Alert("key", "drift", "raised", format_time(START), "Tea is sold out.")
            fields = outbox_fields([alert], "default", clock.now())
            client.service.shop.backend.write(Write(fields={OUTBOX: fields}))
            visit(page, client, "drift")
            expect(page.get_by_text("1 alert not delivered: refused")).to_be_visible()
            assert client.get("/v1/status").json()["drift"]["undelivered"] == 1
