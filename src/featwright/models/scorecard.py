"""A scorecard: logistic regression on each column's weight of evidence, written as points for each bin."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from featwright.fitting.selectors import categorical, everything, numeric
from featwright.fitting.transformer import Transformer
from featwright.models.base import Dataset, Problem
from featwright.models.dense import DenseModel, Linear
from featwright.steps import Drop, Select, WeightOfEvidence

_LEAST_INFORMATION_VALUE = 0.005  # the textbook's 0.02 drops columns that still add to the AUC
# The usual scale: 600 points mean odds of 50 to 1 against the event, and each 20 more double them.
_POINTS, _ODDS, _POINTS_TO_DOUBLE = 600, 50, 20
POINTS_PER_LOG_ODDS = -_POINTS_TO_DOUBLE / math.log(2)
POINTS_AT_EVEN_ODDS = _POINTS + POINTS_PER_LOG_ODDS * math.log(_ODDS)


def scorecard_steps(monotone: Mapping[str, int] | None, problem: Problem) -> list[Transformer]:
    """Its features. `monotone` is about the positive class, and a weight of evidence about the second one."""
    sign, columns = 1 if problem.positive else -1, numeric() | categorical()
    directions: dict[str, Any] = {name: sign * direction for name, direction in (monotone or {}).items() if direction}
    selection = Select(method="information_value", threshold=_LEAST_INFORMATION_VALUE)
    return [Drop(everything() - columns), WeightOfEvidence(monotone=directions), selection]


class Scorecard(Linear):
    name = "scorecard"
    title = "a scorecard"
    features = "scorecard"

    def why_not(self, problem: Problem, *, weighted: bool = False, monotone: bool = False) -> str:
        return "" if problem.classes == 2 else "needs a target with two classes"

    def _path(self, data: Dataset, problem: Problem, penalties: Sequence[float]) -> Iterator[DenseModel]:
        """No coefficient may be negative, so that a riskier bin never gets more points than a safer one."""
        X = np.nan_to_num(data.X)  # with a time, the earliest rows have no out-of-fold weight of evidence: 0 is neutral
        monotone = [1 if problem.positive else -1] * X.shape[1]
        return super()._path(dataclasses.replace(data, X=X, monotone=monotone), problem, penalties)
