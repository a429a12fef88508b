"""Lookup tables in SQL: a short one is a CASE, and a longer one is joined."""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import polars as pl

from featwright.expr import Expr, Lookup, LookupTable
from featwright.expr.sql import text
from featwright.expr.sql.hashing import bits
from featwright.expr.sql.logic import as_key, first_present
from featwright.expr.sql.writer import Magnitude, Term, Writer
from featwright.expr.types import DTYPES, type_of_dtype

_MOST_CASES = 16
_SHALLOW = 5  # layers of a key's lineage, that Spark's planner can write out in good time
STAND_INS = {"number": 0.0, "integer": 0, "text": "", "boolean": False}


@dataclass(eq=False)
class Relation:
    name: str
    frame: pl.DataFrame
    apart: bool  # whether it is a table of its own, and not part of the query
    rows: str = ""  # as VALUES


@dataclass(eq=False)
class LookupJoin:
    relation: Relation
    alias: str
    condition: Term


def values_of(q: Writer, frame: pl.DataFrame) -> str:
    """The first row settles the columns' types, so the others can be brief."""
    types = [type_of_dtype(dtype) for dtype in frame.dtypes]
    first = [q.constant(value, type_).sql for value, type_ in zip(frame.row(0), types, strict=True)]
    literal = q.dialect.literal
    rest = ([literal(value).removesuffix("::float8") for value in row] for row in frame.slice(1).iter_rows())
    return "VALUES\n    " + ",\n    ".join(f"({', '.join(row)})" for row in (first, *rest))


def merged(nodes: Iterable[Lookup]) -> dict[Lookup, tuple[LookupTable, int]]:
    """Each node's table and column, after merging the tables that have the same keys so that they share a join."""
    groups: dict[tuple[Expr, ...], list[list[LookupTable]]] = {}
    nodes = list(nodes)
    for args, table in dict.fromkeys((node.args, node.table) for node in nodes):
        alike = (
            tables for tables in groups.setdefault(args, []) if all(map(pl.Series.equals, tables[0].keys, table.keys))
        )
        if tables := next(alike, None):
            tables.append(table)
        else:
            groups[args].append([table])
    places: dict[tuple[tuple[Expr, ...], LookupTable], tuple[LookupTable, int]] = {}
    for args, tables in ((args, tables) for args, group in groups.items() for tables in group):
        columns = [*tables[0].keys, *(column for table in tables for column in table.values)]
        whole = LookupTable(pl.DataFrame({str(i): column for i, column in enumerate(columns)}), len(args))
        starts = itertools.accumulate((len(table.values) for table in tables), initial=0)
        places |= {(args, table): (whole, start) for table, start in zip(tables, starts, strict=False)}
    return {x: (places[x.args, x.table][0], places[x.args, x.table][1] + x.column) for x in nodes}


def _without_deep_floats(q: Writer, key: Term, column: pl.Series) -> tuple[Term, pl.Series]:
    """Spark turns any join on floats into the = that `Lookups.join` avoids. Their bits serve as well."""
    if key.type != "number" or all(used.layer <= _SHALLOW for used in key.uses):
        return key, column
    return bits(q, key), pl.Series((column.to_numpy() + 0.0).view("int64")).set(column.is_null(), None)


