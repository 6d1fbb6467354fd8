"""The days that a time covers, to tell whether one time lies within another."""

from __future__ import annotations

import re
from calendar import monthrange
from datetime import date, timedelta

from memobs.tasks.judges.times import Time

_AWAY = re.compile(r"(\d{1,2})(week|weekend)(before|after)")
_SEASONS = {"spring": (3, 5), "summer": (6, 8), "autumn": (9, 11)}
_PARTS = {"early": (1, 10), "mid": (11, 20), "late": (21, 31), "1thweek": (1, 7), "lastweek": (22, 31)}


def lies_within(inner: Time, outer: Time) -> bool:
    try:
        (start, end), (first, last) = _days(inner), _days(outer)
    except (ValueError, OverflowError):
        return False
    return first <= start and end <= last


def _days(time: Time) -> tuple[date, date]:
    """The first day and the last. Raises `ValueError` if they cannot be told."""
    year, part = int(time.year), time.qualifier
    if not time.month and (not part or part in _SEASONS):
        first, last = _SEASONS.get(part, (1, 12))
        return date(year, first, 1), date(year, last, monthrange(year, last)[1])
    month = int(time.month)
    if not time.day and (not part or part in _PARTS):
        first, last = _PARTS.get(part, (1, 31))
        return date(year, month, first), date(year, month, min(last, monthrange(year, month)[1]))
    day = date(year, month, int(time.day))
    monday = day - timedelta(day.weekday())
    if not part:
        return day, day
    if part == "week":
        return monday, monday + timedelta(6)
    if not (match := _AWAY.fullmatch(part)):
        raise ValueError(part)
    weeks = int(match[1]) * (1 if match[3] == "after" else -1)
    if match[2] == "weekend":
        saturday = monday + timedelta(7 * (weeks - (weeks > 0 and day.weekday() < 5)) + 5)
        return saturday, saturday + timedelta(1)
    # "The week before" is the last calendar week, or the last seven days.
    week = monday + timedelta(7 * weeks)
    nearest = day + timedelta(7 * weeks + (6 if weeks < 0 else -6))
    return min(week, nearest), max(week + timedelta(6), nearest)
