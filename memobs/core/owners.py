"""Whose an entry is, and who may see it. ``acme::admin`` is the user ``admin`` of the tenant ``acme``."""

from __future__ import annotations

import re
from functools import lru_cache

SEPARATOR = "::"

SHARED_SCOPES = frozenset(
    {"project", "repo", "repository", "team", "department", "org", "organization", "organisation", "company"}
    | {"workspace", "channel", "household", "family", "shared", "common", "public", "global", "system"}
    | {"namespace", "path", "cube", "file", "entity"}  # What the integrations call a place that is no user's.
)


def qualified(tenant: str, user: str) -> str:
    return f"{tenant}{SEPARATOR}{user}" if tenant else user


def user_of(owner: str) -> str:
    """The name without its tenant."""
    return owner.rpartition(SEPARATOR)[2] or owner


def may_be_same(one: str, other: str) -> bool:
    """A name with no tenant may be that user of any tenant."""
    return one == other or one == user_of(other) or other == user_of(one)


def is_personal(scope: str | None) -> bool:
    """Whether an entry of this scope belongs to a user."""
    return scope in (None, "user")


@lru_cache(1_000)
def is_private(scope: str | None) -> bool:
    """Whether an entry of this scope is for its owner alone. ``team_wiki`` and ``Project:x`` are not."""
    first_word = re.split("[^a-z]", (scope or "").strip().lower(), maxsplit=1)[0]
    return SHARED_SCOPES.isdisjoint({first_word, first_word.removesuffix("s")})


def is_leak(owner: str | None, scope: str | None, asker: str | None, asked_for: bool | None) -> bool:
    """Whether a hit is none of those that a search asked for. *asked_for* is None if it named no others."""
    if not owner or asked_for or not is_private(scope):
        return False
    return not may_be_same(owner, asker) if asker else asked_for is not None
