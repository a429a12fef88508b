"""Target encodings. A training row's value, with its prior and smoothing, comes from the other folds only."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from featwright.errors import ParameterError, joined
from featwright.expr import Column, Expr, Lookup, LookupTable, coalesce
from featwright.expr.conversions import to_text
from featwright.expr.printing import shown
from featwright.expr.series import first_present, flag, rows_where, scalar
from featwright.fitting.parameters import Count, Size
from featwright.fitting.selectors import Columns, categorical
from featwright.fitting.table import Edit, Output, Table
from featwright.fitting.tasks import Task, together
from featwright.plan import stats
from featwright.steps.base import ColumnStep, Outputs
from featwright.steps.keys import MIN_ROWS

_SMOOTHING_LIMITS = (0.05, 300.0)
_DEFAULT_SMOOTHING = 10.0
_DESCRIPTIONS = {
    "mean": "The {0}",
    "ratio": "The odds, p / (1 - p), of the {0}",
    "log_odds": "The log odds of the {0}",
    "woe": "The weight of evidence (log odds minus the overall log odds) of the {0}",
    "rank": "The rank, from 0, of the {0}",
}


class TargetEncode(ColumnStep):
    """Replace each category by the smoothed mean of the target in its training rows.

    For a binary target, that is the rate of the last class in sorted order. A multiclass target gets one column per
    class. An unseen category gets the overall value. `fit_transform` encodes each training row out-of-fold, with folds
    that follow the recipe's `group` and `time`. With `time`, the earliest rows have no earlier ones to be encoded
    from, and are missing. After `Bin(method="tree")`, the bins are fitted out-of-fold too.

    Parameters
    ----------
    columns : str, selector or list
        The columns to encode.
    method : str
        The scale of the result. All but `mean` need a classification target.

        - `mean`: the mean or rate, p.
        - `ratio`, `log_odds`: p / (1 - p), and its logarithm.
        - `woe`: the weight of evidence, which is the log odds minus the overall log odds.
    smoothing : float or "auto"
        The weight of the overall mean in each category's mean, as a number of rows. `auto` estimates it from how much
        the categories differ.
    min_count : int, optional
        Treat a category with fewer training rows as unseen, and don't store it. The default is 2, so that no row's
        target can be looked up; or 1 with `smoothing=0`, which asks for every category's raw mean. With `time`,
        a training row is encoded even from one earlier row, as that value is not stored.
    round_to : float
        Round the result to multiples of this. Without rounding, a tree can identify a row's fold from the last digits.
    cross : bool
        Keep the columns, and add an encoding of their combination.
    name : str, optional
        The name of that encoding. The default is `<a>_x_<b>`.
    suffix : str, optional
        Keep each column, and add the result as `<column><suffix>`.

    Examples
    --------
    >>> table = {"port": ["S", "S", "C", "C"], "survived": [0, 1, 1, 1]}
    >>> step = fw.TargetEncode("port", smoothing=2).fit(table, "survived")
    >>> step.transform({"port": ["S", "C", "unseen"]})["port"].to_list()
    [0.625, 0.875, 0.75]
    """

    columns: Columns = categorical()
    method: Literal["mean", "ratio", "log_odds", "woe"] = "mean"
    _: KW_ONLY
    smoothing: Literal["auto"] | Size = "auto"
    min_count: Count | None = None
    round_to: Size = 0
    cross: bool = False
    name: str | None = None
    makes_family = True

    def learn(self, x: Column, table: Table) -> Task[Outputs]:
        return encode_with_target([x], table, self.method, self.smoothing, self.min_count, self.round_to)

    def edit(self, table: Table) -> Task[Edit]:
        if not self.cross:
            if self.name is not None:
                raise ParameterError("name goes with cross=True. To keep the columns, give a suffix.")
            return (yield from super().edit(table))
        columns = table.select(self.columns)
        outputs = (
            (yield from encode_with_target(columns, table, self.method, self.smoothing, self.min_count, self.round_to))
            if columns
            else []
        )
        for output in outputs:
            output.named_by_user = self.name is not None
        return Edit(added=self.named(outputs, self.name or "_x_".join(x.name for x in columns)))

    def changes(self) -> Collection[str] | None:
        return () if self.cross else super().changes()


@dataclass
class Sums:
    """The target's count and sum for each key, and its sum of squares over all keys.

    With sample weights these are in units of one row, and `rows` is each key's real number of rows.
    """

    count: np.ndarray
    total: np.ndarray
    squares: float
    rows: np.ndarray | None = None

    def has_rows(self, min_count: int) -> np.ndarray:
        return (self.count if self.rows is None else self.rows) >= min_count

    @property
    def prior(self) -> float:
        return float(self.total.sum() / rows) if (rows := self.count.sum()) else np.nan

    def smoothing(self) -> float:
        """The ratio of the variance within categories to that between them, by a one-way analysis of variance."""
        seen = self.count > 0
        count, total = self.count[seen], self.total[seen]
        rows, levels = count.sum(), len(count)
        if levels < 2 or rows - levels < 2:
            return _DEFAULT_SMOOTHING
        explained = float((total**2 / count).sum())
        within = max(self.squares - explained, 0.0) / (rows - levels)
        excess = explained - total.sum() ** 2 / rows - (levels - 1) * within
        between = excess / (rows - (count**2).sum() / rows)
        low, high = _SMOOTHING_LIMITS
        return float(min(max(within / between, low), high)) if between > 0 else high

    def encoded(self, method: str, smoothing: float, min_count: int = 1, round_to: float = 0) -> np.ndarray:
        """The encoding of each key, followed by that of an unseen key."""
        values = self._exact(method, smoothing, min_count)
        return np.rint(values / round_to) * round_to if round_to else values

    def _exact(self, method: str, smoothing: float, min_count: int) -> np.ndarray:
        prior, known = self.prior, self.has_rows(min_count)
        weight, total = (np.full(len(known) + 1, part.sum(), float) for part in (self.count, self.total))
        np.add(self.count, smoothing, out=weight[:-1], where=known)
        np.add(self.total, smoothing * prior, out=total[:-1], where=known)
        with np.errstate(invalid="ignore"):
            mean: np.ndarray = total / weight
        if method == "mean" or np.isnan(prior):
            return mean
        if method == "rank":
            return np.searchsorted(np.sort(mean[:-1][known]), mean).astype(float)
        half = 0.5 * ((mean <= 0) | (mean >= 1))  # half a row of each class keeps a pure category finite
        odds: np.ndarray = (total + half) / (weight - total + half)
        return odds if method == "ratio" else np.log(odds / (odds[-1] if method == "woe" else 1))


class FoldedSums:
    """The target's sums by key and fold, which add up to the sums of any set of folds."""

    def __init__(self, cells: pl.DataFrame, keys: int, trains_on: np.ndarray) -> None:
        self.cells, self.keys, self.trains_on = cells, keys, trains_on
        columns = cells.get_columns()
        first = np.ones(len(cells), bool)
        first[1:] = np.logical_or.reduce([_differs_from_previous(key) for key in columns[:keys]])
        self.key, self.fold = first.cumsum() - 1, columns[keys].to_numpy()
        zero = scalar(0, "integer")
        self._arrays = {column.name: first_present(column, zero).to_numpy() for column in columns[keys + 1 :]}
        self.levels = rows_where(pl.DataFrame(columns[:keys]), pl.Series(first))

    def rows_by_fold(self) -> list[tuple[int, np.ndarray]]:
        """Each fold that has rows, with its positions among the cells."""
        return [(int(fold), np.flatnonzero(self.fold == fold)) for fold in np.flatnonzero(np.bincount(self.fold))]

    def sums(self, outcome: int, fold: int | None = None) -> Sums:
        """The sums over all rows, or over the rows that `fold` is encoded from."""
        use = 1.0 if fold is None else self.trains_on[fold][self.fold]
        count, total = (np.bincount(self.key, self._arrays[name] * use) for name in ("count", f"sum{outcome}"))
        rows = np.bincount(self.key, self._arrays["rows"] * use) if "rows" in self._arrays else None
        squares = (self._arrays["squares"] * use).sum() if "squares" in self._arrays else total.sum()
        return Sums(count, total, float(squares), rows)


