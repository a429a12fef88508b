"""How rows are spread over a column's values."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

from featwright.errors import counted
from featwright.report.charts.vega import (
    CARD,
    INK,
    MUTED,
    SCATTER_HEIGHT,
    TIP,
    RowLabels,
    Spec,
    along,
    chart,
    colours,
    layer,
    legend_height,
    name_and_label,
    number_axis,
    on_axis,
    only,
    placed,
    rows_in_words,
    stacked,
    tip,
    tip_line,
    title,
)
from featwright.report.counting import ChartData
from featwright.report.wording import percent

_HEIGHT = 210
_LEAST_PLOT_WIDTH = 150
_GOLDEN = 0.6180339887  # its multiples spread dots evenly, with no pattern to see


def _panels(data: ChartData, key: str = "counts") -> Iterator[tuple[Any, Spec]]:
    """Each panel's figures and its title."""
    name, labels = data["panels"]["name"], data["panels"]["labels"]
    for label, figures in zip(labels, data[key], strict=True):
        yield figures, {"title": title(name_and_label(name, label))} if name else {}


def _counts(counts: list[list[int]]) -> list[dict[str, int]]:
    return [{"i": i, "colour": c, "n": n} for c, series in enumerate(counts) for i, n in enumerate(series) if n]


def _stacking(places: list[str], colour: ChartData) -> list[Spec]:
    """Only counts are stored, and the rest is worked out in the browser: a page may have 100,000 such bars."""
    share = "(datum.n < datum.total ? ' (' + format(datum.n / datum.total, '.1~%') + ')' : '')"
    groups = [name_and_label(colour["name"], label) for label in colour["labels"]]
    tooltip = f"{tip_line(places, 'i')} + {tip_line(groups, 'colour')} + {rows_in_words('n')} + {share}"
    return [
        stacked("n"),
        {"joinaggregate": [{"op": "sum", "field": "n", "as": "total"}], "groupby": ["i"]},
        {"calculate": tooltip, "as": "tip"},
    ]


def _tallest(data: ChartData) -> int:
    return max((sum(column) for panel in data["counts"] for column in zip(*panel, strict=True)), default=0) or 1


def bars(data: ChartData) -> list[Spec]:
    labels, colour = data["labels"], data["colour"]
    by_itself = colour["name"] == data["column"]
    places = ["" if by_itself else name_and_label(data["column"], label) for label in labels]
    side = RowLabels(labels)
    at = {"y": side.axis("i"), "x": number_axis("end", "rows", domain=[0, _tallest(data)], nice=False)}
    at["x"]["axis"]["tickMinStep"] = 1
    drawn = layer(
        "bar", at | {"x2": {"field": "start"}, "color": colours(colour, not by_itself)} | TIP, height={"band": 0.72}
    )
    totals = layer("text", at | {"text": {"field": "end", "format": ","}}, align="left", dx=5, color=MUTED)
    height = 46 + (0 if by_itself else legend_height(colour)) + side.height
    return [
        chart(
            _counts(counts),
            height,
            drawn,
            only("datum.end == datum.total", totals),
            transform=_stacking(places, colour),
            least_width=side.width + _LEAST_PLOT_WIDTH,
            **heading,
        )
        for counts, heading in _panels(data)
    ]


def shares(data: ChartData) -> Spec:
    """Groups of different sizes side by side, each adding up to 100%."""
    labels, colour = data["labels"], data["colour"]
    rows = [
        {
            "i": i,
            "colour": c,
            "share": n / sum(counts),
            "tip": tip(label, f"{side}: {percent(n / sum(counts))}, {counted(n, 'row')}"),
        }
        for c, (side, counts) in enumerate(zip(colour["labels"], data["counts"][0], strict=True))
        for i, (label, n) in enumerate(zip(labels, counts, strict=True))
    ]
    side = RowLabels(labels, step=24)
    at = {"y": side.axis("i"), "yOffset": {"field": "colour"}, "x": number_axis("share", "share of rows", percent=True)}
    drawn = layer("bar", at | {"color": colours(colour)} | TIP)
    return chart(rows, 70 + side.height, drawn, least_width=side.width + _LEAST_PLOT_WIDTH)


def histogram(data: ChartData) -> list[Spec]:
    edges, colour, whole = data["edges"], data["colour"], data["whole"]
    single = whole and edges[1] - edges[0] == 1
    places = [
        name_and_label(data["column"], on_axis(data, low) + ("" if single else f" to {on_axis(data, high - whole)}"))
        for low, high in itertools.pairwise(edges)
    ]
    ends = [placed(data, edge - 0.5 * single) for edge in edges]
    encoding = {
        "x": along("left", data, domain=[ends[0], ends[-1]], nice=False, zero=False),
        "x2": {"field": "right"},
        "y": number_axis("end", "rows", domain=[0, _tallest(data)]),
        "y2": {"field": "start"},
        "color": colours(colour),
    }
    encoding["y"]["axis"]["tickMinStep"] = 1
    drawn = layer("rect", encoding | TIP, xOffset=0.5, x2Offset=-0.5)
    sides = [
        {"calculate": f"{ends[0]} + {(ends[-1] - ends[0]) / len(places)} * (datum.i + {k})", "as": side}
        for k, side in enumerate(("left", "right"))
    ]
    height = (SCATTER_HEIGHT if data.get("tall") else _HEIGHT) + legend_height(colour)
    return [
        chart(_counts(counts), height, drawn, transform=_stacking(places, colour) + sides, **heading)
        for counts, heading in _panels(data)
    ]


