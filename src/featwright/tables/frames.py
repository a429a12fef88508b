"""Any library's table as Polars columns, and results as the kind of table that came in."""

from __future__ import annotations

import datetime as dt
import functools
import importlib
import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from featwright.errors import ColumnError, DataError, ParameterError, counted, listed, no_such_columns
from featwright.expr.conversions import to_text
from featwright.expr.series import (
    STACKED_CELLS,
    STACKED_ROWS,
    appended,
    as_array,
    frame_of,
    null_like,
    stacked,
    unstacked,
    with_null_code,
)
from featwright.expr.types import DTYPES, NUMERIC, type_of_dtype, typed
from featwright.parsing.zones import allow_fixed_offsets, fixed_offset, zone_of_offset
from featwright.tables.marked import formats_of as formats_of
from featwright.tables.marked import with_formats as with_formats
from featwright.threads import each

Library = Literal["polars", "pandas", "arrow", "numpy"]

_COLUMNS_WORTH_STACKING = 24  # this many of one dtype are converted sooner as one array than one by one
_ROWS_TO_KNOW_TARGET = 20  # in fewer, a feature may equal it by chance


@dataclass
class Frame:
    """Columns are kept apart, and nameless: Polars would read some names, such as `^x$`, as patterns."""

    columns: dict[str, pl.Series]
    rows: int
    library: Library = "polars"
    original: Any = None
    coded: frozenset[str] = frozenset()  # plain text that is held as an Enum, for speed
    given: Mapping[str, Any] = field(default_factory=dict)  # pandas' own columns, but for those that were stacked

    def __post_init__(self) -> None:
        self.columns = {name: column.alias("") if column.name else column for name, column in self.columns.items()}

    @property
    def dtypes(self) -> dict[str, pl.DataType]:
        """As the user has them."""
        return {name: pl.String() if name in self.coded else column.dtype for name, column in self.columns.items()}

    def to_polars(self) -> pl.DataFrame:
        plain = {name: self.columns[name].cast(pl.String) for name in self.coded & self.columns.keys()}
        frame: pl.DataFrame = self.assemble("polars", self.columns | plain)
        return frame

    def own_column(self, name: str) -> Any:
        """As the table's library holds it."""
        if self.library == "numpy":
            return self.original[:, list(self.columns).index(name)]
        if self.library == "arrow":
            return self.original[name]
        if self.library == "pandas":
            return self.original.iloc[:, column_names(self.original).index(name)]
        return self.columns[name].alias(name)

    def column_for(self, library: Library, name: str, column: pl.Series) -> Any:
        """A result for these rows, as `assemble` needs it."""
        if library != "pandas":
            return column
        if name in self.given and column is self.columns.get(name):
            return self.given[name]  # untouched: it keeps its dtype
        if type_of_dtype(column.dtype) in NUMERIC:
            return column if self.rows <= STACKED_ROWS else column.to_numpy(writable=True)
        return column.alias("").to_pandas().set_axis(self._index)

    def assemble(self, library: Library, columns: Mapping[str, Any]) -> Any:
        """A table of that library, from the results of `column_for`."""
        if library == "pandas":
            return self._pandas_frame(columns)
        if library == "numpy" and [len(names) for names in self._stackable(columns)] == [len(columns)]:
            return _to_matrix(list(columns.values()), self.rows)
        frame = frame_of(columns) if columns else pl.DataFrame(height=self.rows)
        if library == "numpy":
            return frame.to_numpy(writable=True) if columns else np.empty((self.rows, 0))
        return frame.to_arrow(compat_level=pl.CompatLevel.oldest()) if library == "arrow" else frame

    def _pandas_frame(self, columns: Mapping[str, Any]) -> Any:
        import pandas as pd

        rest, parts = dict(columns), []
        for names in self._stackable(columns):
            matrix = _to_matrix(list(map(rest.pop, names)), self.rows)
            parts.append(pd.DataFrame(matrix, self._index, names, copy=False))
        if rest or not parts:
            rest = {name: x.to_numpy(writable=True) if type(x) is pl.Series else x for name, x in rest.items()}
            # Before copy-on-write, an untouched column would share its memory with the input.
            parts.append(pd.DataFrame(rest, index=self._index, copy=pd.__version__.startswith("2.")))
        return parts[0] if len(parts) == 1 else pd.concat(parts, axis=1)[list(columns)]

    def _stackable(self, columns: Mapping[str, Any]) -> list[list[str]]:
        """Groups of Polars columns that become arrays of one dtype. Integers with nulls become floats."""
        if not _is_worth_stacking(self.rows, len(columns)):
            return []
        groups = defaultdict(list)
        for name, column in columns.items():
            if type(column) is pl.Series:
                kind = type(column.dtype)
                groups[kind, kind is not pl.Float64 and column.has_nulls()].append(name)
        numeric = [names for (kind, _), names in groups.items() if kind.is_float() or kind.is_integer()]
        return [names for names in numeric if _is_worth_stacking(self.rows, len(names))]

    @functools.cached_property
    def _index(self) -> Any:
        import pandas as pd

        return self.original.index if self.library == "pandas" else pd.RangeIndex(self.rows)


