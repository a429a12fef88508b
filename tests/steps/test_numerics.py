import numpy as np
import pytest
from scipy.stats import f_oneway

from featwright.numerics.groups import variance_explained, variance_explained_from_sums

RNG = np.random.default_rng(0)
CODES = RNG.integers(0, 4, 60) * 2  # the odd codes have no rows
VALUES = 100 + CODES + RNG.normal(size=60) * 3


def test_variance_explained_agrees_with_an_analysis_of_variance():
    f = f_oneway(*(VALUES[code == CODES] for code in np.unique(CODES))).statistic
    assert variance_explained(CODES, VALUES) == pytest.approx(3 * f / (3 * f + 56))
    assert variance_explained(CODES, VALUES, adjusted=True) == pytest.approx(3 * (f - 1) / (3 * f + 56))


def test_sums_of_several_columns_give_the_same():
    columns = np.column_stack([VALUES, np.full(60, 0.1)])
    dummies = np.eye(7)[CODES].T
    shares = variance_explained_from_sums(dummies @ np.ones((60, 2)), dummies @ columns, (columns**2).sum(axis=0))
    assert shares.tolist() == pytest.approx([variance_explained(CODES, VALUES), 0])


def test_a_group_for_each_row_explains_nothing_beyond_chance():
    assert variance_explained(np.arange(60), VALUES, adjusted=True) == 0
