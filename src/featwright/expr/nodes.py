"""The nodes of an expression, and the constructors that check their types.

Nodes are compared by identity, and one node may serve several others. A wide table has tens of thousands, so their
constructors avoid `super()`, which would add a third to their time.
"""

from __future__ import annotations

import functools
from collections.abc import Container, Iterable, Mapping, Sequence
from operator import call as apply
from typing import Any

import polars as pl

from featwright.errors import ColumnError, ParameterError, nearest
from featwright.expr.conversions import to_boolean, to_integer, to_number, to_text
from featwright.expr.operators import OPERATORS, Operator, Wanted
from featwright.expr.types import DTYPES, NUMERIC, Type, type_of_dtype, typed
from featwright.parsing.formats import PLAIN, Format


class Expr:
    """A value for each row. Python's operators build larger expressions; equality is `.eq`."""

    __slots__ = ("args", "from_target", "out_of_fold", "type")

    def __init__(self, type: Type, args: tuple[Expr, ...] = ()) -> None:
        self.type: Type = type
        self.args = args
        self.from_target = False  # whether something here was learnt from the target, which guards against leaks ask
        self.out_of_fold = False  # whether training rows get another value here than later rows would
        for arg in args:
            if arg.from_target:
                self.from_target = True
            if arg.out_of_fold:
                self.out_of_fold = True

    def __add__(self, other: Any) -> Expr:
        return call("add", self, other)

    def __radd__(self, other: Any) -> Expr:
        return call("add", other, self)

    def __sub__(self, other: Any) -> Expr:
        return call("sub", self, other)

    def __rsub__(self, other: Any) -> Expr:
        return call("sub", other, self)

    def __mul__(self, other: Any) -> Expr:
        return call("mul", self, other)

    def __rmul__(self, other: Any) -> Expr:
        return call("mul", other, self)

    def __truediv__(self, other: Any) -> Expr:
        return call("div", self, other)

    def __rtruediv__(self, other: Any) -> Expr:
        return call("div", other, self)

    def __mod__(self, other: Any) -> Expr:
        return call("mod", self, other)

    def __pow__(self, other: Any) -> Expr:
        return call("pow", self, other)

    def __neg__(self) -> Expr:
        return call("neg", self)

    def __lt__(self, other: Any) -> Expr:
        return call("lt", self, other)

    def __le__(self, other: Any) -> Expr:
        return call("le", self, other)

    def __gt__(self, other: Any) -> Expr:
        return call("gt", self, other)

    def __ge__(self, other: Any) -> Expr:
        return call("ge", self, other)

    def __and__(self, other: Any) -> Expr:
        return call("and", self, other)

    def __or__(self, other: Any) -> Expr:
        return call("or", self, other)

    def __invert__(self) -> Expr:
        return call("not", self)

    def eq(self, other: Any) -> Expr:
        return call("eq", self, other)

    def is_in(self, values: Iterable[Any]) -> Expr:
        return call("in", self, list(values))

    def is_missing(self) -> Expr:
        return call("missing", self)


class Const(Expr):
    __slots__ = ("value",)

    def __init__(self, value: Any, type: Type | None = None) -> None:
        """`type` is for a null, which has none of its own."""
        self.value, found = typed(value)
        if found == "other":
            raise ParameterError(f"{value!r} is not a number, text, a boolean or a date.")
        Expr.__init__(self, type if type and self.value is None else found)


class Call(Expr):
    __slots__ = ("operator", "options", "prepared")

    def __init__(self, operator: Operator, type: Type, args: tuple[Expr, ...], options: Sequence[Any]) -> None:
        Expr.__init__(self, type, args)
        self.operator = operator
        self.options = options
        self.prepared: Sequence[Any] = list(map(apply, operator.options, options)) if options else ()


class LookupTable:
    """Learnt values by key. The keys are the first columns, and null is a key like any other."""

    def __init__(self, frame: pl.DataFrame, keys: int) -> None:
        columns = frame.get_columns()
        self.keys, self.values = columns[:keys], columns[keys:]

    def __len__(self) -> int:
        return len(self.keys[0])

    @functools.cached_property
    def positions(self) -> dict[Any, int]:
        return {key: position for position, key in enumerate(key_rows(self.keys))}


