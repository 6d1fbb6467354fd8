"""Turns, memories and writes as JSON. These shapes are public: keys may be added, and never taken away."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

from memobs.core import clock
from memobs.explain.life import Life
from memobs.store import EntryDetails, StoredDecision, StoredTurn

if TYPE_CHECKING:
    from memobs.explain.story import ExplainedHit, TurnSearch, TurnStory
    from memobs.explain.verdict import FactVerdict

Shape: TypeAlias = dict[str, Any]


def turn(turn: StoredTurn) -> Shape:
    return {
        "turn": turn.id,
        "at": clock.to_iso(turn.at),
        **_fields(
            turn,
            "owners",
            "systems",
            "conversation",
            "tags",
            "query",
            "retrieved",
            "injected",
            "outcome",
            "answer",
        ),
    }


def story(story: TurnStory) -> Shape:
    return {
        **turn(story.turn),
        "traces": list(map(_search, story.searches)),
        "writes": list(map(write, story.turn.decisions)),
        **(_verdict(story.verdict) if story.verdict else {}),
    }


def write(write: StoredDecision) -> Shape:
    return {
        "write": write.event_id,
        "at": clock.to_iso(write.occurred_at),
        "memory": write.memory_id,
        "text": write.text_after,
        "before": write.text_before,
        **_fields(
            write,
            "system",
            "owner",
            "turn",
            "op",
            "status",
            "cause",
            "reason",
            "evidence",
            "error",
            "replaces",
        ),
    }


def memory(memory: EntryDetails) -> Shape:
    entry = memory.entry
    return {
        "memory": entry.id,
        "owner": entry.owner or None,
        "text": memory.text,
        "live": entry.removed_at is None,
        **_fields(entry, "system", "scope", "kind", "recall_count", "removal"),
        **{
            name: None if at is None else clock.to_iso(at)
            for name, at in _fields(entry, "first_seen_at", "last_recalled_at", "removed_at").items()
        },
    }


def life(life: Life) -> Shape:
    return {
        **memory(life.memory),
        "copies": [copy.entry.id for copy in life.copies],
        "replaced_by": life.replacement and life.replacement.entry.id,
        "history": [
            {
                "at": clock.to_iso(step.at),
                "event": step.kind,
                "text": step.version and step.version.content,
                "write": step.write and write(step.write),
            }
            for step in life.steps
        ],
        "injections": [
            {
                "at": clock.to_iso(trace.occurred_at),
                **_fields(trace, "turn", "owner", "query"),
                "rank": hit.rank,
            }
            for trace, hit in life.injections
        ],
    }


def _search(search: TurnSearch) -> Shape:
    trace = search.trace
    return {
        "at": clock.to_iso(trace.occurred_at),
        **_fields(trace, "system", "owner", "query", "status", "error", "retrieved", "injected", "assumed"),
        **_fields(trace, "tokens", "counter", "latency", "trace_id"),
        "candidates": list(map(_candidate, search.candidates)),
    }


def _candidate(candidate: ExplainedHit) -> Shape:
    return {
        "memory": candidate.hit.id,
        **_fields(
            candidate.hit, "rank", "score", "tokens", "injected", "owner", "text", "stale", "cross_owner"
        ),
        "used_estimate": candidate.use and candidate.use.used,
    }


def _verdict(verdict: FactVerdict) -> Shape:
    return {
        "verdict": verdict.name,
        **_fields(verdict, "summary", "caveats", "confident"),
        "nearest": [{"memory": id, "text": text} for id, text in verdict.nearest],
        "action": verdict.advice,
        "memory": verdict.entry and verdict.entry.id,
        "write": verdict.write and write(verdict.write),
    }


def _fields(value: object, *names: str) -> Shape:
    return {name: getattr(value, name) for name in names}
