"""Pairs of numbers as points: distances, and the target nearby."""

from __future__ import annotations

import copy
import functools
import itertools
import re
from collections.abc import Sequence
from typing import Literal

import numpy as np

from featwright.discover.candidates import Candidate
from featwright.discover.encodings import MOST_CLASSES_ENCODED
from featwright.discover.picking import Screened
from featwright.discover.search import Search
from featwright.expr.printing import shown
from featwright.steps import Distance, LocalTarget

Pair = tuple[Candidate, Candidate]
_LATITUDE, _LONGITUDE = re.compile("(?i)lat"), re.compile("(?i)lon|lng")


def places(search: Search) -> None:
    numbers = [x for x in search.numbers(search.effort.columns) if x.levels > 30]
    located = coordinates([x for x in search.pool if x in numbers])
    others = [pair for pair in itertools.combinations(numbers[:4], 2) if {pair, pair[::-1]}.isdisjoint(located)]
    pairs = [pair for pair in located + others if ("place", pair) not in search.seen]
    distances = [_between(search, a, b) for a, b in itertools.combinations(located[:3], 2) if not {*a} & {*b}]
    distances += [_to_a_point(search, pair) for pair in pairs[: len(located) + 2] if _alike(*pair)]
    search.consider("distance", search.pick(distances, 3, 40 * len(distances), [search.strong]))
    if search.sample.problem.classes <= MOST_CLASSES_ENCODED:
        for known, views in ((True, search.views), (False, [search.strong])):
            cells = [
                Screened(_cells(pair), functools.partial(_local, search, pair, known), pair, parents_as_keys=not known)
                for pair in pairs
                if (pair in located) == known
            ]
            search.consider("place", search.pick(cells, 2, tried=0 if known else 1_000, views=views))


def coordinates(numbers: list[Candidate]) -> list[Pair]:
    """Latitude and longitude: neighbours in the table, or named so, with fractions in the ranges of degrees."""
    reach = {x: float(np.nanquantile(np.abs(x.numbers), 0.99)) for x in numbers if np.nanmax(x.numbers % 1) > 0}
    named = zip(*([x for x in reach if word.search(x.name)] for word in (_LATITUDE, _LONGITUDE)), strict=False)
    pairs = [(a, b) for a, b in named if a is not b and reach[a] <= 90 and reach[b] <= 360]
    for a, b in itertools.pairwise(numbers):
        free = a in reach and b in reach and not any(a in pair or b in pair for pair in pairs)
        # A region's coordinates vary little for their size, and about as much as each other.
        if free and _alike(a, b) and all(np.nanstd(x.numbers) < reach[x] / 8 for x in (a, b)):
            a, b = (a, b) if reach[a] <= 90 else (b, a)
            pairs += [(a, b)] if reach[a] <= 90 and reach[b] <= 180 else []
    return pairs


def _alike(a: Candidate, b: Candidate) -> bool:
    return bool(np.nanstd(a.numbers) < 4 * np.nanstd(b.numbers) < 16 * np.nanstd(a.numbers))


def _cells(pair: Pair) -> np.ndarray:
    side = int(np.clip(np.sqrt(len(pair[0].codes) / 5), 3, 60))
    across, up = (np.bincount(x.codes).cumsum()[x.codes] * side // (len(x.codes) + 1) for x in pair)
    return np.asarray(across * side + up)


def _local(search: Search, pair: Pair, on_a_map: bool) -> Candidate:
    search.seen.add(("place", pair))
    sample, names = search.sample, [x.name for x in pair]
    name = sample.names.new(f"target_near_{'_and_'.join(names)}", sample.labels)
    step = (
        LocalTarget(names, name=name) if on_a_map else LocalTarget(names, levels=4, rotations=4, smoothing=8, name=name)
    )
    rough = copy.copy(step).set_params(rotations=3)  # enough for the gate to judge by
    learn, about = functools.partial(sample.by_steps, [rough], pair), f"the target near the same {' and '.join(names)}"
    return Candidate(name, [step], pair, learn=learn, width=sample.outcomes.shape[1], about=about)


def _distance(
    search: Search, pair: Pair, to: Sequence[Candidate | float], how: Literal["haversine", "euclidean"]
) -> Screened:
    parents = [*pair, *(x for x in to if isinstance(x, Candidate))]
    ends = [x.name if isinstance(x, Candidate) else x for x in to]
    names, words = [x.name for x in pair], [end if isinstance(end, str) else shown(end) for end in ends]
    values = Distance(names, how, to=ends, name="\0").fit_transform({x.name: x.values for x in parents})["\0"].alias("")

    def make() -> Candidate:
        name = search.sample.names.new(f"distance_{'_'.join(names)}_to_{'_'.join(words)}")
        about = f"the distance from ({', '.join(names)}) to ({', '.join(words)})"
        return Candidate(
            name, [Distance(names, how, to=ends, name=name)], parents, values=values, about=about, tags={"combined"}
        )

    return Screened(values.to_numpy(), make, parents, 2)


def _between(search: Search, a: Pair, b: Pair) -> Screened:
    return _distance(search, a, b, "haversine")


def _to_a_point(search: Search, pair: Pair) -> Screened:
    """The centre from which distance says most, found on finer and finer grids."""
    errors = search.views[0]
    a, b = (x.numbers[errors.rows[:3_000]] for x in pair)
    centre, step = np.array([np.nanmean(x.numbers) for x in pair]), np.array([np.nanstd(x.numbers) for x in pair]) * 0.8
    digits = np.ceil(2 - np.log10(step)).astype(int)
    for reach in (2, 1, 1, 1):
        grid = centre + step * np.array(list(itertools.product(range(-reach, reach + 1), repeat=2)))
        centre, step = grid[errors.of_numbers(np.hypot(a - grid[:, :1], b - grid[:, 1:])).gain.argmax()], step / 2
    return _distance(search, pair, [round(float(c), int(d)) for c, d in zip(centre, digits, strict=True)], "euclidean")
