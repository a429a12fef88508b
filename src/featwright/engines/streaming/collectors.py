"""Each collector sees a table's batches in turn, and holds on to no more than its answer needs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import polars as pl

from featwright.expr import Expr
from featwright.plan.queries import AggregateQuery, DistinctQuery, SampleQuery, key_names
from featwright.sampling import sample_rows

_ROWS_WORTH_MERGING = 100_000


class Collector(Protocol):
    def add(self, columns: list[pl.Series]) -> None:
        """Take in a batch: the question's columns, at the rows that it is about."""

    def end_pass(self) -> Any:
        """The answer, or None if it needs to see the rows again."""


def _numbered(columns: Sequence[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame({str(i): column for i, column in enumerate(columns)})


def _aggregated(frame: pl.DataFrame, keys: Mapping[str, pl.Expr], wanted: Mapping[str, pl.Expr]) -> pl.DataFrame:
    rows, by = frame.lazy(), [key.alias(name) for name, key in keys.items()]
    query = rows.group_by(by).agg(**wanted) if keys else rows.select(**wanted)
    return query.collect(engine="in-memory")


class _Parts:
    """Aggregates of batches, merged whenever they have doubled, so that merging takes linear time in all."""

    def __init__(self, keys: Sequence[str], merges: Mapping[str, pl.Expr]) -> None:
        self.keys, self.merges = {name: pl.col(name) for name in keys}, merges
        self.frames: list[pl.DataFrame] = []

    def __len__(self) -> int:
        return sum(map(len, self.frames))

    def add(self, part: pl.DataFrame) -> None:
        self.frames.append(part)
        if len(self) > max(2 * len(self.frames[0]), _ROWS_WORTH_MERGING) or len(self.frames) > 100:
            self.merged()

    def merged(self) -> pl.DataFrame:
        self.frames = [_aggregated(pl.concat(self.frames, how="vertical_relaxed"), self.keys, self.merges)]
        return self.frames[0]


# What each statistic is made of. `spread` is the sum of squares around the mean.
_MADE_OF = {"mean": ("count", "sum"), "std": ("count", "sum", "spread")}
_OF_BATCH: dict[str, Callable[[pl.Expr], pl.Expr]] = {
    "rows": lambda x: pl.len().cast(pl.Int64),
    "count": lambda x: x.count().cast(pl.Int64),
    "sum": lambda x: x.cast(pl.Float64).sum(),
    "spread": lambda x: x.cast(pl.Float64).var(ddof=0) * x.count(),
    "min": pl.Expr.min,
    "max": pl.Expr.max,
}


def _merge(part: str, column: int | None) -> pl.Expr:
    own, count, total = (pl.col(f"{name} {column}") for name in (part, "count", "sum"))
    if part == "spread":
        return (own + count * (total / count - total.sum() / count.sum()) ** 2).filter(count > 0).sum()
    return own.min() if part == "min" else own.max() if part == "max" else own.sum()


def _finish(how: str, column: int | None) -> pl.Expr:
    own, count, total, spread = (pl.col(f"{name} {column}") for name in (how, "count", "sum", "spread"))
    return total / count if how == "mean" else (spread / count).sqrt() if how == "std" else own


class Tallier:
    def __init__(self, tally: AggregateQuery) -> None:
        position: dict[Expr | None, int] = {x: i for i, x in enumerate(tally.columns)}
        wanted = {name: (stat.how, position.get(stat.x)) for name, stat in tally.stats.items()}
        parts = {(part, i): f"{part} {i}" for how, i in wanted.values() for part in _MADE_OF.get(how, (how,))}
        self.keys = {name: pl.col(str(position[x])) for name, x in zip(key_names(tally.keys), tally.keys, strict=True)}
        self.of_batch = {name: _OF_BATCH[part](pl.col(str(i))) for (part, i), name in parts.items()}
        self.parts = _Parts(list(self.keys), {name: _merge(*part) for part, name in parts.items()})
        self.finish = {name: _finish(*stat) for name, stat in wanted.items()}

    def add(self, columns: list[pl.Series]) -> None:
        self.parts.add(_aggregated(_numbered(columns), self.keys, self.of_batch))

    def end_pass(self) -> pl.DataFrame:
        return self.parts.merged().select(*self.keys, **self.finish)


class Counter:
    """Counts each value. Where there are more than it has room for, it takes a share of their hashes a pass."""

    def __init__(self, census: DistinctQuery, room: int) -> None:
        self.keys, self.room = key_names(census.keys), room
        self.names = [*self.keys, "mode"]
        self.counts = _Parts(self.names, {"rows": pl.col("rows").sum()})
        self.shares = [(1, 0)]  # each a modulus and a remainder; the last is being counted
        self.found: list[pl.DataFrame] = []

    def add(self, columns: list[pl.Series]) -> None:
        values = self._in_share(pl.DataFrame(dict(zip(self.names, columns, strict=False))).drop_nulls("mode"))
        self.counts.add(_aggregated(values, self.counts.keys, {"rows": pl.len().cast(pl.Int64)}))
        if len(self.counts) > self.room and len(counts := self.counts.merged()) > self.room // 2:
            modulus, remainder = self.shares.pop()
            self.shares += [(2 * modulus, remainder + modulus), (2 * modulus, remainder)]
            self.counts.frames = [self._in_share(counts)]

    def _in_share(self, frame: pl.DataFrame) -> pl.DataFrame:
        modulus, remainder = self.shares[-1]
        return frame if modulus == 1 else frame.filter(frame.select(self.names).hash_rows() % modulus == remainder)

    def end_pass(self) -> pl.DataFrame | None:
        self.found.append(self._summary(self.counts.merged().with_columns(distinct=pl.lit(1, pl.Int64))))
        self.counts.frames = []
        self.shares.pop()
        return None if self.shares else self._summary(pl.concat(self.found, how="vertical_relaxed")).drop("rows")

    def _summary(self, counts: pl.DataFrame) -> pl.DataFrame:
        rows, mode, distinct = pl.col("rows"), pl.col("mode"), pl.col("distinct")
        wanted = {"distinct": distinct.sum(), "mode": mode.filter(rows == rows.max()).min(), "rows": rows.max()}
        return _aggregated(counts, {name: pl.col(name) for name in self.keys}, wanted)


class Drawer:
    """It draws the very rows that the embedded engine would."""

    def __init__(self, draw: SampleQuery) -> None:
        self.positions = sample_rows(draw.among, draw.rows, draw.seed)
        self.seen, self.width = 0, len(draw.columns)
        self.frames: list[pl.DataFrame] = []

    def add(self, columns: list[pl.Series]) -> None:
        batch = _numbered(columns)
        first, last = np.searchsorted(self.positions, [self.seen, self.seen + len(batch)])
        self.frames.append(batch[self.positions[first:last] - self.seen])
        self.seen += len(batch)

    def end_pass(self) -> list[pl.Series]:
        return pl.concat(self.frames, how="vertical_relaxed", rechunk=True).get_columns()[: self.width]
