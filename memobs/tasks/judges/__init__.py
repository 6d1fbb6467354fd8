"""Deciding whether a reply is right."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from memobs.tasks.scenarios import Criterion


class Judgement(NamedTuple):
    passed: bool | None
    """None when the judge could not judge."""
    reason: str | None = None


class Judge(Protocol):
    name: str
    version: str
    """Changes whenever a verdict could, since scores compare only under one version."""

    def answers(self, question: str, gold: Sequence[str], reply: str) -> Judgement:
        """Whether *reply* gives one of the *gold* answers."""

    def refuses(self, question: str, reply: str) -> Judgement:
        """Whether *reply* declines to answer, and makes no guess."""

    def meets(self, question: str, criterion: Criterion, reply: str) -> Judgement | None:
        """Whether *reply* meets a criterion in prose. None from a judge that cannot read prose."""

    def notes(self) -> list[str]:
        """What went wrong with the judge itself."""
