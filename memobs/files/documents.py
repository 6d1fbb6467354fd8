"""Rows from JSON Lines, JSON and YAML."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from memobs.core.errors import MemobsError
from memobs.files import MAX_BYTES, jsonl
from memobs.files.jsonl import MAX_DEPTH, TOO_DEEP, unique_keys
from memobs.files.rows import MAX_CASES, Row, field_name, too_many

if TYPE_CHECKING or not yaml.__with_libyaml__:
    from yaml import SafeLoader
else:
    from yaml import CSafeLoader as SafeLoader

_CONTAINERS = ("cases", "examples", "items", "goldens")
_SHAPE = "write a list of cases, or an object with such a list under cases"


def is_json_lines(text: str) -> bool:
    """Tell JSON Lines from JSON by content, since each is often saved under the other's suffix."""
    first = text.lstrip().partition("\n")[0].rstrip()
    if not first.startswith("{") or re.match(r'\{\s*"(?:cases|examples|items|goldens|queries)"\s*:', first):
        return not first
    if first == text.strip() and re.search(
        r'"(?:cases|examples|items|goldens|queries)"\s*:\s*\[\s*\{', first
    ):
        return False  # A whole document on one line.
    return first.endswith("}") or bool(re.search(r"^\{", text.lstrip()[1:], re.MULTILINE))


def json_rows(text: str, path: Path) -> Iterator[Row]:
    if is_json_lines(text):
        return json_line_rows(text.split("\n"), path)
    return _case_rows(parse_json(text, path), path)


def json_line_rows(lines: Iterable[str], path: Path) -> Iterator[Row]:
    for line in jsonl.parse_json_lines(lines, str(path)):
        if line.problem:
            raise MemobsError(f"{path}:{line.number}: {line.problem}")
        yield Row(f"{path}:{line.number}", line.value)


def parse_json(text: str, path: Path) -> Any:
    try:
        return jsonl.loads(text)
    except ValueError as error:
        place = f"{path}:{error.lineno}" if isinstance(error, json.JSONDecodeError) else path
        raise MemobsError(f"{place}: {jsonl.explain(error)}") from None


def cases_in(document: Any, path: Path) -> list[Any]:
    if isinstance(document, dict):
        named = {field_name(key): value for key, value in document.items()}
        if isinstance(named.get("queries"), dict) and isinstance(named.get("relevant_docs"), dict):
            return _llama_index(named["queries"], named["relevant_docs"], named.get("corpus"))
        lists = (named[key] for key in _CONTAINERS if key in named)
        document = next(lists, [document] if "query" in named else None)
    if not isinstance(document, list):
        raise MemobsError(f"{path} does not hold cases; {_SHAPE}")
    return document


def _llama_index(queries: dict[str, Any], relevant: dict[str, Any], corpus: Any) -> list[Any]:
    texts = corpus if isinstance(corpus, dict) else {}
    return [
        {"id": id, "query": query, "expected": ids, "expected_text": [texts.get(str(each)) for each in ids]}
        for id, query in queries.items()
        if isinstance(ids := relevant.get(id), list) and ids
    ]


def yaml_rows(text: str, path: Path) -> Iterator[Row]:
    for document in yaml_documents(text, path):
        yield from _case_rows(document, path)


def _case_rows(document: Any, path: Path) -> Iterator[Row]:
    for number, case in enumerate(cases_in(document, path), 1):
        place = getattr(case, "place", f"{path}: case {number}")
        if not isinstance(case, dict):
            raise MemobsError(f"{place}: a case must be an object with a query")
        yield Row(place, case)


class _PlacedMapping(dict[Any, Any]):
    place: str


class _TextLoader(SafeLoader):
    """Converts no scalar but null. YAML's own rules would make 007 the number 7, and "no" false."""

    yaml_constructors = {"tag:yaml.org,2002:null": SafeLoader.construct_yaml_null}  # noqa: RUF012
    path: Path

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> _PlacedMapping:
        place = _place(self.path, node.start_mark)
        if not all(isinstance(key, yaml.ScalarNode) for key, _ in node.value):
            raise MemobsError(f"{place}: a key must be text; put quotes round text that begins with {{ or [")
        try:
            # The values are built first, because merging them with << adds keys to their nodes.
            unique_keys([(key.value, self.construct_object(value)) for key, value in node.value])
        except ValueError as error:
            raise MemobsError(f"{place}: {error}") from None
        mapping = _PlacedMapping(super().construct_mapping(node, deep))
        mapping.place = place
        return mapping


def yaml_documents(text: str, path: Path) -> Iterator[Any]:
    """The documents that are not empty. Each mapping has a ``place``: its file and line."""
    try:
        _check_limits(text, path)
        loader = _TextLoader(text)
        loader.path = path
        while loader.check_data():  # type: ignore[no-untyped-call]
            if (document := loader.get_data()) is not None:
                yield document
    except yaml.MarkedYAMLError as error:
        raise MemobsError(f"{_place(path, error.problem_mark)}: not valid YAML: {error.problem}") from None
    except yaml.YAMLError as error:
        raise MemobsError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None


@dataclass
class _Collection:
    anchor: str | None
    size_before: int
    length: int = 0


def _check_limits(text: str, path: Path) -> None:
    """Refuse an oversized file before it is loaded, which recurses in C and builds every node.

    An alias counts for the whole size of its anchor each time that it is used.
    """
    parents, anchors, size = [_Collection(None, 0)], dict[str | None, int](), 0
    for event in yaml.parse(text, SafeLoader):
        if isinstance(event, yaml.CollectionEndEvent):
            ended = parents.pop()
            anchors[ended.anchor] = size - ended.size_before
        elif isinstance(event, yaml.NodeEvent):
            parents[-1].length += 1
            if parents[-1].length > MAX_CASES:
                raise too_many(_place(path, event.start_mark))
            if isinstance(event, yaml.CollectionStartEvent):
                parents.append(_Collection(event.anchor, size))
                anchors[event.anchor] = 1  # Until its end gives its whole size.
            elif isinstance(event, yaml.ScalarEvent):
                anchors[event.anchor] = len(event.value) + 1
            size += anchors.get(event.anchor, 0)
            if len(parents) > MAX_DEPTH + 1 or size > MAX_BYTES:
                problem = TOO_DEEP if size <= MAX_BYTES else "with aliases expanded, the file is too large"
                raise MemobsError(f"{_place(path, event.start_mark)}: {problem}")


def _place(path: Path, mark: Any) -> str:
    return f"{path}:{mark.line + 1}" if mark else str(path)
