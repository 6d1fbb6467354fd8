"""The SDK's OTLP exporters, which read their endpoint, headers, certificates and timeout themselves."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from memobs.errors import MemobsError
from memobs.export.otlp import environment
from memobs.export.otlp.environment import Signal

# Looked up, not imported: the top of the package is a higher layer than this.
SCOPE = InstrumentationScope("memobs", import_module("memobs").__version__)

_CLASSES = {
    "TRACES": ("trace_exporter", "OTLPSpanExporter"),
    "METRICS": ("metric_exporter", "OTLPMetricExporter"),
    "LOGS": ("_log_exporter", "OTLPLogExporter"),
}


def exporter_for(signal: Signal) -> Any:
    module, name = _CLASSES[signal]
    package = "grpc" if environment.uses_grpc(signal) else "http"
    try:
        return getattr(import_module(f"opentelemetry.exporter.otlp.proto.{package}.{module}"), name)()
    except Exception as error:
        # Anything can come of the user's variables, or of a clash between installed versions.
        raise MemobsError(
            f"cannot set up the OTLP exporter; check the OTEL_EXPORTER_OTLP_* variables: {error}"
        ) from None


def refusal(signal: Signal) -> MemobsError:
    variable = environment.endpoint_variable(signal)
    return MemobsError(f"the collector in {variable} is down, or refused the {signal.lower()}")


def resource(default_name: str) -> Resource:
    named = Resource({SERVICE_NAME: default_name}).merge(OTELResourceDetector().detect())
    try:
        return Resource.create().merge(named)
    except RuntimeError:
        return named  # The SDK detects the rest in a thread pool, which an exiting interpreter refuses.
