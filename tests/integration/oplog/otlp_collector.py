"""An OTLP/HTTP collector on loopback, which parses what it is sent."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.waiting import eventually


class OtlpCollector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.status = 200
        self.answering = threading.Event()
        self.answering.set()
        self.requests = []
        self.accepted = []

    def spans(self, app):
        return [
            span
            for request in self.accepted
            for resource in request.resource_spans
            if attributes(resource.resource)["service.name"] == app
            for scope in resource.scope_spans
            for span in scope.spans
        ]

    def logs(self):
        return [
            record
            for request in self.accepted
            for resource in request.resource_logs
            for scope in resource.scope_logs
            for record in scope.log_records
        ]

    async def received(self, app, count):
        await eventually(lambda: len(self.spans(app)) >= count, f"{count} spans of {app}")
        return self.spans(app)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append((self.path, self.headers, body))
        self.server.answering.wait()
        if (status := self.server.status) == 200:
            is_logs = self.path.endswith("/v1/logs")
            kind = ExportLogsServiceRequest if is_logs else ExportTraceServiceRequest
            self.server.accepted.append(kind.FromString(body))
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


def attributes(thing):
    return {each.key: each.value.string_value or each.value.int_value for each in thing.attributes}


@contextlib.contextmanager
def run_collector():
    with OtlpCollector() as collector:
        threading.Thread(target=collector.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield collector
        finally:
            collector.answering.set()
            collector.shutdown()
