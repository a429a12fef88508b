"""How `time` and `group` shape a search."""

import datetime

import numpy as np
import polars as pl
import pytest

import featwright as fw


@pytest.fixture(scope="module")
def weekly_sales():
    """Each store's departments have their own level, and each week has a shock that says nothing of the next."""
    rng, rows = np.random.default_rng(0), 8000
    week, store, department = np.arange(rows) // 100, rng.integers(0, 8, rows), rng.integers(0, 50, rows)
    sales = rng.normal(0, 3, 25)[department // 2] + rng.normal(0, 1, 50)[department] + department / 4
    sales += rng.normal(0, 2, (8, 50))[store, department] + rng.normal(0, 3, 80)[week] + rng.normal(size=rows)
    dates = [datetime.date(2020, 1, 6) + datetime.timedelta(weeks=int(n)) for n in week]
    return fw.AutoFeatures(time="date").fit(
        pl.DataFrame({"store": store, "department": department, "date": dates}), sales
    )


def test_two_numbered_keys_are_crossed_under_forward_folds(weekly_sales):
    assert "target_by_department_and_store" in weekly_sales.plan_.names


def test_a_date_that_never_comes_again_is_not_proposed_as_a_category(weekly_sales):
    assert not weekly_sales.findings()["feature"].str.contains("exact").any()


@pytest.mark.parametrize("drifts", [False, True])
def test_trees_keep_elapsed_time_only_if_it_helps_on_later_rows(drifts):
    """Each training period ends on a peak, which trees would carry forward."""
    rng, day = np.random.default_rng(0), np.arange(4000) // 50
    X = pl.DataFrame({"day": day, "x": rng.normal(size=4000)})
    y = 3 * X["x"].to_numpy() + 4 * (day % 20 >= 18) + rng.normal(size=4000) + drifts * day
    auto = fw.AutoFeatures(time="day", max_features=0).fit(X, y)
    assert ("day" in auto.plan_.names) == drifts
    assert auto.findings()["why_not"].str.contains("only grows with time").any() != drifts
    assert ("day" in fw.AutoFeatures(time="day", discover=False).fit(X, y).plan_.names) == drifts


def test_a_group_column_is_a_feature_only_if_it_is_named_in_not_ids():
    rng = np.random.default_rng(0)
    X = pl.DataFrame({"age": rng.integers(20, 80, 300), "dose": rng.random(300)})
    assert fw.AutoFeatures(group="age", discover=False).fit_transform(X, rng.random(300)).columns == ["dose"]
    assert "age" in fw.AutoFeatures(group="age", not_ids="age", discover=False).fit_transform(X, rng.random(300))


def test_a_part_of_a_text_group_can_be_a_feature():
    rng = np.random.default_rng(0)
    model, brands = rng.integers(0, 300, 1500), np.array(["Alto", "Brio", "Cato", "Duro", "Esta"])
    X = pl.DataFrame({"name": [f"{brands[m % 5]} m{m * 7919 % 1000}" for m in model], "km": rng.random(1500)})
    features = fw.AutoFeatures(group="name").fit_transform(X, model % 5 + rng.normal(size=1500))
    assert "name" not in features
    assert max(np.corrcoef(x.fill_null(0), model % 5)[0, 1] for x in features.get_columns()) > 0.95


def test_with_time_one_earlier_row_encodes_a_training_row_but_is_not_stored():
    X = pl.DataFrame({"day": [1, 1, 2, 2], "shop": ["a", "b", "a", "c"]})
    recipe = fw.Recipe([fw.TargetEncode("shop", smoothing=1)], time="day", task="regression")
    assert recipe.fit_transform(X, [0.0, 8.0, 2.0, 6.0])["shop"].to_list() == [None, None, 2, 4]
    assert recipe.transform(X)["shop"].to_list() == [2, 4, 2, 4]


def test_a_linear_estimate_has_no_term_that_only_grows_with_time():
    rng, day = np.random.default_rng(0), np.arange(2000) // 25
    X = pl.DataFrame({"day": day} | {f"x{i}": rng.normal(0, 10**i, 2000) for i in range(8)})
    y = sum(X[f"x{i}"].to_numpy() / 10**i for i in range(8)) + day / 5 + rng.normal(0, 0.2, 2000)
    auto = fw.AutoFeatures("linear", time="day", effort="quick").fit(X, y)
    (about,) = auto.findings().filter(feature="linear_estimate")["about"]
    assert "day" in auto.plan_.names
    assert "day" not in about
