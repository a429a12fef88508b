"""Sample weights: the statistics on every engine, their scale, and bad weights. Each step is in the common suite."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.steps import NEW, ROWS, TRAIN, Y

import featwright as fw
from featwright.fitting import ranks

RNG = np.random.default_rng(5)
COPIES = RNG.choice([0, 1, 2, 5], ROWS)
FRACTIONS = RNG.uniform(0.01, 1, ROWS)
TABLE = TRAIN.drop("when", "day").with_columns(Y)


def statistics():
    """A recipe that requests every statistic, overall and by group."""
    by_group = [
        fw.GroupStat("amount", method, by="colour", min_count=1) for method in ("mean", "median", "std", "sum", "count")
    ]
    return fw.Recipe(
        [
            fw.Outliers("change", factor=0.5, action="trim"),
            *by_group,
            fw.Scale("amount", suffix="_standard"),
            fw.Scale("amount", "robust", suffix="_robust"),
            fw.Impute("size", "mode", by="member", suffix="_filled"),
            fw.CountEncode("colour", "share", suffix="_share", min_count=1),
            fw.TargetEncode("size", suffix="_rate", min_count=1),
            fw.WeightOfEvidence("change", min_count=1),
            fw.Impute("colour"),
        ]
    )


def assert_close(a, b):
    assert_frame_equal(a, b, check_dtypes=False, rel_tol=1e-8, abs_tol=1e-10)


@pytest.mark.parametrize("engine", ["memory", "lazy", "spark"])
def test_whole_weights_are_copies_on_every_engine(engine, request):
    table = TABLE.with_columns(w=COPIES)
    if engine == "spark":
        table = request.getfixturevalue("spark").createDataFrame(table.to_arrow())
    fitted = statistics().fit(table.lazy() if engine == "lazy" else table, "y", sample_weight="w")
    assert_close(fitted.transform(NEW), statistics().fit(TABLE[np.repeat(np.arange(ROWS), COPIES)], "y").transform(NEW))


def test_a_lazy_frame_gives_the_training_rows_what_memory_does():
    table = TABLE.with_columns(w=FRACTIONS * (COPIES > 0))
    lazy, expected = statistics().prepare(table.lazy(), "y", "w"), statistics().prepare(table, "y", "w")
    assert_close(lazy[0].collect(), expected[0])
    assert lazy[2].collect()["w"].equals(expected[2])


@pytest.mark.parametrize("most_cells", [4, ranks.MOST_CELLS])
def test_quantiles_of_crowded_values_are_exact(most_cells, monkeypatch):
    monkeypatch.setattr(ranks, "MOST_CELLS", most_cells)
    x, key, weights = 1e6 + RNG.normal(size=600), RNG.integers(0, 40, 600), RNG.integers(0, 4, 600)
    recipe = fw.Recipe([fw.GroupStat("x", "median", by="key", name="m"), fw.Scale("x", "robust")])
    found = recipe.fit_transform({"x": x, "key": key}, sample_weight=weights)
    copies, keys = np.repeat(x, weights), np.repeat(key, weights)
    low, median, high = np.quantile(copies, [0.25, 0.5, 0.75])
    assert found["x"].to_numpy() == pytest.approx((x - median) / (high - low))
    assert found["m"].to_numpy() == pytest.approx([np.median(copies[keys == k]) for k in key], abs=1e-7, rel=0)


@pytest.mark.parametrize("scale", [0.01, 5_000])
def test_the_scale_of_fractional_weights_changes_no_smoothing(scale):
    recipe = fw.Recipe(
        [
            fw.LinearScore(["amount", "colour"], penalty=6),
            fw.TargetEncode("colour"),
            fw.TargetEncode("size", "woe", smoothing=5),
            fw.Scale("amount", sample=True),
            fw.Impute("change", "regression", using="amount"),
        ]
    )
    a, b = (recipe.fit_transform(TABLE, "y", weights) for weights in (FRACTIONS, FRACTIONS * scale))
    assert_frame_equal(a, b, rel_tol=1e-4, abs_tol=1e-5)
    assert not a.equals(recipe.fit_transform(TABLE, "y"))


def test_equal_small_weights_are_no_weights():
    recipe = fw.Recipe([fw.Impute(), fw.Bin("amount"), fw.Transform("change", "uniform"), fw.TargetEncode("colour")])
    assert_close(recipe.fit_transform(TABLE, "y", np.full(ROWS, 0.01)), recipe.fit_transform(TABLE, "y"))


def test_a_fractional_weight_decides_the_median_and_the_mode():
    step = fw.Recipe([fw.Impute("x", "median"), fw.Impute("kind", "mode")])
    step.fit({"x": [1, 2, 3, 4], "kind": ["a", "a", "a", "b"]}, sample_weight=[0.01, 0.01, 0.01, 0.5])
    assert step.transform_row({"x": None, "kind": None}) == {"x": 4, "kind": "b"}


def test_a_constant_column_has_no_spread():
    table = {"x": [0.1] * ROWS}
    assert fw.Scale().fit_transform(table, sample_weight=FRACTIONS)["x"].to_list() == [0] * ROWS
    assert fw.Prune().fit_transform(table, sample_weight=FRACTIONS).width == 0


@pytest.mark.parametrize("weight", [3, 5_000])
@pytest.mark.parametrize(
    "step",
    [
        *(cls("who") for cls in (fw.OneHot, fw.Ordinal, fw.CountEncode, fw.TargetEncode, fw.GroupRare, fw.Tidy)),
        *(cls("who") for cls in (fw.Tokens, fw.BinaryEncode, fw.WeightOfEvidence)),
        fw.Impute("who", "random"),
        fw.Impute("x", "mean", by="who"),
        fw.GroupStat("x", by="who"),
    ],
    ids=repr,
)
def test_a_heavy_row_is_still_one_row_to_the_privacy_rule(step, weight, tmp_path):
    table = {"who": ["secret", *["a", "b"] * 20], "x": range(41), "y": [0, *[0, 1, 1, 1] * 10]}
    step.fit(table, "y", [weight, *[1] * 40]).save(tmp_path / "recipe.json")
    assert "secret" not in (tmp_path / "recipe.json").read_text()


def test_a_named_column_is_no_predictor_and_is_not_needed_later():
    step = fw.Scale().fit({"x": [0, 4], "w": [3, 1]}, sample_weight="w")
    assert step.transform_row({"x": 1}) == {"x": 0}
    with pytest.raises(fw.ColumnError, match="'w' holds the weights"):
        fw.Scale("w").fit({"x": [0, 4], "w": [3, 1]}, sample_weight="w")


def test_prepare_trims_the_weights_with_the_rows_and_keeps_those_of_weight_zero():
    trim = fw.Outliers("x", "bounds", upper=5, action="trim")
    X, y, weights = trim.prepare({"x": [1, 9, 2]}, [0, 1, 1], np.array([0.0, 2.0, 3.0]))
    assert (X["x"].to_list(), y, weights.tolist()) == ([1, 2], [0, 1], [0, 3])


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -2], "must not be negative, but go down to -2"),
        ([1, None], "missing or infinite in 1 row"),
        ([np.nan, np.inf], "missing or infinite in 2 rows"),
        ([0, 0], "all zero"),
        (["a", "b"], "must be numbers"),
        ([1e308, 1e308], "too large"),
    ],
)
def test_bad_weights_are_refused(weights, message, lazy):
    table = pl.DataFrame({"x": [1, 2], "w": weights})
    with pytest.raises(fw.DataError, match=rf"The weights \('w'\) .*{message}"):
        fw.Scale().fit(table.lazy() if lazy else table, sample_weight="w")


def test_weights_that_do_not_fit_the_table_are_refused():
    table = pl.DataFrame({"x": [1, 2], "weight": [1, 2]})
    with pytest.raises(fw.DataError, match="X has 2 rows, but sample_weight has 3 values"):
        fw.Scale().fit(table, sample_weight=[1, 2, 3])
    with pytest.raises(fw.ParameterError, match="sample_weight must be the name"):
        fw.Scale().fit(table.lazy(), sample_weight=[1, 2])
    with pytest.raises(fw.ColumnError, match="Did you mean 'weight'"):
        fw.Scale().fit(table, sample_weight="wieght")
    with pytest.raises(fw.DataError, match="different indexes"):
        fw.Scale().fit(table.to_pandas(), sample_weight=table.to_pandas()["weight"][::-1])
    with pytest.raises(fw.ParameterError, match="both the target and the weights"):
        fw.Scale().fit(table.lazy(), "x", "x")
