"""A file's formats reach the recipe through the frames that are derived from it."""

import pickle

import polars as pl
import pytest
from sklearn.model_selection import train_test_split

import featwright as fw


@pytest.fixture
def path(tmp_path):
    (tmp_path / "prices.csv").write_text("id;price\n" + "".join(f"{i};{i},5\n" for i in range(8)))
    return tmp_path / "prices.csv"


DERIVED = {
    "columns": lambda table: table.drop("id").with_columns(one=1).select("price"),
    "rows": lambda table: table.filter(pl.col("id") > 1).sort("price").head(5),
    "lazy": lambda table: table.lazy().unique().collect()[1:],
    "split": lambda table: train_test_split(table.lazy().collect(), random_state=0)[0],
}


@pytest.mark.parametrize("derive", DERIVED.values(), ids=DERIVED)
@pytest.mark.parametrize("open_file", [fw.read, fw.scan])
def test_a_decimal_comma_is_remembered(path, open_file, derive):
    step = fw.Recipe([fw.Keep("price")]).fit(derive(open_file(path)))
    assert step.transform_row({"price": "8,500"}) == {"price": 8.5}


def test_such_a_frame_is_an_ordinary_one_otherwise(path):
    table = fw.read(path)
    assert pickle.loads(pickle.dumps(table)).equals(table)
    assert table["price"].to_list() == [i + 0.5 for i in range(8)]
    assert table[2, "price"] == 2.5
