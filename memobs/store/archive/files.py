"""The archive's folder, and the list in the database of which of its files count.

A file is listed before it is written, and committed by the transaction that deletes its rows. So a reader
of one snapshot finds each event once, and whatever a killed process left is known by name and removed.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from memobs.core import clock
from memobs.core.errors import MemobsError
from memobs.store.engines.database import Database, Lock

if TYPE_CHECKING:
    from memobs.store.archive.engine import Duck

_OPTIONS = "FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE_BYTES '32MB', USE_TMP_FILE false"


class File(NamedTuple):
    path: Path
    dataset: str
    day: int


class Archive:
    def __init__(self, db: Database, folder: str | None = None) -> None:
        """The folder is *folder*, or ``MEMOBS_ARCHIVE``, or the last one used, or the one beside the file."""
        self._db = db
        self._beside = Path(f"{db.name}.archive").absolute() if db.dialect == "sqlite" else None
        named = folder or os.environ.get("MEMOBS_ARCHIVE") or db.value("SELECT archive FROM memobs_state")
        if named and "://" in named:
            raise MemobsError(
                "the archive must be a folder, not a URL; mount the bucket, or copy files to it"
            )
        self._folder = Path(os.path.abspath(os.path.expanduser(named))) if named else self._beside

    @property
    def folder(self) -> Path:
        if self._folder is None:
            raise MemobsError(f"{self._db.name} has no archive yet; name its folder with --archive")
        return self._folder

    def files(self, dataset: str | None = None) -> list[File]:
        """The files that count, oldest first."""
        files = [file for file in self._listed(committed=True) if dataset in (None, file.dataset)]
        for file in files:
            if not os.access(file.path, os.R_OK):
                raise MemobsError(
                    f"the archive's file {file.path} is missing or cannot be read; "
                    "if the archive is in another folder, name that in MEMOBS_ARCHIVE"
                )
        return files

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Lock the archive for a change. Files that were never committed are removed."""
        with self._db.exclusive(Lock.ARCHIVE):
            self.files()  # The wrong folder must not be swept, or written to.
            self._sweep()
            try:
                yield
            finally:
                self._sweep()

    def create(self) -> None:
        """Make the folder if need be, and remember it for every other command."""
        if not self.folder.parent.is_dir():
            raise MemobsError(f"{self.folder}: the folder above it does not exist; create or mount it")
        self.folder.mkdir(mode=0o700, exist_ok=True)
        # The one beside the file is not remembered, so that the two can be moved together.
        remembered = None if self.folder == self._beside else str(self.folder)
        with self._db.writing():
            self._db.execute("UPDATE memobs_state SET archive = ?", [remembered])

    def write(self, duck: Duck, dataset: str, day: int, select: str) -> File:
        """Write a query's rows to disk, and read them back. They count from `commit` on."""
        from memobs.store.archive.engine import literal, parquet

        name = f"{dataset}/date={clock.to_datetime(day):%Y-%m-%d}/{os.urandom(8).hex()}.parquet"
        with self._db.writing():
            self._db.insert(
                "archive_files", ("path", "dataset", "day_at", "committed"), [(name, dataset, day, False)]
            )
        path = self.folder / name
        draft = _draft_of(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        duck.execute(f"COPY ({select}) TO {literal(draft)} ({_OPTIONS})")
        _sync(draft)
        if _checksum(duck, parquet([draft])) != _checksum(duck, f"({select})"):
            raise MemobsError(f"{path} does not read back as it was written; check the disk. No row was lost")
        draft.rename(path)
        if sys.platform != "win32":
            for folder in path.parents[:4]:
                _sync(folder)
        return File(path, dataset, day)

    def commit(self, written: Sequence[File], replaced: Sequence[File] = ()) -> None:
        """Call it inside the transaction that makes the matching change to the tables."""
        for files, committed in ((written, True), (replaced, False)):
            for file in files:
                self._db.execute(
                    "UPDATE archive_files SET committed = ? WHERE path = ?", [committed, self._name(file)]
                )

    def _listed(self, committed: bool) -> list[File]:
        rows = self._db.query(
            "SELECT path, dataset, day_at FROM archive_files WHERE committed = ? ORDER BY day_at, path",
            [committed],
        )
        return [File(self.folder / name, dataset, day) for name, dataset, day in rows]

    def _name(self, file: File) -> str:
        return file.path.relative_to(self.folder).as_posix()

    def _sweep(self) -> None:
        if files := self._listed(committed=False):
            for file in files:
                file.path.unlink(missing_ok=True)
                _draft_of(file.path).unlink(missing_ok=True)
            with self._db.writing():
                self._db.delete("archive_files", "path", list(map(self._name, files)))


def _draft_of(path: Path) -> Path:
    """A name for an unfinished file, which Spark, Trino and a ``*.parquet`` pattern all ignore."""
    return path.with_name(f".{path.stem}.draft")


def _checksum(duck: Duck, source: str) -> object:
    return duck.execute(f"SELECT count(*), sum(hash(whole)) FROM {source} AS whole").fetchone()


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
