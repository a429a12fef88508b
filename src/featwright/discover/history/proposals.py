"""What a family proposes: one statistic of a related table, or a formula of several. Neither has values yet."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from featwright.discover.candidates import Candidate
from featwright.discover.history.sources import Source
from featwright.history.spans import Span
from featwright.steps.history import Aggregate, Join, Lag, RelatedStep, SeasonalLag, TimeSince

_RUNNING = ("count", "distinct", "sum", "mean", "std", "min", "max", "share", "since_first")


@dataclass(frozen=True)
class Rollup:
    """The arguments of a step that makes one column. Lengths of time are in ticks, and no window is all time."""

    source: Source
    statistic: str
    value: str | None = None
    window: int | None = None
    where: str | None = None
    ago: int = 0
    lag: int = 1
    half_life: int | None = None

    @property
    def accumulates(self) -> bool:
        """Whether it covers ever more events as time passes."""
        return self.source.timing is not None and self.window is None and self.statistic in _RUNNING

    def step(self) -> RelatedStep:
        table, statistic, value = self.source.name, self.statistic, self.value or ()
        window, ago = self._span(self.window), self._span(self.ago)
        if statistic == "value":
            return Join(table, value)
        events: dict[str, Any] = {"where": self.where, "same": list(self.source.link.same) or ()}
        if statistic.startswith("since_"):
            return TimeSince(table, "first" if statistic == "since_first" else "last", **events)
        if statistic == "last" and ago:
            return SeasonalLag(table, value, ago, tolerance=window, **events)
        if statistic == "last":
            return Lag(table, value, self.lag, **events)
        events |= {"statistics": statistic} | ({"columns": value} if value else {})
        return Aggregate(table, windows=window or "all", ago=ago, half_life=self._span(self.half_life), **events)

    def _span(self, ticks: int | None) -> Span | None:
        link = self.source.link
        if not ticks:
            return None
        if link.has_dates:
            return link.short_span(ticks)
        return ticks / link.unit if ticks % link.unit else ticks // link.unit


@dataclass(frozen=True)
class Formula:
    """Templates in which {0}, {1}, ... stand for the operands: rollups, or columns of the main table.

    In `name`, a later operand goes without the table, or the table and value, that it shares with the first.
    """

    operands: tuple[Rollup | Candidate, ...]
    formula: str
    name: str
    about: str


Proposal = Rollup | Formula


def rollups_in(proposal: Proposal) -> list[Rollup]:
    return [proposal] if isinstance(proposal, Rollup) else [x for x in proposal.operands if isinstance(x, Rollup)]


def moved(proposal: Proposal, **changes: Any) -> Proposal:
    """The same proposal, with these fields changed in each of its rollups."""
    if isinstance(proposal, Rollup):
        return replace(proposal, **changes)
    operands = tuple(replace(x, **changes) if isinstance(x, Rollup) else x for x in proposal.operands)
    return replace(proposal, operands=operands)


def difference(a: Rollup | Candidate, b: Rollup | Candidate) -> Formula:
    return Formula((a, b), "{0} - {1}", "{0}_minus_{1}", "{0}, minus {1}")


def ratio(a: Rollup | Candidate, b: Rollup | Candidate) -> Formula:
    return Formula((a, b), "{0} / {1}", "{0}_per_{1}", "{0}, divided by {1}")
