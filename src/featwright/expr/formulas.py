"""Parsing users' formulas into expressions. Nothing in a formula is ever executed."""

from __future__ import annotations

import ast
import functools
import itertools
import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from featwright.errors import FeatwrightError, ParameterError
from featwright.expr.nodes import Call, Const, Expr, Lookup, call, coalesce, walk, where
from featwright.expr.operators import OPERATORS

_BINARY = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "div",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.FloorDiv: "floor",
}
_COMPARISONS = {ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
_HINTS = {ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "**", ast.Invert: "not"}
_SECONDS_A_DAY = 86_400
_FORMULAS_TO_REMEMBER = 4_096  # training fits the same steps again on each fold
MOST_CHARACTERS, MOST_LEVELS, MOST_TERMS = 200_000, 150, 2_000
_USUAL_TEXT, _LONGEST_TEXT = 10, 1_000_000  # the most that a formula may make of ten characters
# Quoted text comes first, so that a backtick inside it stays text. Python would fold the
# spelling of a name that is not ASCII (µ becomes another letter), so those get placeholders too.
_TEXT_OR_NAME = re.compile(
    r"""r?('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")|`((?:``|[^`])*)`|(?<!\w)(?=\w*?[^\W\x00-\x7f])(\w+)|(['"`])"""
)


def parse(formula: str, column: Callable[[str], Expr]) -> Expr:
    """Parse a formula. `column` returns the expression for each column name in it."""
    try:
        if len(formula) > MOST_CHARACTERS:
            raise ParameterError(f"It is longer than the limit of {MOST_CHARACTERS:,} characters.")
        parsed = _expression(formula, column)
        if re.search(r"\+|concat|replace", formula):
            check_growth([parsed])
        return parsed
    except FeatwrightError as error:
        raise type(error)(f"In the formula {formula[:200]!r}: {error}") from None


def _expression(formula: str, column: Callable[[str], Expr]) -> Expr:
    try:
        tree, column_names = _syntax_tree(formula)
        return _Parser(column, column_names).expression(tree)
    except (RecursionError, MemoryError):
        raise ParameterError(
            f"It is nested too deeply: the limits are {MOST_LEVELS} levels, and {MOST_TERMS:,} terms in a row."
        ) from None


def check_growth(roots: Iterable[Expr]) -> None:
    """Refuse expressions whose repeated concatenation or replacement could make text that fills the memory."""
    longest: dict[Expr, float] = {}
    for node in walk(roots):
        sizes, name = [longest[arg] for arg in node.args], node.operator.name if isinstance(node, Call) else None
        if node.type != "text":
            size: float = _USUAL_TEXT
        elif isinstance(node, Const):
            size = len(node.value or "")
        elif isinstance(node, Lookup):
            size = node.table.values[node.column].cast(str).str.len_chars().max() or 0  # type: ignore[assignment]
        elif isinstance(node, Call) and name == "replace":
            old, new = node.options
            size = sizes[0] * max(len(new) / (len(old) if re.fullmatch(r"[\w ]+", old) else 1), 1)
        else:
            size = sum(sizes) if name == "concat" else max(sizes, default=_USUAL_TEXT)
        if size > _LONGEST_TEXT and name in ("concat", "replace"):
            raise ParameterError(f"It could make text over {_LONGEST_TEXT // _USUAL_TEXT:,} times as long as it was.")
        longest[node] = size


def _check_nesting(root: ast.AST) -> None:
    """Raise RecursionError for a formula that is too deep. A chain such as a + b + c counts as one level."""
    stack = [(root, 0, 1)]
    while stack:
        node, level, terms = stack.pop()
        if level > MOST_LEVELS or terms >= MOST_TERMS:
            raise RecursionError
        for child in ast.iter_child_nodes(node):
            in_chain = isinstance(node, ast.BinOp) and isinstance(child, ast.BinOp) and child is node.left
            stack.append((child, level, terms + 1) if in_chain else (child, level + 1, 1))


@functools.lru_cache(_FORMULAS_TO_REMEMBER)
def _syntax_tree(formula: str) -> tuple[ast.expr, Mapping[str, str]]:
    """Python's tree of the formula, and the column name that each placeholder in it stands for."""
    taken, column_names = set(re.findall(r"_[0-9]+\b", formula)), {}
    unused_names = (name for number in itertools.count() if (name := f"_{number}") not in taken)

    def to_placeholder(match: re.Match[str]) -> str:
        if match[4]:
            raise ParameterError(f"A {match[4]} is never closed.")
        if match[1]:
            # Backslashes are for patterns, so they stay, except before a quote.
            return repr(re.sub(r"""\\(['"])|(\\.)""", lambda m: m[1] or m[2], match[1][1:-1]))
        placeholder = next(unused_names)
        column_names[placeholder] = match[3] or match[2].replace("``", "`")
        return f" {placeholder} "

    source = _TEXT_OR_NAME.sub(to_placeholder, formula).replace("\n", " ").strip()
    try:
        if "#" in _TEXT_OR_NAME.sub("", formula):
            raise SyntaxError("# is not an operator")
        with warnings.catch_warnings(action="ignore"):  # about Python's own style, as in 1if
            tree = ast.parse(source, mode="eval").body
    except SyntaxError as error:
        raise ParameterError(f"{error.msg.rstrip('.')}. Put `backticks` round odd column names.") from None
    _check_nesting(tree)
    return tree, column_names


class _Parser:
    def __init__(self, column: Callable[[str], Expr], column_names: Mapping[str, str]) -> None:
        self.column, self.column_names = column, column_names
        self.compared: dict[ast.expr, Expr] = {}  # in a < b < c, b is used twice

    def expression(self, node: ast.expr) -> Expr:
        match node:
            case ast.Name(name):
                return self.column(self.column_names.get(name, name))
            case ast.Constant() | ast.UnaryOp(ast.USub(), ast.Constant(int() | float())):
                return Const(self.constant(node))
            case ast.UnaryOp(ast.USub(), operand):
                return -self.expression(operand)
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.expression(operand)
            case ast.UnaryOp(ast.Not(), operand):
                return ~self.expression(operand)
            case ast.BinOp(op=op) if type(op) in _BINARY:
                return self.chain_of_terms(node)
            case ast.BinOp(op=op) | ast.UnaryOp(op=op) if type(op) in _HINTS:
                raise ParameterError(f"Write {_HINTS[type(op)]!r} in {self.shown(node)}.")
            case ast.BoolOp(op, values):
                join = functools.partial(call, "and" if isinstance(op, ast.And) else "or")
                return functools.reduce(join, map(self.expression, values))
            case ast.Compare(left, ops, others):
                tests = map(self.comparison, [left, *others], ops, others)
                return functools.reduce(Expr.__and__, tests)
            case ast.IfExp(test, then, otherwise):
                return where(*map(self.expression, (test, then, otherwise)))
            case ast.Call(ast.Name(name), args, []):
                return self.function(self.column_names.get(name, name), args)
        raise ParameterError(f"{self.shown(node)} is not allowed. Put `backticks` round odd column names.")

    def chain_of_terms(self, node: ast.expr) -> Expr:
        later = []
        while isinstance(node, ast.BinOp) and type(node.op) in _BINARY:
            later.append((_BINARY[type(node.op)], node.right))
            node = node.left
        result = self.expression(node)
        for name, term in reversed(later):
            result = self.arithmetic(name, result, self.expression(term))
        return result

    def arithmetic(self, name: str, a: Expr, b: Expr) -> Expr:
        if name == "floor":
            return call("floor", a / b)
        if name == "sub" and a.type == b.type == "date":
            return (call("seconds", a) - call("seconds", b)) / _SECONDS_A_DAY
        return call("concat" if name == "add" and a.type == b.type == "text" else name, a, b)

    def comparison(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Expr:
        x = self.compared.get(left) or self.expression(left)
        with_none = isinstance(right, ast.Constant) and right.value is None
        if isinstance(op, ast.In | ast.NotIn):
            test = call("in", x, self.constant(right))
        elif with_none and isinstance(op, ast.Is | ast.IsNot | ast.Eq | ast.NotEq):
            test = x.is_missing()
        elif type(op) in _COMPARISONS:
            self.compared[right] = self.expression(right)
            return call(_COMPARISONS[type(op)], x, self.compared[right])
        else:
            raise ParameterError("'is' goes only with None.")
        return ~test if isinstance(op, ast.NotIn | ast.IsNot | ast.NotEq) else test

    def function(self, name: str, args: list[ast.expr]) -> Expr:
        if name == "coalesce" and len(args) > 1:
            return coalesce(*map(self.expression, args))
        operator = OPERATORS.get(name)
        if operator is None or operator.variadic:
            split = len(args) - len(operator.options) if operator else 0
        else:
            split = len(operator.takes)
        options = map(self.constant, args[split:]) if operator else ()
        return call(name, *map(self.expression, args[:split]), *options)

    def constant(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(None | bool() | int() | float() | str()):
                return node.value
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
                return -number
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return [self.constant(item) for item in items]
        raise ParameterError(f"{self.shown(node)} must be a fixed value.")

    def shown(self, node: ast.expr) -> str:
        return repr(re.sub(r"\b_\d+\b", lambda m: self.column_names.get(m[0], m[0]), ast.unparse(node)))
