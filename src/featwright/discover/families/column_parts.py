"""Parts read from raw values, and statistics across sets of like columns."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from featwright.discover import thresholds as th
from featwright.discover.candidates import Candidate, Derived, Measure, derive, from_step
from featwright.discover.encodings import as_features
from featwright.discover.meaning import words_of
from featwright.discover.shortlist import Draft
from featwright.discover.state import Proposal, SearchState
from featwright.errors import joined
from featwright.steps import RowStat, Step

_STATISTICS = {
    "sum": "the total of {}",
    "max": "the largest of {}",
    "min": "the smallest of {}",
    "std": "the standard deviation of {}",
    "nonzero": "how many of {} are not 0",
    "missing": "how many of {} are missing",
}
_KINDS = {"sum": Derived.TOTAL, "none": Derived.PLAIN, "nonzero": Derived.PLAIN}  # others are too abstract to build on


def column_parts(state: SearchState) -> list[Proposal]:
    """Whatever is in the pool and no feature yet."""

    def as_feature(x: Candidate) -> Candidate:
        return as_features([x], state.sample, state.linear)[0]

    used = {x for feature in (*state.defaults, *state.trial.features) for x in (feature, *feature.parents)}
    parts = [
        x for x in state.pool if x not in used and not state.is_trend(x) and (not x.is_category or state.recurs(x))
    ]
    drafts = [
        Draft(
            x.codes if x.is_category else x.numbers,
            functools.partial(as_feature, x),
            operations=2 if x.kind in (Derived.AFFIX, Derived.WORD) else x.is_category,  # a whole part reads better
            listed_as=(x.name, x.about) if x.parents and x.kind is not Derived.WORD else None,
        )
        for x in parts
    ]
    picks = state.pick(drafts, 2 * state.effort.picks, overlap=th.OVERLAP_SIMPLE)
    return [Proposal("structure", picks, screened=drafts)]


def row_statistics(state: SearchState) -> list[Proposal]:
    """Totals, extremes and trends across columns that share a unit or a scale."""
    meanings, drafts = state.meanings, list[Draft]()
    for members in [*meanings.unit_sets[: th.MAX_ROW_SETS], *meanings.item_sets[: th.MAX_ROW_SETS]]:
        measure = meanings.of(members[0])
        # Two columns are a formula, but the total of two counts, such as adults and children, is always worth a look.
        if len(members) > 2 - (measure is Measure.COUNT) and len(members) <= th.MAX_ROW_SET:
            drafts += _across(state, members, measure) if measure is not Measure.MOMENT else ()
    if len(with_nulls := [x for x in state.pool if not x.parents and x.has_nulls]) > 1:
        drafts.append(_row_stat(state, with_nulls, "missing", Measure.COUNT))
    drafts = [draft for draft in drafts if draft.listed_as not in state.tried]
    picks = state.pick(drafts, state.effort.picks // 2, overlap=th.OVERLAP_SIMPLE)
    return [Proposal("row", picks, screened=drafts)]


def _across(state: SearchState, members: list[Candidate], measure: Measure) -> Iterator[Draft]:
    yield (total := _row_stat(state, members, "sum", Measure.COUNT if measure is Measure.FLAG else measure))
    has_zeros = all(np.nanmin(x.numbers) == 0 for x in members)
    is_sparse = has_zeros and np.mean([x.numbers == 0 for x in members]) > th.MOSTLY_ZERO_SHARE
    if is_sparse and (total.values == 0).mean() > th.MIN_FLAG_SHARE and len(members) <= th.MAX_TOTAL_TERMS:
        formula = f"flag({' + '.join(f'coalesce({x.term}, 0)' for x in members)} == 0)"
        yield _derived(state, members, "none", "whether none of {} is above 0", formula, Measure.FLAG)
    if len(members) > 2 and measure is not Measure.FLAG:
        yield from (_row_stat(state, members, how, measure) for how in ("max", "min", "std"))
        yield from [_row_stat(state, members, "nonzero", Measure.COUNT)] if is_sparse else ()
        if len({re.sub(r"\d+", "", x.name) for x in members}) == 1 and len(members) <= th.MAX_SERIES:
            steps = np.arange(len(members)) - (len(members) - 1) / 2
            terms = " + ".join(f"{step:g} * {x.term}" for step, x in zip(steps, members, strict=True) if step)
            about = "the trend across {}, as the least-squares change from one column to the next"
            yield _derived(state, members, "trend", about, f"({terms}) / {steps @ steps:g}", Measure.AMOUNT)


def _row_stat(state: SearchState, columns: list[Candidate], how: Any, measure: Measure) -> Draft:
    names = [x.name for x in columns]
    return _draft(state, columns, how, _STATISTICS[how], lambda name, _: RowStat(names, how, name=name), measure)


def _derived(
    state: SearchState, columns: list[Candidate], tag: str, about: str, formula: str, measure: Measure
) -> Draft:
    return _draft(state, columns, tag, about, lambda name, about: derive(name, formula, about), measure)


def _draft(
    state: SearchState,
    columns: list[Candidate],
    tag: str,
    about: str,
    step: Callable[[str, str], Step],
    measure: Measure,
) -> Draft:
    """`{}` in `about` stands for the columns."""
    names = [x.name for x in columns]
    shared = "_".join(word for word in words_of(names[0]) if all(word in words_of(name) for name in names))
    wanted = f"{tag}_of_{shared or ('_'.join(names) if len(names) <= 3 else f'{names[0]}_to_{names[-1]}')}"
    about = about.format(joined([x.phrase for x in columns], th.MAX_TOTAL_TERMS))
    made = from_step("\0", step("\0", about), columns, about)

    def build() -> Candidate:
        name = state.sample.names.new(wanted)
        kind = _KINDS.get(tag, Derived.COMBINATION)
        return replace(made, name=name, steps=[step(name, about)], kind=kind, measure=measure, identity=(wanted, about))

    return Draft(made.numbers, build, columns[: th.ROW_RIVALS], 2, listed_as=(wanted, about))
