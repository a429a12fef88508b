"""Models on shared folds: each with its defaults, then the top-ranked tuned, then blends of them."""

from __future__ import annotations

import dataclasses
import functools
import warnings
from collections.abc import Mapping, Sequence

import numpy as np

from featwright.clock import share_of_time, time_is_up
from featwright.errors import DataError
from featwright.fitting.splits import Split
from featwright.models import FeatureKind, Fold, ModelFamily
from featwright.models.base import Hyperparameters
from featwright.models.blending import Blended, cross_blend
from featwright.models.ensemble import Blend
from featwright.models.evaluation import Objective
from featwright.models.scales import shift_for_log
from featwright.models.tuning import search
from featwright.models.validation import CVResult, ModelConfig, cross_validate
from featwright.progress import Progress
from featwright.threads import in_parallel
from featwright.training.efforts import ESSENTIAL, Effort
from featwright.training.features import FeatureMaker, Features
from featwright.training.model_list import ModelEntry

_DISCOVERY_SHARE = 0.3  # of the time that is left, for each kind of features
_MOST_BLENDED, _MOST_OF_A_FAMILY = 9, 3
_FEWEST_ROWS_TO_BLEND = 60
_WORTH_BLENDING = 0.001  # the share of the error that a blend has to cut
_FASTEST_RATE = 0.2
_TOO_SLOW = 3e7  # rows times features times classes


