"""What a run's page concludes from its figures: how good the score is, why a model was chosen, what matters."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from featwright.report import wording
from featwright.report.counting import ChartData
from featwright.report.run_record import RunRecord

_COMPARED = {
    "score": "this run",
    "without_suspects": "without the suspects",
    "raw": "raw columns",
    "baseline": "guessing",
}


def comparison(row: Mapping[str, Any]) -> ChartData:
    """The chart of one row of a report's scores."""
    scores = [(label, row[key]) for key, label in _COMPARED.items() if row[key] is not None]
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

    others = (("baseline", "always guessing"), ("raw", "the same models on the raw columns"))
    clauses = ", and ".join(against(row[key], name) for key, name in others if row[key] is not None)
    return f"{row['title']} is {wording.score(score, metric)}{': ' * bool(clauses)}{clauses}."


def choice_reason(run: RunRecord) -> str:
    """Why the chosen model is not the first on the leaderboard. It is empty if it is."""
    best = run.models.leaderboard[0]
    if best.chosen:
        return ""
    if run.models.guessing_won:
        rule = "on the test rows it did no better than guessing"
    elif best.note:
        rule = "see its note"
    elif best.tried:  # a blend has no configurations of its own
        rule = "this metric moves in steps, so the choice weighs log loss too"
    else:
        rule = "a blend is chosen only if it is clearly better than a simpler choice"
    return f"The first row was not chosen: {rule}."


def column_importance(recipes: Sequence[Mapping[str, Any]], run: RunRecord) -> list[tuple[str, float]]:
    """Each source column's share of a blend's importance, largest first. A feature's sources share its part equally."""
    shares: dict[str, float] = defaultdict(float)
    for recipe in recipes:
        weight = sum(abs(member.weight) for member in run.models.members if member.features == recipe["kind"])
        for feature in recipe["features"]:
            for source in feature["sources"]:
                shares[source] += weight * feature["importance"] / len(feature["sources"])
    total = sum(shares.values()) or 1
    return sorted(((name, share / total) for name, share in shares.items()), key=lambda entry: -entry[1])


def table_importance(recipes: Sequence[Mapping[str, Any]], run: RunRecord) -> dict[str | None, tuple[float, list[str]]]:
    """Each related table's share of the importance, and its features, most important first. None is the main table."""
    shares: dict[str | None, Counter[str]] = defaultdict(Counter)
    for recipe in recipes:
        weight = sum(abs(member.weight) for member in run.models.members if member.features == recipe["kind"])
        for feature in recipe["features"]:
            for table in (tables := feature["tables"] or [None]):
                shares[table][feature["name"]] += weight * feature["importance"] / len(tables)
    total = sum(own.total() for own in shares.values()) or 1
    return {table: (own.total() / total, [name for name, _ in own.most_common()]) for table, own in shares.items()}
