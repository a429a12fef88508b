"""The features that a search kept, written out as ordinary steps."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence

from featwright.discover import thresholds as th
from featwright.discover.candidates import Candidate, with_ancestors
from featwright.fitting.selectors import numeric
from featwright.steps import ColumnStep, DateParts, Derive, Drop, Impute, LinearScore, Outliers, Scale, Step, Tokens

_UNUSED = "It is an id or a constant, or other features stand in for it."
# The argument that lists what a step makes. For any other ColumnStep it is `columns`.
_LISTS: dict[type[Step], str] = {DateParts: "parts", Tokens: "words", LinearScore: "parts"}


def assemble(features: Sequence[Candidate], columns: Sequence[str], dropped: Mapping[Candidate, str]) -> list[Step]:
    """`columns` are the table's. Those that are no features, and any intermediate ones, are dropped once used."""
    needed = with_ancestors(features)
    adding, replacing = ([step for x in needed if x.in_place == last for step in x.steps] for last in (False, True))
    steps = _merged(adding, independent=False) + _merged(replacing, independent=True)
    kept, used = {x.name for x in features}, {source for x in features for source in x.sources}
    reasons = {source.name: why for x, why in dropped.items() for source in x.sources - used}
    unused: dict[str, list[str]] = {}
    for name in dict.fromkeys([*columns, *(x.name for x in needed)]):
        if name not in kept:
            unused.setdefault(reasons.get(name, _UNUSED), []).append(name)
    return steps + [Drop(names, why=why) for why, names in unused.items()]


def linear_steps() -> list[Step]:
    bounds = Outliers(numeric(), "bounds", lower=-th.LINEAR_CLIP, upper=th.LINEAR_CLIP)
    return [Impute(numeric(), "mean"), Scale(numeric()), bounds]


def _merged(steps: list[Step], independent: bool) -> list[Step]:
    """Like steps become one, which reads better: neighbours, or any that don't depend on each other."""
    merged: list[Step] = []
    for step in steps:
        if not any(_absorb(earlier, step) for earlier in (merged if independent else merged[-1:])):
            merged.append(copy.copy(step))
    return merged


def _absorb(earlier: Step, step: Step) -> bool:
    if type(earlier) is not type(step):
        return False
    a, b = earlier.get_params(), step.get_params()
    if isinstance(step, Derive):
        earlier.set_params(formulas=a["formulas"] | b["formulas"], about=(a["about"] or {}) | (b["about"] or {}))
        return True
    listed = _LISTS.get(type(step), "columns" if isinstance(step, ColumnStep) and a.get("name") is None else "")
    if [name for name in a if a[name] != b[name]] != [listed]:
        return False
    earlier.set_params(**{listed: [x for v in (a[listed], b[listed]) for x in ([v] if isinstance(v, str) else v)]})
    return True
