"""Reading the result of a tool."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from memobs.core.events import Failure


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


def is_complete(result: Any) -> bool:
    return not isinstance(result, Mapping) or result.get("resultType") in (None, "complete")


def task_in(result: Any) -> str | None:
    """The id of the task that the server has begun, if it gave one in place of a result."""
    task = result.get("task", result) if isinstance(result, Mapping) else None
    return str(task["taskId"]) if isinstance(task, Mapping) and "taskId" in task else None


def final_reply(reply: Mapping[str, Any]) -> Mapping[str, Any] | None:
    """What a call would have been answered, from a reply about its task. None if it does not say."""
    task = reply.get("result")
    if not isinstance(task, Mapping) or "taskId" not in task:
        return reply if is_complete(task) else None
    if task.get("status") in ("failed", "cancelled"):
        return {"error": task.get("error") or task.get("statusMessage") or task["status"]}
    return task if task.get("status") == "completed" and "result" in task else None


def _texts(result: Mapping[str, Any]) -> list[str]:
    return [str(block.get("text")) for block in result.get("content") or () if block.get("type") == "text"]


def _parsed(value: Any) -> Any:
    try:
        return (
            json.loads(value) if isinstance(value, str) and value.lstrip().startswith(("{", "[")) else value
        )
    except (ValueError, RecursionError):
        return value
