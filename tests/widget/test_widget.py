"""The widget on a shop's site at another origin."""

import hmac
import json
import re

import pytest
from playwright.sync_api import expect

from stream_rules.service import clock
from stream_rules.store.reports import set_holdout
from tests.browser.shop import MARKUP, send
from tests.servers import wait_until
from tests.widget.tee_shop import (
    COMMA,
    CUSTOMER_SECRET,
    KEY,
    ROOT,
    change,
    open_dashboard,
    platform_file,
    send_what_was_seen,
    tool,
    visitor_of,
    wait_for_figures,
    web_site,
)

LOOKUPS = "**/v1/recommendations?*"
RESERVED = 'layout="row" style="display: block; height: 26em"'
CART = """<script>
  window.cart = [];
  window.yourAddToCart = async (items) => cart.push(...items);
</script>"""
LISTENER = f"""{CART}<script>
  document.addEventListener("bought-together-add", ({{ detail }}) =>
    detail.waitUntil(yourAddToCart(detail.items)));
</script>"""
FRAMEWORKS = {
    "plain": """
        const made = document.querySelector("main").appendChild(document.createElement(tag));
        for (const pair of Object.entries(given)) made.setAttribute(...pair);""",
    "react": """
        const root = ReactDOM.createRoot(document.querySelector("main"));
        root.render(React.createElement(tag, given));""",
    "vue": """
        Vue.createApp({ render: () => Vue.h(tag, given) }).mount("main");""",
}
LIBRARIES = {"react": "react.js", "vue": "node_modules/vue/dist/vue.global.prod.js"}


def rendered_by(framework, page, site, given):
    site.files["/app.js"] = tool(LIBRARIES[framework]).read_text() if framework != "plain" else ""
    values = f'const tag = "bought-together", given = {json.dumps(given)};'
    app = f'<script src="/app.js"></script><script>{values}{FRAMEWORKS[framework]}</script>'
    return site.open(page, f"{site.script}<main></main>{LISTENER}{app}")


def hold_lookups(page):
    held = []
    page.route(LOOKUPS, lambda route: held.append(route))
    return held


def test_a_suggestion_is_seen_clicked_added_and_earns(page, site):
    for framework in FRAMEWORKS:
        page.context.clear_cookies()
        buy_a_suggestion(page, site, framework)
    open_dashboard(page, site.service, "impact")
    for framework in FRAMEWORKS:
        row = page.get_by_role("region", name="Placements").locator("tr", has_text=framework)
        expect(row.locator("td")).to_have_text(["2", "1", "1", "1", "45.00"])
    expect(page.get_by_role("region", name="Placements")).to_contain_text("Revenue (EUR)")
    expect(page.get_by_role("region", name="Suggestions that earn most")).to_contain_text("Tee")
    page.wait_for_selector("live-chart[data-drawn=placementsPlot]")


def buy_a_suggestion(page, site, framework):
    given = {"item": "cap", "storefront-key": KEY, "placement": framework}
    given |= {"cart": "event", "consent": "true", "currency": "EUR"}
    tee = rendered_by(framework, page, site, given).locator("li", has_text="Tee")
    tee.get_by_role("link").click()
    page.wait_for_url(f"{site.origin}/products/tee")
    wait_for_figures(site.service, framework, seen=1, clicks=1, adds=0)

    page.goto(site.origin)
    tee.get_by_role("combobox").select_option("L")
    expect(tee.locator(".price")).to_have_text("€22.50")
    tee.get_by_role("button").click()
    expect(page.get_by_role("status")).to_have_text("Added to your cart: Tee")
    (line,) = page.evaluate("cart")
    assert (line["id"], line["item"], line["option"]) == ("13", "TEE-L", "L")
    wait_for_figures(site.service, framework, seen=2, adds=1)
    items = [{"id": line["item"], "price": line["price"], "quantity": 2}, {"id": "cap", "price": 9}]
    send(site.service, [{"visitor": visitor_of(page), "currency": "EUR", "items": items}])


@pytest.mark.parametrize("framework", LIBRARIES)
def test_a_swallowed_key_is_explained(page, site, framework):
    with page.expect_console_message(lambda message: "storefront-key" in message.text) as said:
        rendered_by(framework, page, site, {"item": "cap", "key": KEY})
    assert "Bearer" not in said.value.text


