"""Columns kept and dropped."""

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

_SAMPLE_ROWS = 20_000
_THRESHOLDS = {"constant": 1.0, "sparse": 0.9, "duplicate": None, "correlated": 0.95, "shift": 0.25}
_SCORES = {
    "importance": "share of a forest's importance",
    "correlation": "correlation with the target",
    "mutual_info": "mutual information with the target",
    "permutation": "worth to a forest on held-out rows",
    "probe": "share of a forest's importance, beside noise,",
    "recursive": "round of elimination",
}


class Drop(Step):
    """Drop columns. One that no other step used need not be there at prediction.

    `why` is the reason that `dropped()` gives.
    """

    columns: Columns
    _: KW_ONLY
    why: str = "It was named."

    def edit(self, table: Table) -> Edit:
        return Edit.dropping({x.name: self.why for x in table.select(self.columns)})

    def changes(self) -> Collection[str] | None:
        return plain_names(self.columns)


class Keep(Step):
    """Drop all other columns."""

    columns: Columns

    def edit(self, table: Table) -> Edit:
        kept = set(table.select(self.columns))
        return Edit.dropping({x.name: "It was not named." for x in table.select(everything()) if x not in kept})


class Prune(Step):
    """Drop the columns that can't help, without looking at the target.

    - `constant`: one value, or a gap, fills a `threshold` share (1; above 0.5) of the rows.
    - `sparse`: more than a `threshold` share (0.9) is missing.
    - `duplicate`: it equals another column.
    - `correlated`: its correlation with a column that stays is beyond `threshold` (0.95).
    - `shift`: its population stability index is above `threshold` (0.25), between the training rows and
      the table or file in `against`; or else between the earlier and the later half of the recipe's `time`.

    Of columns that say the same, the one with fewer gaps stays, then the first by name: their order
    plays no part.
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
            whys = yield from together(self._too_uniform(x, threshold) for x in columns)
            return Edit.dropping({x.name: why for x, why in zip(columns, whys, strict=True) if why})
        if self.method == "duplicate":
            return Edit.dropping((yield from _duplicates(columns, table)))
        if self.method == "correlated":
            return Edit.dropping((yield from _correlated([x for x in columns if x.type in NUMERIC], threshold, table)))
        return Edit.dropping((yield from self._shifted(columns, threshold, table)))

    def _too_uniform(self, x: Column, threshold: float) -> Task[str | None]:
        rows, present = yield stats.rows(), stats.count(x)
        gaps = (rows - present) / rows
        if gaps > threshold if self.method == "sparse" else gaps >= threshold:
            return f"It is missing in {gaps:.1%} of the rows."
        if self.method == "sparse" or present < threshold * rows:
            return None
        usual = yield stats.median(x) if x.type in NUMERIC else stats.mode(x)  # a majority holds the median
        share = (yield stats.total(call("flag", x.eq(usual)))) / rows
        return f"It is {shown(usual)} in {share:.1%} of the rows." if share >= threshold else None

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
    """A sample finds the suspects, and all rows confirm them."""
    columns = sorted(columns, key=lambda x: not isinstance(x, Input))
    alike: dict[tuple[Any, ...], list[Column]] = {}
    for x, values in zip(columns, (yield stats.Sample(columns, 2_000, table.seed)), strict=True):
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
    """Keep the columns that say most about the target. A one-hot group is kept or dropped whole.

    `keep` is how many stay, and `threshold` the least score. With neither:

    - `importance`: those with at least an even share of a random forest's importance.
    - `correlation`: those whose correlation with the target is beyond chance; for categories, the
      correlation ratio.
    - `mutual_info`: those whose mutual information with the target, in bins, is beyond chance.
    - `permutation`: those whose shuffling hurts a forest on held-out rows, beyond chance.
    - `probe`: those more important to a forest than any shuffled copy of a column.
    - `recursive`: the half that remains when the least important are dropped and the forest is refitted.

    It looks at 20,000 rows at most.
    """

    columns: Columns = everything()
    method: Literal["importance", "correlation", "mutual_info", "permutation", "probe", "recursive"] = "importance"
    _: KW_ONLY
    keep: Count | None = None
    threshold: float | None = None

    def edit(self, table: Table) -> Task[Edit]:
        self.only_for(self.method, threshold=[method for method in _SCORES if method != "recursive"])
        groups = _families([x for x in table.select(self.columns) if x.type != "other"])
        if not groups:
            return Edit()
        scores, enough = yield from self._score(groups, table)
        if self.keep is not None or self.threshold is not None:
            enough = scores >= (-np.inf if self.threshold is None else self.threshold)
            enough[np.argsort(-scores, kind="stable")[self.keep or len(groups) :]] = False
        edit = Edit()
        for group, score, kept in zip(groups, scores, enough, strict=True):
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
        rows = relevance.Rows(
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
        result: tuple[np.ndarray, np.ndarray] = getattr(rows, self.method)()
        return result

    def changes(self) -> Collection[str] | None:
        return plain_names(self.columns)


def _families(columns: Sequence[Column]) -> list[list[Column]]:
    """Sorted by name, so that the order of columns plays no part."""
    families: dict[tuple[bool, str], list[Column]] = {}
    for x in sorted(columns, key=lambda x: x.name):
        family = x.family if isinstance(x, Feature) else None
        families.setdefault((family is None, family or x.name), []).append(x)
    return list(families.values())
