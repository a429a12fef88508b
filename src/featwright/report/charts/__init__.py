"""Aggregates as Vega-Lite. Colours are the page's own variables, so a theme or a printer needs no redrawing."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from featwright.errors import counted
from featwright.report.charts import distributions, grids, models, rates
from featwright.report.charts.parts import CONFIG, Aggregate, Spec, literal, on_axis

__all__ = ["CONFIG", "Spec", "caption", "literal", "specs"]

_DRAWERS: dict[str, Callable[[Aggregate], Spec | list[Spec]]] = {
    "bars": distributions.bars,
    "shares": distributions.shares,
    "histogram": distributions.histogram,
    "density": distributions.density,
    "boxes": distributions.boxes,
    "rates": rates.rates,
    "pair": rates.pair,
    "scatter": grids.scatter,
    "matrix": grids.matrix,
    "scores": models.scores,
    "confusion": models.confusion,
    "roc": models.roc,
    "calibration": models.calibration,
}


def specs(aggregate: Aggregate) -> list[Spec]:
    """One for each panel."""
    drawn = _DRAWERS[aggregate["type"]](aggregate)
    return drawn if isinstance(drawn, list) else [drawn]


def caption(aggregate: Aggregate) -> str:
    """What a reader must know that the chart doesn't show."""
    if aggregate.get("strip") and any(box["rows"] > len(box["dots"]) for box in aggregate["boxes"]):
        return "A large group is shown by some of its values, evenly spaced in rank."
    axes: list[Any] = [aggregate["x"], aggregate["y"]] if aggregate["type"] == "scatter" else [aggregate]
    beyond = []
    for axis, (side, end) in itertools.product(axes, (("below", 0), ("above", -1))):
        if axis.get(side):
            which = f" with {axis['column']}" if len(axes) > 1 else ""
            beyond.append(f"{counted(axis[side], 'row')}{which} {side} {on_axis(axis, axis['edges'][end])}")
    return f"Not drawn: {', '.join(beyond)}." if beyond else ""
