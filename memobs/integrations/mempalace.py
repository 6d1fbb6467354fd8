"""MemPalace, through the tool functions of ``mempalace.mcp_server``. A wing is an owner."""

from __future__ import annotations

import builtins
import functools
from collections.abc import Mapping
from typing import Any

from memobs.capture.calls import Site
from memobs.capture.shapes import name_of, number_of, text_of
from memobs.events import Decision, Hit
from memobs.integrations._hooks.inventory import Watch
from memobs.integrations._hooks.listing import MAX_ENTRIES
from memobs.integrations._hooks.listing_lock import ListingLock
from memobs.integrations._hooks.observing import (
    UNKNOWN,
    DeducedWrite,
    ReturnedError,
    Search,
    UnseenWrite,
    about,
    bracketed,
    lost,
    observer,
)
from memobs.integrations._hooks.proxy import Hook, Observed, native_of
from memobs.integrations.adapter import Partial

_PAGE = 100
_UNSEEN = ("tool_mine", "tool_checkpoint", "tool_diary_write", "tool_delete_by_source", "tool_sync")

_gate = ListingLock()
"""The tools share one client, and a call that finds the files changed closes it under any other call."""


class MemPalaceAdapter:
    def __init__(self, server: Any) -> None:
        self._server = server

    @_gate.passing()
    def write(self, text: str, owner: str | None) -> None:
        _checked(self._server.tool_add_drawer(owner, "general", text))

    @_gate.passing()
    def recall(self, query: str, owner: str | None, k: int) -> builtins.list[Hit]:
        return _hits(self._server.tool_search(query, limit=k, wing=owner))

    @_gate.passing()
    def delete(self, id: str, owner: str | None) -> None:
        _checked(self._server.tool_delete_drawer(id))

    def list(self, owner: str | None) -> builtins.list[Hit]:
        server, totals = native_of(self._server), set()
        entries: builtins.list[Hit] = []
        while len(entries) <= MAX_ENTRIES:
            with _gate.alone():
                page = server.tool_list_drawers(wing=owner, limit=_PAGE, offset=len(entries))
            if page.get("error") == "No palace found":
                return entries  # It is made by the first write.
            totals.add(_checked(page)["total"])
            for drawer in page["drawers"]:
                preview, whole = drawer["content_preview"], None
                if preview.endswith("..."):
                    with _gate.alone():
                        whole = _read(server, drawer["drawer_id"])
                entries.append(whole or _entry(drawer, preview))
            if not page["drawers"] or len(entries) >= page["total"]:
                break
        # Pages go by position, so a write between two of them may have hidden an entry.
        return entries if len(totals) == 1 else Partial(entries)


adapter = MemPalaceAdapter


def attach(server: Any, system: str) -> Any:
    watch = Watch(system, MemPalaceAdapter(server).list)
    hooks = {"tool_search": observer(watch, "MemPalace's tool_search", _search)}
    for name, write, request in (
        ("tool_add_drawer", _Add, "upsert"),
        ("tool_update_drawer", _Update, "update"),
        ("tool_delete_drawer", _Delete, "delete"),
        ("tool_delete_drawers", _Delete, "delete"),
    ):
        start = functools.partial(write, server, watch)
        hooks[name] = observer(watch, f"MemPalace's {name}", start, bracketed, request)
    for name in _UNSEEN:
        hooks[name] = observer(watch, f"MemPalace's {name}", functools.partial(UnseenWrite, watch))
    tools = {name for name in dir(server) if name.startswith("tool_")}
    return Observed(server, system, {name: _gated(hooks.get(name)) for name in tools})


def _gated(hook: Hook | None) -> Hook:
    return lambda tool: _gate.passing()(hook(tool) if hook else tool)


def _checked(result: Mapping[str, Any]) -> Mapping[str, Any]:
    if result.get("error") or result.get("success") is False:
        raise ReturnedError(result.get("error") or "the tool reported no success")
    return result


