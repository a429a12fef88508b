"""By default no file of a saved run holds a value that only one training row has."""

import datetime as dt
import json
import re

import numpy as np
import polars as pl
import pytest

import featwright as fw
from featwright.models import FAMILIES, ONLY_IF_NAMED, Dataset, Problem
from featwright.models.base import unpack_arrays


def customers(rows, addresses):
    """Some addresses have one row and others several. Every salary, birth date and amount is of one row."""
    rng = np.random.default_rng(0)
    person = rng.integers(0, addresses, rows)
    names = ["".join(rng.choice(list("bcdfghjklmnpqrstvwxz"), 9)) for _ in range(addresses)]
    salary, born = rng.uniform(1e4, 9e4, rows).round(3), rng.choice(15_000, rows, replace=False)
    amount = rng.normal(0, 30, addresses)[person] + salary / 2e3 + born / 300 + rng.normal(0, 3, rows) + 200
    return pl.DataFrame(
        {
            "email": [f"{names[i]}@example.org" for i in person],
            "salary": salary,
            "born": [dt.date(1960, 1, 1) + dt.timedelta(int(days)) for days in born],
            "amount": amount.round(5),
        }
    )


@pytest.mark.parametrize(
    ("rows", "addresses", "options"),
    [
        (1200, 600, {"group": False, "models": "lightgbm"}),
        (1200, 600, {"models": "linear"}),
        (60, 30, {"group": False, "models": "linear"}),
    ],
)
@pytest.mark.parametrize("as_category", [False, True])
def test_no_file_holds_a_value_of_a_single_row(tmp_path, rows, addresses, options, as_category):
    table = customers(rows, addresses)
    given = table.cast({"email": pl.Categorical}) if as_category else table
    run = fw.train(given, "amount", effort="quick", validation=0.25, time=False, out=tmp_path, **options)
    assert any("email" in recipe.file_types() for recipe in run.recipes.values())
    single = table.filter(pl.col("email").is_unique())
    assert len(single) > 5
    private = {
        *(address.partition("@")[0] for address in single["email"]),
        *(str(value) for name in ("salary", "born", "amount") for value in table[name] if len(str(value)) > 7),
    } - {f"{year}-01-01" for year in range(1960, 2002)}  # a round date, such as an axis has, is nobody's
    for file in tmp_path.iterdir():
        text = pl.read_parquet(file).write_csv() if file.suffix == ".parquet" else file.read_text()
        found = {*re.findall(r"[a-z]+|\d+-\d+-\d+|\d+\.\d+", text)} & private
        assert not found, file.name
    assert json.loads((tmp_path / "profile.json").read_text())["salary"]["edges"] == pytest.approx(
        np.quantile(table["salary"], np.arange(1, 10) / 10), rel=0.1
    )


@pytest.mark.parametrize("name", ["mlp", "catboost", "tree"])
def test_no_array_of_a_model_holds_a_value_of_a_single_row(name):
    X, family = np.random.default_rng(0).normal(size=(100, 2)), (FAMILIES | ONLY_IF_NAMED)[name]
    settings = family.defaults(100, 2, Problem(0)) | {family.path: 5}
    model = family.fit(Dataset(X, X.sum(axis=1)), Problem(0), settings)
    for part, array in unpack_arrays(model.to_bytes()).items():
        assert array.dtype.kind != "f" or np.abs(array.ravel()[:, None] - X.ravel()).min() > 1e-7, part


def test_a_single_rows_target_cannot_be_read_back_by_predicting_for_its_key(tmp_path):
    table = customers(1200, 600)
    fw.train(table, "amount", effort="quick", validation=0.25, time=False, models="linear", out=tmp_path)
    run, same = fw.load(tmp_path), {"salary": 5e4, "born": dt.date(1980, 1, 1)}

    def predictions(addresses):
        return {run.predict_row(same | {"email": address}) for address in addresses}

    assert predictions(table.filter(pl.col("email").is_unique())["email"]) == predictions(["stranger@example.org"])
    assert len(predictions(table.filter(pl.col("email").is_duplicated())["email"])) > 100
