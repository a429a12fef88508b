"""The association of each pair of columns, measured on a sample by a few matrix products."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from featwright.numerics.groups import variance_explained_from_sums
from featwright.report.counting.variables import Variable
from featwright.sampling import sample_rows

_MOST_ROWS, _FEWEST_ROWS = 20_000, 1_000
_WORK = 4e9  # multiplications in the largest product
_MOST_COLUMNS_SHOWN = 20
_MOST_PAIRS = 30
_MIN_LISTED = 0.2
_FEWEST_SHARED_ROWS = 10
_MEASURES = ("Cramér's V", "correlation ratio", "rank correlation")  # by how many of the two are numbers


def associations(variables: Sequence[Variable]) -> dict[str, Any] | None:
    """Spearman's correlation between numbers, Cramér's V between categories, and else the correlation ratio."""
    numbers = [x for x in variables if len(x.sorted)]
    categories = [x for x in variables if not len(x.sorted)]
    if len(variables) < 2:
        return None
    width = 2 * len(numbers) + sum(len(x.grouped()) for x in categories)
    rows = sample_rows(len(variables[0].values), int(np.clip(_WORK / width**2, _FEWEST_ROWS, _MOST_ROWS)))
    grouped = numbers + categories
    order = [grouped.index(x) for x in variables]
    with np.errstate(divide="ignore", invalid="ignore"):
        matrix = _matrix(numbers, categories, rows)[np.ix_(order, order)]
    matrix = np.nan_to_num(matrix, posinf=0, neginf=0).clip(-1, 1).astype(float)
    np.fill_diagonal(matrix, 0)
    first, second = np.triu_indices(len(matrix), 1)
    sizes = np.abs(matrix[first, second])
    ranked = [(int(first[i]), int(second[i])) for i in np.argsort(-sizes.round(5), kind="stable")[:2_000]]
    shown = _order_by_similarity(list(dict.fromkeys(i for pair in ranked for i in pair))[:_MOST_COLUMNS_SHOWN], matrix)
    pairs = [
        {
            "columns": [variables[a].name, variables[b].name],
            "value": round(matrix[a, b], 4),
            "measure": _MEASURES[bool(len(variables[a].sorted)) + bool(len(variables[b].sorted))],
        }
        for a, b in ranked[:_MOST_PAIRS]
        if abs(matrix[a, b]) >= _MIN_LISTED
    ]
    chart = {"type": "matrix", "columns": [variables[i].name for i in shown], "values": matrix[np.ix_(shown, shown)]}
    return {
        "rows": len(rows),
        "columns": len(variables),
        "matrix": chart | {"values": chart["values"].round(4)},
        "pairs": pairs,
    }


def _matrix(numbers: list[Variable], categories: list[Variable], rows: np.ndarray) -> np.ndarray:
    """Each pair is measured on the rows where its numbers are present. In a category, missing is a group."""
    ranks = np.zeros((len(rows), len(numbers)), np.float32, order="F")
    for i, x in enumerate(numbers):
        ranked = pl.Series(x.numbers[rows], nan_to_null=True).rank()
        ranks[:, i] = ranked.to_numpy() / (ranked.count() + 1) - 0.5
    present = (~np.isnan(ranks)).astype(np.float32)
    ranks = np.nan_to_num(ranks)
    shared, sums, squares = present.T @ present, ranks.T @ present, (ranks**2).T @ present
    spread = squares - sums**2 / shared
    spread[(spread < 1e-5 * squares) | (shared < _FEWEST_SHARED_ROWS)] = np.nan
    correlation = (ranks.T @ ranks - sums * sums.T / shared) / np.sqrt(spread * spread.T)
    if not categories:
        return np.asarray(correlation)
    starts = np.cumsum([0, *(len(x.grouped()) for x in categories)])
    dummies = np.zeros((len(rows), starts[-1]), np.float32)
    for start, x in zip(starts, categories, strict=False):
        dummies[np.arange(len(rows)), start + x.grouped().codes[rows].astype(np.intp)] = 1
    ratio = _correlation_ratio(dummies, starts[:-1], ranks, present)
    return np.block([[correlation, ratio.T], [ratio, _cramers_v(dummies, starts[:-1])]])


def _correlation_ratio(dummies: np.ndarray, starts: np.ndarray, ranks: np.ndarray, present: np.ndarray) -> np.ndarray:
    """The correlation ratio of each category with each number's ranks, adjusted for chance."""
    counts, sums, squares = dummies.T @ present, dummies.T @ ranks, (ranks**2).sum(axis=0)
    explained = [
        variance_explained_from_sums(in_groups, of_groups, squares, adjusted=True)
        for in_groups, of_groups in zip(np.split(counts, starts[1:]), np.split(sums, starts[1:]), strict=True)
    ]
    return np.where(present.sum(axis=0) < _FEWEST_SHARED_ROWS, 0, np.sqrt(explained))


def _cramers_v(dummies: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """With Bergsma's correction for bias."""
    rows, counts = len(dummies), dummies.sum(axis=0)
    terms = np.nan_to_num((dummies.T @ dummies) ** 2 / np.outer(counts, counts))
    phi = np.add.reduceat(np.add.reduceat(terms, starts), starts, axis=1) - 1
    free = np.add.reduceat((counts > 0).astype(int), starts) - 1
    corrected = free - free**2 / (rows - 1)
    return np.asarray(
        np.sqrt((phi - np.outer(free, free) / (rows - 1)).clip(0) / np.minimum.outer(corrected, corrected))
    )


def _order_by_similarity(columns: list[int], matrix: np.ndarray) -> list[int]:
    """Each is followed by the one that is closest to it, so that related columns form blocks."""
    path, rest = columns[:1], columns[1:]
    while rest:
        path.append(max(rest, key=lambda other: np.abs(matrix[path[-2:], other]).sum().round(4)))
        rest.remove(path[-1])
    return path
