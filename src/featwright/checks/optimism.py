"""How much shuffled folds would understate the loss on new entities or on later rows, by a small, quick model."""

from __future__ import annotations

import numpy as np

from featwright.checks.rows import LabelledRows
from featwright.numerics.groups import crossed

_MOST_ROWS, _MOST_GROUPED_ROWS = 10_000, 5_000
_FEWEST_EARLIER_ROWS, _FEWEST_LATEST_ROWS = 20, 10
_FOLDS = 3
_NO_LOSS = 1e-6  # of a standardised target
_MOST_COLUMNS = 60
_ROWS_FOR_ONE_SPLIT = 4_000  # a smaller table is split several times, for a steadier answer
_MIN_Z_SCORE = 2.5
_LATEST = 0.25  # the share of the rows that stand for the future
_MODEL = {
    "objective": "l2", "num_iterations": 40, "learning_rate": 0.2, "num_leaves": 16, "min_data_in_leaf": 10,
    "max_bin": 127, "num_threads": 1, "verbose": -1, "force_col_wise": True, "deterministic": True,
}  # fmt: skip


def optimism_of_groups(rows: LabelledRows, groups: np.ndarray) -> float:
    """The share of the loss on new groups that a random intercept, from the other rows of its group, would save."""
    groups = np.random.default_rng(0).permutation(groups.max() + 1)[groups]
    chosen = np.argsort(groups, kind="stable")[:_MOST_ROWS]  # whole groups
    sample = rows.take(chosen)
    copies = crossed(
        crossed(sample.joint_codes(sample.raw), groups[chosen]), np.unique(sample.y, return_inverse=True)[1]
    )
    distinct = np.sort(np.unique(copies, return_index=True)[1])[:_MOST_GROUPED_ROWS]  # exact copies share folds anyway
    sample, groups = sample.take(distinct), np.unique(groups[chosen[distinct]], return_inverse=True)[1]
    X, w, residuals = _matrix(sample), sample.weights, np.empty_like(sample.outputs)
    for validation in (groups % _FOLDS == fold for fold in range(_FOLDS)):
        residuals[:, validation] = _residuals(X, sample, ~validation, validation)
    weight_of_others, corrected = np.bincount(groups, w)[groups] - w, []
    for residual in residuals:
        correlation = min(sample.intraclass_correlation(groups, residual), 1 - _NO_LOSS)
        sum_of_others = np.bincount(groups, w * residual)[groups] - w * residual
        corrected.append(residual - sum_of_others * correlation / (1 + (weight_of_others - 1) * correlation))
    return _share_saved(rows, residuals * w**0.5, np.array(corrected) * w**0.5)


def optimism_of_time(rows: LabelledRows, time: np.ndarray) -> float:
    """The share of the loss on the latest rows that is saved by training on shuffled rows, and not on earlier ones."""
    rng, dated = np.random.default_rng(0), np.flatnonzero(~np.isnan(time))
    chosen = rng.permutation(dated)[:_MOST_ROWS]
    sample, time = rows.take(chosen), time[chosen]
    X, scale = np.column_stack([_matrix(sample), time]), sample.weights**0.5
    forward, shuffled = [], []
    for end in (1.0,) if len(chosen) >= _ROWS_FOR_ONE_SPLIT else (1.0, 1 - _LATEST):
        start, stop = np.quantile(time, [end - _LATEST, end], method="lower")
        earlier, latest = time <= start, (time > start) & (time <= stop)
        if earlier.all():  # the last period holds more than its share
            earlier, latest = time < start, time == start
        if earlier.sum() < _FEWEST_EARLIER_ROWS or latest.sum() < _FEWEST_LATEST_ROWS:
            continue
        residuals = np.empty_like(sample.outputs)
        for half in (latest & (np.arange(len(time)) % 2 == parity) for parity in (0, 1)):
            others = (earlier | latest) & ~half
            residuals[:, half] = _residuals(X, sample, others & (others.cumsum() <= earlier.sum()), half)
        forward.append(_residuals(X, sample, earlier, latest) * scale[latest])
        shuffled.append(residuals[:, latest] * scale[latest])
    return _share_saved(rows, np.hstack(forward), np.hstack(shuffled)) if forward else 0.0


def _matrix(rows: LabelledRows) -> np.ndarray:
    """Text goes by its rank in frequency, which trees can split as well as this estimate needs."""
    columns = [np.zeros(len(rows))]
    for name in list(rows.raw)[:_MOST_COLUMNS]:
        codes = rows.codes(name)
        columns.append(codes if rows.is_number(name) else np.bincount(codes).argsort().argsort()[codes])
    return np.column_stack(columns).astype(float)


def _residuals(X: np.ndarray, rows: LabelledRows, train: np.ndarray, validation: np.ndarray) -> np.ndarray:
    import lightgbm

    y, weights = rows.outputs, rows.weights[train]
    models = (lightgbm.train(_MODEL, lightgbm.Dataset(X[train], output[train], weight=weights)) for output in y)
    return np.asarray(y[:, validation] - np.array([model.predict(X[validation], num_threads=1) for model in models]))


def _share_saved(rows: LabelledRows, harder: np.ndarray, easier: np.ndarray) -> float:
    """Of the RMSE, or for classes of the Brier score. It is 0 unless the saving is significant."""
    before, after = (harder**2).sum(axis=0), (easier**2).sum(axis=0)
    # A few large errors can hide a saving in the squares, and many small ones a saving in their sizes.
    savings = (before - after, np.sqrt(before) - np.sqrt(after))
    if before.mean() < _NO_LOSS or all(x.mean() <= _MIN_Z_SCORE * x.std() / np.sqrt(len(x)) for x in savings):
        return 0.0
    return float(1 - (after.sum() / before.sum()) ** (1 if rows.classes else 0.5))
