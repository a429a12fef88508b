"""An additive model of the target: a curve for each number, and a value for each level of each category."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from featwright.engines.polars.coded import encode
from featwright.numerics.regression import Regression

_MAX_LEVELS = 30_000  # over all categories
_STRENGTHS = (1.0, 6.0, 36.0)
_PRODUCT_PENALTY = 6.0


@dataclass
class Curve:
    """A piecewise linear term, constant beyond its outer knots: a line, plus a ramp from each knot to the next."""

    knots: np.ndarray
    has_missing: bool
    spread: float

    @classmethod
    def of(cls, values: np.ndarray, max_knots: int, sample_weight: np.ndarray | None = None) -> Curve | None:
        present = ~np.isnan(values)
        distinct, rows = np.unique(values[present], return_counts=True)
        if len(distinct) < 1 + present.all():
            return None
        knots, counts = distinct, rows
        if sample_weight is not None:
            counts = np.bincount(np.searchsorted(distinct, values[present]), sample_weight[present])
        if len(knots) > max_knots + 3:
            # Values that fill a large share, such as zeros, would otherwise take most of the knots.
            ends = np.minimum(counts, counts.sum() // 10 + 1).cumsum()
            shares = np.concatenate([[0.001], np.linspace(0.02, 0.98, max_knots), [0.999]])
            knots = np.unique(knots[np.searchsorted(ends[:-1], np.rint(shares * (ends[-1] - 1)), "right")])
        # Knots are saved, so one that is a single row's value moves a third of the way to the next value inwards.
        at = np.searchsorted(distinct, knots)
        inner = distinct[np.where(at < len(distinct) // 2, at + 1, at - 1)]
        knots = np.unique(np.where(rows[at] > 1, knots, knots / 1.5 + inner / 3))
        with np.errstate(over="ignore", invalid="ignore"):
            inside = distinct.clip(knots[0], knots[-1]) - knots[0]
            spread = float(np.sqrt(np.average((inside - np.average(inside, weights=counts)) ** 2, weights=counts)))
        return cls(knots, not present.all(), spread or 1.0) if np.isfinite(spread) else None

    def basis(self, values: np.ndarray) -> np.ndarray:
        """A row for each column of the design. A missing value gets the middle knot, and an indicator."""
        knots, missing = self.knots, np.isnan(values)
        middle = knots[len(knots) // 2]
        x = np.where(missing, middle, values).clip(knots[0], knots[-1])
        ramps = (
            ((x - knots[:-1, None]) / np.diff(knots)[:, None]).clip(0, 1) if len(knots) > 2 else np.empty((0, len(x)))
        )
        return np.vstack([(x - middle) / self.spread, ramps, *([missing] if self.has_missing else [])])

    @property
    def ranks(self) -> list[float]:
        """From -1 at the first knot to 1 at the last."""
        return [float(rank) for rank in np.linspace(-1, 1, len(self.knots))]

    def rank(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(np.nan_to_num(np.interp(values, self.knots, self.ranks)))

    @property
    def penalty(self) -> list[float]:
        ramps = len(self.knots) - 1 if len(self.knots) > 2 else 0
        return [0.3 if ramps else 1.0, *[1.0] * (ramps + self.has_missing)]


@dataclass
class Levels:
    """A categorical term: the categories that have an effect of their own."""

    levels: pl.Series


@dataclass
class Fit:
    weights: np.ndarray  # (columns, models, outputs)
    shift: float | None  # if the model is of log(target + shift)


class Additive:
    """The design matrix of the columns, from which models are fitted on any sets of folds.

    `sample_weight` is each row's weight as a number of rows. A category needs real rows to get an effect.
    """

    def __init__(
        self,
        columns: Sequence[pl.Series],
        y: np.ndarray,
        classes: int,
        fold: np.ndarray,
        products: int = 0,
        sample_weight: np.ndarray | None = None,
    ) -> None:
        from scipy.sparse import csr_array

        self.y, self.classes, self.fold, rows = y, classes, fold, len(y)
        self.sample_weight = sample_weight
        max_knots = int(np.clip(np.cbrt(rows if sample_weight is None else sample_weight.sum()) / 2, 3, 12))
        self.terms: dict[int, tuple[Curve | Levels, slice]] = {}
        dense, penalty = [np.ones((1, rows))], [0.0]
        for i, column in enumerate(columns):
            values = None if column.dtype == pl.String else column.cast(pl.Float64).to_numpy()
            if values is not None and (curve := Curve.of(values, max_knots, sample_weight)):
                self.terms[i] = curve, slice(len(penalty), len(penalty) + len(curve.penalty))
                dense.append(curve.basis(values))
                penalty += curve.penalty
        curves = {i: term for i, (term, _) in self.terms.items() if isinstance(term, Curve) and len(term.knots) > 1}
        ranks = {i: curves[i].rank(columns[i].cast(pl.Float64).to_numpy()) for i in list(curves)[:products]}
        self.products = {pair: len(penalty) + n for n, pair in enumerate(itertools.combinations(ranks, 2))}
        dense += [(ranks[a] * ranks[b])[None] for a, b in self.products]
        penalty += [_PRODUCT_PENALTY] * len(self.products)
        coded = {i: encode(column) for i, column in enumerate(columns) if column.dtype == pl.String}
        counts = {i: np.bincount(column.codes, minlength=len(column.levels)) for i, column in coded.items()}
        every = np.sort(np.concatenate([[0], *counts.values()]))
        min_count = max(3, every[-_MAX_LEVELS] + 1) if len(every) > _MAX_LEVELS else 3
        start, places = len(penalty), []
        for i, category in coded.items():
            order = category.levels.arg_sort(nulls_last=True).to_numpy()
            if len(kept := order[counts[i][order] >= min_count]):
                position = np.full(len(order), -1)
                position[kept] = len(penalty) - start + np.arange(len(kept))
                places.append(position[category.codes])
                self.terms[i] = Levels(category.levels.gather(kept)), slice(len(penalty), len(penalty) + len(kept))
                penalty += [1.0] * len(kept)
        sparse = None
        if places:
            place = np.column_stack(places)
            ends = np.concatenate([[0], (place >= 0).sum(axis=1).cumsum()])
            sparse = csr_array((np.ones(ends[-1], np.float32), place[place >= 0], ends), (rows, len(penalty) - start))
        self.regression = Regression(np.vstack(dense).T, sparse, np.array(penalty), fold, sample_weight)

    def fit(self, uses: np.ndarray, strength: float | np.ndarray, log: bool) -> Fit:
        """A model for each row of `uses`, which marks the folds that it learns from."""
        shift = self.shift if log else None
        y = self.y if shift is None else np.log(self.y + shift)
        scale = 1.0 if self.classes else 2.0 ** np.ceil(np.log2(np.abs(y).max() or 1))  # into the range of 32 bits
        strengths = np.broadcast_to(np.asarray(strength, float), len(uses))
        return Fit(self.regression.fit(y / scale, self.classes, uses, strengths) * scale, shift)

    def choose(self, uses: np.ndarray, validation_rows: Sequence[np.ndarray]) -> tuple[float, bool, np.ndarray]:
        """The best strength of the penalty, whether a log scale is better, and the validation predictions with both."""
        rows, tries = np.concatenate(validation_rows), []
        y_true, weights = self.y[rows], None if self.sample_weight is None else self.sample_weight[rows]
        for log in (False, True)[: 1 if self.shift is None else 2]:
            every = self.fit(np.tile(uses, (len(_STRENGTHS), 1)), np.repeat(_STRENGTHS, len(uses)), log)
            for strength, y_pred in zip(
                _STRENGTHS,
                np.split(self.validation_predictions(every, [*validation_rows] * len(_STRENGTHS)), len(_STRENGTHS)),
                strict=True,
            ):
                if self.classes > 2:
                    errors = -y_pred[np.arange(len(y_true)), y_true]
                elif self.classes:
                    errors = np.logaddexp(0, y_pred[:, 0] * (1 - 2 * y_true))
                else:  # between absolute and squared, so that a few outliers don't decide
                    errors = (np.abs(y_pred[:, 0] - y_true) / (np.abs(y_true).max() or 1)) ** 1.5
                tries.append((np.average(errors, weights=weights), strength, log, y_pred))
        return min(tries, key=lambda entry: entry[0])[1:]

    def validation_predictions(self, fit: Fit, validation_rows: Sequence[np.ndarray]) -> np.ndarray:
        """Each model's predictions for its own validation rows, one model after another."""
        values = self.values(fit)
        return np.concatenate([values[rows, m] for m, rows in enumerate(validation_rows)]).astype(float)

    def values(self, fit: Fit) -> np.ndarray:
        """(rows, models, outputs): the target's scale, log odds, or with many classes log probabilities."""
        scale = 1.0 if self.classes else np.abs(fit.weights).max() or 1.0
        scores = (
            self.regression.scores(fit.weights / scale) * np.float64(scale)
            if not self.classes
            else self.regression.scores(fit.weights)
        )
        if self.classes > 2:
            scores -= scores.max(axis=2, keepdims=True)
            return np.asarray(scores - np.log(np.exp(scores).sum(axis=2, keepdims=True)))
        return scores if fit.shift is None else self.unlogged(scores)

    def term_values(self, fit: Fit, column: int) -> np.ndarray:
        place, own = self.terms[column][1], np.zeros_like(fit.weights)
        own[place] = fit.weights[place]
        return self.regression.scores(own)

    def unlogged(self, scores: np.ndarray) -> np.ndarray:
        return np.asarray(np.exp(scores.clip(None, self.ceiling)) - (self.shift or 0))

    @property
    def ceiling(self) -> float:
        """The upper limit of a prediction on the log scale, which keeps an unusual row's from exploding."""
        return float(np.ceil(np.log(self.y.max() + (self.shift or 0))))

    @functools.cached_property
    def shift(self) -> float | None:
        """The constant to add to the target before taking its logarithm. None if the target goes below 0."""
        if self.classes or self.y.min() < 0 or not self.y.any():
            return None
        # Without a shift, the ratios among targets near 0 would decide the fit. No one row moves a rounded median.
        weights = (self.y > 0) * (1 if self.sample_weight is None else self.sample_weight)
        shift = float(f"{np.quantile(self.y, 0.5, method='inverted_cdf', weights=weights) / 4:.1g}")
        return 0.0 if self.y.min() > shift else shift
