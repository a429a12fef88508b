"""The transformation of a numeric target for training, and its inverse for predictions."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from featwright.errors import DataError

_MIN_SKEWNESS = 0.75
_LOG_HEADROOM = 1.0  # how far above the largest target a prediction on the log scale may go


@dataclass(frozen=True)
class TargetScale:
    """Models see (t - centre) / spread, where t is the target or log(target + shift). The default changes nothing."""

    centre: float = 0.0
    spread: float = 1.0
    shift: float | None = None
    ceiling: float = 0.0  # of t, on the log scale
    factor: float = 1.0  # corrects the bias of exp(mean of the logarithm), which is below the mean

    @classmethod
    def of(cls, y: np.ndarray, shift: float | None, weights: np.ndarray | None = None) -> TargetScale:
        t = y if shift is None else np.log(y + shift)
        size = float(np.abs(t).max()) or 1.0  # squares could overflow
        variance = np.average((t / size - np.average(t / size, weights=weights)) ** 2, weights=weights)
        ceiling = 0.0 if shift is None else log_ceiling(y + shift)
        return cls(float(np.average(t, weights=weights)), float(np.sqrt(variance)) * size or 1.0, shift, ceiling)

    @classmethod
    def for_log_link(cls, y: np.ndarray, weights: np.ndarray | None = None) -> TargetScale:
        """The unit in which the variance equals the mean, as for counts. A penalty then means the same in any unit."""
        standard = cls.of(y, None, weights)
        if standard.centre <= 0:
            raise DataError("A deviance needs a target that is above 0 in some rows.")
        return cls(spread=standard.spread * (standard.spread / standard.centre))

    def forward(self, y: np.ndarray) -> np.ndarray:
        if self == UNSCALED:
            return y
        return np.asarray(((y if self.shift is None else np.log(y + self.shift)) - self.centre) / self.spread)

    def back(self, y_pred: np.ndarray) -> np.ndarray:
        if y_pred.ndim > 1:
            return y_pred
        t = y_pred * self.spread + self.centre
        return np.asarray(t if self.shift is None else np.exp(np.minimum(t, self.ceiling)) * self.factor - self.shift)


UNSCALED = TargetScale()


def log_ceiling(y: np.ndarray) -> float:
    """The highest prediction on the log scale. It is rounded, so as not to be one row's exact target."""
    return round(float(np.log(y.max())) + _LOG_HEADROOM, 1)


def shift_for_log(y: np.ndarray) -> float | None:
    """For a target with a long right tail and no negative values, what to add before taking its logarithm."""
    if y.min() < 0 or not np.ptp(y):
        return None
    scaled = y / y.max()
    if ((scaled - scaled.mean()) ** 3).mean() < _MIN_SKEWNESS * scaled.std() ** 3:
        return None
    return float(np.median(y[y > 0])) / 10
