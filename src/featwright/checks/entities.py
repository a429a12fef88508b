"""Which rows may belong together: those of one entity, such as a patient, or near-copies of one record.

These are only candidates. Whether one matters for a score is measured in `optimism.py`.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import polars as pl

from featwright.checks.rows import LabelledRows
from featwright.numerics.groups import collision_rate, crossed
from featwright.tables.kinds import QUANTITY_PATTERN, named_like_an_id

_FEWEST_ENTITIES = 10
_MOST_COLUMNS = 60  # of a wide table, that are compared between rows
_PROBES = 200  # rows whose best match is looked for
_MOST_WORDS_IN_A_KEY = 3  # longer text describes a thing, and its words say something about new things too
_MOST_ROWS_ON_WEAK_EVIDENCE = 30
_ENTITY_WORD = re.compile("subject|patient|person|participant|individual|customer|client|user|account|household", re.I)
# The share of the rows that must have another row of their entity. Without a key it takes more to be sure.
_REPEATED_WITH_KEY, _REPEATED_WITHOUT_KEY, _REPEATED_AS_COPIES = 0.5, 0.8, 0.05
_SAME_PERIOD_IN_A_PANEL = 0.6  # the most that two rows of a group may be in one period, as a share of chance
_SPLIT_BY_A_STATIC_COLUMN = 0.05  # the share of the rows that it may leave alone in their group
_STATIC = 0.9  # how nearly a column must agree within an entity, between chance (0) and always (1)


Assign = Callable[[LabelledRows], np.ndarray]
SharedColumns = tuple[list[str], Assign]  # the columns that rows share, and how they give each row its group


class Tie(Enum):
    """What ties the rows together."""

    KEY = auto()  # they have the same value in one column
    COLUMNS = auto()  # they have the same values in several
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
    def size(self) -> float:
        """The number of rows in the group of an average row."""
        return float(np.bincount(self.codes)[self.codes].mean())

    @property
    def repeated(self) -> float:
        """The share of the rows that are not alone in their group."""
        return _repeated(self.codes)

    @property
    def has_many_small_groups(self) -> bool:
        """Entities far outnumber the rows of each. The values of a category, such as a region, don't."""
        return len(self.codes) / self.size >= max(2 * self.size, _FEWEST_ENTITIES)


def find_keys(rows: LabelledRows) -> list[Grouping]:
    """Columns of labels with many values that repeat, the likeliest id first."""
    keys = [
        Grouping(Tie.KEY, (name,), rows.codes(name), _by_values([name]))
        for name in rows.raw
        if _may_be_a_key(rows, name)
    ]
    keys = [key for key in keys if key.repeated >= _REPEATED_WITH_KEY and _holds_entities(rows, key)]
    return sorted(keys, key=lambda key: (not _named_like_a_key(key.columns[0]), -rows.explained_by(key.codes)))


def _named_like_a_key(name: str) -> bool:
    return named_like_an_id(name) or _ENTITY_WORD.fullmatch(name) is not None


def _may_be_a_key(rows: LabelledRows, name: str) -> bool:
    values = rows.values(name).drop_nulls()
    if name in rows.dates or len(values) < 0.9 * len(rows):
        return False
    if rows.is_number(name):
        return not (values.head(1_000).to_numpy() % 1).any()
    if values.head(1_000).str.contains(QUANTITY_PATTERN).sum() > 0.9 * min(len(values), 1_000):  # such as 23 kg
        return False
    return bool(values.head(1_000).str.count_matches(r"\S+").to_numpy().mean() <= _MOST_WORDS_IN_A_KEY)


