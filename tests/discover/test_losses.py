"""Discovery under sample weights, other losses and monotone constraints."""

import numpy as np
import polars as pl
import pytest

import featwright as fw
from featwright.plan.monotonicity import directions

ROWS = 3000


@pytest.fixture(scope="module")
def amounts():
    rng = np.random.default_rng(0)
    return pl.DataFrame({name: rng.uniform(1, 5, ROWS) for name in "abcd"})


def best(auto):
    return set(auto.findings().filter("kept").sort("gain")["feature"][-1].split("_")) & set("abcd")


@pytest.mark.parametrize("model", ["trees", "linear"])
def test_the_heavier_rows_decide_what_is_found(amounts, model):
    first = np.arange(ROWS) % 2 == 0
    y = np.where(first, amounts["a"] / amounts["b"], amounts["c"] / amounts["d"])
    for heavy, columns in ((first, {"a", "b"}), (~first, {"c", "d"})):
        auto = fw.AutoFeatures(model, effort="quick").fit(amounts, y, sample_weight=np.where(heavy, 1, 0.01))
        assert best(auto) == columns


@pytest.mark.parametrize("model", ["trees", "linear"])
@pytest.mark.parametrize("metric", ["poisson", "gamma", "tweedie:1.3", "quantile:0.9"])
def test_a_ratio_is_found_under_each_loss(amounts, model, metric):
    rng = np.random.default_rng(1)
    mean = 20 * np.exp(-6 * np.abs(np.log(amounts["a"] / amounts["b"]))).to_numpy() + 0.5
    mean = mean if model == "trees" else np.exp((amounts["a"] / amounts["b"]).to_numpy())
    y = rng.gamma(8, mean / 8) if metric != "poisson" else rng.poisson(mean)
    auto = fw.AutoFeatures(model, metric=metric, effort="quick", task="regression").fit(amounts, y)
    assert best(auto) == {"a", "b"}


@pytest.mark.parametrize("model", ["trees", "linear"])
def test_every_feature_keeps_a_monotone_constraint(shop, model):
    X, y = shop
    X, monotone = X.with_columns(big=pl.col("volume") > 2), {"mass": 1, "lat": 1, "big": -1}
    auto = fw.AutoFeatures(model, effort="quick", monotone=monotone).fit(X, y)
    signs = directions(auto.plan_, monotone)
    assert None not in signs.values()
    assert auto.findings()["why_not"].str.contains("monotone").any()
    assert (signs["mass"], signs["big_flag"]) == (1, -1)
    swept = auto.transform(X[[1] * 50].with_columns(mass=np.linspace(-1, 9, 50)))
    for name, sign in signs.items():
        steps = np.diff(swept[name].cast(float).fill_null(0))
        assert (steps * sign >= 0).all() if sign else not steps.any(), name


@pytest.mark.parametrize(
    ("monotone", "message"),
    [({"mas": 1}, "Did you mean 'mass'"), ({"mass": 2}, "1 or -1"), ({"grade": 1}, "holds text")],
)
def test_a_constraint_that_cannot_be_kept_is_refused(shop, monotone, message):
    with pytest.raises(fw.FeatwrightError, match=message):
        fw.AutoFeatures(monotone=monotone).fit(*shop)
