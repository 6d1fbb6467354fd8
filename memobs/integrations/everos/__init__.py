"""EverOS, through the httpx client that talks to its server. It states no decisions, and stores late."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from memobs.capture.calls import Call, Site
from memobs.capture.shapes import text_of
from memobs.events import Decision
from memobs.integrations._hooks.diffing import Differ, Ticket
from memobs.integrations._hooks.inventory import Watch
from memobs.integrations._hooks.observing import (
    EMPTY,
    UNKNOWN,
    DeducedWrite,
    ReturnedError,
    Search,
    bracketed,
    observer,
)
from memobs.integrations._hooks.proxy import Observed
from memobs.integrations.everos.client_adapter import EverOSAdapter, data_of, hits_of, owner_of

MAX_SESSIONS = 10_000
"""Unflushed sessions whose users are remembered: a flush names only the session."""

_ROUTE = re.compile(r"(.*\bmemory)/(add|flush|search)/?")

adapter = EverOSAdapter


def attach(client: Any, system: str) -> Any:
    server = _Server(client, system)
    hooks = {
        "post": observer(server.watch, "EverOS", server.post, bracketed),
        "request": observer(server.watch, "EverOS", server.request, bracketed),
    }
    return Observed(client, system, hooks)


class _Server:
    def __init__(self, client: Any, system: str) -> None:
        self._driver = EverOSAdapter(client)
        self.watch = Watch(system, self._driver.list, self._driver.is_async)
        self.watch.remote = True
        # EverOS's own backlog reads 0 until it has noticed a write, so only the listing can tell.
        self.differ = Differ(self.watch, settle=lambda timeout: True)
        self.buffered: dict[tuple[str, str], set[str]] = {}

    def request(self, site: Site, /, method: Any = None, url: Any = None, **options: Any) -> Call | None:
        return self.post(site, url, **options) if str(method).upper() == "POST" else None

    def post(self, site: Site, /, url: Any = None, *_: Any, **options: Any) -> Call | None:
        route, body = _ROUTE.fullmatch(str(url)), _body(options)
        if route is None or body is None:
            return None
        self._driver.root, verb = route.groups()
        site = site._replace(name=f"EverOS's {verb}")
        if verb != "search":
            return _Write(self, site, body, flushing=verb == "flush")
        asker = body.get("user_id") or body.get("agent_id")
        return Search(site, text_of(body.get("query")), asker and owner_of(asker, body), _hits)


def _body(options: dict[str, Any]) -> Mapping[str, Any] | None:
    try:
        body = options.get("json") or json.loads(options.get("content") or "")
    except (TypeError, ValueError):
        return None
    return body if isinstance(body, Mapping) else None


def _hits(response: Any) -> Any:
    return hits_of(data_of(response))


class _Write(DeducedWrite):
    """An add, which may only buffer its messages, or a flush, which ends the session's episode."""

    def __init__(self, server: _Server, site: Site, body: Mapping[str, Any], flushing: bool) -> None:
        messages = body.get("messages")
        senders = {
            owner_of(message["sender_id"], body): message.get("role")
            for message in (messages if isinstance(messages, list) else ())
            if isinstance(message, Mapping) and message.get("sender_id")
        }
        self._server, self._flushing = server, flushing
        self._session = owner_of("", body), str(body.get("session_id"))
        self._speakers = {owner for owner, role in senders.items() if role == "user"}
        self._users = sorted(self._speakers | server.buffered.get(self._session, set()))
        super().__init__(site, text_of(messages), self._users[0] if len(self._users) == 1 else None)
        self._tickets = [] if body.get("defer_extraction") else [Ticket(self, user) for user in self._users]
        for sender in senders:
            server.watch.used(sender)

    async def before(self) -> None:
        for ticket in self._tickets:
            await self._server.differ.open(ticket)

    def deduce(self, failure: Decision | None) -> list[Decision]:
        tickets, self._tickets, differ = self._tickets, [], self._server.differ
        try:
            stated = [failure] if failure else self._stated(data_of(self.result)["status"], tickets)
        except ReturnedError as error:
            stated = [Decision(None, status="error", error=error.failure)]
        except BaseException:
            for ticket in tickets:
                differ.leave(ticket, [])
            raise
        left = [each for ticket in tickets for each in differ.leave(ticket, None if stated is None else [])]
        return left if stated is None else stated

    def _stated(self, status: str, tickets: list[Ticket]) -> list[Decision] | None:
        """What the response tells by itself, or None if the listing must."""
        buffered = self._server.buffered
        buffered.pop(self._session, None)
        if not self._flushing:
            buffered[self._session] = set(self._users)
            if len(buffered) > MAX_SESSIONS:
                buffered.pop(next(iter(buffered.copy())), None)
        if status == "no_extraction":
            return [EMPTY] if self._users else []  # A flush of nothing offered nothing.
        if status not in ("accumulated", "queued", "extracted"):
            raise ValueError(status)
        if status == "accumulated" or not tickets:
            return [UNKNOWN if status == "extracted" else Decision(None, status="pending")]
        for ticket in tickets:
            ticket.expects = "change" if status == "extracted" else "perhaps"
        return None
