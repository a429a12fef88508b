"""The training procedure: find features, compare models, select a blend of them, and fit it."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from featwright.clock import seconds_left
from featwright.fitting.splits import RowSplit
from featwright.models import FeatureKind
from featwright.models.base import with_unseen_classes
from featwright.models.ensemble import Blend, Decision, Ensemble
from featwright.models.evaluation import Objective, Predictions
from featwright.models.validation import CVResult, fit_in_parallel
from featwright.progress import Progress
from featwright.recipe import Recipe
from featwright.threads import in_parallel
from featwright.training.efforts import Effort
from featwright.training.features import FeatureMaker, Features, feature_matrices
from featwright.training.leaderboard import Leaderboard
from featwright.training.model_list import ModelEntry
from featwright.training.offsets import fit_offsets
from featwright.training.splits import Splitter

_MOST_REPEATED = 3  # of a blend's members, when they are tried on other features
_SPARE_TIME = 4  # times what a search took, which must be left for another
_ALWAYS_REFITTED = 2  # times the rows that a selection was trained on: so many are fitted even if time is short


@dataclass(frozen=True)
class FittedModel:
    features: Mapping[FeatureKind, Features]  # those of the highest-weighted model first
    ensemble: Ensemble
    adjustments: Mapping[FeatureKind, Recipe] = dataclasses.field(default_factory=dict)

    @property
    def recipes(self) -> dict[FeatureKind, Recipe]:
        return {kind: features.recipe for kind, features in self.features.items()} | dict(self.adjustments)

    @property
    def rows(self) -> int:
        """How many it was fitted on."""
        return len(next(iter(self.features.values())).rows)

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
    features: Mapping[FeatureKind, Features]  # whose steps are refitted
    members: Sequence[CVResult]
    blend: Blend
    decision: Decision
    predictions: Predictions  # for the board's validation rows, with each choice cross-fitted

    @classmethod
    def of(cls, board: Leaderboard) -> Selection:
        """The last of single model, vote and stack, unless an earlier one is clearly better.

        Taking the lowest error would often pick a single model that was lucky, where the blend does better on new rows.
        """
        rows, options = board.rows, board.blended()

        def choice(among: np.ndarray) -> int:
            own, candidates = rows.take(among), [blended.y_pred[among] for _, blended in options]
            best, last = own.best(candidates), len(candidates) - 1
            return best if best == last or own.is_clearly_better(candidates[best], candidates[last]) else last

        members, best = options[choice(np.ones(len(rows.y), bool))]
        y_pred = np.empty_like(best.y_pred)
        for own, others in rows.parts():
            y_pred[own] = options[choice(others)][1].y_pred[own]
        decision = board.objective.decision(rows.y, best.y_pred, rows.weights)
        return cls(board, board.features[-1], members, best.blend, decision, rows.predictions(y_pred))

    @property
    def kinds(self) -> list[FeatureKind]:
        """Of the members' features, that of the highest-weighted one first."""
        return list(dict.fromkeys(member.config.features for member in self.members))

    @property
    def has_features(self) -> bool:
        return bool(self.features[self.kinds[0]].recipe.plan_.outputs)

    def baseline_instead(self) -> Selection:
        guessing = [result for result in self.board.results if result.config.family.name == "baseline"][:1]
        decision = Decision(None, self.decision.positive)
        return dataclasses.replace(self, members=guessing, blend=Blend(), decision=decision) if guessing else self

    def fit(self, rows: np.ndarray, key: Sequence[str] = (), rediscover: bool = False) -> FittedModel:
        """With `key`, each entity that those columns tell apart gets an offset.

        With `rediscover`, the features are searched for anew on these rows, unless a time limit is too near.
        """
        board, data, configs = self.board, self.board.maker.data, [member.config for member in self.members]
        rows = data.sample(rows, self.rows_in_time())
        if rediscover and seconds_left() > _SPARE_TIME * len(self.kinds) * board.longest_discovery:
            features = {kind: board.discover(kind, rows) for kind in self.kinds}
        else:
            refitted = in_parallel(lambda kind: board.maker.refit(self.features[kind], rows), self.kinds)
            features = dict(zip(self.kinds, refitted, strict=True))
        board.progress.doing("Fitting the models")
        with warnings.catch_warnings(action="ignore"):
            members = fit_in_parallel(
                lambda config, problem: config.fit(features[config.features].data, problem),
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

    def rows_in_time(self) -> int:
        """How many rows the members can be fitted on before any time limit. More rows also take more rounds."""
        seconds = [member.seconds for member in self.members]
        ratio = (seconds_left() / max(*seconds, sum(seconds) / pl.thread_pool_size(), 1e-3)) ** (2 / 3)
        return int(min(max(ratio, _ALWAYS_REFITTED) * len(self.board.splits[-1].train), len(self.board.maker.data.y)))


@dataclass(frozen=True)
class Procedure:
    maker: FeatureMaker
    entries: Sequence[ModelEntry]
    objective: Objective
    effort: Effort
    progress: Progress

    def select(self, splits: Sequence[RowSplit], like: Selection | None = None) -> Selection:
        """With `like`, only its highest-weighted models are tried, each with early stopping anew."""
        board = Leaderboard(self.maker, self.objective, self.effort, splits, self.progress)
        if like:
            board.repeat(like.members[:_MOST_REPEATED])
        else:
            board.compare(self.entries)
        return Selection.of(board)

    def select_within(self, rows: np.ndarray, like: Selection | None = None) -> Selection:
        """On splits of these rows, or of a sample of them."""
        data, options = self.maker.data, self.maker.options
        folds = None if options.validation is None else options.folds  # otherwise they are those of the score
        return self.select(Splitter(data, data.sample(rows, self.effort.rows)).for_selection(self.effort, folds), like)
