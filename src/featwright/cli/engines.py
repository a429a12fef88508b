"""Where a command's table is worked on: in this process, or with --spark on a cluster.

Spark itself reads and writes Parquet at a URL. A local file goes through Featwright's own reader or writer and a
scratch copy, so that it is the same table, in the same order, on either engine.
"""

from __future__ import annotations

import contextlib
import importlib.util
import os
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from featwright.cli import output
from featwright.errors import FeatwrightError, FileError, ParameterError, first_line
from featwright.expr.inputs import read_column
from featwright.expr.types import DTYPES, type_of_dtype
from featwright.tables.options import ReadOptions
from featwright.tables.reading import scan
from featwright.tables.writing import PathLike, write

_TIME_ZONE = "spark.sql.session.timeZone"


def is_url(path: str | None) -> bool:
    return re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", path or "") is not None


class LocalEngine:
    """Reads and writes tables in this process."""

    def check_output(
        self, out: str | None, table: str, *inputs: PathLike | None, other_outputs: Iterable[str | None] = ()
    ) -> None:
        if is_url(out) or is_url(table):
            raise FileError(f"Only Spark can reach {out if is_url(out) else table}. Give its master with --spark.")
        output.check_output(out, table, *inputs, other_outputs=other_outputs)

    def read(self, path: str, reading: Mapping[str, Any]) -> Any:
        return scan(path, **reading)

    def related_table(self, path: str) -> Any:
        """A local file is left to be read by the types of training."""
        if is_url(path):
            raise FileError(f"Only Spark can reach {path}. Give its master with --spark, and the main table as a URL.")
        return path

    def write(self, table: Any, out: str | None) -> None:
        output.write_output(table, out)


class SparkEngine(LocalEngine):
    """Gives and takes Spark DataFrames."""

    def __init__(self, session: Any, scratch: Path) -> None:
        self.session, self.scratch = session, scratch

    def check_output(
        self, out: str | None, table: str, *inputs: PathLike | None, other_outputs: Iterable[str | None] = ()
    ) -> None:
        local_out = None if is_url(out) else out
        output.check_output(local_out, table.removeprefix("file://"), *inputs, other_outputs=other_outputs)

    def read(self, path: str, reading: Mapping[str, Any]) -> Any:
        if is_url(path):
            frame = self.session.read.parquet(path)
            return frame.toDF(*ReadOptions(types=reading.get("types") or {}).known_names(frame.columns))
        table = super().read(path, reading)
        schema, copy = table.collect_schema(), self.scratch / "table.parquet"
        write(table.select(_for_spark(i, dtype).alias(f"c{i}") for i, dtype in enumerate(schema.dtypes())), copy)
        # Spark has one zone for all its timestamps.
        zones = [dtype.time_zone for dtype in schema.dtypes() if getattr(dtype, "time_zone", None)]
        self.session.conf.set(_TIME_ZONE, next(iter(zones), "UTC"))
        return self.session.read.parquet(copy.as_uri()).toDF(*schema)

    def related_table(self, path: str) -> Any:
        return self.read(path, {}) if is_url(path) else path

    def write(self, table: Any, out: str | None) -> None:
        if is_url(out):
            table.write.parquet(out)  # which refuses to replace anything
            print(f"Wrote a folder of Parquet files to {out}.", file=sys.stderr)
            return
        names, folder = {f"c{i}": name for i, name in enumerate(table.columns)}, self.scratch / "result"
        table.toDF(*names).write.parquet(folder.as_uri())
        super().write(scan(folder).rename(names), out)


def _for_spark(position: int, dtype: pl.DataType) -> pl.Expr:
    """Spark can't read nanoseconds, times of day or durations from Parquet."""
    column, type_ = pl.nth(position), type_of_dtype(dtype)
    if isinstance(dtype, pl.Time | pl.Duration | pl.Null):
        return column.map_batches(lambda raw: read_column(raw, type_)[0], DTYPES[type_], is_elementwise=True)
    return column.dt.cast_time_unit("us") if isinstance(dtype, pl.Datetime) else column


@contextlib.contextmanager
def engine_at(master: str | None) -> Iterator[LocalEngine]:
    """The engine for `--spark MASTER`, or the local one without it."""
    if master is None:
        yield LocalEngine()
        return
    if not importlib.util.find_spec("pyspark"):
        raise ParameterError("--spark needs Java 17 and Featwright's spark extra, which is not installed.")
    from py4j.protocol import Py4JError  # type: ignore[import-untyped]
    from pyspark.errors import PySparkException

    try:
        with _session(master) as session, tempfile.TemporaryDirectory(prefix="featwright-") as scratch:
            yield SparkEngine(session, Path(scratch))
    except (PySparkException, Py4JError) as error:
        cause = getattr(error, "java_exception", None)
        last_lines = str(error).strip().splitlines()[-1:] if type(error).__name__ == "PythonException" else []
        raise FeatwrightError(
            f"Spark: {last_lines[0] if last_lines else first_line(cause.toString() if cause else error)}"
        ) from None


@contextlib.contextmanager
def _session(master: str) -> Iterator[Any]:
    from pyspark.sql import SparkSession

    if running := SparkSession.getActiveSession():  # the command was called from a program that has one
        zone = running.conf.get(_TIME_ZONE)
        try:
            yield running
        finally:
            running.conf.set(_TIME_ZONE, str(zone))
        return
    settings = {
        "spark.log.level": "OFF",
        "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
        "spark.sql.codegen.hugeMethodLimit": "8000",  # the JVM compiles no longer method
    }
    if master.startswith("local"):  # so it listens on this machine only
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        settings |= {"spark.driver.host": "127.0.0.1", "spark.ui.enabled": "false"}
    with SparkSession.builder.master(master).appName("featwright").config(map={**settings}).getOrCreate() as session:
        yield session
