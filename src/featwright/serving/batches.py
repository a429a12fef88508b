"""From a run's input columns to the columns of its predictions, for one table or batch after batch."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from featwright.checks.drift import Drift, Profile
from featwright.checks.stale_events import EventsEnd
from featwright.engines.polars import execute
from featwright.errors import notify, without_notices
from featwright.expr.conversions import to_text
from featwright.fitting.target import Target
from featwright.models import FeatureKind
from featwright.models.base import matrix
from featwright.models.ensemble import Ensemble
from featwright.models.intervals import Intervals
from featwright.recipe import Recipe
from featwright.serving.reasons import find_reasons
from featwright.serving.scorecard import points, points_name
from featwright.tables.frames import to_frame

_BATCH_ROWS = 100_000
INTERVAL_ENDS = ("low", "high")


class WantedColumns(NamedTuple):
    """Which columns a table of predictions is to have."""

    labels: list[Any] | None = None  # the spelling of each class in the target's column; None leaves that column out
    proba: bool = False
    reasons: int = 0
    level: float | None = None  # of an interval
    interval_columns: Sequence[str] = ()
    points: bool = False  # of a scorecard


def probability_names(target: Target) -> list[str]:
    return [f"{target.name}_{to_text(label)}" for label in target.spellings]


def interval_names(target: Target) -> list[str]:
    return [f"{target.name}_{end}" for end in INTERVAL_ENDS]


@dataclass(frozen=True)
class Predictor:
    """The parts of a run that predict, with a request. This is all that is sent to Spark's executors.

    It takes the table's own columns together with those that were attached from related tables.
    """

    recipes: Mapping[FeatureKind, Recipe]  # without their related tables
    attached_names: Mapping[FeatureKind, Mapping[str, str]]  # the column for each of a plan's attached leaves
    ensemble: Ensemble
    target: Target
    profiles: Mapping[str, Profile]
    request: WantedColumns
    intervals: Intervals | None = None  # if the request has a level
    ends: Sequence[EventsEnd] = ()

    @property
    def schema(self) -> dict[str, pl.DataType]:
        labels, proba, reasons, _, interval_columns, with_points = self.request
        schema = {} if labels is None else {self.target.name: pl.Series(labels or [0.0]).dtype}
        schema |= dict.fromkeys(probability_names(self.target) if proba else interval_columns, pl.Float64())
        schema |= {points_name(self.target): pl.Float64()} if with_points else {}
        return schema | {f"reason_{position + 1}": pl.String() for position in range(reasons)}

    @contextlib.contextmanager
    def batches(self, watch_drift: bool = True) -> Iterator[Callable[[pl.DataFrame], pl.DataFrame]]:
        """A function that predicts a batch. When the block ends, one notice reports any drift in all batches."""
        drift = self._drift() if watch_drift else Drift({})

        def predict(rows: pl.DataFrame) -> pl.DataFrame:
            drift.add(columns := rows.to_dict())
            return self._output(columns)

        yield predict
        if notice := drift.notice():
            notify(notice)

    def predict(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Predict one table, with a notice about any drift."""
        if notice := self._drift().add(columns := rows.to_dict()).notice():
            notify(notice)
        return self._output(columns)

    def _drift(self) -> Drift:
        return Drift(self.profiles, [recipe.plan_ for recipe in self.recipes.values()], self.ends)

    def _output(self, columns: Mapping[str, pl.Series]) -> pl.DataFrame:
        labels, proba, reasons, level, _, with_points = self.request
        y_pred = self._values(columns, level)
        y_pred, *interval = y_pred.T if level else [y_pred]
        classes = self.ensemble.decision.of(y_pred) if self.target.labels else None
        output = [] if labels is None else [pl.Series(y_pred) if classes is None else pl.Series(labels).gather(classes)]
        output += map(pl.Series, y_pred.T if proba else interval)
        if with_points:
            positive = self.target.positive
            output.append(pl.Series(points(np.log(y_pred[:, positive] / y_pred[:, 1 - positive]))))
        if reasons:
            explained = np.full(len(y_pred), self.target.positive) if len(self.target.labels) == 2 else classes
            output += find_reasons(self._values, columns, y_pred, self.profiles, explained, reasons)
        return pl.DataFrame(dict(zip(self.schema, output, strict=True)))

    def _values(self, columns: Mapping[str, pl.Series], level: float | None = None) -> np.ndarray:
        """A number for each row; a row of probabilities; or with a `level`, the number and its interval's ends."""
        width = 3 if level else len(self.target.labels)
        parts = [np.empty((0, width) if width else 0)]
        with without_notices():  # the warning about drift covers them
            for rows in pl.DataFrame(dict(columns)).iter_slices(_BATCH_ROWS):
                y_pred = self.ensemble.predict(features := {kind: self._features(kind, rows) for kind in self.recipes})
                if level and self.intervals:
                    y_pred = np.column_stack(
                        [y_pred, self.intervals.predict(features, y_pred, level, self.ensemble.floor)]
                    )
                parts.append(y_pred)
        return np.concatenate(parts)

    def _features(self, kind: FeatureKind, rows: pl.DataFrame) -> np.ndarray:
        columns = to_frame(rows).columns
        columns |= {own: columns[name] for own, name in self.attached_names[kind].items()}
        features = execute(self.recipes[kind].plan_, columns, len(rows))
        return matrix(pl.DataFrame({str(i): column for i, column in enumerate(features)} or None, height=len(rows)))
