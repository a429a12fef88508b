"""A linear score of all columns: the slopes and sums that trees can only approach in many small steps."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable

import numpy as np

from featwright.discover import thresholds as th
from featwright.discover.candidates import Candidate, Derived, Measure, with_ancestors
from featwright.discover.cross_validation import Trial
from featwright.discover.families.arithmetic import draft_formulas
from featwright.discover.families.crosses import pick_crosses
from featwright.discover.families.keys import as_category
from featwright.discover.learners import predictions
from featwright.discover.screening import Residuals
from featwright.discover.shortlist import Draft, Evidence, pick
from featwright.discover.state import Proposal, SearchState
from featwright.errors import joined
from featwright.fitting.splits import RowSplit
from featwright.numerics.additive import Additive, Fit, Levels
from featwright.steps import LinearScore


def score(state: SearchState) -> list[Proposal]:
    """LinearScore's own model is fitted directly, so that one design matrix serves every split."""
    sample, classes, outputs = state.sample, state.sample.problem.classes, state.sample.problem.outputs
    if outputs > min(state.room, th.SCORE_CLASSES) or LinearScore in state.tried:
        return []
    terms = _terms(state)
    # With time, a score of one column and the calendar would only tell that column's encoding and the period.
    if len({x.sources for x in terms if x.kind is not Derived.DATE_PART or not sample.folds.forward}) < 2:
        return []
    products = 0 if classes else int(min(np.sqrt(sample.rows) / th.SCORE_PRODUCT_DIVISOR, th.SCORE_PRODUCTS))
    model = Additive([x.series for x in terms], sample.y, classes, sample.folds.of_row, products, sample.weights)
    uses, validation = np.array([*map(sample.training_folds, sample.splits)]), [s.validation for s in sample.splits]
    penalty, log, scores = model.choose(uses, validation)
    if extra := _further_terms(state, terms, _residuals(state, scores, model.shift if log else None)):
        terms += extra
        model = Additive([x.series for x in terms], sample.y, classes, sample.folds.of_row, products, sample.weights)
        scores = model.validation_predictions(model.fit(uses, penalty, log), validation)
    fitted = functools.cache(lambda split: model.fit(sample.inner_folds(split)[0], penalty, log))

    def refit(values_of: Callable[[Fit], np.ndarray], split: RowSplit) -> np.ndarray:
        inner, fit = sample.inner_folds(split)
        return np.where(inner.sum(axis=1)[fit, None] > 0, values_of(fitted(split))[np.arange(sample.rows), fit], np.nan)

    name, about = sample.name_per_output("linear_estimate"), _about(state, terms)
    step = LinearScore([x.name for x in terms], products=products, penalty=penalty, log=log, name=name)
    values = functools.partial(refit, model.values)
    whole = Candidate(name, [step], terms, refit=values, width=outputs, about=about, identity=LinearScore)
    effects = [
        Candidate(
            effect,
            [copy.copy(step).set_params(parts=[terms[i].name])],  # assembly merges it with the score's own
            [whole],
            refit=functools.partial(refit, functools.partial(model.term_values, column=i)),
            about=f"the effect of {terms[i].phrase} on {sample.target.name} in a linear model, all else being equal",
        )
        for i in (_keys_with_effects(state, model, terms) if outputs == 1 and not state.linear else ())
        if sample.names.new(effect := f"{terms[i].name}_effect") == effect
    ]
    alone = state.validator.compare_robustly(state.trial, Trial(predictions(scores, classes))).share
    min_z_score = 0.0 if alone > th.RIVAL_SCORE else th.MIN_Z_SCORE
    picks = {whole: Evidence()} if state.linear or alone > th.HOPELESS_SCORE else {}
    return [Proposal("score", dict.fromkeys(effects, Evidence())), Proposal("score", picks, min_z_score)]


def _about(state: SearchState, terms: list[Candidate]) -> str:
    sources = {source for x in terms for source in x.sources}
    columns = [x.name for x in state.ranked(x for x in with_ancestors(terms) if x in sources)]
    scale = ", in log odds" * bool(state.sample.problem.classes)
    return f"the estimate of {state.sample.target.name} by a linear model of {joined(columns, th.NAMED_COLUMNS)}{scale}"


