"""Many small simulated shops in one process: memory, idling, a flood, a restart and a takeover."""

import argparse
import random
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path
from threading import Event, local

import msgspec
import numpy as np

from benchmarks import orders
from benchmarks.harness import long_tail_baskets, print_table, timed
from benchmarks.load import Connection
from stream_rules.base.times import DAY
from stream_rules.events.batch import Parsed
from stream_rules.service import clock
from stream_rules.service.ingest.ingester import Ingester
from stream_rules.store.backend import START, Write
from stream_rules.store.opening import open_store
from stream_rules.store.shop import Shop
from tests.servers import RedisServer
from tests.services import ServiceProcess

ORDERS, ITEMS, SIZE, DAYS = 2_000, 500, 3, 90  # of each shop
DISTINCT = 4
RATE, BATCH = 100, 5_000
TARGETS = {
    "Memory for each further shop": "6 MB",
    "Idle, of a core": "5%",
    "The others' freshness during the import, p99": "1 s",
    "Restart until every shop answers": "30 s",
    "An engine killed, until all are led again": "30 s",
    "Orders lost": "0",
}


class Trial:
    """One store's shops, and the process that serves them."""

    def __init__(self, stack, kind, shops):
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.location = str(self.folder / "shops.db")
        if kind == "Redis":
            self.location = stack.enter_context(RedisServer(self.folder)).url
        self.names = [f"shop-{number}" for number in range(shops)]
        self.sent = Counter(dict.fromkeys(self.names, ORDERS))
        self.figures = {}
        self._stack, self._ids = stack, count(ORDERS)
        self.server = self.process("server", "--all-shops")

    def process(self, name, *options):
        options = ("--store", self.location, "--shop", self.names[0], *options)
        process = ServiceProcess(self.folder / name, "serve", *options)
        self._stack.callback(process.kill)
        return process

    def fill_and_start(self):
        """A few shops are counted, fitted and watched. The rest are copies, which saves minutes."""
        with closing(open_store(self.location)) as store:
            for seed, name in enumerate(self.names[:DISTINCT]):
                Ingester(Shop(store.open(name))).store(_history(seed), "file")
            self.server.start()
            self._until(lambda rows: all(row["drift"]["last_look"] for row in rows))
            self._until_calm()
            self._memory_of_few = self._memory_in_use(self.names[:DISTINCT])
            self.server.stop()
            for number, name in list(enumerate(self.names))[DISTINCT:]:
                original = self.names[number % DISTINCT]
                _clone(store.open(original), store.open(name))
                self.sent[name] = self.sent[original]
        self.server.start()
        self._until_calm()

    def note_memory(self):
        further = self._memory_in_use(self.names) - self._memory_of_few
        each = further / (len(self.names) - DISTINCT)
        self.figures["Memory for each further shop"] = f"{each / 1e6:.1f} MB"

    def _memory_in_use(self, names):
        self._order_in_each(names)
        _look_up(self.server, names)
        return self.server.memory("VmRSS")

    def _order_in_each(self, names):
        """Returns once all are counted."""
        with closing(Connection(self.server)) as http:
            for name in names:
                self._order(http, name, wait=False)
                self.sent[name] += 1
        return self._until(
            lambda rows: all(
                (row["events"], row["lag"]) == (self.sent[row["name"]], 0) for row in rows
            )
        )

    def _until_calm(self):
        """The work that follows a start has ended. If it never does, the idle figure shows that."""
        for _ in range(30):
            before = self.server.cpu_seconds()
            time.sleep(2)
            if self.server.cpu_seconds() - before < 0.12:
                return

    def costs(self):
        """CPU seconds and bytes of the work that every shop adds to. Call it after a start."""

        def use_each():
            self._memory_in_use(self.names)
            self._until_calm()  # or the work that orders set off is charged to what comes next

        spent = {"Start, until calm": self.server.cpu_seconds()}
        with closing(Connection(self.server)) as http:
            for work, run in {
                "An order and a lookup in each, until calm": use_each,
                "Listing the shops, 100 times": lambda: [http.ask("/v1/shops") for _ in range(100)],
                "Scraping the metrics, 20 times": lambda: [
                    self.server.http.get("/metrics").raise_for_status() for _ in range(20)
                ],
                "Idling for 10 s": lambda: time.sleep(10),
            }.items():
                spent[work] = timed(run, clock=self.server.cpu_seconds)[0]
        return {f"{work}, CPU s": seconds for work, seconds in spent.items()} | {
            "Peak memory, MB": self.server.memory() / 1e6
        }

    def flood(self, bodies):
        """The first shop is sent its orders as fast as it takes them, until they all show."""
        path = f"/shops/{self.names[0]}/v1/events"
        with self._steady_orders(wait=True) as delays, closing(Connection(self.server)) as http:
            started = time.perf_counter()
            for body in bodies:
                answer = http.ask(path + "?wait=true" * (body is bodies[-1]), body)
                self.sent[self.names[0]] += answer["accepted"]
            self.figures["The import"] = f"{time.perf_counter() - started:.0f} s"
        for name, percent in (("median", 50), ("p99", 99)):
            figure = f"{np.percentile(delays, percent):.2f} s"
            self.figures[f"The others' freshness during the import, {name}"] = figure

    def restart(self):
        self.server.kill()
        self.server.is_ready = lambda: self.server.answers("/healthz")
        took, _ = timed(lambda: _look_up(self.server.start(), self.names))
        self.figures["Restart until every shop answers"] = f"{took:.0f} s"

    def takeover(self):
        """A second engine takes its share, and is killed while orders come."""
        with self.process("engine", "--all-shops", "--role", "engine") as second:
            with closing(open_store(self.location)) as store:

                def are_shared(rows):
                    leaders = {Shop(store.open(name)).meta().engine for name in self.names}
                    is_led = len(leaders) == 2 and None not in leaders
                    return is_led and not any(row["lag"] for row in rows)

                self._until(are_shared)
            with self._steady_orders(wait=False):
                time.sleep(1)
                second.kill()
                killed = time.perf_counter()
                time.sleep(1)
        rows = self._order_in_each(self.names)  # a shop counts it only once it is led again
        self.figures["An engine killed, until all are led again"] = (
            f"{time.perf_counter() - killed:.0f} s"
        )
        small = (row for row in rows if row["name"] != self.names[0])  # its window may have slid
        self.figures["Orders lost"] = sum(self.sent[row["name"]] - row["baskets"] for row in small)

    def _until(self, is_so):
        with closing(Connection(self.server)) as http:
            for _ in range(600):
                if is_so(rows := http.ask("/v1/shops")["shops"]):
                    return rows
                time.sleep(0.5)
        raise TimeoutError

    def _order(self, http, name, wait):
        number = next(self._ids)
        items = random.Random(number).sample(orders.ITEM_IDS[:ITEMS], SIZE)
        body = msgspec.json.encode({"id": f"live-{number}", "items": items})
        http.ask(f"/shops/{name}/v1/events?wait={str(wait).lower()}", body)

    @contextmanager
    def _steady_orders(self, wait):
        """Gives a list that ends up with each order's seconds from being due to being answered."""
        stop, own, chance, delays = Event(), local(), random.Random(1), []

        def send(name, due):
            own.http = getattr(own, "http", None) or Connection(self.server)
            self._order(own.http, name, wait)
            return name, time.perf_counter() - due

        def keep_pace():
            sending, due = [], time.perf_counter()
            while not stop.wait(max(0, due - time.perf_counter())):
                sending.append(pool.submit(send, chance.choice(self.names[1:]), due))
                due += 1 / RATE
            return sending

        with ThreadPoolExecutor(2 * RATE) as pool:
            pacing = pool.submit(keep_pace)
            try:
                yield delays
            finally:
                stop.set()
        for name, delay in (one.result() for one in pacing.result()):
            self.sent[name] += 1
            delays.append(delay)


