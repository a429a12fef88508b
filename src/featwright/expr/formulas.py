"""Formulas as users type them, parsed into expressions. Nothing in them is ever executed."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Callable
from typing import Any

from featwright.errors import FeatwrightError, ParameterError
from featwright.expr.nodes import Const, Expr, call, coalesce, where
from featwright.expr.operators import OPERATORS

_BINARY = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div", ast.Mod: "mod", ast.Pow: "pow"}
_COMPARISONS = {ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
_HINTS = {ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "**", ast.Invert: "not"}
_SECONDS_A_DAY = 86_400
# Quoted text comes first, so that a backtick inside it stays text. Python would fold the
# spelling of a name that is not ASCII (µ becomes another letter), so those are set aside too.
_TEXT_OR_NAME = re.compile(
    r"""r?('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")|`((?:``|[^`])*)`|(?<!\w)(?=\w*?[^\W\x00-\x7f])(\w+)"""
)


def parse(formula: str, column: Callable[[str], Expr]) -> Expr:
    """`column` gives the expression for each name."""
    try:
        return _Parser(column).parse(formula)
    except FeatwrightError as error:
        raise type(error)(f"In the formula {formula[:200]!r}: {error}") from None


class _Parser:
    def __init__(self, column: Callable[[str], Expr]) -> None:
        self.column = column
        self.set_aside: dict[str, str] = {}

    def parse(self, formula: str) -> Expr:
        prefix = "_" * (1 + max(map(len, re.findall("_+", formula)), default=0))

        def set_aside(match: re.Match[str]) -> str:
            if match[1]:
                # Backslashes are for patterns, so they stay, except before a quote.
                return repr(re.sub(r"""\\(['"])|(\\.)""", lambda m: m[1] or m[2], match[1][1:-1]))
            stand_in = f"{prefix}{len(self.set_aside)}"
            self.set_aside[stand_in] = match[3] or match[2].replace("``", "`")
            return f" {stand_in} "

        source = _TEXT_OR_NAME.sub(set_aside, formula).replace("\n", " ").strip()
        try:
            if "#" in _TEXT_OR_NAME.sub("", formula):
                raise SyntaxError("# is not an operator")
            return self.expression(ast.parse(source, mode="eval").body)
        except SyntaxError as error:
            raise ParameterError(f"{error.msg.rstrip('.')}. Put `backticks` round odd column names.") from None
        except (RecursionError, MemoryError):
            raise ParameterError("It is nested too deeply.") from None

    def expression(self, node: ast.expr) -> Expr:
        match node:
            case ast.Name(name):
                return self.column(self.set_aside.get(name, name))
            case ast.Constant() | ast.UnaryOp(ast.USub(), ast.Constant(int() | float())):
                return Const(self.constant(node))
            case ast.UnaryOp(ast.USub(), operand):
                return -self.expression(operand)
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.expression(operand)
            case ast.UnaryOp(ast.Not(), operand):
                return ~self.expression(operand)
            case ast.BinOp(left, ast.FloorDiv(), right):
                return call("floor", self.expression(left) / self.expression(right))
            case ast.BinOp(left, op, right) if type(op) in _BINARY:
                return self.arithmetic(_BINARY[type(op)], self.expression(left), self.expression(right))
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
                return self.function(self.set_aside.get(name, name), args)
        raise ParameterError(f"{self.shown(node)} is not allowed. Put `backticks` round odd column names.")

    def arithmetic(self, name: str, a: Expr, b: Expr) -> Expr:
        if name == "sub" and a.type == b.type == "date":
            return (call("seconds", a) - call("seconds", b)) / _SECONDS_A_DAY
        return call("concat" if name == "add" and a.type == b.type == "text" else name, a, b)

    def comparison(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Expr:
        x = self.expression(left)
        with_none = isinstance(right, ast.Constant) and right.value is None
        if isinstance(op, ast.In | ast.NotIn):
            test = call("in", x, self.constant(right))
        elif with_none and isinstance(op, ast.Is | ast.IsNot | ast.Eq | ast.NotEq):
            test = x.is_missing()
        elif type(op) in _COMPARISONS:
            return call(_COMPARISONS[type(op)], x, self.expression(right))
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
        return repr(re.sub(r"\b_+\d+\b", lambda m: self.set_aside.get(m[0], m[0]), ast.unparse(node)))
