"""Reading a LangGraph store's calls as searches and writes."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from time import perf_counter
from typing import Any, NamedTuple

from langgraph.store.base import GetOp, PutOp, SearchOp

from memobs.capture import calls, turns
from memobs.capture.calls import AssembleCall, Call, RecallCall, Site
from memobs.capture.shapes import text_of
from memobs.core import owners
from memobs.core.events import Decision, Hit, Recall
from memobs.integrations.hooks.canonical import canonical
from memobs.integrations.hooks.decisions import decision_on, lost
from memobs.integrations.hooks.observing import DeducedWrite, SearchCall
from memobs.integrations.hooks.sync_async import maybe_await
from memobs.integrations.langgraph.namespaces import Namespace, NamespaceLayout, path_of

_MAX_REMEMBERED_PUTS = 10_000


class ManagedWrite(DeducedWrite):
    """An outer write that makes calls to the store and may know their reasons, as LangMem's manager does."""

    def saw(self, items: list[Any]) -> None:
        """Take note of the items that a search inside this write returned."""
        raise NotImplementedError

    def reason_for(self, namespace: Namespace, key: str) -> str | None:
        """The stated reason for changing this item, if there is one."""
        raise NotImplementedError


class StoreCalls(NamedTuple):
    """Starts the calls that observe one store's plain or async methods."""

    layout: NamespaceLayout
    batch_method: str
    """``batch`` or ``abatch``, through which the values before a write are read."""
    last_put: dict[tuple[Namespace, str], int]
    """The hash of the value last put at each namespace and key."""

    def put(
        self, site: Site, /, namespace: Any = (), key: Any = None, value: Any = None, *_: Any, **__: Any
    ) -> Call:
        return _BatchWrite(site, self, [PutOp(namespace, key, value)])

    def delete(self, site: Site, /, namespace: Any = (), key: Any = None, *_: Any, **__: Any) -> Call:
        return _BatchWrite(site, self, [PutOp(namespace, key, None)])

    def batch(self, site: Site, /, ops: Any = (), *_: Any, **__: Any) -> Call:
        return _BatchWrite(site, self, ops if isinstance(ops, list | tuple) else [])

    def search(self, site: Site, prefix: Any = (), /, *_: Any, query: Any = None, **__: Any) -> Call:
        return SearchCall(
            site, text_of(query), self.asker(prefix), functools.partial(self.hits, calls.enclosing())
        )

    def get(self, site: Site, /, namespace: Any = (), *_: Any, **__: Any) -> Call | None:
        # A get usually prepares a write, so it is a recall only inside @recall or @assemble.
        if not isinstance(calls.enclosing(), AssembleCall | RecallCall):
            return None
        return SearchCall(
            site, None, self.asker(namespace), lambda item: self.hits(None, [item] if item else [])
        )

    def hits(self, within: Call | None, items: list[Any]) -> list[Hit]:
        if isinstance(within, ManagedWrite):
            within.saw(items)
        return [self.layout.hit(item) for item in items]

    def asker(self, prefix: Any) -> str | None:
        """The owner on whose behalf *prefix* is searched. None leaves it to the current turn."""
        if not isinstance(prefix, tuple | list):
            return None
        found, turn = self.layout.user_of(tuple(prefix)), turns.active()
        if found or not (turn and turn.owner):
            return found[0] if found else path_of(tuple(prefix)) or None
        named_in_full = owners.user_of(turn.owner) != turn.owner
        return None if named_in_full else owners.qualified(self.layout.tenant_of(tuple(prefix)), turn.owner)


class _BatchWrite(DeducedWrite):
    """A put, delete or batch. Stores do not say what a put changed, so the earlier values are read first."""

    def __init__(self, site: Site, store_calls: StoreCalls, ops: Any) -> None:
        self._calls, self._ops = store_calls, ops
        # Of several puts to one key in a batch, the stores keep the last.
        self._puts = {
            (tuple(op.namespace), str(op.key)): op.value
            for op in ops
            if isinstance(op, PutOp) and isinstance(op.namespace, tuple | list)
        }
        self._earlier: dict[tuple[Namespace, str], Any] | None = None
        super().__init__(site, None, None)

    async def before(self) -> None:
        if self._puts:
            batch = getattr(self.native, self._calls.batch_method)
            items = await maybe_await(batch([GetOp(*place, refresh_ttl=False) for place in self._puts]))
            self._earlier = {
                place: item and item.value for place, item in zip(self._puts, items, strict=True)
            }

    def deduce(self, failure: Decision | None) -> list[Decision]:
        self._report_searches(failure)
        decisions = []
        for place, value in self._puts.items():
            decision = self._decide(place, value if value is None or isinstance(value, Mapping) else {})
            if failure is None:
                self._remember(place, value)
            elif failure.status == "error" and failure.error:
                attempted = decision._replace(op=None) if decision.op == "NOOP" else decision
                decision = lost(attempted, failure.error)
            else:
                decision = decision._replace(status=failure.status, error=failure.error)
            reason = self.parent.reason_for(*place) if isinstance(self.parent, ManagedWrite) else None
            decisions.append(decision._replace(reason=reason, evidence="diff"))
        return decisions

    def _decide(self, place: tuple[Namespace, str], value: Any) -> Decision:
        entry = self._calls.layout.listed(*place, value)
        if self._earlier is None:
            return decision_on(entry, None, status="unknown")
        old = self._earlier[place]
        if old is None:
            return decision_on(entry, "NOOP", cause="missing") if value is None else decision_on(entry, "ADD")
        was = self._calls.layout.entry(*place, old)
        if value is None:
            return decision_on(was, "DELETE", cause="requested")
        if canonical(old) != canonical(value):
            return decision_on(entry, "UPDATE", before=was.text)
        # An in-memory store returns its own objects, so a value that was edited in place looks unchanged.
        shared = old is value or any(isinstance(v, dict | list) and v is old.get(k) for k, v in value.items())
        if shared and self._calls.last_put.get(place) != hash(canonical(value)):
            return decision_on(entry, "UPDATE")
        return decision_on(entry, "NOOP", cause="duplicate")

    def _remember(self, place: tuple[Namespace, str], value: Any) -> None:
        if len(self._calls.last_put) >= _MAX_REMEMBERED_PUTS:
            self._calls.last_put.clear()
        self._calls.last_put[place] = hash(canonical(value))

    def _report_searches(self, failure: Decision | None) -> None:
        latency = perf_counter() - self.started
        status, error = (failure.status, failure.error) if failure else ("ok", None)
        for number, op in enumerate(self._ops):
            if isinstance(op, SearchOp):
                owner = self._calls.asker(op.namespace_prefix) or self.origin.owner
                origin = self.origin._replace(owner=owner)
                hits = () if failure else tuple(self._calls.hits(self.parent, self.result[number]))
                calls.route(Recall(origin, op.query, hits, status, latency, error), self.parent, self.turn)
