"""LangGraph's stores: anything that is a ``BaseStore``."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from time import perf_counter
from typing import Any, NamedTuple

from langgraph.store.base import GetOp, PutOp, SearchOp

from memobs import owners
from memobs.capture import calls, turns
from memobs.capture.calls import AssembleCall, Call, RecallCall, Site
from memobs.capture.shapes import text_of
from memobs.capture.wrappers import Function
from memobs.events import Decision, Hit, Recall
from memobs.integrations._hooks.inventory import Watch
from memobs.integrations._hooks.observing import DeducedWrite, Search, about, bracketed, lost, observer
from memobs.integrations._hooks.proxy import Hook, Observed
from memobs.integrations._hooks.sync_async import resolved
from memobs.integrations.langgraph.namespaces import Layout, Namespace, canonical, path_of
from memobs.integrations.langgraph.store_adapter import StoreAdapter

_REMEMBERED = 10_000


def adapter(store: Any) -> StoreAdapter:
    return StoreAdapter(store, Layout(getattr(store, "_self_namespace", None)))


def attach(store: Any, system: str, namespace: Namespace | None = None) -> Any:
    layout = Layout(namespace)
    driver = StoreAdapter(store, layout)
    watch = Watch(system, driver.list, needs_loop=driver.is_async)
    watch.loop = getattr(store, "_loop", None)
    hooks: dict[str, Hook] = {}
    last_put: dict[tuple[Namespace, str], int] = {}
    for prefix in ("", "a"):
        view = _View(layout, functools.partial(_call, store, f"{prefix}batch"), last_put)
        hooks |= {
            f"{prefix}put": observer(watch, "LangGraph's put", view.put, bracketed),
            f"{prefix}delete": observer(watch, "LangGraph's delete", view.delete, bracketed, "delete"),
            f"{prefix}search": observer(watch, "LangGraph's search", view.search),
            f"{prefix}get": observer(watch, "LangGraph's get", view.get),
            f"{prefix}batch": _with_listed_ops(observer(watch, "LangGraph's batch", view.batch, bracketed)),
        }
    return Observed(store, system, hooks, namespace)


class Rewrite(DeducedWrite):
    """A write that works through a store, and may know why: a run of LangMem's manager."""

    def saw(self, items: list[Any]) -> None:
        raise NotImplementedError

    def reason_for(self, namespace: Namespace, key: str) -> str | None:
        raise NotImplementedError


class _View(NamedTuple):
    """Starts the calls that observe one store's plain or async methods."""

    layout: Layout
    read: Callable[[list[Any]], Any]
    last_put: dict[tuple[Namespace, str], int]

    def put(
        self, site: Site, /, namespace: Any = (), key: Any = None, value: Any = None, *_: Any, **__: Any
    ) -> Call:
        return _Batch(site, self, [PutOp(namespace, key, value)])

    def delete(self, site: Site, /, namespace: Any = (), key: Any = None, *_: Any, **__: Any) -> Call:
        return _Batch(site, self, [PutOp(namespace, key, None)])

    def batch(self, site: Site, /, ops: Any = (), *_: Any, **__: Any) -> Call:
        return _Batch(site, self, ops if isinstance(ops, list | tuple) else [])

    def search(self, site: Site, prefix: Any = (), /, *_: Any, query: Any = None, **__: Any) -> Call:
        return Search(
            site, text_of(query), self.asker(prefix), functools.partial(self.hits, calls.enclosing())
        )

    def get(self, site: Site, /, namespace: Any = (), *_: Any, **__: Any) -> Call | None:
        # A read by key is most often the first half of a write, unless the application says otherwise.
        if not isinstance(calls.enclosing(), AssembleCall | RecallCall):
            return None
        return Search(site, None, self.asker(namespace), lambda item: self.hits(None, [item] if item else []))

    def hits(self, within: Call | None, items: list[Any]) -> list[Hit]:
        if isinstance(within, Rewrite):
            within.saw(items)
        return [self.layout.hit(item) for item in items]

    def asker(self, prefix: Any) -> str | None:
        if not isinstance(prefix, tuple | list):
            return None
        found, turn = self.layout.user_of(tuple(prefix)), turns.active()
        if found or not (turn and turn.owner):
            return found[0] if found else path_of(tuple(prefix)) or None
        named_in_full = owners.user_of(turn.owner) != turn.owner
        return None if named_in_full else owners.qualified(self.layout.tenant_of(tuple(prefix)), turn.owner)


class _Batch(DeducedWrite):
    """A put returns nothing, even for a missing key, so the earlier values are read first."""

    def __init__(self, site: Site, view: _View, ops: Any) -> None:
        self._view, self._ops = view, ops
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
            items = await resolved(
                self._view.read([GetOp(*place, refresh_ttl=False) for place in self._puts])
            )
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
                decision = lost(
                    decision._replace(op=None) if decision.op == "NOOP" else decision, failure.error
                )
            else:
                decision = decision._replace(status=failure.status, error=failure.error)
            reason = self.parent.reason_for(*place) if isinstance(self.parent, Rewrite) else None
            decisions.append(decision._replace(reason=reason, evidence="diff"))
        return decisions

    def _decide(self, place: tuple[Namespace, str], value: Any) -> Decision:
        entry = self._view.layout.entry(*place, value)
        if self._earlier is None:
            return about(entry, None, status="unknown")
        old = self._earlier[place]
        if old is None:
            return about(entry, "NOOP", cause="missing") if value is None else about(entry, "ADD")
        was = self._view.layout.entry(*place, old)
        if value is None:
            return about(was, "DELETE", cause="requested")
        if canonical(old) != canonical(value):
            return about(entry, "UPDATE", before=was.text)
        # An in-memory store hands out its own objects, so a value changed in place equals its "earlier" self.
        shared = old is value or any(isinstance(v, dict | list) and v is old.get(k) for k, v in value.items())
        if shared and self._view.last_put.get(place) != hash(canonical(value)):
            return about(entry, "UPDATE")
        return about(entry, "NOOP", cause="duplicate")

    def _remember(self, place: tuple[Namespace, str], value: Any) -> None:
        if len(self._view.last_put) >= _REMEMBERED:
            self._view.last_put.clear()
        self._view.last_put[place] = hash(canonical(value))

    def _report_searches(self, failure: Decision | None) -> None:
        latency = perf_counter() - self.started
        status, error = (failure.status, failure.error) if failure else ("ok", None)
        for number, op in enumerate(self._ops):
            if isinstance(op, SearchOp):
                origin = self.origin._replace(
                    owner=self._view.asker(op.namespace_prefix) or self.origin.owner
                )
                hits = () if failure else tuple(self._view.hits(self.parent, self.result[number]))
                calls.route(Recall(origin, op.query, hits, status, latency, error), self.parent, self.turn)


def _call(store: Any, name: str, ops: list[Any]) -> Any:
    return getattr(store, name)(ops)


def _with_listed_ops(hook: Hook) -> Hook:
    """A generator of operations can be read only once."""

    def listed(ops: Any) -> Any:
        return list(ops) if isinstance(ops, Iterable) and not isinstance(ops, list | tuple) else ops

    def listing_hook(method: Function) -> Function:
        observed = hook(method)

        async def coroutine(ops: Any, *args: Any, **kwargs: Any) -> Any:
            return await observed(listed(ops), *args, **kwargs)

        def plain(ops: Any, *args: Any, **kwargs: Any) -> Any:
            return observed(listed(ops), *args, **kwargs)

        return functools.wraps(method)(coroutine if inspect.iscoroutinefunction(method) else plain)

    return listing_hook
