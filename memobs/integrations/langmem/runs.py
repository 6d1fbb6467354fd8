"""One run of LangMem's manager: what its LLM asked for, set against what reached the store."""

from __future__ import annotations

import copy
import functools
import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

import jsonpatch  # type: ignore[import-untyped, unused-ignore]
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.context import register_configure_hook

from memobs.capture import calls
from memobs.capture.calls import Site
from memobs.capture.shapes import failure_of, text_of
from memobs.capture.wrappers import Function
from memobs.events import Decision, Failure
from memobs.integrations._hooks.observing import (
    EMPTY,
    UNKNOWN,
    about,
    lost,
    never_shown,
    unparsable,
    warn_moved,
)
from memobs.integrations._hooks.proxy import system_of
from memobs.integrations.langgraph import Rewrite
from memobs.integrations.langgraph.namespaces import Layout, Namespace, text_in

_listener: ContextVar[_Listener | None] = ContextVar("memobs.langmem", default=None)
register_configure_hook(_listener, inheritable=True)  # type: ignore[arg-type, unused-ignore]


class _Listener(BaseCallbackHandler):
    """Keeps the tool calls in the LLM's replies, which LangMem acts on and then drops."""

    run_inline = True

    def __init__(self) -> None:
        self.replies = self.garbled = 0
        self.tool_calls: list[Any] = []
        self.error: Failure | None = None

    def on_llm_end(self, response: Any, **_: Any) -> None:
        with suppress(Exception):
            message = response.generations[0][0].message
            self.tool_calls += copy.deepcopy(message.tool_calls)
            self.garbled += len(message.invalid_tool_calls)
            self.replies += 1

    def on_llm_error(self, error: BaseException, **_: Any) -> None:
        self.error = failure_of(error)

    def arguments_of(self, *tools: str) -> list[dict[str, Any]]:
        return [call["args"] for call in self.tool_calls if call["name"] in tools]


class ManagerRun(Rewrite):
    def __init__(self, site: Site, manager: Any, /, input: Any = None, config: Any = None, **_: Any) -> None:
        self._manager, self.listener = manager, _Listener()
        self._shown: dict[str, Any] = {}
        self._layout, owner = Layout(), None
        with suppress(Exception):  # With no store or no user, the run itself raises.
            store = manager.store
            self._layout = Layout(getattr(store, "_self_namespace", None))
            whose = self._layout.entry(tuple(manager.namespace(config)), "")
            site, owner = (
                site._replace(system=system_of(store) or site.system, scope=whose.scope),
                whose.owner,
            )
        super().__init__(site, text_of(input.get("messages")) if isinstance(input, Mapping) else None, owner)

    def saw(self, items: list[Any]) -> None:
        with suppress(Exception):  # Without the ids that the LLM is shown, only the reasons are lost.
            self._shown |= {self._manager._stable_id(item): item for item in items}

    def reason_for(self, namespace: Namespace, key: str) -> str | None:
        ids = {key} | {
            id for id, item in self._shown.items() if (item.namespace, item.key) == (namespace, key)
        }
        patches = [
            patch for patch in self.listener.arguments_of("PatchDoc") if patch.get("json_doc_id") in ids
        ]
        return text_of([patch.get("planned_edits") for patch in patches])

    def deduce(self, failure: Decision | None) -> list[Decision]:
        if failure is not None:
            return [] if any(inner.status == failure.status for inner in self.inner) else [failure]
        listener = self.listener
        if listener.error is not None and not self.inner:
            return [Decision(None, status="error", error=listener.error)]
        if not self.inner and (self.result or not listener.replies or not system_of(self._manager.store)):
            warn_moved(self.site)
            return [UNKNOWN]
        decisions = [unparsable("the arguments of the LLM's tool call are not JSON")] * listener.garbled
        decisions += [*self._edits_not_made(), *self._inserts_not_made()]
        return [each._replace(evidence="hook") for each in decisions or ([] if self.inner else [EMPTY])]

    def _edits_not_made(self) -> Iterator[Decision]:
        changed = {inner.id for inner in self.inner}
        for op, tool in (("UPDATE", "PatchDoc"), ("DELETE", "RemoveDoc")):
            for edit in self.listener.arguments_of(tool):
                item = self._shown.get(edit.get("json_doc_id", ""))
                if item is None:
                    # A later step may edit what an earlier one inserted, under an id that is never stored.
                    if not self.inner:
                        yield never_shown(op) if hasattr(self._manager, "_stable_id") else UNKNOWN
                elif (entry := self._layout.hit(item)).id not in changed:
                    reason = text_of(edit.get("planned_edits"))
                    if op == "UPDATE" and _changes_nothing(edit.get("patches"), item.value["content"]):
                        yield about(entry, "NOOP", cause="duplicate", reason=reason)
                    else:
                        yield lost(about(entry, op, reason=reason), "LangMem could not apply the LLM's edit")

    def _inserts_not_made(self) -> Iterator[Decision]:
        if self.listener.arguments_of("RemoveDoc") and (self._manager.phases or self.listener.replies > 1):
            return  # A later step may have withdrawn an insert.
        asked = [text_in(each) for each in self.listener.arguments_of(*self._manager.schema_name_map)]
        added = [inner.text for inner in self.inner if inner.op in ("ADD", None)]
        for text in [text for text in asked if text not in added][: max(0, len(asked) - len(added))]:
            yield lost(Decision("ADD", text=text), "the memory was extracted, and never reached the store")


def _changes_nothing(patches: Any, content: Any) -> bool:
    try:
        return bool(jsonpatch.apply_patch(content, patches or []) == content)
    except Exception:
        return False


def listening(method: Function) -> Function:
    """*method*, with the current run told of every reply from an LLM."""

    @contextmanager
    def told() -> Iterator[None]:
        run = calls.current.get()
        token = _listener.set(run.listener if isinstance(run, ManagerRun) else None)
        try:
            yield
        finally:
            with suppress(ValueError):  # The coroutine was collected unfinished, in another context.
                _listener.reset(token)

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        with told():
            return await method(*args, **kwargs)

    def plain(*args: Any, **kwargs: Any) -> Any:
        with told():
            return method(*args, **kwargs)

    return functools.wraps(method)(coroutine if inspect.iscoroutinefunction(method) else plain)
