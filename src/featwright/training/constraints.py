"""Monotone constraints, from the table's columns to the features that a model takes."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

from featwright.errors import ColumnError, ParameterError, listed, notify
from featwright.expr.types import NUMERIC, type_of_dtype
from featwright.plan.monotonicity import directions
from featwright.recipe import Recipe
from featwright.training.data import Data


def check_monotone(data: Data, monotone: Mapping[str, int]) -> None:
    if monotone and data.problem.classes > 2:
        raise ParameterError("monotone is for a number or two classes: more classes have no order to follow.")
    for name in monotone:
        if name not in data.predictors:
            raise ColumnError(f"monotone: {name!r} is not among the predictors.")
        if type_of_dtype(data.X.schema[name]) not in (*NUMERIC, "boolean"):
            raise ColumnError(f"monotone: {name!r} must hold numbers or booleans, which have an order.")


def constrained(recipe: Recipe, monotone: Mapping[str, int]) -> tuple[Recipe, list[int]]:
    """The recipe without the outputs that could break a constraint, and the direction of each that is left."""
    if not monotone:
        return recipe, []
    plan = recipe.plan_
    found = directions(plan, monotone)
    if unknown := [name for name, direction in found.items() if direction is None]:
        notify(f"Left out {listed(unknown)}, which can't be shown to keep the monotone constraints.")
        plan = dataclasses.replace(plan, outputs=[x for x in plan.outputs if x.name not in unknown])
        recipe = Recipe.fitted(recipe.steps, recipe._settings(), plan)
    return recipe, [direction for direction in found.values() if direction is not None]
