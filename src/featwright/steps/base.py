"""The base classes of steps: on the table as a whole, column by column, or on several columns at once."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import field
from typing import Any, ClassVar

from featwright.errors import ParameterError
from featwright.expr import Column
from featwright.fitting.selectors import Columns
from featwright.fitting.table import Edit, Output, Table
from featwright.fitting.tasks import Task, as_task, together
from featwright.fitting.transformer import Transformer
from featwright.steps.saving import is_built_in, save_recipe
from featwright.tables.writing import PathLike

Outputs = Output | list[Output]

# Featwright's steps and the user's, by class name. They are kept apart, as a user may choose the same name.
STEPS: dict[str, type[Step]] = {}
CUSTOM_STEPS: dict[str, type[Step]] = {}


class Step(Transformer):
    """The base class of every step: subclass it, and write `edit`.

    Annotated attributes are the step's parameters, and are checked against their annotations at fit.
    `edit(table)` may yield requests for statistics of the training rows, and returns an `Edit`.

    Examples
    --------
    >>> class DropText(fw.Step):
    ...     def edit(self, table):
    ...         return fw.Edit.dropping({x.name: "It is text." for x in table.select(fw.categorical())})
    >>> DropText().fit_transform({"name": ["Ann"], "age": [30]}).columns
    ['age']
    """

    def __init_subclass__(cls, abstract: bool = False) -> None:
        super().__init_subclass__()
        if not abstract:
            (STEPS if is_built_in(cls) else CUSTOM_STEPS)[cls.__name__] = cls

    def only_for(self, method: str, **methods_by_argument: Sequence[str]) -> None:
        """Raise an error for an argument that this method would silently ignore."""
        for name, methods in methods_by_argument.items():
            value = getattr(self, name)
            if method not in methods and value is not None and value is not False:
                allowed = " or ".join(map(repr, methods))
                raise ParameterError(f"{name} goes with the method {allowed}, not with {method!r}.")

    def save(self, path: PathLike) -> None:
        """Save the fitted step as a recipe of one step, which `featwright.load` opens.

        Parameters
        ----------
        path : str or Path
            The JSON file to write.

        Examples
        --------
        >>> fw.Scale("x").fit({"x": [1, 3]}).save("scale.json")
        >>> fw.load("scale.json").transform_row({"x": 3})
        {'x': 1.0}
        """
        save_recipe(path, [self], self._settings(), self.plan_, encoded_target=None)


class ColumnStep(Step, abstract=True):
    """The base class of steps that transform each column by itself: subclass it, and write `learn`.

    `learn(x, table)` may yield requests for statistics, and returns an `Output` or a list of them.

    Parameters
    ----------
    columns : str, selector or list
        The columns to transform.
    suffix : str, optional
        Keep each column, and add the result as `<column><suffix>`.

    Examples
    --------
    >>> class Centre(fw.ColumnStep):
    ...     def learn(self, x, table):
    ...         mean = yield fw.stats.mean(x)
    ...         return fw.Output(x - mean, f"{x.name} minus its mean.")
    >>> Centre("x").fit_transform({"x": [1, 3]})["x"].to_list()
    [-1.0, 1.0]
    """

    columns: Columns
    suffix: str | None = field(default=None, kw_only=True)
    makes_family: ClassVar[bool] = False  # whether one column's outputs make sense only together

    @property
    def adds(self) -> bool:
        """Whether the input column is kept even without a suffix."""
        return False

    def learn(self, x: Column, table: Table) -> Task[Outputs] | Outputs:
        """Fit one column, and return its outputs."""
        raise NotImplementedError

    def choose(self, table: Table) -> Task[list[Column]] | list[Column]:
        """The columns to transform."""
        return table.select(self.columns)

    def edit(self, table: Table) -> Task[Edit]:
        columns = yield from as_task(self.choose(table))
        results: list[Any] = yield from together(as_task(self.learn(x, table)) for x in columns)
        return self._as_edit(columns, results)

    def _as_edit(self, columns: Sequence[Column], results: Iterable[Outputs]) -> Edit:
        edit = Edit()
        for x, result in zip(columns, results, strict=True):
            outputs = self.named(result if isinstance(result, list) else [result], x.name)
            if self.adds or self.suffix is not None:
                edit.added += outputs
            else:
                edit.replaced[x.name] = outputs
        return edit

    def named(self, outputs: list[Output], stem: str) -> list[Output]:
        """Name the outputs that have no name: the stem, the suffix, then the output's tag."""
        stem += self.suffix or ""
        for output in outputs:
            output.family = stem if self.makes_family and output.tag is not None else output.family
            output.name = output.name or (stem if output.tag is None else f"{stem}_{output.tag}")
        return outputs

    def changes(self) -> Collection[str] | None:
        return () if self.adds or self.suffix is not None else plain_names(self.columns)


class AddingStep(ColumnStep, abstract=True):
    """A `ColumnStep` that always keeps the input column, and adds its outputs to the table.

    Parameters
    ----------
    columns : str, selector or list
        The columns to compute the outputs from.
    suffix : str, optional
        Put in the outputs' names, after the column's name.

    Examples
    --------
    >>> class Squared(fw.AddingStep):
    ...     def learn(self, x, table):
    ...         return fw.Output(x * x, f"The square of {x.name}.", tag="squared")
    >>> Squared("x").fit_transform({"x": [3]}).to_dicts()
    [{'x': 3, 'x_squared': 9.0}]
    """

    @property
    def adds(self) -> bool:
        return True


class CombiningStep(Step, abstract=True):
    """The base class of steps that add columns computed from several others: subclass it, and write `combine`.

    `combine(columns, table)` may yield requests for statistics, and returns a list of named `Output`s.

    Parameters
    ----------
    columns : str, selector or list
        The columns to combine. They are kept.

    Examples
    --------
    >>> class Difference(fw.CombiningStep):
    ...     def combine(self, columns, table):
    ...         a, b = columns
    ...         return [fw.Output(a - b, f"{a.name} minus {b.name}.", name="difference")]
    >>> Difference(["a", "b"]).fit_transform({"a": [5], "b": [2]})["difference"].to_list()
    [3.0]
    """

    columns: Columns

    def combine(self, columns: list[Column], table: Table) -> Task[list[Output]] | list[Output]:
        """Fit on the selected columns, and return the outputs."""
        raise NotImplementedError

    def edit(self, table: Table) -> Task[Edit]:
        columns = table.select(self.columns)
        return Edit(added=(yield from as_task(self.combine(columns, table))) if columns else [])

    def changes(self) -> Collection[str]:
        return ()


def plain_names(columns: Columns) -> list[str] | None:
    """The columns' names, or None if a selector is among them."""
    parts = [columns] if isinstance(columns, str) or not hasattr(columns, "__len__") else list(columns)  # type: ignore[arg-type]
    return parts if all(isinstance(part, str) for part in parts) else None  # type: ignore[return-value]
