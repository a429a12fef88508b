"""The counts behind the charts of distributions. They cover all rows, in a size that is fixed."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from featwright.report.counting import ChartData
from featwright.report.counting.grouping import RowGroups, count, crossed, single_group
from featwright.report.counting.variables import Variable, quantiles

_CURVE_POINTS = 120
_MOST_DOTS = 60
_GRID_CELLS = 60


class Shading(NamedTuple):
    """A number for each row, whose mean colours a scatter's dots."""

    name: str
    values: np.ndarray
    is_share: bool = False


def distribution(x: Variable, colour: RowGroups | None = None) -> ChartData:
    return histogram(x, colour) if x.is_continuous else bars(x.grouped(), colour)


def bars(x: RowGroups, colour: RowGroups | None = None, panels: RowGroups | None = None) -> ChartData:
    """`counts` is by panel, colour and group."""
    return {"type": "bars", "column": x.name, "labels": x.labels} | _split(x, colour, panels)


def histogram(
    x: Variable, colour: RowGroups | None = None, panels: RowGroups | None = None, weights: np.ndarray | None = None
) -> ChartData:
    """Far tails would squeeze everything else into one bar, so they are only counted, in `below` and `above`."""
    bins, axis = _even_bins(x, int(np.clip(3 * len(x.sorted) ** (1 / 3), 10, 40)))
    split = _split(bins, colour, panels, weights)
    return {"type": "histogram", **axis, **split, "counts": split["counts"][..., 1:-2]}


def density(x: Variable, colour: RowGroups | None = None, panels: RowGroups | None = None) -> ChartData:
    """A fine histogram, smoothed by Silverman's rule. Each curve's area is its share of its panel's rows."""
    bins, axis = _even_bins(x, _CURVE_POINTS)
    split = _split(bins, colour, panels)
    counts, step = split.pop("counts")[..., 1:-2], axis["edges"][1] - axis["edges"][0]
    positions = np.arange(counts.shape[-1])
    curves = np.zeros(counts.shape)
    for index in np.ndindex(counts.shape[:2]):
        if rows := counts[index].sum():
            spread = math.sqrt(np.cov(positions, fweights=counts[index], ddof=0))
            low, high = np.searchsorted(counts[index].cumsum(), [rows / 4, 3 * rows / 4])
            width = max(0.9 * min(spread, (high - low) / 1.34 or spread) * rows**-0.2, 1)
            kernel = np.exp(-0.5 * ((positions[:, None] - positions) / width) ** 2)
            curves[index] = (kernel / kernel.sum(axis=0)) @ counts[index] / counts[index[0]].sum() / step
    return {"type": "density", **axis, **split, "rows": counts.sum(axis=-1), "curves": curves}


def boxes(x: Variable, by: RowGroups | None = None, colour: RowGroups | None = None) -> ChartData:
    """Whiskers reach the last value within 1.5 interquartile ranges. The dots are evenly spaced in rank."""
    by, colour = (part or single_group(len(x.numbers)) for part in (by, colour))
    present = ~np.isnan(x.numbers)
    cells = crossed(by, colour)[present]
    ends = np.bincount(cells, minlength=len(by) * len(colour)).cumsum()
    found = []
    for cell, values in enumerate(np.split(x.numbers[present][np.argsort(cells, kind="stable")], ends[:-1])):
        if len(values):
            values.sort()
            low, median, high = quantiles(values, [0.25, 0.5, 0.75])
            first = values.searchsorted(low - 1.5 * (high - low))
            last = values.searchsorted(high + 1.5 * (high - low), "right") - 1
            dots = min(len(values), _MOST_DOTS)
            found.append({
                "group": cell // len(colour),
                "colour": cell % len(colour),
                "rows": len(values),
                "box": [min(values[first], low), low, median, high, max(values[last], high)],
                "dots": values[((np.arange(dots) + 0.5) * len(values) / dots).astype(int)],
            })  # fmt: skip
    axis = {"column": x.name, "seconds": x.seconds, "by": by.name, "labels": by.labels, "ordered": by.ordered}
    last_groups = [group for group in (by.others, len(by) - 1 if by.has_missing else None) if group is not None]
    return {"type": "boxes", **axis, "last": last_groups, "colour": _legend(colour), "boxes": found}


