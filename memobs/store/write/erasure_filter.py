"""Keeping erased owners out of what is written afterwards.

Their events still count. Their entries are placeholders with no text, under a hash of the owner and the
id, so that a later delete or listing finds them and the curves stay right.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import TypeAlias

from memobs.core.owners import user_of
from memobs.core.settings import Settings
from memobs.records.scrubber import Scrubber
from memobs.records.types import (
    DecisionRecord,
    InventoryRecord,
    Memory,
    NewHit,
    Record,
    Stamp,
    TraceRecord,
    WriteRecord,
)
from memobs.store.engines.database import Database
from memobs.store.write.erased_labels import names, relabelled
from memobs.text.words import words

PLACEHOLDER = "erased:"
"""How the owner and the id of an erased entry begin."""

_LONGEST_NAME, _MAX_WORDS = 4, 100
"""In words: how much of a name is looked for, in how much of a text that has no owner."""

_Named: TypeAlias = tuple[str, str | None, str | None, str | None, str | None]
"""A system, an owner, a memory's id, a scope and a kind that occur together."""


class Aliases:
    """The hashes that replace erased names, and the table that says which names were erased."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._fingerprint = cache(Scrubber(Settings(), db.hash_key).fingerprint)

    def of(self, kind: str, name: str) -> str:
        return PLACEHOLDER + self._fingerprint(kind, name)

    def remember(self, kind: str, names: Iterable[str | None]) -> None:
        rows = [(self._fingerprint(kind, name),) for name in names if name]
        self._db.insert("erased_names", ["fingerprint"], sorted(rows), "ON CONFLICT DO NOTHING")

    def remembered(self, kind: str, names: Iterable[str | None]) -> set[str]:
        keys = [(self._fingerprint(kind, name), name) for name in set(names) if name]
        join = "CROSS JOIN erased_names WHERE fingerprint = k0"
        return {name for (name,) in self._db.select_for(keys, ["k1"], join)}


def erased_any(db: Database) -> bool:
    return bool(db.query("SELECT 1 FROM erased_names LIMIT 1"))


def erased_among(db: Database, owners: Iterable[str | None]) -> set[str]:
    """Those of these stored names that have been erased. Nothing of theirs may be stored."""
    given = {owner for owner in owners if owner}
    erased = Aliases(db).remembered("owner", given.union(map(user_of, given)))
    return {owner for owner in given if owner in erased or user_of(owner) in erased}


def phrase_of(owner: str) -> str:
    """A name as it would stand in a text, whatever its case and punctuation."""
    return " ".join(words(user_of(owner))[:_LONGEST_NAME])


def naming_the_erased(db: Database, texts: Iterable[str | None]) -> set[str]:
    """Those of *texts* that hold an erased owner's name."""
    phrases = {text: _phrases_in(text) for text in set(texts) if text}
    erased = Aliases(db).remembered("phrase", chain.from_iterable(phrases.values()))
    return {text for text, theirs in phrases.items() if not erased.isdisjoint(theirs)}


def _phrases_in(text: str) -> set[str]:
    found, sizes = words(text)[:_MAX_WORDS], range(1, _LONGEST_NAME + 1)
    return {" ".join(found[start : start + size]) for start in range(len(found)) for size in sizes}


def masked(db: Database, records: Sequence[Record]) -> list[Record]:
    """Take erased owners' names and text out of a batch, inside its transaction. It can be done twice."""
    return list(map(Mask(db, records).apply, records) if erased_any(db) else records)


