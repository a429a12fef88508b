"""A trained run: its recipe, its model and its scores."""

from __future__ import annotations

import contextlib
import functools
import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from featwright.checks.drift import Drift, Profile
from featwright.engines.large import LargeTable, as_large, is_spark
from featwright.errors import ColumnError, FileError, ParameterError, listed, nearest, notify, without_notices
from featwright.expr.conversions import to_text
from featwright.fitting.target import Target
from featwright.fitting.training_table import ColumnNames, as_column_names
from featwright.fitting.transformer import check_columns
from featwright.models import FeatureKind
from featwright.models.base import matrix
from featwright.models.ensemble import Ensemble
from featwright.models.metrics import METRICS
from featwright.recipe import Recipe
from featwright.report.documents import RunReport
from featwright.report.summary import summary
from featwright.serving import storage
from featwright.serving.reasons import reasons as find_reasons
from featwright.tables.display import Readable
from featwright.tables.frames import Frame, to_frame, with_index
from featwright.tables.options import Known
from featwright.tables.reading import for_new_rows, read
from featwright.tables.sources import is_path
from featwright.tables.writing import PathLike
from featwright.tables.written import converted_columns, converted_row

_ROWS_AT_ONCE = 100_000


class _Columns(NamedTuple):
    """What a table of predictions holds."""

    labels: list[Any] | None = None  # in which to say each row's class, if the target's column is wanted
    proba: bool = False
    reasons: int = 0


