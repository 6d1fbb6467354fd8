"""Giving spans to the host's tracer provider or, where it has none, to a private one."""

from __future__ import annotations

from collections.abc import Sequence
from random import SystemRandom

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.id_generator import IdGenerator

from memobs.delivery.spans import conventions, environment, exporters
from memobs.delivery.spans.conventions import SpanDraft
from memobs.records.types import TraceRecord, WriteRecord


class Destination:
    """The host's provider, whose own processors sample, batch and export."""

    def __init__(self, provider: trace.TracerProvider) -> None:
        self.provider = provider
        self._tracer = provider.get_tracer(
            exporters.SCOPE.name, exporters.SCOPE.version, exporters.SCHEMA_URL
        )

    def send(self, records: Sequence[TraceRecord | WriteRecord]) -> None:
        with_text = environment.text_in_spans()
        for record in records:
            for draft in conventions.drafts(record, with_text):
                if draft.host_span is None:
                    self._emit(draft, trace.INVALID_SPAN)
                elif (flags := trace.TraceFlags(draft.host_span.flags)).sampled:
                    trace_id, span_id, _, header = draft.host_span
                    state = trace.TraceState.from_header([header])
                    parent = trace.SpanContext(trace_id, span_id, False, flags, state)
                    self._emit(draft, trace.NonRecordingSpan(parent))

    def close(self) -> None:
        """The provider is the host's to shut down."""

    def _emit(self, draft: SpanDraft, parent: trace.Span) -> None:
        context = trace.set_span_in_context(parent, Context())
        kind = trace.SpanKind.CLIENT if draft.remote else trace.SpanKind.INTERNAL
        span = self._tracer.start_span(
            draft.name, context, kind, attributes=draft.attributes, start_time=draft.start
        )
        if draft.failed:
            span.set_status(trace.StatusCode.ERROR, draft.error)
        for child in draft.children:
            self._emit(child, span)
        span.end(draft.end)


class CollectorDestination(Destination):
    """The endpoint in the environment. The global provider is left unset, for the host to set later."""

    def __init__(self) -> None:
        self._exporter, self._ended = exporters.Exporter("TRACES"), _Ended()
        provider = TracerProvider(
            resource=exporters.resource({}), id_generator=_Ids(), shutdown_on_exit=False
        )
        provider.add_span_processor(self._ended)
        super().__init__(provider)

    def send(self, records: Sequence[TraceRecord | WriteRecord]) -> None:
        super().send(records)
        spans, self._ended.spans = self._ended.spans, []
        if spans:
            self._exporter.send(spans)

    def close(self) -> None:
        self._exporter.close()


class _Ended(SpanProcessor):
    """Keeps ended spans for `send`. The SDK's batch processor has no time limit and reports no failure."""

    def __init__(self) -> None:
        self.spans: list[ReadableSpan] = []

    def on_end(self, span: ReadableSpan) -> None:
        self.spans.append(span)


class _Ids(IdGenerator):
    """Random ids from the system. The SDK uses the global generator, which hosts may seed alike."""

    _random = SystemRandom()

    def generate_span_id(self) -> int:
        return self._random.randrange(1, 2**64)

    def generate_trace_id(self) -> int:
        return self._random.randrange(1, 2**128)
