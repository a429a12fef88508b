"""The target by the categories or bins of one column, of two, or by time."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any

from featwright.errors import counted
from featwright.report.charts.vega import (
    ACCENT,
    GREY,
    LETTER,
    MUTED,
    TIP,
    ColumnLabels,
    RowLabels,
    Spec,
    along,
    chart,
    colours,
    dashed_rule,
    layer,
    legend_height,
    name_and_label,
    number_axis,
    on_axis,
    only,
    placed,
    rows_in_words,
    shades,
    stacked,
    text_width,
    tip,
    tip_line,
    title,
)
from featwright.report.counting import ChartData
from featwright.report.counting.variables import SECONDS_A_DAY
from featwright.report.wording import figure, percent, shortened

_FEW_ROWS = 10
_LEAST_PLOT_WIDTH = 100
_TIME_HEIGHT = 260
_FEW_POINTS = 25  # too few for a band
_ROWS_IN_WORDS = {"calculate": rows_in_words("n"), "as": "rows"}


def measure(data: ChartData) -> str:
    target = data["target"]
    if data["task"] == "binary":
        return f"share where {target} is {data['classes'][0]}"
    return f"mean {target}" if data["task"] == "regression" else f"share of each {target}"


def _style(data: ChartData) -> tuple[Callable[[float | None], str], str]:
    """How its figures are formatted, and their colour. A class has the same colour in every chart."""
    if data["task"] == "regression":
        return figure, ACCENT
    return percent, f"var(--class{data['positive']})"


def _estimate(
    name: str, formatted: Callable[[float | None], str], value: float, low: float | None, high: float | None
) -> str:
    return f"{name}: {formatted(value)}" + (
        "" if low is None else f" (95% interval {formatted(low)} to {formatted(high)})"
    )


def rates(data: ChartData) -> Spec:
    (name,), (labels,) = data["columns"], data["labels"]
    side = RowLabels(labels, name)
    y, height = side.axis("i"), 34 + side.height + 13 * len(title(measure(data)) or ())
    y["scale"]["domain"] = _order(data)
    places = [name_and_label(name, label) for label in labels]
    tooltip = f"{tip_line(places, 'i')} + datum.tooltip + '\\n' + {rows_in_words('n')}"
    groups = [
        (i, *figures)
        for i, figures in enumerate(zip(*(data[key] for key in ("rows", "value", "low", "high")), strict=True))
        if figures[0]
    ]
    drawn = (_stacks if data["task"] == "multiclass" else _dots)(
        data, groups, y, height, side.width + _LEAST_PLOT_WIDTH
    )
    return drawn | {"transform": [*drawn.get("transform", []), {"calculate": tooltip, "as": "tip"}]}


def _order(data: ChartData) -> list[int]:
    """Categories by the target, highest first, and then the rare and the missing ones. Bins keep their order."""
    groups = list(range(len(data["rows"])))
    if data["ordered"][0] or data["task"] == "multiclass":
        return groups
    last = {data["others"][0], groups[-1] if data["has_missing"][0] else None}
    return sorted(groups, key=lambda i: (i in last, i if i in last else -(data["value"][i] or 0)))


def _at_the_side(y: Spec, text: Spec, dx: float, **style: Any) -> Spec:
    return layer("text", {"y": y, "x": {"value": "width"}, "text": text} | TIP, align="left", dx=dx, **style)


def _width_of_rows(data: ChartData) -> float:
    return text_width([counted(max(data["rows"]), "row")])


def _stacks(data: ChartData, groups: list[Any], y: Spec, height: int, width: float) -> Spec:
    classes = {"name": data["target"], "labels": data["classes"]}
    rows = [
        {"i": i, "n": n, "colour": c, "value": round(value, 3), "tooltip": tip(_estimate(label, percent, value, *ends))}
        for i, n, *figures in groups
        for c, (label, value, *ends) in enumerate(zip(classes["labels"], *figures, strict=True))
    ]
    x = number_axis("start", measure(data), percent=True, domain=[0, 1], clamp=True)
    encoding = {"y": y, "x": x, "x2": {"field": "end"}, "color": colours(classes)}
    return chart(
        rows,
        height + legend_height(classes),
        layer("bar", encoding | TIP, height={"band": 0.72}),
        only("datum.colour == 0", _at_the_side(y, {"field": "rows"}, 8, color=MUTED)),
        transform=[stacked("value"), _ROWS_IN_WORDS],
        least_width=width + _width_of_rows(data),
    )


def _dots(data: ChartData, groups: list[Any], y: Spec, height: int, width: float) -> Spec:
    (formatted, colour), binary = _style(data), data["task"] == "binary"
    # The wide interval of a mean of few rows is cut off, or it would squeeze all the others.
    sure = [end for _, n, value, *ends in groups for end in (ends if binary or n >= _FEW_ROWS else [value])]
    least, most = min(sure, default=0), max(sure, default=1)
    digits = 3 - math.floor(math.log10(most - least or 1))  # finer than a pixel
    rows: list[dict[str, Any]] = []
    for i, n, value, low, high in groups:
        ends = (value, value) if low is None else (max(low, least), min(high, most))
        rows.append(
            {key: round(number, digits) for key, number in zip(("value", "low", "high"), (value, *ends), strict=True)}
            | {
                "i": i,
                "n": n,
                "text": formatted(value),
                "tooltip": tip(_estimate(measure(data), formatted, value, low, high)),
            }
        )
    x = number_axis("value", measure(data), percent=binary, zero=binary, padding=0 if binary else 8)
    beside = 22 + 1.15 * text_width(row["text"] for row in rows)  # they are bold
    return chart(
        rows,
        height,
        *[layer("bar", {"y": y, "x": x} | TIP, color=colour, opacity=0.35, height={"band": 0.72})] * binary,
        dashed_rule({"x": x}, data["overall"]),
        layer("rule", {"y": y, "x": x | {"field": "low"}, "x2": {"field": "high"}} | TIP, color=colour, strokeWidth=2),
        layer("circle", {"y": y, "x": x} | TIP, color=colour, opacity=1, size=64),
        _at_the_side(y, {"field": "text"}, 10, fontWeight=600),
        _at_the_side(y, {"field": "rows"}, beside, color=MUTED),
        transform=[_ROWS_IN_WORDS],
        least_width=width + beside + _width_of_rows(data),
    )


def pair(data: ChartData) -> Spec:
    """A shaded table. With more than two classes, each cell shows its most frequent."""
    names, (down, across) = data["columns"], data["labels"]
    formatted, colour = _style(data)
    many = data["task"] == "multiclass"
    rows: list[dict[str, Any]] = []
    for i, j in itertools.product(range(len(down)), range(len(across))):
        n, value, low, high = (data[key][i][j] for key in ("rows", "value", "low", "high"))
        if n:
            c = value.index(max(value)) if many else 0
            value, low, high = (series[c] if many else series for series in (value, low, high))
            estimate = _estimate(data["classes"][c] if many else measure(data), formatted, value, low, high)
            tooltip = tip(
                name_and_label(names[0], down[i]), name_and_label(names[1], across[j]), estimate, counted(n, "row")
            )
            long, short = (
                [tip(shortened(data["classes"][c], n)) for n in (24, 12)] if many else (counted(n, "row"), f"{n:,}")
            )
            cell = {"i": i, "j": j, "colour": c, "value": value, "text": formatted(value)}
            rows.append(cell | {"long": long, "short": short, "tip": tooltip})
    under = {"expr": f"width / {len(across)} > {LETTER} * length(datum.long) ? datum.long : datum.short"}
    side, top = RowLabels(down, names[0], step=46, letters=12), ColumnLabels(across, names[1])
    at = {"y": side.axis("i"), "x": top.axis("j")}
    in_cells = 1.3 * text_width(row["text"] for row in rows), 0.92 * text_width(row["short"] for row in rows)
    classes = {"name": data["target"] if many else "", "labels": data["classes"] if many else [""]}
    values = [row["value"] for row in rows]
    shade = shades(rows, "value", 0 if many else min(values, default=0), max(values, default=1))
    fill = {"opacity": shade, "color": colours(classes) if many else {"value": colour}}
    return chart(
        rows,
        60 + side.height + legend_height(classes),
        layer("rect", at | fill | TIP, cornerRadius=5, width={"band": 0.97}, height={"band": 0.93}),
        layer("text", at | {"text": {"field": "text"}} | TIP, dy=-7, fontSize=13, fontWeight=600),
        layer("text", at | TIP, text=under, dy=9, fontSize=10.5),
        least_width=side.width + len(across) * max(top.width, max(in_cells) + 6),
    )


def over_time(data: ChartData) -> Spec:
    """A line for the target, or for each of many classes. Held-out rows have their predictions beside it."""
    first = data["parts"][0]
    many, formatted = first["task"] == "multiclass", _style(first)[0]
    compared = any("predicted" in part for part in data["parts"])
    labels = first["classes"] if many else ["earlier", "held-out", "predicted"] if compared else [""]
    lines = {"name": first["target"] if many else "", "labels": labels}
    rows: list[dict[str, Any]] = []
    for line, part in enumerate(data["parts"]):
        for i, (time, n) in enumerate(zip(part["x"], part["rows"], strict=True)):
            value, low, high = (part[key][i] for key in ("value", "low", "high"))
            if many:
                points = [(c, label, value[c], low[c], high[c]) for c, label in enumerate(labels)]
            else:
                points = [(int(part["held_out"]), measure(part), value, low, high)]
                points += [(2, "predicted", part["predicted"][i], None, None)] if "predicted" in part else []
            when = name_and_label(data["column"], f"around {on_axis(data, _rounded_time(data, time))}")
            rows += [
                {"x": placed(data, time), "line": line, "colour": c, "y": y, "low": ends[0], "high": ends[1]}
                | {"tip": tip(when, _estimate(label, formatted, y, *ends), counted(n, "row"))}
                for c, label, y, *ends in points
            ]
    colour = colours(lines)
    if compared:
        colour["scale"]["range"] = [GREY, "var(--class0)", "var(--class1)"]
        colour["legend"]["columns"] = len(labels)
    is_share = first["task"] != "regression"
    y = number_axis("y", measure(first), percent=is_share, zero=is_share)
    at = {"x": along("x", data, nice=False, zero=False), "y": y, "color": colour, "detail": {"field": "line"}}
    span, few = at | {"y": y | {"field": "low"}, "y2": {"field": "high"}}, len(rows) < _FEW_POINTS
    interval = layer("rule", span, opacity=0.25, strokeWidth=6) if few else layer("area", span, opacity=0.15)
    return chart(
        rows,
        _TIME_HEIGHT + legend_height(lines),
        *[only("isValid(datum.low)", interval)] * (not many),
        layer("line", at, strokeWidth=1.8),
        layer("circle", at | TIP, opacity=1, size=36 if few else 10),
        least_width=300,
    )


def _rounded_time(axis: ChartData, time: float) -> float:
    """To whole days where the chart spans weeks, and the time of day would only be noise."""
    times = [x for part in axis["parts"] for x in part["x"]]
    return (
        time // SECONDS_A_DAY * SECONDS_A_DAY
        if axis["seconds"] and max(times) - min(times) > 30 * SECONDS_A_DAY
        else time
    )