def _history(seed):
    batch = orders.as_batch(long_tail_baskets(ORDERS, ITEMS, SIZE, seed).items.reshape(-1, SIZE))
    times = clock.now() - np.arange(ORDERS, 0, -1) * (DAYS * DAY // ORDERS)
    return Parsed(replace(batch, times=times), lambda _: ("", 0), [])


def _clone(original, copy):
    logs, hashes = original.names()
    for log in logs:
        blocks = {block.cursor.position: block.data for block in original.read(log, START)}
        for position in range(1, max(blocks) + 1):
            copy.write(Write(appends={log: blocks.get(position, b"")}))
    copy.write(Write(fields={name: original.fields(name) for name in hashes}))


def _look_up(server, names):
    with closing(Connection(server)) as http:
        for name in names:
            assert http.ask(f"/shops/{name}/v1/recommendations?item=sku1")["recommendations"]


def idle(trials, seconds, figure):
    """In full, for as long as the longest period of a shop's jobs."""
    before = [trial.server.cpu_seconds() for trial in trials]
    time.sleep(seconds)
    for trial, spent in zip(trials, before, strict=True):
        trial.figures[figure] = f"{(trial.server.cpu_seconds() - spent) / seconds:.1%}"


def scale(kind, shops):
    costs = {}
    for total in (shops // 10, shops):
        with ExitStack() as stack:
            trial = Trial(stack, kind, total)
            trial.fill_and_start()
            costs[f"{total} shops"] = trial.costs()
    few, many = costs.values()
    rows = [
        {"": name}
        | {size: f"{figures[name]:.2f}" for size, figures in costs.items()}
        | {"Growth (at most 12x)": f"{many[name] / max(few[name], 0.01):.1f}x"}
        for name in few
    ]
    print_table(f"Ten times the shops: {kind}", rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--shops", type=int)
    parser.add_argument("--store", choices=["Redis", "File"])
    parser.add_argument("--scale", action="store_true", help="compare with a tenth of the shops")
    asked = parser.parse_args()
    shops, imported, idle_seconds = (20, 50_000, 3) if asked.quick else (500, 1_000_000, 60)
    shops = asked.shops or shops
    if asked.scale:
        scale(asked.store or "Redis", max(shops, 10 * DISTINCT))
        return
    codes = orders.item_codes(imported)
    bodies = [
        b"\n".join(orders.as_messages(codes[at : at + BATCH], ORDERS + at))
        for at in range(0, imported, BATCH)
    ]
    with ExitStack() as stack:
        kinds = [asked.store] if asked.store else ["Redis", "File"]
        trials = [Trial(stack, kind, shops) for kind in kinds]
        with ThreadPoolExecutor() as pool:
            list(pool.map(Trial.fill_and_start, trials))
        idle(trials, idle_seconds, "After a start, while each shop has its rerun, of a core")
        idle(trials, idle_seconds, "Idle, of a core")
        for trial in trials:
            trial.note_memory()
            trial.flood(bodies)
            trial.restart()
            trial.takeover()
            trial.server.kill()
    rows = [
        {"": name, "Target": TARGETS.get(name, "")}
        | {kind: trial.figures[name] for kind, trial in zip(kinds, trials, strict=True)}
        for name in trials[0].figures
    ]
    print_table(f"{shops} shops of {ORDERS:,} orders; one imports {imported:,}", rows)


if __name__ == "__main__":
    main()
