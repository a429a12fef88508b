"""A run's related tables, and the columns that they add to new rows."""

from __future__ import annotations

import copy
import functools
from collections.abc import Mapping
from typing import Any

from featwright.checks.stale_events import EventsEnd
from featwright.history.tables import RelatedTables
from featwright.models import FeatureKind
from featwright.naming import free_name
from featwright.plan.history import Attached
from featwright.recipe import Recipe


class AttachedColumns:
    """The columns that a run's recipes take from related tables. One that several recipes use is computed once."""

    def __init__(self, recipes: Mapping[FeatureKind, Recipe]) -> None:
        taken = {name for recipe in recipes.values() for name in recipe.plan_.training_columns}
        shared: dict[tuple[str, str], Attached] = {}
        self.names: dict[FeatureKind, dict[str, str]] = {kind: {} for kind in recipes}  # from each plan's own
        for kind, recipe in recipes.items():
            for x in recipe.plan_.attached:
                if (key := (x.name, x.aggregation.formula)) not in shared:
                    shared[key] = Attached(free_name(x.name, taken.__contains__), x.aggregation)
                    taken.add(shared[key].name)
                self.names[kind][x.name] = shared[key].name
        self.leaves = list(shared.values())
        tables = {name: table for recipe in recipes.values() for name, table in recipe._related_tables.tables.items()}
        self.tables = RelatedTables(tables, self.leaves)

    def using(self, related: Mapping[str, Any] | None) -> AttachedColumns:
        """With these tables in place of those of the same names."""
        if (tables := self.tables.replacing(related)) is self.tables:
            return self
        other = copy.copy(self)
        other.tables = tables
        vars(other).pop("ends", None)
        return other

    @functools.cached_property
    def ends(self) -> list[EventsEnd]:
        links = {x.aggregation.link.name: x.aggregation.link for x in self.leaves}
        return [EventsEnd(link, self.tables) for link in links.values() if link.time is not None]
