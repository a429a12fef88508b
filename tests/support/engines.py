import decimal
import math
import warnings

import polars as pl

import featwright as fw


def same(a, b, tolerance=1e-9):
    a, b = (float(x) if isinstance(x, decimal.Decimal) and x % 1 else x for x in (a, b))
    if isinstance(a, float) or isinstance(b, float):
        return a is not None and b is not None and math.isclose(a, b, rel_tol=tolerance, abs_tol=1e-12)
    return a == b and isinstance(a, bool) == isinstance(b, bool)


def assert_rows_equal(got, expected):
    assert len(got) == len(expected)
    for position, (a, b) in enumerate(zip(got, expected, strict=True)):
        assert list(a) == list(b)
        differences = {name: (a[name], b[name]) for name in a if not same(a[name], b[name])}
        assert not differences, f"in row {position}: {differences}"


def on_both_engines(fitted, table):
    """The Polars engine's output, once the row engine has been seen to agree."""
    batch = fitted.transform(table)
    assert_rows_equal([fitted.transform_row(row) for row in table.to_dicts()], batch.to_dicts())
    return batch


def applied(step, train, new=None, y=None):
    """A step fitted on one dict of columns and applied to another, as a dict of lists."""
    fitted = step.fit(pl.DataFrame(train, strict=False), y)
    table = pl.DataFrame(train if new is None else new, strict=False)
    return on_both_engines(fitted, table).to_dict(as_series=False)


def in_database(database, fitted, table, **options):
    """The rows of the exported query, once they have been seen to equal the Polars engine's."""
    database.load(table)
    with warnings.catch_warnings(action="ignore", category=fw.FeatwrightWarning):
        expected = fitted.transform(table)
        rows = database.rows(fitted.to_sql("t", database.dialect, **options))
    assert all(len(row) == expected.width for row in rows)
    names = [(a if len(b.encode()) > 63 else b) for a, b in zip(rows[0], expected.columns, strict=True)]  # shortened
    assert_rows_equal(rows, [dict(zip(names, row, strict=True)) for row in expected.iter_rows()])
    return rows
