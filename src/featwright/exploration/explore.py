"""`explore`: everything about a table, computed once."""

from __future__ import annotations

import inspect
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any, Unpack

import numpy as np
import polars as pl

from featwright.checks.rows import LabelledRows
from featwright.checks.structure import Structure, find_structure
from featwright.errors import ParameterError, check_keywords, no_such_columns
from featwright.exploration.associations import associations
from featwright.exploration.comparisons import against_test, before_and_after
from featwright.exploration.findings import findings, unusable_columns
from featwright.exploration.input_table import InputTable
from featwright.exploration.parsed_columns import ParsedColumn, parse_columns
from featwright.exploration.profiles import profile, repeated_rows, statistics
from featwright.exploration.relations import densities, maps, numbers_by_category, strongest_pairs
from featwright.fitting.target import TaskChoice
from featwright.recipe import as_transformer
from featwright.report.counting import ChartData
from featwright.report.counting.chart_data import bars, distribution
from featwright.report.counting.over_time import TimeAxis, target_over_time
from featwright.report.counting.target_by_group import TargetByGroup
from featwright.report.counting.variables import Variable
from featwright.report.python import call_code
from featwright.report.results import Exploration, plain_data
from featwright.report.run_record import grouped_by
from featwright.tables.options import Keywords
from featwright.tables.reading import OPTIONS
from featwright.tables.sources import is_path

_ROWS_WORTH_THREADS = 50_000


def explore(
    table: Any,
    target: str | None = None,
    *,
    test: Any = None,
    recipe: Any = None,
    task: TaskChoice | None = None,
    positive: Any = None,
    title: str | None = None,
    **reading: Unpack[Keywords],
) -> Exploration:
    """Describe a table: ranked findings, and charts of each column against the target.

    Parameters
    ----------
    table : frame or path
        A pandas, Polars or Arrow table, a dict of columns, or a file that `read` takes.
    target : str, optional
        The column to show the others against. Without it, there are only distributions and associations.
    test : frame or path, optional
        A second table, whose columns are checked for drift from the first.
    recipe : Recipe, list of steps or path, optional
        Shows columns before and after these steps. One that isn't fitted is fitted on a copy.
    task : {"binary", "multiclass", "classification", "regression"}, optional
        Overrides the task that the target's values suggest.
    positive : label, optional
        Of two classes, the one whose rate is shown. By default it is the one that `train` would take.
    title : str, optional
        The page's heading. By default it is the file's name.
    **reading
        How files are read, as in `read`.

    Returns
    -------
    Exploration
        It shows itself in a notebook, and `save` writes it as HTML or JSON.

    Examples
    --------
    >>> table = pl.DataFrame({"plan": ["basic", "plus"] * 20, "left": [1, 0, 1, 0, 1, 0, 0, 0] * 5})
    >>> found = fw.explore(table, "left", positive=1)
    >>> found.findings["sentence"][0]
    'left is 1 in 75% of rows where plan is basic, against 0% where it is plus.'
    >>> found.save("explore.html")
    """
    check_keywords("explore", reading, [*inspect.signature(explore).parameters, *OPTIONS, "types"])
    if target is None and (task, positive) != (None, None):
        raise ParameterError("task and positive are about a target, and none is given.")
    steps = None if recipe is None else as_transformer(recipe)
    source = InputTable.open(table, **reading)
    given = {name: value for name, value in reading.items() if value is not None}
    read_code = call_code("fw.read", table, **given) if is_path(table) else None
    types = reading.pop("types", None) or {}
    if absent := [name for name in types if name not in source.columns]:
        raise no_such_columns(absent, source.columns)
    by_group = None if target is None else source.target(target, task, positive)
    target = by_group.target.name if by_group else None
    other = None if test is None else InputTable.open(test, "The test table", types=source.types(types), **reading)
    others = {name: raw for name, raw in source.columns.items() if name != target}
    with ThreadPoolExecutor(pl.thread_pool_size() if source.rows > _ROWS_WORTH_THREADS else 1) as pool:
        # While this thread decides how to parse a column, the others work on the rows of those before it.
        parsed = dict(pool.map(lambda column: (column.variable(), column), parse_columns(others, source.columns)))
        variables = list(parsed)
        copies = pool.submit(repeated_rows, variables + ([by_group.variable] if by_group else []))
        structure = pool.submit(_structure, parsed.values(), by_group, other)
        columns = list(pool.map(lambda x: profile(parsed[x], x, by_group, len(parsed)), variables))
        strength = {x: column.get("strength", 0) for x, column in zip(variables, columns, strict=True)}
        usable = [x for x in variables if x.kind in ("number", "category", "date") and x.distinct]
        by_strength = sorted(usable, key=lambda x: -strength[x])
        unusable = unusable_columns(structure.result())
        safe = [x for x in by_strength if x.name not in unusable]
        pairs = pool.submit(strongest_pairs, safe, by_group) if by_group else None
        associated = associations(usable)
        summary = {
            "title": title or (source.path.name if source.path else "A table"),
            "read_code": read_code,
            "options": {
                name: value for name, value in {"task": task, "positive": positive}.items() if value is not None
            },
            "rows": source.rows,
            "repeated_rows": copies.result(),
            "target": by_group and _target(by_group),
            "columns": columns,
            **structure.result(),
            "over_time": by_group and _over_time(structure.result()["time"], variables, safe, by_group),
            "boxes": numbers_by_category(by_strength, associated["pairs"] if associated else [], by_group),
            "associations": associated,
            "densities": densities(safe, by_group) if by_group else [],
            "maps": maps(usable, by_group),
            "pairs": pairs.result() if pairs else [],
            "test": other and against_test(parsed, other),
            "recipe": steps and before_and_after(steps, source.columns, target, {x.name: x for x in variables}),
        }
    summary = plain_data(summary)
    inputs = [path for path in (table, test, recipe) if is_path(path)]
    return Exploration({"findings": plain_data(findings(summary))} | summary, inputs)


