"""scikit-learn's estimator protocol, implemented without importing scikit-learn, which is slow to load."""

from __future__ import annotations

import copy
import dataclasses
import functools
import re
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self, dataclass_transform

import numpy as np

from featwright.errors import ColumnError, DataError, NotFittedError, ParameterError, listed, nearest, no_such_choice
from featwright.expr import Column, Input, walk
from featwright.plan import Plan


@dataclass_transform(eq_default=False, field_specifiers=(dataclasses.field,))
class Estimator:
    """A subclass's annotated attributes are its parameters. The constructor only stores them, and fit checks them."""

    if TYPE_CHECKING:
        _plan: Plan = dataclasses.field(init=False)

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(cls, eq=False, repr=False)

    @property
    def plan_(self) -> Plan:
        """The fitted expressions."""
        if "_plan" not in vars(self):
            raise _not_fitted_error(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._plan

    @property
    def _asked_library(self) -> Any:
        return getattr(self, "_sklearn_output_config", {}).get("transform", "default")

    def _output_library(self, of_input: str) -> Any:
        """The kind of table to return: that of `set_output`; for an array, that of `set_config`; else the input's."""
        asked = self._asked_library
        if asked == "default" and of_input == "numpy" and "sklearn" in sys.modules:
            from sklearn import get_config

            asked = get_config()["transform_output"]
        return of_input if asked == "default" else asked

    def _validated(self, X: Any, *, fitting: bool) -> Any:
        """X, unless it is an array that can't be used. The messages have the phrases that scikit-learn's have."""
        if type(X).__module__.startswith("scipy.sparse"):
            raise ParameterError("Sparse input is not supported. Convert it with X.toarray().")
        if not isinstance(X := as_plain_array(X), np.ndarray):
            return X
        if X.ndim != 2:
            raise ParameterError(f"X is a {X.ndim}-D array. Reshape your data to 2-D, with a column for each feature.")
        if X.dtype.kind == "c":
            raise DataError("Complex data not supported: use the real and imaginary parts as two columns.")
        names = [f"x{i}" for i in range(X.shape[1])]
        if fitting:
            if not names:
                raise DataError(f"X has 0 feature(s) (shape={X.shape}) while a minimum of 1 is required.")
            self._array_width = len(names)
        elif len(names) != (expected := self.n_features_in_):
            used = np.isin(names, self.plan_.training_columns)
            if len(names) != getattr(self, "_array_width", None) or used.sum() != expected:
                name = type(self).__name__
                raise ColumnError(f"X has {len(names)} features, but {name} is expecting {expected} features as input.")
            return X[:, used]  # as in training, it holds the target too
        return X

    def __repr__(self) -> str:
        shown: list[str] = []
        for position, field in enumerate(sorted(_fields(self), key=lambda field: bool(field.kw_only))):
            value = getattr(self, field.name)
            positional = not field.kw_only and position == len(shown) and position < 2
            if positional or repr(value) != repr(field.default):
                shown.append(repr(value) if positional else f"{field.name}={value!r}")
        return f"{type(self).__name__}({', '.join(shown)})"

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name.

        Parameters
        ----------
        deep : bool
            Include those of a recipe's steps, named like `impute__method`.

        Examples
        --------
        >>> fw.Recipe([fw.Impute(method="mean")]).get_params()["impute__method"]
        'mean'
        """
        params = {field.name: getattr(self, field.name) for field in _fields(self)}
        for name, part in self._parts().items() if deep else ():
            params |= {f"{name}__{key}": value for key, value in part.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change parameters, and return the estimator itself.

        Parameters
        ----------
        **params
            New values, under the names that `get_params` gives.

        Examples
        --------
        >>> fw.Scale("age").set_params(method="robust")
        Scale('age', 'robust')
        """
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
        """The estimators inside this one, by name."""
        return {}

    def set_output(self, *, transform: Literal["default", "pandas", "polars"] | None = None) -> Self:
        """Choose the kind of table that `transform` and `fit_transform` return, and return the estimator itself.

        Parameters
        ----------
        transform : "default", "pandas" or "polars", optional
            By default, the kind that came in. None changes nothing.

        Examples
        --------
        >>> fw.Scale().set_output(transform="polars").fit_transform([[1], [3]]).columns
        ['x0']
        """
        if transform is not None:
            if transform not in ("default", "pandas", "polars"):
                raise no_such_choice("transform", transform, ("default", "pandas", "polars"))
            self._sklearn_output_config = {"transform": transform}
        return self

    def set_fit_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether scikit-learn's metadata routing passes weights to `fit`, and return the estimator itself.

        Parameters
        ----------
        sample_weight : bool, str or None
            True to receive them, False not to, or the name that they are passed under. None makes them an error.

        Examples
        --------
        >>> fw.Scale().set_fit_request(sample_weight=True).get_metadata_routing().fit.requests
        {'sample_weight': True}
        """
        request = self.get_metadata_routing()
        request.fit.add_request(param="sample_weight", alias=sample_weight)
        self._metadata_request = request  # the attribute that scikit-learn's clone copies
        return self

    def get_metadata_routing(self) -> Any:
        """scikit-learn's `MetadataRequest`, which says what `fit` asks to be passed.

        Examples
        --------
        >>> fw.Scale().get_metadata_routing().fit.requests
        {'sample_weight': None}
        """
        from sklearn.utils.metadata_routing import MetadataRequest

        if "_metadata_request" in vars(self):
            return copy.deepcopy(self._metadata_request)
        request = MetadataRequest(owner=type(self).__name__)
        request.fit.add_request(param="sample_weight", alias=None)
        return request

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the output columns.

        Parameters
        ----------
        input_features : list of str, optional
            The names of the input columns. After a fit on an array, they replace `x0`, `x1`, ... in the result.

        Examples
        --------
        >>> step = fw.IsMissing().fit([[1.0], [None]])
        >>> step.get_feature_names_out(["age"]).tolist()
        ['age', 'age_missing']
        """
        plan = self.plan_
        if input_features is None:
            return np.array(plan.names, dtype=object)
        given, fitted = [str(name) for name in input_features], plan.training_columns
        if set(fitted) <= set(given):  # more are fine: the target may have been among them
            return np.array(plan.names, dtype=object)
        if not _are_positions(fitted):
            raise ColumnError(f"input_features is not equal to feature_names_in_, which is {listed(fitted)}.")
        if len(given) != len(fitted):
            raise ColumnError(f"input_features should have length equal to the {len(fitted)} columns of training.")
        names = dict(zip(fitted, given, strict=True))
        return np.array([_renamed(column, names) for column in plan.outputs], dtype=object)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the training columns, without the target."""
        return np.array(self.plan_.training_columns, dtype=object)

    @property
    def n_features_in_(self) -> int:
        """The number of training columns, without the target."""
        return len(self.plan_.training_columns)

    def __sklearn_is_fitted__(self) -> bool:
        return "_plan" in vars(self)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        # No dtype is preserved: codes and dummies are integers, whatever came in.
        inputs = InputTags(allow_nan=True, categorical=True, string=True)
        return Tags(None, TargetTags(required=False), TransformerTags([]), input_tags=inputs)


def as_plain_array(value: Any) -> Any:
    """An object that has nothing of an array but `__array__`, as an array. Anything else is returned as it is."""
    return np.asarray(value) if hasattr(type(value), "__array__") and not hasattr(value, "shape") else value


def _are_positions(names: Sequence[str]) -> bool:
    """Whether these are the names that an array's columns get, or those of a pandas frame made from an array."""
    return any(list(names) == [f"{prefix}{i}" for i in range(len(names))] for prefix in ("x", ""))


def _renamed(column: Column, names: Mapping[str, str]) -> str:
    """An output's name, with the first mention of each of its input columns replaced."""
    sources = {x.name: names[x.name] for x in walk([column]) if isinstance(x, Input)}
    return re.sub(r"[^\W_]+", lambda word: sources.pop(word[0], word[0]), column.name)


def _not_fitted_error(message: str) -> NotFittedError:
    """Our error, which is scikit-learn's too once that is imported. Before then, nobody can be catching theirs."""
    return (_shared_not_fitted_error() if "sklearn" in sys.modules else NotFittedError)(message)


@functools.cache
def _shared_not_fitted_error() -> type[NotFittedError]:
    from sklearn import exceptions

    pickled = {"__reduce__": lambda error: (_not_fitted_error, error.args), "__module__": NotFittedError.__module__}
    return type("NotFittedError", (NotFittedError, exceptions.NotFittedError), pickled)


def _fields(transformer: Any) -> tuple[dataclasses.Field[Any], ...]:
    return dataclasses.fields(transformer)