def _is_worth_stacking(rows: int, columns: int) -> bool:
    return 0 < rows <= STACKED_ROWS and columns >= _COLUMNS_WORTH_STACKING


def _to_matrix(columns: list[pl.Series], rows: int) -> np.ndarray:
    size, transposed = STACKED_CELLS // rows, np.empty((len(columns), rows), columns[0].to_numpy().dtype)
    for start in range(0, len(columns), size):
        transposed[start : start + size] = as_array(stacked(columns[start : start + size])).reshape(-1, rows)
    return transposed.T


def _from_matrix(array: np.ndarray) -> list[pl.Series]:
    rows, width = array.shape
    if array.dtype.kind in "iuf" and _is_worth_stacking(rows, width):
        return unstacked(_from_numpy(array.ravel("F")), [rows] * width)
    return list(map(_from_numpy, array.T))


def _is(value: Any, module: str, *classes: str) -> bool:
    """Without importing the library: a value can't be of one that was never loaded."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(value, tuple(getattr(loaded, name) for name in classes))


def is_pandas(value: Any) -> bool:
    return _is(value, "pandas", "DataFrame", "Series")


def index_names(table: Any) -> list[str]:
    """Of a pandas index, where no column has them."""
    names = table.index.names if _is(table, "pandas", "DataFrame") else ()
    return [name for name in names if isinstance(name, str) and name not in table.columns]


def with_index(table: Any, wanted: Collection[str]) -> Any:
    """With the wanted levels of a pandas index as columns too."""
    names = [name for name in index_names(table) if name in wanted]
    return table.reset_index(names).set_axis(table.index) if names else table


def to_frame(table: Any, only: Collection[str] | None = None, names: Sequence[str] = ()) -> Frame:
    """`only` limits the columns that are converted. `names` are for an array, which must have as many columns."""
    if isinstance(table, pl.LazyFrame):
        return to_frame(table.collect())
    if isinstance(table, pl.DataFrame):
        columns = dict(zip(table.columns, table.get_columns(), strict=True))
        if pl.Object in map(type, table.dtypes):
            columns = {name: to_column(column, name) for name, column in columns.items()}
        return Frame(columns, table.height)
    if _is(table, "pandas", "DataFrame"):
        return _from_pandas_frame(table, only)
    if _is(table, "pyarrow", "Table", "RecordBatch"):
        labels = _unique(table.column_names)
        return Frame(dict(zip(labels, map(_from_arrow, table.columns), strict=True)), len(table), "arrow", table)
    if isinstance(table, list) and table and all(isinstance(row, Mapping) for row in table):
        table = {name: [row.get(name) for row in table] for name in {key: None for row in table for key in row}}
    if isinstance(table, Mapping):
        columns = {str(name): to_column(values, f"Column {name!r}") for name, values in table.items()}
        if len(lengths := {len(column) for column in columns.values()}) > 1:
            raise DataError(f"The columns differ in length: {listed(sorted(lengths))}.")
        return Frame(columns, min(lengths, default=0))
    array = np.array(table, dtype=object) if isinstance(table, list) else table
    if isinstance(array, np.ndarray) and array.ndim == 2:
        if names and len(names) != array.shape[1]:
            raise ColumnError(f"The array has {counted(array.shape[1], 'column')}, but training had {len(names):,}.")
        names = names or [f"x{i}" for i in range(array.shape[1])]
        return Frame(dict(zip(names, _from_matrix(array), strict=True)), len(array), "numpy", array)
    hint = " To open a file, use featwright.read(path)." if isinstance(table, str) else ""
    raise ParameterError(
        f"Expected a table (Polars, pandas, Arrow or a 2-D array), not a {type(table).__name__}.{hint}"
    )


def column_names(table: Any) -> list[str]:
    if _is(table, "pandas", "DataFrame"):
        return list(map(str, table.columns.tolist()))
    return list(to_frame(table).columns)


def to_column(values: Any, what: str) -> pl.Series:
    if isinstance(values, pl.Series):
        return _from_values(values.to_list()) if values.dtype == pl.Object else values
    if _is(values, "pandas", "Series"):
        return _from_pandas(values)
    if _is(values, "pyarrow", "Array", "ChunkedArray"):
        return _from_arrow(values)
    if isinstance(values, list | tuple | range):
        return _from_values(values)
    if isinstance(values, np.ndarray) and values.ndim == 1:
        return _from_numpy(values)
    if getattr(values, "shape", ())[1:] == (1,):
        return next(iter(to_frame(values).columns.values()))
    if _is(values, "pandas", "Index", "Categorical"):
        return _from_values(list(values))
    raise ParameterError(f"{what} must be one column of values, not a {type(values).__name__}.")


def split_target(frame: Frame, y: Any) -> tuple[Frame, pl.Series | None]:
    """The frame without the target, and the target. `y` is a column's name, or values for each row."""
    if y is None:
        return frame, None
    columns = dict(frame.columns)
    if isinstance(y, str):
        if y not in columns:
            raise no_such_columns([y], columns)
        name, target = y, columns.pop(y)
    else:
        name = str(getattr(y, "name", None) or "")
        shape: tuple[int, ...] = getattr(y, "shape", ())
        several = len(shape) == 2 and shape[1] > 1  # targets, which are an error only for a step that uses them
        target = to_frame(y).to_polars().to_struct() if several else to_column(y, "y")
        check_rows_match(frame, y, len(target), "y")
        columns = {other: x for other, x in columns.items() if not _is_the_target(other, x, name, target)}
    return replace(frame, columns=columns), target.alias(name or "target")


