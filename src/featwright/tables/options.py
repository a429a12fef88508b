"""What a caller may say about a file, and what training has settled about its columns."""

from __future__ import annotations

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypedDict, get_args

from featwright.errors import ParameterError, no_such_choice
from featwright.expr import Type
from featwright.expr.types import DTYPES
from featwright.parsing import Format, Mark, Order


class Trained(NamedTuple):
    """A column as training had it. Text that a recipe reads dates from has the type "date"."""

    type: Type
    format: Format = Format()

    @property
    def marks(self) -> tuple[Mark, ...]:
        return self.format.marks(whole=self.type == "integer")


# A column's type as the caller states it, or as training settled it.
Known = Type | Trained


class Keywords(TypedDict, total=False):
    """The keywords of `read`, which has their meanings."""

    separator: str | None
    encoding: str | None
    decimal: Mark | None
    date_order: Order | None
    sheet: str | int | None
    range: str | None
    header_row: int | None
    header: bool | None
    skip_footer: int | None
    types: Mapping[str, Known] | None
    ids: Sequence[str] | None


@dataclass(frozen=True)
class ReadOptions:
    """The options by which one file is read."""

    separator: str | None = None
    encoding: str | None = None
    decimal: Mark | None = None
    date_order: Order | None = None
    sheet: str | int | None = None
    range: str | None = None
    header_row: int | None = None
    header: bool | None = None
    skip_footer: int | None = None
    types: Mapping[str, Known] = field(default_factory=dict)
    ids: Sequence[str] | None = None
    # Of the columns that were converted. It is filled in as the file is read.
    formats: dict[str, Format] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        if self.decimal not in (None, *get_args(Mark)):
            raise no_such_choice("decimal", self.decimal, get_args(Mark))
        if self.date_order not in (None, *get_args(Order)):
            raise no_such_choice("date_order", self.date_order, get_args(Order))
        if not isinstance(self.types, Mapping):
            raise ParameterError(f"types must be a dict of column names and types, not {self.types!r:.80}.")
        for name, known in self.types.items():
            if not isinstance(known, Trained) and known not in get_args(Type):
                raise no_such_choice(f"The type of {name!r}", known, DTYPES)

    def trained(self, name: str) -> Trained | None:
        known = self.types.get(name)
        return known if isinstance(known, Trained) else None

    def type_of(self, name: str) -> Type | None:
        known = self.types.get(name)
        return known.type if isinstance(known, Trained) else known

    def may_be_dates(self, name: str) -> bool:
        """Whether a column of text is to be looked at as dates."""
        return self.type_of(name) == "date" or (name not in self.types and self.date_order is not None)

    def counts_empty_rows(self, names: Sequence[str]) -> bool:
        """Whether results are paired with the file's rows by position alone."""
        return self.ids is not None and len(names) > 1 and not set(self.ids).intersection(self.known_names(names))

    def known_names(self, names: Sequence[str]) -> list[str]:
        """`Home Town` is `home_town`, where that can mean nothing else."""
        absent = _by_bare_name(self.types.keys() - names)
        others = _by_bare_name(name for name in names if name not in self.types) if absent else {}
        new = {old[0]: absent[bare][0] for bare, old in others.items() if len(old) == len(absent[bare]) == 1}
        return [new.get(name, name) for name in names]


def same_name(name: str, names: Collection[str]) -> str | None:
    """The one name that differs from it at most in letter case, spaces and underscores."""
    if name in names:
        return name
    alike = _by_bare_name(names)[_bare(name)]
    return alike[0] if len(alike) == 1 else None


def _bare(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).replace("_", " ").casefold().split())


def _by_bare_name(names: Iterable[str]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for name in names:
        found[_bare(name)].append(name)
    return found
