"""A run and a recipe in plain words, for a terminal."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping
from typing import Any

import polars as pl

from featwright.errors import counted, joined, listed

_WIDTH = 100
_MOST_COLUMNS_NAMED = 6


def printable(text: str) -> str:
    """Users' text stays text: a terminal would obey control characters."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def _figure(value: float, metric: str) -> str:
    if metric == "accuracy":
        return f"{value:.1%}"
    return (
        f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3f}" if metric not in ("rmse", "mae") else f"{value:.4g}"
    )


def summary(run: Mapping[str, Any], models: Mapping[str, str], metrics: Mapping[str, tuple[str, str]]) -> str:
    """`run` is what metrics.json holds. `metrics` has each one's title and meaning."""
    labels = run["labels"]
    kind = f"{len(labels)} classes: {listed(labels)}" if labels else "a number"
    lines = [f"Learnt to predict {run['target']} ({kind}) from {counted(run['rows'], 'row')}."]
    if run["rows_without_target"]:
        lines.append(f"Left out {counted(run['rows_without_target'], 'row')} with no {run['target']}.")
    lines.append(f"Made {counted(run['features'], 'feature')} from {counted(run['columns_used'], 'column')}.")
    if found := run["discovered"]:
        lines.append(f"Discovered {len(found)} of them{', above all' if len(found) > 3 else ':'} {joined(found[:3])}.")
    if left_out := [f"{name} ({why})" for name, why in run["columns_left_out"].items()]:
        if len(left_out) > _MOST_COLUMNS_NAMED:
            left_out[_MOST_COLUMNS_NAMED - 1 :] = [f"{len(left_out) - _MOST_COLUMNS_NAMED + 1} more"]
        lines.append(f"Not used: {joined(left_out)}.")
    best, *others = (models[row["model"]] for row in run["leaderboard"])
    lines.append(f"Chose {best}" + (f", which did better than {joined(others)}." if others else "."))
    lines += [
        "",
        f"What to expect on new rows, measured on {counted(run['scored_rows'], 'row')} that it had not seen",
    ]
    lines[-1] += f" ({run['scored_by']}):"
    headline = ["accuracy", "roc_auc"] if labels else ["mae", "r2"]
    for name in dict.fromkeys([*headline, run["metric"]]):
        if name in run["score"]:
            title, meaning = metrics[name]
            likely = " to ".join(_figure(end, name) for end in run["interval"].get(name, ()))
            lines.append(f"  {title:<9} {_figure(run['score'][name], name):>7}  (likely {likely})  {meaning}")
    lines += ["", _against_guessing(run)]
    return printable("\n".join(line if line[:1] == " " else textwrap.fill(line, _WIDTH) for line in lines))


def _against_guessing(run: Mapping[str, Any]) -> str:
    baseline = run["baseline"]
    if run["labels"]:
        loss, right = "log_loss", _figure(baseline["accuracy"], "accuracy")
        said = f"Always guessing the commonest class would be right {right} of the time."
    else:
        loss, said = "rmse", f"Always guessing the average would be off by {_figure(baseline['mae'], 'mae')}."
    if run["score"][loss] > 0.99 * baseline[loss]:
        said += " The model does no better than that: these columns say little about the target."
    return said


def explanation(features: pl.DataFrame) -> str:
    """`features` is what `describe` gives."""
    blocks = []
    for row in features.iter_rows(named=True):
        lines = [
            row["feature"],
            textwrap.fill(row["sentence"], _WIDTH, initial_indent="  ", subsequent_indent="  "),
        ]
        lines += [f"  formula: {row['formula']}", f"  from:    {', '.join(row['sources']) or 'no column'}"]
        lines += [f"  learnt:  {row['learnt']}"] if row["learnt"] else []
        lines += [] if row["gain"] is None else [f"  gain:    {row['gain']:+.2%} of the loss, on held-out rows"]
        blocks.append("\n".join(lines))
    return printable("\n\n".join(blocks))


def discoveries(findings: pl.DataFrame, turned_down: bool) -> str:
    """`findings` is what the recipe's method of that name gives."""
    kept, others = findings.filter("kept").sort("gain", descending=True), findings.filter(~pl.col("kept"))
    lines = [f"Discovered {counted(len(kept), 'feature')}, each shown with the share of the loss that it cuts:"]
    lines = lines if len(kept) else ["No new feature helped beyond noise."]
    lines += [f"  {row['gain']:+7.2%}  {row['feature']}: {row['about']}" for row in kept.iter_rows(named=True)]
    if len(others):
        lines.append(f"Turned down {len(others)} more that had passed screening{':' if turned_down else '.'}")
        lines += [f"  {row['feature']}: {row['why_not']}" for row in others.iter_rows(named=True) if turned_down]
    return printable("\n".join(lines))
