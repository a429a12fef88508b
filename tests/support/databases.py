"""Real databases for the tests: how each starts, takes a Polars table and answers a query."""

import contextlib
import importlib.util
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import polars as pl


def why_no_spark():
    if not importlib.util.find_spec("pyspark"):
        return "Spark is not installed: pip install '.[spark]'"
    java = shutil.which("java", path=f"{os.environ['JAVA_HOME']}/bin" if "JAVA_HOME" in os.environ else None)
    output = java and subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    version = re.search(r'version "(\d+)', output or "")
    return None if version and int(version[1]) >= 17 else "Spark needs Java 17 or newer"


@contextlib.contextmanager
def spark_session(folder):
    """A local session. With FEATWRIGHT_SPARK=connect, it is a Spark Connect client of that local session."""
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "2g",
        # The tests are too short for the second compiler to repay its work.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC",
        "spark.log.level": "OFF",
        "spark.sql.execution.arrow.pyspark.enabled": "true",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.maxPlanStringLength": "1000",  # it writes out the plan anew after each stage
        "spark.sql.ui.retainedExecutions": "1",
        "spark.sql.warehouse.dir": str(folder),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    builder = SparkSession.builder.master("local[2]").config(map=settings)
    start = _connect_client if os.environ.get("FEATWRIGHT_SPARK") == "connect" else type(builder).getOrCreate
    with start(builder) as session:
        yield session


@contextlib.contextmanager
def _connect_client(builder):
    """The server listens on a free loopback port, and accepts only this process's token."""
    from pyspark.sql.connect.session import SparkSession

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = {
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
    }
    with (
        mock.patch.dict(os.environ, SPARK_CONNECT_AUTHENTICATE_TOKEN=secrets.token_hex()),
        builder.config(map=settings).getOrCreate(),
        mock.patch.dict(os.environ, SPARK_CONNECT_MODE_ENABLED="1"),
        SparkSession.builder.remote(f"sc://localhost:{port}").getOrCreate() as client,
    ):
        yield client


def _postgres_folder():
    """Debian keeps the server's programs off the PATH."""
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)]
    return next((Path(program).resolve().parent for program in found if program), None)


def why_no_postgres():
    return None if _postgres_folder() else "no PostgreSQL server is installed (initdb was not found)"


@contextlib.contextmanager
def postgres_server():
    """It listens on a socket in its own private folder, and on no port."""
    import psycopg

    programs = _postgres_folder()
    user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        data, there = ["-D", f"{folder}/data"], {"user": user, "cwd": folder}
        options = ["--username=tests", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"]
        subprocess.run([programs / "initdb", *data, *options], check=True, stdout=subprocess.DEVNULL, **there)
        settings = ["listen_addresses=", "fsync=off", "jit=off", "timezone=UTC", "log_min_messages=log"]
        command = [programs / "postgres", *data, "-k", folder, *(f"--{s}" for s in settings)]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **there) as server:
            try:
                assert any("ready to accept" in line for line in server.stderr), "PostgreSQL did not start"
                with psycopg.connect(host=folder, user="tests", dbname="postgres", autocommit=True) as connection:
                    yield connection
            finally:
                server.send_signal(signal.SIGQUIT)


def _quoted(name, mark='"'):
    return mark + name.replace(mark, mark * 2) + mark


class DuckDB:
    dialect = "duckdb"

    def __init__(self):
        import duckdb

        self.connection = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
        self.connection.execute("SET TimeZone = 'UTC'")

    def load(self, table, name="t"):
        self.connection.register("given", table.to_arrow())
        self.connection.execute(f"CREATE OR REPLACE TABLE {_quoted(name)} AS FROM given")

    def rows(self, sql):
        result = self.connection.sql(sql)
        return [] if result is None else _dicts(result.to_arrow_table())


class Postgres:
    dialect = "postgres"

    def __init__(self, connection):
        self.connection = connection

    def load(self, table, name="t"):
        columns = ", ".join(f"{_quoted(column)} {self._type(dtype)}" for column, dtype in table.schema.items())
        with self.connection.transaction():  # into a table made in the same transaction, rows go in their order
            self.connection.execute(f"DROP TABLE IF EXISTS {_quoted(name)}; CREATE TABLE {_quoted(name)} ({columns})")
            with self.connection.cursor().copy(f"COPY {_quoted(name)} FROM STDIN") as copy:
                for row in table.iter_rows():
                    copy.write_row(row)

    @staticmethod
    def _type(dtype):
        if isinstance(dtype, pl.Datetime):
            return "timestamptz" if dtype.time_zone else "timestamp"
        names = {
            pl.Float64: "float8", pl.Float32: "float4", pl.Decimal: "numeric", pl.Int8: "smallint", pl.Int32: "integer",
            pl.Int64: "bigint", pl.String: "text", pl.Boolean: "boolean", pl.Date: "date", pl.Duration: "interval",
        }  # fmt: skip
        return names[dtype.base_type()]

    def rows(self, sql):
        cursor = self.connection.execute(sql)
        names = [column.name for column in cursor.description or ()]
        return [dict(zip(names, row, strict=True)) for row in cursor] if names else []


class Spark:
    dialect = "spark"

    def __init__(self, session):
        self.session, self.tables = session, 0
        self.folder = Path(session.conf.get("spark.sql.warehouse.dir").removeprefix("file:"))

    def load(self, table, name="t"):
        """From a file, as Spark would answer a query on a local table without running its engine."""
        self.tables += 1
        table.write_parquet(path := self.folder / f"table{self.tables}.parquet")
        frame = self.session.read.parquet(str(path))
        for column in (column for column, dtype in table.schema.items() if dtype == pl.Duration("us")):
            seconds = frame[column].cast("decimal(25, 6)") / 1_000_000
            frame = frame.withColumn(column, seconds.cast("decimal(25, 6)").cast("interval second"))
        frame.createOrReplaceTempView(_quoted(name, "`"))

    def rows(self, sql):
        return [row.asDict() for row in self.session.sql(sql).collect()]


def _dicts(table):
    columns = [column.to_pylist() for column in table.columns]
    return [dict(zip(table.column_names, row, strict=True)) for row in zip(*columns, strict=True)]
