"""From each row's fold to training and validation rows. Discovery, the leaderboard and the score all split here."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class RowSplit:
    """Positions of rows."""

    train: np.ndarray
    validation: np.ndarray


@dataclass(frozen=True, eq=False)
class RowFolds:
    """The fold of each row in memory, with the rules of the `Folds` that it was computed from."""

    of_row: np.ndarray
    trains_on: np.ndarray  # [a, b] says whether rows of fold a may be encoded or predicted from rows of fold b
    parts: int = 1  # with both time and groups, the folds in each span of time
    forward: bool = False  # whether the folds are ordered in time

    @property
    def present(self) -> np.ndarray:
        """The folds that have rows."""
        return np.unique(self.of_row)

    def training_folds(self, validation_folds: np.ndarray) -> np.ndarray:
        """A mask of the folds that every one of these may be predicted from."""
        return np.asarray(self.trains_on[validation_folds].all(axis=0))

    def split(self, validation_folds: np.ndarray) -> RowSplit:
        train = self.training_folds(validation_folds)[self.of_row]
        return RowSplit(np.flatnonzero(train), np.flatnonzero(np.isin(self.of_row, validation_folds)))
