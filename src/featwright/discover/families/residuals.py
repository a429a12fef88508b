"""How far a number is from what a closely related one would lead one to expect."""

from __future__ import annotations

import functools
import itertools
from dataclasses import replace

import numpy as np

from featwright.discover import thresholds as th
from featwright.discover.candidates import Candidate, Derived, Measure, derive, from_step
from featwright.discover.meaning import correlation
from featwright.discover.shortlist import Draft
from featwright.discover.state import Proposal, SearchState


def residuals(state: SearchState) -> list[Proposal]:
    """Trees can follow two correlated columns only in steps, and so miss the small distance between them."""
    drafts, (low, high) = [], th.RESIDUAL_CORRELATION
    for b, a in itertools.combinations(state.numbers(Measure.AMOUNT)[: th.RESIDUAL_NUMBERS], 2):
        if low < abs(correlation(a, b)) < high and (residuals, a, b) not in state.tried:
            both = ~np.isnan(a.numbers + b.numbers)
            slope = float(f"{np.polyfit(b.numbers[both], a.numbers[both], 1)[0]:.4g}")
            intercept = float(f"{np.mean((a.numbers - slope * b.numbers)[both]):.4g}")
            build = functools.partial(_residual, state, a, b, slope, intercept)
            drafts.append(Draft(a.numbers - (slope * b.numbers + intercept), build, [a, b], operations=3))
    return [Proposal("residual", state.pick(drafts, th.RESIDUAL_PICKS, overlap=th.OVERLAP_SIMPLE))]


def _residual(state: SearchState, a: Candidate, b: Candidate, slope: float, intercept: float) -> Candidate:
    name = state.sample.names.new(f"{a.name}_beyond_{b.name}")
    about = f"{a.phrase} minus what a straight line predicts for it from {b.phrase}"
    step = derive(name, f"{a.term} - ({slope!r} * {b.term} + {intercept!r})", about)
    return replace(from_step(name, step, [a, b], about, Derived.COMBINATION, (residuals, a, b)), measure=Measure.AMOUNT)
