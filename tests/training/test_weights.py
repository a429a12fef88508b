"""Weights, exposure, losses and constraints, from `train` to the saved run."""

import duckdb
import numpy as np
import polars as pl
import pytest
from sklearn import metrics
from sklearn.linear_model import PoissonRegressor
from support.training import quick, summary_of, table

import featwright as fw

pytestmark = pytest.mark.filterwarnings("ignore:The new rows have")


def held_out(run, rows, column="prediction"):
    """The rows behind the test score, with their predictions."""
    found = run.out_of_fold.filter(model="honest")
    return rows[found["row"]], found[column].to_numpy()


@pytest.fixture(scope="module")
def policies():
    rng = np.random.default_rng(0)
    x, years = rng.normal(size=1500), rng.uniform(0.05, 2, 1500)
    return pl.DataFrame({"x": x, "years": years, "claims": rng.poisson(years * np.exp(0.6 * x - 1))})


@pytest.fixture(scope="module")
def frequency(policies):
    return quick(policies, "claims", exposure="years", models="linear")


@pytest.fixture(scope="module")
def survey():
    rows = table("binary", 600)
    rows = rows.with_columns(w=np.random.default_rng(1).lognormal(size=600) * np.where(rows["y"] == "yes", 1, 5))
    return rows, quick(rows, weight="w", models="linear", metric="average_precision")


@pytest.mark.parametrize("model", ["linear", "lightgbm"])
def test_the_heavy_rows_decide(model):
    rng = np.random.default_rng(0)
    x, is_heavy = rng.normal(size=600), rng.random(600) < 0.4
    rows = pl.DataFrame({"x": x, "w": np.where(is_heavy, 50.0, 1.0), "y": np.where(is_heavy, x, -x)})
    run = quick(rows, weight="w", models=model)
    low, high = run.predict({"x": [-1.0, 1.0]})
    assert high - low == pytest.approx(2 * 19.4 / 20.6, abs=0.3)
    assert run.metrics["columns_left_out"] == {"w": "the weight"}


def test_scores_are_weighted_as_in_scikit_learn(survey):
    rows, run = survey
    scored, p = held_out(run, rows, "p_yes")
    y, weights = scored["y"] == "yes", scored["w"]
    for name, score in {
        "roc_auc": metrics.roc_auc_score,
        "average_precision": metrics.average_precision_score,
        "log_loss": metrics.log_loss,
    }.items():
        assert run.score[name] == pytest.approx(score(y, p, sample_weight=weights))
        low, high = run.metrics["interval"][name]
        assert low < run.score[name] < high
    assert "Rows are weighted by w" in summary_of(run)


def test_the_report_is_weighted_and_has_thresholds(survey):
    rows, run = survey
    scored, p = held_out(run, rows, "p_yes")
    y, weights, charts = (scored["y"] == "yes").to_numpy(), scored["w"].to_numpy(), run.report.data["diagnostics"]
    for name in ("precision_recall", "thresholds", "gains"):
        points = charts[name]
        assert len(points["threshold"]) > 4
        for threshold, precision, recall in zip(
            points["threshold"], points["precision"], points["recall"], strict=True
        ):
            flagged = p >= threshold * (1 - 1e-5)
            assert precision == pytest.approx(metrics.precision_score(y, flagged, sample_weight=weights), abs=1e-4)
            assert recall == pytest.approx(metrics.recall_score(y, flagged, sample_weight=weights), abs=1e-4)
    colour = next(x for x in run.report.data["recipes"][0]["features"] if x["sources"] == ["colour"])["rates"]
    for label, rate in zip(colour["labels"][0], colour["value"], strict=True):
        own = rows.filter(colour=label)
        assert rate == pytest.approx(np.average(own["y"] == "yes", weights=own["w"]), abs=1e-4)
    assert "Gains by decile" in run.report._repr_html_()


