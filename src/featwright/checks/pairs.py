"""Two columns combined into one, for finding a leak that neither shows alone."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from featwright.checks.rows import LabelledRows
from featwright.checks.timelines import Timeline, share_in_order
from featwright.numerics.groups import variance_explained

_MOST_COLUMNS = 30  # of numbers, and of categories
_MOST_DATES = 8
_SCREENED_ROWS, _BINS = 768, 16
_MOST_LEVELS = 30
_OPERATIONS = {"difference": np.subtract, "ratio": np.divide, "sum": np.add, "product": np.multiply}


class Pair(NamedTuple):
    suspects: tuple[str, ...]
    subject: str  # of a sentence about it
    values: pl.Series


def date_pairs(dates: Sequence[Timeline], sample: np.ndarray) -> Iterator[Pair]:
    """The days between two dates. The suspect is the one that doesn't order the rows, or else the later one."""
    for pair in itertools.combinations(dates[:_MOST_DATES], 2):
        start, end = sorted(
            pair, key=lambda date: (-round(share_in_order(date.values), 1), -len(date.columns), np.nanmean(date.values))
        )
        days = pl.Series((end.values - start.values)[sample], nan_to_null=True)
        yield Pair(end.columns, f"The time from {'-'.join(start.columns)} to {'-'.join(end.columns)}", days)


def best_pairs(rows: LabelledRows, names: Sequence[str]) -> Iterator[Pair]:
    """The best pair of each kind, by a rough screening. `rows` are in random order, and `names` strongest first."""
    screened = rows.take(np.arange(min(len(rows), _SCREENED_ROWS) // _BINS * _BINS))
    numbers = [name for name in names if rows.is_number(name) and name not in rows.dates][:_MOST_COLUMNS]
    if len(numbers) > 1:
        first, second = np.triu_indices(len(numbers), 1)
        table = np.array([rows.numbers(name)[: len(screened)] for name in numbers])
        for noun, operation in _OPERATIONS.items():
            with np.errstate(all="ignore"):
                order = np.argsort(operation(table[first], table[second]), axis=1)
                means = screened.outputs[:, order].reshape(len(screened.outputs), len(first), _BINS, -1).mean(axis=-1)
                best = means.var(axis=-1).sum(axis=0).argmax()
                a, b = numbers[first[best]], numbers[second[best]]
                values = pl.Series(operation(rows.numbers(a), rows.numbers(b)), nan_to_null=True)
            yield Pair((a, b), f"The {noun} of {a} and {b}", values)
    texts = [name for name in names if not rows.is_number(name)][:_MOST_COLUMNS]
    categories = [name for name in names if screened.codes(name).max() < _MOST_LEVELS][:_MOST_COLUMNS]

    def explained(codes: np.ndarray) -> float:
        return variance_explained(codes, screened.outputs[0], adjusted=True)

    def equal(table: LabelledRows, pair: tuple[str, str]) -> pl.Series:
        return table.raw[pair[0]].cast(pl.String).eq_missing(table.raw[pair[1]].cast(pl.String)).cast(pl.Float64)

    def combined(pair: tuple[str, str]) -> np.ndarray:
        return np.asarray(screened.codes(pair[0]) * _MOST_LEVELS + screened.codes(pair[1]))

    if len(texts) > 1:
        a, b = max(
            itertools.combinations(texts, 2), key=lambda pair: explained(equal(screened, pair).to_numpy().astype(int))
        )
        yield Pair((a, b), f"Whether {a} equals {b}", equal(rows, (a, b)))
    if len(categories) > 1:
        a, b = max(itertools.combinations(categories, 2), key=lambda pair: explained(combined(pair)))
        yield Pair((a, b), f"The combination of {a} and {b}", pl.Series(rows.joint_codes((a, b))).cast(pl.String))
