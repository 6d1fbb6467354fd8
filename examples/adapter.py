"""A home-made memory on SQLite, attached through an adapter. Afterwards, run `memobs status`."""

import sqlite3
import threading
from typing import Any

import memobs
from memobs.integrations import conformance


class NotesAdapter:
    """Its writes return nothing, so memobs works out what they did from `list`."""

    def __init__(self) -> None:
        # memobs also lists from a thread of its own.
        self._db, self._lock = sqlite3.connect(":memory:", check_same_thread=False), threading.Lock()
        self._db.row_factory = sqlite3.Row
        self._sql(
            "CREATE TABLE notes (id INTEGER PRIMARY KEY AUTOINCREMENT, owner, text, UNIQUE (owner, text))"
        )

    def write(self, text: str, owner: str | None) -> None:
        self._sql("INSERT OR IGNORE INTO notes (owner, text) VALUES (?, ?)", owner, text)

    def recall(self, query: str, owner: str | None, k: int) -> Any:
        words = set(query.lower().split())
        scored = [
            note | {"score": len(words & set(note["text"].lower().split()))} for note in self.list(owner)
        ]
        return sorted((note for note in scored if note["score"]), key=lambda note: -note["score"])[:k]

    def list(self, owner: str | None) -> Any:
        return self._sql("SELECT * FROM notes WHERE owner = coalesce(?, owner)", owner)

    def delete(self, id: str, owner: str | None) -> None:
        self._sql("DELETE FROM notes WHERE id = ? AND owner = ?", id, owner)

    def _sql(self, statement: str, *values: object) -> Any:
        with self._lock:
            return [dict(row) for row in self._db.execute(statement, values)]


if __name__ == "__main__":
    print("Problems:", conformance.check(NotesAdapter()))

    notes = memobs.instrument(NotesAdapter(), system="notes")
    for fact in ("I live in Taipei", "I am allergic to peanuts", "I live in Taipei"):
        notes.write(fact, "ana")
    print(notes.recall("peanuts", "ana", 3))
