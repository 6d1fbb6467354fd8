"""Parsing JSON and JSON Lines, with a limit on nesting and no key given twice."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from memobs.core.errors import MemobsError
from memobs.files import MAX_LINE

MAX_DEPTH = 32
TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH}"


class JsonLine(NamedTuple):
    number: int
    value: dict[str, Any]
    problem: str | None = None


def parse_json_lines(lines: Iterable[str], name: str) -> Iterator[JsonLine]:
    """Each line that is not blank, as an object or with what is wrong with it."""
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_LINE:
            yield JsonLine(number, {}, f"longer than the limit of {MAX_LINE >> 20} MiB")
        # Files that were joined keep each part's byte order mark, and on Windows a Ctrl-Z.
        elif line := line.strip().strip("\ufeff\x1a"):
            if number == 1 and line.startswith("["):
                raise MemobsError(f"{name} is a JSON array; write one object per line, as `jq -c '.[]'` does")
            if number == 1 and line.startswith("PK\x03\x04"):
                raise MemobsError(f"{name} is a zip archive or a spreadsheet, not JSON Lines")
            yield _parse_line(number, line)


def loads(text: str) -> Any:
    """Parse JSON, or raise a `ValueError` that `explain` can word."""
    try:
        value = _decode(text)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    if text.count("[") + text.count("{") > MAX_DEPTH and _too_deep(value):
        raise ValueError(TOO_DEEP)
    return value


def explain(error: ValueError) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
    # Python's refusal of a very long number ends with advice for programmers.
    return str(error).partition(";")[0]


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """The pairs as a dict. A repeated key raises `ValueError`, since one of its values would be lost."""
    value = dict(pairs)
    if len(value) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r:.40} appears twice")
    return value


_decode = json.JSONDecoder(object_pairs_hook=unique_keys).decode


def _parse_line(number: int, line: str) -> JsonLine:
    try:
        line.encode()  # Fails on the surrogates that stand for bytes that did not decode.
        value = loads(line)
    except UnicodeEncodeError:
        return JsonLine(number, {}, "not UTF-8; save the file as UTF-8")
    except ValueError as error:
        return JsonLine(number, {}, explain(error))
    return JsonLine(number, value) if isinstance(value, dict) else JsonLine(number, {}, "not a JSON object")


def _too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        children = (child for item in level for child in (item.values() if isinstance(item, dict) else item))
        level = [child for child in children if isinstance(child, dict | list)]
    return bool(level)
