"""Supervised bins, weight of evidence and information value."""

import itertools

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

import featwright as fw
from featwright.numerics.binning import best_bins, round_edges
from featwright.plan.monotonicity import directions

RNG = np.random.default_rng(0)
ROWS = 2_000
AGE, JOB = RNG.integers(18, 80, ROWS), RNG.integers(0, 6, ROWS)
Y = pl.Series("bad", RNG.random(ROWS) < 0.05 + 0.6 * ((AGE - 52) / 34) ** 2 + 0.3 * (JOB % 2)).cast(int)
LOANS = pl.DataFrame({"age": AGE, "job": np.array(list("abcdef"))[JOB], "noise": RNG.normal(size=ROWS)})
LOANS = LOANS.with_columns(pl.when(pl.row_index() % 10 > 0).then("age"))


def test_the_table_has_the_textbook_figures_of_the_rows_in_each_bin(tmp_path):
    fw.WeightOfEvidence(["age", "job"]).fit(LOANS, Y).save(tmp_path / "bins.json")
    loaded = fw.load(tmp_path / "bins.json")
    bins, encoded = fw.bin_table(loaded).filter(pl.col("rows") > 0), loaded.transform(LOANS)
    assert bins.group_by("feature").agg(pl.col("rows").sum())["rows"].to_list() == [ROWS, ROWS]
    for feature, name, rows, rate, woe, iv in bins.rows():
        inside = encoded[feature] == woe
        bad, good = Y.filter(inside).sum() / Y.sum(), (1 - Y).filter(inside).sum() / (1 - Y).sum()
        expected = inside.sum(), Y.filter(inside).mean(), np.log(bad / good), (bad - good) * np.log(bad / good)
        assert (rows, rate, woe, iv) == pytest.approx(expected, abs=1e-6)
        values = LOANS[feature].filter(inside)
        if name == "missing":
            assert values.is_null().all()
        elif feature == "job":
            assert set(values) == set(name.split(", "))
        else:
            low, high = map(float, name[1:-1].split(", "))
            assert inside.equals(LOANS["age"].is_between(low, high, "right").fill_null(False))


def test_categories_with_like_rates_share_a_bin_and_unseen_ones_are_neutral():
    step = fw.WeightOfEvidence("job", bins=2).fit(LOANS, Y)
    assert fw.bin_table(step)["bin"].to_list() == ["a, c, e", "b, d, f", "any other", "missing"]
    assert step.transform(LOANS.head(2).with_columns(job=pl.Series(["new", None])))["job"].to_list() == [0, 0]


@pytest.mark.parametrize(("monotone", "direction"), [(False, None), (True, -1), ({"age": -1}, -1), ({"age": 1}, 1)])
def test_a_u_shape_is_kept_unless_the_bins_must_be_monotone(monotone, direction):
    known = LOANS["age"] > 35 if monotone == {"age": 1} else LOANS["age"] > 0
    step = fw.WeightOfEvidence("age", monotone=monotone).fit(LOANS.filter(known), Y.filter(known))
    assert directions(step.plan_, {"age": 1})["age"] == direction


def test_bins_of_one_class_stay_finite_and_in_order():
    y = [0] * 20 + [1] + [0] * 499 + [0, 1] * 50 + [1] * 30
    x = np.repeat([0, 1, 2, 3], [20, 500, 100, 30])
    woe = fw.WeightOfEvidence(monotone={"x": 1}).fit({"x": x}, y).transform({"x": range(4)})["x"]
    assert woe.is_finite().all()
    assert woe.is_sorted()
    assert woe.n_unique() > 2


def test_the_merge_is_the_best_of_all():
    count = RNG.integers(5, 60, 9).astype(float)
    events = RNG.binomial(count.astype(int), RNG.uniform(0.1, 0.9, 9)).astype(float)

    def likelihood(starts):
        n, k = (np.add.reduceat(values, [0, *starts]) for values in (count, events))
        return (k * np.log(k / n) + (n - k) * np.log(1 - k / n)).sum() if n.min() >= 40 else -np.inf

    best = max(itertools.combinations(range(1, 9), 2), key=likelihood)
    assert tuple(best_bins(count, events, 3, 40, [0])[0]) == best


