"""Reading an LLM's tokens from its provider's response, which Mem0 discards."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import MethodType
from typing import Any

from memobs.capture.shapes import first_of, getter_of, token_count
from memobs.capture.wrappers import Function
from memobs.integrations.hooks.proxy import HookedProxy
from memobs.integrations.hooks.spying import noting

_INPUT = ("prompt_tokens", "input_tokens", "prompt_token_count", "prompt_eval_count")
_CACHED = ("cache_read_input_tokens", "cached_content_token_count", "prompt_cache_hit_tokens")
_OUTPUT = ("completion_tokens", "output_tokens", "candidates_token_count", "eval_count")


def with_usage(generate: Function, spent: Callable[[int, int, int], None]) -> Function:
    """An LLM's ``generate_response``, which tells *spent* its input, output and cached tokens, if seen."""
    llm = getattr(generate, "__self__", None)
    if not isinstance(generate, MethodType) or not hasattr(llm, "_parse_response"):
        return generate

    def note(_: Any, error: Any, /, response: Any, *__: Any, **___: Any) -> None:
        usage = getter_of(first_of(getter_of(response), ("usage", "usage_metadata")) or response)
        details = getter_of(first_of(usage, ("prompt_tokens_details", "input_tokens_details")))
        cached = token_count(details("cached_tokens") or first_of(usage, _CACHED))
        # Anthropic counts what it read from its cache, and wrote to it, apart from the input.
        apart = sum(token_count(usage(f"cache_{use}_input_tokens")) for use in ("read", "creation"))
        read = token_count(first_of(usage, _INPUT)) + (0 if usage("prompt_tokens") else apart)
        spent(read, token_count(first_of(usage, _OUTPUT)), cached)

    return MethodType(
        generate.__func__, HookedProxy(llm, {"_parse_response": partial(noting, note, lambda: None)})
    )
