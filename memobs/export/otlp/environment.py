"""What the host and the standard ``OTEL_*`` variables ask for. Finding out imports no OpenTelemetry."""

from __future__ import annotations

import os
import re
import sys
import threading
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Literal, TypeAlias

from memobs.errors import MemobsError

if TYPE_CHECKING:
    from opentelemetry.trace import TracerProvider

Signal: TypeAlias = Literal["TRACES", "METRICS", "LOGS"]

_CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


def host_provider() -> TracerProvider | None:
    """The tracer provider that the application has set, if it has."""
    api = sys.modules.get("opentelemetry.trace")
    # Another thread may be half-way through importing the module.
    if api is None or not hasattr(api, "get_tracer_provider"):
        return None
    provider: TracerProvider = api.get_tracer_provider()
    return None if isinstance(provider, api.ProxyTracerProvider) else provider


def exports(signal: Signal) -> bool:
    """Whether *signal* has an endpoint. The SDK's default of localhost is never assumed."""
    exporters = _word(f"OTEL_{signal}_EXPORTER") or "otlp"
    return (
        bool(_option(signal, "ENDPOINT")[1])
        and "otlp" in exporters.replace(",", " ").split()
        and _word("OTEL_SDK_DISABLED") != "true"
    )


def uses_grpc(signal: Signal) -> bool:
    variable, protocol = _option(signal, "PROTOCOL")
    if not protocol:
        # The specification's default is HTTP and Python's is gRPC, so the port is the better guide.
        return re.search(r":4317/?$", _option(signal, "ENDPOINT")[1]) is not None
    if protocol not in ("grpc", "http/protobuf"):
        raise MemobsError(f"{variable} is {protocol!r:.40}; it must be grpc or http/protobuf")
    return protocol == "grpc"


def endpoint_variable(signal: Signal) -> str:
    """Messages name the variable, since its value may hold a password."""
    return _option(signal, "ENDPOINT")[0]


def text_in_spans() -> bool:
    return _word(_CONTENT) in ("true", "span_only", "span_and_event")


def text_in_events() -> bool:
    return _word(_CONTENT) in ("true", "event_only", "span_and_event")


def _option(signal: Signal, name: str) -> tuple[str, str]:
    own, shared = f"OTEL_EXPORTER_OTLP_{signal}_{name}", f"OTEL_EXPORTER_OTLP_{name}"
    variable = own if _word(own) else shared
    return variable, _word(variable)


def _word(variable: str) -> str:
    return os.environ.get(variable, "").strip().lower()


def _prepare_for_exit() -> None:
    """A short script's first spans are made at its exit, but importing the gRPC exporter uses a thread pool.

    Pools are refused from their own exit hook onward, so the import is hooked in to run just before it.
    """

    def load() -> None:
        with suppress(Exception):  # Whatever is wrong is reported when the exporter is made.
            import_module("opentelemetry.exporter.otlp.proto.grpc.trace_exporter")

    with suppress(MemobsError, AttributeError, RuntimeError):
        if exports("TRACES") and uses_grpc("TRACES"):
            import_module("concurrent.futures.thread")
            threading._register_atexit(load)  # type: ignore[attr-defined]


_prepare_for_exit()
