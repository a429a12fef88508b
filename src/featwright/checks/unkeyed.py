"""Rows that belong together although no one column says so: a panel without its id, or near-copies of a record."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from featwright.checks.entities import (
    FEWEST_ENTITIES,
    SAME_TARGET,
    Assign,
    Grouping,
    Tie,
    by_values,
    change_rate,
    share_repeated,
)
from featwright.checks.rows import LabelledRows
from featwright.numerics.groups import collision_rate, crossed

_MOST_COLUMNS = 60  # of a wide table, that are compared between rows
_PROBES = 200  # rows whose best match is looked for
_MOST_PERIODS = 30  # and so the rows of an entity, where larger groups could be a sorted table or a category
_REPEATED, _REPEATED_AS_COPIES = 0.8, 0.05  # the share of the rows that must have another row in their group
_VARYING = 0.1  # a column's rate of change within groups
_MATCH_BY_CHANCE = 1 / 20  # the most that a row may expect of other rows that match it as well
# How nearly a column agrees between chance (0) and always (1): in best matches, within an entity, and in neighbours.
_USUAL, _STATIC, _IN_RUNS = 0.5, 0.9, 0.45
_NEARLY_BEST = 0.95
# Of the steps from row to row in a period's column. By chance at most half go up, and with three periods two thirds.
_RISES, _MOST_TIES = 0.6, 0.1
_SAME_PERIOD = 0.6  # as a share of chance, at which a group is about two entities, and finer ones would do no good
_MIN_Z_SCORE, _Z_SCORE_GAIN = 5, 1.1  # of a panel that is chosen from many; and what another column must bring
_STARTS = 3
_FEWEST_PANEL_GROUPS = 30
_SPLIT_BY_A_STATIC_COLUMN = 0.05  # the share of the rows that it may leave alone in their group
_FEWEST_AGES = 10
_ALL_DIFFERENT = 0.9  # the share of distinct values in a column of measurements
_FEWEST_MEASUREMENTS, _MOST_MEASUREMENTS = 3, 12  # with fewer, rows are near by chance
_USUAL_NEIGHBOUR, _NEARER = 20, 10  # a copy is so many times nearer than the neighbour of that rank

_Term = tuple[str, bool]  # a column, and whether the period is taken off it
_Found = tuple[list[str], Assign]  # the columns that tie rows together, and how they give each row its group


def find_unkeyed(rows: LabelledRows, period: str | None) -> Iterator[Grouping]:
    """The candidates, the most exact first. `period` numbers the waves, if the table may be a panel."""
    names = [name for name in list(rows.raw)[:_MOST_COLUMNS] if rows.codes(name).any()]
    searches: dict[Tie, Callable[[LabelledRows, Sequence[str]], _Found | None]] = {
        Tie.COLUMNS: _repeating_together,
        Tie.RESTART: _restarting,
        Tie.RUN: _constant_in_runs,
        Tie.PANEL: functools.partial(_once_in_each_period, period=period),
        Tie.NEARNESS: _nearly_equal,
    }
    for link, search in searches.items():
        if not names or (candidate := search(rows, names)) is None:
            continue
        columns, assign = candidate
        codes = assign(rows)
        others = [name for name in names if name not in columns and change_rate(codes, rows.codes(name)) > _VARYING]
        are_copies = len(others) <= len(columns) and change_rate(codes, rows.y) < SAME_TARGET
        found = Grouping(
            link, _fewest(rows, columns) if link is Tie.COLUMNS else tuple(columns), codes, assign, are_copies
        )
        if are_copies:
            is_plausible = found.repeated >= _REPEATED_AS_COPIES
        else:  # rows that differ in one column only are a designed experiment, with that column as its factor
            is_plausible = found.repeated >= _REPEATED and len(others) > 1
        if len(columns) == 1 or link is Tie.RUN:
            is_plausible &= found.size <= _MOST_PERIODS
        is_panel = link is Tie.PANEL and len(rows) / found.size >= _FEWEST_PANEL_GROUPS  # each of several entities
        if is_plausible and (is_panel or found.has_many_small_groups):
            yield found


def _fewest(rows: LabelledRows, columns: Sequence[str]) -> tuple[str, ...]:
    """As few of the columns as tell the same groups apart."""
    chosen: list[str] = []
    for name in sorted(columns, key=lambda name: collision_rate(rows.codes(name))):
        if not chosen or rows.joint_codes([*chosen, name]).max() > rows.joint_codes(chosen).max():
            chosen.append(name)
    return tuple(name for name in columns if name in chosen)


def _beyond_chance(agreement: np.ndarray, rows: LabelledRows, names: Sequence[str]) -> np.ndarray:
    """Cohen's kappa for each column, from the share of some pairs of rows that agree in it."""
    chance = np.array([collision_rate(rows.codes(name)) for name in names])
    return np.asarray((agreement - chance) / (1 - chance))


