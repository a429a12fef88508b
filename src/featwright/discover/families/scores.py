"""A linear score of all columns: the slopes and sums that trees can only approach in many small steps."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np
import polars as pl

from featwright.discover.candidates import Candidate
from featwright.discover.encodings import crossed
from featwright.discover.families.arithmetic import find_formulas
from featwright.discover.families.crosses import find_crosses
from featwright.discover.families.keys import Keys
from featwright.discover.picking import Screened
from featwright.discover.sample import Split
from featwright.discover.screen import Errors
from featwright.discover.search import Search
from featwright.numerics.additive import Additive, Fit, Levels
from featwright.numerics.regression import probabilities
from featwright.steps import Cross, LinearScore

_HOPELESS, _RIVAL = -0.08, -0.02  # what the score gains by itself, against the model
_MOST_EFFECTS = 3
_MOST_IN_PRODUCTS = 10
_MOST_CLASSES = 12
_MOST_TERMS = 80
_MOST_WEIGHTED_TERMS = 700  # terms times classes


def score(search: Search) -> None:
    sample, outputs = search.sample, search.sample.outcomes.shape[1]
    most = _MOST_WEIGHTED_TERMS // outputs
    terms = _terms(search)[: min(_MOST_TERMS, most)]
    terms += [x for x in search.pool if "word" in x.tags and x.parents[0].levels > 300 and x not in terms][: most // 3]
    if len(terms) < 2 or outputs > min(search.room, _MOST_CLASSES) or "score" in search.seen:
        return
    search.seen.add("score")
    model = _model(search, terms)
    uses, held = np.array([split.folds for split in sample.splits]), [split.held for split in sample.splits]
    penalty, log, said = model.choose(uses, held)
    if extra := _asked_for(search, terms, _errors(search, said, model.shift if log else None)):
        terms += extra
        model = _model(search, terms)
        said = model.held_values(model.fit(uses, penalty, log), held)
    fitted = functools.cache(lambda split: model.fit(sample.inner_uses(split)[0], penalty, log))

    def learn(values_of: Callable[[Fit], np.ndarray], split: Split) -> np.ndarray:
        inner, of_row = sample.inner_uses(split)
        values = values_of(fitted(split))[np.arange(sample.rows), of_row]
        return np.where(inner.sum(axis=1)[of_row, None] > 0, values, np.nan)

    name = sample.names.new("score", sample.labels)
    step = LinearScore([x.name for x in terms], products=_products(search), penalty=penalty, log=log, name=name)
    about = f"a linear estimate of the target from {len(terms)} terms"
    whole = Candidate(name, [step], terms, learn=functools.partial(learn, model.values), width=outputs, about=about)
    effects = {
        terms[i].name: Candidate(
            effect,
            parents=[whole],
            learn=functools.partial(learn, functools.partial(model.term_values, column=i)),
            about=f"the effect of {terms[i].name}, all else being equal",
        )
        for i in (_keys_with_effects(search, model, terms, extra) if outputs == 1 and not search.linear else ())
        if sample.names.new(effect := f"{terms[i].name}_effect") == effect
    }
    search.consider("score", list(effects.values()))
    step.parts = [key for key, idea in effects.items() if idea in search.features]
    # A score that does far worse than the model by itself only misleads it. One that rivals it has proved
    # itself more surely than the gate could, which then has only a veto.
    alone = search.gate.compare_typically(
        search.trial, search.gate.trial_of(_as_predictions(said, sample.problem.classes))
    )
    if search.linear or alone.gain > _HOPELESS:
        search.consider("score", [whole], -1.0 if alone.gain > _RIVAL and not search.linear else 0.3)


def _asked_for(search: Search, terms: list[Candidate], errors: Errors) -> list[Candidate]:
    """A sum can't find keys and interactions by itself, so it is given those that its own errors point to."""
    known = {x.parents[0] if "level" in x.tags else x for x in terms if x.is_category}
    keys = [key for key in search.keys(search.effort.columns) if key.levels > 5 and key not in known]
    candidates = [Screened(key.codes, functools.partial(_as_category, search, (key,))) for key in keys]
    return [
        *search.pick(candidates, 8, views=[errors]),
        *find_formulas(search, search.numbers(min(search.effort.columns, 16)), [errors], 8),
        *find_crosses(search, functools.partial(_as_category, search), [errors], 12),
    ]


def _keys_with_effects(search: Search, model: Additive, terms: list[Candidate], extra: list[Candidate]) -> list[int]:
    """Single keys with many levels, which the features don't encode yet."""
    large = [i for i, (term, _) in model.terms.items() if isinstance(term, Levels) and len(term.levels) > 30]
    single = [i for i in large if terms[i] in extra and ("level" in terms[i].tags or terms[i] in search.pool)]
    return single[:_MOST_EFFECTS]


def _as_predictions(values: np.ndarray, classes: int) -> np.ndarray:
    if not classes:
        return values[:, 0]
    return probabilities(np.column_stack([0 * values, values]) if classes == 2 else values)


def _terms(search: Search) -> list[Candidate]:
    """What the features are made of, with a number that works as a key standing as a category too."""
    terms: dict[Candidate, None] = {}
    for feature in search.ranked(search.features):
        if feature.tags & {"in place", "rank"}:
            terms[feature.parents[0]] = None
        elif feature in search.pool:
            terms[feature] = None
        elif "by target" in feature.tags:
            terms[_as_category(search, tuple(feature.parents))] = None
    return list(terms)


def _as_category(search: Search, keys: Keys) -> Candidate:
    if len(keys) == 1 and keys[0].values is not None and keys[0].values.dtype == pl.String:
        return keys[0]
    names = [key.name for key in keys]
    name = search.sample.names.new("_x_".join(names) if len(keys) > 1 else f"{names[0]}_level")
    return Candidate(
        name,
        [Cross(names, name=name)],
        keys,
        values=pl.Series(crossed(keys)).cast(pl.String),
        tags={"level"} if len(keys) == 1 else set(),
    )


def _products(search: Search) -> int:
    return 0 if search.sample.problem.classes else int(np.clip(np.sqrt(search.sample.rows) / 3, 0, _MOST_IN_PRODUCTS))


def _model(search: Search, terms: list[Candidate]) -> Additive:
    sample = search.sample
    columns = [x.values for x in terms if x.values is not None]
    return Additive(columns, sample.y, sample.problem.classes, sample.fold, _products(search))


def _errors(search: Search, said: np.ndarray, shift: float | None) -> Errors:
    if search.sample.problem.classes:
        return search.gate.errors(probabilities(said))
    # On the log scale an error is a ratio. The gate wants a prediction, so it is given one with that error.
    truth, said = search.sample.y[search.sample.held], said[:, 0]
    return search.gate.errors(said if shift is None else truth - np.log((truth + shift) / (said + shift + 1e-300)))
