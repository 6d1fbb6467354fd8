"""Counting tokens, with the user's own counter or an estimate that needs no vocabulary."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from memobs.core.errors import MemobsError

ESTIMATE = "estimate"

# Pieces that o200k usually spends one token on: a word, three digits, a short run of signs, a line break.
_PIECE = re.compile(
    r"[A-Z]?[a-z]{1,11}|[A-Z]{1,3}|[0-9]{1,3}|'(?:[stmd]|re|ve|ll)\b|\\u"
    r"|[!-/:-@\[-`{-~]{1,3}|\n\s*| (?=[0-9])"
)
_WIDE = re.compile("[\u2e80-\U0010ffff]+")
_TOKENS_PER_WIDE = 0.83
_TOKENS_PER_OTHER = 0.35
_CHUNK = 100_000


class TokenCounter(NamedTuple):
    name: str
    count: Callable[[str], int]


def estimate(text: str) -> int:
    """About as many tokens as o200k makes of *text*."""
    if len(text) > _CHUNK:
        # In pieces, since one search over a huge text would keep the host's threads waiting.
        return sum(estimate(text[start : start + _CHUNK]) for start in range(0, len(text), _CHUNK))
    pieces = len(_PIECE.findall(text))
    if text.isascii():
        return pieces
    wide = sum(map(len, _WIDE.findall(text)))
    other = len(text) - len(text.encode("ascii", "ignore")) - wide
    return max(1, round(pieces + wide * _TOKENS_PER_WIDE + other * _TOKENS_PER_OTHER))


def counter_for(setting: str | Callable[[str], int]) -> TokenCounter:
    """The counter that the ``tokens`` setting names. Loading a tiktoken encoding may download it."""
    if callable(setting):
        return TokenCounter(getattr(setting, "__name__", "custom").strip("<>"), setting)
    if setting == ESTIMATE:
        return TokenCounter(ESTIMATE, estimate)
    try:
        import tiktoken

        encoding = tiktoken.get_encoding(setting)
    except ImportError:
        raise MemobsError(f"counting tokens with {setting} needs the tiktoken package") from None
    except Exception as error:
        reason = str(error).partition("\n")[0]
        raise MemobsError(f"cannot load the tiktoken encoding {setting}: {reason}") from None
    return TokenCounter(setting, lambda text: len(encoding.encode_ordinary(text)))
