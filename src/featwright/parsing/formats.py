"""How an input column is written. Training learns it, the plan saves it, and every engine reads new rows by it."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any

from featwright.parsing.amounts import OTHER_MARK, Mark
from featwright.parsing.dates import LAST_YEAR, OTHER_ORDER, Order
from featwright.parsing.zones import tzinfo


@dataclass(frozen=True)
class Format:
    """A currency or a percent sign needs no entry: any amount may have one, and it always means the same."""

    decimal: Mark | None = None  # None where training had no amounts in text. A point is then the default.
    grouped: bool = False  # the other mark stood between thousands
    duration: bool = False  # the numbers are seconds, so text such as 1:30:00 is one of them
    date_order: Order | None = None  # of the training file, whose dates the reader rewrote in the ISO order
    last_year: int = LAST_YEAR  # the latest that a two-digit year stands for
    zone: str | None = None  # whose clock the dates are on
    plain_spaces: bool = False  # training had no special space, such as a no-break one, so later ones become plain
    composed: bool = False  # training had no decomposed accent, so later ones are composed (NFC)

    def __post_init__(self) -> None:
        flags = self.grouped, self.duration, self.plain_spaces, self.composed
        choices = self.decimal in (None, *OTHER_MARK) and self.date_order in (None, *OTHER_ORDER)
        year = type(self.last_year) is int and 100 <= self.last_year <= 9999
        if not (choices and year and all(type(flag) is bool for flag in flags)):
            raise ValueError(f"{self} is no format")
        if self.zone is not None:
            tzinfo(self.zone)

    def marks(self, whole: bool) -> tuple[Mark, ...]:
        """The decimal marks to try on a value, in order. `whole` says that training had only whole numbers.

        A value that only the other mark fits, as 7,5 or 12,00 does, is read by that mark unless it is more likely a
        mistyped thousands separator. A point needs more evidence for that, since programs write one everywhere.
        """
        mark = self.decimal or "."
        likely_typo = (self.grouped or whole) if mark == "." else (self.grouped and whole)
        return (mark,) if likely_typo else (mark, OTHER_MARK[mark])

    @property
    def rewrites_text(self) -> bool:
        """Whether new text has to be brought to the form that training's had."""
        return self.plain_spaces or self.composed or self.date_order is not None

    def to_data(self) -> dict[str, Any]:
        """The fields that differ from their defaults."""
        return {f.name: value for f in dataclasses.fields(self) if (value := getattr(self, f.name)) != f.default}


PLAIN = Format()


def outvotes(other: int, own: int, ambiguous: int) -> bool:
    """Whether a file is consistently in another convention than training's, and doesn't just have some typos.

    The counts are of cells that only the other convention reads, that only training's reads, and that they read
    differently. One cell is never enough.
    """
    return other - 10 * own > max(1, ambiguous / 2)
