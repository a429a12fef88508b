"""A Spark DataFrame, as something to fit on and to transform."""

from __future__ import annotations

import contextlib
import functools
import io
import itertools
import math
import re
import uuid
import zoneinfo
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import polars as pl
import pyarrow as pa
from pyspark import inheritable_thread_target
from pyspark.sql import DataFrame, functions, types
from pyspark.sql.pandas.types import from_arrow_schema

from featwright.engines.large import BatchJob, LargeTable
from featwright.engines.spark.aggregates import aggregate, fetch, shape_of
from featwright.engines.spark.lookups import SharedLookups
from featwright.engines.sql import Source, select
from featwright.errors import ColumnError, listed
from featwright.expr import Expr, Input, call, walk
from featwright.expr.nodes import ROW_NUMBER
from featwright.expr.sql.reading import Stored
from featwright.expr.types import type_of_dtype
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
_METHOD_LIMIT = "spark.sql.codegen.hugeMethodLimit"
_QUERIES_AT_ONCE = 4
_SURVEY_ROWS = 100_000
_POSITION_BITS = 33  # of monotonically_increasing_id, below the partition's number


class SparkTable(LargeTable):
    def __init__(self, frame: DataFrame) -> None:
        names = frame.columns
        if len(set(names)) < len(names):
            raise ColumnError(f"More than one column is named {listed({n: 0 for n in names if names.count(n) > 1})}.")
        self.session = frame.sparkSession
        # The JVM only interprets a method of over 8,000 bytes, and Spark makes one of nearly any recipe unless told so.
        if self.session.conf.get(_METHOD_LIMIT, None) is None:
            self.session.conf.set(_METHOD_LIMIT, "8000")
        # Spark reads dots in a name, and by default ignores its case, so all work is done under plain names.
        self.plain = {name: f"c{i}" for i, name in enumerate(names)}
        self.frame = frame.toDF(*self.plain.values())
        self.types = {field.name: field.dataType for field in frame.schema}
        self.schema = {name: self._dtype(type_) for name, type_ in self.types.items()}
        self._numbered: DataFrame | None = None

    def _dtype(self, type_: types.DataType) -> pl.DataType:
        if isinstance(type_, types.TimestampType):
            zone = self.session.conf.get("spark.sql.session.timeZone")
            return pl.Datetime("us", zone if zone in zoneinfo.available_timezones() else None)
        return next((dtype for kind, dtype in _DTYPES.items() if isinstance(type_, kind)), pl.Object())

    def _source(self, x: Input) -> Source:
        if x is ROW_NUMBER:
            return Source("position", "integer")
        special: dict[type, Stored] = {types.TimestampType: "instant", types.DayTimeIntervalType: "duration"}
        return Source(self.plain[x.name], special.get(type(self.types[x.name]), type_of_dtype(self.schema[x.name])))

    def _count(self) -> int:
        return self.frame.count()

    def fix_order(self) -> None:
        """The executors keep a copy of the rows, numbered from 0."""
        copy = self.frame.withColumn("position", functions.monotonically_increasing_id()).localCheckpoint(eager=False)
        partition = functions.shiftright("position", _POSITION_BITS)
        sizes = dict(fetch(copy.groupBy(partition).count()).rows())
        starts = itertools.accumulate((sizes.get(i, 0) for i in range(max(sizes))), initial=0)
        shifts = ", ".join(f"{start - (i << _POSITION_BITS)}L" for i, start in enumerate(starts))
        self._numbered = copy.withColumn(
            "position", functions.col("position") + functions.expr(f"array({shifts})")[partition.cast("int")]
        )

    def fix_floats(self) -> None:
        """Only a shuffle changes the order in which a sum is taken."""
        with contextlib.redirect_stdout(io.StringIO()) as plan:
            self.frame.explain()
        if re.search(r"\bExchange\b", plan.getvalue()):
            self.frame = self.frame.localCheckpoint()

    def _evaluated(
        self,
        columns: Mapping[str, Expr],
        keep: Sequence[str] = (),
        plan: Plan | None = None,
        draw: SampleQuery | None = None,
    ) -> DataFrame:
        """With a draw, only the rows that may end up in it."""
        inputs = [x for x in walk(columns.values(), plan is None) if isinstance(x, Input)]
        rows = self.frame
        if ROW_NUMBER in inputs:
            rows = self._numbered or rows.withColumn("position", functions.monotonically_increasing_id())
        name, tables = f"featwright_{uuid.uuid4().hex}", dict[str, pl.DataFrame]()
        query = select(
            columns,
            name,
            "spark",
            sources={x: self._source(x) for x in inputs},
            plans=[plan] if plan else (),
            training=plan is None,
            keep=keep,
            lookups=functools.partial(SharedLookups, tables=tables, version=self.session.version),
        )
        # Dropping a view uncaches any table that equals it, so this one must differ from the user's.
        views = {name: (rows if draw is None else _thinned(rows, draw)).withColumn("unused", functions.lit(0))}
        views |= {name: self.session.createDataFrame(_to_arrow(table)) for name, table in tables.items()}
        # Spark makes and drops a view for each {name}, so the query's own braces have to be doubled.
        sql = query.sql.replace("{", "{{").replace("}", "}}")
        for name in views:
            sql = sql.replace(f"`{name}`", f"{{{name}}}")
        return self.session.sql(sql, None, **views)

    def sample(self, rows: int, seed: int = 0) -> pl.DataFrame:
        return self._sample(self.schema, SampleQuery([], rows, seed, self.rows))

    def survey(self, names: Sequence[str]) -> Iterator[Mapping[str, pl.Series]]:
        yield self._sample(names, SampleQuery([], _SURVEY_ROWS, 0, self.rows)).to_dict()

    def _sample(self, names: Collection[str], draw: SampleQuery) -> pl.DataFrame:
        found = fetch(_thinned(self.frame, draw).selectExpr(*self._for_python(names)))
        return _with_schema(_cut(found, draw), {name: self.schema[name] for name in names})

    def _for_python(self, names: Iterable[str]) -> list[str]:
        """Where Python has no name for the session's zone, Spark has to tell the local time."""
        naive = pl.Datetime("us", None)
        return [
            f"CAST({self.plain[name]} AS TIMESTAMP_NTZ) AS p{i}"
            if self.schema[name] == naive
            else f"{self.plain[name]} AS p{i}"
            for i, name in enumerate(names)
        ]

    def answer(self, questions: Sequence[Query]) -> list[Any]:
        """Queries run side by side, so that the executors have work while the driver plans."""
        queries: defaultdict[Hashable, list[Any]] = defaultdict(list)
        for question in questions:
            queries[question if isinstance(question, SampleQuery) else shape_of(question)].append(question)

        def run(alike: list[Any]) -> list[Any]:
            return (
                [self._draw(alike[0])]
                if isinstance(alike[0], SampleQuery)
                else aggregate(*self._columns_of(alike), alike)
            )

        with ThreadPoolExecutor(_QUERIES_AT_ONCE) as pool:
            # The threads take on the caller's job group and tags, by which its jobs are watched and cancelled.
            started = [pool.submit(inheritable_thread_target(self.session)(run), alike) for alike in queries.values()]
            found = [answer for query in started for answer in query.result()]
        answers = dict(zip(itertools.chain(*queries.values()), found, strict=True))
        return [answers[question] for question in questions]

    def _columns_of(
        self, questions: Sequence[Query], draw: SampleQuery | None = None
    ) -> tuple[DataFrame, dict[Expr, str]]:
        nodes = {x: None for question in questions for x in (*question.columns, question.where) if x is not None}
        names = {x: f"e{i}" for i, x in enumerate(nodes)}
        # By itself a date would pass untouched, with its zone.
        columns = {name: call("coalesce", x, None) if x.type == "date" else x for x, name in names.items()}
        return self._evaluated(columns, draw=draw), names

    def _draw(self, draw: SampleQuery) -> list[pl.Series]:
        rows, names = self._columns_of([draw], draw)
        found = _cut(fetch(rows if draw.where is None else rows.where(names[draw.where])), draw)
        return [found[names[x]] for x in draw.columns]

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
        return (rows if where is None else rows.where("kept").drop("kept")).toDF(*keep, *outputs)

    def map_batches(
        self, job: BatchJob, needs: Sequence[str], makes: Mapping[str, pl.DataType], keep: Sequence[str] = ()
    ) -> DataFrame:
        made = from_arrow_schema(_to_arrow(pl.DataFrame(schema=makes)).schema)
        fields = [*(self.types[name] for name in keep), *(field.dataType for field in made)]
        names = [f"e{i}" for i in range(len(fields))]
        needed = {name: self.schema[name] for name in needs}

        def apply(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            with job() as function:
                for batch in batches:
                    given = _with_schema(pl.DataFrame(batch.select(range(len(keep), batch.num_columns))), needed)
                    results = _to_arrow(function(given).cast(pl.Schema(makes)))
                    yield from pa.table([*batch.columns[: len(keep)], *results.columns], names).to_batches()

        rows = self.frame.selectExpr(*(self.plain[name] for name in keep), *self._for_python(needs))
        schema = types.StructType([types.StructField(name, type_) for name, type_ in zip(names, fields, strict=True)])
        return rows.mapInArrow(apply, schema).toDF(*keep, *makes)


def _thinned(rows: DataFrame, draw: SampleQuery) -> DataFrame:
    """Spark keeps each row by chance, so it is asked for a few more than are wanted."""
    share = (draw.rows + 6 * math.sqrt(draw.rows) + 20) / max(draw.among, 1)
    return rows if share >= 1 else rows.sample(fraction=share, seed=draw.seed)


def _cut(rows: pl.DataFrame, draw: SampleQuery) -> pl.DataFrame:
    return rows[sample_rows(len(rows), draw.rows, draw.seed)]


def _to_arrow(table: pl.DataFrame) -> pa.Table:
    return table.to_arrow(compat_level=pl.CompatLevel.oldest())


def _with_schema(rows: pl.DataFrame, schema: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """Spark's columns under the user's names, and its timestamps in the session's zone."""
    zoned = {name: dtype for name, dtype in schema.items() if getattr(dtype, "time_zone", None)}
    columns = zip(schema, rows, strict=True)
    return pl.DataFrame(
        {name: column.cast(zoned.get(name, column.dtype)) for name, column in columns}, height=len(rows)
    )
