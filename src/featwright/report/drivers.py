"""What a run's predictions rest on, over all of its models: features, source columns and related tables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from featwright.report.run_record import RunRecord

Entry = Mapping[str, Any]  # a recipe, a feature or a column, as a report's data has it
_WORTH_A_CHART = 0.03  # a column's share of the importance


def merged_features(recipes: Sequence[Entry], run: RunRecord) -> list[dict[str, Any]]:
    """The features of all recipes as one list, most important first.

    A feature that several recipes share stands once, with its importances weighted as their models are. `models`
    names those that use it, unless all do.
    """
    members, merged = run.models.members, dict[tuple[str, str], dict[str, Any]]()
    total = sum(abs(member.weight) for member in members) or 1
    for recipe in recipes:
        own = [member for member in members if member.features == recipe["kind"]]
        weight = sum(abs(member.weight) for member in own) / total
        for feature in recipe["features"]:
            fresh = {**feature, "importance": 0.0, "models": []}
            entry = merged.setdefault((feature["name"], feature["meaning"]), fresh)
            entry["importance"] += weight * feature["importance"]
            entry["models"] += [member.title for member in own]
    for entry in merged.values():
        entry["models"] = list(dict.fromkeys(entry["models"])) if len(entry["models"]) < len(members) else []
    return [x | {"rank": rank} for rank, x in enumerate(sorted(merged.values(), key=lambda x: -x["importance"]))]


def features_by_column(features: Sequence[Entry]) -> dict[str, list[Entry]]:
    """The features that each source column goes into, in the given order."""
    found = defaultdict(list)
    for feature in features:
        for name in feature["columns"]:
            found[name].append(feature)
    return found


def features_to_chart(columns: Sequence[Entry], features: Sequence[Entry], most: int) -> list[Entry]:
    """A feature for each top column: one whose chart is by the column itself, or else the top one made from it."""
    made_from, chosen = features_by_column(features), list[Entry]()
    for name in [column["name"] for column in columns if column["importance"] >= _WORTH_A_CHART]:
        if unused := [x for x in made_from[name] if x["rates"] and all(x["rates"] != y["rates"] for y in chosen)]:
            chosen.append(min(unused, key=lambda x: (x["rates"]["columns"] != [name], x["columns"] != [name])))
    return chosen[:most]


def table_importances(features: Sequence[Entry]) -> dict[str | None, float]:
    """Each related table's share. None is the main table, and a feature from several counts equally for each."""
    shares: dict[str | None, float] = defaultdict(float)
    for feature in features:
        for table in (tables := feature["tables"] or [None]):
            shares[table] += feature["importance"] / len(tables)
    return shares
