"""Charts of two columns together. A sample chooses them, and their charts then count all rows."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from featwright.discover.candidates import Candidate
from featwright.discover.meaning import coordinates
from featwright.report.counting import ChartData
from featwright.report.counting.chart_data import Shading, boxes, density, scatter
from featwright.report.counting.grouping import RowGroups
from featwright.report.counting.target_by_group import GroupTotals, TargetByGroup, chi_square_z
from featwright.report.counting.variables import Variable
from featwright.sampling import sample_rows

ColumnPair = TypeVar("ColumnPair", bound=Sequence[Variable])

_SAMPLE_ROWS = 20_000
_MOST_COLUMNS_PAIRED = 24
_MOST_CHARTS = 4
_MOST_BOXES = 15
_MOST_CROSSED, _FEW_CATEGORIES = 6, 8  # along one side of a pair's table; a few categories are all shown
_FEWEST_ROWS_FOR_A_CURVE = 30
_MIN_GAIN, _MIN_RELATIVE_GAIN = 0.003, 0.05  # in variance explained, of a pair over its better column
_FEWEST_COORDINATES = 30  # distinct values; fewer are codes or counts


def coarse(x: Variable) -> RowGroups:
    """Few enough groups to cross with another column's."""
    return x.grouped(4, _MOST_CROSSED if len(x.sorted) or x.distinct > _FEW_CATEGORIES else _FEW_CATEGORIES)


def strongest_pairs(by_strength: Sequence[Variable], by_group: TargetByGroup) -> list[dict[str, Any]]:
    """Pairs that together explain most of the target, where that is clearly more than either does alone."""
    rows = sample_rows(len(by_group.groups.codes), _SAMPLE_ROWS)
    sampled = by_group.take(rows)
    groups = {x: coarse(x.take(rows)) for x in by_strength[:_MOST_COLUMNS_PAIRED]}
    groups = {x: found for x, found in groups.items() if not found.mostly_rare}
    alone = {x: sampled.strength(sampled.totals(groups[x])).share for x in groups}
    scored = {}
    for a, b in itertools.combinations(groups, 2):
        totals = sampled.totals(groups[a], groups[b])
        share, better = sampled.strength(totals).share, max(a, b, key=alone.__getitem__)
        gain, freedom = share - alone[better], max(int(np.count_nonzero(totals.rows)) - len(groups[better]), 1)
        z = chi_square_z(freedom + gain * totals.rows.sum() / max(1 - share, 1e-9), freedom)
        if gain > max(_MIN_GAIN, _MIN_RELATIVE_GAIN * share) and z > math.sqrt(2 * math.log(25 * len(groups) ** 2)):
            scored[a, b] = share
    return [_pair(a, b, by_group) for a, b in _varied(sorted(scored, key=lambda pair: -scored[pair]))]


def _pair(a: Variable, b: Variable, by_group: TargetByGroup) -> dict[str, Any]:
    down, across = sorted((coarse(a), coarse(b)), key=len, reverse=True)
    totals = by_group.totals(down, across)
    return {
        "columns": [a.name, b.name],
        "strength": by_group.strength(totals).share,
        "interacts": _interacts(totals),
        "binned": [x.name for x in (a, b) if x.is_continuous or (len(x.sorted) and x.distinct > _MOST_CROSSED)],
        "rates": by_group.rates(down, across, totals=totals),
    }


def densities(by_strength: Sequence[Variable], by_group: TargetByGroup) -> list[ChartData]:
    """The strongest numbers, each split by the target and by the strongest category that has few, large groups."""
    few = (x.grouped() for x in by_strength if 2 <= x.distinct <= 3)
    panels = next((groups for groups in few if groups.counts().min() >= _FEWEST_ROWS_FOR_A_CURVE), None)
    numbers = [x for x in by_strength if x.is_continuous][:2]
    return [density(x, by_group.groups, panels) for x in numbers] if panels else []


