"""What the host and the standard ``OTEL_*`` variables ask for. Finding out imports no OpenTelemetry."""

from __future__ import annotations

import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Literal, TypeAlias

if TYPE_CHECKING:
    from opentelemetry.trace import TracerProvider

Signal: TypeAlias = Literal["TRACES", "METRICS", "LOGS"]

_PROTOCOLS = ("grpc", "http/protobuf")
_INTERVAL = "OTEL_METRIC_EXPORT_INTERVAL"
_CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


def host_provider() -> TracerProvider | None:
    """The tracer provider that the application has set, if it has."""
    api = sys.modules.get("opentelemetry.trace")
    # Another thread may be half-way through importing the module.
    if api is None or not hasattr(api, "get_tracer_provider"):
        return None
    provider: TracerProvider = api.get_tracer_provider()
    return None if isinstance(provider, api.ProxyTracerProvider) else provider


def makes_spans() -> bool:
    """Whether this process has somewhere to send spans, and the packages to do it with."""
    return host_provider() is not None or (exports("TRACES") and can_export())


@cache
def can_export() -> bool:
    """Whether the OTLP exporter is installed. The distribution ``memobs-sdk`` does not bring it."""
    try:
        return all(map(find_spec, ("opentelemetry.sdk", "opentelemetry.exporter.otlp")))
    except ImportError:
        return False


def exports(signal: Signal) -> bool:
    """Whether *signal* has an endpoint. The SDK's default of localhost is never assumed."""
    exporters = _word(f"OTEL_{signal}_EXPORTER") or "otlp"
    return (
        bool(_option(signal, "ENDPOINT")[1])
        and "otlp" in exporters.replace(",", " ").split()
        and _word("OTEL_SDK_DISABLED") != "true"
    )


def uses_grpc(signal: Signal) -> bool:
    protocol = _option(signal, "PROTOCOL")[1]
    if protocol in (*_PROTOCOLS, "http/json"):
        return protocol == "grpc"
    # The specification's default is HTTP and Python's is gRPC, so the port is the better guide.
    return re.search(r":4317/?$", _option(signal, "ENDPOINT")[1]) is not None


def timeout(signal: Signal) -> float:
    """In seconds. The specification has the variable in milliseconds and Python's SDK in seconds."""
    number = _number(_option(signal, "TIMEOUT")[0]) or 10
    return number / 1000 if number >= 500 else number


def interval() -> float:
    """Seconds between two pushes of the metrics."""
    return (_number(_INTERVAL) or 60_000) / 1000


def complaints(signal: Signal) -> Iterator[str]:
    """A message for each variable whose value is ignored.

    These are often set for a whole cluster, so a bad one must not stop the process.
    """
    variable, protocol = _option(signal, "PROTOCOL")
    if protocol and protocol not in _PROTOCOLS:
        yield f"{variable} is {protocol!r:.40}, so {_PROTOCOLS[not uses_grpc(signal)]} is used"
    for variable in (_option(signal, "TIMEOUT")[0], _INTERVAL):
        if _word(variable) and _number(variable) is None:
            yield f"{variable} is {_word(variable)!r:.40} and is ignored; it must be a number of milliseconds"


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


def _number(variable: str) -> float | None:
    with suppress(ValueError):
        if 0 < (number := float(_word(variable))) < 1e9:
            return number
    return None


def _word(variable: str) -> str:
    return os.environ.get(variable, "").strip().lower()


def _prepare_for_exit() -> None:
    """Arrange for the gRPC exporter to be imported before the interpreter begins to exit.

    A short script makes its first spans at exit. By then thread pools are refused, and the import needs
    one.
    """

    def load() -> None:
        with suppress(Exception):  # Whatever is wrong is reported when the exporter is made.
            import_module("opentelemetry.exporter.otlp.proto.grpc.trace_exporter")

    with suppress(AttributeError, RuntimeError):
        if exports("TRACES") and uses_grpc("TRACES"):
            import_module("concurrent.futures.thread")
            threading._register_atexit(load)  # type: ignore[attr-defined]


_prepare_for_exit()
