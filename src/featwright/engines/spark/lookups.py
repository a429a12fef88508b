"""Lookups that share their broadcast tables.

Spark runs a job for each table that it broadcasts, and one only for a table that is joined many times in the same way.
So all lookups with the same types of keys and values are stacked in one table, with a column for each row's lookup.
"""

from __future__ import annotations

import uuid
from collections.abc import Sequence

import polars as pl

from featwright.engines.sql.lookups import STAND_INS, LookupJoin, Lookups, Relation
from featwright.expr import LookupTable
from featwright.expr.sql import text
from featwright.expr.sql.writer import Term, Writer
from featwright.expr.types import type_of_dtype

# The value itself. Spark generates no code for array_sort, so a projection that holds this is compiled by itself,
# in small methods.
WITHOUT_WHOLE_STAGE_CODEGEN = "array_sort(array({0}))[0]"
_HASHED_FROM = 1_000  # Spark searches a smaller map entry by entry, as older versions do any map
_LARGEST_MAP = 50_000  # it is part of every task
_NEXT, _MAPS_TO = "\u241e", "\u241f"  # separators that need no escape, and that text seldom holds


class SharedLookups(Lookups):
    def __init__(self, q: Writer, tables: dict[str, pl.DataFrame], version: tuple[int, ...]) -> None:
        """The tables to broadcast are added to `tables`, under their names in the query."""
        super().__init__(q, 0, "")
        self.tables, self.hashes_maps = tables, version >= (4, 3)
        self._shapes: dict[tuple[tuple[str, pl.DataType], ...], str] = {}
        self._numbers: dict[Relation, int] = {}
        self._owner = q.new_name("owner")

    def map_spellings(self, table: LookupTable, x: Term) -> Term:
        """Nearly all text is spelt as in training, and then needs neither normalising nor a join."""
        q, (folds,), (levels,) = self.q, table.keys, table.values
        small = len(table) < _HASHED_FROM
        if (
            not (small or (self.hashes_maps and len(table) <= _LARGEST_MAP))
            or levels.str.contains(f"[{_NEXT}{_MAPS_TO}]").any()
        ):
            return super().map_spellings(table, x)
        pairs = dict(zip(folds, levels, strict=True)) | ({} if small else {level: level for level in levels})
        entries = _NEXT.join(f"{key}{_MAPS_TO}{level}" for key, level in pairs.items())
        find = f"try_element_at(str_to_map({{1}}, '{_NEXT}', '{_MAPS_TO}'), {{0}})"  # one literal is quick to parse
        folded = q(find, "text", text.lower(q, text.trim(q, x)), entries)
        # This keeps the generated method for the features short enough for the JVM to compile.
        folded = q(WITHOUT_WHOLE_STAGE_CODEGEN, "text", folded)
        if small:
            return q("CASE WHEN {0} NOT IN ({1}) THEN coalesce({2}, {0}) ELSE {0} END", "text", x, [*levels], folded)
        return q("coalesce({0}, {1}, {2})", "text", q(find, "text", x, entries), folded, x)

    def relation(self, keys: Sequence[pl.Series], values: Sequence[pl.Series]) -> Relation:
        frame = self.frame_of(keys, values)
        name = self._shapes.setdefault(tuple(frame.schema.items()), f"featwright_{uuid.uuid4().hex}")
        relation = Relation(name, frame, apart=True)
        number = self._numbers[relation] = len(self._numbers)
        first = pl.first().eq_missing(STAND_INS[type_of_dtype(keys[0].dtype)])
        rows = frame.with_columns((2 * number + first.cast(pl.Int32)).alias(self._owner))
        self.tables[name] = pl.concat([self.tables[name], rows]) if name in self.tables else rows
        return relation

    def join(self, keys: Sequence[Term], relation: Relation) -> LookupJoin:
        q, alias = self.q, f"t{len(self._joins) + 1}"
        # The owner depends on the key, or Spark would filter the table by it first, and broadcast each part by itself.
        first = STAND_INS[keys[0].type]
        owner = q("{0} + CAST({1} <=> {2} AS INT)", "integer", 2 * self._numbers[relation], keys[0], first)
        # With a plain =, the optimiser would write each key's whole lineage out, which can take exponential time.
        tests = [
            q("{0} <=> {1}", "boolean", x, Term(f"{alias}.{q.dialect.quoted(name)}", x.type))
            for x, name in [*zip(keys, relation.frame.columns, strict=False), (owner, self._owner)]
        ]
        return LookupJoin(relation, alias, q.term(" AND ".join(test.sql for test in tests), "boolean", tests))
