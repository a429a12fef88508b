"""The target and the rows' keys, in the forms in which users hand them to `train`."""

import numpy as np
import polars as pl
import pytest
from support.training import quick, table

import featwright as fw
from featwright.cli import main


def labelled(words, rows=120):
    return table("regression", rows).with_columns(y=pl.Series(words * (rows // len(words))))


@pytest.mark.parametrize(
    ("words", "classes"),
    [
        (["FEMALE", "MALE", "NA"], ["FEMALE", "MALE"]),
        (["YES", "NO", "NA", "?"], ["NO", "YES"]),
        (["EU", "APAC", "NA"], ["APAC", "EU", "NA"]),
        (["Mild", "Severe", "None"], ["Mild", "None", "Severe"]),
        (["fraud", "N/A"], ["N/A", "fraud"]),
    ],
)
def test_a_word_for_a_gap_is_no_class(words, classes):
    data = labelled(words)
    run = quick(data, models="linear", validation=data)
    assert run.labels == classes
    assert run.metrics["scored_rows"] == run.metrics["rows"] == data["y"].is_in(classes).sum()
    assert fw.rates(data, "y")["rows"][0] == run.metrics["rows"]


def test_a_declared_level_is_a_class_however_it_is_spelt():
    data = labelled(["no", "yes", "N/A"]).cast({"y": pl.Categorical})
    assert quick(data, models="linear").labels == ["N/A", "no", "yes"]


def test_features_for_a_sampled_file_leave_out_the_rows_with_a_word_for_a_gap(tmp_path):
    fw.write(labelled(["no", "yes", "NA"]).with_columns(x=pl.Series([1.0, 3.0, 100.0] * 40)), tmp_path / "t.csv")
    options = ["--target", "y", "--max-rows", "40", "--no-discover", "--model", "linear", "--use", "x"]
    assert main(["features", str(tmp_path / "t.csv"), *options, "--out", str(tmp_path / "r.json")]) == 0
    assert fw.load(tmp_path / "r.json").transform_row({"x": 2.0}) == {"x": 0.0}


def test_numbered_classes_are_a_quantity_if_the_metric_says_so():
    data = table("multiclass")
    assert "--task regression" in quick(data, models="linear").summary()
    assert "--task regression" not in quick(data, models="linear", task="multiclass").summary()
    assert quick(data, models="linear", metric="MAE").task == "regression"


def test_the_target_may_be_given_apart():
    data = table("binary")
    X, y, score = data.drop("y"), data["y"], quick(data, models="linear").score
    assert quick(X, y, models="linear").score == score
    assert quick(data.to_pandas(), y.to_pandas(), models="linear").score == score
    array = X.select("x").to_numpy()
    assert (quick(array, y.to_numpy(), models="linear").predict(array) == y.to_numpy()).mean() > 0.8
    with pytest.raises(fw.ColumnError, match="so is a column with other values"):
        quick(X.rename({"x": "target"}), y.to_numpy())


def test_a_pandas_category_of_numbers_is_predicted_as_those_numbers():
    data = table("multiclass").with_columns(pl.col("y") // 2).to_pandas()
    run = quick(data.astype({"y": "category"}), "Y", models="linear")
    assert run.labels == [5, 10, 15]
    assert (run.predict(data) == data["y"]).mean() > 0.6


def test_a_named_pandas_index_is_the_id_or_may_be_the_time():
    data = table("regression").to_pandas().set_index("row_id")
    run = quick(data, models="linear", test=data.tail(2))
    assert run.test_predictions["row_id"].to_list() == [298, 299]
    assert run.predict(data).index.equals(data.index)
    run = quick(data, models="linear", time="row_id")
    assert "forward in time" in run.metrics["scored_by"]
    assert len(run.predict(data)) == len(data)


@pytest.mark.parametrize(("written", "step"), [("", 50), ("Unnamed: 0", 50), ("rownames", 0.5)])
def test_the_row_labels_of_a_sample_are_no_feature(tmp_path, written, step):
    data = table("binary").sort("y").with_columns(row_id=pl.int_range(pl.len()) * step)
    (tmp_path / "t.csv").write_text(data.write_csv().replace("row_id", written))
    assert quick(tmp_path / "t.csv", models="linear").id == (written or "column_1")


def test_folds_keep_a_key_apart_if_the_test_rows_do():
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(80), 6)
    data = pl.DataFrame({"person": [f"p{i}" for i in person], "x": rng.normal(size=480)})
    data = data.with_columns(y=rng.normal(size=80)[person] + rng.normal(0, 0.4, 480))
    new_people = quick(data[:360], test=data[360:], models="linear")
    assert new_people.score["r2"] < 0.1
    assert "new values of person" in new_people.summary()
    same_people = quick(data[:360], test=data[:60].with_columns(pl.col("person").str.to_uppercase()), models="linear")
    assert same_people.score["r2"] > 0.5


@pytest.mark.parametrize("sampled", [[], ["--max-rows", "300"]])
def test_the_training_rows_features_do_not_hold_their_own_targets(tmp_path, monkeypatch, sampled):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    data = pl.DataFrame({"key": [f"k{i % 100}" for i in range(400)], "x": rng.normal(size=400), "y": rng.random(400)})
    fw.write(data, "t.csv")
    (tmp_path / "s.toml").write_text('[[steps]]\nstep = "TargetEncode"\ncolumns = "key"\nsmoothing = 1')
    options = ["--target", "y", "--recipe", "s.toml", "--no-discover", "--training-out", "f.csv", *sampled]
    assert main(["features", "t.csv", *options]) == 0
    safe, leaky = fw.read("f.csv"), fw.load("recipe.json").transform(data)
    assert safe.columns == ["y", *leaky.columns]
    assert np.corrcoef(safe["key"], safe["y"])[0, 1] < 0.15 < np.corrcoef(leaky["key"], data["y"])[0, 1]


def test_many_numbers_in_text_are_a_quantity_unless_they_are_codes():
    data = table("regression", 120).with_columns((pl.col("y") * 3).round().cast(int).cast(str))
    assert quick(data, models="baseline").task == fw.explore(data, "y").data["target"]["task"] == "regression"
    codes = data.with_columns(y=(pl.col("row_id") % 15).cast(str).str.zfill(3))
    assert quick(codes, models="baseline").task == "multiclass"


def test_classes_that_differ_in_letter_case_or_spaces_are_one():
    data = table("binary")
    messy = data.with_columns(
        y=pl.when(pl.col("row_id") % 4 == 0).then(pl.col("y").str.to_titlecase() + " ").otherwise("y")
    )
    with pytest.warns(fw.FeatwrightWarning, match="'Yes ' as 'yes'"):
        run = quick(messy, models="linear")
    assert run.labels == ["no", "yes"]
    assert run.score == quick(data, models="linear").score


def test_grades_that_differ_in_letter_case_stay_apart():
    data = table("multiclass").with_columns(pl.col("y").replace_strict({10: "A", 20: "a", 30: "B"}))
    assert quick(data, models="baseline").labels == ["A", "B", "a"]


@pytest.mark.parametrize(
    ("rare", "common", "positive"), [("fraud", "legit", "fraud"), ("ok", "bad", "ok"), ("no", "yes", "yes"), (0, 1, 1)]
)
def test_the_positive_class_means_yes_or_is_the_rarer(rare, common, positive):
    data = table("regression").with_columns(y=pl.when(pl.col("y") > 2.5).then(pl.lit(rare)).otherwise(pl.lit(common)))
    run = quick(data, metric="f1", models="linear")
    assert run.metrics["positive"] == positive
    assert run.score["f1"] == pytest.approx(*(x["f1"] for x in run.metrics["per_class"] if x["label"] == positive))
    assert f"F1 is about the class {positive!r}" in run.summary()


def test_a_count_is_a_quantity_with_a_sensible_total():
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    data = pl.DataFrame({"x": x, "y": rng.poisson(np.exp(0.8 * x - 1.6)).clip(max=10)})
    run = quick(data)
    assert run.task == "regression"
    assert run.predict(data).sum() == pytest.approx(data["y"].sum(), rel=0.1)
    assert not any(member["settings"].get("log_scale") for member in run.metrics["members"])
    assert run.predict_row({"x": -1.0}) < 0.2
    assert quick(data.lazy(), max_rows=2000, models="baseline").task == "regression"


@pytest.mark.parametrize("shares", [[1] * 10, [30, 20, 1, 25, 10], [0, 1, 5, 9, 4, 1]])
def test_codes_and_ratings_stay_classes(shares):
    y = np.random.default_rng(0).choice(len(shares), 600, p=np.divide(shares, sum(shares)))
    assert quick(table("binary", 600).with_columns(y=y), models="baseline").task == "multiclass"


def test_probabilities_for_the_test_rows_are_one_option_away():
    run = quick(table("binary"), models="linear", test=table("binary", 5, seed=1).drop("y"), proba=True)
    assert run.test_predictions.columns == ["row_id", "y", "y_no", "y_yes"]
    with pytest.raises(fw.ParameterError, match="quantity"):
        quick(table("regression"), proba=True)
