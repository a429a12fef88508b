"""Whether a regression's models learn the target as it is, or its logarithm."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np

from featwright.models.evaluation import Objective
from featwright.models.scales import shift_for_log
from featwright.models.validation import CVResult, ModelConfig


class TargetScales:
    """The first model on each kind of features tries a skewed target's logarithm too, and the others follow it."""

    def __init__(self, objective: Objective, y: np.ndarray, train: np.ndarray) -> None:
        self.objective = objective
        # Of mostly zeros, the logarithm says little but whether a value is 0, and the way back magnifies every error.
        # All rows count here, as the final fit takes the logarithm of each.
        may_take_log = not objective.problem.classes and y.min() >= 0 and np.median(y) > 0
        self.shift = shift_for_log(y[train]) if may_take_log else None

    def split(self, configs: Sequence[ModelConfig]) -> tuple[list[ModelConfig], list[ModelConfig]]:
        """Those that decide the scale, once on each scale; and the others."""
        deciding = {x.family.features: x for x in reversed(configs) if len(self._shifts(x)) > 1}.values()
        on_both = [dataclasses.replace(x, shift=shift) for x in configs if x in deciding for shift in self._shifts(x)]
        return on_both, [x for x in configs if x not in deciding]

    def following(self, config: ModelConfig, ranked: Sequence[CVResult]) -> ModelConfig:
        """On the scale of the best result among families of its kind."""
        shifts = self._shifts(config)
        alike = [x.config.shift for x in ranked if x.config.family.features == config.family.features]
        return dataclasses.replace(config, shift=alike[0] if alike and len(shifts) > 1 else shifts[0])

    def _shifts(self, config: ModelConfig) -> list[float | None]:
        """The scales that are worth trying: None for the target as it is, or a number for log(target + number)."""
        problem, family = self.objective.problem, config.family
        if problem.classes or problem.loss.log_link or not family.scales_target:
            return [None]
        if self.objective.metric.name == "rmsle":
            return [1.0]
        return [None] if family.name == "baseline" or self.shift is None else [None, self.shift]
