import contextlib
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from hypothesis import HealthCheck, settings
from support import ROOT, databases
from support.steps import make_table

import featwright as fw
from featwright.cli import main

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("FEATWRIGHT_EXAMPLES", "200")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


# The tests run in several processes, whose libraries must not each take every core.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def data():
    """The folder of real tables, which the repository doesn't hold."""
    folder = Path(os.environ.get("FEATWRIGHT_DATA", ROOT.parent / "shared" / "data")).resolve()
    if not (folder / "manifest.json").exists():
        pytest.skip(f"no real tables in {folder}: set FEATWRIGHT_DATA")
    return folder


@pytest.fixture(scope="session")
def titanic(data):
    return fw.read(data / "titanic" / "train.csv")


@pytest.fixture(scope="session")
def needs_spark():
    if reason := databases.why_no_spark():
        pytest.skip(reason)


@pytest.fixture(scope="session")
def spark(needs_spark, tmp_path_factory):
    with databases.spark_session(tmp_path_factory.mktemp("spark")) as session:
        yield session


@pytest.fixture(scope="session")
def postgres():
    """A connection to a server of the tests' own."""
    if reason := databases.why_no_postgres():
        pytest.skip(reason)
    with databases.postgres_server() as connection:
        yield connection


@pytest.fixture(scope="session", params=["duckdb", "postgres", "spark"])
def database(request):
    if request.param == "duckdb":
        return databases.DuckDB()
    kind = databases.Postgres if request.param == "postgres" else databases.Spark
    return kind(request.getfixturevalue(request.param))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One process runs the tests on servers, so that each server starts once."""
    for item in items:
        asks_for_spark = hasattr(item, "callspec") and item.callspec.params.get("engine") == "spark"
        if asks_for_spark or {"spark", "postgres", "database"} & set(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group("servers"))
            item.add_marker(pytest.mark.server)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI nothing may be skipped."""
    report = yield
    if report.skipped and os.environ.get("FEATWRIGHT_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"Skipped, which CI doesn't allow: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def ferry(tmp_path_factory):
    """The made-up example: the paths of its training file and of its new rows."""
    folder = tmp_path_factory.mktemp("ferry")
    subprocess.run([sys.executable, ROOT / "examples" / "make_ferry_table.py", folder], check=True)
    return folder / "made_up_bookings.csv", folder / "made_up_new_bookings.csv"


@pytest.fixture
def command(capsys):
    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        return (code, *capsys.readouterr())

    return run


@pytest.fixture(scope="module")
def beside_another_table(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("common")):
        make_table(2).with_columns(pl.col("change") + 9).write_parquet("other.parquet")
        yield
