"""Observing one run of LangMem's manager, by comparing what its LLM asked for with what was stored."""

from __future__ import annotations

import copy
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
from memobs.core.events import Decision, Failure
from memobs.integrations.hooks.decisions import EMPTY, UNKNOWN, decision_on, lost, unknown_id, unparsable
from memobs.integrations.hooks.observing import warn_incompatible
from memobs.integrations.hooks.proxy import system_of
from memobs.integrations.langgraph.namespaces import Namespace, NamespaceLayout, text_in
from memobs.integrations.langgraph.store_calls import ManagedWrite

_listener: ContextVar[_ReplyListener | None] = ContextVar("memobs.langmem", default=None)
register_configure_hook(_listener, inheritable=True)  # type: ignore[arg-type, unused-ignore]


class _ReplyListener(BaseCallbackHandler):
    """Keeps the tool calls in the LLM's replies, which LangMem acts on and then drops."""

    run_inline = True

    def __init__(self) -> None:
        self.replies = self.invalid_calls = 0
        self.tool_calls: list[Any] = []
        self.error: Failure | None = None

    def on_llm_end(self, response: Any, **_: Any) -> None:
        with suppress(Exception):
            message = response.generations[0][0].message
            self.tool_calls += copy.deepcopy(message.tool_calls)
            self.invalid_calls += len(message.invalid_tool_calls)
            self.replies += 1

    def on_llm_error(self, error: BaseException, **_: Any) -> None:
        self.error = failure_of(error)

    def arguments_of(self, *tools: str) -> list[dict[str, Any]]:
        return [call["args"] for call in self.tool_calls if call["name"] in tools]


class ManagerRun(ManagedWrite):
    """Records what did not reach the store. The store's own hooks record the changes that did."""

    def __init__(self, site: Site, manager: Any, /, input: Any = None, config: Any = None, **_: Any) -> None:
        self._manager, self.listener = manager, _ReplyListener()
        self._shown: dict[str, Any] = {}
        self._layout, owner = NamespaceLayout(), None
        with suppress(Exception):  # With no store or no user, the run itself raises.
            store = manager.store
            self._layout = NamespaceLayout(getattr(store, "_self_namespace", None))
            whose = self._layout.entry(tuple(manager.namespace(config)), "")
            site = site._replace(system=system_of(store) or site.system, scope=whose.scope)
            owner = whose.owner
        super().__init__(site, text_of(input.get("messages")) if isinstance(input, Mapping) else None, owner)

    def saw(self, items: list[Any]) -> None:
        with suppress(Exception):  # `_stable_id` is private. If it goes, only the reasons are lost.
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
            warn_incompatible(self.site)
            return [UNKNOWN]
        decisions = [unparsable("the arguments of the LLM's tool call are not JSON")] * listener.invalid_calls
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
                        yield unknown_id(op) if hasattr(self._manager, "_stable_id") else UNKNOWN
                elif (entry := self._layout.hit(item)).id not in changed:
                    reason = text_of(edit.get("planned_edits"))
                    if op == "UPDATE" and _changes_nothing(edit.get("patches"), item.value["content"]):
                        yield decision_on(entry, "NOOP", cause="duplicate", reason=reason)
                    else:
                        yield lost(
                            decision_on(entry, op, reason=reason), "LangMem could not apply the LLM's edit"
                        )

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


@contextmanager
def listening() -> Iterator[None]:
    """Send every LLM reply inside the block to the listener of the current `ManagerRun`."""
    run = calls.current.get()
    token = _listener.set(run.listener if isinstance(run, ManagerRun) else None)
    try:
        yield
    finally:
        with suppress(ValueError):  # The coroutine was collected unfinished, in another context.
            _listener.reset(token)
