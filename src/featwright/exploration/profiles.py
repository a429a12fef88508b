"""Each column's statistics and charts, alone and against the target."""

from __future__ import annotations

import calendar
import math
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from featwright.discover.candidates import Candidate
from featwright.exploration.parsed_columns import ParsedColumn
from featwright.parsing.missing import MISSING_WORDS
from featwright.report.counting.chart_data import distribution
from featwright.report.counting.grouping import MISSING, RowGroups, label_of
from featwright.report.counting.target_by_group import TargetByGroup
from featwright.report.counting.variables import Variable, quantiles
from featwright.report.python import step_code
from featwright.steps import DateParts, Derive

_OUTLIERS_LISTED = 5
_EXAMPLES = 3
_CALENDAR: dict[str, Any] = {"weekday": calendar.day_name, "month": calendar.month_name}


def profile(column: ParsedColumn, x: Variable, by_group: TargetByGroup | None, columns: int) -> dict[str, Any]:
    """A column's entry in the summary. The more `columns` the table has, the stronger a relation must be to count."""
    found: dict[str, Any] = statistics(x) | {"stored_as": str(column.raw.dtype.base_type())}
    if x.kind == "other":
        return found
    from_text = column.number is not None or column.dates is not None
    if from_text:
        found["unreadable"] = x.missing - column.raw.null_count()
        found["read_by"] = _code(column.number) if column.number else None
    if x.kind in ("id", "text", "constant") or from_text:
        examples = column.raw.drop_nulls().head(50).unique(maintain_order=True).head(_EXAMPLES)
        found["examples"] = [label_of(value) for value in examples]
    found["sentinels"] = [{"about": candidate.about, "code": _code(candidate)} for candidate in column.sentinels]
    if x.kind == "constant":
        return found
    shown = x
    if x.kind in ("id", "text") and not x.is_number:
        shown = Variable(f"length of {x.name}", x.values.str.len_chars().cast(pl.Int64))
    found["distribution"] = distribution(shown, by_group.groups if by_group else None)
    if outliers := found.get("outliers"):
        outliers |= _outlier_advice(x, outliers, by_group, columns)
    if by_group is not None:
        found |= target_relation(shown.grouped(), by_group, columns)
        if x.missing:
            found["missingness"] = target_relation(x.missingness(), by_group, columns)
        if candidate := column.best_part(x, by_group):
            part = Variable(candidate.name, column.made(candidate, column.raw)).grouped()
            if isinstance(step := candidate.steps[0], DateParts) and (names := _CALENDAR.get(str(step.parts))):
                part = replace(part, labels=[MISSING if code is None else names[code] for code in part.values])
            found["part"] = {"about": candidate.about, "code": _code(candidate)} | target_relation(
                part, by_group, columns
            )
    return found


def _code(candidate: Candidate) -> str:
    """The code of a candidate's step, without its description, which the page has already."""
    (step,) = candidate.steps
    return step_code(Derive(step.formulas) if isinstance(step, Derive) else step)


def statistics(x: Variable) -> dict[str, Any]:
    found: dict[str, Any] = {"name": x.name, "kind": x.kind, "missing": x.missing, "distinct": x.distinct}
    found["is_text"] = x.values.dtype == pl.String
    if x.is_date and len(x.sorted):
        found["dates"] = {"first": x.label(x.sorted[0]), "last": x.label(x.sorted[-1])}
    elif len(x.sorted):
        found["numbers"] = _numbers(x)
        if x.is_continuous and x.kind != "id":
            found["outliers"] = _outliers(x)
    elif x.kind == "category" and x.distinct:
        found["most_frequent"] = {"value": label_of(x.value_counts["value"][0]), "rows": x.value_counts["count"][0]}
        if found["is_text"]:
            words = x.value_counts["value"].filter(x.value_counts["value"].is_in(sorted(MISSING_WORDS - {"None"})))
            found["missing_words"] = words.to_list()
    return found


