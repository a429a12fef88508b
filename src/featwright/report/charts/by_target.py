"""The target by the levels of one column, or of two."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any

from featwright.errors import counted
from featwright.report.charts.parts import (
    ACCENT,
    MUTED,
    TIP,
    Spec,
    band,
    chart,
    colours,
    layer,
    legend_height,
    name_and_label,
    on_two_lines,
    only,
    quantity,
    rows_in_words,
    shades,
    stacked,
    tip,
    tip_line,
    two_lines,
)
from featwright.report.counting import ChartData
from featwright.report.wording import figure, percent

_FEW_ROWS = 10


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
    return f"{name}: {formatted(value)}" + ("" if low is None else f" (likely {formatted(low)} to {formatted(high)})")


def rates(data: ChartData) -> Spec:
    (name,), (labels,) = data["columns"], data["labels"]
    height = 46 + len(labels) * (30 if len(labels) < 7 else 20)
    y = band("i", labels, name if len(labels) > 3 else None)
    y["scale"]["domain"] = _order(data)
    places = [name_and_label(name, label) for label in labels]
    tooltip = f"{tip_line(places, 'i')} + datum.tooltip + '\\n' + {rows_in_words('n')}"
    levels = [
        (i, *figures)
        for i, figures in enumerate(zip(*(data[key] for key in ("rows", "value", "low", "high")), strict=True))
        if figures[0]
    ]
    drawn = (_stacks if data["task"] == "multiclass" else _dots)(data, levels, y, height)
    return drawn | {"transform": [*drawn.get("transform", []), {"calculate": tooltip, "as": "tip"}]}


def _order(data: ChartData) -> list[int]:
    """Categories by the target, highest first, and then the rare and the missing ones. Bins keep their order."""
    levels = list(range(len(data["rows"])))
    if data["ordered"][0] or data["task"] == "multiclass":
        return levels
    last = {data["others"][0], levels[-1] if data["has_missing"][0] else None}
    return sorted(levels, key=lambda i: (i in last, i if i in last else -(data["value"][i] or 0)))


def _at_the_side(y: Spec, text: Spec, dx: float, **style: Any) -> Spec:
    return layer("text", {"y": y, "x": {"value": "width"}, "text": text} | TIP, align="left", dx=dx, **style)


def _stacks(data: ChartData, levels: list[Any], y: Spec, height: int) -> Spec:
    classes = {"name": data["target"], "labels": data["classes"]}
    rows = [
        {"i": i, "n": n, "colour": c, "value": round(value, 3), "tooltip": tip(_estimate(label, percent, value, *ends))}
        for i, n, *figures in levels
        for c, (label, value, *ends) in enumerate(zip(classes["labels"], *figures, strict=True))
    ]
    x = quantity("start", measure(data), percent=True, domain=[0, 1], clamp=True)
    encoding = {"y": y, "x": x, "x2": {"field": "end"}, "color": colours(classes)}
    return chart(
        rows,
        height + legend_height(classes),
        layer("bar", encoding | TIP, height={"band": 0.72}),
        only("datum.colour == 0", _at_the_side(y, {"field": "n", "format": ","}, 8, color=MUTED)),
        transform=[stacked("value")],
    )


def _dots(data: ChartData, levels: list[Any], y: Spec, height: int) -> Spec:
    (formatted, colour), binary = _style(data), data["task"] == "binary"
    # The wide interval of a mean of few rows is cut off, or it would squeeze all the others.
    sure = [end for _, n, value, *ends in levels for end in (ends if binary or n >= _FEW_ROWS else [value])]
    least, most = min(sure, default=0), max(sure, default=1)
    digits = 3 - math.floor(math.log10(most - least or 1))  # finer than a pixel
    rows: list[dict[str, Any]] = []
    for i, n, value, low, high in levels:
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
    x = quantity("value", measure(data), percent=binary, zero=binary, padding=0 if binary else 8)
    overall = layer("rule", {"x": x}, color=MUTED, strokeDash=[3, 3])
    widest = max((len(row["text"]) for row in rows), default=0)
    return chart(
        rows,
        height,
        *[layer("bar", {"y": y, "x": x} | TIP, color=colour, opacity=0.35, height={"band": 0.72})] * binary,
        overall | {"data": {"values": [{"value": data["overall"]}]}},
        layer("rule", {"y": y, "x": x | {"field": "low"}, "x2": {"field": "high"}} | TIP, color=colour, strokeWidth=2),
        layer("circle", {"y": y, "x": x} | TIP, color=colour, opacity=1, size=64),
        _at_the_side(y, {"field": "text"}, 10, fontWeight=600),
        _at_the_side(y, {"field": "rows"}, 21 + 7.5 * widest, color=MUTED),
        transform=[{"calculate": rows_in_words("n"), "as": "rows"}],
    )


def _font_to_fit(width: Spec, letters: int, usual: float) -> Spec:
    """On a narrow screen text shrinks, down to what can still be read, before it is cut."""
    return {"expr": f"clamp(({width['expr']}) / {0.68 * max(letters, 1):.2f}, 7.5, {usual})"}


def pair(data: ChartData) -> Spec:
    """A shaded table. With more than two classes, each cell shows its commonest."""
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
            long, short = [tip(data["classes"][c])] * 2 if many else (counted(n, "row"), f"{n:,}")
            cell = {"i": i, "j": j, "colour": c, "value": value, "text": formatted(value)}
            rows.append(cell | {"long": long, "short": short, "tip": tooltip})
    limit = {"expr": f"width / {len(across)} - 4"}
    under = {"expr": f"width / {len(across)} > 6.5 * length(datum.long) ? datum.long : datum.short"}
    longest = max(len(line) for label in across for line in two_lines(label))
    heads = {"orient": "top", "labelAngle": 0, "labelLimit": limit, "labelExpr": on_two_lines(across)}
    heads["labelFontSize"] = _font_to_fit(limit, longest, 11.5)
    at = {"y": band("i", down, names[0]), "x": band("j", across, names[1], **heads)}
    if any(len(label) > 9 and " " in label for label in across):
        at["x"]["axis"]["labelPadding"] = 19
    classes = {"name": data["target"] if many else "", "labels": data["classes"] if many else [""]}
    values = [row["value"] for row in rows]
    shade = shades(rows, "value", 0 if many else min(values, default=0), max(values, default=1))
    fill = {"opacity": shade, "color": colours(classes) if many else {"value": colour}}
    return chart(
        rows,
        60 + 46 * len(down) + legend_height(classes),
        layer("rect", at | fill | TIP, cornerRadius=5, width={"band": 0.97}, height={"band": 0.93}),
        layer("text", at | {"text": {"field": "text"}} | TIP, dy=-7, fontSize=13, fontWeight=600, limit=limit),
        layer(
            "text",
            at | TIP,
            text=under,
            dy=9,
            fontSize=_font_to_fit(limit, max(len(row["short"]) for row in rows) if rows else 1, 10.5),
            limit=limit,
        ),
    )
