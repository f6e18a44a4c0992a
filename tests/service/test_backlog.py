"""A backlog is counted in few recounts, and holds up other work only for a time."""

from itertools import repeat
from types import SimpleNamespace

import pytest

from stream_rules.service.lead import backlog as module
from stream_rules.service.lead.backlog import Backlog


@pytest.fixture
def time(monkeypatch):
    def sleep(seconds):
        clock.now += seconds

    clock = SimpleNamespace(now=100.0, sleep=sleep, monotonic=lambda: clock.now)
    monkeypatch.setattr(module, "time", clock)
    return clock


def waited(backlog, time, events, later, recount=0.0):
    """For how long the recount is put off."""
    began, coming = time.now, iter(later)
    with backlog.recounting(events, lambda: next(coming, 0)):
        seconds = time.now - began
        time.sleep(recount)
    return seconds


def test_a_few_events_are_counted_at_once_and_hold_up_nothing(time):
    backlog = Backlog()
    assert waited(backlog, time, 999, repeat(5000)) == 0
    assert backlog.seconds_left == 0


def test_a_recount_waits_for_the_end_of_a_backlog_over_its_short_gaps(time):
    assert waited(Backlog(), time, 5000, []) == pytest.approx(0.05)
    assert 1 < waited(Backlog(), time, 5000, [2000, *[2000, 0] * 10]) < 1.2


def test_a_steady_thousand_orders_a_second_are_no_backlog(time):
    assert waited(Backlog(), time, 1000, repeat(50)) == pytest.approx(0.05)


def test_an_endless_backlog_is_counted_now_and_then(time):
    backlog = Backlog()
    assert waited(backlog, time, 5000, repeat(5000), recount=2) == pytest.approx(3, abs=0.1)
    assert waited(backlog, time, 5000, repeat(5000)) == pytest.approx(6, abs=0.1)


def test_other_work_waits_for_a_backlog_but_not_for_good(time):
    backlog, began = Backlog(), time.now
    waited(backlog, time, 5000, repeat(5000))
    while backlog.seconds_left:
        waited(backlog, time, 5000, repeat(5000))
    assert 60 <= time.now - began < 64
    time.sleep(5)
    waited(backlog, time, 5000, [])
    assert backlog.seconds_left == pytest.approx(1)


def test_a_recount_that_fails_holds_up_nothing_for_long(time):
    backlog = Backlog()
    with pytest.raises(ZeroDivisionError), backlog.recounting(5000, lambda: 1 // 0):
        pass
    time.sleep(1.1)
    assert backlog.seconds_left == 0
