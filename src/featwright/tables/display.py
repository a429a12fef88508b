"""A DataFrame that prints in full, for results that people read."""

from __future__ import annotations

from typing import Any

import polars as pl

_MOST_ROWS = 100
_MOST_CHARACTERS = 400
_MOST_ITEMS = 10


def _in_full() -> pl.Config:
    return pl.Config(
        tbl_rows=_MOST_ROWS, tbl_cols=-1, fmt_str_lengths=_MOST_CHARACTERS, fmt_table_cell_list_len=_MOST_ITEMS
    )


class Readable(pl.DataFrame):
    """A DataFrame that shows its sentences and rows, of which Polars would show 30 characters and 10."""

    def __str__(self) -> str:
        with _in_full():
            return super().__str__()

    def _repr_html_(self, **options: Any) -> str:
        with _in_full():
            return super()._repr_html_(**options)
