"""The `Adapter` for an EverOS server, which it reaches through an httpx client."""

from __future__ import annotations

import asyncio
import builtins
import inspect
import time
import uuid
from collections.abc import Mapping
from typing import Any

from memobs.capture.shapes import name_of
from memobs.core.errors import MemobsError
from memobs.core.events import Hit, date_of, number_of
from memobs.integrations.adapter import Partial
from memobs.integrations.hooks.canonical import canonical
from memobs.integrations.hooks.decisions import ReturnedError
from memobs.integrations.hooks.listing import MAX_ENTRIES
from memobs.integrations.hooks.proxy import native_of
from memobs.integrations.hooks.sync_async import StoppedError, maybe_await, sync_or_async

_KINDS = {
    "episode": ("user", "episode"),
    "profile": ("user", "profile_data"),
    "agent_case": ("agent", "approach"),
    "agent_skill": ("agent", "content"),
}
"""Each kind's scope, and the field that holds its text."""
_PAGE = 100


def owner_of(name: Any, space: Mapping[str, Any]) -> str:
    """``USER`` in the default app and project. Elsewhere ``APP/PROJECT/USER``, since their ids repeat."""
    app, project = space.get("app_id") or "default", space.get("project_id") or "default"
    return str(name) if app == project == "default" else f"{app}/{project}/{name}"


def data_of(response: Any) -> Any:
    if not response.is_success:
        raise ReturnedError(f"HTTP {response.status_code}: {response.text[:500]}")
    return response.json()["data"]


def hits_of(data: Mapping[str, Any]) -> list[Hit]:
    hits = []
    for kind, (scope, field) in _KINDS.items():
        for item in data[f"{kind}s"]:
            text = item[field] if isinstance(item[field], str) else canonical(item[field])
            owner = item[f"{scope}_id"] and owner_of(item[f"{scope}_id"], item)
            # Episodes and cases have the time of their conversation. Profiles and skills have no date.
            score, created = number_of(item.get("score")), date_of(item.get("timestamp"))
            hits.append(
                Hit(
                    item["id"],
                    text,
                    owner,
                    scope,
                    kind,
                    score,
                    created,
                    context=name_of(item.get("session_id")),
                )
            )
    return hits


class EverOSAdapter:
    """Its methods return awaitables if the client is async. EverOS has no way to delete an entry."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self.is_async = inspect.iscoroutinefunction(native_of(client).post)
        self.root = "/api/v2/memory"
        self._unsettled: set[tuple[str, str]] = set()

    @sync_or_async
    async def write(self, text: str, owner: str | None) -> None:
        name, space = _split_owner(owner)
        session = {"session_id": uuid.uuid4().hex, **space}
        message = {
            "sender_id": name,
            "role": "user",
            "timestamp": int(time.time() * 1e3),
            "content": text,
        }
        await self._post(self._client, "add", {**session, "messages": [message], "defer_extraction": True})
        if (await self._post(self._client, "flush", session))["status"] == "extracted":
            self._unsettled.add((str(owner), session["session_id"]))

    @sync_or_async
    async def settle(self, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        for owner, session in list(self._unsettled):
            while not (await self._page(owner, "episode", 1, {"session_id": session}))["total_count"]:
                if time.monotonic() >= deadline:
                    return False
                await maybe_await((asyncio.sleep if self.is_async else time.sleep)(0.25))
            self._unsettled.discard((owner, session))
        return True

    @sync_or_async
    async def recall(self, query: str, owner: str | None, k: int) -> builtins.list[Hit]:
        name, space = _split_owner(owner)
        body = {"query": query, "user_id": name, "top_k": min(k, _PAGE), **space}
        return hits_of(await self._post(self._client, "search", body))[:k]

    def list(self, owner: str | None) -> Any:
        if owner is None:
            raise NotImplementedError("EverOS lists one owner at a time")
        if self._client.is_closed:
            raise StoppedError
        return self._list(owner)

    @sync_or_async
    async def _list(self, owner: str) -> builtins.list[Hit]:
        entries: builtins.list[Hit] = []
        whole = True
        for kind in _KINDS:
            pages = [await self._page(owner, kind, 1)]
            while len(pages) * _PAGE < min(pages[0]["total_count"], MAX_ENTRIES + 1):
                pages.append(await self._page(owner, kind, len(pages) + 1))
            found = {hit.id: hit for page in pages for hit in hits_of(page)}
            # Pages go by position, so a write between two of them may have hidden an entry.
            whole &= all(page["total_count"] == len(found) for page in pages)
            entries += found.values()
        return entries if whole else Partial(entries)

    async def _page(self, owner: str, kind: str, page: int, filters: Any = None) -> Any:
        name, space = _split_owner(owner)
        body = {f"{_KINDS[kind][0]}_id": name, "memory_type": kind, "page": page, "page_size": _PAGE}
        return await self._post(native_of(self._client), "get", {**body, **space, "filters": filters})

    async def _post(self, client: Any, verb: str, body: dict[str, Any]) -> Any:
        return data_of(await maybe_await(client.post(f"{self.root}/{verb}", json=body)))


def _split_owner(owner: str | None) -> tuple[str, dict[str, str]]:
    if owner is None:
        raise MemobsError("EverOS needs an owner, as USER or APP/PROJECT/USER")
    *space, name = owner.split("/", 2)
    return name, dict(zip(("app_id", "project_id"), space, strict=False))
