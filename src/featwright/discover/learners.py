"""The quick models that the gate trains: like the user's model, at a fraction of its cost."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from featwright.discover.sample import Split
from featwright.models import Problem
from featwright.models.base import as_predictions
from featwright.models.metrics import loss
from featwright.numerics.regression import Regression, probabilities

_WEAK_SHARE = 0.8  # the weak model has made this share of the strong one's progress
LINEAR_REACH = 6  # in standard deviations: beyond it, a linear model's features are clipped


@dataclass(frozen=True)
class Trained:
    """Predictions for a split's held-out rows, and each column's share of the work."""

    strong: np.ndarray
    weak: np.ndarray
    importance: np.ndarray


def train_trees(X: np.ndarray, y: np.ndarray, problem: Problem, split: Split) -> Trained:
    import lightgbm

    classes, small = problem.classes, len(split.learn) < 2_500
    parameters: dict[str, Any] = {
        "objective": "l1" if problem.absolute else problem.task,
        "num_class": classes if classes > 2 else 1,
        "learning_rate": 0.12 if small else 0.2,
        "num_leaves": 8 if problem.has_many_classes else 16 if classes > 2 else 31,
        "bagging_fraction": 0.8,
        "bagging_freq": 1,
        "min_data_in_leaf": int(np.clip(len(split.learn) // 40, 2, 20)),
        "feature_fraction": 0.6,
        "lambda_l2": 1.0,
        "max_bin": 63 if small or problem.has_many_classes else 127,
        "bin_construct_sample_cnt": 4_000,
        "enable_bundle": False,
        "metric": "None",
        "seed": problem.seed,
        "num_threads": 1,
        "force_col_wise": True,
        "verbose": -1,
    }
    rows = lightgbm.Dataset(X[split.learn], y[split.learn], params=parameters)
    truth = y[split.held]
    booster = lightgbm.Booster(parameters, rows).add_valid(
        rows.create_valid(X[split.held], truth, params=parameters), ""
    )
    history: list[tuple[float, np.ndarray, int]] = []

    def record(predicted: np.ndarray, _: Any) -> tuple[str, float, bool]:
        said = as_predictions(predicted, classes == 2)
        error = float(np.abs(truth - said).mean()) if problem.absolute else loss(truth, said)
        history.append((error, said, booster.current_iteration()))
        return "", 0.0, False

    for rounds in [1, 1, 2, 2, 2, 3, 3, 4, *[6] * 5, *[10] * (10 if classes <= 2 else 2)]:
        for _ in range(rounds):
            booster.update()
        booster.eval_valid(record)
        best = min(history, key=lambda entry: entry[0])
        if history[-1][2] - best[2] >= 12:
            break
    enough = history[0][0] - _WEAK_SHARE * (history[0][0] - best[0])
    weak = next(said for error, said, _ in history if error <= enough)
    return Trained(best[1], weak, booster.feature_importance("gain", best[2]).astype(float))


def train_linear(X: np.ndarray, y: np.ndarray, problem: Problem, split: Split) -> Trained:
    classes, truth, y = problem.classes, y[split.held], y[split.learn]
    learn, held = standardised(X, split)
    design, penalty = np.column_stack([np.ones(len(learn)), learn]), np.append(0.0, np.ones(X.shape[1]))
    regression = Regression(design, None, penalty, np.zeros(len(y), int))
    strengths = np.array([600.0, 100.0, 15.0] if len(y) < 2_500 else [10.0]) / (1 if classes else 3)
    weights = regression.fit(y, classes, np.ones((len(strengths), 1), bool), strengths)
    scores = [held @ own[1:] + own[0] for own in weights.swapaxes(0, 1)]
    said = [
        as_predictions(probabilities(s).squeeze(-1 if classes == 2 else ()), classes == 2) if classes else s[:, 0]
        for s in scores
    ]
    best = int(np.argmin([loss(truth, predicted) for predicted in said]))
    return Trained(said[best], said[best], (weights[1:, best] ** 2).sum(axis=1))


def standardised(X: np.ndarray, split: Split) -> tuple[np.ndarray, np.ndarray]:
    """As the final recipe does it: gaps filled with the mean, then scaled and clipped."""
    learn, held = X[split.learn].astype(float), X[split.held].astype(float)
    gaps = np.isnan(learn)
    learn[gaps] = 0
    mean = learn.sum(axis=0) / np.maximum(len(learn) - gaps.sum(axis=0), 1)
    learn -= mean
    learn[gaps] = 0
    spread = np.sqrt(np.einsum("ij,ij->j", learn, learn) / len(learn))
    spread[spread <= 1e-9 * np.abs(mean)] = np.inf
    return (learn / spread).clip(-LINEAR_REACH, LINEAR_REACH), np.nan_to_num((held - mean) / spread).clip(
        -LINEAR_REACH, LINEAR_REACH
    )
