"""How much work each stage gets. It follows the level and the table's size, never the clock."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

Level = Literal["quick", "normal", "thorough"]


ESSENTIAL = ("lightgbm", "baseline", "linear")


@dataclass(frozen=True)
class Effort:
    discovery: Level
    rows: int  # that models are compared on
    folds: int  # the most that are fitted
    families: Collection[str] | None  # that are tried without being asked for; None for all
    variants: int  # of each
    tuned: int  # leaders
    trials: int  # for each, on a small table
    work: float  # for each, in values learnt from; it settles the trials on a large table

    scoring_folds: int = 5
    pace: float = 1.0  # times the boosted trees' learning rate
    max_features: int | None = None  # unless the user says

    def trials_for(self, values: int) -> int:
        return min(self.trials, max(round(self.work / values), 1))

    def for_scoring(self) -> Effort:
        """A small table's honest score repeats the procedure for each fold, so each gets less."""
        if self.discovery == "thorough":
            return dataclasses.replace(self, trials=self.trials // 5)
        return dataclasses.replace(self, tuned=0, families=self.families or (*ESSENTIAL, "xgboost"))


EFFORTS: dict[Level, Effort] = {
    "quick": Effort(
        "quick",
        20_000,
        folds=2,
        families=ESSENTIAL,
        variants=1,
        tuned=0,
        trials=0,
        work=0,
        scoring_folds=3,
        pace=2.5,
        max_features=24,
    ),
    "normal": Effort("normal", 50_000, folds=100, families=None, variants=2, tuned=2, trials=6, work=3e5),
    "thorough": Effort("thorough", 200_000, folds=100, families=None, variants=2, tuned=3, trials=30, work=1e7),
}
