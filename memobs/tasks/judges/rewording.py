"""One wording for what people say in several ways. It is applied before a text is read."""

from __future__ import annotations

import re

from memobs.tasks.judges import numbers, times

_SYNONYMS = """
    friend buddy pal, friends buddies pals, movie film, movies films, car automobile, bicycle bike,
    apartment flat, vacation holiday, vacations holidays, doctor physician, lawyer attorney, couch sofa,
    television tv, phone cellphone smartphone, happy glad, big large, buy purchase,
    bought purchased, start begin, started began, shop store, colleague coworker, colleagues coworkers,
    puppy pup, gift present, gifts presents, sick ill, trash garbage rubbish, mentoring mentorship
"""
_USUAL = {other: first for first, *others in map(str.split, _SYNONYMS.split(",")) for other in others}
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\bUnited States of America\b|\bUSA?\b|\bU\.S\.(?:A\b\.?)?", "United States"),
        (r"\bUK\b|\bU\.K\.", "United Kingdom"),
        (r"\bNYC\b|\bNew York City\b", "New York"),
        (r"(?i)-(?:related|based|themed|oriented|focused|style)\b", ""),
        (r"(?i)\b(?:spend(?:s|ing)?|spent) (?:\w+ )?time (?:with|on|in|at)\b|\ba (?:bit|bunch) of\b", ""),
        (r"(?i)\b(?:additionally|furthermore|moreover|specifically|notably|overall|in addition),", ""),
        (r"\*\*|__", ""),
        # A verb after "and" begins a clause, and not one more item of a list.
        (r",? and (?=(?:is|are|was|were|has|have|had|will|would|can|does|did)\b)", ": "),
    ]
]
_OFFSET = re.compile(
    rf"(?P<count>\d{{1,3}}) (?P<unit>year|month)s? (?P<side>before|prior to|after) +(?P<anchor>{times.TOKEN})"
)
_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905


def reworded(text: str) -> str:
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return re.sub(r"\b[a-z]+\b|^[A-Z][a-z]+\b(?! [A-Z])", lambda m: _USUAL.get(m[0].lower(), m[0]), text)


def with_acronyms_of(names: str, text: str) -> str:
    """Spell out each word of *text*, such as MIT, that is the initials of a name in *names*."""
    for name in re.findall(r"[A-Z][a-z]+(?: (?:of |the |and )*[A-Z][a-z]+)+", names):
        # The first words may only begin the sentence, as in "At the Massachusetts Institute of Technology".
        for start in [match.start() for match in re.finditer("[A-Z]", name)][:-1][:3]:
            text = re.sub(rf"\b{''.join(re.findall('[A-Z]', name[start:]))}\b", name[start:], text)
    return text


def resolved(text: str) -> list[str]:
    """The month, and for years the year too, that a reply such as "a year before 5 March 2022" names."""
    match = _OFFSET.search(times.with_plain_dates(numbers.in_digits(text.lower())))
    if match is None or not (anchor := times.Time.of(match["anchor"])).year:
        return []
    months = int(match["count"]) * (12 if match["unit"] == "year" else 1)
    now = 12 * int(anchor.year) + int(anchor.month or 1) - 1
    year, month = divmod(now + months if match["side"] == "after" else now - months, 12)
    return [f"{_MONTHS[month]} {year}"] * bool(anchor.month) + [str(year)] * (match["unit"] == "year")
