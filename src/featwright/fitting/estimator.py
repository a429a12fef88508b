"""scikit-learn's estimator protocol, without the second that importing scikit-learn takes."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, Self, dataclass_transform

import numpy as np

from featwright.errors import NotFittedError, ParameterError, nearest, no_such_choice
from featwright.plan import Plan


@dataclass_transform(eq_default=False, field_specifiers=(dataclasses.field,))
class Estimator:
    """A subclass's annotated attributes are its arguments. They are only stored, and checked at fit."""

    if TYPE_CHECKING:
        _plan: Plan = dataclasses.field(init=False)

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(cls, eq=False, repr=False)

    @property
    def plan_(self) -> Plan:
        if "_plan" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._plan

    @property
    def _asked_library(self) -> Any:
        return getattr(self, "_sklearn_output_config", {}).get("transform", "default")

    def __repr__(self) -> str:
        shown: list[str] = []
        for position, field in enumerate(sorted(_fields(self), key=lambda field: bool(field.kw_only))):
            value = getattr(self, field.name)
            positional = not field.kw_only and position == len(shown) and position < 2
            if positional or repr(value) != repr(field.default):
                shown.append(repr(value) if positional else f"{field.name}={value!r}")
        return f"{type(self).__name__}({', '.join(shown)})"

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

    def _parts(self) -> Mapping[str, Estimator]:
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


def _fields(transformer: Any) -> tuple[dataclasses.Field[Any], ...]:
    return dataclasses.fields(transformer)
