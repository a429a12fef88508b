"""The features that a search kept, written out as ordinary steps."""

from __future__ import annotations

import copy
from collections.abc import Collection, Sequence

from featwright.discover.candidates import Candidate, with_ancestors
from featwright.discover.learners import LINEAR_REACH
from featwright.fitting.selectors import numeric
from featwright.steps import ColumnStep, DateParts, Derive, Drop, Impute, Outliers, Scale, Step, Tokens

_WHY_DROPPED = {
    False: "It is an id or a constant, or other features stand in for it.",
    True: "Among very many columns, it says too little about the target.",
}


def assemble(
    features: Sequence[Candidate], columns: Sequence[str], idle: Collection[Candidate], linear: bool
) -> list[Step]:
    """`columns` are the table's. Those that are no features, and any helpers, are dropped once used."""
    needed = with_ancestors(features)
    steps = [step for last in (False, True) for x in needed if ("in place" in x.tags) == last for step in x.steps]
    kept = {x.name for x in features}
    unused = [name for name in dict.fromkeys([*columns, *(x.name for x in needed)]) if name not in kept]
    steps = _merged(steps, sum(len(x.steps) for x in needed if "in place" not in x.tags))
    weak = {source.name for idea in idle for source in idea.sources}
    for is_weak, why in _WHY_DROPPED.items():
        if names := [name for name in unused if (name in weak) == is_weak]:
            steps.append(Drop(names, why=why))
    if linear:
        bounds = Outliers(numeric(), "bounds", lower=-LINEAR_REACH, upper=LINEAR_REACH)
        steps += [Impute(numeric(), "mean"), Scale(numeric()), bounds]
    return steps


def _merged(steps: list[Step], independent_from: int) -> list[Step]:
    """Like steps become one, which reads better: neighbours, or any that don't depend on each other."""
    merged: list[Step] = []
    start = 0
    for position, step in enumerate(steps):
        start = len(merged) if position == independent_from else start
        others = merged[-1:] if position < independent_from else merged[start:]
        if not any(_absorb(other, step) for other in others):
            merged.append(copy.copy(step))
    return merged


def _absorb(earlier: Step, step: Step) -> bool:
    if type(earlier) is not type(step):
        return False
    a, b = earlier.get_params(), step.get_params()
    differing = [name for name in a if a[name] != b[name]]
    if isinstance(step, Derive):
        earlier.set_params(formulas=a["formulas"] | b["formulas"], about=(a["about"] or {}) | (b["about"] or {}))
        return True
    listed = "parts" if isinstance(step, DateParts) else "words" if isinstance(step, Tokens) else "columns"
    if differing != [listed] or not isinstance(step, ColumnStep) or a.get("name") is not None:
        return False
    earlier.set_params(
        **{listed: [item for v in (a[listed], b[listed]) for item in ([v] if isinstance(v, str) else v)]}
    )
    return True
