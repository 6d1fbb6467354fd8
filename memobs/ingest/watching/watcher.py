"""Looking at a folder, and recording how it differs from the entries that the database has of it."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from memobs import clock, log
from memobs.clock import HOUR, SECOND
from memobs.errors import MemobsError
from memobs.events import Event, Inventory, Origin, Write
from memobs.ingest.sources.markdown import MarkdownMemory, NoMarkdownError
from memobs.ingest.watching import git
from memobs.ingest.watching.edits import Held, edit_between, file_of
from memobs.records.prepare import Preparer
from memobs.settings import Settings
from memobs.store import Database, Writer, erased_among, history, listings, watched
from memobs.text.tokens import counter_for

_AT_REST = 2 * SECOND
"""A file that has changed more lately may be half written, so the folder is left for the next look."""


class Watcher:
    def __init__(self, folder: Path, system: str, owner: str | None, settings: Settings) -> None:
        self._folder, self._system, self._owner, self._settings = folder, system, owner, settings
        self._counter, self._id, self._events = counter_for(settings.tokens), os.urandom(6).hex(), count()
        self._seen: tuple[object, ...] = ()

    def look(self, db: Database) -> None:
        """Raises `MemobsError` if the folder is not there. That is not taken for a loss."""
        if not self._folder.is_dir():
            raise MemobsError(f"{self._folder} is not a folder; is it mounted?")
        reader, now = MarkdownMemory(self._folder, None), clock.now()
        texts: dict[str, str] = {}
        with suppress(NoMarkdownError):
            texts = dict(reader.texts())
        seen = (db.id, now // HOUR, hash(frozenset(texts.items())))  # It is listed once an hour, at least.
        if seen == self._seen or any(self._is_being_written(name) for name in texts):
            return
        preparer = Preparer(self._settings, db.hash_key, self._counter, self._settings.tags)
        if not history.was_listed(db, preparer.scrubber.label(self._system), self._stored_owner(preparer)):
            self._replay_commits(db, preparer, now)
        for problem in reader.source.skipped[:1]:
            log.warning("a file is not watched", key=f"markdown {self._system}", problem=problem)
        self._record(
            db, preparer, texts, now, unreadable=[p.partition(":")[0] for p in reader.source.skipped]
        )
        self._seen = seen

    def _is_being_written(self, name: str) -> bool:
        try:
            return 0 <= clock.now() - (self._folder / name).stat().st_mtime_ns // 1000 < _AT_REST
        except OSError:
            return True

    def _stored_owner(self, preparer: Preparer) -> str:
        return preparer.scrubber.name(self._owner) if self._owner else ""

    def _replay_commits(self, db: Database, preparer: Preparer, now: int) -> None:
        last = 0
        try:
            for at, texts in git.history(self._folder):
                last = min(max(at, last + 2), now - 2)  # A commit may be dated before its parent.
                self._record(db, preparer, texts, last, [])
        except (OSError, subprocess.SubprocessError) as error:
            log.warning(
                "the git history is read only in part", folder=self._folder, error=type(error).__name__
            )

    def _record(
        self, db: Database, preparer: Preparer, texts: Mapping[str, str], at: int, unreadable: list[str]
    ) -> None:
        scrubber, reader = preparer.scrubber, MarkdownMemory(self._folder, None)
        with suppress(MemobsError):  # Its files hold no entry.
            reader.read(texts)
        system, owner = scrubber.label(self._system), self._stored_owner(preparer)
        if erased_among(db, [owner]):
            return
        stored = [Held(*row) for row in watched.live_entries(db, system, owner)]
        held = [
            e for e in stored if not any(f"{file_of(e.id)}/".startswith(f"{name}/") for name in unreadable)
        ]
        edit = edit_between(held, reader.source.entries, texts, scrubber.digest)
        origin = Origin(at, self._system, self._owner, recorded_at=at)
        events: list[Event] = [
            Inventory(origin._replace(at=at + 1, recorded_at=at + 1), tuple(edit.entries), held == stored)
        ]
        # What a folder holds when it is first seen was written at times that are not known.
        if edit.decisions and history.was_listed(db, system, owner):
            events.insert(0, Write(origin, tuple(edit.decisions)))
        records = [listings.prepare(db, preparer, e, f"{self._id}{next(self._events):010x}") for e in events]
        Writer(db, self._settings.max_hits).write(records, unhurried=True)
        watched.note(db, system, at, len(reader.source.unreachable), edit.files_gutted)
