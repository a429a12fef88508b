import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="package")
def shop():
    """A table and a target in which most families find something."""
    rng, rows = np.random.default_rng(0), 4000
    grade, store, item = (rng.integers(0, levels, rows) for levels in (5, 6, 60))
    lat, lon, mass, volume = (rng.uniform(low, low + 3, rows) for low in (48, 2, 1, 1))
    rating = rng.uniform(0, 20, 60)[item] + (unusual := rng.normal(size=rows))
    columns = {"grade": np.array(list("edcab"))[grade], "store": np.char.add("s", store.astype(str))}
    columns |= {"item": item * 37 % 101, "lat": lat, "lon": lon, "mass": mass, "volume": volume, "rating": rating}
    signal = grade + rng.normal(0, 2, 60)[item] + rng.normal(0, 1.5, (6, 60))[store, item] + unusual
    signal += 3 * mass / volume + 3 * np.sin(4 * lat) * np.cos(4 * lon)
    X = pl.DataFrame(columns).with_columns(pl.when(pl.int_range(rows) % 50 > 0).then("mass"))
    return X, signal + 30 + rng.normal(size=rows)
