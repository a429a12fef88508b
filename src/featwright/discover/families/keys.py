"""What rows with the same key have in common: their number and their target."""

from __future__ import annotations

import functools
from dataclasses import replace

import numpy as np
import polars as pl

from featwright.discover import thresholds as th
from featwright.discover.candidates import Candidate, Derived, Measure, same
from featwright.discover.encodings import Crossing, crossed, ranks, target_encoding
from featwright.discover.shortlist import Draft
from featwright.discover.state import Proposal, SearchState
from featwright.steps import CountEncode, Cross


def keys(state: SearchState) -> list[Proposal]:
    """Integer codes and other repeated numbers as categories, and how common each key is."""
    codes, others, counts, limit = list[Draft](), list[Draft](), list[Draft](), state.effort.picks
    for key in state.repeating():
        if not key.is_category and key.levels > (2 if state.linear else th.FEW_LEVELS) and can_encode(state, (key,)):
            draft = Draft(key.codes, functools.partial(by_target, state, (key,)), [] if state.linear else [key])
            (codes if state.is_code(key) and not state.linear else others).append(draft)
    used = state.repeating()
    for key in [x for x in state.repeating(unused_too=True) if x in used or x.kind is not Derived.AFFIX]:
        if (
            state.meanings.of(key) is Measure.CODE
            and key.levels > th.FEW_LEVELS
            and (CountEncode, key) not in state.tried
        ):
            values = np.bincount(key.codes)[key.codes].astype(float)
            words = f"{key.name}_count", f"how many other training rows have {same([key])}"
            build, rivals = functools.partial(_count, state, key, *words), [] if key.is_category else [key]
            counts.append(Draft(values, build, rivals, listed_as=None if key.parents else words))
    picks = state.pick(codes, limit, state.key_residuals, overlap=th.OVERLAP_CODES)
    picks |= state.pick(others, limit, overlap=th.OVERLAP_SIMPLE)
    counted = state.pick(counts, limit // 2)
    if state.sample.folds.forward:  # counts grow with time, and their drift would sink the encodings' batch
        return [Proposal("key", picks), Proposal("key", counted, screened=counts)]
    return [Proposal("key", picks | counted, screened=counts)]


def can_encode(state: SearchState, crossing: Crossing) -> bool:
    return state.sample.can_target_encode and frozenset(crossing) not in state.tried


def by_target(state: SearchState, crossing: Crossing) -> Candidate:
    sample, codes, names = state.sample, crossed(crossing), [key.name for key in crossing]
    # A level that is small, or new as a later month is, would have no rank.
    ranked = min((np.bincount(codes)[codes] >= th.RANKED_CROSS_ROWS).mean(), sample.known_share(codes))
    if ranked > th.RANKED_CROSS_SHARE and not state.linear and len(crossing) > 1 and sample.problem.outputs == 1:
        (rank,) = ranks([as_category(state, crossing)], sample, in_place=True).values()
        return replace(rank, identity=frozenset(crossing))
    name = sample.name_per_output(f"target_by_{'_and_'.join(names)}")
    encoding = target_encoding(crossing, sample, state.linear, name)
    return replace(encoding, kind=Derived.TARGET_ENCODING, identity=frozenset(crossing))


def as_category(state: SearchState, crossing: Crossing) -> Candidate:
    names, single = [key.name for key in crossing], len(crossing) == 1
    if single and crossing[0].is_text:
        return crossing[0]
    name = state.sample.names.new(f"{names[0]}_level" if single else "_x_".join(names))
    levels = pl.Series(crossed(crossing)).cast(pl.String)  # they group the rows as Cross's do, and cost far less
    kind, phrases = Derived.LEVELS if single else Derived.PLAIN, [key.phrase for key in crossing]
    about = phrases[0] if single else f"the combination of {' and '.join(phrases)}"
    return Candidate(name, [Cross(names, name=name)], crossing, values=levels, about=about, kind=kind)


def _count(state: SearchState, key: Candidate, wanted: str, about: str) -> Candidate:
    name = state.sample.names.new(wanted)
    step = CountEncode(key.name, "others", min_count=th.MIN_COUNT, suffix=name[len(key.name) :])
    refit = functools.partial(state.sample.fit_steps, [step], [key])
    return Candidate(name, [step], [key], refit=refit, about=about, identity=(CountEncode, key))
