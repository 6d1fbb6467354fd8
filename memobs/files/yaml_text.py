"""Parsing YAML with its values kept as text, and with limits on size and nesting."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from memobs.core.errors import MemobsError
from memobs.files.decoding import MAX_BYTES
from memobs.files.jsonl import MAX_DEPTH, TOO_DEEP, unique_keys
from memobs.files.rows import MAX_CASES, too_many

if TYPE_CHECKING or not yaml.__with_libyaml__:
    from yaml import SafeLoader
else:
    from yaml import CSafeLoader as SafeLoader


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
