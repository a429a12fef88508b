"""What ships is never known to be worse than a simpler choice."""

import numpy as np
import polars as pl
import pytest
from support.training import summary_of

import featwright as fw


@pytest.mark.parametrize("seed", range(4))
def test_a_run_on_noise_is_no_worse_than_guessing(seed):
    rng = np.random.default_rng(seed)
    data = pl.DataFrame({name: rng.normal(size=30) for name in "abcy"})
    run = fw.train(data, "y", effort="quick")
    assert run.score["rmse"] <= run.metrics["baseline"]["rmse"]
    if run.metrics["guessing_won"]:
        assert run.predict(data).to_list() == pytest.approx([data["y"].mean()] * 30)
        assert "no model did better" in summary_of(run)
    else:
        assert seed, "the first of these tables is one on which guessing wins"


@pytest.mark.parametrize(("name", "target"), [("titanic", "Survived"), ("ames", "SalePrice")])
def test_the_better_features_ship(data, name, target):
    metrics = fw.train(data / name / "train.csv", target, effort="quick", models="lightgbm,baseline").metrics
    found, default, score = (metrics[key][metrics["metric"]] for key in ("with_discovery", "raw", "score"))
    assert metrics["features_helped"] == (found <= default)
    assert metrics["features_helped"] or not metrics["discovered"]  # the last search may also find none
    assert min(found, default) * 0.999 <= score <= max(found, default) * 1.03