def _repeating_together(rows: LabelledRows, names: Sequence[str]) -> _Found | None:
    """The columns in which rows agree with their best match. As in record linkage, a rare value counts for more."""
    probes = np.random.default_rng(0).permutation(len(rows))[:_PROBES]
    evidence = np.zeros((len(probes), len(rows)), np.float32)
    for codes in map(rows.codes, names):
        counts = np.bincount(codes)[codes[probes]]
        for probe in np.flatnonzero(counts > 1):
            evidence[probe] += (codes == codes[probes[probe]]) * np.float32(np.log(len(rows) / counts[probe]))
    evidence[np.arange(len(probes)), probes] = 0
    matched = evidence.max(axis=1) > np.log(len(rows) / _MATCH_BY_CHANCE)
    if matched.mean() < _REPEATED_AS_COPIES:
        return None
    a, b = probes[matched], evidence.argmax(axis=1)[matched]
    agrees = np.array([codes[a] == codes[b] for codes in map(rows.codes, names)])
    # Some matches are false. The true ones are those that agree in the most telling of the columns that most agree in.
    usual = np.flatnonzero(_beyond_chance(agrees.mean(axis=1), rows, names) > _USUAL)
    if not len(usual):
        return None
    true = agrees[min(usual.tolist(), key=lambda i: collision_rate(rows.codes(names[i])))]
    kappa = _beyond_chance(agrees[:, true].mean(axis=1), rows, names)
    static = [name for name, agreement in zip(names, kappa, strict=True) if agreement >= _STATIC]
    return (static, by_values(static)) if static else None


def _restarting(rows: LabelledRows, names: Sequence[str]) -> _Found | None:
    """In a table that is sorted by entity and time, the time rises from row to row, and falls where an entity ends."""

    def is_time(name: str) -> bool:
        steps = np.sign(np.diff(rows.codes(name)))
        rises = (steps > 0).mean() >= _RISES or (steps[1:] == -steps[:-1]).all()  # two periods alternate
        if not rises or (steps == 0).mean() > _MOST_TIES or (steps < 0).sum() < FEWEST_ENTITIES:
            return False
        is_whole = rows.is_number(name) and not (rows.numbers(name) % 1 > 0).any()
        levels = rows.codes(name).max()
        return bool(name in rows.dates or levels <= (_ALL_DIFFERENT * len(rows) if is_whole else _MOST_PERIODS))

    # An age rises too, but not only within an entity: the next one may be older.
    time = min(filter(is_time, names), key=lambda name: rows.codes(name).max(), default=None)
    return None if time is None else ([time], lambda rows: np.append(0, np.cumsum(np.diff(rows.codes(time)) < 0)))


def _constant_in_runs(rows: LabelledRows, names: Sequence[str]) -> _Found | None:
    """In a table that is sorted by entity, the columns that change least from row to row are those that are static."""
    kappa = _beyond_chance(np.array([(np.diff(rows.codes(name)) == 0).mean() for name in names]), rows, names)
    changes = np.array([np.count_nonzero(np.diff(rows.codes(name))) for name in names])
    kappa[changes < FEWEST_ENTITIES] = 0  # the table is sorted by it
    best = kappa.max(initial=0)
    static = [name for name, own in zip(names, kappa, strict=True) if best > _IN_RUNS and own >= _NEARLY_BEST * best]

    def runs(rows: LabelledRows) -> np.ndarray:
        return np.append(0, np.cumsum(np.diff(rows.joint_codes(static)) != 0))

    return (static, runs) if static else None