def test_the_first_releases_attributes_work_and_are_followed(page, site):
    element = f'<bought-together item="cap" key="{KEY}" currency="USD"></bought-together>'
    widget = site.open(page, site.script + element)
    expect(widget.get_by_role("heading")).to_have_text("Frequently bought together")
    socks = widget.locator("li > a[data-item=sock]")
    expect(socks).to_have_text("Socks$4.50")
    expect(socks).to_have_attribute("href", f"{site.origin}/products/sock")
    expect(socks.locator("img")).to_have_attribute("src", f"{site.origin}/sock.svg")
    expect(widget.locator("button, select")).to_have_count(0)

    change(widget, item="", items="cap, TEE-M", limit="1", heading=MARKUP)
    expect(widget.locator("h2, .name")).to_have_text([MARKUP, "Socks"])
    change(widget, items="pen,long")
    expect(widget.locator(".name")).to_have_text([MARKUP])
    change(widget, items="", fill="true", limit="30")
    expect(widget).to_contain_text("Cap")
    for wrong in {"key": "wrong"}, {"limit": "many"}, {"kind": "viewed"}, {"category": "none"}:
        change(widget, **wrong)
        expect(widget.locator("*")).to_have_count(0)
        change(widget, key=KEY, limit="", kind="bought", category="")
        expect(widget).to_contain_text("Cap")


def test_an_id_may_hold_a_comma(page, site):
    widget = site.show(page, f"items='{json.dumps([COMMA])}'")
    expect(widget.locator(".name")).to_have_text(["Bag"])
    change(widget, items="", item=COMMA, heading="Again")
    expect(widget.locator("h2, .name")).to_have_text(["Again", "Bag"])


def test_a_price_is_shown_only_in_its_own_currency(page, site):
    widget = site.show(page, 'item="TEE-M" currency="£"', language="en_US")
    expect(widget.locator(".price")).to_have_text(["£9.00", "£4.50"])
    for currency in "JPY", "pounds", "":
        change(widget, item=COMMA, currency=currency)
        expect(widget.locator(".price")).to_have_text(["£2.08"])
        change(widget, item="TEE-M")
        expect(widget.locator("a")).to_have_text(["Cap", "Socks"])
    for language, price in ("de_DE", "9,00 €"), ("no such language", "€9.00"):
        widget = site.show(page, 'item="TEE-M" currency="eur"', language=language)
        expect(widget.locator(".price").first).to_have_text(price)


def test_a_hung_request_takes_the_old_list_down_and_is_given_up(page, site):
    page.clock.install()
    widget = site.show(page, 'item="cap"')
    expect(widget).to_contain_text("Tee")
    hold_lookups(page)
    with page.expect_request(LOOKUPS):
        change(widget, item="pen")
    page.clock.run_for(500)
    assert widget.locator("*").count() == 0
    with page.expect_console_message(lambda message: "did not answer" in message.text):
        page.clock.run_for(8000)


def test_a_long_name_does_not_widen_the_page(page, site):
    page.set_viewport_size({"width": 320, "height": 700})
    for layout in "grid", "row", "bundle":
        attributes = f'item="pen" layout="{layout}" cart="event"'
        widget = site.show(page, attributes, before='<div style="display: flex">')
        expect(widget).to_contain_text("Supercalifragilistic")
        assert page.evaluate("document.documentElement.scrollWidth") == 320


@pytest.mark.parametrize(("item", "tiles"), [("cap", 2), ("pen", 2), ("unheard-of", 0)])
def test_nothing_on_the_screen_moves(page, site, item, tiles):
    page.set_viewport_size({"width": 375, "height": 700})
    held = hold_lookups(page)
    theme = "<style>h2 { font-size: 2.5em; margin: 1em 0 } img { height: auto }</style>"
    with page.expect_request(LOOKUPS):
        widget = site.show(page, f'item="{item}" cart="event" {RESERVED}', theme, "<hr>")
    before = page.locator("hr").bounding_box()
    with page.expect_event("requestfinished", lambda request: "/v1/rec" in request.url):
        held[0].continue_()
    expect(widget.locator("li")).to_have_count(tiles)
    page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done, 50)))")
    assert page.locator("hr").bounding_box() == before
    assert widget.evaluate("(it) => it.scrollHeight <= it.clientHeight")


def test_below_the_screen_it_is_not_seen_and_empty_space_is_given_up(page, site):
    tall = '<div style="height: 3000px"></div>'
    widget = site.show(page, f'item="unheard-of" placement="far down" {RESERVED}', tall)
    expect(widget).to_be_hidden()
    reports = []
    page.on("request", lambda request: "/v1/track" in request.url and reports.append(request))
    change(widget, item="cap")
    expect(widget.get_by_role("heading")).to_be_visible()
    page.evaluate('document.dispatchEvent(new Event("visibilitychange"))')
    assert not reports
    widget.scroll_into_view_if_needed()
    send_what_was_seen(page)
    wait_for_figures(site.service, "far-down", seen=1)


