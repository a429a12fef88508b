"""The search of related tables: three rounds of proposing and ranking, and then a test of the best."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from featwright.clock import time_is_up
from featwright.discover.candidates import Candidate, with_ancestors
from featwright.discover.cross_validation import CrossValidator, Trial
from featwright.discover.history import combining, deepening, probes
from featwright.discover.history import thresholds as th
from featwright.discover.history.proposals import Proposal, Rollup, rollups_in
from featwright.discover.history.ranking import Gains, Ranker, diverse, rank_scores
from featwright.discover.history.rows import RelatedRows
from featwright.discover.history.sources import Source
from featwright.plan import Finding
from featwright.plan.history import column_name

Item = TypeVar("Item")
Proposed = Iterator[tuple[str, Proposal]]  # with the family's name

_REDUNDANT = "It is a key or the time, and beside the related tables' features it did not clearly help."


class RelatedFeatures(NamedTuple):
    pool: list[Candidate]  # what a later search may build on
    features: list[Candidate]
    room: int  # for a later search
    dropped: dict[Candidate, str]  # the table's own features that the model does better without, and why
    findings: list[Finding]


def search_related(rows: RelatedRows, validator: CrossValidator | None, effort: str, room: int) -> RelatedFeatures:
    """Without a validator, or without time, the result is a small default set."""
    if not room:
        return RelatedFeatures(list(rows.pool), list(rows.features), room, {}, [])
    if validator is None or time_is_up():
        proposals = list(_in_turns(map(probes.defaults, rows.sources)))[:room]
        rows.make(proposals)
        pool, features = rows.preprocessed([rows.made[x] for x in proposals])
        features = _within(features, room)
        return RelatedFeatures([*rows.pool, *pool], [*rows.features, *features], 0, {}, [])
    search = RelatedSearch(rows, validator, th.EFFORTS[effort])
    for proposed in (search.probes, search.deepened, search.combined):
        search.rank(proposed())
        if time_is_up():
            break
    return search.result(room)


class RelatedSearch:
    def __init__(self, rows: RelatedRows, validator: CrossValidator, effort: th.RelatedEffort) -> None:
        self.rows, self.validator, self.effort = rows, validator, effort
        self.ranker = Ranker(validator, effort.splits)
        self.family: dict[Proposal, str] = {}  # of all that was proposed
        self.proposal: dict[Candidate, Proposal] = {}  # of each feature
        self.gains: dict[Candidate, Gains] = {}  # in the latest round
        self.ranked: list[Candidate] = []  # the features that are still in the running, best first
        self.pool: list[Candidate] = []

    def probes(self) -> Proposed:
        """Tables and families take turns, so that a wide table can't use up the round."""
        sources, columns = self.rows.sources, self.rows.columns
        streams = [_named(family.__name__, family(x, columns)) for family in probes.PROBES for x in sources]
        cutoffs = {column_name(x.link.cutoff) for x in sources if x.link.cutoff is not None} | self.rows.time_names
        for cutoff in (columns[name] for name in sorted(cutoffs) if name in columns):
            streams += [_named("parents", probes.ages(x, cutoff)) for x in sources]
        return itertools.islice(_in_turns(streams), self.effort.probes)

    def deepened(self) -> Proposed:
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

    def combined(self) -> Proposed:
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

    def rank(self, proposed: Proposed) -> None:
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
        if not (fresh := self._distinct_and_steady(numbers) + encoded):
            return
        competing = [*self.ranked, *fresh]
        self.gains = self.ranker.gains([*self.rows.features, *competing])
        scores = {x: self.gains[x].score for x in competing if self.gains[x].score > 0}
        orders = sorted(scores, key=lambda x: -scores[x]), diverse(scores, th.SURVIVORS)
        self.ranked = list(dict.fromkeys(_in_turns(orders)))[: th.SURVIVORS]

    def _distinct_and_steady(self, numbers: Sequence[Candidate]) -> list[Candidate]:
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

    def result(self, room: int) -> RelatedFeatures:
        rows, validator = self.rows, self.validator
        unchanged = RelatedFeatures(list(rows.pool), list(rows.features), room, {}, [])
        if not self.ranked:
            return unchanged
        alone = validator.train(rows.features) if rows.features else validator.baseline
        own = [x for x in rows.features if not self._is_memorised(x)]
        kept, trial = self._best_set(own, alone, self._room_for_related(room))
        if not kept:
            return unchanged._replace(findings=self._findings([], alone, 0))
        # Ids and the passing of time mislead on later rows more often than validation shows, so they must clearly help.
        for suspects in ([x for x in own if is_suspect(x)] for is_suspect in (self._is_key, self._is_trend)):
            if suspects and not time_is_up():
                without = validator.train([x for x in trial.features if x not in suspects])
                trial = trial if validator.compare(without, trial).is_worthwhile(th.MIN_Z) else without
        dropped = dict.fromkeys((x for x in rows.features if x not in trial.features), _REDUNDANT)
        pool = self._pool(trial.features, kept)
        left = room - sum(x.width for x in kept) if pool else 0
        findings = self._findings(kept, trial, validator.compare(alone, trial).share)
        return RelatedFeatures(pool, list(trial.features), left, dropped, findings)

    def _best_set(self, own: Sequence[Candidate], alone: Trial, room: int) -> tuple[list[Candidate], Trial]:
        """The best few features, or more, as the paired test decides."""
        kept, best = list[Candidate](), alone
        ranked = self._with_linear_forms(self.ranked) if self.rows.linear else self.ranked
        clear = [x for x in ranked if self.gains[x].is_clear]
        batches = [tuple(_within(clear, max(round(share * room), 1))) for share in th.SIZES]
        crowd = tuple(_within(list(dict.fromkeys([*clear, *ranked])), room))
        for batch in filter(None, dict.fromkeys([*batches, crowd])):
            if kept and time_is_up():
                break
            trial = self.validator.train([*own, *batch])
            gain = self.validator.compare(best, trial)
            # The crowd was chosen partly for its luck on these rows. With groups, whose rows agree with each other,
            # the standard errors are too small.
            must_be_clear = not kept or batch not in batches or self.rows.has_groups
            may_help = gain.share + gain.standard_error > th.MIN_GAIN_MORE
            if gain.is_worthwhile(th.MIN_Z) if must_be_clear else may_help:
                kept, best = [x for x in batch if trial.importance[x]], trial
        return kept, replace(best, features=[*own, *kept])

    def _with_linear_forms(self, features: Sequence[Candidate]) -> list[Candidate]:
        forms = combining.linear_forms(features)
        self.rows.make(itertools.chain(*forms.values()))
        found = []
        for x, formulas in forms.items():
            for made in (x, *(self.rows.made[formula] for formula in formulas)):
                self.proposal[made], self.gains[made] = self.proposal[x], self.gains[x]
                found.append(made)
        return found

    def _room_for_related(self, room: int) -> int:
        gains = {x: max(own.validation, 0) for x, own in self.gains.items()}
        own = sum(gains[x] for x in self.rows.features if not _is_from(x, self.rows.link_names))
        reserved = int(th.OWN_ROOM * room) if own > th.OWN_SHARE * sum(gains.values()) else 0
        return min(room - reserved, th.MAX_FEATURES[self.rows.linear])

    def _is_key(self, x: Candidate) -> bool:
        return _is_from(x, self.rows.key_names - self.rows.time_names)

    def _is_trend(self, x: Candidate) -> bool:
        periods = self.validator.sample.periods
        if periods is None or x.values is None or x.is_category or not _is_from(x, self.rows.time_names):
            return False
        return bool(np.prod(rank_scores([periods, x.numbers]), axis=0).sum() > th.MAX_DRIFT)

    def _is_memorised(self, x: Candidate) -> bool:
        """Whether it comes from a key or the time, and little of its gain in training holds on validation rows."""
        gains = self.gains[x]
        return (
            _is_from(x, self.rows.key_names | self.rows.time_names)
            and gains.validation <= th.MIN_HELD_SHARE * gains.train
        )

    def _pool(self, features: Sequence[Candidate], kept: Sequence[Candidate]) -> list[Candidate]:
        """Only the row's own columns and its parents'.

        Formulas of statistics can't be read. And keys and statistics identify an entity, so encodings of them memorise
        its nearest rows, which later rows lack.
        """
        rows, used = self.rows, set(with_ancestors(features))
        usable = [x for x in kept if rollups_in(self.proposal[x])[0].statistic == "value"]
        pool = [x for x in rows.pool if not _is_from(x, rows.link_names) or (x in used and not self._is_key(x))]
        pool += [x for x in self.pool if x in with_ancestors(usable)]
        return list(dict.fromkeys([*pool, *(x for x in usable if x.values is not None and not x.in_place)]))

    def _findings(self, kept: Sequence[Candidate], trial: Trial, gain: float) -> list[Finding]:
        """The gain over the table alone is shared out by importance."""
        total = sum(trial.importance[x] for x in kept) or 1
        why = (
            "Higher-ranked features did as well without it."
            if kept
            else "The best of them did not clearly cut the loss."
        )
        return [
            Finding(
                x.name,
                self.family[self.proposal[x]].replace("_", " "),
                x.about,
                x in kept,
                gain * trial.importance[x] / total if x in kept else None,
                float(self.gains[x].score),
                "" if x in kept else why,
            )
            for x in dict.fromkeys([*kept, *self.ranked])
        ]


def _is_from(x: Candidate, names: Set[str]) -> bool:
    return {source.name for source in x.sources} <= names


def _origins(x: Candidate) -> Iterator[Candidate]:
    """Its ancestors, the nearest first."""
    return reversed(with_ancestors([x]))


def _named(family: str, proposals: Iterable[Proposal]) -> Proposed:
    return ((family, proposal) for proposal in proposals)


def _in_turns(streams: Iterable[Iterable[Item]]) -> Iterator[Item]:
    return (item for turn in itertools.zip_longest(*streams) for item in turn if item is not None)


def _within(features: Sequence[Candidate], room: int) -> list[Candidate]:
    """The first so many columns' worth."""
    return [x for x, end in zip(features, itertools.accumulate(x.width for x in features), strict=True) if end <= room]
