"""The public names, which `featwright` hands out."""

import featwright.expr as expr
from featwright.discover import AutoFeatures
from featwright.errors import (
    ColumnError,
    DataError,
    FeatwrightError,
    FeatwrightWarning,
    FileError,
    NotFittedError,
    ParameterError,
)
from featwright.fitting.selectors import Columns, categorical, dates, everything, matches, named, numeric
from featwright.fitting.table import Edit, Output, Table
from featwright.plan import stats
from featwright.recipe import Recipe
from featwright.run import *  # noqa: F403
from featwright.run import __all__ as _run
from featwright.steps import *  # noqa: F403
from featwright.steps import __all__ as _steps
from featwright.tables.reading import read

__all__ = [
    "AutoFeatures",
    "ColumnError",
    "Columns",
    "DataError",
    "Edit",
    "FeatwrightError",
    "FeatwrightWarning",
    "FileError",
    "NotFittedError",
    "Output",
    "ParameterError",
    "Recipe",
    "Table",
    "categorical",
    "dates",
    "everything",
    "expr",
    "matches",
    "named",
    "numeric",
    "read",
    "stats",
]
__all__ += _run + _steps
