"""`plot`: the chart that fits up to three columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args

from featwright.errors import ParameterError, joined, no_such_choice
from featwright.exploration.input_table import InputTable, as_list
from featwright.exploration.parsed_columns import chartable
from featwright.exploration.rates import Bins, cut
from featwright.exploration.relations import shading
from featwright.fitting.target import TaskChoice
from featwright.report.counting import ChartData
from featwright.report.counting.chart_data import Shading, bars, boxes, density, histogram, scatter
from featwright.report.counting.grouping import Grouping
from featwright.report.counting.target_by_group import MOST_CLASSES, TargetByGroup
from featwright.report.counting.variables import BINS, MOST_CATEGORIES, Variable
from featwright.report.documents import Chart

ChartKind = Literal["histogram", "density", "box", "strip", "bars", "scatter"]
_MOST_STACKED = 4


def plot(
    table: Any,
    column: str,
    by: str | Sequence[str] = (),
    *,
    target: str | None = None,
    kind: ChartKind | None = None,
    bins: Bins | Mapping[str, Bins] | None = None,
    task: TaskChoice | None = None,
    positive: Any = None,
) -> Chart:
    """A column's distribution, split by up to two more: the first by colour, and the second into panels.

    A number gets a histogram, or boxes where there are many groups; a category gets bars; two numbers get a
    scatter. `kind` chooses another. With `target`, it draws the table that `rates` gives for one or two
    columns, and `bins`, `task` and `positive` are as they are there.
    """
    if kind not in (None, *get_args(ChartKind)):
        raise no_such_choice("kind", kind, get_args(ChartKind))
    source = InputTable.open(table)
    names = [column, *as_list(by)]
    if len(names) + (target is not None) > 3:
        raise ParameterError(f"A chart can show three columns, not {len(names) + (target is not None)}.")
    variables = chartable(source.select(names))
    names = [x.name for x in variables]
    if target is not None:
        by_group = source.target(target, task, positive)
        return Chart(f"{by_group.target.name} by {joined(names)}", _against(variables, by_group, kind, bins))
    title = names[0] + (f" by {joined(names[1:])}" if names[1:] else "")
    return Chart(title, _distribution(variables, kind, bins))


def _against(variables: list[Variable], by_group: TargetByGroup, kind: ChartKind | None, bins: Any) -> ChartData:
    if kind == "scatter":
        x, y = _numbers(variables, 2, kind)
        return scatter(x, y, shading(by_group))
    if kind is not None:
        raise ParameterError(f"With a target, kind can only be 'scatter'. For {kind!r}, name the target in by.")
    return by_group.rates(*cut(variables, bins, *((BINS, MOST_CATEGORIES) if len(variables) == 1 else (4, 12))))


def _distribution(variables: list[Variable], kind: ChartKind | None, bins: Any) -> ChartData:
    if kind is None and bins is None and len(variables) > 1 and variables[1].is_quantity:
        kind = "scatter" if variables[0].is_quantity else "box"
        variables[:2] = variables[1::-1]  # what it is by goes along the bottom
    elif kind == "scatter":
        variables[:2] = variables[1::-1]
    x, *others = variables
    if kind == "scatter":
        x, y = _numbers(variables, 2, kind)
        shade: Shading | Grouping | None = None
        for z in variables[2:]:
            shade = Shading(f"mean {z.name}", z.numbers) if z.is_quantity and z.is_number else z.levels(4, MOST_CLASSES)
        return scatter(x, y, shade)
    if kind == "bars" or (kind is None and not x.is_quantity):
        first, *rest = _levels(variables, bins, MOST_CATEGORIES)
        return bars(first, *rest)
    _numbers(variables, 1, kind)
    if kind is None and bins is not None and not any(len(other.ordered) for other in others):
        return _distribution(variables, "bars", bins)
    if kind in ("box", "strip") or (
        kind is None and others and min(others[0].distinct, 99) > _MOST_STACKED and not others[0].is_quantity
    ):
        return boxes(x, *_levels(others, bins, MOST_CATEGORIES)) | {"strip": kind == "strip"}
    return (density if kind == "density" else histogram)(x, *_levels(others, bins, MOST_CLASSES))


def _levels(variables: list[Variable], bins: Any, most: int) -> list[Grouping]:
    """Only the first may have more levels than there are colours."""
    first, rest = (
        cut(variables, bins, usual, n) for usual, n in ((BINS if most > BINS else 4, most), (4, MOST_CLASSES))
    )
    return first[:1] + rest[1:]


def _numbers(variables: list[Variable], needed: int, kind: ChartKind | None) -> list[Variable]:
    numbers = [x for x in variables[:needed] if len(x.ordered)]
    if len(numbers) < needed:
        wanted = "a column" if needed == 1 else "two columns"
        raise ParameterError(
            f"The kind {kind!r} needs {wanted} of numbers, not {joined(repr(x.name) for x in variables[:needed])}."
        )
    return numbers
