"""A trained run: its recipe, its model and its scores."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from featwright.checks.drift import Drift, Profile
from featwright.errors import FileError, ParameterError, nearest, no_such_columns, notify
from featwright.expr.conversions import to_text
from featwright.models import Kind
from featwright.models.ensemble import Ensemble
from featwright.models.metrics import METRICS
from featwright.recipe import Recipe
from featwright.report.summary import summary
from featwright.run import storage
from featwright.run.data import Outcome, is_path
from featwright.run.features import matrix, without_notices
from featwright.run.folder import RECIPES
from featwright.run.reasons import reasons as find_reasons
from featwright.tables.frames import Frame, column_names, to_frame
from featwright.tables.reading import input_types, read
from featwright.tables.writing import PathLike

_ROWS_AT_ONCE = 100_000


@dataclass(repr=False, eq=False)
class Run:
    """What `train` returns and `load` opens. Its methods take a frame of any library, or a file's path."""

    recipes: Mapping[Kind, Recipe]  # a blend may need features both for trees and for linear models
    ensemble: Ensemble
    outcome: Outcome
    id: str | None
    metrics: dict[str, Any]  # what metrics.json holds
    profiles: Mapping[str, Profile]  # of the columns that it needs
    out_of_fold: pl.DataFrame | None
    test_predictions: pl.DataFrame | None = None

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
        return self.outcome.labels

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
        return pl.DataFrame(
            [row | {metric: row["score"], "settings": json.dumps(row["settings"])} for row in rows], schema
        )

    def predict(self, table: Any) -> Any:
        """The target's own labels, or numbers: a series of the table's library, or an array for an array."""
        frame = self._open(table)
        predicted = self._labelled(self._predict(frame), self.outcome.labels)
        name, library = predicted.name, frame.library.replace("lazy", "polars")
        result = frame.assemble(library, {name: frame.column_for(library, name, predicted)})  # type: ignore[arg-type]
        return result[:, 0] if library == "numpy" else result[name]

    def predict_proba(self, table: Any) -> np.ndarray:
        """A column for each label, in sorted order."""
        self._need_classes()
        return self._predict(self._open(table))

    def predict_row(self, row: Mapping[str, Any]) -> Any:
        features = {
            kind: np.array([list(recipe.transform_row(row).values()) or [0]], np.float64)
            for kind, recipe in self.recipes.items()
        }
        predicted = self.ensemble.predict(features)
        return self.labels[self.ensemble.decision.of(predicted)[0]] if self.labels else float(predicted[0])

    def predictions(self, table: Any, *, proba: bool = False, reasons: int = 0, **reading: Any) -> pl.DataFrame:
        """The id column, then the target's.

        `proba` adds each class's probability as `<target>_<label>`, and `reasons` adds so many columns,
        `reason_1` and on, with the source columns that did most for each row's prediction.
        """
        if proba:
            self._need_classes()
        if not isinstance(reasons, int) or reasons < 0:
            raise ParameterError(f"reasons must be a whole number of 0 or more, not {reasons!r}.")
        frame = self._open(table, reading)
        predicted = self._predict(frame)
        columns = {self.id: frame.columns[self.id]} if self.id in frame.columns and self.id is not None else {}
        columns[self.outcome.name] = self._labelled(predicted, self.outcome.spellings)
        for i, label in enumerate(self.outcome.spellings if proba else ()):
            columns[f"{self.outcome.name}_{to_text(label)}"] = pl.Series(predicted[:, i])
        if reasons:
            decided = self.ensemble.decision.of(predicted) if self.labels else None
            found = find_reasons(self._values, frame.columns, self.profiles, decided, reasons)
            columns |= {f"reason_{position}": texts for position, texts in enumerate(found, 1)}
        return pl.DataFrame(columns)

    def drift(self, table: Any, **reading: Any) -> Drift:
        """How far the rows are from those of training: `.columns()` has each one's PSI, and `.notice()` one line."""
        return Drift(self.profiles, self.metrics["rows"]).add(self._open(table, reading).columns)

    def _open(self, table: Any, reading: Mapping[str, Any] = {}) -> Frame:
        """A file is read by the types that training settled, not by what its own rows suggest."""
        types: dict[str, Any] = {}
        for recipe in self.recipes.values():
            types |= input_types(recipe.plan_)
        wanted = {self.id: "text", **types} if self.id else types
        table = read(table, types=wanted, **reading) if is_path(table) else table
        frame = to_frame(table, only=wanted.keys(), names=self.metrics["columns"])
        if absent := [name for name in types if name not in frame.columns]:
            raise no_such_columns(absent, (name for name in column_names(table) if name not in types))
        return frame

    def _predict(self, frame: Frame) -> np.ndarray:
        if notice := Drift(self.profiles, self.metrics["rows"]).add(frame.columns).notice():
            notify(notice)
        return self._values(frame.columns)

    def _values(self, columns: Mapping[str, pl.Series]) -> np.ndarray:
        table, parts = pl.DataFrame(dict(columns)), [np.empty((0, len(self.labels)) if self.labels else 0)]
        with without_notices():  # the one about drift says it all
            for rows in table.iter_slices(_ROWS_AT_ONCE):
                parts.append(self.ensemble.predict({k: matrix(r.transform(rows)) for k, r in self.recipes.items()}))
        return np.concatenate(parts)

    def _labelled(self, predicted: np.ndarray, labels: list[Any]) -> pl.Series:
        values = pl.Series(labels).gather(self.ensemble.decision.of(predicted)) if labels else pl.Series(predicted)
        return values.alias(self.outcome.name)

    def _need_classes(self) -> None:
        if not self.labels:
            raise ParameterError(f"{self.outcome.name!r} is a quantity, so there are no classes' probabilities.")

    def summary(self) -> str:
        """The result in plain words."""
        return summary(self.metrics, {name: (metric.title, metric.meaning) for name, metric in METRICS.items()})

    def __repr__(self) -> str:
        return self.summary()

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
    found = _existing(path)
    recipe = Recipe.load(found / RECIPES[0] if found.is_dir() else found)
    if not recipe.__sklearn_is_fitted__():
        raise FileError(f"{path} lists steps, which have to be fitted first: give it to train as --recipe.")
    return recipe