class Leaderboard:
    def __init__(
        self, maker: FeatureMaker, objective: Objective, effort: Effort, rows: np.ndarray, splits: Sequence[Split],
        progress: Progress, found_in_splits: Sequence[Mapping[FeatureKind, Features]] = (),
    ) -> None:  # fmt: skip
        self.maker, self.objective, self.effort, self.progress = maker, objective, effort, progress
        self.rows, self.splits, self.found_in_splits = rows, splits, found_in_splits
        self.validation_rows = np.concatenate([split.validation for split in splits])
        self.fold = np.repeat(np.arange(len(splits)), [len(split.validation) for split in splits])
        self.y_true, self.weights = maker.data.y[self.validation_rows], maker.data.weights_of(self.validation_rows)
        self.features: dict[FeatureKind, Features] = {}
        self.results: list[CVResult] = []
        self.blends: list[tuple[list[CVResult], Blended]] = []
        self.notes: dict[str, str] = {}  # on a family that has no score
        self.barred: dict[str, str] = {}
        self.titles: dict[str, str] = {}
        self.cut_short = False
        self._folds: dict[FeatureKind, list[Fold]] = {}

    def compare(self, entries: Sequence[ModelEntry]) -> None:
        self.barred = {entry.family.name: entry.barred for entry in entries if entry.barred}
        self.titles = {entry.family.name: entry.family.title for entry in entries}
        for entry in entries:
            self.progress.step(f"Trying {entry.family.title}")
            if why := self._why_not(entry):
                self.notes[entry.family.name] = why
                continue
            columns = self._folds_for(entry.family.features)[0].train.X.shape[1]
            defaults = entry.family.defaults(len(self.splits[0].train), columns, self.objective.problem)
            for cell in entry.grid or entry.family.variants[: self.effort.variants]:
                settings = {**defaults, **cell}
                if "learning_rate" in settings and not entry.grid:
                    settings["learning_rate"] = min(
                        settings["learning_rate"] * self.effort.learning_rate_factor, _FASTEST_RATE
                    )
                self._try_on_either_scale(ModelConfig(entry.family, settings))
        self.progress.step("Tuning the best models")
        with_grid = [entry.family for entry in entries if entry.grid]
        top_ranked = [t for t in self.best_of_each() if self._may_ship(t) and t.config.family.cost]
        for best in top_ranked[: self.effort.tuned]:
            if best.config.family not in with_grid:
                self._tune(best.config.open_ended())
        self.cut_short = time_is_up()

    def attempt(self, config: ModelConfig) -> CVResult | None:
        """A model that fails doesn't end the run. The first is seen through even if the time is up."""
        if self.results and time_is_up():
            return None
        folds = self._folds_for(config.family.features)
        try:
            with warnings.catch_warnings(action="ignore"):
                self.results.append(cross_validate(config, folds, self.objective, may_hurry=bool(self.results)))
        except Exception as error:
            self.notes[config.family.name] = f"failed: {type(error).__name__}: {' '.join(str(error).split())[:200]}"
            return None
        return self.results[-1]

    def best_of_each(self) -> list[CVResult]:
        ranked = sorted(self.results, key=lambda result: result.error)
        return [t for i, t in enumerate(ranked) if all(t.config.family != u.config.family for u in ranked[:i])]

    def winner(self) -> tuple[list[CVResult], Blend, np.ndarray]:
        """The models to ship, their blend, and its out-of-fold predictions. A blend is kept only where it wins."""
        ranked = sorted(filter(self._may_ship, self.results), key=lambda result: result.error)
        if not ranked:
            raise DataError(f"No model could be trained. {'; '.join(f'{n} {w}' for n, w in self.notes.items())}")
        best, error = ([ranked[0]], Blend(), ranked[0].y_pred), ranked[0].error
        families = [result.config.family for result in ranked]
        offered = [t for i, t in enumerate(ranked) if families[:i].count(families[i]) < _MOST_OF_A_FAMILY]
        offered = offered[:_MOST_BLENDED]
        if len(set(families)) > 1 and len(self.splits) > 1 and len(self.y_true) >= _FEWEST_ROWS_TO_BLEND:
            for blended in cross_blend(
                [t.y_pred for t in offered], self.y_true, self.fold, self.objective, self.weights
            ):
                members = [offered[i] for i in blended.members]
                if len(members) > 1:
                    self.blends.append((members, blended))
                    own = self.objective.error(self.y_true, blended.y_pred, self.weights)
                    if own < error * (1 - _WORTH_BLENDING):
                        best, error = (members, blended.blend, blended.y_pred), own
        self._folds.clear()
        return best

    def _may_ship(self, result: CVResult) -> bool:
        return result.config.family.name not in self.barred

    def _why_not(self, entry: ModelEntry) -> str:
        family, outputs = entry.family, self.objective.problem.outputs
        weighted, monotone = self.weights is not None, bool(self.maker.options.monotone)
        if why := family.why_not(self.objective.problem, weighted=weighted, monotone=monotone):
            return f"left out: {why}"
        if self.results and time_is_up():
            return "skipped: the time was up"
        if entry.named:
            return ""
        if self.effort.families is not None and family.name not in self.effort.families:
            return "skipped at this effort"
        X = self._folds_for(family.features)[0].train.X
        slow = family.name not in ESSENTIAL and X.size * outputs > _TOO_SLOW
        return "skipped: too slow for this table" if slow else ""

    def _folds_for(self, kind: FeatureKind) -> list[Fold]:
        if kind not in self._folds:
            self.progress.doing(f"Finding features for {'trees' if kind == 'trees' else 'linear models'}")
            with share_of_time(_DISCOVERY_SHARE):
                self.features[kind] = self.maker.discover(
                    kind, self.rows, self.effort.discovery, self.effort.max_features
                )
            # Features that were discovered on all the rows would favour the models that rely on them most.
            found = [own.get(kind, self.features[kind]) for own in self.found_in_splits or [{}] * len(self.splits)]
            self._folds[kind] = in_parallel(lambda i: self.maker.fold(found[i], self.splits[i]), range(len(found)))
            self.progress.doing(None)
        return self._folds[kind]

    def _try_on_either_scale(self, config: ModelConfig) -> None:
        """The first model on each kind of features tries a skewed target's logarithm too, and the others follow it."""
        family, problem = config.family, self.objective.problem
        if problem.classes or problem.loss.log_link or not family.scales_target:
            shifts: list[float | None] = [None]
        elif self.objective.metric.name == "rmsle":
            shifts = [1.0]
        elif family.name == "baseline" or self._log_shift is None:
            shifts = [None]
        else:
            alike = [t for t in self.best_of_each() if _same_scale(t.config.family, family)]
            shifts = [alike[0].config.shift] if alike else [None, self._log_shift]
        for shift in shifts:
            self.attempt(dataclasses.replace(config, shift=shift))

    @functools.cached_property
    def _log_shift(self) -> float | None:
        y = self.maker.data.y  # the final fit takes the logarithm of every row's target
        # Of mostly zeros, the logarithm says little but whether a value is 0, and the way back magnifies every error.
        return shift_for_log(y[self.rows]) if y.min() >= 0 and np.median(y) > 0 else None

    def _tune(self, config: ModelConfig) -> None:
        def error_of(settings: Hyperparameters) -> float | None:
            result = self.attempt(dataclasses.replace(config, settings={**config.settings, **settings}))
            return result.error if result else None

        problem = self.objective.problem
        if trials := self.effort.trials_for(
            self._folds[config.family.features][0].train.X.size * problem.outputs * config.family.cost
        ):
            search(config.family, error_of, trials, problem.seed)


def _same_scale(a: ModelFamily, b: ModelFamily) -> bool:
    return a.features == b.features and a.scales_target and a.name != "baseline"
