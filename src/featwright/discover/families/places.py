"""Pairs of numbers as points: distances, and the target nearby."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Sequence
from typing import Literal

import numpy as np

from featwright.discover import thresholds as th
from featwright.discover.candidates import Candidate, Derived, from_step
from featwright.discover.shortlist import Draft
from featwright.discover.state import Proposal, SearchState
from featwright.expr.printing import shown
from featwright.steps import Distance, LocalTarget

Point = tuple[Candidate, Candidate]
_LATITUDE, _LONGITUDE = re.compile("(?i)lat"), re.compile("(?i)lon|lng")


def distances(state: SearchState) -> list[Proposal]:
    on_map, others = _points(state)
    pairs = itertools.combinations(on_map[: th.MAX_PLACES], 2)
    drafts = [_distance(state, a, b, "haversine") for a, b in pairs if not {*a} & {*b}]
    points = _untried(state, on_map + others)[: len(on_map) + th.EXTRA_CENTRES]
    drafts += [_distance(state, point, _best_centre(state, point), "euclidean") for point in points if _alike(*point)]
    picks = state.pick(drafts, th.DISTANCE_PICKS, state.residuals[-1:], th.TRIED_PER_CENTRE * len(drafts))
    return [Proposal("distance", picks)]


def neighbourhoods(state: SearchState) -> list[Proposal]:
    if not state.sample.can_target_encode:
        return []
    on_map, others = (_untried(state, points) for points in _points(state))
    maps = [Draft(_cells(p), functools.partial(_nearby, state, p, {}), p) for p in on_map]
    planes = [Draft(_cells(p), functools.partial(_nearby, state, p, th.PLANE_SETTINGS), p, 0, True) for p in others]
    return [
        Proposal("place", state.pick(maps, th.NEARBY_PICKS)),
        Proposal("place", state.pick(planes, th.NEARBY_PICKS, state.residuals[-1:], th.TRIED_PER_PLANE)),
    ]


def _points(state: SearchState) -> tuple[list[Point], list[Point]]:
    """Coordinates, and other pairs of the top-ranked numbers."""
    numbers = [x for x in state.numbers() if x.levels > th.FEW_LEVELS and not x.uses_rank]
    on_map = coordinates([x for x in state.pool if x in numbers])
    pairs = itertools.combinations(numbers[: th.PLANE_NUMBERS], 2)
    return on_map, [pair for pair in pairs if {pair, pair[::-1]}.isdisjoint(on_map)]


def _untried(state: SearchState, points: list[Point]) -> list[Point]:
    return [point for point in points if (LocalTarget, point) not in state.tried]


def coordinates(numbers: list[Candidate]) -> list[Point]:
    """Latitude and longitude: neighbours in the table, or named so, with fractions in the ranges of degrees."""
    size = {x: float(np.nanquantile(np.abs(x.numbers), 0.99)) for x in numbers if np.nanmax(x.numbers % 1) > 0}
    named = zip(*([x for x in size if word.search(x.name)] for word in (_LATITUDE, _LONGITUDE)), strict=False)
    points = [(a, b) for a, b in named if a is not b and size[a] <= 90 and size[b] <= 360]
    for a, b in itertools.pairwise(numbers):
        free = a in size and b in size and not any(a in point or b in point for point in points)
        if free and _alike(a, b) and all(np.nanstd(x.numbers) < size[x] * th.REGION_SPREAD for x in (a, b)):
            a, b = (a, b) if size[a] <= 90 else (b, a)
            points += [(a, b)] if size[a] <= 90 and size[b] <= 180 else []
    return points


def _alike(a: Candidate, b: Candidate) -> bool:
    low, high = sorted(np.nanstd(x.numbers) for x in (a, b))
    return bool(high < th.MAX_AXIS_RATIO * low)


def _cells(point: Point) -> np.ndarray:
    side = int(np.clip(np.sqrt(len(point[0].codes) / th.CELL_ROWS), *th.GRID_SIDE))
    across, up = (np.bincount(x.codes).cumsum()[x.codes] * side // (len(x.codes) + 1) for x in point)
    return np.asarray(across * side + up)


def _nearby(state: SearchState, point: Point, settings: dict[str, int]) -> Candidate:
    sample, names = state.sample, [x.name for x in point]
    name, width = sample.name_per_output(f"target_near_{'_and_'.join(names)}"), sample.problem.outputs
    step = LocalTarget(names, name=name).set_params(**settings)
    refit, about = functools.partial(sample.fit_steps, [step], point), f"the target near the same {' and '.join(names)}"
    return Candidate(name, [step], point, refit=refit, width=width, about=about, identity=(LocalTarget, point))


def _distance(
    state: SearchState, point: Point, to: Sequence[Candidate | float], how: Literal["haversine", "euclidean"]
) -> Draft:
    parents = [*point, *(x for x in to if isinstance(x, Candidate))]
    names, ends = [x.name for x in point], [x.name if isinstance(x, Candidate) else x for x in to]
    words = [end if isinstance(end, str) else shown(end) for end in ends]
    about = f"the distance from ({', '.join(names)}) to ({', '.join(words)})"

    def named(name: str) -> Candidate:
        return from_step(name, Distance(names, how, to=ends, name=name), parents, about, Derived.COMBINATION)

    wanted = f"distance_{'_'.join(names)}_to_{'_'.join(words)}"
    return Draft(named("\0").numbers, lambda: named(state.sample.names.new(wanted)), parents, operations=2)


def _best_centre(state: SearchState, point: Point) -> list[float]:
    """The centre from which distance explains most, found on finer and finer grids."""
    residuals = state.residuals[0]
    a, b = (x.numbers[residuals.rows[: th.CENTRE_ROWS]] for x in point)
    centre, step = np.array([(np.nanmean(x.numbers), np.nanstd(x.numbers) * th.CENTRE_STEP) for x in point]).T
    digits = np.ceil(2 - np.log10(step)).astype(int)
    for radius in th.CENTRE_GRIDS:
        grid = centre + step * np.array(list(itertools.product(range(-radius, radius + 1), repeat=2)))
        centre, step = grid[residuals.of_numbers(np.hypot(a - grid[:, :1], b - grid[:, 1:])).gain.argmax()], step / 2
    return [round(float(c), int(d)) for c, d in zip(centre, digits, strict=True)]
