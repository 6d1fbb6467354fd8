"""Text files as people save them, and writing one without ever leaving half of it."""

from __future__ import annotations

import codecs
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from memobs.errors import MemobsError
from memobs.text.display import shorten

MAX_BYTES = 32 * 2**20

# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_UNICODE = ("utf-32-le", "utf-32-be", "utf-8", "utf-16-le", "utf-16-be")
_LEGACY = ("windows-1252", "big5", "gbk")
# What Windows calls by these names has more characters than Python's codecs of the same names.
_SUPERSETS = {"big5": "cp950", "gbk": "gb18030", "gb2312": "gb18030"}
_BOM = "\ufeff"


class Text(NamedTuple):
    """A file's content with ``\\n`` for each line end, and what it takes to save it as it was."""

    content: str
    encoding: str = "utf-8"
    mark: str = ""
    newline: str = "\n"

    def encode(self) -> bytes:
        return (self.mark + self.content.replace("\n", self.newline)).encode(self.encoding)


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise MemobsError(f"{path}: {error.strerror}") from None
    if len(raw) > MAX_BYTES:
        raise MemobsError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB")
    return raw


def read_text(path: Path, encoding: str | None = None) -> str:
    return decode(read_bytes(path), path, encoding).content


def decode(raw: bytes, path: Path, encoding: str | None = None) -> Text:
    """Unicode is recognised. Legacy encodings cannot be told apart for certain, so they must be named."""
    marked = next((name for name in _UNICODE if raw.startswith(_BOM.encode(name))), None)
    chosen = marked or encoding or _unmarked(raw)
    try:
        codec = codecs.lookup(chosen).name
        codec = _SUPERSETS.get(codec, codec)
        content = raw.decode(codec)
    except LookupError:
        raise MemobsError(f"{chosen!r} is not an encoding; try {', '.join(_LEGACY)}") from None
    except UnicodeError as error:
        raise MemobsError(_undecodable(raw, path, chosen, getattr(error, "start", 0))) from None
    if "\0" in content:
        line = content.count("\n", 0, content.index("\0")) + 1
        raise MemobsError(f"{path}:{line}: there is a NUL byte here, so this is not a text file")
    newline = "\r\n" if "\r\n" in content else "\n"
    content = content.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return Text(content.lstrip(_BOM).removesuffix("\x1a"), codec, _BOM if marked else "", newline)


def write(path: Path, content: bytes) -> None:
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(content)  # Such as /dev/stdout, which must not be replaced.
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        _replace(path.resolve(), content)
    except OSError as error:
        raise MemobsError(f"cannot write {path}: {error.strerror}") from None


def _replace(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_bytes(content)
        if path.exists():
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _unmarked(raw: bytes) -> str:
    if raw[:4].count(0) == 2:
        return "utf-16-le" if raw[0] else "utf-16-be"
    return "utf-8"


def _undecodable(raw: bytes, path: Path, encoding: str, at: int) -> str:
    number = raw.count(b"\n", 0, at) + 1
    start = max(raw.rfind(b"\n", 0, at) + 1, at - 12)
    readings = []
    for name in _LEGACY:
        with suppress(UnicodeError):
            codec = _SUPERSETS.get(name, name)
            raw.decode(codec)
            sample = raw[start : at + 60].partition(b"\n")[0].decode(codec, "ignore").strip()
            readings.append(f'--encoding {name} reads "{shorten(sample, 28)}"')
    options = "; ".join(readings) or f"--encoding takes names such as {', '.join(_LEGACY)}"
    return (
        f"{path}:{number}: this is not {encoding.upper()}. Save it as UTF-8, or name its encoding: {options}"
    )