@dataclass(repr=False, eq=False)
class Run:
    """What `train` returns and `load` opens. Its methods take a frame of any library, or a file's path."""

    recipes: Mapping[FeatureKind, Recipe]  # a blend may need features both for trees and for linear models
    ensemble: Ensemble
    target: Target
    id: str | None
    metrics: dict[str, Any]  # what metrics.json holds
    profiles: Mapping[str, Profile]  # of the columns that it needs
    out_of_fold: pl.DataFrame | None
    test_predictions: pl.DataFrame | None = None
    report: RunReport | None = None

    @property
    def recipe(self) -> Recipe:
        """That of the weightiest model."""
        return next(iter(self.recipes.values()))

    @property
    def task(self) -> str:
        return str(self.metrics["task"])

    @property
    def labels(self) -> list[Any]:
        """The classes in sorted order."""
        return self.target.labels

    @property
    def score(self) -> dict[str, float]:
        """Honest estimates by metric, from rows that no choice has seen."""
        return dict(self.metrics["score"])

    @property
    def leaderboard(self) -> pl.DataFrame:
        """The models that were compared, best first. `metrics["leaderboard"]` has their other scores too."""
        rows, metric = self.metrics["leaderboard"], self.metrics["metric"]
        schema: dict[str, Any] = {
            "model": pl.String,
            metric: pl.Float64,
            "training": pl.Float64,
            "folds": pl.List(pl.Float64),
        }
        schema |= {"chosen": pl.Boolean, "note": pl.String, "settings": pl.String}
        return Readable([row | {metric: row["score"], "settings": json.dumps(row["settings"])} for row in rows], schema)

    def predict(self, table: Any) -> Any:
        """The target's own labels, or numbers: a series of the table's library, or an array for an array.

        A LazyFrame or a Spark DataFrame gives one of its kind, with one column.
        """
        if large := self._as_large(table):
            return self._in_batches(large, _Columns(labels=self.labels), watch=not is_spark(table))
        frame = self._open(table)
        predicted = self._labelled(self._predict(converted_columns(frame.columns, self._needed)), self.target.labels)
        name, library = predicted.name, frame.library
        result = frame.assemble(library, {name: frame.column_for(library, name, predicted)})
        return result[:, 0] if library == "numpy" else result[name]

    def predict_proba(self, table: Any) -> Any:
        """A column for each label, in sorted order: an array, or a LazyFrame or a Spark DataFrame for one."""
        self.target.need_classes()
        if large := self._as_large(table):
            return self._in_batches(large, _Columns(proba=True), watch=not is_spark(table))
        return self._predict(converted_columns(self._open(table).columns, self._needed))

    def predict_row(self, row: Mapping[str, Any], *, proba: bool = False) -> Any:
        """A label or a number; or with `proba`, a dict of each label's probability."""
        row = converted_row(row, self._needed)
        features = {
            kind: np.array([list(recipe.transform_row(row).values()) or [0]], np.float64)
            for kind, recipe in self.recipes.items()
        }
        predicted = self.ensemble.predict(features)
        if proba:
            self.target.need_classes()
            return dict(zip(self.labels, predicted[0].tolist(), strict=True))
        return self.labels[self.ensemble.decision.of(predicted)[0]] if self.labels else float(predicted[0])

    def predictions(
        self, table: Any, *, proba: bool = False, reasons: int = 0, keep: ColumnNames = None, **reading: Any
    ) -> Any:
        """The id column and those in `keep`, then the target's: a Polars frame, or a lazy or Spark one for one.

        `proba` adds each class's probability as `<target>_<label>`, and `reasons` adds so many columns,
        `reason_1` and on, with the source columns that did most for each row's prediction.
        """
        if proba:
            self.target.need_classes()
        if not isinstance(reasons, int) or reasons < 0:
            raise ParameterError(f"reasons must be a whole number of 0 or more, not {reasons!r}.")
        wanted, keep = _Columns(self.target.spellings, proba, reasons), as_column_names(keep)
        if taken := [name for name in keep if name in self._schema(wanted)]:
            raise ColumnError(f"{listed(taken)} can't be kept, as the predictions have a column of that name.")
        if large := self._as_large(table, keep):
            return self._in_batches(large, wanted, not is_spark(table), self._kept(large.schema, keep))
        frame = self._open(table, reading, keep)
        kept = {name: frame.columns[name] for name in self._kept(frame.columns, keep)}
        columns = converted_columns(frame.columns, self._needed)
        return pl.DataFrame(kept | self._made(wanted, columns, self._predict(columns)))

    def drift(self, table: Any, **reading: Any) -> Drift:
        """How far the rows are from those of training: `.columns()` has each one's PSI, and `.notice()` one line."""
        drift, large = Drift(self.profiles, self.metrics["rows"]), self._as_large(table)
        for columns in large.survey(list(self._needed)) if large else [self._open(table, reading).columns]:
            drift.add(converted_columns(columns, self._needed))
        return drift

    def to_sql(
        self, table: str | Sequence[str], dialect: str = "duckdb", *, proba: bool = False, **options: Any
    ) -> str:
        """One SELECT over the raw table that gives what `predictions` does."""
        from featwright.serving.sql import run_to_sql

        return run_to_sql(self, table, dialect, proba=proba, **options)

    def reading(self, keep: ColumnNames = None) -> dict[str, Any]:
        """The keywords of `read` for a file that is to be predicted."""
        return for_new_rows(self._needed, self.id, as_column_names(keep))

    @functools.cached_property
    def _needed(self) -> dict[str, Known]:
        return {name: type_ for recipe in self.recipes.values() for name, type_ in recipe.file_types().items()}

    def _kept(self, present: Collection[str], keep: Sequence[str]) -> list[str]:
        return [name for name in dict.fromkeys([*as_column_names(self.id), *keep]) if name in present]

    def _open(self, table: Any, reading: Mapping[str, Any] = {}, keep: Sequence[str] = ()) -> Frame:
        settled = self.reading(keep)
        types = settled["types"]
        table = read(table, **settled, **reading) if is_path(table) else with_index(table, types)
        frame = to_frame(table, only=types.keys(), names=self.metrics["columns"])
        check_columns([*self._needed, *keep], frame.columns, table)
        return frame

    def _as_large(self, table: Any, keep: Sequence[str] = ()) -> LargeTable | None:
        if large := as_large(table):
            check_columns([*self._needed, *keep], large.schema, table)
        return large

    def _in_batches(self, large: LargeTable, wanted: _Columns, watch: bool, keep: Sequence[str] = ()) -> Any:
        """`watch` is for drift, of which a notice on one of Spark's executors would reach nobody."""
        run = Run(self.recipes, self.ensemble, self.target, self.id, self.metrics, self.profiles, None)  # to be sent
        job = functools.partial(run._scoring, wanted, watch)
        return large.map_batches(job, list(self._needed), self._schema(wanted), keep)

    @contextlib.contextmanager
    def _scoring(self, wanted: _Columns, watch: bool) -> Iterator[Callable[[pl.DataFrame], pl.DataFrame]]:
        drift = Drift(self.profiles if watch else {}, self.metrics["rows"])

        def score(rows: pl.DataFrame) -> pl.DataFrame:
            drift.add(columns := converted_columns(rows.to_dict(), self._needed))
            return pl.DataFrame(self._made(wanted, columns, self._values(columns)))

        yield score
        if notice := drift.notice():
            notify(notice)

    def _made(self, wanted: _Columns, columns: Mapping[str, pl.Series], predicted: np.ndarray) -> dict[str, pl.Series]:
        made = [] if wanted.labels is None else [self._labelled(predicted, wanted.labels)]
        made += map(pl.Series, predicted.T) if wanted.proba else []
        if wanted.reasons:
            decided = self.ensemble.decision.of(predicted) if self.labels else None
            made += find_reasons(self._values, columns, self.profiles, decided, wanted.reasons)
        return dict(zip(self._schema(wanted), made, strict=True))

    def _schema(self, wanted: _Columns) -> dict[str, pl.DataType]:
        name, spellings = self.target.name, self.target.spellings if wanted.proba else []
        schema = {} if wanted.labels is None else {name: pl.Series(wanted.labels or [0.0]).dtype}
        schema |= {f"{name}_{to_text(label)}": pl.Float64() for label in spellings}
        return schema | {f"reason_{position + 1}": pl.String() for position in range(wanted.reasons)}

    def _predict(self, columns: Mapping[str, pl.Series]) -> np.ndarray:
        if notice := Drift(self.profiles, self.metrics["rows"]).add(columns).notice():
            notify(notice)
        return self._values(columns)

    def _values(self, columns: Mapping[str, pl.Series]) -> np.ndarray:
        table, parts = pl.DataFrame(dict(columns)), [np.empty((0, len(self.labels)) if self.labels else 0)]
        with without_notices():  # the one about drift says it all
            for rows in table.iter_slices(_ROWS_AT_ONCE):
                parts.append(self.ensemble.predict({k: matrix(r.transform(rows)) for k, r in self.recipes.items()}))
        return np.concatenate(parts)

    def _labelled(self, predicted: np.ndarray, labels: list[Any]) -> pl.Series:
        values = pl.Series(labels).gather(self.ensemble.decision.of(predicted)) if labels else pl.Series(predicted)
        return values.alias(self.target.name)

    def summary(self) -> str:
        """The result in plain words."""
        return summary(self.metrics, {name: (metric.title, metric.meaning) for name, metric in METRICS.items()})

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str | None:
        return self.report._repr_html_() if self.report else None

    def save(self, path: PathLike) -> None:
        """Write the run's folder. Nothing in it is pickled."""
        storage.save(self, path)

    @classmethod
    def load(cls, path: PathLike) -> Run:
        return cls(**storage.read_parts(path))


def _existing(path: PathLike) -> Path:
    found = Path(path).expanduser()
    if not found.exists():
        beside = map(str, found.parent.glob("*"))
        raise FileError(f"There is no run or recipe at {str(path)!r}.{nearest(found, beside)}")
    return found


def load(path: PathLike) -> Any:
    """A Run from its folder, or a Recipe from its file."""
    return Run.load(path) if _existing(path).is_dir() else Recipe.load(path)


def load_recipe(path: PathLike) -> Recipe:
    """A saved recipe, or that of a run without its model."""
    recipe = Recipe.load(_existing(path))
    if not recipe.__sklearn_is_fitted__():
        raise FileError(f"{path} lists steps, which have to be fitted first: give it to train as --recipe.")
    return recipe
