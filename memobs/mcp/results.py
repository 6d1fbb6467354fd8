"""Reading the result of a tool."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from memobs.events import Failure


def value_of(result: Mapping[str, Any]) -> Any:
    """Give its structured content, or else the JSON in its text, or else its texts."""
    if (structured := result.get("structuredContent")) is not None:
        # FastMCP puts anything that is not an object under this key.
        return _parsed(structured["result"]) if list(structured) == ["result"] else structured
    texts = _texts(result)
    return _parsed(texts[0]) if len(texts) == 1 else list(map(_parsed, texts))


def failure_in(reply: Mapping[str, Any]) -> Failure | None:
    if error := reply.get("error"):
        return Failure("ProtocolError", str(error.get("message") if isinstance(error, Mapping) else error))
    result = reply.get("result")
    return (
        Failure("ToolError", " ".join(_texts(result)))
        if isinstance(result, Mapping) and result.get("isError")
        else None
    )


def _texts(result: Mapping[str, Any]) -> list[str]:
    return [str(block.get("text")) for block in result.get("content") or () if block.get("type") == "text"]


def _parsed(value: Any) -> Any:
    try:
        return (
            json.loads(value) if isinstance(value, str) and value.lstrip().startswith(("{", "[")) else value
        )
    except (ValueError, RecursionError):
        return value
