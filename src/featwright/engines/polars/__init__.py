"""The embedded engine: Polars columns in memory."""

from featwright.engines.polars.evaluation import Evaluator, Finish, execute
from featwright.engines.polars.statistics import answer

__all__ = ["Evaluator", "Finish", "answer", "execute"]
