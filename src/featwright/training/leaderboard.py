"""Models on shared splits: each family with its presets, and then blends of them."""

from __future__ import annotations

import functools
import time
import warnings
from collections.abc import Collection, Sequence

import numpy as np

from featwright.clock import share_of_time, time_is_up
from featwright.errors import DataError
from featwright.fitting.splits import RowSplit
from featwright.models import FeatureKind, Fold, ModelFamily, Problem
from featwright.models.blending import MAX_MEMBERS, Blended, cross_blend
from featwright.models.cross_fitting import ValidationRows
from featwright.models.evaluation import Objective
from featwright.models.portfolio import Preset, presets
from featwright.models.validation import CVResult, ModelConfig, cross_validate, fit_in_parallel
from featwright.progress import Progress
from featwright.training.efforts import ESSENTIAL, Effort
from featwright.training.features import FeatureMaker, Features
from featwright.training.model_list import ModelEntry
from featwright.training.splits import Splitter
from featwright.training.target_scales import TargetScales

_DISCOVERY_SHARE = 0.3  # of the time that is left, for each kind of features
_FIRST_MODEL_SECONDS = 2.0  # that it gets even if the time is up
_FEWEST_ROWS_TO_BLEND = 60
_FEWEST_MEMBERS = 3
_FASTEST_RATE = 0.2
_SHARE_FOR_REPEATING = 0.2  # of the effort's work


