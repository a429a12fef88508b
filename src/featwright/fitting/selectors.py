"""Selectors pick columns by type or name. They resolve at fit, on the previous step's output."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from featwright.errors import ParameterError, no_such_columns
from featwright.expr import Column, Input
from featwright.expr.patterns import pattern
from featwright.expr.types import type_of_dtype
from featwright.tables.frames import to_frame

_TYPES = {
    "numeric": ("number", "integer"),
    "categorical": ("text", "boolean"),
    "dates": ("date",),
    "everything": ("number", "integer", "text", "boolean", "date", "other"),
}
KINDS = (*_TYPES, "matches", "named")


@dataclass(frozen=True)
class Selector:
    """A rule that picks columns. Combine selectors, names and lists of names with `|`, `&`, `-` and `~`.

    Examples
    --------
    >>> selector = fw.numeric() - "id"
    >>> selector({"id": [1], "age": [30], "name": ["Ann"]})
    ['age']
    """

    kind: str
    args: tuple[Any, ...] = ()

    def __or__(self, other: Columns) -> Selector:
        return Selector("|", (self, as_selector(other)))

    def __and__(self, other: Columns) -> Selector:
        return Selector("&", (self, as_selector(other)))

    def __sub__(self, other: Columns) -> Selector:
        return self & ~as_selector(other)

    def __invert__(self) -> Selector:
        return Selector("~", (self,))

    __ror__ = __or__
    __rand__ = __and__

    def __repr__(self) -> str:
        if self.kind in ("|", "&"):
            return f"({self.args[0]!r} {self.kind} {self.args[1]!r})"
        return f"~{self.args[0]!r}" if self.kind == "~" else f"{self.kind}({', '.join(map(repr, self.args))})"

    def __call__(self, X: Any) -> list[str]:
        """The names of the selected columns of a table, as scikit-learn's `ColumnTransformer` asks for them."""
        columns = {name: Input(name, type_of_dtype(dtype)) for name, dtype in to_frame(X).dtypes.items()}
        return list(filter(self.pick(columns).__contains__, columns))

    def asks_for(self, kind: str) -> bool:
        """Whether a selector of that kind is part of this one, other than negated."""
        return any(part.asks_for(kind) for part in self.args) if self.kind in ("|", "&") else self.kind == kind

    def pick(self, columns: Mapping[str, Column]) -> set[str]:
        """The names of the selected columns."""
        match self.kind, self.args:
            case "|", (a, b):
                return set(a.pick(columns) | b.pick(columns))
            case "&", (a, b):
                return set(a.pick(columns) & b.pick(columns))
            case "~", (a,):
                return set(columns.keys() - a.pick(columns))
            case "matches", (text,):
                return set(filter(pattern(text).matches, columns))
            case "named", names:
                if absent := [name for name in names if name not in columns]:
                    raise no_such_columns(absent, columns)
                return set(names)
            case kind, () if kind in _TYPES:
                return {name for name, column in columns.items() if column.type in _TYPES[kind]}
        raise ParameterError(f"{self!r} is not a selector.")


Columns = str | Selector | Sequence[str | Selector]


def as_selector(columns: Columns) -> Selector:
    """Any way of giving columns, as one selector."""
    if isinstance(columns, Selector):
        return columns
    parts = [columns] if isinstance(columns, str) else list(columns)
    selector = named(*(part for part in parts if isinstance(part, str)))
    for part in parts:
        selector = selector | part if isinstance(part, Selector) else selector
    return selector


def numeric() -> Selector:
    """Select the columns of floats and integers, which include dummies.

    Examples
    --------
    >>> fw.Keep(fw.numeric()).fit_transform({"age": [30], "name": ["Ann"]}).columns
    ['age']
    """
    return Selector("numeric")


def categorical() -> Selector:
    """Select the columns of text, booleans and pandas categories.

    Examples
    --------
    >>> fw.Keep(fw.categorical()).fit_transform({"age": [30], "name": ["Ann"]}).columns
    ['name']
    """
    return Selector("categorical")


def dates() -> Selector:
    """Select the columns of dates and timestamps. Dates that are stored as text count as categorical.

    Examples
    --------
    >>> table = pl.select(age=30, born=pl.date(1990, 5, 17))
    >>> fw.Keep(fw.dates()).fit_transform(table).columns
    ['born']
    """
    return Selector("dates")


def everything() -> Selector:
    """Select all columns, except the target.

    Examples
    --------
    >>> fw.Keep(fw.everything() - "age").fit_transform({"age": [30], "name": ["Ann"]}).columns
    ['name']
    """
    return Selector("everything")


def matches(pattern: str) -> Selector:
    """Select the columns in whose name a pattern occurs.

    Parameters
    ----------
    pattern : str
        A regular expression, in RE2's syntax.

    Examples
    --------
    >>> fw.Keep(fw.matches("^na")).fit_transform({"age": [30], "name": ["Ann"]}).columns
    ['name']
    """
    return Selector("matches", (pattern,))


def named(*names: str) -> Selector:
    """Select columns by name, as a selector that combines with others.

    Parameters
    ----------
    *names : str
        The columns. One that the table lacks is an error.

    Examples
    --------
    >>> fw.Keep(~fw.named("age")).fit_transform({"age": [30], "name": ["Ann"]}).columns
    ['name']
    """
    return Selector("named", names)
