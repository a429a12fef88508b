"""Lengths of time in text, such as `1h 30m`, `2 days`, `PT1H30M` and `30:00:00`."""

from __future__ import annotations

import re

_SECONDS_IN_UNIT = {
    "y|yrs?|years?": 31_557_600,
    "mos?|months?": 2_629_800,
    "w|wks?|weeks?": 604_800,
    "dt?|days?": 86_400,
    "h|hrs?|hours?": 3_600,
    "m|mins?|minutes?": 60,
    "s|secs?|seconds?": 1,
    "ms": 0.001,
}
# In lower-case text, each pattern captures a number of so many seconds. The duration is the sum of those that match.
DURATION_TERMS: dict[str, float] = {
    **{rf"(\d+(?:\.\d+)?)\s*(?:{unit})(?:[^a-z]|$)": seconds for unit, seconds in _SECONDS_IN_UNIT.items()},
    r"(\d+):\d\d": 3_600,
    r"\d:(\d\d)": 60,
    r"\d:\d\d:(\d\d(?:\.\d+)?)": 1,
}
WITH_UNITS = rf"(?i)^\s*(?:PT?)?(?:[\d.]+\s*(?:{'|'.join(_SECONDS_IN_UNIT)})[\s,]*)+$"
# Hours, minutes and seconds, as a spreadsheet shows a duration and as `write` writes one.
ELAPSED = r"^(-?)([0-9]{1,12}):([0-5][0-9])(?::([0-5][0-9](?:[.][0-9]{1,9})?))?$"
_ELAPSED = re.compile(ELAPSED)


def elapsed_seconds(text: str) -> float | None:
    """Of text that matches `ELAPSED`."""
    if not (match := _ELAPSED.fullmatch(text)):
        return None
    sign, hours, minutes, seconds = match.groups()
    return (-1 if sign else 1) * (float(hours) * 3_600 + float(minutes) * 60 + float(seconds or 0))
