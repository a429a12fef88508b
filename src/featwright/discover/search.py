"""The search: it tests what each family proposes, and is the only thing that changes the state."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

from featwright.discover import thresholds as th
from featwright.discover.candidates import Candidate, Derived, with_ancestors
from featwright.discover.cross_validation import CrossValidator, Gain, Trial
from featwright.discover.meaning import Meanings
from featwright.discover.screening import Residuals
from featwright.discover.shortlist import Evidence
from featwright.discover.state import Proposal, SearchState
from featwright.discover.thresholds import EFFORTS
from featwright.plan import Finding
from featwright.steps import LinearScore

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
        self._last_kept: Trial | None = None  # of the last batch that helped, with its models
        self._passengers: set[Candidate] = set()  # which were in such a trial, but are not needed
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
        min_z = self._min_z_score(proposal)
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
            self._record(batch, proposal, f"Its batch {_change(gain)}.")
            retry = len(batch) > th.RETRY_DIVISOR and (state.effort.rounds > 1 or state.sample.folds.forward)
            batch = sorted(batch, key=lambda x: -proposal.picks[x].gain)[: retry * (len(batch) + 1) // th.RETRY_DIVISOR]
        return None

    def _min_z_score(self, proposal: Proposal) -> float:
        """Cross-validation has little power, so the more screening has shown, the less is asked of it."""
        sample, min_z = self.state.sample, proposal.min_z_score
        if margins := [x.margin for x in proposal.picks.values() if x.margin is not None]:
            return max(_z_score_after(max(margins)), th.MIN_SCREENED_Z_FORWARD * sample.folds.forward)
        if sample.folds.forward:
            return th.MIN_Z_FORWARD
        return min_z + th.EXTRA_Z_IF_SMALL * (sample.is_small and min_z > 0)

    def _keep(self, batch: list[Candidate], proposal: Proposal, trial: Trial, gain: float) -> None:
        margins = {x: proposal.picks[x].margin for x in batch}
        min_z = {x: max(0 if own is None else _z_score_after(own), th.MIN_OWN_Z) for x, own in margins.items()}
        self._passengers -= {*batch}  # a later round may propose one again
        kept = _shared(gain * self._loss_left, self._rises(min_z, trial))
        self._record(batch, proposal, "Its batch helped, but the model did as well without it.")
        self._adopt(trial, kept, {*batch} - {*kept})
        self._last_kept, self._loss_left, pool = trial, self._loss_left * (1 - gain), self.state.pool
        buildable = (x for x in kept if x.values is not None and not x.in_place and x.kind is not Derived.RANK)
        self.state = replace(self.state, pool=[*pool, *(x for x in buildable if x not in pool)])

    def drop_superseded(self) -> None:
        """A feature may have stood in for a better one that came later, to which its gain then goes."""
        found = {x: self.findings[x] for x in self.state.trial.features if x in self.findings}
        has_score = any(x.identity is LinearScore for x in with_ancestors(found))  # it supersedes its own terms
        if self._last_kept is None or has_score or len({finding.family for finding in found.values()}) < 2:
            return
        gains = {x: finding.gain or 0.0 for x, finding in found.items()}
        rises = self._rises(dict.fromkeys(found, th.MIN_OWN_Z), self._last_kept)
        kept = _shared(sum(gains.values()), {x: min(gains[x], rise) for x, rise in rises.items()})
        why = "It helped at first, but later features do the same."
        self.findings |= {x: finding._replace(kept=False, gain=None, why_not=why) for x, finding in found.items()}
        self._adopt(self._last_kept, kept, {*found} - {*kept})

    def _rises(self, min_z: dict[Candidate, float], trial: Trial) -> dict[Candidate, float]:
        """By how much the loss rises without each of these features of the trial. One is always left.

        They are left out in turn from the least used on, and stay out unless the rise has their z-score.
        """
        rises, idle = dict[Candidate, float](), [x for x in trial.features if x in self._passengers]
        current = self.validator.without(trial, idle) if idle else trial
        for x in sorted(min_z, key=lambda x: trial.importance[x]) if len(min_z) > 1 else ():
            without = self.validator.without(trial, [*idle, x])
            rise = self.validator.compare(without, current)
            if rise.exceeds(min_z[x]) and rise.share > th.MIN_OWN_GAIN:
                rises[x] = rise.share
            else:
                idle, current = [*idle, x], without
        return rises or {max(min_z, key=lambda x: trial.importance[x]): 1.0}

    def _adopt(self, trial: Trial, gains: dict[Candidate, float], passengers: set[Candidate]) -> None:
        """Go on from the trial, less its passengers."""
        for x, gain in gains.items():
            self.findings[x] = self.findings[x]._replace(kept=True, gain=gain, why_not="")
        self._passengers |= passengers
        state, features = self.state, [x for x in trial.features if x not in self._passengers]
        if state.linear and len(features) < len(trial.features):
            trial = replace(trial, y_pred=self.validator.without(trial, self._passengers).y_pred)
        self.state = replace(
            state,
            room=state.room + sum(x.width for x in state.trial.features) - sum(x.width for x in features),
            trial=replace(trial, features=features, models=()),
            residuals=self._residuals(trial),
        )

    def _record(self, refused: Sequence[Candidate], proposal: Proposal, why: str) -> None:
        for x in refused:
            self.findings[x] = Finding(x.name, proposal.family, x.about, False, None, proposal.picks[x].gain, why)

    def test_trends(self, must_help: bool = True) -> None:
        """Set the columns that only grow with time aside unless they clearly help, or else if they clearly harm.

        Later rows lie beyond their training range, where a model repeats whatever was special about the last period.
        """
        state = self.state
        steady = [x for x in state.trial.features if not state.is_trend(x)]
        trends = self._trends or [x for x in state.trial.features if x not in steady]
        if not (steady and trends):
            return
        other = self.validator.train([*steady, *self._trends])
        without, with_them = (state.trial, other) if self._trends else (other, state.trial)
        gain = self.validator.compare(without, with_them)
        helps = gain.exceeds(th.MIN_Z_TREND) and gain.share > th.MIN_TREND_GAIN
        stay = helps if must_help else gain.exceeds(-th.MIN_Z_FORWARD)
        trial, self._trends = (with_them, []) if stay else (without, trends)
        self.state = replace(state, trial=trial, residuals=self._residuals(trial))
        for x in trends:
            self.dropped.pop(x, None)
            self.findings.pop(x, None)
        why = f"It only grows with time, and on later rows it {_change(gain)}."
        self._record(self._trends, Proposal("time", dict.fromkeys(trends, Evidence())), why)
        self.dropped |= dict.fromkeys(self._trends, why)

    def result(self) -> list[Candidate]:
        """Where nothing predicts the target, a gain only means that one model overfitted less than another."""
        found = [x for x in self.state.trial.features if x not in self.state.defaults]
        defaults = [x for x in self.state.defaults if x not in self.dropped]
        if not found or self._beats_baseline(self.state.trial):
            return defaults + found
        why = "Even with it, the model did no better than a constant prediction."
        self.findings |= {x: self.findings[x]._replace(kept=False, gain=None, why_not=why) for x in found}
        return defaults


def _shared(gain: float, weights: dict[Candidate, float]) -> dict[Candidate, float]:
    """The gain in proportion to the weights, among those whose part is worth a column."""
    weights = dict(weights)
    while len(weights) > 1 and gain * min(weights.values()) < th.MIN_OWN_GAIN * sum(weights.values()):
        del weights[min(weights, key=lambda x: weights[x])]
    return {x: gain * weight / sum(weights.values()) for x, weight in weights.items()}


def _change(gain: Gain) -> str:
    verb = "cut" if gain.share > 0 else "raised"
    return f"{verb} the loss by {abs(gain.share):.2%}, give or take {gain.standard_error:.2%}"


def _z_score_after(margin: float) -> float:
    """That a candidate needs in cross-validation, after it beat chance in screening by this margin."""
    low, high = th.SCREENED_MIN_Z
    return min(max(high - th.Z_PER_MARGIN * margin, low), high)


def _is_integer_code(x: Candidate, null: Residuals) -> bool:
    """Whether a whole number's exact values explain much more than its ranges do."""
    if x.is_category or x.kind is Derived.DATE_PART or not x.is_whole:
        return False
    if not th.FEW_LEVELS < x.levels < th.UNIQUE_SHARE * len(x.codes):
        return False
    as_key = null.of(x, as_key=True)
    return bool(as_key.z > th.BEYOND_DOUBT_Z and as_key.gain > th.CODE_GAIN_RATIO * null.own_gain([x]))
