"""Parts read from raw values, and statistics across sets of like columns."""

from __future__ import annotations

import functools
import itertools
import re
from typing import Any

import numpy as np

from featwright.discover import thresholds as th
from featwright.discover.candidates import Candidate, from_step
from featwright.discover.encodings import as_features
from featwright.discover.shortlist import Draft
from featwright.discover.state import Proposal, SearchState
from featwright.errors import joined
from featwright.steps import RowStat


def column_parts(state: SearchState) -> list[Proposal]:
    """Whatever is in the pool and no feature yet."""

    def as_feature(x: Candidate) -> Candidate:
        return as_features([x], state.sample, state.linear)[0]

    used = {x for feature in (*state.defaults, *state.trial.features) for x in (feature, *feature.parents)}
    drafts = [
        Draft(x.codes if x.is_category else x.numbers, functools.partial(as_feature, x), operations=x.is_category)
        for x in state.pool
        if x not in used
    ]
    picks = state.pick(drafts, 2 * state.effort.picks, overlap=th.OVERLAP_SIMPLE)
    return [Proposal("structure", picks, th.MIN_Z_PARTS)]


def row_statistics(state: SearchState) -> list[Proposal]:
    columns = [x for x in state.pool if not x.parents]
    sets = _alike([x for x in columns if not x.is_category])
    wanted = list(itertools.product(sets, ("sum", "nonzero", "max", "min", "std")))
    wanted += [(with_nulls, "missing")] if len(with_nulls := [x for x in columns if x.has_nulls]) > 1 else []
    drafts = [_row_stat(state, own, how) for own, how in wanted if (RowStat, how, *own) not in state.tried]
    return [Proposal("row", state.pick(drafts, state.effort.picks // 2, overlap=th.OVERLAP_SIMPLE))]


def _row_stat(state: SearchState, columns: list[Candidate], how: Any) -> Draft:
    names = [x.name for x in columns]
    about = f"the {how} across {joined(names if len(names) < 7 else [*names[:4], 'others'])}"

    def named(name: str) -> Candidate:
        return from_step(name, RowStat(names, how, name=name), columns, about, identity=(RowStat, how, *columns))

    shared = "_".join(word for word in _words(names[0]) if all(word in _words(name) for name in names))
    wanted = f"{how}_of_{shared or ('_'.join(names) if len(names) <= 3 else f'{names[0]}_to_{names[-1]}')}"
    return Draft(named("\0").numbers, lambda: named(state.sample.names.new(wanted)), columns[: th.ROW_RIVALS], 2)


def _words(name: str) -> list[str]:
    return re.findall(r"[A-Z]{2,}(?![a-z])|[A-Z]?[^\W\dA-Z_]+|[A-Z]", name)


def _alike(numbers: list[Candidate]) -> list[list[Candidate]]:
    """Neighbours whose values look alike, and columns that share a word in their names and a kind of value."""

    def look(x: Candidate) -> tuple[object, ...]:
        values = x.numbers[~np.isnan(x.numbers)]
        if not len(values):
            return ()
        if x.levels <= th.FLAG_LEVELS:
            return ("few", values.min(), values.max())
        if values.min() == 0 and (values == 0).mean() > th.MOSTLY_ZERO_SHARE:
            return ("mostly zero", values.max() > th.SMALL_COUNT)
        return ("scale", values.min() < 0, round(float(np.log(np.abs(values).mean() + 1e-300))))

    by_word: dict[tuple[str, bool], list[Candidate]] = {}
    for x in numbers:
        for word in {word.lower() for word in _words(x.name)}:
            by_word.setdefault((word, x.levels > th.SCALE_LEVELS), []).append(x)
    found = [list(run) for _, run in itertools.groupby(numbers, look)] + [by_word[key] for key in sorted(by_word)]
    distinct = {tuple(own): own for own in found if th.ROW_SET_SIZE[0] <= len(own) <= th.ROW_SET_SIZE[1]}
    return sorted(distinct.values(), key=len, reverse=True)[: th.MAX_ROW_SETS]
