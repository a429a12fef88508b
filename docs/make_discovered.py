"""Rewrite the last section of discovery.md: the three discovered features with the highest gain in each real table.

FEATWRIGHT_DATA=path/to/tables python docs/make_discovered.py
"""

import json
import os
import warnings
from pathlib import Path

import featwright as fw
from featwright.plan.describe import as_sentence

PAGE = Path(__file__).with_name("discovery.md")
HEADING = "## What it finds on real tables\n"
INTRODUCTION = """
The three features with the highest gain, for trees and with default settings, in each of the benchmark's tables.
`docs/make_discovered.py` writes this section.

| Table | Feature | Gain | Meaning |
|---|---|---|---|
"""


def rows(data, entry):
    table = fw.read(data / entry["file"]).drop(entry["drop"])
    findings = fw.AutoFeatures(task=entry["task"]).fit(table, entry["target"]).findings()
    best = findings.filter("kept").sort("gain", descending=True).head(3).select("feature", "gain", "about").rows()
    cells = [f"`{name}` | {gain:.1%} | {as_sentence(about)}" for name, gain, about in best]
    for i, own in enumerate(cells or ["none | | No candidate reduced the loss."]):
        yield f"| {'' if i else entry['name']} | {own} |\n"


def main():
    warnings.simplefilter("ignore")
    data = Path(os.environ["FEATWRIGHT_DATA"])
    entries = [entry for entry in json.loads((data / "manifest.json").read_text()) if entry["lift"]]
    section = "".join(line for entry in entries for line in rows(data, entry))
    PAGE.write_text(PAGE.read_text().partition(HEADING)[0] + HEADING + INTRODUCTION + section)


if __name__ == "__main__":
    main()
