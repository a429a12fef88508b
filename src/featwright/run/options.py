from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from featwright.fitting.parameters import Between, Seed, Size
from featwright.fitting.target import TaskChoice
from featwright.fitting.training import Names


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords of `train`, which are the options of `featwright train`."""

    target: str
    task: TaskChoice | None = None  # what the target's values suggest
    metric: str | None = None  # chooses the model: log_loss, or rmse
    positive: Any = None  # of two classes, the one that F1 is about: the last in sorted order
    id: str | None = None  # names each prediction and is no feature: the column that looks like an id
    use: Names = None  # all columns
    drop: Names = None
    group: Names = None  # rows of one group stay in one fold
    time: Names = None  # folds run forward in time
    folds: Annotated[int, Between(2, 100)] = 5
    validation: Any = None  # a table, a file or a fraction to score on, in place of cross-validation
    models: str | Sequence[str] | None = None  # all
    recipe: Any = None  # the user's own steps, which run first: a Recipe, a list of steps or a file
    discover: bool = True  # if not, the columns are only made usable
    effort: Literal["quick", "normal", "thorough"] = "normal"
    time_limit: Size | None = None  # in seconds, for all of discovery
    max_features: Annotated[int, Between(0)] | None = None  # that discovery adds
    seed: Seed = 0
