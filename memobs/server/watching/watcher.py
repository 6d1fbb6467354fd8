"""Looking at a folder, and recording how it differs from the entries that the database has of it."""

from __future__ import annotations

import os
import subprocess
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from memobs.core import clock, log
from memobs.core.clock import HOUR, SECOND
from memobs.core.errors import MemobsError
from memobs.core.events import Event, Hit, Inventory, Origin, Write
from memobs.core.settings import Settings
from memobs.records.prepare import Preparer
from memobs.records.scrubber import MAX_NAME
from memobs.scan.sources.markdown import MarkdownMemory, NoMarkdownError
from memobs.server.watching import git
from memobs.server.watching.edits import Held, edit_between, file_of
from memobs.store import Database, Writer, erased_among, history, watched
from memobs.text.tokens import counter_for

_AT_REST = 2 * SECOND
"""A file that has changed or gone more lately may be in the middle of a save."""
_EMPTY_FOR = 60 * SECOND
"""For how long a folder must have had no Markdown file before its entries count as deleted."""
_MAX_PATH = MAX_NAME - 20
"""This leaves room for the rest of an entry's id."""


class Watcher:
    def __init__(self, folder: Path, system: str, owner: str | None, settings: Settings) -> None:
        self._folder, self._system, self._owner, self._settings = folder, system, owner, settings
        self._counter, self._id, self._events = counter_for(settings.tokens), os.urandom(6).hex(), count()
        self._seen: tuple[object, ...] = ()
        self._texts: Mapping[str, str] = {}
        """The files as they were last recorded."""
        self._missing_since: dict[str, int] = {}
        self._has_waited = False

    def look(self, db: Database) -> None:
        """Raises `MemobsError` if the folder is not there. That is not taken for a loss."""
        if not self._folder.is_dir():
            raise MemobsError(f"{self._folder} is not a folder; is it mounted?")
        reader, now = MarkdownMemory(self._folder, None), clock.now()
        texts: dict[str, str] = {}
        with suppress(NoMarkdownError):
            texts = dict(reader.texts())
        seen = (db.id, now // HOUR, hash(frozenset(texts.items())))  # It is listed once an hour, at least.
        unsettled = self._unsettled(texts, now)
        if seen == self._seen:
            return
        # One edit may span several files, so the others wait for them. They wait for only one look.
        if unsettled and not self._has_waited:
            self._has_waited = True
            return
        preparer = Preparer(self._settings, db.hash_key, self._counter, self._settings.tags)
        key = preparer.scrubber.label(self._system), self._stored_owner(preparer)
        if (
            not texts
            and not reader.source.skipped
            and not self._was_emptied(watched.last_written(db, *key), now)
        ):
            return
        if not history.was_listed(db, *key):
            self._replay_commits(db, preparer, now)
        if not history.was_listed(db, *key):
            unsettled = []  # Or else all that they held before would later count as written.
        for problem in reader.source.skipped[:1]:
            log.warning("a file is not watched", key=f"markdown {self._system}", problem=problem)
        unreadable = [problem.partition(":")[0] for problem in reader.source.skipped]
        self._record(db, preparer, texts, now, [*unreadable, *unsettled])
        self._seen, self._has_waited = (), bool(unsettled)
        if not unsettled:
            self._seen = seen

    def _unsettled(self, texts: Mapping[str, str], now: int) -> list[str]:
        """The files that are being written, or that have only just gone."""
        self._missing_since = {
            name: self._missing_since.get(name, now) for name in self._texts.keys() - texts
        }
        changed = {name: _modified_at(self._folder / name, now) for name in texts} | self._missing_since
        return [name for name, at in changed.items() if 0 <= clock.now() - at < _AT_REST]

    def _was_emptied(self, last_written: int | None, now: int) -> bool:
        """Whether a folder with no files has lost them. A bare mount point is older than what it showed."""
        if last_written is None:
            return True
        changed = max(_modified_at(Path(folder), now) for folder, _, _ in os.walk(self._folder))
        if changed < last_written - _AT_REST - SECOND:
            raise MemobsError(f"{self._folder} is empty, and nothing was deleted from it; is it mounted?")
        return now - changed >= _EMPTY_FOR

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
        self, db: Database, preparer: Preparer, texts: Mapping[str, str], at: int, left_out: Sequence[str]
    ) -> None:
        """*left_out* names the files and folders of which nothing is known at the moment."""
        scrubber = preparer.scrubber
        system, owner = scrubber.label(self._system), self._stored_owner(preparer)
        if erased_among(db, [owner]):
            return
        # Ids begin with their file's name as the database keeps it, so that they can be compared with it.
        names = {name: scrubber.name(name, _MAX_PATH) for name in (*texts, *left_out)}
        unknown = tuple(f"{names[name]}/" for name in left_out)
        stored = [Held(*row) for row in watched.live_entries(db, system, owner)]
        held = [entry for entry in stored if not f"{file_of(entry.id)}/".startswith(unknown)]
        entries, unreachable = self._read(texts, names, held)
        entries = [hit for hit in entries if not f"{file_of(hit.id or '')}/".startswith(unknown)]
        edit = edit_between(held, entries, [names[name] for name in texts], scrubber.digest)
        # A change of layout may bring in a file that was left out, and nobody wrote that now.
        untouched = {names[name] for name, text in texts.items() if self._texts.get(name) == text}
        decisions = [d for d in edit.decisions if d.op != "ADD" or file_of(d.id or "") not in untouched]
        origin = Origin(at, self._system, self._owner, recorded_at=at)
        events: list[Event] = [
            Inventory(origin._replace(at=at + 1, recorded_at=at + 1), tuple(edit.entries), held == stored)
        ]
        # What a folder holds when it is first seen was written at times that are not known.
        if decisions and history.was_listed(db, system, owner):
            events.insert(0, Write(origin, tuple(decisions)))
        writer, named = (
            Writer(db, self._settings.max_hits),
            [(e, f"{self._id}{next(self._events):010x}") for e in events],
        )
        writer.write([record for record in writer.prepare(preparer, named) if record], unhurried=True)
        watched.note(db, system, at, unreachable, edit.files_gutted)
        earlier = {name: self._texts[name] for name in left_out if name in self._texts}
        self._texts = {name: text for name, text in texts.items() if name not in left_out} | earlier

    def _read(
        self, texts: Mapping[str, str], names: Mapping[str, str], held: Sequence[Held]
    ) -> tuple[list[Hit], int]:
        """The entries, and how many are unreachable.

        A file that has entries is read as it was before, so that another file cannot change what it holds.
        """
        reader, by_file = MarkdownMemory(self._folder, None), defaultdict[str, list[Hit]](list)
        try:
            reader.read(texts)
        except MemobsError:
            if reader.source.entries or not reader.source.skipped:
                raise  # It is over a limit. Otherwise its files hold no entry.
        for hit in reader.source.entries:
            by_file[file_of(hit.id or "")].append(hit)
        was_topic = {file_of(entry.id): file_of(entry.id) == entry.id for entry in held}
        for name, text in texts.items():
            as_topic, now = was_topic.get(names[name]), by_file[name]
            if as_topic is not None and (as_topic != (now[0].id == name) if now else name in reader.left_out):
                by_file[name] = MarkdownMemory(self._folder, None).read_file(name, text, as_topic)
        entries = [
            hit._replace(id=names[name] + (hit.id or "").removeprefix(name))
            for name in texts
            for hit in by_file[name]
        ]
        return entries, len(reader.source.unreachable)


def _modified_at(path: Path, otherwise: int) -> int:
    try:
        return path.stat().st_mtime_ns // 1000
    except OSError:
        return otherwise
