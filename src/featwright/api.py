"""The public names of `featwright`."""

import featwright.expr as expr
from featwright import steps
from featwright.checks.drift import Drift
from featwright.discover import AutoFeatures
from featwright.errors import (
    ColumnError,
    DataError,
    ExportError,
    FeatwrightError,
    FeatwrightWarning,
    FileError,
    NotFittedError,
    ParameterError,
)
from featwright.estimators import AutoClassifier, AutoRegressor
from featwright.exploration import explore, plot, rates
from featwright.fitting.selectors import Columns, categorical, dates, everything, matches, named, numeric
from featwright.fitting.table import Edit, Output, Table
from featwright.history.related import Related
from featwright.plan import stats
from featwright.recipe import Recipe
from featwright.report.results import Chart, Exploration, RunReport
from featwright.serving import Run, load
from featwright.steps import *  # noqa: F403
from featwright.tables.reading import read, scan
from featwright.tables.writing import write
from featwright.training.comparison import Comparison, compare
from featwright.training.targets import targets_from_events
from featwright.training.train import train

__all__ = [
    "AutoClassifier",
    "AutoFeatures",
    "AutoRegressor",
    "Chart",
    "ColumnError",
    "Columns",
    "Comparison",
    "DataError",
    "Drift",
    "Edit",
    "Exploration",
    "ExportError",
    "FeatwrightError",
    "FeatwrightWarning",
    "FileError",
    "NotFittedError",
    "Output",
    "ParameterError",
    "Recipe",
    "Related",
    "Run",
    "RunReport",
    "Table",
    "categorical",
    "compare",
    "dates",
    "everything",
    "explore",
    "expr",
    "load",
    "matches",
    "named",
    "numeric",
    "plot",
    "rates",
    "read",
    "scan",
    "stats",
    "targets_from_events",
    "train",
    "write",
]
__all__ += steps.__all__
