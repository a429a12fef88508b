"""Groups of rows that may be one entity, such as a patient, and the keys that name them.

These are only candidates. Whether one matters for a score is measured in `optimism.py`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from featwright.checks.rows import LabelledRows
from featwright.tables.kinds import QUANTITY_PATTERN, named_like_an_id

FEWEST_ENTITIES = 10
_PROBE_ROWS, _NEARLY_ALL = 1_000, 0.9
_MOST_WORDS_IN_A_KEY = 3  # longer text describes a thing, and its words say something about new things too
_ENTITY_WORD = re.compile("subject|patient|person|participant|individual|customer|client|user|account|household", re.I)
_REPEATED = 0.5  # the share of the rows that must have another row with their key
_RANGES_OF_A_QUANTITY = 20
_SCATTERED = 0.25  # of the rows after their group's first, the most that may follow a row of that group
SAME_TARGET = 0.02  # the rate of change within groups, up to which the target belongs to the group

Assign = Callable[[LabelledRows], np.ndarray]


class Tie(Enum):
    """What ties the rows together."""

    KEY = auto()  # they have the same value in a column that only names them
    COLUMNS = auto()  # they have the same values in columns that describe them
    RESTART = auto()  # they follow each other, and one column, their time, rises along them
    RUN = auto()  # they follow each other, with the same values in some columns
    PANEL = auto()  # they have the same values in some columns, or the same age less year, and each another period
    NEARNESS = auto()  # their numbers are nearly equal


@dataclass(frozen=True, eq=False)
class Grouping:
    link: Tie
    columns: tuple[str, ...]
    codes: np.ndarray  # each row's group
    assign: Assign  # gives those codes for other rows, such as all of a long table
    are_copies: bool = False

    @property
    def key(self) -> tuple[str, ...]:
        """The column that says nothing about a new group, if there is one."""
        return self.columns if self.link is Tie.KEY else ()

    @property
    def size(self) -> float:
        """The number of rows in the group of an average row."""
        return float(np.bincount(self.codes)[self.codes].mean())

    @property
    def repeated(self) -> float:
        """The share of the rows that are not alone in their group."""
        return share_repeated(self.codes)

    @property
    def has_many_small_groups(self) -> bool:
        """Entities far outnumber the rows of each. The values of a category, such as a region, don't."""
        return len(self.codes) / self.size >= max(2 * self.size, FEWEST_ENTITIES)


def share_repeated(codes: np.ndarray) -> float:
    return float((np.bincount(codes)[codes] > 1).mean())


def change_rate(groups: np.ndarray, values: np.ndarray) -> float:
    """The share of the groups' later rows whose value differs from that of their group's first row."""
    first_rows = np.unique(groups, return_index=True)[1]
    return float((values != values[first_rows][groups]).sum() / max(len(groups) - len(first_rows), 1))


def by_values(columns: Sequence[str]) -> Assign:
    return lambda rows: rows.joint_codes(columns)


def will_recur(grouping: Grouping, rows: LabelledRows) -> bool:
    """Whether the groups are values of a category, such as postcodes, which new rows will mostly have again.

    A table of entities takes each with all its rows, so those stand together, or are about as many for each: following
    people up with a steady drop-out gives geometric counts at most. Rows that were drawn one by one are scattered, and
    popular values make their counts more uneven than that.
    """
    names_entities = any(map(_ENTITY_WORD.search, grouping.key))
    if grouping.link not in (Tie.KEY, Tie.COLUMNS) or grouping.are_copies or names_entities:
        return False
    counts = np.bincount(grouping.codes)
    is_scattered = (np.diff(grouping.codes) == 0).sum() < _SCATTERED * (len(rows) - len(counts))
    if not is_scattered or counts.std() <= counts.mean():
        return False
    return change_rate(grouping.codes, rows.y) > SAME_TARGET  # or else it labels the group, and only new ones need it


def find_keys(rows: LabelledRows, names: Iterable[str]) -> list[Grouping]:
    """Of these columns, those with many values that repeat and are no quantities, the likeliest id first."""
    probe = rows.take(slice(None, None, len(rows) // _PROBE_ROWS + 1))  # which spares converting most columns
    keys = [
        Grouping(Tie.KEY if _is_only_a_label(rows, name) else Tie.COLUMNS, (name,), rows.codes(name), by_values([name]))
        for name in names
        if _may_be_a_key(probe, name, len(rows))
    ]
    keys = [key for key in keys if key.repeated >= _REPEATED and _holds_entities(rows, key)]
    return sorted(keys, key=lambda key: (not _named_like_a_key(key.columns[0]), -rows.explained_by(key.codes)))


def _named_like_a_key(name: str) -> bool:
    return named_like_an_id(name) or _ENTITY_WORD.fullmatch(name) is not None


def _may_be_a_key(probe: LabelledRows, name: str, rows: int) -> bool:
    values = probe.values(name).drop_nulls()
    if name in probe.dates or len(values) < _NEARLY_ALL * len(probe):
        return False
    if values.n_unique() < rows**0.5 / 2 and not _named_like_a_key(name):  # too few for many small groups
        return False
    if probe.is_number(name):
        return not (values.to_numpy() % 1).any()
    if values.str.contains(QUANTITY_PATTERN).sum() > _NEARLY_ALL * len(values):  # such as 23 kg
        return False
    return bool(values.str.count_matches(r"\S+").sum() <= _MOST_WORDS_IN_A_KEY * len(values))


def _is_only_a_label(rows: LabelledRows, name: str) -> bool:
    """Other whole numbers, such as the length of a route, may tell entities apart and still predict for new ones."""
    return _stands_as_a_key(rows, name) or _named_like_a_key(name) or not rows.is_number(name)


def _stands_as_a_key(rows: LabelledRows, name: str) -> bool:
    return name == next(iter(rows.raw)) or bool((np.diff(rows.codes(name)) >= 0).all())


def _holds_entities(rows: LabelledRows, key: Grouping) -> bool:
    """And not categories, or a quantity: neighbouring values of that have like targets, and those of a key don't."""
    (name,) = key.columns
    if _named_like_a_key(name):
        return bool(key.codes.max() >= FEWEST_ENTITIES - 1)
    if not key.has_many_small_groups:
        return False
    if _stands_as_a_key(rows, name):
        return True
    ranges = key.codes * _RANGES_OF_A_QUANTITY // (key.codes.max() + 1)
    return rows.explained_by(ranges) < rows.explained_by(key.codes) / 2
