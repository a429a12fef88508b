"""Fitting on a Spark DataFrame and transforming it. The session's settings are neither read nor changed."""

from __future__ import annotations

import functools
import itertools
import math
import re
import uuid
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import polars as pl
import pyarrow as pa
from pyspark import inheritable_thread_target
from pyspark.sql import DataFrame, functions, types
from pyspark.sql.pandas.types import from_arrow_schema

from featwright.engines.base import BatchJob, LargeTable
from featwright.engines.spark.aggregates import aggregate, shape_of
from featwright.engines.spark.lookups import WITHOUT_WHOLE_STAGE_CODEGEN, SharedLookups
from featwright.engines.spark.stability import is_repeatable
from featwright.engines.spark.transfer import fetch, to_arrow, upload
from featwright.engines.spark.versions import check_version, is_connect, version_of
from featwright.engines.sql import SourceColumn, select
from featwright.errors import ColumnError, listed
from featwright.expr import Call, Expr, Input, call, walk
from featwright.expr.nodes import ROW_NUMBER
from featwright.expr.sql.inputs import Stored
from featwright.expr.types import type_of_dtype
from featwright.parsing.zones import allow_fixed_offsets, fixed_offset, zone_of_offset
from featwright.plan import Plan
from featwright.plan.queries import Query, SampleQuery
from featwright.sampling import sample_rows

_DTYPES: dict[type[types.DataType], pl.DataType] = {
    types.IntegralType: pl.Int64(),
    types.FractionalType: pl.Float64(),
    types.NullType: pl.Float64(),
    types.BooleanType: pl.Boolean(),
    types.StringType: pl.String(),
    types.DateType: pl.Date(),
    types.TimestampNTZType: pl.Datetime("us"),
    types.DayTimeIntervalType: pl.Duration("us"),
}
# Whole-stage code generation makes one method of a projection, and the JVM only interprets one of over 8,000 bytes.
_OPERATIONS_PER_METHOD = 120
_QUERIES_AT_ONCE = 4
_SURVEY_ROWS = 100_000
_POSITION_BITS = 33  # of monotonically_increasing_id, below the partition's number


