"""What all charts are made of.

Marks are placed by position. Users' text is only ever a quoted label, a title or a tip, and never
the name of a field or a key, where Vega would read meaning into dots, brackets or `constructor`.

Vega would cut a long text at any pixel, even inside a number. So it is given no limits: text is wrapped here, and
each chart states the width that its text needs. On a narrower screen, the page scales the whole chart down.
"""

from __future__ import annotations

import datetime as dt
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from featwright.expr.conversions import to_text
from featwright.expr.dates import EPOCH
from featwright.report.counting import ChartData
from featwright.report.wording import figure, printable, shortened, wrapped

Spec = dict[str, Any]

INK, MUTED, LINE, CARD, ACCENT, GREY = (f"var(--{name})" for name in ("ink", "muted", "line", "card", "accent", "grey"))
SCATTER_HEIGHT = 340
LETTER = 6.8  # the width of a letter or digit of a label, in pixels
LINE_HEIGHT = 13
_LEAST_WIDTH = 250
_DATE_TICKS = {
    "quarter": "%b %Y",
    "month": "%b %Y",
    "week": "%d %b",
    "date": "%d %b",
    "hours": "%H:%M",
    "minutes": "%H:%M",
}
_LEGEND_LETTERS = 34  # that fit across the narrowest chart
_LABEL_LETTERS, _TITLE_LETTERS = 20, 32  # on one line
TIP = {"tooltip": {"field": "tip"}}
NUMBERS = "abs(datum.value) >= 1e15 ? format(datum.value, '.2~e') : abs(datum.value) >= 1e4 && datum.value % 100 == 0 ? replace(format(datum.value, '~s'), 'G', 'B') : format(datum.value, '~g')"  # noqa: E501

_TEXT = {"labelColor": MUTED, "labelFontSize": 11.5, "titleColor": MUTED, "titleFontSize": 11.5, "titleFontWeight": 500}
_TEXT |= {"labelLimit": 0, "titleLimit": 0}
CONFIG: Spec = {
    "font": "Inter, system-ui, sans-serif",
    "aria": False,
    "background": None,
    "padding": {"left": 2, "top": 2, "right": 8, "bottom": 2},  # for a last tick's label, which Vega lets stick out
    "view": {"stroke": None},
    "title": {"color": INK, "subtitleColor": MUTED, "fontSize": 12, "fontWeight": 600, "anchor": "start"},
    "axis": _TEXT | {"gridColor": LINE, "domain": False, "ticks": False, "labelPadding": 6, "titlePadding": 8},
    "axisQuantitative": {"tickCount": 5, "labelSeparation": 6},
    "legend": _TEXT | {"orient": "top", "titleOrient": "left", "offset": 8, "layout": {"top": {"anchor": "end"}}},
    "text": {"color": INK, "fontSize": 11.5},
}


def chart(rows: Sequence[Mapping[str, Any]], height: int, *layers: Spec, least_width: float = 0, **more: Any) -> Spec:
    """`height` is that of the whole chart, so that the page can keep its place free."""
    size = {"height": height, "autosize": {"type": "fit", "contains": "padding"}}
    usermeta = {"least_width": round(max(least_width, _LEAST_WIDTH))} | more.pop("usermeta", {})
    return {"data": {"values": rows}, "layer": list(layers), **size, "usermeta": usermeta, **more}


def layer(mark: str, encoding: Mapping[str, Any], **style: Any) -> Spec:
    return {"mark": {"type": mark, **style}, "encoding": dict(encoding)}


def only(test: str, drawn: Spec) -> Spec:
    return drawn | {"transform": [{"filter": test}]}


def literal(text: str) -> str:
    """Vega's parser takes some strings, such as "if", for names. A space after them stops that, and isn't drawn."""
    return f"{printable(text)} "


def title(text: str | None) -> list[str] | None:
    return [literal(line) for line in wrapped(text, _TITLE_LETTERS)] if text else None


