"""Tables that are never held in memory, and what the engines for them have in common."""

from __future__ import annotations

import functools
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import polars as pl

from featwright.expr import Expr
from featwright.plan import Plan
from featwright.plan.queries import Query

# Each reading of a result enters this anew, and runs the function that it gives on batch after batch.
BatchJob = Callable[[], AbstractContextManager[Callable[[pl.DataFrame], pl.DataFrame]]]


class LargeTable(ABC):
    """An Input is the column of its name. Results are lazy frames of the kind that came in, and the columns in
    `keep` come first in them, untouched.
    """

    schema: Mapping[str, pl.DataType]

    @functools.cached_property
    def rows(self) -> int:
        return self._count()

    @abstractmethod
    def _count(self) -> int: ...

    @abstractmethod
    def sample(self, rows: int, seed: int = 0) -> pl.DataFrame:
        """So many rows at most, drawn at random, in the table's order."""

    @abstractmethod
    def answer(self, questions: Sequence[Query]) -> list[Any]:
        """About the training rows, in a number of passes that doesn't depend on how many questions there are."""

    @abstractmethod
    def fix_order(self) -> None:
        """From now on a row has the same ROW_NUMBER in every pass, which a join or a shuffle doesn't promise."""

    @abstractmethod
    def fix_floats(self) -> None:
        """From now on a float is the same to the last bit in every pass, which a sum doesn't promise."""

    @abstractmethod
    def select(
        self,
        outputs: Mapping[str, Expr],
        keep: Sequence[str] = (),
        plan: Plan | None = None,
        where: Expr | None = None,
    ) -> Any:
        """With a plan, the rows are new ones, whose text is respelt as it says. Without, they are the training rows."""

    @abstractmethod
    def map_batches(
        self, job: BatchJob, needs: Sequence[str], makes: Mapping[str, pl.DataType], keep: Sequence[str] = ()
    ) -> Any:
        """What a job makes of the columns that it needs, row for row."""

    @abstractmethod
    def survey(self, names: Sequence[str]) -> Iterator[Mapping[str, pl.Series]]:
        """Batches of these columns: all rows where they pass through this process anyway, and otherwise a sample."""


def is_spark(table: Any) -> bool:
    """Without importing Spark: a table can't be of a library that was never loaded."""
    loaded = sys.modules.get("pyspark.sql")
    return loaded is not None and isinstance(table, loaded.DataFrame)


def as_large(table: Any) -> LargeTable | None:
    """For a Polars LazyFrame or a Spark DataFrame; any other table gives None."""
    if isinstance(table, pl.LazyFrame):
        from featwright.engines.streaming import Stream

        return Stream(table)
    if is_spark(table):
        from featwright.engines.spark import SparkTable

        return SparkTable(table)
    return None
