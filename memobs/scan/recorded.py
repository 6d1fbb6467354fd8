"""Scanning the entries that the database holds, and storing the problems for the curves and checks."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from memobs.core import log
from memobs.core.errors import EventStoreError
from memobs.records import feedback
from memobs.scan.problems import ProblemType, StoreProblem
from memobs.scan.scanner import Scanned, Scanner
from memobs.store import Database, ProblemRow, ScannedEntry, injections, scans, verdicts
from memobs.text.terms import terms


def scan_recorded(
    scanner: Scanner, system: str | None = None, only: Collection[str] = (), changed_only: bool = False
) -> Iterator[Scanned]:
    """Scan every owner, or *only* these, a batch at a time. Read it to its end.

    With *changed_only*, an owner is skipped if nothing of theirs has changed since the last scan.
    """
    db = scanner.db
    # A later trace may follow a write that this scan does not see, so it is left for the next.
    last_trace = 0
    with _unless_events_are_away():
        last_trace = injections.newest_trace(db)
    for name, owners in scans.owners_by_system(db).items():
        if system not in (None, name):
            continue
        settings = f"{scanner.judge} {scanner.tools.junk.name}"
        signatures = {
            owner: f"{entries} {checksum} {settings}" for owner, (entries, checksum, _) in owners.items()
        }
        sizes = {
            o: its.entries for o, its in owners.items() if not changed_only or its.signature != signatures[o]
        }
        emptied = dict.fromkeys(set(verdicts.owners_scanned(db, name)) - owners.keys(), 0)
        wanted = {owner: size for owner, size in (sizes | emptied).items() if not only or owner in only}
        for batch in scanner.batches(wanted):
            by_owner = scans.live_entries(db, name, batch)
            entries, problems, unfinished = scanner.scan(name, by_owner, inherit=True)
            rows = [row for problem in problems for row in _rows(name, problem)]
            finished = {owner: signatures.get(owner, "") for owner in batch if owner not in unfinished}
            corrected = {
                o for o in batch if o in owners and not (owners[o].signature or "").endswith(settings)
            }
            added = scans.save_problems(db, name, by_owner, rows, finished, corrected)
            with _unless_events_are_away():
                _count_echoes(db, problems, {r.entry for r in added if r.type == ProblemType.DUPLICATE})
            yield Scanned(entries, [problem._replace(system=name) for problem in problems], unfinished)
        scans.note_scan(db, name, scanner.tools.judge is not None, scanner.now)
    with _unless_events_are_away():
        injections.count_bad_injections(db, last_trace)


@contextmanager
def _unless_events_are_away() -> Iterator[None]:
    """The entries are still scanned while ClickHouse is down. A later scan counts the injections."""
    try:
        yield
    except EventStoreError as error:
        log.warning("the scan cannot read traces", key="scan events", error=error)


def _rows(system: str, problem: StoreProblem) -> Iterator[ProblemRow]:
    """What the rollups count of a problem. It begins when the last of the entries involved arrived."""
    pairs: Sequence[tuple[ScannedEntry, ScannedEntry | None]] = []
    if problem.type is ProblemType.JUNK:
        pairs = [(problem.entries[0], None)]
    elif problem.type is ProblemType.CONTRADICTION:
        pairs = [(entry, problem.first_rival) for entry in problem.faulty]
    elif problem.type is ProblemType.DUPLICATE:
        # Exact and near copies are counted as they are stored, so only each further wording counts here.
        arrived = sorted(problem.entries, key=lambda entry: (entry.seen_at, entry.pk))
        wordings: dict[int, ScannedEntry] = {}
        for entry in arrived:
            wordings.setdefault(entry.gist, entry)
        first, *reworded = wordings.values()
        pairs = [(entry, first) for entry in reworded]
    for entry, other in pairs:
        since = max(entry.seen_at, other.seen_at if other else 0)
        row = (entry.pk, problem.type.value, since, system, entry.owner, entry.version, other and other.pk)
        yield ProblemRow(*row, problem.ordered, problem.judge or "")


def _count_echoes(db: Database, problems: Sequence[StoreProblem], new_copies: set[int]) -> None:
    """Find the ADDs that reworded an entry that had just been injected, unless the user had repeated it."""
    echoes = []
    for problem in problems:
        group = {entry.pk for entry in problem.entries} if problem.type is ProblemType.DUPLICATE else set()
        for pk in group & new_copies:
            if found := injections.add_after_trace(db, pk, feedback.WINDOW):
                add, trace = found
                written, said = terms(add.text_after or ""), terms(trace.query or "")
                injected = any(hit.injected and hit.entry in group - {pk} for hit in trace.hits)
                if injected and trace.query is not None and 2 * len(written & said) < len(written):
                    echoes.append(add)
    injections.mark_echoes(db, echoes)
