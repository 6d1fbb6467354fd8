"""Reading users' files. This is the one place where their bytes become text."""

from __future__ import annotations

import codecs
import gzip
import io
import json
import zlib
from collections.abc import Iterator
from pathlib import Path

from memobs.core.errors import MemobsError

MAX_BYTES = 32 * 2**20
MAX_LINE = 64 * 2**20

ENCODING_HINT = ", or name its encoding with --encoding, such as windows-1252, big5 or gbk"
"""For the end of an error message, in commands that have that option."""

# What Windows calls by these names has more characters than Python's codecs of the same names.
_WINDOWS_CODECS = {"big5": "cp950", "gbk": "gb18030", "gb2312": "gb18030"}


def open_text(
    stream: io.BufferedReader | gzip.GzipFile, encoding: str | None = None, errors: str = "strict"
) -> io.TextIOWrapper:
    """Decode *stream* as it is read, with ``\\n`` for every line end.

    The standard library recognises UTF-16, UTF-32 and UTF-8 with a byte order mark. Anything else is read
    as *encoding*, or as UTF-8. Legacy encodings cannot be told apart for certain, so none is guessed.
    """
    codec: str = json.detect_encoding(stream.peek(4))
    try:
        if encoding and codec == "utf-8":
            codec = codecs.lookup(encoding).name
        return io.TextIOWrapper(stream, _WINDOWS_CODECS.get(codec, codec), errors)
    except (LookupError, ValueError):
        raise MemobsError(f"{encoding!r} is not an encoding; try windows-1252, big5 or gbk") from None


def open_bytes(file: Path | str | int) -> io.BufferedReader:
    try:
        return open(file, "rb")
    except OSError as error:
        raise MemobsError(f"{file}: {error.strerror}") from None


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            raw = file.read(limit + 1)
    except OSError as error:
        raise MemobsError(f"{path}: {error.strerror}") from None
    if len(raw) > limit:
        raise MemobsError(f"{path} is larger than the limit of {limit >> 20} MiB")
    return raw


def read_text(path: Path, encoding: str | None = None, limit: int = MAX_BYTES, hint: str = "") -> str:
    return decode(read_bytes(path, limit), path, encoding, hint)


def decode(raw: bytes, name: Path | str, encoding: str | None = None, hint: str = "") -> str:
    """The text of a whole file. If it does not decode, the error names the line and ends with *hint*."""
    stream = open_text(io.BufferedReader(io.BytesIO(raw)), encoding)
    try:
        text = stream.read()
    except UnicodeError as error:
        line = raw.count(b"\n", 0, getattr(error, "start", 0)) + 1
        expected = stream.encoding.removesuffix("-sig").upper()
        raise MemobsError(f"{name}:{line}: this is not {expected}; save the file as UTF-8{hint}") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise MemobsError(f"{name}:{line}: there is a NUL byte here, so this is not a text file")
    # Joining files on Windows can leave a second byte order mark, and a Ctrl-Z at the end.
    return text.strip("\ufeff\x1a")


def encode_like(original: bytes, text: str, encoding: str | None = None) -> bytes:
    """Encode *text* with the encoding, byte order mark and line ends of the file *original*."""
    stream = open_text(io.BufferedReader(io.BytesIO(original)), encoding)
    stream.read()
    if "\r\n" in (stream.newlines or ()):
        text = text.replace("\n", "\r\n")
    if stream.encoding in ("utf-16", "utf-32"):
        # These two codecs write in the machine's byte order, which may not be the file's.
        order = "le" if original.startswith(codecs.BOM_UTF16_LE) else "be"
        return f"\ufeff{text}".encode(f"{stream.encoding}-{order}")
    return text.encode(stream.encoding)


def read_lines(stream: io.BufferedReader, name: Path | str) -> Iterator[str]:
    """Each line as soon as it arrives, from a plain or a gzipped stream.

    One bad line does not stop the rest. Bytes that are not UTF-8 become lone surrogates, and a line that is
    too long is cut to ``MAX_LINE + 1`` characters, so that the caller can tell and report either.
    """
    try:
        unpacked = gzip.GzipFile(fileobj=stream) if stream.peek(2).startswith(b"\x1f\x8b") else stream
        # A log that was truncated while open, as logrotate's copytruncate does, starts with a run of NULs.
        while (ahead := unpacked.peek(4)).startswith(bytes(4)):
            unpacked.read(len(ahead) - len(ahead.lstrip(b"\0")))
        text = open_text(unpacked, errors="surrogateescape")
        while line := text.readline(MAX_LINE + 1):
            yield line
            while line and not line.endswith("\n"):
                line = text.readline(2**20)
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        raise MemobsError(f"{name} cannot be read to its end: {error}") from None
