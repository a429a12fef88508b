"""To be deleted: the plan now reads amounts and dates itself."""

from typing import Any


def converted_columns(columns: Any, types: Any) -> Any:
    return columns


def converted_row(row: Any, types: Any) -> Any:
    return row
