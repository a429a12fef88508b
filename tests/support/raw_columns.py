"""Raw columns with structure that discovery has to parse."""

import datetime as dt

import numpy as np


def readable(rng, rows):
    """Columns of raw values, each with the number that it hides."""
    n, start = rng.integers(1, 400, rows), dt.datetime(2020, 1, 1)
    words = np.array(["the", "a", "of", "item", "box", "late", "sent", "was", "very", "and", "order", "parcel"])
    flagged = rng.random(rows) < 0.3
    grades = np.array(["Poor", "Fair", "Good", "Very good", "Excellent"])
    lat, lon = rng.uniform(40, 42, rows), rng.uniform(-75, -73, rows)
    answers = rng.integers(0, 2, (12, rows))
    times = [dt.datetime.fromtimestamp(int(second), dt.UTC) for second in rng.integers(1.3e9, 1.6e9, rows)]
    years, hours, weekdays = np.array([(t.year, t.hour, t.weekday()) for t in times]).T
    minute = rng.integers(0, 1_400, rows)
    later = minute + n // 10
    return {
        "unit": ({"x": [f"{i * 10:,} kg" for i in n]}, n),
        "duration": ({"x": [f"{i // 60}h {i % 60}m" for i in n]}, n),
        "clock": ({"x": [f"{i // 20}:{i % 20 * 3:02}" for i in n]}, n),
        "date": ({"x": [f"{start + dt.timedelta(int(i)):%d.%m.%Y}" for i in n]}, (n + 2) % 7),
        "date as a number": ({"x": [int(f"{start + dt.timedelta(int(i)):%Y%m%d}") for i in n]}, (n + 2) % 7),
        "compact stamp": ({"x": [f"{t:%Y%m%dT%H%M%S}" for t in times]}, hours),
        "stamp as a number": ({"x": [int(f"{t:%Y%m%d%H}") for t in times]}, hours),
        "Unix time": ({"x": [int(t.timestamp()) for t in times]}, hours),
        "wordy date": ({"x": [f"{t:%a %b %d %H:%M:%S +0000 %Y}" for t in times]}, hours),
        "date in a sentence": ({"x": [f"Seen on {t:%Y-%m-%d}, by us" for t in times]}, weekdays),
        "date in columns": ({"a": years, "b": [f"{t:%B}" for t in times], "c": [t.day for t in times]}, weekdays),
        "times as numbers": ({"x": minute // 60 * 100 + minute % 60, "z": later // 60 * 100 + later % 60}, n // 10),
        "mixed units": ({"x": [f"{i / 100} kg" if i % 2 else f"{i * 10} g" for i in n]}, n),
        "middle number": ({"x": [f"{rng.integers(99)} x {i} x {rng.integers(99)}" for i in n]}, n),
        "coordinates in text": ({"x": [f"POINT ({b:.5f} {a:.5f})" for a, b in zip(lat, lon, strict=True)]}, lat),
        "part of a code": ({"x": [f"{rng.choice(list('ABC'))}/{i}/{rng.integers(1e5)}" for i in n]}, n),
        "word": (
            {"x": [" ".join([*rng.choice(words, 9), *["Broken!"] * int(f), *rng.choice(words, 2)]) for f in flagged]},
            flagged,
        ),
        "sentinel": ({"x": np.where(n % 9 == 0, 9999, n)}, np.where(n % 9 == 0, 200, n)),
        "grade": ({"x": grades[n % 5]}, n % 5),
        "family": ({f"answer_{i}": column for i, column in enumerate(answers)}, answers.sum(axis=0)),
        "place": ({"p": lat, "q": lon}, np.sin(5 * lat) * np.cos(6 * lon)),
    }
