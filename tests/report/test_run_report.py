"""A run's report: its figures, against scikit-learn's on the same test rows."""

import json
import re
import runpy

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn import metrics
from support.training import quick, table

import featwright as fw
from featwright.cli import main


def truth_and_predictions(run, data):
    rows = run.out_of_fold.filter(model="honest")
    return data["y"].gather(rows["row"]).to_numpy(), rows.drop("model", "row", "fold").to_numpy()


@pytest.fixture(scope="module")
def bookings(ferry, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bookings") / "run"
    return quick(ferry[0], "no_show", discover=True, models=["lightgbm", "linear"], test=ferry[1], out=folder), folder


def test_it_is_saved_with_the_run_and_loaded_again(bookings):
    run, folder = bookings
    loaded = fw.load(folder)
    assert (folder / "report.html").read_text(encoding="utf-8") == run.report.to_html() == loaded.report.to_html()
    assert json.loads((folder / "report.json").read_text()) == loaded.report.data == run.report.data
    assert loaded._repr_html_().startswith("<iframe")
    scores = loaded.report.scores
    assert dict(scores["metric", "score"].iter_rows()) == run.score
    assert dict(scores["metric", "raw"].iter_rows()) == run.metrics["raw"]
    assert set(loaded.report.drift["column"]) == set(run.profiles)


def test_every_feature_is_there_once_with_its_chart(bookings):
    run, _ = bookings
    for kind, recipe in run.recipes.items():
        features = run.report.features.filter(recipe=kind)
        assert sorted(name for names in features["members"] for name in names) == sorted(recipe.describe()["feature"])
        assert features["importance"].sum() == pytest.approx(1)
    charts = [feature["rates"] for recipe in run.report.data["recipes"] for feature in recipe["features"]]
    assert {sum(chart["rows"]) for chart in charts} == {run.metrics["rows"]}
    assert "North Isle" in next(chart for chart in charts if chart["columns"] == ["route"])["labels"][0]


def assert_python_gives_its_features(run, folder, rows, tmp_path, capsys):
    assert main(["explain", str(folder), "--python"]) == 0
    code = capsys.readouterr().out
    assert code == run.report.data["python"]
    (tmp_path / "made.py").write_text(code, encoding="utf-8")
    names = runpy.run_path(str(tmp_path / "made.py"))
    made = [value for value in names.values() if isinstance(value, fw.Recipe)]
    X, y = rows[names["columns"]], rows[run.metrics["target"]]
    for recipe, original in zip(made, run.recipes.values(), strict=True):
        assert_frame_equal(recipe.fit(X, y).transform(rows), original.transform(rows))
        assert recipe.fit_transform(rows, y.name).columns == original.transform(rows).columns


def test_its_python_gives_the_runs_features(bookings, ferry, tmp_path, capsys):
    assert_python_gives_its_features(*bookings, fw.read(ferry[0]).drop_nulls("no_show"), tmp_path, capsys)


def test_a_blend_has_one_list_of_columns_and_one_of_features(tmp_path, capsys):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 25))
    # Many small slopes suit a linear model, and a jump suits trees.
    data = pl.DataFrame(X).with_columns(y=X[:, 1:].sum(axis=1) + 6 * (np.abs(X[:, 0]) > 0.7))
    run = quick(data, models=["lightgbm", "linear"], out=tmp_path / "run")
    assert set(run.report.features["recipe"]) == {"trees", "linear"}
    assert run.report.columns["name"][0] == "column_0"
    assert run.report.to_html().count('<details class="row"') == 25  # each feature once, though both recipes have it
    assert_python_gives_its_features(run, tmp_path / "run", data, tmp_path, capsys)
    assert main(["explain", str(tmp_path / "run")]) == 0
    assert capsys.readouterr().out.count("The features for") == 2


def test_a_run_that_is_shipped_without_its_report_still_predicts(tmp_path):
    data = table("binary")
    run = quick(data, models=["linear"], out=tmp_path)
    for name in ("report.html", "report.json"):
        (tmp_path / name).unlink()
    loaded = fw.load(tmp_path)
    assert loaded.report is None
    assert loaded.predict(data).equals(run.predict(data))
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "report.html").write_text("my own")
    with pytest.raises(fw.FileError, match="would be overwritten"):
        run.save(tmp_path / "mine")


def test_importance_counts_dummies_as_one():
    rng = np.random.default_rng(0)
    shade, x = rng.integers(0, 4, 600), rng.normal(size=600)
    data = pl.DataFrame({"noise": rng.normal(size=600), "x": x, "shade": np.array([*"abcd"])[shade]})
    run = quick(data.with_columns(y=3 * shade + x + rng.normal(0, 0.1, 600)), models=["linear"])
    features = run.report.features
    assert features["name"].to_list() == ["shade", "x", "noise"]
    assert len(features["members"][0]) > 1
    # Two random shades differ by 3.75 on average, and two normal numbers by 1.13.
    assert features["importance"].to_list() == pytest.approx([0.77, 0.23, 0], abs=0.04)
    assert [row["rates"]["overall"] for row in run.report.data["recipes"][0]["features"]] == pytest.approx(
        [4.5] * 3, abs=0.3
    )


