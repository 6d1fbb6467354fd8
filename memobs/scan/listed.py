"""Scanning entries that were read from a source, and that the database does not hold."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from memobs.core.events import Hit, Inventory, Origin
from memobs.core.settings import Settings
from memobs.records.prepare import Preparer
from memobs.records.types import InventoryRecord
from memobs.scan.problems import ProblemType, StoreProblem
from memobs.scan.scanner import Scanned, Scanner
from memobs.store import ScannedEntry, verdicts
from memobs.text.tokens import counter_for
from memobs.text.words import gist

SEARCH_K = 10
_MAX_QUERY = 500


def scan_listed(
    scanner: Scanner, name: str, hits: Sequence[Hit], settings: Settings, whole: bool = True
) -> Iterator[Scanned]:
    """Scan *hits*, which all have a text. An entry's `pk` is its place among them.

    *name* is the source's, and tells a later scan what has been compared. If the hits are the *whole*
    source, what is kept for owners who have left it is deleted.
    """
    preparer = Preparer(settings._replace(store_text=True), scanner.db.hash_key, counter_for(settings.tokens))
    listing = preparer.prepare(Inventory(Origin(scanner.now), tuple(hits)), "")
    assert isinstance(listing, InventoryRecord)
    by_owner = defaultdict(list)
    for place, (id, owner, scope, kind, text, written_at, created_at, context) in enumerate(listing.entries):
        assert text is not None
        content, tokens, digest, its_gist, secret = text
        entry = ScannedEntry(owner or "", id, content, digest, its_gist, tokens, secret, written_at, pk=place)
        by_owner[entry.owner].append(
            entry._replace(context=f"{scope}/{kind}/{context}", created_at=created_at)
        )
    system = f"scan:{preparer.scrubber.fingerprint(name)}"
    owners = [*by_owner, *(verdicts.owners_scanned(scanner.db, system) if whole else ())]
    for batch in scanner.batches({owner: len(by_owner[owner]) for owner in owners}):
        yield scanner.scan(system, {owner: by_owner[owner] for owner in batch})


def cut_off(
    entries: Sequence[ScannedEntry], hits: Sequence[Hit], reasons: Mapping[str, str]
) -> list[StoreProblem]:
    """The entries that the source itself shows to be unreachable. *reasons* goes by id."""
    found = ((entry, reasons.get(hits[entry.pk].id or "")) for entry in entries)
    return [StoreProblem(ProblemType.UNREACHABLE, [e], [e], reason=reason) for e, reason in found if reason]


def sample_to_search(
    entries: Sequence[ScannedEntry], problems: Sequence[StoreProblem], size: int
) -> list[ScannedEntry]:
    """The same sample for the same store. Junk is left out, and so are duplicates, which crowd each other."""
    excused = {e for p in problems if p.type in (ProblemType.JUNK, ProblemType.DUPLICATE) for e in p.entries}
    rest = sorted((entry for entry in entries if entry not in excused), key=lambda entry: entry[:2])
    return random.Random(0).sample(rest, min(size, len(rest)))


def not_found(
    entry: ScannedEntry, hit: Hit, search: Callable[[str, str | None], Sequence[Hit]]
) -> StoreProblem | None:
    """Search for an entry by its own words. *hit* is the entry as it was listed."""
    for found in search((hit.text or "")[:_MAX_QUERY], hit.owner):
        if (hit.id and found.id == hit.id) or gist(found.text or "") == gist(hit.text or ""):
            return None
    reason = f"not among the first {SEARCH_K} hits for its own words"
    return StoreProblem(ProblemType.UNREACHABLE, [entry], [entry], reason=reason)
