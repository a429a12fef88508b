"""Inputs that break other libraries, each with its right result."""

import datetime as dt
import json
import math
import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_series_equal
from sklearn.metrics import roc_auc_score
from support.engines import applied, on_both_engines

import featwright as fw

AAB, C = {"k": ["A", "A", "B"]}, {"k": ["C"]}


def test_an_unseen_category():
    assert applied(fw.CountEncode(), AAB, C) == {"k": [0]}
    assert applied(fw.TargetEncode(), AAB, C, y=[1, 0, 1]) == {"k": [pytest.approx(2 / 3)]}
    assert applied(fw.OneHot(), AAB, C) == {"k_A": [0], "k_B": [0]}
    assert applied(fw.Ordinal(), AAB, {"k": ["C", None, "B"]}) == {"k": [-1, None, 1]}
    assert applied(fw.GroupRare(min_count=1), AAB, C) == {"k": ["Rare"]}
    assert applied(fw.Recipe([fw.GroupRare(min_count=1), fw.OneHot()]), AAB, C) == {"k_A": [0], "k_B": [0]}


@pytest.mark.parametrize("dtype", [pl.Null, pl.Float64, pl.String])
def test_a_column_with_no_value_in_training(dtype):
    recipe = fw.Recipe([fw.Impute("x", "mean", indicator=True), fw.Scale("x")])
    recipe.fit(pl.DataFrame({"x": pl.Series([None, None], dtype=dtype)}))
    assert on_both_engines(recipe, pl.DataFrame({"x": [5.0, None]})).rows() == [(5, 0), (0, 1)]
    assert "training had no value" in recipe.describe()["sentence"][0]


@pytest.mark.parametrize(
    "step", [fw.Scale(), fw.Scale("x", "minmax"), fw.Transform(), fw.Transform("x", "boxcox")], ids=repr
)
def test_a_constant_column(step):
    assert all(abs(value) < 1 for value in applied(step, {"x": [0.1] * 7}, {"x": [0.1, 0.2]})["x"])


def test_all_kinds_of_missing_value_are_one():
    assert applied(fw.Impute("x", "mean"), {"x": [1, math.nan, None, 3]}) == {"x": [1, 2, 2, 3]}
    mixed = pd.DataFrame({"x": pd.Series([1, None, pd.NA, pd.NaT, math.nan, 3], dtype=object)})
    assert fw.Impute("x", "mean").fit_transform(mixed)["x"].tolist() == [1, 2, 2, 2, 2, 3]


@pytest.mark.parametrize("closed", ["right", "left"])
def test_ties_get_their_own_bin(closed):
    assert applied(fw.Bin(bins=3, closed=closed), {"x": [0] * 8 + [1, 2]})["x"] == [0] * 8 + [1, 1]
    assert applied(fw.Bin(bins=3, closed=closed), {"x": [1, 2] + [9] * 8})["x"] == [0, 0] + [1] * 8


@pytest.mark.parametrize("method", ["quantile", "width"])
def test_a_last_bit_moves_no_row_to_another_bin(method):
    values = np.repeat([0.1, 0.2, 0.3, 0.4, 0.5], 5)
    fitted = fw.Bin(method=method, bins=4).fit(pl.DataFrame({"x": values}))
    below, exact, above = (fitted.transform(pl.DataFrame({"x": values * (1 + e)})) for e in (-1e-13, 0, 1e-13))
    assert below.equals(exact)
    assert above.equals(exact)


def test_a_tree_has_nothing_to_split_where_only_one_value_has_a_target():
    assert applied(fw.Bin("x", "tree"), {"x": [1, 1, 2]}, y=[0.5, 1.5, None])["x"] == [0, 0, 0]


def test_labels_tell_close_edges_apart():
    labels = applied(fw.Bin(edges=[1, 1 + 1e-12], output="labels"), {"x": [0, 1 + 1e-13, 2]})["x"]
    assert labels == ["(-inf, 1.0]", "(1.0, 1.000000000001]", "(1.000000000001, inf]"]


def test_very_long_columns_which_take_paths_of_their_own():
    x = pl.Series("x", np.random.default_rng(0).exponential(size=300_000)).scatter(range(0, 300_000, 10), None)
    table = x.to_frame().with_row_index()
    assert_series_equal(fw.Scale("x").fit_transform(table)["x"], (x - x.mean()) / x.std(ddof=0))
    drawn = fw.Impute("x", "random").fit_transform(table)["x"][::10]
    assert drawn.is_in(x.implode()).all()
    assert drawn.median() == pytest.approx(x.median(), abs=0.03)


