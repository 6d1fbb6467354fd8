"""Rows from JSON Lines, JSON and YAML."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from memobs.errors import MemobsError
from memobs.evaluation.files.disk import MAX_BYTES
from memobs.evaluation.files.rows import MAX_CASES, Row, field_name, too_many
from memobs.text.jsonl import MAX_DEPTH, JsonLine, read_json_lines

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_SHAPE = "write a list of cases, or an object with such a list under cases"


def is_json_lines(text: str) -> bool:
    """Judged by content, since each of the two kinds is often saved under the other's suffix."""
    first = text.lstrip().partition("\n")[0].rstrip()
    if not first.startswith("{") or re.match(r'\{\s*"cases"\s*:', first):
        return not first
    return first.endswith("}") or bool(re.search(r"^\{", text.lstrip()[1:], re.MULTILINE))


def json_rows(text: str, path: Path) -> Iterator[Row]:
    if is_json_lines(text):
        for line in _lines(text, path):
            if line.problem:
                raise MemobsError(f"{path}:{line.number}: {line.problem}")
            yield Row(f"{path}:{line.number}", line.value)
    else:
        for number, case in enumerate(cases_in(parse_json(text, path), path), 1):
            yield _row(f"{path}: case {number}", case)


def parse_json(text: str, path: Path) -> Any:
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        problem = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        raise MemobsError(f"{path}:{error.lineno}: not valid JSON: {problem}") from None
    except (RecursionError, ValueError):
        pass  # Reported below.
    # As one line, it meets the limits of every other line of JSON, and has no key twice.
    (line,) = _lines('{"": ' + text.replace("\n", " ") + "}", path)
    if line.problem:
        raise MemobsError(f"{path}: {line.problem}")
    return line.value[""]


def cases_in(document: Any, path: Path) -> list[Any]:
    if isinstance(document, dict):
        named = {field_name(key): value for key, value in document.items()}
        document = named.get("cases", [document] if "query" in named else None)
    if not isinstance(document, list):
        raise MemobsError(f"{path} does not hold cases; {_SHAPE}")
    return document


def yaml_rows(text: str, path: Path) -> Iterator[Row]:
    for document in yaml_documents(text, path):
        for number, case in enumerate(cases_in(document, path), 1):
            yield _row(getattr(case, "place", f"{path}: case {number}"), case)


def yaml_documents(text: str, path: Path) -> Iterator[Any]:
    """Those that are not empty. Each mapping has its ``place``."""
    try:
        _refuse_oversized_yaml(text, path)
        values = _YamlValues(path)
        for node in yaml.compose_all(text, _Loader):
            if (document := values.of(node)) is not None:
                yield document
    except yaml.MarkedYAMLError as error:
        raise MemobsError(f"{_place(path, error.problem_mark)}: not valid YAML: {error.problem}") from None
    except yaml.YAMLError as error:
        raise MemobsError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None


def _lines(text: str, path: Path) -> Iterator[JsonLine]:
    return read_json_lines(io.BufferedReader(io.BytesIO(text.encode())), str(path))


def _row(place: str, case: Any) -> Row:
    if not isinstance(case, dict):
        raise MemobsError(f"{place}: a case must be an object with a query")
    return Row(place, case)


def _place(path: Path, mark: Any) -> str:
    return f"{path}:{mark.line + 1}" if mark else str(path)


def _refuse_oversized_yaml(text: str, path: Path) -> None:
    """Before composing, which recurses in C and builds every node."""
    lengths = [0]
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionEndEvent):
            lengths.pop()
        elif isinstance(event, yaml.NodeEvent):
            lengths[-1] += 1
            if lengths[-1] > MAX_CASES:
                raise too_many(_place(path, event.start_mark))
            if isinstance(event, yaml.CollectionStartEvent):
                lengths.append(0)
            if len(lengths) > MAX_DEPTH + 1:
                raise MemobsError(
                    f"{_place(path, event.start_mark)}: nested deeper than the limit of {MAX_DEPTH}"
                )


class _Placed(dict[str, Any]):
    place: str


class _YamlValues:
    """Every scalar stays the text that was typed: YAML's own rules make 007 a 7, and "no" false."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._expanded = 0
        self._seen: dict[yaml.Node, tuple[Any, int]] = {}

    def of(self, node: yaml.Node, depth: int = 0) -> Any:
        """An alias is converted once, and charged for its whole size each time that it is used."""
        place, before = _place(self._path, node.start_mark), self._expanded
        self._expanded += self._seen[node][1] if node in self._seen else len(node.value)
        if depth > MAX_DEPTH or self._expanded > MAX_BYTES:
            raise MemobsError(f"{place}: with aliases expanded, the file is too large or nested too deeply")
        if node not in self._seen:
            self._seen[node] = self._convert(node, place, depth), self._expanded - before
        return self._seen[node][0]

    def _convert(self, node: yaml.Node, place: str, depth: int) -> Any:
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag.endswith(":null") else node.value
        if isinstance(node, yaml.SequenceNode):
            return [self.of(item, depth + 1) for item in node.value]
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise MemobsError(
                    f"{place}: a key must be text; put quotes round text that begins with {{ or ["
                )
            if key.value in own:
                raise MemobsError(f"{place}: the key {key.value!r:.40} appears twice")
            own[key.value] = self.of(value, depth + 1)
        merged = own.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if not isinstance(defaults, dict):
                raise MemobsError(f"{place}: << takes an object, or a list of them")
            own = defaults | own
        mapping = _Placed(own)
        mapping.place = place
        return mapping
