"""Replacing a saved run, against real processes that are killed or that write at the same time."""

import itertools
import os
import shutil
import signal
import stat
import subprocess
import sys

import pytest
from support import FIXTURES

import featwright as fw

# Two runs whose files differ in name, number and content.
OLD, NEW = FIXTURES / "run-1", FIXTURES / "format-1" / "continental"
TARGETS = {"late": 5, "total": 1}  # each with its number of models

# Saves a run without its report, which is slow to render, once for each folder that it is sent. Each save is a forked
# process, which kills itself just before the nth change that it would make to the file system.
KILLED_WRITER = """
import os, signal, sys
import featwright as fw

run = fw.load(sys.argv[1])
run.report = run.out_of_fold = None
for line in sys.stdin:
    folder, left = line.rsplit(" ", 1)[0], int(line.split()[-1])
    def count_down(event, arguments):
        global left
        if event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.chmod") and (left := left - 1) < 0:
            os.kill(os.getpid(), signal.SIGKILL)
    if not (child := os.fork()):
        sys.addaudithook(count_down)
        run.save(folder)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""
BUSY_WRITER = """
import sys
import featwright as fw

run = fw.load(sys.argv[1])
run.report = None
print(flush=True)
sys.stdin.read()
for _ in range(15):
    run.save(sys.argv[2])
"""


def start(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def target_of_whole_run(folder):
    """Loading verifies each file against the manifest, and a notice about an optional one fails the test."""
    run = fw.load(folder)
    assert len(run.ensemble.members) == TARGETS[run.metrics["target"]] == TARGETS[run.target.name]
    return run.target.name


def names(folder):
    return sorted(file.name for file in folder.iterdir())


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(OLD, tmp_path / "run")


@pytest.fixture(scope="module")
def new_run():
    run = fw.load(NEW)
    run.report = None
    return run


def test_a_writer_that_is_killed_at_any_step_leaves_the_old_run_or_the_new(tmp_path, new_run):
    found = []
    with start(KILLED_WRITER, NEW) as writer:
        for step in itertools.count():
            folder = shutil.copytree(OLD, tmp_path / str(step))
            (folder / "notes.txt").write_text("mine")
            print(folder, step, file=writer.stdin, flush=True)
            code = int(writer.stdout.readline())
            found.append(target_of_whole_run(folder))
            assert {"run.json", "recipe.json", "metrics.json", "profile.json"} <= {*names(folder)}
            new_run.save(folder)
            assert names(folder) == sorted({*names(NEW), "notes.txt"} - {"report.json"})
            if code != -signal.SIGKILL:
                break
    assert code == 0
    assert found == sorted(found)
    assert found.count("late") > 3 < found.count("total")


def test_two_writers_and_a_reader_at_once(folder):
    with start(BUSY_WRITER, OLD, folder) as first, start(BUSY_WRITER, NEW, folder) as second:
        for writer in (first, second):
            writer.stdout.readline()
        for writer in (first, second):
            writer.stdin.close()
        while first.poll() is None or second.poll() is None:
            target_of_whole_run(folder)
    assert (first.returncode, second.returncode) == (0, 0)
    expected = OLD if target_of_whole_run(folder) == "late" else NEW
    assert names(folder) == [name for name in names(expected) if name != "report.json"]


def test_permissions_are_kept_and_new_files_are_as_private(folder, new_run):
    for file in folder.iterdir():
        file.chmod(0o640 if file.name == "metrics.json" else 0o600)
    new_run.save(folder)
    modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in folder.iterdir()}
    assert modes == dict.fromkeys(modes, 0o600) | {"metrics.json": 0o640}
    assert "model.json" in modes.keys() - names(OLD)


@pytest.mark.parametrize("name", ["", "recipe.json"])
def test_a_read_only_run_is_not_replaced(folder, new_run, name):
    (folder / name).chmod(0o555)
    with pytest.raises(fw.FileError, match="read-only"):
        new_run.save(folder)
    assert target_of_whole_run(folder) == "late"


def test_predictions_stay_with_their_own_run_alone(folder, new_run):
    run = fw.load(folder)
    run.report, run.test_predictions = None, run.predictions(FIXTURES / "rows.csv")
    run.save(folder)
    fw.load(folder).save(folder)
    assert fw.read(folder / "predictions.csv")["late"].equals(run.test_predictions["late"])
    new_run.save(folder)
    assert not (folder / "predictions.csv").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out p.csv --drift p.csv", "Two outputs"),
        ("--out locked.csv", "read-only"),
        ("--out p.csv --drift locked.csv", "read-only"),
        ("--out p.csv --drift run/profile.json", "is an input"),
        ("--out run/out_of_fold.parquet", "is an input"),
    ],
)
def test_predict_checks_its_outputs_before_any_work(folder, command, monkeypatch, options, message):
    monkeypatch.chdir(folder.parent)
    (folder / "model.txt").write_text("would fail if it were opened")
    os.close(os.open("locked.csv", os.O_CREAT, 0o444))
    code, _, error = command("predict", "run", FIXTURES / "rows.csv", *options.split())
    assert (code, names(folder.parent)) == (1, ["locked.csv", "run"])
    assert message in error
