"""The rules of the core: targets, folds, time, trimming, selectors, frames and passes."""

import datetime as dt
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from support.engines import assert_rows_equal, on_both_engines

import featwright as fw
from featwright.fitting.training_table import InMemoryTrainingTable


def noise(rows=600, levels=40, seed=0):
    rng = np.random.default_rng(seed)
    X = pl.DataFrame({"key": [f"k{i}" for i in rng.integers(0, levels, rows)], "x": rng.normal(size=rows)})
    return X, rng.integers(0, 2, rows)


def by_hand():
    return fw.Recipe(
        [
            fw.Extract("Name", r" ([A-Za-z]+)\.", name="Title"),
            fw.GroupRare("Title", min_count=10),
            fw.Impute("Age", "median", by=["Title", "Pclass"], indicator=True),
            fw.Outliers("Fare", "iqr", action="clip"),
            fw.Derive({"FamilySize": "SibSp + Parch + 1"}),
            fw.GroupStat("Fare", "mean", by="Pclass", name="ClassFare"),
            fw.Bin("Age", "quantile", bins=4),
            fw.Transform("Fare", "yeojohnson"),
            fw.TargetEncode("Ticket", "mean", smoothing="auto"),
            fw.Drop(["PassengerId", "Name", "Cabin"]),
            fw.OneHot(fw.categorical()),
            fw.Scale(fw.numeric(), "standard"),
        ]
    )


def test_a_whole_recipe_on_titanic(titanic, data):
    recipe = by_hand()
    features = recipe.fit_transform(titanic, "Survived")
    assert {"Age_missing", "Title_Rare", "Embarked_S", "FamilySize", "ClassFare"} < set(features.columns)
    assert np.allclose(features.mean().row(0), 0)
    assert np.allclose(features.std(ddof=0).row(0), 1)
    test = fw.read(data / "titanic" / "test.csv").drop("PassengerId", "Cabin")
    assert on_both_engines(recipe, test).shape == (418, features.width)
    age = recipe.describe().row(by_predicate=pl.col("feature") == "Age", named=True)
    assert age["sources"] == ["Pclass", "Name", "Age"]
    assert "median for the same Title and Pclass" in age["sentence"]


@pytest.mark.filterwarnings("ignore:.*(get a column|occur in one training row)")
def test_a_recipe_equals_its_steps_fitted_one_after_another(titanic):
    steps = [step for step in by_hand().steps if not isinstance(step, fw.TargetEncode)]
    one_by_one = titanic
    for step in steps:
        one_by_one = step.fit_transform(one_by_one)
    assert_frame_equal(fw.Recipe(steps).fit_transform(titanic), one_by_one, check_dtypes=False)


def test_independent_steps_share_a_pass(monkeypatch):
    passes, ask = [], InMemoryTrainingTable.ask
    monkeypatch.setattr(
        InMemoryTrainingTable, "ask", lambda *args, **keywords: passes.append(1) or ask(*args, **keywords)
    )
    table = pl.DataFrame(np.random.default_rng(0).normal(size=(20, 6)), schema=list("abcdef"))
    fw.Recipe([step(name) for step in (fw.Impute, fw.Outliers, fw.Scale) for name in table.columns]).fit(table)
    assert len(passes) == 3


def test_a_very_long_recipe_fits_runs_and_saves(tmp_path):
    table = pl.DataFrame({"x": [1.0, 2.0, 3.0]})
    fw.Recipe([fw.Scale("x", "minmax") for _ in range(1500)]).fit(table).save(tmp_path / "long.json")
    assert on_both_engines(fw.load(tmp_path / "long.json"), table)["x"].to_list() == [0, 0.5, 1]


