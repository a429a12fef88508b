"""Time zones: by name, or as a fixed offset such as `+05:30`."""

from __future__ import annotations

import datetime as dt
import os
import re
import zoneinfo

from featwright.errors import ParameterError, nearest

ZONED_YEARS = (1900, 2099)  # beyond these, engines' tables of zones disagree
_FIXED = re.compile(r"([+-])([01][0-9]|2[0-3]):?([0-5][0-9])?")
# Zones that keep one offset all year, for the offsets that no Etc/GMT zone has.
_ZONE_OF_MINUTES = {
    -570: "Pacific/Marquesas", 270: "Asia/Kabul", 330: "Asia/Kolkata", 345: "Asia/Kathmandu", 390: "Asia/Yangon",
    525: "Australia/Eucla", 570: "Australia/Darwin",
}  # fmt: skip
# A zone with summer time for each standard offset, in hours.
SUMMER_TIME_ZONES = {
    -9: "America/Anchorage", -8: "America/Los_Angeles", -7: "America/Denver", -6: "America/Chicago",
    -5: "America/New_York", -4: "America/Halifax", -3.5: "America/St_Johns", -1: "Atlantic/Azores", 0: "Europe/London",
    1: "Europe/Paris", 2: "Europe/Athens", 9.5: "Australia/Adelaide", 10: "Australia/Sydney", 12: "Pacific/Auckland",
}  # fmt: skip


def fixed_offset(zone: str) -> int | None:
    """The seconds by which a zone such as `+05:30` is ahead of UTC. None for a zone with a name."""
    match = _FIXED.fullmatch(zone)
    return None if match is None else int(f"{match[1]}{int(match[2]) * 3_600 + int(match[3] or 0) * 60}")


def offset_name(seconds: float) -> str:
    """`+05:30`."""
    return "{}{:02}:{:02}".format("-" if seconds < 0 else "+", *divmod(int(abs(seconds)) // 60, 60))


def zone_of_offset(zone: str) -> str | None:
    """A named zone that always has this fixed offset, as Polars needs one. None if there is none."""
    seconds = fixed_offset(zone)
    if seconds is None or seconds % 3_600:
        return _ZONE_OF_MINUTES.get((seconds or 0) // 60)
    return "UTC" if not seconds else f"Etc/GMT{-seconds // 3_600:+}" if -12 <= seconds // 3_600 <= 14 else None


def allow_fixed_offsets() -> None:
    """Unless told otherwise, Polars panics at a column whose zone is an offset such as `+05:30`."""
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")


def named_zone(name: str) -> zoneinfo.ZoneInfo:
    try:
        return zoneinfo.ZoneInfo(name)
    except (ValueError, TypeError, LookupError, OSError):
        raise ParameterError(
            f"There is no time zone {name!r}.{nearest(name, zoneinfo.available_timezones())}"
        ) from None


def tzinfo(zone: str) -> dt.tzinfo:
    seconds = fixed_offset(zone)
    return named_zone(zone) if seconds is None else dt.timezone(dt.timedelta(seconds=seconds))
