"""Sums, differences, products and ratios of two numbers, and then of the best of those with a third."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from featwright.discover import thresholds as th
from featwright.discover.candidates import Candidate, Derived, derive, from_step
from featwright.discover.screening import Residuals
from featwright.discover.shortlist import Draft
from featwright.discover.state import Proposal, SearchState
from featwright.threads import in_parallel

_FUNCTIONS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "distance": np.hypot}
_IN_NAMES = {"+": "plus", "-": "minus", "*": "times", "/": "per"}
_IN_SENTENCES = _IN_NAMES | {"/": "divided by"}
_BATCH = 1_000  # formulas whose values are in memory at a time


@dataclass(frozen=True)
class Formula:
    """Tens of thousands are screened, which expressions are too slow for. A picked one becomes a real Derive."""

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
        return self.symbol == "+" and all(side.is_sum for side in (self.left, self.right) if isinstance(side, Formula))

    def evaluate(self, values: Mapping[Candidate, np.ndarray]) -> np.ndarray:
        a, b = (s.evaluate(values) if isinstance(s, Formula) else values[s] for s in (self.left, self.right))
        if self.symbol == "/" and isinstance(self.right, Formula):
            b[np.isinf(b)] = np.nan  # a zero divisor inside it gives a missing value, not a ratio of 0
        with np.errstate(all="ignore"):
            return np.asarray(_FUNCTIONS[self.symbol](a, b))

    def text(self) -> str:
        a, b = (f"({s.text()})" if isinstance(s, Formula) else s.term for s in (self.left, self.right))
        return f"sqrt({a} ** 2 + {b} ** 2)" if self.symbol == "distance" else f"{a} {self.symbol} {b}"

    @property
    def about(self) -> str:
        if self.symbol == "distance":
            return "the distance from ({0}, {2}) to ({1}, {3})".format(*(x.name for x in self.columns))
        a, b = (f"({s.about})" if isinstance(s, Formula) else s.name for s in (self.left, self.right))
        return f"{a} {_IN_SENTENCES[self.symbol]} {b}"

    @property
    def name(self) -> str:
        if self.symbol == "distance":
            return "distance_{0}_{2}_to_{1}_{3}".format(*(x.name for x in self.columns))
        return f"{self.left.name}_{_IN_NAMES[self.symbol]}_{self.right.name}"


def formulas(state: SearchState) -> list[Proposal]:
    # A linear model has no use for a plain sum, which would then never be tried as the top of a ratio.
    against = [state.null_residuals, *state.residuals] if state.linear else state.residuals
    drafts, tried = draft_formulas(state, state.numbers(), against)
    untried = [draft for formula, draft in drafts.items() if formula not in state.tried]
    picks = state.pick(untried, state.effort.picks, tried=tried, overlap=th.OVERLAP_FORMULAS)
    return [Proposal("formula", picks, th.MIN_Z_FORMULAS)]


def draft_formulas(
    state: SearchState, numbers: list[Candidate], against: Sequence[Residuals]
) -> tuple[dict[Formula, Draft], int]:
    """The most promising formulas, and how many were tried."""
    values, spread = {x: x.numbers for x in numbers}, {x: float(np.nanstd(x.numbers)) for x in numbers}
    divisors = {x for x in numbers if (x.numbers == 0).mean() < th.MAX_DIVISOR_ZEROS}

    def combinations(a: Candidate | Formula, b: Candidate, size: float) -> Iterator[Formula]:
        alike = size < th.MAX_SPREAD_RATIO * spread[b] and spread[b] < th.MAX_SPREAD_RATIO * size
        yield from (Formula(a, symbol, b) for symbol in "+-" * alike + "*" + "/" * (b in divisors))
        # To trees, a positive ratio and its inverse are the same.
        if isinstance(a, Candidate) and a in divisors and (b not in divisors or state.linear or (a.numbers < 0).any()):
            yield Formula(b, "/", a)

    def extended(rankings: list[list[Formula]], limit: int) -> Iterator[Formula]:
        best = (f for ranking in rankings for f in ranking[: limit // len(rankings) + 1] if f.symbol != "distance")
        for f in dict.fromkeys(best):
            size = float(np.nanstd(np.nan_to_num(f.evaluate(values), posinf=0, neginf=0)))
            for x in [x for x in numbers if x not in f.columns]:
                yield from (*combinations(f, x, size), Formula(x, "/", f))

    def rankings(formulas: list[Formula]) -> list[list[Formula]]:
        return in_parallel(functools.partial(_successive_halving, formulas, numbers), against)

    pairs = [f for a, b in itertools.combinations(numbers, 2) for f in combinations(a, b, spread[a])]
    best_pairs = rankings(pairs)
    differences = list(dict.fromkeys(f for f in itertools.chain(*best_pairs) if f.symbol == "-"))[: th.DISTANCE_SIDES]
    distances = (Formula(a, "distance", b) for a, b in itertools.combinations(differences, 2))
    triples = [*extended(best_pairs, th.EXTENDED_PAIRS), *(f for f in distances if len({*f.columns}) == 4)]
    best_triples = rankings(triples)
    # A fourth column is read easily only against a plain sum.
    sums = [[f for f in ranking[: th.EXTENDED_SUMS] if f.is_sum] for ranking in best_triples]
    fours = [f for f in extended(sums, 1) if f.symbol in "+/"]
    drafts = {
        f: Draft(f.evaluate(values), functools.partial(_candidate, state, f), f.columns, len(f.columns) * 2 - 3)
        for f in dict.fromkeys(itertools.chain(*best_pairs, *best_triples, *rankings(fours)))
    }
    return drafts, len(pairs) + len(triples) + len(fours)


def _successive_halving(formulas: list[Formula], numbers: list[Candidate], residuals: Residuals) -> list[Formula]:
    """Those that beat their parts, best first. All get a look at few rows, and the best a second at more."""
    for rows, survivors in th.FORMULA_STAGES:
        if not formulas or (len(formulas) <= survivors and (rows, survivors) != th.FORMULA_STAGES[-1]):
            continue
        values = {x: x.numbers[residuals.rows[:rows]].astype(np.float32) for x in numbers}
        parts = list(dict.fromkeys(part for formula in formulas for part in formula.parts))
        made = [values[part] if isinstance(part, Candidate) else part.evaluate(values) for part in parts]
        own = dict(zip(parts, residuals.of_numbers(np.array(made)).gain.clip(0), strict=True))
        batches = (formulas[start : start + _BATCH] for start in range(0, len(formulas), _BATCH))
        gain = np.concatenate([residuals.of_numbers(np.array([f.evaluate(values) for f in b])).gain for b in batches])
        net = gain - [th.FORMULA_MARGIN * max(own[part] for part in formula.parts) for formula in formulas]
        formulas = [formulas[i] for i in np.argsort(-net, kind="stable")[:survivors] if net[i] > 0]
    return formulas


def _candidate(state: SearchState, formula: Formula) -> Candidate:
    name, about = state.sample.names.new(formula.name), formula.about
    return from_step(name, derive(name, formula.text(), about), formula.columns, about, Derived.COMBINATION, formula)
