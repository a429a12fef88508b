"""Monotone constraints: a feature that a constrained column moves must move one way only."""

from __future__ import annotations

from collections.abc import Mapping

import polars as pl

from featwright.discover import thresholds as th
from featwright.discover.candidates import Candidate, NameRegistry, with_ancestors
from featwright.discover.structure.maker import Maker
from featwright.errors import without_notices
from featwright.plan.monotonicity import Direction, directions
from featwright.recipe import Recipe


class Constraints:
    """`given` has the direction of each column that the search starts from, where that is not 0."""

    def __init__(self, given: Mapping[Candidate, Direction]) -> None:
        self._known: dict[Candidate, Direction] = dict(given)
        self._columns = frozenset(given)
        self._booleans = [x for x in given if x.series.dtype == pl.Boolean and given[x]]

    def flags(self, names: NameRegistry) -> list[Candidate]:
        """The constrained booleans as numbers, as the order of a category's codes can't be proved."""
        return [Maker(names).derived(x, "flag", "flag({})", f"whether {x.name} is true") for x in self._booleans]

    def reach(self, x: Candidate) -> bool:
        return not self._columns.isdisjoint(x.sources)

    def of(self, x: Candidate) -> Direction:
        """The constraint that a model needs for it: 0 for none, and None if no constraint would do."""
        if x not in self._known:
            self._known[x] = self._proved(x) if self.reach(x) else 0
        return self._known[x]

    def _proved(self, x: Candidate) -> Direction:
        """From the plan of its real steps. What is learnt from rows could point another way after a refit."""
        made, signs = with_ancestors([x]), {column.name: self._known[column] for column in self._columns & x.sources}
        if any(own.values is None or own.refit for own in made) or None in signs.values():
            return None
        table = pl.DataFrame({column.name: column.series for column in x.sources}).head(th.PROBE_ROWS)
        with without_notices():
            plan = Recipe([step for own in made for step in own.steps]).fit(table).plan_
        return directions(plan, {name: sign or 0 for name, sign in signs.items()})[x.name]
