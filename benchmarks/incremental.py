"""100 baskets in and 100 out of a large window, against mining it again; and how that scales."""

import argparse
import multiprocessing
import resource
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import fim

from benchmarks import orders
from benchmarks.harness import print_table, timed
from stream_rules.catalog.item_map import ItemMap
from stream_rules.engine.core import Engine
from stream_rules.mining.thresholds import MiningOptions
from stream_rules.service.warm_up import warm_up
from stream_rules.window.spec import WindowSpec

MOVED, UPDATES, BLOCK = 100, 200, 100_000
PARTS = ["peer", "scale", "customers"]
NOW = 2 * orders.FIRST_TIME


def run(total, with_peer):
    """Load a window, update it, and audit the result with a rerun."""
    warm_up()
    engine, loading = Engine(WindowSpec.parse(total), MiningOptions(), ItemMap()), 0
    blocks = [orders.item_codes(BLOCK, seed) for seed in range(total // BLOCK)]
    for number, codes in enumerate(blocks):
        batch = orders.as_batch(codes, number * BLOCK)
        loading += timed(lambda batch=batch: engine.add(batch, NOW))[0]
    loading += timed(lambda: (engine.tick(NOW), engine.settle(), engine.take_changes()))[0]

    new = orders.item_codes(MOVED * UPDATES, seed=10**6)
    updates = []
    for start in range(0, len(new), MOVED):
        batch = orders.as_batch(new[start : start + MOVED], total + start)
        updates.append(timed(lambda batch=batch: _update(engine, batch), collect=False)[0])
    counted = engine.by_kind["bought"]
    counts, thresholds = counted.counts, counted.counts.thresholds
    assert counts.baskets == total and not counted.suspended
    figures = {
        "load": loading,
        "update": statistics.mean(updates),  # the mean has the occasional merge of tables in it
        "rerun": statistics.median(timed(counted.rerun_now)[0] for _ in range(3)),
        "memory": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10,
        "thresholds": f"pairs from {thresholds.pair}, triples from {thresholds.longer}",
    }
    assert not counted.audit_faults
    if with_peer:
        window = [basket for codes in (*blocks, new) for basket in codes.tolist()][-total:]
        figures["peer"] = _peer(window, counts, engine.vocabulary)
    return figures


def with_customers(total):
    """CPU seconds and bytes for a window of five orders to a customer."""
    warm_up()
    moved = MOVED * UPDATES
    customers = orders.customer_numbers(total + moved)
    codes = orders.with_repeats(orders.item_codes(total + moved), customers)

    def batch(start, size):
        names = list(map(str, customers[start : start + size].tolist()))
        return replace(orders.as_batch(codes[start : start + size], start), customers=names)

    def cpu(work, *arguments):
        return timed(lambda: work(*arguments), collect=False, clock=time.process_time)[0]

    engine, before = Engine(WindowSpec.parse(total), MiningOptions(), ItemMap()), _reset_peak()
    loading = sum(
        cpu(engine.add, batch(at, min(BLOCK, total)), NOW) for at in range(0, total, BLOCK)
    )
    loading += cpu(lambda: (engine.tick(NOW), engine.settle(), engine.take_changes()))
    updates = [cpu(_update, engine, batch(at, MOVED)) for at in range(total, total + moved, MOVED)]
    counted = engine.by_kind["bought"]
    rerun = cpu(counted.rerun_now)
    assert counted.counts.baskets == total and not counted.audit_faults
    memory = _memory("VmHWM") - before
    return {"load": loading, "update": statistics.mean(updates), "rerun": rerun, "memory": memory}


def _reset_peak():
    """Returns the memory in use now."""
    Path("/proc/self/clear_refs").write_text("5")
    return _memory("VmRSS")


def _memory(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) << 10 for line in lines if line.startswith(field))


def _update(engine, batch):
    engine.add(batch, NOW)
    engine.tick(NOW)
    engine.take_changes()


def _peer(window, counts, vocabulary):
    """The best of pyfim's miners for pairs, plus the best for triples, at our thresholds."""
    code_of = [orders.ITEM_IDS[code] for code in range(orders.ITEMS)]
    code_of, seconds = vocabulary.find(code_of), 0
    for length in (2, 3):
        settings = {"supp": -counts.thresholds.min_count(length), "zmin": length, "zmax": length}
        best = float("inf")
        for miner in (fim.apriori, fim.eclat, fim.fpgrowth):
            took, found = timed(lambda miner=miner, s=settings: miner(window, **s))
            best = min(best, took)
        seconds += best
        theirs = code_of[[items for items, _ in found]]
        theirs.sort(axis=1)
        assert len(found) == counts.level(length).size
        assert counts.count_of(theirs).tolist() == [count for _, count in found]
    return seconds


def _in_new_process(work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--part", choices=PARTS, action="append")
    arguments = parser.parse_args()
    total, parts = BLOCK if arguments.quick else 10**6, arguments.part or PARTS
    if parts != ["customers"]:
        small = _in_new_process(run, total, "peer" in parts)
    if "peer" in parts:
        row = {
            "Window": f"{total:,}; {small['thresholds']}",
            "Update": f"{small['update'] * 1000:.1f} ms",
            "pyfim": f"{small['peer']:.1f} s",
            "Ratio": f"{small['peer'] / small['update']:,.0f}x",
            "Target": "500x",
            "Our periodic rerun": f"{small['rerun']:.2f} s",
        }
        print_table("100 baskets in and 100 out", [row])
    if "scale" in parts:
        large = _in_new_process(run, 10 * total, False)
        _print_growth("The engine at ten times the size", total, small, large)
    if "customers" in parts:
        sizes = total // 10, total
        figures = [_in_new_process(with_customers, size) for size in sizes]
        title = "Ten times the customers and their orders, in CPU time and the engine's own memory"
        _print_growth(title, sizes[0], *figures)


def _print_growth(title, total, small, large):
    rows = [
        {
            "Work": work,
            f"{total:,} orders": f"{small[key] / scale:.2f} {unit}",
            f"{10 * total:,}": f"{large[key] / scale:.2f} {unit}",
            "Growth": f"{large[key] / small[key]:.1f}x",
            "At most": limit,
        }
        for work, key, scale, unit, limit in (
            ("Fold and count", "load", 1, "s", "12x"),
            ("Rerun", "rerun", 1, "s", "12x"),
            ("Peak memory", "memory", 1e9, "GB", "12x"),
            ("Update", "update", 1e-3, "ms", "10x"),
        )
    ]
    print_table(title, rows)


if __name__ == "__main__":
    main()