def test_a_target_encodings_chart_is_out_of_fold():
    rng = np.random.default_rng(0)
    data = table("binary", 1_000).with_columns(key=rng.integers(0, 400, 1_000).astype(str))
    run = quick(data, models=["linear"], recipe=[fw.TargetEncode("key", smoothing=1)])
    chart = next(row["rates"] for row in run.report.data["recipes"][0]["features"] if row["name"] == "key")
    assert len(chart["value"]) > 3
    assert abs(chart["value"][-1] - chart["value"][0]) < 0.25  # on the rows that it learnt from, it would be near 1


@pytest.mark.parametrize(("task", "options"), [("binary", {"positive": "no"}), ("multiclass", {})])
def test_confusion_roc_and_calibration(task, options):
    data = table(task, 600)
    run = quick(data, models=["linear"], **options)
    truth, probabilities = truth_and_predictions(run, data)
    found, y_pred = run.report.data["diagnostics"], np.array(run.labels)[probabilities.argmax(axis=1)]
    assert run.report.confusion["rows"].to_list() == metrics.confusion_matrix(truth, y_pred).ravel().tolist()
    labels = ["no"] if task == "binary" else run.labels
    for label, curve in zip(labels, found["roc"]["curves"], strict=True):
        probability = probabilities[:, run.labels.index(label)]
        assert curve["area"] == pytest.approx(metrics.roc_auc_score(truth == label, probability))
        points = np.column_stack(metrics.roc_curve(truth == label, probability, drop_intermediate=False)[:2])
        assert set(zip(curve["false_positive_rate"], curve["true_positive_rate"], strict=True)) <= set(
            map(tuple, points)
        )
    bins = found["calibration"]
    hits, probability = (
        (truth == "no", probabilities[:, 0]) if task == "binary" else (truth == y_pred, probabilities.max(axis=1))
    )
    assert np.dot(bins["rows"], bins["value"]) == pytest.approx(hits.sum())
    assert np.dot(bins["rows"], bins["predicted"]) == pytest.approx(probability.sum())
    assert bins["predicted"] == sorted(bins["predicted"])


def test_residuals():
    data = table("regression", 600)
    run = quick(data, models=["linear"])
    truth, predicted = truth_and_predictions(run, data)
    errors = run.report.data["diagnostics"]["errors"]
    assert errors["counts"][0][0] == np.histogram(truth - predicted[:, 0], errors["edges"])[0].tolist()
    assert run.report.confusion.is_empty()


def test_charts_name_the_target_and_say_when_a_column_is_encoded():
    keys = np.random.default_rng(0).integers(0, 300, 1_000).astype(str)
    run = quick(table("binary", 1_000).with_columns(key=keys), models=["linear"], recipe=[fw.TargetEncode("key")])
    charts = [feature["rates"] for feature in run.report.data["recipes"][0]["features"]]
    assert {chart["target"] for chart in charts} == {"y"}
    assert {chart["columns"][0] for chart in charts} == {"x", "colour", "key (encoded)"}


def test_a_leak_comes_first_with_the_score_without_it_and_the_remedy():
    data = table("binary").with_columns(refund=pl.when(pl.col("y") == "yes").then("x"))
    run = quick(data, models=["linear"])
    above_the_scores = run.report.to_html().split('<dl class="tiles">')[0]
    assert f"{run.metrics['without_suspects']['accuracy']:.1%}" in above_the_scores
    assert "--drop refund" in above_the_scores


def edited(run, metrics, **recipe):
    """The page of a report whose data is changed."""
    data = run.report.data
    changed = {"metrics": data["metrics"] | metrics, "recipes": [data["recipes"][0] | recipe]}
    return fw.RunReport(data | changed).to_html()


def test_it_says_when_discovery_did_harm(bookings):
    feature = bookings[0].report.data["recipes"][0]["features"][0] | {"gain": -0.0124}
    page = edited(bookings[0], {"discovered": [feature["name"]], "features_helped": False}, features=[feature])
    assert "Discovered features didn&#39;t help" in page
    assert "1.24% higher loss" in page


def test_it_says_why_the_first_row_was_not_chosen(bookings):
    chosen = next(row for row in bookings[0].metrics["leaderboard"] if row["chosen"])
    blend = chosen | {"chosen": False, "tried": 0, "note": ""}
    assert "its lead is not statistically significant" in edited(bookings[0], {"leaderboard": [blend, chosen]})
    assert "was not chosen" not in edited(bookings[0], {"leaderboard": [chosen, blend]})


def test_it_says_what_shipped_instead(bookings):
    run = bookings[0]
    changed = {"guessing_won": True, "discovered": [], "features_helped": False, "with_discovery": {"accuracy": 0.123}}
    page = edited(run, changed, findings=[])
    assert "No model beat guessing" in page
    assert re.search("Accuracy 12.3%.*default preprocessing is used", page)


def test_figures_about_the_positive_class_name_it():
    page = quick(table("binary"), models=["linear"], positive="no", metric="f1").report.to_html()
    assert "<dt>F1 for no</dt>" in page
    assert "Recall for no" in page
