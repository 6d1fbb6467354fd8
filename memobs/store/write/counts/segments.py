"""Giving the values of tags their limited places in the rollups, and marking each new release."""

from __future__ import annotations

from dataclasses import astuple, dataclass, fields
from zlib import crc32

from memobs.core.clock import DAY
from memobs.core.tags import RELEASE, SCRIPT, Segment
from memobs.records.types import Stamp
from memobs.store.engines.database import Database, replacing
from memobs.store.write.tally import OVERFLOW, Tally

MAX_NAMES, MAX_VALUES = 16, 32
"""How many tags a system may have in use, and how many values each. Further values share `OVERFLOW`."""

NO_OWNER = -1

_HELD_FOR = 7 * DAY
"""A value with no event keeps its place for as long as it was in use: at least a day, and at most this.

So a build soon makes room for the next, and a tenant that rests at the weekend does not.
"""


@dataclass(slots=True, eq=False)
class _Value:
    """A row of ``tag_values``, which describes the fields."""

    system: str
    name: str
    value: str
    first_at: int
    last_at: int
    sole_owner: int | None

    def has_place(self, at: int) -> bool:
        held = DAY if self.name == RELEASE else max(DAY, min(self.last_at - self.first_at, _HELD_FOR))
        return self.first_at - held < at < self.last_at + held


_COLUMNS = [field.name for field in fields(_Value)]


class Segments:
    """The table ``tag_values``, within one transaction whose events come in order of time."""

    def __init__(self, db: Database, tally: Tally) -> None:
        self._db, self._tally = db, tally
        self._values: dict[str, dict[str, dict[str, _Value]]] = {}
        """By system, name and value."""
        self._used: set[_Value] = set()
        self._marked: dict[_Value, int] = {}
        """For each stored value, when it was first seen. A release has its deploy mark there."""

    def of(self, stamp: Stamp, script: str | None = None) -> tuple[str, ...]:
        """Name the segments that an event is counted in."""
        tags = {SCRIPT: script, **dict(stamp.tags)} if script else dict(stamp.tags)
        if not tags:
            return ()
        system, at = self._tally.label("system", stamp.system), stamp.at
        if system not in self._values:
            self._values[system] = {}
            self._load("system = ? AND last_at > ?", system, at - _HELD_FOR)
        owner = crc32(stamp.owner.encode(), self._db.hash_key[0]) % 256 if stamp.owner else NO_OWNER
        segments = []
        for name, value in tags.items():
            row = self._values[system].get(name, {}).get(value)
            if row is None or not row.has_place(at):
                row = self._admit(_Value(system, name, value, at, at, owner))
            if row is not None:
                row.first_at, row.last_at = min(at, row.first_at), max(at, row.last_at)
                if owner not in (NO_OWNER, row.sole_owner):
                    row.sole_owner = owner if row.sole_owner == NO_OWNER else None
                self._used.add(row)
                segments.append(str(Segment(name, row.value)))
        return tuple(segments)

    def save(self) -> None:
        self._db.insert(
            "tag_values", _COLUMNS, sorted(map(astuple, self._used)), replacing(_COLUMNS[:3], _COLUMNS)
        )
        moved = [row for row in self._used if self._marked.get(row) != row.first_at]
        for row in moved:
            if row.name == RELEASE and row.value != OVERFLOW:
                self._mark(row)

    def _admit(self, new: _Value) -> _Value | None:
        """Find a place for a value. There is none for a tag beyond the limit of names."""
        tags, at = self._values[new.system], new.first_at
        taken = sum(row.has_place(at) for row in tags.get(new.name, {}).values())
        if taken >= MAX_VALUES:
            new.value = OVERFLOW
        elif (
            not taken
            and sum(any(r.has_place(at) for r in tag.values()) for tag in tags.values()) >= MAX_NAMES
        ):
            return None
        if new.value not in tags.get(new.name, ()):
            self._load("system = ? AND name = ? AND value = ?", new.system, new.name, new.value)
        return tags.setdefault(new.name, {}).setdefault(new.value, new)

    def _load(self, condition: str, *parameters: object) -> None:
        for found in self._db.select(_COLUMNS, f"tag_values WHERE {condition}", parameters):
            row = _Value(*found)
            self._values[row.system].setdefault(row.name, {})[row.value] = row
            self._marked[row] = row.first_at

    def _mark(self, release: _Value) -> None:
        if release in self._marked:  # A late event shows that it was deployed earlier.
            where = [self._marked[release], release.system]
            self._db.delete("deploy_marks", "name", [release.value], "marked_at = ? AND system = ?", where)
        row = (release.first_at, release.system, release.value)
        self._db.insert("deploy_marks", ("marked_at", "system", "name"), [row], "ON CONFLICT DO NOTHING")
