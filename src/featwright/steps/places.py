"""Coordinates."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Annotated, Literal

import numpy as np
import polars as pl

from featwright.errors import ParameterError, joined
from featwright.expr import Column, Expr, Lookup, LookupTable, call, coalesce, sum_of
from featwright.expr.conversions import to_text
from featwright.expr.printing import shown
from featwright.fitting.coercion import as_number
from featwright.fitting.parameters import Between, Count, Size
from featwright.fitting.table import Output, Table
from featwright.fitting.tasks import Task, together
from featwright.plan import stats
from featwright.steps.base import CombiningStep
from featwright.steps.target import FoldedSums, Sums, folded_sums, outcome_name

_EARTH_RADIUS_KM = 6371.0088
_RADIANS = math.pi / 180
_BRANCHING = 3  # each cell splits into 3 by 3 finer ones
_FEWEST_ROWS = 2  # a cell of one row would store that row's target


class Distance(CombiningStep):
    """Add the distance from the point in `columns` to `to`: as many other columns, or fixed numbers.

    `haversine` takes latitude and longitude in degrees, and gives kilometres along the Earth. `euclidean`
    and `manhattan` take any number of coordinates.
    """

    method: Literal["haversine", "euclidean", "manhattan"] = "haversine"
    _: KW_ONLY
    to: Sequence[str | float]
    name: str | None = None

    def combine(self, columns: list[Column], table: Table) -> Task[list[Output]]:
        if len(columns) != len(self.to) or (self.method == "haversine" and len(columns) != 2):
            need = "a latitude and a longitude" if self.method == "haversine" else "as many coordinates"
            raise ParameterError(f"columns and to must each have {need}.")
        here = yield from together(map(as_number, columns))
        there: list[Expr | float] = []
        for other in self.to:
            there.append((yield from as_number(table[other])) if isinstance(other, str) else float(other))
        steps = [a - b for a, b in zip(here, there, strict=True)]
        if self.method == "manhattan":
            distance = sum_of(call("abs", step) for step in steps)
        elif self.method == "euclidean":
            distance = call("sqrt", sum_of(step * step for step in steps))
        else:
            north, east = (call("sin", step * (_RADIANS / 2)) for step in steps)
            narrowing = call("cos", here[0] * _RADIANS) * call("cos", there[0] * _RADIANS)
            chord = call("sqrt", call("clip", north * north + narrowing * east * east, 0, 1))
            distance = 2 * _EARTH_RADIUS_KM * call("asin", chord)
        how = "in kilometres" if self.method == "haversine" else f"({self.method})"
        end = ", ".join(other if isinstance(other, str) else shown(other) for other in self.to)
        sentence = f"The distance {how} from ({', '.join(x.name for x in columns)}) to ({end})."
        return [Output(distance, sentence, name=self.name or "distance", named_by_user=self.name is not None)]


class LocalTarget(CombiningStep):
    """Add the target's mean, or a class's rate, round the point that two columns give.

    The plane is cut into `levels` grids, each three times finer than the last. A cell's value is shrunk
    toward its coarser cell's by `smoothing` rows, and `rotations` turned copies are averaged. This does
    the work of nearest neighbours with look-up tables alone. Training rows get out-of-fold values.
    """

    _: KW_ONLY
    levels: Annotated[int, Between(1, 9)] = 6
    rotations: Count = 8
    smoothing: Size = 2.0
    name: str | None = None

    def combine(self, columns: list[Column], table: Table) -> Task[list[Output]]:
        if len(columns) != 2:
            raise ParameterError(f"It needs two columns, such as a latitude and a longitude, not {len(columns)}.")
        for x in columns:
            table.refuse_if_from_target(x, "be a coordinate")
        values = yield from together(map(as_number, columns))
        ranges = yield [stats.quantiles(value, [0.005, 0.995]) for value in values]
        # Both run over about [-0.3, 0.3], which leaves room to turn them inside the unit square.
        u, v = (
            (value - (low + high) / 2) / ((high - low) / 0.6) if low != high else value * 0
            for value, (low, high) in zip(values, ranges, strict=True)
        )
        grids = yield from together(self._grid(u, v, turn, table) for turn in range(self.rotations))
        target, outputs = table.target, []
        for i, label in enumerate(target.outcomes):
            name = self.name or "local_target"
            outputs.append(
                Output(
                    sum_of(grid[i][0] for grid in grids) / len(grids),
                    f"The {outcome_name(target.name, label)} among training rows near the same "
                    f"{joined(x.name for x in columns)}.",
                    {"levels": self.levels, "rotations": self.rotations},
                    name=f"{name}_{to_text(label)}" if len(target.outcomes) > 1 else name,
                    named_by_user=self.name is not None,
                    family=name,
                    training=sum_of(grid[i][1] for grid in grids) / len(grids),
                )
            )
        return outputs

    def _grid(self, u: Expr, v: Expr, turn: int, table: Table) -> Task[list[tuple[Expr, Expr]]]:
        """For each outcome, its value and its out-of-fold value."""
        angle, side = math.pi / 2 * (turn + 0.37) / self.rotations, _BRANCHING**self.levels
        cos, sin, shift = math.cos(angle), math.sin(angle), 0.45 + 0.1 * (turn * 0.618034 % 1)
        across, up = (
            call("floor", call("clip", (w + shift) * side, 0, side - 1)) for w in (u * cos - v * sin, u * sin + v * cos)
        )
        sizes = [_BRANCHING**level for level in range(self.levels)]  # in finest cells, the finest first
        keys = [call("int", call("floor", across / size) * side + call("floor", up / size)) for size in sizes]
        folded = yield from folded_sums(keys[:1], list(table.target.outcomes.values()), table)
        cells = _Cells(folded, side, sizes, self.smoothing)
        results: list[tuple[Expr, Expr]] = []
        for outcome in range(len(table.target.outcomes)):
            by_fold = np.empty(len(folded.cells))
            for fold, rows in folded.rows_by_fold():
                by_fold[rows] = cells.shrunk(folded.sums(outcome, fold))[0][folded.key[rows]]
            out_of_fold = folded.cells[:, :2].with_columns(local=pl.Series(by_fold, nan_to_null=True))
            sums = folded.sums(outcome)
            found = [Lookup([key], LookupTable(t, 1)) for key, t in zip(keys, cells.shrunk(sums)[1], strict=True)]
            training = Lookup([keys[0], table.folds.of_row], LookupTable(out_of_fold, 2))
            results.append((coalesce(*found, sums.prior), training))
        return results


class _Cells:
    """The finest cells that hold rows, and the coarser cells that each lies in."""

    def __init__(self, folded: FoldedSums, side: int, sizes: list[int], smoothing: float) -> None:
        finest = folded.levels["key0"]
        self.located, self.smoothing = finest.is_not_null().to_numpy(), smoothing
        across, up = np.divmod(finest.fill_null(0).to_numpy(), side)
        self.grids = [np.unique(across // size * side + up // size, return_inverse=True) for size in sizes]

    def shrunk(self, sums: Sums) -> tuple[np.ndarray, list[pl.DataFrame]]:
        """Each finest cell's value, and for each grid a table of the cells with enough rows."""
        value, tables = np.full(len(sums.count), sums.prior), []
        for keys, cell in self.grids[::-1]:
            count, total = (np.bincount(cell, part * self.located)[cell] for part in (sums.count, sums.total))
            enough = (count >= _FEWEST_ROWS) & self.located
            value[enough] = (total + self.smoothing * value)[enough] / (count + self.smoothing)[enough]
            stored = np.full(len(keys), np.nan)
            stored[cell[enough]] = value[enough]
            tables.append(pl.DataFrame({"cell": keys[stored == stored], "local": stored[stored == stored]}))
        return value, tables[::-1]
