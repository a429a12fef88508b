import csv
import datetime as dt
import subprocess
import sys

import polars as pl
import pytest
from support import FIXTURES

import featwright as fw
from featwright.cli import main
from featwright.tables.writing import write

RECIPE, ROWS = str(FIXTURES / "recipe-1.json"), FIXTURES / "rows.csv"
FORMULAS = ["=1+1", "@SUM(A1:A2)", "+HYPERLINK(A1)", "-2+3+cmd|' /C x'!A0", "'=already"]
LABELS = ["<=50K", "-1", "+", "-ve", "=", "+1 (555) 0100", "@home", "'quoted'", "007"]


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_a_formula_stays_text_in_csv_and_comes_back_unchanged(tmp_path, dtype):
    table = pl.DataFrame({"=v": FORMULAS + LABELS, "^n$": 1}, schema_overrides={"=v": dtype})
    with pytest.warns(fw.FeatwrightWarning, match="apostrophe"):
        write(table, tmp_path / "t.csv")
    written = [row[0] for row in csv.reader((tmp_path / "t.csv").read_text().splitlines())]
    assert written == ["'" + text for text in ["=v", *FORMULAS]] + LABELS
    assert fw.read(tmp_path / "t.csv").to_dicts() == table.to_dicts()


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.xlsx"])
def test_a_failure_halfway_leaves_the_old_file(tmp_path, name):
    (tmp_path / name).write_text("old")
    failing = pl.LazyFrame({"n": ["1"] * 300_000 + ["x"]}).cast(pl.Int64)
    with pytest.raises(fw.FileError, match="Can't write"):
        write(failing, tmp_path / name)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "old"}


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet", "jsonl"])
def test_names_that_polars_would_take_for_patterns(tmp_path, ending):
    table = pl.DataFrame({"^t$": ["a"], "*": [1.5], "^day$": ["13/02/2020"], "t": [1]})
    write(table.lazy(), tmp_path / f"t.{ending}")
    assert fw.read(tmp_path / f"t.{ending}", types={"^day$": "date"}).to_dicts() == [
        {"^t$": "a", "*": 1.5, "^day$": dt.datetime(2020, 2, 13), "t": 1}
    ]


def test_a_private_file_stays_private(tmp_path):
    (path := tmp_path / "t.csv").touch(0o600)
    write(pl.DataFrame({"n": [1]}), path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_no_input_is_written_over_or_into(tmp_path, capsys):
    table, folder = tmp_path / "rows.csv", tmp_path / "parts"
    table.write_bytes(ROWS.read_bytes())
    (tmp_path / "link.csv").symlink_to(table)
    write(fw.read(ROWS), folder / "0.parquet")
    assert main(["transform", RECIPE, str(table), "--out", str(tmp_path / "link.csv")]) == 1
    assert main(["transform", RECIPE, str(folder), "--out", str(folder / "1.parquet")]) == 1
    with table.open() as piped:
        command = [sys.executable, "-m", "featwright", "transform", RECIPE, "-", "--out", table]
        assert "is an input" in subprocess.run(command, stdin=piped, capture_output=True, text=True).stderr
    assert capsys.readouterr().err.count("Choose another output") == 2
    assert table.read_bytes() == ROWS.read_bytes()
    assert len(list(folder.iterdir())) == 1


def test_transform_in_a_pipeline_that_stops_reading():
    header, body = ROWS.read_text().split("\n", 1)
    command = f"'{sys.executable}' -m featwright transform '{RECIPE}' - | head -n 2"
    done = subprocess.run(command, shell=True, input=f"{header}\n{body * 500}", capture_output=True, text=True)
    assert done.stdout.splitlines() == (FIXTURES / "recipe-1.csv").read_text().splitlines()[:2]
    assert done.stderr == ""


def test_a_pandas_table_is_written_with_its_named_index(tmp_path):
    table = pl.DataFrame({"id": [7, 8], "x": [0.5, None]})
    fw.write(table.to_pandas().set_index("id"), tmp_path / "t.csv")
    assert fw.read(tmp_path / "t.csv").equals(table)


@pytest.mark.parametrize("ending", ["csv", "tsv", "csv.gz", "xlsx", "jsonl"])
@pytest.mark.parametrize("columns", [["x", "t"], ["t", "x"], ["x"], ["t"], ["t", "u"]])
def test_rows_of_missing_values_come_back(tmp_path, ending, columns):
    table = pl.DataFrame({"x": [None, 0.5, None, 1e-7, None, None], "t": [None, "a", None, "b", None, None]})
    table = table.with_columns(u="t")[columns]
    write(table, tmp_path / f"t.{ending}")
    assert fw.read(tmp_path / f"t.{ending}").equals(table)


def test_one_row_of_missing_values_in_a_long_file_comes_back(tmp_path):
    table = pl.DataFrame({"x": [*range(50_000), None, *range(50_000)]}).with_columns(y="x")
    write(table, tmp_path / "t.csv")
    assert fw.read(tmp_path / "t.csv").equals(table)


@pytest.mark.parametrize("ending", ["csv", "xlsx", "jsonl"])
def test_durations_come_back_as_hours_minutes_and_seconds(tmp_path, ending):
    table = pl.DataFrame({"took": [dt.timedelta(hours=30), dt.timedelta(seconds=-1.5), None], "n": 1})
    write(table, path := tmp_path / f"t.{ending}")
    assert fw.read(path)["took"].to_list() == ["30:00:00", "-00:00:01.5", None]
    recipe = fw.Recipe([fw.Derive({"twice": "took * 2"})]).fit(table)
    assert recipe.transform(fw.read(path))["twice"].equals(recipe.transform(table)["twice"])
