"""A list of steps, fitted as one."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import Any

from featwright.errors import ParameterError
from featwright.fitting.parameters import Seed, Several, check_arguments
from featwright.fitting.table import Edit, Table
from featwright.fitting.target import TaskChoice
from featwright.fitting.training_table import ColumnNames, FitSettings, as_column_names
from featwright.fitting.transformer import Transformer
from featwright.history.related import Related, as_related
from featwright.parsing import Format
from featwright.plan import Plan
from featwright.plan.migration import from_format_1
from featwright.steps.storage import recipe_from_data, save_recipe
from featwright.steps.toml import read_toml
from featwright.tables.documents import open_document
from featwright.tables.options import Trained
from featwright.tables.reading import input_types
from featwright.tables.sources import is_path
from featwright.tables.writing import PathLike
from featwright.threads import check_not_forked

RECIPE_FILE = "recipe.json"  # in a run's folder


@dataclass(frozen=True)
class Origin:
    """What `train` and `features` know of the table that a recipe was fitted on, and its plan doesn't."""

    forms: Mapping[str, Any] = field(default_factory=dict)
    encoded_target: str | None = None  # the target's name, if the features of its rows must be made out of fold


class Composite(Transformer):
    """Something that stands for a list of steps. Inside another recipe, it takes that one's settings."""

    _: KW_ONLY
    group: ColumnNames = None
    time: ColumnNames = None
    task: TaskChoice | None = None
    folds: Several = 5
    seed: Seed = 0
    related: Sequence[Related] = ()

    def _settings(self) -> FitSettings:
        check_arguments(self)
        return FitSettings(self.group, self.time, self.task, int(self.folds), int(self.seed), as_related(self.related))

    def _check_settings(self, table: Table) -> None:
        """Ignoring an inner recipe's group or time would leak."""
        for name, columns in (("group", table.group), ("time", table.time)):
            own = getattr(self, name)
            if own is not None and as_column_names(own) != [x.name for x in columns]:
                raise ParameterError(f"Its {name} is {own!r}. Give that to the outermost recipe too.")
        if absent := [item.name for item in as_related(self.related) if item.name not in table.related]:
            raise ParameterError(f"It has the related table {absent[0]!r}. Give that to the outermost recipe too.")

    def _adopt(self, plan: Plan, steps: Sequence[Any]) -> None:
        super()._adopt(plan, steps)
        # Copies, so that what is saved with the plan is what made it, whatever is edited later.
        self._fitted = [copy.copy(step) for step in steps], self._settings()
        self.origin_ = Origin()
        # The target's name, if `train` or `features` made the features of its rows out of fold.
        self.encoded_target_: str | None = None

    def save(self, path: PathLike) -> None:
        """Write the fitted recipe as JSON. It holds category values and statistics for each key."""
        plan = self.plan_
        steps, settings = self._fitted
        save_recipe(path, steps, settings, plan, encoded_target=self.encoded_target_ or self.origin_.encoded_target)

    @property
    def formats_(self) -> dict[str, Format]:
        """How each input column was written in training."""
        return {x.name: x.format for x in self.plan_.inputs}

    def file_types(self) -> dict[str, Trained]:
        """The `types` by which `read` takes a file as training's was taken, whatever its own rows suggest."""
        return input_types(self.plan_)

    def expanded(self) -> Recipe:
        """The fitted result as a recipe of plain steps."""
        plan = self.plan_
        return Recipe.fitted(*self._fitted, plan).with_related(self._related_tables.tables)


class Recipe(Composite):
    """Steps applied in order, each to the previous one's output. Other columns pass through.

    `group` names the columns whose rows must stay in one fold, such as a person's. With `time`, folds
    run forward only. `task` overrides what the target's values suggest. `folds` is for encodings.
    `related` lists the tables, each a `Related`, that steps such as `Aggregate` and `Join` name.
    """

    steps: Sequence[Transformer] = ()

    @classmethod
    def fitted(cls, steps: Sequence[Any], settings: FitSettings, plan: Plan) -> Recipe:
        recipe = cls([copy.copy(step) for step in steps], **vars(settings))
        recipe._adopt(plan, steps)
        return recipe

    @classmethod
    def load(cls, path: PathLike) -> Recipe:
        """A saved recipe, or that of a run's folder, which is fitted; or one written by hand in TOML, which is not."""
        if (folder := Path(path).expanduser()).is_dir():
            path = folder / RECIPE_FILE
        if Path(path).suffix.lower() == ".toml":
            steps, settings = read_toml(path)
            return cls(steps, **settings)
        check_not_forked()
        with open_document("recipe", path, {1: from_format_1}) as content:
            recipe = cls.fitted(*recipe_from_data(content))
            recipe.encoded_target_ = None if (target := content["encoded_target"]) is None else str(target)
        return recipe

    def with_findings_of(self, earlier: Recipe) -> Recipe:
        """Refitting discovered steps searches nothing, so the record of the search is carried over."""
        return Recipe.fitted(*self._fitted, replace(self.plan_, findings=earlier.plan_.findings))

    def edit(self, table: Table) -> Edit:
        self._check_settings(table)
        return Edit(steps=self.steps)

    def _parts(self) -> Mapping[str, Transformer]:
        """Named as scikit-learn's make_pipeline would, for searches over `impute__method` and the like."""
        steps = [s for s in self.steps if isinstance(s, Transformer)] if isinstance(self.steps, Sequence) else []
        names = [type(step).__name__.lower() for step in steps]
        total, seen = Counter(names), Counter[str]()
        parts = {}
        for name, step in zip(names, steps, strict=True):
            seen[name] += 1
            parts[name if total[name] == 1 else f"{name}-{seen[name]}"] = step
        return parts


def as_transformer(recipe: Any) -> Transformer:
    """What a user may give as `recipe`."""
    if is_path(recipe):
        return Recipe.load(recipe)
    steps = list(recipe) if isinstance(recipe, list | tuple) else [recipe]
    if not all(isinstance(step, Transformer) for step in steps):
        raise ParameterError(f"recipe must be a Recipe, a list of steps or a file, not {recipe!r:.80}.")
    return recipe if isinstance(recipe, Transformer) else Recipe(steps)
