"""Keys, such as a patient's, whose rows are all in training or all among the new rows."""

from __future__ import annotations

from collections.abc import Mapping

import polars as pl

from featwright.expr.inputs import read_column
from featwright.expr.types import type_of_dtype
from featwright.plan.plan import folded_column
from featwright.tables.kinds import kind_of

_FEWEST_GROUPS = 10
_FEWEST_NEW_GROUPS = 3
_ROWS_PER_GROUP = 3
_NEARLY_ALL = 0.95


def group_kept_apart(old: Mapping[str, pl.Series], new: Mapping[str, pl.Series]) -> str | None:
    """Shuffled folds would score rows of known groups, and none of the new rows is one. Of several, the coarsest."""
    found = [name for name in old if name in new and _is_kept_apart(name, old[name].alias(""), new[name].alias(""))]
    return min(found, key=lambda name: old[name].alias("").n_unique(), default=None)


def _is_kept_apart(name: str, old: pl.Series, new: pl.Series) -> bool:
    type_ = type_of_dtype(old.dtype)
    if type_ not in ("text", "integer") or not _FEWEST_GROUPS <= old.n_unique() <= len(old) / _ROWS_PER_GROUP:
        return False
    if old.count() < _NEARLY_ALL * len(old) or kind_of(name, old) == "date":  # a date may just be written otherwise
        return False
    known, keys = (folded_column(read_column(read_column(x, type_)[0], "text")[0]) for x in (old.unique(), new))
    unseen = keys.filter(~keys.is_in(known.implode()))
    return len(unseen) >= _NEARLY_ALL * len(keys) and unseen.n_unique() >= _FEWEST_NEW_GROUPS
