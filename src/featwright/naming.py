"""Names for new columns and models that must not collide with existing ones."""

from __future__ import annotations

import itertools
from collections.abc import Callable


def free_name(wanted: str, is_taken: Callable[[str], bool]) -> str:
    """`wanted`, or the first of `wanted_2`, `wanted_3`, ... that is not taken."""
    numbered = (f"{wanted}_{number}" for number in itertools.count(2))
    return next(itertools.filterfalse(is_taken, itertools.chain([wanted], numbered)))
