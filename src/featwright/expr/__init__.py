"""The expression tree, its operators, and formulas as text."""

from featwright.expr.nodes import (
    Call,
    Column,
    Const,
    Expr,
    Feature,
    Input,
    Lookup,
    LookupTable,
    call,
    coalesce,
    lookup,
    sum_of,
    walk,
    where,
)
from featwright.expr.types import Type

__all__ = [
    "Call",
    "Column",
    "Const",
    "Expr",
    "Feature",
    "Input",
    "Lookup",
    "LookupTable",
    "Type",
    "call",
    "coalesce",
    "lookup",
    "sum_of",
    "walk",
    "where",
]
