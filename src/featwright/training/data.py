"""The training table in memory: its columns with their roles, and its target."""

from __future__ import annotations

import dataclasses
import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from featwright.checks.rows import LabelledRows
from featwright.errors import DataError, ParameterError, counted, listed
from featwright.expr.inputs import read_column
from featwright.expr.types import NUMERIC, type_of_dtype
from featwright.fitting.roles import Exclusion, Roles
from featwright.fitting.target import Target, TaskChoice
from featwright.fitting.training_table import FitSettings, as_column_names
from featwright.history.related import Related
from featwright.models import Problem
from featwright.models.base import weights_of
from featwright.models.metrics import is_for_regression
from featwright.naming import free_name
from featwright.parsing import Format
from featwright.sampling import stratified_sample
from featwright.tables.kinds import kind_of, named_like_an_id
from featwright.tables.labels import spells_quantities, without_missing_words
from featwright.training.options import Options
from featwright.training.sampling import TableSample
from featwright.training.weights import weighted_target

_FEWEST_ROWS = 10
_MIN_SHARE_WITH_HISTORY = 2 / 3  # of a fold's training rows: with fewer, it says little about the final model


@dataclass(frozen=True)
class Horizon:
    """How long it takes until a row's target is known."""

    length: float
    moments: np.ndarray  # each row's time, in the same units
    text: str

    def known_before(self, rows: np.ndarray, later: np.ndarray) -> np.ndarray:
        """Those of the rows whose target is known at the time of all the later ones."""
        return np.asarray(rows[self.moments[rows] + self.length <= self.moments[later].min(initial=np.inf)])

    def has_history(self, rows: np.ndarray) -> bool:
        """Whether most of the rows are late enough to know earlier targets, as the final model's rows are."""
        return bool(np.mean(self.moments[rows] >= self.moments.min() + self.length) >= _MIN_SHARE_WITH_HISTORY)


@dataclass(frozen=True)
class Data:
    """The rows that have a target, and some weight."""

    X: pl.DataFrame
    y: np.ndarray  # numbers, or class codes; with an exposure, the target per unit of it
    weights: np.ndarray | None  # all above 0; with an exposure, they include it
    target: Target
    problem: Problem
    roles: Roles
    positions: np.ndarray  # of these rows in the user's table
    rows_without_target: int
    rows_without_weight: int  # or without exposure
    rows_in_table: int  # more than those three together, where this is a sample
    digest: str
    formats: Mapping[str, Format]  # in which a file wrote the columns that were converted
    derived: Collection[str] = ()  # columns of X that only govern the folds, and that the user's table lacks
    related: Sequence[Related] = ()
    horizon: Horizon | None = None

    @property
    def columns(self) -> list[str]:
        """Those of the user's table, without the target."""
        return [name for name in self.X.columns if name not in self.derived]

    @property
    def predictors(self) -> list[str]:
        return self.roles.predictors(self.X.columns)

    def sample(self, rows: np.ndarray, most: int) -> np.ndarray:
        return stratified_sample(rows, most, self.y if self.problem.classes else None, self.problem.seed)

    def weights_of(self, rows: np.ndarray) -> np.ndarray | None:
        return weights_of(self.weights, rows)

    def labelled_rows(self) -> LabelledRows:
        return LabelledRows(self.X.to_dict(), self.y, self.problem.classes, self.weights)

    def excluding(self, columns: Collection[str], why: Exclusion) -> Data:
        return dataclasses.replace(self, roles=self.roles.excluding(columns, why))

    def with_roles(self, **roles: str | list[str] | None) -> Data:
        return dataclasses.replace(self, roles=dataclasses.replace(self.roles, **roles))  # type: ignore[arg-type]

    def with_derived(self, values: pl.Series) -> tuple[Data, str]:
        """With one more column for the folds to go by, and the name that it got."""
        name = free_name(values.name, {*self.X.columns, self.target.name}.__contains__)
        data = dataclasses.replace(self, X=self.X.hstack([values.alias(name)]), derived=(*self.derived, name))
        return data.excluding([name], Exclusion.GROUP), name

    def fit_settings(self, X: pl.DataFrame, folds: int) -> FitSettings:
        """For some of the rows. If they are all of one group, or of one moment, that rule has nothing to govern."""
        group, time = (
            list(names) if any(X.get_column(name).alias("").n_unique() > 1 for name in names) else None
            for names in (self.roles.group, self.roles.time)
        )
        return FitSettings(group, time, self.problem.task, folds, self.problem.seed, self.related)


