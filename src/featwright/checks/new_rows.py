"""What a test table shows about the use of a model: whether its rows come later, or from new entities."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from featwright.checks.entities import Grouping, Tie
from featwright.checks.order import moments
from featwright.checks.rows import LabelledRows
from featwright.checks.timelines import Timeline, whole_numbers
from featwright.expr.inputs import read_column
from featwright.expr.types import type_of_dtype
from featwright.parsing.text import folded_column

_NEARLY_ALL = 0.95
_END = 0.99  # the quantile at which the training rows end
_FEWEST_NEW_GROUPS = 3
_AS_LONG = 0.7  # the test rows' runs, as a share of the length of the training rows' runs


def come_later(test: Mapping[str, pl.Series], rows: LabelledRows, timeline: Timeline) -> bool:
    """Whether the test rows follow the training rows, but for a few stragglers."""
    if (new := _with_columns(test, timeline.columns)) is None:
        return False
    if (name := timeline.columns[0]) in rows.dates:
        tables = [rows.raw[name], new.raw[name]]
        if all(type_of_dtype(x.dtype) == "text" for x in tables):  # read by one order of day and month
            earlier, later = np.split(moments(pl.concat([x.cast(pl.String) for x in tables])).to_numpy(), [len(rows)])
        else:
            earlier, later = (moments(x).to_numpy() for x in tables)
    else:
        earlier, later = (_as_one_number(table, timeline.columns) for table in (rows, new))
    later = later[~np.isnan(later)]
    return bool(len(later) and np.mean(later >= np.nanquantile(earlier, _END, method="higher")) >= _NEARLY_ALL)


def _as_one_number(rows: LabelledRows, parts: Sequence[str]) -> np.ndarray:
    """Such as 2020.0131 for a year, a month and a day."""
    numbers = (whole_numbers(rows, name) for name in parts)
    scaled = [np.full(len(rows), np.nan) if x is None else x / 100**i for i, x in enumerate(numbers)]
    return np.asarray(np.sum(scaled, axis=0))


def have_new_groups(test: Mapping[str, pl.Series], rows: LabelledRows, grouping: Grouping) -> bool:
    if (new := _with_columns(test, grouping.columns)) is None or grouping.link in (Tie.PANEL, Tie.NEARNESS):
        return False
    if grouping.link in (Tie.RUN, Tie.RESTART):  # rows drawn at random would have left no runs of that length
        return replace(grouping, codes=grouping.assign(new)).size > _AS_LONG * grouping.size
    known, keys = (_as_keys(table, rows, grouping.columns) for table in (rows, new))
    unseen = keys.join(known, keys.columns, "anti", nulls_equal=True)
    return len(unseen) >= _NEARLY_ALL * len(keys) and unseen.n_unique() >= _FEWEST_NEW_GROUPS


def _with_columns(test: Mapping[str, pl.Series], names: Sequence[str]) -> LabelledRows | None:
    if not all(name in test and len(test[name]) for name in names):
        return None
    return LabelledRows({name: test[name] for name in names}, np.zeros(len(test[names[0]])), 0)


def _as_keys(table: LabelledRows, like: LabelledRows, names: Sequence[str]) -> pl.DataFrame:
    """As prediction would match them: by the training columns' types, whatever the letter case."""
    typed = (read_column(table.raw[name].alias(""), type_of_dtype(like.raw[name].dtype))[0] for name in names)
    return pl.DataFrame({str(i): folded_column(read_column(x, "text")[0]) for i, x in enumerate(typed)})
