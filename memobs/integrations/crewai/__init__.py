"""The integration for CrewAI's ``Memory``."""

from __future__ import annotations

from functools import partial
from typing import Any

from memobs.capture.calls import Site
from memobs.capture.shapes import text_of
from memobs.core.events import Hit
from memobs.integrations.crewai.scopes import CrewAdapter, Scopes, is_within, path_asked
from memobs.integrations.crewai.writes import Encoding, Forget, Update
from memobs.integrations.hooks.observing import Observer, OpaqueWrite, SearchCall

adapter = CrewAdapter

_SAVING = ("remember", "remember_many", "aremember", "aremember_many", "_background_encode_batch")


def attach(memory: Any, system: str, namespace: tuple[str, ...] | None = None) -> Any:
    scopes = Scopes(namespace)
    observer = Observer(memory, system, "CrewAI's ", CrewAdapter(memory, scopes).list)
    observer.observe("recall", partial(_Recall, memory, scopes))
    # Every way to save ends in this method, on a thread of CrewAI's that has the caller's context.
    if hasattr(memory, "_encode_batch"):
        observer.observe("_encode_batch", partial(Encoding, scopes), spy_on=("_storage", "_llm"))
        observer.see_through(*_SAVING)
    else:
        for name in _SAVING:
            observer.observe(name, OpaqueWrite)
    observer.observe("update", partial(Update, scopes), "update", reads=True)
    observer.observe("forget", partial(Forget, scopes), "delete", reads=True)
    for name in ("reset", "reset_all"):
        observer.observe(name, OpaqueWrite, "delete")
    observer.see_through("arecall", "scope", "slice")
    return observer.proxy(namespace)


class _Recall(SearchCall):
    """CrewAI matches a scope as a prefix, so ``/u/ana`` also finds ``/u/anabel``. Such a hit is a leak."""

    def __init__(
        self,
        memory: Any,
        scopes: Scopes,
        site: Site,
        /,
        query: Any = None,
        scope: Any = None,
        *_: Any,
        **__: Any,
    ) -> None:
        self._scopes, self._path = scopes, path_asked(memory.root_scope, scope)
        super().__init__(site, text_of(query), scopes.user_in(self._path), self._hits)

    def _hits(self, matches: Any) -> list[Hit]:
        hits = []
        for match in matches:
            hit = self._scopes.entry(match.record, match.score)
            if not is_within(match.record.scope, self._path):
                hit, self.origin = (
                    hit._replace(scope="user"),
                    self.origin._replace(owner=self.origin.owner or self._path),
                )
            hits.append(hit)
        return hits
