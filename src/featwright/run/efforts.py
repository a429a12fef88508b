"""How much work each stage gets. It follows the level and the table's size, never the clock."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

Level = Literal["quick", "normal", "thorough"]


@dataclass(frozen=True)
class Effort:
    discovery: Level
    rows: int  # that models are compared on
    folds: int  # the most that are fitted
    tuned: int  # leaders
    trials: int  # for each, on a small table
    work: float  # for each, in values learnt from; it settles the trials on a large table
    families: Collection[str] | None = None  # that are tried without being asked for: all

    def trials_for(self, values: int) -> int:
        return min(self.trials, round(self.work / values))

    def for_scoring(self) -> Effort:
        """A small table's honest score repeats the procedure for each fold."""
        return dataclasses.replace(self, trials=self.trials // 4)


EFFORTS: dict[Level, Effort] = {
    "quick": Effort("quick", 20_000, folds=2, tuned=0, trials=0, work=0, families=("lightgbm", "baseline", "linear")),
    "normal": Effort("normal", 50_000, folds=100, tuned=2, trials=6, work=1e6, families=None),
    "thorough": Effort("thorough", 200_000, folds=100, tuned=3, trials=30, work=2e7, families=None),
}
