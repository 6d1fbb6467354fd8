"""Tags: a few labels on an event, such as its release or its tenant, by which traffic is split."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

Tags: TypeAlias = tuple[tuple[str, str], ...]
"""Names and values, in order of name."""

MAX_TAGS = 8
RELEASE = "release"
SCRIPT = "script"
"""The tag that a trace is counted under for the script of its query, unless it has a tag of that name."""

_NAME = re.compile(r"[^\W\d][\w.-]{0,39}")


class Segment(NamedTuple):
    """A part of one system's traffic, such as the events with one value of a tag."""

    name: str
    value: str

    def __str__(self) -> str:
        return f"{self.name}={self.value}"


def read_tags(given: Any) -> Tags:
    """Read a mapping, or text such as ``release=v2.4,region=eu``. A tag with no value is left out.

    Raises `ValueError` with the reason.
    """
    if isinstance(given, str):
        pairs: Any = [_pair(part) for part in given.split(",") if part.strip()]
    elif isinstance(given, Mapping | tuple):
        pairs = dict(given).items()
    else:
        raise ValueError(f"expected names with values, as in {{'release': 'v2.4'}}, got {given!r:.40}")
    tags = {}
    for name, value in pairs:
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise ValueError(
                f"{name!r:.50} cannot name a tag; use a letter, then up to 39 letters, digits or _.-"
            )
        if isinstance(value, Mapping | list | tuple | set):
            raise ValueError(f"the tag {name} must have one value, got a {type(value).__name__}")
        if text := _text(value):
            tags[name] = text
    if len(tags) > MAX_TAGS:
        raise ValueError(f"there are {len(tags):,} tags, and the limit is {MAX_TAGS}")
    return tuple(sorted(tags.items()))


def merged(general: Tags, specific: Tags) -> Tags:
    """Give both sets of tags. Where they share a name, the *specific* value is kept."""
    return tuple(sorted(dict(general + specific).items())) if general and specific else general or specific


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ValueError(f"expected NAME=VALUE, as in release=v2.4, got {text.strip()!r:.40}")
    return name.strip(), value


def _text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()  # As JSON and the environment spell it.
    return "" if value is None else str(value).strip()
