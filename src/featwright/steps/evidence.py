"""A scorecard's features: supervised bins, and their weights of evidence."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from featwright.errors import ColumnError, ParameterError, counted, no_such_columns
from featwright.expr import Column, Const, Expr, Feature, Lookup, LookupTable, call, where
from featwright.expr.conversions import to_text
from featwright.expr.nodes import described
from featwright.expr.types import NUMERIC
from featwright.fitting.parameters import Count, Several, Share
from featwright.fitting.selectors import Columns, categorical, numeric
from featwright.fitting.table import Output, Table
from featwright.fitting.tasks import Task
from featwright.fitting.transformer import Transformer
from featwright.numerics.binning import best_bins, round_edges, weights_of_evidence
from featwright.plan import Plan, stats
from featwright.steps.base import ColumnStep, Outputs
from featwright.steps.target import Sums, folded_sums, outcome_name

INFORMATION_VALUE = "information value"  # among what a feature has learnt
_CELLS = 100  # the narrow ranges that a number's bins are merged from
_MAX_CATEGORIES = 300  # the most frequent, which may be placed by their own event rates
_DIGITS = 6


@dataclass
class _Bins:
    """A bin for each cell. After the merged bins come one for other categories, and one for missing values."""

    of_cell: np.ndarray
    count: np.ndarray
    events: np.ndarray
    woe: np.ndarray
    iv: np.ndarray


class WeightOfEvidence(ColumnStep):
    """Merge each column's values into the bins that predict a class best, and replace them by their weight of evidence.

    The weight of evidence is a bin's log odds minus the overall log odds. For a binary target it refers to the last
    class in sorted order, and a multiclass target gets one column per class. Missing values form one bin, and rare and
    unseen categories another. `fit_transform` gives out-of-fold values, from bins that were also chosen out-of-fold.
    `fw.bin_table` lists the bins.

    Parameters
    ----------
    columns : str, selector or list
        The columns to encode.
    monotone : bool or dict
        True makes each number's weight of evidence only rise or only fall, whichever fits better. A dict gives +1 for
        rising or -1 for falling, by column. Otherwise it may do both, where that fits clearly better.
    bins : int
        The maximum number of bins for each column.
    min_share : float
        The minimum share of the rows in each bin.
    min_count : int
        With fewer training rows, a category counts as unseen, and the missing values or the rare categories get 0.
    suffix : str, optional
        Keep each column, and add the result as `<column><suffix>`.

    Examples
    --------
    >>> table = {"age": [20] * 20 + [50] * 20, "defaulted": [1] * 15 + [0] * 20 + [1] * 5}
    >>> step = fw.WeightOfEvidence("age").fit(table, "defaulted")
    >>> step.transform({"age": [18, 60, None]})["age"].to_list()
    [1.098612, -1.098612, 0.0]
    """

    columns: Columns = numeric() | categorical()
    _: KW_ONLY
    monotone: bool | Mapping[str, Literal[-1, 1]] = False
    bins: Several = 10
    min_share: Share = 0.02
    min_count: Count = 10
    makes_family = True

    def choose(self, table: Table) -> list[Column]:
        columns = table.select(self.columns)
        names = [x.name for x in columns]
        if isinstance(self.monotone, Mapping) and (absent := [name for name in self.monotone if name not in names]):
            raise no_such_columns(absent, names, "What it encodes")
        return columns

    def learn(self, x: Column, table: Table) -> Task[Outputs]:
        key, target, directions = table.key(x, of_target=True), table.target, self._directions(x)
        if target.task == "regression":
            raise ParameterError(f"It needs classes, but the target {target.name!r} is continuous.")
        edges = None
        if directions:  # the cells are cut without the target, so all folds can share them
            quantiles = yield stats.quantiles(value := call("number", x), np.linspace(0, 1, _CELLS + 1).tolist())
            edges = round_edges([q for q in quantiles if q is not None])
            key = call("bin", value, edges)
        folded = yield from folded_sums([key], list(target.outcomes.values()), table)
        cells, outputs = folded.levels["key0"], []
        for i, label in enumerate(target.outcomes):
            values = np.full(len(folded.cells), np.nan)
            for fold, rows in folded.rows_by_fold():
                if (sums := folded.sums(i, fold)).count.any():
                    bins = self._merge(sums, cells, directions)
                    values[rows] = bins.woe[bins.of_cell[folded.key[rows]]]
            by_fold = LookupTable(folded.cells[:, :2].with_columns(woe=pl.Series(values, nan_to_null=True)), 2)
            bins = self._merge(sums := folded.sums(i), cells, directions)
            tests = _categories(key, cells, bins) if edges is None else _ranges(x, edges, cells, sums, bins)
            learnt = _learnt(bins, tests, table.weight_unit)
            output = Output(
                _first_that_holds(tests, bins.woe),
                f"The weight of evidence (log odds minus the overall log odds) of the "
                f"{outcome_name(target.name, label)} in {counted(len(tests), 'bin')} of {x.name}.",
                learnt,
                tag=to_text(label) if len(target.outcomes) > 1 else None,
                training=Lookup([key, table.folds.of_row], by_fold),
                from_target=True,
            )
            outputs.append(output)
        return outputs

    def _directions(self, x: Column) -> list[int]:
        """The directions that a number's event rate may take. Categories have none."""
        is_number = x.type in NUMERIC
        if isinstance(self.monotone, Mapping) and x.name in self.monotone:
            if not is_number and x.type != "boolean":
                raise ColumnError(f"monotone needs numbers, but {described(x)}.")
            return [int(self.monotone[x.name])]
        return [] if not is_number else [1, -1] if self.monotone is True else [1, -1, 0]

    def _merge(self, sums: Sums, cells: pl.Series, directions: list[int]) -> _Bins:
        missing = cells.is_null().to_numpy()
        order = np.flatnonzero(~missing)
        if not directions:
            order = order[sums.has_rows(self.min_count)[order]]
            order = np.sort(order[np.argsort(-sums.count[order], kind="stable")[:_MAX_CATEGORIES]])
            # Shrinking keeps a small category from the ends, where its chance rate would seem to matter.
            rates = sums.encoded("mean", sums.smoothing())[order]
            order = order[np.argsort(rates.round(12), kind="stable")]
        least = max(self.min_share * sums.count.sum(), self.min_count)
        starts, direction = best_bins(sums.count[order], sums.total[order], self.bins, least, directions or [0])
        merged = len(starts) + 1
        of_cell = merged + missing
        of_cell[order] = np.searchsorted(starts, np.arange(len(order)), "right")
        parts = sums.count, sums.total, sums.count if sums.rows is None else sums.rows
        count, events, rows = (np.bincount(of_cell, part, merged + 2) for part in parts)
        woe, iv = weights_of_evidence(count, events)
        if direction:  # the correction of a bin of one class may have put it out of order
            woe[:merged] = direction * np.maximum.accumulate(direction * woe[:merged])
        known = rows >= self.min_count
        if direction:
            known[:merged] = known[:merged].all()
        return _Bins(of_cell, count, np.where(known, events, np.nan), (woe * known).round(_DIGITS) + 0.0, iv * known)


