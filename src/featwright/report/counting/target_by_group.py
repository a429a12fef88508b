"""The target within groups of rows: its rates or means, their intervals, and how much the groups explain."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from featwright.fitting.target import Target
from featwright.models.base import weights_of
from featwright.numerics.groups import variance_explained_from_sums
from featwright.report.counting import ChartData
from featwright.report.counting.grouping import MISSING, RowGroups, count, crossed, label_of, others_label, single_group
from featwright.report.counting.variables import Variable

MOST_CLASSES = 8  # as many as there are colours that everyone can tell apart
_Z = 1.959964  # for 95% intervals


class GroupTotals(NamedTuple):
    """Sums for each group. The last axis of `sums` and `squares` is for the classes, or has one entry for a number."""

    rows: np.ndarray
    sums: np.ndarray
    squares: np.ndarray


class Strength(NamedTuple):
    share: float  # of the target's variance, less what so many groups would explain by chance
    z: float  # how far beyond chance that is, in standard deviations

    def is_significant(self, tried: int) -> bool:
        """Whether it is statistically significant, given that it was one of `tried` tests."""
        return self.share >= 0.002 and self.z > math.sqrt(2 * math.log(50 * max(tried, 2)))


@dataclass(frozen=True, eq=False)
class TargetByGroup:
    """Computes statistics of a target for any grouping of its rows. Rows without a target don't count."""

    target: Target
    y: np.ndarray  # as `Target.encode` gives it
    groups: RowGroups  # the rows by class, or by the thirds of a number
    mean: float = 0.0
    centred: np.ndarray | None = None  # a number less its mean, and 0 where it is missing
    weights: np.ndarray | None = None  # which only `rates` takes into account

    @classmethod
    def of(cls, target: Target, y: np.ndarray, most_classes: int | None = MOST_CLASSES) -> TargetByGroup:
        """Beyond `most_classes`, the rarest classes count as one."""
        if target.labels:
            return cls(target, y, _by_class(target, y, most_classes or len(target.labels)))
        variable = Variable(target.name, pl.Series(y, nan_to_null=True))
        mean = float(variable.sorted.mean())
        return cls(target, y, variable.grouped(3, 3), mean, np.nan_to_num(variable.numbers - mean))

    @functools.cached_property
    def variable(self) -> Variable:
        """The target as a column of the table."""
        values = pl.Series(self.y, nan_to_null=True)
        if not self.target.labels:
            return Variable(self.target.name, values)
        return Variable(self.target.name, pl.Series(self.target.labels).gather(values.cast(pl.UInt32)), "category")

    @property
    def classes(self) -> list[str]:
        return self.groups.labels[: len(self.groups) - self.groups.has_missing] if self.target.labels else []

    @property
    def positive(self) -> int:
        """The position of the positive class in `classes`. It is 0 unless there are two."""
        return self.target.positive if len(self.target.labels) == 2 else 0

    def weighted(self, weights: np.ndarray | None) -> TargetByGroup:
        """For rows that all have a target."""
        return replace(self, weights=weights)

    def take(self, rows: np.ndarray) -> TargetByGroup:
        centred = None if self.centred is None else self.centred[rows]
        return replace(
            self, y=self.y[rows], groups=self.groups.take(rows), centred=centred, weights=weights_of(self.weights, rows)
        )

    def totals(self, *parts: RowGroups) -> GroupTotals:
        if self.centred is None:
            sums = count(*parts, self.groups)[..., : len(self.classes)]
            return GroupTotals(sums.sum(axis=-1), sums, sums)
        shape, codes = [len(part) for part in parts], crossed(*parts).astype(np.intp)
        known = self.groups.codes < len(self.groups) - 1 if self.groups.has_missing else None
        rows, sums, squares = (
            np.bincount(codes, weights, math.prod(shape)).reshape(shape)
            for weights in (known, self.centred, self.centred**2)
        )
        return GroupTotals(rows.astype(np.int64), sums[..., None], squares[..., None])

    def _weighted_totals(self, weights: np.ndarray, *parts: RowGroups) -> GroupTotals:
        """Those of unweighted rows with the same means, as many as each group's effective sample size."""
        shape, codes = [len(part) for part in parts], crossed(*parts)

        def total(values: np.ndarray) -> np.ndarray:
            return np.bincount(codes, weights * values, math.prod(shape)).reshape(shape)

        columns = [self.groups.codes == c for c in range(len(self.classes))] if self.centred is None else [self.centred]
        weight, squares = total(np.ones(len(codes))), total(weights)
        scale = weight / np.where(squares > 0, squares, 1)
        sums = (np.stack([scale * total(x**power) for x in columns], axis=-1) for power in (1, 2))
        return GroupTotals(scale * weight, *sums)

    def estimates(self, totals: GroupTotals) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rates with Wilson's 95% intervals, or means with Student's. NaN where the rows are too few."""
        rows = np.where(totals.rows > 0, totals.rows, np.nan)[..., None]
        mean = totals.sums / rows
        if self.centred is None:
            return mean, *_wilson_interval(mean, rows)
        from scipy.special import stdtrit

        freedom = np.where(rows > 1, rows - 1, np.nan)
        margin = stdtrit(freedom, 0.975) * np.sqrt(np.maximum(totals.squares / rows - mean**2, 0) / freedom)
        return mean + self.mean, mean + self.mean - margin, mean + self.mean + margin

    def strength(self, totals: GroupTotals) -> Strength:
        """Each class counts in proportion to its variance."""
        filled = totals.rows > 0
        counts, sums = totals.rows[filled][:, None], totals.sums[filled].astype(float)
        rows, squares = int(counts.sum()), totals.squares[filled].sum(axis=0)
        if not 1 < len(counts) < rows or not (variances := (squares - sums.sum(axis=0) ** 2 / rows).clip(0)).any():
            return Strength(0.0, 0.0)
        explained, share = (
            float(variance_explained_from_sums(counts, sums, squares, adjusted=adjusted) @ variances / variances.sum())
            for adjusted in (False, True)
        )
        dimensions = 1.0  # in which the target can vary: one less than its classes if they are even, and fewer if not
        if self.target.task == "multiclass":
            shares = sums.sum(axis=0) / rows
            covariance = np.diag(shares) - np.outer(shares, shares)
            dimensions = covariance.trace() ** 2 / (covariance**2).sum()
        return Strength(share, chi_square_z(explained * (rows - 1) * dimensions, (len(counts) - 1) * dimensions))

    def rates(self, *parts: RowGroups, totals: GroupTotals | None = None) -> ChartData:
        """A chart of one or two columns against the target."""
        totals = totals or self.totals(*parts)
        sums, squares = (x.reshape(-1, x.shape[-1]).sum(0)[None] for x in totals[1:])
        estimated, overall = totals, GroupTotals(totals.rows.sum().reshape(1), sums, squares)
        if self.weights is not None:
            estimated = self._weighted_totals(self.weights, *parts)
            overall = self._weighted_totals(self.weights, single_group(len(self.y)))
        # With more than two classes there is a rate for each; otherwise one figure is enough.
        which = slice(None) if self.target.task == "multiclass" else self.positive
        value, low, high = (array[..., which] for array in self.estimates(estimated))
        return {
            "type": "rates" if len(parts) == 1 else "pair",
            "columns": [part.name for part in parts],
            "labels": [part.labels for part in parts],
            "ordered": [part.ordered for part in parts],
            "others": [part.others for part in parts],
            "has_missing": [part.has_missing for part in parts],
            "target": self.target.name,
            "task": self.target.task,
            "classes": self.classes[which : which + 1] if isinstance(which, int) else self.classes,
            "positive": self.positive,
            "rows": totals.rows,
            "value": value,
            "low": low,
            "high": high,
            "overall": self.estimates(overall)[0][0, which],
        }


def _by_class(target: Target, y: np.ndarray, most: int) -> RowGroups:
    classes = len(target.labels)
    codes = np.nan_to_num(y, nan=classes).astype(np.uint16)
    sizes = np.bincount(codes, minlength=classes + 1)
    shown = np.sort(np.argsort(-sizes[:-1], kind="stable")[: classes if classes <= most else most - 1])
    rest = [others_label(classes - len(shown))] * (len(shown) < classes)
    position = np.array([len(shown)] * classes + [len(shown) + len(rest)], np.uint16)
    position[shown] = np.arange(len(shown))
    has_missing = bool(sizes[-1])
    labels = [*(label_of(target.spellings[c]) for c in shown), *rest, *[MISSING] * has_missing]
    values = [*(target.labels[c] for c in shown), *rest, *[None] * has_missing]
    return RowGroups(target.name, position[codes], labels, values)


def _wilson_interval(rate: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    middle = (rate + _Z**2 / (2 * rows)) / (1 + _Z**2 / rows)
    margin = _Z * np.sqrt(np.maximum(rate * (1 - rate), 0) / rows + (_Z / (2 * rows)) ** 2) / (1 + _Z**2 / rows)
    return np.clip(middle - margin, 0, rate), np.clip(middle + margin, rate, 1)


def chi_square_z(chi_square: float, freedom: float) -> float:
    """A chi-square statistic as a z-score, by Wilson and Hilferty's approximation."""
    variance = 2 / (9 * freedom)
    return float(((max(chi_square, 0) / freedom) ** (1 / 3) - 1 + variance) / math.sqrt(variance))
