"""How much work each stage gets. It follows the effort level and the table's size, never the clock."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

EffortLevel = Literal["quick", "normal", "thorough"]
ESSENTIAL = ("lightgbm", "baseline", "linear")


@dataclass(frozen=True)
class Effort:
    discovery: EffortLevel
    rows: int  # the most that models are compared on
    folds: int  # of the cross-validation of a small table
    validation_rows: int  # a larger table gets as many folds as it takes to have so many
    families: Collection[str] | None  # that are tried without being asked for; None for all
    tier: int  # the highest of the portfolio's presets
    work: float  # in the units of `ModelFamily.work`: once it is spent, only essential and named models are tried
    learning_rate_factor: float = 1.0  # of boosted trees
    max_features: int | None = None  # unless the user says

    @property
    def rows_for_scoring(self) -> int:
        """The most that a selection is refitted on for its test score. The final model has all rows."""
        return 4 * self.rows

    @property
    def rows_for_all_members(self) -> int:
        """For the final fits of a blend's members together, which limits their number."""
        return 40 * self.rows


EFFORTS: dict[EffortLevel, Effort] = {
    "quick": Effort(
        "quick", 20_000, folds=3, validation_rows=1_000, families=ESSENTIAL, tier=0, work=2.5e7,
        learning_rate_factor=2.0, max_features=24,
    ),
    "normal": Effort(
        "normal", 50_000, folds=5, validation_rows=2_000, families=None, tier=1, work=3e7,
    ),
    "thorough": Effort(
        "thorough", 200_000, folds=5, validation_rows=8_000, families=None, tier=2, work=3e8,
    ),
}  # fmt: skip
