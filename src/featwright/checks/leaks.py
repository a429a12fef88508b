"""Columns that give the target away. Values decide; names play no part."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from featwright.checks.pairs import best_pairs, date_pairs
from featwright.checks.rows import LabelledRows, dense_codes
from featwright.checks.timelines import Timeline
from featwright.errors import counted, joined
from featwright.numerics.groups import crossed

_MOST_ROWS = 20_000
_FEWEST_ROWS = 30
_BINS, _FEWEST_ROWS_IN_A_BIN = 32, 8
# The share of the loss that a suspect leaves at most: where it stands out from all other columns, and in any case.
_SUSPECT_OF_CLASSES, _SUSPECT_OF_A_NUMBER = (0.25, 0.03), (0.04, 0.002)
_STANDS_OUT = 2.0  # the factor by which every other column must leave more
_MOSTLY_KNOWN = 0.9  # the share of its values that a copy of the target, or a term of its formula, must have
_EXACT = 1e-6  # the share of the variance that rounding may leave
_MOST_TERMS, _MOST_SEARCHED = 6, 200
_FEWEST_TELLING_ROWS = 0.02  # as a share, whose missing values all go with one class
_PURE_BY_CHANCE = 1e-9  # the highest probability that those rows have one class by chance


@dataclass(frozen=True)
class Leak:
    columns: tuple[str, ...]
    why: str  # a sentence about them
    restates: bool = False  # it is the target under another name, so there is no doubt

    def reaches(self, used: Collection[str]) -> bool:
        """Whether a model of these columns has it."""
        return all(name in used for name in self.columns)


class _Sample:
    """A sample of the rows, and how well single columns of it predict the target."""

    def __init__(self, rows: LabelledRows, groups: np.ndarray | None = None) -> None:
        is_long = len(rows) > _MOST_ROWS
        self.chosen = np.random.default_rng(0).choice(len(rows), _MOST_ROWS, replace=False) if is_long else slice(None)
        self.rows = rows.take(self.chosen) if is_long else rows
        self.groups = None if groups is None else groups[self.chosen]
        self.strong, self.certain = _SUSPECT_OF_CLASSES if rows.classes else _SUSPECT_OF_A_NUMBER
        self.shows_nothing = len(rows) < _FEWEST_ROWS or not np.ptp(self.rows.y)

    @functools.cached_property
    def _ranks(self) -> np.ndarray:
        return self._centred_ranks(dense_codes(pl.Series(self.rows.y)))

    def left_by_columns(self) -> dict[str, float]:
        rows = self.rows
        return {name: self.left_by(rows.values(name), rows.codes(name)) for name in rows.raw if rows.codes(name).any()}

    def left_by(self, values: pl.Series, codes: np.ndarray) -> float:
        """The share of the loss that is left when each row is predicted from the other rows in its bin."""
        y, w, is_number = self.rows.y, self.rows.weights, values.dtype == pl.Float64
        bins = _quantile_bins(values.to_numpy(), codes) if is_number else codes
        others = self._sum_of_others(bins, w)
        if self.rows.classes:
            prior = np.bincount(y, w)[y] / len(y)
            probability = (self._sum_of_others(bins * self.rows.classes + y, w) + prior / 2) / (others + 1 / 2)
            return float(w @ np.log(probability) / (w @ np.log(prior)))
        y_pred = self._sum_of_others(bins, w * self._ranks) / np.maximum(others, _EXACT)
        left = w @ (self._ranks - y_pred) ** 2 / (total := w @ self._ranks**2)
        if is_number and codes.max() > 1:  # bins are too coarse for a close rank correlation
            ranks = self._centred_ranks(codes, values.is_not_null().to_numpy())
            left = min(left, 1 - (w @ (ranks * self._ranks)) ** 2 / (w @ ranks**2 * total))
        return float(left)

    def is_suspect(self, left: float, left_by_others: Iterable[float]) -> bool:
        return left < self.certain or (left < self.strong and min(left_by_others, default=1) > _STANDS_OUT * left)

    def _sum_of_others(self, bins: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Without the row's own group: whatever is constant in a group would seem to give its target away."""
        own = values if self.groups is None else np.bincount(cells := crossed(bins, self.groups), values)[cells]
        return np.asarray(np.bincount(bins, values)[bins] - own)

    def _centred_ranks(self, codes: np.ndarray, known: np.ndarray | bool = True) -> np.ndarray:
        """0 for missing values."""
        counts = np.bincount(codes)
        ranks = (counts.cumsum() - counts / 2)[codes]
        return np.asarray((ranks - np.average(ranks, weights=self.rows.weights * known)) * known)


