"""Arguments checked against their annotations, so that no step writes its own checks and messages."""

from __future__ import annotations

import dataclasses
import datetime
import functools
import math
import numbers
import types
import typing
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, get_args, get_origin

import numpy as np

from featwright.errors import ParameterError, nearest


@dataclasses.dataclass(frozen=True)
class Between:
    """In an annotation, the inclusive range of a number."""

    low: float = -math.inf
    high: float = math.inf

    def __str__(self) -> str:
        if self.high == math.inf:
            return f"of {self.low:g} or more"
        return f"from {self.low:g} to {self.high:g}"


Count = Annotated[int, Between(1)]
Several = Annotated[int, Between(2)]
Size = Annotated[float, Between(0)]
Share = Annotated[float, Between(0, 1)]
Seed = Annotated[int, Between(0, 2**31 - 1)]
Value = str | float | bool | datetime.date


@typing.runtime_checkable
class DataFrame(typing.Protocol):
    """In an annotation, a table of any library."""

    columns: Any


_NOUNS = {
    int: "a whole number",
    float: "a number",
    str: "text",
    bool: "True or False",
    types.NoneType: "None",
}


@functools.cache
def argument_types(cls: type) -> dict[str, Any]:
    """The annotation of each of a class's parameters."""
    hints = typing.get_type_hints(cls, include_extras=True)
    return {field.name: hints[field.name] for field in dataclasses.fields(cls)}


def check_arguments(owner: Any) -> None:
    """Raise a `ParameterError` for the first argument that doesn't match its annotation."""
    cls: type = type(owner)
    for name, hint in argument_types(cls).items():
        value = getattr(owner, name)
        if value is not getattr(cls, name, hint) and not _matches(value, hint):  # a default needs no check
            suggestion = nearest(value, choices(hint)) if isinstance(value, str) else ""
            raise ParameterError(f"{name} must be {_described(hint)}, not {value!r:.80}.{suggestion}")


def choices(hint: Any) -> list[str]:
    """The literal strings that an annotation allows."""
    if get_origin(hint) is Literal:
        return [word for word in get_args(hint) if isinstance(word, str)]
    return [word for part in get_args(hint) for word in choices(part)]


def _matches(value: Any, hint: Any) -> bool:
    origin, parts = get_origin(hint), get_args(hint)
    if origin is None:
        if hint in (int, float):
            kind = numbers.Integral if hint is int else numbers.Real
            return isinstance(value, kind) and not isinstance(value, bool) and value == value
        return hint is Any or isinstance(value, (bool, np.bool_) if hint is bool else hint)
    if origin in (typing.Union, types.UnionType):
        return any(_matches(value, part) for part in parts)
    if origin is Literal:
        return isinstance(value, str | int) and value in parts
    if origin is Annotated:
        return _matches(value, parts[0]) and all(b.low <= value <= b.high for b in parts[1:] if isinstance(b, Between))
    if origin in (Mapping, dict):
        return isinstance(value, Mapping) and all(
            _matches(k, parts[0]) and _matches(v, parts[1]) for k, v in value.items()
        )
    if origin in (Sequence, list, tuple):
        # Arrays and pandas' Index count: `X.columns` is a natural way to name columns.
        if not (isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1):
            return False
        if origin is tuple and ... not in parts:
            return len(value) == len(parts) and all(map(_matches, value, parts))
        # All text matches alike, unless it must be one of some choices. A list may name thousands of columns.
        items = value if choices(parts[0]) or set(map(type, value)) != {str} else value[:1]
        return all(_matches(item, parts[0]) for item in items)
    return isinstance(value, origin)


def _described(hint: Any) -> str:
    origin, parts = get_origin(hint), get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return " or ".join(dict.fromkeys(map(_described, parts)))
    if origin is Literal:
        return ("one of " if len(parts) > 1 else "") + ", ".join(map(repr, parts))
    if origin is Annotated:
        return " ".join([_described(parts[0]), *map(str, parts[1:])])
    if origin in (Mapping, dict):
        return "a dict"
    if origin is tuple and ... not in parts:
        return f"a pair, each {_described(parts[0])}"
    if origin in (Sequence, list, tuple):
        return "a list" if parts[0] is Any else f"a list (each item {_described(parts[0])})"
    return _NOUNS.get(hint) or f"a {getattr(origin or hint, '__name__', hint)}"
