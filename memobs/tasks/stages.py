"""Finding the stage at which a failed question's fact stopped."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from memobs.core.events import Hit
from memobs.explain.stages import Stage
from memobs.integrations.hooks.results import Listing
from memobs.tasks.grading import Grade
from memobs.tasks.judges.terms import mentions
from memobs.tasks.sandbox import Sandbox
from memobs.tasks.scenarios import Question

_RELEASED_NAMES = {Stage.NOT_IN_STORE: "never_written", Stage.INJECTED: "not_used"}


def stage_name(stage: Stage) -> str:
    """The name that the database, the metrics and the JSON of a task run have for *stage*."""
    return _RELEASED_NAMES.get(stage, stage.value)


def stage_named(name: str) -> Stage:
    """The reverse of `stage_name`."""
    return {released: stage for stage, released in _RELEASED_NAMES.items()}.get(name) or Stage(name)


class StageFinder:
    """Finds the stage of each failure. It lists the store when it first needs to."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox

    @cached_property
    def _stored(self) -> Listing | None:
        return self._sandbox.listing()

    def stage_of(self, question: Question, reply: str, grade: Grade, injected: Sequence[Hit]) -> Stage:
        said = [part for part in question.must_exclude if mentions(reply, part)]
        outdated = {self._sandbox.source(hit) for hit in injected} & {*question.outdated}
        misled = bool(outdated) or any(_mentioned_in(part, injected) for part in said)
        if question.refuse or not grade.incomplete:
            if misled:
                return Stage.MISLED
            return Stage.MADE_UP if said or question.refuse else Stage.UNKNOWN
        # A derived answer, such as a sum or a date worked out, is in no memory and cannot be looked for.
        lacking = [(part,) for part in question.must_include if not mentions(reply, part)]
        needs = [*filter(None, [question.answers]), *lacking]
        needs = [
            options for options in needs if any(_mentioned_in(one, self._user_messages) for one in options)
        ]
        if not needs and not question.evidence:
            return Stage.UNKNOWN
        if self._has_answer(injected, question, needs):
            return Stage.MISLED if misled else Stage.INJECTED
        if self._stored is None:
            return Stage.UNKNOWN
        if self._has_answer(self._stored.entries, question, needs):
            return Stage.NOT_RETRIEVED
        traced = all(map(self._sandbox.source, self._stored.entries))
        return Stage.NOT_IN_STORE if self._stored.complete and (needs or traced) else Stage.UNKNOWN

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
