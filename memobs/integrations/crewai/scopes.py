"""Reading CrewAI's records as entries. It has no field for a user, so the owner comes from the scope."""

from __future__ import annotations

import builtins
from itertools import pairwise
from typing import Any

from memobs.capture.context import context_of
from memobs.core.errors import MemobsError
from memobs.core.events import Hit, date_of, number_of
from memobs.integrations.adapter import Partial
from memobs.integrations.hooks.listing import MAX_ENTRIES
from memobs.integrations.hooks.proxy import native_of

_BEFORE_A_USER = ("u", "user", "users")
_OWNER = "{owner}"


class Scopes:
    """Finds the user in a scope: after ``/user/``, or by a *template* such as ``("c", "{owner}")``."""

    def __init__(self, template: tuple[str, ...] | None = None) -> None:
        if template is not None and (isinstance(template, str) or list(template).count(_OWNER) != 1):
            raise MemobsError('namespace= must be a tuple with one "{owner}", such as ("users", "{owner}")')
        self.template = template

    def user_in(self, path: str) -> str | None:
        parts = _parts(path)
        if self.template is None:
            return next((name for before, name in pairwise(parts) if before.lower() in _BEFORE_A_USER), None)
        place = self.template.index(_OWNER)
        fits = all(want.startswith("{") or want == part for want, part in zip(self.template, parts[:place]))  # noqa: B905
        return parts[place] if fits and len(parts) > place else None

    def entry(self, record: Any, score: Any = None) -> Hit:
        """A record that is no user's belongs to its scope, which anyone may search."""
        user = self.user_in(record.scope)
        owner, scope = (user, "user") if user else (path_asked(None, record.scope), "path")
        created = date_of(record.created_at)
        entry = Hit(str(record.id), record.content, owner, scope, "fact", number_of(score), created)
        if score is not None:
            return entry
        told_apart = {
            name: getattr(record, name, None) for name in ("scope", "source", "private", "metadata")
        }
        return entry._replace(context=context_of(told_apart, entry))


def path_asked(root: Any, scope: Any) -> str:
    """The scope that a call means, in one spelling."""
    return "/" + "/".join(part for path in (root, scope) if isinstance(path, str) for part in _parts(path))


def is_within(path: str, above: str) -> bool:
    return _parts(path)[: len(_parts(above))] == _parts(above)


def _parts(path: str) -> list[str]:
    return [part for part in path.split("/") if part]


class CrewAdapter:
    """An owner is a scope if it begins with a slash, and otherwise a user."""

    def __init__(self, memory: Any, scopes: Scopes | None = None) -> None:
        self._memory, self._scopes = memory, scopes or Scopes(getattr(memory, "_self_namespace", None))

    def write(self, text: str, owner: str | None) -> None:
        self._memory.remember(text, scope=self._scope_of(owner))

    def recall(self, query: str, owner: str | None, k: int) -> builtins.list[Hit]:
        matches = self._memory.recall(query, scope=self._scope_of(owner), limit=k)
        return [self._scopes.entry(match.record, match.score) for match in matches]

    def delete(self, id: str, owner: str | None) -> None:
        self._memory.forget(record_ids=[id])

    def list(self, owner: str | None) -> builtins.list[Hit]:
        records = native_of(self._memory).list_records(scope=self._scope_of(owner), limit=MAX_ENTRIES + 1)
        entries = [hit for hit in map(self._scopes.entry, records) if owner in (None, hit.owner)]
        return Partial(entries) if len(records) > MAX_ENTRIES else entries

    def _scope_of(self, owner: str | None) -> str | None:
        """The owner's scope, below the memory's root."""
        if owner is None:
            return None
        memory, template = native_of(self._memory), self._scopes.template
        root = path_asked(memory.root_scope, None).rstrip("/")
        if self._scopes.user_in(root) == owner:
            return None
        if owner.startswith("/"):
            return owner.removeprefix(root) or None
        if template is not None:
            return path_asked("/".join(template[: template.index(_OWNER)]), owner).removeprefix(root)
        used = {_parts(path)[-1] for path in memory.list_scopes() if _parts(path)}
        return f"/{next((name for name in _BEFORE_A_USER if name in used), 'user')}/{owner}"
