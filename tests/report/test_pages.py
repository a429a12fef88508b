"""The pages, in a real browser."""

import json

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect
from support.browser import ALL_DRAWN, drawn, fits_its_width
from support.training import quick, table

import featwright as fw

HOSTILE = [
    "</script><img src=x onerror=\"document.title='hacked'\">",
    "\"'><svg onload=alert(1)>{{ 7 * 7 }}",
    "__proto__",
    "constructor",
    "a.b[0]\\",
    "<!--\x1b\u202e",
]


def assert_links_lead_somewhere(page):
    ends = page.eval_on_selector_all("a[href]", "links => links.map((link) => link.getAttribute('href'))")
    ids = page.eval_on_selector_all("[id]", "all => all.map((element) => '#' + element.id)")
    assert len(ids) == len(set(ids))
    assert set(ends) <= set(ids)


@pytest.fixture(scope="module")
def voyage(titanic):
    return fw.explore(titanic, "Survived").to_html()


def test_every_chart_is_drawn_on_a_phone_too(visit, ferry):
    found = fw.explore(ferry[0], "no_show", test=ferry[1], recipe=[fw.Impute("age"), fw.OneHot("route")])
    page = drawn(visit(found.to_html(), width=360))
    assert page.locator("[data-drawn]").count() > 30
    assert page.locator(".sentence").all_inner_texts() == found.findings["sentence"].to_list()
    assert_links_lead_somewhere(page)
    assert fits_its_width(page)


def test_it_works_by_keyboard_alone(visit, voyage):
    page = visit(voyage)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")  # past the navigation
    page.wait_for_selector(".headline [data-drawn]")
    page.keyboard.press("Tab")
    expect(page.locator(":focus")).to_contain_text("74% of rows where Sex is female")
    page.keyboard.press("Enter")
    expect(page.locator("summary:focus b")).to_have_text("Sex")
    expect(page.locator("summary:focus")).to_be_in_viewport()
    page.wait_for_selector("summary:focus ~ div [data-drawn]")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#status")).to_contain_text("468 rows")


def test_themes_and_print(visit, voyage):
    page = visit(voyage, color_scheme="dark")
    page.wait_for_selector(".headline [data-drawn]")

    def lightness():
        """Of the page, and of a chart's text."""
        colours = page.evaluate("""[getComputedStyle(document.body).color,
            getComputedStyle(document.querySelector("[data-chart] .role-mark text")).fill]""")
        return [np.mean(json.loads(f"[{colour[4:-1]}]")) for colour in colours]

    assert min(lightness()) > 200
    page.click("#theme")
    assert max(lightness()) < 60
    page.click("#theme")
    page.emulate_media(media="print")
    assert max(lightness()) < 60
    assert page.pdf().startswith(b"%PDF")
    assert page.evaluate(ALL_DRAWN)


