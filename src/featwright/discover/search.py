"""The state of a search: the features so far, the model's errors with them, and what was found."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from featwright.discover.candidates import Candidate, with_ancestors
from featwright.discover.gate import Gate, Trial
from featwright.discover.picking import Screened, pick, pick_linear
from featwright.discover.screen import Errors
from featwright.plan import Finding

_LEAST_GAIN = 0.001
_ERRORS_NEEDED = 0.5  # screening has already shown each candidate to be beyond chance
_MORE_WITH_FEW_ROWS = 0.6
_WIDE = 150  # features
_UNUSED = 0.01  # of its batch's importance


@dataclass(frozen=True)
class Effort:
    rows: int  # searched
    columns: int  # combined in pairs
    picks: int  # of each family
    rounds: int
    of_wide: int  # the features of a wide table that the gate trains on


EFFORTS = {
    "quick": Effort(rows=5_000, columns=16, picks=6, rounds=1, of_wide=40),
    "normal": Effort(rows=20_000, columns=60, picks=12, rounds=1, of_wide=80),
    "thorough": Effort(rows=60_000, columns=120, picks=16, rounds=2, of_wide=150),
}


class Search:
    def __init__(self, gate: Gate, pool: list[Candidate], base: list[Candidate], effort: Effort, room: int) -> None:
        self.gate, self.sample, self.linear, self.effort = gate, gate.sample, gate.linear, effort
        self.pool = pool  # whatever needs no learning, and so can be combined further
        self.base, self.room = base, room
        self.findings: dict[Candidate, Finding] = {}
        self.binned: dict[Candidate, Candidate] = {}
        self.seen: set[object] = set()  # what has been made, so that a later round doesn't make it again
        self.unexplained = gate.errors(gate.guessing.strong)  # the errors of no model at all
        self._mark_codes()
        self.idle: list[Candidate] = []
        self._adopt(gate.train(base) if len(base) <= _WIDE else self._narrowed())

    def _narrowed(self) -> Trial:
        """A wide table's best features. The others would only slow each trial."""
        most = self.effort.of_wide
        ranked = sorted(self.base, key=self._gain_alone, reverse=True)
        broad = self.gate.train(ranked[: 3 * most])
        narrow = self.gate.train(sorted(broad.features, key=broad.importance.__getitem__, reverse=True)[:most])
        # Where a third does as well, the signal lies in few columns. A linear model may still gain from many weak ones.
        if not self.linear and self.gate.compare(broad, narrow).gain >= 0 and self._beats_guessing(broad):
            self.idle = ranked[max(3 * most, _WIDE) :]
        return narrow

    def _beats_guessing(self, trial: Trial) -> bool:
        return self.gate.compare(self.gate.guessing, trial).beyond(2)

    def _gain_alone(self, feature: Candidate) -> float:
        source = feature if feature.values is not None else feature.parents[0]
        return self.unexplained.own_gain([source], as_keys=source.is_category)

    def _adopt(self, trial: Trial) -> None:
        self.trial = trial
        self.strong = self.gate.errors(trial.strong)
        # A strong model hides what a feature would make easy, so a weak one's errors are screened too.
        self.views = [self.strong] if self.linear else [self.gate.errors(trial.weak), self.strong]
        # Trees half learn a key by heart, which hides it even from a weak model. So keys also face none.
        self.key_views = self.views if self.linear else [self.unexplained, *self.views]

    @property
    def features(self) -> list[Candidate]:
        return self.trial.features

    def ranked(self, ideas: Iterable[Candidate]) -> list[Candidate]:
        """By how much the model leans on them, or on what is made from them."""
        weight: dict[Candidate, float] = {}
        for feature, share in self.trial.importance.items():
            for idea in (feature, *feature.parents):
                weight[idea] = weight.get(idea, 0) + (share if idea is feature else share / len(feature.parents))
        return sorted(ideas, key=lambda x: -(weight[x] if x in weight else self.views[0].own_gain([x]) / 4))

    def _established(self) -> list[Candidate]:
        """The table's own columns, and whatever the features are or are made from."""
        used = set(with_ancestors(self.features))
        return [x for x in self.pool if (x in used or not x.parents or "date" in x.tags) and "word" not in x.tags]

    def numbers(self, most: int) -> list[Candidate]:
        return self.ranked(x for x in self._established() if not x.is_category and not x.tags & {"code", "combined"})[
            :most
        ]

    def keys(self, most: int, any_reading: bool = False) -> list[Candidate]:
        """Categories, and numbers whose values repeat."""
        among = (
            x for x in (self.pool if any_reading else self._established()) if not x.tags & {"word", "combined", "rank"}
        )
        return self.ranked(filter(self._recurs, among))[:most]

    def _recurs(self, key: Candidate) -> bool:
        """A key is of no use if held-out rows have new values, as a later day or another person does."""
        if key.levels > self.sample.rows * (0.9 if key.is_category or "code" in key.tags else 0.1):
            return False
        split = self.sample.splits[0]
        learnt = np.bincount(key.codes[split.learn], minlength=key.levels) > 0
        return bool(learnt[key.codes[split.held]].mean() > 0.05)

    def categories(self) -> list[Candidate]:
        """The keys whose order means little, or that have few values."""
        return [
            key for key in self.keys(self.effort.columns) if key.is_category or key.levels <= 30 or "code" in key.tags
        ]

    def pick(
        self,
        candidates: Sequence[Screened],
        most: int = 0,
        tried: int = 0,
        views: Sequence[Errors] | None = None,
        overlap: float = 1,
    ) -> list[Candidate]:
        """`views` are the errors to screen against, in place of the usual ones."""
        most = most or self.effort.picks
        if not self.linear or (views and self.strong not in views):
            return pick(candidates, views or self.views, most, tried, overlap)
        keys, numbers = [c for c in candidates if c.is_key], [c for c in candidates if not c.is_key]
        X = self.gate.held_out_matrix(self.features) if numbers else np.empty(0)
        return pick(keys, self.views, most, tried, overlap) + pick_linear(numbers, self.strong, X, 2 * most, tried)

    def _mark_codes(self) -> None:
        """A whole number is a code if its exact values say much more than its ranges do."""
        errors = self.unexplained
        for x in self.pool:
            if (
                not x.is_category
                and 30 < x.levels < 0.9 * self.sample.rows
                and "date" not in x.tags
                and not np.nanmax(x.numbers % 1)
            ):
                as_key = errors.of_codes(x.codes[errors.rows])
                if as_key.z > 4 and as_key.gain > 2 * errors.own_gain([x]):
                    x.tags.add("code")

    def consider(self, family: str, ideas: Sequence[Candidate], errors_needed: float = _ERRORS_NEEDED) -> None:
        """Keep the ideas if they help together; failing that, if the most promising few do."""
        if self.sample.is_small and errors_needed > 0:
            errors_needed += _MORE_WITH_FEW_ROWS  # here a batch that helps by luck is as likely as one that truly helps
        batch: list[Candidate] = []
        for idea in ideas:
            if sum(x.width for x in batch) + idea.width <= self.room:
                batch.append(idea)
            else:
                self._record(idea, family, None, "There was no room under the cap on features.")
        while batch:
            trial = self.gate.train([*self.features, *batch])
            verdict = self.gate.compare(self.trial, trial)
            if (verdict.gain > _LEAST_GAIN or errors_needed < 0) and verdict.beyond(errors_needed):
                self._keep(family, batch, trial, verdict.gain)
                return
            why = f"Its batch {'cut' if verdict.gain > 0 else 'raised'} the loss by {abs(verdict.gain):.2%}"
            why += f", give or take {verdict.error:.2%}."
            for idea in batch:
                self._record(idea, family, None, why)
            retry = len(batch) > 3 and self.effort.rounds > 1
            batch = sorted(batch, key=lambda idea: -idea.promise)[: (len(batch) + 1) // 3 if retry else 0]

    def _keep(self, family: str, batch: list[Candidate], trial: Trial, gain: float) -> None:
        """A batch's gain is shared out by how much the model leant on each."""
        total = sum(trial.importance[idea] for idea in batch) or 1
        for idea in batch:
            if self.linear or trial.importance[idea] > _UNUSED * total:
                self._record(idea, family, gain * trial.importance[idea] / total, "")
                self.room -= idea.width
                if idea.values is not None and idea not in self.pool and "in place" not in idea.tags:
                    self.pool.append(idea)
            else:
                self._record(idea, family, None, "The model hardly used it.")
                trial.features.remove(idea)
        self._adopt(trial)

    def _record(self, idea: Candidate, family: str, gain: float | None, why: str) -> None:
        self.findings[idea] = Finding(idea.name, family, idea.about, gain is not None, gain, idea.promise, why)

    def result(self) -> list[Candidate]:
        """Where nothing predicts the target, a gain only means that one model overfitted less than another."""
        found = [idea for idea in self.features if idea not in self.base]
        if self._beats_guessing(self.trial):
            return self.base + found
        for idea in found:
            self._record(idea, self.findings[idea].family, None, "Even with it, the model did no better than guessing.")
        return self.base
