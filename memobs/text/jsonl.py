"""Reading JSON Lines as people save it, one line at a time."""

from __future__ import annotations

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from memobs.errors import MemobsError

MAX_LINE = 64 * 2**20
MAX_DEPTH = 32

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (b"\xff\xfe", "utf-16"),
    (b"\xfe\xff", "utf-16"),
)
_UNDECODED = re.compile("[\udc80-\udcff]")


class JsonLine(NamedTuple):
    number: int
    value: dict[str, Any]
    problem: str | None = None


def read_json_lines(stream: io.BufferedReader, name: str) -> Iterator[JsonLine]:
    """Each line that is not blank, as an object or with what is wrong with it. Gzip is unpacked."""
    try:
        source: Any = gzip.GzipFile(fileobj=stream) if stream.peek(2)[:2] == b"\x1f\x8b" else stream
        head = source.peek(4)[:4]
        if head == b"PK\x03\x04":
            raise MemobsError(f"{name} is a zip archive or a spreadsheet, not JSON Lines")
        text = io.TextIOWrapper(source, _encoding(head), errors="surrogateescape")
        number = 0
        while line := text.readline(MAX_LINE + 1):
            number += 1
            if len(line) > MAX_LINE:
                while line and not line.endswith("\n"):
                    line = text.readline(2**20)
                yield JsonLine(number, {}, "longer than the limit of 64 MiB")
            elif line := line.strip().strip("\ufeff\x1a"):
                if number == 1 and line[0] == "[":
                    raise MemobsError(
                        f"{name} is a JSON array; write one object per line, as `jq -c '.[]'` does"
                    )
                yield _parse(number, line)
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        raise MemobsError(f"{name} cannot be read to its end: {error}") from None


def _encoding(head: bytes) -> str:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    if len(head) == 4 and head.count(0) == 2:
        return "utf-16-le" if head[0] else "utf-16-be"
    return "utf-8"


def _parse(number: int, line: str) -> JsonLine:
    if not line.isascii() and _UNDECODED.search(line):
        return JsonLine(number, {}, "not UTF-8; save the file as UTF-8")
    too_deep = JsonLine(number, {}, f"nested deeper than the limit of {MAX_DEPTH}")
    try:
        value = json.loads(line, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        return JsonLine(
            number, {}, f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
        )
    except RecursionError:
        return too_deep
    except ValueError as error:
        return JsonLine(number, {}, str(error).partition(";")[0])
    if not isinstance(value, dict):
        return JsonLine(number, {}, "not a JSON object")
    return (
        too_deep
        if line.count("[") + line.count("{") > MAX_DEPTH and _too_deep(value)
        else JsonLine(number, value)
    )


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise ValueError(f"the key {key!r:.40} appears twice")
            seen.add(key)
    return value


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        children = (child for item in level for child in (item.values() if isinstance(item, dict) else item))
        level = [child for child in children if isinstance(child, dict | list)]
    return bool(level)
