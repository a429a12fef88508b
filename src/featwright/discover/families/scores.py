"""A linear score of all columns: the slopes and sums that trees can only approach in many small steps."""

from __future__ import annotations

import functools

import numpy as np
import polars as pl

from featwright.discover.encodings import crossed
from featwright.discover.families.arithmetic import find_formulas
from featwright.discover.families.keys import Keys, find_crosses
from featwright.discover.ideas import Idea
from featwright.discover.picking import Candidate
from featwright.discover.sample import Split
from featwright.discover.screen import Errors
from featwright.discover.search import Search
from featwright.steps import Cross, LinearScore
from featwright.steps.additive import Additive
from featwright.steps.regression import probabilities

DEBUG = False
PRODUCTS = 10
_MOST_TERMS = 80
_MOST_WEIGHTED_TERMS = 700  # terms times classes


def score(search: Search) -> None:
    sample, outputs = search.sample, search.sample.outcomes.shape[1]
    terms = _terms(search)[: min(_MOST_TERMS, _MOST_WEIGHTED_TERMS // outputs)]
    terms += [x for x in search.pool if "word" in x.tags and x.parents[0].levels > 300][: _MOST_WEIGHTED_TERMS // outputs // 3]
    if len(terms) < 2 or outputs > min(search.room, 12):
        return
    model = _model(search, terms)
    penalty, log = model.choose(sample.learns_from)
    # The score can't find interactions by itself, so it is given those that its own errors ask for.
    views = [_errors(search, model, penalty, log)]
    keys = [key for key in search.keys(search.effort.columns) if key.levels > 5 and not (key.is_category and key in terms)]
    extra = search.pick([Candidate(k.codes, functools.partial(_as_category, search, (k,))) for k in keys], 6, views=views)
    extra += find_formulas(search, search.numbers(min(search.effort.columns, 16)), views, 8)
    extra += find_crosses(search, functools.partial(_as_category, search), views, 8)
    if extra:
        terms += extra
        model = _model(search, terms)
        penalty, log = model.choose(sample.learns_from)

    if DEBUG:
        from featwright.discover.gate import Trial
        fit = model.fit(np.array([split.folds for split in sample.splits]), penalty, log); v = model.values(fit)
        h = np.concatenate([v[split.held, i] for i, split in enumerate(sample.splits)])
        h = h[:, 0] if not sample.problem.classes else np.exp(h) if outputs > 1 else np.column_stack([1 - probabilities(h), probabilities(h)])
        print("   alone", search.gate.compare(search.trial, Trial([], h, h, {})), penalty, log, len(terms), [x.name for x in extra])

    def learn(split: Split) -> np.ndarray:
        uses, of_row = sample.inner_uses(split)
        values = model.values(model.fit(uses, penalty, log))[np.arange(sample.rows), of_row]
        return np.where(uses.any(axis=1)[of_row, None], values, np.nan)

    name = sample.names.new("score", sample.labels)
    step = LinearScore([x.name for x in terms], products=_products(search), penalty=penalty, log=log, name=name)
    about = f"a linear estimate of the target from {len(terms)} terms"
    search.consider("score", [Idea(name, [step], terms, learn=learn, width=outputs, about=about)])


def _terms(search: Search) -> list[Idea]:
    """What the features are made of, with a number that works as a key standing as a category too."""
    terms: dict[Idea, None] = {}
    for feature in search.ranked(search.features):
        if feature in search.pool:
            terms[feature] = None
        elif "in place" in feature.tags:
            terms[feature.parents[0]] = None
        elif feature.name.startswith("target_by_") and len(feature.parents) == 1:
            terms[_as_category(search, tuple(feature.parents))] = None
    return list(terms)


def _as_category(search: Search, keys: Keys) -> Idea:
    if len(keys) == 1 and keys[0].values is not None and keys[0].values.dtype == pl.String:
        return keys[0]
    names = [key.name for key in keys]
    name = search.sample.names.new("_x_".join(names) if len(keys) > 1 else f"{names[0]}_level")
    return Idea(name, [Cross(names, name=name)], keys, values=pl.Series(crossed(keys)).cast(pl.String))


def _products(search: Search) -> int:
    return int(np.clip(np.sqrt(search.sample.rows) / 3, 0, PRODUCTS))


def _model(search: Search, terms: list[Idea]) -> Additive:
    sample = search.sample
    columns = [x.values for x in terms if x.values is not None]
    return Additive(columns, sample.y, sample.problem.classes, sample.fold, len(sample.learns_from), _products(search))


def _errors(search: Search, model: Additive, penalty: float, log: bool) -> Errors:
    sample = search.sample
    fit = model.fit(np.array([split.folds for split in sample.splits]), penalty, log)
    scores = model.regression.scores(fit.weights)
    held = np.concatenate([scores[split.held, i] for i, split in enumerate(sample.splits)])
    if sample.problem.classes:
        return search.gate.errors(probabilities(held))
    # On the log scale an error is a ratio. The gate wants a prediction, so it is given one with that error.
    truth = sample.y[sample.held]
    return search.gate.errors(held[:, 0] if fit.shift is None else truth - np.log(truth + fit.shift) + held[:, 0])