class Mask:
    def __init__(self, db: Database, records: Sequence[Record]) -> None:
        self._db, self._aliases = db, Aliases(db)
        named = set(_named(records))
        owners = {owner for _, owner, *_ in named if owner}
        # A name with no tenant was erased in every tenant.
        erased = self._aliases.remembered("owner", owners.union(map(user_of, owners)))
        self._owners = {
            owner: self._aliases.of("owner", owner if owner in erased else user_of(owner))
            for owner in owners
            if owner in erased or user_of(owner) in erased
        }
        self._vague = {None, *self._aliases.remembered("user", owners)}
        """Names that do not say whose an event is: none, or one without its tenant. The turn then decides."""
        self._aliases.remember("turn", {r.stamp.turn for r in records if r.stamp.owner in self._owners})
        self._turns = self._aliases.remembered(
            "turn", (r.stamp.turn for r in records if r.stamp.owner in self._vague)
        )
        self._labels = self._erased_labels(named)
        self._naming = naming_the_erased(db, chain.from_iterable(map(_ownerless_texts, records)))
        self._ids = self._erased_ids(
            [(self._labels.get(system, system), id) for system, owner, id, *_ in named if id and not owner]
        )

    def apply(self, record: Record) -> Record:
        if self._labels:
            record = relabelled(record, self._labels)
        if not (self._owners or self._turns or self._ids or self._naming):
            return record
        stamp = record.stamp
        theirs = stamp.owner in self._owners or (stamp.owner in self._vague and stamp.turn in self._turns)
        if theirs:
            owner = self._owners.get(stamp.owner or "")
            blank = stamp._replace(event_id=PLACEHOLDER, owner=owner, turn=None, conversation=None, span=None)
            # With no owner to compare them with, any of the tags could name the one who was erased.
            tags = tuple(tag for tag in stamp.tags if stamp.owner and not names(tag[1], stamp.owner))
            record = record._replace(stamp=blank._replace(tags=tags))
        about_them = not self._naming.isdisjoint(_ownerless_texts(record))
        if isinstance(record, TraceRecord):
            # Where searches have no owner, as behind MCP, one that finds their entries is about them.
            about_them |= not stamp.owner and any(hit.owner in self._owners for hit in record.new_hits)
            record = record._replace(hits=[hit and self._hit(hit, theirs) for hit in record.hits])
            if theirs:  # They may have been looked up just before the erasure.
                record = record._replace(known=record.known._replace(ids=[PLACEHOLDER] * len(record.hits)))
            return record._replace(query=None, error=None) if theirs or about_them else record
        if isinstance(record, WriteRecord) and about_them:
            record = record._replace(decisions=[d._replace(error=None) for d in record.decisions])
        if isinstance(record, WriteRecord):
            return record._replace(decisions=[self._decision(d, stamp, theirs) for d in record.decisions])
        if isinstance(record, InventoryRecord):
            return record._replace(
                entries=[self._memory(m, stamp.system, stamp.owner) for m in record.entries]
            )
        return record._replace(answer=None) if theirs else record

    def _erased_labels(self, named: set[_Named]) -> dict[str, str]:
        carried = {
            (label, owner) for system, owner, _, *labels in named for label in (system, *labels) if label
        }
        theirs = {label for label, owner in carried if owner in self._owners and names(label, owner or "")}
        if (
            theirs
        ):  # A label that is in use already is one that the erasure kept, because other owners carry it.
            self._aliases.remember(
                "label", theirs - {name for (name,) in self._db.select(["name"], "label_values")}
            )
        erased = self._aliases.remembered("label", (label for label, _ in carried))
        return {label: self._aliases.of("label", label) for label in erased}

    def _erased_ids(self, ownerless: list[tuple[str, str]]) -> dict[tuple[str, str], str]:
        """For each id with no owner that may mean an erased entry, the id under which to find that entry."""
        keys = [(system, id, self._aliases.of("id", id)) for system, id in ownerless]
        held = "EXISTS (SELECT 1 FROM memory_entries WHERE system = k0 AND id = {})".format
        columns = ["k0", "k1", f"CASE WHEN {held('k1')} THEN k1 ELSE k2 END"]
        rows = self._db.select_for(keys, columns, f"WHERE {held('k2')}")
        return {(system, id): meant for system, id, meant in rows}

    def _id(self, system: str, owner: str | None, id: str) -> str | None:
        """The id's alias if its entry is erased, or else None."""
        if not owner:
            return self._ids.get((system, id))
        return self._aliases.of("id", id) if owner in self._owners else None

    def _memory(self, memory: Memory, system: str, asker: str | None) -> Memory:
        id = self._id(system, memory.owner or asker, memory.id)
        if id is None:
            return memory
        return memory._replace(id=id, owner=self._owners.get(memory.owner or ""), text=None, context=None)

    def _hit(self, hit: NewHit, in_their_turn: bool) -> NewHit:
        memory = self._memory(hit.memory, hit.system, hit.asker)
        if in_their_turn and not memory.owner:
            memory = memory._replace(text=None)
        return hit._replace(memory=memory, asker=self._owners.get(hit.asker or "", hit.asker))

    def _decision(self, decision: DecisionRecord, stamp: Stamp, in_their_turn: bool) -> DecisionRecord:
        owner, memory = decision.owner, decision.memory
        ids = {id: self._id(stamp.system, owner, id) for id in _ids_in(decision)}
        vaguely_theirs = in_their_turn and owner in self._vague
        if not (owner in self._owners or vaguely_theirs or (not owner and any(ids.values()))):
            return decision
        alias = self._owners.get(owner or "")
        return decision._replace(
            event_id=PLACEHOLDER,
            owner=alias,
            memory=memory
            and memory._replace(id=ids[memory.id] or memory.id, owner=alias, text=None, context=None),
            replaces=tuple(ids[id] or id for id in decision.replaces),
            reason=None,
            message=None,
            error=None,
            text=None,
            before=None,
        )


def _ownerless_texts(record: Record) -> list[str | None]:
    if record.stamp.owner:
        return []
    if isinstance(record, WriteRecord):
        return [decision.error for decision in record.decisions if not decision.owner]
    return [record.query, record.error] if isinstance(record, TraceRecord) else []


def _named(records: Sequence[Record]) -> Iterator[_Named]:
    hits: set[NewHit] = set()
    for record in records:
        system, owner = record.stamp.system, record.stamp.owner
        yield system, owner, None, None, None
        if isinstance(record, TraceRecord):
            hits.update(record.new_hits)
        elif isinstance(record, WriteRecord):
            for d in record.decisions:
                yield from ((system, d.owner, id, d.scope, d.kind) for id in (None, *_ids_in(d)))
        elif isinstance(record, InventoryRecord):
            yield from ((system, m.owner or owner, m.id, m.scope, m.kind) for m in record.entries)
    for hit in hits:
        _, owner, scope, kind = hit.memory[:4]
        # The id matters only where there is no owner. Leaving it out makes most of these equal.
        yield hit.system, hit.owner, None if hit.owner else hit.id, scope, kind
        if owner and owner != hit.asker:
            yield hit.system, hit.asker, None, None, None


def _ids_in(decision: DecisionRecord) -> tuple[str, ...]:
    return (decision.memory.id, *decision.replaces) if decision.memory else decision.replaces