def test_edges_have_few_digits():
    assert round_edges([-2.517, -0.01, 0.3, 0.3, 0.31, 1234.5, 1290, 1e300]) == [-2, 0, 0.3, 1, 1240, 10_000]


SUPERVISED = {
    "one step": [fw.WeightOfEvidence("noise")],
    "codes": [fw.Bin("noise", "tree", bins=15), fw.TargetEncode("noise", "woe", smoothing=0)],
    "labels": [fw.Bin("noise", "tree", output="labels"), fw.TargetEncode("noise", "woe")],
    "crossed": [fw.Bin("noise", "tree"), fw.TargetEncode(["noise", "job"], cross=True), fw.Drop("noise")],
}


@pytest.mark.parametrize("time", [None, "age"])
@pytest.mark.parametrize("steps", SUPERVISED.values(), ids=SUPERVISED)
def test_a_folds_targets_move_neither_its_bins_nor_its_values(steps, time):
    table = LOANS.drop_nulls().head(300).with_columns(group=pl.row_index() % 5)
    y, recipe = Y.head(300), fw.Recipe(steps, group=None if time else "group", time=time, folds=2 if time else 5)
    fold = table["age"] >= table["age"].max() - 1 if time else table["group"] == 0
    before, after = (recipe.fit_transform(table, target) for target in (y, y.zip_with(~fold, 1 - y)))
    assert_frame_equal(before.filter(fold), after.filter(fold))
    assert not before.filter(fold).null_count().sum_horizontal().item()
    assert time or not before.equals(after)


@pytest.mark.parametrize("name", ["one step", "codes"])
def test_bins_of_noise_predict_nothing_in_the_training_rows(name):
    recipe, table, y = fw.Recipe(SUPERVISED[name]), LOANS.head(400), Y.head(400)
    out_of_fold, in_sample = (
        roc_auc_score(y, X["noise"]) for X in (recipe.fit_transform(table, y), recipe.transform(table))
    )
    assert out_of_fold < min(0.54, in_sample - 0.03)


def test_a_trees_bins_and_their_encoding_give_the_same_on_a_lazy_frame():
    recipe, table = fw.Recipe([fw.Bin("age", "tree"), fw.TargetEncode("age", "woe")]), LOANS.with_columns(Y)
    expected = recipe.fit_transform(table, "bad")
    assert roc_auc_score(Y, expected["age"]) > 0.6
    assert_frame_equal(recipe.fit_transform(table.lazy(), "bad").collect(), expected)


@pytest.mark.parametrize("first", [[], [fw.WeightOfEvidence()]], ids=["raw", "binned"])
def test_selection_by_information_value(first):
    recipe = fw.Recipe([*first, fw.Select(method="information_value")]).fit(LOANS, Y)
    assert recipe.transform(LOANS).columns == ["age", "job"]
    assert "information value" in recipe.dropped()["why"][0]


def test_what_can_not_be_binned_is_named():
    for step in (fw.WeightOfEvidence("age"), fw.Select("age", "information_value")):
        with pytest.raises(fw.ParameterError, match="needs classes, but the target 'noise' is continuous"):
            step.fit(LOANS, "noise")
    with pytest.raises(fw.ColumnError, match="monotone needs numbers, but 'job' holds text"):
        fw.WeightOfEvidence(monotone={"job": 1}).fit(LOANS, Y)
    with pytest.raises(fw.ColumnError, match="Did you mean 'age'"):
        fw.WeightOfEvidence(monotone={"aeg": 1}).fit(LOANS, Y)
    with pytest.raises(fw.ParameterError, match="monotone must be"):
        fw.WeightOfEvidence(monotone={"age": 2}).fit(LOANS, Y)
