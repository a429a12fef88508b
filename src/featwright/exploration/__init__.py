"""What a table holds, counted from all of its rows into a plain summary that `report` renders."""

from featwright.exploration.explore import explore
from featwright.exploration.plot import plot
from featwright.exploration.rates import rates

__all__ = ["explore", "plot", "rates"]
