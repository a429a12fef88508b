"""Hyperparameter tuning: a Bayesian search by Optuna, or the user's grid."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from featwright.clock import time_is_up
from featwright.errors import ParameterError, no_such_choice
from featwright.models.base import Hyperparameters, ModelFamily

Grid = Mapping[str, Sequence[Any]]


def search(family: ModelFamily, error_of: Callable[[Hyperparameters], float | None], trials: int, seed: int) -> None:
    """Call `error_of` with each trial's hyperparameters. It returns None for a trial that failed."""
    import optuna

    with _quiet():
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(n_startup_trials=3, seed=seed))
        for _ in range(trials):
            if time_is_up():
                return
            trial = study.ask()
            error = error_of(family.suggest(trial))
            study.tell(trial, error, optuna.trial.TrialState.FAIL if error is None else None)


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    from optuna import logging

    level = logging.get_verbosity()
    logging.set_verbosity(logging.ERROR)
    try:
        yield
    finally:
        logging.set_verbosity(level)


def cells(family: ModelFamily, grid: Grid) -> list[Hyperparameters]:
    """Every combination of the grid's values."""
    for name, values in grid.items():
        if name not in family.known_settings():
            raise no_such_choice(f"A setting of {family.name}", name, family.known_settings())
        if not len(values):
            raise ParameterError(f"The grid has no values for {family.name}.{name}.")
    plain = [values.tolist() if hasattr(values, "tolist") else values for values in grid.values()]
    return [dict(zip(grid, cell, strict=True)) for cell in itertools.product(*plain)]
