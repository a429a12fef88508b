"""What a family of candidates is given, and what it returns."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from featwright.discover import thresholds as th
from featwright.discover.candidates import Candidate, Derived, Measure, with_ancestors
from featwright.discover.cross_validation import CrossValidator, Trial
from featwright.discover.meaning import QUANTITIES, Meanings
from featwright.discover.sample import SearchSample
from featwright.discover.screening import Residuals
from featwright.discover.shortlist import Draft, Picks, pick, pick_linear


@dataclass(frozen=True)
class Proposal:
    """Candidates that are cross-validated as one batch."""

    family: str  # as `findings()` shows it
    picks: Picks
    min_z_score: float = th.MIN_Z  # of the gain, where the picks were not screened
    screened: Sequence[Draft] = ()  # what the picks were chosen from, where a user would ask whether it was tried


@dataclass(frozen=True, eq=False)
class SearchState:
    sample: SearchSample
    validator: CrossValidator
    effort: th.SearchEffort
    defaults: Sequence[Candidate]  # the features of default preprocessing
    pool: Sequence[Candidate]  # whatever has values, and so can be built on
    meanings: Meanings
    integer_codes: frozenset[Candidate]  # whole numbers whose exact value matters
    room: int  # for further columns
    trial: Trial  # of the features so far
    null_residuals: Residuals  # of a constant prediction
    # A strong model hides what a feature would make easy, so trees give a weak model's first, and then their own.
    residuals: Sequence[Residuals]
    tried: frozenset[Hashable] = frozenset()  # the identities of all that was proposed

    @property
    def linear(self) -> bool:
        return self.validator.linear

    @property
    def key_residuals(self) -> Sequence[Residuals]:
        """Trees half memorise a key, which hides it even from a weak model."""
        return self.residuals if self.linear else [self.null_residuals, *self.residuals]

    def is_trend(self, x: Candidate) -> bool:
        """Whether it only grows with time, as elapsed days do, so that a model would have to extrapolate."""
        if self.sample.periods is None or x.values is None or x.is_category:
            return False
        return bool((np.diff(x.numbers[np.lexsort([x.numbers, self.sample.periods])]) >= 0).all())

    def ranked(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        """By their importance to the model, with that of what is made from them."""
        weight, weak = Counter[Candidate](), self.residuals[0]
        for feature, share in self.trial.importance.items():
            weight.update({feature: share} | {x: share / len(feature.parents) for x in feature.parents})
        return sorted(candidates, key=lambda x: -weight[x] if x in weight else -weak.own_gain([x]) / th.UNUSED_DISCOUNT)

    @functools.cached_property
    def _established(self) -> list[Candidate]:
        """The table's own columns, the parts of dates, and whatever the features are or are made from."""
        used = set(with_ancestors(self.trial.features))
        established = (x for x in self.pool if x in used or not x.parents or x.kind is Derived.DATE_PART)
        return [x for x in established if not self.is_trend(x)]

    def numbers(self, *measures: Measure) -> list[Candidate]:
        """The numbers to build on, top-ranked first: those of these measures, or else quantities and moments."""
        wanted = measures or (*QUANTITIES, Measure.MOMENT)
        plain = (x for x in self._established if not x.is_category and x.kind is not Derived.COMBINATION)
        return self.ranked(x for x in plain if self.meanings.of(x) in wanted)[: self.effort.columns]

    def repeating(self, unused_too: bool = False) -> list[Candidate]:
        """The keys: categories, and numbers whose values repeat, top-ranked first."""
        among = self.pool if unused_too else self._established
        keys = (x for x in among if x.kind not in (Derived.WORD, Derived.COMBINATION) and self.recurs(x))
        distinct: dict[bytes, Candidate] = {}
        for x in sorted(keys, key=lambda x: (not x.is_category, bool(x.parents))):
            if self.meanings.of(x) is not Measure.COORDINATE:
                distinct.setdefault(x.partition, x)
        return self.ranked(distinct.values())[: self.effort.columns]

    def recurs(self, key: Candidate) -> bool:
        """Whether its values repeat, and come again in the rows to be predicted."""
        most = th.UNIQUE_SHARE if self.is_code(key) else th.NUMBER_UNIQUE_SHARE
        return key.levels <= most * self.sample.rows and self.sample.known_share(key.codes) > th.MIN_KNOWN_SHARE

    def is_code(self, x: Candidate) -> bool:
        return self.meanings.of(x) is Measure.CODE or x in self.integer_codes

    def categories(self) -> list[Candidate]:
        """The keys that are codes, or that have few values."""
        return [
            x
            for x in self.repeating()
            if self.is_code(x) or (x.levels <= th.FEW_LEVELS and self.meanings.of(x) is not Measure.SHARE)
        ]

    def pick(
        self, drafts: Sequence[Draft], limit: int, against: Sequence[Residuals] = (), tried: int = 0, overlap: float = 1
    ) -> Picks:
        """The drafts that the model is likeliest to gain from, screened against `residuals` unless others are given."""
        numbers = [draft for draft in drafts if self.linear and not draft.is_key]
        rest = [draft for draft in drafts if not self.linear or draft.is_key]
        picks = pick(rest, against or self.residuals, limit, tried, overlap)
        if numbers:
            X = self.validator.screened_matrix(self.trial.features)
            picks |= pick_linear(numbers, self.residuals[-1], X, 2 * limit, tried)
        return picks


CandidateFamily = Callable[[SearchState], list[Proposal]]
