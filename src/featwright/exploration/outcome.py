"""The target within groups of rows: its rates or means, their intervals, and how much the groups explain."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from featwright.exploration.levels import GAP, Levels, count, crossed, label_of
from featwright.exploration.variables import Variable, plain
from featwright.expr.inputs import read_column
from featwright.fitting.target import Target, TaskChoice, positive_class

MOST_CLASSES = 8  # as many as there are colours that everyone can tell apart
_Z = 1.959964


class Tally(NamedTuple):
    """For each group. The last axis of `sums` is for the classes, or has one entry for a number."""

    rows: np.ndarray
    sums: np.ndarray
    squares: np.ndarray


class Strength(NamedTuple):
    share: float  # of the target's variance, less what so many groups would explain by chance
    z: float  # how far beyond chance that is, in standard deviations

    def stands_out(self, tried: int) -> bool:
        return self.share >= 0.002 and self.z > math.sqrt(2 * math.log(50 * max(tried, 2)))


@dataclass(frozen=True, eq=False)
class Outcome:
    name: str
    task: str
    variable: Variable
    groups: Levels  # the classes, or the thirds of a number
    positive: int = 0  # of two classes, the one whose rate is shown
    centre: float = 0.0
    centred: np.ndarray | None = None  # a number less its mean, and 0 in its gaps

    @classmethod
    def of(
        cls, raw: pl.Series, task: TaskChoice | None = None, positive: Any = None, most: int | None = MOST_CLASSES
    ) -> Outcome:
        target = Target.of(raw, task)
        chosen = positive_class(positive, target.labels, target.column.type)
        if target.task == "regression":
            variable = Variable(raw.name, read_column(raw, "number")[0])
            centre = float(variable.ordered.mean())
            centred = np.nan_to_num(variable.numbers - centre)
            return cls(raw.name, target.task, variable, variable.levels(3, 3), 0, centre, centred)
        variable = Variable(raw.name, plain(raw), "category")
        shown = target.labels
        if most is not None and len(shown) > most:
            shown = sorted(variable.tally["value"].head(most - 1))
        codes = variable.values.replace_strict(shown, range(len(shown)), default=len(shown), return_dtype=pl.UInt16)
        rest = [f"({len(target.labels) - len(shown):,} others)"] * (len(shown) < len(target.labels))
        numbered, gap = codes.to_numpy(writable=True), variable.missing > 0
        numbered[variable.values.is_null().to_numpy()] = len(shown) + len(rest)
        labels = [*map(label_of, shown), *rest]
        groups = Levels(raw.name, numbered, labels + [GAP] * gap, [*shown, *rest, *[None] * gap])
        return cls(raw.name, target.task, variable, groups, min(chosen, len(shown) - 1))

    @property
    def classes(self) -> list[str]:
        return [] if self.centred is not None else self.groups.labels[: len(self.groups) - self.groups.has_gap]

    def take(self, rows: np.ndarray) -> Outcome:
        """For tallies of a sample. `variable` stays whole."""
        return replace(
            self, groups=self.groups.take(rows), centred=None if self.centred is None else self.centred[rows]
        )

    def tally(self, *parts: Levels) -> Tally:
        """Rows without a target don't count."""
        if self.centred is None:
            sums = count(*parts, self.groups)[..., : len(self.classes)]
            return Tally(sums.sum(axis=-1), sums, sums)
        shape, codes = [len(part) for part in parts], crossed(*parts)
        known = self.groups.codes < len(self.groups) - 1 if self.groups.has_gap else None
        rows, sums, squares = (
            np.bincount(codes, weights, math.prod(shape)).reshape(shape)
            for weights in (known, self.centred, self.centred**2)
        )
        return Tally(rows.astype(np.int64), sums[..., None], squares[..., None])

    def estimates(self, tally: Tally) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rates with Wilson's 95% intervals, or means with Student's. NaN where the rows are too few."""
        rows = np.where(tally.rows > 0, tally.rows, np.nan)[..., None]
        mean = tally.sums / rows
        if self.centred is None:
            middle = (mean + _Z**2 / (2 * rows)) / (1 + _Z**2 / rows)
            reach = _Z * np.sqrt(mean * (1 - mean) / rows + (_Z / (2 * rows)) ** 2) / (1 + _Z**2 / rows)
            return mean, np.clip(middle - reach, 0, mean), np.clip(middle + reach, mean, 1)
        from scipy.special import stdtrit

        freedom = np.where(rows > 1, rows - 1, np.nan)
        reach = stdtrit(freedom, 0.975) * np.sqrt(np.maximum(tally.squares / rows - mean**2, 0) / freedom)
        return mean + self.centre, mean + self.centre - reach, mean + self.centre + reach

    def strength(self, tally: Tally) -> Strength:
        filled = tally.rows > 0
        rows, sums, total = tally.rows[filled], tally.sums[filled].astype(float), int(tally.rows.sum())
        if len(rows) < 2 or total <= len(rows):
            return Strength(0.0, 0.0)
        overall = (sums.sum(axis=0) ** 2).sum() / total
        spread = tally.squares.sum() - overall
        if spread <= 0:
            return Strength(0.0, 0.0)
        explained = max(((sums**2).sum(axis=1) / rows).sum() - overall, 0) / spread
        share = 1 - (1 - explained) * (total - 1) / (total - len(rows))
        ways = 1.0  # in which the target can vary: one less than its classes if they are even, and fewer if not
        if self.task == "multiclass":
            shares = sums.sum(axis=0) / total
            covariance = np.diag(shares) - np.outer(shares, shares)
            ways = covariance.trace() ** 2 / (covariance**2).sum()
        z = beyond_chance(explained * (total - 1) * ways, (len(rows) - 1) * ways)
        return Strength(float(np.clip(share, 0, 1)), z)

    def rates(self, *parts: Levels, tally: Tally | None = None) -> dict[str, Any]:
        """The aggregate for a chart of one or two columns against the target."""
        tally = tally or self.tally(*parts)
        whole = Tally(tally.rows.sum().reshape(1), *(x.reshape(-1, x.shape[-1]).sum(0)[None] for x in tally[1:]))
        # Of many classes there is a rate for each; otherwise one figure says it all.
        which = slice(None) if self.task == "multiclass" else self.positive
        value, low, high = (array[..., which] for array in self.estimates(tally))
        return {
            "type": "rates" if len(parts) == 1 else "pair",
            "columns": [part.name for part in parts],
            "labels": [part.labels for part in parts],
            "ordered": [part.ordered for part in parts],
            "target": self.name,
            "task": self.task,
            "classes": self.classes[which : which + 1] if isinstance(which, int) else self.classes,
            "positive": self.positive,
            "rows": tally.rows,
            "value": value,
            "low": low,
            "high": high,
            "overall": self.estimates(whole)[0][0, which],
        }


def beyond_chance(chi_square: float, freedom: float) -> float:
    """Wilson and Hilferty's normal form of a chi-square."""
    variance = 2 / (9 * freedom)
    return float(((max(chi_square, 0) / freedom) ** (1 / 3) - 1 + variance) / math.sqrt(variance))
