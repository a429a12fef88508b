"""Python's garbage collector, which a wide table would keep busy for nothing."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator
from typing import Any

_MANY_COLUMNS = 50
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


@contextlib.contextmanager
def collecting_rarely(table: Any) -> Iterator[None]:
    """Look for reference cycles less often, while a table with many columns is worked on.

    Each column takes some dozens of small objects, none of them in a cycle. At Python's default threshold, they set
    off scans of every object in the process, which took 40% of the time of a cheap step on 1,000 columns.
    """
    threshold, *older = gc.get_threshold()
    shape: Any = table.shape if hasattr(type(table), "shape") else ()  # a Spark frame would look for such a column
    if len(shape) != 2 or shape[1] < _MANY_COLUMNS or not 0 < threshold < _OBJECTS_BETWEEN_COLLECTIONS:
        yield
        return
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS, *older)
    try:
        yield
    finally:
        gc.set_threshold(threshold, *older)
