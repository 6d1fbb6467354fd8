"""The integration for hosted Mem0: ``MemoryClient`` and ``AsyncMemoryClient``."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from memobs.capture import outlet
from memobs.capture.calls import Site
from memobs.capture.shapes import name_of, text_of
from memobs.core.events import Decision, Hit
from memobs.integrations.hooks.observing import DeducedWrite, Observer, OpaqueWrite, SearchCall
from memobs.integrations.mem0.entities import SCOPES, asked_for, with_context
from memobs.integrations.mem0.retired import Retirements
from memobs.integrations.mem0_platform.api import Api, PlatformAdapter, decisions_in, entry_of
from memobs.integrations.mem0_platform.following import Follower

adapter = PlatformAdapter


def attach(client: Any, system: str) -> Any:
    api, retirements = Api(client), Retirements(system, outlet.sink_override.get(), remote=True)
    observer = Observer(
        client, system, "Mem0 Platform's ", partial(api.entries, retirements.note), api.is_async
    )
    observer.tracked.remote, observer.tracked.allowance = True, api.allowance
    observer.observe("search", partial(_start_search, retirements))
    observer.observe("add", partial(_Add, Follower(api, observer.tracked)))
    observer.observe("update", _Update, "update")
    observer.observe("delete", _Delete, "delete")
    observer.observe("batch_update", _Batch, "update")
    observer.observe("batch_delete", _Batch, "delete")
    for name in ("delete_all", "delete_users", "reset"):
        observer.observe(name, _DeleteAll, "delete")
    return observer.proxy()


def _given(options: Any, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """A call's arguments. They may be in its ``options``, in keywords, or in the ``filters`` of either."""
    given = (options.model_dump(exclude_unset=True) if hasattr(options, "model_dump") else {}) | dict(
        keywords
    )
    return _required_by(given.get("filters")) | {
        name: value for name, value in given.items() if value is not None
    }


def _required_by(filters: Any) -> dict[str, Any]:
    """The fields to which a filter allows only one value."""
    found: dict[str, Any] = {}
    for name, value in filters.items() if isinstance(filters, Mapping) else ():
        if isinstance(value, list) and (name == "AND" or (name == "OR" and len(value) == 1)):
            for part in value:
                found |= _required_by(part)
            continue
        if isinstance(value, Mapping):
            value = value["in"][0] if len(value.get("in") or ()) == 1 else value.get("eq")
        if isinstance(value, str | int) and value != "*":
            found[name] = value
    return found


def _start_search(
    retirements: Retirements, site: Site, /, query: Any = None, options: Any = None, *_: Any, **keywords: Any
) -> SearchCall:
    def hits(result: Any) -> list[Hit]:
        for row in (row for row in result["results"] if row.get("replaced_by")):
            retirements.note(entry_of(row), "superseded", call.origin.at - 1)
        found, filters = (
            list(map(entry_of, result["results"])),
            {k: given.get(k) for k in (*SCOPES, "filters")},
        )
        call.asked_for = asked_for(filters, call.origin.owner, result["results"], found)
        return found

    given = _given(options, keywords)
    call = SearchCall(site, text_of(query), name_of(given.get("user_id")), hits)
    return call


class _Add(DeducedWrite):
    def __init__(
        self,
        follower: Follower,
        site: Site,
        /,
        messages: Any = None,
        options: Any = None,
        *_: Any,
        **keywords: Any,
    ) -> None:
        entry = entry_of(given := _given(options, keywords))
        self.context = with_context(entry, {key: given.get(key) for key in (*SCOPES, "metadata")}).context
        super().__init__(site._replace(scope=entry.scope, kind=entry.kind), text_of(messages), entry.owner)
        self._follower = follower

    def deduce_success(self) -> list[Decision]:
        if (decisions := decisions_in(self.result)) is not None:
            return decisions
        self._follower.follow(self, str(self.result["event_id"]))
        return [Decision(None, status="pending")]


class _Update(DeducedWrite):
    def __init__(
        self, site: Site, /, memory_id: Any = None, options: Any = None, *_: Any, **keywords: Any
    ) -> None:
        super().__init__(site, text_of(_given(options, keywords).get("text")), None)
        self._id = name_of(memory_id)

    def deduce(self, failure: Decision | None) -> list[Decision]:
        if failure:
            return [failure._replace(op=self.site.request.upper(), id=self._id)]
        return self.deduce_success()

    def deduce_success(self) -> list[Decision]:
        entry = entry_of(self.result)
        return [
            Decision("UPDATE", self._id, entry.text or self.subject, cause="requested", owner=entry.owner)
        ]


class _Delete(_Update):
    def deduce_success(self) -> list[Decision]:
        return [Decision("DELETE", self._id, cause="requested")]


class _Batch(DeducedWrite):
    def __init__(self, site: Site, /, memories: Any = None, *_: Any, **__: Any) -> None:
        super().__init__(site, None, None)
        self._memories = memories

    def deduce_success(self) -> list[Decision]:
        op = self.site.request.upper()
        return [
            Decision(op, name_of(m["memory_id"]), text_of(m.get("text")), cause="requested")
            for m in self._memories
        ]


class _DeleteAll(OpaqueWrite):
    """The service does not say what it deleted. Of one user and nothing else, it was all that they had."""

    def __init__(self, site: Site, /, first: Any = None, *_: Any, **keywords: Any) -> None:
        super().__init__(site)
        given = _given(first, keywords) | ({"user_id": first} if isinstance(first, str) else {})
        self._user = name_of(given["user_id"]) if given.keys() - {"filters"} == {"user_id"} else None

    def deduce(self, failure: Decision | None) -> list[Decision]:
        if failure or self._user in (None, "*"):
            return super().deduce(failure)
        self.tracked.list_again()
        return [Decision("DELETE", cause="bulk", owner=self._user)]