def _interacts(totals: GroupTotals) -> bool:
    """Whether one column's effect depends on the other: the cells differ from the best sum of two effects."""
    down, across = np.nonzero(totals.rows)
    weight = np.sqrt(totals.rows[down, across])[:, None]
    design = np.hstack([np.eye(totals.rows.shape[0])[down], np.eye(totals.rows.shape[1])[across]]) * weight
    means = totals.sums[down, across] / weight
    effects, _, rank, _ = np.linalg.lstsq(design, means)
    left, within = ((means - design @ effects) ** 2).sum(), totals.squares.sum() - (means**2).sum()
    if rank >= len(down) or left <= 0.01 * within or left < 1e-9 * totals.squares.sum():
        return False
    return bool(within <= 0 or chi_square_z(left / within * totals.rows.sum(), int(len(down) - rank)) > 3)


def _varied(ranked: Iterable[ColumnPair]) -> list[ColumnPair]:
    """The top-ranked few, with no column in more than two of them."""
    chosen: list[ColumnPair] = []
    uses = Counter[Variable]()
    for pair in ranked:
        if len(chosen) < _MOST_CHARTS and all(uses[x] < 2 for x in pair):
            chosen.append(pair)
            uses.update(pair)
    return chosen


def numbers_by_category(
    by_strength: Sequence[Variable], associated: Iterable[Mapping[str, Any]], by_group: TargetByGroup | None
) -> list[ChartData]:
    """The target, if it is a number, by the categories that matter most; then the closest other pairs."""
    named = {x.name: x for x in by_strength}
    pairs = [[named[name] for name in pair["columns"]] for pair in associated if {*pair["columns"]} <= named.keys()]
    if by_group is not None and by_group.target.task == "regression":
        pairs[:0] = [[by_group.variable, x] for x in by_strength if not x.is_continuous]
    mixed = [
        sorted(pair, key=lambda x: not x.is_continuous)
        for pair in pairs
        if pair[0].is_continuous != pair[1].is_continuous
    ]
    mixed = [pair for pair in mixed if not pair[1].grouped(most=_MOST_BOXES).mostly_rare]
    return [boxes(number, category.grouped(most=_MOST_BOXES)) for number, category in _varied(mixed)]


def maps(variables: Sequence[Variable], by_group: TargetByGroup | None) -> list[ChartData]:
    numbers = {x.name: x for x in variables if x.is_number and x.distinct > _FEWEST_COORDINATES}
    rows = sample_rows(len(variables[0].values), 2_000) if variables else np.arange(0)
    candidates = [
        Candidate(name, values=values) for name, x in numbers.items() if (values := x.values.gather(rows)).count()
    ]
    found = []
    for north, east in coordinates(candidates)[:2]:
        latitude, longitude = numbers[north.name], numbers[east.name]
        if "lat" in north.name.lower() or _cover_an_area(north, east):
            found.append(
                scatter(longitude, latitude, shading(by_group) if by_group else None, cells=70) | {"map": True}
            )
    return found


def _cover_an_area(a: Candidate, b: Candidate) -> bool:
    """Unless their names say so, columns that are coarse, small or correlated are unlikely to be coordinates."""
    both = np.array([a.numbers, b.numbers])[:, ~np.isnan(a.numbers + b.numbers)]
    fine = all(len(np.unique(values)) > 300 for values in both)
    return fine and bool(np.abs(both).mean(axis=1).max() > 10 and abs(np.corrcoef(both)[0, 1]) < 0.95)


def shading(by_group: TargetByGroup) -> Shading | RowGroups:
    if by_group.target.task == "regression":
        return Shading(f"mean {by_group.target.name}", by_group.variable.numbers)
    if by_group.target.task == "multiclass":
        return by_group.groups
    codes = by_group.groups.codes
    hits = np.where(codes < len(by_group.classes), codes == by_group.positive, np.nan)
    return Shading(f"share where {by_group.target.name} is {by_group.classes[by_group.positive]}", hits, is_share=True)
