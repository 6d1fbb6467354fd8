"""Owners' names where there are tenants: ``acme::admin`` is the user ``admin`` of the tenant ``acme``."""

from __future__ import annotations

SEPARATOR = "::"


def qualified(tenant: str, user: str) -> str:
    return f"{tenant}{SEPARATOR}{user}" if tenant else user


def user_of(owner: str) -> str:
    """The name without its tenant."""
    return owner.rpartition(SEPARATOR)[2] or owner


def may_be_same(one: str, other: str) -> bool:
    """A name with no tenant may be that user of any tenant."""
    return one == other or one == user_of(other) or other == user_of(one)


def is_personal(scope: str | None) -> bool:
    """Whether a memory of this scope is for its owner alone. A project's or an agent's is for others too."""
    return scope in (None, "user")
