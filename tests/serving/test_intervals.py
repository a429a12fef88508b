"""Prediction intervals: their coverage, and one answer from every way of asking."""

import json

import duckdb
import numpy as np
import polars as pl
import pytest
from support import FIXTURES
from support.large import collected, on_spark
from support.training import quick, table

import featwright as fw


def fanning(rows, seed):
    """Noise that grows with `spread`, and has a long right tail."""
    rng = np.random.default_rng(seed)
    x, spread = rng.normal(size=rows), rng.uniform(0.2, 3, rows)
    return pl.DataFrame({"x": x, "spread": spread, "y": 2 * x + spread * (rng.gamma(4, 0.5, rows) - 2)})


def covered(rows, ends):
    return rows["y"].is_between(ends["low"], ends["high"])


@pytest.fixture(scope="module")
def run():
    return fw.train(fanning(3000, 0), "y", models="linear", discover=False, effort="quick")


@pytest.mark.parametrize("level", [0.5, 0.8, 0.9, 0.99])
def test_intervals_cover_at_their_level_wherever_the_errors_are_large_or_small(run, level):
    new = fanning(10_000, 1)
    ends, noisy = run.predict_interval(new, level), new["spread"] > 1.6
    assert covered(new, ends).mean() == pytest.approx(level, abs=0.025)
    assert covered(new, ends).filter(noisy).mean() == pytest.approx(level, abs=0.06)
    width = ends["high"] - ends["low"]
    assert width.filter(noisy).mean() > 2 * width.filter(~noisy).mean()


def test_intervals_hold_the_prediction_and_widen_with_the_level(run):
    new = fanning(50, 1)
    low, high = zip(
        *(run.predict_interval(new, level).to_numpy().T for level in (0.1, 0.9, 0.9999, 0.99999)), strict=True
    )
    assert (np.diff([*low[::-1], run.predict(new), *high], axis=0) > 0).all()


def test_every_way_of_asking_gives_the_same_interval(run, tmp_path):
    new = fanning(30, 1)
    expected = pytest.approx(run.predict_interval(new, 0.8).to_numpy())
    run.save(tmp_path)
    loaded = fw.load(tmp_path)
    assert loaded.predict_interval(new.lazy(), 0.8).collect().to_numpy() == expected
    assert loaded.predict_interval(new.select("x", "spread").to_numpy(), 0.8) == expected
    assert list(loaded.predict_interval(new.to_pandas()[5:7]).index) == [5, 6]
    assert loaded.predict_interval(new.clear()).shape == (0, 2)
    in_table = loaded.predictions(new, interval=0.8, reasons=1)
    assert in_table.columns == ["y", "y_low", "y_high", "reason_1"]
    assert in_table[:, 1:3].to_numpy() == expected
    alone = pl.DataFrame([loaded.predict_row(row, interval=0.8) for row in new.to_dicts()])
    assert alone.columns == ["prediction", "low", "high"]
    assert alone.to_numpy() == pytest.approx(in_table[:, :3].to_numpy())
    in_sql = duckdb.connect().register("new", new).sql(str(loaded.to_sql("new", interval=0.8))).pl()
    assert in_sql.select("y", "y_low", "y_high").to_numpy() == pytest.approx(alone.to_numpy())


def test_the_command_line_adds_an_interval(run, command, tmp_path):
    run.save(tmp_path / "run")
    (new := fanning(5, 1)).write_csv(tmp_path / "new.csv")
    code, written, _ = command("predict", tmp_path / "run", tmp_path / "new.csv", "--interval", "0.8")
    assert code == 0
    assert pl.read_csv(written.encode())[:, 1:].to_numpy() == pytest.approx(run.predict_interval(new, 0.8).to_numpy())


def test_intervals_on_spark(run, spark):
    new = fanning(20, 1)
    found = collected(run.predict_interval(on_spark(spark, new)))
    assert found.to_numpy() == pytest.approx(run.predict_interval(new).to_numpy())


def test_a_run_of_the_first_format_must_be_trained_again():
    with pytest.raises(fw.FileError, match="Train it again"):
        fw.load(FIXTURES / "format-1" / "discovered").to_sql("t", interval=0.9)