def test_no_spread_does_not_flatten_a_column():
    assert applied(fw.Outliers(), {"x": [0] * 9 + [5]})["x"] == [0] * 9 + [5]


@pytest.mark.parametrize("smoothing", ["auto", 0])
def test_weight_of_evidence_is_finite_for_a_pure_category(smoothing):
    a, _, b = applied(fw.TargetEncode("k", "woe", smoothing=smoothing, min_count=1), AAB, y=[1, 1, 0])["k"]
    assert -5 < b < 0 < a < 5


@pytest.mark.parametrize("method", ["log", "boxcox"])
def test_a_zero_under_a_logarithm_is_missing_and_harms_no_later_statistic(method):
    recipe = fw.Recipe([fw.Transform("x", method), fw.Scale()])
    with pytest.warns(fw.FeatwrightWarning, match="makes missing"):
        assert applied(recipe, {"x": [0, 1, 2]})["x"] == [None, pytest.approx(-1), pytest.approx(1)]
    assert applied(recipe, {"x": [1, 2]}, {"x": [0, 2]})["x"] == [None, pytest.approx(1)]


def test_a_zero_denominator():
    assert applied(fw.Derive({"r": "a / b"}), {"a": [1, 1, 0], "b": [2, 0, 0]})["r"] == [0.5, None, None]


def test_an_integer_columns_first_null_comes_at_prediction():
    assert applied(fw.Scale(), {"x": [2, 4]}, {"x": [None, 4]}) == {"x": [None, 1]}


def test_text_where_training_had_numbers_is_missing_and_counted_once():
    fitted = fw.Scale().fit(pl.DataFrame({"a": [0.0, 2.0], "b": [0, 2]}))
    with pytest.warns(fw.FeatwrightWarning, match="2 values in 'a' and 1 value in 'b'") as notices:
        result = fitted.transform(pl.DataFrame({"a": ["x", "y", " 2 ", "NA"], "b": ["0", "x", "2.0", ""]}))
    assert len(notices) == 1
    assert result.rows() == [(None, -1), (None, None), (1, 1), (None, None)]
    with pytest.warns(fw.FeatwrightWarning, match="1 value in 'a'"):
        assert fitted.transform_row({"a": "x", "b": 2}) == {"a": None, "b": 1}


@pytest.mark.parametrize(
    ("trained", "spellings"),
    [("1", [1, 1.0, "1", "1.0"]), (1, [1, 1.0, "1"]), (1.0, [1, "1"]), ("1.0", [1, 1.0]),
     ("TRUE", ["True", "true", True]), (True, ["TRUE", "true", 1])],
)  # fmt: skip
def test_spellings_of_one_key(trained, spellings):
    for spelling in spellings:
        assert applied(fw.CountEncode("k"), {"k": [trained] * 2}, {"k": [spelling]}) == {"k": [2]}


def test_a_code_with_leading_zeros_is_not_its_number():
    assert applied(fw.CountEncode("k"), {"k": ["007", "007", "7"]}, {"k": [7]}) == {"k": [1]}


def test_na_as_a_category_and_as_a_missing_value():
    level, missing = {"k": ["NA", "NA", "x"]}, {"k": [None, None, "x"]}
    assert applied(fw.CountEncode(), level, missing) == applied(fw.CountEncode(), missing, level) == {"k": [2, 2, 1]}


def test_colliding_names_are_distinct_and_stable():
    table = {"a": ["b_c", "None", None, "missing"], "a_b": ["c"] * 4}
    assert applied(fw.OneHot(), table) == {
        "a_None": [0, 1, 0, 0],
        "a_b_c": [1, 0, 0, 0],
        "a_missing": [0, 0, 0, 1],
        "a_missing_2": [0, 0, 1, 0],
        "a_b_c_2": [1, 1, 1, 1],
    }


ODD_NAMES = ["NT-proBNP", "g/L", 'a "b"', "^x$", "*", "x", "X", "{0}", "'); import os #"]


def test_odd_names_work_in_formulas_and_steps():
    table = {name: [float(i), None, i + 2.0] for i, name in enumerate(ODD_NAMES)}
    recipe = fw.Recipe([fw.Impute(ODD_NAMES), fw.Derive({"^sum$": " + ".join(f"`{name}`" for name in ODD_NAMES)})])
    result = applied(recipe, table)
    assert list(result) == [*ODD_NAMES, "^sum$"]
    assert result["^sum$"] == [36, 45, 54]


def test_odd_names_work_in_training():
    values = np.random.default_rng(0).normal(size=(200, len(ODD_NAMES)))
    table = pl.DataFrame({name: values[:, i] for i, name in enumerate(ODD_NAMES)} | {"^y$": values[:, 4] > 0})
    assert fw.train(table, "^y$", drop="^x$", folds=2, effort="quick").score["accuracy"] > 0.9