# Each bin's number, name and condition, in the order in which they are tested. The last needs no condition.
_Tests = list[tuple[int, str, Expr | None]]


def _ranges(x: Column, edges: list[float], cells: pl.Series, sums: Sums, bins: _Bins) -> _Tests:
    filled, missing = cells.is_not_null().to_numpy() & (sums.count > 0), len(bins.woe) - 1
    cuts = [edges[code] for code in cells.filter(filled).to_numpy()[:-1][np.diff(bins.of_cell[filled]) > 0]]
    names = [f"({a}, {b}]" for a, b in itertools.pairwise(["-inf", *map(to_text, cuts), "inf"])]
    conditions = [*(call("number", x) <= cut for cut in cuts), None]
    return [(missing, "missing", x.is_missing()), *zip(itertools.count(), names, conditions)]


def _categories(key: Expr, cells: pl.Series, bins: _Bins) -> _Tests:
    other, missing = len(bins.woe) - 2, len(bins.woe) - 1
    members = [cells.filter(bins.of_cell == i).to_list() for i in range(other)]
    named = [(i, ", ".join(map(str, map(to_text, some))), key.is_in(some)) for i, some in enumerate(members) if some]
    return [(missing, "missing", key.is_missing()), *named, (other, "any other", None)]


def _first_that_holds(tests: _Tests, values: np.ndarray) -> Expr:
    result: Expr = Const(float(values[tests[-1][0]]))
    for i, _, condition in reversed(tests[:-1]):
        result = where(condition, float(values[i]), result)
    return result


def _learnt(bins: _Bins, tests: _Tests, weight_unit: float) -> dict[str, Any]:
    rows = [
        {
            "bin": name,
            "rows": round(float(bins.count[i]) * weight_unit, _DIGITS),
            "event rate": None if np.isnan(bins.events[i]) else round(float(bins.events[i] / bins.count[i]), _DIGITS),
            "woe": float(bins.woe[i]),
            "iv": round(float(bins.iv[i]), _DIGITS),
        }
        for i, name, _ in [*tests[1:], tests[0]]
    ]
    return {INFORMATION_VALUE: round(float(bins.iv.sum()), _DIGITS), "bins": rows}


def bin_table(fitted: Transformer | Plan) -> pl.DataFrame:
    """List the bins of the features that `WeightOfEvidence` made.

    The columns are `feature`, `bin`, `rows` (with sample weights, their sum), `event_rate`, `woe` and `iv`. A feature's
    information value is the sum of its `iv`. A bin with under `min_count` rows has no event rate.

    Parameters
    ----------
    fitted : step or recipe
        A fitted one, or its `plan_`.

    Examples
    --------
    >>> table = {"age": [20] * 20 + [50] * 20, "defaulted": [1] * 15 + [0] * 20 + [1] * 5}
    >>> fw.bin_table(fw.WeightOfEvidence().fit(table, "defaulted")).select("bin", "rows", "event_rate").rows()
    [('(-inf, 20]', 20.0, 0.75), ('(20, inf]', 20.0, 0.25), ('missing', 0.0, None)]
    """
    plan = fitted if isinstance(fitted, Plan) else fitted.plan_
    features = [x for x in plan.nodes if isinstance(x, Feature) and INFORMATION_VALUE in x.learnt]
    schema = {"feature": str, "bin": str, **dict.fromkeys(["rows", "event_rate", "woe", "iv"], float)}
    return pl.DataFrame([(x.name, *row.values()) for x in features for row in x.learnt["bins"]], schema, orient="row")
