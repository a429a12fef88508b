"""Steps that keep and drop columns."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY
from pathlib import Path
from typing import Any, Literal

import numpy as np

from featwright.errors import ParameterError
from featwright.expr import Column, Expr, Feature, Input, call
from featwright.expr.printing import shown
from featwright.expr.types import NUMERIC
from featwright.fitting.folds import forward_folds
from featwright.fitting.parameters import Count, DataFrame, Size
from featwright.fitting.selectors import Columns, everything
from featwright.fitting.table import Edit, Table
from featwright.fitting.tasks import Task, together
from featwright.numerics import relevance
from featwright.plan import stats
from featwright.steps.base import Step, plain_names
from featwright.steps.evidence import INFORMATION_VALUE

_SAMPLE_ROWS = 20_000
_ROWS_TO_COMPARE = 2_000  # columns that are equal in these are then compared in all rows
_THRESHOLDS = {"constant": 1.0, "sparse": 0.9, "duplicate": None, "correlated": 0.95, "shift": 0.25}
_SCORES = {
    "importance": "share of a forest's importance",
    "correlation": "correlation with the target",
    "mutual_info": "mutual information with the target",
    "information_value": "information value",
    "permutation": "permutation importance on validation rows",
    "probe": "share of a forest's importance, with noise columns added,",
    "recursive": "round of elimination",
}


class Drop(Step):
    """Drop columns.

    A dropped column that no other step used need not be there at prediction.

    Parameters
    ----------
    columns : str, selector or list
        The columns to drop.
    why : str
        The reason that `dropped()` gives.

    Examples
    --------
    >>> fw.Drop("id").fit_transform({"id": [1], "age": [30]}).columns
    ['age']
    """

    columns: Columns
    _: KW_ONLY
    why: str = "It was named."

    def edit(self, table: Table) -> Edit:
        return Edit.dropping({x.name: self.why for x in table.select(self.columns)})

    def changes(self) -> Collection[str] | None:
        return plain_names(self.columns)


class Keep(Step):
    """Keep some columns, and drop all others.

    Parameters
    ----------
    columns : str, selector or list
        The columns to keep.

    Examples
    --------
    >>> fw.Keep(fw.numeric()).fit_transform({"name": ["Ann"], "age": [30]}).columns
    ['age']
    """

    columns: Columns

    def edit(self, table: Table) -> Edit:
        kept = set(table.select(self.columns))
        return Edit.dropping({x.name: "It was not named." for x in table.select(everything()) if x not in kept})


class Prune(Step):
    """Drop uninformative or redundant columns, without looking at the target.

    Of two correlated columns, the one with fewer missing values is kept. Ties go to the first by name.

    Parameters
    ----------
    columns : str, selector or list
        The columns that may be dropped.
    method : str
        When a column is dropped.

        - `constant`: the most frequent value, counting missing as one, fills at least `threshold` of the rows
          (default 1; it must be above 0.5).
        - `sparse`: more than `threshold` of the rows are missing (default 0.9).
        - `duplicate`: it equals another column.
        - `correlated`: its absolute correlation with a column that stays is above `threshold` (default 0.95).
        - `shift`: its population stability index is above `threshold` (default 0.25).
    threshold : float, optional
        The method's limit.
    against : table or path, optional
        The rows that `shift` compares the training rows with. Without them, it compares the earlier and the later half
        of the recipe's `time`.

    Examples
    --------
    >>> fw.Prune(method="constant").fit_transform({"planet": ["Earth", "Earth"], "age": [30, 40]}).columns
    ['age']
    """

    columns: Columns = everything()
    method: Literal["constant", "sparse", "duplicate", "correlated", "shift"] = "constant"
    _: KW_ONLY
    threshold: Size | None = None
    against: str | Path | DataFrame | None = None

    def edit(self, table: Table) -> Task[Edit]:
        self.only_for(self.method, against=["shift"], threshold=[m for m, t in _THRESHOLDS.items() if t])
        columns = sorted((x for x in table.select(self.columns) if x.type != "other"), key=lambda x: x.name)
        threshold = _THRESHOLDS[self.method] or 0 if self.threshold is None else self.threshold
        if self.method == "constant" and threshold <= 0.5:
            raise ParameterError(f"threshold must be above 0.5 for 'constant', not {threshold}.")
        if self.method in ("constant", "sparse"):
            reasons = yield from together(self._reason_if_constant_or_sparse(x, threshold) for x in columns)
            return Edit.dropping({x.name: why for x, why in zip(columns, reasons, strict=True) if why})
        if self.method == "duplicate":
            return Edit.dropping((yield from _duplicates(columns, table)))
        if self.method == "correlated":
            return Edit.dropping((yield from _correlated([x for x in columns if x.type in NUMERIC], threshold, table)))
        return Edit.dropping((yield from self._shifted(columns, threshold, table)))

    def _reason_if_constant_or_sparse(self, x: Column, threshold: float) -> Task[str | None]:
        rows, present = yield stats.rows(), stats.count(x)
        missing_share = (rows - present) / rows
        if missing_share > threshold if self.method == "sparse" else missing_share >= threshold:
            return f"It is missing in {missing_share:.1%} of the rows."
        if self.method == "sparse" or present < threshold * rows:
            return None
        # A value that fills most rows is also the median, which is quicker to find than the mode.
        most_frequent = yield stats.median(x) if x.type in NUMERIC else stats.mode(x)
        share = (rows - (yield stats.total(1 - call("flag", x.eq(most_frequent))))) / rows
        return f"It is {shown(most_frequent)} in {share:.1%} of the rows." if share >= threshold else None

    def _shifted(self, columns: list[Column], threshold: float, table: Table) -> Task[dict[str, str]]:
        if self.against is not None:
            before, after = (yield stats.Sample(columns, _SAMPLE_ROWS, table.seed)), table.on(self.against, columns)
        elif table.time:
            halves, columns = (yield from forward_folds(table.time, 2)), [x for x in columns if x not in table.time]
            half, *sample = yield stats.Sample([halves.of_row, *columns], 2 * _SAMPLE_ROWS, table.seed)
            before, after = ([values.filter(half == part) for values in sample] for part in (0, 1))
        else:
            raise ParameterError("The method 'shift' needs a table in against, or a recipe with time.")
        indexes = {x.name: relevance.stability_index(a, b) for x, a, b in zip(columns, before, after, strict=True)}
        return {name: f"It has shifted: its PSI is {psi:.2f}." for name, psi in indexes.items() if psi > threshold}

    def changes(self) -> Collection[str] | None:
        return plain_names(self.columns)


def _duplicates(columns: list[Column], table: Table) -> Task[dict[str, str]]:
    """Find candidates for duplicates in a sample, and confirm them on all rows."""
    columns = sorted(columns, key=lambda x: not isinstance(x, Input))
    alike: dict[tuple[Any, ...], list[Column]] = {}
    for x, values in zip(columns, (yield stats.Sample(columns, _ROWS_TO_COMPARE, table.seed)), strict=True):
        alike.setdefault(("number" if x.type in NUMERIC else x.type, *values.to_list()), []).append(x)
    dropped: dict[str, str] = {}
    groups = list(alike.values())
    while groups := [group for group in groups if len(group) > 1]:
        pairs = [(group[0], other) for group in groups for other in group[1:]]
        shares = yield [stats.minimum(call("flag", a.eq(b) | (a.is_missing() & b.is_missing()))) for a, b in pairs]
        dropped |= {b.name: f"It equals {a.name}." for (a, b), equal in zip(pairs, shares, strict=True) if equal}
        groups = [[x for x in group[1:] if x.name not in dropped] for group in groups]
    return dropped


def _correlated(columns: list[Column], threshold: float, table: Table) -> Task[dict[str, str]]:
    if len(columns) < 2:
        return {}
    matrix = relevance.as_matrix((yield stats.Sample(columns, _SAMPLE_ROWS, table.seed)))
    correlation, dropped = relevance.correlations(matrix, matrix), {}
    kept: list[int] = []
    for i in np.argsort(np.isnan(matrix).sum(axis=0), kind="stable"):
        closest = kept[int(np.abs(correlation[i, kept]).argmax())] if kept else None
        if closest is not None and abs(correlation[i, closest]) > threshold:
            dropped[columns[i].name] = f"Its correlation with {columns[closest].name} is {correlation[i, closest]:.3f}."
        else:
            kept.append(int(i))
    return dropped


class Select(Step):
    """Keep the columns that predict the target best, and drop the others.

    One column's dummies are kept or dropped together. The scores come from at most 20,000 rows and are not
    out-of-fold. To evaluate a model, fit this step inside each cross-validation fold.

    Parameters
    ----------
    columns : str, selector or list
        The columns to choose among.
    method : str
        The score, and which columns stay if neither `keep` nor `threshold` is given.

        - `importance`: a random forest's impurity importance. Those at or above the average stay.
        - `correlation`: correlation with the target, or the correlation ratio for text. Significant ones stay.
        - `mutual_info`: mutual information with the target, in bins. Significant ones stay.
        - `information_value`: for classes. It is that of a `WeightOfEvidence` feature's own bins, or else that of
          deciles or categories, minus its expected value under independence.
          The default threshold is 0.02.
        - `permutation`: a forest's permutation importance on validation rows. Significant ones stay.
        - `probe`: a forest's importance. Those above every shuffled copy of a column stay.
        - `recursive`: recursive elimination by a forest's importance. Half stay.
    keep : int, optional
        The maximum number of columns that stay.
    threshold : float, optional
        The lowest score of a column that stays.

    Examples
    --------
    >>> table = {"area": [1, 2, 3, 4], "noise": [1, 0, 0, 1], "price": [1.5, 2.5, 3.5, 4.5]}
    >>> fw.Select(method="correlation", keep=1).fit_transform(table, "price").columns
    ['area']
    """

    columns: Columns = everything()
    method: Literal[
        "importance", "correlation", "mutual_info", "information_value", "permutation", "probe", "recursive"
    ] = "importance"
    _: KW_ONLY
    keep: Count | None = None
    threshold: float | None = None

    def edit(self, table: Table) -> Task[Edit]:
        self.only_for(self.method, threshold=[method for method in _SCORES if method != "recursive"])
        groups = _families([x for x in table.select(self.columns) if x.type != "other"])
        if not groups:
            return Edit()
        scores, selected = yield from self._score(groups, table)
        if self.keep is not None or self.threshold is not None:
            selected = scores >= (-np.inf if self.threshold is None else self.threshold)
            selected[np.argsort(-scores, kind="stable")[self.keep or len(groups) :]] = False
        edit = Edit()
        for group, score, kept in zip(groups, scores, selected, strict=True):
            why = f"{_SCORES[self.method]} is {shown(round(float(score), 4))}."
            for x in group:
                if not kept:
                    edit.replaced[x.name] = []
                edit.remarks[x.name] = f"{x.name} is selected: its {why}" if kept else f"Its {why}"
        return edit

    def _score(self, groups: list[list[Column]], table: Table) -> Task[tuple[np.ndarray, np.ndarray]]:
        columns = [x for group in groups for x in group]
        hidden: list[Expr] = [table.target.code, *([table.folds.of_row] if self.method == "permutation" else [])]
        sample = yield stats.Sample([*columns, *hidden], _SAMPLE_ROWS, table.seed)
        known = sample[len(columns)].is_not_null()
        sample = [values.filter(known) for values in sample]
        rows = relevance.Scorer(
            relevance.as_matrix(sample[: len(columns)]),
            sample[len(columns)].to_numpy(),
            np.repeat(np.arange(len(groups)), [len(group) for group in groups]),
            np.array([x.type == "text" for x in columns]),
            table.target.task != "regression",
            table.seed,
        )
        if self.method == "permutation":
            fold = sample[-1].to_numpy()
            return rows.permutation(fold, table.folds.trains_on)
        if self.method == "recursive":
            return rows.recursive(self.keep or max(len(groups) // 2, 1))
        if self.method == "information_value":
            return _information_values(groups, rows, table)
        result: tuple[np.ndarray, np.ndarray] = getattr(rows, self.method)()
        return result

    def changes(self) -> Collection[str] | None:
        return plain_names(self.columns)


def _information_values(groups: list[list[Column]], rows: relevance.Scorer, table: Table) -> relevance.SelectedColumns:
    """A weight of evidence has bins of its own, and keeps the information value that they give it."""
    if not rows.classes:
        raise ParameterError(f"'information_value' needs classes, but the target {table.target.name!r} is continuous.")
    scores = rows.information_value()[0]
    for i, group in enumerate(groups):
        learnt = [x.learnt for x in group if isinstance(x, Feature)]
        scores[i] = max((x[INFORMATION_VALUE] for x in learnt if INFORMATION_VALUE in x), default=scores[i])
    return scores, scores >= relevance.MIN_INFORMATION_VALUE


def _families(columns: Sequence[Column]) -> list[list[Column]]:
    """The columns grouped by family, and sorted by name so that their order doesn't matter."""
    families: dict[tuple[bool, str], list[Column]] = {}
    for x in sorted(columns, key=lambda x: x.name):
        family = x.family if isinstance(x, Feature) else None
        families.setdefault((family is None, family or x.name), []).append(x)
    return list(families.values())