@pytest.mark.parametrize("ending", ["click", "leave", "wait"])
def test_a_pages_reports_go_in_one_request(page, site, ending):
    page.clock.install()
    bodies = []
    page.on("request", lambda request: request.post_data and bodies.append(request.post_data_json))
    one = f'<bought-together storefront-key="{KEY}" item="cap" placement="{ending}" cart="event">'
    widgets = site.open(page, site.script + f"{one}</bought-together>" * 2 + LISTENER)
    expect(widgets.locator("li")).to_have_count(4)
    widgets.last.locator("li").first.evaluate(  # observers are told in the order of their making
        "(it) => new Promise((done) => new IntersectionObserver(done).observe(it))"
    )
    assert not bodies
    if ending == "click":
        widgets.last.get_by_role("button").first.click()
    elif ending == "wait":
        page.clock.run_for(10_000)
    else:
        page.goto(f"{site.origin}/elsewhere")
    wait_for_figures(site.service, ending, seen=2, adds=int(ending == "click"))
    page.evaluate("0")
    assert len(bodies) <= 1  # one that outlives its page is not told of


def test_a_list_that_is_drawn_again_is_seen_once(page, site):
    widget = site.show(page, 'item="cap" placement="redrawn" cart="event"', after=LISTENER)
    changes = [{"consent": "true"}, {"heading": "Also"}, {"limit": "1"}]
    for adds, attributes in enumerate(changes, 1):
        widget.get_by_role("button").first.click()
        wait_for_figures(site.service, "redrawn", seen=1, adds=adds)
        drawn = widget.locator("ul").element_handle()
        change(widget, **attributes)
        drawn.wait_for_element_state("hidden")
    widget.get_by_role("button").click()
    wait_for_figures(site.service, "redrawn", seen=2, adds=4)


def test_a_grid_stays_within_a_height_that_is_too_small(page, site):
    page.set_viewport_size({"width": 200, "height": 700})
    widget = site.show(page, 'item="cap" cart="event" style="height: 20em"')
    expect(widget.locator("li")).to_have_count(2)
    assert widget.evaluate("(it) => it.scrollHeight <= it.clientHeight")
    assert widget.locator("img").first.bounding_box()["height"] > 150


def test_a_bundle_has_a_total_and_one_button_for_keyboard_and_screen_reader(page, site):
    attributes = 'item="TEE-L" layout="bundle" cart="event" currency="USD"'
    widget = site.show(page, attributes, "<main><h1>Tee</h1>", f"</main>{LISTENER}")
    expect(widget.locator(".name")).to_have_text(["Tee", "Cap", "Socks"])
    expect(widget.locator(".total strong")).to_have_text("Total $36.00")
    expect(widget.get_by_role("option", name="S", exact=True)).to_be_disabled()
    for key in "Tab", "Tab", "ArrowUp":
        page.keyboard.press(key)
    expect(widget.get_by_role("combobox", name="Tee")).to_be_focused()
    expect(widget.locator(".total strong")).to_have_text("Total $33.50")
    for key in "Tab", "Tab", "Tab", "Enter":
        page.keyboard.press(key)
    expect(widget.get_by_role("status")).to_have_text("Added to your cart: Tee, Cap, Socks")
    expect(widget.get_by_role("button", name="Add all to cart: Tee, Cap, Socks")).to_be_focused()
    assert [line["id"] for line in page.evaluate("cart")] == ["12", "cap", "sock"]
    wait_for_figures(site.service, "bundle", adds=2)  # the page's own item is no suggestion

    page.add_script_tag(path=tool("node_modules/axe-core/axe.min.js"))
    assert page.evaluate("axe.run()")["violations"] == []
    change(widget, item="cap", layout="row")
    expect(widget.get_by_role("button")).to_have_count(2)
    expect(widget.get_by_role("heading")).to_be_focused()
    assert page.evaluate("axe.run()")["violations"] == []


@pytest.mark.parametrize("script", ["", f"{LISTENER}<script>cart = null</script>"])
def test_an_add_that_fails_says_so_and_is_not_reported(page, site, script):
    bodies = []
    page.on("request", lambda request: bodies.append(request.post_data or ""))
    widget = site.show(page, 'item="TEE-M" cart="event" failed-text="Non"', after=script)
    widget.get_by_role("button").first.click()
    expect(widget.get_by_role("status")).to_have_text("Non")
    assert '"add"' not in "".join(bodies)


def test_no_identifier_is_kept_or_sent_without_consent(page, site):
    def lookup_after(action):
        with page.expect_request(LOOKUPS) as request:
            action()
        return request.value.url

    widget = page.locator("bought-together")
    assert "visitor" not in lookup_after(lambda: site.show(page, 'item="cap" placement="shy"'))
    expect(widget).to_contain_text("Tee")
    send_what_was_seen(page)
    wait_for_figures(site.service, "shy", seen=1)
    assert page.context.storage_state() == {"cookies": [], "origins": []}
    url = lookup_after(lambda: change(widget, consent="true"))
    assert f"visitor={(visitor := visitor_of(page))}&" in url
    assert visitor in lookup_after(lambda: site.show(page, 'item="cap" consent="true"'))
    assert "visitor" not in lookup_after(lambda: change(widget, consent="false", visitor="v1"))
    assert visitor_of(page) is None
    assert "visitor=v1" in lookup_after(lambda: change(widget, consent=""))
    assert visitor_of(page) is None


