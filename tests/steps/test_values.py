"""What each step gives, where no other library defines it."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import r2_score
from sklearn.neighbors import KNeighborsRegressor
from support.engines import applied, on_both_engines

import featwright as fw
from featwright.cli import main


def one(step, values, new=None):
    """The last output for a column named x."""
    return list(applied(step, {"x": values}, new and {"x": new}).values())[-1]


class TestMissing:
    def test_by_group_with_the_overall_value_for_a_new_group(self):
        train = {"x": [1.0, 3.0, 10.0, None], "g": ["a", "a", None, "b"]}
        new = {"x": [None] * 4 + [7.0], "g": ["a", None, "b", "new", "a"]}
        assert applied(fw.Impute("x", "median", by="g"), train, new)["x"] == [2, 10, 3, 3, 7]

    def test_categories(self):
        assert one(fw.Impute(), ["b", "b", "a", None]) == ["b", "b", "a", "b"]
        assert one(fw.Impute(method="constant"), ["a", None]) == ["a", "Missing"]
        assert one(fw.Impute(value="unknown"), [1, None]) == ["1", "unknown"]

    def drawn(self, step, observed):
        table = pl.DataFrame({"x": observed + [None] * 3000}).with_row_index("other")
        return step.fit_transform(table)["x"][len(observed) :]

    def test_a_draw_follows_the_observed_values(self):
        assert (self.drawn(fw.Impute("x", "random"), ["a", "a", "a", "b"] * 2) == "a").mean() == pytest.approx(
            0.75, abs=0.03
        )
        observed = np.random.default_rng(0).exponential(size=5000).tolist()
        drawn = self.drawn(fw.Impute("x", "random"), observed)
        assert set(drawn) <= set(observed)
        assert drawn.median() == pytest.approx(np.median(observed), rel=0.1)

    def test_a_draw_from_a_range(self):
        assert set(self.drawn(fw.Impute("x", "range", between=(2, 5), whole=True), [1.0])) == {2, 3, 4, 5}
        drawn = self.drawn(fw.Impute("x", "range"), [10.0, 20.0])
        assert (drawn.min(), drawn.mean(), drawn.max()) == pytest.approx((10, 15, 20), abs=0.2)

    def test_the_seed_changes_the_draws(self):
        a, b = (self.drawn(fw.Recipe([fw.Impute("x", "range")], seed=seed), [1.0, 2.0]) for seed in (1, 2))
        assert abs(np.corrcoef(a, b)[0, 1]) < 0.06


def test_outlier_actions():
    values = [1.0, 5.0, None, 9.0]
    assert one(fw.Outliers("x", "bounds", lower=2, upper=8), values) == [2, 5, None, 8]
    assert one(fw.Outliers("x", "bounds", lower=2, action="missing"), values) == [None, 5, None, 9]
    assert one(fw.Outliers("x", "bounds", upper=8, action="flag"), values) == [0, 0, 0, 1]


def test_a_new_value_takes_the_next_lower_rank():
    assert one(fw.Transform("x", "rank"), [0, 10, 10, 30], [-5, 0, 9.9, 10, 29, 99, None]) == [0, 1, 1, 2, 2, 3, None]


def test_a_power_transform_keeps_large_close_values_apart():
    years = (2020 - np.random.default_rng(0).geometric(0.2, 500)).tolist()
    for values in (years, [1e9 + 1e6 * (2020 - year) ** 2 for year in years]):
        assert len(set(one(fw.Transform(), values))) == len(set(values))


def test_hinges():
    result = applied(fw.Spline(knots=[2, 4]), {"x": [1, 3, 5, None]})
    assert result == {"x": [1, 3, 5, None], "x_over_2": [0, 1, 3, None], "x_over_4": [0, 0, 1, None]}


def test_bins_as_labels_and_dummies():
    values = [0, 18, 19, 99, None]
    assert one(fw.Bin(edges=[18, 65], output="labels"), values) == ["(-inf, 18]"] * 2 + ["(18, 65]", "(65, inf]", None]
    assert one(fw.Bin(edges=[18], closed="left", labels=["child", "adult"]), values) == ["child", *["adult"] * 3, None]
    dummies = applied(fw.Bin(edges=[18], labels=["child", "adult"], output="dummies"), {"x": values})
    assert dummies == {"x_child": [1, 1, 0, 0, 0], "x_adult": [0, 0, 1, 1, 0]}


def test_a_suffix_keeps_the_column():
    assert applied(fw.Scale(method="maxabs", suffix="_s"), {"x": [1, 2]}) == {"x": [1, 2], "x_s": [0.5, 1]}


class TestCategories:
    def test_rare_levels(self):
        values, new = ["a", "a", "a", "b", "b", "c"], ["b", "c", "new", None]
        assert one(fw.GroupRare(min_count=2), values, new) == ["b", "Rare", "Rare", None]
        assert one(fw.GroupRare(method="commonest", min_count=2), values, new) == ["b", "a", "a", None]
        assert one(fw.GroupRare(method="flag", max_levels=1), values, new) == [1, 1, 1, 0]

    def test_membership(self):
        assert one(fw.IsIn("x", ["a", "b"]), ["a", "c", None]) == [1, 0, 0]

    def test_mapping(self):
        assert one(fw.Recode("x", {"Mlle": "Miss", "?": None}), ["Mlle", "Mr", "?", None]) == ["Miss", "Mr", None, None]
        assert one(fw.Recode("x", {"lo": 0, "hi": 1, None: -1}), ["lo", "hi", None], ["hi", "new", None]) == [
            1,
            None,
            -1,
        ]
        assert one(fw.Recode("x", {1: "first"}, other="rest"), [1, 2, None]) == ["first", "rest", None]
        with pytest.raises(fw.ColumnError, match="lacks 'mid'"):
            one(fw.Recode("x", {"lo": 0}), ["lo", "mid"])

    def test_spellings_are_merged(self):
        merged = one(fw.Tidy(), ["New York", "New York", "new  york "], [" NEW YORK", "new york", " Oslo", None])
        assert merged == ["New York", "New York", "Oslo", None]

    def test_binary_digits(self):
        assert applied(fw.BinaryEncode(), {"x": list("abc")}, {"x": list("abcz")}) == {
            "x_0": [0, 1, 1, 0],
            "x_1": [1, 0, 1, 0],
        }

    def test_hashing_spreads_levels_evenly_and_stores_none(self, tmp_path):
        table = pl.DataFrame({"x": [f"secret{i}" for i in range(4000)]})
        step = fw.HashEncode(buckets=4)
        assert step.fit_transform(table).sum().row(0) == pytest.approx([1000] * 4, abs=100)
        step.save(tmp_path / "r.json")
        assert "secret" not in (tmp_path / "r.json").read_text()

    def test_crosses_stay_apart(self):
        crossed = applied(fw.Cross(), {"a": ["p | q", "p", None], "b": ["r", "q | r", "r"]})["a_x_b"]
        assert len(set(crossed)) == 3

    def test_the_target_by_bins_of_a_number(self):
        recipe = fw.Recipe([fw.Bin(edges=[2]), fw.TargetEncode("x", smoothing=0)])
        assert applied(recipe, {"x": [1, 2, 3, 4]}, y=[0, 1, 1, 1])["x"] == [0.5, 0.5, 1, 1]


class TestDates:
    def test_elapsed_time_and_differences(self):
        table = {"a": [dt.date(2020, 1, 1), dt.date(2020, 3, 1)], "b": ["31/12/2019 12:00", None]}
        assert applied(fw.DateParts("a", "elapsed"), table)["a_elapsed"] == [0, 60]
        assert applied(fw.DateDiff("a", "b", unit="hours"), table)["a_hours_since_b"] == [12, None]
        assert applied(fw.DateDiff("a", "2020-02-01", name="d"), table)["d"] == [-31, 29]

    def test_zones(self):
        step = fw.DateParts("x", "hour", zone="Europe/Paris")
        assert one(step, [dt.datetime(2020, 1, 1, 12), dt.datetime(2020, 7, 1, 12)]) == [13, 14]
        assert one(step, ["2020-01-01T23:30:00-05:00", "2020-01-01 12:00Z", "2020-01-01 12:00"]) == [5, 13, 13]
        assert one(step, pl.Series([dt.datetime(2020, 1, 1, 12)]).dt.replace_time_zone("Asia/Tokyo")) == [4]
        with pytest.raises(fw.ParameterError, match="Did you mean 'Europe/Paris'"):
            one(fw.DateParts("x", zone="Europe/Pariss"), ["2020-01-01"])

    def test_the_same_instant_in_another_zone_has_the_parts_of_training(self):
        tokyo = pl.DataFrame({"x": [dt.datetime(2020, 1, 1, 3)]}).select(pl.all().dt.replace_time_zone("Asia/Tokyo"))
        fitted = fw.Recipe([fw.DateParts("x", "hour"), fw.Drop("x")]).fit(tokyo)
        assert on_both_engines(fitted, tokyo.select(pl.all().dt.convert_time_zone("UTC"))).item() == 3


@pytest.mark.parametrize(
    ("step", "pairs"),
    [
        (fw.Extract("x", r" ([A-Za-z]+)\."), {"Roe, Mrs. Ann": "Mrs", "Roe": None}),
        (fw.Extract("x", r"\d+", number=True), {"C85": 85, "T": None}),
        (fw.TextPart(), {"C85": "C", "12 é": "é", "7": None}),
        (fw.TextPart(method="first_word"), {" a b": "a"}),
        (fw.TextPart(method="last_word"), {"a b ": "b"}),
        (fw.TextStat(), {"café": 4}),
        (fw.TextStat(method="words"), {" two  words ": 2}),
        (fw.TextStat(method="capitals"), {"Él IS": 3}),
        (fw.SplitMixed(), {"A/5 21171": 21171, "C23 C25": 23, "LINE": None, "1601": 1601}),
        (fw.Recipe([fw.SplitMixed(), fw.Keep("x_label")]),
         {"A/5 21171": "A/5", "C23 C25": "C", "LINE": "LINE", "16": None}),
        (fw.ReadNumber(),
         {"23.4 kmpl": 23.4, "$1,200.50": 1200.5, "-3 °C": -3, "A-5": 5, "190Nm@ 2000rpm": 190, "n": None}),
        (fw.ReadNumber(units={"kg": 1, "g": 0.001}), {"2 KG": 2, "500g": 0.5, "1 lb": None}),
        (fw.ReadNumber(method="unit"), {"190Nm@ 2000rpm": "nm", "17.3 km/kg": "km/kg", "5": None}),
        (fw.ReadNumber(method="duration"), {"1h 30m": 5400, "2 days": 172800, "P1DT1H": 90000, "1:30:15": 5415,
                                            "1.5 mins": 90, "250ms": 0.25, "soon": None}),
    ],
    ids=lambda value: repr(value)[:40],
)  # fmt: skip
def test_text(step, pairs):
    assert one(step, [*pairs, None]) == [*pairs.values(), None]


def test_splitting():
    result = applied(fw.Split("x", "/"), {"x": ["B/0/P", "F/12", None]})
    assert (result["x_1"], result["x_2"], result["x_3"]) == (["B", "F", None], [0, 12, None], ["P", None, None])


def test_frequent_words():
    result = applied(fw.Tokens(), {"x": ["The red car", "the RED-wine", "the redder car", "the end", None]})
    assert result == {"x": result["x"], "x_has_car": [1, 0, 1, 0, 0], "x_has_red": [1, 1, 0, 0, 0]}


@pytest.mark.parametrize(
    ("method", "expected"),
    [("sum", [4, 0, None]), ("mean", [2, 0, None]), ("min", [1, 0, None]), ("range", [2, 0, None]),
     ("std", [1, 0, None]), ("missing", [0, 1, 2]), ("nonzero", [2, 0, 0])],
)  # fmt: skip
def test_row_statistics_skip_missing_values(method, expected):
    assert applied(fw.RowStat(method=method), {"a": [1, None, None], "b": [3, 0, None]})[f"row_{method}"] == expected


def test_a_value_against_its_group():
    table = {"x": [1, 3, 10], "g": list("aab")}
    assert applied(fw.GroupStat("x", by="g", relative="difference"), table)["x_less_mean_by_g"] == [-1, 1, 0]
    assert applied(fw.GroupStat("x", by="g", relative="ratio"), table)["x_over_mean_by_g"] == [0.5, 1.5, 1]


def test_plane_distances():
    assert applied(fw.Distance(["a", "b"], "euclidean", to=[0, "c"]), {"a": [3], "b": [5], "c": [1]})["distance"] == [5]


class TestLocalTarget:
    rng = np.random.default_rng(0)
    X = pl.DataFrame(rng.random((4000, 2)) * [2, 5] + [40, -100], schema=["lat", "lon"])
    noise = rng.normal(0, 0.3, 4000)

    def test_it_is_about_as_good_as_nearest_neighbours(self):
        y = np.sin(4 * self.X["lat"].to_numpy()) * np.cos(2 * self.X["lon"].to_numpy()) + self.noise
        ours = fw.LocalTarget(["lat", "lon"]).fit(self.X[:3000], y[:3000]).transform(self.X[3000:])["local_target"]
        theirs = KNeighborsRegressor(10).fit(self.X[:3000], y[:3000]).predict(self.X[3000:])
        assert r2_score(y[3000:], ours) > r2_score(y[3000:], theirs) - 0.04

    def test_it_does_not_leak(self):
        local = fw.LocalTarget(["lat", "lon"]).fit_transform(self.X, self.noise)["local_target"]
        assert abs(np.corrcoef(local, self.noise)[0, 1]) < 0.05


class TestSelection:
    rng = np.random.default_rng(0)
    X = pl.DataFrame(
        {f"noise{i}": np.random.default_rng(i + 1).normal(size=1500) for i in range(4)}
        | {
            "signal": rng.normal(size=1500),
            "colour": rng.choice(list("rgb"), 1500),
            "junk": rng.choice(list("uv"), 1500),
        }
    )
    y = X["signal"].to_numpy() + 2.5 * (X["colour"] == "r").to_numpy() + rng.normal(0, 0.3, 1500)

    @pytest.mark.parametrize("classes", [False, True])
    @pytest.mark.parametrize(
        "method", ["importance", "correlation", "mutual_info", "permutation", "probe", "recursive"]
    )
    def test_the_signal_stays_and_a_one_hot_group_stays_whole(self, method, classes):
        select = fw.Select(method=method, keep=2 if method == "recursive" else None)
        recipe = fw.Recipe([fw.OneHot(), fw.Scale(), select]).fit(self.X, self.y > 1 if classes else self.y)
        kept = set(recipe.get_feature_names_out())
        assert {"signal", "colour_r", "colour_g", "colour_b"} <= kept
        assert len(kept) <= 5
        assert set(recipe.dropped()["column"]) >= {"junk_u", "junk_v"}
        assert all("is selected: its" in sentence for sentence in recipe.describe()["sentence"])

    @pytest.mark.parametrize("method", ["importance", "correlation", "mutual_info"])
    def test_categories_are_scored_as_they_are(self, method):
        assert fw.Select(method=method, keep=2).fit_transform(self.X, self.y).columns == ["signal", "colour"]

    @pytest.mark.parametrize("step", [fw.Prune(method="correlated"), fw.Select(keep=2)], ids=repr)
    def test_the_order_of_correlated_columns_plays_no_part(self, step):
        X = self.X.with_columns(again=pl.col("signal") + pl.col("noise0") / 100, twice=2 * pl.col("signal"))
        forward, backward = (set(step.fit_transform(table, self.y).columns) for table in (X, X[:, ::-1]))
        assert forward == backward < set(X.columns)

    def test_sparse_columns(self):
        step = fw.Prune(method="sparse", threshold=0.5)
        assert list(applied(step, {"half": [1, 2, None, None], "most": [1, None, None, None]})) == ["half"]
        assert step.dropped().row(0) == ("most", "Prune", "It is missing in 75.0% of the rows.")

    def test_columns_that_differ_in_one_row_of_many_are_no_duplicates(self):
        a = np.arange(100_000)
        table = pl.DataFrame({"a": a, "b": np.where(a == 77, 0, a), "c": np.where(a == 77, 0, a) * 1.0})
        assert fw.Prune(method="duplicate").fit_transform(table).columns == ["a", "b"]

    def test_shifted_columns(self):
        later = self.X.with_columns(pl.col("noise0") + 1, junk=pl.lit("w"))
        against = fw.Recipe([fw.Scale(), fw.Prune(method="shift", against=later.to_pandas())]).fit(self.X)
        by_time = fw.Recipe([fw.Prune(method="shift")], time="t").fit(pl.concat([self.X, later]).with_row_index("t"))
        assert against.dropped()["column"].to_list() == by_time.dropped()["column"].to_list() == ["junk", "noise0"]


def test_an_argument_that_the_method_would_ignore_is_refused():
    with pytest.raises(fw.ParameterError, match="value goes with the method 'constant', not with 'mean'"):
        one(fw.Impute("x", "mean", value=3), [1.0])


class TestToml:
    TEXT = """
        seed = 3

        [[steps]]
        step = "Extract"
        columns = "name"
        pattern = ' (\\pL+)\\.'
        name = "title"

        [[steps]]
        step = "Impute"
        columns = "numeric() & ~matches('^par') - 'fare'"
        by = ["title"]
    """

    def test_it_is_the_same_recipe_as_in_python(self, tmp_path):
        (tmp_path / "r.toml").write_text(self.TEXT, encoding="utf-8-sig")
        columns = fw.numeric() & ~fw.matches("^par") - "fare"
        steps = [fw.Extract("name", r" (\pL+)\.", name="title"), fw.Impute(columns, by=["title"])]
        assert repr(fw.load(tmp_path / "r.toml")) == repr(fw.Recipe(steps, seed=3))

    def test_a_selector_may_join_a_list(self, tmp_path):
        (tmp_path / "r.toml").write_text("""[[steps]]\nstep = "Drop"\ncolumns = "dates() | ['a', 'b']" """)
        assert fw.load(tmp_path / "r.toml").steps[0].columns == fw.dates() | ["a", "b"]

    def test_train_takes_it(self, ferry, tmp_path):
        (tmp_path / "r.toml").write_text(self.TEXT)
        arguments = [ferry[0], "--target", "no_show", "--recipe", tmp_path / "r.toml", "--out", tmp_path / "run"]
        assert main(["train", *map(str, arguments), "--validation", "0.2", "--folds", "2"]) == 0
        assert fw.load(tmp_path / "run").recipe.steps[1].name == "title"  # after the step that leaves out the id

    @pytest.mark.parametrize(
        ("old", "new", "message"),
        [
            ('"Impute"', '"Imput"', "Step 2: There is no step 'Imput'. Did you mean 'Impute'"),
            ("by =", "bye =", "no argument 'bye'. Did you mean 'by'"),
            ("by =", "method =", "Step 2: method must be one of"),
            ('columns = "name"', "", "Extract needs the argument 'columns'"),
            ("seed", "sead", "Did you mean 'seed'"),
            ("~matches", "open", "not a selector"),
            ("' (\\pL+)\\.'", '" (\\pL+)\\."', "single quotes"),
        ],
    )
    def test_mistakes_are_named(self, tmp_path, old, new, message):
        (tmp_path / "r.toml").write_text(self.TEXT.replace(old, new))
        with pytest.raises(fw.FeatwrightError, match=message):
            fw.load(tmp_path / "r.toml")


class TestOtherSpellings:
    TRAIN = pl.DataFrame({"k": ["Red/1"] * 4 + ["blue/2"] * 3 + ["ab", "ab", "AB", "Secret"], "y": range(11)})

    @pytest.mark.parametrize(
        "steps",
        [
            [fw.OneHot("k")],
            [fw.Impute("k", "constant"), fw.CountEncode("k")],
            [fw.Extract("k", "^([A-Z])", name="initial"), fw.Drop("k")],
        ],
    )
    def test_case_and_spaces_make_no_new_category(self, steps, tmp_path):
        fw.Recipe(steps).fit(self.TRAIN, "y").save(tmp_path / "r.json")
        recipe = fw.load(tmp_path / "r.json")
        usual = recipe.transform({"k": ["Red/1", "blue/2"]})
        assert usual.row(0) != usual.row(1)
        assert recipe.transform({"k": [" RED/1", "Blue/2\t"]}).equals(usual)

    def test_spellings_that_training_told_apart_stay_apart(self):
        assert applied(fw.CountEncode("k"), {"k": self.TRAIN["k"]}, {"k": ["ab", "AB", "Ab"]}) == {"k": [2, 1, 0]}

    @pytest.mark.parametrize("step", [fw.HashEncode("k"), fw.GroupRare("k", min_count=2)])
    def test_no_further_value_is_stored(self, step, tmp_path):
        step.fit(self.TRAIN, "y").save(tmp_path / "r.json")
        assert "Secret" not in (tmp_path / "r.json").read_text()
