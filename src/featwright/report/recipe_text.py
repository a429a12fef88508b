"""A recipe's features and discovery's candidates as text for a terminal."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping

import polars as pl

from featwright.errors import counted, joined
from featwright.expr import Column, Feature
from featwright.plan import Plan
from featwright.plan.describe import before_preprocessing, meanings
from featwright.report import wording

_MOST_OTHERS = 40  # features that are only named
_NAME_WIDTH = 32


def overview(plan: Plan, importance: Mapping[str, float], lines: int) -> str:
    """A table of about so many lines: the most important features, or without `importance` the highest gains.

    Columns that belong together, such as dummies, are one row. `importance` is by the name of any one of them.
    """
    gains, meaning = {finding.feature: finding.gain for finding in plan.findings if finding.kept}, meanings(plan)
    families: dict[str, list[Column]] = {}
    for x in plan.outputs:
        families.setdefault(getattr(x, "family", None) or x.name, []).append(x)

    def rank(name: str) -> tuple[float, float, bool]:
        first = families[name][0]
        is_derived = isinstance(before_preprocessing(first), Feature)
        return -importance.get(first.name, 0), -(gains.get(name) or 0), not is_derived

    names = sorted(families, key=rank)
    labels = {name: own[0].name if len(own) == 1 else f"{name} ({len(own)} columns)" for name, own in families.items()}
    width = min(max(map(len, ["Feature", *labels.values()])), _NAME_WIDTH)
    header = f"{'Feature':{width}}  {'Importance  ' * bool(importance)}{'  Gain  ' * bool(gains)}"
    table, shown = [f"{header}Meaning"], 0
    while shown < len(names) and len(table) < lines:
        name = names[shown]
        first, gain = families[name][0], gains.get(name)
        figures = f"{wording.percent(importance.get(first.name)):>10}  " * bool(importance)
        figures += f"{'' if gain is None else f'{gain:.2%}':>6}  " * bool(gains)
        sentence = meaning[first] + " And so on." * (len(families[name]) > 1)
        table += [labels[name]] * (len(labels[name]) > width)
        start = f"{labels[name] if len(labels[name]) <= width else '':{width}}  {figures}"
        table += textwrap.wrap(sentence, wording.WIDTH, initial_indent=start, subsequent_indent=" " * len(header))
        shown += 1
    if others := [x.name for name in names[shown:] for x in families[name]]:
        table += ["", textwrap.fill(f"Also: {joined(others, _MOST_OTHERS)}.", wording.WIDTH, break_on_hyphens=False)]
    return wording.printable("\n".join(table))


def explanation(features: pl.DataFrame) -> str:
    """A paragraph for each feature. `features` is what `describe` gives."""
    blocks = []
    for row in features.iter_rows(named=True):
        lines = [
            row["feature"],
            textwrap.fill(row["sentence"], wording.WIDTH, initial_indent="  ", subsequent_indent="  "),
        ]
        lines += [f"  formula: {row['formula']}", f"  from:    {', '.join(row['sources']) or 'no column'}"]
        lines += [f"  learnt:  {row['learnt']}"] if row["learnt"] else []
        lines += [] if row["gain"] is None else [f"  effect:  {wording.loss_change(row['gain'])} on validation rows"]
        blocks.append("\n".join(lines))
    return wording.printable("\n\n".join(blocks))


def discoveries(findings: pl.DataFrame, list_rejected: bool) -> str:
    """The candidates that discovery kept and rejected. `findings` is what `Recipe.findings` gives."""
    kept, others = findings.filter("kept").sort("gain", descending=True), findings.filter(~pl.col("kept"))
    lines = [f"Discovered {counted(len(kept), 'feature')}, each shown with its effect on validation rows:"]
    lines = lines if len(kept) else ["No new feature helped beyond noise."]
    lines += [
        f"  {wording.loss_change(row['gain']):>17}  {row['feature']}: {row['about']}"
        for row in kept.iter_rows(named=True)
    ]
    if len(others):
        lines.append(f"Tried and rejected {len(others)} more{':' if list_rejected else '.'}")
        for (why,), rows in others.group_by("why_not", maintain_order=True) if list_rejected else ():
            lines += [f"  {why}", *(f"    {name}: {about}" for name, about in rows.select("feature", "about").rows())]
    return wording.printable("\n".join(lines))
