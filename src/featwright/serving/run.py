"""A trained run, and `load`."""

from __future__ import annotations

import dataclasses
import functools
import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

from featwright.checks.drift import Drift
from featwright.engines.large import LargeTable, as_large, is_spark
from featwright.engines.sql import Script, StoredTypes, export
from featwright.errors import ColumnError, FileError, ParameterError, listed, nearest
from featwright.fitting.training_table import ColumnNames, FitSettings, as_column_names
from featwright.fitting.transformer import check_columns
from featwright.history.sql import sql_attacher
from featwright.history.tables import check_table_names
from featwright.models.intervals import Intervals, check_level
from featwright.plan import Plan
from featwright.plan.history import event_inputs
from featwright.recipe import Recipe
from featwright.report.run_record import RunRecord
from featwright.report.summary import run_summary
from featwright.serving.folder import INTERVALS, MANIFEST, METRICS
from featwright.serving.parts import RunParts
from featwright.serving.predictor import INTERVAL_ENDS, Predictor, WantedColumns, interval_names
from featwright.serving.related import AttachedColumns
from featwright.serving.scorecard import scorecard_table
from featwright.serving.sql import prediction_expressions
from featwright.serving.storage import read_recipes, read_run, save_run
from featwright.tables.display import Readable
from featwright.tables.frames import Frame, to_frame, with_index
from featwright.tables.options import Keywords, Known
from featwright.tables.reading import for_new_rows, read
from featwright.tables.sources import is_path
from featwright.tables.writing import PathLike
from featwright.threads import check_not_forked


