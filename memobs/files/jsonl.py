"""Parsing JSON and JSON Lines, with a limit on nesting and no key given twice."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from memobs.core.errors import MemobsError
from memobs.files.decoding import MAX_LINE, NO_OPTION, advice
from memobs.files.rows import Row, as_rows

MAX_DEPTH = 32
TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH}"
STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')

_LINES_TO_TELL_BY = 20
_NOT_BLANK = re.compile(r"\S.*")
_NOT_SPACE = re.compile(r"\S")
_INVISIBLE = {
    "\0": "there is a NUL byte",
    "\x1a": "there is a Ctrl-Z",
    "\ufeff": "there is a byte order mark",
}


class JsonLine(NamedTuple):
    number: int
    value: dict[str, Any]
    problem: str | None = None


def is_json_lines(lines: Iterable[str], path: Path) -> bool:
    """Tell JSON Lines from JSON by the first lines, since each is often saved under the other's suffix.

    In JSON, a line that is a whole value is followed by a comma, a colon or a closing bracket. A file of
    one line is both, so its suffix says what to call it.
    """
    start = list(islice(filter(None, map(str.strip, lines)), _LINES_TO_TELL_BY))
    if not start or start[0].startswith("[") or "{" in start:
        return False
    if len(start) == 1:
        return path.suffix.lower() in (".jsonl", ".ndjson", ".gz")
    return any(
        STRING.fullmatch(line) or not _parse_line(0, line).problem
        for line, following in pairwise(start if len(start) == _LINES_TO_TELL_BY else [*start, ""])
        if not following.startswith((",", ":", "]", "}"))
    )


def values_in(text: str, path: Path) -> Iterator[tuple[str, Any]]:
    """Each value at the top of a JSON or JSON Lines file, with its place, however it is indented."""
    if is_json_lines((line[0] for line in _NOT_BLANK.finditer(text)), path):
        yield from line_rows(text.split("\n"), path)
        return
    number, start, end = 1, 0, 0
    while found := _NOT_SPACE.search(text, end):
        number, start = number + text.count("\n", start, found.start()), found.start()
        try:
            value, end = _parse(text, start)
        except ValueError as error:
            raise MemobsError(f"{path}:{getattr(error, 'lineno', number)}: {explain(error)}") from None
        yield f"{path}:{number}", value


def object_rows(text: str, path: Path) -> Iterator[Row]:
    """The objects of a JSON or JSON Lines file, whether they stand at its top or in a list there."""
    for place, value in values_in(text, path):
        yield from as_rows(value, place, f"{path}: item")


def parse_json(text: str, path: Path) -> Any:
    """The value of a file that must hold exactly one."""
    try:
        return loads(text)
    except ValueError as error:
        place = f"{path}:{error.lineno}" if isinstance(error, json.JSONDecodeError) else path
        raise MemobsError(f"{place}: {explain(error)}") from None


def line_rows(lines: Iterable[str], path: Path, encoding: str | None = NO_OPTION) -> Iterator[Row]:
    """The objects of JSON Lines. A bad line is an error."""
    for line in parse_json_lines(lines, str(path), encoding):
        if line.problem:
            raise MemobsError(f"{path}:{line.number}: {line.problem}")
        yield Row(f"{path}:{line.number}", line.value)


def parse_json_lines(lines: Iterable[str], name: str, encoding: str | None = NO_OPTION) -> Iterator[JsonLine]:
    """Each line that is not blank, as an object or with what is wrong with it."""
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_LINE:
            yield JsonLine(number, {}, f"longer than the limit of {MAX_LINE >> 20} MiB")
        # JSON may begin with a byte order mark, and files that were joined keep each part's.
        elif line := line.removeprefix("\ufeff").strip():
            if number == 1:
                _refuse_other_format(line, name)
            yield _parse_line(number, line, encoding)


def loads(text: str) -> Any:
    """Parse one JSON value, or raise a `ValueError` that `explain` can word."""
    value, end = _parse(text, len(text) - len(text.lstrip()))
    if extra := _NOT_SPACE.search(text, end):
        raise json.JSONDecodeError("Extra data", text, extra.start())
    return value


def explain(error: ValueError) -> str:
    if isinstance(error, json.JSONDecodeError):
        cause = _INVISIBLE.get(error.doc[error.pos : error.pos + 1], error.msg.removesuffix(" at"))
        return f"not valid JSON: {cause} at column {error.colno}"
    # Python's refusal of a very long number ends with advice for programmers.
    return str(error).partition(";")[0]


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """The pairs as a dict. A repeated key raises `ValueError`, since one of its values would be lost."""
    value = dict(pairs)
    if len(value) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r:.40} appears twice")
    return value


_decode = json.JSONDecoder(object_pairs_hook=unique_keys).raw_decode


def _parse(text: str, start: int) -> tuple[Any, int]:
    """The value that begins at *start*, and where it ends."""
    try:
        value, end = _decode(text, start)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    if text.count("[", start, end) + text.count("{", start, end) > MAX_DEPTH and _too_deep(value):
        raise ValueError(TOO_DEEP)
    return value, end


def _refuse_other_format(first_line: str, name: str) -> None:
    """Give one message for a file in which every line would be bad."""
    if first_line.startswith("["):
        raise MemobsError(f"{name} is a JSON array; write one object per line, as `jq -c '.[]'` does")
    if first_line.startswith("PK\x03\x04"):
        raise MemobsError(f"{name} is a zip archive or a spreadsheet, not JSON Lines")
    if "{\0" in first_line[:10]:
        raise MemobsError(f"{name}:1: it has NUL bytes, as UTF-32 and unmarked UTF-16 do; {advice()}")


def _parse_line(number: int, line: str, encoding: str | None = None) -> JsonLine:
    try:
        line.encode()  # Fails on the surrogates that stand for bytes that did not decode.
        value = loads(line)
    except UnicodeEncodeError:
        return JsonLine(number, {}, f"not {(encoding or 'utf-8').upper()}; {advice(encoding)}")
    except ValueError as error:
        return JsonLine(number, {}, explain(error))
    return JsonLine(number, value) if isinstance(value, dict) else JsonLine(number, {}, "not a JSON object")


def _too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        children = (child for item in level for child in (item.values() if isinstance(item, dict) else item))
        level = [child for child in children if isinstance(child, dict | list)]
    return bool(level)