def scatter(
    x: Variable,
    y: Variable,
    shade: Shading | RowGroups | None = None,
    cells: int = _GRID_CELLS,
    tails: bool = False,
    weights: np.ndarray | None = None,
) -> ChartData:
    """A dot for each occupied cell of a grid. It takes the mean of a named number, or the most frequent group.

    With `tails` the grid reaches the farthest values. With `weights`, those set the dots' sizes.
    """
    (across, x_axis), (up, y_axis) = (_even_bins(z, cells, rounded=False, tails=tails) for z in (x, y))

    def inside(counts: np.ndarray) -> np.ndarray:
        return counts.reshape(len(across), len(up), *counts.shape[2:])[1:-2, 1:-2]

    rows = inside(count(across, up))
    occupied = np.nonzero(rows)
    found: ChartData = {"type": "scatter", "x": x_axis, "y": y_axis, "cells": occupied, "rows": rows[occupied]}
    if weights is not None:
        found["weights"] = inside(count(across, up, weights=weights))[occupied]
    if isinstance(shade, RowGroups):
        return found | {"colour": _legend(shade), "shade": inside(count(across, up, shade))[occupied].argmax(axis=1)}
    if shade is not None:
        codes, numbers = crossed(across, up), shade.values
        known, sums = (
            inside(np.bincount(codes, values, len(across) * len(up)))[occupied]
            for values in (~np.isnan(numbers), np.nan_to_num(numbers))
        )
        found |= {
            "shaded_by": shade.name,
            "is_share": shade.is_share,
            "shade": sums / np.where(known > 0, known, np.nan),
        }
    return found


def _legend(groups: RowGroups) -> dict[str, Any]:
    return {"name": groups.name, "labels": groups.labels, "ordered": groups.ordered, "has_missing": groups.has_missing}


def _split(
    x: RowGroups, colour: RowGroups | None, panels: RowGroups | None, weights: np.ndarray | None = None
) -> ChartData:
    parts = [part for part in (panels, colour) if part is not None]
    colour, panels = colour or single_group(0), panels or single_group(0)
    counts = count(*parts, x, weights=weights).round().astype(int).reshape(len(panels), len(colour), len(x))
    return {"colour": _legend(colour), "panels": _legend(panels), "counts": counts}


def _even_bins(x: Variable, bins: int, rounded: bool = True, tails: bool = False) -> tuple[RowGroups, ChartData]:
    """Bins of one width, closed on the left. Before them comes what is below; after them what is above, and nulls."""
    ordered = x.sorted
    low, high = quantiles(ordered, [0.01, 0.99])
    reach = np.inf if tails or high == low else (high - low) / 3
    low, high = ordered[ordered.searchsorted(low - reach)], ordered[ordered.searchsorted(high + reach, "right") - 1]
    step = max((high - low) / bins, 1e-12 * max(abs(low), abs(high)), 1e-300) if high > low else 1.0
    if rounded or x.whole:
        unit = 10.0 ** math.floor(math.log10(step))
        step = next(unit * times for times in (1, 2, 5, 10) if unit * times >= 0.8 * step)
    # Rounded a little in any case: an exact step would give the smallest and the largest value away.
    step = max(step, 1.0) if x.whole else float(f"{step:.2g}")
    start = math.floor(low / step + 1e-9) * step
    bins = max(int((high - start) / step + 1e-9), 0) + 1
    with np.errstate(over="ignore"):
        position = (x.numbers - start) / step
    position += 1 + 1e-9
    np.clip(position, 0, bins + 1, out=position)
    codes = np.fmin(position, bins + 2, out=position).astype(np.uint8)
    counts = np.bincount(codes, minlength=bins + 3) if (low, high) != (ordered[0], ordered[-1]) else [0] * 3
    axis = {"column": x.name, "edges": start + step * np.arange(bins + 1), "whole": x.whole, "seconds": x.seconds}
    return RowGroups(x.name, codes, [""] * (bins + 3), []), axis | {"below": counts[0], "above": counts[-2]}
