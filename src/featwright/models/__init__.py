"""Models, and the metrics that judge them. They see matrices of numbers, never tables."""

from featwright.models.base import Family, Fold, Model, Problem
from featwright.models.boosting import LightGBM
from featwright.models.linear import Linear

FAMILIES: dict[str, Family] = {family.name: family for family in (Linear(), LightGBM())}

__all__ = ["FAMILIES", "Family", "Fold", "Model", "Problem"]
