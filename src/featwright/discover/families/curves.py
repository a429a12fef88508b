"""For linear models: logarithms, hinges and steps of numbers, and products of the features so far."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from featwright.discover import thresholds as th
from featwright.discover.candidates import Candidate, Derived, Measure, derive, from_step
from featwright.discover.meaning import QUANTITIES
from featwright.discover.shortlist import Draft
from featwright.discover.state import Proposal, SearchState
from featwright.expr.printing import shown


class _Shape(NamedTuple):
    """A formula, with its values for screening. Those of a picked one come from a real Derive."""

    parents: list[Candidate]
    values: np.ndarray
    name: str
    formula: str
    about: str = ""
    operations: int = 1

    def draft(self, state: SearchState) -> Draft:
        def build() -> Candidate:
            name = state.sample.names.new(self.name)
            step = derive(name, self.formula, self.about)
            made = from_step(name, step, self.parents, self.about, Derived.COMBINATION)
            return replace(made, measure=state.meanings.of(self.parents[0]))

        return Draft(self.values, build, self.parents, self.operations)


def _numeric_features(state: SearchState) -> list[Candidate]:
    numbers = (x for x in state.trial.features if x in state.pool)
    return state.ranked(x for x in numbers if state.meanings.of(x) is not Measure.CODE)


def _curved_numbers(state: SearchState) -> list[Candidate]:
    return [x for x in _numeric_features(state) if x.levels > 2][: th.CURVE_COLUMNS]


def logarithms(state: SearchState) -> list[Draft]:
    """Formulas compete with these, or any ratio to a skewed number would pass for the bend that it gives."""
    drafts = []
    for x in filter(state.meanings.is_quantity, _curved_numbers(state)):
        if (low := np.nanmin(x.numbers)) >= 0 and np.nanmax(x.numbers) > th.MIN_LOG_RATIO * low:
            log, about = np.log if low > 0 else np.log1p, f"the logarithm of {'1 plus ' * int(low == 0)}{x.phrase}"
            shape = _Shape([x], log(x.numbers), f"log_{x.name}", f"{log.__name__}({x.term})", about, operations=0)
            drafts.append(shape.draft(state))
    return drafts


def curves(state: SearchState) -> list[Proposal]:
    numbers = (x for x in _curved_numbers(state) if state.meanings.of(x) is not Measure.CALENDAR)
    drafts = [*logarithms(state), *(shape.draft(state) for x in numbers for shape in _caps_and_flags(x))]
    return [Proposal("curve", state.pick(drafts, 2 * state.effort.picks))]


def _caps_and_flags(x: Candidate) -> Iterator[_Shape]:
    values, low, high = x.numbers, float(np.nanmin(x.numbers)), float(np.nanmax(x.numbers))
    exact = np.nanquantile(values, th.KNOT_QUANTILES).tolist()
    for knot in sorted({float(f"{k:.3g}") if high - low > abs(k) * th.ROUNDED_KNOT_RANGE else k for k in exact}):
        if low < knot < high:
            name, about = f"{x.name}_up_to_{shown(knot)}", f"{x.phrase}, capped at {shown(knot)}"
            yield _Shape([x], np.minimum(values, knot), name, f"min({x.term}, {knot!r})", about)
    for end in (low, high):
        if th.MIN_FLAG_SHARE < (values == end).mean() < 1 - th.MIN_FLAG_SHARE:
            name, about = f"{x.name}_is_{shown(end)}", f"whether {x.phrase} is {shown(end)}"
            yield _Shape([x], (values == end) * 1.0, name, f"flag({x.term} == {end!r})", about)


def products(state: SearchState) -> list[Proposal]:
    drafts = []
    for a, b in itertools.combinations(_factors(state), 2):
        if a.parents[0].sources != b.parents[0].sources:
            texts = (
                f"{a.name}_x_{b.name}",
                f"{a.formula} * {b.formula}",
                f"the product of ({a.about}) and ({b.about})",
            )
            drafts.append(_Shape(a.parents + b.parents, a.values * b.values, *texts).draft(state))
    return [Proposal("product", state.pick(drafts, 2 * state.effort.picks))]


def _factors(state: SearchState) -> Iterator[_Shape]:
    """Numbers are centred, so that a product says only what its factors don't."""
    meanings = state.meanings
    plain = (x for x in _numeric_features(state) if x.kind is not Derived.COMBINATION or len(x.sources) == 1)
    numbers = [
        x for x in plain if meanings.of(x) in (*QUANTITIES, Measure.MOMENT, Measure.FLAG) or meanings.is_rating(x)
    ]
    for x in numbers[: th.PRODUCT_NUMBERS]:
        mean = float(f"{np.nanmean(x.numbers):.4g}")
        yield _Shape(
            [x], x.numbers - mean, x.name, f"({x.term} - {mean!r})", f"{x.phrase} less its mean of {shown(mean)}"
        )
    keys = [key for key in state.categories()[: th.PRODUCT_KEYS] if key not in numbers]
    for key in keys[: th.PRODUCT_CATEGORIES]:
        for code in np.argsort(-np.bincount(key.codes), kind="stable")[: min(key.levels - 1, th.PRODUCT_LEVELS)]:
            level = key.series[int((key.codes == code).argmax())]
            if level is not None and str(level).isprintable() and not {*str(level)} & {*"'\"\\"}:
                formula, about = f"flag({key.term} == {level!r})", f"whether {key.phrase} is {shown(level)}"
                name = f"{key.name}_{level.strip() if key.is_text else shown(level)}"
                yield _Shape([key], (key.codes == code) * 1.0, name, formula, about)
