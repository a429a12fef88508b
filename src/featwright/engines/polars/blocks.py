"""Like expressions evaluated as one, on their columns stacked end to end.

On a short column an operator costs far more in Python than in Polars. Every operator works row by row, so the same
formula for 1,000 columns can run once on one long column, with each constant repeated for its own column's rows.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from featwright.engines.polars.coded import Coded, ColumnValue
from featwright.expr import Call, Const, Expr, Input
from featwright.expr.inputs import read_column
from featwright.expr.nodes import arguments
from featwright.expr.series import STACKED_CELLS, STACKED_ROWS, stacked, unstacked
from featwright.expr.types import DTYPES

FEWEST_MEMBERS = 4  # fewer are evaluated sooner one by one


class _Operation(NamedTuple):
    call: Call  # that of the first member
    options: list[pl.Series]


class Block:
    """Expressions of one shape, the `members`, which differ only in their constants and the columns that they read.

    `inner` has the nodes that nothing but one member uses. Their values are not kept. An input among them, which
    holds numbers, is read after it is stacked.
    """

    def __init__(self, members: list[Expr], inner: Container[Expr], training: bool) -> None:
        self.members = members
        reads: dict[Sequence[Expr], int] = {}
        # In postfix order: a position in `reads`, the members' constants, or an operation on the values before it.
        self._program: list[int | pl.Series | _Operation] = []
        pending: list[Sequence[Any]] = [members]
        while pending:
            nodes = pending.pop()
            first = nodes[0]
            if nodes is not members and (first not in inner or isinstance(first, Input)):
                self._program.append(reads.setdefault(nodes, len(reads)))
            elif type(first) is Const:
                self._program.append(_constants([node.value for node in nodes], DTYPES[first.type]))
            else:
                if type(first) is Call:
                    options = zip(*[node.prepared for node in nodes], strict=True)
                    self._program.append(_Operation(first, [_constants(some, pl.Float64()) for some in options]))
                args = [arguments(node, training) if node.out_of_fold else node.args for node in nodes]
                pending += zip(*args, strict=True)
        self._program.reverse()
        self._reads = list(reads)
        self._is_raw = [nodes[0] in inner for nodes in reads]
        self.args = [node for nodes in reads if nodes[0] not in inner for node in nodes]  # what must be known first

    @property
    def computes(self) -> bool:
        """Whether it applies an operator to a column. Otherwise there is nothing to gain."""
        return bool(self._reads) and any(type(step) is _Operation for step in self._program)

    def evaluate(
        self, known: Mapping[Expr, ColumnValue], inputs: Mapping[Any, pl.Series], rows: int
    ) -> dict[Expr, ColumnValue]:
        """The values of those members whose columns can be stacked: short ones, or the levels of one coded column."""
        sources = [inputs if is_raw else known for is_raw in self._is_raw]
        read: list[list[Any]] = [list(map(s.__getitem__, nodes)) for s, nodes in zip(sources, self._reads, strict=True)]
        found: dict[Expr, ColumnValue] = {}
        for (is_coded, *dtypes), alike in _by_storage(read, rows).items():
            pieces = [[x.levels if isinstance(x, Coded) else x for x in read[0]]] if is_coded else read
            lengths = [len(pieces[0][i]) for i in alike] if is_coded else [rows] * len(alike)
            # Any other input may have unreadable values, which are counted column by column.
            are_readable = all(d.is_float() or d.is_integer() for d in itertools.compress(dtypes, self._is_raw))
            if len(alike) < FEWEST_MEMBERS or (longest := max(lengths)) > STACKED_ROWS or not are_readable:
                continue
            size = STACKED_CELLS // max(longest, 1)
            for start in range(0, len(alike), size):
                chosen, sizes = alike[start : start + size], lengths[start : start + size]
                columns = [stacked([some[i] for i in chosen]) for some in pieces]
                results: Sequence[Any] = unstacked(self._run(columns, chosen, sizes), sizes)
                if is_coded:
                    results = [read[0][i].with_levels(x) for i, x in zip(chosen, results, strict=True)]
                found.update(zip([self.members[i] for i in chosen], results, strict=True))
        return found

    def _run(self, columns: list[pl.Series], chosen: list[int], sizes: list[int]) -> pl.Series:
        positions, counts = np.array(chosen, np.uint32), np.array(sizes)

        def repeated(constants: pl.Series) -> pl.Series:
            if len(constants) == 1:
                return constants
            if constants.dtype.is_numeric() and not constants.has_nulls():
                return pl.Series(constants.to_numpy()[positions].repeat(counts))
            return constants[positions.repeat(counts)]

        columns = [read_column(x, "number")[0] if raw else x for x, raw in zip(columns, self._is_raw, strict=True)]
        stack: list[pl.Series] = []
        for step in self._program:
            if isinstance(step, _Operation):
                count = len(step.call.args)
                stack[-count:] = [step.call.operator.on_columns(stack[-count:], list(map(repeated, step.options)))]
            else:
                stack.append(columns[step] if isinstance(step, int) else repeated(step))
        (result,) = stack
        return result if len(result) == len(columns[0]) else result.new_from_index(0, len(columns[0]))


def _constants(values: Sequence[Any], dtype: pl.DataType) -> pl.Series:
    """One value for each member, or a single one if they all have the same."""
    all_same = values.count(values[0]) == len(values) and (values[0] != 0 or len(set(map(repr, values))) == 1)  # -0.0
    return pl.Series("", values[:1] if all_same else values, dtype)


def _by_storage(read: list[list[ColumnValue]], rows: int) -> dict[tuple[Any, ...], list[int]]:
    """The members' positions, by whether they read one coded column, and then by the dtypes of what they read."""
    groups: dict[tuple[Any, ...], list[int]] = defaultdict(list)
    if len(read) == 1:
        for i, x in enumerate(read[0]):
            if isinstance(x, Coded):
                groups[True, type(x.levels.dtype)].append(i)
            elif len(x) == rows:
                groups[False, type(x.dtype)].append(i)
        return groups
    for i, dtypes in enumerate(zip(*[[_plain_dtype(x, rows) for x in values] for values in read], strict=True)):
        if all(dtypes):
            groups[False, *dtypes].append(i)
    return groups


def _plain_dtype(x: ColumnValue, rows: int) -> type | None:
    return None if isinstance(x, Coded) or len(x) != rows else type(x.dtype)
