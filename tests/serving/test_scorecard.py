"""A scorecard's table, which must say exactly what its model does."""

import datetime as dt

import duckdb
import numpy as np
import polars as pl
import pytest
from support.training import quick

import featwright as fw


def loans(rows=1500):
    rng = np.random.default_rng(0)
    age, home = rng.integers(18, 80, rows).astype(float), rng.choice(["own", "rent", "parents"], rows)
    unknown = rng.random(rows) < 0.1
    risk = np.where(unknown, 1, np.abs(age - 55) / 10 - 3) + (home == "rent")
    return pl.DataFrame(
        {
            "age": pl.Series(np.where(unknown, np.nan, age), nan_to_null=True),
            "home": home,
            "flag": np.arange(rows) % 2 == 0,
            "opened": [dt.date(2020, 1, 1) + dt.timedelta(int(day)) for day in rng.integers(0, 900, rows)],
            "y": np.where(rng.logistic(size=rows) < risk, "bad", "good"),
        }
    )


def in_bin(value, name):
    if value is None or name == "missing":
        return value is None and name == "missing"
    if isinstance(value, str):
        return value in name.split(", ")
    low, high = map(float, name[1:-1].split(", "))
    return low < value <= high


@pytest.mark.parametrize("positive", ["bad", "good"])
def test_the_points_of_a_rows_bins_add_up_to_its_odds(positive, tmp_path):
    data = loans()
    run = quick(data, models="scorecard", positive=positive, out=tmp_path)
    card, new = fw.load(tmp_path).scorecard, data.head(40)
    assert card.columns == ["column", "bin", "rows", "event_rate", "woe", "iv", "points"]
    assert card["column"].unique(maintain_order=True).to_list() == ["age", "home"]
    assert pl.read_csv(tmp_path / "scorecard.csv").rows() == card.rows() == run.scorecard.rows()
    renting = card.filter(bin="rent").row(0, named=True)
    assert renting["event_rate"] == pytest.approx((data.filter(home="rent")["y"] == positive).mean(), abs=1e-5)
    assert (renting["woe"] > 0) == (positive == "bad")

    bins = card.select("column", "bin", "points").rows()
    points = np.array([sum(p for column, name, p in bins if in_bin(row[column], name)) for row in new.to_dicts()])
    probability = run.predict_proba(new)[:, run.labels.index(positive)]
    assert (1 - probability) / probability == pytest.approx(50 * 2 ** ((points - 600) / 20), rel=1e-3)
    query = str(run.to_sql("new", proba=True, types="training"))
    in_sql, predictions = duckdb.connect().register("new", new).sql(query).pl(), run.predictions(new, proba=True)
    assert in_sql.columns == predictions.columns == ["y", "y_bad", "y_good", "y_points"]
    assert in_sql[f"y_{positive}"].to_numpy() == pytest.approx(probability)
    for table in (in_sql, predictions, run.predictions(new.lazy()).collect()):
        assert table["y_points"].to_numpy() == pytest.approx(points, abs=0.02)
    assert len(query) < 4000


@pytest.mark.parametrize(("positive", "direction"), [("bad", -1), ("good", 1)])
def test_a_constrained_columns_points_go_one_way(positive, direction):
    def steps(**options):
        card = quick(loans(), models="scorecard", positive=positive, **options).scorecard
        return -direction * np.diff(card.filter(pl.col("bin") != "missing", column="age")["points"])

    constrained = steps(monotone={"age": direction})
    assert steps().min() < 0 < constrained.min()


def test_another_model_has_no_scorecard():
    with pytest.raises(fw.ParameterError, match="no scorecard"):
        _ = quick(loans(200), models="linear").scorecard
