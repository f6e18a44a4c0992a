"""The lease and compaction, in the corners that a running service seldom reaches."""

import pytest

from stream_rules.service.ingest.ingester import Ingester
from stream_rules.store.backend import Conflict, Cursor, StoreUnavailable, Write
from stream_rules.store.compaction import BLOCK_BYTES, SMALL_BLOCKS, Compactor, plan_merges
from stream_rules.store.formats import EventBlock
from stream_rules.store.lease import LEASE, Engines, Lease
from stream_rules.store.shop import CATALOG, EVENTS, EventReader, LogReader
from tests.naive_window import NOW, parsed
from tests.services import opened


def test_a_write_of_an_earlier_term_fails(store_location):
    with opened(store_location) as shop:
        lease, standby = (Lease(shop, Engines(shop.backend.store)) for _ in range(2))
        assert lease.try_to_take(NOW)
        first = lease.term()
        assert lease.try_to_take(NOW)
        second = lease.term()
        shop.backend.write(second())
        assert not standby.try_to_take(NOW) and standby.try_to_take(NOW + LEASE + 1)
        for term in (first, second):
            with pytest.raises(Conflict):
                shop.backend.write(term())


@pytest.mark.parametrize("orders", [0, 3])
def test_compaction_passes_over_the_blanks_of_a_repeated_restore(store_location, orders):
    with opened(store_location) as shop:
        for _ in range(SMALL_BLOCKS):
            shop.backend.write(Write(appends={EVENTS: b"", CATALOG: b""}))
        for number in range(orders):
            Ingester(shop).store(parsed([{"id": number, "items": ["tea"]}]), "test")
        compactor = Compactor(shop.backend, Write)
        compactor.trim_events(lambda batch: batch.times < 0, 1000, Write())
        compactor.merge_events(1000)
        compactor.merge_catalog(1000)
        (block,) = LogReader(shop.backend, EVENTS, EventBlock)
        assert block.batch.ids == list(map(str, range(orders)))


def test_small_events_are_merged_and_read_a_bounded_number_at_a_time(store_location, monkeypatch):
    for module in ("shop", "compaction"):
        monkeypatch.setattr(f"stream_rules.store.{module}.BLOCK_EVENTS", 30)
    with opened(store_location) as shop:
        for number in range(SMALL_BLOCKS):
            Ingester(shop).store(parsed([{"type": "cancel", "id": number}]), "test")
        for _ in ("before a merge", "after it"):
            read = [block.batch.ids for block in iter(EventReader(shop.backend).read_joined, None)]
            assert read == [list(map(str, range(100)))[at : at + 30] for at in range(0, 100, 30)]
            Compactor(shop.backend, Write).merge_events(1000)
        assert len(shop.backend.block_sizes(EVENTS)) == 4


def test_a_deleted_file_acknowledges_nothing(tmp_path):
    with opened(tmp_path / "store.db") as shop:
        (tmp_path / "store.db").unlink()
        with pytest.raises(StoreUnavailable, match="deleted"):
            shop.backend.write(Write(appends={EVENTS: b"block"}))


@pytest.mark.parametrize(
    ("sizes", "runs"),
    [
        ([10] * 99, []),
        ([10] * 100, [(0, 100)]),
        ([1900, *[10] * 100], [(0, 101)]),
        ([9000, 2100, *[10] * 100], [(2, 102)]),
        ([BLOCK_BYTES - 20, *[10] * 5], [(0, 3)]),
        ([2 * BLOCK_BYTES, BLOCK_BYTES, 10], []),
    ],
)
def test_blocks_merge_when_they_fill_one_or_many_small_ones_gather(sizes, runs):
    plan = plan_merges([(Cursor(place, "t"), size) for place, size in enumerate(sizes, 1)])
    assert [(before.position, last.position) for before, last in plan] == runs
