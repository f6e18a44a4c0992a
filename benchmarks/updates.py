"""From new orders to a lookup that shows them, through `Recommender`, on real shops."""

import argparse
import statistics
import time

import fim

from benchmarks import real_shops
from benchmarks.harness import print_table, timed
from stream_rules import Recommender

HELD, MOVED, MIN_COUNT, LENGTH = 140_000, 100, 10, 3
SMALL_SHOP = 2_000


def update_seconds(shop, steps):
    """The median and the mean from adding each list of orders to a lookup of one of its items."""
    times = []
    for events in steps:
        item = events[0]["items"][0]
        start = time.perf_counter()
        shop.add(events)
        shop.recommend(item if isinstance(item, str) else item["id"])
        times.append(time.perf_counter() - start)
    return statistics.median(times), statistics.mean(times)


def shown(median, mean):
    return f"{median * 1000:.1f} ms (mean {mean * 1000:.1f})"


def plain(events):
    """With no customer, quantity or price, as the peer has none."""
    return [
        {"id": one["id"], "time": one["time"], "items": [line["id"] for line in one["items"]]}
        for one in events
    ]


def into_a_large_shop(events, updates):
    end = HELD + MOVED * updates
    baskets = [one["items"] for one in plain(events[end - HELD : end])]
    peer, found = min(
        timed(lambda miner=miner: miner(baskets, supp=-MIN_COUNT, zmax=LENGTH))
        for miner in (fim.eclat, fim.fpgrowth, fim.apriori)
    )
    pairs = sum(len(items) == 2 for items, _ in found)
    rows = []
    for name, orders in (("Items alone", plain(events)), ("With customers and prices", events)):
        shop = Recommender(HELD, min_count=MIN_COUNT, max_length=LENGTH)
        shop.add(orders[:HELD])
        shop.recommend("any")
        ours = update_seconds(shop, (orders[at : at + MOVED] for at in range(HELD, end, MOVED)))
        held = shop.rules(min_confidence=0, min_lift=0, max_length=2).to_polars()
        # Orders of one second may leave the window in another order than the list's.
        assert abs(len(held) / 2 - pairs) < pairs / 1000, (len(held) / 2, pairs)
        figures = {"Ours": shown(*ours), "pyfim": f"{peer * 1000:,.0f} ms"}
        rows.append({"Orders": name, **figures, "Ratio": f"{peer / ours[0]:.0f}x", "Target": "80x"})
    print_table(f"{MOVED} baskets into the Complete Journey's {HELD:,}, to a lookup", rows)


def into_small_shops(shops, updates):
    rows = []
    for name, events in shops.items():
        row = {"Shop": name}
        for label, orders in (("Items alone", plain(events)), ("With customers", events)):
            shop = Recommender()
            shop.add(orders[:SMALL_SHOP])
            shop.recommend("any")
            steps = ([order] for order in orders[SMALL_SHOP : SMALL_SHOP + updates])
            row[label] = shown(*update_seconds(shop, steps))
        rows.append(row | {"Target": "1 ms"})
    print_table(f"One order into a shop of {SMALL_SHOP:,}, to a lookup", rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    updates = 20 if parser.parse_args().quick else 100
    journey = real_shops.as_events(real_shops.complete_journey())
    into_a_large_shop(journey, updates)
    retail = real_shops.as_events(real_shops.online_retail())
    into_small_shops({"Complete Journey": journey[:3_000], "Online Retail": retail}, updates)


if __name__ == "__main__":
    main()