def test_the_confusion_matrix_is_weighted(survey):
    rows, run = survey
    scored, p = held_out(run, rows, "p_yes")
    expected = metrics.confusion_matrix(scored["y"] == "yes", p > 0.5, sample_weight=scored["w"], normalize="all")
    found = np.array(run.report.data["diagnostics"]["confusion"]["weights"])
    np.testing.assert_allclose(found / found.sum(), expected, atol=1e-4)


def test_importances_and_residuals_follow_the_heavy_rows():
    """`a` varies only among the heavy rows. `b` varies more, and the errors are large, only among the light ones."""
    (a, b, noise), is_heavy = np.random.default_rng(0).normal(size=(3, 600)), np.arange(600) % 4 == 0
    a, b = a * is_heavy, 2 * b * ~is_heavy
    rows = {"a": a, "b": b, "w": np.where(is_heavy, 300.0, 1.0), "y": a + b + noise * np.where(is_heavy, 0.01, 1)}
    report = quick(rows, weight="w", models="linear").report
    assert report.features["name"][0] == "a"
    charts = report.data["diagnostics"]
    counts = np.sort(np.ravel(charts["errors"]["counts"]))
    assert counts[-2:].sum() > 0.95 * counts.sum()
    assert max(charts["residuals"]["weights"]) > 100 * min(charts["residuals"]["weights"])


def test_rows_of_weight_0_change_nothing():
    rows = table("regression").with_columns(w=pl.int_range(pl.len()) % 3)
    both = [quick(own, weight="w", models="linear") for own in (rows, rows.filter(pl.col("w") > 0))]
    assert both[0].score == both[1].score
    assert "Left out 100 rows where w is 0." in summary_of(both[0])


def test_exposure_is_an_offset(frequency, policies):
    short, long = frequency.predict({"x": [1.0, 1.0], "years": [0.01, 1.0]})
    assert long == pytest.approx(100 * short)
    rate = policies["claims"] / policies["years"]
    glm = PoissonRegressor(alpha=0).fit(policies[["x"]].to_numpy(), rate, sample_weight=policies["years"])
    assert long == pytest.approx(glm.predict([[1.0]])[0], rel=0.05)
    assert frequency.predict(policies).sum() == pytest.approx(policies["claims"].sum(), rel=1e-3)
    scored, y_pred = held_out(frequency, policies)
    deviance = metrics.mean_poisson_deviance(scored["claims"], y_pred) / scored["years"].mean()
    assert frequency.score["poisson"] == pytest.approx(deviance)
    assert f"total is {y_pred.sum() / scored['claims'].sum():.1%} of the observed" in summary_of(frequency)


def test_exposure_is_saved_and_in_sql(frequency, policies, tmp_path):
    frequency.save(tmp_path / "run")
    loaded, expected = fw.load(tmp_path / "run"), frequency.predict(policies)
    np.testing.assert_allclose(duckdb.sql(loaded.to_sql("policies")).pl()["claims"], expected)
    assert loaded.predict_row(policies.row(0, named=True)) == pytest.approx(expected[0])


@pytest.mark.parametrize("metric", ["rmse", "gamma", "tweedie:1.3"])
def test_totals_match_for_a_skewed_cost(metric):
    rng = np.random.default_rng(0)
    x = rng.normal(size=1000)
    rows = pl.DataFrame({"x": x, "y": np.exp(x + rng.normal(0, 0.8, 1000))})
    run = quick(rows, metric=metric, models="linear")
    assert run.metrics["members"][0]["settings"].get("log_scale", False) == (metric == "rmse")
    assert run.predict(rows).sum() == pytest.approx(rows["y"].sum(), rel=0.1 if metric == "rmse" else 1e-6)


def test_a_quantile_covers_its_share_and_other_models_say_why_they_are_out():
    run = quick(table("regression", 1000), metric="quantile:0.9", models="lightgbm,svm")
    new = table("regression", 2000, seed=1)
    assert (new["y"] <= run.predict(new)).mean() == pytest.approx(0.9, abs=0.04)
    assert "svm: left out: can't minimise the quantile loss" in summary_of(run)


