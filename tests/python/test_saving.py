"""A notebook's shop is served, and a served shop is loaded."""

import pickle
from contextlib import contextmanager

import pytest

from stream_rules import BadInput, Client, Recommender
from tests.services import running

ORDERS = [
    {"id": number, "customer": f"c{number % 5}", "items": items}
    for number, items in enumerate([["tea", {"id": "mug", "name": "Mug"}], ["jam", "bread"]] * 10)
]


@contextmanager
def served(location, **options):
    with running(location, **options) as http, Client(str(http.base_url), trust_env=False) as one:
        yield one


def stocked(shop):
    shop.add([*ORDERS, {"type": "sale"}])
    shop.put_products([{"id": "bread", "name": "Bread", "price": 3}])
    shop.pin("tea", "jam")
    shop.forget("c0")
    return shop


def answers(shop):
    status = shop.status()
    lookups = ["tea", "jam", {"customer": "c1"}, {"customer": "c0"}]
    return shop.recommend_many(lookups), [
        status[name] for name in ("baskets", "rejected", "window")
    ]


def test_a_saved_shop_is_loaded_and_served_as_it_was(tmp_path):
    shop, path = stocked(Recommender(window=12, min_count=3)), tmp_path / "shop.db"
    shop.save(path)
    assert list(tmp_path.iterdir()) == [path]
    loaded = Recommender.load(path)
    assert answers(loaded) == answers(shop) and loaded.status()["thresholds"]["pair"] == 3
    with served(path) as client:
        assert answers(client) == answers(shop)
        for again in (loaded, client):
            assert again.add(ORDERS).accepted == 16  # c0 stays forgotten
    wider = Recommender.load(path, window="all", min_support=0.1, customers=False).status()
    assert (wider["baskets"], wider["customers"]) == (16, 0)


def test_a_shop_can_be_pickled():
    shop = stocked(Recommender(window=12))
    assert answers(shop) == answers(pickle.loads(pickle.dumps(shop)))


def test_a_running_shop_is_loaded(store_location):
    with served(store_location, shop="cafe", window="12") as client:
        assert answers(stocked(client)) == answers(Recommender.load(store_location, "cafe"))
        with pytest.raises(BadInput, match="no shop 'default': it has cafe"):
            Recommender.load(store_location)


def test_saving_loses_nothing_unasked(tmp_path):
    shop, path = stocked(Recommender()), tmp_path / "shop.db"
    shop.save(path)
    shop.save(path)
    with served(path), pytest.raises(BadInput, match="in use"):
        shop.save(path, overwrite=True)
    shop.save(path)  # the service took nothing
    with served(path) as client:
        client.add([["soap"]])
    for name in ("default", "other"):
        with pytest.raises(BadInput, match="overwrite=True"):
            shop.save(path, name)
    assert Recommender.load(path).status()["baskets"] == 17
    Recommender(customers=False).save(path, overwrite=True)
    emptied = Recommender.load(path)
    emptied.add(ORDERS[:2])
    assert (emptied.status()["baskets"], emptied.status()["customers"]) == (2, 0)


def test_saving_again_does_not_delete_shoppers_reports(tmp_path):
    shop, path = stocked(Recommender()), tmp_path / "shop.db"
    shop.save(path)
    with running(path) as http:
        ticket = http.get("/v1/recommendations?item=tea&placement=cart").json()["ticket"]
        assert http.post("/v1/track", json={"ticket": ticket, "action": "seen"}).is_success
    with pytest.raises(BadInput, match="overwrite=True"):
        shop.save(path)


def test_a_wrong_path_is_left_as_it_is(tmp_path):
    (orders := tmp_path / "orders.csv").write_text("tea,mug\n" * 200)
    for path in (orders, tmp_path, tmp_path / "no" / "shop.db", "redis://127.0.0.1"):
        with pytest.raises(BadInput):
            Recommender().save(path, overwrite=True)
    with pytest.raises(BadInput, match="no store"):
        Recommender.load(tmp_path / "missing.db")
    assert list(tmp_path.iterdir()) == [orders] and orders.read_text() == "tea,mug\n" * 200