@dataclass
class Lookups:
    q: Writer
    tables_over: int | None
    prefix: str
    _relations: dict[str, Relation] = field(default_factory=dict)
    _joins: dict[tuple[LookupTable, tuple[str, ...]], LookupJoin] = field(default_factory=dict)
    _names: dict[str, str] = field(default_factory=dict)

    def term(self, table: LookupTable, position: int, keys: Sequence[Term]) -> Term:
        q, values = self.q, table.values[position]
        type_ = type_of_dtype(values.dtype)
        if not values.count():
            return q.constant(None, type_)
        pairs = [as_key(q, key, column) for key, column in zip(keys, table.keys, strict=True)]
        if len(table) > _MOST_CASES and q.dialect.name == "spark":
            pairs = [_without_deep_floats(q, q.named(key), column) for key, column in pairs]
        keys, columns = [q.named(key) for key, _ in pairs], [column for _, column in pairs]
        if len(table) <= _MOST_CASES:
            return self._cases(keys, columns, values)
        which = table, tuple(key.sql for key in keys)
        if which not in self._joins:
            self._joins[which] = self.join(keys, self.relation(columns, table.values))
        join = self._joins[which]
        sql = f"{join.alias}.{q.dialect.quoted(join.relation.frame.columns[len(keys) + position])}"
        sizes = values.cast(pl.Float64).abs() if values.dtype.is_numeric() else pl.Series([1.0])
        size = Magnitude.of([sizes.filter(sizes > 0).min(), sizes.max()])
        return q.named(q.term(sql, type_, [join.condition], size), join)

    def map_spellings(self, table: LookupTable, x: Term) -> Term:
        """Map text to training's spelling, by a table whose keys are trimmed and in lower case."""
        folded = text.lower(self.q, text.trim(self.q, x), sigmas=table.keys[0].str.contains("[σς]").any())
        return first_present(self.q, self.term(table, 0, [folded]), x)

    def _cases(self, keys: Sequence[Term], columns: Sequence[pl.Series], values: pl.Series) -> Term:
        q = self.q
        rows = [(row, q.constant(value)) for *row, value in zip(*columns, values, strict=True) if value is not None]
        if len(keys) == 1 and not columns[0].has_nulls():
            return q.case([(q.constant(key), value) for (key,), value in rows], of=keys[0])

        def test(row: Sequence[object]) -> Term:
            parts = [f"{{{i}}} IS NULL" if v is None else f"{{{i}}} = {{{i + len(row)}}}" for i, v in enumerate(row)]
            return q(" AND ".join(parts), "boolean", *keys, *row)

        return q.case((test(row), value) for row, value in rows)

    def _column_name(self, hint: str) -> str:
        if hint not in self._names:
            self._names[hint] = self.q.new_name(hint)
        return self._names[hint]

    def frame_of(self, keys: Sequence[pl.Series], values: Sequence[pl.Series]) -> pl.DataFrame:
        return pl.DataFrame(
            column.cast(DTYPES[type_of_dtype(column.dtype)]).alias(self._column_name(f"{role}{i}"))
            for role, columns in (("key", keys), ("value", values))
            for i, column in enumerate(columns)
        )

    def relation(self, keys: Sequence[pl.Series], values: Sequence[pl.Series]) -> Relation:
        frame = self.frame_of(keys, values)
        digest = hashlib.sha256(f"{frame.schema}{frame.write_csv()}".encode()).hexdigest()[:16]
        if digest not in self._relations:
            if self.tables_over is not None and len(frame) > self.tables_over:
                self._relations[digest] = Relation(f"{self.prefix}_{digest}", frame, apart=True)
            else:
                name = f"lookup_{len(self._relations) + 1}"
                self._relations[digest] = Relation(name, frame, apart=False, rows=values_of(self.q, frame))
        return self._relations[digest]

    def join(self, keys: Sequence[Term], relation: Relation) -> LookupJoin:
        q, alias, tests = self.q, f"t{len(self._joins) + 1}", []
        for key, column in zip(keys, relation.frame.get_columns(), strict=False):
            known = Term(f"{alias}.{q.dialect.quoted(column.name)}", key.type)
            # For =, Spark's planner writes the key out from the table's columns on, which can take exponential time.
            plain = not column.has_nulls() and q.dialect.name != "spark"
            forms = {
                # It would compare every pair of rows for IS NOT DISTINCT FROM.
                "postgres": "coalesce({0}, {2}) = coalesce({1}, {2}) AND ({0} IS NULL) = ({1} IS NULL)",
                "": "({0} IS NOT DISTINCT FROM {1})",
            }
            tests.append(q("{0} = {1}" if plain else forms, "boolean", key, known, STAND_INS.get(key.type)))
        return LookupJoin(relation, alias, q.term(" AND ".join(test.sql for test in tests), "boolean", tests))
