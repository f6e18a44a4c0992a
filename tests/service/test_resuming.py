"""A new engine adopts the stored counts just where they are those of its own baskets."""

import logging
import math
import weakref
from concurrent.futures import Future
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest

from stream_rules.base.times import HOUR, SECOND, format_time
from stream_rules.catalog import edits
from stream_rules.engine import core, rerun
from stream_rules.mining.incremental.tracker import TickBounds
from stream_rules.service import clock
from stream_rules.service.follow.replica import Replica
from stream_rules.service.jobs import in_background
from stream_rules.service.lead import maintenance, publisher
from stream_rules.service.lead.leader import Leader
from stream_rules.service.metrics import Metrics
from stream_rules.service.settings import EngineSettings
from stream_rules.store import formats
from stream_rules.store.backend import START, HistoryChanged, Replacement, StoreUnavailable, Write
from stream_rules.store.formats import EventBlock
from stream_rules.store.lease import Engines, Lease
from stream_rules.store.shop import COUNTS, EVENTS
from stream_rules.window.spec import WindowSpec
from tests import naive_window
from tests.naive_counts import assert_exact
from tests.naive_window import batches, parsed, random_clicks, random_orders
from tests.servers import wait_until
from tests.service.drift_rig import store
from tests.service.test_stored_counts import OPTIONS, assert_stored, post
from tests.services import opened, running

BASKETS = [["a", "b"], ["c", "d"]] * 3
ORDERS = [{"id": number, "items": items} for number, items in enumerate(BASKETS)]


@pytest.fixture
def shop(store_location):
    with opened(store_location) as one:
        yield one


def in_a_thread(work, urgency="usual"):
    return in_background("test", work)


@pytest.fixture
def lead(shop, caplog):
    """Starts a term, whose attribute `adopted` says what it logged."""
    lease = Lease(shop, Engines(shop.backend.store))
    caplog.set_level(logging.INFO)

    def start(replica=None, **options):
        assert lease.try_to_take(clock.now())
        settings = EngineSettings.from_options(**options)
        shop.configure(lambda _: settings.as_options())
        leader = Leader(shop, lease, settings, replica, Metrics(), in_a_thread)
        leader.step()
        counted = [one for one in caplog.records if one.msg == "counted the log"]
        leader.adopted = counted[-1].from_stored_counts
        return leader

    return start


def replace_log(shop, log, data):
    shop.backend.write(Write(replacements=[Replacement(log, 1, shop.backend.head(log), data)]))


@pytest.mark.parametrize("seed", range(3))
def test_each_term_goes_on_from_the_last_though_the_log_is_ahead(shop, lead, seed):
    random, options = Random(seed), OPTIONS[seed]
    events = random_orders(random, 50) + random_clicks(random, 20)
    random.shuffle(events)
    spec, adopted = WindowSpec.parse(options["window"]), []
    for batch, so_far in batches(random, events):
        store(shop, batch)
        adopted.append(lead(**options).adopted)
        assert_stored(shop, naive_window.window(naive_window.orders(so_far), spec))
        stored, sessions = Replica(shop).poll(), naive_window.sessions(so_far)
        assert_exact(
            stored.counts["viewed"], stored.vocabulary, naive_window.window(sessions, spec)
        )
    assert not adopted[0] and all(adopted[1:])


def test_adopting_mines_nothing_and_keeps_the_names(shop, lead, monkeypatch):
    store(shop, [*ORDERS, {"items": [{"id": "a", "name": "Old"}, {"id": "b", "name": "Kept"}]}])
    lead()
    store(shop, [{"items": [{"id": "a", "name": "New"}, "e"]}])
    monkeypatch.setattr(rerun, "count_itemsets", None)
    assert lead(keep="all").adopted
    assert_stored(shop, [*BASKETS, ["a", "b"], ["a", "e"]])
    assert Replica(shop).poll().names == {"a": "New", "b": "Kept"}


@pytest.mark.parametrize(
    ("options", "baskets", "shown"),
    [
        ({"window": "2"}, BASKETS[4:], (2, 3)),
        ({}, BASKETS, (2, 3)),
        ({"min_count": 1}, BASKETS, (1, 3)),
        ({"min_count": 4, "max_length": 2}, BASKETS, (4, 2)),
    ],
)
def test_other_settings_are_mined_anew(shop, lead, options, baskets, shown):
    store(shop, ORDERS)
    lead(min_count=4)
    leader = lead(**options)
    thresholds = leader.engine.counts["bought"].thresholds
    assert not leader.adopted and (thresholds.pair, thresholds.max_length) == shown
    assert_stored(shop, baskets)


def test_only_an_edit_that_changes_baskets_is_mined_anew(shop, lead):
    store(shop, ORDERS)
    lead()
    shop.edit_catalog(edits.ignore_item("unsold"))
    assert lead().adopted
    shop.edit_catalog(edits.put_products([{"id": "c", "parent": "top"}]).changes)
    assert [lead().adopted, lead().adopted] == [False, True]
    assert_stored(shop, [["a", "b"], ["top", "d"]] * 3)