def test_a_target_that_is_never_negative_has_no_negative_end():
    data = fanning(200, 0).with_columns(pl.col("y").clip(0))
    assert quick(data, models="linear").predict_interval(data)["low"].min() == 0


def test_a_tiny_table_has_intervals():
    data = fanning(12, 0)
    assert covered(data, quick(data, models="linear").predict_interval(data)).mean() > 0.7


@pytest.mark.parametrize("level", [0, 1.0, 90, "0.9", float("nan")])
def test_a_level_must_be_a_share(run, level):
    with pytest.raises(fw.ParameterError, match="between 0 and 1"):
        run.predict_interval(fanning(3, 0), level)


def test_classes_have_no_intervals():
    with pytest.raises(fw.ParameterError, match="has classes"):
        quick(table("binary"), models="linear").predictions(table("binary"), interval=0.9)


def test_a_run_whose_intervals_are_damaged_predicts_without_them(run, tmp_path):
    run.save(tmp_path)
    saved = json.loads((tmp_path / "intervals.json").read_text())
    (tmp_path / "intervals.json").write_text(json.dumps(saved | {"below": -1}))
    with pytest.warns(fw.FeatwrightWarning, match="predicts without it"):
        loaded = fw.load(tmp_path)
    new = fanning(3, 0)
    assert loaded.predict(new).equals(run.predict(new))
    with pytest.raises(fw.FileError, match="Train it again"):
        loaded.predict_interval(new)


def drifting(rng, days):
    """A level that wanders, so that later days are far harder to predict than days among the training rows."""
    level = np.random.default_rng(0).normal(size=400).cumsum()
    dates = pl.Series(days.astype("datetime64[D]")).dt.to_string("%d/%m/%Y")
    return pl.DataFrame({"day": dates, "y": level[days] + days / 10 + rng.normal(0, 0.5, len(days))})


def of_shops(rng, shops):
    x, level = rng.normal(size=len(shops)), np.random.default_rng(0).normal(0, 5, 400)
    names = [f"shop {shop}" for shop in shops]
    return pl.DataFrame({"shop_id": names, "x": x, "y": level[shops] + 3 * x + rng.normal(0, 0.5, len(shops))})


@pytest.mark.parametrize("make", [drifting, of_shops])
def test_rows_of_the_training_period_or_of_known_entities_get_narrower_intervals(make, tmp_path):
    rng = np.random.default_rng(1)
    data, familiar, later = (make(rng, np.sort(rng.integers(*span, 2000))) for span in [(0, 300), (0, 290), (300, 400)])
    quick(data, models="lightgbm", out=tmp_path)
    run, new = fw.load(tmp_path), pl.concat([familiar, later], rechunk=True)
    ends = run.predict_interval(new)
    assert covered(new, ends)[:2000].mean() == pytest.approx(0.9, abs=0.04)
    width = ends["high"] - ends["low"]
    assert width[2000:].mean() > 2 * width[:2000].mean()
    in_sql = duckdb.connect().register("new", new).sql(str(run.to_sql("new", interval=0.9))).pl()
    assert in_sql.select("y_low", "y_high").to_numpy() == pytest.approx(ends.to_numpy())


def test_intervals_are_of_totals_with_an_exposure_and_cover_the_weighted_rows():
    def claims(rows, seed):
        rng = np.random.default_rng(seed)
        x, years, heavy = rng.normal(size=rows), rng.uniform(0.05, 2, rows), rng.random(rows) < 0.3
        y = rng.poisson(years * 40 * np.exp(x / 3 + heavy * rng.normal(0, 0.3, rows)))
        return pl.DataFrame({"x": x, "years": years, "w": 1 + 9 * heavy, "y": y})

    run, new = quick(claims(4000, 0), models="linear", metric="poisson", exposure="years", weight="w"), claims(9000, 1)
    ends = run.predict_interval(new)
    assert np.average(covered(new, ends), weights=new["w"]) == pytest.approx(0.9, abs=0.035)
    assert run.predict_row({"x": 0, "years": 0}, interval=0.9) == {"prediction": 0, "low": 0, "high": 0}
    in_sql = duckdb.connect().register("new", new[:50]).sql(str(run.to_sql("new", interval=0.9))).pl()
    assert in_sql.select("y_low", "y_high").to_numpy() == pytest.approx(ends[:50].to_numpy())