def _once_in_each_period(rows: LabelledRows, names: Sequence[str], period: str | None) -> _Found | None:
    """An entity has one row a period, so rows that share its static columns are in one period less often than chance.

    Columns are added while they make that more significant. An age is static once the period is taken off.
    """
    if period is None or period not in names or rows.codes(period).max() > _MOST_PERIODS:
        return None

    def static_codes(rows: LabelledRows, name: str, less_period: bool) -> np.ndarray:
        if not less_period:
            return rows.codes(name)
        return np.unique(rows.numbers(name) - rows.numbers(period), return_inverse=True)[1]

    def assign(rows: LabelledRows) -> np.ndarray:
        return functools.reduce(crossed, (static_codes(rows, *term) for term in chosen))

    ages = [name for name in names if rows.raw[name].dtype.is_integer() and rows.codes(name).max() > _FEWEST_AGES]
    terms = [(name, False) for name in names] + [(name, True) for name in ages]
    codes = {term: static_codes(rows, *term) for term in terms if term[0] != period}
    codes = {term: x for term, x in codes.items() if share_repeated(x) >= _REPEATED}
    # Drift between periods hides the evidence in coarse groups, so the search also starts from the finest columns.
    finest = sorted(codes, key=lambda term: collision_rate(codes[term]))[:_STARTS]
    z_score, chosen = max(_static_terms(codes, start, rows.codes(period)) for start in [[], *([x] for x in finest)])
    return (list(dict.fromkeys(name for name, _ in chosen)), assign) if z_score >= _MIN_Z_SCORE else None


def _static_terms(
    codes: Mapping[_Term, np.ndarray], chosen: list[_Term], periods: np.ndarray
) -> tuple[float, list[_Term]]:
    """Forward selection, by the z-score of the shortage of pairs of rows that share both group and period."""
    chance, levels = collision_rate(periods), periods.max() + 1

    def evidence(groups: np.ndarray) -> tuple[float, float]:
        expected = chance * _equal_pairs(groups) + np.finfo(float).eps
        ratio = _equal_pairs(groups * levels + periods) / expected
        return (1 - ratio) * expected**0.5, ratio

    groups = codes[chosen[0]] if chosen else np.zeros_like(periods)
    z_score, ratio = evidence(groups)
    while ratio > _SAME_PERIOD:
        found = {term: evidence(groups * (x.max() + 1) + x) for term, x in codes.items() if term not in chosen}
        better = [term for term in found if found[term][0] > _Z_SCORE_GAIN * max(z_score, 1)]
        least_repeated = max(share_repeated(groups) - _SPLIT_BY_A_STATIC_COLUMN, _REPEATED)
        for term in sorted(better, key=found.__getitem__, reverse=True):
            if share_repeated(finer := crossed(groups, codes[term])) >= least_repeated:
                chosen, groups, (z_score, ratio) = [*chosen, term], finer, found[term]
                break
        else:
            break
    return z_score, chosen


def _equal_pairs(codes: np.ndarray) -> float:
    counts = np.unique(codes, return_counts=True)[1]
    return float(counts @ (counts - 1) / 2)


def _nearly_equal(rows: LabelledRows, names: Sequence[str]) -> _Found | None:
    """Numbers that hardly ever repeat, in which copies can differ by noise."""
    found = [name for name in names if rows.is_number(name) and rows.codes(name).max() >= _ALL_DIFFERENT * len(rows)]
    found = [name for name in found if (rows.numbers(name) % 1).any() and not rows.values(name).has_nulls()]
    found = found[:_MOST_MEASUREMENTS]
    return (found, functools.partial(_near_copies, names=found)) if len(found) >= _FEWEST_MEASUREMENTS else None


def _near_copies(rows: LabelledRows, names: Sequence[str]) -> np.ndarray:
    """Connected groups of rows that are far nearer to each other than neighbouring rows usually are."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    tree = KDTree(points := np.column_stack([rows.codes(name) / len(rows) for name in names]))
    nearest, usual = tree.query(points[:: len(points) // _PROBES + 1], k=[2, min(_USUAL_NEIGHBOUR, len(points))])[0].T
    if np.mean(nearest <= (radius := np.median(usual) / _NEARER)) < _REPEATED_AS_COPIES:
        return np.arange(len(points))
    pairs = tree.query_pairs(radius, output_type="ndarray")
    links = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(points), len(points)))
    return np.asarray(connected_components(links, directed=False)[1])
