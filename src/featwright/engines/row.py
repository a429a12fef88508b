"""The row engine: a plan compiled to one Python function, from a dict to a dict.

The source holds only this module's text and the operators' templates. Every name and value of the
user's is bound as a constant, so none of it is ever read as code. Neither compiling nor calling it needs Polars'
threads, so it works in a forked process.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

from featwright.errors import ParameterError, no_such_columns
from featwright.expr import Call, Const, Expr, Input, Lookup
from featwright.expr.inputs import normalize_value, notify_unreadable, passes_untouched, read_value
from featwright.parsing.text import SPACES
from featwright.plan import Plan

RowFunction = Callable[[Mapping[str, Any]], dict[str, Any]]

# When a value needs the slow path. x - x is NaN, and so true, for NaN and the infinities alone.
_IRREGULAR = {
    "number": "type({0}) is not float or {0} - {0}",
    "integer": "type({0}) is not int or not -9223372036854775808 <= {0} <= 9223372036854775807",
    "text": "type({0}) is not str",
    "boolean": "type({0}) is not bool",
}
_FLOAT_INTERVAL = re.compile(r"^([(\[]-?\d+)\.0(, -?\d+)\.0([)\]])$")


def compile_row(plan: Plan) -> RowFunction:
    return _Compiler(plan).function()


def _read(raw: Any, node: Input, unreadable: dict[str, int]) -> Any:
    value, lost = read_value(raw, node.type, node.format)
    if lost:
        unreadable[node.name] = 1
    return value


def _whole_ends(text: str) -> str:
    """In a column with a null, pandas hands out the interval (0, 5] as (0.0, 5.0]."""
    return _FLOAT_INTERVAL.sub(r"\1\2\3", text)


class _Compiler:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.constants: dict[str, Any] = {}
        self.variable: dict[Expr, str] = {}
        self.lines: list[str] = []

    def bind(self, value: Any) -> str:
        name = f"c{len(self.constants)}"
        self.constants[name] = value
        return name

    def function(self) -> RowFunction:
        fetch = [f"    raw{i} = row[{self.bind(node.name)}]" for i, node in enumerate(self.plan.leaves)]
        self.lines = ["try:", *(fetch or ["    pass"]), "except (LookupError, TypeError):"]
        self.lines += [f"    return transform_row({self.bind(self.relabelled)}(row))", "unreadable = {}"]
        raw = {node: f"raw{i}" for i, node in enumerate(self.plan.leaves)}
        for given, name in raw.items():
            self.input(given, name)
        self.lines.append(f"if unreadable: {self.bind(notify_unreadable)}(unreadable)")
        for node in self.plan.nodes:
            if node not in self.variable:
                self.compute(node)
        items = []
        for column in self.plan.outputs:
            value = self.variable[column]
            if isinstance(column, Input) and column.type == "date":
                value = f"{raw[column]} if {self.bind(passes_untouched)}({raw[column]}, 'date') else {value}"
            items.append(f"{self.bind(column.name)}: {value}")
        self.lines.append(f"return {{{', '.join(items)}}}")
        exec("def transform_row(row):\n    " + "\n    ".join(self.lines), self.constants)
        function: RowFunction = self.constants["transform_row"]
        return function

    def relabelled(self, row: Any) -> dict[str, Any]:
        """A row in which a name was not found. Its keys may be pandas' labels, such as 0 for the column "0"."""
        if not hasattr(row, "keys"):
            kind = type(row).__name__
            raise ParameterError(f"A row must be a dict of column names and values, not a {kind}.") from None
        named = {str(key): row[key] for key in row.keys()}  # noqa: SIM118 (a pandas Series iterates over values)
        if absent := [node.name for node in self.plan.leaves if node.name not in named]:
            raise no_such_columns(absent, named, "The row") from None
        return named

    def input(self, node: Input, raw: str) -> None:
        v = self.variable[node] = f"v{len(self.variable)}"
        read = f"{self.bind(_read)}({raw}, {self.bind(node)}, unreadable)"
        if node.type in _IRREGULAR:
            read = f"{read} if {raw} is not None and ({_IRREGULAR[node.type].format(raw)}) else {raw}"
        self.lines.append(f"{v} = {read}")
        if node.type == "text" and node.format.rewrites_text:
            needed = v if node.format.date_order else f"{v} and not {v}.isascii()"
            self.lines.append(f"if {needed}: {v} = {self.bind(normalize_value)}({v}, {self.bind(node.format)})")
        if aliases := self.plan.aliases.get(node.name):
            self.lines.append(f"{v} = {self.bind(aliases.get)}({v}, {v})")
        if usual := self.plan.folded_levels.get(node.name):
            known, get = self.bind(frozenset([None, *usual.values()])), self.bind(usual.get)
            folded = f"{v}.strip({self.bind(SPACES)}).lower()"
            folded = f"{folded} if type({raw}) is str else {self.bind(_whole_ends)}({folded})"
            self.lines.append(f"if {v} not in {known}: {v} = {get}({folded}, {v})")

    def compute(self, node: Expr) -> None:
        args = [self.variable[arg] for arg in node.args]
        v = f"v{len(self.variable)}"
        if isinstance(node, Const):
            v = self.bind(node.value)
        elif isinstance(node, Call):
            self.lines += self.call(node, v, args)
        elif isinstance(node, Lookup):
            # A key that is not there takes the last position, where a null has been put.
            values = self.bind([*node.table.values[node.column].to_list(), None])
            self.lines.append(f"{v} = {values}[{self.bind(node.table.positions.get)}(({', '.join(args)}), -1)]")
        else:
            v = args[0]
        self.variable[node] = v

    def call(self, node: Call, v: str, args: list[str]) -> list[str]:
        operator = node.operator
        given = [*args, *map(self.bind, node.prepared)]
        if operator.name == "number" and node.args[0].type != "text":
            code = f"{args[0]} + 0.0"
        elif isinstance(operator.python, str):
            code = operator.python.format(*given)
        else:
            code = f"{self.bind(operator.python)}({', '.join(given)})"
        nullable = [
            name for name, arg in zip(args, node.args, strict=True) if not isinstance(arg, Const) or arg.value is None
        ]
        if nullable and not operator.handles_nulls:
            code = f"None if {' or '.join(f'{name} is None' for name in nullable)} else ({code})"
        if not operator.partial:
            return [f"{v} = {code}"]
        return [
            f"try: {v} = {code}",
            f"except (ArithmeticError, ValueError): {v} = None",
            f"if {v} and {v} - {v}: {v} = None",
        ]
