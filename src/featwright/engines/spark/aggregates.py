"""Questions answered by Spark's aggregates. All questions of one shape take one query.

Those with keys are stacked: each row is repeated for each question, with that one's keys and values in columns that
all share, and one GROUP BY serves them all.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence

import polars as pl
from pyspark.sql import DataFrame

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


def fetch(frame: DataFrame) -> pl.DataFrame:
    return pl.DataFrame(frame.toArrow())


def shape_of(question: AggregateQuery | DistinctQuery) -> Hashable:
    """Narrow rows of one type are hashed several times faster than wide ones that could hold any question."""
    if isinstance(question, AggregateQuery) and not question.keys:
        return None
    values = _values(question)
    wanted = _wanted(question, values) if isinstance(question, AggregateQuery) else {}
    return tuple(x.type for x in question.keys), tuple(x.type for x in values), tuple(wanted.values())


def aggregate(
    rows: DataFrame, names: Mapping[Expr, str], questions: Sequence[AggregateQuery | DistinctQuery]
) -> list[pl.DataFrame]:
    """For questions of one shape. `names` are those of their expressions among the rows' columns."""
    first, tallies = questions[0], [question for question in questions if isinstance(question, AggregateQuery)]
    if tallies and not first.keys:
        return _overall(rows, names, tallies)
    keys = key_names(first.keys)
    by = ", ".join(["question", *keys])
    if tallies:
        items = ", ".join(f"{sql} AS a{i}" for i, sql in enumerate(_wanted(tallies[0], _values(first)).values()))
        query = f"SELECT {by}, {items} FROM stacked GROUP BY {by}"
    else:
        counts = f"SELECT {by}, value0, count(1) AS n FROM stacked WHERE value0 IS NOT NULL GROUP BY {by}, value0"
        query = f"SELECT {by}, count(1) AS a0, min(struct(-n, value0)).value0 AS a1 FROM ({counts}) GROUP BY {by}"
    found = fetch(rows.sparkSession.sql(f"WITH stacked AS ({_stacked(names, questions)}) {query}", rows=rows))
    parts = found.partition_by("question", as_dict=True)
    return [
        parts.get((i,), found.clear()).select(
            *keys,
            **{
                name: f"a{j}"
                for j, name in enumerate(q.stats if isinstance(q, AggregateQuery) else ("distinct", "mode"))
            },
        )
        for i, q in enumerate(questions)
    ]


def _values(question: AggregateQuery | DistinctQuery) -> list[Expr]:
    if isinstance(question, DistinctQuery):
        return [question.x]
    return list(dict.fromkeys(stat.x for stat in question.stats.values() if stat.x is not None))


def _wanted(tally: AggregateQuery, values: list[Expr]) -> dict[str, str]:
    return {
        name: _AGGREGATES[stat.how].format(1 if stat.x is None else f"value{values.index(stat.x)}")
        for name, stat in tally.stats.items()
    }


def _stacked(names: Mapping[Expr, str], questions: Sequence[AggregateQuery | DistinctQuery]) -> str:
    first = questions[0]
    shared = ["question", "counted", *key_names(first.keys), *(f"value{i}" for i in range(len(_values(first))))]
    items, tuples = [], []
    for i, question in enumerate(questions):
        row = [str(i), "TRUE" if question.where is None else names[question.where]]
        row += [names[x] for x in (*question.keys, *_values(question))]
        items += [f"{value} AS {name}_{i}" for name, value in zip(shared, row, strict=True)]
        tuples.append(f"({', '.join(f'{name}_{i}' for name in shared)})")
    return (
        f"SELECT * FROM (SELECT {', '.join(items)} FROM {{rows}}) "
        f"UNPIVOT INCLUDE NULLS (({', '.join(shared)}) FOR label IN ({', '.join(tuples)})) WHERE counted"
    )


def _overall(rows: DataFrame, names: Mapping[Expr, str], tallies: Sequence[AggregateQuery]) -> list[pl.DataFrame]:
    wanted: list[str] = []
    for tally in tallies:
        for stat in tally.stats.values():
            value = "1" if stat.x is None else names[stat.x]
            value = value if tally.where is None else f"CASE WHEN {names[tally.where]} THEN {value} END"
            wanted.append(f"{_AGGREGATES[stat.how].format(value)} AS a{len(wanted)}")
    found = iter(fetch(rows.selectExpr(*wanted)))
    return [pl.DataFrame({name: next(found) for name in tally.stats}) for tally in tallies]