class SparkTable(LargeTable):
    def __init__(self, frame: DataFrame) -> None:
        check_version(frame)
        names = frame.columns
        if len(set(names)) < len(names):
            raise ColumnError(f"More than one column is named {listed({n: 0 for n in names if names.count(n) > 1})}.")
        self.session, self.version = frame.sparkSession, version_of(frame.sparkSession)
        # Spark reads dots in a name, and by default ignores its case, so all work is done under plain names.
        self.plain = {name: f"c{i}" for i, name in enumerate(names)}
        self.frame = frame.toDF(*self.plain.values())
        self.types = {field.name: field.dataType for field in frame.schema}
        self.schema = {name: self._dtype(type_) for name, type_ in self.types.items()}
        self._numbered: DataFrame | None = None
        self._is_copy = False

    @functools.cached_property
    def _session_zone(self) -> str:
        """An IANA name, or else an offset such as +03:30. Formatting it resolves short names such as PST."""
        zone = fetch(self.session.sql("SELECT date_format(current_timestamp(), 'VV')")).item()
        if offset := re.search(r"[+-]\d\d:\d\d", zone):  # it may follow UTC or GMT
            return zone_of_offset(offset[0]) or offset[0]
        return "UTC" if zone in ("Z", "UT") else str(zone)

    def _dtype(self, type_: types.DataType) -> pl.DataType:
        if isinstance(type_, types.TimestampType):
            return pl.Datetime("us", self._session_zone)
        return next((dtype for kind, dtype in _DTYPES.items() if isinstance(type_, kind)), pl.Object())

    def _source(self, x: Input) -> SourceColumn:
        if x is ROW_NUMBER:
            return SourceColumn("position", "integer")
        special: dict[type, Stored] = {types.TimestampType: "instant", types.DayTimeIntervalType: "duration"}
        return SourceColumn(
            self.plain[x.name], special.get(type(self.types[x.name]), type_of_dtype(self.schema[x.name]))
        )

    def _count(self) -> int:
        return self.frame.count()

    def fix_order(self) -> None:
        """Keep a copy of the rows on the executors, numbered from 0."""
        copy = self.frame.withColumn("position", functions.monotonically_increasing_id()).localCheckpoint(eager=False)
        partition = functions.shiftright("position", _POSITION_BITS)
        sizes = dict(fetch(copy.groupBy(partition).count()).rows())
        starts = itertools.accumulate((sizes.get(i, 0) for i in range(max(sizes))), initial=0)
        shifts = ", ".join(f"{start - (i << _POSITION_BITS)}L" for i, start in enumerate(starts))
        self._numbered = copy.withColumn(
            "position", functions.col("position") + functions.expr(f"array({shifts})")[partition.cast("int")]
        )
        self.frame, self._is_copy = copy.drop("position"), True

    def fix_floats(self, names: Sequence[str]) -> None:
        if not (self._is_copy or is_repeatable(self.frame)):
            self.frame, self._is_copy = self.frame.localCheckpoint(), True

    def _evaluated(
        self,
        columns: Mapping[str, Expr],
        keep: Sequence[str] = (),
        plan: Plan | None = None,
        sample: SampleQuery | None = None,
    ) -> DataFrame:
        """Compute the columns. With `sample`, only at the rows that may end up in it."""
        inputs = [x for x in walk(columns.values(), plan is None) if isinstance(x, Input)]
        rows = self.frame
        if ROW_NUMBER in inputs:
            rows = self._numbered or rows.withColumn("position", functions.monotonically_increasing_id())
        name, tables = f"featwright_{uuid.uuid4().hex}", dict[str, pl.DataFrame]()
        compiled = select(
            columns,
            name,
            "spark",
            sources={x: self._source(x) for x in inputs},
            plans=[plan] if plan else (),
            training=plan is None,
            keep=keep,
            lookups=functools.partial(SharedLookups, tables=tables, version=self.version),
        )
        # Dropping a view uncaches any table that equals it, so this one must differ from the user's.
        views = {name: (rows if sample is None else _oversampled(rows, sample)).withColumn("unused", functions.lit(0))}
        views |= {name: upload(self.session, table) for name, table in tables.items()}
        # Spark makes and drops a view for each {name}, so the query's own braces have to be doubled.
        sql = compiled.sql.replace("{", "{{").replace("}", "}}")
        for name in views:
            sql = sql.replace(f"`{name}`", f"{{{name}}}")
        result = self.session.sql(sql, None, **views)
        if not is_connect(rows):
            return result
        # Spark Connect frees a checkpoint once no plan on the client refers to it, and that of a SQL query doesn't.
        # This join does, and the optimiser removes it.
        return result.join(rows.limit(0).select(), how="left_anti")

    def sample(self, rows: int, seed: int = 0) -> pl.DataFrame:
        return self._sample(self.schema, SampleQuery([], rows, seed, self.rows))

    def survey(self, names: Sequence[str]) -> Iterator[Mapping[str, pl.Series]]:
        yield self._sample(names, SampleQuery([], _SURVEY_ROWS, 0, self.rows)).to_dict()

    def _sample(self, names: Collection[str], sample: SampleQuery) -> pl.DataFrame:
        found = fetch(_oversampled(self.frame, sample).selectExpr(*self._for_python(names)))
        return _with_schema(_downsampled(found, sample), {name: self.schema[name] for name in names})

    def _for_python(self, names: Iterable[str]) -> list[str]:
        return [f"{self._portable(name)} AS p{i}" for i, name in enumerate(names)]

    def _portable(self, name: str) -> str:
        """The column in a type that Arrow carries and Polars reads. `_with_schema` finishes the conversion."""
        if isinstance(self.types[name], types.TimestampType):
            return f"unix_micros({self.plain[name]})"
        if self.schema[name] == pl.Object:  # no step reads it, so any list will do
            return f"IF({self.plain[name]} IS NULL, NULL, array(CAST({self.plain[name]} AS STRING)))"
        return self.plain[name]

    def answer(self, queries: Sequence[Query]) -> list[Any]:
        """Queries run side by side, so that the executors have work while the driver plans."""
        by_shape: defaultdict[Hashable, list[Any]] = defaultdict(list)
        for query in queries:
            by_shape[query if isinstance(query, SampleQuery) else shape_of(query)].append(query)

        def run(alike: list[Any]) -> list[Any]:
            if isinstance(alike[0], SampleQuery):
                return [self._answer_sample(alike[0])]
            return aggregate(*self._columns_of(alike), alike)

        with ThreadPoolExecutor(_QUERIES_AT_ONCE) as pool:
            # The threads take on the caller's job group and tags, by which its jobs are watched and cancelled.
            inherit = inheritable_thread_target if self.version < (4, 0) else inheritable_thread_target(self.session)
            started = [pool.submit(inherit(run), alike) for alike in by_shape.values()]
            found = [answer for future in started for answer in future.result()]
        answers = dict(zip(itertools.chain(*by_shape.values()), found, strict=True))
        return [answers[query] for query in queries]

    def _columns_of(
        self, queries: Sequence[Query], sample: SampleQuery | None = None
    ) -> tuple[DataFrame, dict[Expr, str]]:
        nodes = {x: None for query in queries for x in (*query.columns, query.where) if x is not None}
        names = {x: f"e{i}" for i, x in enumerate(nodes)}
        # The coalesce makes a date be read. By itself it would pass through unchanged, with its zone.
        columns = {name: call("coalesce", x, None) if x.type == "date" else x for x, name in names.items()}
        return self._evaluated(columns, sample=sample), names

    def _answer_sample(self, sample: SampleQuery) -> list[pl.Series]:
        rows, names = self._columns_of([sample], sample)
        found = _downsampled(fetch(rows if sample.where is None else rows.where(names[sample.where])), sample)
        return [found[names[x]] for x in sample.columns]

    def select(
        self,
        outputs: Mapping[str, Expr],
        keep: Sequence[str] = (),
        plan: Plan | None = None,
        where: Expr | None = None,
    ) -> DataFrame:
        columns = {f"e{i}": x for i, x in enumerate(outputs.values())} | ({} if where is None else {"kept": where})
        if not (columns or keep):
            return self.frame.select()
        rows = self._evaluated(columns, [self.plain[name] for name in keep], plan)
        if sum(isinstance(x, Call) for x in walk(outputs.values(), plan is None)) > _OPERATIONS_PER_METHOD:
            name = next(name for name, x in columns.items() if x.type != "other")
            rows = rows.withColumn(name, functions.expr(WITHOUT_WHOLE_STAGE_CODEGEN.format(name)))
        return (rows if where is None else rows.where("kept").drop("kept")).toDF(*keep, *outputs)

    def map_batches(
        self, job: BatchJob, needs: Sequence[str], makes: Mapping[str, pl.DataType], keep: Sequence[str] = ()
    ) -> DataFrame:
        if intervals := [name for name in keep if isinstance(self.types[name], types.YearMonthIntervalType)]:
            raise ColumnError(
                f"{listed(intervals)} can't be kept, as Python can't read a year-month interval. Cast it."
            )
        made = from_arrow_schema(to_arrow(pl.DataFrame(schema=makes)).schema)
        fields = [*(self.types[name] for name in keep), *(field.dataType for field in made)]
        names = [f"e{i}" for i in range(len(fields))]
        needed = {name: self.schema[name] for name in needs}

        def apply(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            with job() as function:
                for batch in batches:
                    given = _with_schema(pl.DataFrame(batch.select(range(len(keep), batch.num_columns))), needed)
                    results = to_arrow(function(given).cast(pl.Schema(makes)))
                    yield from pa.table([*batch.columns[: len(keep)], *results.columns], names).to_batches()

        rows = self.frame.selectExpr(*(self.plain[name] for name in keep), *self._for_python(needs))
        schema = types.StructType([types.StructField(name, type_) for name, type_ in zip(names, fields, strict=True)])
        return rows.mapInArrow(apply, schema).toDF(*keep, *makes)


def _oversampled(rows: DataFrame, sample: SampleQuery) -> DataFrame:
    """Spark's sample has a random size, so ask for six standard deviations more rows than are wanted."""
    fraction = (sample.rows + 6 * math.sqrt(sample.rows) + 20) / max(sample.among, 1)
    return rows if fraction >= 1 else rows.sample(fraction=fraction, seed=sample.seed)


def _downsampled(rows: pl.DataFrame, sample: SampleQuery) -> pl.DataFrame:
    return rows[sample_rows(len(rows), sample.rows, sample.seed)]


def _with_schema(rows: pl.DataFrame, schema: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """Spark's columns under the user's names, and its timestamps in the session's zone."""
    columns = zip(schema.items(), rows, strict=True)
    return pl.DataFrame({name: _in_zone(column, dtype) for (name, dtype), column in columns}, height=len(rows))


def _in_zone(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    if not (isinstance(dtype, pl.Datetime) and dtype.time_zone):
        return column
    if fixed_offset(dtype.time_zone) is not None:
        allow_fixed_offsets()
    return column.cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(dtype.time_zone)
