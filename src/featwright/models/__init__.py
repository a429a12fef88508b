"""Models, and the metrics that score them. They take matrices of numbers, never tables."""

from featwright.models.base import Dataset, FeatureKind, Fold, Model, ModelFamily, Problem
from featwright.models.catboost import CatBoost
from featwright.models.dense import Baseline, Linear
from featwright.models.forests import DecisionTree, ExtraTrees, RandomForest
from featwright.models.lgbm import LightGBM
from featwright.models.losses import Loss
from featwright.models.neighbours import Neighbours
from featwright.models.network import Network
from featwright.models.relative import RelativeLightGBM
from featwright.models.scikit_learn import SupportVectors
from featwright.models.scorecard import Scorecard
from featwright.models.xgb import XGBoost

# In the order in which they are tried, so that a run that is cut short has the most useful ones.
_REGISTRY = (
    LightGBM,
    Baseline,
    Linear,
    Network,
    XGBoost,
    ExtraTrees,
    RandomForest,
    DecisionTree,
    Neighbours,
    SupportVectors,
)
FAMILIES: dict[str, ModelFamily] = {family.name: family() for family in _REGISTRY}
# Not even among "all". CatBoost is an optional dependency, and a result must not depend on what is installed.
ONLY_IF_NAMED: dict[str, ModelFamily] = {x.name: x() for x in (CatBoost, Scorecard, RelativeLightGBM)}
MODEL_FORMATS: dict[str, type[Model]] = {x.saved_as.format: x.saved_as for x in (FAMILIES | ONLY_IF_NAMED).values()}

__all__ = [
    "FAMILIES",
    "MODEL_FORMATS",
    "ONLY_IF_NAMED",
    "Dataset",
    "FeatureKind",
    "Fold",
    "Loss",
    "Model",
    "ModelFamily",
    "Problem",
]
