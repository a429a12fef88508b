"""How far a target looks ahead, inferred from how it changes between the cutoff times of one entity.

Targets such as "buys in the next 90 days", taken every 30 days, share outcomes with their neighbours. The mean squared
difference between an entity's targets (the variogram) then grows steadily with their distance until they share
nothing, and there it levels off abruptly. A target that only drifts, or has a season, shows no such corner.
"""

from __future__ import annotations

import numpy as np

_MAX_VALUES = 500_000  # of entities times cutoffs: more entities would not change the answer
_MAX_LAG = 400  # a year of daily cutoffs
_MIN_RISE = 0.25  # of the first step's rise: every step inside the horizon adds at least this much
_MAX_RISE_BEYOND, _STEPS_BEYOND = 0.4, 3  # of the last step inside the horizon: the next few each add less
_MIN_Z = 3  # of the whole rise after the first step


def overlapping_steps(entity: np.ndarray, step: np.ndarray, y: np.ndarray) -> int:
    """The number of steps between cutoffs that each target covers, or 0 if targets don't seem to overlap.

    `entity` and `step` are codes from 0 that together identify a row, and `step` is in order of time.
    """
    from scipy.stats import rankdata

    steps, ranks = int(step.max()) + 1, rankdata(y)
    ranks -= (np.bincount(step, ranks) / np.bincount(step))[step]  # what all entities share is no overlap
    sampled = entity < max(_MAX_VALUES // steps, 1)
    grid = np.full((steps, entity[sampled].max() + 1), np.nan)
    grid[step[sampled], entity[sampled]] = ranks[sampled]
    longest = min(steps // 2, _MAX_LAG)  # a longer horizon would leave no rows to train on
    variogram, errors = [0.0], [0.0]
    for lag in range(1, min(longest + _STEPS_BEYOND + 1, steps)):
        squares = (grid[lag:] - grid[:-lag]) ** 2
        if not len(squares := squares[~np.isnan(squares)]):
            break
        variogram.append(squares.mean())
        errors.append(squares.std() / len(squares) ** 0.5)
    rises, found = np.diff(variogram), 0
    for lag in range(2, min(longest + 1, len(rises))):
        if rises[lag - 1] <= _MIN_RISE * rises[0]:
            break
        levels_off = max(rises[lag], rises[lag : lag + _STEPS_BEYOND].mean()) < _MAX_RISE_BEYOND * rises[lag - 1]
        if levels_off and variogram[lag] - variogram[1] > _MIN_Z * np.hypot(errors[lag], errors[1]):
            found = lag
    return found
