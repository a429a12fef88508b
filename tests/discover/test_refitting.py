"""A discovered recipe holds choices, and nothing that was learnt from the target."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import featwright as fw


@pytest.fixture(scope="module", params=["trees", "linear"])
def discovered(request, shop):
    X, y = shop
    return X, y, fw.AutoFeatures(request.param).fit(X, y).recipe_


def graded(rows, seed=0):
    """The best grade is mostly sold in small sizes, so its mean price is the lowest."""
    rng = np.random.default_rng(seed)
    grade = rng.integers(0, 4, rows)
    size = rng.normal(10 - 2 * grade)
    return pl.DataFrame({"grade": np.array(list("dbca"))[grade], "size": size}), size + grade + rng.normal(size=rows)


def order_of(recipe):
    levels = pl.DataFrame({"grade": list("abcd"), "size": 5.0})
    return "".join(levels["grade"].gather(recipe.transform(levels)["grade_rank"].arg_sort()))


@pytest.mark.parametrize(("rows", "order"), [(500, "acbd"), (8000, "dbca")], ids=["by mean", "adjusted"])
def test_the_order_of_levels_is_learnt_anew_from_another_target_or_other_rows(rows, order):
    X, y = graded(rows)
    recipe = fw.AutoFeatures(discover=False).fit(X, y).recipe_
    assert order_of(recipe) == order
    assert order_of(recipe.fit(X, -y)) == order[::-1]
    other, y = graded(rows, seed=1)
    swapped = other.with_columns(pl.col("grade").replace({"a": "b", "b": "a"}))
    assert order_of(recipe.fit(swapped, y)) == order.translate(str.maketrans("ab", "ba"))


def test_categories_alone_are_adjusted_for_one_another():
    X, y = graded(8000)
    X = X.with_columns(size=np.array(list("ABCDEFGHIJKLMNOP"))[X["size"].round().clip(0, 15).cast(int)])
    features = fw.AutoFeatures(discover=False).fit_transform(X, y)
    assert "".join(X["grade"].gather(features["grade_rank"].arg_sort()).unique(maintain_order=True)) == "dbca"


def test_the_leak_guards_see_a_rank():
    X, y = graded(500)
    steps = fw.AutoFeatures(discover=False).fit(X, y).recipe_.steps
    with pytest.raises(fw.ColumnError, match="'grade_rank' was made with the target"):
        fw.Recipe([*steps, fw.TargetEncode("grade_rank")]).fit(X, y)


def test_a_row_moves_its_rank_only_together_with_its_whole_level():
    X, y = graded(500)
    recipe = fw.AutoFeatures(discover=False).fit(X, y).recipe_
    before, after = (X.with_columns(recipe.fit_transform(X, y + shift * (np.arange(500) == 7))) for shift in (0, -1e4))
    assert before["grade_rank"][7] > after["grade_rank"][7] == 0
    assert after.select("grade", "grade_rank").n_unique() == 4


def test_a_refit_on_an_unrelated_target_forgets_the_first(discovered):
    X, y, recipe = discovered
    learnt = [x.name for x in recipe.plan_.outputs if x.from_target]
    assert len(learnt) >= 4
    first, second = (fw.Recipe(recipe.steps, folds=4).fit(X, target).transform(X) for target in (y, y.max() + 1 - y))
    for name in learnt:  # a higher target in the first is a lower one in the second
        assert np.corrcoef(first[name], second[name])[0, 1] < -0.5, name


def test_a_rows_target_does_not_move_its_own_features(discovered):
    """Apart from ranks, which are tested above, and the last steps for linear models, whose means are of all rows."""
    X, y, recipe = discovered
    steps = [step for step in recipe.steps if not isinstance(step, fw.Impute | fw.Scale | fw.Outliers)]
    assert fw.TargetEncode in {*map(type, steps)}
    ranks = [x.name for x in recipe.plan_.outputs if x.from_target and not x.out_of_fold]
    before = fw.Recipe(steps, folds=4).fit_transform(X, y).drop(ranks)
    for row in (0, 1234):
        after = fw.Recipe(steps, folds=4).fit_transform(X, np.where(np.arange(len(y)) == row, y.min(), y))
        assert_frame_equal(before[row], after.drop(ranks)[row], rel_tol=1e-4)
        assert max((before[name] - after[name]).abs().max() for name in before.columns if "target_by" in name) > 0.01
