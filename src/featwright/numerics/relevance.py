"""Measures of how columns relate to the target and to each other, computed on a sample."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from featwright.numerics.binning import weights_of_evidence
from featwright.numerics.groups import crossed, variance_explained

SelectedColumns = tuple[np.ndarray, np.ndarray]  # for each group: its score, and whether it is selected

_TREES = 100
_ROWS_PER_TREE = 4_000
_BINS = 10
_MAX_PROBES = 20
_SIGNIFICANCE = 0.01
_CRITICAL_Z = 2.58  # of a two-sided test at that level
MIN_INFORMATION_VALUE = 0.02  # below it, credit scoring calls a column useless


def as_matrix(columns: Sequence[pl.Series]) -> np.ndarray:
    """Floats, with NaN for missing values. Text is numbered in sorted order."""
    numbers = (c.rank("dense") if c.dtype == pl.String else c.to_physical() for c in columns)
    return np.stack([column.cast(pl.Float64).to_numpy() for column in numbers]).T  # each column in one piece


def correlations(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Pearson's, of each column of a with each of b, over the rows where both have values. 0 if undefined."""

    def centred(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        present = ~np.isnan(matrix)
        filled = matrix if (whole := present.all()) else np.where(present, matrix, 0)
        filled = filled / np.maximum(np.maximum(filled.max(axis=0, initial=0), -filled.min(axis=0, initial=0)), 1e-300)
        filled -= filled.sum(axis=0) / np.maximum(len(matrix) if whole else present.sum(axis=0), 1)
        return filled if whole else filled * present, present

    (a, in_a), (b, in_b) = [centred(a)] * 2 if a is b else (centred(a), centred(b))
    if in_a.all() and in_b.all():
        covariance, var_a, var_b = a.T @ b, np.einsum("ij,ij->j", a, a)[:, None], np.einsum("ij,ij->j", b, b)
    else:
        in_a, in_b = in_a.astype(float), in_b.astype(float)
        rows, sum_a, sum_b = np.maximum(in_a.T @ in_b, 1), a.T @ in_b, in_a.T @ b
        covariance = a.T @ b - sum_a * sum_b / rows
        var_a, var_b = (a * a).T @ in_b - sum_a**2 / rows, in_a.T @ (b * b) - sum_b**2 / rows
    varies = (var_a > 1e-24) & (var_b > 1e-24)
    return np.where(varies, covariance / np.sqrt(np.where(varies, var_a * var_b, 1)), 0).clip(-1, 1)


def _decile_codes(values: np.ndarray, like: np.ndarray | None = None) -> np.ndarray:
    """Bin by the deciles of `like`, or by its values if there are few. Missing values get 0."""
    present = values if like is None else like
    present = present[~np.isnan(present)]
    edges = np.unique(present)
    if len(edges) > 2 * _BINS:
        edges = np.unique(np.quantile(present, np.arange(1, _BINS) / _BINS))
    return np.where(np.isnan(values), 0, 1 + np.searchsorted(edges, values))


def stability_index(before: pl.Series, after: pl.Series) -> float:
    """The population stability index, over common levels or deciles."""
    if before.is_empty() or after.is_empty():
        return 0.0
    if before.dtype == pl.String:
        counts = before.drop_nulls().alias("level").value_counts().sort(["count", "level"], descending=True)
        common = counts.filter(pl.col("count") >= len(before) / 100)["level"]
        codes = [
            (text.replace_strict(common, range(2, len(common) + 2), default=1) * text.is_not_null()).to_numpy()
            if len(common)
            else text.is_not_null().cast(pl.Int64).to_numpy()
            for text in (before, after)
        ]
    else:
        a, b = as_matrix([before])[:, 0], as_matrix([after])[:, 0]
        codes = [_decile_codes(a), _decile_codes(b, like=a)]
    size = max(part.max() for part in codes) + 1
    old, new = (np.bincount(part, minlength=size) / len(part) for part in codes)
    return population_stability_index(old, new, min(len(before), len(after)))


def population_stability_index(old: np.ndarray, new: np.ndarray, rows: int) -> float:
    """The PSI of two sets of shares. Half a row is added to each bin, so that an empty one keeps it finite."""
    old, new = old + 0.5 / max(rows, 1), new + 0.5 / max(rows, 1)
    return float((new - old) @ np.log(new / old) / old.sum())


@dataclass(frozen=True)
class Scorer:
    """Scores groups of columns as predictors of the target, with a method for each of those of `Select`."""

    X: np.ndarray
    y: np.ndarray
    group: np.ndarray  # of each column
    is_text: np.ndarray
    classes: bool
    seed: int

    @property
    def groups(self) -> int:
        return int(self.group.max()) + 1

    def correlation(self) -> SelectedColumns:
        outcomes = (self.y[:, None] == np.unique(self.y) if self.classes else self.y[:, None]).astype(float)
        scores = np.abs(correlations(self.X, outcomes)).max(axis=1)
        critical = _CRITICAL_Z / np.sqrt(np.maximum((~np.isnan(self.X)).sum(axis=0), 1))
        for i in np.flatnonzero(self.is_text):
            scores[i] = max(variance_explained(self._codes(int(i)), y, adjusted=True) for y in outcomes.T) ** 0.5
        return self._best_in_group(scores), self._best_in_group(scores > critical) > 0

    def mutual_info(self) -> SelectedColumns:
        from scipy.special import chdtri

        outcome = np.unique(self.y if self.classes else _decile_codes(self.y), return_inverse=True)[1]
        scores, selected = np.zeros(self.groups), np.zeros(self.groups, bool)
        for group in range(self.groups):
            codes = self._group_codes(group)
            joint = np.zeros((codes.max() + 1, outcome.max() + 1))
            np.add.at(joint, (codes, outcome), 1 / len(codes))
            seen = joint > 0
            information = (joint[seen] * np.log(joint[seen] / np.outer(joint.sum(1), joint.sum(0))[seen])).sum()
            # By chance, 2n times the information is chi-squared; its mean is taken off the score.
            degrees = (joint.shape[0] - 1) * (joint.shape[1] - 1)
            scores[group] = max(information - degrees / (2 * len(codes)), 0)
            selected[group] = degrees and 2 * len(codes) * information > chdtri(degrees, _SIGNIFICANCE)
        return scores, selected

    def information_value(self) -> SelectedColumns:
        """With many classes, that of the class for which it is largest."""
        scores = np.zeros(self.groups)
        for group in range(self.groups):
            count = np.bincount(codes := self._group_codes(group))
            for label in np.unique(self.y)[1 if len(np.unique(self.y)) == 2 else 0 :]:
                events = np.bincount(codes, self.y == label)
                by_chance = (len(count) - 1) * count.sum() / max(events.sum() * (count - events).sum(), 1)
                scores[group] = max(scores[group], weights_of_evidence(count, events)[1].sum() - by_chance)
        return scores, scores >= MIN_INFORMATION_VALUE

    def importance(self) -> SelectedColumns:
        scores = np.bincount(self.group, self._forest(self.X, self.y).feature_importances_)
        return scores, scores >= scores.mean() - 1e-12

    def probe(self) -> SelectedColumns:
        rng = np.random.default_rng(self.seed)
        copied = np.resize(rng.permutation(self.groups), min(max(self.groups, 5), _MAX_PROBES))
        probes = [self.X[:, self.group == group][rng.permutation(len(self.X))] for group in copied]
        group = np.concatenate([self.group, *([self.groups + i] * p.shape[1] for i, p in enumerate(probes))])
        scores = np.bincount(group, self._forest(np.hstack([self.X, *probes]), self.y).feature_importances_)
        return scores[: self.groups], scores[: self.groups] > scores[self.groups :].max()

    def recursive(self, keep: int) -> SelectedColumns:
        remaining, rounds = np.ones(self.groups, bool), np.ones(self.groups)
        while remaining.sum() > keep:
            used = remaining[self.group]
            importance = self._forest(self.X[:, used], self.y).feature_importances_
            scores = np.where(remaining, np.bincount(self.group[used], importance, self.groups), np.inf)
            remaining[
                np.argsort(scores, kind="stable")[: min(max(remaining.sum() // 5, 1), remaining.sum() - keep)]
            ] = False
            rounds += remaining
        return rounds, remaining

    def permutation(self, fold: np.ndarray, trains_on: np.ndarray) -> SelectedColumns:
        """The last third of the folds is the validation set, so that groups and time are respected."""
        last = np.unique(fold)[-max(len(np.unique(fold)) // 3, 1) :]
        train = trains_on[last].all(axis=0)[fold]
        if not train.any():
            last = last[-1:]
            train = trains_on[last[0]][fold]
        validation = np.isin(fold, last)
        if not train.any() or validation.sum() < 2:
            return np.zeros(self.groups), np.ones(self.groups, bool)
        forest, X, y = self._forest(self.X[train], self.y[train]), self.X[validation], self.y[validation]

        def losses(matrix: np.ndarray) -> Any:
            matrix = matrix.clip(-1e30, 1e30)
            if not self.classes:
                return (forest.predict(matrix) - y) ** 2
            return ((forest.predict_proba(matrix) - (y[:, None] == forest.classes_)) ** 2).sum(axis=1)

        rng, base, increases = np.random.default_rng(self.seed), losses(X), []
        for group in range(self.groups):
            shuffled = X.copy()
            shuffled[:, self.group == group] = X[:, self.group == group][rng.permutation(len(X))]
            increases.append(losses(shuffled) - base)
        scores = np.mean(increases, axis=1)
        return scores, scores > 2 * np.std(increases, axis=1) / np.sqrt(len(y))

    def _forest(self, X: np.ndarray, y: np.ndarray) -> Any:
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        kind = RandomForestClassifier if self.classes else RandomForestRegressor
        forest = kind(
            _TREES,
            min_samples_leaf=5 if len(y) > 100 else 1,
            max_features="sqrt" if self.classes else 0.33,
            max_samples=min(len(y), _ROWS_PER_TREE),
            random_state=self.seed,
            n_jobs=-1 if X.size > 50_000 else None,
        )
        return forest.fit(X.clip(-1e30, 1e30), y).set_params(n_jobs=None)

    def _group_codes(self, group: int) -> np.ndarray:
        codes = np.zeros(len(self.y), np.int64)
        for i in np.flatnonzero(self.group == group):
            part = self._codes(int(i))
            codes = crossed(codes, part)
        return codes

    def _codes(self, column: int) -> np.ndarray:
        """The column as bins or categories. Categories with fewer than 5 rows are merged."""
        values = self.X[:, column]
        if not self.is_text[column]:
            return _decile_codes(values)
        codes = np.nan_to_num(values).astype(np.int64)
        return np.where(np.bincount(codes)[codes] >= 5, codes + 1, 0)

    def _best_in_group(self, scores: np.ndarray) -> np.ndarray:
        best = np.zeros(self.groups)
        np.maximum.at(best, self.group, scores)
        return best