def _holds_entities(rows: LabelledRows, key: Grouping) -> bool:
    """And not categories, or a quantity: neighbouring values of that have like targets, and those of a key don't."""
    (name,) = key.columns
    if _named_like_a_key(name):
        return bool(key.codes.max() >= _FEWEST_ENTITIES - 1)
    if not key.has_many_small_groups:
        return False
    if name == next(iter(rows.raw)) or (np.diff(key.codes) >= 0).all():
        return True
    return rows.explained_by(key.codes * 20 // (key.codes.max() + 1)) < rows.explained_by(key.codes) / 2


def find_unkeyed(rows: LabelledRows, period: str | None) -> Iterator[Grouping]:
    """Rows that belong together although no one column says so. `period` numbers the waves, if it may be a panel."""
    names = [name for name in list(rows.raw)[:_MOST_COLUMNS] if rows.codes(name).any()]
    searches: dict[Tie, Callable[[LabelledRows, Sequence[str]], SharedColumns | None]] = {
        Tie.COLUMNS: _repeating_together,
        Tie.RUN: _constant_in_runs,
        Tie.PANEL: functools.partial(_once_in_each_period, period=period),
        Tie.NEARNESS: _nearly_equal,
    }
    for link, search in searches.items():
        if not names or (candidate := search(rows, names)) is None:
            continue
        columns, assign = candidate
        codes = assign(rows)
        others = [name for name in names if name not in columns and _change_rate(codes, rows.codes(name)) > 0.1]
        are_copies = len(others) <= len(columns) and _change_rate(codes, rows.y) < 0.02
        found = Grouping(
            link, _fewest(rows, columns) if link is Tie.COLUMNS else tuple(columns), codes, assign, are_copies
        )
        if are_copies:
            is_plausible = found.repeated >= _REPEATED_AS_COPIES
        else:  # rows that differ in one column only are a designed experiment, with that column as its factor
            is_plausible = found.repeated >= _REPEATED_WITHOUT_KEY and len(others) > 1
        if len(columns) == 1 or link is Tie.RUN:  # large groups of these are just a sorted table or a category
            is_plausible &= found.size <= _MOST_ROWS_ON_WEAK_EVIDENCE
        if is_plausible and found.has_many_small_groups:
            yield found


def _fewest(rows: LabelledRows, columns: Sequence[str]) -> tuple[str, ...]:
    """As few of the columns as tell the same groups apart."""
    chosen: list[str] = []
    for name in sorted(columns, key=lambda name: collision_rate(rows.codes(name))):
        if not chosen or rows.joint_codes([*chosen, name]).max() > rows.joint_codes(chosen).max():
            chosen.append(name)
    return tuple(name for name in columns if name in chosen)


def _by_values(columns: Sequence[str]) -> Assign:
    return lambda rows: rows.joint_codes(columns)


def _change_rate(groups: np.ndarray, values: np.ndarray) -> float:
    """The share of the groups' later rows whose value differs from that of their group's first row."""
    first_rows = np.unique(groups, return_index=True)[1]
    return float((values != values[first_rows][groups]).sum() / max(len(groups) - len(first_rows), 1))


def _beyond_chance(agreement: np.ndarray, rows: LabelledRows, names: Sequence[str]) -> np.ndarray:
    """Cohen's kappa for each column, from the share of some pairs of rows that agree in it."""
    chance = np.array([collision_rate(rows.codes(name)) for name in names])
    return np.asarray((agreement - chance) / (1 - chance))


def _repeating_together(rows: LabelledRows, names: Sequence[str]) -> SharedColumns | None:
    """The columns in which rows agree with their best match. As in record linkage, a rare value counts for more."""
    probes = np.random.default_rng(0).permutation(len(rows))[:_PROBES]
    evidence = np.zeros((len(probes), len(rows)), np.float32)
    for codes in map(rows.codes, names):
        rarity = np.log(len(rows) / np.bincount(codes)[codes[probes]]).astype(np.float32)
        for of_probe, code, weight in zip(evidence, codes[probes], rarity, strict=True):
            of_probe += (codes == code) * weight
    evidence[np.arange(len(probes)), probes] = 0
    matched = evidence.max(axis=1) > np.log(20 * len(rows))  # among so many rows, chance gives less
    if matched.mean() < _REPEATED_AS_COPIES:
        return None
    a, b = probes[matched], evidence.argmax(axis=1)[matched]
    agrees = np.array([codes[a] == codes[b] for codes in map(rows.codes, names)])
    # Some matches are false. The true ones are those that agree in the most telling of the columns that most agree in.
    usual = np.flatnonzero(_beyond_chance(agrees.mean(axis=1), rows, names) > 0.5)
    if not len(usual):
        return None
    true = agrees[min(usual.tolist(), key=lambda i: collision_rate(rows.codes(names[i])))]
    kappa = _beyond_chance(agrees[:, true].mean(axis=1), rows, names)
    static = [name for name, agreement in zip(names, kappa, strict=True) if agreement >= _STATIC]
    return (static, _by_values(static)) if static else None


def _constant_in_runs(rows: LabelledRows, names: Sequence[str]) -> SharedColumns | None:
    """In a table that is sorted by entity, the columns that change least from row to row are those that are static."""
    kappa = _beyond_chance(np.array([(np.diff(rows.codes(name)) == 0).mean() for name in names]), rows, names)
    changes = np.array([np.count_nonzero(np.diff(rows.codes(name))) for name in names])
    kappa[changes < _FEWEST_ENTITIES] = 0  # the table is sorted by it
    best = kappa.max(initial=0)
    static = [name for name, own in zip(names, kappa, strict=True) if best > 0.45 and own >= 0.95 * best]

    def runs(rows: LabelledRows) -> np.ndarray:
        return np.append(0, np.cumsum(np.diff(rows.joint_codes(static)) != 0))

    return (static, runs) if static else None


def _once_in_each_period(rows: LabelledRows, names: Sequence[str], period: str | None) -> SharedColumns | None:
    """An entity has one row a period, so rows that share its static columns are in one period less often than chance.

    Columns are added while they make that rarer. An age is static once the period is taken off.
    """
    if period is None or period not in names or rows.codes(period).max() > _MOST_ROWS_ON_WEAK_EVIDENCE:
        return None

    def static_codes(rows: LabelledRows, name: str, less_period: bool) -> np.ndarray:
        if not less_period:
            return rows.codes(name)
        return np.unique(rows.numbers(name) - rows.numbers(period), return_inverse=True)[1]

    def assign(rows: LabelledRows) -> np.ndarray:
        return functools.reduce(crossed, (static_codes(rows, *term) for term in chosen))

    ages = [(name, True) for name in names if rows.raw[name].dtype.is_integer() and rows.codes(name).max() > 10]
    terms = {
        term: static_codes(rows, *term) for term in [*((name, False) for name in names), *ages] if term[0] != period
    }
    waves, chosen = rows.codes(period), list[tuple[str, bool]]()
    groups, ratio = np.zeros(len(rows), np.int64), 1.0
    while ratio > _SAME_PERIOD_IN_A_PANEL:  # any more columns might part an entity, and two in a group do no harm
        finer = {term: crossed(groups, codes) for term, codes in terms.items()}
        repeated = max(_repeated(groups) - _SPLIT_BY_A_STATIC_COLUMN, _REPEATED_WITHOUT_KEY)
        terms = {term: codes for term, codes in terms.items() if _repeated(finer[term]) >= repeated}
        ratios = {x: collision_rate(finer[x] * (waves.max() + 1) + waves) / collision_rate(finer[x]) for x in terms}
        best = min(ratios, key=ratios.__getitem__, default=None)
        if best is None or 1 - (lower := ratios[best] / collision_rate(waves)) <= 1.1 * (1 - ratio):
            return None
        chosen, groups, ratio = [*chosen, best], finer[best], lower
    return (list(dict.fromkeys(name for name, _ in chosen)), assign)


def _repeated(codes: np.ndarray) -> float:
    return float((np.bincount(codes)[codes] > 1).mean())


def _nearly_equal(rows: LabelledRows, names: Sequence[str]) -> SharedColumns | None:
    """Numbers that hardly ever repeat, in which copies can differ by noise. With few, rows are near by chance."""
    found = [name for name in names if rows.is_number(name) and rows.codes(name).max() >= 0.9 * len(rows)]
    found = [name for name in found if (rows.numbers(name) % 1).any() and not rows.values(name).has_nulls()]
    return (found[:12], functools.partial(_near_copies, names=found[:12])) if len(found) >= 3 else None


def _near_copies(rows: LabelledRows, names: Sequence[str]) -> np.ndarray:
    """Connected groups of rows that are far nearer to each other than neighbouring rows usually are."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    tree = KDTree(points := np.column_stack([pl.Series(rows.codes(name)) / len(rows) for name in names]))
    nearest, usual = tree.query(points[:: len(points) // _PROBES + 1], k=[2, min(20, len(points))])[0].T
    if np.mean(nearest <= (radius := np.median(usual) / 10)) < _REPEATED_AS_COPIES:
        return np.arange(len(points))
    pairs = tree.query_pairs(radius, output_type="ndarray")
    links = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(points), len(points)))
    return np.asarray(connected_components(links, directed=False)[1])
