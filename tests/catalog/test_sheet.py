import pytest

from stream_rules.base.errors import BadInput
from stream_rules.catalog.catalog import Catalog
from stream_rules.catalog.sheet import put_sheet
from stream_rules.sources.files.reader import read_table


def read(text, columns=None, rejected=()):
    edits = put_sheet(read_table(text.encode()), columns)
    assert [row["index"] for row in edits.rejected] == list(rejected)
    catalog = Catalog().updated(edits.changes)
    return {item: catalog.product(item) for item in catalog.product_ids()}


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
    assert read(text) == {"007": {"id": "007", **tea}}


def test_stock_may_be_a_word():
    found = read("id,availability\na,In stock\nb,out_of_stock\nc,YES\nd,FALSE\ne,0\nf,(2)\n")
    assert [row["stock"] > 0 for row in found.values()] == [True, False, True, False, False, False]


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
    with pytest.raises(BadInput, match="no column of item ids"):
        read("Article,Wording\nA1,Tea\n")


def test_a_shopify_export_pools_the_variants_of_a_handle():
    found = read(
        "Handle,Title,Variant SKU,Variant Inventory Qty,Variant Price,Image Src\n"
        "shirt,Shirt,SH-S,0,20.00,https://example.com/1.png\n"
        "shirt,,SH-M,4,20.00,\n"
        "shirt,,,,,https://example.com/2.png\n"
        "mug,Mug,MUG,9,5.00,\n"
        "card,Card without a SKU,,1,2.00,\n",
        rejected=[3],
    )
    parents = {item: row.get("parent") for item, row in found.items()}
    assert parents == {"SH-S": "shirt", "SH-M": "shirt", "MUG": None}


def test_a_woocommerce_export_names_parents_by_id():
    found = read(
        "ID,SKU,Name,In stock?,Stock,Regular price,Categories,Images,Parent\n"
        '10,shirt,Shirt,1,,,"Tops\\, all > Shirts, Sale","/1.png, /2.png",\n'
        "11,shirt-s,Shirt - S,0,,20,,,shirt\n"
        "12,,Shirt - M,1,4,20,,,id:10\n"
    )
    assert (found["10"]["categories"], found["10"]["image"]) == (["Tops, all", "Shirts"], "/1.png")
    assert [(row.get("parent"), row["stock"]) for row in found.values()] == [
        (None, 1),
        ("10", 0),
        ("10", 4),
    ]


def test_the_groceries_catalogue_has_two_levels(data_dir):
    edits = put_sheet(read_table(data_dir / "groceries" / "catalog.csv"))
    catalog = Catalog().updated(edits.changes)
    assert (edits.accepted, edits.rejected) == (169, [])
    assert catalog.categories_of("frankfurter") == ["meat and sausage", "sausage"]
