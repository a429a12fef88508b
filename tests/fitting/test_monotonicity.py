"""The directions that are proved for a plan's outputs, against sweeps of the column."""

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from support.steps import LOSSES, NEW, TRAIN, Y, cases

import featwright as fw
from featwright.plan.monotonicity import directions

pytestmark = [LOSSES, pytest.mark.usefixtures("beside_another_table")]

SWEEP = np.unique([*np.linspace(-12, 30, 169), -1e9, -800, -1e-9, 1e-9, 800, 1e9])


def proved_and_swept(fitted, rows, column):
    """The proved directions, once every row's sweep has been seen to agree with them."""
    proved = directions(fitted.plan_, {column: 1})
    swept = fitted.transform(
        rows.drop(column).join(pl.DataFrame({column: SWEEP}), how="cross", maintain_order="left_right")
    )
    for name, direction in proved.items():
        if direction is not None:
            values = swept[name].rank("dense") if swept[name].dtype == pl.String else swept[name].to_physical()
            values = values.cast(pl.Float64).to_numpy().reshape(len(rows), -1)
            assert (np.isnan(values) == np.isnan(values[:, :1])).all(), name
            steps, rounding = np.diff(values), 1e-12 * np.abs(values[:, 1:])
            assert not (steps * direction < -rounding if direction else np.abs(steps) > 0).any(), name
    return proved


@pytest.mark.parametrize("step", list(cases()))
def test_no_step_is_given_a_direction_that_fails(step):
    proved_and_swept(clone(step).fit(TRAIN, Y), NEW.head(6), "amount")


def random_formula(rng, depth):
    if not depth:
        return str(rng.choice(["x", "x", "x", "z", "z", "0", "1", "2.5", "(-3)"]))
    forms = [
        "({} + {})", "({} - {})", "({} * {})", "({} / {})", "({} ** 3)", "({} ** 2)", "({} ** -1)", "({} ** 0.5)",
        "(-{})", "abs({})", "floor({})", "round({})", "sqrt({})", "log({})", "exp({})", "asinh({})", "sin({})",
        "min({}, {})", "max({}, {})", "clip({}, 0, 4)", "clip({}, 1, None)", "clip({}, None, -1)", "coalesce({}, {})",
        "flag(missing({}))", "flag({} > {})", "flag({} == {})", "flag(not {} <= {})", "number({} > {} and {} > 1)",
        "number({} < {} or {} > 1)", "({} if {} > {} else {})", "bin({}, [0, 2])",
        "interpolate({}, [0, 1, 2], [3, 1, 0])", "interpolate({}, [0, 1, 2], [0, 2, 1])",
    ]  # fmt: skip
    return str(rng.choice(forms)).format(*(random_formula(rng, rng.integers(depth)) for _ in range(4)))


def test_no_random_formula_is_given_a_direction_that_fails():
    rng = np.random.default_rng(0)
    formulas = {formula: formula for formula in (random_formula(rng, 4) for _ in range(3_000)) if "x" in formula}
    rows = pl.DataFrame({"x": 0.0, "z": [None, -5.0, -1.0, 0.0, 0.5, 1.0, 7.0]})
    proved = list(proved_and_swept(fw.Derive(formulas).fit(rows), rows, "x").values())
    assert min(proved.count(direction) for direction in (1, -1, 0, None)) > 50


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([fw.Impute(indicator=True), fw.Outliers(), fw.Transform(), fw.Scale()], {"amount": -1, "change": 0}),
        ([fw.Impute("amount", indicator=True)], {"amount": -1, "amount_missing": 0}),
        ([fw.Transform("amount", "uniform"), fw.Spline("amount", knots=[0.5])], {"amount_over_0.5": -1}),
        ([fw.Transform("amount", "log"), fw.Impute("amount")], {"amount": None}),
        ([fw.Bin("amount", edges=[1, 3], output="dummies")], {"amount_0": 1, "amount_1": None, "amount_2": -1}),
        ([fw.Bin("amount", edges=[8, 12]), fw.CountEncode("amount", min_count=1)], {"amount": 1}),
        ([fw.Bin("amount", edges=[1, 8]), fw.CountEncode("amount")], {"amount": None}),
        ([fw.Impute("size", by="amount")], {"size": None}),
        ([fw.Derive({"a": "amount / abs(change)", "b": "amount / change"})], {"a": -1, "b": None}),
        ([fw.Derive({"a": "1 / clip(amount, 1, None)", "b": "1 / amount"})], {"a": 1, "b": None}),
    ],
)
def test_the_directions_of_usual_features(steps, expected):
    proved = directions(fw.Recipe(steps).fit(TRAIN, Y).plan_, {"amount": -1})
    assert {name: proved[name] for name in expected} == expected


def test_two_constrained_columns_must_agree():
    plan = fw.Derive({"sum": "amount + change", "difference": "amount - change"}).fit(TRAIN).plan_
    proved = directions(plan, {"amount": 1, "change": -1})
    assert (proved["sum"], proved["difference"], proved["change"], proved["size"]) == (None, 1, -1, 0)
