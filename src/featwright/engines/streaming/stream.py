"""Fitting on a LazyFrame and transforming it, one batch of rows at a time."""

from __future__ import annotations

import collections
import functools
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from featwright.engines.base import BatchJob, LargeTable
from featwright.engines.polars import Evaluator
from featwright.engines.polars.evaluation import spelling_maps
from featwright.engines.streaming.collectors import Collector, SampleCollector, collector_for
from featwright.errors import DataError, listed
from featwright.expr import Expr, Input, walk
from featwright.expr.inputs import notify_unreadable, read_column
from featwright.expr.nodes import ROW_NUMBER
from featwright.expr.types import type_of_dtype
from featwright.plan import Plan
from featwright.plan.queries import DistinctQuery, Query, SampleQuery
from featwright.threads import each

BATCH_VALUES = 6_000_000  # in one batch, inputs and results together
VALUES_TO_COUNT = 3_000_000  # the most distinct values that are held at a time
_MOST_ROWS = 200_000
_MOST_VALUES_IN_MEMORY = 3_000_000  # a larger table is copied to a file

Batch = Mapping[str, pl.Series]


class Stream(LargeTable):
    def __init__(self, frame: pl.LazyFrame) -> None:
        self.frame = frame
        self.schema = dict(frame.collect_schema())
        self._is_copy = False
        self._checksums: dict[str, int] = {}  # of the float columns that every pass must find unchanged

    def _count(self) -> int:
        return int(self.frame.select(pl.len()).collect(engine="streaming").item())

    def _batches(self, names: Iterable[str], made: int = 0) -> Iterator[tuple[Batch, range]]:
        """Yield the named columns and their row numbers. `made` is how many more columns each batch will get."""
        # By position, as Polars would read some names as patterns. It counts no rows without a column.
        positions = {name: i for i, name in enumerate(self.schema)}
        names = list(dict.fromkeys(names)) or list(self.schema)[:1]
        selected = self.frame.select(pl.nth(positions[name]).alias(str(positions[name])) for name in names)
        size, start = max(min(BATCH_VALUES // (len(names) + made), _MOST_ROWS), 1), 0
        checksums = {name: 0 for name in names if name in self._checksums}
        for batch in selected.collect_batches(chunk_size=size, engine="streaming"):
            columns = {name: column.rechunk().alias("") for name, column in zip(names, batch, strict=True)}
            checksums = _with_batch(checksums, columns)
            yield columns, range(start, start := start + len(batch))
        if changed := [name for name, checksum in checksums.items() if checksum != self._checksums[name]]:
            raise DataError(
                f"The values of {listed(changed)} differ between two reads of the table, so rows would change folds. "
                "Write the table to Parquet first."
            )

    def sample(self, rows: int, seed: int = 0) -> pl.DataFrame:
        if self.rows <= rows:
            return self.frame.collect()
        collector = SampleCollector(SampleQuery([Input(name, "other") for name in self.schema], rows, seed, self.rows))
        for columns, _ in self._batches(self.schema):
            collector.add(list(columns.values()))
        return pl.DataFrame(dict(zip(self.schema, collector.end_pass(), strict=True)))

    def fix_order(self) -> None:
        self._make_copy()

    def fix_floats(self, names: Sequence[str]) -> None:
        """Copy a table that is small, or whose floats differ between two reads. Verify any other in every pass."""
        if self._is_copy or self._checksums.keys() >= set(names):
            return
        if self._is_small or (first := self._checksums_of(names)) != self._checksums_of(names):
            self._make_copy()
        else:
            self._checksums |= first

    def _checksums_of(self, names: Sequence[str]) -> dict[str, int]:
        checksums = dict.fromkeys(names, 0)
        for columns, _ in self._batches(names):
            checksums = _with_batch(checksums, columns)
        return checksums

    @property
    def _is_small(self) -> bool:
        return self.rows * len(self.schema) <= _MOST_VALUES_IN_MEMORY

    def _make_copy(self) -> None:
        if self._is_copy:
            return
        if self._is_small:
            self.frame = self.frame.collect(engine="streaming").lazy()
        else:
            self._folder = tempfile.TemporaryDirectory(prefix="featwright-")  # deleted with the last result
            path = Path(self._folder.name, "rows.parquet")
            self.frame.sink_parquet(path, compression="lz4", engine="streaming")
            self.frame = pl.scan_parquet(path, glob=False)
        self._is_copy, self._checksums = True, {}

    def answer(self, queries: Sequence[Query]) -> list[Any]:
        capacity = VALUES_TO_COUNT // max(sum(isinstance(query, DistinctQuery) for query in queries), 1)
        collectors: dict[Query, Collector] = {query: collector_for(query, capacity) for query in queries}
        answers: dict[Query, Any] = {}
        while waiting := {q: collector for q, collector in collectors.items() if answers.get(q) is None}:
            self._run_pass(waiting)
            answers |= {query: collector.end_pass() for query, collector in waiting.items()}
        return [answers[query] for query in queries]

    def _run_pass(self, collectors: Mapping[Query, Collector]) -> None:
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
        training, respell = plan is None, None if plan is None else spelling_maps(plan)

        def evaluator(inputs: Iterable[Input], columns: Batch, rows: range) -> Evaluator:
            return Evaluator({x: columns[x.name] for x in inputs}, len(rows), respell, training, rows.start)

        @functools.cache
        def schema() -> dict[str, pl.DataType]:
            inputs = _inputs(outputs.values(), training)
            made = evaluator(inputs, self._dummy_rows(inputs), range(2)).columns(list(outputs.values()))
            return {name: self.schema[name] for name in keep} | {n: c.dtype for n, c in zip(outputs, made, strict=True)}

        def batches(names: list[str]) -> Iterator[Batch]:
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

        return _lazy(schema, batches)

    def _dummy_rows(self, inputs: Sequence[Input]) -> Batch:
        """Two dummy rows that give each output the dtype that the whole table would.

        The dtype depends on the values in one case only: an integer column of training may now hold fractions.
        """
        found = {x.name: pl.Series(dtype=self.schema[x.name]).clear(2) for x in inputs}
        retyped = [x for x in inputs if x.type == "integer" != type_of_dtype(self.schema[x.name])]
        for columns, _ in self._batches(x.name for x in retyped) if retyped else ():
            for x in retyped:
                if read_column(columns[x.name], x.type, x.format)[0].dtype.is_float():
                    found[x.name] = pl.Series([0.5] * 2)
        return found

    def map_batches(
        self, job: BatchJob, needs: Sequence[str], makes: Mapping[str, pl.DataType], keep: Sequence[str] = ()
    ) -> pl.LazyFrame:
        def batches(names: list[str]) -> Iterator[Batch]:
            with job() as function:
                for columns, rows in self._batches([*keep, *needs], 2 * len(needs) + len(makes)):
                    made = function(pl.DataFrame({name: columns[name] for name in needs}, height=len(rows)))
                    yield {**columns, **made.to_dict()}

        return _lazy(lambda: {name: self.schema[name] for name in keep} | dict(makes), batches)

    def survey(self, names: Sequence[str]) -> Iterator[Batch]:
        return (columns for columns, _ in self._batches(names))


def _with_batch(checksums: Mapping[str, int], columns: Batch) -> dict[str, int]:
    """Add a batch to each column's sum of hashes, which doesn't depend on the order of rows."""
    return {name: (total + int(columns[name].hash().to_numpy().sum())) % 2**64 for name, total in checksums.items()}


def _inputs(roots: Iterable[Expr], training: bool) -> list[Input]:
    return [x for x in walk(roots, training) if isinstance(x, Input) and x is not ROW_NUMBER]


def _feed(values: Mapping[Expr, pl.Series], any_column: pl.Series, pair: tuple[Query, Collector]) -> None:
    query, collector = pair
    columns = [values[x] for x in query.columns] or [any_column]
    collector.add(columns if query.where is None else [column.filter(values[query.where]) for column in columns])


def _lazy(
    schema: Callable[[], dict[str, pl.DataType]], batches: Callable[[list[str]], Iterator[Batch]]
) -> pl.LazyFrame:
    """Wrap batches as a Polars source, so that a later query computes only the columns and rows that it needs."""

    def source(names: list[str] | None, predicate: pl.Expr | None, limit: int | None, _: Any) -> Iterator[pl.DataFrame]:
        dtypes = schema()
        names = list(dtypes) if names is None else names
        for columns in batches(names):
            batch = pl.DataFrame({name: columns[name].cast(dtypes[name]) for name in names})
            if limit is not None:
                batch, limit = batch.head(limit), limit - len(batch)
            yield batch if predicate is None else batch.filter(predicate)
            if limit is not None and limit <= 0:
                return

    return register_io_source(source, schema=lambda: pl.Schema(schema()), explain_name="featwright")
