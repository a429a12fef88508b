"""What LightGBM and XGBoost share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from featwright.expr import Const, Expr
from featwright.models import sql
from featwright.models.base import Family, Hyperparameters

MANY_COLUMNS = 300  # with more, most of the time goes to searching their bins
_MAX_ROUNDS = 2_000


class Boosting(Family):
    path = "rounds"
    patience = 2
    cost = 1
    portable = True

    def for_more_rows(self, settings: Hyperparameters, ratio: float) -> Hyperparameters:
        return {**settings, "rounds": round(settings["rounds"] * min(ratio, 9) ** 0.5)}


def checkpoint_rounds() -> Iterator[int]:
    """The numbers of boosting rounds at which the validation rows are scored."""
    rounds = 0
    while (rounds := rounds + max(10, rounds // 10)) <= _MAX_ROUNDS:
        yield rounds


def from_raw_scores(scores: Sequence[Expr], binary: bool) -> list[Expr]:
    """Predictions from the sums of trees."""
    return sql.from_scores([Const(0.0), *scores] if binary else scores)
