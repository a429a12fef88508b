"""The three queries that a large table's engine answers. Every request of `stats` is reduced to them.

Each is about the rows for which `where` is true. A frame that answers one has the columns `key0`, `key1`, ... and
then its statistics, with a row for each key, in no order. Without keys it has one row at most.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from featwright.expr import Expr
from featwright.plan.stats import Stat

# The statistics that can be computed on parts of a table and then merged.
MERGEABLE = ("rows", "count", "sum", "mean", "std", "min", "max")


@dataclass(eq=False)
class AggregateQuery:
    """Mergeable statistics, by name."""

    keys: Sequence[Expr]
    stats: Mapping[str, Stat]
    where: Expr | None = None

    @property
    def columns(self) -> list[Expr]:
        return list(dict.fromkeys([*self.keys, *(stat.x for stat in self.stats.values() if stat.x is not None)]))


@dataclass(eq=False)
class DistinctQuery:
    """The statistics `distinct` and `mode`, for each key that has a value."""

    keys: Sequence[Expr]
    x: Expr
    where: Expr | None = None

    @property
    def columns(self) -> list[Expr]:
        return [*self.keys, self.x]


@dataclass(eq=False)
class SampleQuery:
    """A Polars Series for each column, of `rows` rows at most, sampled at random. `among` is the table's row count."""

    columns: Sequence[Expr]
    rows: int
    seed: int
    among: int
    where: Expr | None = None


Query = AggregateQuery | DistinctQuery | SampleQuery


def key_names(keys: Sequence[Expr]) -> list[str]:
    return [f"key{i}" for i in range(len(keys))]
