"""Random rows and events, and a brute-force reference for their features, written from the documented rules."""

import datetime as dt
import statistics
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest

import featwright as fw

HOUR = dt.timedelta(hours=1)
# Each formula that the cases use, as plain Python.
FORMULAS = {
    None: lambda e: True,
    "amount": lambda e: e["amount"],
    "level": lambda e: e["level"],
    "units": lambda e: e["units"],
    "kind": lambda e: e["kind"],
    "amount * units": lambda e: None if e["amount"] is None else e["amount"] * e["units"],
    "kind == 'a'": lambda e: None if e["kind"] is None else e["kind"] == "a",
    "items_colour": lambda e: {1: "red", 2: "blue"}.get(e["item"]),
    "items_weight": lambda e: {1: 1.5, 3: 4.0}.get(e["item"]),
    "items_colour == 'red'": lambda e: e["item"] == 1,
}
ITEMS = pl.DataFrame({"item": [1, 2, 3], "colour": ["red", "blue", None], "weight": [1.5, None, 4.0]})


@dataclass
class World:
    """`clock` is "numbers", "naive" or "zoned". Spans are in hours. The zoned times cross a change of the clocks."""

    seed: int
    clock: str
    keys: tuple
    delay: int

    def __post_init__(self):
        rng = np.random.default_rng(self.seed)

        def sometimes_missing(values):
            return pl.Series(values).scatter(np.flatnonzero(rng.random(len(values)) < 0.1), None)

        def keys_and_times(count, users):
            return {
                "user": sometimes_missing(rng.integers(0, users, count)),
                "shop": sometimes_missing(rng.choice(["x", "y"], count)),
                "hours": sometimes_missing(rng.integers(0, 30, count)),
            }

        self.raw_rows = pl.DataFrame(keys_and_times(40, 5))
        self.raw_events = pl.DataFrame(keys_and_times(150, 4)).with_columns(
            amount=sometimes_missing(np.round(rng.normal(5, 20, 150), 2)),
            level=1e6 + rng.integers(0, 3, 150) / 8,
            units=rng.integers(0, 4, 150),
            kind=sometimes_missing(rng.choice(["a", "B", "c", "é"], 150)),
            item=rng.integers(1, 5, 150),
        )
        self.rows = self.timed(self.raw_rows, "cutoff", "America/New_York")
        self.events = self.timed(self.raw_events, "at", "Europe/Berlin")

    @property
    def tables(self):
        return {"log": self.events, "items": ITEMS}

    def timed(self, table, name, zone):
        time = pl.col("hours") / 10
        if self.clock != "numbers":
            time = pl.datetime(2023, 10, 28, 12) + pl.duration(hours="hours")
        if self.clock == "zoned":
            time = time.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
        return table.with_columns(time.alias(name)).drop("hours")

    def span(self, hours):
        return hours / 10 if self.clock == "numbers" else f"{hours}h"

    def related(self, events=None, items=ITEMS):
        events, nested = self.events if events is None else events, [fw.Related("items", items, on="item")]
        if self.clock is None:
            return [fw.Related("log", events, on=self.keys, time=False, related=nested)]
        delay = self.span(self.delay)
        return [fw.Related("log", events, on=self.keys, time="at", at="cutoff", delay=delay, related=nested)]

    @property
    def features(self):
        found = [("count", None, {}), ("distinct", "kind", {}), ("distinct", "items_colour", {})]
        found += [("count", None, {"where": "items_colour == 'red'"}), ("share", "kind == 'a'", {})]
        found += [(how, "amount", {}) for how in ("sum", "mean", "std", "min", "max")]
        found += [("sum", "amount * units", {"where": "kind == 'a'"}), ("std", "level", {})]
        found += [("mean", "items_weight", {}), ("max", "units", {})]
        if self.clock is None:
            return found
        found += [("slope", "amount", {}), ("since_first", None, {}), ("since_last", None, {"where": "kind == 'a'"})]
        found += [("last", "amount", {}), ("last", "kind", {"lag": 2}), ("last", "units", {"where": "kind == 'a'"})]
        found += [("last", "kind == 'a'", {})]
        found += [(how, "amount", {"half_life": 2}) for how in ("decayed_mean", "decayed_sum")]
        found += [
            (how, value, more | {"window": 5}) for how, value, more in found if "since" not in how and "lag" not in more
        ]
        return [*found, ("last", "amount", {"ago": 7, "window": 2}), ("distinct", "units", {"ago": 7, "window": 9})]

    def keywords(self, more):
        return {name: x if name in ("where", "lag") else self.span(x) for name, x in more.items()}

    def recipe(self, events=None):
        """Unfitted. Its outputs are the features, in order."""
        steps, names = [], [f"f{i}" for i in range(len(self.features))]
        for name, (how, value, more) in zip(names, self.features, strict=True):
            more = self.keywords(more)
            window, lag = more.pop("window", "all"), more.pop("lag", None)
            if how.startswith("since"):
                steps.append(fw.TimeSince("log", how.removeprefix("since_"), name=name, **more))
            elif lag:
                steps.append(fw.Lag("log", value, lag, name=name))
            else:
                steps.append(fw.Aggregate("log", value or [], how, window, name=name, **more))
        return fw.Recipe([*steps, fw.Keep(names)], related=self.related(events))

    def is_known(self, event, row):
        if self.clock is None:
            return True
        times = event["hours"], row["hours"]
        return None not in times and times[0] < times[1] and times[0] <= times[1] - self.delay

    def expected(self):
        """A list of values for each feature."""
        events, rows = self.raw_events.to_dicts(), self.raw_rows.to_dicts()
        known = [
            [e for e in events if self.is_known(e, row) and all(e[k] == row[k] is not None for k in self.keys)]
            for row in rows
        ]
        return [
            [self._value(row, own, how, value, **more) for row, own in zip(rows, known, strict=True)]
            for how, value, more in self.features
        ]

    def _value(self, row, events, how, value, where=None, window=None, ago=0, lag=1, half_life=None):
        if self.clock and row["hours"] is None:
            return None
        pairs = [(self.clock and row["hours"] - e["hours"], FORMULAS[value](e)) for e in events if FORMULAS[where](e)]
        if nearest := max(ago, self.delay):
            pairs = [(age, x) for age, x in pairs if nearest <= age < nearest + (window or 99)]
        elif window:
            pairs = [(age, x) for age, x in pairs if age <= window]
        if how == "last":
            pairs.sort(key=lambda pair: (-pair[0], pair[1] is not None, pair[1]))
            return pairs[-lag][1] if len(pairs) >= lag else None
        ages, values = [age for age, x in pairs if x is not None], [x for _, x in pairs if x is not None]
        hours_a_unit, weights = (
            10 if self.clock == "numbers" else 24,
            [0.5 ** (a / half_life) for a in ages if half_life],
        )
        try:
            return {
                "count": lambda: len(values),
                "distinct": lambda: len(set(values)),
                "sum": lambda: sum(values),
                "mean": lambda: statistics.fmean(values),
                "share": lambda: statistics.fmean(values),
                "std": lambda: statistics.stdev(values),
                "min": lambda: min(values),
                "max": lambda: max(values),
                "slope": lambda: -statistics.linear_regression(ages, values).slope * hours_a_unit,
                "since_first": lambda: max(ages) / hours_a_unit,
                "since_last": lambda: min(ages) / hours_a_unit,
                "decayed_mean": lambda: statistics.fmean(values, weights),
                "decayed_sum": lambda: sum(w * x for w, x in zip(weights, values, strict=True)),
            }[how]()
        except ValueError:  # too few values
            return None

    def check(self, result):
        """`result` is a frame or a list of dicts."""
        rows = result if isinstance(result, list) else result.to_dicts()
        columns = zip(*(row.values() for row in rows), strict=True)
        for feature, got, expected in zip(self.features, columns, self.expected(), strict=True):
            close = [pytest.approx(x, rel=1e-7, abs=1e-8) if isinstance(x, float) else x for x in expected]
            assert list(got) == close, feature


_SHAPES = [
    ("zoned", ("user",), 0),
    ("numbers", ("user", "shop"), 3),
    ("naive", (), 1),
    (None, ("shop", "user"), 0),
]


@pytest.fixture(params=_SHAPES, ids=lambda shape: str(shape[0]))
def world_of(request):
    """A function from a seed to a random world, of each shape in turn."""
    clock, keys, delay = request.param
    return lambda seed: World(seed, clock, keys, delay)