def _quantile_bins(numbers: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Missing values have their own bin, and no bin spans 0: in a difference, the sign often says it all."""
    counts, bins = np.bincount(codes), min(_BINS, len(codes) // _FEWEST_ROWS_IN_A_BIN)
    if len(counts) <= bins:
        return codes
    quantiles = ((counts.cumsum() - counts) * bins // len(codes))[codes]
    return np.where(np.isnan(numbers), 2 * bins, 2 * quantiles + (numbers > 0))


def find_copies_of_target(rows: LabelledRows) -> list[Leak]:
    if (sample := _Sample(rows)).shows_nothing:
        return []
    rows = sample.rows
    y = dense_codes(pl.Series(rows.y))
    copies = [name for name in rows.raw if (rows.classes or rows.is_number(name)) and _restates(rows, name, y)]
    return [Leak((name,), f"{name} is the target under another name.", restates=True) for name in copies]


def _restates(rows: LabelledRows, name: str, y: np.ndarray) -> bool:
    """The same classes under other labels, or the same numbers on another scale, but for a few missing values."""

    def is_one_to_one(x: np.ndarray, y: np.ndarray) -> bool:
        if rows.classes:
            return bool(0 < x.max() == y.max() == crossed(x, y).max() < len(y) / 2)
        return bool(y.any() and ((x == y).all() or (x == y.max() - y).all()))

    codes, known = rows.codes(name), rows.values(name).is_not_null().to_numpy()
    if is_one_to_one(codes, y):
        return True
    return _MOSTLY_KNOWN < known.mean() < 1 and is_one_to_one(codes[known], np.unique(y[known], return_inverse=True)[1])


def find_leaks(rows: LabelledRows, timelines: Sequence[Timeline], groups: np.ndarray | None) -> list[Leak]:
    """Among columns that are no copies of the target. `timelines` has the dates, also those of several columns."""
    if (sample := _Sample(rows, groups)).shows_nothing:
        return []
    left = sample.left_by_columns()
    leaks = list(_telling_missing_values(sample) if rows.classes else _formulas(sample.rows, left))
    left = _unsuspected(left, leaks)
    for name, share in left.items():
        if sample.is_suspect(share, (rest for other, rest in left.items() if other != name)):
            leaks.append(_predictor((name,), name, share))
    left = _unsuspected(left, leaks)
    dates = [date for date in timelines if date.in_days and {*date.columns} <= left.keys()]
    pairs = [*date_pairs(dates, sample.chosen), *best_pairs(sample.rows, sorted(left, key=left.__getitem__))]
    shares = [sample.left_by(pair.values, dense_codes(pair.values)) for pair in pairs]
    if pairs and min(shares) * _STANDS_OUT < min(sample.strong, *left.values()):  # one of hundreds needs more
        pair = pairs[np.argmin(shares)]
        leaks.append(_predictor(pair.suspects, pair.subject, min(shares)))
    return leaks


def find_leaking_features(features: LabelledRows, sources: Mapping[str, Collection[str]]) -> list[Leak]:
    """What no column shows by itself may show in a discovered feature, such as one of its words."""
    sample = _Sample(features.without([name for name in sources if not 0 < len(sources[name]) <= 2]))
    if sample.shows_nothing:
        return []
    left = sample.left_by_columns()
    for name in sorted(left, key=left.__getitem__)[:1]:
        others = (share for other, share in left.items() if not {*sources[other]} & {*sources[name]})
        if sample.is_suspect(left[name] * _STANDS_OUT, others):  # one of thousands needs more
            return [_predictor(tuple(sources[name]), f"The feature {name}", left[name])]
    return []


def _unsuspected(left: Mapping[str, float], leaks: Sequence[Leak]) -> dict[str, float]:
    return {name: share for name, share in left.items() if not any(name in leak.columns for leak in leaks)}


def _predictor(columns: tuple[str, ...], subject: str, left: float) -> Leak:
    return Leak(columns, f"{subject} alone accounts for {min(1 - left, 0.999):.1%} of what there is to predict.")


def _telling_missing_values(sample: _Sample) -> Iterator[Leak]:
    """A value that is only recorded after one of the outcomes."""
    y = sample.rows.y
    prior = np.bincount(y) / len(y)
    for name in sample.rows.raw:
        filled = sample.rows.values(name).is_not_null().to_numpy()
        for rows, state in ((filled, "filled in"), (~filled, "empty")):
            if (size := int(rows.sum())) < _FEWEST_TELLING_ROWS * len(y) or np.ptp(y[rows]):
                continue
            independent = size if sample.groups is None else len(np.unique(sample.groups[rows]))
            if prior[y[rows][0]] ** independent < _PURE_BY_CHANCE:
                yield Leak((name,), f"Where {name} is {state}, all {counted(size, 'row')} have the same target.")
                break


def _formulas(rows: LabelledRows, names: Iterable[str]) -> Iterator[Leak]:
    """The target as an exact sum of a few columns; or, through logarithms, as their product or ratio."""
    numbers = list(filter(rows.is_number, names))[:_MOST_SEARCHED]
    with np.errstate(all="ignore"):
        for scale, made in ((np.asarray, "a sum of"), (np.log, "a product or ratio of")):
            scaled = {name: scale(rows.numbers(name)) for name in numbers}
            columns = {name: x for name, x in scaled.items() if np.isfinite(x).mean() > _MOSTLY_KNOWN}
            if terms := _exact_terms(columns, scale(rows.y)):
                yield Leak(tuple(terms), f"The target is exactly {made} {joined(terms)}.")
                return


def _exact_terms(columns: Mapping[str, np.ndarray], y: np.ndarray) -> list[str]:
    """Terms are added greedily, and those that turn out needless are taken away again."""
    rows = np.isfinite(y) & np.isfinite(list(columns.values())).all(axis=0)
    if not columns or rows.sum() < _FEWEST_ROWS or not np.ptp(y[rows]):
        return []
    table = np.column_stack([*columns.values(), y])[rows]
    table = table / (np.abs(table).max(axis=0) + np.finfo(float).tiny)
    correlation = np.nan_to_num(np.corrcoef(table.T))

    def left(terms: list[int]) -> float:
        own, with_y = correlation[np.ix_(terms, terms)], correlation[terms, -1]
        return float(1 - with_y @ np.linalg.lstsq(own, with_y)[0]) if terms else 1.0

    terms, partial = list[int](), correlation.copy()  # the covariances that the terms so far leave
    while partial[-1, -1] > _EXACT and len(terms) < 2 * _MOST_TERMS:
        variances = partial.diagonal()[:-1]
        gains = np.divide(partial[-1, :-1] ** 2, variances, out=np.zeros(len(columns)), where=variances > _EXACT**2)
        if not gains.any():
            break
        terms.append(best := int(gains.argmax()))
        partial -= np.outer(partial[best], partial[best] / partial[best, best])
    if left(terms) > _EXACT:
        return []
    for term in list(terms):
        terms = fewer if left(fewer := [i for i in terms if i != term]) <= _EXACT else terms
    return [name for i, name in enumerate(columns) if i in terms] if len(terms) <= _MOST_TERMS else []
