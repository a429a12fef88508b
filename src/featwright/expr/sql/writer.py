"""SQL terms, and the writer that combines them. A term that is needed twice becomes a named column.

The writer is called `q`, for the query, wherever it is passed.
"""

from __future__ import annotations

import collections
import functools
import math
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from featwright.expr.sql.dialects import Dialect
from featwright.expr.types import Type, typed

LARGEST, SMALLEST = sys.float_info.max, math.ulp(0.0)
LOOSE, SUM, PRODUCT, TIGHT = range(4)  # precedence levels, which decide where brackets are needed
_DEEPEST = 100  # databases parse by recursion
_LONGEST_HINT = 50  # in bytes

# A template whose {0}, {1}, ... are the arguments and then the options; such templates by dialect, with "" for
# the rest; or a function of the writer, the arguments and the options.
Template = str | Mapping[str, str]
SqlForm = Template | Callable[..., "Term"]


class Magnitude(NamedTuple):
    """Bounds on the absolute value of a non-zero number. Overflow checks are left out where they rule one out."""

    least: float = SMALLEST
    most: float = LARGEST

    @classmethod
    def of(cls, values: Iterable[Any]) -> Magnitude:
        sizes = [abs(value) for value in values if isinstance(value, int | float) and value]
        return cls(min(sizes, default=LARGEST), max(sizes, default=0.0))

    @classmethod
    def among(cls, *sizes: Magnitude) -> Magnitude:
        return cls(min(size.least for size in sizes), max(size.most for size in sizes))


ANY_SIZE, INTEGER_SIZE, COUNT_SIZE = Magnitude(), Magnitude(1, 2.0**63), Magnitude(1, 2.0**31)


@dataclass(frozen=True, eq=False)
class Term:
    """A SQL expression, with its type and the named columns that it uses."""

    sql: str
    type: Type  # as the database holds it: an integer column that may have fractions is a number here
    uses: frozenset[Named] = frozenset()
    size: Magnitude = ANY_SIZE
    binding: int = TIGHT
    depth: int = 0  # 0 for what is as simple as a name or a fixed value
    value: Any = None  # of a fixed value
    # Infinities and NaN survive + - * and /, so a run of those is checked once, at its end.
    unchecked: bool = False
    addends: tuple[tuple[str, Term], ...] = ()  # of an unchecked sum, where overflow must be checked beforehand
    long: Term | None = None  # the same number as a 64-bit integer, as a float would round a long id

    def within(self, binding: int) -> str:
        return self.sql if self.binding >= binding else f"({self.sql})"


@dataclass(eq=False)
class Named:
    """A column of one layer of the query, computed from those before. The table's own are in layer 0."""

    name: str
    position: int  # among all columns, in the order of creation
    term: Term | None = None
    join: Any = None  # the lookup that the term reads
    layer: int = 0


_SLOT = re.compile(r"\{(\d+)\}")
_OPENS = re.compile(r"(?:^|\(|, |WHEN |THEN |ELSE |FROM )$")
_CLOSES = re.compile(r"$|[),]| (?:AS|END|THEN|ELSE|WHEN)\b")
_ENCLOSED = re.compile(r"\([^()]*\)|CASE (?:(?!CASE ).)*? END")


@functools.lru_cache(maxsize=1024)
def _parsed(template: str) -> tuple[list[str], list[tuple[int, bool]], int]:
    """The fixed parts; each slot, with whether a term in it may need brackets; and the template's precedence."""
    slots = [
        (int(m[1]), not (_OPENS.search(template[: m.start()][-5:]) and _CLOSES.match(template, m.end())))
        for m in _SLOT.finditer(template)
    ]
    outline = template
    while (shorter := _ENCLOSED.sub("_", outline)) != outline:
        outline = shorter
    return _SLOT.split(template)[::2], slots, LOOSE if " " in outline or outline[0] in "-+" else TIGHT


