"""An adapter for Nemori (github.com/nemori-ai/nemori).

    async with NemoriMemory(config) as nemori:
        memory = memobs.instrument(NemoriAdapter(nemori), system="nemori")
        await memory.write("I live in Taipei", "ana")

Nemori has no public way to list or to wait, so this reads its private attributes.
"""

import asyncio
from typing import Any

_EVERYTHING = 1_000_000


class NemoriAdapter:
    thread_safe = True  # All that it holds is in PostgreSQL.

    def __init__(self, nemori: Any) -> None:
        self._nemori, self._system = nemori, nemori._system

    async def write(self, text: str, owner: str | None, reply: str | None = "Noted.") -> Any:
        """With no *reply*, the message waits in Nemori's buffer for another."""
        messages = [{"role": "user", "content": text}]
        if reply:
            messages.append({"role": "assistant", "content": reply})
        before = set(self._system._tasks)
        await self._nemori.add_messages(owner, messages)
        return None if self._system._tasks - before else {"status": "buffered"}

    async def settle(self, timeout: float) -> bool:
        # Nemori's own drain would cancel whatever outlasts the timeout.
        if tasks := set(self._system._tasks):
            await asyncio.wait(tasks, timeout=timeout)
        return all(task.done() for task in self._system._tasks)

    async def recall(self, query: str, owner: str | None, k: int) -> Any:
        found = await self._nemori.search(owner, query, top_k_episodes=k, top_k_semantic=k)
        facts, episodes = found["semantic_memories"], found["episodes"]
        return [*(_entry(fact, "fact") for fact in facts), *(_entry(e, "episode") for e in episodes)][:k]

    async def list(self, owner: str | None) -> Any:
        if owner is None:
            raise NotImplementedError
        system = self._system
        episodes = await system._episode_store.list_by_user(owner, system._agent_id, limit=_EVERYTHING)
        facts = await system._semantic_store.list_by_user(owner, system._agent_id)
        return [
            *(_entry(e.to_dict(), "episode") for e in episodes),
            *(_entry(f.to_dict(), "fact") for f in facts),
        ]


def _entry(row: dict[str, Any], kind: str) -> dict[str, Any]:
    return {"id": str(row["id"]), "text": row["content"], "kind": kind, "created_at": row.get("created_at")}
