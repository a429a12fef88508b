"""A table compared with its test table, or with a recipe's output."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from featwright.checks.drift import Drift, profile_columns
from featwright.exploration.input_table import InputTable
from featwright.exploration.parsed_columns import ParsedColumn
from featwright.expr import Feature
from featwright.expr.inputs import read_column
from featwright.expr.types import type_of_dtype
from featwright.fitting.transformer import Transformer
from featwright.report.counting import ChartData
from featwright.report.counting.chart_data import bars, distribution
from featwright.report.counting.grouping import RowGroups, single_group
from featwright.report.counting.variables import Variable, typed_values
from featwright.sampling import sample_rows

_ROWS_PROFILED = 50_000
_MOST_DRIFT_CHARTS = 12
_MOST_COLUMNS_CHANGED = 100
_MOST_RESULTS = 6  # of one column
_MOST_MEMBERS = 25  # of one family


def against_test(parsed: Mapping[Variable, ParsedColumn], test: InputTable) -> dict[str, Any]:
    """How far each column has drifted, most first, with a chart for the first of them."""
    shared = {x.name: x for x in parsed if x.name in test.columns and x.kind != "other"}
    new = {name: parsed[x].values(test.columns[name]) for name, x in shared.items()}
    rows = len(next(iter(parsed)).values) if parsed else 0
    sample = sample_rows(rows, _ROWS_PROFILED)
    old = {name: _comparable(x, x.values.gather(sample)) for name, x in shared.items()}
    drift = Drift(profile_columns(old))
    columns = drift.add({name: _comparable(x, new[name]) for name, x in shared.items()}).columns()
    for column in columns:
        x = shared[column["column"]]
        values, raw = new[x.name], test.columns[x.name]
        column["unreadable"] = read_column(raw, type_of_dtype(parsed[x].raw.dtype))[1]
        # A sample would miss rare categories, so new ones are counted against all rows.
        text = x.kind == "category" and x.values.dtype == pl.String
        column["unseen"] = int((~values.drop_nulls().is_in(x.value_counts["value"].implode())).sum()) if text else None
        column["missing_in_training"], column["missing"] = x.missing / rows, values.null_count() / test.rows
    columns = [column for column in columns if shared[column["column"]].kind != "id"]
    columns.sort(key=lambda column: (-column["shifted"], -round(column["psi"], 9)))
    for column in columns[:_MOST_DRIFT_CHARTS]:
        x = shared[column["column"]]
        if x.kind not in ("text", "constant"):
            column["chart"] = _train_and_test(x, new[x.name])
    return {"rows": test.rows, "absent": [x.name for x in parsed if x.name not in test.columns], "columns": columns}


def _comparable(x: Variable, values: pl.Series) -> pl.Series:
    """Dates as seconds and free text as its length, so that drift can be measured."""
    if x.is_date:
        return values.dt.epoch("s").cast(pl.Float64)
    return values.str.len_chars() if x.kind == "text" else values


def _train_and_test(x: Variable, test: pl.Series) -> ChartData:
    """Each side's rows in the same bins or categories."""
    values = pl.concat([part.to_frame("value") for part in (x.values, test)], how="vertical_relaxed").to_series()
    side = (np.arange(len(values)) >= len(x.values)).astype(np.uint8)
    groups = Variable(x.name, values, x.kind).grouped(8, 12)
    return bars(groups, RowGroups("", side, ["train", "test"], ["train", "test"])) | {"type": "shares"}


def before_and_after(
    recipe: Transformer, table: Mapping[str, pl.Series], target: str | None, variables: Mapping[str, Variable]
) -> dict[str, Any]:
    """Each column's distribution, and those of the features made from it. An unfitted recipe is fitted on a copy."""
    if recipe.__sklearn_is_fitted__():
        made_columns = recipe.transform(table)
    else:
        recipe = copy.deepcopy(recipe)
        made_columns = recipe.fit_transform(table, target)
    features = made_columns.to_dict()
    made: dict[str, dict[str, list[dict[str, Any]]]] = {}
    for output, row in zip(recipe.plan_.outputs, recipe.describe().iter_rows(named=True), strict=True):
        sources = [name for name in row["sources"] if name in variables and variables[name].kind != "other"]
        if isinstance(output, Feature) and sources:
            source = max(sources, key=lambda name: (output.name.startswith(name), len(name)))
            made.setdefault(source, {}).setdefault(output.family or output.name, []).append(row)
    columns = [
        {
            "name": source,
            "missing": variables[source].missing,
            "before": distribution(variables[source]),
            "results": len(results),
            "after": [_result(name, rows, features) for name, rows in list(results.items())[:_MOST_RESULTS]],
        }
        for source, results in list(made.items())[:_MOST_COLUMNS_CHANGED]
    ]
    return {"features": len(features), "changed": len(made), "columns": columns, "dropped": recipe.dropped().to_dicts()}


def _result(name: str, members: Sequence[Mapping[str, Any]], features: Mapping[str, pl.Series]) -> dict[str, Any]:
    first = members[0]
    x = Variable(first["feature"], typed_values(features[first["feature"]]))
    found = {"name": x.name, "sentence": first["sentence"], "formula": first["formula"], "missing": x.missing}
    names = [member["feature"] for member in members[:_MOST_MEMBERS]]
    columns = [features[name] for name in names]
    if len(members) > 1 and all(c.dtype.is_numeric() and c.cast(pl.Float64).is_in([0.0, 1.0]).all() for c in columns):
        ones = bars(single_group(0)) | {"column": name, "labels": names, "counts": [[[int(c.sum()) for c in columns]]]}
        return found | {"name": f"{name}: {len(members)} dummies", "chart": ones}
    return found | {"chart": distribution(x)}