class TestTheTarget:
    def test_no_step_sees_it(self):
        table = pl.DataFrame({"x": [1.0, 2.0], "y": [0, 1]})
        assert fw.Scale().fit_transform(table, "y").columns == ["x"]
        assert fw.Scale().fit_transform(table, table["y"]).columns == ["x"]
        with pytest.raises(fw.ColumnError, match="'y' is the target"):
            fw.Derive({"leak": "y + 1"}).fit(table, "y")

    def test_a_step_that_needs_it_says_so(self):
        with pytest.raises(fw.ParameterError, match=r"TargetEncode \(step 2\): .*pass y"):
            fw.Recipe([fw.Scale(), fw.TargetEncode()]).fit(noise()[0])

    @pytest.mark.parametrize("rows", [60, 600])
    def test_a_rows_own_target_never_moves_its_encoding(self, rows):
        X, y = noise(rows)
        before = fw.TargetEncode("key").fit_transform(X, y)["key"]
        for row in (0, 7, 33):
            flipped = y.copy()
            flipped[row] ^= 1
            after = fw.TargetEncode("key").fit_transform(X, flipped)["key"]
            assert after[row] == before[row]
            assert not after.equals(before)

    def test_later_steps_learn_from_the_out_of_fold_values(self):
        X, y = noise()
        encoded = fw.TargetEncode("key", smoothing=1).fit_transform(X, y)["key"]
        scaled = fw.Recipe([fw.TargetEncode("key", smoothing=1), fw.Scale("key", "minmax")]).fit_transform(X, y)
        assert np.allclose(scaled["key"], (encoded - encoded.min()) / (encoded.max() - encoded.min()))

    @pytest.mark.parametrize(
        "later",
        [fw.TargetEncode("key"), fw.CountEncode("key"), fw.OneHot("key"), fw.GroupStat("x", by="key"),
         fw.GroupStat("key", by="x"), fw.Impute("x", "mean", by="key")],
        ids=repr,
    )  # fmt: skip
    def test_an_out_of_fold_column_is_refused_as_a_key(self, later):
        with pytest.raises(fw.ColumnError, match="'key' was made with the target"):
            fw.Recipe([fw.TargetEncode("key"), later]).fit(*noise())

    def test_folds_are_not_saved(self, tmp_path):
        fw.TargetEncode("key").fit(*noise()).save(tmp_path / "r.json")
        (table,) = json.loads((tmp_path / "r.json").read_text())["tables"]
        assert [len(key["data"]) for key in table["keys"]] == [40]

    @pytest.mark.parametrize("rows", [100, 1000])
    def test_the_order_of_rows_plays_no_part(self, rows):
        X, y = noise(rows)
        order = np.argsort(y)
        assert_frame_equal(
            fw.TargetEncode().fit_transform(X[order], y[order]), fw.TargetEncode().fit_transform(X, y)[order]
        )

    @pytest.mark.parametrize("columns", [["key"], ["key", "twin"]])
    def test_rows_that_are_equal_by_chance_still_inform_each_other(self, columns):
        X, _ = noise(3000, levels=400)
        X = X.with_columns(twin=pl.col("key") + "!")
        y = np.random.default_rng(1).random(3000) < X["key"].str.slice(1).cast(int).to_numpy() / 400
        assert roc_auc_score(y, fw.TargetEncode("key").fit_transform(X[columns], y)["key"]) > 0.7

    def test_rows_without_a_target_are_not_learnt_from(self):
        X = pl.DataFrame({"key": ["a", "a", "a", "b"]})
        fitted = fw.TargetEncode(smoothing=0).fit(X, [1.5, 2.5, None, None])
        assert fitted.transform(X)["key"].to_list() == [2, 2, 2, 2]


