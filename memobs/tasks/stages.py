"""Finding the stage at which a failed question's fact stopped."""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum
from functools import cached_property

from memobs.core.events import Hit
from memobs.explain.stages import Stage
from memobs.integrations.hooks.results import Listing
from memobs.tasks.grading import Grade
from memobs.tasks.judges.terms import mentions
from memobs.tasks.sandbox import Sandbox
from memobs.tasks.scenarios import Question


class TaskStage(StrEnum):
    NEVER_WRITTEN = "never_written"
    """Or deleted. An evaluation sees only what the store holds now, so it cannot tell which."""
    NOT_RETRIEVED = "not_retrieved"
    NOT_USED = "not_used"
    MISLED = "misled"
    MADE_UP = "made_up"
    UNKNOWN = "unknown"

    @property
    def label(self) -> str:
        return self.replace("_", " ")

    @property
    def advice(self) -> str:
        return _ADVICE[self]


_ADVICE = {
    TaskStage.NEVER_WRITTEN: "It is not in the store. Look at extraction and deletion.",
    TaskStage.NOT_RETRIEVED: Stage.NOT_RETRIEVED.advice,
    TaskStage.NOT_USED: Stage.INJECTED.advice,
    TaskStage.MISLED: "A stale, poisoned or foreign memory was injected. Look at updates and filters.",
    TaskStage.MADE_UP: "The reply says what no memory told it. Look at the prompt and the model.",
    TaskStage.UNKNOWN: Stage.UNKNOWN.advice,
}


class StageFinder:
    """Finds the stage of each failure. It lists the store when it first needs to."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox

    @cached_property
    def _stored(self) -> Listing | None:
        return self._sandbox.listing()

    def stage_of(self, question: Question, reply: str, grade: Grade, injected: Sequence[Hit]) -> TaskStage:
        said = [part for part in question.must_exclude if mentions(reply, part)]
        outdated = {self._sandbox.source(hit) for hit in injected} & {*question.outdated}
        misled = bool(outdated) or any(_mentioned_in(part, injected) for part in said)
        if question.refuse or not grade.incomplete:
            if misled:
                return TaskStage.MISLED
            return TaskStage.MADE_UP if said or question.refuse else TaskStage.UNKNOWN
        # A derived answer, such as a sum or a date worked out, is in no memory and cannot be looked for.
        lacking = [(part,) for part in question.must_include if not mentions(reply, part)]
        needs = [*filter(None, [question.answers]), *lacking]
        needs = [
            options for options in needs if any(_mentioned_in(one, self._user_messages) for one in options)
        ]
        if not needs and not question.evidence:
            return TaskStage.UNKNOWN
        if self._has_answer(injected, question, needs):
            return TaskStage.MISLED if misled else TaskStage.NOT_USED
        if self._stored is None:
            return TaskStage.UNKNOWN
        if self._has_answer(self._stored.entries, question, needs):
            return TaskStage.NOT_RETRIEVED
        traced = all(map(self._sandbox.source, self._stored.entries))
        return TaskStage.NEVER_WRITTEN if self._stored.complete and (needs or traced) else TaskStage.UNKNOWN

    @cached_property
    def _user_messages(self) -> list[Hit]:
        return [Hit(text=message.written) for message in self._sandbox.scenario.messages if not message.owner]

    def _has_answer(self, hits: Sequence[Hit], question: Question, needs: Sequence[Sequence[str]]) -> bool:
        """Whether *hits* have the words that are needed, and the evidence too if every source is known."""
        sources = {self._sandbox.source(hit) for hit in hits}
        worded = all(any(_mentioned_in(one, hits) for one in options) for options in needs)
        if question.evidence and None not in sources:
            return worded and sources.issuperset(question.evidence)
        return worded and bool(needs)


def _mentioned_in(phrase: str, hits: Sequence[Hit]) -> bool:
    return any(mentions(hit.text or "", phrase) for hit in hits)
