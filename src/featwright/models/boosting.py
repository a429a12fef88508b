"""What LightGBM, XGBoost and CatBoost share."""

from __future__ import annotations

import re
from collections.abc import Iterator

from featwright.models.base import Dataset, Hyperparameters, ModelFamily, Problem
from featwright.models.losses import ALL_LOSSES
from featwright.naming import free_name

MANY_COLUMNS = 300  # with more, most of the time goes to searching their bins
MAX_ROUNDS = 2_000
_HISTOGRAM_ROWS = 5_000  # searching the histograms takes about as long as filling them with so many rows
_MAX_RATIO, _MAX_GROWTH_OF_ROUNDS = 9, 1.6  # for a fit on more rows than the folds had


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
        """Each round searches every column's histogram for splits, once for each class."""
        return (rows + _HISTOGRAM_ROWS) * columns * problem.outputs

    def for_more_rows(self, settings: Hyperparameters, ratio: float) -> Hyperparameters:
        """More rows bear more boosting. Beyond some growth it comes from larger steps, which cost no time."""
        growth = min(ratio, _MAX_RATIO) ** 0.5
        rounds = {**settings, "rounds": round(settings["rounds"] * min(growth, _MAX_GROWTH_OF_ROUNDS))}
        faster = growth / _MAX_GROWTH_OF_ROUNDS
        return rounds | {"learning_rate": settings["learning_rate"] * faster} if faster > 1 else rounds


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
