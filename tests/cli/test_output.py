"""Outputs are checked before the work, and a failed or stopped command leaves nothing behind."""

import os
import signal
import subprocess
import sys
import time

import pytest
from support import FIXTURES

import featwright as fw
from featwright.cli import main
from featwright.tables.writing import check_outputs

RECIPE, ROWS = str(FIXTURES / "recipe-1.json"), FIXTURES / "rows.csv"
COMMAND = [sys.executable, "-m", "featwright"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    return tmp_path


def with_a_full_disk(arguments, **keywords):
    """No file may grow beyond one block, so a write fails halfway as it does on a full disk."""
    limited = ["sh", "-c", 'ulimit -f 1 && exec "$@"', "sh", *COMMAND, *map(str, arguments)]
    return subprocess.run(limited, stderr=subprocess.PIPE, text=True, **keywords)


def errors(stderr):
    return [line for line in stderr.splitlines() if not line.startswith("Note: ")]


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        (["p.csv", "./p.csv"], "Two outputs"),
        (["link.csv", "old.csv"], "Two outputs"),
        (["in.csv"], "is an input"),
        (["locked.csv"], "it is read-only"),
        (["locked/p.csv"], "locked is read-only"),
        (["locked/missing/p.csv"], "locked is read-only"),
        (["old.csv/p.csv"], "Can't write old.csv/p.csv"),
        (["locked"], "it is a folder"),
    ],
)
def test_an_output_that_cannot_be_written_is_refused(folder, outputs, message):
    for name, mode in {"in.csv": 0o644, "old.csv": 0o644, "locked.csv": 0o444}.items():
        (folder / name).touch(mode)
    (folder / "link.csv").symlink_to("old.csv")
    (folder / "locked").mkdir(0o555)
    before = set(folder.rglob("*"))
    check_outputs(["old.csv", "new/p.csv", None, "-"], ["in.csv", None])
    with pytest.raises(fw.FileError, match=message):
        check_outputs(outputs, ["in.csv"])
    assert set(folder.rglob("*")) == before


def test_the_output_is_checked_before_the_table_is_read(folder, capsys):
    (folder / "p.csv").touch(0o444)
    assert main(["transform", RECIPE, "absent.csv", "--out", "p.csv"]) == 1
    assert capsys.readouterr().err == "Error: Can't write p.csv: it is read-only.\n"


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_full_disk_under_redirected_output(folder, unbuffered):
    with open("out.txt", "wb") as out:
        done = with_a_full_disk(
            ["transform", RECIPE, ROWS], stdout=out, env=os.environ | {"PYTHONUNBUFFERED": unbuffered}
        )
    assert (done.returncode, errors(done.stderr)) == (1, ["Error: Can't write standard output: File too large."])
    assert (folder / "out.txt").read_bytes() == b""


@pytest.mark.parametrize("name", ["p.xlsx", "p.csv", "p.parquet"])
def test_a_full_disk_leaves_the_old_file(folder, name):
    (folder / name).write_text("old")
    done = with_a_full_disk(["transform", RECIPE, ROWS, "--out", name])
    assert (done.returncode, errors(done.stderr)) == (1, [f"Error: Can't write {name}: File too large."])
    assert {path.name: path.read_text() for path in folder.iterdir()} == {name: "old"}


@pytest.mark.parametrize(("name", "stop"), [("p.xlsx", signal.SIGTERM), ("p.csv.gz", signal.SIGTERM)])
def test_a_stopped_command_leaves_nothing_behind(folder, name, stop):
    header, body = ROWS.read_text().split("\n", 1)
    (folder / "rows.csv").write_text(f"{header}\n{body * (100_000 // len(body.splitlines()))}")
    with subprocess.Popen([*COMMAND, "transform", RECIPE, "rows.csv", "--out", name], stderr=-1, text=True) as process:
        while process.poll() is None and not any(folder.glob(".*.tmp")):
            time.sleep(0.005)
        process.send_signal(stop)
        assert errors(process.communicate()[1]) == ["Stopped: no unfinished file was kept."]
    assert process.returncode == 128 + stop
    assert [path.name for path in folder.iterdir()] == ["rows.csv"]
