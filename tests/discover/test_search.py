"""The search measures what the recipe will compute, also where it takes a shortcut for speed."""

import copy
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import featwright as fw
from featwright.discover import thresholds
from featwright.discover.assembly import linear_steps
from featwright.discover.candidates import derive, from_step, with_ancestors
from featwright.discover.families import FAMILIES
from featwright.discover.families.keys import as_category
from featwright.discover.learners import standardised
from featwright.discover.search import Search
from featwright.discover.shortlist import Evidence
from featwright.discover.state import Proposal, SearchState


@pytest.fixture(scope="module", params=["trees", "linear", "classes", "forward"])
def search(request, shop):
    """A real search, with all that it screened and tested."""
    X, y = shop
    y = np.digitize(y, np.quantile(y, [0.3, 0.6])) if request.param == "classes" else y
    forward = request.param == "forward"
    X = X.with_columns(day=np.arange(len(X)) // 10) if forward else X
    seen, pick, test = SimpleNamespace(drafts=[], candidates=[]), SearchState.pick, Search.test

    def record_pick(state, drafts, *args, **keywords):
        seen.drafts += drafts[:: len(drafts) // 8 + 1]
        return pick(state, drafts, *args, **keywords)

    def record_test(search, proposal):
        seen.state, seen.candidates = search.state, [*seen.candidates, *search.state.defaults, *proposal.picks]
        test(search, proposal)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SearchState, "pick", record_pick)
        patch.setattr(thresholds, "HOPELESS_SCORE", -np.inf)
        patch.setattr(Search, "test", record_test)
        fw.AutoFeatures("linear" if request.param == "linear" else "trees", time="day" if forward else None).fit(X, y)
    return seen


def on_all_rows(x, y=None):
    table = pl.DataFrame({parent.name: parent.values for parent in (*x.parents, *x.also_needs)})
    return copy.copy(x.steps[0]).fit(table, y).transform(table)[x.name]


def test_target_encodings_and_scores_equal_their_steps_inside_a_split(search):
    sample, split = search.state.sample, search.state.sample.splits[-1]
    rows, checked = np.concatenate([split.train, split.validation]), set()
    for x in with_ancestors(search.candidates):
        step = x.steps[0] if x.steps else None
        if isinstance(step, fw.TargetEncode):
            beside = copy.copy(step).set_params(suffix=None if step.cross else "_encoded")
            np.testing.assert_allclose(x.refit(split)[rows], sample.fit_steps([beside], x.parents, split)[rows])
        elif isinstance(step, fw.LinearScore) and not step.parts:
            # The search takes knots and levels from all searched rows, without their targets.
            own, real = x.refit(split)[split.validation], sample.fit_steps([step], x.parents, split)[split.validation]
            assert (own - real).std() < 0.15 * real.std()
        checked.add(type(step))
    assert {fw.TargetEncode, *[fw.LinearScore] * (not sample.problem.classes)} <= checked


@pytest.mark.parametrize("rows", [1000, 8000], ids=["by mean", "adjusted"])
def test_ranks_equal_their_step_on_the_sample_and_inside_a_split(rows, monkeypatch):
    rng, states = np.random.default_rng(0), []
    level, size = rng.integers(0, 25, rows), rng.normal(size=rows)
    X = pl.DataFrame({"level": np.char.add("l", level.astype(str)), "size": size + level % 5})
    monkeypatch.setitem(FAMILIES, "trees", [lambda state: states.append(state) or []])
    fw.AutoFeatures().fit(X, X["size"].to_numpy() + level // 2 + rng.normal(size=rows))
    sample, rank, split = states[0].sample, states[0].defaults[0], states[0].sample.splits[0]
    in_split = sample.fit_steps(rank.steps, [*rank.parents, *rank.also_needs], split)
    np.testing.assert_array_equal(rank.numbers, on_all_rows(rank, sample.y))
    np.testing.assert_array_equal(rank.refit(split), in_split)
    assert rows > 1000 or (in_split[:, 0] != rank.numbers).any()


def test_what_is_screened_equals_what_its_step_gives(search):
    checked = set()
    for draft in search.drafts:
        x = draft.build()
        if x.steps and isinstance(step := x.steps[0], fw.Derive | fw.GroupStat | fw.CountEncode):
            screened = np.where(np.isfinite(draft.values), draft.values, np.nan)
            if isinstance(step, fw.CountEncode):
                screened[screened == 1] = 0  # a single row's key is not stored
            np.testing.assert_allclose(screened, on_all_rows(x).to_numpy(), atol=1e-9, err_msg=x.name)
            checked.add(type(step))
    assert {fw.Derive, fw.GroupStat} <= checked


def test_a_cross_groups_the_rows_as_its_step_does(search):
    x = as_category(search.state, tuple(x for x in search.state.pool if x.name in ("grade", "item", "mass")))
    real = on_all_rows(x)
    assert pl.DataFrame({"own": x.values, "real": real}).n_unique() == real.n_unique() == x.levels


def test_standardising_equals_the_steps_for_linear_models():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(1e6, 3, 300), rng.standard_cauchy(300), np.full(300, 0.1), rng.normal(size=300)])
    X[rng.random(X.shape) < 0.1] = np.nan
    real = fw.Recipe(linear_steps()).fit(X[:200]).transform(X)
    assert np.abs(real).max() == 6
    np.testing.assert_allclose(standardised(X, 200), real, atol=1e-8)


def test_a_family_is_one_function_that_returns_proposals(shop, monkeypatch):
    def waves(state):
        lat, lon = (x for x in state.pool if x.name in ("lat", "lon"))
        formulas = {"wave": "sin(4 * lat) * cos(4 * lon)", "noise": "sin(1000 * lat)"}
        made = (from_step(name, derive(name, formula, name), [lat, lon]) for name, formula in formulas.items())
        return [Proposal("wave", {x: Evidence()}) for x in made]

    monkeypatch.setitem(FAMILIES, "linear", [waves])
    auto = fw.AutoFeatures("linear").fit(*shop)
    assert auto.findings().select("feature", "kept").rows() == [("wave", True), ("noise", False)]
    assert auto.transform(shop[0]).columns[-1] == "wave"
