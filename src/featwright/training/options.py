"""The options that `train`, `compare` and `featwright features` share. `train` documents them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from featwright.fitting.parameters import Between, Seed, Share, Size
from featwright.fitting.target import TaskChoice
from featwright.fitting.training_table import ColumnNames, as_column_names
from featwright.history.related import Related
from featwright.history.spans import Span
from featwright.tables.writing import PathLike
from featwright.training.efforts import EffortLevel

# Columns that govern the folds. None leaves it to the table's values, and False says that there are none.
FoldColumns = ColumnNames | Literal[False]
# Declarations, or files whose keys and time are inferred or that list declarations in TOML; or bare tables by name.
RelatedChoice = Related | PathLike | Sequence[Related | PathLike] | Mapping[str, Any] | None


@dataclass(frozen=True, kw_only=True)
class Options:
    target: str
    task: TaskChoice | None = None
    metric: str | None = None
    positive: Any = None
    threshold: Share | None = None
    weight: str | None = None
    exposure: str | None = None
    monotone: Mapping[str, Literal[1, -1]] | None = None
    id: str | None = None
    use: ColumnNames = None
    drop: ColumnNames = None
    group: FoldColumns = None
    time: FoldColumns = None
    related: Any = ()  # in any form that `train` takes, and from `open_job` on a list of Related
    entity: ColumnNames = None
    horizon: Span | None = None
    folds: Annotated[int, Between(2, 100)] | None = None
    validation: Any = None
    models: Any = None
    grid: Mapping[str, Mapping[str, Sequence[Any]]] | None = None
    portable: bool = False
    recipe: Any = None
    discover: bool = True
    effort: EffortLevel = "normal"
    time_limit: Size | None = None
    max_features: Annotated[int, Between(0)] | None = None
    max_rows: Annotated[int, Between(10)] | None = None
    seed: Seed = 0

    @property
    def keys(self) -> list[str]:
        """The columns that name, group and order the rows."""
        keys = (self.id, self.group, self.time, self.entity)
        return [name for names in keys for name in as_column_names(names or None)]

    @property
    def amounts(self) -> list[str]:
        """The columns that say how much each row counts."""
        return [name for name in (self.weight, self.exposure) if name]

    @property
    def link_columns(self) -> list[str]:
        """The columns by which a row finds its rows in related tables, and its own past."""
        own = [*as_column_names(self.entity), *as_column_names(self.time or None)] if self.has_past else []
        return own + [name for x in self.related for name in (*dict(x.keys), *as_column_names(x.at))]

    @property
    def has_past(self) -> bool:
        return self.entity is not None or self.horizon is not None

    def allows(self, column: str) -> bool:
        """Whether `use` and `drop` leave it among the predictors."""
        return column not in as_column_names(self.drop) and (self.use is None or column in as_column_names(self.use))
