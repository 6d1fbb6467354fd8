"""An adapter for MemoryOS (github.com/BAI-LAB/MemoryOS).

    def open_for(owner):
        return Memoryos(owner, api_key, "./data", assistant_id=f"assistant-of-{owner}")

    memory = memobs.instrument(MemoryOSAdapter(open_for), system="memoryos")

MemoryOS needs an instance for each user, and shares the assistant's knowledge unless their ids differ.
"""

from collections.abc import Callable
from functools import cache
from typing import Any


class MemoryOSAdapter:
    def __init__(self, open_for: Callable[[str | None], Any]) -> None:
        self._of = cache(open_for)

    def write(self, text: str, owner: str | None, reply: str = "Noted.") -> None:
        # A turn with no reply would be dropped when it leaves the short term.
        self._of(owner).add_memory(text, reply)

    def recall(self, query: str, owner: str | None, k: int) -> Any:
        system = self._of(owner)
        found = system.retriever.retrieve_context(query, system.user_id)
        # The retriever leaves out the profile and the short term, which MemoryOS puts in every prompt.
        return [
            *map(_page, found["retrieved_pages"]),
            *_knowledge(found["retrieved_user_knowledge"] + found["retrieved_assistant_knowledge"]),
            *_always_there(system),
        ][:k]

    def list(self, owner: str | None) -> Any:
        if owner is None:
            raise NotImplementedError
        system = self._of(owner)
        sessions = system.mid_term_memory.sessions.values()
        pages = {page["page_id"]: _page(page) for session in sessions for page in session["details"]}
        knowledge = system.user_long_term_memory.get_user_knowledge()
        knowledge += system.assistant_long_term_memory.get_assistant_knowledge()
        return [*_always_there(system), *pages.values(), *_knowledge(knowledge)]


def _page(page: dict[str, Any]) -> dict[str, Any]:
    """A page has the same text as the turn that it was, so memobs records a move."""
    return {"id": page["page_id"], "text": page["user_input"], "kind": "page"}


def _knowledge(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{"text": entry["knowledge"], "kind": "knowledge"} for entry in entries]


def _always_there(system: Any) -> list[dict[str, Any]]:
    turns = [{"text": turn["user_input"], "kind": "turn"} for turn in system.short_term_memory.get_all()]
    profile = system.user_long_term_memory.get_user_profile_data(system.user_id).get("data")
    return [{"id": "profile", "text": profile, "kind": "profile"}] * bool(profile) + turns
