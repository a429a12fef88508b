import duckdb
import numpy as np
import polars as pl
import pytest
from support.training import quick

import featwright as fw
from featwright.models.relative import RelativeModel

pytestmark = pytest.mark.filterwarnings("ignore:The new rows have")


@pytest.fixture(scope="module")
def panel():
    """Series that differ a thousandfold in size, and grow by 3% a step."""
    rng, step = np.random.default_rng(0), np.arange(40).repeat(12)
    units = np.tile(np.geomspace(10, 10_000, 12), 40) * 1.03**step * rng.normal(1, 0.01, len(step))
    table = pl.DataFrame({"step": step, "store": list("abcdefghijkl") * 40, "units": units})
    return table[:-24], table[-24:]


@pytest.fixture(scope="module")
def run(panel):
    return quick(panel[0], "units", time="step", entity="store", horizon=2)


def test_a_forecast_follows_series_beyond_their_training_range(run, panel):
    later = panel[1]
    assert run.leaderboard.filter(model="lightgbm_relative")["rmse"].item() < run.metrics["raw"]["rmse"] / 3
    error = (run.predict(later) - later["units"]).abs().sum() / later["units"].sum()
    assert error < 0.03  # the latest known value is 6% too low
    assert run.metrics["suspected_leaks"] == []


def test_every_way_to_predict_agrees(panel, tmp_path):
    past, later = panel
    later = pl.concat([later, later[:1].with_columns(store=pl.lit("new"))])
    quick(past, "units", time="step", entity="store", horizon=2, models="lightgbm_relative", out=tmp_path / "run")
    loaded = fw.load(tmp_path / "run").with_related({"past": past})
    expected = loaded.predict(later).to_numpy()
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(list(map(loaded.predict_row, later.to_dicts())), expected)
    np.testing.assert_allclose(duckdb.sql(loaded.to_sql("later")).pl()["units"], expected)


@pytest.mark.parametrize(
    "header", [b"[[9], 1.0, 1.0]", b"[[true], 1.0, 1.0]", b"[[0], 1.0, 0.0]", b"[[0], NaN, 1.0]", b"{}"]
)
def test_a_damaged_level_is_an_error(header):
    with pytest.raises(ValueError, match="level"):
        RelativeModel.from_bytes(header + b"\n", 2, 0)