def _terms(state: SearchState) -> list[Candidate]:
    """What the features are made of, with a number that works as a key standing as a category too."""
    terms, limit = list[Candidate](), th.SCORE_WEIGHTS // state.sample.problem.outputs
    category = functools.cache(lambda *keys: as_category(state, keys))

    def as_term(x: Candidate) -> Candidate:
        is_numbering = not x.parents and state.meanings.of(x) is Measure.CODE and x.levels > th.FEW_LEVELS
        return category(x) if is_numbering and not state.validator.constraints.reach(x) else x

    for feature in state.ranked(state.trial.features):
        if feature.in_place or feature.kind is Derived.RANK:
            terms.append(feature.parents[0])
        elif feature in state.pool:
            terms.append(as_term(feature))
        elif feature.kind is Derived.TARGET_ENCODING:
            terms.append(category(*feature.parents))
    terms = [x for x in dict.fromkeys(terms) if _can_be_a_term(state, x)][: min(th.SCORE_TERMS, limit)]
    words = [x for x in state.pool if x.kind is Derived.WORD and x.parents[0].levels > th.SCORE_TEXT_LEVELS]
    return terms + [x for x in words if x not in terms][: int(limit * th.SCORE_WORD_SHARE)]


def _can_be_a_term(state: SearchState, x: Candidate) -> bool:
    """A trend's curve trades off against the seasons' curves. For later rows it is flat, and no longer offsets them."""
    return not (state.is_trend(x) or state.validator.constraints.reach(x))


def _further_terms(state: SearchState, terms: list[Candidate], residuals: Residuals) -> list[Candidate]:
    """A sum can't find keys and interactions by itself, so it is given those that its own residuals point to."""
    known = {x.parents[0] if x.kind is Derived.LEVELS else x for x in terms if x.is_category}
    keys = [key for key in state.repeating() if key.levels > th.SCORE_KEY_LEVELS and key not in known]
    as_keys = [Draft(key.codes, functools.partial(as_category, state, (key,))) for key in keys]
    numbers = state.numbers()[: th.SCORE_NUMBERS]
    formulas, tried = draft_formulas(state, numbers, [residuals])
    crossings = {frozenset(x.parents) for x in terms if x.is_category}
    further = [
        *pick(as_keys, [residuals], th.SCORE_KEYS),
        *pick(list(formulas.values()), [residuals], th.SCORE_FORMULAS, tried, th.OVERLAP_FORMULAS),
        *pick_crosses(state, as_category, [residuals], th.SCORE_CROSSES, True, lambda c: frozenset(c) not in crossings),
    ]
    return [x for x in further if _can_be_a_term(state, x)]


def _keys_with_effects(state: SearchState, model: Additive, terms: list[Candidate]) -> list[int]:
    """Single keys with many levels, which the features don't encode yet."""
    large = [i for i, (term, _) in model.terms.items() if isinstance(term, Levels) and len(term.levels) > th.FEW_LEVELS]
    keys = {i: terms[i].parents[0] if terms[i].kind is Derived.LEVELS else terms[i] for i in large}
    encoded = {x.parents[0] for x in state.trial.features if len(x.parents) == 1 and _uses_target(x)}
    new = [i for i, key in keys.items() if key in state.pool and state.is_code(key) and key not in encoded]
    return new[: th.SCORE_EFFECTS]


def _uses_target(x: Candidate) -> bool:
    return x.in_place or x.kind in (Derived.RANK, Derived.TARGET_ENCODING)


def _residuals(state: SearchState, scores: np.ndarray, shift: float | None) -> Residuals:
    y_pred, y_true = predictions(scores, state.sample.problem.classes), state.sample.y[state.sample.validation_rows]
    if shift is not None:  # on the log scale a residual is a ratio, so this is the prediction that has that residual
        y_pred = y_true - np.log((y_true + shift) / (y_pred + shift + 1e-300))
    return state.validator.residuals(y_pred)
