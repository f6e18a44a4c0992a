"""Chromium, and ways to read the dashboard, for the tests and the benchmark."""

import shutil
from contextlib import closing, contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.needs import missing

expect.set_options(timeout=60_000)

IS_SETTLED = """() => Boolean(document.querySelector(".card"))
    && !document.querySelector("[aria-busy=true], live-chart:not([data-drawn])")"""

_SERIES = """async (element) => {
    const echarts = await import("/static/vendor/echarts/echarts.esm.min.js");
    return echarts.getInstanceByDom(element).getModel().getSeries().map((series) => {
        const data = series.getData();
        return [...Array(data.count()).keys()].map((index) => {
            const [raw, mark] = [data.getRawDataItem(index), data.getItemGraphicEl(index)];
            const box = mark?.getBoundingRect().clone();
            box?.applyTransform(mark.getComputedTransform());
            const position = box && { x: box.x + box.width / 2, y: box.y + box.height / 2 };
            return { value: raw.value ?? raw, lines: raw.lines?.(), position };
        });
    });
}"""


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        path = shutil.which("chromium") or playwright.chromium.executable_path
        if not Path(path).exists():
            missing("Chromium: install it, or run `playwright install chromium`")
        with closing(playwright.chromium.launch(executable_path=path)) as browser:
            yield browser


def settle(page):
    """Wait until every answer has come and every chart is drawn."""
    page.wait_for_function(IS_SETTLED)


def visit(page, client, view):
    page.goto(f"{client.base_url}/#/{view}")
    settle(page)


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def choose(page, label, text):
    """Pick an item in a search field, by keyboard."""
    field = page.get_by_role("combobox", name=label)
    field.fill(text)
    field.press("Enter")
    expect(field).to_have_value("")


def series(scope):
    """What the chart in `scope` has drawn: each series' marks, with `value` and `position`."""
    return scope.locator("live-chart").evaluate(_SERIES)
