"""`explore`: findings and charts about a table."""

from __future__ import annotations

import inspect
from typing import Any, Unpack

from featwright.errors import ParameterError, check_keywords, no_such_columns
from featwright.exploration.findings import findings
from featwright.exploration.input_table import InputTable
from featwright.exploration.overview import summarise
from featwright.fitting.target import TaskChoice
from featwright.recipe import as_transformer
from featwright.report.python import call_code
from featwright.report.results import Exploration, plain_data
from featwright.tables.options import Keywords
from featwright.tables.reading import OPTIONS
from featwright.tables.sources import is_path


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
    other = None if test is None else InputTable.open(test, "The test table", types=source.types(types), **reading)
    summary = {
        "title": title or (source.path.name if source.path else "A table"),
        "read_code": read_code,
        "options": {name: value for name, value in {"task": task, "positive": positive}.items() if value is not None},
    }
    summary = plain_data(summary | summarise(source, by_group, other, steps))
    inputs = [path for path in (table, test, recipe) if is_path(path)]
    return Exploration({"findings": plain_data(findings(summary))} | summary, inputs)
