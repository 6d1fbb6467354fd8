"""What a judge of pairs is given, and what it answers."""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple, Protocol

from memobs.store import GistPair


class Relation(StrEnum):
    FIRST_COVERS = "first_covers"
    """The first text says all that the second does."""
    SECOND_COVERS = "second_covers"
    CONTRADICTION = "contradiction"
    COMPATIBLE = "compatible"


class TextPair(NamedTuple):
    """Two texts of one owner that are alike enough to be judged."""

    owner: str
    gists: GistPair
    first: str
    second: str
    similarity: float


class PairJudge(Protocol):
    name: str
    """It is stored with each verdict, and changes whenever the verdicts would."""
    english_only: bool
    at_once: int
    """How many pairs to decide before saving, which is the most that an interruption loses."""

    def worth_asking(self, candidates: Sequence[TextPair]) -> list[TextPair]:
        """Those that `decide` should be given, the likeliest first. The rest count as compatible."""

    def decide(self, candidates: Sequence[TextPair]) -> Sequence[Relation | None]:
        """A verdict for each, or None where there is none for now."""

    def notes(self) -> list[str]:
        """Why some pairs got no verdict."""
