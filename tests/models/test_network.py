"""The neural network: what its embeddings let it learn, odd inputs, and its file."""

import numpy as np
import pytest

from featwright.models import FAMILIES, Dataset, Problem
from featwright.models.base import pack_arrays, unpack_arrays
from featwright.models.network import NetworkModel


def fitted(X, y, classes=0, weights=None, **settings):
    family, problem = FAMILIES["mlp"], Problem(classes)
    return family.fit(Dataset(X, y, weights), problem, family.defaults(*X.shape, problem) | {"steps": 300} | settings)


def test_bins_let_it_follow_a_skewed_feature_and_its_missing_values():
    z = np.random.default_rng(0).normal(size=2_000)
    X, y = np.exp(3 * z)[:, None], np.sin(3 * z)
    X[::10], y[::10] = np.nan, 2
    with_bins, without = (np.std(fitted(X, y, bins=bins).predict(X) - y) for bins in (24, 0))
    assert with_bins < min(0.2, without / 2)


def test_it_follows_the_heavier_rows():
    y = np.arange(400) % 2
    model = fitted(np.zeros((400, 1)), y, classes=2, weights=1 + 3.0 * y)
    assert model.predict(np.zeros((1, 1)))[0, 1] == pytest.approx(0.8, abs=0.03)


@pytest.mark.parametrize("column", [[np.nan] * 4, [7.0] * 4, [0, 0, 0, 1e-200], [-1e300, 0, 1, 1e300], [0, 0, 0, 1]])
def test_any_column_gives_finite_predictions(column):
    X = np.tile(column, 10).astype(float)[:, None]
    model = fitted(X, np.arange(40.0) % 4 - 1.5, steps=40)
    assert np.abs(model.predict(np.array([[np.nan], [1e308], [-1e308], [0.0]]))).max() < 100


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("feature", lambda x: x + 2),
        ("low", lambda x: x[1:]),
        ("high", lambda x: x - 100),
        ("layer_1", lambda x: x[1:]),
        ("layer_2", lambda x: x * np.nan),
    ],
)
def test_a_damaged_file_is_refused(name, damage):
    X = np.random.default_rng(0).normal(size=(50, 2))
    model = fitted(X, X[:, 0], steps=5)
    arrays = unpack_arrays(model.to_bytes())
    assert NetworkModel.from_bytes(pack_arrays(arrays), 2, 0).predict(X) == pytest.approx(model.predict(X), 1e-12)
    with pytest.raises(ValueError, match=r"network|features"):
        NetworkModel.from_bytes(pack_arrays(arrays | {name: damage(arrays[name])}), 2, 0)
