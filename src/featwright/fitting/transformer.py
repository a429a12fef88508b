"""What a step, a recipe and AutoFeatures have in common: fit and transform."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Self

from featwright.engines.large import LargeTable, as_large
from featwright.engines.polars import Finish, execute
from featwright.errors import ColumnError, counted, listed, nearest
from featwright.expr import Feature
from featwright.fitting.estimator import as_plain_array
from featwright.fitting.fitted import PlanHolder
from featwright.fitting.garbage import collecting_rarely
from featwright.fitting.large import LargeTrainingTable
from featwright.fitting.schedule import fit_plan
from featwright.fitting.table import Edit, Table
from featwright.fitting.tasks import Task
from featwright.fitting.training_table import (
    ColumnNames,
    FitSettings,
    InMemoryTrainingTable,
    TrainingTable,
    as_column_names,
)
from featwright.fitting.weights import split_weights
from featwright.parsing import Format
from featwright.tables.frames import Frame, column_names, filter_rows, formats_of, split_target, to_frame
from featwright.threads import check_not_forked


class Transformer(PlanHolder):
    """The base of steps, recipes and AutoFeatures."""

    def edit(self, table: Table) -> Task[Edit] | Edit:
        """Return the change to the training table, after yielding any requests for statistics."""
        raise NotImplementedError

    def changes(self) -> Collection[str] | None:
        """Return the existing columns that it may replace or drop, or None if that is unknown before fitting."""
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
            with collecting_rarely(X):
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
        with collecting_rarely(X):
            return self._fit_transform(X, y, sample_weight, keep, trim=False)[0]

    def prepare(self, X: Any, y: Any = None, sample_weight: Any = None, *, keep: ColumnNames = None) -> tuple[Any, ...]:
        """Like `fit_transform`, but return `(X, y)` without the rows that `Outliers(action="trim")` removed.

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
        with collecting_rarely(X):
            return self._fit_transform(X, y, sample_weight, keep, trim=True)

    def transform(self, X: Any, *, keep: ColumnNames = None, related: Mapping[str, Any] | None = None) -> Any:
        """Compute the features for new rows, and return the same type of table as X.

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
        with collecting_rarely(X):
            frame = to_frame(self._validated(X, fitting=False), only=set(needed), names=plan.training_columns)
            check_columns(needed, frame.columns, X)
            columns = tables.with_leaves(plan.attached, frame)
            return self._like(frame, functools.partial(execute, plan, columns, frame.rows), keep)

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
        self._adopt(*fit_plan(self, training))
        self._related_tables = training.related_tables  # which has the events sorted already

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
        columns = make(lambda x, column: frame.column_for(library, x.name, column))
        return frame.assemble(library, kept | dict(zip(names, columns, strict=True)))


def check_columns(needed: Sequence[str], present: Collection[str], X: Any) -> None:
    """Raise an error that names the needed columns which the table X lacks."""
    if absent := [name for name in needed if name not in present]:
        large = as_large(X)
        names = list(large.schema if large else column_names(X))
        hint = nearest(absent[0], (name for name in names if name not in needed))
        hint = hint or (f" It has {counted(len(names), 'column')}: {listed(names)}." if names else "")
        raise ColumnError(f"The table has no column{'s' * (len(absent) > 1)} {listed(absent)}.{hint}")
