"""A LazyFrame, read in batches."""

from __future__ import annotations

import collections
import functools
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from featwright.engines.large import BatchJob, LargeTable
from featwright.engines.polars import Evaluator
from featwright.engines.polars.evaluation import respellings
from featwright.engines.streaming.collectors import Collector, Counter, Drawer, Tallier
from featwright.errors import DataError
from featwright.expr import Expr, Input, walk
from featwright.expr.inputs import notify_unreadable, read_column
from featwright.expr.nodes import ROW_NUMBER
from featwright.expr.types import type_of_dtype
from featwright.plan import Plan
from featwright.plan.queries import AggregateQuery, DistinctQuery, Query, SampleQuery
from featwright.threads import each

BATCH_VALUES = 6_000_000  # read and made
VALUES_TO_COUNT = 3_000_000  # distinct ones held at a time
_MOST_ROWS = 200_000
_BARE_SOURCE = re.compile(r"DF \[|(Parquet|Csv|Ipc) SCAN ")
_SUMS = re.compile(r"AGGREGATE|(sum|mean|std|var|skew|kurtosis|correlation|covariance|product|entropy)\w*\(")

Columns = Mapping[str, pl.Series]


class Stream(LargeTable):
    def __init__(self, frame: pl.LazyFrame) -> None:
        self.frame = frame
        self.schema = dict(frame.collect_schema())
        self._copy: tempfile.TemporaryDirectory[str] | None = None

    def _count(self) -> int:
        return int(self.frame.select(pl.len()).collect(engine="streaming").item())

    def _batches(self, names: Iterable[str], made: int = 0) -> Iterator[tuple[Columns, range]]:
        """Some columns, and their rows' numbers. `made` says how many more will be held beside them."""
        # By position, as Polars would read some names as patterns. It counts no rows without a column.
        positions = {name: i for i, name in enumerate(self.schema)}
        names = list(dict.fromkeys(names)) or list(self.schema)[:1]
        query = self.frame.select(pl.nth(positions[name]).alias(str(positions[name])) for name in names)
        size, start = max(min(BATCH_VALUES // (len(names) + made), _MOST_ROWS), 1), 0
        for batch in query.collect_batches(chunk_size=size, engine="streaming"):
            columns = {name: column.rechunk().alias("") for name, column in zip(names, batch, strict=True)}
            yield columns, range(start, start := start + len(batch))

    def sample(self, rows: int, seed: int = 0) -> pl.DataFrame:
        if self.rows <= rows:
            return self.frame.collect()
        drawer = Drawer(SampleQuery([Input(name, "other") for name in self.schema], rows, seed, self.rows))
        for columns, _ in self._batches(self.schema):
            drawer.add(list(columns.values()))
        return pl.DataFrame(dict(zip(self.schema, drawer.end_pass(), strict=True)))

    def fix_order(self) -> None:
        if not _BARE_SOURCE.match(self.frame.explain(optimized=False)):
            self._make_copy()

    def fix_floats(self) -> None:
        if self._sums:
            self._make_copy()

    @property
    def _sums(self) -> bool:
        return _SUMS.search(self.frame.explain(optimized=False)) is not None

    def _make_copy(self) -> None:
        self._copy = tempfile.TemporaryDirectory(prefix="featwright-")  # goes when the last result does
        path = Path(self._copy.name, "rows.parquet")
        self.frame.sink_parquet(path, compression="lz4", engine="streaming")
        self.frame = pl.scan_parquet(path, glob=False)

    def answer(self, questions: Sequence[Query]) -> list[Any]:
        room = VALUES_TO_COUNT // max(sum(isinstance(question, DistinctQuery) for question in questions), 1)
        collectors: dict[Query, Collector] = {
            q: Tallier(q)
            if isinstance(q, AggregateQuery)
            else Drawer(q)
            if isinstance(q, SampleQuery)
            else Counter(q, room)
            for q in questions
        }
        answers: dict[Query, Any] = {}
        while waiting := {q: collector for q, collector in collectors.items() if answers.get(q) is None}:
            self._pass(waiting)
            answers |= {question: collector.end_pass() for question, collector in waiting.items()}
        return [answers[question] for question in questions]

    def _pass(self, collectors: Mapping[Query, Collector]) -> None:
        roots = list({x: None for q in collectors for x in (*q.columns, q.where) if x is not None})
        inputs, seen = _inputs(roots, training=True), 0
        for columns, rows in self._batches((x.name for x in inputs), len(roots)):
            evaluator = Evaluator({x: columns[x.name] for x in inputs}, len(rows), training=True, first_row=rows.start)
            values = {x: evaluator.full(value) for x, value in evaluator.values(roots).items()}
            any_column, seen = next(iter(columns.values())), rows.stop
            each(functools.partial(_feed, values, any_column), list(collectors.items()), len(rows))
        if seen != vars(self).setdefault("rows", seen):
            raise DataError(f"The table changed while it was being fitted: it had {self.rows:,} rows, then {seen:,}.")

    def select(
        self,
        outputs: Mapping[str, Expr],
        keep: Sequence[str] = (),
        plan: Plan | None = None,
        where: Expr | None = None,
    ) -> pl.LazyFrame:
        training, respell = plan is None, None if plan is None else respellings(plan)

        def evaluator(inputs: Iterable[Input], columns: Columns, rows: range) -> Evaluator:
            return Evaluator({x: columns[x.name] for x in inputs}, len(rows), respell, training, rows.start)

        @functools.cache
        def schema() -> dict[str, pl.DataType]:
            inputs = _inputs(outputs.values(), training)
            made = evaluator(inputs, self._witnesses(inputs), range(2)).columns(list(outputs.values()))
            return {name: self.schema[name] for name in keep} | {n: c.dtype for n, c in zip(outputs, made, strict=True)}

        def batches(names: list[str]) -> Iterator[Columns]:
            wanted = {name: outputs[name] for name in names if name in outputs}
            roots = [*wanted.values(), *([] if where is None else [where])]
            inputs, unreadable = _inputs(roots, training), collections.Counter[str]()
            needed = [*(name for name in names if name not in outputs), *(x.name for x in inputs)]
            try:
                for columns, rows in self._batches(needed, len(roots)):
                    engine = evaluator(inputs, columns, rows)
                    made = engine.columns(roots)
                    unreadable.update({x.name: count for x, count in engine.unreadable.items()})
                    batch = {**columns, **dict(zip(wanted, made, strict=False))}
                    yield {name: batch[name] if where is None else batch[name].filter(made[-1]) for name in names}
            finally:
                notify_unreadable(unreadable)

        return _lazy(schema, batches, self._sums)

    def _witnesses(self, inputs: Sequence[Input]) -> Columns:
        """Two rows that give each output the dtype that the whole table would.

        Only one thing about it depends on the values: whether a column that was whole in training still is.
        """
        found = {x.name: pl.Series(dtype=self.schema[x.name]).clear(2) for x in inputs}
        doubted = [x.name for x in inputs if x.type == "integer" != type_of_dtype(self.schema[x.name])]
        for columns, _ in self._batches(doubted) if doubted else ():
            found |= {
                n: pl.Series([0.5] * 2) for n in doubted if read_column(columns[n], "integer")[0].dtype.is_float()
            }
        return found

    def map_batches(
        self, job: BatchJob, needs: Sequence[str], makes: Mapping[str, pl.DataType], keep: Sequence[str] = ()
    ) -> pl.LazyFrame:
        def batches(names: list[str]) -> Iterator[Columns]:
            with job() as function:
                for columns, rows in self._batches([*keep, *needs], 2 * len(needs) + len(makes)):
                    made = function(pl.DataFrame({name: columns[name] for name in needs}, height=len(rows)))
                    yield {**columns, **made.to_dict()}

        return _lazy(lambda: {name: self.schema[name] for name in keep} | dict(makes), batches, self._sums)

    def survey(self, names: Sequence[str]) -> Iterator[Columns]:
        return (columns for columns, _ in self._batches(names))


def _inputs(roots: Iterable[Expr], training: bool) -> list[Input]:
    return [x for x in walk(roots, training) if isinstance(x, Input) and x is not ROW_NUMBER]


def _feed(values: Mapping[Expr, pl.Series], any_column: pl.Series, pair: tuple[Query, Collector]) -> None:
    question, collector = pair
    columns = [values[x] for x in question.columns] or [any_column]
    collector.add(columns if question.where is None else [column.filter(values[question.where]) for column in columns])


def _lazy(
    schema: Callable[[], dict[str, pl.DataType]], batches: Callable[[list[str]], Iterator[Columns]], sums: bool
) -> pl.LazyFrame:
    """A source of Polars' own, so that a later query pays only for the columns and the first rows that it asks for."""

    def source(names: list[str] | None, predicate: pl.Expr | None, most: int | None, _: Any) -> Iterator[pl.DataFrame]:
        dtypes = schema()
        names = list(dtypes) if names is None else names
        for columns in batches(names):
            batch = pl.DataFrame({name: columns[name].cast(dtypes[name]) for name in names})
            if most is not None:
                batch, most = batch.head(most), most - len(batch)
            yield batch if predicate is None else batch.filter(predicate)
            if most is not None and most <= 0:
                return

    detail = "after an AGGREGATE" if sums else None  # for a later fit, which can't see the query behind this one
    return register_io_source(
        source, schema=lambda: pl.Schema(schema()), explain_name="featwright", explain_detail=detail
    )
