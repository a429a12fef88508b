"""How much work each stage gets. It follows the effort level and the table's size, never the clock."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

EffortLevel = Literal["quick", "normal", "thorough"]
ESSENTIAL = ("lightgbm", "baseline", "linear")


@dataclass(frozen=True)
class Effort:
    discovery: EffortLevel
    rows: int  # the most that models are compared on
    folds: int  # the most that are fitted to compare them
    families: Collection[str] | None  # that are tried without being asked for; None for all
    variants: int  # preset configurations of each family
    tuned: int  # how many of the top-ranked families are tuned
    trials: int  # for each of those, on a small table
    tuning_budget: float  # for each, in feature values trained on, which limits the trials on a large table
    scoring_folds: int = 5
    learning_rate_factor: float = 1.0  # of boosted trees
    max_features: int | None = None  # unless the user says

    def trials_for(self, values: int) -> int:
        return min(self.trials, max(round(self.tuning_budget / values), 1))

    def for_scoring(self) -> Effort:
        """Cross-validation repeats the whole procedure for each fold, so each gets less."""
        if self.discovery == "thorough":
            return dataclasses.replace(self, trials=self.trials // 5)
        return dataclasses.replace(self, tuned=0, families=self.families or (*ESSENTIAL, "xgboost"))


EFFORTS: dict[EffortLevel, Effort] = {
    "quick": Effort(
        "quick", 20_000, folds=2, families=ESSENTIAL, variants=1, tuned=0, trials=0, tuning_budget=0,
        scoring_folds=3, learning_rate_factor=2.5, max_features=24,
    ),
    "normal": Effort("normal", 50_000, folds=100, families=None, variants=2, tuned=2, trials=6, tuning_budget=3e5),
    "thorough": Effort(
        "thorough", 200_000, folds=100, families=None, variants=2, tuned=3, trials=30, tuning_budget=1e7,
    ),
}  # fmt: skip
