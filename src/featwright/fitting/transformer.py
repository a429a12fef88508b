"""What a step, a recipe and AutoFeatures have in common: fit and transform."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from featwright.engines.large import LargeTable, as_large
from featwright.engines.polars import Finish, execute
from featwright.engines.row import RowFunction, compile_row
from featwright.errors import (
    ColumnError,
    counted,
    listed,
    nearest,
)
from featwright.expr import Feature, walk
from featwright.fitting.estimator import Estimator, as_plain_array
from featwright.fitting.formats import learn_formats
from featwright.fitting.large import LargeTrainingTable
from featwright.fitting.related import linked_table
from featwright.fitting.schedule import fit_steps
from featwright.fitting.spellings import learn_spellings
from featwright.fitting.table import Edit, Learner, Table
from featwright.fitting.tasks import Task, together
from featwright.fitting.training_table import (
    ColumnNames,
    FitSettings,
    InMemoryTrainingTable,
    TrainingTable,
    as_column_names,
)
from featwright.fitting.weights import split_weights
from featwright.history.related import Related, all_related
from featwright.history.row import RowAttacher
from featwright.history.tables import RelatedTables, check_table_names
from featwright.parsing import Format
from featwright.plan import Plan
from featwright.plan.describe import describe, describe_dropped, describe_findings
from featwright.plan.storage import plan_from_data, plan_to_data
from featwright.tables.display import Readable
from featwright.tables.frames import Frame, column_names, filter_rows, formats_of, split_target, to_frame
from featwright.tables.options import Trained
from featwright.tables.reading import input_types
from featwright.threads import check_not_forked

if TYPE_CHECKING:
    from featwright.engines.sql import Script, StoredTypes

_CACHES = ("_related_tables", "_row_attacher", "_compiled_row", "_row_function")


class Transformer(Estimator):
    """The base of steps, recipes and AutoFeatures."""

    def edit(self, table: Table) -> Task[Edit] | Edit:
        """The change that this makes to the training table, learnt from the statistics that it asks for."""
        raise NotImplementedError

    def changes(self) -> Collection[str] | None:
        """The existing columns that it may replace or drop, or None if that can't be told before fitting."""
        return None

    def _settings(self) -> FitSettings:
        return FitSettings()

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from the training rows, and return self.

        Parameters
        ----------
        X : table
            A Polars, pandas or Arrow table, a LazyFrame, a Spark DataFrame, a 2-D array, or a dict of columns.
        y : str, series or array, optional
            The target, or the name of its column in X. For a lazy or Spark frame it must be a name.
        sample_weight : str, series or array, optional
            How much each row counts, or the name of a column of X, which is then no predictor. A weight of 3 counts
            as three copies of the row, and one of 0 as none. For a lazy or Spark frame it must be a name.

        Examples
        --------
        >>> fw.Impute("x", "median").fit({"x": [1, 3]}).transform_row({"x": None})
        {'x': 2.0}
        """
        check_not_forked()
        if large := as_large(X):
            self._fit(LargeTrainingTable(large, y, self._settings(), formats_of(X), sample_weight))
        else:
            self._fit(self._in_memory(self._training_frame(X), y, sample_weight, formats_of(X)))
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None, *, keep: ColumnNames = None) -> Any:
        """Fit, and return the training rows' features, which are out of fold wherever the target is used.

        Parameters
        ----------
        X : table
            A Polars, pandas or Arrow table, a LazyFrame, a Spark DataFrame, a 2-D array, or a dict of columns.
        y : str, series or array, optional
            The target, or the name of its column in X. For a lazy or Spark frame it must be a name.
        sample_weight : str, series or array, optional
            How much each row counts, or the name of a column of X, which is then no predictor. A weight of 3 counts
            as three copies of the row, and one of 0 as none. For a lazy or Spark frame it must be a name.
        keep : str or list of str, optional
            Columns of X, such as an id, to put unchanged before the features.

        Examples
        --------
        >>> fw.Scale("x").fit_transform({"x": [1, 3]}).rows()
        [(-1.0,), (1.0,)]
        """
        return self._fit_transform(X, y, sample_weight, keep, trim=False)[0]

    def prepare(self, X: Any, y: Any = None, sample_weight: Any = None, *, keep: ColumnNames = None) -> tuple[Any, ...]:
        """Fit, and return the features and the target of the training rows that no step has trimmed.

        With `sample_weight`, those rows' weights come third.

        Parameters
        ----------
        X : table
            A Polars, pandas or Arrow table, a LazyFrame, a Spark DataFrame, a 2-D array, or a dict of columns.
        y : str, series or array, optional
            The target, or the name of its column in X. For a lazy or Spark frame it must be a name.
        sample_weight : str, series or array, optional
            How much each row counts, or the name of a column of X, which is then no predictor. A weight of 3 counts
            as three copies of the row, and one of 0 as none. For a lazy or Spark frame it must be a name.
        keep : str or list of str, optional
            Columns of X, such as an id, to put unchanged before the features.

        Examples
        --------
        >>> X, y = fw.Scale("x").prepare({"x": [1, 3], "won": [0, 1]}, "won")
        >>> X.columns, y.to_list()
        (['x'], [0, 1])
        """
        return self._fit_transform(X, y, sample_weight, keep, trim=True)

    def transform(self, X: Any, *, keep: ColumnNames = None, related: Mapping[str, Any] | None = None) -> Any:
        """Make the features for new rows, in the kind of frame that came in.

        No row is dropped. Text is read in the format of training, so "$8,500" serves as a number.

        Parameters
        ----------
        X : table
            A Polars, pandas or Arrow table, a LazyFrame, a Spark DataFrame, a 2-D array, or a dict of columns.
        keep : str or list of str, optional
            Columns of X, such as an id, to put unchanged before the features.
        related : dict, optional
            Related tables or their paths, by name, in place of those of the fit. A loaded recipe has none of its own.

        Examples
        --------
        >>> fw.Scale("x").fit({"x": [1000, 3000]}).transform({"x": ["$3,000"]}).rows()
        [(1.0,)]
        """
        check_not_forked()
        plan, tables = self.plan_, self._related_tables.replacing(related)
        needed = [*(x.name for x in plan.inputs), *as_column_names(keep)]
        if large := self._as_large(X):
            check_columns(needed, large.schema, X)
            if plan.attached:
                large = tables.attach_large(large, plan.attached, list(dict.fromkeys(needed)))
            return large.select(dict(zip(plan.names, plan.outputs, strict=True)), self._to_keep(keep), plan)
        frame = to_frame(self._validated(X, fitting=False), only=set(needed), names=plan.training_columns)
        check_columns(needed, frame.columns, X)
        columns = tables.with_leaves(plan.attached, frame)
        return self._like(frame, functools.partial(execute, plan, columns, frame.rows), keep)

    def transform_row(self, row: Mapping[str, Any], *, related: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Make the features for one row, much faster than `transform` would.

        Parameters
        ----------
        row : dict
            A value for each column that the features need. None is a missing value, and an absent key is an error.
        related : dict, optional
            Related tables by name, such as this row's own events as a list of dicts. They are read at each call, so
            give a large one to `with_related` instead.

        Examples
        --------
        >>> fw.Scale("x").fit({"x": [1, 3]}).transform_row({"x": 3})
        {'x': 1.0}
        """
        if related is None:
            return self._row_function(row)
        check_table_names(related, self._related_tables.tables)
        return self._compiled_row(self._row_attacher.using(related)(row))

    def to_sql(
        self,
        table: str | Sequence[str],
        dialect: str = "duckdb",
        *,
        keep: str | Sequence[str] = (),
        types: StoredTypes | None = None,
        columns: Mapping[str, str] | None = None,
        ordered: bool = True,
        tables_over: int | None = None,
        table_prefix: str = "featwright",
        related: Mapping[str, str | Sequence[str]] | None = None,
    ) -> Script:
        """Write one SELECT over the raw table that gives what `transform` does.

        Parameters
        ----------
        table : str or list of str
            The table or view, such as "sales" or "shop.sales", or a list of its name's parts.
        dialect : {"duckdb", "postgres", "spark"}
            The database that will run the query.
        keep : str or list of str, optional
            Columns to put unchanged before the features.
        types : "training" or dict, optional
            "training" if the columns have the types of training, or their types by name. By default the query
            detects them, which makes it longer.
        columns : dict, optional
            The table's name for a column, by its name in training.
        ordered : bool
            Keep the order of the table's rows.
        tables_over : int, optional
            Lookups with more rows than this go into tables of their own.
        table_prefix : str
            How the names of those tables start.
        related : dict, optional
            The database's name for a related table, by the recipe's name for it. By default they are the same.

        Examples
        --------
        >>> "SELECT" in fw.Scale("x").fit({"x": [1, 3]}).to_sql("sales", "postgres")
        True
        """
        from featwright.engines.sql import export
        from featwright.history.sql import sql_attacher

        plan, names = self.plan_, {} if related is None else related
        check_table_names(names, self._related_tables.tables)
        return export(
            dict(zip(plan.names, plan.outputs, strict=True)), [plan], table, dialect, keep=keep, types=types,
            columns=columns, ordered=ordered, tables_over=tables_over, table_prefix=table_prefix,
            attach=sql_attacher(names, types_as_in_training=types == "training"),
        )  # fmt: skip

    def with_related(self, related: Mapping[str, Any]) -> Self:
        """A copy that holds these related tables, so that each is read and sorted once for all later calls.

        Parameters
        ----------
        related : dict
            Tables or paths, by the names that the recipe has for them.

        Examples
        --------
        >>> sizes = fw.Related("sizes", {"item": ["a"], "size": [1]}, on="item")
        >>> fw.Join(sizes).fit({"item": ["a"]}).save("join.json")
        >>> fw.load("join.json").with_related({"sizes": {"item": ["b"], "size": [2]}}).transform_row({"item": "b"})
        {'item': 'b', 'sizes_size': 2}
        """
        check_table_names(related, _tables_in(self))
        result: Self = _with_tables(self, related)
        return result

    @property
    def formats_(self) -> dict[str, Format]:
        """How each input column was written in training."""
        return {x.name: x.format for x in self.plan_.inputs}

    def file_types(self) -> dict[str, Trained]:
        """The `types` with which `fw.read` reads a new file by the types and formats of training.

        Examples
        --------
        >>> recipe = fw.CountEncode("zip").fit({"zip": ["01234", "98765"]})
        >>> fw.write({"zip": [98765]}, "new.csv")
        1
        >>> fw.read("new.csv", types=recipe.file_types()).rows()
        [('98765',)]
        """
        return input_types(self.plan_)

    def describe(self) -> pl.DataFrame:
        """A table with each feature's name, formula, sentence and source columns, and what was learnt for it.

        Examples
        --------
        >>> fw.Scale("x").fit({"x": [1, 3]}).describe()["formula"][0]
        '(x - 2) / 1'
        """
        return Readable(describe(self.plan_))

    def dropped(self) -> pl.DataFrame:
        """A table of the columns that steps dropped, with the step and the reason.

        Examples
        --------
        >>> fw.Drop("id").fit({"id": [1], "x": [2]}).dropped()["column"].to_list()
        ['id']
        """
        return Readable(describe_dropped(self.plan_))

    def findings(self) -> pl.DataFrame:
        """A table of the candidates that discovery tested, with each one's gain or the reason for its rejection.

        Examples
        --------
        >>> fw.Scale("x").fit({"x": [1, 3]}).findings().height  # only AutoFeatures tests any
        0
        """
        return Readable(describe_findings(self.plan_))

    def _fit_transform(self, X: Any, y: Any, sample_weight: Any, keep: ColumnNames, trim: bool) -> tuple[Any, ...]:
        check_not_forked()
        others = [] if not trim else [y] if sample_weight is None else [y, sample_weight]
        if large := self._as_large(X):
            check_columns(as_column_names(keep), large.schema, X)
            table = LargeTrainingTable(large, y, self._settings(), formats_of(X), sample_weight)
            self._fit(table)
            large, kept = table.finished(), table.kept if trim else None
            others = [None if name is None else large.select({}, [name], where=kept) for name in others]
            return large.select(table.columns, self._to_keep(keep), where=kept), *others
        frame = self._training_frame(X)
        check_columns(as_column_names(keep), frame.columns, X)
        training = self._in_memory(frame, y, sample_weight, formats_of(X))
        self._fit(training)
        features = self._like(frame, training.finish, keep)
        results = features, *(frame.own_column(other) if isinstance(other, str) else other for other in others)
        if training.kept is None or not trim:
            return results
        (rows,) = training.engine.columns([training.kept])
        return tuple(None if result is None else filter_rows(result, rows) for result in results)

    def _training_frame(self, X: Any) -> Frame:
        return to_frame(self._validated(X, fitting=True))

    def _in_memory(
        self, frame: Frame, y: Any, sample_weight: Any, formats: Mapping[str, Format]
    ) -> InMemoryTrainingTable:
        frame, target = split_target(frame, as_plain_array(y))
        frame, weights = split_weights(frame, as_plain_array(sample_weight))
        return InMemoryTrainingTable(frame, target, self._settings(), formats, weights)

    def _fit(self, training: TrainingTable) -> None:
        for related in training.settings.related:
            if related.table is not None:
                linked_table(training, related)
        fitted = fit_steps(self, training)
        outputs = list(training.columns.values())
        nodes = walk(outputs)
        tasks: list[Task[Any]] = [learn_spellings(nodes), learn_formats(nodes)]
        (aliases, levels), _ = training.run(together(tasks))
        notes = training.remarks, training.dropped, training.findings
        self._adopt(Plan(list(training.inputs), outputs, aliases, *notes, levels), fitted)
        training.related_tables.leaves = self.plan_.attached
        self._related_tables = training.related_tables  # which has the events sorted already

    def _adopt(self, plan: Plan, steps: Sequence[Learner]) -> None:
        self._forget_caches()
        self._plan = plan

    def _forget_caches(self) -> None:
        for name in _CACHES:
            vars(self).pop(name, None)

    @functools.cached_property
    def _related_tables(self) -> RelatedTables:
        return RelatedTables(_tables_in(self), self.plan_.attached)

    @functools.cached_property
    def _row_attacher(self) -> RowAttacher:
        return RowAttacher(self.plan_.attached, self._related_tables)

    @functools.cached_property
    def _compiled_row(self) -> RowFunction:
        return compile_row(self.plan_)

    @functools.cached_property
    def _row_function(self) -> RowFunction:
        if not self.plan_.attached:
            return self._compiled_row
        attach, compiled = self._row_attacher.using({}), self._compiled_row
        return lambda row: compiled(attach(row))

    def _as_large(self, X: Any) -> LargeTable | None:
        """Asking for a pandas or Polars result, through `set_output`, is asking for one in memory."""
        return as_large(X) if self._asked_library == "default" else None

    def _to_keep(self, keep: ColumnNames) -> list[str]:
        """A column that passes through is there already."""
        if keep is None:
            return []
        outputs = dict(zip(self.plan_.names, self.plan_.outputs, strict=True))
        if taken := [name for name in as_column_names(keep) if isinstance(outputs.get(name), Feature)]:
            raise ColumnError(f"{listed(taken)} can't be kept, as a feature has that name. Give its step a suffix.")
        return [name for name in dict.fromkeys(as_column_names(keep)) if name not in outputs]

    def _like(self, frame: Frame, make: Callable[[Finish], list[Any]], keep: ColumnNames) -> Any:
        names, library = self.plan_.names, self._output_library(frame.library)
        kept = {name: frame.column_for(library, name, frame.columns[name]) for name in self._to_keep(keep)}
        columns = make(lambda position, column: frame.column_for(library, names[position], column))
        return frame.assemble(library, kept | dict(zip(names, columns, strict=True)))

    # scikit-learn's parallel searches send transformers between processes.

    def __getstate__(self) -> dict[str, Any]:
        state = {key: value for key, value in vars(self).items() if key not in _CACHES}
        return state | ({"_plan": plan_to_data(self._plan)} if "_plan" in state else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state | ({"_plan": plan_from_data(state["_plan"])} if "_plan" in state else {}))


