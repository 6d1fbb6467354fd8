"""Applying the application's own settings for text before an event leaves its process.

All that needs the raw text is worked out here: tokens, hashes, which hits were injected, and echoes. So the
agent stores the same as the application would have.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress

from memobs.events import (
    Assembly,
    Concealed,
    Concealment,
    Decision,
    Event,
    Failure,
    Hit,
    Inventory,
    Recall,
    Write,
)
from memobs.pacing import paced
from memobs.records.feedback import FeedbackDetector
from memobs.records.prepare import Preparer
from memobs.records.reaching import reached_parts
from memobs.records.types import text_id
from memobs.settings import Settings
from memobs.text.scripts import script_of

_TEXT_SETTINGS = ("store_text", "redact", "tokens", "max_text")


def is_needed(settings: Settings) -> bool:
    return any(getattr(settings, name) != Settings._field_defaults[name] for name in _TEXT_SETTINGS)


class Concealer:
    def __init__(self, preparer: Preparer) -> None:
        self._preparer, self._redacted = preparer, preparer.scrubber.text
        self._feedback = FeedbackDetector()

    def conceal(self, event: Event) -> Event:
        if isinstance(event, Recall):
            self._note_injected(event, [event], event.hits)
            return self._recall(event)
        if isinstance(event, Assembly):
            return self._assembly(event)
        if isinstance(event, Write):
            return event._replace(decisions=tuple(self._decision(each, event) for each in event.decisions))
        if isinstance(event, Inventory):
            return event._replace(entries=tuple(map(self._hit, paced(event.entries))))
        return event._replace(answer=self._redacted(event.answer))

    def _recall(self, recall: Recall) -> Recall:
        hits, injected = tuple(map(self._hit, recall.hits)), recall.injected
        if injected is not None:
            # A hit with no id is named by its text, and a name that fits no hit may be a text too.
            pairs = zip(hits, recall.hits, strict=True)
            injected = frozenset(hit.id or "" for hit, raw in pairs if (raw.id or raw.text) in injected)
        query, error, facts = (
            self._redacted(recall.query),
            self._error(recall.error),
            self._facts(recall.query),
        )
        return recall._replace(query=query, hits=hits, injected=injected, error=error, concealed=facts)

    def _assembly(self, step: Assembly) -> Assembly:
        query = (step.recalls[0].query if step.recalls else None) or step.query
        found = [hit for recall in step.recalls for hit in recall.hits] if step.recalls else step.kept or ()
        # Each entry once, or its copy would find its place in the prompt taken.
        distinct: dict[object, Hit] = {}
        for hit in found:
            distinct.setdefault((hit.owner or step.origin.owner, hit.id or hit.text), hit)
        hits = list(distinct.values())
        parts = self._note_injected(step, step.recalls, hits)
        kept = (
            None
            if parts is None
            else tuple(self._kept(*pair) for pair in zip(hits, parts, strict=True) if pair[1])
        )
        recalls, error = tuple(map(self._recall, step.recalls)), self._error(step.error)
        return Assembly(
            step.origin,
            self._redacted(step.query),
            recalls,
            None,
            kept,
            step.status,
            step.latency,
            error,
            self._facts(query),
        )

    def _kept(self, hit: Hit, part: str | bool | None) -> Hit:
        concealed = self._hit(hit)
        if isinstance(part, str) and part != hit.text:
            return concealed._replace(text=Concealed.of(None, self._preparer.count(part), 0, 0, False))
        return concealed

    def _note_injected(
        self, event: Recall | Assembly, recalls: Sequence[Recall], hits: Sequence[Hit]
    ) -> Sequence[str | bool | None] | None:
        first = recalls[0] if recalls else event
        query, texts = first.query or event.query, [hit.text for hit in hits]
        parts = reached_parts(event, recalls, [hit.id for hit in hits], texts, query)
        if event.status == "ok":
            injected = texts if parts is None else list(compress(texts, parts))
            tokens = sum(self._preparer.text(text).tokens for text in injected if text)
            system, owner = (
                event.origin.system or first.origin.system,
                event.origin.owner or first.origin.owner,
            )
            self._feedback.injected(
                system or "", owner, min(event.origin.at, first.origin.at), query, injected, tokens
            )
        return parts

    def _decision(self, decision: Decision, write: Write) -> Decision:
        origin, added = write.origin, (decision.op, decision.status) == ("ADD", "ok") and decision.text
        owner, digest = decision.owner or origin.owner, self._preparer.scrubber.digest
        return decision._replace(
            text=self._text(decision.text),
            before=self._text(decision.before),
            reason=self._redacted(decision.reason),
            message=self._redacted(decision.message),
            error=self._error(decision.error),
            replaces=(*decision.replaces, *(text_id(digest(text)) for text in decision.replaced_texts)),
            replaced_texts=(),
            echo=bool(added and self._feedback.repeats(origin.system or "", owner, origin.at, added)),
        )

    def _hit(self, hit: Hit) -> Hit:
        text = self._text(hit.text)
        return hit._replace(id=hit.id or text_id(self._preparer.text(hit.text or "").digest), text=text)

    def _text(self, raw: str | None) -> Concealed | None:
        return None if raw is None else Concealed.of(*self._preparer.text(raw))

    def _error(self, error: Failure | None) -> Failure | None:
        return error and Failure(error.type, self._redacted(error.message) or "")

    def _facts(self, query: str | None) -> Concealment:
        return Concealment(script_of(query) if query else None, self._preparer.counter)
