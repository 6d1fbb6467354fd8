"""Counting identical lines in a file. The counts are kept on disk, so that the file may be of any size."""

from __future__ import annotations

import sqlite3


class Occurrences:
    def __init__(self) -> None:
        self._connection = sqlite3.connect("")  # A private file, deleted when it is closed.
        self._connection.execute("CREATE TABLE seen (line TEXT PRIMARY KEY, times INTEGER) WITHOUT ROWID")

    def count(self, line: str) -> int:
        """Count *line* once more, and return how often it has now been seen."""
        row = self._connection.execute("SELECT times FROM seen WHERE line = ?", [line]).fetchone()
        times: int = row[0] + 1 if row else 1
        self._connection.execute("INSERT OR REPLACE INTO seen VALUES (?, ?)", [line, times])
        return times

    def close(self) -> None:
        self._connection.close()
