"""Everything that an exploration says about a table, computed once and in parallel, as plain data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from featwright.checks.order import date_columns
from featwright.checks.rows import LabelledRows
from featwright.checks.structure import Structure, find_structure
from featwright.exploration.associations import associations
from featwright.exploration.comparisons import against_test, before_and_after
from featwright.exploration.findings import unusable_columns
from featwright.exploration.input_table import InputTable
from featwright.exploration.parsed_columns import column_kinds, parse_columns
from featwright.exploration.profiles import profile, repeated_rows, statistics
from featwright.exploration.relations import densities, maps, numbers_by_category, strongest_pairs
from featwright.fitting.transformer import Transformer
from featwright.report.counting import ChartData
from featwright.report.counting.chart_data import bars, distribution
from featwright.report.counting.over_time import TimeAxis, target_over_time
from featwright.report.counting.target_by_group import TargetByGroup
from featwright.report.counting.variables import Variable
from featwright.report.run_record import grouped_by
from featwright.tables.kinds import ColumnKind

_ROWS_WORTH_THREADS = 50_000


def summarise(
    table: InputTable, by_group: TargetByGroup | None, test: InputTable | None, recipe: Transformer | None
) -> dict[str, Any]:
    target = by_group.target.name if by_group else None
    predictors = {name: raw for name, raw in table.columns.items() if name != target}
    kinds = column_kinds(predictors, first=next(iter(table.columns)))
    with ThreadPoolExecutor(pl.thread_pool_size() if table.rows > _ROWS_WORTH_THREADS else 1) as pool:
        pending = pool.submit(_structure, predictors, kinds, by_group, test)  # the longest job, so it starts first
        # While this thread decides how to parse a column, the others work on the rows of those before it.
        parsed = dict(pool.map(lambda x: (x.variable(), x), parse_columns(predictors, kinds, table.columns)))
        variables = list(parsed)
        copies = pool.submit(repeated_rows, variables + ([by_group.variable] if by_group else []))
        columns = list(pool.map(lambda x: profile(parsed[x], x, by_group, len(parsed)), variables))
        strength = {x: column.get("strength", 0) for x, column in zip(variables, columns, strict=True)}
        usable = [x for x in variables if x.kind in ("number", "category", "date") and x.distinct]
        associated, structure = associations(usable), pending.result()
        unusable = unusable_columns(structure)
        safe = sorted((x for x in usable if x.name not in unusable), key=lambda x: -strength[x])
        pairs = pool.submit(strongest_pairs, safe, by_group) if by_group else None
        return {
            "rows": table.rows,
            "repeated_rows": copies.result(),
            "target": by_group and _target(by_group),
            "columns": columns,
            **structure,
            "over_time": by_group and _over_time(structure["time"], variables, safe, by_group),
            "boxes": numbers_by_category(safe, associated["pairs"] if associated else [], by_group),
            "associations": associated,
            "densities": densities(safe, by_group) if by_group else [],
            "maps": maps(usable, by_group),
            "pairs": pairs.result() if pairs else [],
            "test": test and against_test(parsed, test),
            "recipe": recipe and before_and_after(recipe, table.columns, target, {x.name: x for x in variables}),
        }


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
        latest = max(dates, key=lambda x: x.sorted[len(x.sorted) // 2] * x.seconds)
        axis = TimeAxis(latest.name, latest.numbers * latest.seconds, is_date=True)
    else:
        return None
    return target_over_time(axis, by_group) if axis else None


def _structure(
    predictors: Mapping[str, pl.Series],
    kinds: Mapping[str, ColumnKind],
    by_group: TargetByGroup | None,
    test: InputTable | None,
) -> dict[str, Any]:
    """The leaks, the time and the entities that `train` would find."""
    found = Structure()
    if by_group is not None:
        known, classes = ~np.isnan(by_group.y), len(by_group.target.labels)
        columns = predictors if known.all() else {name: raw.filter(known) for name, raw in predictors.items()}
        rows = LabelledRows(columns, by_group.y[known].astype(np.int64 if classes else np.float64), classes)
        rows.dates = date_columns({name: columns[name] for name in columns if kinds[name] == "date"})
        ids = [name for name in columns if kinds[name] == "id"]
        found = find_structure(rows, excluded=ids, test=test.columns if test else None)
    return {
        "leaks": [asdict(leak) | {"is_key": {*leak.columns} <= {*found.keys}} for leak in found.leaks],
        "time": None if found.time is None else {"columns": found.time.columns},
        "group": found.group and {"columns": found.group.columns, "grouped_by": grouped_by(found.group)},
    }
