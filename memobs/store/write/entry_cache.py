"""Finding the entry that an event is about, and caching the entries that are in use."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import filterfalse
from typing import Any, TypeAlias

from memobs.core.owners import user_of
from memobs.core.pacing import paced
from memobs.records.prepare import EntryKey
from memobs.records.types import TEXT_ID, Memory, Text
from memobs.store.engines.database import Database
from memobs.store.schema.entry import COLUMNS, Entry
from memobs.store.write.share import Share

Mention: TypeAlias = tuple[str, str, Memory]
"""A system, an owner or the empty string, and a memory."""

_ENTRY = [f"e.{name}" for name in COLUMNS]
_BY_KEY = "CROSS JOIN memory_entries e WHERE e.system = k0 AND e.owner = k1 AND e.id = k2"
_AT_ONCE = 256
"""Entries in one answer. Reading it holds the interpreter for under a millisecond."""
_new = tuple.__new__


class AmbiguousError(Exception):
    """An event names no owner, and several owners have an entry with its id."""


class EntryCache:
    def __init__(self, db: Database) -> None:
        self._db = db
        self.entries: dict[EntryKey, Entry] = {}
        self.texts: dict[EntryKey, Text] = {}
        """The text that each entry had when `read_ahead` fetched it, without its content."""
        self.share: Share | None = None
        """The only owners whose entries may be loaded or made, if other writers are at work."""
        self._owners: dict[tuple[str, str], set[str]] = {}
        self._by_text: dict[tuple[str, str, int], Entry] = {}

    def clear(self) -> None:
        self.entries.clear()
        self.texts.clear()
        self.forget_lookups()

    def forget_lookups(self) -> None:
        """Drop what `load` learnt about ids with no owner and texts with no id."""
        self._owners, self._by_text = {}, {}

    def read_ahead(self, keys: Iterable[EntryKey], with_content: bool) -> None:
        """Fetch entries, and note their texts. *with_content* leaves out a text that was withheld."""
        wanted = list(filterfalse(self.texts.__contains__, dict.fromkeys(keys)))
        # The key is not read back, since its place is enough. In a row it follows the entry's number.
        columns = ["k3", _tokens(with_content), *_ENTRY[:1], *_ENTRY[4:]]
        entries, texts = self.entries, self.texts
        for start in range(0, len(wanted), _AT_ONCE):
            keys = wanted[start : start + _AT_ONCE]
            placed = [(*key, place) for place, key in enumerate(keys)]
            for row in paced(self._db.select_for(placed, columns, _BY_KEY)):
                key, tokens = keys[row[0]], row[1]
                entry = entries.setdefault(key, Entry(row[2], *key, *row[3:]))
                if tokens is not None:
                    texts[key] = _new(Text, (None, tokens, entry.digest, entry.gist, False))

    def load(self, mentions: Iterable[Mention]) -> None:
        """Fetch, in a few statements, every entry that `find` may need for these mentions."""
        wanted = {(system, owner, memory.id): memory for system, owner, memory in mentions}
        self._fetch(wanted)
        missing = {key: memory for key, memory in wanted.items() if key not in self.entries}

        ownerless = list(
            {(system, id) for (system, owner, id), m in missing.items() if not owner or not m.owner}
        )
        owner = "(SELECT {}(owner) FROM memory_entries WHERE system = k0 AND id = k1)".format
        for system, id, *owners in self._db.select_for(ownerless, ["k0", "k1", owner("min"), owner("max")]):
            self._owners[system, id] = set(owners) - {None}
        aliases = {(system, owner, id) for (system, id), owners in self._owners.items() for owner in owners}

        texts = []
        for (system, owner_, id), memory in missing.items():
            aliases.update([(system, "", id), (system, user_of(owner_), id)])
            if memory.text and id.startswith(TEXT_ID):
                texts.append((system, owner_, memory.text.gist))
            elif memory.text:
                aliases.add((system, owner_, memory.text.id))
        self._fetch(aliases - missing.keys())
        join = "CROSS JOIN memory_entries e WHERE e.system = k0 AND e.owner = k1 AND e.gist = k2"
        for row in sorted(self._db.select_for(texts, _ENTRY, f"{join} AND e.removed_at IS NULL")):
            self.index_text(self.adopt(row))

    def find(self, system: str, owner: str, memory: Memory) -> Entry | None:
        """The entry meant, even if it was recorded with no tenant, no owner or no id. None if it is new."""
        entries, id, text = self.entries, memory.id, memory.text
        entry = (
            entries.get((system, owner, id))
            or entries.get((system, user_of(owner), id))
            or entries.get((system, "", id))
        )
        if entry is None and not owner:
            owners = self._owners.get((system, id), ())
            if len(owners) > 1:
                raise AmbiguousError
            entry = next((entries[system, only, id] for only in owners), None)
        if entry is None and text is not None:
            if id.startswith(TEXT_ID):
                return self._by_text.get((system, owner, text.digest))
            return entries.get((system, owner, text.id))
        return entry

    def held_by_another(self, system: str, owner: str, memory: Memory) -> Entry | None:
        """The entry with this id, if *owner* has none and exactly one other owner has."""
        owners = self._owners.get((system, memory.id), ())
        if len(owners) != 1 or self.find(system, owner, memory):
            return None
        return next(self.entries.get((system, only, memory.id)) for only in owners)

    def add(self, entry: Entry) -> None:
        if self.share:
            self.share.require(entry.system, entry.owner)
        self.entries[entry.system, entry.owner, entry.id] = entry
        if entry.owner and (entry.system, entry.id) in self._owners:
            self._owners[entry.system, entry.id].add(entry.owner)

    def rename(self, entry: Entry, owner: str, id: str) -> None:
        del self.entries[entry.system, entry.owner, entry.id]
        self._owners.get((entry.system, entry.id), set()).discard(entry.owner)
        self._owners.setdefault((entry.system, id), set())
        entry.owner, entry.id = owner, id
        self.add(entry)
        self.index_text(entry)

    def index_text(self, entry: Entry) -> None:
        if entry.digest is not None:
            self._by_text[entry.system, entry.owner, entry.digest] = entry

    def adopt(self, row: list[Any]) -> Entry:
        """The entry for a row of `COLUMNS`. A cached one is preferred, since it may have unsaved changes."""
        if self.share:
            self.share.require(row[1], row[2])
        return self.entries.setdefault((row[1], row[2], row[3]), Entry(*row))

    def _fetch(self, keys: Iterable[EntryKey]) -> None:
        for row in self._db.select_for([key for key in keys if key not in self.entries], _ENTRY, _BY_KEY):
            self.adopt(row)


def stored_texts(db: Database, keys: Iterable[EntryKey], with_content: bool) -> dict[EntryKey, Text]:
    """Give what `EntryCache.read_ahead` would note in `texts`, without fetching the entries."""
    wanted = list(dict.fromkeys(keys))
    placed = [(*key, place) for place, key in enumerate(wanted)]
    rows = db.select_for(placed, ["k3", _tokens(with_content), "e.digest", "e.gist"], _BY_KEY)
    return {wanted[place]: _new(Text, (None, *text, False)) for place, *text in rows if text[0] is not None}


def _tokens(with_content: bool) -> str:
    # A text with a secret is always read again, since the rules for that may have changed.
    stored = f"pk = e.version AND NOT e.secret{' AND content IS NOT NULL' * with_content}"
    return f"(SELECT tokens FROM memory_versions WHERE {stored})"
