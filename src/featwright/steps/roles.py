"""Steps that change the roles of columns, and not their values."""

from __future__ import annotations

from featwright.fitting.selectors import Columns
from featwright.fitting.table import Edit, Table
from featwright.steps.base import Step


class Predictors(Step):
    """Name the predictors, and exclude the other columns from the features.

    Later steps' selectors skip an excluded column, and it is not in the output. Unlike after `Keep`, a step
    can still use it by naming it. `train` starts its recipes with this step, to exclude the id and what you drop.
    A column that an earlier step added stays a predictor.

    Parameters
    ----------
    columns : str, selector or list
        The predictors.

    Examples
    --------
    >>> table = pl.DataFrame({"code": ["A-1", "B-2"], "size": [1.0, 3.0]})
    >>> recipe = fw.Recipe([fw.Predictors("size"), fw.Extract("code", "^(.)", name="deck"), fw.OneHot()])
    >>> recipe.fit_transform(table).columns
    ['size', 'deck_A', 'deck_B']
    """

    columns: Columns

    def edit(self, table: Table) -> Edit:
        return Edit(predictors={x.name for x in table.select(self.columns)})
