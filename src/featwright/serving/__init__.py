"""What a trained run does: it saves, loads, predicts, gives reasons, measures drift and writes SQL."""

from featwright.serving.run import Run, load

__all__ = ["Run", "load"]
