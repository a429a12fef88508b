"""The maximum-likelihood power for Box-Cox and Yeo-Johnson."""

from __future__ import annotations

import numpy as np

# exp(power * log) must not overflow, nor come so near 0 that subtracting 1 erases the differences.
_LARGEST_EXPONENT = 200.0
_SMALLEST_EXPONENT = -20.0
_LARGEST_POWER = 50.0


def maximum_likelihood_power(values: np.ndarray, method: str) -> float:
    """The power that makes the values closest to normal. SciPy finds the same, but recomputes the logs at each step."""
    from scipy.optimize import minimize_scalar

    if method == "boxcox":
        above, below = np.log(values[values > 0]), np.empty(0)
    else:
        above, below = np.log1p(values[values >= 0]), np.log1p(-values[values < 0])
    count, log_jacobian = len(above) + len(below), above.sum() - below.sum()
    if count < 2 or np.ptp(np.concatenate([above, -below])) == 0:
        return 1.0

    def negative_log_likelihood(power: float) -> float:
        transformed = _box_cox(above, power)
        if len(below):
            transformed = np.concatenate([transformed, -_box_cox(below, 2 - power)])
        return float(count / 2 * np.log(max(transformed.var(), 1e-300)) - (power - 1) * log_jacobian)

    (low, high), (mirrored_high, mirrored_low) = _safe_powers(above), (2 - p for p in _safe_powers(below))
    low, high = max(low, mirrored_low), min(high, mirrored_high)
    if low >= high:
        return 1.0
    return float(
        minimize_scalar(negative_log_likelihood, bounds=(low, high), method="bounded", options={"xatol": 1e-7}).x
    )


def _box_cox(logs: np.ndarray, power: float) -> np.ndarray:
    return np.expm1(power * logs) / power if power else logs


def _safe_powers(logs: np.ndarray) -> tuple[float, float]:
    low, high = -_LARGEST_POWER, _LARGEST_POWER
    if len(logs):
        limits = [
            (_LARGEST_EXPONENT, logs.max()),
            (_LARGEST_EXPONENT, logs.min()),
            (_SMALLEST_EXPONENT, logs.mean()),
        ]
        for power in (float(exponent / log) for exponent, log in limits if abs(log) > 1e-9):
            low, high = (low, min(high, power)) if power > 0 else (max(low, power), high)
    return low, high
