"""A recipe's features and discovery's candidates as text for a terminal."""

from __future__ import annotations

import textwrap

import polars as pl

from featwright.errors import counted
from featwright.report import wording


def explanation(features: pl.DataFrame) -> str:
    """`features` is what `describe` gives."""
    blocks = []
    for row in features.iter_rows(named=True):
        lines = [
            row["feature"],
            textwrap.fill(row["sentence"], wording.WIDTH, initial_indent="  ", subsequent_indent="  "),
        ]
        lines += [f"  formula: {row['formula']}", f"  from:    {', '.join(row['sources']) or 'no column'}"]
        lines += [f"  learnt:  {row['learnt']}"] if row["learnt"] else []
        lines += [] if row["gain"] is None else [f"  gain:    {row['gain']:+.2%} of the loss, on held-out rows"]
        blocks.append("\n".join(lines))
    return wording.printable("\n\n".join(blocks))


def discoveries(findings: pl.DataFrame, turned_down: bool) -> str:
    """`findings` is what the recipe's method of that name gives."""
    kept, others = findings.filter("kept").sort("gain", descending=True), findings.filter(~pl.col("kept"))
    lines = [f"Discovered {counted(len(kept), 'feature')}, each shown with the share of the loss that it cuts:"]
    lines = lines if len(kept) else ["No new feature helped beyond noise."]
    lines += [f"  {row['gain']:+7.2%}  {row['feature']}: {row['about']}" for row in kept.iter_rows(named=True)]
    if len(others):
        lines.append(f"Turned down {len(others)} more that had passed screening{':' if turned_down else '.'}")
        lines += [f"  {row['feature']}: {row['why_not']}" for row in others.iter_rows(named=True) if turned_down]
    return wording.printable("\n".join(lines))
