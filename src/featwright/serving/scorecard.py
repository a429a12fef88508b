"""A scorecard as a table: the points of each bin of each column."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from featwright.fitting.target import Target
from featwright.models.dense import DenseModel
from featwright.models.scorecard import POINTS_AT_EVEN_ODDS, POINTS_PER_LOG_ODDS
from featwright.serving.parts import RunParts
from featwright.steps.evidence import bin_table

_DECIMALS = 2


def is_scorecard(run: RunParts) -> bool:
    return list(run.recipes) == ["scorecard"] and len(run.ensemble.members) == 1


def points_name(target: Target) -> str:
    return f"{target.name}_points"


def points(log_odds: Any) -> Any:
    """The score from the log odds of the positive class, which are numbers or an expression."""
    return log_odds * POINTS_PER_LOG_ODDS + POINTS_AT_EVEN_ODDS


def scorecard_table(run: RunParts) -> pl.DataFrame | None:
    """None unless the run's model is a scorecard. The intercept is shared evenly among the columns."""
    member, plan = run.ensemble.members[0], next(iter(run.recipes.values())).plan_
    if not (is_scorecard(run) and isinstance(member.model, DenseModel)):
        return None
    # The model and the bins are about the second class, and the table is about the positive one.
    sign = 1 if run.target.positive else -1
    slopes, intercept = (np.diff(part)[..., 0] for part in member.model.layers[0])
    used = {x.name: float(slope) for x, slope in zip(plan.outputs, slopes, strict=True) if slope or not slopes.any()}
    base = points(sign * float(intercept)) / len(used)
    column, rate, woe = pl.col("feature"), pl.col("event_rate"), (sign * pl.col("woe")).replace(-0.0, 0.0)
    return (
        bin_table(plan)
        .filter(column.is_in(list(used)))
        .select(
            column.alias("column"),
            "bin",
            "rows",
            (rate if sign > 0 else 1 - rate).round(6).alias("event_rate"),
            woe.alias("woe"),
            "iv",
            (base + POINTS_PER_LOG_ODDS * column.replace_strict(used) * woe).round(_DECIMALS).alias("points"),
        )
        .sort(pl.col("iv").sum().over("column"), "column", descending=[True, False], maintain_order=True)
    )
