"""Time zones: their names, and what their clocks show."""

import bisect
import datetime as dt
import re
import zoneinfo
from functools import cache
from typing import NamedTuple

_FIXED = re.compile(r"([-+])([01]\d|2[0-3]):([0-5]\d)")
# dateutil knows a zone only by its file.
_FILE = re.compile(r"tzfile\('(?:.*zoneinfo/)?(.+)'\)")
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_SECOND = dt.timedelta(seconds=1)
_FIRST, _LAST = ((_EPOCH.replace(year=year) - _EPOCH) // _SECOND for year in (1850, 2101))
# No zone changes its clocks twice within this many seconds.
_STEP = 3 * 86_400


class Clock(NamedTuple):
    """A zone as a step function, for the engine and for systems that know no zones."""

    # The rising times, in microseconds from 1970, at which the clocks change.
    transitions: list[float]
    # The microseconds by which they are ahead of UTC: at first, and from each transition on.
    offsets: list[float]


def zone_name(zone: dt.tzinfo | str) -> str | None:
    """Such as "Europe/Paris" or "+05:30". `None` if the zone has no name that others know."""
    if not isinstance(zone, str) and (offset := zone.utcoffset(None)) is not None:
        minutes = round(offset.total_seconds() / 60)
        hours, rest = divmod(abs(minutes), 60)
        return f"{'-' if minutes < 0 else '+'}{hours:02}:{rest:02}" if minutes else "UTC"
    name = found[1] if (found := _FILE.fullmatch(str(zone))) else str(zone)
    try:
        _rules(name)
    except ValueError:
        return None
    return name


@cache
def clock_of(name: str | None) -> Clock:
    """The changes from 1850 to 2100. Times without a zone are their own clock."""
    rules = _rules(name or "UTC")

    def offset(seconds: int) -> float:
        ahead = (_EPOCH + seconds * _SECOND).astimezone(rules).utcoffset()
        return (ahead or dt.timedelta()) / dt.timedelta(microseconds=1)

    clock = Clock([], [offset(_FIRST)])
    for end in () if isinstance(rules, dt.timezone) else range(_FIRST, _LAST, _STEP):
        if (after := offset(end)) != clock.offsets[-1]:
            near = range(end - _STEP, end + 1)
            first = bisect.bisect_left(near, True, key=lambda at: offset(at) != clock.offsets[-1])
            clock.transitions.append(near[first] * 1e6)
            clock.offsets.append(after)
    return clock


def _rules(name: str) -> dt.tzinfo:
    if name == "UTC":
        return dt.UTC
    if fixed := _FIXED.fullmatch(name):
        offset = dt.timedelta(hours=int(fixed[2]), minutes=int(fixed[3]))
        return dt.timezone(-offset if fixed[1] == "-" else offset)
    try:
        return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, OSError, ValueError):
        raise ValueError(f"the time zone {name!r} is not known here; pip install tzdata") from None
