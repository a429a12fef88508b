"""The forms in which a target may be given, as one: a column of the table."""

from __future__ import annotations

from typing import Any, NamedTuple

from featwright.errors import ColumnError
from featwright.tables.frames import Frame, column_names, is_pandas, split_target, to_column, to_frame
from featwright.tables.reading import same_name


class Targeted(NamedTuple):
    table: Any
    name: str
    declared: bool = False  # the user has called its numbers classes


def with_target(table: Any, target: Any) -> Targeted:
    """`target` is a column's name, or values for each row."""
    if isinstance(target, str | int):  # pandas has numbers for names too
        name = same_name(str(target), column_names(table)) if is_pandas(table) else None
        if name is None or not _has_numbers_for_classes(y := table.iloc[:, column_names(table).index(name)]):
            return Targeted(table, str(target))
        return with_target(table.drop(columns=[y.name]), y.rename(name))
    frame, y = split_target(to_frame(table), target)
    if y is None:
        raise ColumnError("There is no target. Give a column's name, or a value for each row.")
    if y.name in frame.columns:
        raise ColumnError(f"The target is named {y.name!r}, and so is a column with other values.")
    declared = _has_numbers_for_classes(target)
    values = to_column(target.astype(object), "target") if declared else y
    return Targeted(
        Frame(frame.columns | {y.name: values}, frame.rows, coded=frame.coded).to_polars(), y.name, declared
    )


def _has_numbers_for_classes(y: Any) -> bool:
    """A pandas category is read as text, but its own numbers or booleans are what the user expects back."""
    return is_pandas(y) and hasattr(y, "cat") and y.cat.categories.dtype.kind in "biuf"