class TestTime:
    def table(self):
        X, y = noise(levels=5)
        days = np.random.default_rng(2).integers(0, 60, len(X))
        dates = [f"{dt.date(2020, 12, 1) + dt.timedelta(int(day)):%d/%m/%Y}" for day in days]
        return X.with_columns(day=days, month=days // 30, of_month=days % 30, date=pl.Series(dates)), y, days

    @pytest.mark.parametrize("time", ["day", ["month", "of_month"], "date"])
    def test_a_row_is_encoded_from_earlier_rows_alone(self, time):
        X, y, days = self.table()
        recipe = fw.Recipe([fw.TargetEncode("key")], time=time)
        before = recipe.fit_transform(X, y)["key"].to_numpy()
        for cut in (10, 31, 50):
            after = recipe.fit_transform(X, np.where(days >= cut, 1 - y, y))["key"].to_numpy()
            assert np.array_equal(before[days <= cut], after[days <= cut], equal_nan=True)
            assert (before != after)[days > cut + 4].any()
        assert np.isnan(before[days == 0]).all()
        assert np.isnan(before).mean() < 0.08

    def test_with_groups_too_it_keeps_both_rules(self):
        X, y, days = self.table()
        person = np.arange(len(X)) % 30
        recipe = fw.Recipe([fw.TargetEncode("key")], time="day", group="person")
        before, after = (
            recipe.fit_transform(X.with_columns(person=person), target)["key"].to_numpy()
            for target in (y, np.where((person == 3) | (days >= 40), 1 - y, y))
        )
        rows = (person == 3) & (days <= 40)
        assert np.array_equal(before[rows], after[rows], equal_nan=True)

    def test_rows_without_a_time_are_refused(self):
        X, y, _ = self.table()
        with pytest.raises(fw.DataError, match="missing in"):
            fw.Recipe([fw.TargetEncode("key")], time="day").fit(X.with_columns(pl.col("day").replace(3, None)), y)

    def test_an_inner_recipes_time_is_not_silently_ignored(self):
        X, y, _ = self.table()
        with pytest.raises(fw.ParameterError, match="outermost"):
            fw.Recipe([fw.Recipe([fw.TargetEncode("key")], time="day")]).fit(X, y)


class TestTrimming:
    X = pd.DataFrame({"x": [1.0, 2.0, 3.0, None, 1000.0], "key": list("aabbb")}, index=[9, 8, 7, 6, 5])
    y = pd.Series([1.5, 2.5, 4.0, 6.0, 900.0], index=X.index)

    def recipe(self):
        trim = fw.Outliers("x", "bounds", upper=10, action="trim")
        return fw.Recipe([trim, fw.Impute("x", "mean"), fw.TargetEncode("key", smoothing=0)])

    def test_later_steps_learn_from_kept_rows_and_no_row_is_dropped(self):
        recipe = self.recipe()
        trained = recipe.fit_transform(self.X, self.y)
        assert trained["x"].tolist() == [1, 2, 3, 2, 1000]
        assert trained["key"].between(1, 7).all()
        assert recipe.transform(self.X)["key"].tolist() == [2, 2, 5, 5, 5]

    def test_prepare_drops_them_from_both(self):
        X, y = self.recipe().prepare(self.X, self.y)
        assert X.index.tolist() == y.index.tolist() == [9, 8, 7, 6]
        X, y = self.recipe().prepare(pl.from_pandas(self.X.assign(y=self.y)), "y")
        assert (len(X), y.to_list()) == (4, [1.5, 2.5, 4, 6])

    def test_trimming_everything_is_an_error(self):
        with pytest.raises(fw.DataError, match="Every row"):
            fw.Outliers("x", "bounds", upper=0, action="trim").fit(self.X.dropna())


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        (fw.numeric(), ["n", "i", "c_a"]),
        (fw.categorical(), ["t", "b"]),
        (fw.dates(), ["d"]),
        (fw.numeric() & ~fw.matches("^c_"), ["n", "i"]),
        (fw.categorical() | "n", ["n", "t", "b"]),
        (fw.everything() - fw.numeric() - ["t"], ["b", "d"]),
        (["b", fw.dates()], ["b", "d"]),
    ],
    ids=repr,
)
def test_selectors_resolve_on_the_previous_steps_output(selector, expected, tmp_path):
    table = pl.DataFrame({"n": [1.5], "i": [1], "t": ["x"], "b": [True], "d": [dt.date(2020, 1, 1)], "c": ["a"]})
    recipe = fw.Recipe([fw.OneHot("c"), fw.Keep(selector)]).fit(table)
    assert recipe.transform(table).columns == expected
    recipe.save(tmp_path / "r.json")
    assert fw.load(tmp_path / "r.json").fit_transform(table).columns == expected


def test_selectors_are_frozen_at_fit():
    fitted = fw.Scale(fw.numeric()).fit(pl.DataFrame({"a": [0, 2], "b": ["x", "y"]}))
    assert fitted.transform(pl.DataFrame({"a": ["2"], "b": [5], "c": [1]})).row(0, named=True) == {
        "a": 1,
        "b": "5",
    }