def check_rows_match(frame: Frame, values: Any, count: int, what: str) -> None:
    """Raise an error for values, such as the target's, that can't belong to the frame's rows."""
    if count != frame.rows:
        raise DataError(f"X has {counted(frame.rows, 'row')}, but {what} has {counted(count, 'value')}.")
    both_pandas = frame.library == "pandas" and _is(values, "pandas", "Series", "DataFrame")
    if both_pandas and _contradict(frame.original.index, values.index):
        raise DataError(f"X and {what} have different indexes, so their rows may not belong together.")


def _contradict(index: Any, other: Any) -> bool:
    """A plain 0, 1, 2, ..., which an array gets in a pipeline, contradicts only the same labels in another order."""
    if index.equals(other):
        return False
    plain = sys.modules["pandas"].RangeIndex(len(index))
    return not (index.equals(plain) or other.equals(plain)) or set(index) == set(other)


def _is_the_target(name: str, column: pl.Series, target_name: str, target: pl.Series) -> bool:
    """Left in the table by mistake, it would be a perfect leak. By name it is known on any scale, such as a log."""
    if target_name:
        return name == target_name
    if len(target) < _ROWS_TO_KNOW_TARGET or column.head(5).to_list() != target.head(5).to_list():
        return False
    return column.to_list() == target.to_list()


def filter_rows(values: Any, keep: pl.Series) -> Any:
    """The marked rows of a table or column, in its own library."""
    if isinstance(values, pl.DataFrame | pl.LazyFrame | pl.Series):
        return values.filter(keep)
    if _is(values, "pyarrow", "Table", "RecordBatch", "Array", "ChunkedArray"):
        return values.filter(keep.to_arrow())
    if isinstance(values, list | tuple | range):
        return [value for value, kept in zip(values, keep, strict=True) if kept]
    return values[keep.to_numpy()]


def _unique(names: list[str]) -> list[str]:
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise ColumnError(f"More than one column is named {listed(repeated)}.")
    return names


def _from_pandas_frame(table: Any, only: Collection[str] | None) -> Frame:
    names = _unique(column_names(table))
    wanted = [i for i, name in enumerate(names) if only is None or name in only]

    def at(positions: list[int]) -> Any:
        return table if len(positions) == len(names) else table.iloc[:, positions]

    by_dtype, dtypes = defaultdict(list), table.dtypes.tolist() if _is_worth_stacking(len(table), len(wanted)) else []
    for i in wanted if dtypes else ():
        if isinstance(dtypes[i], np.dtype) and dtypes[i].kind in "iuf":
            by_dtype[dtypes[i]].append(i)
    found: dict[int, pl.Series] = {}
    for positions in by_dtype.values():
        if _is_worth_stacking(len(table), len(positions)):
            found.update(zip(positions, _from_matrix(at(positions).to_numpy()), strict=True))
    rest = [i for i in wanted if i not in found]
    # On a long table, selecting columns would copy them.
    items = zip(rest, at(rest).items(), strict=True) if found else enumerate(table.items())
    given = {names[i]: column for i, (_, column) in items if only is None or names[i] in only}
    found.update(zip(rest, each(_from_pandas, list(given.values()), len(table)), strict=True))
    coded = [names[i] for i in rest if type(found[i].dtype) is pl.Enum and given[names[i]].dtype.name != "category"]
    return Frame({names[i]: found[i] for i in wanted}, len(table), "pandas", table, frozenset(coded), given)


