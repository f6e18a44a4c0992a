"""How long each view of the dashboard takes to be whole in Chromium, on Online Retail.

A view is whole when every answer has come and every chart is drawn. Each one is opened after a new
order, so no answer comes from an earlier generation's cache.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.harness import data_dir, print_table
from tests.browser.chromium import chromium, settle
from tests.services import ServiceProcess

TARGET_SECONDS = 1
MILLION_RULES = ("--min-count", "44")
CAKE_STAND = "22423"
VIEWS = {
    "Overview": "overview",
    "Lookup": f"lookup?item={CAKE_STAND}",
    "Rules: table": "rules",
    "Rules: sorted by lift": "rules?sort=lift",
    "Rules: filtered": f"rules?item={CAKE_STAND}&min_confidence=0.5",
    "Rules: scatter": "rules?show=scatter",
    "Rules: measures": "rules?show=measures",
    "Rules: matrix": "rules?show=matrix",
    "Rules: graph": "rules?show=graph",
    "Drift": "drift",
}
_REQUESTS = "performance.getEntriesByType('resource').map((one) => [one.duration, one.name])"


def open_view(page, service, view):
    """Seconds from loading the page anew until it is whole, and its slowest API request."""
    page.goto("about:blank")
    service.http.post("/v1/events?wait=true", json=_order(service)).raise_for_status()
    start = time.perf_counter()
    page.goto(f"{service.url}/#/{view}", wait_until="commit")
    settle(page)
    seconds = time.perf_counter() - start
    assert not page.get_by_role("alert").count(), page.get_by_role("alert").all_inner_texts()
    milliseconds, address = max(one for one in page.evaluate(_REQUESTS) if "/v1/" in one[1])
    return seconds, f"{urlsplit(address).path}, {milliseconds / 1000:.2f} s"


def _order(service):
    return {"time": service.http.get("/v1/status").json()["newest"], "items": [CAKE_STAND]}


def measure(browser, files, options, repeats):
    with tempfile.TemporaryDirectory() as folder, browser.new_context() as context:
        store = Path(folder) / "store.db"
        with ServiceProcess(folder, "serve", *files, "--store", store, *options) as service:
            context.set_default_timeout(120_000)
            page = context.new_page()
            rows = [_row("First visit, nothing cached", [open_view(page, service, "overview")])]
            for name, view in VIEWS.items():
                rows.append(_row(name, [open_view(page, service, view) for _ in range(repeats)]))
            rules = service.http.get("/v1/rules?limit=1").json()["total"]
    print_table(f"Dashboard at {rules:,} rules (median of {repeats})", rows)


def _row(name, runs):
    seconds, slowest = statistics.median_low(runs)
    return {
        "View": name,
        "Seconds": f"{seconds:.2f}",
        "Of the 1 s target": f"{seconds / TARGET_SECONDS:.0%}",
        "Slowest request": slowest,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a million rules only, each view once")
    quick = parser.parse_args().quick
    files = sorted((data_dir() / "online-retail").glob("*.csv"))
    with chromium() as browser:
        for options in [MILLION_RULES] if quick else [MILLION_RULES, ()]:
            measure(browser, files, options, 1 if quick else 3)


if __name__ == "__main__":
    main()
