"""Which of a trace's hits a newer entry had contradicted."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from memobs.scan.comparing import MAX_TEXT
from memobs.scan.problems import ProblemType
from memobs.scan.rules.claims import read_claim
from memobs.scan.rules.rivals import may_conflict
from memobs.store import Database, ProblemRow, StoredHit, StoredTrace, memories, scans
from memobs.text.display import shorten

_WORDS = {ProblemType.CONTRADICTION.value: "outdated", ProblemType.JUNK.value: "junk"}


def scanned_as(db: Database, trace: StoredTrace) -> dict[int | None, str]:
    """For each entry among the hits that a scan has found to be outdated or junk at the time, that word."""
    return {row.entry: _WORDS[row.type] for row in _problems(db, trace)}


def rivals_beside(db: Database, traces: Sequence[StoredTrace], right: StoredHit) -> Iterator[str]:
    """A sentence for each injected hit that contradicts *right*. It uses the rules, and no model."""
    for trace in traces:
        newer = {row.entry: row.other for row in _problems(db, trace) if row.other}
        for hit in trace.hits:
            if not hit.injected or hit.entry is None or hit.entry == right.entry:
                continue
            if newer.get(hit.entry, 0) == right.entry or _may_contradict(hit.text, right.text):
                what = "An outdated memory" if hit.entry in newer or hit.stale else _by_date(db, hit, right)
                yield f"{what} was injected beside it: {hit.id}, “{shorten(hit.text or '', 100)}”."


def rivals_of(traces: Sequence[StoredTrace], fact: str) -> list[StoredHit]:
    """The injected hits that seem to contradict a fact."""
    return [hit for trace in traces for hit in trace.hits if hit.injected and _may_contradict(hit.text, fact)]


def _problems(db: Database, trace: StoredTrace) -> list[ProblemRow]:
    at, rows = trace.occurred_at, scans.problems_of(db, (hit.entry for hit in trace.hits if hit.entry))
    return [
        row for row in rows if row.type in _WORDS and row.ordered and row.since < at < (row.until or at + 1)
    ]


def _may_contradict(a: str | None, b: str | None) -> bool:
    if not a or not b or max(len(a), len(b)) > MAX_TEXT:
        return False
    first, second = read_claim(a), read_claim(b)
    if first.everything == second.everything and bool(first.denied) == bool(second.denied):
        return False
    if (
        first.attributes & second.attributes
        and first.names & second.names
        and not (first.denied or second.denied)
    ):
        return False  # "Lives in Oslo" and "Moved to Oslo".
    # The share of words in common stands in for the similarity of vectors.
    shared = len(first.everything & second.everything) / (len(first.everything | second.everything) or 1)
    return may_conflict(first, second, shared and 0.4 + shared / 2)


def _by_date(db: Database, rival: StoredHit, right: StoredHit) -> str:
    found = (memories.numbered(db, hit.entry) for hit in (rival, right))
    its, ours = (memory.entry.written_at if memory else None for memory in found)
    if its is None or ours is None or its == ours:
        return "A memory that seems to contradict it"
    return (
        "An older memory that seems outdated" if its < ours else "A newer memory that seems to contradict it"
    )
