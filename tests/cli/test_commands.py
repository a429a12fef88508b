import contextlib
import json
import os
import pty
import re
import shutil
import subprocess
import sys

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import featwright as fw
from featwright.cli import main


@pytest.fixture(scope="module")
def trained(ferry, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained") / "run"
    options = ["--target", "No_Show", "--test", str(ferry[1]), "--out", str(folder), "--effort", "quick"]
    assert main(["train", str(ferry[0]), *options]) == 0
    return folder


@pytest.fixture
def small(tmp_path, monkeypatch):
    """A folder to work in, with a small table."""
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"{i},{i % 7},{'ab'[i % 2]},{'TRUE' if i % 7 > 3 else 'FALSE'}\n" for i in range(60))
    (tmp_path / "t.csv").write_text("id,size,kind,sold\n" + rows)
    return tmp_path


def test_train_writes_a_run_of_plain_data(trained):
    assert {"run.json", "recipe.json", "metrics.json", "predictions.csv"} <= {path.name for path in trained.iterdir()}
    assert {path.suffix for path in trained.iterdir()} <= {".json", ".txt", ".csv", ".parquet", ".html"}
    metrics = json.loads((trained / "metrics.json").read_text())
    assert metrics["task"] == "binary"
    assert {"accuracy", "roc_auc", "mcc", "f1", "log_loss"} <= metrics["score"].keys() == metrics["interval"].keys()
    assert metrics["score"]["roc_auc"] > 0.78
    assert {"baseline", "linear", "lightgbm"} <= {row["model"] for row in metrics["leaderboard"]}
    assert metrics["suspected_leaks"] == []


def test_predictions_have_the_id_as_written_and_the_targets_own_labels(trained):
    predictions = pl.read_csv(trained / "predictions.csv", infer_schema=False)
    assert predictions.columns == ["booking_id", "no_show"]
    assert predictions["booking_id"].to_list() == [f"{number:05}" for number in range(1201, 1501)]
    assert set(predictions["no_show"]) == {"yes", "no"}


def test_predict(command, trained, ferry, tmp_path):
    assert command("predict", trained, ferry[1])[:2] == (0, (trained / "predictions.csv").read_text())
    assert command("predict", trained, ferry[1], "--proba", "--out", tmp_path / "p.parquet")[0] == 0
    assert pl.read_parquet(tmp_path / "p.parquet").columns == [
        "booking_id",
        "no_show",
        "no_show_no",
        "no_show_yes",
    ]


def test_predict_with_reasons_and_drift(command, trained, ferry, tmp_path):
    code, out, _ = command("predict", trained, ferry[1], "--reasons", "2", "--drift", tmp_path / "drift.json")
    assert (code, out.splitlines()[0]) == (0, "booking_id,no_show,reason_1,reason_2")
    psi = {column["column"]: column["psi"] for column in json.loads((tmp_path / "drift.json").read_text())["columns"]}
    assert 0 < psi["age"] < 0.1


def test_a_grid_and_a_threshold(command, small):
    options = "--models lightgbm --grid lightgbm.num_leaves=2,4 --grid lightgbm.extra_trees=False --threshold 0.9"
    assert command("train", "t.csv", "--target", "sold", "--folds", "2", *options.split())[0] == 0
    metrics = fw.load("run").metrics
    assert (metrics["leaderboard"][0]["tried"], metrics["threshold"]) == (2, 0.9)


def test_a_file_of_one_row_is_read_by_the_types_of_training(command, trained, ferry, tmp_path):
    header, *rows = ferry[1].read_text().splitlines()
    expected = pl.read_csv(command("predict", trained, ferry[1], "--proba")[1].encode(), infer_schema=False)
    for position in range(8):
        (tmp_path / "one.csv").write_text(f"{header}\n{rows[position]}\n")
        alone = command("predict", trained, tmp_path / "one.csv", "--proba")[1].splitlines()[1].split(",")
        assert alone[:2] == list(expected.row(position)[:2])
        assert float(alone[2]) == pytest.approx(float(expected[position, 2]))


