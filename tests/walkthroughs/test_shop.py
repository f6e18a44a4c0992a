"""docs/shop.md as it is written, on a sample shop's real product export and simulated orders."""

import csv
import shutil
import time

import httpx
from playwright.sync_api import expect

from tests.browser.conftest import browser, page  # noqa: F401
from tests.connect.woocommerce import WooCommerce
from tests.servers import wait_until
from tests.walkthroughs.page import following
from tests.widget.tee_shop import visitor_of, web_site

SHIRT, JACKET = "43MCHBL4", "FORAKER-CA3"
CART = "<script>const cart = [], yourAddToCart = async (items) => cart.push(...items)</script>"


def export_orders(file):
    baskets = [[SHIRT, JACKET, "Shipping protection"]] * 10 + [["fn-penn"]] * 10
    with file.open("w") as output:
        rows = csv.writer(output)
        lines = [f"Lineitem {name}" for name in ("sku", "name", "quantity", "price")]
        rows.writerow(["Name", "Id", "Created at", "Financial Status", "Currency", *lines])
        for number, basket in enumerate(baskets, 1):
            order = f"#{number}", number, time.strftime("%Y-%m-%d 00:00:00 +1200"), "paid", "USD"
            rows.writerows([*order, item, item, 1, 10] for item in basket)


def test_from_an_export_to_the_uplift(page, tmp_path, data_dir):  # noqa: F811
    shutil.copy(data_dir / "shopify-products" / "apparel.csv", tmp_path / "products_export.csv")
    export_orders(tmp_path / "orders_export.csv")
    products = tmp_path / "products_export.csv"
    pages, values = {}, {"PRODUCT_ID": SHIRT}
    with (
        web_site(lambda path, _: (200, "text/html", pages.get(path, ""))) as origin,
        following("shop.md", tmp_path, values) as reader,
    ):
        # The pictures are to come from the test's own site.
        products.write_text(products.read_text().replace("https://cdn.shopify.com", origin))
        values |= {"https://shop.example": origin, "https://rules.shop.example": reader.url}
        reader.run("catalog load")
        reader.skip("connect")
        suggested = reader.run("recommend")
        assert "Ignored: Shipping protection" in suggested and "10 of 10" in suggested
        token, key = reader.serve("serve").splitlines()[:2]

        (html,) = reader.blocks("html")
        pages["/"] = f"<!doctype html>{CART}{html.replace('STOREFRONT_KEY', key)}"
        page.goto(origin)
        expect(page.locator(".name")).to_have_text(["Duckworth Woolfill Jacket"])
        assert visitor_of(page) is None
        with page.expect_response("**/v1/recommendations?*visitor=*"):
            page.evaluate("document.querySelector('li').className = 'old', onConsent()")
        expect(page.locator(".old")).to_have_count(0)
        with page.expect_response("**/v1/track?*"):
            page.get_by_role("button").click()
        values |= {"COOKIE_VALUE": visitor_of(page), "ADDED_ID": page.evaluate("cart[0].id")}
        assert '"accepted":1' in reader.run("curl")

        # Reports are stored every second, which no reader would outrun.
        admin = {"headers": {"authorization": f"Bearer {token}"}, "trust_env": False}
        wait_until(lambda: httpx.get(f"{reader.url}/v1/impact", **admin).json()["placements"])
        shown = " ".join(reader.run("impact").split())
        assert "0 1 1 49.00" in shown and "Holdout of 10%" in shown and "Not known yet" in shown


def test_from_a_connection(tmp_path):
    with WooCommerce(time.time() - 60) as shop:
        tee, cap, pen = (shop.add_product(name).variants[0] for name in ("Tee", "Cap", "Pen"))
        for variants in [[tee, cap], [pen]] * 3:
            shop.add_order(variants)
        values = {"https://shop.example": shop.url}
        values |= {"ck_...": "ck_key", "cs_...": "cs_secret"}
        with following("shop.md", tmp_path, values) as reader:
            reader.skip("ingest")
            assert "6 baskets" in reader.run("connect")
            for words in "recommend", "serve", "curl", "impact":
                reader.skip(words)