class Leaderboard:
    """Each split has its own features, which are discovered and fitted without its validation rows."""

    def __init__(
        self, maker: FeatureMaker, objective: Objective, effort: Effort, splits: Sequence[RowSplit], progress: Progress
    ) -> None:
        self.maker, self.objective, self.effort, self.progress, self.splits = maker, objective, effort, progress, splits
        self.features: list[dict[FeatureKind, Features]] = [{} for _ in splits]
        self.results: list[CVResult] = []
        self.blends: list[tuple[list[CVResult], Blended]] = []
        self.notes: dict[str, str] = {}  # on a family that has no score
        self.barred: dict[str, str] = {}
        self.titles: dict[str, str] = {}
        self.cut_short = False
        self.longest_discovery = 0.0  # in seconds, which only matter under a time limit
        self._folds: dict[FeatureKind, list[Fold]] = {}

    @property
    def validation_rows(self) -> np.ndarray:
        return np.concatenate([split.validation for split in self.splits])

    @property
    def all_rows(self) -> np.ndarray:
        return np.union1d(self.validation_rows, self.splits[-1].train)

    @property
    def fold(self) -> np.ndarray:
        """Of each validation row."""
        return np.repeat(np.arange(len(self.splits)), [len(split.validation) for split in self.splits])

    @functools.cached_property
    def rows(self) -> ValidationRows:
        data, rows = self.maker.data, self.validation_rows
        return ValidationRows(data.y[rows], data.weights_of(rows), Splitter(data, rows).parts(), self.objective)

    def compare(self, entries: Sequence[ModelEntry]) -> None:
        """Cross-validate each family's presets."""
        self.barred = {entry.family.name: entry.barred for entry in entries if entry.barred}
        self.titles = {entry.family.name: entry.family.title for entry in entries}
        self.notes = {entry.family.name: why for entry in entries if (why := self._why_not(entry))}
        configs = self._configs([entry for entry in entries if entry.family.name not in self.notes])
        scales = TargetScales(self.objective, self.maker.data.y, self.splits[-1].train)
        deciding, others = scales.split(configs)
        self._attempt(deciding, needs_one=True)
        self._attempt([scales.following(config, self.best_of_each()) for config in others], needs_one=True)

    def repeat(self, earlier: Sequence[CVResult]) -> None:
        """Try an earlier board's models on these features: the first, and as many more as take little work."""
        configs = [result.config.open_ended() for result in earlier]
        work = np.cumsum([self._work(config.family, config.features) for config in configs])
        self._attempt(configs[: max(int(sum(work <= _SHARE_FOR_REPEATING * self.effort.work)), 1)])

    def _attempt(self, configs: Sequence[ModelConfig], needs_one: bool = False) -> None:
        """Cross-validate them side by side. With `needs_one`, the board's first model runs even if the time is up."""
        if not configs:
            return
        folds, rows = {config.features: self._folds_for(config.features) for config in configs}, self.rows
        essential = configs[0] if needs_one and not self.results else None

        def attempt_one(config: ModelConfig, problem: Problem) -> CVResult | None:
            if config is not essential and time_is_up():
                self.notes[config.family.name] = "skipped: the time was up"
                return None
            self.progress.step(f"Trying {config.family.title}")
            try:
                return cross_validate(
                    config, folds[config.features], rows, problem, _FIRST_MODEL_SECONDS * (config is essential)
                )
            except Exception as error:  # one model's fault must not end the run
                reason = " ".join(str(error).split())[:200]
                self.notes[config.family.name] = f"failed: {type(error).__name__}: {reason}"
                return None

        with warnings.catch_warnings(action="ignore"):
            rows_in_one = len(self.splits[0].train) * (len(self.splits) == 1)  # several folds run side by side too
            self.results += filter(None, fit_in_parallel(attempt_one, configs, self.objective.problem, rows_in_one))
        self.cut_short = time_is_up()

    def discover(self, kind: FeatureKind, rows: np.ndarray) -> Features:
        self.progress.step(f"Finding features for {'trees' if kind == 'trees' else 'linear models'}")
        started = time.monotonic()
        found = self.maker.discover(kind, rows, self.effort.discovery, self.effort.max_features)
        self.longest_discovery = max(self.longest_discovery, time.monotonic() - started)
        return found

    def best_of_each(self) -> list[CVResult]:
        ranked = sorted(self.results, key=lambda result: result.error)
        return [t for i, t in enumerate(ranked) if all(t.config.family != u.config.family for u in ranked[:i])]

    def blended(self) -> list[tuple[list[CVResult], Blended]]:
        """What may ship, with its members: the best single model, and then the blends."""
        offered = [result for result in self.results if result.config.family.name not in self.barred]
        if not offered:
            raise DataError(f"No model could be trained. {'; '.join(f'{n} {w}' for n, w in self.notes.items())}")
        self._folds.clear()
        # Each member is fitted on all rows in the end, which on a long table is most of the work.
        most = int(np.clip(self.effort.rows_for_all_members // len(self.maker.data.y), _FEWEST_MEMBERS, MAX_MEMBERS))
        found = cross_blend([result.y_pred for result in offered], self.rows, self._blend_methods(offered), most)
        single, *self.blends = [([offered[i] for i in blended.members], blended) for blended in found]
        return [single, *self.blends]

    def _blend_methods(self, offered: Collection[CVResult]) -> list[str]:
        if len({result.config.family for result in offered}) < 2 or len(self.rows.y) < _FEWEST_ROWS_TO_BLEND:
            return []
        # A stack is fitted by least squares or log loss. It would also correct for a drift over time, which the final
        # model has already learnt from the later rows.
        suits_metric = self.objective.problem.classes or self.objective.metric.name in ("rmse", "r2")
        return ["vote", "stack"] if suits_metric and not self.maker.data.roles.time else ["vote"]

    def _why_not(self, entry: ModelEntry) -> str:
        weighted, monotone = self.maker.data.weights is not None, bool(self.maker.options.monotone)
        if why := entry.family.why_not(self.objective.problem, weighted=weighted, monotone=monotone):
            return f"left out: {why}"
        is_wanted = entry.named or self.effort.families is None or entry.family.name in self.effort.families
        return "" if is_wanted else "skipped at this effort"

    def _configs(self, entries: Sequence[ModelEntry]) -> list[ModelConfig]:
        """Each family's first preset, then each one's second, and so on, while the effort level allows more work."""
        problem, kinds, work = self.objective.problem, {entry.family.features for entry in entries}, 0
        configs: list[ModelConfig] = []
        for rank, entry, preset in self._presets(entries):
            family = entry.family
            kind = preset.features if preset.features in kinds else family.features
            if self._folds and kind not in self._folds and time_is_up():
                self.notes[family.name] = "skipped: the time was up"
                continue
            (rows, columns), own_work = self._folds_for(kind)[-1].train.X.shape, self._work(family, kind)
            if columns < preset.min_columns:
                continue
            is_wanted = entry.grid or (not rank and (entry.named or family.name in ESSENTIAL))
            if work + own_work > self.effort.work and not is_wanted:
                self.notes[family.name] = "skipped: too slow for this table"
                continue
            settings = {**family.defaults(rows, columns, problem), **preset.settings}
            if "learning_rate" in settings and not entry.grid:
                faster = settings["learning_rate"] * self.effort.learning_rate_factor
                settings["learning_rate"] = min(faster, _FASTEST_RATE)
            # Two presets may differ only in a kind of features that this run doesn't make.
            if (config := ModelConfig(family, settings, kind)) not in configs:
                configs.append(config)
                work += own_work
        return configs

    def _work(self, family: ModelFamily, kind: FeatureKind) -> int:
        trains = [fold.train for fold in self._folds_for(kind)]
        return sum(family.work(len(train), train.X.shape[1], self.objective.problem) for train in trains)

    def _presets(self, entries: Sequence[ModelEntry]) -> list[tuple[int, ModelEntry, Preset]]:
        """With each one's rank in its family. Those that may ship come first."""
        found = []
        for entry in entries:
            own = entry.grid or [preset for preset in presets(entry.family) if preset.tier <= self.effort.tier]
            found += [(rank, entry, preset) for rank, preset in enumerate(own)]
        return sorted(found, key=lambda x: (bool(x[1].barred), x[0]))

    def _folds_for(self, kind: FeatureKind) -> list[Fold]:
        """If the time runs out during the first kind's discovery, the earlier splits are given up."""
        if kind in self._folds:
            return self._folds[kind]
        folds: list[Fold] = []
        for position in reversed(range(len(self.splits))):
            if folds and not self._folds and time_is_up():
                self.splits, self.features = self.splits[position + 1 :], self.features[position + 1 :]
                break
            with share_of_time(_DISCOVERY_SHARE / (position + 1)):
                self.features[position][kind] = self.discover(kind, self.splits[position].train)
            folds.insert(0, self.maker.fold(self.features[position][kind], self.splits[position]))
        return self._folds.setdefault(kind, folds)
