"""A small profile of the training columns, and how far new rows are from it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from featwright.errors import counted, joined
from featwright.expr import Type
from featwright.expr.conversions import SPACES
from featwright.expr.inputs import read_column
from featwright.expr.types import MISSING_WORDS, type_of_dtype
from featwright.numerics.relevance import population_stability_index
from featwright.tables.kinds import kind_of

_BINS = 10
_MOST_LEVELS = 5_000
_SHIFTED = 0.25  # the usual bar for a population stability index
_FEWEST_ROWS = 30  # to speak of a shift
_MOST_NAMED = 4


@dataclass(frozen=True)
class Profile:
    """One column's rows in bins. The last bin is for gaps, and free text or dates have only one other."""

    type: Type
    shares: list[float]
    edges: list[float] | None = None  # of a number
    levels: list[str] | None = None  # of a category, commonest first; the rare ones share a bin
    typical: Sequence[Any] = (None,)  # a few values that stand for the column

    @classmethod
    def of(cls, name: str, raw: pl.Series, is_key: bool) -> Profile:
        type_, kind = type_of_dtype(raw.dtype), kind_of(name, raw)
        edges = levels = None
        typical: list[Any] = [None]
        if kind == "number":
            numbers = read_column(raw, "number")[0].drop_nulls().to_numpy()
            edges = np.unique(np.quantile(numbers, np.arange(1, _BINS) / _BINS, method="lower")).tolist()
            typical = np.quantile(numbers, [1 / 6, 1 / 2, 5 / 6], method="lower").tolist()
        elif kind == "category":
            texts = read_column(raw, "text")[0]
            counts = _bare(texts).drop_nulls().alias("level").value_counts()
            if is_key and len(counts) <= min(
                _MOST_LEVELS, max(len(raw) / 2, _BINS)
            ):  # more would be the rows themselves
                levels = counts.sort("count", "level", descending=[True, False])["level"].to_list()
            common = texts.filter(texts.is_duplicated()).sort()
            typical = common.gather(np.arange(1, 8, 2) * len(common) // 8).to_list() if len(common) else typical
        elif kind == "date" and type_ == "date":
            typical = [raw.drop_nulls().sort().cast(pl.String)[raw.count() // 2]]
        elif kind == "date":
            typical = [read_column(raw, "text")[0].drop_nulls().mode().min()]
        counted_rows = cls(type_, [], edges, levels).count(raw)[0]
        return cls(type_, (counted_rows / len(raw)).round(6).tolist(), edges, levels, typical)

    def count(self, raw: pl.Series) -> tuple[np.ndarray, int, int]:
        """The rows in each bin; and how many values are new categories, and how many unreadable."""
        values, unreadable = read_column(raw, self.type)
        unseen = 0
        if self.edges is not None:
            values = read_column(values, "number")[0].drop_nulls()
            counts = np.bincount(np.searchsorted(self.edges, values.to_numpy()), minlength=len(self.edges) + 1)
        elif self.levels is not None:
            found = read_column(values, "text")[0].alias("level").value_counts()
            bare, rows, bins = _bare(found["level"]), found["count"].to_numpy(), min(len(self.levels), _BINS)
            position = bare.cast(pl.Enum(self.levels), strict=False).to_physical().cast(pl.Int64).fill_null(-1)
            place, present = position.to_numpy(), bare.is_not_null().to_numpy()
            unseen = int(rows[present & (place < 0)].sum())
            counts = np.bincount(np.where(place < 0, bins, place.clip(max=bins))[present], rows[present], bins + 1)
        else:
            counts = np.array([values.count()])
        return np.append(counts, len(raw) - counts.sum()).astype(float), unseen, unreadable


def _bare(texts: pl.Series) -> pl.Series:
    trimmed = texts.str.strip_chars(SPACES)
    return trimmed.set(trimmed.is_in(list(MISSING_WORDS)).fill_null(False), None).str.to_lowercase()


def profile_columns(columns: Mapping[str, pl.Series], keys: Collection[str] | None = None) -> dict[str, Profile]:
    """With `keys`, only those count as categories: a new amount such as `23 kg` is no unseen category."""
    usable = {name: raw.alias("") for name, raw in columns.items() if type_of_dtype(raw.dtype) != "other"}
    return {name: Profile.of(name, raw, keys is None or name in keys) for name, raw in usable.items()}


class Drift:
    """Takes new rows, in any number of batches."""

    def __init__(self, profiles: Mapping[str, Profile], training_rows: int) -> None:
        self._profiles, self._training_rows = profiles, training_rows
        self._totals: dict[str, list[Any]] = {}

    def add(self, columns: Mapping[str, pl.Series]) -> Drift:
        for name, profile in self._profiles.items():
            if name in columns:
                so_far = self._totals.get(name, [0, 0, 0])
                self._totals[name] = [a + b for a, b in zip(so_far, profile.count(columns[name]), strict=True)]
        return self

    def columns(self) -> list[dict[str, Any]]:
        """For each column: its population stability index, whether that is a shift, and what was counted."""
        described = []
        for name, (counts, unseen, unreadable) in self._totals.items():
            rows, shares = int(counts.sum()), np.array(self._profiles[name].shares)
            psi = population_stability_index(shares, counts / rows if rows else shares, min(rows, self._training_rows))
            by_chance = 3 * len(counts) * (1 / max(rows, 1) + 1 / self._training_rows)
            described.append({
                "column": name, "psi": psi, "shifted": rows >= _FEWEST_ROWS and psi > _SHIFTED + by_chance,
                "unseen": unseen, "unreadable": unreadable, "rows": rows,
                "gaps": float(counts[-1] / max(rows, 1)), "gaps_in_training": float(shares[-1]),
            })  # fmt: skip
        return described

    def notice(self, subject: str = "The new rows") -> str:
        """One line, or none where all is as in training."""
        columns, parts = self.columns(), []
        for key, noun, said in (("unreadable", "unreadable value", "treated as missing"),
                                ("unseen", "value", "of a category not seen in training")):  # fmt: skip
            if total := sum(column[key] for column in columns):
                parts.append(f"{counted(total, noun)} {said} ({_worst(columns, key)})")
        if shifted := [column for column in columns if column["shifted"]]:
            parts.append(f"{counted(len(shifted), 'column')} shifted since training ({_worst(shifted, 'psi')})")
        return f"{subject} have {'; '.join(parts)}." if parts else ""

    def __repr__(self) -> str:
        return f"{self.notice() or 'The new rows are like those of training.'} For each column: .columns()"


def _worst(columns: Sequence[Mapping[str, Any]], key: str) -> str:
    names = [repr(column["column"]) for column in sorted(columns, key=lambda column: -column[key]) if column[key]]
    return joined(names, _MOST_NAMED)
