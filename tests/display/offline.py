"""Headless Chromium that reaches no network: Leaflet and jQuery come from node_modules."""

import re
import shutil
from contextlib import contextmanager
from pathlib import Path

MODULES = Path(__file__).parents[2] / "node_modules"
INSTALL = "npm install --no-save --no-package-lock --prefix . leaflet@1.9.4 jquery@3.7.1"
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
FLAGS += ["--disable-component-update", "--disable-sync"]


def lacking():
    """Return what must be installed first, or None."""
    if not shutil.which("chromium"):
        return "needs chromium on the PATH"
    if not all((MODULES / name).is_dir() for name in ("leaflet", "jquery")):
        return f"needs Leaflet and jQuery: {INSTALL}"
    return None


def _answer(route):
    url = route.request.url
    if url.startswith("file:"):
        route.continue_()
    elif found := re.search(r"/leaflet@[\d.]+/(dist/.+)", url):
        route.fulfill(path=MODULES / "leaflet" / found[1])
    elif re.search(r"/jquery-[\d.]+min\.js", url):
        route.fulfill(path=MODULES / "jquery" / "dist" / "jquery.min.js")
    else:
        route.abort()


@contextmanager
def offline_page(width=1000, height=620, **options):
    """Yield a Playwright page."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page = browser.new_page(viewport={"width": width, "height": height}, **options)
        page.route("**/*", _answer)
        yield page
        browser.close()
