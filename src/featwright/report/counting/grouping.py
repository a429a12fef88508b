"""Rows put into a few groups. Once they are, every count and rate is one `bincount`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, Context
from typing import Any

import numpy as np
import polars as pl

from featwright.errors import counted
from featwright.expr.conversions import to_text
from featwright.report.wording import figure, shortened

MISSING, _RARE = "(missing)", "(rare values)"
MIN_GROUP_ROWS = 5  # in a run's report, which is saved and shared
_FEW_CATEGORIES = 10
_FEWEST_ROWS_SHOWN = 10  # of a category, where there are more than a few
_ALWAYS_SHOWN = 5


@dataclass(frozen=True, eq=False)
class RowGroups:
    """Each row's group, by one column's categories or bins."""

    name: str
    codes: np.ndarray  # for each row, a position among the labels
    labels: list[str]
    values: list[Any]  # a category itself, or a bin's label; None for missing values, which come last
    ordered: bool = False
    others: int | None = None  # the group that holds all rare categories

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def has_missing(self) -> bool:
        return bool(self.values) and self.values[-1] is None

    @property
    def mostly_rare(self) -> bool:
        """Whether the categories that are shown leave out most of the values."""
        return self.others is not None and bool(
            2 * (counts := self.counts())[self.others] > counts[: self.others + 1].sum()
        )

    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self))

    def take(self, rows: np.ndarray) -> RowGroups:
        return replace(self, codes=self.codes[rows])

    def without_small_groups(self) -> RowGroups:
        """Groups of fewer than MIN_GROUP_ROWS rows lose their labels, and join the rare categories.

        If those are still too few, they join the largest group. Leaving them out would let their target be
        worked out from the total.
        """
        counts = self.counts()
        if counts.min() >= MIN_GROUP_ROWS:
            return self
        kept = [i for i in range(len(self)) if counts[i] >= MIN_GROUP_ROWS and i != self.others]
        labels, values = [self.labels[i] for i in kept], [self.values[i] for i in kept]
        pooled, others = int(counts.sum() - counts[kept].sum()), None
        if pooled >= MIN_GROUP_ROWS or not kept:
            home = others = len(kept) - (None in values)
            kept.insert(home, -1)
            labels.insert(home, _RARE)
            values.insert(home, _RARE)
        else:
            home = int(counts[kept].argmax())
            labels[home] += f" (+{counted(pooled, 'row')})" * bool(pooled)
        position = np.array([kept.index(i) if i in kept else home for i in range(len(self))])
        return RowGroups(self.name, position[self.codes], labels, values, self.ordered, others)


def single_group(rows: int) -> RowGroups:
    return RowGroups("", np.zeros(rows, np.uint8), [""], [""])


def crossed(*parts: RowGroups) -> np.ndarray:
    """Each row's cell in an array with an axis for each part."""
    codes = parts[0].codes.astype(np.min_scalar_type(math.prod(map(len, parts))))  # narrow types are faster
    for part in parts[1:]:
        codes *= len(part)
        codes += part.codes.astype(codes.dtype, copy=False)
    return codes


def count(*parts: RowGroups, weights: np.ndarray | None = None) -> np.ndarray:
    shape = [len(part) for part in parts]
    return np.bincount(crossed(*parts), weights, math.prod(shape)).reshape(shape)


def others_label(categories: int) -> str:
    return f"({categories:,} others)"


def label_of(value: Any) -> str:
    if isinstance(value, float) and not value.is_integer():
        return figure(value, 6)
    text = to_text(value)
    return shortened(text if text.strip() else repr(text))


