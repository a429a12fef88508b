"""A trained run: its recipe, its model and its scores."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from featwright.errors import FileError, ParameterError, nearest
from featwright.expr import Type
from featwright.expr.conversions import to_text
from featwright.models import FAMILIES, Family, Model
from featwright.models.metrics import METRICS as KNOWN_METRICS
from featwright.recipe import Recipe
from featwright.report.summary import summary
from featwright.run.data import Outcome, is_path, open_table
from featwright.run.folder import MANIFEST, METRICS, PREDICTIONS, RECIPE, checksum, writing_folder
from featwright.run.procedure import matrix
from featwright.tables.documents import open_document, write_document, write_json
from featwright.tables.frames import to_frame
from featwright.tables.reading import read
from featwright.tables.writing import PathLike, write


def input_types(recipe: Recipe) -> dict[str, Type]:
    """A prediction file is read by the types that training settled, not by what its own rows suggest."""
    return {x.name: x.type for x in recipe.plan_.inputs}


@dataclass(repr=False, eq=False)
class Run:
    """What `train` returns and `load` opens. Its methods take a frame of any library, or a file's path."""

    recipe: Recipe
    model: Model
    family: Family
    outcome: Outcome
    id: str | None
    metrics: dict[str, Any]  # what metrics.json holds
    test_predictions: pl.DataFrame | None = None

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
        """The models that were compared, best first."""
        return pl.DataFrame([row | {"settings": json.dumps(row["settings"])} for row in self.metrics["leaderboard"]])

    def predict(self, table: Any) -> Any:
        """The target's own labels, or numbers: a series of the table's library, or an array for an array."""
        predicted = self._labelled(self._predict(table), self.outcome.labels)
        frame = to_frame(pl.DataFrame(predicted) if is_path(table) else table, only=())
        name, library = predicted.name, frame.library.replace("lazy", "polars")
        result = frame.assemble(library, {name: frame.column_for(library, name, predicted)})  # type: ignore[arg-type]
        return result[:, 0] if library == "numpy" else result[name]

    def predict_proba(self, table: Any) -> np.ndarray:
        """A column for each label, in sorted order."""
        self._need_classes()
        return self._predict(table)

    def predict_row(self, row: Mapping[str, Any]) -> Any:
        features = np.array([list(self.recipe.transform_row(row).values())], dtype=np.float64)
        predicted = self.model.predict(features)[0]
        return self.outcome.labels[predicted.argmax()] if self.outcome.labels else float(predicted)

    def predictions(self, table: Any, *, proba: bool = False, **reading: Any) -> pl.DataFrame:
        """The id column, then the target's. `proba` adds a column for each class: `<target>_<label>`."""
        if proba:
            self._need_classes()
        frame = open_table(table, reading, input_types(self.recipe) | ({self.id: "text"} if self.id else {}))
        predicted = self._predict(frame.to_polars() if frame.original is None else table)
        columns = {self.id: frame.columns[self.id]} if self.id in frame.columns and self.id is not None else {}
        columns[self.outcome.name] = self._labelled(predicted, self.outcome.spellings)
        for i, label in enumerate(self.outcome.spellings if proba else ()):
            columns[f"{self.outcome.name}_{to_text(label)}"] = pl.Series(predicted[:, i])
        return pl.DataFrame(columns)

    def _predict(self, table: Any) -> np.ndarray:
        table = read(table, types=input_types(self.recipe)) if is_path(table) else table
        features = matrix(self.recipe.transform(table))
        if not len(features):
            return np.empty((0, len(self.labels)) if self.labels else 0)
        return self.model.predict(features)

    def _labelled(self, predicted: np.ndarray, labels: list[Any]) -> pl.Series:
        name = self.outcome.name
        return (pl.Series(labels).gather(predicted.argmax(axis=1)) if labels else pl.Series(predicted)).alias(name)

    def _need_classes(self) -> None:
        if not self.labels:
            raise ParameterError(f"{self.outcome.name!r} is a quantity, so there are no classes' probabilities.")

    def summary(self) -> str:
        """The result in plain words."""
        titles = {name: family.title for name, family in FAMILIES.items()}
        return summary(self.metrics, titles, {n: (m.title, m.meaning) for n, m in KNOWN_METRICS.items()})

    def __repr__(self) -> str:
        return self.summary()

    def save(self, path: PathLike) -> None:
        """Write the run's folder. Nothing in it is pickled."""
        with writing_folder(path) as folder:
            self.recipe.save(folder / RECIPE)
            (folder / self.family.file).write_bytes(self.model.dump().encode())
            write_json(self.metrics, folder / METRICS)
            if self.test_predictions is not None:
                write(self.test_predictions, folder / PREDICTIONS)
            content = {
                "target": dataclasses.asdict(self.outcome),
                "id": self.id,
                "model": self.family.name,
                "files": {file.name: checksum(file) for file in sorted(folder.iterdir())},
            }
            write_document("run", content, folder / MANIFEST)

    @classmethod
    def load(cls, path: PathLike) -> Run:
        folder = Path(path).expanduser()
        if not (folder / MANIFEST).exists():
            raise FileError(f"{path} is not a run's folder: it has no {MANIFEST}.")
        with open_document("run", folder / MANIFEST) as manifest:
            family = FAMILIES[manifest["model"]]
            for name in (RECIPE, family.file):
                if checksum(folder / name) != manifest["files"][name]:
                    raise FileError(f"{folder / name} has changed since the run was saved. Train it again.")
            model = family.load((folder / family.file).read_text(encoding="utf-8"))
            metrics = json.loads((folder / METRICS).read_bytes())
            return cls(
                Recipe.load(folder / RECIPE),
                model,
                family,
                Outcome(**manifest["target"]),
                manifest["id"],
                metrics,
            )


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
    recipe = Recipe.load(found / RECIPE if found.is_dir() else found)
    if not recipe.__sklearn_is_fitted__():
        raise FileError(f"{path} lists steps, which have to be fitted first: give it to train as --recipe.")
    return recipe
