"""The whole of learning: features, the leaderboard and the choice. An honest score repeats all of it."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from featwright.fitting.splits import Split
from featwright.models import FeatureKind
from featwright.models.base import matrix, with_unseen_classes
from featwright.models.ensemble import Blend, Decision, Ensemble
from featwright.models.evaluation import Objective, Predictions
from featwright.models.validation import CVResult, fit_in_parallel
from featwright.progress import Progress
from featwright.sampling import stratified_sample
from featwright.training.efforts import Effort
from featwright.training.features import FeatureMaker, Features
from featwright.training.leaderboard import Leaderboard
from featwright.training.model_list import Entrant
from featwright.training.splits import Splitter

_FOLDS = 4
_MOST_REPEATED = 3
_ROWS_FOR_ALL_FOLDS = 300  # below, they cost nothing, and a choice on fewer would be mostly luck
_ROWS_FOR_FEWER_FOLDS = 25_000  # from here, two folds are as steady as all are on a smaller table


@dataclass(frozen=True)
class Fitted:
    features: Mapping[FeatureKind, Features]  # those of the weightiest model first
    ensemble: Ensemble

    def predict(self, X: pl.DataFrame, y: np.ndarray) -> Predictions:
        predicted = self.ensemble.predict({kind: matrix(f.recipe.transform(X)) for kind, f in self.features.items()})
        predicted = with_unseen_classes(predicted, next(iter(self.features.values())).data.y)
        return Predictions(y, predicted, self.ensemble.decision.of(predicted) if predicted.ndim > 1 else None)


@dataclass(frozen=True)
class Choice:
    """All that was chosen on some rows. It can be fitted on those, or on more."""

    board: Leaderboard
    members: Sequence[CVResult]
    blend: Blend
    decision: Decision

    @classmethod
    def of(cls, board: Leaderboard) -> Choice:
        members, blend, held = board.winner()
        return cls(board, members, blend, board.objective.decision(board.truth, held))

    def fit(self, rows: np.ndarray) -> Fitted:
        board, candidates = self.board, [member.candidate for member in self.members]
        kinds = dict.fromkeys(candidate.family.features for candidate in candidates)
        features = {kind: board.maker.refit(board.features[kind], rows) for kind in kinds}
        with warnings.catch_warnings(action="ignore"):
            members = fit_in_parallel(
                lambda c, problem: c.fit(features[c.family.features].data, problem),
                candidates,
                board.objective.problem,
                len(rows),
            )
        never_negative = not board.objective.problem.classes and board.maker.data.y[rows].min() >= 0
        return Fitted(features, Ensemble(members, self.blend, self.decision, 0.0 if never_negative else None))


@dataclass(frozen=True)
class Procedure:
    maker: FeatureMaker
    entrants: Sequence[Entrant]
    objective: Objective
    effort: Effort
    progress: Progress

    def choose(self, rows: np.ndarray) -> Choice:
        board = self._board(rows, self.effort.folds)
        board.compare(self.entrants)
        return Choice.of(board)

    def choose_on_splits(self, rows: np.ndarray, splits: Sequence[Split], choices: Sequence[Choice]) -> Choice:
        """After cross-validation, each of its folds has features that were discovered without its held-out rows."""
        found = [choice.board.features for choice in choices]
        board = Leaderboard(self.maker, self.objective, self.effort, rows, splits, self.progress, found)
        board.compare(self.entrants)
        return Choice.of(board)

    def choose_among(self, earlier: Choice, rows: np.ndarray) -> Choice:
        """The chief models again, with their settings, but its own number of trees or penalty for these features."""
        board = self._board(rows, 2)
        for member in earlier.members[:_MOST_REPEATED]:
            board.attempt(member.candidate.open_ended())
        return Choice.of(board)

    def for_scoring(self) -> Procedure:
        """What can't be chosen can't change a score."""
        entrants = [entrant for entrant in self.entrants if not entrant.barred]
        return dataclasses.replace(self, entrants=entrants, effort=self.effort.for_scoring())

    def _board(self, rows: np.ndarray, most_folds: int) -> Leaderboard:
        maker, folds = self.maker, self.maker.options.folds
        rows = stratified_sample(
            rows, self.effort.rows, maker.data.y if self.objective.problem.classes else None, maker.options.seed
        )
        splits = Splitter(maker.data, rows, maker.options).inner_folds(int(folds or _FOLDS))
        if len(rows) >= _ROWS_FOR_ALL_FOLDS and (not folds or most_folds < self.effort.folds):
            splits = splits[-(2 if len(rows) >= _ROWS_FOR_FEWER_FOLDS else most_folds) :]
        return Leaderboard(maker, self.objective, self.effort, rows, splits, self.progress)
