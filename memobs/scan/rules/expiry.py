"""Entries about a time that has passed, worded as if it had not. The rules are for English."""

from __future__ import annotations

import re
from calendar import monthrange
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta

from memobs.core import clock
from memobs.scan.rules.claims import read_claim
from memobs.scan.rules.vocabulary import MONTHS, NUMBERS, WEEKDAYS

_GRACE = timedelta(days=1)
"""Allows for time zones."""
_DAYS = {
    "day": 1,
    "weekend": 7,
    "week": 7,
    "sprint": 21,
    "month": 31,
    "quarter": 92,
    "semester": 183,
    "year": 366,
}
_SEASON_ENDS = {"spring": 6, "summer": 9, "autumn": 12, "fall": 12, "winter": 3, "christmas": 12}
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS) + "|sept"
_DAY = r"(?P<{}>\d\d?)(?:st|nd|rd|th)?".format
_WEEKDAY, _UNIT, _SEASON = ("|".join(names) for names in (WEEKDAYS, _DAYS, _SEASON_ENDS))

_TIME = re.compile(
    rf"""\b(?:
        (?P<iso>20\d\d-\d\d-\d\d)
        | (?:{_DAY("before")}\ (?:of\ )?)?(?P<month>{_MONTH})\.?
            (?:\ {_DAY("after")})?(?:,?\ (?P<year>20\d\d))?
        | (?:q(?P<quarter>[1-4])|(?P<named>{_SEASON})|in|by|until|end\ of)\ (?P<in_year>20\d\d)
        | (?P<near>today|tonight|tomorrow|this\ (?:morning|afternoon|evening))(?!['’]s)
        | (?P<which>this(?:\ coming)?|next|(?:end|rest)\ of\ the)
            \ (?:(?P<unit>{_UNIT})|(?P<season>{_SEASON})|{_WEEKDAY})
        | (?:in|(?P<coming>the\ next|(?:is|are)\ in))
            \ (?P<count>\d\d?|an?|{"|".join(NUMBERS)})\ (?P<units>{_UNIT})s?
        | (?:on|by|until)\ (?P<weekday>{_WEEKDAY})
    )\b""",
    re.VERBOSE,
)
_AHEAD = re.compile(
    r"\b(?:will|going "
    r"to|plan(?:s|ning|ned)?|intends?|due|scheduled|until|deadline|upcoming|ends|expires|booked"
    r"|appointment|remind|needs? to|ha(?:s|ve) to|aims? to|interview|wants to|hopes? to|tickets|"
    r"(?:is|are|am|'m) "
    r"(?:\w+ing|set|on(?= \w+ \d| \d)))\b"
)
_TIMELESS = re.compile(
    r"\b(?:every|each|always|usually|daily|weekly|monthly|yearly|annual(?:ly)?|birthday|anniversary|born|since|ago"
    r"|as of|was|were|had|last|must|should|typically|within|next day)\b"
)


def names_a_time(text: str) -> bool:
    """Whether the text has a time that depends on when it was written, such as "tomorrow"."""
    return any(time["near"] or time["which"] or time["count"] for time in _TIME.finditer(text.lower()))


def expired_on(text: str, written_at: int | None, now: int) -> date | None:
    """The last day that the entry speaks of, if that has passed and the entry still looks forward to it.

    Without *written_at*, only a date with its year can be placed.
    """
    line = text[:1_000].lower()[: len(text)]
    times = list(_TIME.finditer(line))
    if not times or len(text) > 1_000 or _TIMELESS.search(line):
        return None
    ahead = bool(_AHEAD.search(line))
    if read_claim(text).event and not re.search(r"\b(?:will|next|tomorrow|upcoming|planning|plans)\b", line):
        return None
    written = clock.to_datetime(written_at).date() if written_at else None
    # A capital in the middle of the text marks a title, such as "The Day After Tomorrow".
    times = [time for time in times if not (time["near"] and time.start() and text[time.start()].isupper())]
    ends = [end for time in times for end in _ends(time, text, written, ahead)]
    # A date from before the entry was written is history, whatever the tense.
    if not ends or max(ends) < (written or date.min):
        return None
    return max(ends) if max(ends) < clock.to_datetime(now).date() - _GRACE else None


def _ends(time: re.Match[str], text: str, written: date | None, ahead: bool) -> Iterator[date]:
    """The last day of *time*, if it can be placed. A calendar date counts only if the entry looks *ahead*."""
    with suppress(ValueError):
        if time["iso"] or time["in_year"] or time["month"]:
            if ahead:
                yield _calendar_end(time, text, written)
        elif written is None:
            yield date.max
        elif time["near"]:
            yield written + timedelta(days=time["near"] == "tomorrow")
        elif time["season"]:
            yield _next(
                written + timedelta(days=183 * (time["which"] == "next")), _SEASON_ENDS[time["season"]], None
            )
        elif time["which"]:
            periods = 1 + (time["which"] == "next")
            if time["unit"] == "year":
                yield date(written.year + periods - 1, 12, 31)
            else:
                yield written + timedelta(days=periods * _DAYS[time["unit"] or "week"])
        elif ahead or time["coming"]:
            count = (
                int(NUMBERS.get(time["count"], time["count"]))
                if time["count"] not in (None, "a", "an")
                else 1
            )
            yield written + timedelta(days=count * _DAYS[time["units"] or "week"])


def _calendar_end(time: re.Match[str], text: str, written: date | None) -> date:
    """Raises `ValueError` for what is no date, such as 31 June or the verb "may"."""
    if time["iso"]:
        return date.fromisoformat(time["iso"])
    if time["in_year"]:
        month = 3 * int(time["quarter"]) if time["quarter"] else _SEASON_ENDS.get(time["named"], 12)
        return _day(int(time["in_year"]) + (time["named"] == "winter"), month, None)
    day, month = time["before"] or time["after"], [name[:3] for name in MONTHS].index(time["month"][:3]) + 1
    if time["year"]:
        return _day(int(time["year"]), month, day)
    if not day and not re.search(r"\b(?:in|by|until|for|of|next) $", text[: time.start()].lower()):
        raise ValueError(time[0])
    return _next(written, month, day) if written else date.max


def _next(start: date, month: int, day: str | None) -> date:
    this_year = _day(start.year, month, day)
    return this_year if this_year >= start else _day(start.year + 1, month, day)


def _day(year: int, month: int, day: str | None) -> date:
    """With no *day*, the last of the month."""
    return date(year, month, int(day) if day else monthrange(year, month)[1])
