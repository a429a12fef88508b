"""Questions about a page that is open in a browser."""

ALL_DRAWN = """() => [...document.querySelectorAll("[data-chart]")].every((chart) =>
    chart.closest("details:not([open])")
    || (chart.querySelector("svg .role-mark > *") && chart.dataset.drawn == chart.clientWidth))"""


def drawn(page):
    """The page, once every chart that is open is drawn at its present width, as for printing."""
    page.wait_for_selector("[data-drawn]", state="attached")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.wait_for_function(ALL_DRAWN, timeout=120_000)
    return page


def fits_its_width(page):
    """Neither the page nor any table in it is cut off at the side."""
    return page.evaluate("""[document.documentElement, ...document.querySelectorAll(".scroll")]
        .every((element) => element.scrollWidth <= element.clientWidth)""")
