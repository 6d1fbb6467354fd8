"""Finding the problems in a store's entries, a few owners at a time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from memobs.core import clock
from memobs.scan.comparing import Advance, Comparer, OwnerVerdicts, obstacle
from memobs.scan.options import WORDS, Tools
from memobs.scan.problems import ProblemType, StoreProblem, related
from memobs.scan.rules.expiry import expired_on
from memobs.store import Database, ScannedEntry, erased_among, verdicts

_ENTRIES_AT_ONCE = 2_000


class Scanned(NamedTuple):
    entries: list[ScannedEntry]
    problems: list[StoreProblem]
    unfinished: set[str]
    """The owners with pairs that got no verdict."""


class Scanner:
    """*db* keeps the verdicts. Without *keep_vectors*, it keeps nothing that gives a text away."""

    def __init__(
        self, db: Database, tools: Tools, advance: Advance | None = None, keep_vectors: bool = True
    ) -> None:
        self.db, self.tools, self.now = db, tools, clock.now()
        self.advance: Advance = advance or (lambda doing, done, total: None)
        self._comparer = tools.judge and Comparer(db, tools.judge, tools.embedder, self.advance, keep_vectors)
        self.judged = 0
        self.not_judged = Counter[str]()
        """Entries that could not be compared by meaning, by the reason."""

    @property
    def judge(self) -> str:
        return self.tools.judge.name if self.tools.judge else WORDS

    def batches(self, sizes: Mapping[str, int]) -> Iterator[list[str]]:
        """Group the owners, so that the models get full batches and the database few transactions."""
        batch: list[str] = []
        done, size, total = 0, 0, sum(sizes.values())
        for place, (owner, entries) in enumerate(sizes.items(), 1):
            batch.append(owner)
            size += entries
            if size + len(batch) >= _ENTRIES_AT_ONCE or place == len(sizes):
                self.advance("Scanning entries", done, total)
                yield batch
                batch, done, size = [], done + size, 0

    def scan(
        self, system: str, by_owner: Mapping[str, Sequence[ScannedEntry]], inherit: bool = False
    ) -> Scanned:
        """With *inherit* and no judge, the verdicts of each owner's last judge still count."""
        wrong = verdicts.marked_wrong(self.db, by_owner)
        problems, facts = [], {}
        for owner, entries in by_owner.items():
            found = [problem for entry in entries for problem in self._alone(entry, wrong[owner])]
            junk = {problem.entries[0] for problem in found if problem.type is ProblemType.JUNK}
            problems += found
            facts[owner] = [entry for entry in entries if entry not in junk]
        if self._comparer:
            erased = erased_among(self.db, facts)
            self.not_judged += Counter(
                {"belong to an erased owner": sum(len(facts[owner]) for owner in erased)}
            )
            texts = {owner: self._texts(entries) for owner, entries in facts.items() if owner not in erased}
            judged = self._comparer.compare(system, texts)
        else:
            judged = self._earlier_verdicts(system, by_owner) if inherit else {}
        for owner, entries in facts.items():
            problems += related(entries, judged.get(owner, OwnerVerdicts(WORDS, {})), wrong[owner])
        everything = [entry for entries in by_owner.values() for entry in entries]
        return Scanned(
            everything, problems, {owner for owner, result in judged.items() if not result.finished}
        )

    def _alone(self, entry: ScannedEntry, wrong: Collection[tuple[str, int, int]]) -> Iterator[StoreProblem]:
        """The problems that an entry has by itself."""
        if entry.secret:
            yield StoreProblem(ProblemType.SECRET, [entry], [entry])
        if entry.text is None:
            return
        itself, rules = (entry.gist, entry.gist), self.tools.junk.name
        if (ProblemType.JUNK, *itself) not in wrong and (kind := self.tools.junk.kind_of(entry.text)):
            yield StoreProblem(ProblemType.JUNK, [entry], [entry], None, kind, rules, [itself])
        elif (ProblemType.EXPIRED, *itself) not in wrong and (
            day := expired_on(entry.text, entry.written_at, self.now)
        ):
            reason = f"about a time that was over by {day}"
            yield StoreProblem(ProblemType.EXPIRED, [entry], [entry], None, reason, rules, [itself])

    def _texts(self, entries: Sequence[ScannedEntry]) -> dict[int, str]:
        assert self.tools.judge
        texts: dict[int, str] = {}
        for entry in entries:
            if reason := obstacle(entry.text, self.tools.judge):
                self.not_judged[reason] += 1
            else:
                self.judged += 1
                texts.setdefault(entry.gist, entry.text or "")
        return texts

    def _earlier_verdicts(self, system: str, owners: Collection[str]) -> dict[str, OwnerVerdicts]:
        judges = {owner: done.judge for owner, done in verdicts.compared(self.db, system, owners).items()}
        known = verdicts.of_pairs(self.db, judges)
        return {owner: OwnerVerdicts(judge, known[owner]) for owner, judge in judges.items()}
