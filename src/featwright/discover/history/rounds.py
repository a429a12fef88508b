"""Three rounds of proposing and ranking. Each builds on the best of the one before."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from featwright.clock import time_is_up
from featwright.discover.candidates import Candidate, with_ancestors
from featwright.discover.cross_validation import CrossValidator
from featwright.discover.history import combining, deepening, probes
from featwright.discover.history import thresholds as th
from featwright.discover.history.proposals import RelatedProposal, Rollup, rollups_in
from featwright.discover.history.ranking import Gains, Ranker, diverse, rank_scores
from featwright.discover.history.rows import RelatedRows
from featwright.discover.history.sources import Source
from featwright.plan.history import column_name

Item = TypeVar("Item")
Proposed = Iterator[tuple[str, RelatedProposal]]  # with the family's name


class Rounds:
    def __init__(self, rows: RelatedRows, validator: CrossValidator, effort: th.RelatedEffort) -> None:
        self.rows, self.validator, self.effort = rows, validator, effort
        self.ranker = Ranker(validator, effort.splits)
        self.family: dict[RelatedProposal, str] = {}  # of all that was proposed
        self.proposal: dict[Candidate, RelatedProposal] = {}  # of each feature
        self.gains: dict[Candidate, Gains] = {}  # in the latest round
        self.ranked: list[Candidate] = []  # the features that are still in the running, best first
        self.pool: list[Candidate] = []

    def run(self) -> None:
        for proposed in (self._probes, self._deepened, self._combined):
            self._rank(proposed())
            if time_is_up():
                break

    @property
    def naive_forecasts(self) -> list[Candidate]:
        """They stay whatever their rank, as a model can use them as a series' level in ways that the ranking can't."""
        proposals = (x for source in self.rows.sources for x in probes.naive_forecasts(source, self.rows.target_name))
        return [x for x in map(self.rows.made.get, proposals) if x is not None and x in self.gains]

    def _probes(self) -> Proposed:
        """Tables and families take turns, so that a wide table can't use up the round."""
        sources, columns = self.rows.sources, self.rows.columns
        streams = [_named(family.__name__, family(x, columns)) for family in probes.PROBES for x in sources]
        cutoffs = {column_name(x.link.cutoff) for x in sources if x.link.cutoff is not None} | self.rows.time_names
        for cutoff in (columns[name] for name in sorted(cutoffs) if name in columns):
            streams += [_named("parents", probes.ages(x, cutoff)) for x in sources]
        return itertools.islice(interleaved(streams), self.effort.probes)

    def _deepened(self) -> Proposed:
        subjects = self._subjects()
        values = [
            (source, source.timing, value) for source, value in subjects if value in source.values and source.timing
        ]
        for subject, family in itertools.product(values[: self.effort.deepened], deepening.DEEPENING):
            yield from _named(family.__name__, family(*subject, self.rows.columns))
        conditions = [(source, value) for source, value in subjects if value in source.conditions]
        for source, condition in conditions[: self.effort.deepened]:
            yield from _named("categories", deepening.categories(source, condition, self._values(source)))
        for source in self.rows.sources:
            for narrowed in self.rows.narrowed(source):
                best = self._values(source)[: th.MATCHED_VALUES]
                yield from _named("matching_events", deepening.matching_events(narrowed, source, best))

    def _combined(self) -> Proposed:
        scores = {self.proposal[x]: self.gains[x].score for x in self.ranked}
        best = list(scores)
        for proposal in best[: self.effort.repeated]:
            values = self._values(rollups_in(proposal)[0].source)[: th.REPEATED_VALUES]
            yield from _named(self.family[proposal], combining.repeated(proposal, values))
        yield from _named("blends", combining.blends(sorted(best, key=lambda x: -scores[x])))
        best = best[: self.effort.combined]
        for proposal in best:
            yield from _named("sides", combining.sides(proposal, self.rows.sources))
        pairs = (x for i, b in enumerate(best) for a in best[:i] for x in combining.comparisons(a, b))
        yield from _named("comparisons", itertools.islice(pairs, th.MAX_PAIRS))

    def _subjects(self) -> list[tuple[Source, str]]:
        """The values and conditions, by the total score of the features that use them."""
        scores = Counter[tuple[Source, str]]()
        for x in self.ranked:
            rollup = rollups_in(self.proposal[x])[0]
            scores.update({(rollup.source, text): self.gains[x].score for text in (rollup.value, rollup.where) if text})
        return [subject for subject, _ in scores.most_common()]

    def _values(self, source: Source) -> list[str]:
        """Top-ranked first."""
        ranked = [value for own, value in self._subjects() if own.name == source.name and value in source.values]
        return list(dict.fromkeys([*ranked, *source.values]))

    def _rank(self, proposed: Proposed) -> None:
        """The new proposals compete with the survivors of earlier rounds."""
        new = {proposal: family for family, proposal in proposed if proposal not in self.family}
        self.family |= new
        self.rows.make(new)
        # A difference from a constrained column would need a constraint of its own.
        made = {self.rows.made[x]: x for x in new if not self.validator.constraints.reach(self.rows.made[x])}
        numbers = [x for x in made if x.series.dtype.is_numeric()]
        pool, encoded = self.rows.preprocessed([x for x in made if not x.series.dtype.is_numeric()])
        self.pool += pool
        for x in encoded + numbers:
            self.proposal[x] = made.get(x) or next(made[own] for own in _origins(x) if own in made)
        if not (fresh := self._distinct_and_stationary(numbers) + encoded):
            return
        competing = list(dict.fromkeys([*self.ranked, *fresh, *self.naive_forecasts]))
        self.gains = self.ranker.gains([*self.rows.features, *competing])
        scores = {x: self.gains[x].score for x in competing if self.gains[x].score > 0}
        orders = sorted(scores, key=lambda x: -scores[x]), diverse(scores, th.SURVIVORS)
        self.ranked = list(dict.fromkeys(interleaved(orders)))[: th.SURVIVORS]

    def _distinct_and_stationary(self, numbers: Sequence[Candidate]) -> list[Candidate]:
        """Without those that repeat an earlier feature, and running statistics that mostly tell the time."""
        if not numbers:
            return []
        earlier = [
            x for x in (*self.rows.features, *self.ranked) if x.values is not None and not x.is_category and not x.refit
        ]
        periods = self.validator.sample.periods
        clock = np.zeros(self.validator.sample.rows) if periods is None else periods
        ranks = rank_scores([clock, *(x.numbers for x in (*earlier, *numbers))])
        similarity, kept = np.abs(ranks @ ranks.T), list(range(1, len(earlier) + 1))
        found = []
        for i, x in enumerate(numbers, len(earlier) + 1):
            proposal = self.proposal[x]
            drifts = isinstance(proposal, Rollup) and proposal.accumulates and similarity[0, i] > th.MAX_DRIFT
            repeats = similarity[i, kept].max(initial=0) > th.MAX_SIMILARITY
            if not drifts and not repeats and x.series.n_unique() > 1:
                kept.append(i)
                found.append(x)
        return found


def _origins(x: Candidate) -> Iterator[Candidate]:
    """Its ancestors, the nearest first."""
    return reversed(with_ancestors([x]))


def _named(family: str, proposals: Iterable[RelatedProposal]) -> Proposed:
    return ((family, proposal) for proposal in proposals)


def interleaved(streams: Iterable[Iterable[Item]]) -> Iterator[Item]:
    return (item for turn in itertools.zip_longest(*streams) for item in turn if item is not None)
