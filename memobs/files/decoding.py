"""Turning a user's file into text.

One call to ``webencodings`` does it, by the rule that browsers follow: a byte order mark says UTF-8 or
UTF-16, and a file without one is in the encoding that the user names, or else UTF-8. Legacy encodings cannot
be told apart for certain, so none is guessed.
"""

from __future__ import annotations

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path

import webencodings  # type: ignore[import-untyped]

from memobs.core.errors import MemobsError

MAX_BYTES = 32 * 2**20
MAX_LINE = 64 * 2**20

NO_OPTION = "utf-8"
"""The *encoding* of a file that has no ``--encoding``. None means that the user gave none, and could."""

_EXAMPLES = "windows-1252, cp950 (big5) or gb18030 (gbk)"


class UnreadableFileError(MemobsError):
    def __init__(self, name: Path | str | int, cause: str, line: int | None = None) -> None:
        self.cause, self.at_line = cause, f":{line}" if line else ""
        super().__init__(f"{name}{self.at_line}: {cause}")


def open_bytes(file: Path | str | int) -> io.BufferedReader:
    try:
        return open(file, "rb")
    except OSError as error:
        raise UnreadableFileError(file, str(error.strerror)) from None


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            raw = file.read(limit + 1)
    except OSError as error:
        raise UnreadableFileError(path, str(error.strerror)) from None
    if len(raw) > limit:
        raise UnreadableFileError(path, f"it is larger than the limit of {limit >> 20} MiB")
    return raw


def read_text(path: Path, encoding: str | None = NO_OPTION, limit: int = MAX_BYTES) -> str:
    return decode(read_bytes(path, limit), path, encoding)


def decode(raw: bytes, name: Path | str, encoding: str | None = NO_OPTION) -> str:
    """The text of a whole file, with ``\\n`` for every line end."""
    try:
        decoded, _ = webencodings.decode(raw, _named(encoding), "strict")
    except UnicodeDecodeError as error:
        cause = f"this is not {(encoding or error.encoding).upper()}; {advice(encoding)}"
        raise UnreadableFileError(name, cause, error.object.count(b"\n", 0, error.start) + 1) from None
    text = io.IncrementalNewlineDecoder(None, translate=True).decode(decoded, final=True)
    # These decode without an error, and would then pass for a part of a value.
    if "\0" in text:
        cause = f"there is a NUL byte here, so this is not text, or is UTF-32 or unmarked UTF-16; {advice()}"
        raise UnreadableFileError(name, cause, text.count("\n", 0, text.index("\0")) + 1)
    if text.startswith("\ufeff"):
        raise UnreadableFileError(name, "it begins with two byte order marks; remove one", 1)
    if text.endswith("\x1a"):
        raise UnreadableFileError(name, "it ends with a Ctrl-Z; remove that", text.count("\n") + 1)
    return text


def read_lines(stream: io.BufferedReader, name: Path | str, encoding: str | None = None) -> Iterator[str]:
    """Each line as soon as it arrives, without its end, from a plain or a gzipped stream.

    One bad line does not stop the rest. Bytes that do not decode become lone surrogates, and a line is cut
    soon after it passes `MAX_LINE`, so that the caller can tell and report either.
    """
    newlines, line = io.IncrementalNewlineDecoder(None, translate=True), ""
    try:
        unpacked = gzip.GzipFile(fileobj=stream) if stream.peek(2).startswith(b"\x1f\x8b") else stream
        pieces, _ = webencodings.iter_decode(iter(unpacked.read1, b""), _named(encoding), "surrogateescape")
        for piece in pieces:
            more, *next_lines = newlines.decode(piece).split("\n")
            if len(line) <= MAX_LINE:
                line += more
            for next_line in next_lines:
                yield line
                line = next_line
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        raise MemobsError(f"{name} cannot be read to its end: {error}") from None
    yield line


def encode_like(original: bytes, text: str, encoding: str | None = None) -> bytes:
    """Encode *text* with the encoding, byte order mark and line ends of the file *original*."""
    before, found = webencodings.decode(original, _named(encoding))
    mark: bytes = webencodings.encode("\ufeff", found, "ignore")
    content: bytes = webencodings.encode(text.replace("\n", "\r\n") if "\r\n" in before else text, found)
    return mark + content if original.startswith(mark) else content


def advice(encoding: str | None = NO_OPTION) -> str:
    """What to do about text that does not decode."""
    option = "" if encoding == NO_OPTION else f", or name its encoding with --encoding, such as {_EXAMPLES}"
    return f"save the file as UTF-8{option}"


def _named(encoding: str | None) -> webencodings.Encoding:
    """The encoding that Python knows by this name. Browsers know fewer, and not ``cp950`` or ``cp850``."""
    name = encoding or "utf-8"
    try:
        "".encode(name)  # Fails for a codec that is not for text, such as hex.
    except (LookupError, ValueError):
        raise MemobsError(f"{name!r} is not an encoding; try {_EXAMPLES}") from None
    return webencodings.Encoding(name, codecs.lookup(name))