def test_a_held_out_visitor_sees_nothing_and_is_counted(page, site):
    service = site.service.service
    set_holdout(service.shop, 0.5, clock.now())
    wait_until(lambda: service.tracker.status()["holdout"])
    groups = {service.tracker.holds_out(f"v{number}"): f"v{number}" for number in range(64)}
    for layout in "row", "bundle":
        widget = site.show(page, f'item="cap" layout="{layout}" visitor="{groups[False]}"')
        expect(widget).to_contain_text("Tee")
        with page.expect_response(re.compile(f"visitor={groups[True]}&")) as response:
            change(widget, visitor=groups[True], fill="true")
        assert response.value.json()["held_out"]
        expect(widget.locator("*")).to_have_count(0)
    holdout = site.service.get("/v1/impact").json()["holdout"]
    assert holdout["shown"]["visitors"] == holdout["held_out"]["visitors"] == 1
    set_holdout(service.shop, 0, clock.now())
    wait_until(lambda: not service.tracker.status()["holdout"])


def test_a_signed_customer_gets_their_own_list(page, site):
    send(site.service, [{"customer": "a+b@example.com", "items": ["bag"]}] * 3)
    signature = hmac.digest(CUSTOMER_SECRET.encode(), b"a+b@example.com", "sha256").hex()
    attributes = f'fill="true" customer="a+b@example.com" customer-signature="{signature}"'
    with page.expect_response(LOOKUPS) as response:
        widget = site.show(page, attributes)
    assert "no-store" in response.value.headers["cache-control"]
    expect(widget.locator("li")).to_have_count(4)
    change(widget, customer="another@example.com")
    expect(widget.locator("*")).to_have_count(0)


def test_it_shows_nothing_on_a_site_that_is_not_allowed(page, site):
    site.show(page, 'item="cap"')
    with (
        web_site(lambda *_: (200, "text/html", site.files["/"])) as other,
        page.expect_console_message(lambda message: "<bought-together>" in message.text),
    ):
        page.goto(other)
    expect(page.locator("bought-together *")).to_have_count(0)


def test_it_links_only_to_web_addresses(page, site):
    # The catalogue refuses these, so a mock stands in for the service.
    addresses = ["javascript:alert(1)", " java\nscript:alert(1)", "data:text/html,x", "http://["]
    rows = [{"item": "a", "name": "A", "url": one, "image": one} for one in addresses]
    page.route(LOOKUPS, lambda route: route.fulfill(json={"recommendations": rows}))
    widget = site.show(page, 'item="cap"')
    expect(widget.locator("li")).to_have_count(len(addresses))
    expect(widget.locator("[href], [src]")).to_have_count(0)


def test_it_is_sent_in_under_10_kb(site):
    sent = site.service.get("/storefront.js")
    assert sent.headers["content-encoding"] == "gzip" and sent.num_bytes_downloaded < 10_000


def test_the_dashboards_code_works_as_pasted(page, site):
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    open_dashboard(page, site.service, "widget?item=cap&currency=usd")
    page.get_by_label("Storefront key").fill(KEY)
    page.get_by_label("Storefront key").press("Enter")
    code = page.locator("pre", has_text=KEY).text_content()
    page.get_by_role("button", name="Add to cart: Socks").click()
    expect(page.get_by_role("region", name="Preview")).to_contain_text("this adds: Socks")
    assert not [one for one in addresses if "placement=" in one or "/track" in one]
    for platform, name in ("WooCommerce", "stream-rules.php"), ("Shopify", "stream-rules.liquid"):
        page.get_by_label("Platform").select_option(platform)
        expect(page.locator("pre").last).to_have_text(platform_file(name, site.service))
    assert page.locator("pre").first.text_content() in (ROOT / "docs/storefront.md").read_text()
    page.get_by_label("Storefront key").fill("a-token-for-this-test")
    page.get_by_label("Storefront key").press("Enter")
    expect(page.locator("pre")).to_have_count(0)

    widget = site.open(page, CART + code.replace("PRODUCT_ID", "cap"))
    expect(widget).to_contain_text("Socks$4.50")
    widget.get_by_role("button", name="Add to cart: Tee").click()
    expect(widget.get_by_role("status")).to_have_text("Added to your cart: Tee")
    assert page.evaluate("cart[0].id") == "12"
