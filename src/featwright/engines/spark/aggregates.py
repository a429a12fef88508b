"""Questions answered by Spark's aggregates. Any number of them take one query.

Questions with different keys are stacked: each row is repeated for each question, with that one's keys and values in
columns that all share, and one GROUP BY serves them all.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

import polars as pl
from pyspark.sql import DataFrame

from featwright.expr import Expr
from featwright.plan.passes import Census, Tally, key_names

_AGGREGATES = {
    "rows": "count({})",
    "count": "count({})",
    "sum": "coalesce(sum(CAST({} AS DOUBLE)), 0e0)",
    "mean": "avg(CAST({} AS DOUBLE))",
    "std": "stddev_pop(CAST({} AS DOUBLE))",
    "min": "min({})",
    "max": "max({})",
}
_WIDENED = {"tinyint": "bigint", "smallint": "bigint", "int": "bigint"}


def fetch(frame: DataFrame) -> pl.DataFrame:
    return pl.DataFrame(frame.toArrow())


def overall(rows: DataFrame, names: Mapping[Expr, str], tallies: Sequence[Tally]) -> list[pl.DataFrame]:
    """Tallies without keys. `names` are those of their expressions among the rows' columns."""
    wanted = [
        _AGGREGATES[stat.how].format(
            value if tally.where is None else f"CASE WHEN {names[tally.where]} THEN {value} END"
        )
        for tally in tallies
        for stat in tally.stats.values()
        for value in [names[stat.x] if stat.x else "1"]
    ]
    found = iter(fetch(rows.selectExpr(*(f"{sql} AS a{i}" for i, sql in enumerate(wanted)))))
    return [pl.DataFrame({name: next(found) for name in tally.stats}) for tally in tallies]


class _Stack:
    def __init__(self, rows: DataFrame, names: Mapping[Expr, str], questions: Sequence[Tally | Census]) -> None:
        self.rows, self.names, self.questions = rows, names, questions
        self.types = {name: _WIDENED.get(type_, type_) for name, type_ in rows.dtypes}
        self.slots: dict[str, str] = {}  # the shared columns, with their types
        self.keys = [self._slotted("key", question.keys) for question in questions]
        self.values = [self._slotted("value", _values(question)) for question in questions]
        self.by = ", ".join(["question", *(slot for slot in self.slots if slot.startswith("key"))])

    def _slotted(self, role: str, columns: Sequence[Expr]) -> dict[Expr, str]:
        used, slots = Counter[str](), {}
        for x in dict.fromkeys(columns):
            type_ = self.types[self.names[x]]
            used[type_] += 1
            slots[x] = f"{role}_{type_}_{used[type_]}"
            self.slots[slots[x]] = type_
        return slots

    def query(self, sql: str) -> pl.DataFrame:
        """The query reads the table `stacked`."""
        items, tuples = [], []
        for i, question in enumerate(self.questions):
            filled = {slot: self.names[x] for x, slot in (*self.keys[i].items(), *self.values[i].items())}
            row = [str(i), "TRUE" if question.where is None else self.names[question.where]]
            row += [f"CAST({filled.get(slot, 'NULL')} AS {type_})" for slot, type_ in self.slots.items()]
            items += [f"{value} AS q{i}_{j}" for j, value in enumerate(row)]
            tuples.append(f"({', '.join(f'q{i}_{j}' for j in range(len(row)))})")
        stacked = (
            f"SELECT * FROM (SELECT {', '.join(items)} FROM {{rows}}) UNPIVOT INCLUDE NULLS "
            f"((question, counted, {', '.join(self.slots)}) FOR label IN ({', '.join(tuples)})) WHERE counted"
        )
        return fetch(self.rows.sparkSession.sql(f"WITH stacked AS ({stacked}) {sql}", rows=self.rows))

    def answers(self, found: pl.DataFrame, statistics: Sequence[Mapping[str, str]]) -> list[pl.DataFrame]:
        """`statistics` has, for each question, the column of `found` that holds each."""
        parts = found.partition_by("question", as_dict=True)
        return [
            parts.get((i,), found.clear()).select(
                **{name: self.keys[i][x] for name, x in zip(key_names(question.keys), question.keys, strict=True)},
                **statistics[i],
            )
            for i, question in enumerate(self.questions)
        ]


def _values(question: Tally | Census) -> list[Expr]:
    return [question.x] if isinstance(question, Census) else [s.x for s in question.stats.values() if s.x is not None]


def by_key(rows: DataFrame, names: Mapping[Expr, str], tallies: Sequence[Tally]) -> list[pl.DataFrame]:
    stack, wanted = _Stack(rows, names, tallies), dict[str, str]()
    statistics = [
        {
            name: wanted.setdefault(_AGGREGATES[stat.how].format(slots[stat.x] if stat.x else 1), f"a{len(wanted)}")
            for name, stat in tally.stats.items()
        }
        for tally, slots in zip(tallies, stack.values, strict=True)
    ]
    items = ", ".join(f"{sql} AS {name}" for sql, name in wanted.items())
    return stack.answers(stack.query(f"SELECT {stack.by}, {items} FROM stacked GROUP BY {stack.by}"), statistics)


def census(rows: DataFrame, names: Mapping[Expr, str], questions: Sequence[Census]) -> list[pl.DataFrame]:
    stack = _Stack(rows, names, questions)
    slots = [slot for slot in stack.slots if slot.startswith("value")]
    values, present = ", ".join(slots), " OR ".join(f"{slot} IS NOT NULL" for slot in slots)
    counts = (
        f"SELECT {stack.by}, {values}, -count(1) AS rank FROM stacked WHERE {present} GROUP BY {stack.by}, {values}"
    )
    wanted = f"count(1) AS levels, min(struct(rank, {values})) AS mode"
    found = stack.query(f"SELECT {stack.by}, {wanted} FROM ({counts}) GROUP BY {stack.by}")
    statistics = [{"distinct": "levels", "mode": own[q.x]} for q, own in zip(questions, stack.values, strict=True)]
    return stack.answers(found.unnest("mode"), statistics)