def _label(labels: Sequence[Sequence[str]]) -> str:
    """An expression for the lines of the label at a position."""
    texts = [[literal(line) for line in lines] if lines[1:] else literal(lines[0]) for lines in labels]
    return f"{json.dumps(texts)}[datum.value]"


def band(field: str, labels: Sequence[Sequence[str]], name: str | None = None, **axis: Any) -> Spec:
    """An axis of categories, whose labels are given line by line."""
    axis = {
        "labelExpr": _label(labels),
        "title": title(name),
        "labelColor": INK,
        "labelLineHeight": LINE_HEIGHT,
        **axis,
    }
    return {"field": field, "type": "ordinal", "scale": {"domain": list(range(len(labels)))}, "axis": axis}


class RowLabels:
    """The categories down a chart's left side, and the room that they need."""

    def __init__(self, labels: Sequence[str], name: str = "", step: int = 0, letters: int = _LABEL_LETTERS) -> None:
        self.lines = [wrapped(label, letters) for label in labels]
        is_roomy = len(labels) < 7 or any(lines[1:] for lines in self.lines)
        self.height = max(step, 30 if is_roomy else 20) * len(labels)
        # The axis's title runs along the labels. Where it is too long for that, the chart's heading has to do.
        self.name = name if 0 < LETTER * max(map(len, wrapped(name, _TITLE_LETTERS))) <= self.height + 30 else None
        self.width = text_width(line for lines in self.lines for line in lines) + 10
        self.width += 8 + LINE_HEIGHT * len(wrapped(self.name, _TITLE_LETTERS)) if self.name else 0

    def axis(self, field: str) -> Spec:
        raised = [-LINE_HEIGHT / 2 * (len(lines) - 1) for lines in self.lines]
        return band(field, self.lines, self.name, labelOffset={"expr": f"{raised}[datum.value]"} if any(raised) else 0)


class ColumnLabels:
    """The categories above a chart's columns, and the room that each needs."""

    def __init__(self, labels: Sequence[str], name: str) -> None:
        self.lines, self.name = [wrapped(label, 9) for label in labels], name
        self.width = text_width(line for lines in self.lines for line in lines) + 8

    def axis(self, field: str) -> Spec:
        most = max(map(len, self.lines))
        padded = [[""] * (most - len(lines)) + lines for lines in self.lines]
        return band(field, padded, self.name, orient="top", labelAngle=0, labelPadding=6 + LINE_HEIGHT * (most - 1))


def text_width(lines: Iterable[str]) -> float:
    """Of the longest line. Capitals are wider than other letters, and East Asian characters wider still."""
    return LETTER * max(
        (sum(1.8 if c >= "\u2e80" else 1 + 0.2 * c.isupper() for c in line) for line in lines), default=0
    )


def number_axis(field: str, name: str | None = None, percent: bool = False, grid: bool = True, **scale: Any) -> Spec:
    axis = {"title": title(name), "grid": grid} | ({"format": "~%"} if percent else {"labelExpr": NUMBERS})
    return {"field": field, "type": "quantitative", "axis": axis, "scale": scale}


def along(field: str, axis: ChartData, grid: bool = False, **scale: Any) -> Spec:
    """A column's own numbers or dates, which `placed` gives."""
    if not axis["seconds"]:
        return number_axis(field, axis["column"], grid=grid, **scale)
    scale.pop("zero", None)
    if "domain" in scale:  # Vega-Lite takes a domain of dates for two that conflict
        scale["domainMin"], scale["domainMax"] = scale.pop("domain")
    shown: Spec = {"title": title(axis["column"]), "grid": grid, "tickCount": 5, "labelOverlap": "greedy"}
    shown |= {"format": _DATE_TICKS, "labelSeparation": 8}
    return {"field": field, "type": "temporal", "axis": shown, "scale": scale | {"type": "utc"}}