def test_time_that_passed_meanwhile_moves_the_window(shop, lead, monkeypatch):
    now = clock.now()
    times = [format_time(now), format_time(now + 20 * HOUR)]
    store(
        shop, [{"time": time, "items": items} for time, items in zip(times, BASKETS, strict=False)]
    )
    lead(window="2h")
    assert_stored(shop, BASKETS[:2])
    monkeypatch.setattr(clock, "now", lambda: now + 3 * HOUR)
    assert lead(window="2h").adopted
    assert_stored(shop, BASKETS[1:2])


@pytest.mark.parametrize("baskets", [BASKETS[:3], [["a", "c"], ["b", "d"]] * 3])
def test_counts_of_another_log_are_not_adopted(shop, lead, baskets):
    """The second has the same positions, basket sizes and item counts."""
    store(shop, ORDERS)
    lead()
    other = parsed([{"items": items} for items in baskets]).batch
    replace_log(shop, EVENTS, formats.encode(EventBlock(0, other)))
    assert not lead().adopted
    assert_stored(shop, baskets)


def test_a_store_that_was_rolled_back_goes_on_from_its_own_counts(redis_server):
    with redis_server.client() as redis:
        redis.flushall()
        with running(redis_server.url) as client:
            post(client, ORDERS)
        saved = {key: redis.dump(key) for key in redis.scan_iter()}
        with running(redis_server.url) as client:
            post(client, [{"items": ["lost", "a"]}] * 2)
            with redis.pipeline() as at_once:
                at_once.flushall()
                for key, value in saved.items():
                    at_once.restore(key, 0, value)
                at_once.execute()
            wait_until(lambda: client.get("/v1/status").json()["baskets"] == len(BASKETS))
            post(client, [{"items": ["new", "a"]}] * 2)
            served, baskets = client.service.follower.generation, BASKETS + [["a", "new"]] * 2
            assert_exact(served.counts["bought"], served.vocabulary, baskets)
            assert_stored(client.service.shop, baskets)


def test_counts_that_awaited_a_rerun_are_not_adopted(shop, lead, monkeypatch):
    monkeypatch.setattr(core, "TickBounds", lambda: TickBounds(longer=1))
    leader, baskets = lead(), [list("abcde")] * 2
    store(shop, [{"items": items} for items in baskets])
    leader.step()
    assert shop.meta().progress.description["suspended"]
    assert not lead().adopted
    assert_stored(shop, baskets)


def test_damaged_counts_are_written_anew(shop, lead):
    store(shop, ORDERS)
    lead()
    replace_log(shop, COUNTS, shop.backend.read(COUNTS, START)[-1].data[:-3])
    assert not lead().adopted
    assert_stored(shop, BASKETS)


def test_items_are_numbered_anew_once_most_are_unused(shop, lead, monkeypatch):
    store(shop, [*ORDERS, {"id": "z", "items": ["e"]}])
    assert [lead(window="1").adopted, lead(window="1").adopted] == [False, True]
    monkeypatch.setattr(maintenance, "_FEW_ITEMS", 2)
    assert not lead(window="1").adopted


def test_unused_items_are_dropped_though_each_round_has_new_tasks(shop, lead, monkeypatch):
    monkeypatch.setattr(maintenance, "ROUND", 0)
    monkeypatch.setattr(maintenance, "_FEW_ITEMS", 2)
    store(shop, ORDERS)
    leader = lead(window="1", keep="10d")
    leader.maintenance._job.result()
    monkeypatch.setattr(leader.maintenance, "_background", lambda work: Future())  # a busy process
    store(shop, [{"items": [item]} for item in "stuvwxyz"])
    leader.step()
    assert leader.wants_new_term


@pytest.mark.parametrize(("sold", "is_worth_it"), [(10, True), (1000, False)])
def test_a_small_shop_keeps_fewer_unused_items_than_a_large_one(sold, is_worth_it):
    counts = {"bought": SimpleNamespace(item_counts=np.full(100, sold))}
    assert maintenance.are_mostly_unused(20_000, counts) == is_worth_it


def test_the_periodic_rerun_audits_adopted_counts(shop, lead, store_location):
    store(shop, ORDERS)
    leader = lead()
    block = formats.decode(shop.backend.read(COUNTS, START)[-1].data, formats.CountBlock)
    for changes in block.changes["bought"]:
        changes.tables[0].counts[:] += 1
    replace_log(shop, COUNTS, formats.encode(block))
    leader.maintenance.finish()
    shop.backend.write(Write(fields={"meta": {"engine": None}}))
    with running(store_location, rerun_every="0.01s") as client:
        wait_until(lambda: client.get("/v1/status").json()["reruns"]["corrections"] == 1)
        assert_stored(shop, BASKETS)


