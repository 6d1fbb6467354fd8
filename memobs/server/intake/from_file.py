"""Storing the good lines of a file, and reporting the rest."""

from __future__ import annotations

import io
import os
import select
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from memobs.core.errors import MemobsError
from memobs.core.events import Event, weigh
from memobs.core.settings import Settings
from memobs.files.jsonl import JsonLine
from memobs.records.prepare import Preparer
from memobs.server.intake.occurrences import Occurrences, fingerprinted, identity_of
from memobs.server.intake.wire import read_line
from memobs.store import Database, Writer, shipping
from memobs.text.tokens import counter_for

_BATCH_BYTES = 4 * 2**20
_MAX_DELAY = 2.0
"""Seconds that a line from a busy pipe may wait to be stored."""


@dataclass
class ImportSummary:
    imported: int = 0
    already_there: int = 0
    bad: int = 0
    misdated: int = 0


class Loader:
    """Stores lines of events in batches.

    *report* is called with a line's number and a message, for each bad line and each new unknown key.
    """

    def __init__(self, db: Database, settings: Settings, report: Callable[[int, str], None]) -> None:
        self._db, self._report = db, report
        self._preparer = Preparer(settings, db.hash_key, counter_for(settings.tokens))
        self._writer = Writer(db, settings.max_hits)
        self._shipper = shipping.Shipper(settings)
        self._summary, self._ignored = ImportSummary(), set[str]()
        self._batch: list[tuple[int, Event, str, str]] = []
        """The number, the event, the id and the fingerprint of each line."""
        self._size = 0

    def load(self, lines: Iterable[JsonLine]) -> ImportSummary:
        with closing(Occurrences()) as occurrences:
            try:
                for line in lines:
                    self._add(line, occurrences)
            finally:
                self.store()  # If the file breaks off, the lines before the break are still kept.
        return self._summary

    def store(self) -> None:
        """Store what has been read so far."""
        lines, self._batch, self._size = self._batch, [], 0
        made = self._writer.prepare(self._preparer, [(event, id) for _, event, id, _ in lines])
        records = {
            line[0]: fingerprinted(record, line[3])
            for line, record in zip(lines, made, strict=True)
            if record
        }
        stored, failed = self._writer.write(list(records.values())) if records else ([], [])
        ids = {record.stamp.event_id for record in failed}
        for number in (n for n, *_ in lines if n not in records or records[n].stamp.event_id in ids):
            self._summary.bad += 1
            self._report(number, "memobs has a bug, and could not store it")
        self._summary.imported += len(stored)
        self._summary.already_there += len(records) - len(stored) - len(failed)
        self._summary.misdated += sum(record.stamp.misdated is not None for record in records.values())
        self._shipper.ship(self._db)

    def _add(self, line: JsonLine, occurrences: Occurrences) -> None:
        try:
            parsed = read_line(line)
        except MemobsError as error:
            self._summary.bad += 1
            self._report(line.number, str(error))
            return
        for key in sorted(set(parsed.model_extra or ()) - self._ignored)[: 20 - len(self._ignored)]:
            self._ignored.add(key)
            self._report(line.number, f"the key {key!r:.40} is not known, and is ignored")
        event = parsed.event()
        self._batch.append(
            (line.number, event, *identity_of(line, self._preparer.scrubber, occurrences.count))
        )
        self._size += weigh(event)
        if self._size >= _BATCH_BYTES:
            self.store()


class Pipe(io.RawIOBase):
    """Reads a pipe, and calls *idle* before waiting for more data, or every two seconds while it flows."""

    def __init__(self, descriptor: int, idle: Callable[[], None]) -> None:
        self._descriptor, self._idle, self._called_at = descriptor, idle, time.monotonic()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        overdue = time.monotonic() - self._called_at > _MAX_DELAY
        if overdue or sys.platform == "win32" or not select.select([self._descriptor], [], [], 0.2)[0]:
            self._idle()
            self._called_at = time.monotonic()
        data = os.read(self._descriptor, len(buffer))
        buffer[: len(data)] = data
        return len(data)
