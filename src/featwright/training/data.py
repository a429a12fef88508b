"""The user's table and options, settled into features, a target and folds."""

from __future__ import annotations

import dataclasses
import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from featwright.errors import (
    ColumnError,
    DataError,
    ParameterError,
    counted,
    listed,
    no_such_columns,
)
from featwright.expr.inputs import read_column
from featwright.expr.types import NUMERIC, type_of_dtype
from featwright.fitting.target import Target, TaskChoice
from featwright.fitting.training_table import as_column_names
from featwright.models import Problem
from featwright.models.metrics import METRICS
from featwright.tables.frames import Frame
from featwright.tables.kinds import kind_of, named_like_an_id
from featwright.tables.labels import spells_quantities, without_missing_words
from featwright.tables.reading import same_name
from featwright.training.options import Options

RESTATES, NOT_IN_TEST = "it restates the target", "not in the test table"
BARRED = (RESTATES, NOT_IN_TEST, "a suspect")  # reasons that hold even against a step that names the column

_FEWEST_ROWS = 10


@dataclass(frozen=True)
class Data:
    X: pl.DataFrame
    y: np.ndarray
    target: Target
    problem: Problem
    id: str | None
    unused: dict[str, str]  # columns that are no features, and why
    positions: np.ndarray  # of its rows in the user's table
    rows_without_target: int
    digest: str
    rows_in_table: int  # more than it has, with or without a target, where it is a sample

    def used_columns(self) -> dict[str, pl.Series]:
        return {column.name: column for column in self.X.get_columns() if column.name not in self.unused}

    def target_series(self, rows: np.ndarray) -> pl.Series:
        """With the user's own labels, which the features' names and sentences then use."""
        return self.target.decode(self.y[rows])


def resolve_names(options: Options, columns: Collection[str]) -> Options:
    """`survived` finds `Survived`, and `a,b` is two names unless it is one."""

    def one(name: str, option: str) -> str:
        if (found := same_name(name, columns)) is None:
            raise ColumnError(f"{option}: {no_such_columns([name], columns)}")
        return found

    def several(option: str) -> list[str] | None:
        given = getattr(options, option)
        names = [part for name in as_column_names(given) for part in ([name] if name in columns else name.split(","))]
        return None if given is None else [one(name, option) for name in names]

    lists: dict[str, Any] = {option: several(option) for option in ("use", "drop", "group", "time")}
    options = dataclasses.replace(
        options, target=one(options.target, "target"), id=options.id and one(options.id, "id"), **lists
    )
    if options.target in options.keys:
        raise ParameterError(f"{options.target!r} is the target, so it can't be the id, the group or the time.")
    return options


def settle(frame: Frame, options: Options, written: pl.Series | None, test_columns: Collection[str] | None) -> Data:
    """`written` is the target as its file spells it."""
    if not frame.rows:
        raise DataError("The table has a header but no rows.")
    columns = dict(frame.columns)
    raw = without_missing_words(columns.pop(options.target).cast(frame.dtypes[options.target]))
    target = _target(raw, written, options)
    y = target.encode(raw)
    known = ~np.isnan(y)
    if known.sum() < _FEWEST_ROWS:
        raise DataError(f"Training needs {_FEWEST_ROWS} rows with a target, and there are {known.sum()}.")
    if np.ptp(y[known]) == 0:
        what, value = ("class", target.spellings[0]) if target.labels else ("value", raw.drop_nulls()[0])
        raise DataError(f"The target {options.target!r} has one {what} only ({value!r}), so there is nothing to learn.")
    X = dataclasses.replace(frame, columns=columns).to_polars().filter(pl.Series(known))
    id_ = options.id or _id_column(X, options)
    unused = {name: why for name in columns if (why := _why_unused(name, id_, options, test_columns))}
    if len(unused) == len(columns):
        raise DataError(f"There is no column to predict {options.target!r} from" + (
            f": {listed(unused)} can't be used ({', '.join(dict.fromkeys(unused.values()))})." if unused else "."
        ))  # fmt: skip
    target = target.with_positive(options.positive)
    problem = Problem.of(target, int(options.seed))
    y = y[known].astype(np.int64) if target.labels else y[known]
    return Data(
        X, y, target, problem, id_, unused, np.flatnonzero(known), int((~known).sum()), _digest(frame), frame.rows
    )


def _target(raw: pl.Series, written: pl.Series | None, options: Options) -> Target:
    if type_of_dtype(raw.dtype) == "text" and options.task is None:
        numbers, lost = read_column(raw, "number")
        if lost and numbers.n_unique() > 20 * lost:
            example = raw.filter(numbers.is_null() & raw.is_not_null())[0]
            raise DataError(f"The target {options.target!r} holds numbers, but also text such as {example!r}.")
    task = options.task or ("regression" if spells_quantities(raw) else _task_of_metric(raw, options.metric))
    target = Target.of(raw.alias(options.target), task)
    labels, rows = target.labels, raw.count()
    if len(labels) > max(rows / 2, 2):
        raise DataError(
            f"The target {options.target!r} has {len(labels):,} classes in {counted(rows, 'row')}: too many."
        )
    spellings = labels
    if written is not None and target.column.type == "boolean":
        spellings = [written.filter(raw == label).mode().min() for label in labels]
    return dataclasses.replace(target, spellings=spellings)


def _task_of_metric(raw: pl.Series, metric: str | None) -> TaskChoice | None:
    """Whoever asks for the average error of a rating takes it for a quantity."""
    for_quantities = metric in METRICS and not METRICS[metric].for_classes
    return "regression" if for_quantities and type_of_dtype(raw.dtype) in NUMERIC else None


def _id_column(X: pl.DataFrame, options: Options) -> str | None:
    """A column that the user asked for is a feature, and so is the only column."""
    asked = {*as_column_names(options.use), *as_column_names(options.time)}
    # pandas and R write their index first and without a name. A file with no header has a column_2 as well.
    hints = {} if "column_2" in X.columns else {"column_1": "index"}
    ids = [
        name
        for position, (name, column) in enumerate(X.to_dict().items())
        if X.width > 1 and name not in asked and kind_of(hints.get(name, name), column, first=not position) == "id"
    ]
    return max(ids, key=named_like_an_id, default=None)


def _why_unused(name: str, id_: str | None, options: Options, test_columns: Collection[str] | None) -> str | None:
    if name == id_:
        return "the id"
    if name in as_column_names(options.group):
        return "the group"
    if not options.allows(name):
        return "as asked"
    return NOT_IN_TEST if test_columns is not None and name not in test_columns else None


def _digest(frame: Frame) -> str:
    """Of the values, not of a file's bytes. Polars' own hashes change between its versions."""
    digest = hashlib.sha256()
    for name, raw in frame.columns.items():
        column = read_column(raw, type_of_dtype(raw.dtype))[0]
        digest.update(f"{name}\0".encode())
        if column.dtype.is_numeric():
            digest.update(column.cast(pl.Float64).to_numpy().tobytes())
        elif type_of_dtype(column.dtype) != "other":
            digest.update(column.cast(pl.String).fill_null("\1").str.join("\0").item().encode())
    return digest.hexdigest()
