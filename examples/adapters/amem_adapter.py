"""An adapter for A-Mem (github.com/agiresearch/A-mem).

    memory = memobs.instrument(AMemAdapter(AgenticMemorySystem()), system="amem")

A-Mem has no owners, and a second instance empties the first one's index. So there is one instance, and each
note's owner is its category. Its LLM still sees one owner's notes while it files another's.
"""

from typing import Any


class AMemAdapter:
    def __init__(self, system: Any) -> None:
        self._system = system

    def write(self, text: str, owner: str | None) -> dict[str, Any]:
        # It adds every note, even a copy. Evolution changes only the context and the tags of the others.
        return {"op": "ADD", "id": self._system.add_note(text, category=owner), "text": text}

    def recall(self, query: str, owner: str | None, k: int) -> Any:
        # It cannot filter, so everything is ranked. A score is a distance.
        found = self._system.search_agentic(query, k=max(1, len(self._system.memories)))
        return [
            {"id": note["id"], "text": note["content"], "owner": note["category"], "score": note.get("score")}
            for note in found
            if owner in (None, note["category"])
        ][:k]

    def list(self, owner: str | None) -> Any:
        return [
            {"id": note.id, "text": note.content, "owner": note.category}
            for note in self._system.memories.values()
            if owner in (None, note.category)
        ]

    def delete(self, id: str, owner: str | None) -> dict[str, Any]:
        deleted = self._system.delete(id)
        return {
            "op": "DELETE" if deleted else "NOOP",
            "id": id,
            "cause": "requested" if deleted else "missing",
        }
