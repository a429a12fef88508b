"""Sums, differences, products and ratios of two numbers, and then of the winners with a third."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from featwright.discover.candidates import Candidate, derive
from featwright.discover.picking import Screened
from featwright.discover.screen import Errors
from featwright.discover.search import Search
from featwright.threads import in_parallel

_WORDS = {"+": "plus", "-": "minus", "*": "times", "/": "per"}
_FUNCTIONS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
_FIRST_LOOK_ROWS = 1_200
_LOOKED_AT_AGAIN = 150
_MARGIN = 1.05
_WINNERS = 6


@dataclass(frozen=True)
class Formula:
    left: Candidate | Formula
    symbol: str  # or "distance", for the length of two differences
    right: Candidate | Formula

    @functools.cached_property
    def columns(self) -> list[Candidate]:
        return [x for side in (self.left, self.right) for x in (side.columns if isinstance(side, Formula) else [side])]

    @property
    def parts(self) -> list[Candidate | Formula]:
        """The simpler things that it has to beat."""
        return [self.left, self.right, *self.columns]

    @property
    def is_sum(self) -> bool:
        return self.symbol == "+" and all(
            isinstance(side, Candidate) or side.is_sum for side in (self.left, self.right)
        )

    def on(self, values: dict[Candidate, np.ndarray]) -> np.ndarray:
        a, b = (side.on(values) if isinstance(side, Formula) else values[side] for side in (self.left, self.right))
        with np.errstate(all="ignore"):
            return np.asarray(np.hypot(a, b) if self.symbol == "distance" else _FUNCTIONS[self.symbol](a, b))

    def text(self) -> str:
        a, b = (f"({s.text()})" if isinstance(s, Formula) else s.term for s in (self.left, self.right))
        return f"sqrt({a} ** 2 + {b} ** 2)" if self.symbol == "distance" else f"{a} {self.symbol} {b}"

    def words(self) -> str:
        if self.symbol == "distance":
            a, b, c, d = (x.name for x in self.columns)
            return f"the distance from ({a}, {c}) to ({b}, {d})"
        a, b = (f"({s.words()})" if isinstance(s, Formula) else s.name for s in (self.left, self.right))
        return f"{a} {_WORDS[self.symbol].replace('per', 'divided by')} {b}"

    def name(self) -> str:
        if self.symbol == "distance":
            return "distance_{0}_{2}_to_{1}_{3}".format(*(x.name for x in self.columns))
        a, b = (side.name() if isinstance(side, Formula) else side.name for side in (self.left, self.right))
        return f"{a}_{_WORDS[self.symbol]}_{b}"


def formulas(search: Search) -> None:
    search.consider("formula", find_formulas(search, search.numbers(search.effort.columns)), errors_needed=0.2)


def find_formulas(
    search: Search, numbers: list[Candidate], views: Sequence[Errors] | None = None, most: int = 0
) -> list[Candidate]:
    spread = {x: float(np.nanstd(x.numbers)) for x in numbers}
    zeros = {x: float((x.numbers == 0).mean()) for x in numbers}

    def combinations(a: Candidate | Formula, b: Candidate, size: float) -> list[Formula]:
        """Only like sizes are worth adding, and no divisor should often be 0."""
        alike = size < 12 * spread[b] and spread[b] < 12 * size
        made = [Formula(a, symbol, b) for symbol in "+-" if alike] + [Formula(a, "*", b)]
        if zeros[b] < 0.3:
            made.append(Formula(a, "/", b))
        if (
            isinstance(a, Candidate)
            and zeros[a] < 0.3
            and (zeros[b] >= 0.3 or search.linear or np.nanmin(a.numbers) < 0)
        ):
            made.append(Formula(b, "/", a))
        return made

    pairs = [f for a, b in itertools.combinations(numbers, 2) for f in combinations(a, b, spread[a])]
    # A linear model has no use for a plain sum, which would then never be tried as the top of a ratio.
    screening = views or ([search.unexplained, search.strong] if search.linear else search.views)
    pairs_ranked = _best(pairs, screening, numbers)
    whole = {x: x.numbers for x in numbers}

    def extended(rankings: list[list[Formula]], most: int) -> list[Formula]:
        winners = dict.fromkeys(
            f for ranking in rankings for f in ranking[: most // len(rankings) + 1] if f.symbol != "distance"
        )
        sizes = {f: float(np.nanstd(np.nan_to_num(f.on(whole), posinf=0, neginf=0))) for f in winners}
        return [
            g
            for f in winners
            for x in numbers
            if x not in f.columns
            for g in [*combinations(f, x, sizes[f]), Formula(x, "/", f)]
        ]

    differences = list(dict.fromkeys(f for ranking in pairs_ranked for f in ranking if f.symbol == "-"))[:8]
    triples = extended(pairs_ranked, _WINNERS)
    triples += [
        Formula(a, "distance", b)
        for a, b in itertools.combinations(differences, 2)
        if len({*a.columns, *b.columns}) == 4
    ]
    triples_ranked = _best(triples, screening, numbers)
    # A fourth column is read easily only against a plain sum.
    sums = [[f for f in ranking[:10] if f.is_sum] for ranking in triples_ranked]
    fours = [f for f in extended(sums, 1) if f.symbol in "+/"]
    shortlist = [f for ranking in (*pairs_ranked, *triples_ranked, *_best(fours, screening, numbers)) for f in ranking]
    candidates = [
        Screened(
            values, functools.partial(_idea, search, formula, values), formula.columns, len(formula.columns) * 2 - 3
        )
        for formula in dict.fromkeys(shortlist)
        if views or formula not in search.seen
        for values in [formula.on(whole)]
    ]
    return search.pick(candidates, most, len(pairs) + len(triples) + len(fours), views, overlap=0.4)


def _best(formulas: list[Formula], views: Sequence[Errors], numbers: list[Candidate]) -> list[list[Formula]]:
    """For each view, a ranking. All get a first look at few rows, and the best a second at more."""

    def ranking(errors: Errors) -> list[Formula]:
        alive = formulas
        for rows, most in ((_FIRST_LOOK_ROWS, _LOOKED_AT_AGAIN), (4 * _FIRST_LOOK_ROWS, 40)):
            if not alive or (len(alive) <= most and rows == _FIRST_LOOK_ROWS):
                continue
            values = {x: x.numbers[errors.rows[:rows]].astype(np.float32) for x in numbers}
            inner = list(dict.fromkeys(part for formula in alive for part in formula.parts))
            made = [values[part] if isinstance(part, Candidate) else part.on(values) for part in inner]
            own = dict(zip(inner, errors.of_numbers(np.array(made)).gain.clip(0), strict=True))
            parts = (alive[start : start + 1_000] for start in range(0, len(alive), 1_000))
            gain = np.concatenate([errors.of_numbers(np.array([f.on(values) for f in part])).gain for part in parts])
            net = gain - [_MARGIN * max(own[part] for part in formula.parts) for formula in alive]
            alive = [alive[i] for i in np.argsort(-net, kind="stable")[:most] if net[i] > 0]
        return alive

    return in_parallel(ranking, views)


def _idea(search: Search, formula: Formula, values: np.ndarray) -> Candidate:
    search.seen.add(formula)
    name, about = search.sample.names.new(formula.name()), formula.words()
    series = pl.Series(np.where(np.isfinite(values), values, np.nan), nan_to_null=True)
    step = derive(name, formula.text(), about)
    return Candidate(name, [step], formula.columns, values=series, about=about, tags={"combined"})
