"""A recipe's features and discovery's candidates as text for a terminal."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from featwright.errors import counted, joined
from featwright.plan import Plan
from featwright.report import wording
from featwright.report.feature_families import AS_GIVEN, families, family_meanings

_MOST_OTHERS = 40  # features that are only named
_NAME_WIDTH = 40  # a longer name has a line of its own


class _Row(NamedTuple):
    label: str
    importance: float
    gain: float | None
    meaning: str  # empty for a column as it is
    members: list[str]


def overview(plan: Plan, importance: Mapping[str, float], lines: int) -> str:
    """A table of about so many lines: the most important features, or without `importance` the highest gains.

    Columns that belong together, such as dummies, are one row. `importance` is by the name of any one of them.
    """
    gains = {finding.feature: finding.gain for finding in plan.findings if finding.kept}
    rows = [
        _Row(
            f"{name} ({len(positions)} columns)" if positions[1:] else name,
            importance.get(plan.names[positions[0]], 0),
            gains.get(name),
            "" if meaning == AS_GIVEN else meaning,
            [plan.names[position] for position in positions],
        )
        for (name, positions), meaning in zip(families(plan), family_meanings(plan), strict=True)
    ]
    rows.sort(key=lambda row: (-row.importance, -(row.gain or 0), not row.meaning))
    width = min(max(len(label) for label in ["Feature", *(row.label for row in rows[:lines])]), _NAME_WIDTH)
    header = f"{'Feature':{width}}  {'Importance  ' * bool(importance)}{' Gain  ' * bool(gains)}"
    table = [f"{header}Meaning"]
    while rows and len(table) < lines:
        row = rows.pop(0)
        figures = f"{row.importance:>10.1%}  " * bool(importance)
        figures += f"{'' if row.gain is None else f'{row.gain:.1%}':>5}  " * bool(gains)
        table += [row.label] * (len(row.label) > width)
        start = f"{row.label if len(row.label) <= width else '':{width}}  {figures}"
        meaning = row.meaning or "(as it is)"
        table += textwrap.wrap(meaning, wording.WIDTH, initial_indent=start, subsequent_indent=" " * len(header))
    if others := [name for row in rows for name in row.members]:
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
    lines = lines if len(kept) else ["No new feature helped significantly."]
    lines += [
        f"  {wording.loss_change(row['gain']):>17}  {row['feature']}: {row['about']}"
        for row in kept.iter_rows(named=True)
    ]
    if len(others):
        lines.append(f"Tried and rejected {len(others)} more{':' if list_rejected else '.'}")
        for (why,), rows in others.group_by("why_not", maintain_order=True) if list_rejected else ():
            lines += [f"  {why}", *(f"    {name}: {about}" for name, about in rows.select("feature", "about").rows())]
    return wording.printable("\n".join(lines))