def test_a_stop_leaves_one_snapshot_of_just_what_was_published(shop, lead, monkeypatch):
    monkeypatch.setattr(publisher, "_FEW_BYTES", 1)
    leader = lead()
    store(shop, ORDERS)
    leader.step()
    leader.engine.add(parsed([{"items": ["never", "published"]}]).batch, clock.now())
    leader.engine.tick(clock.now())
    leader.maintenance.finish()
    assert len(shop.backend.block_sizes(COUNTS)) == 1
    assert sorted(Replica(shop).poll().vocabulary.ids) == list("abcd")
    assert lead().adopted
    assert_stored(shop, BASKETS)


def test_one_process_holds_its_counts_once(store_location):
    for events in (ORDERS, [], [{"items": ["a", "c"]}]):
        with running(store_location) as client:
            post(client, events)
            engine = client.service.engine._leader.engine
            assert client.service.follower.generation.counts["bought"] is engine.counts["bought"]


def test_a_past_term_is_not_kept_by_a_fit_that_waits_for_its_turn(store_location):
    orders = [{"items": ["a", f"i{number % 7}"]} for number in range(2500)]
    with running(store_location, all_shops=True) as client:
        service, spare = client.service, client.service.process.spare
        spare.rests_until = math.inf
        post(client, orders)
        wait_until(lambda: spare.waiting)
        window = weakref.ref(service.engine._leader.engine.by_kind["bought"].window)
        EngineSettings.from_options(window="2400").save(service.shop)
        wait_until(lambda: client.get("/v1/status").json()["baskets"] == 2400)
        wait_until(lambda: window() is None, 10)


@pytest.mark.parametrize("ticks_between_polls", [1, 3, 6])
def test_a_replica_beside_the_engine_agrees_with_one_that_reads_the_store(
    shop, lead, monkeypatch, ticks_between_polls
):
    leader, reads, read = lead(beside := Replica(shop)), [], shop.backend.read
    monkeypatch.setattr(shop.backend, "read", lambda *asked: reads.append(asked) or read(*asked))
    for number in range(1, 13):
        store(shop, [{"items": ["a", {"id": f"i{number % 5}", "name": f"Name {number}"}]}])
        leader.step()
        if number % ticks_between_polls == 0:
            reads.clear()
            ours = beside.poll()
            assert bool(reads) == (ticks_between_polls == 6)  # only a few offers are kept
            read_anew = Replica(shop).poll()
            assert (ours.cursor, ours.names) == (read_anew.cursor, read_anew.names)
            assert ours.progress == read_anew.progress
            assert ours.vocabulary.ids.tolist() == read_anew.vocabulary.ids.tolist()
            assert ours.counts["bought"].equals(read_anew.counts["bought"])


def test_a_read_that_fails_midway_leaves_the_replica_as_it_was(shop, lead, monkeypatch):
    leader, replica, read = lead(), Replica(shop), shop.backend.read
    before = replica.poll()
    for order in ORDERS:
        store(shop, [order])
        leader.step()

    def read_one(log, after, _):
        if after != before.cursor:
            raise StoreUnavailable("down")
        return read(log, after, 1)

    with monkeypatch.context() as patch, pytest.raises(StoreUnavailable):
        patch.setattr(shop.backend, "read", read_one)
        replica.poll()
    assert not len(before.vocabulary)
    assert_exact(replica.poll().counts["bought"], before.vocabulary, BASKETS)


@pytest.mark.parametrize("bytes_per_thread", [1 << 16, 1 << 30])
def test_large_arrays_come_back_whole_and_writable(monkeypatch, bytes_per_thread):
    monkeypatch.setattr(formats, "_BYTES_PER_THREAD", bytes_per_thread)
    batch = parsed([{"items": [f"i{n}" for n in range(k, k + 500)]} for k in range(200)]).batch
    assert batch.items.nbytes > formats._LARGE_ARRAY_BYTES
    again = formats.decode(formats.encode(EventBlock(SECOND, batch)), EventBlock).batch
    for name in ("items", "quantities", "sizes"):
        array = getattr(again, name)
        assert np.array_equal(array, getattr(batch, name)) and array.flags.writeable


def test_counts_that_are_not_adopted_leave_no_lag(shop, lead):
    store(shop, ORDERS)
    lead()
    shop.edit_catalog(edits.ignore_item("a"))
    leader = lead()
    assert (leader.adopted, leader.publisher.progress.counted) == (False, len(ORDERS))


def test_a_replica_reads_on_through_two_new_snapshots(shop, lead, monkeypatch):
    store(shop, ORDERS)
    lead()
    read, changes = shop.backend.read, [HistoryChanged("renewed")] * 2

    def read_while_renewed(*arguments):
        if changes:
            raise changes.pop()
        return read(*arguments)

    monkeypatch.setattr(shop.backend, "read", read_while_renewed)
    stored = Replica(shop).poll()
    assert_exact(stored.counts["bought"], stored.vocabulary, BASKETS)
