"""Collectors answer queries from a table's batches, and keep no more in memory than the answer needs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import polars as pl

from featwright.expr import Expr
from featwright.plan.queries import AggregateQuery, DistinctQuery, Query, SampleQuery, key_names
from featwright.sampling import sample_rows

_ROWS_WORTH_MERGING, _MOST_PARTS = 100_000, 100


class Collector(Protocol):
    def add(self, columns: list[pl.Series]) -> None:
        """Add a batch: the query's columns, filtered by its `where`."""

    def end_pass(self) -> Any:
        """Return the answer, or None if another pass is needed."""


def collector_for(query: Query, capacity: int) -> Collector:
    """`capacity` is the most distinct values that it may hold at a time."""
    if isinstance(query, DistinctQuery):
        return DistinctCollector(query, capacity)
    return AggregateCollector(query) if isinstance(query, AggregateQuery) else SampleCollector(query)


def _as_frame(columns: Sequence[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame({str(i): column for i, column in enumerate(columns)})


def _aggregated(frame: pl.DataFrame, keys: Mapping[str, pl.Expr], wanted: Mapping[str, pl.Expr]) -> pl.DataFrame:
    rows, by = frame.lazy(), [key.alias(name) for name, key in keys.items()]
    query = rows.group_by(by).agg(**wanted) if keys else rows.select(**wanted)
    return query.collect(engine="in-memory")


class _PartialAggregates:
    """Aggregates of batches, merged whenever they have doubled, so that merging takes linear time in all."""

    def __init__(self, keys: Sequence[str], merges: Mapping[str, pl.Expr]) -> None:
        self.keys, self.merges = {name: pl.col(name) for name in keys}, merges
        self.frames: list[pl.DataFrame] = []

    def __len__(self) -> int:
        return sum(map(len, self.frames))

    def add(self, part: pl.DataFrame) -> None:
        self.frames.append(part)
        if len(self) > max(2 * len(self.frames[0]), _ROWS_WORTH_MERGING) or len(self.frames) > _MOST_PARTS:
            self.merged()

    def merged(self) -> pl.DataFrame:
        self.frames = [_aggregated(pl.concat(self.frames, how="vertical_relaxed"), self.keys, self.merges)]
        return self.frames[0]


# The partial aggregates that each statistic needs. `deviance` is the sum of squares around the mean.
_PARTIALS = {"mean": ("count", "sum"), "std": ("count", "sum", "deviance")}
_OF_BATCH: dict[str, Callable[[pl.Expr], pl.Expr]] = {
    "rows": lambda x: pl.len().cast(pl.Int64),
    "count": lambda x: x.count().cast(pl.Int64),
    "sum": lambda x: x.cast(pl.Float64).sum(),
    "deviance": lambda x: x.cast(pl.Float64).var(ddof=0) * x.count(),
    "min": pl.Expr.min,
    "max": pl.Expr.max,
}


def _merge(part: str, column: int | None) -> pl.Expr:
    own, count, total = (pl.col(f"{name} {column}") for name in (part, "count", "sum"))
    if part == "deviance":
        return (own + count * (total / count - total.sum() / count.sum()) ** 2).filter(count > 0).sum()
    return own.min() if part == "min" else own.max() if part == "max" else own.sum()


def _finish(how: str, column: int | None) -> pl.Expr:
    own, count, total, deviance = (pl.col(f"{name} {column}") for name in (how, "count", "sum", "deviance"))
    return total / count if how == "mean" else (deviance / count).sqrt() if how == "std" else own


class AggregateCollector:
    def __init__(self, query: AggregateQuery) -> None:
        position: dict[Expr | None, int] = {x: i for i, x in enumerate(query.columns)}
        wanted = {name: (stat.how, position.get(stat.x)) for name, stat in query.stats.items()}
        parts = {(part, i): f"{part} {i}" for how, i in wanted.values() for part in _PARTIALS.get(how, (how,))}
        self.keys = {name: pl.col(str(position[x])) for name, x in zip(key_names(query.keys), query.keys, strict=True)}
        self.of_batch = {name: _OF_BATCH[part](pl.col(str(i))) for (part, i), name in parts.items()}
        self.parts = _PartialAggregates(list(self.keys), {name: _merge(*part) for part, name in parts.items()})
        self.finish = {name: _finish(*stat) for name, stat in wanted.items()}

    def add(self, columns: list[pl.Series]) -> None:
        self.parts.add(_aggregated(_as_frame(columns), self.keys, self.of_batch))

    def end_pass(self) -> pl.DataFrame:
        return self.parts.merged().select(*self.keys, **self.finish)


class DistinctCollector:
    """Counts each value. If they exceed its capacity, it partitions them by hash and counts one partition a pass."""

    def __init__(self, query: DistinctQuery, capacity: int) -> None:
        self.keys, self.capacity = key_names(query.keys), capacity
        self.names = [*self.keys, "mode"]
        self.counts = _PartialAggregates(self.names, {"rows": pl.col("rows").sum()})
        self.partitions = [(1, 0)]  # each a modulus and a remainder; the last is being counted
        self.found: list[pl.DataFrame] = []

    def add(self, columns: list[pl.Series]) -> None:
        values = self._in_partition(pl.DataFrame(dict(zip(self.names, columns, strict=False))).drop_nulls("mode"))
        self.counts.add(_aggregated(values, self.counts.keys, {"rows": pl.len().cast(pl.Int64)}))
        if len(self.counts) > self.capacity and len(counts := self.counts.merged()) > self.capacity // 2:
            modulus, remainder = self.partitions.pop()
            self.partitions += [(2 * modulus, remainder + modulus), (2 * modulus, remainder)]
            self.counts.frames = [self._in_partition(counts)]

    def _in_partition(self, frame: pl.DataFrame) -> pl.DataFrame:
        modulus, remainder = self.partitions[-1]
        return frame if modulus == 1 else frame.filter(frame.select(self.names).hash_rows() % modulus == remainder)

    def end_pass(self) -> pl.DataFrame | None:
        self.found.append(self._summary(self.counts.merged().with_columns(distinct=pl.lit(1, pl.Int64))))
        self.counts.frames = []
        self.partitions.pop()
        return None if self.partitions else self._summary(pl.concat(self.found, how="vertical_relaxed")).drop("rows")

    def _summary(self, counts: pl.DataFrame) -> pl.DataFrame:
        rows, mode, distinct = pl.col("rows"), pl.col("mode"), pl.col("distinct")
        wanted = {"distinct": distinct.sum(), "mode": mode.filter(rows == rows.max()).min(), "rows": rows.max()}
        return _aggregated(counts, {name: pl.col(name) for name in self.keys}, wanted)


class SampleCollector:
    """Samples the same rows as the in-memory engine."""

    def __init__(self, query: SampleQuery) -> None:
        self.positions = sample_rows(query.among, query.rows, query.seed)
        self.seen, self.width = 0, len(query.columns)
        self.frames: list[pl.DataFrame] = []

    def add(self, columns: list[pl.Series]) -> None:
        batch = _as_frame(columns)
        first, last = np.searchsorted(self.positions, [self.seen, self.seen + len(batch)])
        self.frames.append(batch[self.positions[first:last] - self.seen])
        self.seen += len(batch)

    def end_pass(self) -> list[pl.Series]:
        return pl.concat(self.frames, how="vertical_relaxed", rechunk=True).get_columns()[: self.width]