def test_pandas_rows_pair_by_position_and_keep_their_index():
    X = pd.DataFrame({"k": ["a", "b", "a"]}, index=[101, 105, 42])
    fitted = fw.TargetEncode(smoothing=0).fit(X, np.array([1.5, 7.0, 2.5]))
    assert fitted.transform(X)["k"].to_dict() == {101: 2, 105: 7, 42: 2}
    with pytest.raises(fw.DataError, match="different indexes"):
        fitted.fit(X, pd.Series([1, 0, 1], index=[42, 101, 105]))


def test_a_date_format_is_learnt_from_all_rows_and_saved(tmp_path):
    fw.DateParts("d", "month").fit(pl.DataFrame({"d": ["01/02/2020"] * 9000 + ["13/02/2020"]})).save(
        tmp_path / "r.json"
    )
    later = pl.DataFrame({"d": ["01/02/2020", "2020-02-01"]})
    assert on_both_engines(fw.load(tmp_path / "r.json"), later)["d_month"].to_list() == [2, 2]


def test_dates_that_are_all_ambiguous_say_which_order_was_taken():
    with pytest.warns(fw.FeatwrightWarning, match="read month first.*order='dmy'"):
        assert applied(fw.DateParts("d", "month"), {"d": ["01/02/2020"]})["d_month"] == [1]
    assert applied(fw.DateParts("d", "month", order="dmy"), {"d": ["01/02/2020"]})["d_month"] == [2]


@pytest.mark.parametrize("stored", ["text", "zoned"])
def test_calendar_parts_come_from_local_time(stored):
    text = pl.Series(["2020-01-01T23:30:00-05:00"])
    zoned = pl.Series([dt.datetime(2020, 1, 1, 23, 30)]).dt.replace_time_zone("America/New_York")
    result = applied(fw.DateParts("d", ["day", "hour"]), {"d": text if stored == "text" else zoned})
    assert (result["d_day"], result["d_hour"]) == ([1], [23])


@pytest.mark.parametrize(
    "step", [fw.TargetEncode(), fw.TargetEncode(smoothing=0), fw.Ordinal(method="target")], ids=repr
)
@pytest.mark.parametrize("order", ["shuffled", "sorted by class"])
def test_random_categories_say_nothing_of_a_random_target(step, order):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 2000)
    y = np.sort(y) if order == "sorted by class" else y
    X = pl.DataFrame({"k": rng.integers(0, 1000, 2000).astype(str)})
    assert roc_auc_score(y, step.fit_transform(X, y)["k"]) == pytest.approx(0.5, abs=0.05)


def test_several_rows_of_one_person_do_not_encode_each_other():
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(400), 5)
    X, y = (
        pl.DataFrame({"person": person, "home": person.astype(str), "x": rng.random(2000)}),
        rng.integers(0, 2, 400)[person],
    )
    assert roc_auc_score(y, fw.Recipe([fw.TargetEncode("home")]).fit_transform(X, y)["home"]) > 0.9
    assert roc_auc_score(y, fw.Recipe([fw.TargetEncode("home")], group="person").fit_transform(X, y)["home"]) < 0.55


def test_copies_of_a_row_do_not_encode_each_other():
    rng = np.random.default_rng(0)
    rows = np.tile(np.arange(700), 3)
    X, y = (
        pl.DataFrame({"k": rng.integers(0, 500, 700).astype(str), "x": rng.random(700)}),
        rng.integers(0, 2, 700),
    )
    assert roc_auc_score(y[rows], fw.TargetEncode().fit_transform(X[rows], y[rows])["k"]) < 0.56


def test_one_hot_on_an_id_is_capped():
    ids = pl.DataFrame({"id": [f"id{i}" for i in range(50_000)] + ["often"] * 3})
    with pytest.warns(fw.FeatwrightWarning, match="50,001 categories, and only the 100 most frequent"):
        result = fw.OneHot(min_count=1).fit_transform(ids)
    assert result.width == 100
    assert result["id_often"].sum() == 3


def test_a_cross_learns_nothing_from_the_order_of_rows():
    rng = np.random.default_rng(0)
    X = pl.DataFrame({name: rng.integers(0, 30, 600).astype(str) for name in "ab"})
    shuffled, recipe = rng.permutation(600), fw.Recipe([fw.Cross(["a", "b"]), fw.Ordinal(min_count=1)])
    assert recipe.fit_transform(X)[shuffled].equals(recipe.fit_transform(X[shuffled]))