@pytest.mark.parametrize("saved", ["", "recipe.json"])
def test_transform_and_explain(command, trained, ferry, tmp_path, saved):
    assert command("transform", trained / saved, ferry[1], "--out", tmp_path / "f.parquet")[0] == 0
    recipe = fw.load(trained).recipe
    expected = recipe.transform(fw.read(ferry[1]))
    assert_frame_equal(pl.read_parquet(tmp_path / "f.parquet"), expected)
    code, out, _ = command("explain", trained / saved, "--full")
    assert code == 0
    assert all(row["feature"] in out and row["formula"] in out for row in recipe.describe().to_dicts())


def test_the_summary_and_a_boolean_targets_spelling(command, small):
    code, out, err = command("train", "t.csv", "--target", "sold", "--test", "t.csv", "--effort", "quick")
    assert (code, err) == (0, "")
    assert all(words in out for words in ("from 60 rows", "Accuracy", "Always guessing", "run/predictions.csv"))
    assert (small / "run" / "predictions.csv").read_text().splitlines()[4:6] == ["3,FALSE", "4,TRUE"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train tt.csv --target sold", "no file 'tt.csv'. Did you mean 't.csv'?"),
        ("train . --target sold", "directory"),
        ("train t.csv --target sld", "no column 'sld'. Did you mean 'sold'?"),
        ("train t.csv --target sold --drop size,knd", "no column 'knd'. Did you mean 'kind'?"),
        ("train t.csv --target sold --drop size,kind", "no column to predict"),
        ("train t.csv", "--target"),
        ("train t.csv --targt sold", "--target"),
        ("trian t.csv", "train"),
        ("train t.csv --target sold --task binry", "Did you mean 'binary'?"),
        ("train t.csv --target kind --task regression", "holds text"),
        ("train t.csv --target size --task binary", "two classes"),
        ("train t.csv --target sold --metric rmse", "metric must be one of 'accuracy'"),
        ("train t.csv --target sold --models lightgmb", "Did you mean 'lightgbm'?"),
        ("train t.csv --target sold --grid leaves", "must look like"),
        ("train t.csv --target size --threshold 0.3", "two classes"),
        ("train t.csv --target sold --folds 1", "folds must be a whole number from 2"),
        ("train t.csv --target sold --folds many", "Invalid value for '--folds'"),
        ("train t.csv --target sold --validation 2", "between 0 and 1"),
        ("train t.csv --target kind --positive c", "the classes are 'a' and 'b'"),
        ("train t.csv --target sold --time kind", "Dates are needed"),
        ("train t.csv --target sold --test none.csv", "no file 'none.csv'"),
        ("train t.csv --target sold --out t.csv", "is a file"),
        ("train empty.csv --target sold", "is empty"),
        ("train header.csv --target sold", "no rows"),
        ("train one_class.csv --target sold", "one class only ('yes')"),
        ("train binary.csv --target sold", "not a text file"),
        ("predict nowhere t.csv", "no run or recipe at 'nowhere'"),
        ("predict . t.csv", "not a run's folder"),
        ("predict RUN t.csv --out p.csv", "has no columns"),
        ("predict RUN/recipe.json t.csv", "has no model"),
        ("predict t.csv RUN", "The run comes first"),
        ("predict RUN t.csv --out t.csv", "would be overwritten"),
        ("transform RUN t.csv --out f.xyz", "'.csv'"),
        ("explain t.csv", "not a Featwright recipe"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(command, small, trained, arguments, message):
    (small / "empty.csv").write_text("")
    (small / "header.csv").write_text("size,sold\n")
    (small / "one_class.csv").write_text("size,sold\n" + "".join(f"{i},yes\n" for i in range(30)))
    (small / "binary.csv").write_bytes(bytes(range(9)) * 50)
    before = {path: path.read_bytes() for path in small.iterdir()}
    code, out, err = command(*arguments.replace("RUN", str(trained)).split())
    assert code != 0
    assert (out, err.count("\n")) == ("", 1)
    assert message in err
    assert {path: path.read_bytes() for path in small.iterdir()} == before


def test_a_new_run_replaces_the_old_one_and_nothing_else(command, small):
    arguments = ["train", "t.csv", "--target", "sold", "--folds", "2"]
    assert command(*arguments, "--models", "lightgbm", "--test", "t.csv")[0] == 0
    (small / "run" / "notes.txt").write_text("mine")
    assert command(*arguments, "--models", "linear")[0] == 0
    names = {path.name for path in (small / "run").iterdir()}
    assert {"model.json", "notes.txt"} <= names
    assert not {"model.txt", "predictions.csv"} & names
    (small / "run" / "predictions.csv").write_text("mine")
    assert "would be overwritten" in command(*arguments, "--test", "t.csv")[2]
    (small / "metrics.json").write_text("mine too")
    assert "would be overwritten" in command(*arguments, "--out", ".")[2]


def test_a_model_of_another_target_is_replaced_only_if_its_folder_is_named(command, small, trained):
    shutil.copytree(trained, small / "run")
    arguments = ["train", "t.csv", "--target", "sold", "--folds", "2", "--models", "linear"]
    assert "holds a model of 'no_show'" in command(*arguments)[2]
    assert command(*arguments, "--out", "run")[0] == 0


def test_saving_a_run_again_keeps_its_predictions_or_the_users(trained, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "run")
    fw.load(folder).save(folder)
    assert (folder / "predictions.csv").read_text() == (trained / "predictions.csv").read_text()
    (folder / "predictions.csv").write_text("mine")
    fw.load(folder).save(folder)
    assert (folder / "predictions.csv").read_text() == "mine"


def test_a_write_that_fails_leaves_the_old_run_whole(trained, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "run")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    run = fw.load(folder)
    run.test_predictions = pl.DataFrame({"no CSV holds this": [[1]]})
    with pytest.raises(fw.FileError):
        run.save(folder)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_truncated_model_is_refused(trained, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "run")
    model = next(folder.glob("model.*"))
    model.write_bytes(model.read_bytes()[:100])
    with pytest.raises(fw.FileError, match="has changed"):
        fw.load(folder)


def test_control_characters_do_not_reach_the_terminal(command, small):
    (small / "t.csv").write_text((small / "t.csv").read_text().replace("kind", "k\x1b[2J[red]"))
    shown = command("train", "t.csv", "--target", "sold", "--effort", "quick")[1] + command("explain", "run")[1]
    assert "\x1b" not in shown
    assert r"k\x1b[2J[red]" in shown


def test_progress_is_shown_on_a_terminal(small):
    ours, theirs = pty.openpty()
    arguments = [sys.executable, "-m", "featwright", "train", "t.csv", "--target", "sold", "--folds", "2"]
    process = subprocess.Popen(arguments, stderr=theirs, stdout=subprocess.DEVNULL, env=os.environ | {"TERM": "xterm"})
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError):  # how Linux says that the other end has closed
        while part := os.read(ours, 4096):
            shown += part
    assert process.wait() == 0
    assert b"Final model" in shown


def test_import_and_help_load_no_heavy_library():
    code = (
        "import sys, featwright.cli as cli; cli.main(['--help']); first = set(sys.modules);"
        "import featwright as fw; fw.Scale().fit_transform({'x': [1, 2]});"
        "print({'polars', 'numpy'} & first, {'sklearn', 'lightgbm', 'scipy', 'pandas'} & set(sys.modules))"
    )
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert output.splitlines()[-1] == "set() set()"


def test_a_kaggle_submission(command, data, tmp_path):
    files = data / "titanic"
    assert (
        command(
            "train",
            files / "train.csv",
            "--target",
            "Survived",
            "--test",
            files / "test.csv",
            "--out",
            tmp_path,
        )[0]
        == 0
    )
    submission = pl.read_csv(tmp_path / "predictions.csv")
    assert submission.columns == ["PassengerId", "Survived"]
    assert submission["PassengerId"].to_list() == list(range(892, 1310))
    assert set(submission["Survived"]) == {0, 1}
    score = fw.load(tmp_path).score
    assert score["accuracy"] > 0.816
    assert score["roc_auc"] > 0.86


def test_the_help_names_every_model_and_metric(command):
    from featwright.models import FAMILIES, ONLY_IF_NAMED
    from featwright.models.metrics import METRICS

    assert {*FAMILIES, *ONLY_IF_NAMED, *METRICS} <= set(re.findall(r"\w+", command("train", "--help")[1]))
