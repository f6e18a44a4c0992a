"""The snippet of docs/storefront.md, on a shop's site at another origin."""

import re
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
from playwright.sync_api import expect

from tests.browser.shop import AWKWARD_ID, FORMULA, MARKUP, stock
from tests.services import running

DOC = Path(__file__).parents[2] / "docs" / "storefront.md"
SECRETS = {"admin_token": "a-token-for-this-test", "storefront_key": "public-key"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The site's folder and its origin."""
    folder = tmp_path_factory.mktemp("site")
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def service(site, tmp_path_factory):
    store = tmp_path_factory.mktemp("service") / "store.db"
    with running(store, secrets=SECRETS, origins=(site[1],)) as client:
        client.headers["authorization"] = f"Bearer {SECRETS['admin_token']}"
        stock(client)
        mug = {"id": "m1", "url": "/products/mug", "image": "/mug.png", "price": 4.5}
        client.post("/v1/catalog", json=mug).raise_for_status()
        yield client


def paste(page, site, service):
    """Open a page of the site with the snippet on it, and return the snippet's element."""
    folder, origin = site
    snippet = re.search(r"```html\n(.*?)```", DOC.read_text(), re.DOTALL)[1]
    for placeholder, value in {
        "https://rules.shop.example": str(service.base_url),
        "STOREFRONT_KEY": SECRETS["storefront_key"],
        "PRODUCT_ID": "t1",
    }.items():
        snippet = snippet.replace(placeholder, value)
    (folder / "index.html").write_text(f'<!doctype html><html lang="en">{snippet}')
    page.goto(origin)
    return page.locator("bought-together")


def change(widget, **attributes):
    widget.evaluate(
        "(element, given) => Object.entries(given).forEach((one) => element.setAttribute(...one))",
        attributes,
    )


def test_it_shows_products_and_follows_its_attributes(page, site, service):
    widget = paste(page, site, service)
    expect(widget.get_by_role("heading")).to_have_text("Frequently bought together")
    mug = widget.get_by_role("link").first
    expect(mug).to_have_text("Mug$4.50")
    expect(mug).to_have_attribute("href", f"{site[1]}/products/mug")
    expect(mug.locator("img")).to_have_attribute("src", f"{site[1]}/mug.png")

    change(widget, item="", items="t1, m1", limit="1", heading=MARKUP)
    expect(widget.locator("h2, .name")).to_have_text([MARKUP, "Teapot"])
    change(widget, items="", item=FORMULA)
    expect(widget.locator(".name")).to_have_text([MARKUP])
    change(widget, item=AWKWARD_ID)
    expect(widget.locator(".name")).to_have_text([FORMULA])


@pytest.mark.parametrize("wrong", [{"key": "wrong"}, {"item": "unheard-of"}, {"limit": "many"}])
def test_it_shows_nothing_when_it_has_nothing(page, site, service, wrong):
    widget = paste(page, site, service)
    expect(widget).to_contain_text("Mug")
    change(widget, **wrong)
    expect(widget.locator("*")).to_have_count(0)


def test_it_shows_nothing_on_a_site_that_is_not_allowed(page, site, tmp_path):
    with running(tmp_path / "store.db", secrets=SECRETS) as closed:
        closed.headers["authorization"] = f"Bearer {SECRETS['admin_token']}"
        stock(closed)
        with page.expect_console_message(lambda message: "<bought-together>" in message.text):
            widget = paste(page, site, closed)
        expect(widget.locator("*")).to_have_count(0)


def test_it_links_only_to_web_addresses(page, site, service):
    # The catalogue refuses these, so a mock stands in for the service.
    addresses = ["javascript:alert(1)", " java\nscript:alert(1)", "data:text/html,x", "http://["]
    rows = [{"item": "a", "name": "A", "url": one, "image": one} for one in addresses]
    page.route(
        "**/v1/recommendations?*", lambda route: route.fulfill(json={"recommendations": rows})
    )
    widget = paste(page, site, service)
    expect(widget.locator("li")).to_have_count(len(addresses))
    expect(widget.locator("[href], [src]")).to_have_count(0)
