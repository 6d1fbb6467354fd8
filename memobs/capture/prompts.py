"""Reading what an assemble step returns: text, chat messages, the memories kept, or a graph node's update."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from memobs.capture.shapes import (
    MAX_ITEMS,
    UnreadableError,
    first_of,
    getter_of,
    items_of,
    read_hits,
    text_of,
)
from memobs.core.events import HIT_KEYS, Hit

_ID, _TEXT, _SCORE = (HIT_KEYS[field] for field in ("id", "text", "score"))
_DEPTH = 8


def read_prompt(result: Any) -> str | tuple[Hit, ...] | None:
    """Give the prompt's text, or the memories kept. None if the result is the model's reply instead."""
    if result is None or isinstance(result, str):
        return text_of(result) or ""
    if hasattr(result, "goto") and hasattr(result, "update"):  # LangGraph's Command.
        result = result.update or {}
    get = getter_of(result)
    messages = get("messages")
    if messages is not None and _is_reply(messages):
        return None
    if isinstance(result, Mapping) and (messages is not None or not _holds_hits(result)):
        return "\n".join(islice(_texts(result, _DEPTH), MAX_ITEMS)) or (None if messages is None else "")
    if messages is not None:
        return text_of([get("system"), messages]) or ""
    items = list(islice(items_of(result), MAX_ITEMS))
    if any(map(_is_prompt_part, items)):
        return text_of(items) or ""
    try:
        return read_hits(items)
    except UnreadableError:
        if not all(isinstance(getattr(item, "value", None), Mapping) for item in items):
            raise
        return "\n".join(_texts(items, _DEPTH))  # The items of a LangGraph store.


def _holds_hits(result: Mapping[Any, Any]) -> bool:
    """Whether it is one memory or message, or an envelope of memories, and not the state of a graph."""
    items = items_of(result)
    if len(items) == 1 and items[0] is result:
        return any(isinstance(result.get(name), str | int) for name in _ID) or "role" in result
    return not any(isinstance(value, str) and "\n" in value for value in result.values())


def _texts(value: Any, depth: int) -> Iterator[str]:
    """Yield every text in a node's update, whatever its keys are called."""
    if isinstance(value, str):
        yield str.__str__(value)
    elif isinstance(value, Mapping) and depth:
        is_message = "role" in value and "content" in value
        yield from _texts(value["content"] if is_message else [*islice(value.values(), MAX_ITEMS)], depth - 1)
    elif isinstance(value, list | tuple) and depth:
        for part in value[:MAX_ITEMS]:
            yield from _texts(part, depth - 1)
    elif depth and value is not None:
        yield from _texts(first_of(getter_of(value), (*_TEXT, "messages", "value", "parts")), depth - 1)


def _is_reply(messages: Any) -> bool:
    """Whether there are messages and all are the model's, as from a node that calls the model itself."""
    is_pair = type(messages) is tuple and len(messages) == 2 and isinstance(messages[0], str)
    each = messages if isinstance(messages, list | tuple) and not is_pair else [messages]
    return len(each) > 0 and all(map(_is_from_the_model, each))


def _is_from_the_model(message: Any) -> bool:
    get = getter_of(message)
    role = message[0] if type(message) is tuple and message else get("role") or get("type")
    return isinstance(role, str) and role in ("ai", "assistant") and first_of(get, _SCORE) is None


def _is_prompt_part(item: Any) -> bool:
    if isinstance(item, str):
        return True
    if type(item) is tuple:
        return all(isinstance(part, str) for part in item)
    get = getter_of(item)
    if get("role") is not None:
        # A stored chat turn has a role too, but it also has the id that it was recalled by.
        return first_of(get, _ID) is None or first_of(get, _SCORE) is None
    return get("type") in ("system", "human", "ai", "tool", "text")
