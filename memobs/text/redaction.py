"""Taking secrets, and whatever the user's own rules match, out of a text."""

from __future__ import annotations

import re
from collections.abc import Iterable

from memobs.core import settings
from memobs.core.errors import MemobsError
from memobs.core.settings import Redaction
from memobs.text.secrets import MASK, Secret, find_secrets

__all__ = ["MASK", "masked", "redact", "redact_custom", "redact_secrets", "shown", "shown_error"]


def redact(text: str) -> str:
    """*text* without secrets, and without what the configured rules match."""
    try:
        rules = settings.current().redact
    except MemobsError:
        rules = ()  # Nothing is recorded or run, so the text is the complaint about the settings.
    return redact_custom(redact_secrets(text), rules)


def shown(text: str | None) -> str | None:
    """A query, a memory or an answer as it may appear in a report. None if no text is to be kept."""
    return redact(text) if text is not None and settings.current().store_text else None


def shown_error(error: str) -> str:
    """``Type: message``, or the type alone if no text is to be kept, since a message may quote a memory."""
    return shown(error) or error.partition(":")[0]


def redact_secrets(text: str) -> str:
    return masked(text, find_secrets(text))


def masked(text: str, secrets: Iterable[Secret]) -> str:
    parts, done = [], 0
    for start, end, _ in secrets:
        if start >= done:
            parts += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*parts, text[done:]]) if parts else text


def redact_custom(text: str, rules: Iterable[Redaction]) -> str:
    """Apply the user's patterns and functions. If one fails, no part of the text can be trusted."""
    try:
        for rule in rules:
            text = rule(text) if callable(rule) else re.sub(rule, MASK, text)
    except Exception:
        return MASK
    return text if isinstance(text, str) else MASK
