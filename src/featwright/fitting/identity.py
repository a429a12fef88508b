"""Which columns tell rows apart. Folds and random draws hash these, so row order plays no part."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featwright.expr import Expr, Input, call
from featwright.fitting.tasks import Task
from featwright.numerics.groups import collision_rate_of_counts
from featwright.plan import stats

_SAMPLE_ROWS = 5_000
_MOST_COLUMNS = 16
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, so multiplying by it loses nothing of a hash
_COLUMNS_TRIED_FIRST = 50  # of a wide table


@dataclass(frozen=True)
class Identity:
    columns: list[Expr]
    # Whether equal rows are copies of one record. In a table of a few categories they are equal by chance,
    # and keeping them in one fold would leave each category nothing to be learnt from.
    equal_rows_are_copies: bool
    tells_all_apart: bool = False


def find_identity(inputs: Sequence[Input], target: Expr | None, rows: int) -> Task[Identity]:
    """As few columns as tell a sample's rows apart as well as all columns do."""
    plain = sorted((x for x in inputs if x.type != "other"), key=lambda x: (x.type == "text", x.name))
    if len(plain) > 2 * _COLUMNS_TRIED_FIRST:
        found = yield from find_identity(plain[:_COLUMNS_TRIED_FIRST], target, rows)
        if found.tells_all_apart:
            return found
    sample = yield stats.Sample([*plain, *([] if target is None else [target])], _SAMPLE_ROWS)
    hashable = {x: call("seconds", x) if x.type == "date" else x for x in plain}
    hashes, agreement = {}, {}
    for x, values in zip(plain, sample, strict=False):
        hashes[x] = values.hash().to_numpy()
        agreement[x] = _collision_rate(hashes[x])
        if agreement[x] == 0:
            return Identity([hashable[x]], equal_rows_are_copies=True, tells_all_apart=True)
    if not hashes:
        return Identity([], equal_rows_are_copies=False)
    chosen: list[Expr] = []
    joint, agree = np.zeros(len(sample[0]), np.uint64), 1.0
    for x in sorted(hashes, key=agreement.__getitem__):
        finer = joint * _MIXER + hashes[x]
        if (rate := _collision_rate(finer)) < agree:
            joint, agree = finer, rate
            chosen.append(hashable[x])
        if agree == 0 or len(chosen) == _MOST_COLUMNS:
            break
    twins_by_chance = rows * float(np.prod(list(agreement.values())))
    copies = twins_by_chance < 0.1
    if copies and target is not None and rows * agree > 0.25:
        # Related columns, such as a town and its postcode, also make twins. Copies share their target.
        outcome = sample[-1].hash().to_numpy()
        copies = _collision_rate(joint * _MIXER + outcome) / agree > (1 + _collision_rate(outcome)) / 2
    return Identity(chosen, copies and bool(chosen), copies and agree == 0)


def _collision_rate(hashes: np.ndarray) -> float:
    ordered = np.sort(hashes)
    starts = np.concatenate([[True], ordered[1:] != ordered[:-1], [True]])
    return collision_rate_of_counts(np.diff(np.flatnonzero(starts)))
