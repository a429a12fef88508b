"""What a step, a recipe and AutoFeatures have in common: fit, transform and scikit-learn's protocol."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Literal, Self, dataclass_transform

import numpy as np
import polars as pl

from featwright.engines.polars import Finish, execute
from featwright.engines.row import RowFunction, compile_row
from featwright.errors import NotFittedError, ParameterError, nearest, no_such_choice, no_such_columns
from featwright.expr import Input, walk
from featwright.fitting.schedule import Learner, fit_steps
from featwright.fitting.spellings import learn_aliases, learn_levels
from featwright.fitting.table import Edit, Table
from featwright.fitting.tasks import Task, together
from featwright.fitting.training import Settings, Training
from featwright.plan import Plan
from featwright.plan.describe import describe, describe_dropped, describe_findings
from featwright.plan.storage import plan_from_data, plan_to_data
from featwright.tables.frames import Frame, column_names, filter_rows, split_target, to_frame


@dataclass_transform(eq_default=False, field_specifiers=(dataclasses.field,))
class Transformer:
    """A subclass's annotated attributes are its arguments. They are only stored, and checked at fit."""

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(cls, eq=False, repr=False)

    def edit(self, table: Table) -> Task[Edit] | Edit:
        raise NotImplementedError

    def changes(self) -> Collection[str] | None:
        return None

    def _settings(self) -> Settings:
        return Settings()

    def fit(self, X: Any, y: Any = None) -> Self:
        """`y` is a series, an array, or the name of a column of X."""
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and return the training rows' features: out of fold wherever the target is used."""
        frame, training = self._fit(X, y)
        return self._like(frame, training.finish)

    def prepare(self, X: Any, y: Any = None) -> tuple[Any, Any]:
        """`fit_transform` that also drops the trimmed rows. Returns X and y."""
        frame, training = self._fit(X, y)
        features = self._like(frame, training.finish)
        if isinstance(y, str):
            y = training.y if frame.original is None else frame.original[y]
        if training.kept is None:
            return features, y
        (kept,) = training.engine.columns([training.kept])
        return filter_rows(features, kept), None if y is None else filter_rows(y, kept)

    def transform(self, X: Any) -> Any:
        """Features for any rows, in the kind of frame that came in. No row is ever dropped."""
        plan = self.plan_
        needed = [x.name for x in plan.inputs]
        frame = to_frame(X, only=set(needed), names=plan.training_columns)
        if absent := [name for name in needed if name not in frame.columns]:
            raise no_such_columns(absent, (name for name in column_names(X) if name not in needed))
        return self._like(frame, functools.partial(execute, plan, frame.columns, frame.rows))

    def transform_row(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """One row, dict in and dict out. An absent key is an error, and None is a gap."""
        return self._row_function(row)

    def to_sql(self, table: str, dialect: str = "duckdb", **options: Any) -> str:
        """One SELECT over the raw table that gives what `transform` does."""
        from featwright.engines.sql import to_sql

        return to_sql(self.plan_, table, dialect, **options)

    def describe(self) -> pl.DataFrame:
        """A row for each output: its name, formula, sentence and sources, and what was learnt."""
        return describe(self.plan_)

    def dropped(self) -> pl.DataFrame:
        """A row for each column that a step dropped: the column, the step, and why."""
        return describe_dropped(self.plan_)

    def findings(self) -> pl.DataFrame:
        """A row for each candidate that discovery put to the gate: its gain, or why it was turned down."""
        return describe_findings(self.plan_)

    @property
    def plan_(self) -> Plan:
        if "_plan" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._plan

    def _fit(self, X: Any, y: Any) -> tuple[Frame, Training]:
        frame, target = split_target(to_frame(X), y)
        training = Training(frame, target, self._settings())
        fitted = fit_steps(self, training)
        outputs = list(training.columns.values())
        nodes = walk(outputs)
        used = {arg: None for node in nodes for arg in node.args if isinstance(arg, Input)}
        text = [x for x in used if x.type == "text"]
        tasks: list[Task[Any]] = [learn_aliases(text), learn_levels(nodes)]
        aliases, levels = training.run(together(tasks)) if text else ({}, {})
        notes = training.remarks, training.dropped, training.findings
        self._adopt(Plan(list(frame.columns), outputs, aliases, *notes, levels), fitted)
        return frame, training

    def _adopt(self, plan: Plan, steps: Sequence[Learner]) -> None:
        vars(self).pop("_row_function", None)
        self._plan = plan

    @functools.cached_property
    def _row_function(self) -> RowFunction:
        return compile_row(self.plan_)

    def _like(self, frame: Frame, make: Callable[[Finish], list[Any]]) -> Any:
        names, asked = self.plan_.names, getattr(self, "_sklearn_output_config", {}).get("transform", "default")
        library = frame.library if asked == "default" else asked
        columns = make(lambda position, column: frame.column_for(library, names[position], column))
        return frame.assemble(library, dict(zip(names, columns, strict=True)))

    def __repr__(self) -> str:
        shown: list[str] = []
        for position, field in enumerate(sorted(_fields(self), key=lambda field: bool(field.kw_only))):
            value = getattr(self, field.name)
            positional = not field.kw_only and position == len(shown) and position < 2
            if positional or repr(value) != repr(field.default):
                shown.append(repr(value) if positional else f"{field.name}={value!r}")
        return f"{type(self).__name__}({', '.join(shown)})"

    # scikit-learn's protocol, without the second that importing scikit-learn takes.

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = {field.name: getattr(self, field.name) for field in _fields(self)}
        for name, part in self._parts().items() if deep else ():
            params |= {f"{name}__{key}": value for key, value in part.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        for key in sorted(params, key=lambda key: "__" in key):
            if key not in (known := self.get_params()):
                raise ParameterError(f"{type(self).__name__} has no parameter {key!r}.{nearest(key, known)}")
            part, _, inner = key.partition("__")
            if inner:
                self._parts()[part].set_params(**{inner: params[key]})
            else:
                setattr(self, key, params[key])
        return self

    def _parts(self) -> Mapping[str, Transformer]:
        return {}

    def set_output(self, *, transform: Literal["default", "pandas", "polars"] | None = None) -> Self:
        if transform is not None:
            if transform not in ("default", "pandas", "polars"):
                raise no_such_choice("transform", transform, ("default", "pandas", "polars"))
            self._sklearn_output_config = {"transform": transform}
        return self

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array(self.plan_.names, dtype=object)

    @property
    def feature_names_in_(self) -> np.ndarray:
        return np.array(self.plan_.training_columns, dtype=object)

    @property
    def n_features_in_(self) -> int:
        return len(self.plan_.training_columns)

    def __sklearn_is_fitted__(self) -> bool:
        return "_plan" in vars(self)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        inputs = InputTags(allow_nan=True, categorical=True, string=True)
        return Tags(None, TargetTags(required=False), TransformerTags(), input_tags=inputs)

    # scikit-learn's parallel searches send transformers between processes.

    def __getstate__(self) -> dict[str, Any]:
        state = {key: value for key, value in vars(self).items() if key != "_row_function"}
        return state | ({"_plan": plan_to_data(self._plan)} if "_plan" in state else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state | ({"_plan": plan_from_data(state["_plan"])} if "_plan" in state else {}))


def _fields(transformer: Any) -> tuple[dataclasses.Field[Any], ...]:
    return dataclasses.fields(transformer)
