"""The contract of every step. A step is tested here by being defined: each of its methods is a case."""

import copy
import dataclasses
import inspect
import pickle
import re
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier
from support.engines import assert_rows_equal, on_both_engines
from support.steps import LOSSES, NEW, RELATED, ROWS, TRAIN, Y, cases, with_tables

import featwright as fw
from featwright import threads
from featwright.steps import STEPS

pytestmark = [LOSSES, pytest.mark.usefixtures("beside_another_table")]


@pytest.fixture(params=list(cases()))
def step(request):
    return copy.deepcopy(request.param)


def assert_finite(table):
    assert not [c.name for c in table.get_columns() if c.dtype.is_float() and not c.is_finite().all()]


def test_every_step_is_public():
    assert [name for name, cls in STEPS.items() if getattr(fw, name, None) is not cls] == []


@pytest.mark.parametrize("name", STEPS)
def test_the_docstring_has_one_sentence_then_every_parameter_then_an_example(name):
    text = inspect.getdoc(STEPS[name])
    assert text.splitlines()[0].endswith(".")
    documented = {name for names in re.findall(r"^([\w, ]+) : ", text, re.MULTILINE) for name in names.split(", ")}
    assert documented == {field.name for field in dataclasses.fields(STEPS[name])}
    assert f"fw.{name}(" in text.partition("Examples")[2]


def test_unseen_and_extreme_values_give_finite_output_alike_on_both_engines(step):
    trained = step.fit_transform(TRAIN, Y)
    result = on_both_engines(step, NEW)
    assert result.columns == trained.columns
    assert (len(trained), len(result)) == (ROWS, len(NEW))
    assert_finite(trained)
    assert_finite(result)


def test_a_row_alone_equals_the_row_in_a_batch(step):
    step.fit(TRAIN, Y)
    alone = pl.concat([step.transform(NEW[i]) for i in range(len(NEW))])
    assert_frame_equal(alone, step.transform(NEW), check_exact=True)


@pytest.fixture(scope="module")
def large_batch():
    filler = NEW.sample(threads.ROWS_WORTH_THREADS, with_replacement=True, seed=0)
    filler = filler.with_columns(colour=pl.format("c{}", pl.row_index()), size=pl.row_index().cast(pl.Int64) * 7)
    return pl.concat([NEW, filler], rechunk=True)


def test_a_row_in_a_large_batch_equals_the_row_in_a_small_one(step, large_batch):
    """Large tables take other paths: threads, joins, and text that is not coded."""
    step.fit(TRAIN, Y)
    assert_frame_equal(step.transform(large_batch).head(len(NEW)), step.transform(NEW), check_exact=True)


def test_the_large_batch_reaches_the_threads(large_batch, monkeypatch):
    step, calls, in_parallel = fw.Scale().fit(TRAIN), [], threads.in_parallel
    monkeypatch.setattr(threads, "in_parallel", lambda *args: calls.append(args) or in_parallel(*args))
    step.transform(NEW)
    assert not calls
    step.transform(large_batch)
    assert calls


def test_fitting_in_threads_gives_the_same_output(step, monkeypatch):
    expected = clone(step).fit_transform(TRAIN, Y)
    for name, module in list(sys.modules.items()):
        if name.startswith("featwright.") and hasattr(module, "ROWS_WORTH_THREADS"):
            monkeypatch.setattr(module, "ROWS_WORTH_THREADS", 0)
    assert_frame_equal(step.fit_transform(TRAIN, Y), expected, check_exact=True)


def test_fit_transform_is_transform_except_out_of_fold(step):
    trained, later = step.fit_transform(TRAIN, Y), step.transform(TRAIN)
    out_of_fold = [column.name for column in step.plan_.outputs if column.out_of_fold]
    assert_frame_equal(trained.drop(out_of_fold), later.drop(out_of_fold))
    assert not [name for name in out_of_fold if trained[name].equals(later[name]) and later[name].n_unique() > 4]


TARGETS = {
    "binary": Y,
    "multiclass": Y + (TRAIN["change"] > 4),
    "regression": (TRAIN["change"] / 5).exp().alias("y"),
}


def needs_classes(step):
    return isinstance(step, fw.WeightOfEvidence) or getattr(step, "method", None) in ("ratio", "log_odds", "woe")


def is_one_choice_for_all_rows(step):
    """The exceptions to out-of-fold values. `train` refits them in each fold, so they can't inflate its score."""
    if isinstance(step, fw.Select | fw.AutoFeatures):
        return True  # all rows must have the same columns
    # A code must mean the same in all rows. It stands for a large bin or category, in which one row barely counts.
    return isinstance(step, fw.TargetRank) or (isinstance(step, fw.Bin) and step.method == "tree")