def key_rows(columns: Sequence[pl.Series]) -> Iterable[Any]:
    """Each row's key: a value for one column, a tuple for several."""
    lists = [column.to_list() for column in columns]
    return lists[0] if len(lists) == 1 else zip(*lists, strict=True)


class Lookup(Expr):
    """One of a table's value columns at the row's key (`args`). An unseen key gives null."""

    __slots__ = ("column", "table")

    def __init__(self, keys: Sequence[Expr], table: LookupTable, column: int = 0) -> None:
        Expr.__init__(self, type_of_dtype(table.values[column].dtype), tuple(keys))
        self.table, self.column = table, column


class Column(Expr):
    """An expression with a name."""

    __slots__ = ("name",)
    name: str


class Input(Column):
    """A column of the user's table, read by the type and the format that it had in training."""

    __slots__ = ("format",)

    def __init__(self, name: str, type: Type, format: Format = PLAIN) -> None:
        Expr.__init__(self, type)
        self.name, self.format = name, format

    @property
    def zone(self) -> str | None:
        """Of a column that held timestamps with a zone."""
        return self.format.zone if self.type == "date" else None


# A training row's position. It may settle folds and the order of levels, but is never part of a plan.
ROW_NUMBER = Input("row number", "integer")


class Feature(Column):
    """A column that a step made. `training` stands in for its expression on the training rows.

    Columns that make sense only together, such as one column's dummies, share a `family`.
    """

    __slots__ = ("family", "learnt", "sentence", "step", "training")

    def __init__(
        self,
        name: str,
        expr: Expr,
        step: str,
        sentence: str,
        learnt: Mapping[str, Any],
        family: str | None = None,
        training: Expr | None = None,
        from_target: bool = False,
    ) -> None:
        Expr.__init__(self, expr.type, (expr,))
        self.name, self.step, self.sentence, self.learnt = name, step, sentence, learnt
        self.family, self.training = family, training
        self.out_of_fold |= training is not None
        self.from_target |= from_target


def arguments(node: Expr, training: bool) -> tuple[Expr, ...]:
    if training and type(node) is Feature and node.training is not None:
        return (node.training,)
    return node.args


def walk(roots: Iterable[Expr], training: bool = False, known: Container[Expr] = ()) -> list[Expr]:
    """Each node once, after its arguments, leaving out the known ones. No depth overflows the stack."""
    order: list[Expr] = []
    seen: set[Expr] = set()
    stack: list[Any] = list(roots)[::-1]
    while stack:
        node = stack.pop()
        if node is None:  # the arguments of the node below are done
            order.append(stack.pop())
        elif node not in seen and node not in known:
            seen.add(node)
            if node.args:
                stack += node, None
                stack += arguments(node, training)[::-1] if node.out_of_fold else node.args[::-1]
            else:
                order.append(node)
    return order


_HOLDS = {"text": "text", "date": "dates", "boolean": "booleans", "other": "values of an unsupported type"}


def described(x: Expr) -> str:
    """`'Name' holds text`, for messages."""
    if isinstance(x, Const):
        return f"{x.value!r} is {'a number' if x.type in NUMERIC else x.type}"
    return f"{repr(x.name) if isinstance(x, Column) else 'an argument'} holds {_HOLDS.get(x.type, 'numbers')}"


def _convert(x: Expr, wanted: Wanted, name: str) -> Expr:
    if wanted == "any" and x.type != "other":
        return x
    if isinstance(x, Const) and x.value is None:
        return Const(None, wanted) if wanted in DTYPES else x
    if wanted == "number" and x.type in ("integer", "boolean"):
        return Const(float(x.value)) if isinstance(x, Const) else call("number", x)
    if wanted == "text" and x.type != "other":
        return call("text", x)
    if wanted == "boolean" and x.type in NUMERIC:
        return call("ne", x, 0)
    if wanted == "date" and x.type == "text" and isinstance(x, Const):
        return call("date", x)
    if wanted == "scalar" and x.type not in ("date", "other"):
        return x
    raise ColumnError(f"{name}() needs a {wanted.replace('any', 'plain')} value, but {described(x)}.")