def test_five_hundred_columns_stay_usable(visit):
    rng = np.random.default_rng(0)
    table = pl.DataFrame({f"sensor {i}": rng.normal(size=300) for i in range(500)})
    html = fw.explore(
        table.with_columns(y=(pl.col("sensor 321") + rng.normal(size=300)).rank() * 7 // 301), "y"
    ).to_html()
    assert len(html.encode()) < 3_000_000
    page = visit(html)
    rows = page.locator("#columns .row:visible > summary > b")
    expect(rows.first).to_have_text("sensor 321")
    page.select_option("#columns select", "position")
    expect(rows.first).to_have_text("sensor 0")
    page.fill("#columns input", "SENSOR 499")
    expect(rows).to_have_text(["sensor 499"])
    expect(page.locator("#columns-499 [data-drawn]")).to_have_count(2)
    page.locator(".sentence").first.click()  # it leads to a column that the search has hidden
    expect(page.locator("#columns-321")).to_be_in_viewport()
    assert page.locator("[data-drawn]").count() < 40


def hostile_table():
    rng = np.random.default_rng(0)
    kind, size = rng.integers(0, len(HOSTILE), 300), rng.normal(size=300)
    y = (kind + (size > 0) + (rng.random(300) < 0.4)) % 3
    return pl.DataFrame(
        {HOSTILE[0]: np.array(HOSTILE)[kind], HOSTILE[4]: size + kind, HOSTILE[1]: np.array(HOSTILE)[y]}
    )


def assert_it_stayed_text(page):
    assert page.locator("img, [onerror], [onload]").count() == 0
    assert page.locator("script").count() == 3
    assert HOSTILE[0] in page.inner_text("main")
    assert not {"\x1b", "\u202e"} & set(page.text_content("main"))


def test_users_text_stays_text(visit):
    table = hostile_table()
    found = fw.explore(table, HOSTILE[1], test=table, recipe=[fw.OneHot(HOSTILE[0])], title=HOSTILE[0])
    page = drawn(visit(found.to_html()))
    assert_it_stayed_text(page)
    assert page.title() == f"{HOSTILE[0]} · Featwright"
    assert set(HOSTILE[2:5]) <= set(page.locator("#columns-0 svg text").all_text_contents())
    page.locator("#columns-0 .role-mark path").first.hover()
    expect(page.locator("#tip")).to_contain_text(HOSTILE[0])


def test_in_a_notebook_it_keeps_to_its_frame(visit, data):
    table = fw.read(data / "california_housing" / "california_housing.csv")["Latitude", "Longitude", "MedHouseVal"]
    page = visit(f"<link rel=icon href=data:,><h1>Notes</h1>{fw.explore(table, 'MedHouseVal')._repr_html_()}")
    frame = page.frame_locator("iframe")
    frame.get_by_role("link", name="Columns", exact=True).click()
    expect(frame.locator("nav [aria-current]")).to_have_text("Columns")
    frame.get_by_role("link", name="Map", exact=True).click()
    expect(frame.locator("#maps [data-drawn]")).to_be_in_viewport()
    assert frame.locator("#maps .role-mark path").count() > 500
    assert page.locator("h1").all_inner_texts() == ["Notes"]


def test_a_single_chart_as_a_page(visit, titanic):
    page = drawn(visit(fw.plot(titanic, "Age", ["Survived", "Sex"], kind="density").to_html()))
    assert page.locator("[data-drawn]").count() == 2


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_a_runs_report(visit, task):
    data = table(task)
    leaky = data.with_columns(refund=pl.when(pl.col("y") == "yes").then("x")) if task == "binary" else data
    run = quick(leaky, models=["linear"], discover=True, test=leaky.drop("y").with_columns(pl.col("x") + 3))
    page = drawn(visit(run.report.to_html(), width=360))
    assert page.locator("#errors [data-drawn]").count() == (5 if task == "binary" else 4)
    assert page.locator("#features .row").count() == len(run.report.features)
    assert page.locator("#python code").text_content() == run.report.data["python"]
    assert page.locator("#leak").count() == (task == "binary")
    expect(page.locator("#drift tr", has_text="shifted")).to_contain_text("x")
    assert_links_lead_somewhere(page)
    assert fits_its_width(page)


def test_users_text_stays_text_in_a_runs_report(visit):
    data = hostile_table()
    page = drawn(visit(quick(data, HOSTILE[1], models=["linear"], test=data).report.to_html()))
    assert_it_stayed_text(page)
    assert HOSTILE[2] in page.locator("#errors svg").first.text_content()


def test_on_a_phone_a_tap_shows_the_tip_and_every_section_is_in_the_menu(visit, voyage):
    page = visit(voyage, width=390, has_touch=True, is_mobile=True)
    page.locator(".headline [data-drawn] .role-mark path").first.tap()
    expect(page.locator("#tip")).to_contain_text("Sex: male")
    for link in page.locator("nav a").all():
        expect(link).to_be_in_viewport(ratio=1)


def test_the_top_bar_keeps_the_place_and_the_theme(visit, voyage):
    page = visit(voyage, color_scheme="light")
    expect(page.locator(".headline [data-drawn]")).to_have_count(2)  # which may grow as they are drawn
    page.evaluate("scrollTo(0, 900)")
    page.focus("#theme")
    page.keyboard.press("Enter")
    assert page.evaluate("scrollY") == 900
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
