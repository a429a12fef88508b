"""Discovery builds only what makes sense for its columns, and says truly what it built."""

import numpy as np
import polars as pl
import pytest

import featwright as fw

ROWS = 3000


def found(X, signal, model="trees"):
    """The fitted search, for a target that is this signal with noise."""
    noise = np.random.default_rng(9).normal(0, 0.2, ROWS)
    return fw.AutoFeatures(model, effort="quick").fit(pl.DataFrame(X), (signal - signal.mean()) / signal.std() + noise)


def tried(auto, *families):
    return auto.findings().filter(pl.col("family").is_in(families))["feature"].to_list()


def best(auto):
    return auto.describe().sort("gain", descending=True, nulls_last=True).row(0, named=True)


@pytest.mark.parametrize("model", ["trees", "linear"])
@pytest.mark.parametrize("kind", ["named id", "unnamed code", "long code", "month", "hour", "category", "latitude"])
def test_no_arithmetic_is_done_on_what_is_no_quantity(kind, model):
    """Even where the product is the very signal."""
    rng = np.random.default_rng(0)
    weight, code = rng.uniform(1, 5, ROWS), rng.integers(1, 61, ROWS)
    name, values, extra = {
        "named id": ("person_id", code, 0),
        "unnamed code": ("k", code, rng.normal(0, 40, 61)[code]),
        "long code": ("k", rng.integers(10_000, 20_000, 61)[code], 0),
        "month": ("k", code % 12 + 1, 0),
        "hour": ("k", code * 7 % 24, 0),
        "category": ("k", code % 7, 0),
        "latitude": ("lat", rng.uniform(20, 60, ROWS), 0),
    }[kind]
    column = np.char.add("c", values.astype(str)) if kind == "category" else values
    auto = found({name: column, "lon": rng.uniform(0, 9, ROWS), "weight": weight}, values * weight + extra, model)
    assert not [x for x in tried(auto, "formula", "row", "residual") if name in x]
    assert not [x for x in tried(auto, "group", "curve") if x.startswith((f"{name}_mean", f"log_{name}"))]
    assert {f"{name}_x_weight", f"weight_x_{name}"}.isdisjoint(tried(auto, "product"))


@pytest.mark.parametrize(("other", "is_added"), [("garden_area", True), ("age", False)])
def test_only_like_quantities_are_added(other, is_added):
    rng = np.random.default_rng(0)
    X = {"floor_area": rng.uniform(30, 90, ROWS).round(1), "noise": rng.normal(size=ROWS)}
    X[other] = rng.integers(20, 80, ROWS)
    auto = found(X, np.sin((X["floor_area"] + X[other]) / 8))
    assert any("plus" in name for name in tried(auto, "formula")) == is_added


def test_years_are_subtracted():
    rng = np.random.default_rng(0)
    X = {"built": rng.integers(1950, 1990, ROWS), "sold": rng.integers(1990, 2020, ROWS)}
    assert best(found(X, np.sin((X["sold"] - X["built"]) / 4)))["formula"] == "sold - built"


def test_a_latitude_is_paired_with_its_own_longitude():
    rng = np.random.default_rng(0)
    X = {name: rng.uniform(40, 42, ROWS) for name in ("from_lat", "to_lat", "to_lon", "from_lon")}
    auto = found(X, np.hypot(X["from_lat"] - X["to_lat"], 0.75 * (X["from_lon"] - X["to_lon"])))
    assert best(auto)["sentence"] == "The distance in kilometres from (from_lat, from_lon) to (to_lat, to_lon)."


def test_a_share_of_a_total():
    X = dict(
        zip(
            ["food_cost", "rent_cost", "fuel_cost", "gym_cost"],
            np.random.default_rng(0).gamma(2, 50, (4, ROWS)),
            strict=True,
        )
    )
    sentences = found(X, X["rent_cost"] / sum(X.values())).describe()["sentence"]
    share = "rent_cost as a share of the total of food_cost, rent_cost, fuel_cost and gym_cost."
    assert sentences.str.starts_with(share).any(), sentences.to_list()


def test_a_trend_across_a_series():
    bills = np.random.default_rng(0).gamma(9, 10, (6, ROWS))
    X, slopes = {f"bill{i}": bill for i, bill in enumerate(bills, 1)}, np.polyfit(np.arange(6), bills, 1)[0]
    np.testing.assert_allclose(found(X, slopes).transform(pl.DataFrame(X))["trend_of_bill"], slopes, atol=1e-9)


