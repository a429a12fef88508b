"""How much shuffled folds would understate the loss on new entities or on later rows, by a small, quick model."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from featwright.checks.rows import LabelledRows
from featwright.numerics.groups import variance_explained

_MOST_ROWS = 10_000
_MOST_COLUMNS = 60
_ROWS_FOR_ONE_SPLIT = 4_000  # a smaller table is split several times, for a steadier answer
_MIN_Z_SCORE = 2.5
_LATEST = 0.25  # the share of the rows that stand for the future
_MODEL = {
    "objective": "l2", "num_iterations": 40, "learning_rate": 0.2, "num_leaves": 16, "min_data_in_leaf": 10,
    "max_bin": 127, "num_threads": 1, "verbose": -1, "force_col_wise": True, "deterministic": True,
}  # fmt: skip


def optimism_of_groups(rows: LabelledRows, groups: np.ndarray, leave_out: Collection[str]) -> float:
    """The share of the loss on new groups that the other rows of a row's own group would take away."""
    distinct = np.unique(rows.joint_codes(rows.raw) * len(rows) + np.unique(rows.y, return_inverse=True)[1], True)[1]
    shuffled = np.random.default_rng(0).permutation(groups.max() + 1)[groups]
    chosen = distinct[np.argsort(shuffled[distinct], kind="stable")][
        : _MOST_ROWS // 2
    ]  # exact copies share folds anyway
    sample = rows.without(leave_out).take(chosen)
    X, y = _matrix(sample), sample.outputs
    groups = np.unique(shuffled[chosen], return_inverse=True)[1]
    residuals = np.empty_like(y)
    for fold in range(3):
        validation = groups % 3 == fold
        residuals[:, validation] = _residuals(X, y, ~validation, validation)
    others, helped = np.bincount(groups)[groups] - 1, []
    for residual in residuals:
        correlation = variance_explained(groups, residual, adjusted=True)
        of_others = np.bincount(groups, residual)[groups] - residual
        helped.append(residual - of_others * correlation / (1 + (others - 1) * correlation + 1e-9))
    return _share_saved(rows, residuals, np.array(helped))


def optimism_of_time(rows: LabelledRows, time: np.ndarray) -> float:
    """The share of the loss on the latest rows that is saved by training on shuffled rows, and not on earlier ones."""
    rng, dated = np.random.default_rng(0), np.flatnonzero(~np.isnan(time))
    chosen = rng.permutation(dated)[:_MOST_ROWS]
    sample, time = rows.take(chosen), time[chosen]
    X, y = np.column_stack([_matrix(sample), time]), sample.outputs
    forward, shuffled = [], []
    for end in (1.0,) if len(chosen) >= _ROWS_FOR_ONE_SPLIT else (1.0, 1 - _LATEST):
        start, stop = np.quantile(time, [end - _LATEST, end], method="lower")
        earlier, latest = time <= start, (time > start) & (time <= stop)
        if earlier.all():  # the last period holds more than its share
            earlier, latest = time < start, time == start
        if earlier.sum() < 20 or latest.sum() < 10:
            continue
        residuals = np.empty_like(y)
        for half in (latest & (np.arange(len(time)) % 2 == parity) for parity in (0, 1)):
            others = (earlier | latest) & ~half
            residuals[:, half] = _residuals(X, y, others & (others.cumsum() <= earlier.sum()), half)
        forward.append(_residuals(X, y, earlier, latest))
        shuffled.append(residuals[:, latest])
    return _share_saved(rows, np.hstack(forward), np.hstack(shuffled)) if forward else 0.0


def _matrix(rows: LabelledRows) -> np.ndarray:
    """Text goes by its rank in frequency, which trees can split as well as this estimate needs."""
    columns = [np.zeros(len(rows))]
    for name in list(rows.raw)[:_MOST_COLUMNS]:
        codes = rows.codes(name)
        columns.append(codes if rows.is_number(name) else np.bincount(codes).argsort().argsort()[codes])
    return np.column_stack(columns).astype(float)


def _residuals(X: np.ndarray, y: np.ndarray, train: np.ndarray, validation: np.ndarray) -> np.ndarray:
    import lightgbm

    models = (lightgbm.train(_MODEL, lightgbm.Dataset(X[train], output[train])) for output in y)
    return np.asarray(y[:, validation] - np.array([model.predict(X[validation], num_threads=1) for model in models]))


def _share_saved(rows: LabelledRows, harder: np.ndarray, easier: np.ndarray) -> float:
    """Of the RMSE, or for classes of the Brier score. It is 0 unless the saving is beyond noise."""
    before, after = (harder**2).sum(axis=0), (easier**2).sum(axis=0)
    # A few large errors can hide a saving in the squares, and many small ones a saving in their sizes.
    savings = (before - after, np.sqrt(before) - np.sqrt(after))
    if before.mean() < 1e-6 or all(x.mean() <= _MIN_Z_SCORE * x.std() / np.sqrt(len(x)) for x in savings):
        return 0.0
    return float(1 - (after.sum() / before.sum()) ** (1 if rows.classes else 0.5))
