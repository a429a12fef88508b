import numpy as np
import polars as pl
import pytest
from support.training import quick


@pytest.mark.parametrize("positive", ["bad", "good"])
def test_a_riskier_bin_never_gets_more_points(positive):
    """Long terms default more often, but less than their high rates suggest."""
    rng = np.random.default_rng(0)
    long = rng.random(3000) < 0.5
    rate = rng.normal(2 * long, 1)
    bad = rng.random(3000) < 1 / (1 + np.exp(1 - 1.5 * rate + 1.5 * long))
    loans = pl.DataFrame({"term": np.where(long, "long", "short"), "rate": rate, "y": np.where(bad, "bad", "good")})
    card = quick(loans, models="scorecard", positive=positive).scorecard
    assert "rate" in card["column"]
    for _, bins in card.sort("woe").group_by("column"):
        assert bins["points"].is_sorted(descending=True)
