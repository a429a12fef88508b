"""Binning of numbers."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Literal

import numpy as np
import polars as pl

from featwright.errors import ParameterError, counted
from featwright.expr import Column, Expr, call, lookup
from featwright.expr.printing import shown
from featwright.fitting.coercion import as_number
from featwright.fitting.parameters import Several
from featwright.fitting.selectors import Columns, numeric
from featwright.fitting.table import Output, Table
from featwright.fitting.tasks import Task
from featwright.numerics.edges import separating_edges
from featwright.plan import stats
from featwright.steps.base import ColumnStep, Outputs

_SAMPLE_ROWS = 50_000
_MIN_LEAF_SHARE = 0.05
_DESCRIPTIONS = {
    "quantile": "with about as many rows each",
    "width": "of equal width",
    "edges": "at given edges",
    "kmeans": "by k-means clustering",
    "tree": "where the target changes most",
}


class Bin(ColumnStep):
    """Cut numbers into bins.

    The first and the last bin are open-ended, and missing values stay missing.

    Parameters
    ----------
    columns : str, selector or list
        The columns to cut.
    method : str
        Where the edges go.

        - `auto`: `edges` if they are given, else `quantile`.
        - `quantile`, `width`: bins with equal counts, or of equal width. Ties may leave fewer bins.
        - `edges`: at the given `edges`.
        - `kmeans`: halfway between the centres of clusters.
        - `tree`: at a decision tree's splits for the target, with at least 5% of the rows in each bin. All rows share
          these edges, so the bins are not out of fold. A `TargetEncode` of them is, bins included.
    bins : int
        The number of bins.
    edges : list of numbers, optional
        The inner edges.
    closed : str
        A value on an edge goes to the lower bin with `right`, and to the upper one with `left`.
    output : str
        `codes` (0, 1, ...), `labels` (such as "(18, 30]") or `dummies` (a 0/1 column for each bin).
    labels : list of str, optional
        A name for each bin.
    suffix : str, optional
        Keep each column, and add the result as `<column><suffix>`.

    Examples
    --------
    >>> fw.Bin("age", edges=[18, 65]).fit_transform({"age": [4, 18, 30, 70]})["age"].to_list()
    [0, 0, 1, 2]
    """

    columns: Columns = numeric()
    method: Literal["auto", "quantile", "width", "edges", "kmeans", "tree"] = "auto"
    _: KW_ONLY
    bins: Several = 5
    edges: Sequence[float] | None = None
    closed: Literal["right", "left"] = "right"
    output: Literal["codes", "labels", "dummies"] = "codes"
    labels: Sequence[str] | None = None
    makes_family = True

    def learn(self, x: Column, table: Table) -> Task[Outputs]:
        method = self.method if self.method != "auto" else "quantile" if self.edges is None else "edges"
        self.only_for(method, edges=["edges"])
        value = yield from as_number(x)
        if method != "edges":
            edges = yield from self._learn_edges(value, method, table)
        elif self.edges is None:
            raise ParameterError("The method 'edges' needs edges.")
        else:
            edges = [float(edge) for edge in self.edges if math.isfinite(edge)]
        outputs = self._outputs(x, value, edges, method)
        for output in outputs:
            output.from_target = method == "tree"
        if method == "tree" and self.output != "dummies":
            outputs[0].refit = functools.partial(self._codes_by_fold, value, table)
        return outputs

    def _codes_by_fold(self, x: Expr, table: Table) -> Task[list[Expr]]:
        """For each fold, the codes of bins that are learnt from the rows that it may learn from."""
        folds, codes = table.folds, []
        *sample, of_row = yield stats.Sample([x, table.target.code, folds.of_row], _SAMPLE_ROWS, table.seed)
        for uses in folds.trains_on:
            edges = self._fitted_edges([column.filter(uses[of_row.to_numpy()]) for column in sample], "tree", table)
            codes.append(call("bin", x, sorted(set(edges)), self.closed))
        return codes

    def _outputs(self, x: Column, value: Expr, edges: list[float], method: str) -> list[Output]:
        code, learnt = call("bin", value, edges, self.closed), {"edges": edges}
        sentence = f"{x.name} is cut into {counted(len(edges) + 1, 'bin')} {_DESCRIPTIONS[method]}."
        if self.output == "codes" and self.labels is None:
            return [Output(code, sentence, learnt)]
        labels = self._labels(edges)
        if self.output == "dummies":
            return [
                Output(call("flag", code.eq(i)), f"1 where {x.name} is in the bin {label}.", learnt, tag=tag)
                for i, label in enumerate(labels)
                for tag in [str(i) if self.labels is None else label]
            ]
        return [Output(lookup([code], pl.DataFrame({"code": range(len(labels)), "label": labels})), sentence, learnt)]

    def _learn_edges(self, x: Expr, method: str, table: Table) -> Task[list[float]]:
        shares = [i * (1 / int(self.bins)) for i in range(1, self.bins)]
        if method == "quantile":
            low, *edges, high = yield stats.quantiles(x, [0.0, *shares, 1.0])
            return separating_edges(edges, low, high, self.closed)
        low, high = yield stats.minimum(x), stats.maximum(x)
        if low == high:
            return []
        if method == "width":
            return separating_edges([low + (high - low) * share for share in shares], low, high, self.closed)
        outcome = table.target.code if method == "tree" else x
        sample = yield stats.Sample([x, outcome], _SAMPLE_ROWS, table.seed)
        return separating_edges(self._fitted_edges(sample, method, table), low, high, self.closed)

    def _fitted_edges(self, sample: list[pl.Series], method: str, table: Table) -> list[float]:
        values, y = pl.DataFrame({"x": sample[0], "y": sample[1]}).drop_nulls().cast(pl.Float64).to_numpy().T
        if len(np.unique(values)) < 2:
            return []
        return _cluster_edges(values, self.bins) if method == "kmeans" else _tree_edges(values, y, self.bins, table)

    def _labels(self, edges: list[float]) -> list[str]:
        if self.labels is not None:
            if len(self.labels) != len(edges) + 1:
                raise ParameterError(f"There are {counted(len(self.labels), 'label')} for {len(edges) + 1} bins.")
            return [str(label) for label in self.labels]
        ends = [shown(round(edge, 8) if abs(edge) < 1e-8 < edges[-1] - edges[0] else edge) for edge in edges]
        if len(set(ends)) < len(ends):
            ends = [repr(edge) for edge in edges]
        template = "({}, {}]" if self.closed == "right" else "[{}, {})"
        return [template.format(a, b) for a, b in itertools.pairwise(["-inf", *ends, "inf"])]


def _cluster_edges(values: np.ndarray, bins: int) -> list[float]:
    from sklearn.cluster import KMeans

    distinct = np.unique(values)
    centres = distinct
    if len(distinct) > bins:
        start = distinct[0] + (distinct[-1] - distinct[0]) * (np.arange(bins) + 0.5) / bins
        fitted = KMeans(bins, init=start[:, None], n_init=1).fit(values[:, None])
        centres = np.sort(fitted.cluster_centers_[:, 0])
    return [float(a + b) / 2 for a, b in itertools.pairwise(centres)]


def _tree_edges(values: np.ndarray, y: np.ndarray, bins: int, table: Table) -> list[float]:
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    # The tree casts to 32-bit floats, which merges close large numbers. Their ranks stay distinct.
    distinct, ranks = np.unique(values, return_inverse=True)
    kind = DecisionTreeRegressor if table.target.task == "regression" else DecisionTreeClassifier
    tree = kind(max_leaf_nodes=bins, min_samples_leaf=_MIN_LEAF_SHARE, random_state=0).fit(ranks[:, None], y).tree_
    return [float(distinct[int(cut)] + distinct[int(cut) + 1]) / 2 for cut in tree.threshold[tree.feature >= 0]]
