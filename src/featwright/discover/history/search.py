"""The search of related tables, and the test of the features that it ranks highest."""

from __future__ import annotations

import itertools
from collections.abc import Sequence, Set
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from featwright.clock import time_is_up
from featwright.discover.candidates import Candidate, with_ancestors
from featwright.discover.cross_validation import CrossValidator, Trial
from featwright.discover.history import combining, probes
from featwright.discover.history import thresholds as th
from featwright.discover.history.proposals import rollups_in
from featwright.discover.history.ranking import rank_scores
from featwright.discover.history.rounds import Rounds, interleaved
from featwright.discover.history.rows import RelatedRows
from featwright.plan import Finding

_REDUNDANT = "It is a key or the time, and added nothing significant to the related tables' features."


class RelatedFeatures(NamedTuple):
    pool: list[Candidate]  # what a later search may build on
    features: list[Candidate]
    room: int  # for a later search
    dropped: dict[Candidate, str]  # the table's own features that the model does better without, and why
    findings: list[Finding]


def search_related(rows: RelatedRows, validator: CrossValidator | None, effort: str, room: int) -> RelatedFeatures:
    """Without a validator, or once the time limit is reached, the result is a small default set."""
    if not room:
        return RelatedFeatures(list(rows.pool), list(rows.features), room, {}, [])
    if validator is None or time_is_up():
        proposals = list(interleaved(map(probes.defaults, rows.sources)))[:room]
        rows.make(proposals)
        pool, features = rows.preprocessed([rows.made[x] for x in proposals])
        features = _within(features, room)
        return RelatedFeatures([*rows.pool, *pool], [*rows.features, *features], 0, {}, [])
    rounds = Rounds(rows, validator, th.EFFORTS[effort])
    rounds.run()
    return _Selection(rounds).result(room)


class _Selection:
    """Decides by the paired test which of the ranked features to keep, and which keys and trends to drop."""

    def __init__(self, rounds: Rounds) -> None:
        self.rounds, self.rows, self.validator = rounds, rounds.rows, rounds.validator
        self.ranked, self.gains, self.proposal = rounds.ranked, dict(rounds.gains), dict(rounds.proposal)

    def result(self, room: int) -> RelatedFeatures:
        rows, validator = self.rows, self.validator
        unchanged = RelatedFeatures(list(rows.pool), list(rows.features), room, {}, [])
        if not self.ranked:
            return unchanged
        alone = validator.train(rows.features) if rows.features else validator.baseline
        own = [x for x in rows.features if not self._is_overfitted(x)]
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
        naive = self.rounds.naive_forecasts
        ranked = list(dict.fromkeys([*naive, *self.ranked]))
        ranked = self._with_linear_forms(ranked) if self.rows.linear else ranked
        significant = [x for x in ranked if x in naive or self.gains[x].is_significant]
        batches = [tuple(_within(significant, max(round(share * room), 1))) for share in th.SIZES]
        with_weak = tuple(_within(list(dict.fromkeys([*significant, *ranked])), room))
        for batch in filter(None, dict.fromkeys([*batches, with_weak])):
            if kept and time_is_up():
                break
            trial = self.validator.train([*own, *batch])
            gain = self.validator.compare(best, trial)
            # The last set was chosen partly for its luck on these rows. With groups, whose rows agree with each other,
            # the standard errors are too small.
            must_be_significant = not kept or batch not in batches or self.rows.has_groups
            may_help = gain.share + gain.standard_error > th.MIN_EXTRA_GAIN
            if gain.is_worthwhile(th.MIN_Z) if must_be_significant else may_help:
                kept, best = [x for x in batch if x in naive or trial.importance[x]], trial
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

    def _is_overfitted(self, x: Candidate) -> bool:
        """Whether it comes from a key or the time, and little of its gain in training holds on validation rows."""
        gains = self.gains[x]
        return (
            _is_from(x, self.rows.key_names | self.rows.time_names)
            and gains.validation <= th.MIN_VALIDATION_SHARE * gains.train
        )

    def _pool(self, features: Sequence[Candidate], kept: Sequence[Candidate]) -> list[Candidate]:
        """Only the row's own columns and its parents'.

        Formulas of statistics can't be read. And keys and statistics identify an entity, so encodings of them memorise
        its nearest rows, which later rows lack.
        """
        rows, used = self.rows, set(with_ancestors(features))
        usable = [x for x in kept if rollups_in(self.proposal[x])[0].statistic == "value"]
        pool = [x for x in rows.pool if not _is_from(x, rows.link_names) or (x in used and not self._is_key(x))]
        pool += [x for x in self.rounds.pool if x in with_ancestors(usable)]
        return list(dict.fromkeys([*pool, *(x for x in usable if x.values is not None and not x.in_place)]))

    def _findings(self, kept: Sequence[Candidate], trial: Trial, gain: float) -> list[Finding]:
        """The gain over the table alone is shared out by importance."""
        total = sum(trial.importance[x] for x in kept) or 1
        why = (
            "Higher-ranked features did as well without it."
            if kept
            else "The best related features did not reduce the loss significantly."
        )
        return [
            Finding(
                x.name,
                self.rounds.family[self.proposal[x]].replace("_", " "),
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


def _within(features: Sequence[Candidate], room: int) -> list[Candidate]:
    """The first so many columns' worth."""
    return [x for x, end in zip(features, itertools.accumulate(x.width for x in features), strict=True) if end <= room]
