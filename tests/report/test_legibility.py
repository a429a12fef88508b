"""Every text of every chart can be read: on a phone, on a desktop and in print, for each kind of run and table."""

import datetime as dt
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support.browser import drawn, fits_its_width
from support.training import quick

import featwright as fw

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"
LONG_NAME = "average_monthly_balance_over_the_last_12_months_in_euros"
# The faults of the charts that are drawn, each as its kind and the text concerned.
FAULTS = r"""() => [...document.querySelectorAll("[data-drawn]")].flatMap((chart) => {
  const svg = chart.querySelector("svg"), faults = [], room = chart.getBoundingClientRect();
  const frame = svg.getBoundingClientRect(), scale = frame.width / svg.width.baseVal.value;
  const fault = (kind, text) => faults.push(`${kind}: ${text} (in ${chart.getAttribute("aria-label")})`);
  if (!room.width) return [];
  const isVisible = (text) => getComputedStyle(text).opacity > 0 && text.textContent.trim();
  const texts = [...svg.querySelectorAll("text")].filter(isVisible).map((x) => [x, x.getBoundingClientRect()]);
  for (const [i, [text, box]] of texts.entries()) {
    const lines = text.children.length ? [...text.children].map((line) => line.textContent) : [text.textContent];
    const within = (around) => box.left > around.left - 1 && box.right < around.right + 1
      && box.top > around.top - 2 && box.bottom < around.bottom + 2;
    if (!within(frame) || !within(room)) fault("outside", lines);
    if (lines.some((line) => /\d[.,]?…/.test(line))) fault("cut inside a number", lines);
    if (/undefined|NaN|None/.test(text.textContent)) fault("no value", lines);
    const overlap = (other, a, b) => Math.min(box[b], other[b]) - Math.max(box[a], other[a]);
    for (const [next, other] of texts.slice(i + 1)) {
      if (overlap(other, "left", "right") > 3 * scale && overlap(other, "top", "bottom") > 3 * scale) {
        fault("overlap", `${lines} and ${next.textContent}`);
      }
    }
  }
  const titles = [...svg.querySelectorAll(".role-axis-title text, .role-legend-title text, .role-title text")];
  const headings = titles.map((x) => [...x.childNodes].map((line) => line.textContent.trim()).join(" "));
  for (const title of [...headings, chart.getAttribute("aria-label")]) {
    if (/^\s*$|^\s*(by|over) |where\s+is |(by|mean|each|is)\s*$|  /.test(title)) fault("blank name", title);
  }
  // Beside each bar, box or dot of a chart with categories down its side, there must be a label.
  const axis = [...svg.querySelectorAll(".role-axis-label")].find((x) => x.firstChild?.__data__.baseline == "middle"
    && x.firstChild.__data__.align == "right" && !x.firstChild.__data__.angle
    && getComputedStyle(x.firstChild).fill == getComputedStyle(document.body).color);
  const labels = [...(axis?.children ?? [])].filter(isVisible).map((x) => x.getBoundingClientRect());
  for (const mark of axis ? svg.querySelectorAll(".role-mark.mark-rect path, .role-mark.mark-symbol path") : []) {
    const middle = (box) => (box.top + box.bottom) / 2;
    const isBeside = (label) => Math.abs(middle(label) - middle(mark.getBoundingClientRect())) < 18 * scale;
    if (!labels.some(isBeside)) fault("no label", mark.__data__.tooltip);
  }
  if (axis && labels.length < axis.children.length) fault("no label", "one is hidden");
  return [...new Set(faults)];
})"""


def awkward_table(task, rows=900):
    """Long names and labels, large numbers, many categories, and a time."""
    rng = np.random.default_rng(0)
    area, plan, x = rng.integers(0, 15, rows), rng.integers(0, 3, rows), rng.normal(size=rows)
    signal = x + area / 7 + plan * (x > 0) + np.linspace(0, 1, rows) + rng.normal(0, 0.7, rows)
    classes = np.array([f"SEGMENT {name} with 100,000 or more" for name in "ABCDEFGHIJ"])
    y = {
        "binary": np.where(signal > 2, "left within 12 months", "stayed"),
        "multiclass": classes[np.digitize(signal, np.quantile(signal, np.arange(1, 10) / 10))],
        "regression": 12_345_678 * np.exp(signal / 2),
    }[task]
    return pl.DataFrame(
        {
            "opened": [dt.datetime(2021, 1, 1) + dt.timedelta(minutes=47 * i) for i in range(rows)],
            LONG_NAME: 1_234_567.89 * (x + 4),
            "area": [f"Northern district number {1_000_003 * i:,}" for i in area],
            "plan": np.array(["Month-to-month", "Bank transfer (automatic), 123456789012345678901234", "B"])[plan],
            "customer_status_at_the_end_of_2024": y,
        }
    )


def faults(page):
    """On a desktop, in print and on a phone, with every section open."""
    page.evaluate("document.querySelectorAll('details').forEach((details) => (details.open = true))")
    found = []
    for width, media in (1280, "screen"), (720, "print"), (390, "screen"):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 900})
        found += [f"{media} {width}: {fault}" for fault in drawn(page).evaluate(FAULTS)]
        found += [] if fits_its_width(page) else [f"{media} {width}: a table is cut off"]
    return "\n".join(found)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_a_runs_page(visit, task):
    table = awkward_table(task)
    run = quick(table, table.columns[-1], models=["linear"], time="opened", use=table.columns[1:-1])
    page = visit(run.report.to_html())
    assert faults(page) == ""
    assert page.locator("#time [data-drawn]").count() == 1


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_an_exploration(visit, task):
    table = awkward_table(task)
    assert faults(visit(fw.explore(table, table.columns[-1], test=table[:200]).to_html())) == ""


@pytest.mark.parametrize("name", ["multiclass", "discovered"])
def test_a_run_in_format_1(visit, name):
    run = fw.load(FORMAT_1 / name)
    page = visit(run.report.to_html())
    assert faults(page) == ""
    assert page.locator("#columns tbody tr").count() == len(run.report.columns) > 1
    assert page.locator("#errors [data-drawn]").count() == 3


@pytest.mark.parametrize(
    ("damage", "kind"),
    [
        ("label.setAttribute('transform', 'translate(-200, 20)')", "outside"),
        ("label.textContent = '1,000,0…'", "cut inside a number"),
        ("label.setAttribute('transform', label.nextSibling.getAttribute('transform'))", "overlap"),
        ("label.remove()", "no label"),
        ("svg.querySelector('.role-axis-title text').textContent = 'share where  is 1'", "blank name"),
    ],
)
def test_the_check_sees_each_kind_of_fault(visit, damage, kind):
    page = drawn(visit(fw.plot(awkward_table("binary"), LONG_NAME, by="area", kind="box").to_html()))
    page.evaluate(f"""() => {{
        const svg = document.querySelector("[data-drawn] svg");
        const label = [...svg.querySelectorAll(".role-axis-label text")].find((x) => /Northern/.test(x.textContent));
        {damage} }}""")
    assert kind in {fault.partition(":")[0] for fault in page.evaluate(FAULTS)}
