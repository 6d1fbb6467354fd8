"""Counting identical lines in a file. The counts are kept on disk, so that the file may be of any size."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Callable

from memobs.files.jsonl import JsonLine
from memobs.records.scrubber import Scrubber
from memobs.records.types import Record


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


def identity_of(line: JsonLine, scrubber: Scrubber, count: Callable[[str], int]) -> tuple[str, str]:
    """Give an id for a line's event, and a fingerprint by which it is known if it comes again.

    Identical lines are separate events, so *count* says how many have had this content so far.
    """
    content = scrubber.fingerprint(json.dumps(line.value, sort_keys=True))
    # The id begins with the line's number, so that lines with the same time keep their order.
    return f"line-{line.number:010}-{content[:12]}", scrubber.fingerprint(content, str(count(content)))


def fingerprinted(record: Record, fingerprint: str | None) -> Record:
    """Give a record the fingerprint of its line, unless its own id has given it one."""
    if record.stamp.fingerprint or not fingerprint:
        return record
    return record._replace(stamp=record.stamp._replace(fingerprint=fingerprint))
