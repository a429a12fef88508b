"""A saved recipe's steps, settings and plan, checked as they are loaded."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from featwright.errors import ParameterError, nearest
from featwright.fitting.selectors import KINDS, Selector
from featwright.fitting.table import Edit, Table
from featwright.fitting.training_table import FitSettings
from featwright.history.related import Related
from featwright.history.statistics import check_aggregations
from featwright.plan import Plan
from featwright.plan.checks import check_plan
from featwright.plan.storage import plan_from_data, value_from_data
from featwright.steps.base import CUSTOM_STEPS, STEPS, Step
from featwright.steps.saving import NOT_SAVED

_OPERANDS = {"|": 2, "&": 2, "~": 1}


class Undefined(Step, abstract=True):
    """A user's own step in a saved recipe, where its class isn't defined. The plan runs without it."""

    saved_entry: Mapping[str, Any]

    @property
    def arguments(self) -> dict[str, Any]:
        return _arguments(self.saved_entry)

    def edit(self, table: Table) -> Edit:
        raise ParameterError(f"To refit this recipe, define its step {self.saved_entry['step']!r} before loading it.")


def recipe_from_data(data: Mapping[str, Any]) -> tuple[list[Step], FitSettings, Plan]:
    settings, plan = (
        FitSettings(**{key: _from_data(value) for key, value in data["settings"].items()}),
        plan_from_data(data),
    )
    check_plan(plan)
    check_aggregations(plan.attached)
    return [_step_from_data(entry) for entry in data["steps"]], settings, plan


def _step_from_data(entry: Mapping[str, Any]) -> Step:
    name, arguments = entry["step"], _arguments(entry)
    if not all(word.isidentifier() for word in (name, *arguments)):  # `explain --python` prints them as code
        raise ValueError(f"{name!r} is no step")
    if is_outside_working_folder(arguments.get("against")):  # the one argument that may name a file
        arguments["against"] = NOT_SAVED
    if name in STEPS and "module" not in entry:
        return make_step(STEPS[name], arguments)
    # The user's class may have moved, say out of a notebook, so any of that name will do if it takes the arguments.
    with contextlib.suppress(KeyError, ParameterError):
        return make_step(CUSTOM_STEPS[name], arguments)
    return Undefined(entry)


def _arguments(entry: Mapping[str, Any]) -> dict[str, Any]:
    return {key: _from_data(value) for key, value in entry["arguments"].items()}


def is_outside_working_folder(path: Any) -> bool:
    """Whether this is a path that a recipe from a file must not open."""
    return isinstance(path, str) and (
        path == "-" or "\0" in path or not Path(os.path.expanduser(path)).resolve().is_relative_to(Path.cwd())
    )


def make_step(cls: type[Step], arguments: Mapping[str, Any]) -> Step:
    name, fields = cls.__name__, {field.name: field for field in dataclasses.fields(cls)}
    for key in arguments.keys() - fields.keys():
        raise ParameterError(f"{name} has no argument {key!r}.{nearest(key, fields)}")
    for key, field in fields.items():
        if key not in arguments and field.default is field.default_factory is dataclasses.MISSING:
            raise ParameterError(f"{name} needs the argument {key!r}.")
    return cls(**arguments)


def _from_data(data: Any) -> Any:
    match data:
        case {"selector": kind, "of": args}:
            if kind not in (*KINDS, "|", "&", "~") or len(args) != _OPERANDS.get(kind, len(args)):
                raise ValueError(f"{kind!r} is no selector")
            return Selector(kind, tuple(_from_data(args)))
        case {"related": name, "with": dict(arguments)}:
            return Related(name, None, **{key: _from_data(item) for key, item in arguments.items()})
        case list():
            return [_from_data(item) for item in data]
    return value_from_data(data)
