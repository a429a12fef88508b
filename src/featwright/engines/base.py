"""The interface of the engines for tables that are not held in memory."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import polars as pl

from featwright.expr import Expr
from featwright.plan import Plan
from featwright.plan.queries import Query

# Opens a context that yields a function for each batch. It is opened again each time that the result is read.
BatchJob = Callable[[], AbstractContextManager[Callable[[pl.DataFrame], pl.DataFrame]]]


class LargeTable(ABC):
    """A table that is read in passes, to fit on it or to transform it.

    An `Input` reads the column of its name. Results are lazy frames of the table's own library, and the columns in
    `keep` come first in them, unchanged.
    """

    schema: Mapping[str, pl.DataType]

    @functools.cached_property
    def rows(self) -> int:
        return self._count()

    @abstractmethod
    def _count(self) -> int: ...

    @abstractmethod
    def sample(self, rows: int, seed: int = 0) -> pl.DataFrame:
        """A random sample of at most `rows` rows, in the table's order."""

    @abstractmethod
    def answer(self, queries: Sequence[Query]) -> list[Any]:
        """Answer queries about the training rows. The number of passes doesn't depend on the number of queries."""

    @abstractmethod
    def fix_order(self) -> None:
        """Give each row the same ROW_NUMBER in every later pass. A join or a shuffle may otherwise reorder rows."""

    @abstractmethod
    def fix_floats(self, names: Sequence[str]) -> None:
        """Make these columns identical in every later pass. A parallel sum may otherwise change a float's last bits."""

    @abstractmethod
    def select(
        self,
        outputs: Mapping[str, Expr],
        keep: Sequence[str] = (),
        plan: Plan | None = None,
        where: Expr | None = None,
    ) -> Any:
        """Compute the outputs: for new rows, read as `plan` says, or without a plan for the training rows."""

    @abstractmethod
    def map_batches(
        self, job: BatchJob, needs: Sequence[str], makes: Mapping[str, pl.DataType], keep: Sequence[str] = ()
    ) -> Any:
        """Run a Python function on batches of the columns in `needs`. It returns a row of `makes` for each row."""

    @abstractmethod
    def survey(self, names: Sequence[str]) -> Iterator[Mapping[str, pl.Series]]:
        """Batches of these columns for a drift check: all rows if they are read locally, and otherwise a sample."""
