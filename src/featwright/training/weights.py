"""Row weights and exposure. With an exposure, everything learns the target per unit of it, weighted by it."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

import numpy as np
import polars as pl

from featwright.errors import DataError, counted
from featwright.expr import where
from featwright.expr.inputs import read_column
from featwright.fitting.roles import Roles
from featwright.fitting.table import Edit, Output, Table
from featwright.fitting.training_table import FitSettings
from featwright.fitting.transformer import Transformer
from featwright.parsing import Format
from featwright.recipe import Recipe
from featwright.tables.frames import with_formats


def weighted_target(
    y: np.ndarray, columns: Mapping[str, pl.Series], roles: Roles
) -> tuple[np.ndarray, np.ndarray | None]:
    """The target as it is learnt, and each row's weight. A row that doesn't count has NaN for its target."""
    known = ~np.isnan(y)
    weights = _amounts("weights", roles.weight, columns, known) if roles.weight else None
    if roles.exposure:
        exposure = _amounts("exposures", roles.exposure, columns, known)
        if impossible := int(np.count_nonzero(known & (exposure == 0) & (y != 0))):
            raise DataError(
                f"The exposure ({roles.exposure!r}) is 0 in {counted(impossible, 'row')} where {roles.target!r} is not."
            )
        y, weights = y / np.where(exposure > 0, exposure, 1), exposure if weights is None else weights * exposure
    return (y, None) if weights is None else (np.where(weights > 0, y, np.nan), weights)


def _amounts(what: str, name: str, columns: Mapping[str, pl.Series], known: np.ndarray) -> np.ndarray:
    """Only rows with a target need one."""
    values, subject = read_column(columns[name], "number")[0].to_numpy(), f"The {what} ({name!r})"
    if missing := int(np.count_nonzero(known & ~np.isfinite(values))):
        raise DataError(f"{subject} are missing, or no finite numbers, in {counted(missing, 'row')}.")
    if (lowest := values[known].min(initial=0)) < 0:
        raise DataError(f"{subject} must not be negative, but go down to {lowest:g}.")
    if known.any() and not values[known].any():
        raise DataError(f"{subject} are all zero, which leaves no rows to learn from.")
    return np.where(known, values, 0.0)


def exposure_recipe(X: pl.DataFrame, name: str, formats: Mapping[str, Format]) -> Recipe:
    """Its one output multiplies a run's predicted rate. Whole numbers in training don't rule out fractions later."""
    table = pl.DataFrame({name: read_column(X.get_column(name), "number")[0]})
    plan = _Exposure(name).fit(with_formats(table, formats)).plan_
    return Recipe.fitted([], FitSettings(), dataclasses.replace(plan, dropped=()))


class _Exposure(Transformer):
    column: str

    def edit(self, table: Table) -> Edit:
        x, sentence = table[self.column], "The exposure, which multiplies the predicted rate. It can't be negative."
        return Edit({x.name: [Output(where(x >= 0, x, None), sentence, name=x.name)]})
