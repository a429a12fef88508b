"""Charts of cells: two numbers against each other, and each column against each other."""

from __future__ import annotations

import itertools
import math
from typing import Any

from featwright.errors import counted
from featwright.report.charts.vega import (
    MUTED,
    NUMBERS,
    SCATTER_HEIGHT,
    TIP,
    RowLabels,
    Spec,
    along,
    band,
    chart,
    colours,
    layer,
    name_and_label,
    on_axis,
    only,
    placed,
    shades,
    text_width,
    tip,
    title,
)
from featwright.report.counting import ChartData
from featwright.report.wording import figure, percent, shortened


def scatter(data: ChartData) -> Spec:
    axes = data["x"], data["y"]
    middles = [[(a + b - axis["whole"]) / 2 for a, b in itertools.pairwise(axis["edges"])] for axis in axes]
    colour, shaded_by = data.get("colour"), data.get("shaded_by")
    is_share, areas = data.get("is_share"), data.get("weights") or data["rows"]
    rows: list[dict[str, Any]] = []
    for k, (i, j, n) in enumerate(zip(*data["cells"], data["rows"], strict=True)):
        point = middles[0][i], middles[1][j]
        tooltip = [
            name_and_label(axis["column"], f"about {on_axis(axis, number)}")
            for axis, number in zip(axes, point, strict=True)
        ]
        shade = data["shade"][k] if "shade" in data else None
        if colour:
            tooltip.append(name_and_label(f"most frequent {colour['name']}", colour["labels"][shade]))
        elif shaded_by:
            tooltip.append(name_and_label(shaded_by, percent(shade) if is_share else figure(shade)))
        x, y = (placed(axis, number) for axis, number in zip(axes, point, strict=True))
        rows.append(
            {
                "x": x,
                "y": y,
                "n": areas[k],
                "colour": shade,
                "tip": tip(*tooltip, counted(n, "row")),
            }
        )
    fill = colours(colour or {"name": "", "labels": [""]})
    if shaded_by:
        legend = {"title": title(shaded_by), "titleOrient": "top", "gradientThickness": 8}
        legend |= {"gradientLength": 200} | ({"format": "~%"} if is_share else {"labelExpr": NUMBERS})
        scale = {"scheme": {"name": "viridis", "extent": [0.12, 0.97]}}
        fill = {"field": "colour", "type": "quantitative", "scale": scale, "legend": legend}
    cell = f"min(width * height / {len(middles[0]) * len(middles[1])}, 90)"
    sizes = {"type": "sqrt", "zero": False, "range": [{"expr": f"0.45 * {cell}"}, {"expr": f"2.6 * {cell}"}]}
    encoding = {"size": {"field": "n", "type": "quantitative", "scale": sizes, "legend": None}, "color": fill}
    for field, axis in zip("xy", axes, strict=True):
        domain = [placed(axis, axis["edges"][end] - axis["whole"] / 2) for end in (0, -1)]
        encoding[field] = along(field, axis, grid=True, domain=domain, nice=False, zero=False)
    layers = [layer("circle", encoding | TIP, opacity=0.85)]
    if guide := data.get("guide"):
        line = layer(
            "line",
            {field: encoding[field] for field in "xy"},
            color=MUTED,
            strokeDash=[4, 4],
            clip=True,
            strokeWidth=1.5,
        )
        layers.append(line | {"data": {"values": [{"x": x, "y": y} for x, y in guide]}})
    if not data.get("map"):
        return chart(rows, SCATTER_HEIGHT, *layers)
    (west, *_, east), (south, *_, north) = (axis["edges"] for axis in axes)
    aspect = (east - west) * math.cos(math.radians((north + south) / 2)) / (north - south)
    return chart(rows, 600, *layers, usermeta={"aspect": min(max(aspect, 0.6), 2.2)})


def matrix(data: ChartData) -> Spec:
    """Only the lower half, as the other would repeat it."""
    names = data["columns"]
    rows = [
        {"i": i - 1, "j": j, "size": abs(value), "colour": int(value < 0), "text": f"{value:.2f}".replace("0.", ".")}
        | {"tip": tip(f"{names[i]} and {names[j]}", f"{value:.2f}")}
        for i, row in enumerate(data["values"])
        for j, value in enumerate(row[:i])
    ]
    size = len(names) - 1
    side, below = (
        RowLabels(names[1:], step=36 if size <= 10 else 26, letters=16),
        [[shortened(x, 22)] for x in names[:-1]],
    )
    at = {"y": side.axis("i"), "x": band("j", below, labelAngle=-90)}
    shade = shades(rows, "size", 0, 1)
    fill = colours({"name": "", "labels": ["together", "opposed"]})
    cells = layer(
        "rect",
        at | {"opacity": shade, "color": fill} | TIP,
        cornerRadius=3,
        width={"band": 0.94},
        height={"band": 0.94},
    )
    figures = layer("text", at | {"text": {"field": "text"}} | TIP, fontSize=10 if size > 10 else 11.5)
    figures = only(f"datum.size >= 0.2 && width / {size} > 30", figures)
    height = 40 + round(text_width(line for (line,) in below)) + side.height
    return chart(rows, height, cells, figures, least_width=side.width + 15 * size)
