"""The texts of entries, each stored once."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from memobs.records.types import Text
from memobs.store.engines.database import Database

_COLUMNS = ("pk", "entry", "digest", "content", "tokens", "seen_at", "superseded_at")
_WITHHELD = "content IS NULL AND digest <> 0"


@dataclass(slots=True)
class Version:
    pk: int
    superseded_at: int | None = None


class Versions:
    """The versions that one transaction touches."""

    def __init__(self, db: Database, last_version: int, last_entry: int) -> None:
        self._db, self.last = db, last_version
        self._last_stored_entry = last_entry
        self._known: dict[tuple[int, int], Version | None] = {}
        self._new: list[tuple[Version, tuple[object, ...]]] = []
        self._superseded: dict[int, int] = {}

    @property
    def has_changes(self) -> bool:
        return bool(self._new or self._superseded)

    def load(self, keys: Iterable[tuple[int, int]]) -> None:
        """Fetch versions by entry and digest."""
        wanted = [key for key in set(keys) if key not in self._known and key[0] <= self._last_stored_entry]
        self._known.update(dict.fromkeys(wanted))
        join = "CROSS JOIN memory_versions WHERE entry = k0 AND digest = k1"
        for entry, digest, *row in self._db.select_for(
            wanted, ["entry", "digest", "pk", "superseded_at"], join
        ):
            self._known[entry, digest] = Version(*row)

    def has(self, entry: int, text: Text) -> bool:
        self.load([(entry, text.digest)])
        return self._known.get((entry, text.digest)) is not None

    def get(self, entry: int, text: Text | None, at: int) -> tuple[Version, bool]:
        """The entry's version with this text, and whether it is new."""
        key = (entry, text.digest if text else 0)
        if key not in self._known and entry <= self._last_stored_entry:
            self.load([key])
        version = self._known.get(key)
        if version is not None:
            return version, False
        self.last += 1
        version = self._known[key] = Version(self.last)
        self._new.append((version, (*key, text and text.content, text and text.tokens, at)))
        return version, True

    def fill_in(self, texts: Mapping[int, str]) -> None:
        """Store these texts, by version, where they were first seen while no text was being stored."""
        for pk in withheld_among(self._db, list(texts)):
            self._db.execute("UPDATE memory_versions SET content = ? WHERE pk = ?", [texts[pk], pk])

    def supersede(self, entry: int, digest: int, pk: int, at: int) -> None:
        self._known[entry, digest] = Version(pk, at)
        self._superseded[pk] = at

    def save(self, last_entry: int) -> None:
        self._db.insert("memory_versions", _COLUMNS[:-1], [(version.pk, *row) for version, row in self._new])
        self._db.update("memory_versions", ("pk", "superseded_at"), list(self._superseded.items()))
        self._last_stored_entry = last_entry
        self._known, self._new, self._superseded = {}, [], {}


def withheld_among(db: Database, versions: Sequence[int]) -> set[int]:
    """Those of these versions whose text was seen and not stored. An index makes this quick."""
    if not versions or not db.query(f"SELECT 1 FROM memory_versions WHERE {_WITHHELD} LIMIT 1"):
        return set()
    join = f"CROSS JOIN memory_versions WHERE pk = k0 AND {_WITHHELD}"
    return {pk for (pk,) in db.select_for([(pk,) for pk in versions], ["k0"], join)}
