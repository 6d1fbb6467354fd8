"""Real Mem0 with MiniLM embeddings, as memories for `memobs eval retrieval`. No LLM is called.

memobs eval retrieval locomo10.json --memory benchmarks.memories:mem0 --verbatim
"""

import os
import tempfile
from contextlib import ExitStack
from typing import Any

from memobs.integrations import adapter_for
from memobs.tasks.readers.memora import RETRACTION

_open = ExitStack()


def mem0() -> Any:
    """Stored word for word, every statement stays: it is append-only."""
    folder = _open.enter_context(tempfile.TemporaryDirectory())
    os.environ.update(MEM0_TELEMETRY="False", ANONYMIZED_TELEMETRY="False", MEM0_DIR=folder)
    from tests.support import minilm
    from tests.support.llm import ScriptedLLM
    from tests.support.mem0 import new_mem0

    server = _open.enter_context(ScriptedLLM(embed=lambda text: minilm.embed([text])[0]))
    return new_mem0(server, folder, minilm.DIMENSIONS)


class Retracting:
    """The same store, but told that something is no longer true, it deletes the entry that says so."""

    def __init__(self) -> None:
        self._store: Any = adapter_for(mem0())
        self.recall, self.list, self.delete = self._store.recall, self._store.list, self._store.delete

    def write(self, text: str, owner: str | None) -> Any:
        _, retracts, fact = text.partition(RETRACTION)
        if not retracts:
            return self._store.plant(text, owner)
        stale = [hit.id for hit in self.list(owner) if hit.text.endswith(fact)]
        for id in stale:
            self.delete(id, owner)
        return [{"op": "DELETE", "id": id} for id in stale]
