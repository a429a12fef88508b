"""A small profile of the training columns, and how far new rows are from it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from featwright.checks.stale_events import EventsEnd
from featwright.errors import counted, joined
from featwright.expr import Call, Input, Lookup, Type
from featwright.expr.dates import to_dates
from featwright.expr.inputs import read_column
from featwright.expr.types import type_of_dtype
from featwright.numerics.relevance import population_stability_index
from featwright.parsing.formats import PLAIN, Format
from featwright.parsing.missing import missing_as_null
from featwright.parsing.text import folded_column
from featwright.plan import Plan
from featwright.tables.kinds import kind_of

_BINS = 10
_MAX_LEVELS = 5_000
_MIN_PSI = 0.25  # the usual threshold of the population stability index for a shift
_MIN_ROWS = 30  # to report a shift
_MAX_NAMED = 4  # columns in a notice
_Z_SCORE = 3  # by which a count or an index must exceed sampling noise
_TYPICAL_NUMBERS, _TYPICAL_TEXTS = np.arange(1, 6, 2) / 6, np.arange(1, 8, 2) / 8  # the middles of equal parts
_AVERAGED = 4  # values that stand in for one which belongs to a single row


@dataclass(frozen=True)
class Profile:
    """The distribution of one training column. It holds no value that only one row has.

    The last bin is for missing values. Free text and dates have only one other.
    """

    type: Type
    rows: int
    shares: list[float]  # of the rows, by bin
    edges: list[float] | None = None  # the deciles of a numeric column
    levels: list[str] | None = None  # of a categorical column, commonest first; the rare ones share a bin
    typical: Sequence[Any] = (None,)  # a few values that represent the column, for reasons
    unlisted: float = 0.0  # the share of rows whose level is too rare to be listed

    @classmethod
    def of(cls, name: str, raw: pl.Series, is_key: bool) -> Profile:
        type_, kind = type_of_dtype(raw.dtype), kind_of(name, raw)
        edges = levels = None
        typical: list[Any] = []
        if kind == "number":
            numbers = np.sort(read_column(raw, "number")[0].drop_nulls().to_numpy())
            edges = sorted(set(_quantiles(numbers, np.arange(1, _BINS) / _BINS)))
            typical = _quantiles(numbers, _TYPICAL_NUMBERS)
        elif kind == "date" and type_ == "date":
            typical = _median_day(raw)
        elif kind in ("category", "date"):
            texts = read_column(raw, "text")[0]
            repeated = texts.filter(texts.is_duplicated()).drop_nulls().sort()
            if len(repeated):
                typical = repeated.gather((_TYPICAL_TEXTS * len(repeated)).astype(int)).to_list()
            elif kind == "date":
                typical = _median_day(max(to_dates(texts, "dmy"), to_dates(texts, "mdy"), key=pl.Series.count))
            if kind == "category" and is_key:
                counts = _normalised(texts).drop_nulls().alias("level").value_counts()
                if len(counts) <= min(_MAX_LEVELS, max(len(raw) / 2, _BINS)):  # with more, it is an id or free text
                    common = counts.filter(pl.col("count") > 1)
                    levels = common.sort("count", "level", descending=[True, False])["level"].to_list()
        profile = cls(type_, len(raw), [], edges, levels, typical or [None])
        in_bins, unlisted, _ = profile.count(raw)
        return replace(profile, shares=(in_bins / len(raw)).round(6).tolist(), unlisted=unlisted / len(raw))

    def count(self, raw: pl.Series, format: Format = PLAIN) -> tuple[np.ndarray, int, int]:
        """The rows in each bin; and how many values are not among the levels, and how many are unreadable."""
        values, unreadable = read_column(raw, self.type, format)
        unseen = 0
        if self.edges is not None:
            values = read_column(values, "number")[0].drop_nulls()
            counts = np.bincount(np.searchsorted(self.edges, values.to_numpy()), minlength=len(self.edges) + 1)
        elif self.levels is not None:
            found = read_column(values, "text")[0].alias("level").value_counts()
            level, rows, bins = _normalised(found["level"]), found["count"].to_numpy(), min(len(self.levels), _BINS)
            position = level.cast(pl.Enum(self.levels), strict=False).to_physical().cast(pl.Int64).fill_null(-1)
            place, present = position.to_numpy(), level.is_not_null().to_numpy()
            unseen = int(rows[present & (place < 0)].sum())
            counts = np.bincount(np.where(place < 0, bins, place.clip(max=bins))[present], rows[present], bins + 1)
        else:
            counts = np.array([values.count()])
        return np.append(counts, len(raw) - counts.sum()).astype(float), unseen, unreadable


def _normalised(texts: pl.Series) -> pl.Series:
    return folded_column(missing_as_null(texts))


def _quantiles(ordered: np.ndarray, levels: Iterable[float]) -> list[float]:
    """Of sorted numbers. A value that only one row has is replaced by the mean of those around it."""
    found = []
    for level in levels if len(ordered) >= _AVERAGED else ():
        position = int(level * (len(ordered) - 1))
        start = np.clip(position - 1, 0, len(ordered) - _AVERAGED)
        value, around = ordered[position], ordered[start : start + _AVERAGED]
        found.append(float(value if (around == value).sum() > 1 else (around / _AVERAGED).sum()))
    return found


def _median_day(dates: pl.Series) -> list[str]:
    days = np.sort(dates.drop_nulls().cast(pl.Date).to_physical().to_numpy())
    return pl.Series(_quantiles(days, [1 / 2]), dtype=pl.Float64).cast(pl.Int32).cast(pl.Date).cast(pl.String).to_list()


def profile_columns(columns: Mapping[str, pl.Series], keys: Collection[str] | None = None) -> dict[str, Profile]:
    """With `keys`, only those columns have levels: a new amount such as `23 kg` is no unseen category."""
    usable = {name: raw.alias("") for name, raw in columns.items() if type_of_dtype(raw.dtype) != "other"}
    return {name: Profile.of(name, raw, keys is None or name in keys) for name, raw in usable.items()}


def profile_inputs(plans: Sequence[Plan], X: pl.DataFrame) -> dict[str, Profile]:
    """Of the columns that the plans use, attached ones too, as they read them. Only categories have levels."""
    inputs = {x.name: x for plan in plans for x in reversed(plan.leaves)}
    keys = {
        key.name
        for plan in plans
        for node in plan.nodes
        if isinstance(node, Lookup) or (isinstance(node, Call) and node.operator.name in ("eq", "in"))
        for key in node.args
        if isinstance(key, Input)
    }
    columns = {raw.name: read_column(raw, x.type, x.format)[0] for raw in X if (x := inputs.get(raw.name))}
    return profile_columns(columns, keys)


class Drift:
    """A comparison of new rows with the training rows, which `Run.drift` returns."""

    def __init__(
        self, profiles: Mapping[str, Profile], plans: Sequence[Plan] = (), ends: Sequence[EventsEnd] = ()
    ) -> None:
        self._profiles, self._ends = profiles, ends
        self._late: dict[EventsEnd, tuple[int, int]] = {}  # how many rows, and the latest cut-off among them
        self._formats = {x.name: x.format for plan in plans for x in plan.inputs}
        self._table_of = {x.name: x.aggregation.link.name for plan in plans for x in plan.attached}
        # New rows are at a few cutoff times and training's at many, so these shift with the calendar alone.
        self._from_events = {x.name for plan in plans for x in plan.attached if x.aggregation.link.time is not None}
        self._matched: set[str] = set()  # the related tables in which some row has found something
        self._totals: dict[str, list[Any]] = {}

    def add(self, columns: Mapping[str, pl.Series]) -> Drift:
        """Count one more batch of new rows."""
        for name, profile in self._profiles.items():
            if name in columns:
                so_far = self._totals.get(name, [0, 0, 0])
                counts = profile.count(columns[name], self._formats.get(name, PLAIN))
                self._totals[name] = [a + b for a, b in zip(so_far, counts, strict=True)]
        self._matched |= {table for name, table in self._table_of.items() if _has_values(columns.get(name))}
        for end in self._ends:
            if len(late := end.late_rows(columns)):
                rows, latest = self._late.get(end, (0, int(late[0])))
                self._late[end] = rows + len(late), max(latest, int(late.max()))
        return self

    def stale_tables(self) -> dict[str, int]:
        """For each related table whose events end too early, how many of the rows that concerns."""
        return {end.link.name: rows for end, (rows, _) in self._late.items()}

    def columns(self) -> list[dict[str, Any]]:
        """A dict for each column.

        `psi` is its population stability index, and `shifted` says whether that exceeds 0.25 by more than sampling
        noise. `unseen` counts the values of unknown categories, or is None if the column has no categories.
        `unreadable` counts those of the wrong type. `missing` and `missing_in_training` are shares of the rows.
        """
        described = []
        for name, (counts, unseen, unreadable) in self._totals.items():
            profile, rows = self._profiles[name], int(counts.sum())
            shares = np.array(profile.shares)
            psi = population_stability_index(shares, counts / rows if rows else shares, min(rows, profile.rows))
            noise = _Z_SCORE * len(counts) * (1 / max(rows, 1) + 1 / profile.rows)
            described.append({
                "column": name, "psi": psi, "shifted": rows >= _MIN_ROWS and psi > _MIN_PSI + noise,
                "unseen": None if profile.levels is None else unseen, "unreadable": unreadable, "rows": rows,
                "missing": float(counts[-1] / max(rows, 1)), "missing_in_training": float(shares[-1]),
            })  # fmt: skip
        return described

    def notice(self, subject: str = "The new rows") -> str:
        """One line about what differs from training, or an empty string."""
        columns, parts = self.columns(), []
        if total := sum(column["unreadable"] for column in columns):
            parts.append(f"{counted(total, 'unreadable value')} treated as missing ({_worst(columns, 'unreadable')})")
        if unseen := list(filter(self._has_new_categories, columns)):
            total = sum(column["unseen"] for column in unseen)
            rare = ", or seen once" * any(self._profiles[column["column"]].unlisted for column in unseen)
            where = _worst(unseen, "unseen")
            parts.append(f"{counted(total, 'value')} of a category not seen in training{rare} ({where})")
        shifted = [column for column in columns if column["shifted"]]
        if named := [column for column in shifted if column["column"] not in self._from_events]:
            parts.append(f"{counted(len(named), 'column')} shifted since training ({_worst(named, 'psi')})")
        stale = [end.notice(*late) for end, late in self._late.items()]
        tables = {self._table_of[x["column"]] for x in shifted if x["column"] in self._table_of}
        unmatched = [
            f"No row finds anything in the related table {name!r}. Are its keys written as theirs are?"
            for name in sorted(tables - self._matched - self.stale_tables().keys())
        ]
        return " ".join(stale + unmatched + [f"{subject} have {'; '.join(parts)}."] * bool(parts))

    def _has_new_categories(self, column: Mapping[str, Any]) -> bool:
        """Levels that were too rare to list look new too, so the count must significantly exceed theirs."""
        expected = self._profiles[column["column"]].unlisted * column["rows"]
        return bool((column["unseen"] or 0) > expected + _Z_SCORE * expected**0.5)

    def __repr__(self) -> str:
        return f"{self.notice() or 'The new rows are like those of training.'} For each column: .columns()"


def _has_values(column: pl.Series | None) -> bool:
    """Without events, counts and totals are 0, and all else is missing."""
    if column is None:
        return False
    return bool((column != 0).any() if column.dtype.is_numeric() else column.count())


def _worst(columns: Sequence[Mapping[str, Any]], key: str) -> str:
    names = [repr(column["column"]) for column in sorted(columns, key=lambda column: -column[key]) if column[key]]
    return joined(names, _MAX_NAMED)
