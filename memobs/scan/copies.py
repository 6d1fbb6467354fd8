"""Proving that an entry can be deleted. Every clean-up list asks here, so no two disagree on what stays."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from memobs.core.clock import DAY
from memobs.records.scrubber import TRUNCATED
from memobs.scan.comparing import MAX_TEXT
from memobs.scan.rules.claims import read_claim
from memobs.scan.rules.expiry import names_a_time
from memobs.store import ScannedEntry
from memobs.text.redaction import MASK
from memobs.text.words import words

_PATH = re.compile(r"[/\\]")
"""In a link or a path, case may tell two things apart."""


def survivors(entries: Iterable[ScannedEntry]) -> dict[ScannedEntry, ScannedEntry]:
    """For each surplus entry of one system, the oldest entry with the same owner, context and text."""
    groups = defaultdict(list)
    for entry in entries:
        if entry.context is not None:
            groups[entry.owner, entry.context, wording(entry)].append(entry)
    found: dict[ScannedEntry, ScannedEntry] = {}
    for copies in groups.values():
        if len(copies) > 1 and (oldest := _oldest(copies)) and not _is_a_bare_value(oldest.text):
            dated = _may_be_an_event(oldest.text)
            found |= {
                c: oldest for c in copies if c is not oldest and not (dated and _day(c) != _day(oldest))
            }
    return found


def wording(entry: ScannedEntry) -> object:
    """What is equal for texts that differ only in case and spacing. For one not kept whole, its hash."""
    if entry.text is None or MASK in entry.text or entry.text.endswith(TRUNCATED):
        return entry.digest
    # The gist is of the raw text, so it tells apart what a user's own redaction made equal.
    return entry.gist, " ".join(word if _PATH.search(word) else word.lower() for word in entry.text.split())


def _oldest(copies: Sequence[ScannedEntry]) -> ScannedEntry | None:
    """None if that is not certain, since another listing of the store might then choose another."""
    if all(dates := [entry.created_at or 0 for entry in copies]):
        earliest = min(dates)
        copies = [entry for entry in copies if entry.created_at == earliest]
    first = min(copies, key=lambda entry: entry.pk)
    if any(dates) and not all(dates) and first.created_at not in (None, min(filter(None, dates))):
        return None
    return first if first is min(copies, key=lambda entry: (_in_natural_order(entry.id), entry.pk)) else None


def _in_natural_order(id: str) -> list[tuple[int, str]]:
    """A key by which ``m9`` comes before ``m10``."""
    return [(len(part) if n % 2 else 0, part) for n, part in enumerate(re.split(r"([0-9]+)", id))]


def _is_a_bare_value(text: str | None) -> bool:
    """Such as "Lisbon", which may be the home city under one id and the birthplace under another."""
    return text is not None and len(words(text)) <= 1 + text.startswith("{")


def _may_be_an_event(text: str | None) -> bool:
    """Such as "Took the insulin dose" or "Flies to Oslo tomorrow", which is another fact on another day."""
    return text is not None and (names_a_time(text[:MAX_TEXT]) or read_claim(text[:MAX_TEXT]).event)


def _day(entry: ScannedEntry) -> int | None:
    return entry.written_at and entry.written_at // DAY