def _common_type(args: Sequence[Expr], name: str) -> Type:
    if args[0].type == args[1].type != "other":
        return args[0].type
    present = [x for x in args if not (isinstance(x, Const) and x.value is None)] or args
    types = {x.type for x in present}
    if len(types) == 1 and "other" not in types:
        return present[0].type
    if types <= {"number", "integer", "boolean"}:
        return "number"
    if types == {"date", "text"}:
        return "date"
    raise ColumnError(f"{name}() needs values of one type, but {' and '.join(map(described, present))}.")


def as_value_of(value: Any, type: Type) -> Any:
    """A value that a user typed, as a column of that type holds it. None if it can't."""
    value, found = typed(value)
    if value is None or found == type:
        return value
    convert = {"number": to_number, "integer": to_integer, "text": to_text, "boolean": to_boolean}.get(type)
    return convert(value) if convert and found != "other" and (found != "date" or type == "text") else None


def call(name: str, *given: Any) -> Expr:
    """Build an expression that applies a function of the formula language.

    Parameters
    ----------
    name : str
        The function, such as "log" or "flag".
    *given : Expr or value
        Its arguments, followed by its constants.
    """
    operator = OPERATORS.get(name)
    if operator is None:
        raise ParameterError(f"There is no function {name!r}.{nearest(name, OPERATORS)}")
    takes, most = operator.takes, len(operator.takes) + len(operator.options)
    if operator.variadic and len(given) > most:
        takes += takes[-1:] * (len(given) - most)
    elif len(given) != most:
        if not 0 < most - len(given) <= len(operator.defaults):
            raise ParameterError(f"{name}() takes {most} argument{'s' * (most > 1)}, not {len(given)}.")
        given += operator.defaults[len(given) - most :]
    count, gives = len(takes), operator.gives
    args, options = list(given[:count]), given[count:]
    for i, x in enumerate(args):
        if not isinstance(x, Expr):
            args[i] = Const(x)
    alike = _common_type(args[-2:], name) if takes[-1] == "alike" else None
    for i, wanted in enumerate(takes):
        if args[i].type != (wanted := alike or wanted if wanted == "alike" else wanted):
            args[i] = _convert(args[i], wanted, name)
    if name == "in":
        options = (_members(options[0], args[0]),)
    node = Call(operator, args[-1].type if gives == "alike" else gives, tuple(args), options)
    if name == "clip" and node.prepared[0] > node.prepared[1]:
        raise ParameterError(f"clip() needs the lower bound first, not {options}.")
    if name == "interpolate" and not len(options[0]) == len(options[1]) > 0:
        raise ParameterError("interpolate() needs two lists of the same length.")
    return node


def _members(values: Any, x: Expr) -> list[Any]:
    if not isinstance(values, list):
        raise ParameterError(f"'in' needs a list of values, not {values!r}.")
    members = [as_value_of(value, x.type) for value in values]
    if None in members:
        raise ColumnError(f"{values[members.index(None)]!r} can't be among the values: {described(x)}.")
    return members


def where(condition: Any, then: Any, otherwise: Any) -> Expr:
    """Build an if-else expression.

    Parameters
    ----------
    condition : Expr
        A boolean expression. A missing value counts as false.
    then, otherwise : Expr or value
        The result where the condition is true, and where it is not.
    """
    return call("if", condition, then, otherwise)


def coalesce(first: Any, *others: Any) -> Expr:
    """Build an expression for the first value that is not missing.

    Parameters
    ----------
    first, *others : Expr or value
        The values, in order of preference.
    """
    result: Expr = first
    for other in others:
        result = call("coalesce", result, other)
    return result


def sum_of(terms: Iterable[Expr]) -> Expr:
    return functools.reduce(Expr.__add__, terms)


def lookup(keys: Sequence[Expr], table: pl.DataFrame, default: Any = None) -> Expr:
    """Build an expression that looks a row's keys up in a table.

    Parameters
    ----------
    keys : sequence of Expr
        The values to look up.
    table : polars.DataFrame
        A column for each key, followed by the column of results.
    default : Expr or value, optional
        The result for keys that the table lacks. By default it is missing.
    """
    if table.dtypes[-1].is_temporal():  # tables hold dates as text
        found = call("date", lookup(keys, table.cast({table.columns[-1]: pl.String})))
    else:
        found = Lookup(keys, LookupTable(table, len(keys)))
    return found if default is None else coalesce(found, default)
