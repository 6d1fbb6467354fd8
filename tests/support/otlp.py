"""A loopback OTLP receiver, which decodes what it is sent with the protocol's own protobuf classes."""

import gzip
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.http import answering

PROTOCOLS = ("http/protobuf", "grpc")

_REQUESTS = {
    "trace": ExportTraceServiceRequest,
    "metrics": ExportMetricsServiceRequest,
    "logs": ExportLogsServiceRequest,
}


class Receiver:
    def __init__(self):
        self.environment, self.headers, self.raw = {}, [], b""
        self.requests = {signal: [] for signal in _REQUESTS}
        self.refusing, self.reply = False, b""
        self.called, self.answering = threading.Event(), threading.Event()
        self.answering.set()

    def take(self, signal, headers, body):
        self.called.set()
        self.answering.wait()
        if not self.refusing:
            self.headers.append({name.lower(): value for name, value in headers})
            self.raw += body
            self.requests[signal].append(_REQUESTS[signal].FromString(body))
        return not self.refusing

    @property
    def spans(self):
        resources = [found for request in self.requests["trace"] for found in request.resource_spans]
        return [span for found in resources for scope in found.scope_spans for span in scope.spans]

    @property
    def events(self):
        resources = [found for request in self.requests["logs"] for found in request.resource_logs]
        return [event for found in resources for scope in found.scope_logs for event in scope.log_records]


def attributes(message):
    return {pair.key: _value(pair.value) for pair in message.attributes}


def _value(value):
    kind = value.WhichOneof("value")
    return list(map(_value, value.array_value.values)) if kind == "array_value" else getattr(value, kind)


@contextmanager
def receiving(protocol):
    receiver = Receiver()
    with (_over_grpc if protocol == "grpc" else _over_http)(receiver) as url:
        receiver.environment = {"OTEL_EXPORTER_OTLP_ENDPOINT": url, "OTEL_EXPORTER_OTLP_PROTOCOL": protocol}
        try:
            yield receiver
        finally:
            receiver.answering.set()


def _over_http(receiver):
    def respond(request):
        signal = {"/v1/traces": "trace", "/v1/metrics": "metrics", "/v1/logs": "logs"}[request.path]
        body = (
            gzip.decompress(request.body) if request.headers["Content-Encoding"] == "gzip" else request.body
        )
        return 200 if receiver.take(signal, request.headers.items(), body) else 400, receiver.reply

    return answering(respond)


@contextmanager
def _over_grpc(receiver):
    def service(signal):
        def export(body, context):
            if not receiver.take(signal, context.invocation_metadata(), body):
                context.abort(grpc.StatusCode.INVALID_ARGUMENT, "refused")
            return receiver.reply

        name = f"opentelemetry.proto.collector.{signal}.v1.{signal.title()}Service"
        return grpc.method_handlers_generic_handler(
            name, {"Export": grpc.unary_unary_rpc_method_handler(export)}
        )

    server = grpc.server(ThreadPoolExecutor(4), list(map(service, _REQUESTS)))
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"http://127.0.0.1:{port}"
    finally:
        server.stop(0).wait()
