"""`explore`: everything about a table, computed once."""

from __future__ import annotations

import inspect
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from featwright.checks.leaks import find_leaks
from featwright.errors import ParameterError, check_keywords
from featwright.exploration.aggregates import bars, distribution
from featwright.exploration.associations import associations
from featwright.exploration.comparisons import against_test, before_and_after
from featwright.exploration.findings import findings
from featwright.exploration.outcome import Outcome
from featwright.exploration.profiles import described, profile, repeated_rows
from featwright.exploration.readings import read_columns
from featwright.exploration.relations import densities, maps, numbers_by_category, strongest_pairs
from featwright.exploration.source import Source
from featwright.exploration.variables import Variable
from featwright.fitting.target import TaskChoice
from featwright.recipe import as_transformer
from featwright.report.documents import Exploration, plain_data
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
    **reading: Any,
) -> Exploration:
    """Findings about a table, and a chart of each column. It shows itself in a notebook, and has `save`.

    `table` and `test` are frames or paths. With `test`, the two are compared. With `recipe` (a recipe, a list
    of steps or a file), columns are shown before and after their steps. `task` overrides what the target's
    values suggest, and `positive` is the one of two classes whose rate is shown. Other keywords go to `read`.
    """
    check_keywords("explore", reading, [*inspect.signature(explore).parameters, *OPTIONS])
    if target is None and (task, positive) != (None, None):
        raise ParameterError("task and positive are about a target, and none is given.")
    steps = None if recipe is None else as_transformer(recipe)
    source = Source.open(table, **reading)
    outcome = None if target is None else source.outcome(target, task, positive)
    target = outcome.name if outcome else None
    other = None if test is None else Source.open(test, "The test table", types=source.text_columns, **reading)
    others = {name: raw for name, raw in source.columns.items() if name != target}
    with ThreadPoolExecutor(pl.thread_pool_size() if source.rows > _ROWS_WORTH_THREADS else 1) as pool:
        # While this thread settles how to read a column, the others work on the rows of those before it.
        readings = dict(pool.map(lambda reading: (reading.variable(), reading), read_columns(others, source.columns)))
        variables = list(readings)
        copies = pool.submit(repeated_rows, variables + ([outcome.variable] if outcome else []))
        leaks = pool.submit(_leaks, variables, outcome)
        columns = list(pool.map(lambda x: profile(readings[x], x, outcome, len(readings)), variables))
        strength = {x: column.get("strength", 0) for x, column in zip(variables, columns, strict=True)}
        usable = [x for x in variables if x.kind in ("number", "category", "date") and x.distinct]
        by_strength = sorted(usable, key=lambda x: -strength[x])
        leaking = {name for leak in leaks.result() for name in leak["columns"]}
        sound = [x for x in by_strength if x.name not in leaking]
        pairs = pool.submit(strongest_pairs, sound, outcome) if outcome else None
        associated = associations(usable)
        summary = {
            "title": title or (source.path.name if source.path else "A table"),
            "rows": source.rows,
            "repeated_rows": copies.result(),
            "target": outcome and _target(outcome),
            "columns": columns,
            "leaks": leaks.result(),
            "boxes": numbers_by_category(by_strength, associated["pairs"] if associated else [], outcome),
            "associations": associated,
            "densities": densities(sound, outcome) if outcome else [],
            "maps": maps(usable, outcome),
            "pairs": pairs.result() if pairs else [],
            "test": other and against_test(readings, other),
            "recipe": steps and before_and_after(steps, source.columns, target, {x.name: x for x in variables}),
        }
    summary = plain_data(summary)
    inputs = [path for path in (table, test, recipe) if is_path(path)]
    return Exploration({"findings": plain_data(findings(summary))} | summary, inputs)


def _target(outcome: Outcome) -> dict[str, Any]:
    found = described(outcome.variable) | {"task": outcome.task}
    if not outcome.classes:
        return found | {"distribution": distribution(outcome.variable)}
    classes = [
        {"label": label, "rows": rows} for label, rows in zip(outcome.classes, outcome.groups.counts(), strict=False)
    ]
    found.pop("numbers", None)
    return found | {
        "classes": classes,
        "positive": outcome.positive,
        "distribution": bars(outcome.groups, outcome.groups),
    }


def _leaks(variables: list[Variable], outcome: Outcome | None) -> list[dict[str, Any]]:
    if outcome is None:
        return []
    target = outcome.variable
    known = target.values.is_not_null()
    columns = {x.name: x.values.filter(known) if target.missing else x.values for x in variables}
    values = target.values.drop_nulls()
    if not outcome.classes:
        y, classes = values.to_numpy(), 0
    elif target.distinct == len(outcome.classes):
        y, classes = outcome.groups.codes[known.to_numpy()].astype(np.int64), target.distinct
    else:
        y, classes = values.rank("dense").to_numpy().astype(np.int64) - 1, target.distinct
    return [asdict(leak) for leak in find_leaks(columns, y, classes)]
