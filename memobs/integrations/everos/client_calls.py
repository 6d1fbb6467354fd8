"""Reading the requests to EverOS as searches and writes.

EverOS states no decisions and stores entries after it has replied, so writes are judged from listings.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from memobs.capture.calls import Call, Site
from memobs.capture.shapes import text_of
from memobs.core.events import Decision
from memobs.integrations.everos.client_adapter import EverOSAdapter, data_of, hits_of, owner_of
from memobs.integrations.hooks.decisions import EMPTY, UNKNOWN
from memobs.integrations.hooks.diffing import Differ, PendingWrite
from memobs.integrations.hooks.inventory import TrackedStore
from memobs.integrations.hooks.observing import DeducedWrite, SearchCall

MAX_SESSIONS = 10_000
"""The most unflushed sessions whose users are remembered. A flush names only its session."""

_ROUTE = re.compile(r"(.*\bmemory)/(add|flush|search)/?")


class EverOSCalls:
    """Starts the calls that observe one client's requests. Requests to other routes are left alone."""

    def __init__(self, adapter: EverOSAdapter, tracked: TrackedStore) -> None:
        self._adapter, self.tracked = adapter, tracked
        # EverOS reports an empty backlog until it notices a write, so poll the listing without asking.
        self.differ = Differ(self.tracked, settle=lambda timeout: True)
        self.buffered: dict[tuple[str, str], set[str]] = {}

    def request(self, site: Site, /, method: Any = None, url: Any = None, **options: Any) -> Call | None:
        return self.post(site, url, **options) if str(method).upper() == "POST" else None

    def post(self, site: Site, /, url: Any = None, *_: Any, **options: Any) -> Call | None:
        route, body = _ROUTE.fullmatch(str(url)), _body(options)
        if route is None or body is None:
            return None
        self._adapter.root, verb = route.groups()
        site = site._replace(name=f"EverOS's {verb}")
        if verb != "search":
            return _SessionWrite(self, site, body, flushing=verb == "flush")
        asker = body.get("user_id") or body.get("agent_id")
        call = SearchCall(site, text_of(body.get("query")), asker and owner_of(asker, body), _hits)
        if body.get("user_id") and body.get("agent_id"):
            call.asked_for = (owner_of(body["agent_id"], body),)
        return call


def _body(options: dict[str, Any]) -> Mapping[str, Any] | None:
    try:
        body = options.get("json") or json.loads(options.get("content") or "")
    except (TypeError, ValueError):
        return None
    return body if isinstance(body, Mapping) else None


def _hits(response: Any) -> Any:
    return hits_of(data_of(response))


class _SessionWrite(DeducedWrite):
    """An add, which may only buffer its messages, or a flush, which ends the session's episode."""

    def __init__(self, requests: EverOSCalls, site: Site, body: Mapping[str, Any], flushing: bool) -> None:
        messages = body.get("messages")
        senders = {
            owner_of(message["sender_id"], body): message.get("role")
            for message in (messages if isinstance(messages, list) else ())
            if isinstance(message, Mapping) and message.get("sender_id")
        }
        self._requests, self._flushing = requests, flushing
        self._session = owner_of("", body), str(body.get("session_id"))
        speakers = {owner for owner, role in senders.items() if role == "user"}
        self._users = sorted(speakers | requests.buffered.get(self._session, set()))
        super().__init__(site, text_of(messages), self._users[0] if len(self._users) == 1 else None)
        deferred = body.get("defer_extraction")
        self._pending = [] if deferred else [PendingWrite(self, user) for user in self._users]
        for sender in senders:
            requests.tracked.mark_used(sender)

    async def before(self) -> None:
        for pending in self._pending:
            await self._requests.differ.begin(pending)

    def deduce(self, failure: Decision | None) -> list[Decision]:
        writes, self._pending, differ = self._pending, [], self._requests.differ
        try:
            stated = [failure] if failure else self._stated(data_of(self.result)["status"], writes)
        except BaseException:
            for pending in writes:
                differ.end(pending, [])
            raise
        left = [each for pending in writes for each in differ.end(pending, None if stated is None else [])]
        return left if stated is None else stated

    def _stated(self, status: str, writes: list[PendingWrite]) -> list[Decision] | None:
        """The decisions that the response implies, or None if a listing is needed."""
        buffered = self._requests.buffered
        buffered.pop(self._session, None)
        if not self._flushing:
            buffered[self._session] = set(self._users)
            if len(buffered) > MAX_SESSIONS:
                buffered.pop(next(iter(buffered.copy())), None)
        if status == "no_extraction":
            return [EMPTY] if self._users else []  # Flushing an empty session is not a write.
        if status not in ("accumulated", "queued", "extracted"):
            raise ValueError(status)
        if status == "accumulated" or not writes:
            return [UNKNOWN if status == "extracted" else Decision(None, status="pending")]
        for pending in writes:
            pending.expects = "change" if status == "extracted" else "perhaps"
        return None
