"""The main job: from a table to a scored model, its folder, and predictions."""

from featwright.run.run import Run, load
from featwright.run.training import train

__all__ = ["Run", "load", "train"]
