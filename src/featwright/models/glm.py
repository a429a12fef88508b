"""Linear models with an L2 penalty that scikit-learn doesn't fit: any `Loss`, and slopes whose signs are bounded."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from featwright.models.base import Dataset, Problem
from featwright.models.losses import quantile

_BOUNDS = {0: (None, None), 1: (0, None), -1: (None, 0)}
_ROUNDING = 0.02  # of the quantile loss's corner, in standard deviations of the target
_MAX_SCORE = 100.0  # on the log scale, so that a trial step can't overflow
_SOLVER = {"maxiter": 300, "ftol": 1e-11, "gtol": 1e-7}


def glm_path(data: Dataset, problem: Problem, penalties: Sequence[float]) -> Iterator[tuple[np.ndarray, float]]:
    """The slopes and the intercept for each penalty, for a numeric target or the log odds of the second of two classes.

    They minimise the sum of the weighted losses (half the deviance) plus penalty / 2 times the squared slopes.
    """
    from scipy.optimize import minimize

    X, y, loss, total = data.X, data.y, problem.loss, data.total_weight
    shares = (np.ones(len(y)) if data.weights is None else data.weights) / total

    def objective(coefficients: np.ndarray, penalty: float) -> tuple[float, np.ndarray]:
        slopes = coefficients[1:]
        values, derivatives = _loss_and_derivative(X @ slopes + coefficients[0], y, problem)
        derivatives = derivatives * shares
        gradient = np.append(derivatives.sum(), derivatives @ X + penalty * slopes)
        return values @ shares + penalty * slopes @ slopes / 2, gradient

    bounds = [_BOUNDS[direction] for direction in (0, *data.directions(problem))]
    found = np.zeros(len(bounds))
    found[0] = np.log(y @ shares) if loss.log_link else 0.0
    for penalty in penalties:
        found = minimize(objective, found, (penalty / total,), "L-BFGS-B", True, bounds=bounds, options=_SOLVER).x
        slopes = found[1:]  # the rounded corner would bias a quantile's intercept
        yield slopes, found[0] if loss.level is None else quantile(y - X @ slopes, loss.level, data.weights)


def _loss_and_derivative(scores: np.ndarray, y: np.ndarray, problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    from scipy.special import expit

    loss = problem.loss
    if problem.classes:
        return np.logaddexp(0, scores) - y * scores, expit(scores) - y
    if loss.log_link:
        mean = np.exp(scores.clip(-_MAX_SCORE, _MAX_SCORE))
        return loss.of(y, mean) / 2, (mean - y) * mean ** (1 - loss.power)
    excess = scores - y
    if loss.level is None:
        return excess**2 / 2, excess
    return _ROUNDING * np.logaddexp(0, excess / _ROUNDING) - loss.level * excess, expit(excess / _ROUNDING) - loss.level