class Run(RunParts):
    """A trained model with its features and scores, as `train` returns it and `load` opens it.

    Its methods take raw rows: a Polars or pandas frame, a dict of columns, an array, or the path of a file. A Polars
    LazyFrame or a Spark DataFrame is predicted in batches, and gives a frame of the same kind.

    Attributes
    ----------
    id : str or None
        The column that names each prediction.
    report : RunReport or None
        The report, with its tables and `save("report.html")`.
    out_of_fold : polars.DataFrame or None
        Each model's out-of-fold predictions for the training rows, by row position.
    test_predictions : polars.DataFrame or None
        The predictions for the `test` table of `train`. A loaded run has them in `predictions.csv` only.

    Examples
    --------
    >>> table = {"age": [20, 25, 30, 50, 55, 60] * 10, "bought": ["no", "no", "no", "yes", "yes", "yes"] * 10}
    >>> run = fw.train(table, "bought", use="age", models="linear", discover=False, effort="quick")
    >>> run.predict_row({"age": 58})
    'yes'
    """

    @property
    def recipe(self) -> Recipe:
        """The fitted features of the top-weighted model. `recipes` also has those of a blend's other models."""
        return next(iter(self.recipes.values()))

    @property
    def task(self) -> str:
        """One of "binary", "multiclass" and "regression"."""
        return self.target.task

    @property
    def labels(self) -> list[Any]:
        """The classes in sorted order, or an empty list for regression."""
        return self.target.labels

    @property
    def score(self) -> dict[str, float]:
        """The test score by metric, from rows that took no part in choosing features or models."""
        return dict(self._record.scores.score)

    @property
    def metrics(self) -> dict[str, Any]:
        """The content of `metrics.json`: scores, intervals, the leaderboard, suspected leaks and versions."""
        return self._record.to_data()

    @property
    def leaderboard(self) -> pl.DataFrame:
        """The models that were compared, best first. `metrics["leaderboard"]` has their other scores too."""
        rows, metric = self._record.models.leaderboard, self._record.problem.metric
        schema: dict[str, Any] = {"model": pl.String, metric: pl.Float64, "training": pl.Float64}
        schema |= {"folds": pl.List(pl.Float64), "chosen": pl.Boolean, "note": pl.String, "settings": pl.String}
        return Readable([vars(row) | {metric: row.score, "settings": json.dumps(row.settings)} for row in rows], schema)

    @property
    def scorecard(self) -> pl.DataFrame:
        """The bins of a run with `models="scorecard"`: column, bin, rows, event_rate, woe, iv and points.

        A row's score is the sum of its bins' points. 600 points mean odds of 50 to 1 against the positive class, and
        each 20 more double those odds. The run's folder has the table as `scorecard.csv`.
        """
        if (table := scorecard_table(self)) is None:
            raise ParameterError("This run's model is no scorecard. Train with scorecard as the only one of models.")
        return Readable(table)

    @property
    def related_tables(self) -> list[str]:
        """The names of the related tables that predicting needs."""
        return list(event_inputs(self._attached.leaves))

    def with_related(self, related: Mapping[str, Any]) -> Run:
        """A copy that holds these related tables, so that each is read and sorted once for all later calls.

        Parameters
        ----------
        related : dict
            Tables or paths, by the names that they had in training.
        """
        check_table_names(related, self._attached.tables.tables)
        recipes = {kind: recipe.with_related(_own(recipe, related) or {}) for kind, recipe in self.recipes.items()}
        return dataclasses.replace(self, recipes=recipes)

    def predict(self, table: Any, *, related: Mapping[str, Any] | None = None) -> Any:
        """Predict the class or the number of each row.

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
        predictor, attached = self._predictor(WantedColumns(labels=self.labels)), self._attached.using(related)
        if large := self._as_large(table):
            return self._in_batches(predictor, attached, large, table)
        frame = self._open(table)
        name, library, y_pred = self.target.name, frame.library, self._at_once(predictor, attached, frame).to_series()
        result = frame.assemble(library, {name: frame.column_for(library, name, y_pred)})
        return result[:, 0] if library == "numpy" else result[name]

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
        predictor, attached = self._predictor(WantedColumns(proba=True)), self._attached.using(related)
        if large := self._as_large(table):
            return self._in_batches(predictor, attached, large, table)
        return self._at_once(predictor, attached, self._open(table)).to_numpy(order="c", writable=True)

    def predict_interval(self, table: Any, level: float = 0.9, *, related: Mapping[str, Any] | None = None) -> Any:
        """Predict a range for each row's number, which holds the true one for the share `level` of the rows.

        The ranges are conformal: they come from the errors behind the test score, and are wider where those are larger.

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
        predictor = self._predictor(WantedColumns(level=check_level(level), interval_columns=INTERVAL_ENDS))
        attached = self._attached.using(related)
        if large := self._as_large(table):
            return self._in_batches(predictor, attached, large, table)
        frame = self._open(table)
        ends = self._at_once(predictor, attached, frame).to_dict()
        return frame.assemble(
            frame.library, {name: frame.column_for(frame.library, name, x) for name, x in ends.items()}
        )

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

        Parameters
        ----------
        table : frame, array or path
            Raw rows with the columns that the model uses.
        proba : bool, default False
            Add each class's probability, as `<target>_<label>`.
        interval : float, optional
            A level, such as 0.9. Add the ends of `predict_interval`, as `<target>_low` and `<target>_high`.
        reasons : int, default 0
            Add so many columns, `reason_1` and on, with the input columns that moved each prediction most, such as
            `age = 58 (+0.4)`. The number is the change in the predicted value; with two classes, in the probability
            of the positive class; and with more, in that of the predicted class.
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
        request = WantedColumns(self.target.spellings, proba, reasons)
        if interval is not None:
            request = request._replace(level=check_level(interval), interval_columns=interval_names(self.target))
        predictor, keep = self._predictor(request), as_column_names(keep)
        if taken := [name for name in keep if name in predictor.schema]:
            raise ColumnError(f"{listed(taken)} can't be kept, as the predictions have a column of that name.")
        attached = self._attached.using(related)
        if large := self._as_large(table, keep):
            return self._in_batches(predictor, attached, large, table, self._kept(large.schema, keep))
        frame = self._open(table, reading, keep)
        kept = {name: frame.columns[name] for name in self._kept(frame.columns, keep)}
        return pl.DataFrame(kept | self._at_once(predictor, attached, frame).to_dict())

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
            Its `columns()` has each column's population stability index, and its `notice()` sums them up in a line.
            That also tells of related tables whose events end too early.

        Examples
        --------
        >>> table = {"age": [20, 25, 30, 50, 55, 60] * 10, "bought": ["no", "no", "no", "yes", "yes", "yes"] * 10}
        >>> run = fw.train(table, "bought", use="age", models="linear", discover=False, effort="quick")
        >>> run.drift({"age": [90] * 50}).notice()
        "The new rows have 1 column shifted since training ('age')."
        """
        attached, large = self._attached.using(related), self._as_large(table)
        drift = Drift(self.profiles, self._plans, attached.ends)
        if large is None:
            return drift.add(self._inputs(attached, self._open(table, reading)))
        for columns in self._with_attached(attached, large).survey(self._input_names):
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
            Columns to copy to the result. By default the run's id column.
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
            keep=as_column_names(self.id) if keep is None else keep,
            types=types,
            columns=columns,
            ordered=ordered,
            tables_over=tables_over,
            table_prefix=table_prefix,
            attach=sql_attacher(names, types_as_in_training=types == "training"),
        )

    def summary(self) -> str:
        """Describe the data, the features, the model and its score in plain words. Printing a run shows this."""
        return run_summary(self._record)

    def save(self, path: PathLike) -> None:
        """Write the run to a folder of plain data files, with no pickle.

        A run that is already there is replaced atomically. Its files' permissions are kept, and so are all other
        files in the folder.

        Parameters
        ----------
        path : str or path
            The folder, which is created if need be.

        Examples
        --------
        >>> table = {"age": [20, 25, 30, 50, 55, 60] * 10, "bought": ["no", "no", "no", "yes", "yes", "yes"] * 10}
        >>> run = fw.train(table, "bought", use="age", models="linear", discover=False, effort="quick")
        >>> run.save("run")
        >>> fw.load("run").score == run.score
        True
        """
        save_run(self, path)

    @classmethod
    def load(cls, path: PathLike) -> Run:
        """Open a saved run. Unlike `featwright.load`, it takes no recipe's file.

        Parameters
        ----------
        path : str or path
            The run's folder.
        """
        check_not_forked()
        return cls(**vars(read_run(path)))

    def reading(self, keep: ColumnNames = None) -> dict[str, Any]:
        """The keywords with which `read` takes a file for this run: training's types, and the id as it is written.

        Parameters
        ----------
        keep : str or list of str, optional
            Other columns to read as they are written.
        """
        return for_new_rows(self._needed, self.id, as_column_names(keep))

    def __repr__(self) -> str:
        return self.summary() if self.record else f"A run that predicts {self.target.name!r}."

    def _repr_html_(self) -> str | None:
        return self.report._repr_html_() if self.report else None

    @property
    def _record(self) -> RunRecord:
        if self.record is None:
            raise FileError(f"This run has no scores, as its {METRICS} was missing or damaged when it was loaded.")
        return self.record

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

    @property
    def _needed(self) -> dict[str, Known]:
        return {name: type_ for recipe in self.recipes.values() for name, type_ in recipe.file_types().items()}

    @functools.cached_property
    def _attached(self) -> AttachedColumns:
        return AttachedColumns(self.recipes)

    @property
    def _input_names(self) -> list[str]:
        return [*self._needed, *(x.name for x in self._attached.leaves)]

    def _predictor(self, request: WantedColumns) -> Predictor:
        if request.proba:
            self.target.need_classes()
        intervals = self._intervals if request.level else None
        recipes = {kind: Recipe.fitted([], FitSettings(), recipe.plan_) for kind, recipe in self.recipes.items()}
        return Predictor(recipes, self._attached.names, self.ensemble, self.target, self.profiles, request, intervals)

    def _kept(self, present: Collection[str], keep: Sequence[str]) -> list[str]:
        return [name for name in dict.fromkeys([*as_column_names(self.id), *keep]) if name in present]

    def _open(self, table: Any, reading: Mapping[str, Any] = {}, keep: Sequence[str] = ()) -> Frame:
        keywords = self.reading(keep)
        types = keywords["types"]
        table = read(table, **keywords, **reading) if is_path(table) else with_index(table, types)
        frame = to_frame(table, only=types.keys(), names=self.recipe.plan_.training_columns)
        check_columns([*self._needed, *keep], frame.columns, table)
        return frame

    def _inputs(self, attached: AttachedColumns, frame: Frame) -> dict[str, pl.Series]:
        columns = attached.tables.with_leaves(attached.leaves, frame)
        return {name: columns[name] for name in self._input_names}

    def _at_once(self, predictor: Predictor, attached: AttachedColumns, frame: Frame) -> pl.DataFrame:
        return dataclasses.replace(predictor, ends=attached.ends).predict(pl.DataFrame(self._inputs(attached, frame)))

    def _with_attached(self, attached: AttachedColumns, large: LargeTable, keep: Sequence[str] = ()) -> LargeTable:
        if not attached.leaves:
            return large
        return attached.tables.attach_large(large, attached.leaves, list(dict.fromkeys([*self._needed, *keep])))

    def _as_large(self, table: Any, keep: Sequence[str] = ()) -> LargeTable | None:
        """Every method that takes a table starts here."""
        check_not_forked()
        if large := as_large(table):
            check_columns([*self._needed, *keep], large.schema, table)
        return large

    def _in_batches(
        self, predictor: Predictor, attached: AttachedColumns, large: LargeTable, table: Any, keep: Sequence[str] = ()
    ) -> Any:
        watches = not is_spark(table)  # nobody sees an executor's notice
        predictor = dataclasses.replace(predictor, ends=attached.ends if watches else ())
        job = functools.partial(predictor.batches, watch_drift=watches)
        return self._with_attached(attached, large, keep).map_batches(job, self._input_names, predictor.schema, keep)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_attached"}


def _own(recipe: Recipe, related: Mapping[str, Any] | None) -> dict[str, Any] | None:
    """Those of the tables that this recipe knows."""
    return {name: related[name] for name in related if name in recipe._related_tables.tables} if related else None


def load(path: PathLike) -> Any:
    """Open a saved run or recipe. No code in the files is run.

    Parameters
    ----------
    path : str or path
        A run's folder, a fitted recipe's JSON file, or a TOML file that lists steps.

    Returns
    -------
    Run or Recipe
        A `Run` for a folder. A `Recipe` for a file, which is unfitted if it comes from TOML.

    Examples
    --------
    >>> fw.Scale("x").fit({"x": [1, 3]}).save("recipe.json")
    >>> fw.load("recipe.json").transform_row({"x": 3})
    {'x': 1.0}
    """
    return Run.load(path) if _existing(path).is_dir() else Recipe.load(path)


def load_recipe(path: PathLike) -> Recipe:
    """A fitted recipe from its file, or from a run's folder without loading the models."""
    recipe = next(iter(read_recipes(path).values())) if Path(_existing(path), MANIFEST).exists() else Recipe.load(path)
    if not recipe.__sklearn_is_fitted__():
        raise FileError(f"{path} lists steps, which have to be fitted first: give it to train as --recipe.")
    return recipe


def _existing(path: PathLike) -> Path:
    found = Path(path).expanduser()
    if not found.exists():
        beside = map(str, found.parent.glob("*"))
        raise FileError(f"There is no run or recipe at {str(path)!r}.{nearest(found, beside)}")
    return found
