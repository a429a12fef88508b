"""What a regression minimises: squared or absolute errors, the quantile loss, or a Tweedie deviance."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

LossName = Literal["squared", "absolute", "quantile", "poisson", "gamma", "tweedie"]
ALL_LOSSES: tuple[LossName, ...] = get_args(LossName)
ALL_BUT_QUANTILE = tuple(name for name in ALL_LOSSES if name != "quantile")

_SMALLEST_MEAN = 1e-100  # a deviance is infinite at a prediction of 0
_FLOOR_SHARE = 1e-6  # of the mean target: the lowest prediction under a deviance


@dataclass(frozen=True)
class Loss:
    name: LossName = "squared"
    power: float = 0.0  # of a deviance: the variance is the mean to this power, from 1 (Poisson) to 2 (gamma)
    level: float | None = None  # the quantile that is predicted; None for the mean

    @property
    def log_link(self) -> bool:
        """Whether models predict the exponential of their score, which is always positive."""
        return self.power > 0

    def of(self, y: np.ndarray, y_pred: np.ndarray) -> np.ndarray:
        """The loss of each row."""
        if not self.log_link:
            error = y - y_pred
            if self.level is None:
                return np.asarray(error**2)
            return np.asarray(np.abs(error) if self.name == "absolute" else error * (self.level - (error < 0)))
        mean, p = np.maximum(y_pred, _SMALLEST_MEAN), self.power
        if p == 1:
            return np.asarray(2 * (y * np.log(np.where(y > 0, y, mean) / mean) - y + mean))
        if p == 2:
            return np.asarray(2 * (np.log(mean / y) + y / mean - 1))
        terms = y ** (2 - p) / ((1 - p) * (2 - p)) - y * mean ** (1 - p) / (1 - p) + mean ** (2 - p) / (2 - p)
        return np.asarray(2 * terms)

    def best_constant(self, y: np.ndarray, weights: np.ndarray | None = None) -> float:
        return float(np.average(y, weights=weights)) if self.level is None else quantile(y, self.level, weights)

    def floor(self, y: np.ndarray) -> float | None:
        """The lowest prediction that makes sense for this target, if there is one."""
        return None if y.min() < 0 else _FLOOR_SHARE * float(y.mean()) if self.log_link else 0.0


def quantile(values: np.ndarray, level: float, weights: np.ndarray | None = None) -> float:
    """A weight counts as so many copies. Where the level falls between two values, their mean."""
    order = np.argsort(values, kind="stable")
    total = np.cumsum(np.ones(len(values)) if weights is None else weights[order])
    ends = np.searchsorted(total, level * total[-1] * np.array([1 - 1e-12, 1 + 1e-12]))
    return float(values[order[ends.clip(max=len(values) - 1)]].mean())
