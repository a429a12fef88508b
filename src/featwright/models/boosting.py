"""What LightGBM, XGBoost and CatBoost share."""

from __future__ import annotations

import re
from collections.abc import Iterator

from featwright.models.base import Dataset, Hyperparameters, ModelFamily, Problem
from featwright.models.losses import ALL_LOSSES
from featwright.naming import free_name

MANY_COLUMNS = 300  # with more, most of the time goes to searching their bins
MAX_ROUNDS = 2_000


class Boosting(ModelFamily):
    path = "rounds"
    patience = 2
    portable = True
    takes_constraints = True
    losses = ALL_LOSSES

    def why_not(self, problem: Problem, *, weighted: bool = False, monotone: bool = False) -> str:
        if monotone and problem.loss.level is not None:  # each leaf is then set to a quantile of its own rows
            return f"can't keep monotone constraints with the {problem.loss.name} loss"
        return super().why_not(problem, weighted=weighted, monotone=monotone)

    def work(self, rows: int, columns: int, problem: Problem) -> int:
        """Each round searches for splits once for each class."""
        return super().work(rows, columns, problem) * problem.outputs

    def for_more_rows(self, settings: Hyperparameters, ratio: float) -> Hyperparameters:
        return {**settings, "rounds": round(settings["rounds"] * min(ratio, 9) ** 0.5)}


def checkpoint_rounds() -> Iterator[int]:
    """The numbers of boosting rounds at which the validation rows are scored."""
    rounds = 0
    while (rounds := rounds + max(10, rounds // 10)) <= MAX_ROUNDS:
        yield rounds


def feature_names(data: Dataset) -> list[str] | None:
    """The libraries refuse some punctuation, and LightGBM separates names by spaces."""
    names: dict[str, None] = {}
    for name in data.names:
        names[free_name(re.sub(r"\W", "_", name) or "_", names.__contains__)] = None
    return list(names) or None
