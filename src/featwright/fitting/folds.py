"""Each row's fold, for encodings and for scores alike. A fold is an expression, so no pass can shift it."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from featwright.errors import DataError, counted, listed
from featwright.expr import Column, Const, Expr, call, lookup, sum_of
from featwright.expr.hashing import PRIME, hash_columns
from featwright.fitting.coercion import as_moment
from featwright.fitting.tasks import Task, together
from featwright.plan import stats

_SAMPLE_ROWS = 200_000  # that the spans of time are measured on


@dataclass(frozen=True)
class Folds:
    of_row: Expr
    # trains_on[a, b] says whether rows of fold a may be encoded or predicted from rows of fold b.
    trains_on: np.ndarray
    parts: int = 1  # of crossed folds, how many share each fold of the first kind

    def crossed_with(self, other: Folds) -> Folds:
        """Folds that keep the rules of both."""
        of_row = call("int", self.of_row * len(other.trains_on) + other.of_row)
        return Folds(of_row, np.kron(self.trains_on, other.trains_on), len(other.trains_on))


def hashed_folds(group: Sequence[Expr], count: int, seed: int) -> Folds:
    """For many small groups, where chance alone makes the folds even."""
    return Folds(call("hash", *group, seed, count), ~np.eye(count, dtype=bool))


def stratified_group_folds(group: Sequence[Expr], count: int, seed: int, strata: Expr | None = None) -> Task[Folds]:
    """Rows of one group stay together. The groups go to the folds in turn: by class, and largest first."""
    wanted = {"rows": stats.rows()} | ({} if strata is None else {"stratum": stats.mean(strata)})
    groups = yield stats.Groups(group, wanted, trimmed_too=True)
    keys = groups.get_columns()[: len(group)]
    stratum = np.zeros(len(groups)) if strata is None else groups["stratum"].round().to_numpy()
    order = np.lexsort([hash_columns(*keys, seed, PRIME).to_numpy(), -groups["rows"].to_numpy(), stratum])
    count = min(count, len(groups))
    table = pl.DataFrame([*keys, pl.Series("fold", np.argsort(order) % count)])
    return Folds(lookup(group, table), ~np.eye(count, dtype=bool))


def forward_folds(time: Sequence[Column], count: int, horizon: float = 0) -> Task[Folds]:
    """Spans of time with about as many rows each. Ties stay together, and a span learns from earlier ones."""
    keys = yield from together(map(as_moment, time))
    missing = functools.reduce(Expr.__or__, (key.is_missing() for key in keys))
    undated, sample = yield stats.total(call("flag", missing)), stats.Sample(keys, _SAMPLE_ROWS)
    names = listed(x.name for x in time)
    if undated:
        raise DataError(f"The time ({names}) is missing in {counted(int(undated), 'row')}, so they can't be ordered.")
    moments = pl.DataFrame({f"key{i}": key.cast(pl.Float64) for i, key in enumerate(sample)})
    moments = moments.group_by(moments.columns).len("rows").sort(moments.columns)
    if len(moments) < 2:
        raise DataError(f"The time ({names}) is the same in every row, so there is nothing earlier to learn from.")
    rows = moments["rows"].to_numpy().astype(np.int64)
    middle = (np.cumsum(rows) - rows / 2) / rows.sum()
    firsts = np.unique((middle * count).astype(np.int64), return_index=True)[1]
    starts = moments.drop("rows")[firsts[1:]]
    if len(keys) == 1:
        span = call("bin", keys[0], starts.to_series().to_list(), "left")
    else:
        span = call("int", sum_of([Const(0.0), *(call("flag", _from(keys, start)) for start in starts.rows())]))
    trains_on = np.tri(len(firsts), k=-1, dtype=bool)
    if horizon:  # a span learns only from those whose targets were all known at its start
        key = call("number", keys[0])
        ends = yield stats.Groups([span], {"first": stats.minimum(key), "last": stats.maximum(key)}, trimmed_too=True)
        trains_on &= ends["last"].to_numpy() + horizon <= ends["first"].to_numpy()[:, None]
    return Folds(span, trains_on)


def _from(keys: Sequence[Expr], start: Sequence[float]) -> Expr:
    """Whether the keys are at the start or after it. The first one that differs decides."""
    if len(keys) == 1:
        return keys[0] >= start[0]
    return (keys[0] > start[0]) | (keys[0].eq(start[0]) & _from(keys[1:], start[1:]))
