"""Times as people read and write them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from math import inf

from memobs.core import clock
from memobs.core.errors import MemobsError

_DAYS_AGO = {"today": 0, "yesterday": 1}


def minute(at: int) -> str:
    return f"{clock.to_datetime(at):%Y-%m-%d %H:%M}"


def second(at: int) -> str:
    return f"{clock.to_datetime(at):%Y-%m-%d %H:%M:%S}"


def parse_moment(text: str | None, now: int) -> int | None:
    """Read a time, or a duration such as ``2h`` as that long before *now*."""
    if not text:
        return None
    plain = re.sub(r"\s*(?:utc|gmt|ago)$", "", text.strip().lower())
    if plain in _DAYS_AGO:
        return now - now % clock.DAY - _DAYS_AGO[plain] * clock.DAY
    try:
        if plain[-1:] in "smhdy" or re.search(r"\d ?w$", plain):
            return max(0, now - clock.parse_duration(plain))
        return now if plain == "now" else clock.parse_time(plain.replace("/", "-"))
    except MemobsError:
        raise MemobsError(
            f"{text!r:.60} is not a duration or a time; write it like 12h, 7d or 2026-03-01T09:30Z"
        ) from None


def names_a_day(text: str) -> bool:
    return text.strip().lower() in _DAYS_AGO or bool(re.fullmatch(r"\s*\d{4}[-/]\d\d[-/]\d\d\s*", text))


def parse_span(since: str, end: int) -> int:
    """How far back from *end* a ``--since`` reaches."""
    start = parse_moment(since, end)
    if start is None or start > end:
        raise MemobsError(f"--since {since!r:.60} must be a duration, or a time before {minute(end)} UTC")
    return end - start


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that an HTTP response asks its client to wait, if it does."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(KeyError, ValueError):
            if 0 <= (seconds := float(headers[name]) * unit) < inf:
                return seconds
    with suppress(KeyError, ValueError):
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - clock.now() / clock.SECOND)
    return None
