"""Reading a whole store from a file or a folder, for ``memobs scan``."""

from __future__ import annotations

import os
from pathlib import Path

from memobs.core.errors import MemobsError
from memobs.files.decoding import open_bytes
from memobs.scan.sources.entries import Source
from memobs.scan.sources.exports import Export

__all__ = ["Source", "read_source"]

_EXPORT = "export its entries as JSON, JSON Lines or CSV, and scan that"
_SIGNATURES = {
    b"PK\x03\x04": "a zip archive or a workbook; unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "an old or password-protected workbook; save it as CSV",
    b"PAR1": f"a Parquet file; {_EXPORT}",
    b"%PDF-": f"a PDF; {_EXPORT}",
}
_DATABASES = {
    b"memobs_format": "a memobs database, not a store; give it with --db, and scan an export of the store",
    b"old_memory": "Mem0's history.db, a change log with no owners; save get_all() as JSON, and scan that",
}
"""SQLite files, by a name that their schema holds."""


def read_source(path: Path, encoding: str | None = None) -> Source:
    """Read an export, an MCP memory file or Markdown memory. Raises `MemobsError` if it is none of them."""
    if os.path.isdir(path) or path.suffix.lower() == ".md":
        from memobs.scan.sources.markdown import MarkdownMemory

        return MarkdownMemory(path, encoding).read()
    if os.path.exists(path) and not path.is_file():
        raise MemobsError(f"{path} is a pipe or a device; save the export in a file, and scan that")
    start = _start_of(path)
    if start.startswith(b"SQLite format 3\0"):
        # The schema of a new database may still be in its write-ahead log.
        log = path.with_name(f"{path.name}-wal")
        start += _start_of(log) if log.is_file() else b""
        known = (what for name, what in _DATABASES.items() if name in start)
        raise MemobsError(f"{path} is {next(known, f'a SQLite database; {_EXPORT}')}")
    for signature, what in _SIGNATURES.items():
        if start.startswith(signature):
            raise MemobsError(f"{path} is {what}")
    return Export(path, encoding).read(gzipped=start.startswith(b"\x1f\x8b"))


def _start_of(path: Path) -> bytes:
    with open_bytes(path) as stream:
        return stream.read(2**20)