@pytest.mark.parametrize(
    ("step", "task"),
    [
        pytest.param(step, task, id=f"{case.id}-{task}")
        for case in cases()
        for step in case.values
        if not is_one_choice_for_all_rows(step)
        for task in (["binary", "multiclass"] if needs_classes(step) else TARGETS)
    ],
)
def test_changing_a_rows_target_never_moves_that_rows_features(step, task):
    step, y = clone(step), TARGETS[task]
    if isinstance(step, fw.LinearScore):  # left open, these two are chosen once, among six pairs, for all rows
        step.set_params(penalty=6, log=True)
    before = step.fit_transform(TRAIN, y)
    if not any(column.from_target for column in step.plan_.outputs):
        assert_frame_equal(step.fit_transform(TRAIN, y.reverse()), before, check_exact=True)
        return
    for row in (0, y.arg_max(), y.arg_min()):
        changed = y.clone().scatter(row, 9 * y.max() if task == "regression" else (y[row] + 1) % y.n_unique())
        after = step.fit_transform(TRAIN, changed)
        assert_frame_equal(after[row], before[row], rel_tol=1e-5, abs_tol=1e-6)
        assert not after.equals(before)  # other rows do move


@pytest.mark.parametrize("step", [fw.Bin("change", "tree"), fw.TargetRank("size")], ids=repr)
def test_codes_that_are_not_out_of_fold_are_marked_as_learnt_from_the_target(step):
    a, b = (step.fit_transform(TRAIN, y) for y in (Y.shuffle(0), Y))
    changed = {name for name in a.columns if name in b.columns and not a[name].equals(b[name])}
    assert changed
    assert changed == {column.name for column in step.plan_.outputs if column.from_target}


WEIGHTS = np.random.default_rng(3).choice([0, 1, 1, 2, 3], ROWS)


def is_chosen_by_folds(step):
    return isinstance(step, fw.AutoFeatures) or getattr(step, "method", None) == "permutation"


@pytest.mark.parametrize("step", [case for case in cases() if not is_chosen_by_folds(*case.values)])
def test_a_weight_fits_as_so_many_copies_of_the_row_do(step):
    """What is stored depends on real rows, so `min_count` is 1 here, and each weighted row is there three times."""
    step.set_params(**{"min_count": 1} if "min_count" in step.get_params() else {})
    if isinstance(step, fw.LinearScore):  # left open, these two are chosen by folds
        step.set_params(penalty=6, log=False)
    rows, copies = np.repeat(np.arange(ROWS), 3), np.repeat(np.arange(ROWS), 3 * WEIGHTS)
    expected = clone(step).fit(TRAIN[copies], Y[copies]).transform(NEW)
    weighted = step.fit(TRAIN.with_columns(w=WEIGHTS)[rows], Y[rows], sample_weight="w").transform(NEW)
    assert_frame_equal(weighted, expected, check_dtypes=False, rel_tol=1e-5, abs_tol=1e-5)


def test_same_input_gives_the_same_output(step):
    assert_frame_equal(clone(step).fit_transform(TRAIN, Y), step.fit_transform(TRAIN, Y), check_exact=True)


def test_a_missing_column_is_named(step):
    step.fit(TRAIN, Y)
    needed = step.plan_.inputs[0].name
    with pytest.raises(fw.ColumnError, match=needed):
        step.transform(NEW.drop(needed))
    with pytest.raises(fw.ColumnError, match=needed):
        step.transform_row(NEW.drop(needed).row(0, named=True))


def test_an_unknown_name_is_an_error_with_the_nearest_spelling(step):
    if "columns" in step.get_params():
        step.set_params(columns=["amuont"])
    elif isinstance(step, fw.Derive):
        step.set_params(formulas={"twice": "2 * amuont"})
    elif isinstance(step, fw.TimeSince):
        step.set_params(where="amuont > 0")
    else:
        step.set_params(group="amuont")
    with pytest.raises(fw.ColumnError, match=r"'amuont'\. Did you mean 'amount'"):
        step.fit(TRAIN, Y)


def test_order_of_columns_and_extra_columns_do_not_matter(step):
    step.fit(TRAIN, Y)
    shuffled = NEW.select(NEW.columns[::-1]).with_columns(extra=1)
    assert_frame_equal(step.transform(shuffled), step.transform(NEW))


def test_an_empty_selection_does_nothing(step):
    nothing = {"columns": fw.matches("no such name")} if "columns" in step.get_params() else {}
    step.set_params(**{fw.Derive: {"formulas": {}}, fw.TimeSince: {"events": []}}.get(type(step), nothing))
    if isinstance(step, fw.Keep | fw.Predictors | fw.AutoFeatures):
        assert step.fit_transform(TRAIN.select(nothing=pl.repeat(1, ROWS)), Y).shape == (ROWS, 0)
    else:
        assert_frame_equal(step.fit_transform(TRAIN, Y), TRAIN)


def test_zero_rows(step):
    with pytest.raises(fw.DataError, match="no rows"):
        step.fit(TRAIN.clear(), Y.clear())
    step.fit(TRAIN, Y)
    assert_frame_equal(step.transform(NEW.clear()), step.transform(NEW).clear())