def test_a_residual_from_a_related_column():
    rng = np.random.default_rng(0)
    height, build = rng.normal(170, 10, ROWS), rng.normal(0, 3, ROWS)
    X = pl.DataFrame({"height": height.round(), "weight": 2 * height - 270 + build})
    auto = found(X, build)
    (name,) = tried(auto, "residual")
    assert abs(np.corrcoef(auto.transform(X)[name], build)[0, 1]) > 0.95


def test_a_fragment_joins_the_spellings_of_a_word():
    rng = np.random.default_rng(0)
    late, letters = rng.random(ROWS) < 0.3, list("abcdefghijklmnopqrstuvwxyz")
    words = [f"{'delayed' if own else 'arrived'}"[:-1] + "".join(rng.choice(letters, 1)) for own in late]
    X = pl.DataFrame({"note": [f"{''.join(rng.choice(letters, 5))} {word} {rng.integers(999)}" for word in words]})
    auto = found(X, late * 1.0)
    assert abs(np.corrcoef(auto.transform(X)[tried(auto, "fragment")[0]], late)[0, 1]) > 0.99


@pytest.fixture(scope="module", params=["trees", "linear"])
def auto(request, shop):
    return fw.AutoFeatures(request.param).fit(*shop)


def test_each_kept_feature_has_a_gain_and_together_they_stay_below_the_whole_loss(auto):
    gains = auto.findings().filter("kept")["gain"]
    assert gains.min() >= 0.0005
    assert 0.1 < gains.sum() < 1


def test_a_sentence_starts_with_the_feature_and_then_gives_its_ingredients():
    recipe = fw.Recipe([fw.DateParts("day", "month"), fw.Derive({"rate": "n / day_month"}), fw.Scale("rate")])
    sentence = recipe.fit({"day": ["2020-01-01", "2020-02-01"], "n": [1, 6]}).describe()["sentence"][-1]
    assert sentence.startswith("rate is n / day_month. rate is scaled")
    assert sentence.endswith("day_month: The month of day.")


def test_any_feature_can_be_removed_and_the_others_stay_as_they_were(auto, shop):
    X, y = shop
    before = auto.transform(X)
    removed = ["mass", auto.findings().filter("kept")["feature"][0]]
    assert auto.recipe_.without(*removed).fit(X, y).transform(X).equals(before.drop(removed))
    with pytest.raises(fw.ColumnError, match="Did you mean 'mass'"):
        auto.recipe_.without("mas")


def test_a_columns_name_removes_all_of_its_dummies():
    recipe = fw.Recipe([fw.OneHot("port")]).fit({"port": ["a", "b", "c"], "port_fee": [1, 2, 3]})
    assert recipe.without("port").fit_transform({"port": ["a", "b"], "port_fee": [1, 2]}).columns == ["port_fee"]


def test_an_added_step_sees_raw_columns_and_is_scaled_like_the_others(auto, shop):
    X, y = shop
    recipe = fw.Recipe([fw.Predictors(X.columns), *auto.recipe_.steps])
    features = recipe.with_steps(fw.Derive({"top": "flag(grade == 'a')"})).fit_transform(X, y)
    assert np.corrcoef(features["top"], X["grade"] == "a")[0, 1] == pytest.approx(1)
    assert (features["top"].min() < 0) == (auto.model == "linear")


def test_trees_get_the_diagonals_of_a_map():
    lat, lon = np.random.default_rng(0).uniform((48, 2), (51, 5), (ROWS, 2)).T
    auto = found({"lat": lat, "lon": lon}, np.sin(9 * (lat + lon)))
    assert auto.findings().filter(feature="northeast_lat_lon")["kept"].item()


def test_a_stand_in_passes_its_gain_to_the_feature_that_supersedes_it():
    a, b, c, d = np.random.default_rng(0).uniform(1, 5, (4, ROWS))
    auto = found({"a": a, "b": b, "c": c, "d": d}, np.exp(-6 * np.abs(np.log(a / b))))
    gains = dict(auto.findings().filter(pl.col("screened_gain") > 0).select("feature", "gain").rows())
    assert (gains["std_of_a_to_d"] or 0) < gains["a_per_b"] / 2


def test_of_two_columns_that_group_the_rows_alike_only_one_is_encoded():
    rng = np.random.default_rng(0)
    job = rng.integers(0, 200, ROWS)
    auto = found({"job_id": job, "title_id": job * 37 % 211, "x": rng.random(ROWS)}, rng.normal(size=200)[job])
    assert [name for name in tried(auto, "key") if name.startswith("target_by")] == ["target_by_job_id"]