def _target(by_group: TargetByGroup) -> dict[str, Any]:
    found = statistics(by_group.variable) | {"task": by_group.target.task}
    if not by_group.classes:
        return found | {"distribution": distribution(by_group.variable)}
    classes = [
        {"label": label, "rows": rows} for label, rows in zip(by_group.classes, by_group.groups.counts(), strict=False)
    ]
    found.pop("numbers", None)
    return found | {
        "classes": classes,
        "positive": by_group.positive,
        "distribution": bars(by_group.groups, by_group.groups),
    }


def _over_time(
    time: Mapping[str, Any] | None, variables: Sequence[Variable], safe: Sequence[Variable], by_group: TargetByGroup
) -> ChartData | None:
    """By the time that training would follow. Without one, by the latest dates: an event's, and not a date of birth."""
    if time:
        values = {x.name: x.values for x in variables}
        axis = TimeAxis.of({name: values[name] for name in time["columns"]})
    elif dates := [x for x in safe if x.is_date]:
        latest = max(dates, key=lambda x: x.ordered[len(x.ordered) // 2] * x.seconds)
        axis = TimeAxis(latest.name, latest.numbers * latest.seconds, is_date=True)
    else:
        return None
    return axis and target_over_time(axis, by_group)


def _structure(
    parsed: Collection[ParsedColumn], by_group: TargetByGroup | None, test: InputTable | None
) -> dict[str, Any]:
    """The leaks, the time and the entities that `train` would find."""
    found = Structure()
    if by_group is not None:
        known, classes = ~np.isnan(by_group.y), len(by_group.target.labels)
        columns = {x.name: x.raw if known.all() else x.raw.filter(known) for x in parsed}
        rows = LabelledRows(columns, by_group.y[known].astype(np.int64 if classes else np.float64), classes)
        ids = [x.name for x in parsed if x.kind == "id"]
        found = find_structure(rows, excluded=ids, test=test.columns if test else None)
    return {
        "leaks": [asdict(leak) | {"is_key": {*leak.columns} <= {*found.keys}} for leak in found.leaks],
        "time": None if found.time is None else {"columns": found.time.columns},
        "group": found.group and {"columns": found.group.columns, "grouped_by": grouped_by(found.group)},
    }
