"""What a test table shows about the use of a model: whether its rows come later, or from new entities."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from featwright.checks.entities import Grouping, Tie
from featwright.checks.order import follows
from featwright.checks.rows import LabelledRows
from featwright.checks.timelines import Timeline, whole_numbers
from featwright.expr.inputs import read_column
from featwright.expr.types import type_of_dtype
from featwright.parsing.text import folded_column

_NEARLY_ALL = 0.95
_FEWEST_NEW_GROUPS = 3


def come_later(test: Mapping[str, pl.Series], rows: LabelledRows, timeline: Timeline) -> bool:
    """Whether the test rows follow the training rows, but for a few stragglers."""
    if (new := _with_columns(test, timeline.columns)) is None:
        return False
    if timeline.columns[0] in rows.dates:
        return follows(new.raw[timeline.columns[0]], rows.raw[timeline.columns[0]])
    orders = []
    for table in (rows, new):
        parts = [whole_numbers(table, name) for name in timeline.columns]
        orders.append(sum(part * 100.0**-i if part is not None else np.nan for i, part in enumerate(parts)))
    return bool(np.mean(orders[1] >= np.nanquantile(orders[0], 0.99, method="higher")) >= _NEARLY_ALL)


def have_new_groups(test: Mapping[str, pl.Series], rows: LabelledRows, grouping: Grouping) -> bool:
    if (new := _with_columns(test, grouping.columns)) is None or grouping.link in (Tie.PANEL, Tie.NEARNESS):
        return False
    if grouping.link is Tie.RUN:  # rows drawn at random would have left no runs of that length
        return replace(grouping, codes=grouping.assign(new)).size > 0.7 * grouping.size
    known, keys = (_as_keys(table, rows, grouping.columns) for table in (rows, new))
    unseen = keys.join(known, keys.columns, "anti", nulls_equal=True)
    return len(unseen) >= _NEARLY_ALL * len(keys) and unseen.n_unique() >= _FEWEST_NEW_GROUPS


def _with_columns(test: Mapping[str, pl.Series], names: Sequence[str]) -> LabelledRows | None:
    if not all(name in test and len(test[name]) for name in names):
        return None
    return LabelledRows({name: test[name] for name in names}, np.zeros(len(test[names[0]])), 0)


def _as_keys(table: LabelledRows, like: LabelledRows, names: Sequence[str]) -> pl.DataFrame:
    """As prediction would match them: by the training columns' types, whatever the letter case."""
    typed = (read_column(table.raw[name], type_of_dtype(like.raw[name].dtype))[0] for name in names)
    return pl.DataFrame({str(i): folded_column(read_column(x, "text")[0]) for i, x in enumerate(typed)})
