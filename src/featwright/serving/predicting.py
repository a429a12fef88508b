"""The methods of a run that take new rows: predictions of each kind, drift, and SQL."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any, Self, Unpack

import numpy as np
import polars as pl

from featwright.checks.drift import Drift
from featwright.engines.large import is_spark
from featwright.engines.sql import Script, StoredTypes, export
from featwright.errors import ColumnError, FileError, ParameterError, listed
from featwright.fitting.training_table import ColumnNames, FitSettings, as_column_names
from featwright.history.sql import sql_attacher
from featwright.history.tables import check_table_names
from featwright.models.intervals import Intervals, check_level
from featwright.plan import Plan
from featwright.plan.history import event_inputs
from featwright.recipe import Recipe
from featwright.serving.batches import INTERVAL_ENDS, Predictor, WantedColumns, interval_names
from featwright.serving.folder import INTERVALS
from featwright.serving.inputs import RunInputs
from featwright.serving.parts import RunParts
from featwright.serving.related import AttachedColumns
from featwright.serving.scorecard import is_scorecard
from featwright.serving.sql import prediction_expressions
from featwright.tables.frames import Frame
from featwright.tables.options import Keywords


class PredictingRun(RunParts):
    """The part of `Run` that needs no scores and no report."""

    @property
    def labels(self) -> list[Any]:
        """The classes in sorted order, or an empty list for regression."""
        return self.target.labels

    @property
    def related_tables(self) -> list[str]:
        """The names of the related tables that predicting needs."""
        return list(event_inputs(self._attached.leaves))

    def with_related(self, related: Mapping[str, Any]) -> Self:
        """Return a copy that uses these related tables in all later calls, and indexes them only once.

        Parameters
        ----------
        related : dict
            Tables or paths, by the names that they had in training.
        """
        check_table_names(related, self._attached.tables.tables)
        recipes = {kind: recipe.with_related(_own(recipe, related) or {}) for kind, recipe in self.recipes.items()}
        return dataclasses.replace(self, recipes=recipes)

    def predict(self, table: Any, *, related: Mapping[str, Any] | None = None) -> Any:
        """Predict each row's class, or its value for regression.

        Parameters
        ----------
        table : frame, array or path
            Raw rows with the columns that the model uses. Other columns are ignored.
        related : dict, optional
            Related tables or their paths, by name, in place of those of training. A loaded run has none of its own.

        Returns
        -------
        A series of the table's library, with its pandas index; an array for an array; and a frame with one column
        for a LazyFrame or a Spark DataFrame.

        Examples
        --------
        >>> table = {"age": [20, 25, 30, 50, 55, 60] * 10, "bought": ["no", "no", "no", "yes", "yes", "yes"] * 10}
        >>> run = fw.train(table, "bought", use="age", models="linear", discover=False, effort="quick")
        >>> run.predict(pl.DataFrame({"age": [22, 58]})).to_list()
        ['no', 'yes']
        """
        y_pred, frame = self._predict(table, WantedColumns(labels=self.labels), related)
        if frame is None:
            return y_pred
        result = _like(frame, y_pred)
        return result[:, 0] if frame.library == "numpy" else result[self.target.name]

    def predict_proba(self, table: Any, *, related: Mapping[str, Any] | None = None) -> Any:
        """Predict each class's probability for each row.

        Parameters
        ----------
        table : frame, array or path
            Raw rows with the columns that the model uses.
        related : dict, optional
            Related tables or their paths, by name, in place of those of training. A loaded run has none of its own.

        Returns
        -------
        An array with a column for each of `labels`, or a frame of such columns for a LazyFrame or a Spark DataFrame.

        Examples
        --------
        >>> table = {"age": [20, 25, 30, 50, 55, 60] * 10, "bought": ["no", "no", "no", "yes", "yes", "yes"] * 10}
        >>> run = fw.train(table, "bought", use="age", models="linear", discover=False, effort="quick")
        >>> run.labels, run.predict_proba({"age": [22, 58]}).round().tolist()
        (['no', 'yes'], [[1.0, 0.0], [0.0, 1.0]])
        """
        y_pred, frame = self._predict(table, WantedColumns(proba=True), related)
        return y_pred if frame is None else y_pred.to_numpy(order="c", writable=True)

    def predict_interval(self, table: Any, level: float = 0.9, *, related: Mapping[str, Any] | None = None) -> Any:
        """Compute a prediction interval for each row, for regression.

        The intervals are conformal: they are calibrated on the test errors, and are wider where the model is less
        accurate.

        Parameters
        ----------
        table : frame, array or path
            Raw rows with the columns that the model uses.
        level : float, default 0.9
            The coverage, between 0 and 1.
        related : dict, optional
            Related tables or their paths, by name, in place of those of training. A loaded run has none of its own.

        Returns
        -------
        A table of the same kind, with the columns `low` and `high`.

        Examples
        --------
        >>> table = {"size": [1, 2, 3, 4, 5] * 12, "price": [10 * (i % 5) + i % 7 for i in range(60)]}
        >>> run = fw.train(table, "price", models="linear", discover=False, effort="quick")
        >>> low, high = run.predict_interval({"size": [3]}, level=0.9).row(0)
        >>> 18 < low < 23 < high < 28
        True
        """
        request = WantedColumns(level=check_level(level), interval_columns=INTERVAL_ENDS)
        ends, frame = self._predict(table, request, related)
        return ends if frame is None else _like(frame, ends)

    def predict_row(
        self,
        row: Mapping[str, Any],
        *,
        proba: bool = False,
        interval: float | None = None,
        related: Mapping[str, Any] | None = None,
    ) -> Any:
        """Predict one row without building a frame, for use in a service.

        Parameters
        ----------
        row : dict
            Raw values by column name. None is a missing value, and an absent key is an error.
        proba : bool, default False
            Return a dict of each label's probability instead of the label.
        interval : float, optional
            A level, such as 0.9. Return a dict of `prediction`, `low` and `high` instead of the number.
        related : dict, optional
            Related tables by name, such as this row's own events as a list of dicts. They are read at each call, so
            give a large one to `with_related` instead.

        Examples
        --------
        >>> table = {"age": [20, 25, 30, 50, 55, 60] * 10, "bought": ["no", "no", "no", "yes", "yes", "yes"] * 10}
        >>> run = fw.train(table, "bought", use="age", models="linear", discover=False, effort="quick")
        >>> run.predict_row({"age": 22}), run.predict_row({"age": 22}, proba=True)["no"] > 0.9
        ('no', True)
        """
        if related is not None:
            check_table_names(related, self._attached.tables.tables)
        features = {
            kind: np.array([list(recipe.transform_row(row, related=_own(recipe, related)).values()) or [0]], np.float64)
            for kind, recipe in self.recipes.items()
        }
        for end in () if related else self._attached.ends:  # one key's events don't show where the table ends
            end.check_row(row)
        y_pred = self.ensemble.predict(features)
        if proba:
            self.target.need_classes()
            return dict(zip(self.labels, y_pred[0].tolist(), strict=True))
        if interval is not None:
            ends = self._intervals.predict(features, y_pred, check_level(interval), self.ensemble.floor)[0].tolist()
            return {"prediction": float(y_pred[0])} | dict(zip(INTERVAL_ENDS, ends, strict=True))
        return self.labels[self.ensemble.decision.of(y_pred)[0]] if self.labels else float(y_pred[0])

    def predictions(
        self,
        table: Any,
        *,
        proba: bool = False,
        interval: float | None = None,
        reasons: int = 0,
        keep: ColumnNames = None,
        related: Mapping[str, Any] | None = None,
        **reading: Unpack[Keywords],
    ) -> Any:
        """Make a table of predictions, as `featwright predict` writes it: the id column, then the target.

        A run with no id and with history features starts with their keys and cutoff time instead. A scorecard adds
        each row's score, as `<target>_points`.

        Parameters
        ----------
        table : frame, array or path
            Raw rows with the columns that the model uses.
        proba : bool, default False
            Add each class's probability, as `<target>_<label>`.
        interval : float, optional
            A level, such as 0.9. Add the ends of `predict_interval`, as `<target>_low` and `<target>_high`.
        reasons : int, default 0
            Add this many columns, `reason_1`, `reason_2` and so on, that name the input columns that moved each
            prediction most, such as `age = 58 (+0.4)`. The number is the change in the predicted value; with two
            classes, in the probability of the positive class; and with more, in that of the predicted class.
        keep : str or list of str, optional
            Input columns to copy to the result, after the id.
        related : dict, optional
            Related tables or their paths, by name, in place of those of training. A loaded run has none of its own.
        **reading
            For a path, the keywords of `read`, such as `separator` or `sheet`.

        Returns
        -------
        A Polars DataFrame, or a LazyFrame or a Spark DataFrame for one.

        Examples
        --------
        >>> table = {"age": [20, 25, 30, 50, 55, 60] * 10, "bought": ["no", "no", "no", "yes", "yes", "yes"] * 10}
        >>> run = fw.train(table, "bought", use="age", models="linear", discover=False, effort="quick")
        >>> run.predictions({"age": [22, 58]}, proba=True, reasons=1, keep="age").columns
        ['age', 'bought', 'bought_no', 'bought_yes', 'reason_1']
        """
        if not isinstance(reasons, int) or reasons < 0:
            raise ParameterError(f"reasons must be a whole number of 0 or more, not {reasons!r}.")
        request = WantedColumns(self.target.spellings, proba, reasons, points=is_scorecard(self))
        if interval is not None:
            request = request._replace(level=check_level(interval), interval_columns=interval_names(self.target))
        return self._predict(table, request, related, as_column_names(keep), reading)[0]

    def drift(self, table: Any, *, related: Mapping[str, Any] | None = None, **reading: Unpack[Keywords]) -> Drift:
        """Compare new rows with the training rows, column by column.

        Parameters
        ----------
        table : frame, array or path
            Raw rows with the columns that the model uses. Of a Spark DataFrame, a sample is taken.
        related : dict, optional
            Related tables or their paths, by name, in place of those of training. A loaded run has none of its own.
        **reading
            For a path, the keywords of `read`.

        Returns
        -------
        Drift
            `columns()` gives each column's population stability index, and `notice()` a one-line summary, which also
            names related tables whose events end too early.

        Examples
        --------
        >>> table = {"age": [20, 25, 30, 50, 55, 60] * 10, "bought": ["no", "no", "no", "yes", "yes", "yes"] * 10}
        >>> run = fw.train(table, "bought", use="age", models="linear", discover=False, effort="quick")
        >>> run.drift({"age": [90] * 50}).notice()
        "The new rows have 1 column shifted since training ('age')."
        """
        inputs = self._inputs.using(related)
        drift = Drift(self.profiles, self._plans, inputs.attached.ends)
        for columns in inputs.survey(inputs.open(table, reading=reading)):
            drift.add(columns)
        return drift

    def to_sql(
        self,
        table: str | Sequence[str],
        dialect: str = "duckdb",
        *,
        proba: bool = False,
        interval: float | None = None,
        keep: str | Sequence[str] | None = None,
        types: StoredTypes | None = None,
        columns: Mapping[str, str] | None = None,
        ordered: bool = True,
        tables_over: int | None = None,
        table_prefix: str = "featwright",
        related: Mapping[str, str | Sequence[str]] | None = None,
    ) -> Script:
        """Write one SELECT over the raw table that gives the same result as `predictions`.

        Training with `portable=True` keeps to models that SQL can run.

        Parameters
        ----------
        table : str or list of str
            The raw table or view: "sales", "shop.sales", or a list of the parts of its name.
        dialect : {"duckdb", "postgres", "spark"}, default "duckdb"
            The database that will run the query.
        proba : bool, default False
            Add each class's probability.
        interval : float, optional
            A level, such as 0.9. Add the ends of `predict_interval`.
        keep : str or list of str, optional
            Columns to copy to the result. By default those that `predictions` starts with.
        types : "training" or dict, optional
            The columns' types in the database, which allows a shorter query. By default the query detects them.
        columns : dict, optional
            The table's name for a column, by its name in training.
        ordered : bool, default True
            Keep the table's row order.
        tables_over : int, optional
            Lookups with more rows than this go in tables of their own.
        table_prefix : str, default "featwright"
            How the names of those tables start.
        related : dict, optional
            The database's name for a related table, by its name in training. By default they are the same.

        Examples
        --------
        >>> table = {"age": [20, 25, 30, 50, 55, 60] * 10, "bought": ["no", "no", "no", "yes", "yes", "yes"] * 10}
        >>> run = fw.train(table, "bought", use="age", models="linear", discover=False, effort="quick")
        >>> '"customers"' in run.to_sql("customers", "postgres", proba=True)
        True
        """
        check_table_names(names := {} if related is None else related, self._attached.tables.tables)
        return export(
            prediction_expressions(self, proba, None if interval is None else (self._intervals, check_level(interval))),
            self._plans,
            table,
            dialect,
            keep=self._inputs.identifying if keep is None else keep,
            types=types,
            columns=columns,
            ordered=ordered,
            tables_over=tables_over,
            table_prefix=table_prefix,
            attach=sql_attacher(names, types_as_in_training=types == "training"),
        )

    def reading(self, keep: ColumnNames = None) -> dict[str, Any]:
        """Return the keywords that make `fw.read` parse a new file as the training file was parsed.

        Parameters
        ----------
        keep : str or list of str, optional
            Other columns to read as they are written.
        """
        return self._inputs.reading(as_column_names(keep))

    @property
    def _intervals(self) -> Intervals:
        if self.labels:
            raise ParameterError(f"{self.target.name!r} has classes, so there are probabilities and no intervals.")
        if self.intervals is None:
            raise FileError(f"This run has no {INTERVALS}, which Featwright 0.1 didn't write. Train it again.")
        return self.intervals

    @property
    def _plans(self) -> list[Plan]:
        return [recipe.plan_ for recipe in self.recipes.values()]

    @functools.cached_property
    def _inputs(self) -> RunInputs:
        return RunInputs(self.recipes, self.id)

    @property
    def _attached(self) -> AttachedColumns:
        return self._inputs.attached

    def _predictor(self, request: WantedColumns) -> Predictor:
        if request.proba:
            self.target.need_classes()
        intervals = self._intervals if request.level else None
        recipes = {kind: Recipe.fitted([], FitSettings(), recipe.plan_) for kind, recipe in self.recipes.items()}
        return Predictor(recipes, self._attached.names, self.ensemble, self.target, self.profiles, request, intervals)

    def _predict(
        self,
        table: Any,
        request: WantedColumns,
        related: Mapping[str, Any] | None,
        keep: Sequence[str] | None = None,
        reading: Mapping[str, Any] = {},
    ) -> tuple[Any, Frame | None]:
        """The predictions, and the table if it is in memory. With `keep`, input columns come first."""
        predictor, inputs = self._predictor(request), self._inputs.using(related)
        if taken := [name for name in keep or () if name in predictor.schema]:
            raise ColumnError(f"{listed(taken)} can't be kept, as the predictions have a column of that name.")
        rows, on_spark = inputs.open(table, keep or (), reading), is_spark(table)
        kept = [] if keep is None else inputs.kept(rows.columns if isinstance(rows, Frame) else rows.schema, keep)
        if not on_spark:  # nobody sees an executor's warning
            predictor = dataclasses.replace(predictor, ends=inputs.attached.ends)
        if isinstance(rows, Frame):
            y_pred = predictor.predict(pl.DataFrame(inputs.columns(rows)))
            return pl.DataFrame({name: rows.columns[name] for name in kept} | y_pred.to_dict()), rows
        job = functools.partial(predictor.batches, watch_drift=not on_spark)
        return inputs.map_batches(rows, job, predictor.schema, kept), None

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_inputs"}


def _like(frame: Frame, columns: pl.DataFrame) -> Any:
    """The columns as a table of the frame's library, with its pandas index."""
    return frame.assemble(frame.library, {x.name: frame.column_for(frame.library, x.name, x) for x in columns})


def _own(recipe: Recipe, related: Mapping[str, Any] | None) -> dict[str, Any] | None:
    """Those of the tables that this recipe knows."""
    return {name: related[name] for name in related if name in recipe._related_tables.tables} if related else None
