"""scikit-learn's contract for transformers."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError, UnsetMetadataPassedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks, get_tags

import featwright as fw
from featwright.steps import STEPS

# The checks fit on arrays of numbers, all of whose columns each step is given, unless it needs something else.
EVERYTHING = {"columns": fw.everything()}
SERIES = fw.Related("series", {"time": [-9.0, 0.5], "level": [1.0, 2.0]}, time="time", at="x0")
ARGUMENTS = {
    **{name: {"table": SERIES} for name in ("Aggregate", "AsOfJoin", "Lag", "TimeSince")},
    "SeasonalLag": {"table": SERIES, "seasons": 1},
    "Join": {"table": fw.Related("constants", {"level": [1.0]})},
    "Holidays": {"country": "FR"},
    "DateDiff": {"columns": fw.dates(), "since": "2020-01-01"},
    "DateParts": {},
    "Derive": {"formulas": {"twice": "2 * x0"}},
    "Distance": {"columns": "x0", "method": "euclidean", "to": [0]},
    "Drop": {"columns": fw.matches("x1")},
    "Extract": EVERYTHING | {"pattern": r"(\d)", "number": True},
    "GroupRare": EVERYTHING | {"method": "commonest"},
    "GroupStat": EVERYTHING | {"by": fw.matches("x0|x1")},
    "IsIn": EVERYTHING | {"values": [1]},
    "LocalTarget": {"columns": ["x0", "x1"], "levels": 2, "rotations": 1},
    "Recode": EVERYTHING | {"mapping": {0: 1}},
    "Select": {"method": "correlation", "keep": 1},
    "Split": EVERYTHING | {"separator": "."},
}
ESTIMATORS = [
    *(cls(**ARGUMENTS.get(name, EVERYTHING)) for name, cls in STEPS.items()),
    fw.Recipe([fw.Impute(), fw.Scale()]),
    fw.AutoFeatures(effort="quick"),
]

# The checks that fail, by their reasons.
# fit_transform gives out-of-fold values, so it differs from fit and then transform, as in scikit-learn's TargetEncoder.
OUT_OF_FOLD = {"check_transformer_general", "check_transformer_data_not_an_array"}
# The output is text, and these checks compare outputs by subtracting them.
TEXT_OUTPUT = OUT_OF_FOLD | {
    "check_estimators_pickle",
    "check_fit_idempotent",
    "check_methods_sample_order_invariance",
    "check_methods_subset_invariance",
    "check_sample_weight_equivalence_on_dense_data",
}
# A row of weight 3 is still one row to min_count, so its keys are not stored as those of three copies would be.
COPIES = "check_sample_weight_equivalence_on_dense_data"
COUNT_ROWS = [estimator for estimator in ESTIMATORS if type(estimator).__name__ in (
    "BinaryEncode", "CountEncode", "GroupRare", "GroupStat", "OneHot", "Ordinal", "TargetEncode", "Tokens",
    "WeightOfEvidence",
)]  # fmt: skip
EXCEPTIONS = {
    "LinearScore": OUT_OF_FOLD | {COPIES},  # its penalty is chosen by folds, which copies change
    "WeightOfEvidence": OUT_OF_FOLD,
    # It stores no cell of a single row. It needs two columns, and says so in its own words.
    "LocalTarget": OUT_OF_FOLD | {COPIES, "check_fit2d_1feature"},
    **dict.fromkeys(["Cross", "SplitMixed", "TextPart"], TEXT_OUTPUT),
}
RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(40, 2)), RNG.normal(size=40)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def test_check_estimator(estimator, monkeypatch):
    expected = EXCEPTIONS.get(type(estimator).__name__, set()) | ({COPIES} if estimator in COUNT_ROWS else set())
    if "x0" in repr(estimator) or getattr(estimator, "table", None) is SERIES:
        expected.add("check_sample_weights_pandas_series")  # whose frame has no column of that name
    if isinstance(estimator, fw.Derive | fw.Distance | fw.LocalTarget) or getattr(estimator, "table", None) is SERIES:
        # These name x0. Rounded to categories, it equals some checks' y, and would be removed as the target.
        tags = get_tags(estimator)
        tags.input_tags.categorical = False
        monkeypatch.setattr(type(estimator), "__sklearn_tags__", lambda _: tags)
    results = estimator_checks.check_estimator(estimator, on_fail=None, on_skip=None)
    failed = {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"}
    assert len(results) > 40
    assert set(failed) == expected, failed


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("estimator", COUNT_ROWS, ids=lambda estimator: type(estimator).__name__)
def test_weights_are_copies_once_single_rows_may_be_stored(estimator):
    getattr(estimator_checks, COPIES)(type(estimator).__name__, sklearn.clone(estimator).set_params(min_count=1))


def test_weights_are_routed_through_a_pipeline_in_cross_validation():
    weights, rows = RNG.uniform(0, 3, 40), np.arange(40)
    routed = {"params": {"w": weights}, "cv": [(rows[:30], rows[30:])], "return_estimator": True}
    with sklearn.config_context(enable_metadata_routing=True):
        for request, used in (("w", weights[:30]), (False, None)):
            scale = pickle.loads(pickle.dumps(fw.Scale().set_fit_request(sample_weight=request)))
            pipeline = make_pipeline(scale, Ridge().set_fit_request(sample_weight="w"))
            (fitted,) = cross_validate(pipeline, X, Y, **routed)["estimator"]
            assert fitted[0].transform(X) == pytest.approx(StandardScaler().fit(X[:30], None, used).transform(X))
        with pytest.raises(UnsetMetadataPassedError, match="Scale"):
            make_pipeline(fw.Scale(), "passthrough").fit(X, Y, sample_weight=weights)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "check",
    [
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_get_feature_names_out_error",
        "check_set_output_transform",
    ],
)
def test_the_checks_that_check_estimator_leaves_out(check):
    getattr(estimator_checks, check)("Scale", fw.Scale())


def test_a_step_after_pandas_output_in_cross_validation():
    def scores(y):
        pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), fw.Impute(), Ridge())
        return cross_val_score(pipeline, X, y, cv=KFold(2, shuffle=True, random_state=0), error_score="raise")

    assert scores(pd.Series(Y)).tolist() == scores(Y).tolist()


def test_a_target_in_another_order_is_still_refused():
    with pytest.raises(fw.DataError, match="different indexes"):
        fw.Impute().fit(pd.DataFrame(X), pd.Series(Y).sort_values())


@pytest.mark.parametrize("kind", [np.asarray, pd.DataFrame, pl.DataFrame])
def test_several_targets_are_refused_only_by_steps_that_use_the_target(kind):
    several = kind(np.column_stack([Y, -Y]))
    assert (fw.Impute().fit_transform(X, several) == X).all()
    for step in (fw.LinearScore(), fw.AutoFeatures()):
        with pytest.raises(fw.DataError, match="must hold numbers or labels"):
            step.fit(X, several)


@pytest.mark.parametrize("position", [0, 2])
def test_an_array_may_hold_the_target_again_if_it_did_in_training(position):
    with_target = np.insert(X, position, Y, axis=1)
    step = fw.Scale().fit(with_target, Y)
    assert (step.transform(with_target) == step.transform(X)).all()
    with pytest.raises(fw.ColumnError, match="X has 3 features, but Scale is expecting 2"):
        step.fit(X, Y).transform(with_target)


def test_input_features_rename_the_outputs_of_an_array():
    products = fw.Polynomial().fit(X).get_feature_names_out(["a", "b"])
    assert products.tolist() == ["a", "b", "a^2", "a_x_b", "b^2"]
    dummies = fw.OneHot().fit([["x0", "x0"], ["x1", "x0"]]).get_feature_names_out(["a", "b"])
    assert dummies.tolist() == ["a_x0", "a_x1", "b_x0"]


def test_the_global_output_setting_is_for_arrays_and_leaves_featwrights_own_work_alone():
    table = pl.DataFrame({"x": X[:, 0], "kind": ["a", "b", "c", "d"] * 10})
    expected = fw.AutoFeatures().fit_transform(table, Y)
    with sklearn.config_context(transform_output="pandas"):
        assert list(fw.Scale().fit_transform(X).columns) == ["x0", "x1"]
        assert fw.AutoFeatures().fit_transform(table, Y).equals(expected)


def test_a_recipes_steps_take_parameters_by_their_names():
    recipe = fw.Recipe([fw.Impute(), fw.Scale()]).set_params(scale__method="minmax")
    assert recipe.fit_transform([[2], [6]]).tolist() == [[0], [1]]


def test_a_selector_chooses_columns_for_a_column_transformer():
    table = pd.DataFrame({"name": ["a", "b"], "x": [1.0, 3.0]})
    assert ColumnTransformer([("x", StandardScaler(), fw.numeric())]).fit_transform(table).tolist() == [[-1], [1]]


def test_the_error_before_fit_is_ours_and_scikit_learns():
    with pytest.raises(NotFittedError) as raised:
        fw.Scale().transform(X)
    copy = pickle.loads(pickle.dumps(raised.value))
    assert isinstance(copy, fw.NotFittedError)
    assert isinstance(copy, NotFittedError)


def test_steps_do_not_import_scikit_learn():
    code = """
import sys, featwright as fw
step = fw.Scale()
assert not hasattr(step, "plan_")
step.fit_transform([[1], [2]])
assert "sklearn" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
