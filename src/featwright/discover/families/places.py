"""Pairs of numbers as points: distances, and the target nearby."""

from __future__ import annotations

import copy
import functools
import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from featwright.discover import thresholds as th
from featwright.discover.candidates import Candidate, Derived, Measure, derive, from_step
from featwright.discover.meaning import QUANTITIES, Point
from featwright.discover.shortlist import Draft, Evidence
from featwright.discover.state import Proposal, SearchState
from featwright.expr.printing import shown
from featwright.steps import Distance, LocalTarget


def diagonals(state: SearchState) -> list[Proposal]:
    """Trees split a map only along its axes, and these give them two more. Screening can't see what that is worth."""

    def diagonal(point: Point, symbol: str, direction: str) -> Candidate:
        (a, b), name = point, state.sample.names.new(f"{direction}_{point[0].name}_{point[1].name}")
        about = f"how far {direction} the point lies: {a.phrase} {'plus' if symbol == '+' else 'minus'} {b.phrase}"
        step = derive(name, f"{a.term} {symbol} {b.term}", about)
        return from_step(name, step, point, about, Derived.COMBINATION, (diagonals, point))

    points = [point for point in state.meanings.points[: th.MAX_PLACES] if (diagonals, point) not in state.tried]
    made = [diagonal(point, *way) for point in points for way in (("+", "northeast"), ("-", "northwest"))]
    return [Proposal("place", dict.fromkeys(made, Evidence()))]


def distances(state: SearchState) -> list[Proposal]:
    on_map = state.meanings.points[: th.MAX_PLACES]
    pairs = itertools.combinations(on_map, 2)
    drafts = [_distance(state, a, b) for a, b in pairs]
    drafts += [_distance(state, point, _best_centre(state, point)) for point in _untried(state, on_map)]
    picks = state.pick(drafts, th.DISTANCE_PICKS, state.residuals[-1:], th.TRIED_PER_CENTRE * len(drafts))
    return [Proposal("distance", picks)]


def neighbourhoods(state: SearchState) -> list[Proposal]:
    """The target nearby on a map."""
    points = _untried(state, state.meanings.points[: th.MAX_PLACES]) * state.sample.can_target_encode
    drafts = [Draft(_cells(p), functools.partial(_nearby, state, p, {}), p) for p in points]
    return [Proposal("place", state.pick(drafts, th.NEARBY_PICKS))]


def planes(state: SearchState) -> list[Proposal]:
    """The target among rows that are similar in two of the top-ranked quantities."""
    numbers = [x for x in state.numbers(*QUANTITIES) if x.levels > th.FEW_LEVELS][: th.PLANE_NUMBERS]
    points = _untried(state, list(itertools.combinations(numbers, 2))) * state.sample.can_target_encode
    drafts = [Draft(_cells(p), functools.partial(_nearby, state, p, th.PLANE_SETTINGS), p, 0, True) for p in points]
    return [Proposal("place", state.pick(drafts, th.NEARBY_PICKS, state.residuals[-1:], th.TRIED_PER_PLANE))]


def _untried(state: SearchState, points: list[Point]) -> list[Point]:
    return [point for point in points if (LocalTarget, point) not in state.tried]


def _cells(point: Point) -> np.ndarray:
    side = int(np.clip(np.sqrt(len(point[0].codes) / th.CELL_ROWS), *th.GRID_SIDE))
    across, up = (np.bincount(x.codes).cumsum()[x.codes] * side // (len(x.codes) + 1) for x in point)
    return np.asarray(across * side + up)


def _nearby(state: SearchState, point: Point, settings: dict[str, int]) -> Candidate:
    sample, names = state.sample, [x.name for x in point]
    name, width = sample.name_per_output(f"target_near_{'_and_'.join(names)}"), sample.problem.outputs
    step = LocalTarget(names, name=name).set_params(**settings)
    refit = functools.partial(sample.fit_steps, [copy.copy(step).set_params(rotations=th.TESTED_ROTATIONS)], point)
    about = f"{sample.outcome} among training rows with a similar {' and '.join(x.phrase for x in point)}"
    return Candidate(name, [step], point, refit=refit, width=width, about=about, identity=(LocalTarget, point))


def _distance(state: SearchState, point: Point, to: Sequence[Candidate | float]) -> Draft:
    parents = [*point, *(x for x in to if isinstance(x, Candidate))]
    names, ends = [x.name for x in point], [x.name if isinstance(x, Candidate) else x for x in to]
    words = [end if isinstance(end, str) else shown(end) for end in ends]
    about = f"the distance in kilometres from ({', '.join(names)}) to ({', '.join(words)})"

    def named(name: str) -> Candidate:
        made = from_step(name, Distance(names, to=ends, name=name), parents, about, Derived.COMBINATION)
        return replace(made, measure=Measure.AMOUNT)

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
