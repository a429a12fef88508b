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
from featwright.report.counting.grouping import RowGroups
from featwright.report.counting.target_by_group import MOST_CLASSES, TargetByGroup
from featwright.report.counting.variables import BINS, MOST_CATEGORIES, Variable
from featwright.report.results import Chart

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
    """Draw a column's distribution, or the target's rate by its values, split by further columns.

    Parameters
    ----------
    table : frame or path
        A pandas, Polars or Arrow table, a dict of columns, or a file that `read` takes.
    column : str
        The column to draw.
    by : str or list of str
        Up to two more columns: the first splits by colour, and the second into panels.
    target : str, optional
        Draws what `rates` gives for `column` and up to one column in `by`.
    kind : {"histogram", "density", "box", "strip", "bars", "scatter"}, optional
        By default a number gets a histogram, or boxes if there are many groups; a category gets bars; and two
        numbers get a scatter.
    bins : int, list of numbers or dict, optional
        The count of bins or their inner edges, as in `rates`.
    task : {"binary", "multiclass", "classification", "regression"}, optional
        Overrides the task that the target's values suggest.
    positive : label, optional
        Of two classes, the one whose rate is shown. By default it is the one that `train` would take.

    Returns
    -------
    Chart
        It shows itself in a notebook, and `save` writes it as SVG, PNG, HTML or JSON.

    Examples
    --------
    >>> table = pl.DataFrame({"age": range(20, 60), "plan": ["basic", "plus"] * 20})
    >>> fw.plot(table, "age", by="plan")
    A chart of age by plan. To see it outside a notebook: .save('chart.png')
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


def _against(
    variables: list[Variable], by_group: TargetByGroup, kind: ChartKind | None, bins: Bins | Mapping[str, Bins] | None
) -> ChartData:
    if kind == "scatter":
        x, y = _numbers(variables, 2, kind)
        return scatter(x, y, shading(by_group))
    if kind is not None:
        raise ParameterError(f"With a target, kind can only be 'scatter'. For {kind!r}, name the target in by.")
    return by_group.rates(*cut(variables, bins, *((BINS, MOST_CATEGORIES) if len(variables) == 1 else (4, 12))))


def _distribution(
    variables: list[Variable], kind: ChartKind | None, bins: Bins | Mapping[str, Bins] | None
) -> ChartData:
    if kind is None and bins is None and len(variables) > 1 and variables[1].is_continuous:
        kind = "scatter" if variables[0].is_continuous else "box"
        variables[:2] = variables[1::-1]  # the `by` column goes on the x axis
    elif kind == "scatter":
        variables[:2] = variables[1::-1]
    x, *others = variables
    if kind == "scatter":
        x, y = _numbers(variables, 2, kind)
        shade: Shading | RowGroups | None = None
        for z in variables[2:]:
            shade = (
                Shading(f"mean {z.name}", z.numbers) if z.is_continuous and z.is_number else z.grouped(4, MOST_CLASSES)
            )
        return scatter(x, y, shade)
    if kind == "bars" or (kind is None and not x.is_continuous):
        first, *rest = _groupings(variables, bins, MOST_CATEGORIES)
        return bars(first, *rest)
    _numbers(variables, 1, kind)
    if kind is None and bins is not None and not any(len(other.sorted) for other in others):
        return _distribution(variables, "bars", bins)
    if kind in ("box", "strip") or (
        kind is None and others and others[0].distinct > _MOST_STACKED and not others[0].is_continuous
    ):
        return boxes(x, *_groupings(others, bins, MOST_CATEGORIES)) | {"strip": kind == "strip"}
    return (density if kind == "density" else histogram)(x, *_groupings(others, bins, MOST_CLASSES))


def _groupings(variables: list[Variable], bins: Bins | Mapping[str, Bins] | None, most: int) -> list[RowGroups]:
    """Only the first may have more groups than there are colours."""
    first, rest = (
        cut(variables, bins, usual, n) for usual, n in ((BINS if most > BINS else 4, most), (4, MOST_CLASSES))
    )
    return first[:1] + rest[1:]


def _numbers(variables: list[Variable], needed: int, kind: ChartKind | None) -> list[Variable]:
    numbers = [x for x in variables[:needed] if len(x.sorted)]
    if len(numbers) < needed:
        wanted = "a column" if needed == 1 else "two columns"
        raise ParameterError(
            f"The kind {kind!r} needs {wanted} of numbers, not {joined(repr(x.name) for x in variables[:needed])}."
        )
    return numbers
