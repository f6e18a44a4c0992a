"""Small simulated shops, as files."""

import json
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

CASES = Path(__file__).parents[1] / "cases"

CAFE = (
    [["tea", "mug", "honey"]] * 6
    + [["tea", "mug"]] * 6
    + [["tea", "lemon"]] * 3
    + [["coffee", "milk"]] * 10
    + [["bread"]] * 15
)
_START = datetime(2024, 1, 1, tzinfo=UTC)


def orders(baskets, first=0, hours=1):
    """One order every so many hours."""
    return [
        {"id": f"o{at}", "time": (_START + timedelta(hours=at * hours)).isoformat(), "items": items}
        for at, items in enumerate(baskets, first)
    ]


def events_file(events, name="orders.jsonl"):
    Path(name).write_text("".join(json.dumps(event) + "\n" for event in events))
    return name


def cafe_file():
    return events_file(orders(CAFE), "cafe.jsonl")


def random_baskets(total, seed, together=()):
    """Three of twenty items each. With `together`, the second joins every basket of the first."""
    draw = random.Random(seed)
    baskets = [draw.sample([f"i{number}" for number in range(20)], 3) for _ in range(total)]
    return [
        sorted({*basket, *together}) if together and together[0] in basket else basket
        for basket in baskets
    ]