def placed(axis: ChartData, number: float) -> float:
    return float(number * 1000 * axis["seconds"] if axis["seconds"] else f"{number:.12g}")


def on_axis(axis: ChartData, number: float) -> str:
    if not axis["seconds"]:
        return figure(number, 5)
    seconds = min(max(int(number) * axis["seconds"], -62_135_596_800), 253_402_300_799)  # the years 1 to 9999
    return to_text(EPOCH + dt.timedelta(seconds=seconds))


def colours(colour: ChartData, legend: bool = True) -> Spec:
    """Ordered groups get shades of one colour, and missing values are grey."""
    labels, has_missing = colour["labels"], bool(colour.get("has_missing"))
    if not colour["name"] and len(labels) == 1:
        return {"value": ACCENT}
    size = len(labels) - has_missing
    ramp = {3: (0, 2, 4), 4: (0, 1, 3, 4), 5: range(5)}.get(size) if colour.get("ordered") else None
    names = [f"ramp{i}" for i in ramp] if ramp else [f"class{i % 8}" for i in range(size)]
    scale = {"domain": list(range(len(labels))), "range": [f"var(--{name})" for name in names] + [GREY] * has_missing}
    name = literal(shortened(colour["name"], _LEGEND_LETTERS)) if colour["name"] else None
    shown: Spec = {"labelExpr": _label([[shortened(label, _LEGEND_LETTERS - 4)] for label in labels]), "title": name}
    shown |= {"symbolType": "circle", "symbolOpacity": 1}
    if legend_rows(colour) > 1:
        shown |= {"columns": _legend_columns(labels), "titleOrient": "top", "columnPadding": 8}
    return {"field": "colour", "type": "nominal", "scale": scale, "legend": shown if legend else None}


def shades(rows: Sequence[dict[str, Any]], field: str, low: float, high: float) -> Spec:
    """The opacity of cells by a field, kept low enough for their text to be read."""
    for row in rows:
        row["shade"] = round(0.06 + 0.52 * (row[field] - low) / (high - low or 1), 3)
    return {"field": "shade", "type": "quantitative", "scale": None}


def _legend_columns(labels: Sequence[str]) -> int:
    return min(max(_LEGEND_LETTERS // (max(map(len, labels)) + 4), 1), 4)


def legend_rows(colour: ChartData) -> int:
    """One if the title and the labels fit on a line. Otherwise the title has its own, above columns of labels."""
    labels = colour["labels"]
    if len(labels) == 1 and not colour["name"]:
        return 0
    letters = sum(len(label) + 4 for label in labels) + len(colour["name"])
    return 1 if letters <= _LEGEND_LETTERS else 1 + math.ceil(len(labels) / _legend_columns(labels))


def legend_height(colour: ChartData) -> int:
    return 17 * legend_rows(colour) + 8 * bool(legend_rows(colour))


def dashed_rule(encoding: Mapping[str, Spec], value: float) -> Spec:
    """A reference line across the one axis in `encoding`."""
    (axis,) = encoding.values()
    return layer("rule", encoding, color=MUTED, strokeDash=[4, 4]) | {"data": {"values": [{axis["field"]: value}]}}


def tip(*lines: str) -> str:
    return "\n".join(line if line.isprintable() else printable(line) for line in lines if line)


def tip_line(lines: Sequence[str], field: str) -> str:
    """An expression for the line of a tip that a field's position picks."""
    ended = [literal(f"{line}\n" * bool(line)) for line in lines]
    return f"{json.dumps(ended)}[datum.{field}]"


def rows_in_words(field: str) -> str:
    return f"format(datum.{field}, ',') + (datum.{field} == 1 ? ' row' : ' rows')"


def stacked(field: str) -> Spec:
    """Gives each colour of a group its `start` and `end`."""
    return {"stack": field, "groupby": ["i"], "sort": [{"field": "colour"}], "as": ["start", "end"]}


def name_and_label(name: str, label: str) -> str:
    return f"{name}: {label}" if name else label
