"""Steps proposed from the data. The result is an ordinary recipe."""

from featwright.discover.auto import AutoFeatures

__all__ = ["AutoFeatures"]
