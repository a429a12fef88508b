"""Two columns combined into one, for finding a leak that neither shows alone."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from featwright.checks.rows import LabelledRows
from featwright.checks.timelines import Timeline, share_in_order

_MOST_COLUMNS = 30  # of numbers, and of categories
_MOST_DATES = 8
_SCREENED_ROWS, _BINS = 768, 16
_MOST_LEVELS = 30
_OPERATIONS = {"difference": np.subtract, "ratio": np.divide, "sum": np.add, "product": np.multiply}


class Pair(NamedTuple):
    suspects: tuple[str, ...]
    subject: str  # of a sentence about it
    values: pl.Series  # floats are quantities, and integers are categories


def date_pairs(dates: Sequence[Timeline], sample: np.ndarray | slice) -> Iterator[Pair]:
    """The days between two dates. The suspect is the one that doesn't order the rows, or else the later one."""
    for pair in itertools.combinations(dates[:_MOST_DATES], 2):
        start, end = sorted(
            pair, key=lambda date: (-round(share_in_order(date.values), 1), -len(date.columns), np.nanmean(date.values))
        )
        days = pl.Series((end.values - start.values)[sample], nan_to_null=True)
        yield Pair(end.columns, f"The time from {'-'.join(start.columns)} to {'-'.join(end.columns)}", days)


def best_pairs(rows: LabelledRows, names: Sequence[str]) -> Iterator[Pair]:
    """The best pair of each kind, by a rough screening on a few rows. `names` has the strongest column first."""
    numbers = [name for name in names if rows.is_number(name) and name not in rows.dates][:_MOST_COLUMNS]
    texts = [name for name in names if not rows.is_number(name)][:_MOST_COLUMNS]
    categories = [name for name in names if rows.codes(name).max() < _MOST_LEVELS][:_MOST_COLUMNS]
    sample = np.random.default_rng(0).permutation(len(rows))[: min(len(rows), _SCREENED_ROWS) // _BINS * _BINS]
    screened = rows.without(rows.raw).take(sample)  # the target alone
    if len(numbers) > 1:
        first, second = np.triu_indices(len(numbers), 1)
        table = np.array([rows.numbers(name)[sample] for name in numbers])
        centred = screened.outputs - np.average(screened.outputs, 1, screened.weights, keepdims=True)
        for noun, operation in _OPERATIONS.items():
            with np.errstate(all="ignore"):
                order = np.argsort(operation(table[first], table[second]), axis=1)
                by_bin = (centred * screened.weights)[:, order].reshape(len(centred), len(first), _BINS, -1)
                best = by_bin.sum(axis=-1).var(axis=-1).sum(axis=0).argmax()
                a, b = numbers[first[best]], numbers[second[best]]
                values = pl.Series(operation(rows.numbers(a), rows.numbers(b)), nan_to_null=True)
            yield Pair((a, b), f"The {noun} of {a} and {b}", values)

    words = {name: rows.values(name)[sample] for name in texts}

    def explained_by_equality(pair: tuple[str, str]) -> float:
        return screened.explained_by(words[pair[0]].eq_missing(words[pair[1]]).to_numpy().astype(int))

    def explained_by_both(pair: tuple[str, str]) -> float:
        return screened.explained_by(rows.codes(pair[0])[sample] * _MOST_LEVELS + rows.codes(pair[1])[sample])

    if len(texts) > 1:
        a, b = max(itertools.combinations(texts, 2), key=explained_by_equality)
        yield Pair((a, b), f"Whether {a} equals {b}", rows.values(a).eq_missing(rows.values(b)).cast(pl.Int64))
    if len(categories) > 1:
        a, b = max(itertools.combinations(categories, 2), key=explained_by_both)
        yield Pair((a, b), f"The combination of {a} and {b}", pl.Series(rows.joint_codes((a, b))))
