"""The training procedure: find features, compare models and select. A test score repeats all of it."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from featwright.fitting.splits import Split
from featwright.models import FeatureKind
from featwright.models.base import with_unseen_classes
from featwright.models.ensemble import Blend, Decision, Ensemble
from featwright.models.evaluation import Objective, Predictions
from featwright.models.validation import CVResult, fit_in_parallel
from featwright.progress import Progress
from featwright.recipe import Recipe
from featwright.sampling import stratified_sample
from featwright.training.efforts import Effort
from featwright.training.features import FeatureMaker, Features, feature_matrices
from featwright.training.leaderboard import Leaderboard
from featwright.training.model_list import ModelEntry
from featwright.training.offsets import fit_offsets
from featwright.training.splits import Splitter

_FOLDS = 4
_MOST_REPEATED = 3  # of a blend's members, when they are tried on other features
_ROWS_FOR_ALL_FOLDS = 300  # below, they cost nothing, and a selection on fewer would be mostly luck
_ROWS_FOR_FEWER_FOLDS = 25_000  # from here, two folds are as steady as all are on a smaller table


@dataclass(frozen=True)
class FittedModel:
    features: Mapping[FeatureKind, Features]  # those of the highest-weighted model first
    ensemble: Ensemble
    adjustments: Mapping[FeatureKind, Recipe] = dataclasses.field(default_factory=dict)

    @property
    def recipes(self) -> dict[FeatureKind, Recipe]:
        return {kind: features.recipe for kind, features in self.features.items()} | dict(self.adjustments)

    @property
    def has_features(self) -> bool:
        return bool(next(iter(self.features.values())).recipe.plan_.outputs)

    @property
    def inputs(self) -> set[str]:
        """The columns that the features are made from."""
        return {x.name for features in self.features.values() for x in features.recipe.plan_.inputs}

    def predict(
        self,
        X: pl.DataFrame,
        y: np.ndarray,
        weights: np.ndarray | None,
        related: Mapping[str, pl.DataFrame] | None = None,
    ) -> Predictions:
        y_pred = self.ensemble.predict(feature_matrices(self.recipes, X, related))
        y_pred = with_unseen_classes(y_pred, next(iter(self.features.values())).data.y)
        return Predictions(y, y_pred, self.ensemble.decision.of(y_pred) if y_pred.ndim > 1 else None, weights)


@dataclass(frozen=True)
class Selection:
    """The features, models and blend that were selected on some rows. It can be fitted on those, or on more."""

    board: Leaderboard
    members: Sequence[CVResult]
    blend: Blend
    decision: Decision

    @classmethod
    def of(cls, board: Leaderboard) -> Selection:
        members, blend, y_pred = board.winner()
        return cls(board, members, blend, board.objective.decision(board.y_true, y_pred, board.weights))

    def baseline_instead(self) -> Selection:
        guessing = [result for result in self.board.results if result.config.family.name == "baseline"][:1]
        return Selection(self.board, guessing, Blend(), Decision(None, self.decision.positive)) if guessing else self

    def fit(self, rows: np.ndarray, key: Sequence[str] = ()) -> FittedModel:
        """With `key`, each entity that those columns tell apart gets an offset."""
        board, data, configs = self.board, self.board.maker.data, [member.config for member in self.members]
        kinds = dict.fromkeys(config.family.features for config in configs)
        features = {kind: board.maker.refit(board.features[kind], rows) for kind in kinds}
        with warnings.catch_warnings(action="ignore"):
            members = fit_in_parallel(
                lambda config, problem: config.fit(features[config.family.features].data, problem),
                configs,
                board.objective.problem,
                len(rows),
            )
        loss = board.objective.problem.loss
        floor = None if data.problem.classes else loss.floor(data.y[rows])
        fitted = FittedModel(features, Ensemble(members, self.blend, self.decision, floor))
        if not key or "scorecard" in features:  # whose table must be all that there is to it
            return fitted
        X = data.X[rows]
        offsets = fit_offsets(X, key, fitted.predict(X, data.y[rows], data.weights_of(rows)), loss.log_link)
        return dataclasses.replace(fitted, adjustments={"log_offsets" if loss.log_link else "offsets": offsets})


@dataclass(frozen=True)
class Procedure:
    maker: FeatureMaker
    entries: Sequence[ModelEntry]
    objective: Objective
    effort: Effort
    progress: Progress

    def select(self, rows: np.ndarray) -> Selection:
        board = self._board(rows, self.effort.folds)
        board.compare(self.entries)
        return Selection.of(board)

    def select_on_splits(self, rows: np.ndarray, splits: Sequence[Split], earlier: Sequence[Selection]) -> Selection:
        """After cross-validation, each split has features that were discovered without its validation rows."""
        found = [selection.board.features for selection in earlier]
        board = Leaderboard(self.maker, self.objective, self.effort, rows, splits, self.progress, found)
        board.compare(self.entries)
        return Selection.of(board)

    def select_among(self, earlier: Selection, rows: np.ndarray) -> Selection:
        """The highest-weighted models again, with a new number of trees or a new penalty for these features."""
        board = self._board(rows, 2)
        for member in earlier.members[:_MOST_REPEATED]:
            board.attempt(member.config.open_ended())
        return Selection.of(board)

    def for_scoring(self) -> Procedure:
        """A model that can't be selected can't change a score."""
        entries = [entry for entry in self.entries if not entry.barred]
        return dataclasses.replace(self, entries=entries, effort=self.effort.for_scoring())

    def _board(self, rows: np.ndarray, most_folds: int) -> Leaderboard:
        data, folds = self.maker.data, self.maker.options.folds
        rows = stratified_sample(rows, self.effort.rows, data.y if data.problem.classes else None, data.problem.seed)
        splits = Splitter(data, rows).inner_folds(int(folds or _FOLDS))
        if len(rows) >= _ROWS_FOR_ALL_FOLDS and (not folds or most_folds < self.effort.folds):
            splits = splits[-(2 if len(rows) >= _ROWS_FOR_FEWER_FOLDS else most_folds) :]
        return Leaderboard(self.maker, self.objective, self.effort, rows, splits, self.progress)
