"""The work that every contender observes: a search that returns ten hits of about 120 characters."""

from __future__ import annotations

import itertools
import random
import uuid
from collections.abc import Callable
from typing import Any

MEMORIES = 5_000
OWNERS = 100

_PROSE = (
    "prefers quiet hotels near the station and takes an early train to Osaka for work on most Mondays, "
    "with a sister in Lisbon who is allergic to walnuts; the long-term project ships in March 2026"
)


def _memory(rng: random.Random) -> tuple[bytes, bytes]:
    text = " ".join(rng.choices(_PROSE.split(), k=30))[:120]
    return str(uuid.UUID(int=rng.getrandbits(128))).encode(), text.encode()


def make_search(all_new: bool = False) -> Callable[[str, str], list[dict[str, Any]]]:
    """With *all_new*, no memory comes back twice. Each call makes new strings, as a real client does."""
    rng = random.Random(1)
    stored = [_memory(rng) for _ in range(MEMORIES)]
    each, serial = MEMORIES // OWNERS, itertools.count()

    def search(query: str, user_id: str) -> list[dict[str, Any]]:
        first = int(user_id[5:]) * each
        found = rng.sample(stored[first : first + each], 10)
        if all_new:
            mark = b"%08d" % next(serial)
            found = [(id[:-8] + mark, text[:-8] + mark) for id, text in found]
        return [{"id": id.decode(), "text": text.decode(), "score": rng.random()} for id, text in found]

    return search


def arguments(n: int) -> tuple[str, str]:
    return f"where does the user like to stay when travelling for work? ({n})", f"user-{n * 37 % OWNERS}"
