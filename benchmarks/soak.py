"""Memory over half an hour, while the window slides and items come and go."""

import argparse
import time
from itertools import count

import msgspec

from benchmarks import orders
from benchmarks.harness import print_table
from benchmarks.ingest import ours
from benchmarks.load import steady_orders

RATE, WINDOW, PARTS = 500, 50_000, 6
LIFE = 60_000  # orders, after which each item has given its place to a new one


def changing_orders():
    for block in count():
        for number, codes in enumerate(orders.item_codes(1000, block).tolist(), 1000 * block):
            items = [f"sku{code}-{(number + 7919 * code) // LIFE}" for code in codes]
            yield msgspec.json.encode({"id": str(number), "items": items})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    seconds = 60 if parser.parse_args().quick else 1800
    rows, started = [], time.monotonic()
    with (
        ours("--window", WINDOW) as server,
        server.redis.client() as redis,
        steady_orders(server, changing_orders(), RATE, batch=100),
    ):
        for part in range(1, PARTS + 1):
            service = store = 0
            while time.monotonic() - started < part * seconds / PARTS:
                time.sleep(1)
                service = max(service, server.memory("VmRSS"))
                store = max(store, redis.info("memory")["used_memory"])
            status = server.http.get("/v1/status").json()
            rows.append(
                {
                    "To minute": f"{part * seconds / PARTS / 60:g}",
                    "Orders": f"{status['events']:,}",
                    "Service, most": f"{service / 1e6:.0f} MB",
                    "Redis, most": f"{store / 1e6:.0f} MB",
                }
            )
    print_table(f"Soak: {RATE} orders/s through a window of {WINDOW:,}", rows)


if __name__ == "__main__":
    main()
