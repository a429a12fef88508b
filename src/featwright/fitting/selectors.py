"""Selectors pick columns by type or name. They resolve at fit, on the previous step's output."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from featwright.errors import ParameterError, no_such_columns
from featwright.expr import Column
from featwright.expr.patterns import pattern

_TYPES = {
    "numeric": ("number", "integer"),
    "categorical": ("text", "boolean"),
    "dates": ("date",),
    "everything": ("number", "integer", "text", "boolean", "date", "other"),
}
KINDS = (*_TYPES, "matches", "named")


@dataclass(frozen=True)
class Selector:
    """Combine selectors, names and lists of names with `|`, `&`, `-` and `~`."""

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

    def asks_for(self, kind: str) -> bool:
        """Whether a selector of that kind is part of this one, other than to be left out."""
        return any(part.asks_for(kind) for part in self.args) if self.kind in ("|", "&") else self.kind == kind

    def pick(self, columns: Mapping[str, Column]) -> set[str]:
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
    if isinstance(columns, Selector):
        return columns
    parts = [columns] if isinstance(columns, str) else list(columns)
    selector = named(*(part for part in parts if isinstance(part, str)))
    for part in parts:
        selector = selector | part if isinstance(part, Selector) else selector
    return selector


def numeric() -> Selector:
    """Numbers, integers and dummies."""
    return Selector("numeric")


def categorical() -> Selector:
    """Text and booleans."""
    return Selector("categorical")


def dates() -> Selector:
    """Dates and timestamps. Dates that are stored as text are categorical, and have to be named."""
    return Selector("dates")


def everything() -> Selector:
    return Selector("everything")


def matches(pattern: str) -> Selector:
    """Columns in whose name the pattern occurs."""
    return Selector("matches", (pattern,))


def named(*names: str) -> Selector:
    return Selector("named", names)