@pytest.mark.parametrize("task", ["regression", "binary"])
def test_a_constraint_holds_through_discovered_features_and_blends(task):
    """The truth breaks a constraint, and differences of the columns help."""
    rng = np.random.default_rng(0)
    a, b, c, d = rng.uniform(1, 5, (4, 900))
    signal = 2 * (a - b) + 1.5 * np.sin(4 * a) + 2 * np.tanh(2 * (c - d)) + rng.normal(0, 1.5, 900)
    rows = pl.DataFrame({"a": a, "b": b, "c": c, "d": d, "y": signal if task == "regression" else signal < 0})
    sign = 1 if task == "regression" else -1
    monotone = {"a": sign, "b": -sign, "c": sign}
    run = quick(rows, monotone=monotone, discover=True, models="linear,lightgbm,xgboost,mlp")
    assert "mlp: left out: can't keep monotone constraints" in summary_of(run)
    if task == "regression":  # two classes say too little for either on so few rows
        assert len(run.metrics["members"]) > 1
        assert any((recipe.describe()["sources"].list.len() > 1).any() for recipe in run.recipes.values())
    for column, direction in monotone.items():
        sweep = rows.head(40).drop(column).join(pl.DataFrame({column: np.linspace(-2, 9, 60)}), how="cross")
        y_pred = run.predict(sweep).to_numpy() if task == "regression" else run.predict_proba(sweep)[:, 1]
        steps = direction * np.diff(y_pred.reshape(40, 60))
        assert steps.min() >= -1e-9
        assert steps.max() > 0


def test_a_step_that_breaks_a_constraint_is_left_out():
    steps = fw.Derive({"square": "x * x", "double": "x * 2"})
    run = quick(table("regression"), monotone={"x": 1}, recipe=steps, models="linear")
    assert {"square", "double"} & {*run.recipe.describe()["feature"]} == {"double"}


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([1, -2], {"weight": "w"}, r"weights \('w'\) must not be negative"),
        ([1, None], {"weight": "w"}, "missing, or no finite numbers, in 150 rows"),
        ([0, 0], {"weight": "w"}, "all zero"),
        ([0, 1], {"exposure": "w"}, "is 0 in 150 rows where 'y' is not"),
        ([1, 2], {"exposure": "w", "weight": "w"}, "must be different columns"),
        ([1, 2], {"exposure": "w", "metric": "quantile:0.9"}, "not proportional"),
        ([1, 2], {"exposure": "w", "test": {"x": [1.0]}}, "The test table has no column 'w'"),
        ([1, 2], {"monotone": {"colour": 1}}, "must hold numbers"),
        ([1, 2], {"monotone": {"w": 1}, "weight": "w"}, "not among the predictors"),
        ([1, 2], {"monotone": {"x": 2}}, "monotone must be"),
        ([1, 2], {"monotone": {"x": 1}, "models": "mlp"}, "can't keep monotone constraints"),
    ],
)
def test_faults(values, options, message):
    rows = table("regression").with_columns(pl.col("y").abs(), w=pl.Series(values * 150))
    with pytest.raises(fw.FeatwrightError, match=message):
        quick(rows, **options)


def test_the_commands_take_them(policies, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    policies.head(300).write_csv("policies.csv")
    shared = ["policies.csv", "--target", "claims", "--exposure", "years", "--monotone", "x=+1", "--no-discover"]
    code, printed, _ = command("train", *shared, "--models", "linear", "--validation", "0.3")
    assert code == 0
    assert "The prediction never falls with x." in printed
    assert command("features", *shared, "--training-out", "features.csv")[0] == 0
    assert fw.read("features.csv").columns == ["claims_per_years", "years", "x"]
    assert "such as age=+1" in command("train", *shared, "--monotone", "x=up")[2]


def test_test_rows_get_an_interval():
    new = table("regression", 1000, seed=1)
    found = quick(table("regression", 1000), test=new.drop("y"), interval=0.8, models="linear").test_predictions
    assert new["y"].is_between(found["y_low"], found["y_high"]).mean() == pytest.approx(0.8, abs=0.06)
    with pytest.raises(fw.ParameterError, match="interval is for a regression"):
        quick(table("binary"), interval=0.8)
