"""A recipe's features and discovery's candidates as text for a terminal."""

from __future__ import annotations

import textwrap

import polars as pl

from featwright.errors import counted
from featwright.report import wording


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


def discoveries(findings: pl.DataFrame, turned_down: bool) -> str:
    """The candidates that discovery kept and rejected. `findings` is what `Recipe.findings` gives."""
    kept, others = findings.filter("kept").sort("gain", descending=True), findings.filter(~pl.col("kept"))
    lines = [f"Discovered {counted(len(kept), 'feature')}, each shown with its effect on validation rows:"]
    lines = lines if len(kept) else ["No new feature helped beyond noise."]
    lines += [
        f"  {wording.loss_change(row['gain']):>17}  {row['feature']}: {row['about']}"
        for row in kept.iter_rows(named=True)
    ]
    if len(others):
        lines.append(f"Rejected {len(others)} more that had passed screening{':' if turned_down else '.'}")
        lines += [f"  {row['feature']}: {row['why_not']}" for row in others.iter_rows(named=True) if turned_down]
    return wording.printable("\n".join(lines))
