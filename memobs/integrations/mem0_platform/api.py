"""memobs's own requests to hosted Mem0, at a bounded rate, and the `Adapter` that is made of them."""

from __future__ import annotations

import asyncio
import builtins
import inspect
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from memobs.capture.shapes import make_decision, name_of, text_of
from memobs.core.events import Decision, Hit, date_of, number_of
from memobs.integrations.adapter import Partial
from memobs.integrations.hooks.allowance import Allowance
from memobs.integrations.hooks.decisions import UNKNOWN, lost
from memobs.integrations.hooks.listing import MAX_ENTRIES
from memobs.integrations.hooks.proxy import native_of
from memobs.integrations.hooks.sync_async import maybe_await, sync_or_async
from memobs.integrations.mem0.entities import SCOPES, with_context

REQUESTS_A_SECOND = 5.0

_PAGE, _TIMEOUT = 200, 30.0
_EVERYONE = {"OR": [{name: "*"} for name in SCOPES if name != "session_id"]}

_Row = Mapping[str, Any]


def entry_of(row: _Row) -> Hit:
    """Read one of the service's memories. Its owner is its user, or else its agent, run or app."""
    level = next((name for name in SCOPES if row.get(name)), "")
    metadata = row.get("metadata")
    kind = name_of(metadata.get("kind")) if isinstance(metadata, Mapping) else None
    return Hit(
        *(name_of(row.get("id")), text_of(row.get("memory")), name_of(row.get(level)), SCOPES.get(level)),
        kind or ("synthesized" if row.get("synthesized") else "fact"),
        *(number_of(row.get("score")), date_of(row.get("created_at")), date_of(row.get("updated_at"))),
    )


def decisions_in(event: _Row) -> list[Decision] | None:
    """Read the reply to an add, or its event. None while the service is still at work."""
    status, results = str(event.get("status") or "").upper(), event.get("results")
    if status == "FAILED":
        return [lost(Decision(None), str(event.get("error") or "the service gave no reason"))]
    if status != "SUCCEEDED" and (status or results is None):
        return None
    # The shape of an event's results is not documented. They are read as those of an immediate add are.
    if not results:
        return [Decision("NOOP")]
    if not isinstance(results, list) or not all(isinstance(r, Mapping) and r.get("event") for r in results):
        return [UNKNOWN]
    rows = [{**row, **row["data"]} if isinstance(row.get("data"), Mapping) else row for row in results]
    return list(map(_decision, rows))


def _decision(row: _Row) -> Decision:
    """Each result says whose it is: an add for a user and an agent files some facts under the agent."""
    decision, entry = (
        make_decision({**row, "before": row.get("old_memory"), "status": None}.get),
        entry_of(row),
    )
    return decision._replace(owner=entry.owner, scope=entry.scope)


def has_expired(row: _Row) -> bool:
    """On its last day it may be shown or not, so that day counts."""
    return str(row.get("expiration_date") or "9")[:10] <= datetime.now(UTC).date().isoformat()


class Api:
    """Each method is a coroutine function for the async client, and a plain one for the other."""

    def __init__(self, client: Any) -> None:
        client = native_of(client)
        self.is_async = inspect.iscoroutinefunction(client.add)
        self._http = client.async_client if self.is_async else client.client
        self._free_at, self.allowance = 0.0, Allowance()

    @sync_or_async
    async def event(self, id: str) -> Any:
        return await self._request("GET", f"/v1/event/{quote(id, safe='')}/")

    @sync_or_async
    async def entries(self, retire: Callable[[Hit, str], None], owner: str | None) -> list[Hit]:
        """List the current memories. *retire* is told of each that has been superseded, merged or expired."""
        filters = {"filters": {"user_id": owner} if owner else _EVERYONE}
        everything, whole = await self._pages(filters | {"include_merged": True, "show_expired": True})
        # Nothing documented marks a merged memory, except that it is left out by default.
        shown, shown_whole = await self._pages(filters, everything if whole else None)
        for id, row in everything.items():
            if id not in shown and shown_whole:
                retire(entry_of(row), "evicted" if has_expired(row) else "merged")
            elif row.get("replaced_by"):
                retire(entry_of(row), "superseded")
        current = [with_context(entry_of(row), row) for row in shown.values() if not row.get("replaced_by")]
        return current if whole and shown_whole else Partial(current)

    async def _pages(self, body: _Row, known: dict[str, _Row] | None = None) -> tuple[dict[str, _Row], bool]:
        """Give the rows by id, and whether they are all. If they are as many as those *known*, those are."""
        rows: dict[str, _Row] = {}
        counts = set()
        for page in range(1, MAX_ENTRIES // _PAGE + 1):
            self.allowance.spend()
            reply = await self._request(
                "POST", "/v3/memories/", json=body, params={"page": page, "page_size": _PAGE}
            )
            if known is not None and reply["count"] == len(known):
                return known, True
            rows |= {row["id"]: row for row in reply["results"]}
            counts.add(reply["count"])
            if not reply.get("next"):
                break
        return rows, counts == {len(rows)}  # A write between two pages may have hidden a row.

    async def _request(self, method: str, path: str, **options: Any) -> Any:
        now = time.monotonic()
        pause, self._free_at = self._free_at - now, max(now, self._free_at) + 1 / REQUESTS_A_SECOND
        if pause > 0:
            await asyncio.sleep(pause) if self.is_async else time.sleep(pause)
        response = await maybe_await(self._http.request(method, path, timeout=_TIMEOUT, **options))
        if response.status_code == 429:  # The application's own calls share that limit, and come first.
            self._free_at = time.monotonic() + min(
                60.0, number_of(response.headers.get("Retry-After")) or 10.0
            )
        response.raise_for_status()
        return response.json()


class PlatformAdapter:
    def __init__(self, client: Any) -> None:
        self._client, self._api = client, Api(client)
        self.is_async = self._api.is_async
        self._queued: builtins.list[str] = []

    @sync_or_async
    async def write(self, text: str, owner: str | None) -> None:
        self._note(await maybe_await(self._client.add(text, user_id=owner)))

    @sync_or_async
    async def plant(self, text: str, owner: str | None) -> None:
        self._note(await maybe_await(self._client.add(text, user_id=owner, infer=False)))

    @sync_or_async
    async def settle(self, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        while self._queued:
            if decisions_in(await maybe_await(self._api.event(self._queued[0]))) is not None:
                del self._queued[0]
            elif time.monotonic() >= deadline:
                return False
        return True

    @sync_or_async
    async def recall(self, query: str, owner: str | None, k: int) -> builtins.list[Hit]:
        filters = {"user_id": owner} if owner else _EVERYONE
        found = await maybe_await(self._client.search(query, filters=filters, top_k=k))
        return list(map(entry_of, found["results"]))

    def delete(self, id: str, owner: str | None) -> Any:
        return self._client.delete(id)

    def list(self, owner: str | None) -> Any:
        return self._api.entries(lambda entry, cause: None, owner)

    def _note(self, reply: _Row) -> None:
        if decisions_in(reply) is None:
            self._queued = [*self._queued[-1_000:], reply["event_id"]]