def _entry(drawer: Mapping[str, Any], text: Any, score: Any = None) -> Hit:
    wing, room = name_of(drawer["wing"]), name_of(drawer["room"])
    return Hit(name_of(drawer["drawer_id"]), text_of(text), wing, "wing", room, number_of(score))


def _hits(result: Any) -> list[Hit]:
    return [_entry(hit, hit["text"], hit.get("similarity")) for hit in _checked(result)["results"]]


def _read(server: Any, id: Any) -> Hit | None:
    drawer = server.tool_get_drawer(id)
    return None if drawer.get("error") else _entry(drawer, drawer["content"])


def _search(
    site: Site, /, query: Any = None, limit: Any = None, wing: Any = None, *_: Any, **__: Any
) -> Search:
    return Search(site, text_of(query), name_of(wing), _hits)


class _Add(DeducedWrite):
    def __init__(self, server: Any, watch: Watch, site: Site, /, *args: Any, **named: Any) -> None:
        named |= zip(("wing", "room", "content"), args, strict=False)
        site = site._replace(scope="wing", kind=name_of(named.get("room")))
        super().__init__(site, text_of(named.get("content")), name_of(named.get("wing")))
        self._server = server
        self._there: Hit | None = None

    async def after(self) -> None:
        if self.result.get("reason") == "already_exists":
            self._there = _read(self._server, self.result["drawer_id"])

    def deduce(self, failure: Decision | None) -> list[Decision]:
        if failure is not None:
            return [failure]
        if _checked(self.result).get("reason") != "already_exists":
            return [about(_entry(self.result, self.subject), "ADD")]
        if self._there is None:
            return [UNKNOWN]
        if self._there.text == self.subject:
            return [about(self._there, "NOOP", cause="duplicate", reason="already_exists")]
        # A drawer's id comes from its first text, and outlives an update.
        offered = Decision("ADD", text=self.subject, reason="already_exists", evidence="diff")
        return [lost(offered, "MemPalace took it for a duplicate of a drawer that now holds another text")]


class _OnDrawers(DeducedWrite):
    op: str

    def __init__(self, server: Any, watch: Watch, site: Site, /, *args: Any, **named: Any) -> None:
        super().__init__(site, None, None)
        ids = args[0] if args else named.get("drawer_id", named.get("drawer_ids"))
        self._server, self._watch = server, watch
        self._ids = [id for id in (ids if isinstance(ids, list) else [ids]) if isinstance(id, str)]
        self._was: dict[str, Hit | None] = {}

    async def before(self) -> None:
        self._was = {id: _read(self._server, id) for id in self._ids}

    def deduce(self, failure: Decision | None) -> list[Decision]:
        if failure is not None:
            return [failure]
        if "results" in self.result:
            return [self._on(each["drawer_id"], each, "bulk") for each in self.result["results"]]
        return [self._on(self._ids[0] if len(self._ids) == 1 else None, self.result, "requested")]

    def _on(self, id: str | None, result: Mapping[str, Any], cause: str) -> Decision:
        was = self._was.get(id or "") or Hit(id)
        try:
            _checked(result)
        except ReturnedError as error:
            missing = "missing" if str(error).startswith("Drawer not found") else None
            return about(was, self.op, status="error", cause=missing, error=error.failure)
        return self._done(was, cause)

    def _done(self, was: Hit, cause: str) -> Decision:
        return about(was, self.op, cause=cause)


class _Delete(_OnDrawers):
    op = "DELETE"


class _Update(_OnDrawers):
    op = "UPDATE"
    _now: Hit | None = None

    async def after(self) -> None:
        self._now = _read(self._server, self._ids[0]) if self._ids else None

    def _done(self, was: Hit, cause: str) -> Decision:
        if self._now is None:
            return UNKNOWN
        if self._now == was:
            return about(was, "NOOP", cause="duplicate", evidence="diff")
        if self._now.owner != was.owner:
            self._watch.changed()  # The listing takes it out of the wing that it left.
        return about(self._now, self.op, cause=cause, before=was.text, evidence="diff")
