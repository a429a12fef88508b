"""The main job: from a table to a scored model, its folder, and predictions."""

from featwright.run.comparison import Comparison, compare
from featwright.run.run import Run, load
from featwright.run.training import train

__all__ = ["Comparison", "Run", "compare", "load", "train"]
