"""Steps proposed from the data. The result is an ordinary recipe."""

from featwright.discover.auto import FOLDS, AutoFeatures

__all__ = ["FOLDS", "AutoFeatures"]
