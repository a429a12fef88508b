"""The user's own steps, kept away from the columns that are set aside unless they ask for one by name."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from featwright.fitting.selectors import Selector, matches
from featwright.fitting.transformer import Transformer
from featwright.steps import Drop, Keep


def named_in(value: Any, columns: Collection[str]) -> list[str]:
    """The columns that steps or their arguments mention, in a formula too. One too many does no harm."""
    text = "\0".join(_texts(value))
    return [name for name in columns if name in text and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text)]


def lending(steps: Sequence[Transformer], columns: Collection[str]) -> list[Transformer]:
    """The steps, whose selectors pass over these columns, which are dropped after the last step that names one."""
    if not columns:
        return list(steps)
    end = max(position for position, step in enumerate(steps, 1) if named_in(step, columns))
    return [*_hiding(steps[:end], columns), Drop(_if_present(columns), why="It was set aside."), *steps[end:]]


def _if_present(columns: Collection[str]) -> Selector:
    return matches(f"^(?:{'|'.join(map(re.escape, columns))})$")


def _texts(value: Any) -> list[str]:
    match value:
        case str():
            return [value]
        case Transformer():
            return _texts(list(value.get_params(deep=False).values()))
        case Selector():
            return _texts(value.args)
        case Mapping():
            return _texts(list(value.items()))
        case list() | tuple():
            return [text for part in value for text in _texts(part)]
    return []


def _hiding(value: Any, columns: Collection[str]) -> Any:
    match value:
        case Drop() | Keep():  # they make nothing
            return value
        case Transformer():
            arguments = {key: _hiding(given, columns) for key, given in value.get_params(deep=False).items()}
            return dataclasses.replace(value, **arguments)
        case Selector() if hidden := [name for name in columns if not named_in(value, [name])]:
            return value - _if_present(hidden)
        case list() | tuple():
            return type(value)(_hiding(part, columns) for part in value)
    return value
