"""Look-ups that share their broadcast tables.

Spark runs a job for each table that it broadcasts, and one only for a table that is joined many times in the same way.
So all look-ups with the same types of keys and values stand in one table, with a column that says whose each row is.
"""

from __future__ import annotations

import uuid
from collections.abc import Sequence

import polars as pl

from featwright.engines.sql.lookups import Join, Lookups, Relation
from featwright.expr.sql.writer import Term, Writer
from featwright.expr.types import DTYPES, type_of_dtype

_STAND_INS = {"number": 0.0, "integer": 0, "text": "", "boolean": False}


class SharedLookups(Lookups):
    def __init__(self, q: Writer, tables: dict[str, pl.DataFrame]) -> None:
        """It fills `tables`, by the names that the query has for them."""
        super().__init__(q, 0, "")
        self.tables = tables
        self._shapes: dict[tuple[tuple[str, pl.DataType], ...], str] = {}
        self._numbers: dict[Relation, int] = {}
        self._owner = q.new_name("owner")

    def relation(self, keys: Sequence[pl.Series], values: Sequence[pl.Series]) -> Relation:
        frame = pl.DataFrame(
            column.cast(DTYPES[type_of_dtype(column.dtype)]).alias(self._column_name(f"{role}{i}"))
            for role, columns in (("key", keys), ("value", values))
            for i, column in enumerate(columns)
        )
        name = self._shapes.setdefault(tuple(frame.schema.items()), f"featwright_{uuid.uuid4().hex}")
        relation = Relation(name, frame, apart=True)
        number = self._numbers[relation] = len(self._numbers)
        first = pl.first().eq_missing(_STAND_INS[type_of_dtype(keys[0].dtype)])
        rows = frame.with_columns((2 * number + first.cast(pl.Int32)).alias(self._owner))
        self.tables[name] = pl.concat([self.tables[name], rows]) if name in self.tables else rows
        return relation

    def join(self, keys: Sequence[Term], relation: Relation) -> Join:
        q, alias = self.q, f"t{len(self._joins) + 1}"
        # The owner depends on the key, or Spark would filter the table by it first, and broadcast each part by itself.
        first = _STAND_INS[keys[0].type]
        owner = q("{0} + CAST({1} <=> {2} AS INT)", "integer", 2 * self._numbers[relation], keys[0], first)
        tests = [
            q("{0} <=> {1}", "boolean", key, Term(f"{alias}.{q.dialect.quoted(name)}", key.type))
            for key, name in zip(keys, relation.frame.columns, strict=False)
        ]
        tests.append(q("{0} = {1}", "boolean", owner, Term(f"{alias}.{q.dialect.quoted(self._owner)}", "integer")))
        return Join(relation, alias, q.term(" AND ".join(test.sql for test in tests), "boolean", tests))
