"""Which keys a step may store.

A key with a single training row, such as an e-mail address, identifies that row, and its statistic is that row's
own value. So by default no step stores one: it is treated as a key that training never saw. Sample weights play no
part in this: a row is one person's, whatever its weight.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from featwright.errors import counted, listed, notify
from featwright.expr import Column, Expr
from featwright.expr.series import rows_where
from featwright.fitting.tasks import Task
from featwright.plan import stats

MIN_ROWS = 2
_TOY_TABLE_ROWS = 20  # in so few rows most keys are single, and a step would have nothing left to learn
_SHARE_WORTH_A_WARNING = 0.1


def min_rows(min_count: int | None, table_rows: int) -> int:
    """The minimum number of training rows of a stored key: the user's `min_count`, or else the default."""
    return min_count or (1 if table_rows <= _TOY_TABLE_ROWS else MIN_ROWS)


def groups_by(keys: Sequence[Expr], statistics: Mapping[str, stats.Stat] | None = None) -> stats.Groups:
    """Request each key's `rows`, its `weight` (the same, without sample weights), and then its statistics."""
    return stats.Groups(keys, {"rows": stats.rows(weighted=False), "weight": stats.rows(), **(statistics or {})})


def frequent_groups(
    keys: Sequence[Expr],
    min_count: int | None,
    statistics: Mapping[str, stats.Stat] | None = None,
    notify_for: Sequence[Column] = (),
) -> Task[pl.DataFrame]:
    """The keys that may be stored, sorted: `key0`, `key1`, ..., their `rows` and `weight`, then their statistics.

    `notify_for` are the columns to name in a warning, if the default leaves out the keys of many rows.
    """
    groups: pl.DataFrame = yield groups_by(keys, statistics)
    return only_frequent(groups, min_count, notify_for)


def only_frequent(groups: pl.DataFrame, min_count: int | None, notify_for: Sequence[Column] = ()) -> pl.DataFrame:
    """The same, from the answer to `groups_by`."""
    counts = groups["rows"]
    least = min_rows(min_count, rows := int(counts.sum()))
    rarest: Any = counts.min()
    frequent = groups if not rarest or rarest >= least else rows_where(groups, counts >= least)
    left_out = len(groups) - len(frequent)
    if notify_for and min_count is None and left_out > _SHARE_WORTH_A_WARNING * rows:
        notify(
            f"{counted(left_out, 'value')} of {listed(x.name for x in notify_for)} occur in one training row each. "
            "They are treated as unseen, so that a saved recipe doesn't hold them. Give min_count=1 to keep them."
        )
    return frequent
