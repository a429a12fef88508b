"""Which columns hold dates, and their values as numbers."""

from __future__ import annotations

from collections.abc import Mapping

import polars as pl

from featwright.expr.inputs import read_column
from featwright.expr.types import type_of_dtype
from featwright.parsing import Format
from featwright.parsing.dates import DateEvidence
from featwright.tables.kinds import holds_compact_dates, kind_of
from featwright.tables.options import Trained

_FEWEST_MOMENTS = 3
_NEARLY_ALL = 0.95
_PROBE_ROWS = 5_000


def date_format(raw: pl.Series) -> Format:
    """The order and the century of dates in text, as a recipe would settle them."""
    evidence = DateEvidence(raw.name).add(read_column(raw, "text")[0])
    return Format(date_order=evidence.order, last_year=evidence.last_year)


def trained_types(columns: Mapping[str, pl.Series], formats: Mapping[str, Format]) -> dict[str, Trained]:
    """By which to read other files like these training columns, before there is a recipe to ask."""
    types = {name: Trained(type_of_dtype(raw.dtype), formats.get(name, Format())) for name, raw in columns.items()}
    text = {name: raw for name, raw in columns.items() if types[name].type == "text"}
    return types | {name: Trained("date", formats.get(name) or date_format(text[name])) for name in date_columns(text)}


def moments(raw: pl.Series) -> pl.Series:
    """Dates, stored in any way, as microseconds since 1970."""
    raw = raw.alias("")  # Polars would read some names as patterns
    if type_of_dtype(raw.dtype) == "date":
        return read_column(raw, "date")[0].to_physical()
    text = read_column(raw, "text")[0]
    return read_column(text, "date", date_format(text))[0].to_physical()


def date_columns(columns: Mapping[str, pl.Series]) -> list[str]:
    """Those that nearly all rows have a value in, the most recent first: the event's date, not a date of birth."""
    probes = {name: raw.alias("").gather_every(len(raw) // _PROBE_ROWS + 1) for name, raw in columns.items()}
    dates = {
        name: moments(probe)
        for name, probe in probes.items()
        if holds_compact_dates(probe)
        or (type_of_dtype(probe.dtype) in ("date", "text") and kind_of(name, probe) == "date")
    }
    usable = [
        name for name, x in dates.items() if x.count() >= _NEARLY_ALL * len(x) and x.n_unique() >= _FEWEST_MOMENTS
    ]
    return sorted(usable, key=lambda name: -dates[name].drop_nulls().sort()[dates[name].count() // 2])