def of_categories(
    name: str, values: pl.Series, value_counts: pl.DataFrame, most: int | None, order: pl.Series | None = None
) -> RowGroups:
    """`value_counts` has each value and its count, most frequent first. Beyond `most`, the rarer ones share a group."""
    shown = value_counts["value"]
    ordered = values.dtype != pl.String
    if most is not None and len(value_counts) > (most if ordered else min(most, _FEW_CATEGORIES)):
        common = max(int((value_counts["count"] >= _FEWEST_ROWS_SHOWN).sum()), _ALWAYS_SHOWN)
        if len(value_counts) > min(common + 1, most):
            shown = shown.head(min(common, most - 1))
    shown = shown.sort() if ordered else shown if order is None else order.filter(order.is_in(shown.implode()))
    keys, rest = shown.to_list(), len(value_counts) - len(shown)
    labels = [label_of(key) for key in keys]
    if ordered:
        codes = values.replace_strict(shown, range(len(keys)), default=None, return_dtype=pl.UInt32)
    else:
        codes = values.cast(pl.Enum(shown), strict=False).to_physical().cast(pl.UInt32)
    others = len(keys) if rest else None
    extra = [others_label(rest)] if rest else []
    numbered = codes.fill_null(len(keys)).to_numpy().astype(np.min_scalar_type(len(keys) + 1))
    if has_missing := values.has_nulls():
        numbered[values.is_null().to_numpy()] = len(keys) + len(extra)
    labels, keys = [*labels, *extra, *[MISSING] * has_missing], [*keys, *extra, *[None] * has_missing]
    return RowGroups(name, numbered, labels, keys, ordered or order is not None, others)


def of_bins(
    name: str,
    numbers: np.ndarray,
    ordered: np.ndarray,
    edges: Sequence[float],
    whole: bool,
    formatted: Callable[..., str],
    above: str = "over",
) -> RowGroups:
    """Bins closed on the right. `ordered` is the sorted numbers without NaN, and `above` starts the last label."""
    codes = np.zeros(len(numbers), np.min_scalar_type(len(edges) + 1))
    for edge in edges:  # for a few edges, much faster than a binary search
        codes += numbers > edge
    labels = []
    ends = [0, *np.searchsorted(ordered, edges, "right"), len(ordered)]
    for low, high, start, end in zip([None, *edges], [*edges, None], ends, ends[1:], strict=False):
        if end > start and ordered[start] == ordered[end - 1]:
            labels.append(formatted(ordered[start], 6))
        elif low is None or high is None:
            labels.append(
                "any" if low is high else f"up to {formatted(high)}" if low is None else f"{above} {formatted(low)}"
            )
        else:
            first, last = (math.floor(low) + 1, math.floor(high)) if whole else (low, high)
            labels.append(f"{formatted(first)} to {formatted(last)}")
    if has_missing := len(ordered) < len(numbers):
        codes[np.isnan(numbers)] = len(labels)
    return RowGroups(name, codes, [*labels, *[MISSING] * has_missing], [*labels, *[None] * has_missing], ordered=True)


def even_edges(ordered: np.ndarray, bins: int) -> list[float]:
    """Round numbers that cut sorted values into nearly equal parts. Ties at either end get a bin of their own."""
    rows = len(ordered)
    below_top = int(np.searchsorted(ordered, ordered[-1]))
    if not below_top:
        return []
    exact = np.unique(ordered[np.minimum((np.arange(1, bins) * rows - 1) // bins, below_top - 1)])
    edges: dict[int, float] = {}
    for edge, end in zip(exact.tolist(), np.searchsorted(ordered, exact, "right").tolist(), strict=True):
        slack = 0 if edge == ordered[0] or end == below_top else rows // bins // 8
        for rounded in _roundings(edge):
            moved = int(ordered.searchsorted(rounded, "right"))
            if abs(moved - end) <= slack and 0 < moved < rows:
                edges.setdefault(moved, rounded)
                break
    return sorted(edges.values())


def _roundings(number: float) -> Iterator[float]:
    """The number rounded to ever more digits. Rounding up keeps the number's ties in their bin."""
    for digits in range(2, 18):
        yield float(f"{number:.{digits}g}")
        yield float(Context(digits, ROUND_CEILING).create_decimal(repr(number)))
