"""The search: it tests what each family proposes, and is the only thing that changes the state."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from featwright.discover import thresholds as th
from featwright.discover.candidates import Candidate, Derived, with_ancestors
from featwright.discover.cross_validation import CrossValidator, Trial
from featwright.discover.meaning import Meanings
from featwright.discover.screening import Residuals
from featwright.discover.state import Proposal, SearchState
from featwright.discover.thresholds import EFFORTS
from featwright.plan import Finding

__all__ = ["EFFORTS", "Search"]


class Search:
    def __init__(
        self,
        validator: CrossValidator,
        pool: list[Candidate],
        defaults: list[Candidate],
        effort: th.SearchEffort,
        room: int,
    ) -> None:
        self.validator, sample = validator, validator.sample
        self.findings: dict[Hashable, Finding] = {}
        self.dropped: dict[Candidate, str] = {}  # features that the model does better without, and why
        null = validator.residuals(validator.baseline.y_pred)
        codes, wide = frozenset(x for x in pool if _is_integer_code(x, null)), len(defaults) > th.WIDE_FEATURES
        trial = self._narrowed(defaults, effort.wide_features, null) if wide else validator.train(defaults)
        residuals, meanings = self._residuals(trial), Meanings(pool, null)
        self.state = SearchState(
            sample, validator, effort, defaults, pool, meanings, codes, room, trial, null, residuals
        )
        self._trends: list[Candidate] = []  # that were set aside
        self._loss_left = 1.0  # as a share of that with default preprocessing, which all recorded gains are shares of

    def _narrowed(self, defaults: list[Candidate], limit: int, null: Residuals) -> Trial:
        """A wide table's best features. The others would only slow each trial."""
        validator, first_cut = self.validator, th.WIDE_FIRST_CUT * limit
        ranked = sorted(defaults, key=lambda x: -null.own_gain([x] if x.values is not None else x.parents))
        broad = validator.train(ranked[:first_cut])
        narrow = validator.train(sorted(broad.features, key=lambda x: -broad.importance[x])[:limit])
        # Where a third does as well, the signal lies in few columns. A linear model may still gain from many weak
        # ones, and so may trees that get more rows than were searched.
        can_drop = validator.sample.has_all_rows and not validator.linear
        if can_drop and validator.compare(broad, narrow).share >= 0 and self._beats_baseline(broad):
            idle = ranked[max(first_cut, th.WIDE_FEATURES) :]
            self.dropped = dict.fromkeys(idle, "Among very many columns, it says too little about the target.")
        return narrow

    def _beats_baseline(self, trial: Trial) -> bool:
        return self.validator.compare(self.validator.baseline, trial).exceeds(th.BASELINE_Z)

    def _residuals(self, trial: Trial) -> list[Residuals]:
        return [self.validator.residuals(y_pred) for y_pred in (trial.weak_y_pred, trial.y_pred) if y_pred is not None]

    def test(self, proposal: Proposal) -> None:
        """Keep the candidates if they help together; failing that, if the few with the best screened gains do."""
        identities = {x.identity for x in with_ancestors(proposal.picks)}
        state = self.state = replace(self.state, tried=self.state.tried | identities)
        for name, about in filter(None, (draft.listed_as for draft in proposal.screened)):
            if name not in {x.name for x in with_ancestors(proposal.picks)}:
                why = "It explained too little of the model's errors to be cross-validated."
                self.findings[name] = Finding(name, proposal.family, about, False, None, 0.0, why)
        min_z = proposal.min_z_score + th.EXTRA_Z_IF_SMALL * (state.sample.is_small and proposal.min_z_score > 0)
        min_z = max(min_z, th.MIN_Z_FORWARD) if state.sample.folds.forward else min_z
        batch: list[Candidate] = []
        for x in proposal.picks:
            if self.validator.constraints.of(x) is None:
                self._record([x], proposal, "It could break a monotone constraint.")
            elif sum(other.width for other in batch) + x.width <= state.room:
                batch.append(x)
            else:
                self._record([x], proposal, "There was no room under the cap on features.")
        while batch:
            trial = self.validator.train([*state.trial.features, *batch])
            gain = self.validator.compare(state.trial, trial)
            if gain.is_worthwhile(min_z) and gain.share * self._loss_left > th.MIN_OWN_GAIN:
                return self._keep(batch, proposal, trial, gain.share)
            change = f"{'cut' if gain.share > 0 else 'raised'} the loss by {abs(gain.share):.2%}"
            self._record(batch, proposal, f"Its batch {change}, give or take {gain.standard_error:.2%}.")
            retry = len(batch) > th.RETRY_DIVISOR and (state.effort.rounds > 1 or state.sample.folds.forward)
            batch = sorted(batch, key=lambda x: -proposal.picks[x])[: retry * (len(batch) + 1) // th.RETRY_DIVISOR]
        return None

    def _own_gains(self, batch: list[Candidate], trial: Trial, gain: float) -> dict[Candidate, float]:
        """The batch's gain, shared by how much the loss rises without each candidate.

        They are left out in turn from the least used on, and one that is not missed stays out.
        """
        rises, idle, current = dict[Candidate, float](), list[Candidate](), trial
        for x in sorted(batch, key=lambda x: trial.importance[x]) if len(batch) > 1 else ():
            without = self.validator.without(trial, [*idle, x])
            rise = self.validator.compare(without, current)
            if rise.exceeds(th.MIN_OWN_Z) and rise.share > th.MIN_OWN_GAIN:
                rises[x] = rise.share
            else:
                idle, current = [*idle, x], without
        rises = rises or {max(batch, key=lambda x: trial.importance[x]): gain}
        while len(rises) > 1 and gain * min(rises.values()) < th.MIN_OWN_GAIN * sum(rises.values()):
            del rises[min(rises, key=lambda x: rises[x])]
        return {x: gain * rises[x] / sum(rises.values()) for x in batch if x in rises}

    def _keep(self, batch: list[Candidate], proposal: Proposal, trial: Trial, gain: float) -> None:
        state, kept = self.state, self._own_gains(batch, trial, gain * self._loss_left)
        if state.linear and len(kept) < len(batch):
            trial = replace(trial, y_pred=self.validator.without(trial, {*batch} - {*kept}).y_pred)
        self._record(batch, proposal, "Its batch helped, but the model did as well without it.")
        for x, own in kept.items():
            self.findings[x] = self.findings[x]._replace(kept=True, gain=own, why_not="")
        self._loss_left *= 1 - gain
        buildable = (x for x in kept if x.values is not None and not x.in_place and x.kind is not Derived.RANK)
        self.state = replace(
            state,
            pool=[*state.pool, *(x for x in buildable if x not in state.pool)],
            room=state.room - sum(x.width for x in kept),
            trial=replace(trial, features=[*state.trial.features, *kept], models=()),
            residuals=self._residuals(trial),
        )

    def _record(self, refused: Sequence[Candidate], proposal: Proposal, why: str) -> None:
        for x in refused:
            self.findings[x] = Finding(x.name, proposal.family, x.about, False, None, proposal.picks[x], why)

    def set_trends_aside(self, min_z_score: float = th.MIN_Z_FORWARD) -> None:
        """Later rows lie beyond the training range of a column that only grows with time.

        Where that harms, it would also hide what candidates add, so the search goes on without such columns.
        """
        state = self.state
        steady = [x for x in state.trial.features if not state.is_trend(x)]
        if steady and (trends := [x for x in state.trial.features if x not in steady]):
            trial = self.validator.train(steady)
            if (gain := self.validator.compare(state.trial, trial)).exceeds(min_z_score):
                why = (
                    f"It only grows with time, and leaving it out changed the loss on later rows by {-gain.share:+.2%}."
                )
                self._record(trends, Proposal("time", dict.fromkeys(trends, 0.0)), why)
                self.state = replace(state, trial=trial, residuals=self._residuals(trial))
                self.dropped |= dict.fromkeys(trends, why)
                self._trends = trends

    def settle_trends(self) -> None:
        """Beside the discovered features, such a column stays or comes back only if it clearly helps."""
        state = self.state
        if not any(finding.kept for finding in self.findings.values()):
            return
        if not self._trends:
            self.set_trends_aside(-th.MIN_Z_FORWARD)
        elif self.validator.compare(
            state.trial, trial := self.validator.train([*state.trial.features, *self._trends])
        ).is_worthwhile(th.MIN_Z_FORWARD):
            self.state = replace(state, trial=trial)
            for x in self._trends:
                del self.dropped[x], self.findings[x]

    def result(self) -> list[Candidate]:
        """Where nothing predicts the target, a gain only means that one model overfitted less than another."""
        found = [x for x in self.state.trial.features if x not in self.state.defaults]
        defaults = [x for x in self.state.defaults if x not in self.dropped]
        if not found or self._beats_baseline(self.state.trial):
            return defaults + found
        why = "Even with it, the model did no better than a constant prediction."
        self.findings |= {x: self.findings[x]._replace(kept=False, gain=None, why_not=why) for x in found}
        return defaults


def _is_integer_code(x: Candidate, null: Residuals) -> bool:
    """Whether a whole number's exact values explain much more than its ranges do."""
    if x.is_category or x.kind is Derived.DATE_PART or not th.FEW_LEVELS < x.levels < th.UNIQUE_SHARE * len(x.codes):
        return False
    if np.nanmax(x.numbers % 1):
        return False
    as_key = null.of(x, as_key=True)
    return bool(as_key.z > th.BEYOND_DOUBT_Z and as_key.gain > th.CODE_GAIN_RATIO * null.own_gain([x]))
