"""Write docs/explore.png from the made-up ferry table. It needs Playwright, and Chromium on PATH."""

import runpy
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import featwright as fw

DOCS = Path(__file__).parent

with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
    folder = Path(name)
    runpy.run_path(str(DOCS.parent / "examples" / "make_ferry_table.py"))["main"](folder)
    fw.explore(folder / "made_up_bookings.csv", "no_show").save(folder / "explore.html")
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1080, "height": 1200})
    page.goto((folder / "explore.html").as_uri())
    page.locator(".headline [data-drawn]").nth(1).wait_for()
    cards = page.locator(".headline").first.bounding_box()
    page.screenshot(
        path=DOCS / "explore.png", clip={"x": 0, "y": 0, "width": 1080, "height": cards["y"] + cards["height"] + 14}
    )
