"""Compiling expressions to one SELECT, in which each node is computed once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from featwright.engines.sql.ctes import layout
from featwright.engines.sql.lookups import Lookups, merged
from featwright.errors import ExportError
from featwright.expr import Call, Column, Const, Expr, Feature, Input, Lookup, LookupTable, walk
from featwright.expr.nodes import arguments
from featwright.expr.series import scalar
from featwright.expr.sql import arithmetic, inputs
from featwright.expr.sql.dialects import dialect_named
from featwright.expr.sql.inputs import Stored
from featwright.expr.sql.writer import Term, Writer
from featwright.plan import Plan


class SourceColumn(NamedTuple):
    """The table's column for an input, and how it is stored, if that is known."""

    name: str
    stored: Stored | None = None


class SqlExpr(Expr):
    """A number that only SQL computes, such as a model's score. `write(writer, *terms)` returns its term."""

    __slots__ = ("role", "write")

    def __init__(self, write: Callable[..., Term], args: Sequence[Expr], role: str = "input") -> None:
        super().__init__("number", tuple(args))
        self.write, self.role = write, role


@dataclass(frozen=True)
class CompiledQuery:
    sql: str
    tables: Mapping[str, pl.DataFrame]  # the lookup tables that it expects, by name


def select(
    columns: Mapping[str, Expr],
    relation: str | Sequence[str],
    dialect: str,
    *,
    sources: Mapping[Input, SourceColumn] | None = None,
    plans: Sequence[Plan] = (),
    training: bool = False,
    keep: Sequence[str] = (),
    tables_over: int | None = None,
    table_prefix: str = "featwright",
    ordered: bool = False,
    lookups: Callable[[Writer], Lookups] | None = None,
) -> CompiledQuery:
    """Compile a SELECT of the `keep` columns, unchanged, and then of `columns`.

    Text inputs are mapped to the spellings that `plans` hold. `ordered` restores the order of rows after joins.
    """
    q = Writer(dialect_named(dialect))
    nodes = walk(columns.values(), training)
    sources = {x: (sources or {}).get(x, SourceColumn(x.name)) for x in nodes if isinstance(x, Input)}
    for name in (*keep, *(source.name for source in sources.values())):
        q.reserve(name)
    tables = lookups(q) if lookups else Lookups(q, tables_over, table_prefix)
    plan_of = {x: plan for plan in plans for x in plan.leaves}
    compiler = _SqlCompiler(q, tables, sources, plan_of, training)
    compiler.compile(nodes, columns)
    outputs = [(name, q.column(name, "other")) for name in keep]
    outputs += [(name, compiler.output(node)) for name, node in columns.items()]
    sql, used = layout(q, outputs, relation, ordered)
    return CompiledQuery(sql, {table.name: table.frame for table in used if table.apart})


def _role(node: Expr) -> str:
    if isinstance(node, Call | SqlExpr):
        return node.operator.name if isinstance(node, Call) else node.role
    return "raw" if isinstance(node, Input) else "lookup"


@dataclass
class _SqlCompiler:
    q: Writer
    lookups: Lookups
    sources: Mapping[Input, SourceColumn]
    plan_of: Mapping[Input, Plan]
    training: bool
    terms: dict[Expr, Term] = field(default_factory=dict)
    places: dict[Lookup, tuple[LookupTable, int]] = field(default_factory=dict)
    constants: set[Expr] = field(default_factory=set)

    def compile(self, nodes: Sequence[Expr], roots: Mapping[str, Expr]) -> None:
        """The inputs come first, so that the query reads the table in one part and makes features in the next."""
        q, needed = self.q, Counter(arg for node in nodes for arg in arguments(node, self.training))
        uses = needed + Counter(roots.values())
        self.places = merged(node for node in nodes if isinstance(node, Lookup))
        owner = {node: name for name, node in roots.items()}  # the nearest name above each node
        for node in reversed(nodes):
            if isinstance(node, Column):
                owner[node] = node.name
            for arg in arguments(node, self.training):
                owner[arg] = owner[node]
        for node in sorted(nodes, key=lambda node: not isinstance(node, Input)):
            if q.reading_layers is None and not isinstance(node, Input):
                q.reading_layers = max((x.layer for term in self.terms.values() for x in term.uses), default=0)
            q.hint = f"{owner[node]}_{_role(node)}"
            try:
                term = self.term(node)
            except ExportError as error:
                raise ExportError(f"{owner[node]!r} can't be exported to {q.dialect.title}. {error}") from None
            if isinstance(node, Column) and needed[node]:
                term = arithmetic.finite(q, term)
                made_by = node.step.lower() if isinstance(node, Feature) else "read"
                q.hint = node.name if q.is_free(node.name) else f"{node.name}_{made_by}"
            if uses[node] > 1 or (isinstance(node, Column) and needed[node]):
                term = q.named(arithmetic.finite(q, term))
            self.terms[node] = term

    def output(self, node: Expr) -> Term:
        self.q.hint = f"{node.name}_unchecked" if isinstance(node, Column) else "unchecked"
        term = arithmetic.finite(self.q, self.terms[node])
        while isinstance(node, Feature):
            (node,) = arguments(node, self.training)
        return inputs.untouched(self.q, *self.sources[node], node.type, term) if isinstance(node, Input) else term

    def term(self, node: Expr) -> Term:
        q, args = self.q, arguments(node, self.training)
        if isinstance(node, Const):
            return self.constant(node, node.value)
        if isinstance(node, Input):
            return self.input(node)
        if isinstance(node, Lookup):
            return self.lookups.term(*self.places[node], [arithmetic.finite(q, self.terms[arg]) for arg in args])
        if isinstance(node, SqlExpr):
            return node.write(q, *(arithmetic.finite(q, self.terms[arg]) for arg in args))
        if isinstance(node, Call):
            return self.call(node)
        return self.constant(node, self.terms[args[0]].value) if args[0] in self.constants else self.terms[args[0]]

    def input(self, node: Input) -> Term:
        q = self.q
        term = inputs.read(q, *self.sources[node], node.type, node.format)
        if (plan := self.plan_of.get(node)) is None:
            return term
        if node.type == "text":
            term = inputs.normalized(q, term, node.format)
        if aliases := plan.aliases.get(node.name):
            term = inputs.map_spellings(q, term, aliases)
        if (table := plan.spellings.get(node.name)) is not None:
            term = self.lookups.map_spellings(table, q.named(term))
        return term

    def constant(self, node: Expr, value: object) -> Term:
        self.constants.add(node)
        return self.q.constant(value, node.type)

    def call(self, node: Call) -> Term:
        """Constants are folded here, as PostgreSQL would fold them before it looks at any guard around them."""
        q, operator, terms = self.q, node.operator, [self.terms[arg] for arg in node.args]
        known = [self.terms[arg] for arg in node.args if arg in self.constants]
        if not operator.handles_nulls and any(term.value is None for term in known):
            return self.constant(node, None)
        if len(known) == len(terms):
            columns = [scalar(term.value, arg.type) for term, arg in zip(terms, node.args, strict=True)]
            return self.constant(node, Const(operator.polars(*columns, *node.prepared).item()).value)
        if operator.sql not in arithmetic.CONTINUING:
            terms = [arithmetic.finite(q, term) for term in terms]
        if callable(operator.sql):
            return operator.sql(q, *terms, *node.prepared)
        return q(operator.sql, node.type, *terms, *node.prepared)