def _differs_from_previous(values: pl.Series) -> np.ndarray:
    later, earlier = values.slice(1), values.slice(0, len(values) - 1)
    return flag(later.ne_missing(earlier) if values.has_nulls() else later != earlier).to_numpy()


def folded_sums(keys: Sequence[Expr], outcomes: Sequence[Expr], table: Table) -> Task[FoldedSums]:
    """Request the sums. Trimmed rows add nothing to them, but their keys are listed, as they are encoded too."""
    folds, outcomes = table.folds, [table.if_kept(outcome) for outcome in outcomes]
    wanted = {"count": stats.count(outcomes[0])} | {f"sum{i}": stats.total(y) for i, y in enumerate(outcomes)}
    if table.target.task == "regression":
        wanted["squares"] = stats.total(outcomes[0] * outcomes[0])
    real = {} if table.weight is None else {"rows": stats.count(outcomes[0], weighted=False)}
    cells = yield stats.Groups([*keys, folds.of_row], wanted | real, trimmed_too=True)
    cells = cells.with_columns(pl.col(*wanted) / table.weight_unit) if real else cells
    return FoldedSums(cells, len(keys), folds.trains_on)


def encode_with_target(
    columns: Sequence[Column],
    table: Table,
    method: str,
    smoothing: float | Literal["auto"],
    min_count: int | None = None,
    round_to: float = 0,
) -> Task[list[Output]]:
    """Encode the combination of the columns: one output, or one for each class of a multiclass target."""
    target, fold_keys = table.target, (yield from table.keys_by_fold(columns))
    keys = [x if fold_keys and x.from_target else table.key(x, of_target=True) for x in columns]
    if target.task == "regression" and method not in ("mean", "rank"):
        raise ParameterError(f"The method {method!r} needs classes, but the target {target.name!r} is continuous.")
    outcomes = target.outcomes
    # Even in a toy table, a single row's target is stored only on request. No smoothing asks for the raw means.
    min_count = min_count or (1 if smoothing == 0 else MIN_ROWS)
    names = [f"target_{method}" if label is None else f"target_{method}_{to_text(label)}" for label in outcomes]

    def encoded(sums: Sums, min_count: int) -> np.ndarray:
        return sums.encoded(method, sums.smoothing() if smoothing == "auto" else smoothing, min_count, round_to)

    def out_of_fold(keys: list[Expr], folded: FoldedSums, only: int | None = None) -> list[Expr]:
        """Each outcome's encoding of the training rows: of all of them, or of one fold's, with nulls elsewhere."""
        values = np.full((len(names), len(folded.cells)), np.nan)
        needed = 1 if table.time else min_count  # or every key would start out with the overall mean for long
        for fold, rows in folded.rows_by_fold():
            for i in range(len(names)) if only in (None, fold) else ():
                values[i, rows] = encoded(folded.sums(i, fold), needed)[folded.key[rows]]
        found = (pl.Series(name, row, nan_to_null=True) for name, row in zip(names, values, strict=True))
        by_fold = LookupTable(pl.DataFrame([*folded.cells.get_columns()[: len(keys) + 1], *found]), len(keys) + 1)
        return [Lookup([*keys, table.folds.of_row], by_fold, i) for i in range(len(names))]

    every = [keys, *(fold_keys or [])]
    folded, *of_folds = yield from together(folded_sums(some, list(outcomes.values()), table) for some in every)
    parts = [out_of_fold(fold_keys[fold], part, fold) for fold, part in enumerate(of_folds)] if fold_keys else []
    training = [coalesce(*some) for some in zip(*parts, strict=True)] or out_of_fold(keys, folded)
    final: list[pl.Series] = []
    learnt: list[dict[str, Any]] = []
    for i, name in enumerate(names):
        sums = folded.sums(i)
        values, seen = encoded(sums, min_count), sums.has_rows(min_count)
        final.append(pl.Series(name, values[:-1][seen], nan_to_null=True))
        weight = sums.smoothing() if smoothing == "auto" else smoothing
        learnt.append({"levels": int(seen.sum()), "smoothing": weight, "overall": float(values[-1])})
    saved = LookupTable(rows_where(folded.levels, pl.Series(seen)).hstack(final), len(keys))
    same = f"among training rows with the same {joined(x.name for x in columns)}"
    return [
        Output(
            coalesce(Lookup(keys, saved, i), learnt[i]["overall"]),
            f"{_DESCRIPTIONS[method].format(outcome_name(target.name, label))} {same}.",
            learnt[i],
            tag=to_text(label) if len(outcomes) > 1 else None,
            training=training[i],
            from_target=True,
        )
        for i, label in enumerate(outcomes)
    ]


def outcome_name(target: str, label: Any) -> str:
    return f"mean of {target}" if label is None else f"rate of {target} = {shown(label)}"
