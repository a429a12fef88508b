"""`train` as scikit-learn estimators."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from featwright.errors import ParameterError, without_notices
from featwright.fitting.estimator import Estimator, as_plain_array
from featwright.fitting.target import TaskChoice
from featwright.fitting.training_table import ColumnNames
from featwright.fitting.weights import split_weights
from featwright.history.spans import Span
from featwright.naming import free_name
from featwright.serving import Run
from featwright.tables.frames import formats_of, split_target, to_frame, with_formats
from featwright.training.efforts import EffortLevel
from featwright.training.options import FoldColumns, RelatedChoice
from featwright.training.train import train


class _AutoModel(Estimator):
    _task: ClassVar[TaskChoice]

    _: KW_ONLY
    metric: str | None = None
    monotone: Mapping[str, int] | None = None
    id: str | None = None
    use: ColumnNames = None
    drop: ColumnNames = None
    group: FoldColumns = None
    time: FoldColumns = None
    related: RelatedChoice = None
    entity: ColumnNames = None
    horizon: Span | None = None
    folds: int | None = None
    validation: Any = None
    models: Any = None
    grid: Mapping[str, Mapping[str, Sequence[Any]]] | None = None
    portable: bool = False
    recipe: Any = None
    discover: bool = True
    effort: EffortLevel = "normal"
    time_limit: float | None = None
    max_features: int | None = None
    seed: int = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Run `train`, keep its result as `run_`, and return the estimator itself.

        Parameters
        ----------
        X : frame or array
            Raw columns of any type.
        y : array or str
            The target's values, or its name in X.
        sample_weight : array or str, optional
            How much each row counts, or the name of such a column in X.
        """
        frame, target = split_target(to_frame(self._validated(X, fitting=True)), as_plain_array(y))
        if target is None:
            raise ParameterError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        frame, weights = split_weights(frame, as_plain_array(sample_weight))
        if hasattr(y, "cat") and not isinstance(y, pl.Series):  # pandas' categories keep their own type as labels
            target = pl.Series(target.name, y.astype(object).where(y.notna(), None).tolist())
        table, options = frame.to_polars(), dict[str, Any](self.get_params(), task=self._task)
        for option, column in (("target", target), ("weight", weights)):
            if column is not None:
                options[option] = free_name(column.name, table.columns.__contains__)
                table = table.with_columns(column.alias(options[option]))
        self.run_: Run = train(with_formats(table, formats_of(X)), **options)
        self._plan = replace(self.run_.recipe.plan_, training_columns=list(frame.columns))
        vars(self).pop("feature_names_in_", None)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict the class or the number of each row.

        Parameters
        ----------
        X : frame or array
            Raw columns, as in `fit`. An array's columns are taken in training's order.
        """
        rows = self._rows(X)
        with without_notices():  # of drift, which tools that shuffle or mask columns would cause at every call
            return np.asarray(self.run_.predict(rows))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy for a classifier and R² for a regressor, as for any of scikit-learn's.

        Parameters
        ----------
        X : frame or array
            Raw columns, as in `fit`.
        y : array
            Their true classes or numbers.
        sample_weight : array, optional
            How much each row counts.
        """
        from sklearn.metrics import accuracy_score, r2_score

        metric = r2_score if self._task == "regression" else accuracy_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether scikit-learn's metadata routing passes weights to `score`, and return the estimator itself.

        Parameters
        ----------
        sample_weight : bool, str or None
            As for `set_fit_request`.
        """
        self._metadata_request = self.get_metadata_routing()
        self._metadata_request.score.add_request(param="sample_weight", alias=sample_weight)
        return self

    @functools.cached_property  # and no plain property, because SHAP sets it
    def feature_names_in_(self) -> np.ndarray:
        """The names of the training columns."""
        return super().feature_names_in_

    def _rows(self, X: Any) -> Any:
        names, X = self.plan_.training_columns, self._validated(X, fitting=False)
        return to_frame(X, names=names).to_polars() if isinstance(X, np.ndarray | list) else X

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, RegressorTags, TargetTags

        tags = replace(super().__sklearn_tags__(), target_tags=TargetTags(required=True), transformer_tags=None)
        if self._task == "regression":
            return replace(tags, estimator_type="regressor", regressor_tags=RegressorTags())
        return replace(tags, estimator_type="classifier", classifier_tags=ClassifierTags())


class AutoClassifier(_AutoModel):
    """A scikit-learn classifier that runs `train`: it discovers features, then compares and ensembles models.

    Parameters
    ----------
    metric, positive, threshold, monotone, id, use, drop, group, time, related, entity, horizon : optional
        As in `train`.
    folds, validation, models, grid, portable, recipe, discover, effort, time_limit, max_features, seed : optional
        As in `train`.

    Attributes
    ----------
    run_ : Run
        The trained run, with its score, report, `drift`, `save` and `to_sql`.
    classes_ : array
        The classes in sorted order.

    Examples
    --------
    >>> X, y = pl.DataFrame({"age": [20, 25, 30, 50, 55, 60] * 10}), ["no", "no", "no", "yes", "yes", "yes"] * 10
    >>> model = fw.AutoClassifier(models="linear", discover=False, effort="quick").fit(X, y)
    >>> model.predict([[22], [58]]).tolist()
    ['no', 'yes']
    """

    _task: ClassVar[TaskChoice] = "classification"

    _: KW_ONLY
    positive: Any = None
    threshold: float | None = None

    @property
    def classes_(self) -> np.ndarray:
        return np.asarray(pl.Series(self.run_.labels))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the probability of each of `classes_` for each row.

        Parameters
        ----------
        X : frame or array
            Raw columns, as in `fit`.
        """
        rows = self._rows(X)
        with without_notices():
            return np.asarray(self.run_.predict_proba(rows))


class AutoRegressor(_AutoModel):
    """A scikit-learn regressor that runs `train`: it discovers features, then compares and ensembles models.

    Parameters
    ----------
    metric, exposure, monotone, id, use, drop, group, time, related, entity, horizon : optional
        As in `train`.
    folds, validation, models, grid, portable, recipe, discover, effort, time_limit, max_features, seed : optional
        As in `train`.

    Attributes
    ----------
    run_ : Run
        The trained run, with its score, report, `predict_interval`, `drift`, `save` and `to_sql`.

    Examples
    --------
    >>> X = pl.DataFrame({"size": [i * 37 % 60 / 2 for i in range(60)]})
    >>> model = fw.AutoRegressor(models="linear", discover=False, effort="quick").fit(X, 3 * X["size"].to_numpy())
    >>> model.predict([[10]]).round().tolist()
    [30.0]
    """

    _task: ClassVar[TaskChoice] = "regression"

    _: KW_ONLY
    exposure: str | None = None
