"""A run's score in its place: beside guessing, and beside the same models on the raw columns."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from featwright.report import wording

_RIVALS = {
    "score": "this run",
    "without_suspects": "without the suspects",
    "raw": "raw columns",
    "baseline": "guessing",
}


def comparison(row: Mapping[str, Any]) -> dict[str, Any]:
    """The aggregate for a chart of one row of a report's scores."""
    scores = [(label, row[key]) for key, label in _RIVALS.items() if row[key] is not None]
    return {
        "type": "scores",
        "title": row["title"],
        "labels": [label for label, _ in scores],
        "values": [value for _, value in scores],
        "texts": [wording.score(value, row["metric"]) for _, value in scores],
        "interval": [row["low"], row["high"]],
    }


def verdict(row: Mapping[str, Any]) -> str:
    """Only a difference beyond the score's own interval is called clear."""
    score, metric = row["score"], row["metric"]

    def against(other: float, name: str) -> str:
        clear = row["low"] is not None and not row["low"] <= other <= row["high"]
        word = "better" if (score > other) == row["higher_is_better"] else "worse"
        how = f"clearly {word} than" if clear else "the same as" if score == other else "close to"
        return f"{how} {name} ({wording.score(other, metric)})"

    rivals = (("baseline", "always guessing the usual"), ("raw", "the same models on the raw columns"))
    said = ", and ".join(against(row[key], name) for key, name in rivals if row[key] is not None)
    return f"{row['title']} is {wording.score(score, metric)}{': ' * bool(said)}{said}."
