"""A small simulated shop with known rules, a change in its last week, and awkward names."""

import random
from datetime import UTC, datetime, timedelta

MARKUP = "<img src=x onerror=alert(1)>"
FORMULA = "=1+1"
AWKWARD_ID = "a&b=#c?,d"
NAMES = {
    "t1": "Green tea",
    "m1": "Mug",
    "p1": "Teapot",
    "chips": "Chips",
    "salsa": "Salsa",
    AWKWARD_ID: MARKUP,
    FORMULA: FORMULA,
}
DAYS, ORDERS_A_DAY = 35, 60


def _baskets():
    chance = random.Random(1)
    for number in range(DAYS * ORDERS_A_DAY):
        is_recent = number >= (DAYS - 7) * ORDERS_A_DAY
        items = {f"other-{chance.randrange(12)}" for _ in range(2)}
        if chance.random() < 0.2:
            items |= {"t1", *(one for one in ("m1", "m1", "p1") if chance.random() < 0.5)}
        if chance.random() < (0.4 if is_recent else 0.1):
            items |= {AWKWARD_ID, FORMULA} if chance.random() < 0.8 else {AWKWARD_ID}
        if number % 5 == 0:
            items.add("chips")
        if number % 5 == is_recent:  # the pair breaks up, and both sell as before
            items.add("salsa")
        yield items


BASKETS = list(_baskets())


def count(*items):
    return sum(basket.issuperset(items) for basket in BASKETS)


def sentence(antecedent, consequent):
    both, left = count(antecedent, consequent), count(antecedent)
    lift = both * len(BASKETS) / left / count(consequent)
    return (
        f"{both} of the {left} baskets with {NAMES[antecedent]} also had {NAMES[consequent]}: "
        f"{lift:.3g} times the usual rate."
    )


def send(client, events):
    client.post("/v1/events?wait=true", json=events).raise_for_status()


def stock(client):
    start, pause = datetime(2024, 1, 1, tzinfo=UTC), timedelta(days=1) / ORDERS_A_DAY
    orders = [
        {
            "time": (start + number * pause).isoformat(),
            "items": [{"id": item, "name": NAMES.get(item, item)} for item in sorted(items)],
        }
        for number, items in enumerate(BASKETS)
    ]
    send(client, orders)
