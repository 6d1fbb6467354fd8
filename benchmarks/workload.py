"""The work that every contender observes: searches that return ten hits in Mem0's shape, and writes."""

from __future__ import annotations

import itertools
import random
import uuid
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

EACH, HITS = 16, 10
_CREATED = b"2026-03-01T09:30:00.123456-07:00"
_PROSE = (  # noqa: SIM905
    "prefers quiet hotels near the station and takes an early train to Osaka for work on most Mondays, "
    "with a sister in Lisbon who is allergic to walnuts; the long-term project ships in March 2026. Enjoys "
    "gardening, chess, sourdough baking and coastal cycling, dislikes crowded airports, studies Portuguese "
    "every evening, adopted a greyhound called Pixel, and recently moved from accounting into product design"
).split()


class Workload(NamedTuple):
    """Each owner has 16 memories, which the store has listed already unless *all_new*."""

    owners: int = 20_000
    length: int = 150
    all_new: bool = False


WORKLOADS = {"ordinary": Workload(), "long": Workload(length=1_200), "new": Workload(all_new=True)}


class Memory:
    """A memory system. It makes new strings for each call, as a real client does, and keeps nothing."""

    def __init__(self, workload: Workload) -> None:
        self._workload, self._rng, self._serial = workload, random.Random(1), itertools.count()
        self._prose = " ".join(self._rng.choices(_PROSE, k=20_000))

    def entry(self, owner: str, number: int) -> dict[str, Any]:
        seed = zlib.crc32(f"{owner} {number}".encode())
        start, mark = seed % (len(self._prose) - self._workload.length), f" ({seed:010})"
        return {
            "id": str(uuid.UUID(int=(seed * 0x9E3779B97F4A7C15F39CC0605CEDC835 + int(owner[5:])) % 2**128)),
            "memory": self._prose[start : start + self._workload.length - len(mark)] + mark,
            "hash": f"{seed:032x}",
            "metadata": {"category": "preferences"},
            "created_at": _CREATED.decode(),
            "updated_at": None,
            "user_id": owner,
        }

    def everything(self) -> Iterator[dict[str, Any]]:
        return (self.entry(f"user-{o}", n) for o in range(self._workload.owners) for n in range(EACH))

    def search(self, query: str, user_id: str) -> dict[str, Any]:
        numbers = self._rng.sample(range(EACH), HITS)
        if self._workload.all_new:
            numbers = [EACH + next(self._serial) for _ in numbers]
        scores = sorted((self._rng.random() for _ in numbers), reverse=True)
        return {
            "results": [self.entry(user_id, n) | {"score": s} for n, s in zip(numbers, scores, strict=True)]
        }

    def add(self, messages: str, user_id: str) -> dict[str, Any]:
        """Half of the writes add a memory, and half find nothing new."""
        serial = next(self._serial)
        new = self.entry(user_id, EACH + serial)
        return {
            "results": [{"id": new["id"], "memory": new["memory"], "event": "ADD"}]
            * (self._rng.random() < 0.5)
        }

    def turn(self, n: int) -> tuple[str, str, bool]:
        """Give a message, its owner, and whether it is written too, as one in three is."""
        owner = f"user-{self._rng.randrange(self._workload.owners)}"
        return f"where does the user like to stay when travelling for work? ({n})", owner, n % 3 == 0
