from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from featwright.fitting.parameters import Between, Seed, Share, Size
from featwright.fitting.target import TaskChoice
from featwright.fitting.training_table import ColumnNames, as_column_names
from featwright.training.efforts import Level


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords of `train`, which are the options of `featwright train`."""

    target: str
    task: TaskChoice | None = None  # what the target's values suggest
    metric: str | None = None  # governs discovery, tuning and blending: log_loss, or rmse
    positive: Any = None  # of two classes, the one that F1 is about: the last in sorted order
    threshold: Share | None = None  # the chance from which the positive class is said
    id: str | None = None  # names each prediction and is no feature: the column that looks like an id
    use: ColumnNames = None  # all columns
    drop: ColumnNames = None
    group: ColumnNames = None  # rows of one group stay in one fold
    time: ColumnNames = None  # folds run forward in time
    folds: Annotated[int, Between(2, 100)] | None = None  # 5 for the score, and 4 for the leaderboard
    validation: Any = None  # a table, a file or a fraction to score on, in place of cross-validation
    models: Any = None  # names and scikit-learn estimators: all of the built-in ones
    grid: Mapping[str, Mapping[str, Sequence[Any]]] | None = None  # for a model, the values to try for each setting
    portable: bool = False  # choose only what SQL can run
    recipe: Any = None  # the user's own steps, which run first: a Recipe, a list of steps or a file
    discover: bool = True  # if not, the columns are only made usable
    effort: Level = "normal"
    time_limit: Size | None = None  # in seconds, after which the run wraps up
    max_features: Annotated[int, Between(0)] | None = None  # that discovery adds
    max_rows: Annotated[int, Between(10)] | None = None  # a larger table is sampled: by effort, unless it is in memory
    seed: Seed = 0

    @property
    def keys(self) -> list[str]:
        """The columns that name, group and order the rows."""
        return [*as_column_names(self.id), *as_column_names(self.group), *as_column_names(self.time)]

    def allows(self, column: str) -> bool:
        return column not in as_column_names(self.drop) and (self.use is None or column in as_column_names(self.use))
