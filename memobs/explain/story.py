"""One turn, ready to be shown."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from memobs.explain import usage
from memobs.explain.expected import ExpectedFact
from memobs.explain.outdated import scanned_as
from memobs.explain.usage import Use
from memobs.explain.verdict import FactVerdict, judge
from memobs.scan.options import ScanOptions
from memobs.store import Database, FactMatch, StoredHit, StoredTrace, StoredTurn, TextMatch

USE_IS_ESTIMATED = (
    "Use is an estimate, from the words that a memory shares with the answer and not the query."
)
ASSUMED_INJECTED = "No assemble step was recorded, so everything retrieved is assumed to have been injected."


class ExplainedHit(NamedTuple):
    hit: StoredHit
    use: Use | None
    """None unless it was injected, and both its text and the answer were recorded."""
    expected: bool
    """Whether it holds the expected fact."""
    problem: str | None = None
    """``outdated`` or ``junk``, if a scan found it so."""

    @property
    def flags(self) -> list[str]:
        flags = {"out of date": self.hit.stale, f"belongs to {self.hit.owner}": self.hit.cross_owner}
        return [flag for flag, applies in flags.items() if applies] + [self.problem or ""] * bool(
            self.problem
        )


class TurnSearch(NamedTuple):
    trace: StoredTrace
    candidates: list[ExplainedHit]

    @property
    def summary(self) -> str:
        trace = self.trace
        if trace.status != "ok":
            return f"The search did not succeed ({trace.status}){f': {trace.error}' if trace.error else '.'}"
        parts = [f"{trace.retrieved:,} retrieved", f"{trace.injected:,} injected"]
        if cut := trace.retrieved - trace.injected:
            parts.append(f"{cut:,} cut before the prompt")
        if trace.tokens is not None:
            parts.append(f"{trace.tokens:,} tokens ({trace.counter})")
        if trace.latency is not None:
            parts.append(f"{1000 * trace.latency:,.0f} ms")
        return f"{', '.join(parts)}."

    @property
    def notes(self) -> list[str]:
        trace = self.trace
        notes = {
            ASSUMED_INJECTED: trace.assumed and trace.hits,
            f"Only the first {len(trace.hits):,} hits were kept.": len(trace.hits) < trace.retrieved,
            "Every hit has the same score, so the ranking says nothing.": trace.flat_scores,
            USE_IS_ESTIMATED: any(candidate.use for candidate in self.candidates),
        }
        return [note for note, applies in notes.items() if applies]


@dataclass(frozen=True)
class TurnStory:
    turn: StoredTurn
    searches: list[TurnSearch]
    verdict: FactVerdict | None


def story_of(
    db: Database,
    turn: StoredTurn,
    expected: TextMatch | None = None,
    owner: str | None = None,
    options: ScanOptions | None = None,
) -> TurnStory:
    """Explain a turn. *owner* says whose entries to look in for *expected*, if the turn does not."""
    fact = ExpectedFact(expected.text) if expected else None
    verdict = judge(db, turn, fact, owner, options) if fact else None
    return TurnStory(turn, [_search(db, trace, turn.answer, fact) for trace in turn.traces], verdict)


def _search(db: Database, trace: StoredTrace, answer: str | None, expected: FactMatch | None) -> TurnSearch:
    problems = scanned_as(db, trace)
    texts = {hit.rank: hit.text for hit in trace.hits if hit.injected and hit.text}
    uses = (
        dict(zip(texts, usage.estimate(answer, trace.query, [*texts.values()]), strict=True))
        if answer
        else {}
    )
    return TurnSearch(
        trace,
        [
            ExplainedHit(
                hit,
                uses.get(hit.rank),
                bool(expected and expected.found_in(hit.text)),
                problems.get(hit.entry),
            )
            for hit in trace.hits
        ],
    )
