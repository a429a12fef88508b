"""A recipe's outputs as a reader counts them: what belongs together, what it means, and where it comes from."""

from __future__ import annotations

from typing import NamedTuple

from featwright.expr import Column, Expr, Feature, Input, walk
from featwright.plan import Plan
from featwright.plan.describe import as_sentence, before_preprocessing, meanings
from featwright.plan.history import Attached
from featwright.steps import OneHot

AS_GIVEN = "The column as it is."


class FeatureFamily(NamedTuple):
    """One feature, or several that only make sense together, such as a column's dummies."""

    name: str
    positions: list[int]  # among the plan's outputs


def families(plan: Plan) -> list[FeatureFamily]:
    members: dict[str | int, list[int]] = {}
    for position, output in enumerate(plan.outputs):
        members.setdefault(getattr(output, "family", None) or position, []).append(position)
    return [FeatureFamily(str(key) if own[1:] else plan.outputs[own[0]].name, own) for key, own in members.items()]


def family_meanings(plan: Plan) -> list[str]:
    """A sentence or two for each of the `families`."""
    of_output = meanings(plan)
    discovered = {x.feature: as_sentence(x.about) for x in plan.findings if x.kept and x.about}

    def meaning(family: FeatureFamily) -> str:
        first = plan.outputs[family.positions[0]]
        core = before_preprocessing(first)
        if not isinstance(core, Feature):
            return AS_GIVEN
        if len(family.positions) == 1:
            return of_output[first]
        if core.step == OneHot.__name__:
            encoded = [x for x in walk(core.args) if isinstance(x, Column)][-1]
            origin = discovered.get(family.name) or (encoded.sentence if isinstance(encoded, Feature) else "")
            return f"{origin} One-hot encoded: a 0/1 column for each category.".strip()
        return discovered.get(family.name) or f"{first.name}: {of_output[first]} The other columns are alike."

    return [meaning(family) for family in families(plan)]


def source_columns(feature: Expr) -> list[str]:
    """The columns whose values a feature is computed from. Those of a related table read `table.column`.

    A related table's keys only find the rows to aggregate, so they don't count. Its time column stands for what
    is computed from the rows as such: how many there are, or how recent.
    """
    names = []
    for x in walk([feature]):
        if isinstance(x, Attached):
            link = x.aggregation.link
            values = [link.time] if x.aggregation.value is None else [x.aggregation.value]
            own = [
                name for value in (*values, x.aggregation.where) if value is not None for name in source_columns(value)
            ]
            names += [f"{link.name}.{name}" for name in own] or [link.name]
        elif isinstance(x, Input):
            names.append(x.name)
    return list(dict.fromkeys(names))
