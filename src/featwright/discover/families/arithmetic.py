"""Arithmetic that makes sense: totals and differences in one unit, shares, amounts per unit, and products."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from featwright.discover import thresholds as th
from featwright.discover.candidates import Candidate, Derived, Measure, derive, from_step
from featwright.discover.families.curves import logarithms
from featwright.discover.meaning import Meanings
from featwright.discover.screening import Residuals
from featwright.discover.shortlist import Draft
from featwright.discover.state import Proposal, SearchState
from featwright.errors import joined
from featwright.threads import in_parallel

_FUNCTIONS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "distance": np.hypot}
_IN_NAMES = {"+": "plus", "-": "minus", "*": "times", "/": "per"}
_IN_SENTENCES = _IN_NAMES | {"/": "divided by"}
_BATCH = 1_000  # formulas whose values are in memory at a time


@dataclass(frozen=True)
class Formula:
    """Thousands are screened, which expressions are too slow for. A picked one becomes a real Derive."""

    left: Candidate | Formula
    symbol: str  # or "distance", for the length of two differences
    right: Candidate | Formula

    @functools.cached_property
    def columns(self) -> list[Candidate]:
        sides = (side.columns if isinstance(side, Formula) else [side] for side in (self.left, self.right))
        return list(dict.fromkeys(itertools.chain(*sides)))

    @property
    def parts(self) -> list[Candidate | Formula]:
        """The simpler things that it has to beat."""
        return [self.left, self.right, *self.columns]

    @property
    def is_sum(self) -> bool:
        return self.symbol == "+" and all(side.is_sum for side in (self.left, self.right) if isinstance(side, Formula))

    @property
    def is_share(self) -> bool:
        whole = self.right
        terms = whole.columns if isinstance(whole, Formula) else whole.parents if whole.kind is Derived.TOTAL else ()
        return self.symbol == "/" and self.left in terms

    @property
    def operations(self) -> int:
        """For the discount on complexity. A total is one idea, however many its terms."""
        sides = (side for side in (self.left, self.right) if isinstance(side, Formula))
        return 1 + (len(self.columns) > 2 if self.is_sum else sum(side.operations + 1 for side in sides))

    def evaluate(self, values: Mapping[Candidate, np.ndarray]) -> np.ndarray:
        a, b = (s.evaluate(values) if isinstance(s, Formula) else values[s] for s in (self.left, self.right))
        with np.errstate(all="ignore"):
            return np.asarray(_FUNCTIONS[self.symbol](a, b))

    def _needs_brackets(self, side: Formula) -> bool:
        in_a_chain = side is self.left and (self.symbol in "+-" or self.symbol == side.symbol == "*")
        return not in_a_chain

    def text(self) -> str:
        a, b = (
            s.term if isinstance(s, Candidate) else f"({s.text()})" if self._needs_brackets(s) else s.text()
            for s in (self.left, self.right)
        )
        return f"sqrt({a} ** 2 + {b} ** 2)" if self.symbol == "distance" else f"{a} {self.symbol} {b}"

    @property
    def about(self) -> str:
        names = [x.phrase for x in self.columns]
        if self.symbol == "distance":
            return "the distance from ({0}, {2}) to ({1}, {3})".format(*names)
        if self.is_sum:
            return f"the total of {joined(names, len(names))}"
        a, b = (
            s.phrase
            if isinstance(s, Candidate)
            else f"({s.about})"
            if not s.is_sum and self._needs_brackets(s)
            else s.about
            for s in (self.left, self.right)
        )
        if self.is_share:
            return f"{a} as a share of {b}"
        is_total = self.left.is_sum if isinstance(self.left, Formula) else self.left.kind is Derived.TOTAL
        return f"{a}{',' * is_total} {_IN_SENTENCES[self.symbol]} {b}"

    @property
    def name(self) -> str:
        names = [x.name for x in self.columns]
        if self.symbol == "distance":
            return "distance_{0}_{2}_to_{1}_{3}".format(*names)
        if self.is_share:
            return f"{self.left.name}_share"
        if self.is_sum and len(names) > 3:
            return f"total_{names[0]}_to_{names[-1]}"
        a, b = (
            "_".join(["total", *(x.name for x in s.columns)])
            if isinstance(s, Formula) and s.is_sum and self.symbol in "*/" and len(s.columns) <= 3
            else s.name
            for s in (self.left, self.right)
        )
        return f"{a}_{_IN_NAMES[self.symbol]}_{b}"


class _Grammar:
    """The formulas that these numbers allow."""

    def __init__(self, numbers: Sequence[Candidate], meanings: Meanings, linear: bool) -> None:
        self.numbers, self.meanings, self.linear = numbers, meanings, linear
        self.spread = {x: float(np.nanstd(x.numbers)) for x in numbers}
        self.sizes = [x for x in numbers if meanings.of(x) in (Measure.AMOUNT, Measure.COUNT)]
        positive = (x for x in numbers if meanings.is_quantity(x) and np.nanmin(x.numbers) >= 0)
        self.factors = {x for x in numbers if not x.is_nearly_constant}
        self.divisors = {x for x in positive if (x.numbers == 0).mean() < th.MAX_DIVISOR_ZEROS} & self.factors

    def _is_like(self, x: Candidate, others: Sequence[Candidate]) -> bool:
        spreads = [self.spread[x], max(self.spread[other] for other in others)]
        is_lost = max(spreads) > th.MAX_SPREAD_RATIO * min(spreads) and self.meanings.is_quantity(x)
        return not is_lost and all(self.meanings.same_unit(x, other) for other in others)

    def _as_divisor(self, x: Candidate) -> tuple[bool, bool, bool]:
        """Higher for what usually follows "per": a total, a count, or a whole number such as months."""
        return x.kind is Derived.TOTAL, self.meanings.of(x) is Measure.COUNT, x.is_whole

    def pairs(self) -> Iterator[Formula]:
        for a, b in itertools.combinations(self.numbers, 2):
            quantities, both_sizes = all(map(self.meanings.is_quantity, (a, b))), a in self.sizes and b in self.sizes
            if self._is_like(a, [b]):
                larger, smaller = sorted((a, b), key=lambda x: -np.nanmean(x.numbers))
                yield from [Formula(larger, "-", smaller), *[Formula(a, "+", b)] * quantities]
            if not {a, b} <= self.factors:
                continue
            if quantities and (a in self.sizes or b in self.sizes or self._is_like(a, [b])):
                yield Formula(a, "*", b)
            if both_sizes or (quantities and self._is_like(a, [b])):
                # To trees, a ratio and its inverse are the same, so they get the one that people say.
                orders = sorted([(a, b), (b, a)], key=lambda pair: self._as_divisor(pair[0]))
                ratios = [Formula(top, "/", bottom) for top, bottom in orders if bottom in self.divisors]
                yield from ratios[: None if self.linear else 1]

    def totals(self) -> Iterator[Formula]:
        """Each set's total, against its members and against other amounts."""
        for members in self.meanings.unit_sets[: th.MAX_ROW_SETS]:
            members = [x for x in members if x in self.sizes and np.nanmin(x.numbers) >= 0]
            if 2 < len(members) <= th.MAX_TOTAL_TERMS:
                first = Formula(members[0], "+", members[1])
                total = functools.reduce(lambda f, x: Formula(f, "+", x), members[2:], first)
                yield from (Formula(x, "/", total) for x in self.sizes if x in self.factors)
                yield from (Formula(total, "/", x) for x in self.sizes if x in self.divisors and x not in members)

    def extensions(self, f: Formula) -> Iterator[Formula]:
        """Of a sum or difference of quantities, or of a product in one unit, such as an area."""
        of_sizes = f.columns[0] in self.sizes
        is_area = f.symbol == "*" and of_sizes and self.meanings.same_unit(*f.columns[:2])
        if not (is_area or f.symbol in "+-") or not all(map(self.meanings.is_quantity, f.columns)):
            return
        for x in [x for x in self.numbers if x not in f.columns and self.meanings.is_quantity(x)]:
            is_like = self._is_like(x, f.columns)
            if is_like:
                yield from (Formula(f, symbol, x) for symbol in ("*" if is_area else "+-"))
            if x not in self.factors:
                continue
            if not is_area and of_sizes and self.meanings.of(x) is not Measure.AMOUNT:
                yield Formula(f, "*", x)  # such as a margin times a quantity
            if is_like or (of_sizes and x in self.sizes):
                yield from [Formula(f, "/", x)] * (x in self.divisors and not is_area)
                is_whole_of_it = x.kind is Derived.TOTAL and f.columns[0] in x.parents  # people say the share
                yield from [Formula(x, "/", f)] * (f.symbol != "-" and not is_whole_of_it)

    def distances(self, differences: Sequence[Formula]) -> Iterator[Formula]:
        for a, b in itertools.combinations(differences, 2):
            f = Formula(a, "distance", b)
            is_dense = all(x in self.sizes and (x.numbers == 0).mean() < th.MIN_FLAG_SHARE for x in f.columns)
            if len(f.columns) == 4 and is_dense and self._is_like(f.columns[0], f.columns[1:]):
                yield f