def _tables_in(value: Any) -> dict[str, Any]:
    """The related tables that a transformer and its steps were given, by name."""
    if isinstance(value, Related):
        return {item.name: item.table for item in all_related([value])}
    parts = value.get_params(deep=False).values() if isinstance(value, Transformer) else value
    is_container = isinstance(value, Transformer | list | tuple)
    return {name: table for part in parts for name, table in _tables_in(part).items()} if is_container else {}


def _with_tables(value: Any, tables: Mapping[str, Any]) -> Any:
    if not _tables_in(value):
        return value
    if isinstance(value, Related):
        return value.with_tables(tables)
    if not isinstance(value, Transformer):
        return [_with_tables(item, tables) for item in value]
    changed = {name: _with_tables(part, tables) for name, part in value.get_params(deep=False).items()}
    return copy.copy(value).set_params(**changed)


def check_columns(needed: Sequence[str], present: Collection[str], X: Any) -> None:
    """Raise an error that names the needed columns which the table X lacks."""
    if absent := [name for name in needed if name not in present]:
        large = as_large(X)
        names = list(large.schema if large else column_names(X))
        hint = nearest(absent[0], (name for name in names if name not in needed))
        hint = hint or (f" It has {counted(len(names), 'column')}: {listed(names)}." if names else "")
        raise ColumnError(f"The table has no column{'s' * (len(absent) > 1)} {listed(absent)}.{hint}")