def to_data(
    sample: TableSample, options: Options, written: pl.Series | None, test_columns: Collection[str] | None
) -> Data:
    """`written` is the target as its file spells it."""
    frame = sample.frame
    if not frame.rows:
        raise DataError("The table has a header but no rows.")
    columns = dict(frame.columns)
    raw = without_missing_words(columns.pop(options.target).cast(frame.dtypes[options.target]))
    target = _target(raw, written, options)
    if options.exposure and target.labels:
        raise ParameterError(f"exposure is for a count or an amount, but {options.target!r} holds classes.")
    given = target.encode(raw)
    y, weights = weighted_target(
        given, columns, Roles(options.target, weight=options.weight, exposure=options.exposure)
    )
    known = ~np.isnan(y)
    if known.sum() < _FEWEST_ROWS:
        raise DataError(f"Training needs {_FEWEST_ROWS} rows with a target, and there are {known.sum()}.")
    if np.ptp(y[known]) == 0:
        what, value = ("class", target.spellings[0]) if target.labels else ("value", raw.drop_nulls()[0])
        raise DataError(f"The target {options.target!r} has one {what} only ({value!r}), so there is nothing to learn.")
    X = dataclasses.replace(frame, columns=columns).to_polars().filter(pl.Series(known))
    target = target.with_positive(options.positive)
    return Data(
        X,
        y[known].astype(np.int64) if target.labels else y[known],
        weights_of(weights, known),
        target,
        Problem.of(target, int(options.seed)),
        _roles(X, options, test_columns),
        sample.positions[known],
        int(np.isnan(given).sum()),
        int((~known & ~np.isnan(given)).sum()),
        sample.rows_in_table,
        _digest(frame.columns),
        sample.formats,
    )


def check_has_predictors(data: Data) -> None:
    if not (data.predictors or data.related):
        excluded = data.roles.excluded
        reasons = ", ".join(dict.fromkeys(why.value for why in excluded.values()))
        detail = f": {listed(excluded)} can't be used ({reasons})" if excluded else ""
        raise DataError(f"There is no column to predict {data.target.name!r} from{detail}.")


def _target(raw: pl.Series, written: pl.Series | None, options: Options) -> Target:
    if type_of_dtype(raw.dtype) == "text" and options.task is None:
        numbers, unreadable = read_column(raw, "number")
        if unreadable and numbers.n_unique() > 20 * unreadable:
            example = raw.filter(numbers.is_null() & raw.is_not_null())[0]
            raise DataError(f"The target {options.target!r} holds numbers, but also text such as {example!r}.")
    task = options.task or ("regression" if spells_quantities(raw) else _task_of_metric(raw, options.metric))
    target = Target.of(raw.alias(options.target), task)
    labels, rows = target.labels, raw.count()
    if len(labels) > max(rows / 2, 2):
        raise DataError(
            f"The target {options.target!r} has {len(labels):,} classes in {counted(rows, 'row')}: too many."
        )
    if written is None or target.type != "boolean":
        return target
    return dataclasses.replace(target, spellings=[written.filter(raw == label).mode().min() for label in labels])


def _task_of_metric(raw: pl.Series, metric: str | None) -> TaskChoice | None:
    """Whoever asks for the average error of a rating takes it for a quantity."""
    return "regression" if is_for_regression(metric) and type_of_dtype(raw.dtype) in NUMERIC else None


def _roles(X: pl.DataFrame, options: Options, test_columns: Collection[str] | None) -> Roles:
    id_, group = options.id or _id_column(X, options), as_column_names(options.group or None)
    roles = Roles(
        options.target,
        id_,
        group,
        as_column_names(options.time or None),
        weight=options.weight,
        exposure=options.exposure,
    )
    absent = [name for name in roles.predictors(X.columns) if test_columns is not None and name not in test_columns]
    return (
        roles.excluding(absent, Exclusion.NOT_IN_TEST)
        .excluding([name for name in X.columns if not options.allows(name)], Exclusion.REQUESTED)
        .excluding(group, Exclusion.GROUP)
        .excluding(as_column_names(id_), Exclusion.ID)
    )


def _id_column(X: pl.DataFrame, options: Options) -> str | None:
    """A column that the user asked for is a predictor, and so is the only column."""
    asked = {*as_column_names(options.use), *as_column_names(options.time or None), *options.amounts}
    # pandas and R write their index first and without a name. A file with no header has a column_2 as well.
    hints = {} if "column_2" in X.columns else {"column_1": "index"}
    ids = [
        name
        for position, (name, column) in enumerate(X.to_dict().items())
        if X.width > 1 and name not in asked and kind_of(hints.get(name, name), column, first=not position) == "id"
    ]
    return max(ids, key=named_like_an_id, default=None)


def _digest(columns: dict[str, pl.Series]) -> str:
    """Of the values, not of a file's bytes. Polars' own hashes change between its versions."""
    digest = hashlib.sha256()
    for name, raw in columns.items():
        column = read_column(raw, type_of_dtype(raw.dtype))[0]
        digest.update(f"{name}\0".encode())
        if column.dtype.is_numeric():
            digest.update(column.cast(pl.Float64).to_numpy().tobytes())
        elif type_of_dtype(column.dtype) != "other":
            digest.update(column.cast(pl.String).fill_null("\1").str.join("\0").item().encode())
    return digest.hexdigest()
