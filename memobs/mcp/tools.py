"""The ``[mcp]`` section of ``memobs.toml``, which says what another server's tools do."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

from memobs.capture.shapes import name_of, read_entries, text_of
from memobs.core.events import Decision, Hit
from memobs.files.config_file import Section
from memobs.integrations.custom import stated_by
from memobs.integrations.hooks.decisions import EMPTY, UNKNOWN


class Tool(Section):
    """Each field but `type` and `op` is a path of keys, such as ``filter.user``."""

    type: Literal["recall", "write", "listing"]
    op: Literal["ADD", "UPDATE", "DELETE"] | None = None
    """What a write has done if it did not fail and its result does not say."""
    query: str = "query"
    text: str = "text"
    owner: str = "user_id"
    id: str = "id"
    """These four are looked for in the arguments, and an id then in the result."""
    result: str = ""

    def subject(self, arguments: Any) -> str | None:
        return text_of(_at(arguments, self.query if self.type == "recall" else self.text))

    def owner_in(self, arguments: Any) -> str | None:
        return name_of(_at(arguments, self.owner))

    def hits(self, value: Any) -> tuple[Hit, ...]:
        if (found := _at(value, self.result)) is None:
            raise KeyError(self.result)  # A wrong path must not look like an empty store.
        if isinstance(found, str) and found.strip() and not self.result:
            raise ValueError("prose")  # It may be one entry, several, or "No memories found."
        return read_entries(found)

    def decisions(self, arguments: Any, value: Any) -> list[Decision]:
        stated = stated_by(result) if (result := _at(value, self.result)) is not None else None
        if stated or not self.op:
            return [UNKNOWN] if stated is None else stated or [EMPTY]
        id, text = _at(arguments, self.id), self.subject(arguments)
        id = name_of(_at(result, self.id) if id is None else id)
        if self.op == "DELETE":
            return [Decision("DELETE", id, before=text, cause="requested")]
        return [Decision(self.op, id, text)]


class McpOptions(Section):
    system: str | None = None
    file: str | None = None
    """The official server's file, if ``MEMORY_FILE_PATH`` does not name it."""
    tools: dict[str, Tool] = {}  # noqa: RUF012


def _at(value: Any, path: str) -> Any:
    for key in filter(None, path.split(".")):
        value = value.get(key) if isinstance(value, Mapping) else None
    return value