def target_relation(groups: RowGroups, by_group: TargetByGroup, columns: int) -> dict[str, Any]:
    totals = by_group.totals(groups)
    strength = by_group.strength(totals)
    rates = by_group.rates(groups, totals=totals)
    return {
        "strength": strength.share,
        "significant": strength.is_significant(columns),
        "mostly_rare": groups.mostly_rare,
        "rates": rates,
    }


def _numbers(x: Variable) -> dict[str, Any]:
    ordered = x.sorted
    mean = ordered.mean()
    centred = ordered - mean
    spread = math.sqrt(np.einsum("i,i", centred, centred) / len(ordered))
    centred /= spread or 1
    low, median, high = quantiles(ordered, [0.25, 0.5, 0.75])
    return {
        "min": x.values.min(),
        "q1": low,
        "median": median,
        "q3": high,
        "max": x.values.max(),
        "mean": mean,
        "std": spread * math.sqrt(len(ordered) / (len(ordered) - 1)) if len(ordered) > 1 else None,
        "skew": np.einsum("i,i,i", centred, centred, centred) / len(ordered),
        "zeros": ordered.searchsorted(0, "right") - ordered.searchsorted(0),
        "at_max": len(ordered) - ordered.searchsorted(ordered[-1]),
    }


def _outliers(x: Variable) -> dict[str, Any] | None:
    """Beyond 1.5 interquartile ranges, as the Outliers step has it. Rows count from 0."""
    ordered = x.sorted
    low, high = quantiles(ordered, [0.25, 0.75])
    lower, upper = low - 1.5 * (high - low), high + 1.5 * (high - low)
    below, above = ordered[: ordered.searchsorted(lower)], ordered[ordered.searchsorted(upper, "right") :]
    if low == high or not len(below) + len(above):
        return None
    ends = np.concatenate([below[:_OUTLIERS_LISTED], above[-_OUTLIERS_LISTED:]])
    least = np.sort(np.maximum(lower - ends, ends - upper))[-_OUTLIERS_LISTED:][0]
    rows = np.flatnonzero((x.numbers <= lower - 0.999 * least) | (x.numbers >= upper + 0.999 * least))
    beyond = np.maximum(lower - x.numbers[rows], x.numbers[rows] - upper)
    rows = rows[np.argsort(-beyond, kind="stable")[: min(_OUTLIERS_LISTED, len(below) + len(above))]]
    listed = [{"row": row, "value": x.values[row]} for row in rows.tolist()]
    return {"lower": lower, "upper": upper, "rows": len(below) + len(above), "farthest": listed}


def _outlier_advice(
    x: Variable, outliers: dict[str, Any], by_group: TargetByGroup | None, columns: int
) -> dict[str, Any]:
    """Outliers that differ in the target are real values, perhaps a whole class, and clipping would flatten them."""
    if by_group is None:
        advice = (
            "Check them for errors. They may be just the rows that matter, so transform the column rather than clip it."
        )
        return {"safe_to_clip": False, "advice": advice}
    side = (x.numbers < outliers["lower"]) + 2 * (x.numbers > outliers["upper"]).astype(np.uint8)
    if by_group.strength(by_group.totals(RowGroups("", side, [""] * 3, []))).is_significant(columns):
        advice = f"They differ in {by_group.target.name}, so keep them. For a linear model, transform the column."
        return {"safe_to_clip": False, "advice": advice}
    return {
        "safe_to_clip": True,
        "advice": "Check them for errors. Trees cope with them; for a linear model, clip them.",
    }


def repeated_rows(variables: list[Variable]) -> int:
    """Rows that are copies of an earlier one. Ids are left out, as copies often get ids of their own."""
    compared = sorted((x for x in variables if x.kind not in ("id", "other")), key=lambda x: -x.distinct)
    if not compared or compared[0].distinct == len(compared[0].values):
        return 0
    frame = pl.DataFrame({str(i): x.values for i, x in enumerate(compared)})
    # The most varied columns alone rule out nearly all rows, and the others are then compared exactly.
    frame = frame.filter(frame[:, :3].hash_rows().is_duplicated())
    return len(frame) - frame.n_unique() if len(frame) else 0
