"""A recipe as a file: its steps, so that it can be edited and refitted, and its plan, so that it runs."""

from __future__ import annotations

import datetime
import os
from collections.abc import Mapping, Sequence
from typing import Any

from featwright.fitting.selectors import Selector
from featwright.fitting.table import Learner
from featwright.fitting.training_table import FitSettings
from featwright.history.related import Related
from featwright.plan import Plan
from featwright.plan.storage import plan_to_data, value_to_data
from featwright.tables.documents import write_document
from featwright.tables.writing import PathLike

NOT_SAVED = "(a table, which is not saved)"


def is_built_in(cls: type) -> bool:
    return cls.__module__.startswith(f"{__package__}.")


def save_recipe(path: PathLike, steps: Sequence[Learner], settings: FitSettings, plan: Plan, **more: Any) -> None:
    content = {
        "settings": {key: _to_data(value) for key, value in vars(settings).items() if value != ()},
        "steps": [_step_to_data(step) for step in steps],
    }
    write_document("recipe", content | plan_to_data(plan) | {k: v for k, v in more.items() if v is not None}, path)


def _step_to_data(step: Any) -> Mapping[str, Any]:
    entry: Mapping[str, Any] | None = getattr(step, "saved_entry", None)
    if entry:  # it was loaded where its class isn't defined
        return entry
    arguments = {key: _to_data(value) for key, value in step.get_params(deep=False).items()}
    cls = type(step)
    module = {} if is_built_in(cls) else {"module": cls.__module__}
    return {"step": cls.__name__, **module, "arguments": arguments}


def _to_data(value: Any) -> Any:
    if isinstance(value, Selector):
        return {"selector": value.kind, "of": _to_data(value.args)}
    if isinstance(value, Related):  # without its table
        return {"related": value.name, "with": {key: _to_data(item) for key, item in value.arguments().items()}}
    if isinstance(value, datetime.timedelta):
        return f"{value // datetime.timedelta(microseconds=1)}us"
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "columns") or getattr(value, "ndim", 0) == 2:
        return NOT_SAVED  # a recipe never holds rows
    if isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1:
        return [_to_data(item) for item in value]
    return value_to_data(value)
