"""Steps proposed from the data. The result is an ordinary recipe."""

from featwright.discover.auto import AutoFeatures
from featwright.discover.thresholds import EFFORTS, FOLDS

__all__ = ["EFFORTS", "FOLDS", "AutoFeatures"]
