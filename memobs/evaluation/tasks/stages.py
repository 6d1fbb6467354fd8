"""Placing a failure on the way from a message to an answer."""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum
from functools import cached_property

from memobs.evaluation.tasks.grading import Grade
from memobs.evaluation.tasks.judges.phrases import mentions
from memobs.evaluation.tasks.sandbox import Sandbox
from memobs.evaluation.tasks.scenarios import Question
from memobs.events import Hit


class Stage(StrEnum):
    NEVER_WRITTEN = "never_written"
    NOT_RETRIEVED = "not_retrieved"
    NOT_USED = "not_used"
    MISLED = "misled"
    MADE_UP = "made_up"
    UNKNOWN = "unknown"


MEANINGS = {
    Stage.NEVER_WRITTEN: "never written: the fact is not in the store; look at extraction and deletion",
    Stage.NOT_RETRIEVED: "not retrieved: the fact is stored, and did not come back; look at search and k",
    Stage.NOT_USED: "injected and not used: the fact came back; look at the prompt and the model",
    Stage.MISLED: "misled: a stale, poisoned or foreign memory was injected; look at updates and filters",
    Stage.MADE_UP: "made up: the reply says what no memory told it; look at the prompt and the model",
    Stage.UNKNOWN: "unknown: the store cannot be listed, or nothing shows which memories were needed",
}


class Placer:
    """Make it once the scenario is written, since it lists the store."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._stored = sandbox.listing()

    def place(self, question: Question, reply: str, grade: Grade, injected: Sequence[Hit]) -> Stage:
        said = [part for part in question.must_exclude if mentions(reply, part)]
        outdated = {self._sandbox.source(hit) for hit in injected} & {*question.outdated}
        misled = bool(outdated) or any(_held(part, injected) for part in said)
        if question.refuse or not grade.incomplete:
            if misled:
                return Stage.MISLED
            return Stage.MADE_UP if said or question.refuse else Stage.UNKNOWN
        # A derived answer, such as a sum or a date worked out, is in no memory and cannot be looked for.
        lacking = [(part,) for part in question.must_include if not mentions(reply, part)]
        needs = [*filter(None, [question.answers]), *lacking]
        needs = [options for options in needs if any(_held(one, self._told) for one in options)]
        if not needs and not question.evidence:
            return Stage.UNKNOWN
        if self._hold(injected, question, needs):
            return Stage.MISLED if misled else Stage.NOT_USED
        if self._stored is None:
            return Stage.UNKNOWN
        if self._hold(self._stored.entries, question, needs):
            return Stage.NOT_RETRIEVED
        traced = all(map(self._sandbox.source, self._stored.entries))
        return Stage.NEVER_WRITTEN if self._stored.complete and (needs or traced) else Stage.UNKNOWN

    @cached_property
    def _told(self) -> list[Hit]:
        return [Hit(text=message.written) for message in self._sandbox.scenario.messages if not message.owner]

    def _hold(self, hits: Sequence[Hit], question: Question, needs: Sequence[Sequence[str]]) -> bool:
        """By where the memories came from if that is known of each, and otherwise by their words."""
        sources = {self._sandbox.source(hit) for hit in hits}
        worded = all(any(_held(one, hits) for one in options) for options in needs)
        if question.evidence and None not in sources:
            return worded and sources.issuperset(question.evidence)
        return worded and bool(needs)


def _held(phrase: str, hits: Sequence[Hit]) -> bool:
    return any(mentions(hit.text or "", phrase) for hit in hits)
