"""Columns that give the target away. Values decide; names play no part."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from featwright.checks.pairs import best_pairs, date_pairs
from featwright.checks.rows import LabelledRows
from featwright.checks.timelines import Timeline
from featwright.errors import counted, joined

_MOST_ROWS = 20_000
_FEWEST_ROWS = 30
_BINS = 32
# The share of the loss that a column leaves: where it stands out from all others, and in any case.
_SUSPECT = {"classes": (0.25, 0.03), "number": (0.04, 0.002)}
_STANDS_OUT = 2.0
_EXACT = 1e-6
_MOST_TERMS, _MOST_SEARCHED = 6, 200
_PURE_BY_CHANCE = 1e-9


@dataclass(frozen=True)
class Leak:
    columns: tuple[str, ...]
    why: str  # a sentence about them
    restates: bool = False  # it is the target under another name, so there is no doubt

    def reaches(self, used: Collection[str]) -> bool:
        """Whether a model of these columns has it."""
        return all(name in used for name in self.columns)


class _SampledTarget:
    """The target of a sample of the rows, and how well single columns of those rows predict it."""

    def __init__(self, rows: LabelledRows) -> None:
        self.sample = np.random.default_rng(0).permutation(len(rows))[:_MOST_ROWS]
        self.rows = rows.take(self.sample)
        self.y, self.classes = self.rows.y, rows.classes
        self.thresholds = _SUSPECT["classes" if self.classes else "number"]
        self.ranks = pl.Series(self.y).rank().to_numpy()

    def varying_columns(self) -> dict[str, pl.Series]:
        return {name: values for name in self.rows.raw if (values := self.rows.values(name)).n_unique() > 1}

    def left_by(self, values: pl.Series) -> float:
        """The share of the loss that is left when each row is predicted from the others in its bin."""
        codes = _codes(values, min(_BINS, len(values) // 8))
        others = np.bincount(codes)[codes] - 1
        if self.classes:
            prior = np.bincount(self.y)[self.y] / len(codes)
            cell = codes * self.classes + self.y
            return float(np.log((np.bincount(cell)[cell] - 1 + prior / 2) / (others + 0.5)).sum() / np.log(prior).sum())
        y = self.ranks - self.ranks.mean()
        left = float(((y - (np.bincount(codes, y)[codes] - y) / np.maximum(others, 1)) ** 2).sum() / (y @ y))
        if values.dtype == pl.Float64 and values.n_unique() > 2:
            ranks = values.rank().to_numpy()
            left = min(left, 1 - np.corrcoef(np.nan_to_num(ranks - np.nanmean(ranks)), y)[0, 1] ** 2)
        return left

    def is_restated_by(self, values: pl.Series) -> bool:
        """The same classes under other labels, or the same numbers on another scale, but for a few missing values."""
        known = values.is_not_null().to_numpy()
        for rows in (np.ones(len(known), bool), known) if known.mean() > 0.9 else (np.ones(len(known), bool),):
            codes, y = _codes(values.filter(rows)), np.unique(self.y[rows], return_inverse=True)[1]
            pairs = len(np.unique(codes * (y.max() + 1) + y))
            if self.classes and 1 < pairs == len(np.unique(codes)) == y.max() + 1:
                return True
            if not self.classes and y.max() and ((codes == y).all() or (codes == y.max() - y).all()):
                return values.dtype == pl.Float64
        return False


def _codes(values: pl.Series, bins: int = 0) -> np.ndarray:
    """In order, with missing values last. With `bins`, a number with more values than that is cut at quantiles."""
    codes = values.rank("dense").cast(pl.Int64) - 1
    if bins and values.dtype == pl.Float64 and values.n_unique() > bins:
        codes = (values.rank("min").cast(pl.Int64) - 1) * bins // len(values)
        codes = 2 * codes + (values > 0).cast(pl.Int64)  # in a difference, the sign often says it all
    return codes.fill_null(2 * len(values)).to_numpy()


def find_leaks(rows: LabelledRows, timelines: Sequence[Timeline]) -> list[Leak]:
    """`timelines` has the dates, also those that are spread over several columns."""
    if len(rows) < _FEWEST_ROWS or not np.ptp(rows.y):
        return []
    target = _SampledTarget(rows)
    values = target.varying_columns()
    left = {name: target.left_by(column) for name, column in values.items()}
    copies = [name for name in values if left[name] < 0.5 and target.is_restated_by(values[name])]
    leaks = [Leak((name,), f"{name} is the target under another name.", restates=True) for name in copies]
    values = {name: column for name, column in values.items() if name not in copies}
    leaks += _formulas(values, target) if not rows.classes else _telling_missing_values(values, target)
    named = {name for leak in leaks for name in leak.columns}
    left = {name: share for name, share in left.items() if name not in named}
    for name, share in left.items():
        if _is_suspect(share, (rest for other, rest in left.items() if other != name), target):
            leaks.append(Leak((name,), f"{name} alone accounts for {_share(1 - share)} of what there is to predict."))
    named = {name for leak in leaks for name in leak.columns}
    left = {name: share for name, share in left.items() if name not in named}
    dates = [date for date in timelines if date.in_days and {*date.columns} <= left.keys()]
    return [*leaks, *_leaking_pair(target, left, dates)]


def _leaking_pair(target: _SampledTarget, left: Mapping[str, float], dates: Sequence[Timeline]) -> Iterator[Leak]:
    """What no column shows alone may show in two together. Chosen from hundreds, it needs more."""
    pairs = [*date_pairs(dates, target.sample), *best_pairs(target.rows, sorted(left, key=left.__getitem__))]
    shares = [target.left_by(pair.values) for pair in pairs]
    for share, pair in sorted(zip(shares, pairs, strict=True), key=lambda scored: scored[0])[:1]:
        if share * _STANDS_OUT < min(target.thresholds[0], *left.values()):
            yield Leak(
                pair.suspects, f"{pair.subject} alone accounts for {_share(1 - share)} of what there is to predict."
            )


def find_leaking_features(features: LabelledRows, sources: Mapping[str, Collection[str]]) -> list[Leak]:
    """What no column shows by itself may show in a discovered feature, such as one of its words."""
    if len(features) < _FEWEST_ROWS or not np.ptp(features.y):
        return []
    target = _SampledTarget(features.without([name for name in sources if not 0 < len(sources[name]) <= 2]))
    left = {name: target.left_by(values) for name, values in target.varying_columns().items()}
    for name in sorted(left, key=left.__getitem__)[:1]:
        others = (share for other, share in left.items() if not {*sources[other]} & {*sources[name]})
        if _is_suspect(left[name] * _STANDS_OUT, others, target):  # it was chosen from thousands, so it needs more
            why = f"The feature {name} alone accounts for {_share(1 - left[name])} of what there is to predict."
            return [Leak(tuple(sources[name]), why)]
    return []


def _is_suspect(left: float, left_by_others: Iterator[float], target: _SampledTarget) -> bool:
    strong, certain = target.thresholds
    return left < certain or (left < strong and min(left_by_others, default=1) > _STANDS_OUT * left)


def _share(share: float) -> str:
    return f"{min(share, 0.999):.1%}"


def _telling_missing_values(values: Mapping[str, pl.Series], target: _SampledTarget) -> Iterator[Leak]:
    """A value that is only recorded after one of the outcomes."""
    prior = np.bincount(target.y) / len(target.y)
    for name, column in values.items():
        filled = column.is_not_null().to_numpy()
        for rows, state in ((filled, "filled in"), (~filled, "empty")):
            counts = np.bincount(target.y[rows], minlength=len(prior))
            usual, size = counts.argmax(), int(rows.sum())
            if size >= 0.02 * len(rows) and counts[usual] == size and prior[usual] ** size < _PURE_BY_CHANCE:
                yield Leak((name,), f"Where {name} is {state}, all {counted(size, 'row')} have the same target.")
                break


def _formulas(values: Mapping[str, pl.Series], target: _SampledTarget) -> Iterator[Leak]:
    """The target as an exact sum of a few columns; or, through logarithms, as their product or ratio."""
    numbers = {name: x.to_numpy() for name, x in values.items() if x.dtype == pl.Float64 and x.count() > 0.9 * len(x)}
    with np.errstate(all="ignore"):
        for scale, made in ((np.asarray, "a sum of"), (np.log, "a product or ratio of")):
            columns = {
                name: x for name, x in ((n, scale(x)) for n, x in numbers.items()) if np.isfinite(x).mean() > 0.9
            }
            if terms := _exact_terms(dict(list(columns.items())[:_MOST_SEARCHED]), scale(target.y)):
                yield Leak(tuple(terms), f"The target is exactly {made} {joined(terms)}.")
                return


def _exact_terms(columns: Mapping[str, np.ndarray], y: np.ndarray) -> list[str]:
    """Terms are added greedily, and those that turn out needless are taken away again."""
    rows = np.isfinite(y) & np.isfinite(list(columns.values())).all(axis=0)
    if not columns or rows.sum() < _FEWEST_ROWS or not np.ptp(y[rows]):
        return []
    table = np.column_stack([*columns.values(), y])[rows]
    table = table / (np.abs(table).max(axis=0) + 1e-300)
    correlation = np.nan_to_num(np.corrcoef(table.T))

    def left(terms: list[int]) -> float:
        own, with_y = correlation[np.ix_(terms, terms)], correlation[terms, -1]
        return float(1 - with_y @ np.linalg.lstsq(own, with_y)[0]) if terms else 1.0

    terms: list[int] = []
    while left(terms) > _EXACT and len(terms) < min(2 * _MOST_TERMS, len(columns)):
        terms.append(min((i for i in range(len(columns)) if i not in terms), key=lambda i: left([*terms, i])))
    if left(terms) > _EXACT:
        return []
    for term in list(terms):
        terms = fewer if left(fewer := [i for i in terms if i != term]) <= _EXACT else terms
    return [name for i, name in enumerate(columns) if i in terms] if len(terms) <= _MOST_TERMS else []
