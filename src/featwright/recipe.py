"""A list of steps, fitted as one."""

from __future__ import annotations

import copy
import itertools
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, replace
from pathlib import Path
from typing import Any

from featwright.errors import ParameterError, no_such_columns
from featwright.fitting.parameters import Seed, Several, check_arguments
from featwright.fitting.selectors import Selector, matches
from featwright.fitting.table import Edit, Table
from featwright.fitting.target import TaskChoice
from featwright.fitting.training_table import ColumnNames, FitSettings, as_column_names
from featwright.fitting.transformer import Transformer
from featwright.history.related import Related, as_related
from featwright.plan import Plan
from featwright.plan.migration import from_format_1
from featwright.steps import Drop, Keep, Predictors
from featwright.steps.loading import recipe_from_data
from featwright.steps.saving import save_recipe
from featwright.steps.toml import read_toml
from featwright.tables.documents import open_document
from featwright.tables.sources import is_path
from featwright.tables.writing import PathLike
from featwright.threads import check_not_forked

RECIPE_FILE = "recipe.json"  # in a run's folder


class Composite(Transformer):
    """The base of Recipe and AutoFeatures, which stand for a list of steps. Inside a recipe, one takes its settings."""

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
        # The target's name, if `train` or `features` made the features of its rows out of fold.
        self.encoded_target_: str | None = None
        self.fingerprint_: str | None = None  # of the table that has those rows

    def save(self, path: PathLike) -> None:
        """Write the fitted recipe as JSON.

        The file holds the steps, category values, and statistics for each key, but no rows and no code.

        Parameters
        ----------
        path : str or path
            The file to write. `fw.load` opens it.

        Examples
        --------
        >>> fw.Recipe([fw.Impute("x", "median")]).fit({"x": [1, 3]}).save("recipe.json")
        >>> fw.load("recipe.json").transform_row({"x": None})
        {'x': 2.0}
        """
        plan = self.plan_
        steps, settings = self._fitted
        save_recipe(path, steps, settings, plan, encoded_target=self.encoded_target_, fingerprint=self.fingerprint_)

    def expanded(self) -> Recipe:
        """Return the fitted result as a flat Recipe, with each AutoFeatures replaced by the steps that it chose.

        Examples
        --------
        >>> nested = fw.Recipe([fw.Recipe([fw.Scale("x")])]).fit({"x": [1, 3]})
        >>> [type(step).__name__ for step in nested.expanded().steps]
        ['Scale']
        """
        plan = self.plan_
        return Recipe.fitted(*self._fitted, plan).with_related(self._related_tables.tables)