@pytest.mark.filterwarnings("ignore:.*day first or month first")
@pytest.mark.parametrize("shape", ["one row", "all null", "constant"])
def test_degenerate_training_tables(step, shape):
    first = TRAIN.drop_nulls().head(1)
    train = {"one row": first, "all null": TRAIN.clear(ROWS), "constant": pl.concat([first] * ROWS)}[shape]
    if shape != "all null" and getattr(step, "action", None) == "trim":
        assert len(step.prepare(train, Y.head(len(train)))[0]) == len(train)
    trained = step.fit_transform(train, Y.head(len(train)))
    result = on_both_engines(step, NEW) if trained.width else step.transform(NEW)
    assert result.columns == trained.columns
    assert (len(trained), len(result)) == (len(train), len(NEW))
    assert_finite(trained)
    assert_finite(result)


def test_bad_arguments_are_named(step):
    for field in dataclasses.fields(step):
        with pytest.raises(fw.ParameterError, match=f"{field.name} must be"):
            clone(step).set_params(**{field.name: object()}).fit(TRAIN, Y)
    if method := getattr(step, "method", None):
        with pytest.raises(fw.ParameterError, match=f"^{type(step).__name__}: method .* Did you mean '{method}'"):
            step.set_params(method=method + "x").fit(TRAIN, Y)


def test_use_before_fit_is_an_error(step):
    for use in (step.transform, step.transform_row):
        with pytest.raises(fw.NotFittedError):
            use(TRAIN)


def test_each_kind_of_frame_comes_back_with_the_same_values_and_is_left_unchanged(step):
    expected = clone(step).fit_transform(TRAIN, Y)
    pandas = TRAIN.to_pandas().set_axis(range(1000, 1000 - ROWS, -1))
    for given, equal in [
        (TRAIN, pl.DataFrame.equals),
        (pandas, pd.DataFrame.equals),
        (TRAIN.to_arrow(), pa.Table.equals),
    ]:
        before, arguments = copy.deepcopy(given), repr(step)
        result = step.fit_transform(given, Y.to_numpy())
        assert type(result) is type(step.transform(given)) is type(given)
        assert_rows_equal(pl.DataFrame(result).to_dicts(), expected.to_dicts())
        assert equal(given, before)
        assert repr(step) == arguments
    assert step.transform(pandas).index.equals(pandas.index)
    assert_frame_equal(step.transform(TRAIN.lazy()).collect(), step.transform(TRAIN))


def test_save_and_load(step, tmp_path):
    step.fit(TRAIN, Y).save(tmp_path / "recipe.json")
    loaded = with_tables(fw.load(tmp_path / "recipe.json"), like=step)
    assert_frame_equal(on_both_engines(loaded, NEW), step.transform(NEW), check_exact=True)
    assert_frame_equal(loaded.describe(), step.describe())
    loaded.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == (tmp_path / "recipe.json").read_bytes()
    assert_frame_equal(loaded.fit(TRAIN, Y).transform(NEW), step.transform(NEW))


def test_every_output_is_described(step):
    described = step.fit(TRAIN, Y).describe()
    assert described["feature"].to_list() == step.transform(NEW).columns == list(step.get_feature_names_out())
    for row in described.iter_rows(named=True):
        assert row["formula"]
        assert row["sentence"].endswith(".")
        assert (
            set() < set(row["sources"]) <= {*TRAIN.columns, *(f"{n}.{x}" for n in RELATED for x in RELATED[n].columns)}
        )


def test_names_stay_unique_and_nothing_is_overwritten(step):
    made = [name for name in clone(step).fit_transform(TRAIN, Y).columns if name not in TRAIN.columns]
    crowded = TRAIN.with_columns(pl.lit([7]).alias(name) for name in made)
    if isinstance(step, fw.Derive):
        with pytest.raises(fw.ColumnError, match="already a column named"):
            step.fit(crowded, Y)
        return
    result = step.fit_transform(crowded, Y)
    assert len(set(step.get_feature_names_out())) == len(step.get_feature_names_out())
    if isinstance(step, fw.Step):  # AutoFeatures drops the lists, which frees their names
        assert all(result[name].equals(crowded[name]) for name in made)
        assert len([name for name in result.columns if name not in crowded.columns]) == len(made)


def test_scikit_learn(step):
    X, y = TRAIN.to_pandas(), Y.to_numpy()
    expected = step.fit_transform(X, y)
    assert repr(clone(step)) == repr(step)
    assert not clone(step).__sklearn_is_fitted__()
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(step)).transform(X), step.transform(X))

    by_column = ColumnTransformer([("step", clone(step), list(X))], verbose_feature_names_out=False)
    pd.testing.assert_frame_equal(by_column.set_output(transform="pandas").fit_transform(X, y), expected)
    assert list(by_column.get_feature_names_out()) == list(expected)

    numbers = fw.Recipe([fw.Keep(fw.numeric()), fw.Derive({"one": "1"})])
    pipeline = Pipeline([("step", step), ("numbers", numbers), ("tree", DecisionTreeClassifier(random_state=0))])
    name, value = next(iter(step.get_params().items()))
    grid = {f"step__{name}": [value], "tree__max_depth": [2]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, y)
    assert search.predict(X).shape == (ROWS,)
