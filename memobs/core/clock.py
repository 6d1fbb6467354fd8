"""Time, which memobs keeps as whole microseconds since 1970 in UTC."""

from __future__ import annotations

import re
from datetime import UTC, datetime, timedelta
from time import time_ns

from memobs.core.errors import MemobsError

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

HEARTBEAT = MINUTE
"""How often a process says that it is running."""
SKEW = MINUTE
"""How far two clocks may disagree. A time that is further ahead than this is wrong."""
YEAR_2000 = 946_684_800 * SECOND

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_END = datetime(3000, 1, 1, tzinfo=UTC)
_UNITS = {"s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY, "y": 365 * DAY}


def now() -> int:
    return time_ns() // 1000


def hour_of(at: int) -> int:
    """The start of the hour that holds *at*."""
    return at - at % HOUR


def to_datetime(at: int) -> datetime:
    return _EPOCH + timedelta(microseconds=at)


def to_iso(at: int) -> str:
    return to_datetime(at).isoformat(timespec="seconds")


def parse_time(value: object) -> int:
    """Read a datetime, an ISO 8601 string or Unix seconds. With no offset, the time is in UTC."""
    moment = None
    try:
        if isinstance(value, datetime):
            moment = value
        elif isinstance(value, str):
            moment = datetime.fromisoformat(value.strip().upper())
        elif isinstance(value, int | float) and not isinstance(value, bool):
            moment = _EPOCH + timedelta(seconds=value)
    except (ValueError, OverflowError):
        pass
    if moment is not None and moment.tzinfo is None:
        moment = moment.replace(tzinfo=UTC)
    if moment is None or not _EPOCH <= moment < _END:
        raise MemobsError(f"{value!r:.60} is not a time; write it like 2026-03-01T09:30:00Z")
    return (moment - _EPOCH) // timedelta(microseconds=1)


def parse_duration(text: str) -> int:
    """Read a length of time such as ``90s``, ``15m``, ``12h``, ``30d``, ``6w`` or ``1y``."""
    match = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smhdwy])", text.strip().lower())
    if not match or float(match[1]) * _UNITS[match[2]] > 100 * _UNITS["y"]:
        raise MemobsError(f"{text!r:.60} is not a duration; write it like 15m, 12h or 30d, up to 100y")
    return round(float(match[1]) * _UNITS[match[2]])
