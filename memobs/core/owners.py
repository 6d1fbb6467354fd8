"""Whose an entry is, and who may see it. ``acme::admin`` is the user ``admin`` of the tenant ``acme``."""

from __future__ import annotations

from functools import lru_cache

SEPARATOR = "::"

PRIVATE_SCOPES = (
    *("user", "private", "personal", "customer", "account", "tenant"),
    *("agent", "app", "run", "session", "thread", "conversation"),
    *("group", "wing"),  # What Graphiti and MemPalace keep owners apart by.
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
    """Whether an entry of this scope is for its owner alone. Other words, such as ``project``, share."""
    return scope is None or scope.partition(":")[0].strip().lower() in PRIVATE_SCOPES
