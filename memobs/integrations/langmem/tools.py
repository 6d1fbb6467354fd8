"""Observing LangMem's two tools, which search and manage memory."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any

from memobs.capture.calls import Call, RecallCall, Site
from memobs.capture.shapes import text_of
from memobs.capture.wrappers import wrap
from memobs.core.events import Decision
from memobs.integrations.hooks.decisions import UNKNOWN
from memobs.integrations.hooks.observing import DeducedWrite, warn_incompatible


def observe_function(function: Any, system: str, observe_store: Callable[[Any], Any]) -> Any:
    """A copy of a tool's function in which LangMem's ``_get_store`` returns an observed store.

    If this version has no ``_get_store``, the function is wrapped instead. Its calls are then recorded as
    unknown, unless the application has instrumented the store itself.
    """
    function = getattr(function, "_memobs_original", function)
    find = getattr(function, "__globals__", {}).get("_get_store")
    if find is None or "_get_store" not in function.__code__.co_names:
        site = Site(f"LangMem's {function.__name__}", system)
        observed: Any = wrap(function, lambda args, kwargs: _start_fallback(site, kwargs))
    else:
        names = function.__globals__ | {"_get_store": lambda *args: observe_store(find(*args))}
        observed = FunctionType(function.__code__, names, None, function.__defaults__, function.__closure__)
        observed.__kwdefaults__ = function.__kwdefaults__
        functools.update_wrapper(observed, function)
    observed._memobs_original = function
    return observed


def _start_fallback(site: Site, arguments: dict[str, Any]) -> Call:
    if "query" in arguments:
        return _FallbackSearch(site, text_of(arguments["query"]), None)
    return _FallbackWrite(site, text_of(arguments.get("content")), None)


class _FallbackSearch(RecallCall):
    def take(self, result: Any) -> None:
        self.hits = [hit for recall in self.inner for hit in recall.hits]
        if not self.inner:
            self.unreadable = True
            warn_incompatible(self.site)


class _FallbackWrite(DeducedWrite):
    """Records a write as unknown unless the store saw it. The tool says "Deleted" even of missing ids."""

    def deduce(self, failure: Decision | None) -> list[Decision]:
        if self.inner:
            return []
        warn_incompatible(self.site)
        return [failure or UNKNOWN]
