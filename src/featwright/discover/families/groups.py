"""Numbers against the other rows of their group."""

from __future__ import annotations

import functools
from typing import Literal

import numpy as np

from featwright.discover import thresholds as th
from featwright.discover.candidates import Candidate, same
from featwright.discover.meaning import QUANTITIES
from featwright.discover.shortlist import Draft, Evidence
from featwright.discover.state import Proposal, SearchState
from featwright.numerics.groups import variance_explained
from featwright.steps import GroupStat

_Relative = Literal["difference", "ratio"] | None


def group_means(state: SearchState) -> list[Proposal]:
    """The means of the top-ranked numbers for a key such as a day or a shop.

    Trees that have half memorised the key hide the worth of these from screening, so they are not screened.
    With few rows, cross-validation alone would let too many through.
    """
    if state.sample.is_small:
        return []
    (low, high), most_levels = th.CONTEXT_VARIANCE, state.sample.rows / th.CONTEXT_ROWS
    keys = [x for x in state.repeating() if x.is_category and th.FEW_LEVELS < x.levels < most_levels]
    for key in keys[: th.CONTEXT_KEYS]:
        if state.null_residuals.of(key).z > th.BEYOND_DOUBT_Z:
            numbers = [x for x in _untried(state, key, th.CONTEXT_NUMBERS) if not x.sources & key.sources]
            centred = {x: np.nan_to_num(x.numbers - np.nanmean(x.numbers)) for x in numbers}
            if shared := [x for x in numbers if low < variance_explained(key.codes, centred[x], adjusted=True) < high]:
                return [
                    Proposal(
                        "group", {_group_stat(state, x, key, None): Evidence() for x in shared[: th.CONTEXT_PICKS]}
                    )
                ]
    return []


def group_comparisons(state: SearchState) -> list[Proposal]:
    """A number against its mean in the row's group, and that mean."""
    drafts = []
    for key in [key for key in state.categories() if not key.is_nearly_constant][: th.GROUP_KEYS]:
        numbers = _untried(state, key, th.GROUP_NUMBERS)
        for x in [x for x in numbers if not x.sources & key.sources and x.levels > th.FLAG_LEVELS]:
            with np.errstate(all="ignore"):
                totals, counts = (np.bincount(key.codes, w) for w in (np.nan_to_num(x.numbers), ~np.isnan(x.numbers)))
                mean = (totals / counts)[key.codes]
                forms: dict[_Relative, np.ndarray] = {"difference": x.numbers - mean}
                forms |= {"ratio": x.numbers / mean} if np.nanmin(x.numbers) >= 0 else {}
                forms |= {None: mean} if key.levels > th.FEW_LEVELS else {}
            for relative, values in forms.items():
                build = functools.partial(_group_stat, state, x, key, relative)
                drafts.append(Draft(values, build, [x, key] if relative else [], operations=2))
    picks = state.pick(drafts, state.effort.picks // 2, state.residuals[-1:], overlap=th.OVERLAP_GROUPS)
    return [Proposal("group", picks)]


def _untried(state: SearchState, key: Candidate, limit: int) -> list[Candidate]:
    return [x for x in state.numbers(*QUANTITIES)[:limit] if (GroupStat, x, key) not in state.tried]


def _group_stat(state: SearchState, x: Candidate, key: Candidate, relative: _Relative) -> Candidate:
    how = {"difference": "less_mean", "ratio": "over_mean", None: "mean"}[relative]
    name = state.sample.names.new(f"{x.name}_{how}_by_{key.name}")
    step = GroupStat(x.name, "mean", by=key.name, relative=relative, min_count=th.MIN_COUNT, name=name)
    what = {"difference": "{} minus its mean", "ratio": "{} divided by its mean", None: "the mean of {}"}[relative]
    about = f"{what.format(x.phrase)} among training rows with {same([key])}"
    refit = functools.partial(state.sample.fit_steps, [step], [x, key])
    return Candidate(name, [step], [x, key], refit=refit, about=about, identity=(GroupStat, x, key))
