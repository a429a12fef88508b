"""Reading a clean CSV file, against Polars' own reader: python benchmarks/reading.py [gigabytes]"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from timing import best_times, duration, header, machine, row

import featwright as fw

ROWS_AT_ONCE = 500_000


def synthetic(part):
    """An id, six fractions, four counts, three categories, a date and a boolean."""
    rng, rows = np.random.default_rng(part), ROWS_AT_ONCE
    columns = {"id": np.arange(rows) + part * rows}
    columns |= {f"measure{i}": rng.normal(50, 20, rows).round(4) for i in range(6)}
    columns |= {f"count{i}": rng.integers(0, 10**i, rows) for i in range(1, 5)}
    columns |= {f"kind{i}": "level " + pl.Series(rng.integers(0, 10**i, rows)).cast(pl.String) for i in range(1, 4)}
    columns |= {"day": pl.Series(rng.integers(15_000, 20_000, rows)).cast(pl.Date), "flag": rng.random(rows) < 0.5}
    return pl.DataFrame(columns)


FILES = {
    "numbers, categories, ISO dates": synthetic,
    "and codes with leading zeros": lambda part: synthetic(part).with_columns(
        code=pl.col("count4").cast(pl.String).str.zfill(5)
    ),
}


def main(gigabytes=1.0):
    machine("polars")
    header("File", "Size", "polars.read_csv", "fw.read", "Ratio")
    for name, make in FILES.items():
        with tempfile.TemporaryDirectory() as folder:
            path, parts = Path(folder, "table.csv"), 0
            with path.open("ab") as file:
                while path.stat().st_size < float(gigabytes) * 1e9:
                    make(parts).write_csv(file, include_header=not parts)
                    parts += 1
            codes = {"code": pl.String} if "code" in make(0).columns else None  # which Polars would read as numbers
            assert fw.read(path).equals(pl.read_csv(path, schema_overrides=codes))
            best = best_times({"polars": lambda p=path: pl.read_csv(p), "ours": lambda p=path: fw.read(p)}, least=5)
            size = f"{path.stat().st_size / 1e9:.2f} GB"
            row(name, size, *map(duration, best.values()), f"{best['ours'] / best['polars']:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
