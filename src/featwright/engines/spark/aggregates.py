"""Aggregate and distinct queries on Spark. All queries of one shape share one SQL statement.

Those with keys are stacked: each row is repeated for each query, with that query's keys and values in columns that
all share, and one GROUP BY serves them all.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence

import polars as pl
from pyspark.sql import DataFrame

from featwright.engines.spark.transfer import fetch
from featwright.expr import Expr
from featwright.plan.queries import AggregateQuery, DistinctQuery, key_names

_AGGREGATES = {
    "rows": "count({})",
    "count": "count({})",
    "sum": "coalesce(sum(CAST({} AS DOUBLE)), 0e0)",
    "mean": "avg(CAST({} AS DOUBLE))",
    "std": "stddev_pop(CAST({} AS DOUBLE))",
    "min": "min({})",
    "max": "max({})",
}


def shape_of(query: AggregateQuery | DistinctQuery) -> Hashable:
    """A query's types and aggregates. Narrow rows of one shape hash much faster than rows that fit any query."""
    if isinstance(query, AggregateQuery) and not query.keys:
        return None
    values = _values(query)
    wanted = _wanted(query, values) if isinstance(query, AggregateQuery) else {}
    return tuple(x.type for x in query.keys), tuple(x.type for x in values), tuple(wanted.values())


def aggregate(
    rows: DataFrame, names: Mapping[Expr, str], queries: Sequence[AggregateQuery | DistinctQuery]
) -> list[pl.DataFrame]:
    """Answer queries of one shape. `names` gives the column of `rows` that holds each expression."""
    first, aggregates = queries[0], [query for query in queries if isinstance(query, AggregateQuery)]
    if aggregates and not first.keys:
        return _overall(rows, names, aggregates)
    keys = key_names(first.keys)
    by = ", ".join(["query_id", *keys])
    if aggregates:
        items = ", ".join(f"{sql} AS a{i}" for i, sql in enumerate(_wanted(aggregates[0], _values(first)).values()))
        sql = f"SELECT {by}, {items} FROM stacked GROUP BY {by}"
    else:
        counts = f"SELECT {by}, value0, count(1) AS n FROM stacked WHERE value0 IS NOT NULL GROUP BY {by}, value0"
        sql = f"SELECT {by}, count(1) AS a0, min(struct(-n, value0)).value0 AS a1 FROM ({counts}) GROUP BY {by}"
    found = fetch(rows.sparkSession.sql(f"WITH stacked AS ({_stacked(names, queries)}) {sql}", rows=rows))
    parts = found.partition_by("query_id", as_dict=True)
    answers = []
    for i, query in enumerate(queries):
        results = query.stats if isinstance(query, AggregateQuery) else ("distinct", "mode")
        answers.append(parts.get((i,), found.clear()).select(*keys, **{x: f"a{j}" for j, x in enumerate(results)}))
    return answers


def _values(query: AggregateQuery | DistinctQuery) -> list[Expr]:
    if isinstance(query, DistinctQuery):
        return [query.x]
    return list(dict.fromkeys(stat.x for stat in query.stats.values() if stat.x is not None))


def _wanted(query: AggregateQuery, values: list[Expr]) -> dict[str, str]:
    return {
        name: _AGGREGATES[stat.how].format(1 if stat.x is None else f"value{values.index(stat.x)}")
        for name, stat in query.stats.items()
    }


def _stacked(names: Mapping[Expr, str], queries: Sequence[AggregateQuery | DistinctQuery]) -> str:
    first = queries[0]
    shared = ["query_id", "counted", *key_names(first.keys), *(f"value{i}" for i in range(len(_values(first))))]
    items, tuples = [], []
    for i, query in enumerate(queries):
        row = [str(i), "TRUE" if query.where is None else names[query.where]]
        row += [names[x] for x in (*query.keys, *_values(query))]
        items += [f"{value} AS {name}_{i}" for name, value in zip(shared, row, strict=True)]
        tuples.append(f"({', '.join(f'{name}_{i}' for name in shared)})")
    return (
        f"SELECT * FROM (SELECT {', '.join(items)} FROM {{rows}}) "
        f"UNPIVOT INCLUDE NULLS (({', '.join(shared)}) FOR label IN ({', '.join(tuples)})) WHERE counted"
    )


def _overall(rows: DataFrame, names: Mapping[Expr, str], aggregates: Sequence[AggregateQuery]) -> list[pl.DataFrame]:
    wanted: list[str] = []
    for query in aggregates:
        for stat in query.stats.values():
            value = "1" if stat.x is None else names[stat.x]
            value = value if query.where is None else f"CASE WHEN {names[query.where]} THEN {value} END"
            wanted.append(f"{_AGGREGATES[stat.how].format(value)} AS a{len(wanted)}")
    found = iter(fetch(rows.selectExpr(*wanted)))
    return [pl.DataFrame({name: next(found) for name in query.stats}) for query in aggregates]