def _from_pandas(column: Any) -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return _from_numpy(column.to_numpy())
    if dtype.name == "category":
        # Whatever its values, the user has called this column a category.
        levels = pl.Series([to_text(typed(level)[0]) for level in dtype.categories], dtype=pl.String)
        return _from_codes(pl.Series(column.cat.codes.to_numpy()).replace(-1, None), levels)
    if dtype.name == "object" and sys.modules["pandas"].api.types.infer_dtype(column) != "string":
        return _from_values(column.tolist())
    if dtype.name.startswith(("Sparse", "period", "interval")):
        return _from_values(column.tolist())
    if hasattr(column.array, "__arrow_array__"):
        array = column.array.__arrow_array__()
        if str(array.type).endswith("string") and _is_long_and_repetitive(column):
            # Arrow codes text in less time and memory than it takes to convert it first.
            coded = array.dictionary_encode().combine_chunks()
            return _from_codes(pl.Series(coded.indices), pl.Series(coded.dictionary))
        return _from_arrow(array)
    if getattr(dtype, "tz", None):
        return _from_arrow(importlib.import_module("pyarrow").array(column))
    return pl.Series("", column.rename(None), nan_to_null=True)


def _from_arrow(array: Any) -> pl.Series:
    zone = getattr(array.type, "tz", None)
    if zone is None or fixed_offset(zone) is None:
        return pl.Series("", array)
    return _in_zone(pl.Series("", array.cast(sys.modules["pyarrow"].timestamp(array.type.unit, "UTC"))), zone)


def _in_zone(instants: pl.Series, zone: str) -> pl.Series:
    if named := zone if fixed_offset(zone) is None else zone_of_offset(zone):
        return instants.dt.convert_time_zone(named)
    allow_fixed_offsets()
    return instants.dt.convert_time_zone(zone)


def _from_instants(values: Sequence[dt.datetime | None]) -> pl.Series:
    """Timestamps of one zone. Those of several can only be text, in which each keeps its offset."""
    zones = {getattr(x.tzinfo, "key", None) or f"{x:%z}"[:3] + ":" + f"{x:%z}"[3:5] for x in values if x}
    if len(zones) > 1:
        return pl.Series([x and x.isoformat(" ") for x in values], dtype=pl.String)
    return _in_zone(pl.Series([x and x.astimezone(dt.UTC) for x in values], dtype=pl.Datetime("us", "UTC")), *zones)


def _is_long_and_repetitive(column: Any) -> bool:
    return len(column) > 50_000 and column.iloc[:: len(column) // 1_000].nunique() < 800


def _from_codes(codes: pl.Series, levels: pl.Series) -> pl.Series:
    values = levels.cast(pl.Enum(levels.unique(maintain_order=True)))
    positions = with_null_code(codes.cast(pl.UInt32), len(values))
    return appended(values, null_like(values))[positions]  # indexing is quickest without nulls


def _from_numpy(array: np.ndarray) -> pl.Series:
    if array.dtype.kind == "O":
        return _from_values(array.tolist())
    if array.dtype.kind == "M":
        array = array.astype("datetime64[us]")
    return pl.Series("", array, nan_to_null=True)


def _raw_or_none(values: Sequence[Any], plain: Sequence[Any]) -> list[Any]:
    """The values as they were given, with None for every kind of missing one."""
    return [None if value is None else raw for raw, value in zip(values, plain, strict=True)]


def _from_values(values: Sequence[Any]) -> pl.Series:
    """Python objects of any mix: numbers if all are, otherwise text."""
    pairs = [typed(value) for value in values]
    types = {type_ for value, type_ in pairs if value is not None}
    plain = [value for value, _ in pairs]
    if types == {"other"} and all(value is None or isinstance(value, list | dict | bytes) for value in plain):
        return pl.Series(plain, strict=False)
    given = (raw for raw, value in zip(values, plain, strict=True) if value is not None)
    if types == {"number"} and all(isinstance(raw, dt.timedelta) for raw in given):
        return pl.Series(_raw_or_none(values, plain), dtype=pl.Duration("us"))
    if types == {"date"} and all(getattr(raw, "tzinfo", None) for raw in given):
        return _from_instants(_raw_or_none(values, plain))
    if types <= {"number", "integer", "boolean"} and len(types) != 1:
        return pl.Series([None if value is None else float(value) for value in plain], dtype=pl.Float64)
    if len(types) == 1 and types != {"other"}:
        return pl.Series(plain, dtype=DTYPES[types.pop()])
    return pl.Series([None if value is None else to_text(value) for value in plain], dtype=pl.String)
