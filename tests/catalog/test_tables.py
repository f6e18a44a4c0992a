import pytest

from stream_rules.base.errors import BadInput
from stream_rules.catalog.catalog import Catalog
from tests.catalog.loading import case, edits_of, loaded, on_offer, products


def read(text, columns=None, rejected=()):
    edits = edits_of(text, columns=columns)
    assert [row["index"] for row in edits.rejected] == list(rejected)
    return products(Catalog().updated(edits.changes))


@pytest.mark.parametrize(
    "text",
    [
        "sku,name,price,stock,category\n007,Tea,1299.50,1500,Drinks > Tea\n",
        '\ufeffSKU,Title,Price,Qty,Category\r\n007, Tea ,"$1,299.50","1,500",Drinks>Tea\r\n,,\r\n',
        "Our products\n\nItem ID;Name;Price;Stock;Level 2;Level 1\n"
        "007;Tea;1.299,50 €;1.500;Tea;Drinks\n",
        "id\ttitle\tprice\tstock\tdepartment\taisle\n007\tTea\t1 299,5 EUR\t1 500\tDrinks\tTea\n",
        '[{"id": "007", "name": "Tea", "price": 1299.5, "stock": 1500, "category": "Drinks>Tea"}]',
    ],
)
def test_a_sheet_is_read_however_it_was_saved(text):
    tea = {"name": "Tea", "price": 1299.5, "stock": 1500, "categories": ["Drinks", "Tea"]}
    tea |= {"currency": "EUR"} if "EUR" in text or "€" in text else {}  # $ may stand for several
    assert read(text) == {"007": {"id": "007", **tea}}


@pytest.mark.parametrize("price", ["price_cents", "Price (cents)", "unit_amount"])
def test_a_price_in_minor_units(price):
    found = read(f"id,{price},currency\na,450,€\nb,450,jpy\nc,450,\n")
    prices = [(row["price"], row.get("currency")) for row in found.values()]
    assert prices == [(4.5, "EUR"), (450, "JPY"), (4.5, None)]


def test_stock_may_be_a_word():
    found = read("id,availability\na,In stock\nb,out_of_stock\nc,YES\nd,FALSE\ne,0\nf,(2)\n")
    assert [row["stock"] > 0 for row in found.values()] == [True, False, True, False, False, False]


@pytest.mark.parametrize(
    ("header", "offered", "withheld"),
    [
        ("Archived", "N", "Y"),
        ("Product Visible?", "Y", "N"),
        ("Available for sale [Main]", "Y", "N"),
        ("product_online", "1", "2"),
        ("Stock", "Unlimited", "0"),
        ("Qty in Stock", "3", "0"),
        ("UnitsInStock", "3", "0"),
        ("Stock on hand", "3", "0"),
        ("Quantity On Hand,Available Quantity", "3,3", "3,0"),
        ("Track Inventory,Current Stock Level", "none,0", "by product,0"),
    ],
)
def test_other_platforms_say_what_is_on_offer(header, offered, withheld):
    assert list(on_offer(loaded(f"SKU,Name,{header}\na,Tea,{offered}\nb,Mug,{withheld}\n"))) == [
        "a"
    ]


def test_a_sale_price_holds_only_while_the_sale_is_on():
    found = read("SKU,Price,Sale Price,On Sale\na,5,4,No\nb,5,4,Yes\n")
    assert [row["price"] for row in found.values()] == [5, 4]


def test_a_till_s_items_with_handles_are_not_shopify_s():
    found = read("Handle,SKU,Name,Option 1 value,Price [Main]\ntea,1,Tea,,3\nmug,2,Mug,,variable\n")
    assert [(row["name"], row.get("price")) for row in found.values()] == [
        ("Tea", 3),
        ("Mug", None),
    ]


def test_prices_are_read_as_an_order_s_are():
    found = read("sku;price\na;12.990 CLP\nb;1.200,- kr\nc;15USD\n")
    assert [row["price"] for row in found.values()] == [12990, 1200, 15]


def test_bad_rows_are_left_out_and_empty_cells_change_nothing():
    text = "id,price,url\na,call us,\nb,,/b\n,3,\nc,1,javascript:alert(1)\nd,-1,\n"
    assert read(text, rejected=[0, 2, 3, 4]) == {"b": {"id": "b", "url": "/b"}}


def test_a_header_alone_is_no_product():
    assert read("id,name,price,stock\n") == {}


def test_columns_can_be_named():
    text = "Article,id,Wording\nA1,7,Tea\n"
    assert read(text, {"id": "Article", "name": "Wording"}) == {"A1": {"id": "A1", "name": "Tea"}}
    with pytest.raises(BadInput, match="the columns are Article, id, Wording"):
        read(text, {"id": "Code"})
    with pytest.raises(BadInput, match=r"no column of item ids.*--column id="):
        read("Article,Wording\nA1,Tea\n")


@pytest.mark.parametrize("header", ["UPC", "Barcode", "PLU", "Article No.", "Product #"])
def test_an_id_may_have_any_name_that_it_has_in_orders(header):
    assert read(f"{header},Name\n007,Tea\n") == {"007": {"id": "007", "name": "Tea"}}