class Recipe(Composite):
    """A list of steps that are fitted and applied in order, each to the previous one's output.

    Columns that no step changes pass through.

    Parameters
    ----------
    steps : list of steps
        Any of them may be another Recipe, or AutoFeatures.
    group : str or list of str, optional
        The columns whose rows must stay in one fold, such as a person's id.
    time : str or list of str, optional
        The columns that order the rows in time. Each training row is then target-encoded from earlier rows only.
    task : str, optional
        "classification" or "regression". By default the target's values decide.
    folds : int
        The number of folds for out-of-fold encodings.
    seed : int
        For the folds, and for any sampling.
    related : list of Related
        Other tables, which steps such as `Aggregate` and `Join` refer to by name.

    Examples
    --------
    >>> recipe = fw.Recipe([fw.Impute("age", "median"), fw.OneHot("port")])
    >>> recipe.fit_transform({"age": [20, None, 40], "port": ["S", "C", "S"]}).rows()
    [(20.0, 0, 1), (30.0, 1, 0), (40.0, 0, 1)]
    """

    steps: Sequence[Transformer] = ()

    @classmethod
    def fitted(cls, steps: Sequence[Any], settings: FitSettings, plan: Plan) -> Recipe:
        """A recipe from the parts that fitting gave."""
        recipe = cls([copy.copy(step) for step in steps], **vars(settings))
        recipe._adopt(plan, steps)
        return recipe

    @classmethod
    def load(cls, path: PathLike) -> Recipe:
        """Open a saved recipe.

        Parameters
        ----------
        path : str or path
            A JSON file from `save` or a run's folder, which gives a fitted recipe; or a TOML file of steps, which
            gives one that has yet to be fitted.

        Examples
        --------
        >>> fw.Recipe([fw.Scale("x")]).fit({"x": [1, 3]}).save("recipe.json")
        >>> fw.Recipe.load("recipe.json").transform_row({"x": 3})
        {'x': 1.0}
        """
        if (folder := Path(path).expanduser()).is_dir():
            path = folder / RECIPE_FILE
        if Path(path).suffix.lower() == ".toml":
            steps, settings = read_toml(path)
            return cls(steps, **settings)
        check_not_forked()
        with open_document("recipe", path, {1: from_format_1}) as content:
            recipe = cls.fitted(*recipe_from_data(content))
            target, fingerprint = content.get("encoded_target"), content.get("fingerprint")
            recipe.encoded_target_, recipe.fingerprint_ = target and str(target), fingerprint and str(fingerprint)
        return recipe

    def without(self, *features: str) -> Recipe:
        """Return an unfitted copy that drops these features from its output. Features derived from them stay.

        Parameters
        ----------
        *features : str
            Names of the recipe's outputs. In a fitted recipe, a column's name also stands for all of its dummies.

        Examples
        --------
        >>> recipe = fw.Recipe([fw.Derive({"area": "x * y", "volume": "area * z"})])
        >>> recipe.without("area", "z").fit_transform({"x": [2], "y": [3], "z": [4]}).columns
        ['x', 'y', 'volume']
        """
        columns: list[str | Selector] = list(features)
        for i, name in enumerate(features if self.__sklearn_is_fitted__() else ()):
            if members := [x.name for x in self.plan_.outputs if getattr(x, "family", None) == name != x.name]:
                columns[i] = matches(f"^(?:{'|'.join(map(re.escape, members))})$")  # other rows may lack a level
            elif name not in self.plan_.names:
                raise no_such_columns([name], self.plan_.names, "The recipe's output")
        return replace(self, steps=[*self.steps, Drop(columns, why="It was removed from the recipe.")])

    def with_steps(self, *steps: Transformer) -> Recipe:
        """Return an unfitted copy with more steps.

        A step that only adds columns goes before the closing steps that encode, drop, fill and scale. So it can use
        the table's own columns and the discovered features, and its result is filled and scaled with the others. Any
        other step goes last, and so do those after it.

        Parameters
        ----------
        *steps : steps
            The steps to add, in order.

        Examples
        --------
        >>> recipe = fw.Recipe([fw.Drop("weight")]).with_steps(fw.Derive({"bmi": "weight / height ** 2"}))
        >>> recipe.fit_transform({"weight": [80], "height": [2]}).to_dicts()
        [{'height': 2, 'bmi': 20.0}]
        """
        if not all(isinstance(step, Transformer) for step in steps):
            raise ParameterError("with_steps takes steps, each as its own argument.")
        own, adding = list(self.steps), list(itertools.takewhile(_only_adds, steps))
        at = max((i for i, step in enumerate(own, 1) if _only_adds(step) or _chooses_inputs(step, i)), default=0)
        return replace(self, steps=[*own[:at], *adding, *own[at:], *steps[len(adding) :]])

    def with_findings_of(self, earlier: Recipe) -> Recipe:
        """A copy with another recipe's record of discovery, which refitting the discovered steps doesn't repeat."""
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


def _only_adds(step: Transformer) -> bool:
    changes = step.changes()
    return changes is not None and not changes


def _chooses_inputs(step: Transformer, number: int) -> bool:
    """A column that is made before a first step of this kind would be lost."""
    return number == 1 and isinstance(step, Keep | Predictors)


def as_transformer(recipe: Any) -> Transformer:
    """A transformer from a `recipe` argument: a recipe, a step, a list of steps or a file."""
    if is_path(recipe):
        return Recipe.load(recipe)
    steps = list(recipe) if isinstance(recipe, list | tuple) else [recipe]
    if not all(isinstance(step, Transformer) for step in steps):
        raise ParameterError(f"recipe must be a Recipe, a list of steps or a file, not {recipe!r:.80}.")
    return recipe if isinstance(recipe, Transformer) else Recipe(steps)
