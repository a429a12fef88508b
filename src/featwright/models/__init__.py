"""Models, and the metrics that judge them. They see matrices of numbers, never tables."""

from featwright.models.base import Dataset, Family, FeatureKind, Fold, Model, Problem
from featwright.models.boosting import LightGBM, XGBoost
from featwright.models.dense import Baseline, Linear, Perceptron
from featwright.models.estimators import Neighbours, SupportVectors
from featwright.models.forests import DecisionTree, ExtraTrees, RandomForest

# In the order in which they are tried, so that a run that is cut short has the most useful ones.
_ALL = (
    LightGBM,
    Baseline,
    Linear,
    Perceptron,
    XGBoost,
    ExtraTrees,
    RandomForest,
    DecisionTree,
    Neighbours,
    SupportVectors,
)
FAMILIES: dict[str, Family] = {family.name: family() for family in _ALL}

__all__ = ["FAMILIES", "Dataset", "Family", "FeatureKind", "Fold", "Model", "Problem"]