def formulas(state: SearchState) -> list[Proposal]:
    # A linear model has no use for a plain sum, which would then never be tried as the top of a ratio.
    against = [state.null_residuals, *state.residuals] if state.linear else state.residuals
    drafts, tried = draft_formulas(state, state.numbers(), against)
    untried = [draft for formula, draft in drafts.items() if formula not in state.tried]
    untried += logarithms(state) if state.linear else []
    picks = state.pick(untried, state.effort.picks, tried=tried, overlap=th.OVERLAP_FORMULAS)
    return [Proposal("formula", picks)]


def draft_formulas(
    state: SearchState, numbers: list[Candidate], against: Sequence[Residuals]
) -> tuple[dict[Formula, Draft], int]:
    """The most promising formulas, and how many were tried."""
    grammar, values = _Grammar(numbers, state.meanings, state.linear), {x: x.numbers for x in numbers}

    def rankings(formulas: list[Formula]) -> list[list[Formula]]:
        return in_parallel(functools.partial(_successive_halving, formulas, numbers), against)

    def extended(rankings: list[list[Formula]], limit: int) -> list[Formula]:
        each = (itertools.islice(filter(None, map(list, map(grammar.extensions, own))), limit) for own in rankings)
        return list(dict.fromkeys(f for extensions in itertools.chain(*each) for f in extensions))

    pairs = list(grammar.pairs())
    best_pairs = rankings(pairs)
    differences = list(dict.fromkeys(f for f in itertools.chain(*best_pairs) if f.symbol == "-"))[: th.DISTANCE_SIDES]
    triples = [*extended(best_pairs, th.EXTENDED_PAIRS), *grammar.totals(), *grammar.distances(differences)]
    best_triples = rankings(triples)
    # A fourth column is read easily only against a plain sum.
    fours = [f for f in extended([[f for f in own if f.is_sum] for own in best_triples], 1) if f.symbol in "+/"]
    drafts = {
        f: Draft(f.evaluate(values), functools.partial(_candidate, state, f), f.columns, f.operations)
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
    made = from_step(name, derive(name, formula.text(), about), formula.columns, about, Derived.COMBINATION, formula)
    return replace(made, measure=Measure.AMOUNT)
