"""Loading the user's memory and answering function."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, TypeAlias

from memobs.core.errors import MemobsError
from memobs.integrations import Adapter, adapter_for
from memobs.targets.loading import blaming, call_factory, load_object
from memobs.targets.searching import Target

Answer: TypeAlias = Callable[[str, list[str], str | None, str | None], Any]
"""Takes the question, the memories, the owner and the date."""


def load_memory(spec: str) -> Adapter:
    """Load an adapter, a system that memobs knows, or a class or function that makes either."""
    source = load_object(spec)
    if inspect.isclass(source) or inspect.isroutine(source):
        source = call_factory(source, f"calling {spec} to get a memory")
    with blaming(spec):
        adapter = adapter_for(source)
    if adapter is None:
        raise MemobsError(
            f"{spec} gives a {type(source).__name__}, which is neither a memory system that memobs knows "
            "nor an adapter with the methods write, recall and list"
        )
    return adapter


class Searched:
    """A golden set's target as a memory that is only read."""

    def __init__(self, target: Target) -> None:
        self._target = target

    def write(self, text: str, owner: str | None) -> Any:
        raise NotImplementedError

    def recall(self, query: str, owner: str | None, k: int) -> Any:
        return self._target.search(query, owner, k)

    def list(self, owner: str | None) -> Any:
        if self._target.listing is None:
            raise NotImplementedError
        return self._target.listing(owner)


def as_answer(function: Any, name: str = "the answering function") -> Answer:
    """Wrap *function*, which gets the question, the memories, and ``owner`` and ``date`` if it has them."""
    try:
        signature = inspect.signature(function)
        later = list(signature.parameters)[2:]
        extras = [extra for extra in ("owner", "user_id", "date") if extra in later]
        signature.bind("", [], **dict.fromkeys(extras))
    except (TypeError, ValueError) as error:
        raise MemobsError(f"{name} must be a function like answer(question, memories): {error}") from None

    def answer(question: str, memories: list[str], owner: str | None, date: str | None) -> Any:
        known = {"owner": owner, "user_id": owner, "date": date}
        return function(question, memories, **{extra: known[extra] for extra in extras})

    return answer
