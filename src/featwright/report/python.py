"""Steps and recipes as Python that a user can run and edit."""

from __future__ import annotations

import dataclasses
import datetime as dt
import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from featwright.errors import ParameterError
from featwright.fitting.selectors import Selector
from featwright.history.related import Related
from featwright.recipe import Recipe
from featwright.steps.loading import Undefined
from featwright.tables.sources import is_path

_WIDTH = 110
_HOW_TO_FIT = """\
# Fit it on the rows that have a target, and on these columns only: any other would change the rows' folds.
# features = recipe.fit_transform(table[columns], table[target])
# With weights, add sample_weight=. With an exposure, divide the target by it, and multiply the weights by it.
"""


def step_code(step: Any) -> str:
    """One line, such as `fw.Impute('Age', 'median')`."""
    return _Writer().code(step, math.inf)


def run_code(recipes: Mapping[Any, Recipe]) -> str:
    """A module that defines a run's fitted recipes anew. They are keyed by their kind of model."""
    writer = _Writer()
    values: dict[str, Any] = {f"recipe_for_{kind}" if i else "recipe": recipes[kind] for i, kind in enumerate(recipes)}
    values["columns"] = list(values["recipe"].plan_.training_columns)
    blocks = [f"{name} = {writer.code(value, _WIDTH, taken=len(name) + 3)}" for name, value in values.items()]
    own = [f"# Import or define your own step {name!r} here." for name in sorted(writer.own_steps)]
    head = [*(f"import {module}\n" for module in sorted(writer.modules)), "import featwright as fw", *own]
    return "\n\n".join(["\n".join(head), *blocks, _HOW_TO_FIT])


def call_code(function: str, *arguments: Any, **keywords: Any) -> str:
    """One line, such as `fw.read('sales.csv', separator=';')`."""
    writer = _Writer()
    parts = [writer.code(value, math.inf) for value in arguments]
    parts += [f"{name}={writer.code(value, math.inf)}" for name, value in keywords.items()]
    return f"{function}({', '.join(parts)})"


def recipe_snippet(steps: str, options: Mapping[str, Any], target: str | None, read: str | None) -> str:
    """A program that fits the code of one or more steps. `read` is the code that reads the table, if it is a file."""
    keywords = "".join(f", {name}={value!r}" for name, value in options.items())
    fit = f"features = recipe.fit_transform(table{'' if target is None else f', {target!r}'})"
    return _snippet(f"recipe = fw.Recipe([{steps}]{keywords})", fit, read)


def train_snippet(options: Mapping[str, Any], target: str, read: str | None) -> str:
    """A program that trains with these keywords."""
    return _snippet(f"options = {dict(options)!r}", f"run = fw.train(table, {target!r}, **options)", read)


def _snippet(definition: str, use: str, read: str | None) -> str:
    """A frame's name is unknown, so the line that would need it is a comment, and the rest still runs."""
    last = [f"table = {read}", use] if read else ["# With your data frame as table:", f"# {use}"]
    return "\n".join(["import featwright as fw", "", definition, *last])


class _Writer:
    """Values are written by `repr`, so that whatever a user's text holds, it stays a string."""

    def __init__(self) -> None:
        self.modules: set[str] = set()
        self.own_steps: set[str] = set()

    def code(self, value: Any, width: float, indent: int = 0, taken: int = 0) -> str:
        """On one line if that fits, else with its parts on lines of their own."""
        if (nested := self._nested(value)) is None:
            return self._plain(value)
        opening, parts, closing = nested
        flat = [label + self.code(part, math.inf) for label, part in parts]
        line = f"{opening}{', '.join(flat)}{closing}"
        if indent + taken + len(line) < width and not any(hasattr(part, "get_params") for _, part in parts):
            return line
        margin = " " * (indent + 4)
        if all(not label and isinstance(part, str | int | float | None) for label, part in parts):
            lines = _filled(flat, width - len(margin))
        else:
            lines = [f"{label}{self.code(part, width, indent + 4, len(label))}," for label, part in parts]
        return "\n".join([opening, *(margin + line for line in lines), " " * indent + closing])

    def _nested(self, value: Any) -> tuple[str, Sequence[tuple[str, Any]], str] | None:
        if hasattr(value, "get_params"):
            return self._call(value)
        if isinstance(value, Related):
            keywords = [(f"{key}=", item) for key, item in value.arguments().items()]
            return "fw.Related(", [("", value.name), ("", value.table if is_path(value.table) else ...), *keywords], ")"
        if isinstance(value, Mapping):
            return "{", [(f"{self.code(key, math.inf)}: ", item) for key, item in value.items()], "}"
        if isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1:
            return "[", [("", item) for item in value], "]"
        return None

    def _call(self, step: Any) -> tuple[str, Sequence[tuple[str, Any]], str]:
        name = type(step).__name__
        if isinstance(step, Undefined):  # a user's own step in a saved recipe, whose class isn't at hand
            name = step.saved_entry["step"]
            if not all(str(word).isidentifier() for word in [name, *step.saved_entry["arguments"]]):
                raise ParameterError(f"The recipe has a step {name!r} that can't be written as Python.")
            self.own_steps.add(name)
            return f"{name}(", [(f"{key}=", value) for key, value in step.arguments.items()], ")"
        parts: list[tuple[str, Any]] = []
        for position, field in enumerate(sorted(dataclasses.fields(step), key=lambda field: bool(field.kw_only))):
            value = getattr(step, field.name)
            positional = not field.kw_only and position == len(parts) and position < 2
            if (positional and value is not None) or not self._is_default(value, field.default):
                parts.append(("" if positional else f"{field.name}=", value))
        if type(step).__module__.startswith("featwright."):
            return f"fw.{name}(", parts, ")"
        self.own_steps.add(name)
        return f"{name}(", parts, ")"

    def _is_default(self, value: Any, default: Any) -> bool:
        """By their code, since a tuple comes back from a saved recipe as a list."""
        return default is not dataclasses.MISSING and self.code(value, math.inf) == self.code(default, math.inf)

    def _plain(self, value: Any) -> str:
        if isinstance(value, Selector):
            return self._selector(value.kind, value.args)
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, float) and not math.isfinite(value):
            return f"float('{value}')"
        if isinstance(value, dt.date):
            self.modules.add("datetime")
            return (
                f"datetime.{type(value).__name__.replace('Timestamp', 'datetime')}.fromisoformat('{value.isoformat()}')"
            )
        if isinstance(value, dt.timedelta):
            self.modules.add("datetime")
            return repr(dt.timedelta(value.days, value.seconds, value.microseconds))
        if isinstance(value, os.PathLike):
            return repr(os.fspath(value))
        return repr(value if isinstance(value, str | int | float | None) else "(a table: give it here)")

    def _selector(self, kind: str, args: Sequence[Any]) -> str:
        parts = [self._plain(arg) for arg in args]
        if kind in ("|", "&"):
            return f"({parts[0]} {kind} {parts[1]})"
        if kind != "~" and not kind.isidentifier():
            raise ParameterError(f"{kind!r} is not a selector.")
        return f"~{parts[0]}" if kind == "~" else f"fw.{kind}({', '.join(parts)})"


def _filled(items: Sequence[str], width: float) -> list[str]:
    """As many to a line as fit."""
    lines: list[str] = []
    for item in items:
        if lines and len(lines[-1]) + len(item) + 2 <= width:
            lines[-1] += f" {item},"
        else:
            lines.append(f"{item},")
    return lines
