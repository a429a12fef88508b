"""Chart data as Vega-Lite. Colours are the page's own variables, so a theme or a printer needs no redrawing."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from featwright.errors import counted
from featwright.report.charts import by_target, distributions, grids, performance
from featwright.report.charts.vega import CONFIG, Spec, literal, on_axis
from featwright.report.counting import ChartData
from featwright.report.counting.grouping import MIN_GROUP_ROWS

__all__ = ["CONFIG", "Spec", "caption", "literal", "specs"]

_DRAWERS: dict[str, Callable[[ChartData], Spec | list[Spec]]] = {
    "bars": distributions.bars,
    "shares": distributions.shares,
    "histogram": distributions.histogram,
    "density": distributions.density,
    "boxes": distributions.boxes,
    "rates": by_target.rates,
    "pair": by_target.pair,
    "over_time": by_target.over_time,
    "scatter": grids.scatter,
    "matrix": grids.matrix,
    "scores": performance.scores,
    "confusion": performance.confusion,
    "roc": performance.roc,
    "precision_recall": performance.precision_recall,
    "gains": performance.gains,
    "calibration": performance.calibration,
}


def specs(data: ChartData) -> list[Spec]:
    """One for each panel."""
    drawn = _DRAWERS[data["type"]](data)
    return drawn if isinstance(drawn, list) else [drawn]


def caption(data: ChartData) -> str:
    """What a reader must know that the chart doesn't show."""
    if data.get("strip") and any(box["rows"] > len(box["dots"]) for box in data["boxes"]):
        return "A large group is shown by some of its values, evenly spaced in rank."
    if data["type"] == "over_time":
        band = " The shading is its 95% interval." * (data["parts"][0]["task"] != "multiclass")
        return f"Each point covers {data['period']}, or more where rows are few.{band}"
    if data.get("merged"):
        return f"Groups of fewer than {MIN_GROUP_ROWS} rows are merged, so that no row can be singled out."
    if data.get("withheld"):
        return f"Not drawn, for privacy: {counted(data['withheld'], 'row')} with a prediction unlike any other."
    axes: list[Any] = [data["x"], data["y"]] if data["type"] == "scatter" else [data]
    beyond = []
    for axis, (side, end) in itertools.product(axes, (("below", 0), ("above", -1))):
        if axis.get(side):
            which = f" with {axis['column']}" if len(axes) > 1 else ""
            beyond.append(f"{counted(axis[side], 'row')}{which} {side} {on_axis(axis, axis['edges'][end])}")
    return f"Not drawn: {', '.join(beyond)}." if beyond else ""