def density(data: ChartData) -> list[Spec]:
    edges, colour = data["edges"], data["colour"]
    middles = [placed(data, (low + high - data["whole"]) / 2) for low, high in itertools.pairwise(edges)]
    encoding = {
        "x": along("x", data, nice=False, zero=False),
        "y": number_axis("y", "density", grid=False) | {"stack": None},
        "color": colours(colour),
    }
    encoding["y"]["axis"]["labels"] = False
    layers = layer("area", encoding | TIP, opacity=0.18), layer("line", encoding, strokeWidth=2)
    found = []
    for (curves, heading), sizes in zip(_panels(data, "curves"), data["rows"], strict=True):
        rows = [
            {
                "x": x,
                "y": float(f"{y:.4g}"),
                "colour": c,
                "tip": tip(name_and_label(colour["name"], label), counted(size, "row")),
            }
            for c, (label, curve, size) in enumerate(zip(colour["labels"], curves, sizes, strict=True))
            for x, y in zip(middles, curve, strict=True)
            if size
        ]
        found.append(chart(rows, _HEIGHT + legend_height(colour), *layers, **heading))
    return found


def boxes(data: ChartData) -> Spec:
    """Placed on a numeric scale, which leaves room for several boxes and their dots at each group."""
    labels, colour = data["labels"], data["colour"]
    room = 0.8 / len(colour["labels"])
    medians = {box["group"]: box["box"][2] for box in data["boxes"]}
    order = list(medians)
    if not data["ordered"]:  # highest first, and what is no single category last
        order.sort(key=lambda group: (group in data["last"], -medians[group]))
    rows: list[dict[str, Any]] = []
    for box in data["boxes"]:
        y = order.index(box["group"]) - 0.4 + room * (box["colour"] + 0.5)
        _, low, median, high, _ = (on_axis(data, number) for number in box["box"])
        tooltip = tip(
            name_and_label(data["by"], labels[box["group"]]),
            name_and_label(colour["name"], colour["labels"][box["colour"]]),
            f"median {median}, middle half {low} to {high}",
            counted(box["rows"], "row"),
        )
        common = {"colour": box["colour"], "tip": tooltip}
        ends = dict(zip(("min", "q1", "median", "q3", "max"), (placed(data, x) for x in box["box"]), strict=True))
        rows.append(common | ends | {"y": y, "top": y - 0.4 * room, "bottom": y + 0.4 * room, "box": True})
        for i, dot in enumerate(box["dots"]):
            rows.append(common | {"min": placed(data, dot), "y": round(y + 0.7 * room * (i * _GOLDEN % 1 - 0.5), 3)})
    labels = [labels[group] for group in order]
    side = RowLabels(labels, data["by"], step=max(22 * len(colour["labels"]), 44 if len(labels) < 6 else 28))
    axis = side.axis("y")["axis"] | {"grid": False, "labelOverlap": False}
    axis |= {"values": list(range(len(labels))), "tickCount": len(labels)}  # Vega thins the values to that count
    y = {
        "field": "y",
        "type": "quantitative",
        "scale": {"domain": [len(labels) - 0.5, -0.5], "nice": False, "zero": False},
        "axis": axis,
    }
    x, fill = along("min", data, grid=True, zero=False), {"color": colours(colour)}
    span = {"y": y | {"field": "top"}, "y2": {"field": "bottom"}}
    strip = data.get("strip")
    dots = layer("circle", {"x": x, "y": y} | fill | TIP, size=26 if strip else 12, opacity=0.7 if strip else 0.45)
    whisker = layer("rule", {"x": x, "x2": {"field": "max"}, "y": y}, color=MUTED)
    under, body = (
        layer("rect", {"x": x | {"field": "q1"}, "x2": {"field": "q3"}} | span | extra | TIP, cornerRadius=3, **style)
        for extra, style in (({}, {"color": CARD}), (fill, {"opacity": 0.28}))
    )
    middle = layer("rule", {"x": x | {"field": "median"}} | span, color=INK, strokeWidth=2)
    behind = [] if strip else [only("datum.box", part) for part in (whisker, under, body)]
    layers = *behind, only("!datum.box", dots), only("datum.box", middle)
    return chart(rows, 56 + legend_height(colour) + side.height, *layers, least_width=side.width + _LEAST_PLOT_WIDTH)
