"""Features of coordinates."""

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
from featwright.steps.keys import MIN_ROWS
from featwright.steps.target import FoldedSums, Sums, folded_sums, outcome_name

_EARTH_RADIUS_KM = 6371.0088
_RADIANS = math.pi / 180
_BRANCHING = 3  # each cell splits into 3 by 3 finer ones


class Distance(CombiningStep):
    """Add the distance between two points.

    Parameters
    ----------
    columns : str, selector or list
        The coordinates of the first point.
    method : str
        The metric.

        - `haversine`: kilometres on the Earth's surface, from latitude and longitude in degrees.
        - `euclidean`, `manhattan`: for any number of coordinates.
    to : list
        The coordinates of the second point: names of columns, or fixed numbers.
    name : str, optional
        The new column's name. The default is `distance`.

    Examples
    --------
    >>> fw.Distance(["x", "y"], "euclidean", to=[0, 0]).fit_transform({"x": [3], "y": [4]})["distance"].to_list()
    [5.0]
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
        deltas = [a - b for a, b in zip(here, there, strict=True)]
        if self.method == "manhattan":
            distance = sum_of(call("abs", delta) for delta in deltas)
        elif self.method == "euclidean":
            distance = call("sqrt", sum_of(delta * delta for delta in deltas))
        else:
            north, east = (call("sin", delta * (_RADIANS / 2)) for delta in deltas)
            cosines = call("cos", here[0] * _RADIANS) * call("cos", there[0] * _RADIANS)
            chord = call("sqrt", call("clip", north * north + cosines * east * east, 0, 1))
            distance = 2 * _EARTH_RADIUS_KM * call("asin", chord)
        how = "in kilometres" if self.method == "haversine" else f"({self.method})"
        end = ", ".join(other if isinstance(other, str) else shown(other) for other in self.to)
        sentence = f"The distance {how} from ({', '.join(x.name for x in columns)}) to ({end})."
        return [Output(distance, sentence, name=self.name or "distance", named_by_user=self.name is not None)]


class LocalTarget(CombiningStep):
    """Add the target's mean, or a class's rate, near the point that two columns give.

    It approximates nearest neighbours with lookup tables: the plane is cut into nested grids, and each cell's mean is
    shrunk toward that of the coarser cell around it. A cell with a single row is not stored. Training rows get
    out-of-fold values.

    Parameters
    ----------
    columns : str, selector or list
        The two coordinates, such as a latitude and a longitude.
    levels : int
        The number of grids, each three times finer than the last.
    rotations : int
        The number of rotated copies of the grids, whose results are averaged.
    smoothing : float
        The weight of the coarser cell's mean, as a number of rows.
    name : str, optional
        The new column's name. The default is `local_target`.

    Examples
    --------
    >>> table = {"x": [0, 0, 9, 9], "y": [0, 0, 9, 9], "price": [1.5, 2.5, 7.5, 8.5]}
    >>> step = fw.LocalTarget(["x", "y"], smoothing=0).fit(table, "price")
    >>> step.transform_row({"x": 9, "y": 9})["local_target"]
    8.0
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
        # Both run over about [-0.3, 0.3], which leaves room to rotate them inside the unit square.
        u, v = (
            (value - (low + high) / 2) / ((high - low) / 0.6) if low != high else value * 0
            for value, (low, high) in zip(values, ranges, strict=True)
        )
        grids = yield from together(self._grid(u, v, rotation, table) for rotation in range(self.rotations))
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
                    from_target=True,
                )
            )
        return outputs

    def _grid(self, u: Expr, v: Expr, rotation: int, table: Table) -> Task[list[tuple[Expr, Expr]]]:
        """One rotated set of grids. For each outcome, it gives the value for new rows and the out-of-fold value."""
        angle, side = math.pi / 2 * (rotation + 0.37) / self.rotations, _BRANCHING**self.levels
        cos, sin, shift = math.cos(angle), math.sin(angle), 0.45 + 0.1 * (rotation * 0.618034 % 1)
        cell_x, cell_y = (
            call("floor", call("clip", (w + shift) * side, 0, side - 1)) for w in (u * cos - v * sin, u * sin + v * cos)
        )
        sizes = [_BRANCHING**level for level in range(self.levels)]  # in finest cells, the finest first
        keys = [call("int", call("floor", cell_x / size) * side + call("floor", cell_y / size)) for size in sizes]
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
        cell_x, cell_y = np.divmod(finest.fill_null(0).to_numpy(), side)
        self.grids = [np.unique(cell_x // size * side + cell_y // size, return_inverse=True) for size in sizes]

    def shrunk(self, sums: Sums) -> tuple[np.ndarray, list[pl.DataFrame]]:
        """Each finest cell's value, and for each grid a table of the cells with enough rows."""
        value, tables = np.full(len(sums.count), sums.prior), []
        for keys, cell in self.grids[::-1]:
            count, total = (np.bincount(cell, part * self.located)[cell] for part in (sums.count, sums.total))
            rows = count if sums.rows is None else np.bincount(cell, sums.rows * self.located)[cell]
            enough = (rows >= MIN_ROWS) & self.located
            value[enough] = (total + self.smoothing * value)[enough] / (count + self.smoothing)[enough]
            stored = np.full(len(keys), np.nan)
            stored[cell[enough]] = value[enough]
            tables.append(pl.DataFrame({"cell": keys[stored == stored], "local": stored[stored == stored]}))
        return value, tables[::-1]