def test_na_as_a_category_in_the_training_file_and_as_a_missing_value_in_a_pandas_copy(tmp_path):
    (path := tmp_path / "t.csv").write_text("alley,price\n" + "NA,1\nPaved,5\nGravel,9\n" * 20)
    run = fw.train(path, "price", task="regression", models="tree", folds=2, effort="quick", discover=False)
    copy = pd.read_csv(path)
    assert copy["alley"].isna().sum() == 20
    assert run.predict(copy).tolist() == run.predict(path).to_list() == pytest.approx([1, 5, 9] * 20)


def in_a_new_process(code, **environment):
    start = "import numpy as np, polars as pl, featwright as fw\nrng = np.random.default_rng(0)\n"
    command = [sys.executable, "-c", start + code]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=True).stdout


def test_correlated_columns_give_one_selection_in_any_order_and_with_any_hash_seed():
    code = """
a, b = rng.normal(size=(2, 300))
X = pl.DataFrame({"a": a, "a_again": a, "near_a": a + rng.normal(0, 0.01, 300), "b": b, "minus_b": -b})
for order in (X.columns, X.columns[::-1]):
    print(sorted(fw.Prune(method="correlated").fit_transform(X[order]).columns))
"""
    printed = [line for seed in "12" for line in in_a_new_process(code, PYTHONHASHSEED=seed).splitlines()]
    assert printed == ["['a', 'b']"] * 4


def test_a_search_on_a_wide_and_long_table_is_bounded():
    code = """
import resource, sys
X = rng.normal(size=(48_000, 83))
auto = fw.AutoFeatures(effort="quick").fit(X, X[:, 0] * X[:, 1] + rng.normal(size=len(X)))
print(len(auto.findings()), resource.getrusage(0).ru_maxrss // (1024**2 if sys.platform == "darwin" else 1024))
"""
    candidates, megabytes = map(int, in_a_new_process(code).split())
    assert 0 < candidates < 500
    assert megabytes < 1_500  # each pair's product alone would take 1,300


def test_a_row_costs_the_same_with_a_huge_vocabulary():
    def cost(levels):
        step = fw.CountEncode("k").fit(pl.DataFrame({"k": [f"level {i}" for i in range(levels)] * 2}))
        step.transform_row({"k": "level 1"})  # which compiles it
        calls = []
        tracemalloc.start()
        sys.setprofile(lambda *_: calls.append(None))
        made = step.transform_row({"k": "level 7"}), step.transform_row({"k": "unseen"})
        sys.setprofile(None)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert made == ({"k": 2}, {"k": 0})
        return len(calls), peak // 10_000

    assert cost(100_000) == cost(10)


def test_a_file_from_a_newer_release(tmp_path):
    path = tmp_path / "r.json"
    fw.Scale().fit(pl.DataFrame({"x": [1, 2]})).save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 99, "written_by": "9.0"}))
    with pytest.raises(fw.FileError, match=r"newer Featwright \(9.0"):
        fw.load(path)


@pytest.mark.parametrize(
    "damage",
    [lambda text: text[: len(text) // 2], lambda text: text.replace('"op": "', '"op": "ex'), lambda text: "[]",
     lambda text: text.replace('"args": [0]', '"args": [99]'), lambda text: text.replace('"outputs"', '"out"')],
)  # fmt: skip
def test_a_damaged_file(tmp_path, damage):
    path = tmp_path / "r.json"
    fw.Scale().fit(pl.DataFrame({"x": [1, 2]})).save(path)
    path.write_text(damage(path.read_text()))
    with pytest.raises(fw.FileError, match="not a Featwright recipe"):
        fw.load(path)


@pytest.mark.parametrize("spelling", ["${:,.2f}", "{:.3f}kg", "{:.0f}km", "{:.2f}%", "{:,.1f}"])
def test_amounts_that_are_all_different_are_no_id(spelling):
    amounts = np.random.default_rng(0).permutation(np.linspace(1000, 90_000, 200))
    X = pl.DataFrame({"v": [spelling.format(amount) for amount in amounts], "k": ["a", "b"] * 100})
    made = fw.AutoFeatures(max_features=0).fit_transform(X, amounts)
    assert made["v_amount"].to_numpy() * (100 if "%" in spelling else 1) == pytest.approx(amounts, abs=0.5)


def test_a_list_of_timedeltas_is_a_duration_as_in_a_frame(tmp_path):
    waits = {"wait": [dt.timedelta(hours=30), None]}
    assert fw.Scale().fit(waits).formats_ == fw.Scale().fit(pl.DataFrame(waits)).formats_
    fw.write(waits, tmp_path / "waits.csv")
    assert "30:00:00" in (tmp_path / "waits.csv").read_text()