def test_the_known_cases():
    oat, fig = {"id": "11", "name": "Oat", "price": 2}, {"id": "12", "name": "Fig", "price": 3}
    pantry = {"categories": ["Pantry"]}
    assert products(case("product-column")) == {"11": oat | pantry, "12": fig | pantry}
    assert products(case("productkey")) == {
        "11": oat | {"aliases": ["OA-1"]},
        "12": fig | {"aliases": ["FI-1"]},
    }
    assert case("parent-float").item_map.moved == {"41": "40", "42": "40"}
    catalog = case("na-price")
    assert catalog.product("A1") == {"id": "A1", "name": "Oat", "stock": 0}
    assert list(on_offer(catalog)) == ["A2"]


def test_ids_saved_as_decimals_and_parents_that_stand_for_none():
    assert read("id,parent\n1.0,0\n2.0,NA\n3.0,1\n", {}) == {"3": {"id": "3", "parent": "1"}}
    assert list(read("id,parent\n1.0,NA\nNA,\n")) == ["1.0"]


def test_ids_that_a_spreadsheet_rounded_are_not_one_product():
    edits = edits_of("sku,stock\n4.01235E+12,1\n4.01235E+12,0\n1E5,2\n")
    assert (edits.items, len(edits.rejected)) == ({"1E5"}, 2)
    assert "spreadsheet has rounded, such as 4.01235E+12" in edits.warnings[0]


def test_a_row_of_totals_is_no_product():
    assert list(read("sku,name,stock\nA,Oat,2\nTotal,,2\n")) == ["A"]
    assert list(read("sku,name,stock\nA,Oat,2\nTotal,Yoghurt,2\n")) == ["A", "Total"]


def test_a_row_with_no_sku_is_known_by_its_name():
    assert list(read("sku,name\nA,Oat\n,Fig\n")) == ["A", "Fig"]


def test_statuses_and_backorders_in_any_table():
    catalog = loaded(
        "sku,status,qty,availability\n"
        "a,active,3,\nb,Draft,3,\nc,active,0,backorder\nd,active,3,out of stock\ne,,0,\n"
    )
    assert list(on_offer(catalog)) == ["a", "c"]
    later = loaded("sku,status,availability\na,,\nb,active,\nc,,Sold out\n", catalog)
    assert list(on_offer(later)) == ["a", "b"]


def test_stock_is_added_up_over_locations():
    found = read("sku,warehouse,qty\na,North,4\na,South,0\nb,North,-1\nb,South,1\n")
    assert [row["stock"] for row in found.values()] == [4, 1]


@pytest.mark.parametrize(
    ("sale", "days", "price"),
    [
        ("8", "", 8),
        ("0", "", 10),
        ("12", "", 10),
        ("8", "2020-01-01T00:00Z/2999-01-01T00:00Z", 8),
        ("8", "2020-01-01T00:00Z/2020-02-01T00:00Z", 10),
        ("8", "2998-01-01T00:00Z/2999-01-01T00:00Z", 10),
        ("8", "1/2/2020", 10),
    ],
)
def test_a_sale_price_holds_on_its_days(sale, days, price):
    text = f"id,price,sale_price,sale_price_effective_date\na,10 USD,{sale} USD,{days}\n"
    assert read(text)["a"]["price"] == price
    assert bool(edits_of(text).warnings) == (days == "1/2/2020")


def test_rows_with_one_product_id_are_its_variants():
    catalog = loaded("sku,variant_id,product_id,handle\nS,71,7,tee\nM,72,7,tee\nMUG,81,8,mug\n")
    assert set(catalog.item_map.targets(["S", "M", "71", "72", "7", "tee"])) == {"7"}
    assert set(catalog.item_map.targets(["MUG", "81", "8", "mug"])) == {"MUG"}


def test_products_and_variants_that_are_numbered_alike_stay_apart():
    assert not loaded("id,product_id,name\n1,1,S\n2,1,M\n3,2,Mug\n4,2,Cup\n").item_map


def test_a_mapping_of_the_users_own(tmp_path):
    path = tmp_path / "erp.toml"
    path.write_text('id = "Art"\naliases = ["EAN"]\n[unpublished]\nEnded = { matches = "." }\n')
    catalog = loaded("Art,EAN,Ended\nA,40,\nB,41,2020\n", mapping=path)
    assert (list(on_offer(catalog)), catalog.item_of("41")) == (["A"], "B")
    assert "B" in on_offer(loaded("Art,EAN,Ended\nB,41,\n", catalog, mapping=path))
    with pytest.raises(BadInput, match="no column 'EAN', which the mapping 'erp' names"):
        loaded("Art,Ended\nA,\n", mapping=path)


def test_the_groceries_catalogue_has_two_levels(data_dir):
    edits = edits_of(data_dir / "groceries" / "catalog.csv")
    catalog = Catalog().updated(edits.changes)
    assert (edits.accepted, edits.rejected) == (169, [])
    assert catalog.categories_of("frankfurter") == ["meat and sausage", "sausage"]


def test_magento_s_store_views_leave_a_product_s_default_fields():
    rows = "a,,Tea,3\na,de,Tee,4\nb,fr,Tasse,\nb,,Mug,5\nc,de,Kanne,9\nd,,Cup,call us\n"
    found = read("sku,store_view_code,name,price\n" + rows, rejected=[5])
    assert [(row["name"], row["price"]) for row in found.values()] == [
        ("Tea", 3),
        ("Mug", 5),
        ("Kanne", 9),
    ]
