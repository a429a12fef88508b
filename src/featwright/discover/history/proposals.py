"""What a family proposes: one statistic of a related table, or a formula of several. Neither has values yet."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from featwright.discover.candidates import Candidate
from featwright.discover.history.sources import Source
from featwright.discover.history.timing import Timing, season_window
from featwright.history.spans import Span
from featwright.history.wording import name_prefix
from featwright.steps.history import Aggregate, Join, Lag, RelatedStep, SeasonalLag, TimeSince

_LEVELS = ("last", "mean", "decayed_mean", "min", "max")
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

    @property
    def is_level(self) -> bool:
        """Whether it is a typical or an extreme amount of its value, and so can be compared with another such."""
        return self.statistic in _LEVELS and self.value in self.source.values

    @property
    def subject(self) -> str:
        """The start of its name, such as orders_amount."""
        return name_prefix(self.source.linked.aggregation("mean", self.value))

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
class RelatedFormula:
    """Templates in which {0}, {1}, ... stand for the operands: other proposals, or columns of the main table.

    In `name`, a later operand goes without the table, or the table and value, that it shares with the first.
    """

    operands: tuple[RelatedProposal | Candidate, ...]
    formula: str
    name: str
    about: str
    is_level: bool = False  # of its first operand's value


RelatedProposal = Rollup | RelatedFormula
Proposals = Iterator[RelatedProposal]
FeatureValues = Mapping[str, Candidate]  # of the main table


def rollups_in(proposal: RelatedProposal | Candidate) -> list[Rollup]:
    if isinstance(proposal, RelatedFormula):
        return [x for operand in proposal.operands for x in rollups_in(operand)]
    return [proposal] if isinstance(proposal, Rollup) else []


def at_season(source: Source, timing: Timing, value: str | None, season: int) -> Rollup:
    """The value a season ago or, of irregular events, those that followed the cutoff a season ago."""
    window = season_window(timing, source.link, season)
    if timing.is_panel and value:
        return Rollup(source, "last", value, window, ago=season)
    ago = season if timing.is_on_grid and window == timing.cutoff_step else season - window
    return Rollup(source, source.total(value), value, window, ago=max(ago, source.link.delay))


def rate(total: Rollup) -> RelatedFormula:
    """Unlike an all-time total, this stays in range as time passes."""
    unit = "day" if total.source.link.has_dates else "unit"
    return RelatedFormula(
        (total, Rollup(total.source, "since_first")),
        "{0} / {1}",
        f"{{0}}_per_{unit}",
        f"{{0}}, per {unit} since the first",
    )


def difference(a: Rollup | Candidate, b: Rollup | Candidate) -> RelatedFormula:
    return RelatedFormula((a, b), "{0} - {1}", "{0}_minus_{1}", "{0}, minus {1}")


def ratio(a: Rollup | Candidate, b: Rollup | Candidate) -> RelatedFormula:
    return RelatedFormula((a, b), "{0} / {1}", "{0}_per_{1}", "{0}, divided by {1}")
