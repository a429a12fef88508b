"""Write docs/explore.png and docs/report.png from the synthetic ferry table.

It needs Playwright, and Chromium on PATH.
"""

import runpy
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import featwright as fw

DOCS = Path(__file__).parent
WIDTH = 1080


def photograph(browser, result, folder, name, last):
    """The top of the result's page, down to the end of the element `last`."""
    result.save(file := folder / f"{name}.html")
    page = browser.new_page(viewport={"width": WIDTH, "height": 1400})
    page.goto(file.as_uri())
    page.locator("[data-drawn]").nth(1).wait_for()
    box = page.locator(last).first.bounding_box()
    clip = {"x": 0, "y": 0, "width": WIDTH, "height": box["y"] + box["height"] + 12}
    page.screenshot(path=DOCS / f"{name}.png", clip=clip)


with tempfile.TemporaryDirectory() as temporary, sync_playwright() as playwright:
    folder = Path(temporary)
    runpy.run_path(str(DOCS.parent / "examples" / "make_ferry_table.py"))["main"](folder)
    table = folder / "made_up_bookings.csv"
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    photograph(browser, fw.explore(table, "no_show"), folder, "explore", ".headline")
    photograph(browser, fw.train(table, "no_show", effort="quick").report, folder, "report", "#columns")
