"""What each column of a training table is for, as in tidymodels. Every step respects these roles."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum


class Exclusion(Enum):
    """Why a column is not a predictor. The value is what a summary shows."""

    ID = "the id"
    GROUP = "the group"
    REQUESTED = "as asked"
    NOT_IN_TEST = "not in the test table"
    RESTATES_TARGET = "it restates the target"
    SUSPECTED_LEAK = "a suspected leak"

    @property
    def is_strict(self) -> bool:
        """Whether even a step that names the column may not make a feature of it."""
        return self in (Exclusion.NOT_IN_TEST, Exclusion.RESTATES_TARGET, Exclusion.SUSPECTED_LEAK)


@dataclass(frozen=True)
class Roles:
    """Columns by name. All but the target, the weight, the exposure and the excluded ones are predictors.

    Selectors pass over an excluded column and it is never an output, but a step can still use it by naming it.
    """

    target: str | None = None
    id: str | None = None  # names each prediction
    group: Sequence[str] = ()  # rows with the same values stay in one fold
    time: Sequence[str] = ()  # folds run forward by these
    excluded: Mapping[str, Exclusion] = field(default_factory=dict)
    weight: str | None = None  # how much each row counts
    exposure: str | None = None  # the time or size that the target is proportional to

    def predictors(self, columns: Iterable[str]) -> list[str]:
        others = {self.target, self.weight, self.exposure, *self.excluded}
        return [name for name in columns if name not in others]

    def excluding(self, columns: Iterable[str], why: Exclusion) -> Roles:
        return replace(self, excluded={**self.excluded, **dict.fromkeys(columns, why)})
