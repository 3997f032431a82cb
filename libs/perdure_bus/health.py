"""/healthz, /readyz and /metrics."""

import asyncio
import contextlib
import hmac
import socket
import threading
from collections.abc import Callable, Iterable, Iterator
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import prometheus_client

from perdure_bus.settings import ServiceSettings
from perdure_contracts import limits

Answer = tuple[HTTPStatus, bytes]


@contextlib.contextmanager
def serve_health(
    settings: ServiceSettings,
    unready: Callable[[], str | None],
    remarks: Callable[[], Iterable[str]] = tuple,
) -> Iterator[None]:
    """Serve from threads, but ask the event loop, so that a stuck loop fails both probes."""
    loop = asyncio.get_running_loop()

    async def probe(path: str) -> Answer:
        if path == "/readyz" and (reason := unready()):
            return HTTPStatus.SERVICE_UNAVAILABLE, reason.encode()
        lines = ["ok", *remarks()] if path == "/readyz" else ["ok"]
        return HTTPStatus.OK, "\n".join(lines).encode()

    def answer(path: str, authorization: str) -> Answer:
        if path == "/metrics":
            return _metrics(settings, authorization)
        if path not in ("/healthz", "/readyz"):
            return HTTPStatus.NOT_FOUND, b"Ask for /healthz, /readyz or /metrics."
        try:
            return asyncio.run_coroutine_threadsafe(probe(path), loop).result(
                limits.REQUEST_SECONDS
            )
        except TimeoutError:
            return HTTPStatus.SERVICE_UNAVAILABLE, b"The event loop is stuck."

    class Handler(BaseHTTPRequestHandler):
        timeout = limits.REQUEST_SECONDS

        def do_GET(self) -> None:
            status, body = answer(self.path, self.headers.get("Authorization", ""))
            self.send_response(status)
            self.send_header("Content-Type", prometheus_client.CONTENT_TYPE_LATEST)
            self.send_header("Content-Length", str(len(body)))
            with contextlib.suppress(ConnectionError):  # The prober has stopped waiting.
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            """Probes come every few seconds, and are not worth a line each."""

    with ThreadingHTTPServer((settings.health_host, settings.health_port), Handler) as server:
        threading.Thread(
            target=server.serve_forever, args=(limits.REQUEST_SECONDS,), daemon=True
        ).start()
        try:
            yield
        finally:
            server.socket.shutdown(socket.SHUT_RDWR)  # Wakes its thread.
            server.shutdown()


def _metrics(settings: ServiceSettings, authorization: str) -> Answer:
    token = settings.metrics_token
    if token and hmac.compare_digest(
        authorization.encode(), f"Bearer {token.get_secret_value()}".encode()
    ):
        return HTTPStatus.OK, prometheus_client.generate_latest()
    return HTTPStatus.UNAUTHORIZED, b"Send the value of PERDURE_METRICS_TOKEN as a bearer token."
