"""Expressions as formulas for people to read. Numbers are rounded and long lists are cut."""

from __future__ import annotations

import keyword
from collections.abc import Iterable, Mapping
from typing import Any

from featwright.expr.conversions import to_text
from featwright.expr.nodes import Call, Column, Const, Expr, Feature, Lookup, walk
from featwright.expr.types import NUMERIC

_LONGEST_INLINED = 240
_LONGEST_LIST = 8
_CONDITIONAL, _NOT, _COMPARISON, _NEGATION, _POWER, _ATOM = 0, 3, 4, 7, 8, 9
_INFIX = {
    "or": ("or", 1),
    "and": ("and", 2),
    **{name: (s, _COMPARISON) for name, s in [("eq", "=="), ("ne", "!="), ("lt", "<"), ("le", "<=")]},
    **{name: (s, _COMPARISON) for name, s in [("gt", ">"), ("ge", ">="), ("in", "in")]},
    "add": ("+", 5),
    "sub": ("-", 5),
    "mul": ("*", 6),
    "div": ("/", 6),
    "mod": ("%", 6),
    "pow": ("**", _POWER),
}
_Printed = tuple[str, int]  # the text, and how tightly it binds


def quoted(name: str) -> str:
    """A column's name as a formula spells it."""
    plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
    return name if plain else f"`{name.replace('`', '``')}`"


def shown(value: Any) -> str:
    """A value as a formula or a sentence spells it."""
    if isinstance(value, float):
        return f"{value:.0f}" if 1e6 <= abs(value) < 1e15 else f"{value + 0.0:.6g}"
    if isinstance(value, list | tuple):
        rest = [f"... {len(value) - _LONGEST_LIST:,} more"] * (len(value) > _LONGEST_LIST)
        return f"[{', '.join([*map(shown, value[:_LONGEST_LIST]), *rest])}]"
    if value is None or isinstance(value, int):
        return str(value)
    text = to_text(value)
    return repr(text).replace("\\\\", "\\")


def formulas(columns: Iterable[Expr], given: Mapping[Expr, str] = {}) -> dict[Expr, str]:
    """Each node's formula in terms of the input columns. A long earlier feature goes by its name.

    `given` has the formulas of some inputs that are themselves computed.
    """
    printed: dict[Expr, _Printed] = {}
    whole: dict[Expr, str] = {}
    for node in walk(columns):
        printed[node] = (given[node], _ATOM) if node in given else _print(node, [printed[arg] for arg in node.args])
        whole[node] = printed[node][0]
        if len(whole[node]) > _LONGEST_INLINED and isinstance(node, Feature):
            printed[node] = quoted(node.name), _ATOM
        elif len(whole[node]) > 20 * _LONGEST_INLINED:
            printed[node] = f"{whole[node][:_LONGEST_INLINED]} ...", _CONDITIONAL
    return whole


def _within(part: _Printed, binding: int) -> str:
    return part[0] if part[1] >= binding else f"({part[0]})"


def _print(node: Expr, args: list[_Printed]) -> _Printed:
    if isinstance(node, Const):
        text = shown(node.value)
        return text, _NEGATION if text.startswith("-") else _ATOM
    if isinstance(node, Column):
        return args[0] if args else (quoted(node.name), _ATOM)
    if isinstance(node, Lookup):
        return f"{node.table.values[node.column].name}[{', '.join(text for text, _ in args)}]", _ATOM
    assert isinstance(node, Call)
    name, options = node.operator.name, list(node.options)
    for default in reversed(node.operator.defaults):
        if options[-1] != default:
            break
        options.pop()
    parts = args + [(shown(option), _ATOM) for option in options]
    if name == "number" and node.args[0].type in NUMERIC:
        return args[0]
    if name in _INFIX:
        symbol, binding = _INFIX[name]
        left = _within(parts[0], binding + (binding in (_COMPARISON, _POWER)))
        return f"{left} {symbol} {_within(parts[1], binding + 1)}", binding
    if name == "rescale":
        shifted = f"({_within(args[0], 5)} - {_within(parts[1], 6)})" if options[0] else _within(args[0], 6)
        return f"{shifted} / {_within(parts[2], 7)}", 6
    if name == "if":
        condition, then = (_within(part, _CONDITIONAL + 1) for part in args[:2])
        return f"{then} if {condition} else {args[2][0]}", _CONDITIONAL
    if name == "not" and isinstance(inner := node.args[0], Call) and inner.operator.name == "in":
        members = f" in {shown(inner.options[0])}"
        return f"{args[0][0].removesuffix(members)} not{members}", _COMPARISON
    if name == "not":
        return f"not {_within(args[0], _NOT)}", _NOT
    if name == "neg":
        return f"-{_within(args[0], _POWER)}", _NEGATION
    return f"{name}({', '.join(text for text, _ in parts)})", _ATOM