@dataclass(eq=False)
class Writer:
    dialect: Dialect
    hint: str = "value"  # what new columns are named after
    reading_layers: int | None = None  # how many layers the reading of the inputs took, once that is over
    _taken: set[str] = field(default_factory=set)
    _numbered: collections.Counter[str] = field(default_factory=collections.Counter)
    _named: dict[tuple[str, Any], Term] = field(default_factory=dict)

    def new_name(self, hint: str) -> str:
        """A name that differs from all others, in any dialect."""
        plain = "".join(c if c.isprintable() and c != "$" else "_" for c in hint)
        name = stem = plain.encode()[:_LONGEST_HINT].decode(errors="ignore") or "value"
        while not self.is_free(name):
            self._numbered[stem] += 1
            name = f"{stem}_{self._numbered[stem]}"
        self.reserve(name)
        return name

    def is_free(self, name: str) -> bool:
        return name.lower() not in self._taken

    def reserve(self, name: str) -> None:
        self._taken |= {name.lower(), self.dialect.identity(name).lower()}

    def column(self, name: str, type: Type) -> Term:
        """A column of the input table."""
        if (name, Named) not in self._named:
            self._named[name, Named] = Term(self.dialect.quoted(name), type, frozenset({Named(name, len(self._named))}))
        return replace(self._named[name, Named], type=type)

    def constant(self, value: Any, type: Type | None = None) -> Term:
        if value is None:
            return Term(self.dialect.choose(f"CAST(NULL AS <{type}>)"), type or "other", size=Magnitude.of(()))
        sql = self.dialect.literal(value)
        binding = LOOSE if sql[0] == "-" else TIGHT
        return Term(sql, typed(value)[1], size=Magnitude.of([value]), binding=binding, value=value)

    def cast(self, x: Term, type: Type) -> Term:
        """Cast a term. The cast of a column is cheap, so it is repeated and never named."""
        cast = self(f"CAST({{0}} AS <{type}>)", type, x, size=x.size)
        return cast if x.depth else replace(cast, depth=0)

    def named(self, term: Term, join: Any = None) -> Term:
        """Turn a term into a named column, so that it is written and computed once."""
        if not term.depth:
            return term
        if (term.sql, join) not in self._named:
            layer = 1 + max([self.reading_layers or 0, *(column.layer for column in term.uses)])
            column = Named(self.new_name(self.hint), len(self._named), term, join, max(layer, 2) if join else layer)
            self._named[term.sql, join] = Term(self.dialect.quoted(column.name), term.type, frozenset({column}))
        name = self._named[term.sql, join]
        return replace(term, sql=name.sql, uses=name.uses, binding=TIGHT, depth=0, addends=())

    def __call__(self, forms: Template, type: Type, *given: Any, size: Magnitude | None = None) -> Term:
        """A template, filled with terms and plain values. A list fills one slot with all its items."""
        fixed, slots, binding = _parsed(self.dialect.choose(forms))
        times = collections.Counter(position for position, _ in slots)
        lists = [arg if isinstance(arg, list) else [arg] for arg in given]
        args = {position: [self._argument(x, count) for x in lists[position]] for position, count in times.items()}
        filled = [", ".join(x.within(TIGHT if bracket else LOOSE) for x in args[i]) for i, bracket in slots]
        sql = "".join(part + slot for part, slot in zip(fixed, [*filled, ""], strict=True))
        size = size or (COUNT_SIZE if type == "integer" else ANY_SIZE)
        return self.term(sql, type, [x for items in args.values() for x in items], size, binding)

    def term(
        self, sql: str, type: Type, parts: Iterable[Term], size: Magnitude = ANY_SIZE, binding: int = TIGHT
    ) -> Term:
        parts = list(parts)
        uses = frozenset().union(*(part.uses for part in parts))
        return Term(sql, type, uses, size, binding, 1 + max((part.depth for part in parts), default=0))

    def case(
        self, branches: Iterable[tuple[Term, Term]], otherwise: Term | None = None, of: Term | None = None
    ) -> Term:
        """The result of the first condition that holds or, with `of`, of the first value that it equals."""
        branches = list(branches)
        results = [result for _, result in branches] + ([otherwise] if otherwise else [])
        if not branches:
            return results[0]
        start = f"CASE {of.within(TIGHT)}" if of else "CASE"
        clauses = "".join(f" WHEN {test.sql} THEN {result.sql}" for test, result in branches)
        end = f" ELSE {otherwise.sql} END" if otherwise else " END"
        parts = [*results, *(test for test, _ in branches), *([of] if of else [])]
        size = Magnitude.among(*(result.size for result in results))
        return self.term(start + clauses + end, common_type(results), parts, size)

    def _argument(self, x: Any, times: int) -> Term:
        if not isinstance(x, Term):
            return self.constant(x) if x is not None else Term("NULL", "other")
        return self.named(x) if times > 1 or x.depth > _DEEPEST else x

    def shallow(self, x: Term) -> Term:
        return self._argument(x, 1)


def common_type(terms: Iterable[Term]) -> Type:
    types = [term.type for term in terms]
    return "number" if "number" in types else types[0]
