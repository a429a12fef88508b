"""What a fitted transformer offers besides `transform`: single rows, SQL, descriptions and its related tables."""

from __future__ import annotations

import copy
import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from featwright.engines.row import RowFunction, compile_row
from featwright.fitting.estimator import Estimator
from featwright.fitting.table import Learner
from featwright.history.related import Related, all_related
from featwright.history.row import RowAttacher
from featwright.history.tables import RelatedTables, check_table_names
from featwright.parsing import Format
from featwright.plan import Plan
from featwright.plan.describe import describe, describe_dropped, describe_findings
from featwright.plan.storage import plan_from_data, plan_to_data
from featwright.tables.display import Readable
from featwright.tables.options import Trained
from featwright.tables.reading import input_types

if TYPE_CHECKING:
    from featwright.engines.sql import Script, StoredTypes

_CACHES = ("_related_tables", "_row_attacher", "_compiled_row", "_row_function")


class PlanHolder(Estimator):
    """An estimator whose fitted state is a plan."""

    def transform_row(self, row: Mapping[str, Any], *, related: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Compute the features for one row, much faster than `transform` would.

        Parameters
        ----------
        row : dict
            A value for each column that the features need. None is a missing value, and an absent key is an error.
        related : dict, optional
            Related tables by name, such as this row's own events as a list of dicts. They are read at each call, so
            give a large one to `with_related` instead.

        Examples
        --------
        >>> fw.Scale("x").fit({"x": [1, 3]}).transform_row({"x": 3})
        {'x': 1.0}
        """
        if related is None:
            return self._row_function(row)
        check_table_names(related, self._related_tables.tables)
        return self._compiled_row(self._row_attacher.using(related)(row))

    def to_sql(
        self,
        table: str | Sequence[str],
        dialect: str = "duckdb",
        *,
        keep: str | Sequence[str] = (),
        types: StoredTypes | None = None,
        columns: Mapping[str, str] | None = None,
        ordered: bool = True,
        tables_over: int | None = None,
        table_prefix: str = "featwright",
        related: Mapping[str, str | Sequence[str]] | None = None,
    ) -> Script:
        """Write one SELECT over the raw table that gives what `transform` does.

        Parameters
        ----------
        table : str or list of str
            The table or view, such as "sales" or "shop.sales", or a list of its name's parts.
        dialect : {"duckdb", "postgres", "spark"}
            The database that will run the query.
        keep : str or list of str, optional
            Columns to put unchanged before the features.
        types : "training" or dict, optional
            "training" if the columns have the types of training, or their types by name. By default the query
            detects them, which makes it longer.
        columns : dict, optional
            The table's name for a column, by its name in training.
        ordered : bool
            Keep the order of the table's rows.
        tables_over : int, optional
            Lookups with more rows than this go into tables of their own.
        table_prefix : str
            How the names of those tables start.
        related : dict, optional
            The database's name for a related table, by the recipe's name for it. By default they are the same.

        Examples
        --------
        >>> "SELECT" in fw.Scale("x").fit({"x": [1, 3]}).to_sql("sales", "postgres")
        True
        """
        from featwright.engines.sql import export
        from featwright.history.sql import sql_attacher

        plan, names = self.plan_, {} if related is None else related
        check_table_names(names, self._related_tables.tables)
        return export(
            dict(zip(plan.names, plan.outputs, strict=True)), [plan], table, dialect, keep=keep, types=types,
            columns=columns, ordered=ordered, tables_over=tables_over, table_prefix=table_prefix,
            attach=sql_attacher(names, types_as_in_training=types == "training"),
        )  # fmt: skip

    def with_related(self, related: Mapping[str, Any]) -> Self:
        """Return a copy that uses these related tables in all later calls, and indexes them only once.

        Parameters
        ----------
        related : dict
            Tables or paths, by the names that the recipe has for them.

        Examples
        --------
        >>> sizes = fw.Related("sizes", {"item": ["a"], "size": [1]}, on="item")
        >>> fw.Join(sizes).fit({"item": ["a"]}).save("join.json")
        >>> fw.load("join.json").with_related({"sizes": {"item": ["b"], "size": [2]}}).transform_row({"item": "b"})
        {'item': 'b', 'sizes_size': 2}
        """
        check_table_names(related, _tables_in(self))
        result: Self = _with_tables(self, related)
        return result

    @property
    def formats_(self) -> dict[str, Format]:
        """The format of each input column in training: decimal mark, date order and so on."""
        return {x.name: x.format for x in self.plan_.inputs}

    def file_types(self) -> dict[str, Trained]:
        """Return the `types` argument that makes `fw.read` parse a new file as the training file was parsed.

        Examples
        --------
        >>> recipe = fw.CountEncode("zip").fit({"zip": ["01234", "98765"]})
        >>> fw.write({"zip": [98765]}, "new.csv")
        1
        >>> fw.read("new.csv", types=recipe.file_types()).rows()
        [('98765',)]
        """
        return input_types(self.plan_)

    def describe(self) -> pl.DataFrame:
        """Return a table with each feature's name, formula, description, source columns and fitted values.

        Examples
        --------
        >>> fw.Scale("x").fit({"x": [1, 3]}).describe()["formula"][0]
        '(x - 2) / 1'
        """
        return Readable(describe(self.plan_))

    def dropped(self) -> pl.DataFrame:
        """Return a table of the columns that steps dropped, with the step and the reason.

        Examples
        --------
        >>> fw.Drop("id").fit({"id": [1], "x": [2]}).dropped()["column"].to_list()
        ['id']
        """
        return Readable(describe_dropped(self.plan_))

    def findings(self) -> pl.DataFrame:
        """Return a table of the candidates that discovery tested, with each one's gain or why it was rejected.

        Examples
        --------
        >>> fw.Scale("x").fit({"x": [1, 3]}).findings().height  # only AutoFeatures tests any
        0
        """
        return Readable(describe_findings(self.plan_))

    def _adopt(self, plan: Plan, steps: Sequence[Learner]) -> None:
        self._plan = plan
        for name in _CACHES:
            vars(self).pop(name, None)

    @functools.cached_property
    def _related_tables(self) -> RelatedTables:
        return RelatedTables(_tables_in(self), self.plan_.attached)

    @functools.cached_property
    def _row_attacher(self) -> RowAttacher:
        return RowAttacher(self.plan_.attached, self._related_tables)

    @functools.cached_property
    def _compiled_row(self) -> RowFunction:
        return compile_row(self.plan_)

    @functools.cached_property
    def _row_function(self) -> RowFunction:
        if not self.plan_.attached:
            return self._compiled_row
        attach, compiled = self._row_attacher.using({}), self._compiled_row
        return lambda row: compiled(attach(row))

    def __copy__(self) -> Self:
        """The plan never changes, so a copy shares it."""
        result = object.__new__(type(self))
        vars(result).update(self._state())
        return result

    def _state(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in _CACHES}

    # scikit-learn's parallel searches send transformers between processes.

    def __getstate__(self) -> dict[str, Any]:
        state = self._state()
        return state | ({"_plan": plan_to_data(self._plan)} if "_plan" in state else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state | ({"_plan": plan_from_data(state["_plan"])} if "_plan" in state else {}))


def _tables_in(value: Any) -> dict[str, Any]:
    """The related tables that a transformer and its steps were given, by name."""
    if isinstance(value, Related):
        return {item.name: item.table for item in all_related([value])}
    parts = value.get_params(deep=False).values() if isinstance(value, PlanHolder) else value
    is_container = isinstance(value, PlanHolder | list | tuple)
    return {name: table for part in parts for name, table in _tables_in(part).items()} if is_container else {}


def _with_tables(value: Any, tables: Mapping[str, Any]) -> Any:
    if not _tables_in(value):
        return value
    if isinstance(value, Related):
        return value.with_tables(tables)
    if not isinstance(value, PlanHolder):
        return [_with_tables(item, tables) for item in value]
    changed = {name: _with_tables(part, tables) for name, part in value.get_params(deep=False).items()}
    return copy.copy(value).set_params(**changed)
