"""What all charts are made of.

Marks are placed by position. Users' text is only ever a quoted label, a title or a tip, and never
the name of a field or a key, where Vega would read meaning into dots, brackets or `constructor`.
"""

from __future__ import annotations

import datetime as dt
import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

from featwright.expr.conversions import to_text
from featwright.expr.dates import EPOCH
from featwright.report.counting import ChartData
from featwright.report.wording import figure, printable, shortened

Spec = dict[str, Any]

INK, MUTED, LINE, CARD, ACCENT, GREY = (f"var(--{name})" for name in ("ink", "muted", "line", "card", "accent", "grey"))
SCATTER_HEIGHT = 340
_LEGEND_LETTERS = 34  # that fit across the narrowest panel
TIP = {"tooltip": {"field": "tip"}}
NUMBERS = "abs(datum.value) >= 1e15 ? format(datum.value, '.2~e') : abs(datum.value) >= 1e4 && datum.value % 100 == 0 ? replace(format(datum.value, '~s'), 'G', 'B') : format(datum.value, '~g')"  # noqa: E501

_TEXT = {"labelColor": MUTED, "labelFontSize": 11.5, "titleColor": MUTED, "titleFontSize": 11.5, "titleFontWeight": 500}
CONFIG: Spec = {
    "font": "Inter, system-ui, sans-serif",
    "aria": False,
    "background": None,
    "padding": 2,
    "view": {"stroke": None},
    "title": {"color": INK, "subtitleColor": MUTED, "fontSize": 12, "fontWeight": 600, "anchor": "start"},
    "axis": _TEXT | {"gridColor": LINE, "domain": False, "ticks": False, "labelPadding": 6, "titlePadding": 8},
    "axisQuantitative": {"tickCount": 5, "labelSeparation": 6},
    "legend": _TEXT
    | {"orient": "top", "titleOrient": "left", "offset": 8, "labelLimit": 200, "titleLimit": 220}
    | {"layout": {"top": {"anchor": "end"}}},
    "axisY": {"titleLimit": {"expr": "height + 50"}},
    "text": {"color": INK, "fontSize": 11.5},
}


def chart(rows: Sequence[Mapping[str, Any]], height: int, *layers: Spec, **more: Any) -> Spec:
    """`height` is that of the whole chart, so that the page can keep its place free."""
    size = {"height": height, "autosize": {"type": "fit", "contains": "padding"}, "usermeta": {}}
    return {"data": {"values": rows}, "layer": list(layers), **size, **more}


def layer(mark: str, encoding: Mapping[str, Any], **style: Any) -> Spec:
    return {"mark": {"type": mark, **style}, "encoding": dict(encoding)}


def only(test: str, drawn: Spec) -> Spec:
    return drawn | {"transform": [{"filter": test}]}


def literal(text: str) -> str:
    """Vega's parser takes some strings, such as "if", for names. A space after them stops that, and isn't drawn."""
    return f"{printable(text)} "


def title(text: str | None) -> str | None:
    return literal(shortened(text, 50)) if text else None


def _label(labels: Sequence[str]) -> str:
    return f"{json.dumps([literal(label) for label in labels])}[datum.value]"


def two_lines(label: str) -> list[str]:
    return label.rsplit(" ", len(label) > 9)


def on_two_lines(labels: Sequence[str]) -> str:
    """For labels above narrow columns."""
    lines = [[literal(line) for line in two_lines(label)] for label in labels]
    return f"{json.dumps([[''] * (len(parts) < max(map(len, lines))) + parts for parts in lines])}[datum.value]"


def band(field: str, labels: Sequence[str], name: str | None = None, **axis: Any) -> Spec:
    axis = {"labelExpr": _label(labels), "title": title(name), "labelColor": INK, "labelLimit": 155, **axis}
    return {"field": field, "type": "ordinal", "scale": {"domain": list(range(len(labels)))}, "axis": axis}


def quantity(field: str, name: str | None = None, percent: bool = False, grid: bool = True, **scale: Any) -> Spec:
    axis = {"title": title(name), "grid": grid} | ({"format": "~%"} if percent else {"labelExpr": NUMBERS})
    return {"field": field, "type": "quantitative", "axis": axis, "scale": scale}


def along(field: str, axis: ChartData, grid: bool = False, **scale: Any) -> Spec:
    """A column's own numbers or dates, which `placed` gives."""
    if not axis["seconds"]:
        return quantity(field, axis["column"], grid=grid, **scale)
    scale.pop("zero", None)
    if "domain" in scale:  # Vega-Lite takes a domain of dates for two that conflict
        scale["domainMin"], scale["domainMax"] = scale.pop("domain")
    shown = {"title": title(axis["column"]), "grid": grid, "tickCount": 5, "labelOverlap": "greedy"}
    return {"field": field, "type": "temporal", "axis": shown, "scale": scale | {"type": "utc"}}


def placed(axis: ChartData, number: float) -> float:
    return float(number * 1000 * axis["seconds"] if axis["seconds"] else f"{number:.12g}")


def on_axis(axis: ChartData, number: float) -> str:
    if not axis["seconds"]:
        return figure(number, 5)
    seconds = min(max(int(number) * axis["seconds"], -62_135_596_800), 253_402_300_799)  # the years 1 to 9999
    return to_text(EPOCH + dt.timedelta(seconds=seconds))


def colours(colour: ChartData, legend: bool = True) -> Spec:
    """Ordered levels get shades of one colour, and missing values are grey."""
    labels, has_missing = colour["labels"], bool(colour.get("has_missing"))
    if not colour["name"] and len(labels) == 1:
        return {"value": ACCENT}
    size = len(labels) - has_missing
    ramp = {3: (0, 2, 4), 4: (0, 1, 3, 4), 5: range(5)}.get(size) if colour.get("ordered") else None
    names = [f"ramp{i}" for i in ramp] if ramp else [f"class{i % 8}" for i in range(size)]
    scale = {"domain": list(range(len(labels))), "range": [f"var(--{name})" for name in names] + [GREY] * has_missing}
    shown = {"labelExpr": _label(labels), "title": title(colour["name"]), "symbolType": "circle", "symbolOpacity": 1}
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


def tip(*lines: str) -> str:
    return "\n".join(line if line.isprintable() else printable(line) for line in lines if line)


def tip_line(lines: Sequence[str], field: str) -> str:
    """An expression for the line of a tip that a field's position picks."""
    ended = [literal(f"{line}\n" * bool(line)) for line in lines]
    return f"{json.dumps(ended)}[datum.{field}]"


def rows_in_words(field: str) -> str:
    return f"format(datum.{field}, ',') + (datum.{field} == 1 ? ' row' : ' rows')"


def stacked(field: str) -> Spec:
    """Gives each colour of a level its `start` and `end`."""
    return {"stack": field, "groupby": ["i"], "sort": [{"field": "colour"}], "as": ["start", "end"]}


def name_and_label(name: str, label: str) -> str:
    return f"{name}: {label}" if name else label