class TestFrames:
    def test_arrays_have_numbered_columns_and_come_back_as_arrays(self):
        array = np.array([[1.0, 10.0], [3.0, np.nan]])
        fitted = fw.Recipe([fw.Impute("x1"), fw.Derive({"sum": "x0 + x1"})]).fit(array)
        assert fitted.transform(array).tolist() == [[1, 10, 11], [3, 10, 13]]

    def test_untouched_columns_keep_their_own_form(self):
        table = pd.DataFrame(
            {
                "x": [1.0, 2.0],
                "grade": pd.Categorical(["b", "a"], ["b", "a"], ordered=True),
                "when": pd.to_datetime(["2020-01-01", None]).tz_localize("Asia/Tokyo"),
                "count": pd.array([1, None], "Int16"),
                "list": [[1], [2, 3]],
            }
        )
        result = fw.Scale("x").fit_transform(table)
        pd.testing.assert_frame_equal(result.drop(columns="x"), table.drop(columns="x"))
        result.iloc[0, 0], result.iloc[0, 3] = 5.0, 9
        assert table.iloc[0, 3] == 1

    def test_a_pandas_category_of_numbers_is_categorical(self):
        table = pd.DataFrame({"c": pd.Categorical([1, 2, None]), "mixed": [1, "a", 2.5]})
        assert list(fw.OneHot().fit_transform(table)) == [
            "c_1",
            "c_2",
            "c_missing",
            "mixed_1",
            "mixed_2.5",
            "mixed_a",
        ]

    def test_long_pandas_text_gives_what_polars_does(self):
        table = noise(60_000)[0].with_columns(other=pl.col("key").replace("k3", None))
        recipe = fw.Recipe([fw.OneHot("other"), fw.CountEncode("key", suffix="_n")])
        assert_frame_equal(pl.from_pandas(recipe.fit_transform(table.to_pandas())), recipe.fit_transform(table))

    def test_a_fraction_in_a_column_of_integers_is_kept(self):
        fitted = fw.Derive({"twice": "2 * age"}).fit(pl.DataFrame({"age": [20, 30]}))
        assert on_both_engines(fitted, pl.DataFrame({"age": [0.5]})).row(0) == (0.5, 1)

    def test_long_integers_stay_distinct_keys(self):
        ids = [2**60, 2**60 + 1, 2**60 + 1]
        fitted = fw.CountEncode("id").fit(pl.DataFrame({"id": ids}))
        assert on_both_engines(fitted, pl.DataFrame({"id": list(map(str, ids))}))["id"].to_list() == [1, 2, 2]

    def test_a_row_takes_numpy_and_pandas_values(self):
        table = pd.DataFrame({"x": [1.0, None], "i": [1, 2], "when": pd.to_datetime(["2020-03-01", None])})
        fitted = fw.Recipe([fw.Impute("x"), fw.DateParts("when", "month"), fw.Drop("when")]).fit(table)
        rows = [
            {"x": np.float32(3), "i": np.int8(1), "when": table["when"][0]},
            {"x": pd.NA, "i": 2, "when": pd.NaT},
        ]
        expected = [{"x": 3.0, "i": 1, "when_month": 3}, {"x": 1.0, "i": 2, "when_month": None}]
        assert_rows_equal([fitted.transform_row(row) for row in rows], expected)

    @pytest.mark.parametrize(
        ("X", "y", "message"),
        [
            ("train.csv", None, "featwright.read"),
            (pd.DataFrame([[1, 2]], columns=["a", "a"]), None, "More than one column"),
            (pl.DataFrame({"a": [1, 2]}), [1], "2 rows, but y has 1 value"),
            (pl.DataFrame({"a": [1, 2]}), "b", "no column 'b'"),
        ],
    )
    def test_bad_tables_are_refused(self, X, y, message):
        with pytest.raises(fw.FeatwrightError, match=message):
            fw.Scale().fit(X, y)


def test_a_grid_search_reaches_a_recipes_steps():
    X, y = noise()
    pipeline = make_pipeline(fw.Recipe([fw.TargetEncode("key"), fw.Bin("x")]), LogisticRegression())
    search = GridSearchCV(pipeline, {"recipe__bin__bins": [2, 7]}, cv=2, error_score="raise").fit(X, y)
    assert search.best_estimator_[0].transform(X)["x"].n_unique() == search.best_params_["recipe__bin__bins"]


class TestAutoFeatures:
    @pytest.mark.parametrize("model", ["trees", "linear"])
    def test_it_writes_an_ordinary_recipe_of_numbers(self, ferry, model):
        table = fw.read(ferry[0])
        auto = fw.AutoFeatures(model)
        features = auto.fit_transform(table, "no_show")
        assert all(dtype.is_numeric() for dtype in features.dtypes)
        assert model == "trees" or not any(features.null_count().row(0))
        sources = set(auto.describe()["sources"].explode())
        assert {"name", "sailing", "luggage", "cabin", "route"} <= sources
        assert not {"booking_id", "currency"} & sources
        assert type(auto.recipe_) is fw.Recipe
        assert_frame_equal(auto.recipe_.transform(table), auto.transform(table))
        assert_frame_equal(fw.Recipe(auto.recipe_.steps, folds=auto.folds).fit_transform(table, "no_show"), features)

    def test_it_works_without_a_target(self, ferry):
        assert all(dtype.is_numeric() for dtype in fw.AutoFeatures().fit_transform(fw.read(ferry[1])).dtypes)
