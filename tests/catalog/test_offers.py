import tracemalloc

import pytest

from stream_rules import Recommender, read_products
from stream_rules.catalog.catalog import Catalog
from stream_rules.catalog.edits import hide_item, put_products
from stream_rules.catalog.offers import Offer, Variant, offer_of

TEE = [
    {"id": "tee", "name": "Tee", "url": "/products/tee", "currency": "eur", "price": 1},
    {"id": "L", "parent": "tee", "price": 25, "stock": 4, "cart_id": 11, "option": "Large"},
    {"id": "M", "parent": "tee", "price": 20, "stock": 9, "cart_id": 10, "option": "Medium"},
    {"id": "S", "parent": "tee", "price": 15, "stock": 0, "cart_id": 9, "option": "Small"},
    {"id": "XS", "parent": "tee", "price": 5, "published": False},
]


def catalog_of(products):
    return Catalog().updated(put_products(products).changes)


def test_a_parent_shows_the_lowest_price_on_offer_in_its_currency():
    shop = Recommender()
    shop.add([["L", "cap"], ["S", "cap"], ["bread"], ["bread"]])
    shop.put_products(TEE)
    assert [(one.price, one.currency) for one in shop.recommend("cap")] == [(20, "EUR")]
    shop.put_products([{"id": "S", "stock": 1}])
    assert shop.recommend("cap")[0].price == 15
    shop.put_products([{"id": "M", "price": 3, "currency": "GBP"}])
    assert [(one.price, one.currency) for one in shop.recommend("cap")] == [(15, "EUR")]


def test_an_offer_lists_the_variants_to_choose_from_and_no_count_of_stock():
    catalog = catalog_of([*TEE, {"id": "cap", "name": "Cap", "stock": 3}])
    offer = offer_of("L", catalog, {"tee": "Tee"})
    assert (offer.item, offer.url, offer.selected) == ("tee", "/products/tee", "L")
    assert offer.variants == [
        Variant("S", "9", "Small", False),
        Variant("M", "10", "Medium", True, 20, "EUR"),
        Variant("L", "11", "Large", True, 25, "EUR"),
    ]
    assert offer_of("cap", catalog, {"cap": "Cap"}) == Offer("cap", "Cap", cart_id="cap")
    assert offer_of("unlisted", catalog, {}) == Offer("unlisted", "unlisted", cart_id="unlisted")
    sizes = catalog_of([{"id": f"size-{size}", "parent": "shoe"} for size in range(101)])
    assert offer_of("size-1", sizes, {}) == Offer("shoe", "shoe")
    exported = catalog_of([{"id": size, "parent": "tee"} for size in ("XS", "S", "M", "L")])
    assert [one.item for one in offer_of("tee", exported, {}).variants] == ["XS", "S", "M", "L"]
    assert offer_of("L", catalog.updated(hide_item("tee")), {}) is None


@pytest.mark.parametrize(
    "table", [b"id,price,currency\ntea,4.50,eur\n", b"id,price\ntea,4.50 EUR\n"]
)
def test_a_table_gives_the_currency(table):
    catalog = Catalog().updated(read_products(table).edits(Catalog()).changes)
    assert catalog.product("tea") == {"id": "tea", "price": 4.5, "currency": "EUR"}


def test_a_currency_is_a_code():
    (rejected,) = put_products([{"id": "tea", "currency": "£"}]).rejected
    assert "three letters" in rejected["reason"]


def test_ids_that_a_shopper_makes_up_are_not_kept():
    catalog = catalog_of(TEE)
    tracemalloc.start()
    for number in range(2_000):
        assert offer_of(f"{number:0200}", catalog, {})
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 100_000
